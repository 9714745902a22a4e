//! The names of YOLO's classes, from a `data.yaml` or from a file with a name on each line.
//!
//! Only one key of the YAML is read, in the spellings that YOLO's tools write. A parser of it all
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

#[derive(Default)]
pub(super) struct YoloDescription {
    pub(super) names: Vec<String>,
    /// Whether the numbers after a box are key points, and not more of an outline.
    pub(super) has_keypoints: bool,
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
            path.extension().is_some_and(|it| it == "names") || path.ends_with("classes.txt")
        };
        let mut files = Vec::from_iter(
            tree.other_paths(tree).chain(beside).filter(|it| is_list(it) || is_yaml(it)),
        );
        files
            .sort_by_key(|path| (is_list(path), !path.ends_with("data.yaml"), path.iter().count()));
        for path in &files {
            let text = text(&place.fs, path).at(&**path)?;
            if is_list(path) {
                return Ok(Self {
                    names: text.trim_end().lines().map(|it| it.trim().to_owned()).collect(),
                    has_keypoints: false,
                });
            }
            if let Some(names) = names_in(&text) {
                return Ok(Self {
                    names: names.at(&**path)?,
                    has_keypoints: text.lines().any(|it| it.starts_with("kpt_shape")),
                });
            }
        }
        Ok(Self::default())
    }
}

/// The value of the key `names`: a list or a map by numbers, on one line or on many.
fn names_in(yaml: &str) -> Option<Result<Vec<String>>> {
    let mut lines = yaml
        .lines()
        .map(|line| split_outside_quotes(line, " #")[0].trim_end())
        .filter(|it| !it.is_empty() && !it.starts_with('#'));
    let first =
        lines.find_map(|line| line.strip_prefix("names")?.trim_start().strip_prefix(':'))?;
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
        block => (
            below.iter().map(|line| line.strip_prefix('-').unwrap_or(line)).collect(),
            !block.starts_with('-'),
        ),
    };
    let numbered = |(place, item): (usize, &str)| {
        let (number, name) = if is_map {
            item.split_once(':').map(|(key, name)| (unquoted(key).parse().ok(), name))?
        } else {
            (Some(place), item)
        };
        Some((number?, unquoted(name)))
    };
    let items = Vec::from_iter(items.into_iter().filter(|it| !it.trim().is_empty()));
    let names: BTreeMap<usize, String> =
        items.iter().copied().enumerate().filter_map(numbered).collect();
    let checked = || {
        ensure!(
            !items.is_empty() && names.keys().copied().eq(0..items.len()),
            Corrupt,
            "expected `names` to be a list, or a name for each number from 0"
        );
        Ok(names.into_values().collect())
    };
    Some(checked())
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
    serde_json::from_str(text).ok().or_else(single).unwrap_or_else(|| text.to_owned())
}
