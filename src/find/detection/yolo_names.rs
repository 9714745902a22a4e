//! What a YAML file says of a YOLO dataset, or a file with the name of a class on each line.
//!
//! Only a few keys of the YAML are read, in the spellings that YOLO's tools write. A parser of it all
//! would be a large part of the default build.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::yolo::text;
use crate::error::{At, Result, ensure};
use crate::find::folder::Folder;
use crate::find::media::MediaTree;
use crate::find::names::{FileName, is_among};
use crate::find::splits::take_split;
use crate::storage;

/// Far more than any dataset has. It bounds the names that are made up for unused numbers.
const MOST_CLASSES: usize = 1 << 20;

#[derive(Default)]
pub(super) struct YoloDescription {
    pub(super) names: Vec<String>,
    /// Whether the numbers after a box are key points, and not more of an outline, if that is said.
    pub(super) has_keypoints: Option<bool>,
    /// The folders and lists of each split.
    pub(super) splits: Vec<(&'static str, String)>,
}

impl YoloDescription {
    /// Looks among the files of a `tree` and, if that is one split, beside it.
    pub(super) fn find(place: &Folder, tree: &MediaTree) -> Result<Self> {
        let parent = storage::parent(&place.path)
            .filter(|_| take_split(&place.name()).is_some())
            .map(|it| place.at(it));
        let beside = parent.iter().flat_map(|parent| {
            parent.listing().into_iter().flat_map(|it| &it.files).map(|name| parent.path.join(name))
        });
        let is_yaml = |path: &PathBuf| is_among("yaml yml", &FileName::of(path).extension);
        let is_list = |path: &PathBuf| {
            path.extension().is_some_and(|it| it == "names" || it == "labels")
                || path.ends_with("classes.txt")
        };
        let mut files = Vec::from_iter(
            tree.other_paths(tree).chain(beside).filter(|it| is_list(it) || is_yaml(it)),
        );
        files
            .sort_by_key(|path| (is_list(path), !path.ends_with("data.yaml"), path.iter().count()));
        let mut description = Self::default();
        for path in place.options.yolo_yaml.iter().chain(&files) {
            let text = text(&place.fs, path).at(&**path)?;
            if is_list(path) {
                description.names =
                    text.trim_end().lines().map(|it| it.trim().to_owned()).collect();
                break;
            }
            if Self::is_in(&text) {
                description = Self::of_yaml(&text).at(&**path)?;
            }
            if !description.names.is_empty() || place.options.yolo_yaml.is_some() {
                break;
            }
        }
        Ok(description)
    }

    pub(super) fn is_in(yaml: &str) -> bool {
        ["names", "nc", "kpt_shape", "task"].iter().any(|key| value(yaml, key).is_some())
    }

    fn of_yaml(yaml: &str) -> Result<Self> {
        let places = |split| {
            let items = value(yaml, split).map(|it| it.items).unwrap_or_default();
            items.into_iter().map(move |item| (split, unquoted(&item)))
        };
        let is_outlines =
            value(yaml, "task").is_some_and(|it| it.items == ["segment"] || it.items == ["obb"]);
        Ok(Self {
            names: value(yaml, "names").map_or(Ok(Vec::new()), names)?,
            has_keypoints: value(yaml, "kpt_shape").map(|_| true).or(is_outlines.then_some(false)),
            splits: ["train", "val", "test"].into_iter().flat_map(places).collect(),
        })
    }
}

/// A single value, or the entries of a list or a map.
struct YamlValue {
    items: Vec<String>,
    is_map: bool,
}

/// The value of a top-level key, on one line or on many.
fn value(yaml: &str, key: &str) -> Option<YamlValue> {
    let mut lines = yaml
        .lines()
        .map(|line| split_outside_quotes(line, " #")[0].trim_end())
        .filter(|it| !it.is_empty() && !it.starts_with('#'));
    let first = lines.find_map(|line| line.strip_prefix(key)?.trim_start().strip_prefix(':'))?;
    let below = Vec::from_iter(
        lines.take_while(|line| line.starts_with([' ', '\t', '-', ']', '}'])).map(str::trim),
    );
    let joined = format!("{first} {}", below.join(" "));
    let (items, is_map) = match joined.trim() {
        "" => return None,
        flow if flow.starts_with(['[', '{']) => (
            split_outside_quotes(flow[1..].trim_end_matches([']', '}']), ","),
            flow.starts_with('{'),
        ),
        single if below.is_empty() => (vec![single], false),
        block => (
            below.iter().map(|line| line.strip_prefix('-').unwrap_or(line)).collect(),
            !block.starts_with('-'),
        ),
    };
    let items = items.into_iter().map(str::trim).filter(|it| !it.is_empty());
    Some(YamlValue { items: items.map(str::to_owned).collect(), is_map })
}

/// A list, or a map by numbers. A number that the map leaves out is its own name.
fn names(YamlValue { items, is_map }: YamlValue) -> Result<Vec<String>> {
    let numbered = |(place, item): (usize, &String)| {
        if !is_map {
            return Some((place, unquoted(item)));
        }
        let (key, name) = item.split_once(':')?;
        Some((unquoted(key).parse().ok().filter(|&it| it < MOST_CLASSES)?, unquoted(name)))
    };
    let mut names: BTreeMap<_, _> = items.iter().enumerate().filter_map(numbered).collect();
    ensure!(
        !names.is_empty() && names.len() == items.len(),
        Corrupt,
        "expected `names` to be a list, or to give each number below {MOST_CLASSES} one name at most"
    );
    let count = names.keys().max().map_or(0, |last| last + 1);
    Ok((0..count).map(|number| names.remove(&number).unwrap_or(number.to_string())).collect())
}

/// A quote opens only at the start of a value.
fn split_outside_quotes<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut parts, mut start, mut quote, mut last) = (Vec::new(), 0, None, ',');
    for (at, character) in text.char_indices() {
        match quote {
            Some(open) => quote = quote.filter(|_| character != open),
            None if "'\"".contains(character) && ",:-[{'".contains(last) => quote = Some(character),
            None if at >= start && text[at..].starts_with(separator) => {
                parts.push(&text[start..at]);
                start = at + separator.len();
            }
            None => {}
        }
        last = if character.is_whitespace() { last } else { character };
    }
    parts.push(&text[start..]);
    parts
}

fn unquoted(text: &str) -> String {
    let text = text.trim();
    let single = || Some(text.strip_prefix('\'')?.strip_suffix('\'')?.replace("''", "'"));
    // PyYAML writes é as \xE9.
    serde_json::from_str(&text.replace("\\x", "\\u00"))
        .ok()
        .or_else(single)
        .unwrap_or_else(|| text.to_owned())
}
