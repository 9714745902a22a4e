//! Sorts files into runs of shards: those of one split whose names differ only in their numbers.
//!
//! No file is dropped here unless another is a copy of it, or it lies beside an MNIST-style pair.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::file::File;
use super::folder::home;
use super::names::{
    FileName, Number, Numbered, SEPARATORS, Split, are_splits, common_name, numbers, pattern,
    take_split,
};
use crate::dataset::OpenOptions;
use crate::error::{Error, Result, error, list};
use crate::format::UNNAMED;

/// Files with the same fields, which go end to end.
pub(super) struct Shards {
    /// At least one, in order.
    pub(super) files: Vec<File>,
    pub(super) split: Split,
    /// The field, where each file holds one array with no name.
    pub(super) field: String,
    /// The same with its split word, where the files' names give one.
    pub(super) full_name: Option<String>,
    /// For half of an MNIST-style pair, the pattern of its set's name.
    pub(super) set: Option<String>,
    /// What tells each shard from the others; empty if the user listed them.
    pub(super) numbers: Vec<Vec<Number>>,
}

/// What the shards of one field have in common, whatever their split.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Family {
    set: Option<String>,
    pattern: String,
    extension: String,
}

/// A file, and its stem without the split word.
struct Member {
    file: File,
    name: String,
}

impl Shards {
    /// Files that the user named. Their split word counts only if a split is asked for.
    pub(super) fn listed(files: Vec<File>, options: &OpenOptions) -> Self {
        let agree = files.iter().all(|file| file.split() == files[0].split());
        let split = files[0].split().filter(|_| agree && options.split.is_some());
        let field = UNNAMED.to_owned();
        Self { files, split, field, full_name: None, set: None, numbers: Vec::new() }
    }

    /// `field` is for files that hold one array with no name.
    fn found(mut members: Vec<Member>, split: Split, family: &Family, field: &str) -> Self {
        members.sort_by_cached_key(|member| numbers(&member.name));
        let all = Vec::from_iter(members.iter().map(|member| numbers(&member.name)));
        let varies = |at: &usize| all.iter().any(|own| own.get(*at) != all[0].get(*at));
        let places = Vec::from_iter((0..all[0].len()).filter(varies));
        let varying =
            |own: &Vec<Number>| places.iter().flat_map(|&at| own.get(at)).cloned().collect();
        let numbers: Vec<Vec<Number>> = all.iter().map(varying).collect();

        let mut files = Vec::from_iter(members.into_iter().map(|member| member.file));
        if let Some(at) = numbers.windows(2).position(|pair| pair[0] == pair[1]) {
            files[0].contents = Err(named_alike(&files[at], &files[at + 1]));
        } else if let Err(error) = check_complete(&files) {
            files[0].contents = Err(error);
        }
        let full_name = Some(common_name(files.iter().map(|file| &file.name.stem[..])));
        Self { files, split, field: field.to_owned(), full_name, set: family.set.clone(), numbers }
    }

    pub(super) fn first_path(&self) -> &Path {
        &self.files[0].path
    }
}

/// `named` is the file that the user named, if they named one.
pub(super) fn sort(files: Vec<File>, named: Option<&Path>, options: &OpenOptions) -> Vec<Shards> {
    let files = without_copies(without_bystanders(files, options), named);
    let is_field = |file: &File| file.is_lone() && file.half().is_none();
    let fields = files.iter().filter(|file| is_field(file));
    let fields_have_splits = are_splits(fields.map(|file| (&file.name.stem[..], rows(file))));

    let mut families = BTreeMap::<Family, BTreeMap<Split, Vec<Member>>>::new();
    for file in files {
        let (split, name) = match take_split(&file.name.stem) {
            Some((split, rest)) if fields_have_splits || !is_field(&file) => (Some(split), rest),
            _ => (file.given_split, file.name.stem.clone()),
        };
        let splits = families.entry(Family::of(&file, &name)).or_default();
        splits.entry(split).or_default().push(Member { file, name });
    }

    let mut sorted = Vec::new();
    for (family, splits) in families {
        // Taken over all the splits, so that one with a single shard has the same field.
        let field = match common_name(splits.values().flatten().map(|member| &member.name[..])) {
            _ if family.set.is_some() => family.pattern.clone(),
            name if name.is_empty() => UNNAMED.to_owned(),
            name => name,
        };
        for (split, members) in splits {
            sorted.push(Shards::found(members, split, &family, &field));
        }
    }
    sorted
}

impl Family {
    fn of(file: &File, name: &str) -> Self {
        if let Some(half) = file.half() {
            let set = Some(pattern(&half.set));
            return Self { set, pattern: half.field.to_owned(), extension: String::new() };
        }
        // Without a number there are no shards, and `X.npy` and `x.npy` are two fields.
        let pattern = if numbers(name).is_empty() { name.to_owned() } else { pattern(name) };
        Self { set: None, pattern, extension: file.name.extension.clone() }
    }
}

