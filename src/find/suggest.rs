//! Works out templates that fit the files of a folder, for an error to offer.
//!
//! It looks at a few folders and names of each level, so its cost does not grow with the data.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;

use super::folder::FileTree;
use super::names::{SEPARATORS, labels_pixels, names_a_field};
use super::splits::with_split_as_name;
use crate::error::{Error, Remedy, error};
use crate::format::files::{is_image, is_sound};
use crate::template::Template;

const MOST_FOLDERS: usize = 12;
const MOST_VISITS: usize = 300;
const MOST_LEVELS: usize = 6;
/// How many of a folder's first names are looked at, and as many of its last.
const MOST_NAMES: usize = 200;
const MOST_OFFERS: usize = 6;

/// Files of one kind, in folders that differ at most where a level is open.
#[derive(Clone)]
pub(super) struct Family {
    /// The folders from the root down. `None` stands for any.
    pub(super) levels: Vec<Option<String>>,
    /// What all the names end in, such as `_mask.png`.
    pub(super) ending: String,
    /// Some of the names, less that ending.
    pub(super) ids: BTreeSet<String>,
}

/// `error`, followed by templates that fit the files under `root`.
pub(super) fn with_templates(error: Error, root: &impl FileTree) -> Error {
    let mut families = Vec::new();
    gather(root, &mut Vec::new(), &mut 0, &mut families);
    let offers = offers(merged(families));
    if offers.is_empty() {
        return error;
    }
    let message =
        format!("{}; these templates fit what is there: {}", error.message(), offers.join(", or "));
    Error::new(error.kind(), message)
        .at(error.path())
        .hint("give one to `Dataset::options()`")
        .mended_by(Remedy::Files)
}

/// The error for files that could be read in several ways, because of this `doubt`.
pub(super) fn ambiguous(doubt: &str, root: &impl FileTree) -> Error {
    with_templates(error!(Ambiguous, "{doubt}, so say which files make a sample"), root)
}

fn gather(
    folder: &impl FileTree,
    levels: &mut Vec<Option<String>>,
    visits: &mut usize,
    found: &mut Vec<Family>,
) {
    *visits += 1;
    found.extend(families_in(folder).into_iter().map(|it| Family { levels: levels.clone(), ..it }));
    for below in folder.subfolders().unwrap_or_default().into_iter().take(MOST_FOLDERS) {
        if *visits < MOST_VISITS && levels.len() < MOST_LEVELS {
            let name =
                Template::escape(&below.path().file_name().unwrap_or_default().to_string_lossy());
            levels.push(Some(with_split_as_name(&name).unwrap_or(name)));
            gather(below, levels, visits, found);
            levels.pop();
        }
    }
}

/// A folder's own files, by their endings.
pub(super) fn families_in(folder: &impl FileTree) -> Vec<Family> {
    let all = folder.file_names().unwrap_or_default();
    let (first, rest) = all.split_at(all.len().min(MOST_NAMES));
    let some = first.iter().chain(&rest[rest.len().saturating_sub(MOST_NAMES)..]);
    let names = Vec::from_iter(some.filter_map(|name| name.to_str()));
    let mut counts = HashMap::<&str, usize>::new();
    names.iter().flat_map(|name| endings(name)).for_each(|it| *counts.entry(it).or_default() += 1);
    let by_ending = |least: usize| {
        let mut families = BTreeMap::<&str, BTreeSet<String>>::new();
        for name in &names {
            let shared = endings(name).filter(|ending| counts[ending] >= least).last();
            if let Some(ending) = shared.or(endings(name).next()) {
                families
                    .entry(ending)
                    .or_default()
                    .insert(name[..name.len() - ending.len()].to_owned());
            }
        }
        let family = |(ending, ids): (&str, _)| Family {
            levels: Vec::new(),
            ending: ending.to_owned(),
            ids,
        };
        Vec::from_iter(families.into_iter().map(family))
    };
    let families = by_ending((names.len() / 10).max(2));
    // Words that pair no files are part of the names, as in `1_cat.jpg` and `2_dog.jpg`.
    let is_paired = |one: &Family| {
        families.iter().any(|other| other.ending != one.ending && one.pairs_with(other))
    };
    if families.len() == 1 || families.iter().any(is_paired) {
        families
    } else {
        by_ending(usize::MAX)
    }
}

/// The extension of a name, and then that with each of the words before it, up to a number.
fn endings(name: &str) -> impl Iterator<Item = &str> {
    let extension = name.rfind('.').unwrap_or(0);
    let starts = name[..extension].rmatch_indices(SEPARATORS).map(|(at, _)| at);
    let words =
        starts.take_while(move |&at| name[at + 1..extension].starts_with(char::is_alphabetic));
    std::iter::once(extension).chain(words.take(3)).filter(|&at| at > 0).map(|at| &name[at..])
}

impl Family {
    /// Whether most files of the smaller of the two have their like in the other.
    pub(super) fn pairs_with(&self, other: &Self) -> bool {
        2 * self.ids.intersection(&other.ids).count() > self.ids.len().min(other.ids.len())
    }

