//! Works out which files and arrays make a dataset, and never guesses between two.
//!
//! Files are sorted into splits. Those of one split whose names differ only in a number are
//! shards, which go end to end, and the sets of shards go side by side.

mod arrays;
mod files;
mod names;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::{OpenOptions, Provenance};
use crate::error::{At, Result, ensure, error, list, unknown_field};
use crate::format::{Format, UNNAMED};
use crate::tensors::Tensors;
use crate::view::Plan;
use arrays::{Array, Choice, arrays_of, plan_of};
use files::File;
use names::{SPLITS, are_splits, common_name, natural_key, pattern, split_named, take_split};

pub(super) use files::shards_of;
pub(super) use names::{FileName, numbered};

/// Files with the same fields, in order.
struct Shards {
    split: Option<&'static str>,
    /// The field, where each file holds one array with no name.
    field: String,
    /// The same with its split word.
    full_name: String,
    /// For half of an MNIST-style pair, the name of its set.
    set: Option<String>,
    /// Whether the user named these very files, and so means just these.
    listed: bool,
    files: Vec<File>,
}

pub(super) fn open(path: &Path, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    let layout = options.layout.as_ref();
    if path.is_dir() {
        return assemble(group(files::in_folder(path, layout)?, None, options)?, None, options);
    }
    if !path.exists() && !shards_of(path).is_empty() {
        let files = shards_of(path).iter().map(|path| File::open(path, layout)).collect();
        return assemble(vec![Shards { listed: false, ..listed(files, options) }], None, options);
    }
    let file = File::open(path, layout);
    file.contents.as_ref().map_err(Clone::clone)?;
    let Some((set, _)) = file.half_of_pair() else {
        return assemble(vec![listed(vec![file], options)], None, options);
    };
    let (split, mut files) =
        (take_split(&file.name.stem).map(|it| it.0), files::relatives(&file, &set));
    files.insert(0, file);
    assemble(group(files, Some(path), options)?, Some(split), options)
}

pub(super) fn open_shards(
    mut paths: Vec<PathBuf>,
    options: &OpenOptions,
) -> Result<(Plan, Provenance)> {
    ensure!(!paths.is_empty(), Invalid, "the list of shards is empty; expected at least one file");
    paths.sort_by_cached_key(|path| natural_key(path));
    let files: Vec<File> =
        paths.iter().map(|path| File::open(path, options.layout.as_ref())).collect();
    assemble(vec![listed(files, options)], None, options)
}

pub(super) fn in_tensors(tensors: &Tensors, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    tensors.check()?;
    let path = tensors.path().unwrap_or(Path::new("")).to_owned();
    let file = File {
        name: FileName::of(&path),
        path,
        given_split: None,
        contents: Ok(tensors.clone()),
        optional: None,
    };
    assemble(vec![listed(vec![file], options)], None, options)
}

/// Files that the user named. Their split word counts only if a split is asked for.
fn listed(files: Vec<File>, options: &OpenOptions) -> Shards {
    let split_of = |file: &File| file.given_split.or_else(|| Some(take_split(&file.name.stem)?.0));
    let split = split_of(&files[0]).filter(|&it| {
        options.split.is_some() && files.iter().all(|file| split_of(file) == Some(it))
    });
    Shards {
        split,
        field: UNNAMED.to_owned(),
        full_name: UNNAMED.to_owned(),
        set: None,
        listed: true,
        files,
    }
}

/// Sorts a folder's files into sets of shards. `named` is the one that the user named.
fn group(mut files: Vec<File>, named: Option<&Path>, options: &OpenOptions) -> Result<Vec<Shards>> {
    let is_mnist = |file: &File| file.half_of_pair().is_some();
    if options.fields.is_none() && files.iter().any(is_mnist) {
        files.retain(is_mnist);
    }
    let lone_stems = files
        .iter()
        .filter(|file| file.is_lone() && !is_mnist(file))
        .map(|file| &file.name.stem[..]);
    let lone_have_splits = are_splits(lone_stems);

    // Each file's copies, by split, set, pattern and extension, and then by name.
    let mut groups = BTreeMap::<_, BTreeMap<String, Vec<File>>>::new();
    for file in files {
        let stem = &file.name.stem;
        let word =
            take_split(stem).filter(|_| lone_have_splits || !file.is_lone() || is_mnist(&file));
        let split = file.given_split.or(word.as_ref().map(|it| it.0));
        let (set, name, extension) = match file.half_of_pair() {
            Some((set, field)) => (Some(set), field.to_owned(), String::new()),
            None => (None, word.map_or(stem.clone(), |it| it.1), file.name.extension.clone()),
        };
        // Without a number there are no shards, and `X.npy` and `x.npy` are two fields.
        let family = if name.contains(|it: char| it.is_ascii_digit()) {
            pattern(&name)
        } else {
            name.clone()
        };
        groups
            .entry((split, set, family, extension))
            .or_default()
            .entry(name)
            .or_default()
            .push(file);
    }
    let shards =
        |((split, set, ..), copies): ((_, Option<String>, _, _), BTreeMap<String, Vec<File>>)| {
            let field = common_name(&Vec::from_iter(copies.keys().map(String::as_str)));
            let mut files = copies
                .into_values()
                .map(|copies| best_copy(copies, named))
                .collect::<Result<Vec<_>>>()?;
            files.sort_by_cached_key(|file| natural_key(&file.path));
            let full_name =
                common_name(&Vec::from_iter(files.iter().map(|file| &file.name.stem[..])));
            Ok(Shards {
                split,
                field: if field.is_empty() { UNNAMED.to_owned() } else { field },
                full_name,
                set,
                listed: false,
                files,
            })
        };
    groups.into_iter().map(shards).collect()
}