fn rows(file: &File) -> Option<usize> {
    file.tensors().ok()?.fields().first()?.shape().first().copied()
}

/// A whole pair is a dataset by itself. What lies beside it, such as a model or a converted copy,
/// counts only if it is of a split that has no pair, or if other fields are asked for.
fn without_bystanders(mut files: Vec<File>, options: &OpenOptions) -> Vec<File> {
    let splits_with = |field: &str| -> BTreeSet<Split> {
        let is_field = |file: &&File| file.half().is_some_and(|half| half.field == field);
        files.iter().filter(is_field).map(File::split).collect()
    };
    let paired = &splits_with("images") & &splits_with("labels");
    let wants_more = options.fields.iter().flatten().any(|it| it != "images" && it != "labels");
    if !paired.is_empty() && !wants_more {
        let has_no_pair = |file: &File| file.split().is_some() && !paired.contains(&file.split());
        files.retain(|file| file.half().is_some() || has_no_pair(file));
    }
    files
}

/// One array can lie in a folder gzipped and plain, dotted and dashed, wrapped and not.
fn without_copies(files: Vec<File>, named: Option<&Path>) -> Vec<File> {
    let mut copies = BTreeMap::<_, Vec<File>>::new();
    for file in files {
        let FileName { stem, extension, .. } = file.name.clone();
        let name = match file.half() {
            Some(_) => (stem.replace(SEPARATORS, "-").to_lowercase(), String::new()),
            None => (stem, extension),
        };
        // The stem shows all bytes that are not UTF-8 as one character.
        let chunks = file.path.file_name().unwrap_or_default().as_encoded_bytes().utf8_chunks();
        let odd_bytes = Vec::from_iter(chunks.flat_map(|chunk| chunk.invalid()).copied());
        copies.entry((home(&file.path).to_owned(), name, odd_bytes)).or_default().push(file);
    }
    copies.into_values().map(|copies| best_copy(copies, named)).collect()
}

/// The copy to read, broken by an error if another with as good a claim has other fields.
fn best_copy(mut copies: Vec<File>, named: Option<&Path>) -> File {
    let wants_compressed = named.is_some_and(|path| FileName::of(path).compressed);
    // QMNIST's test set has labels of both ranks, and its training set only the higher.
    let qmnist_rank = |file: &File| {
        file.name.idx_rank.filter(|_| file.half().is_some_and(|half| half.set == "qmnist"))
    };
    let demerits = |file: &File| {
        let is_unlike_named = file.name.compressed != wants_compressed;
        let is_named = Some(&*file.path) == named;
        (!is_named, file.contents.is_err(), Reverse(qmnist_rank(file)), is_unlike_named)
    };
    copies.sort_by_key(demerits);
    let mut best = copies.remove(0);
    let is_rival = |other: &&File| match named {
        Some(_) => demerits(other) == demerits(&best),
        None => qmnist_rank(other) == qmnist_rank(&best),
    };
    let differs = |other: &&File| match (&best.contents, &other.contents) {
        (Ok(own), Ok(others)) => own.fields() != others.fields(),
        _ => false,
    };
    if let Some(other) = copies.iter().filter(is_rival).find(differs) {
        best.contents = Err(named_alike(&best, other));
    }
    best
}

fn named_alike(one: &File, other: &File) -> Error {
    let (one, other) = (one.path.display(), other.path.display());
    error!(Ambiguous, "{one} and {other} are named for the same data; open the one you want")
}

/// Names such as `x-00002-of-00005` tell whether a shard is missing, or left from another save.
pub(super) fn check_complete(files: &[File]) -> Result<()> {
    let mut saves = BTreeMap::<&str, Vec<(&File, Numbered)>>::new();
    for file in files {
        if let Some(name) = Numbered::parse(&file.name.stem) {
            saves.entry(name.stem).or_default().push((file, name));
        }
    }
    for shards in saves.values() {
        let (first, Numbered { count, .. }) = shards[0];
        if let Some((file, other)) = shards.iter().find(|(_, name)| name.count != count) {
            let (found, first) = (other.count, first.path.display());
            let error = error!(
                Ambiguous,
                "this is one of {found} shards, but {first} is one of {count}; remove the older set"
            );
            return Err(error.at(&*file.path));
        }
        let present = BTreeSet::from_iter(shards.iter().map(|(_, name)| name.number));
        let (found, start) = (present.len(), usize::from(!present.contains(&0)));
        if found != count {
            // The count is only a claim, so the search for gaps is bounded by what is there.
            let absent = (start..).take(count.min(found + 8)).filter(|it| !present.contains(it));
            let error = error!(
                Corrupt,
                "the name says that there are {count} shards, found {found} (missing: {})",
                list(absent)
            );
            return Err(error.hint("`OpenOptions::open_shards` opens just some").at(&*first.path));
        }
    }
    Ok(())
}