    fn is_images(&self) -> bool {
        is_image(format!("x{}", self.ending).as_ref())
    }

    /// A name for the field of these files.
    fn field(&self) -> &'static str {
        let is_sounds = is_sound(format!("x{}", self.ending).as_ref());
        if self.is_images() {
            "image"
        } else if is_sounds {
            "audio"
        } else {
            "file"
        }
    }

    /// `open` spells each open level, by its place among them.
    fn template(&self, open: impl Fn(usize) -> String, id: &str) -> String {
        let mut place = 0..;
        let levels = self
            .levels
            .iter()
            .map(|it| it.clone().unwrap_or_else(|| open(place.next().unwrap_or(0))));
        let file = format!("{id}{}", Template::escape(&self.ending));
        Vec::from_iter(levels.chain([file])).join("/")
    }

    /// A name for the field: the last word that its paths have in common.
    fn name(&self) -> String {
        let stem = Path::new(&self.ending).with_extension("").display().to_string();
        let stem = Some(stem).filter(|_| self.ending.rfind('.') > Some(0));
        let mut texts =
            self.levels.iter().flatten().chain(&stem).rev().map(|it| it.replace("{split}", ""));
        let word = texts
            .find_map(|it| it.rsplit(SEPARATORS).find(|it| !it.is_empty()).map(str::to_lowercase));
        word.filter(|word| word != "label" && word != "id")
            .unwrap_or_else(|| self.ending.rsplit('.').next().unwrap_or_default().to_lowercase())
    }

    /// `{label}.{id}`, if the names are a few words, each with many numbers.
    fn labelled_names(&self) -> Option<String> {
        let parts = |id: &String| {
            let word = id.trim_end_matches(|it: char| it.is_ascii_digit()).to_owned();
            Some(word.chars().last()?)
                .filter(|it| SEPARATORS.contains(it) && word.len() < id.len())
                .zip(Some(word))
        };
        let (separators, words): (HashSet<_>, HashSet<_>) =
            self.ids.iter().map(parts).collect::<Option<_>>()?;
        let separator = separators.iter().next().filter(|_| separators.len() == 1)?;
        (2..=self.ids.len() / 2)
            .contains(&words.len())
            .then(|| format!("{{label}}{separator}{{id}}"))
    }
}

/// Makes one family of those that differ in one folder, unless its name tells a split or a field.
fn merged(mut families: Vec<Family>) -> Vec<Family> {
    for level in (0..MOST_LEVELS).rev() {
        let is_open = |name: &String| {
            !name.contains("{split}") && !names_a_field(name) && !labels_pixels(name)
        };
        let mut alike = BTreeMap::<_, Vec<Family>>::new();
        for family in families {
            let mut levels = family.levels.clone();
            levels
                .get_mut(level)
                .into_iter()
                .for_each(|name| _ = name.take_if(|name| is_open(name)));
            alike.entry((levels, family.ending.clone())).or_default().push(family);
        }
        let merge = |((levels, ending), all): ((_, _), Vec<Family>)| {
            let varies = all.iter().any(|it| it.levels != all[0].levels);
            let levels = if varies { levels } else { all[0].levels.clone() };
            Family { levels, ending, ids: all.into_iter().flat_map(|it| it.ids).collect() }
        };
        families = alike.into_iter().map(merge).collect();
    }
    families
}

fn offers(mut families: Vec<Family>) -> Vec<String> {
    let is_mask = |family: &Family| labels_pixels(&family.template(|_| String::new(), ""));
    families.retain(|family| family.ids.len() > 1 || family.levels.contains(&None));
    families.sort_by_key(|it| (!it.is_images(), is_mask(it), std::cmp::Reverse(it.ids.len())));
    let mut offers = Vec::new();
    let Some((first, others)) = families.split_first() else { return offers };
    let paired = Vec::from_iter(others.iter().filter(|other| first.pairs_with(other)));
    if !paired.is_empty() {
        let mut names = HashSet::new();
        let call = |family: &Family| {
            let mut name = family.name();
            while !names.insert(name.clone()) {
                name.push('2');
            }
            let open = |place| {
                if place == 0 { "{folder}".to_owned() } else { format!("{{folder{}}}", place + 1) }
            };
            format!("files({name:?}, {:?})", family.template(open, "{id}"))
        };
        offers.push(
            Vec::from_iter(std::iter::once(first).chain(paired).take(MOST_OFFERS).map(call))
                .join("."),
        );
    }
    for family in &families {
        let field = family.field();
        let labelled = |level: Option<usize>| {
            move |place| if Some(place) == level { "{label}" } else { "*" }.to_owned()
        };
        let open_levels =
            (0..family.levels.iter().filter(|it| it.is_none()).count()).rev().map(Some);
        let by_name = family.labelled_names().map(|names| family.template(labelled(None), &names));
        let by_folder =
            open_levels.chain([None]).map(|level| family.template(labelled(level), "*"));
        offers.extend(
            by_name.into_iter().chain(by_folder).map(|it| format!("files({field:?}, {it:?})")),
        );
    }
    offers.into_iter().take(MOST_OFFERS).map(|offer| format!("`{offer}`")).collect()
}