/// One array can lie in a folder gzipped and plain, dotted and dashed, wrapped and not.
fn best_copy(mut copies: Vec<File>, named: Option<&Path>) -> Result<File> {
    let wants_packed = named.is_some_and(|path| FileName::of(path).compressed);
    copies.sort_by_key(|file| {
        // QMNIST's test set has labels of both ranks, and its training set only the higher.
        let rank = std::cmp::Reverse(file.name.idx_rank);
        (
            Some(&*file.path) != named,
            file.contents.is_err(),
            rank,
            file.name.compressed != wants_packed,
        )
    });
    let (best, others) = (&copies[0], &copies[1..]);
    let differs = |other: &&File| match (&best.contents, &other.contents) {
        (Ok(own), Ok(others)) => {
            own.fields() != others.fields() && best.name.idx_rank == other.name.idx_rank
        }
        _ => false,
    };
    if let (None, Some(other)) = (named, others.iter().find(differs)) {
        let (best, other) = (best.path.display(), other.path.display());
        return Err(error!(
            Ambiguous,
            "{best} and {other} are named alike but differ; open the one you want"
        ));
    }
    Ok(copies.swap_remove(0))
}

impl Shards {
    /// A broken file stands in as one array, so that it fails only the splits that need it.
    fn arrays(&self, file: &File, options: &OpenOptions) -> Vec<Array> {
        let stand_in = || {
            vec![Array {
                split: self.split,
                field: self.field.clone(),
                full_name: self.full_name.clone(),
                entry: Err(Default::default()),
            }]
        };
        let mut arrays = file
            .contents
            .as_ref()
            .map_or_else(|_| stand_in(), |tensors| arrays_of(tensors, self.split));
        if let (true, [array]) = (file.is_lone(), &mut arrays[..]) {
            (array.field, array.full_name) = (self.field.clone(), self.full_name.clone());
        }
        arrays.retain(|array| options.fields.is_some() || file.optional != Some(&array.field));
        arrays
    }

    /// The chosen fields of every shard, end to end; `None` if none of them is chosen.
    fn plan(&self, choice: &Choice, options: &OpenOptions) -> Result<Option<Plan>> {
        let mut entries = Vec::new();
        for file in &self.files {
            let arrays = self.arrays(file, options);
            let may_be_needed = if file.is_lone() {
                choice.name(&arrays[0]).is_some()
            } else {
                self.split == choice.split
            };
            entries.push(match &file.contents {
                Err(error) if may_be_needed => return Err(error.clone()),
                Err(_) => Vec::new(),
                Ok(_) if arrays.is_empty() && may_be_needed => {
                    return plan_of(&[], 0).map(Some).at(file.path());
                }
                Ok(_) => choice.entries(&arrays).at(file.path())?,
            });
        }
        if entries.iter().all(Vec::is_empty) {
            return Ok(None);
        }
        self.check_complete()?;
        let plan = |(entries, file): (&Vec<_>, &File)| {
            file.contents.as_ref().map_err(Clone::clone)?;
            plan_of(entries, options.budget).at(file.path())
        };
        let mut plans = entries.iter().zip(&self.files).map(plan).collect::<Result<Vec<_>>>()?;
        let mut plan =
            if plans.len() == 1 { plans.remove(0) } else { Plan::concat(&Vec::from_iter(&plans))? };
        plan.ordered = plan.fields().len() == 1
            || matches!(self.files[0].format(), None | Some(Format::Dense));
        Ok(Some(plan))
    }

    /// Names such as `x-00002-of-00005` tell whether a shard is missing.
    fn check_complete(&self) -> Result<()> {
        let found = self.files.len() as u64;
        for file in self.files.iter().filter(|_| !self.listed) {
            if let Some((_, _, count)) = numbered(&file.name.stem).filter(|it| it.2 != found) {
                let error =
                    error!(Corrupt, "the name says that there are {count} shards, found {found}");
                return Err(error
                    .hint("`OpenOptions::open_shards` opens just some")
                    .at(file.path()));
            }
        }
        Ok(())
    }
}

/// `default` is the split of the file that the user named, if they named half of a pair.
fn assemble(
    mut groups: Vec<Shards>,
    default: Option<Option<&'static str>>,
    options: &OpenOptions,
) -> Result<(Plan, Provenance)> {
    let arrays = |shards: &Shards| shards.arrays(&shards.files[0], options);
    let found: BTreeSet<_> = groups.iter().flat_map(arrays).map(|array| array.split).collect();
    let splits: Vec<&str> =
        SPLITS.into_iter().filter(|&split| found.contains(&Some(split))).collect();
    let split = choose_split(&splits, found.is_empty() || found.contains(&None), default, options)?;
    let fields = options.fields.as_ref().map(|names| names.iter().map(String::as_str).collect());
    let choice = Choice { split, fields };

    let sets: BTreeSet<_> =
        groups.iter().filter(|it| it.split == split).filter_map(|it| it.set.as_deref()).collect();
    if sets.len() > 1 {
        let (sets, example) =
            (list(&sets), groups.iter().find(|it| it.split == split && it.set.is_some()));
        let example = example.map(|it| it.files[0].path.display().to_string()).unwrap_or_default();
        return Err(error!(
            Ambiguous,
            "found several sets: {sets}; open one file of the set you want, such as {example}"
        ));
    }
    let mut in_split = groups.iter_mut().filter(|shards| shards.split == split);
    if let (Some(only), None) = (in_split.next(), in_split.next())
        && choice.fields.as_ref().is_none_or(|fields| fields.contains(UNNAMED))
    {
        UNNAMED.clone_into(&mut only.field);
    }
    let all: Vec<Array> = groups.iter().flat_map(arrays).collect();
    let mut parts = Vec::new();
    for shards in &groups {
        parts.extend(shards.plan(&choice, options)?.map(|plan| (plan, shards)));
    }
    let chosen: BTreeSet<&str> =
        parts.iter().flat_map(|(plan, _)| plan.fields()).map(|it| it.name()).collect();
    if let Some(name) = options.fields.iter().flatten().find(|name| !chosen.contains(&name[..])) {
        return Err(unknown_field(
            name,
            all.iter().filter(|it| it.split == split || it.split.is_none()).map(|it| &it.field[..]),
        ));
    }
    ensure!(!parts.is_empty(), Field, "no array that can be read is chosen; expected at least one");

    let plan = side_by_side(&parts)?;
    let first = parts[0].1.files[0].contents.clone()?;
    let provenance = Provenance {
        format: first.format(),
        files: parts
            .iter()
            .flat_map(|(_, shards)| &shards.files)
            .filter_map(File::path)
            .map(Path::to_owned)
            .collect(),
        splits,
        split,
        metadata: first.metadata().clone(),
        skipped: all
            .iter()
            .filter(|it| choice.name(it).is_some())
            .filter_map(|it| it.entry.clone().err())
            .collect(),
    };
    Ok((plan, provenance))
}

/// `has_main` says whether there are also arrays of no split.
fn choose_split(
    splits: &[&'static str],
    has_main: bool,
    default: Option<Option<&'static str>>,
    options: &OpenOptions,
) -> Result<Option<&'static str>> {
    let error = match (&options.split, default, splits) {
        (Some(asked), ..) => match split_named(asked) {
            Some(split) if splits.contains(&split) => return Ok(Some(split)),
            Some("train") if has_main && !splits.is_empty() => return Ok(None),
            _ => error!(Split, "there is no split {asked:?}; the splits are {}", list(splits)),
        },
        (None, Some(default), _) => return Ok(default),
        (None, None, ["train", ..]) => return Ok(Some("train")),
        (None, None, _) if has_main => return Ok(None),
        (None, None, [only]) => return Ok(Some(only)),
        (None, None, _) => {
            error!(Split, "there is no split \"train\", so choose one of {}", list(splits))
        }
    };
    Err(error.hint("see `Dataset::options().split(name)`"))
}

fn side_by_side(parts: &[(Plan, &Shards)]) -> Result<Plan> {
    let [(first, shards), others @ ..] = parts else { unreachable!("at least one part") };
    if others.is_empty() {
        return Ok(first.clone());
    }
    let mut owners = BTreeMap::new();
    for (plan, shards) in parts {
        let path = shards.files[0].path.display();
        for field in plan.fields().iter().map(|field| field.name()) {
            if let Some(other) = owners.insert(field, path.to_string()) {
                return Err(error!(
                    Ambiguous,
                    "both {other} and {path} have a field {field:?}; open the one you want"
                ));
            }
        }
    }
    if others.iter().any(|(plan, _)| plan.len() != first.len()) {
        let counts = list(
            parts
                .iter()
                .map(|(plan, it)| format!("{} has {}", it.files[0].path.display(), plan.len())),
        );
        let error = match shards.set {
            Some(_) => error!(Mismatch, "expected as many labels as images, but {counts}"),
            None => error!(Field, "the files have no common first axis to count samples by: {counts}; choose fields that do")
                .hint("see `Dataset::options().fields(names)`"),
        };
        return Err(error);
    }
    let mut plan = Plan::zip(&Vec::from_iter(parts.iter().map(|(plan, _)| plan)))?;
    // Files come in the order of their names, which says nothing about which is the label.
    plan.ordered = shards.set.is_some();
    Ok(plan)
}
