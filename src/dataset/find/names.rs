//! What the name of a file or an array says: its split, its field, its place among shards.

use std::path::Path;

use crate::format::Format;

pub(super) const SPLITS: [&str; 3] = ["train", "val", "test"];

const SEPARATORS: [char; 4] = ['-', '_', '.', ' '];

/// The usual name of the split that a word stands for.
pub(super) fn split_named(word: &str) -> Option<&'static str> {
    match word.to_ascii_lowercase().as_str() {
        "train" | "training" => Some("train"),
        "val" | "valid" | "validation" => Some("val"),
        "test" | "testing" | "t10k" => Some("test"),
        _ => None,
    }
}

/// The split word in a name, and the name without it: `x_train` is `x` of `train`.
pub(super) fn take_split(name: &str) -> Option<(&'static str, String)> {
    let mut start = 0;
    for word in name.split(|it| it == '/' || SEPARATORS.contains(&it)) {
        // A shard's number may follow at once, as in `train0`.
        let letters = word.trim_end_matches(|it: char| it.is_ascii_digit());
        if let Some(split) = split_named(letters) {
            let (before, after) = (&name[..start], &name[start + letters.len()..]);
            let rest = match after.strip_prefix(|it: char| !it.is_ascii_digit()) {
                None if after.is_empty() => before[..start.saturating_sub(1)].to_owned(),
                joined => format!("{before}{}", joined.unwrap_or(after)),
            };
            return Some((split, rest));
        }
        start += word.len() + 1;
    }
    None
}

/// Whether the split words among these names mean splits. Beside `x` and `y`, `x_test` does and
/// `is_valid` does not.
pub(super) fn are_splits<'a>(names: impl Iterator<Item = &'a str>) -> bool {
    let (mut split, mut whole) = (Vec::new(), std::collections::HashSet::new());
    for name in names {
        match take_split(name) {
            Some(parts) => split.push(parts),
            None => drop(whole.insert(name)),
        }
    }
    let trains = || split.iter().filter(|(split, _)| *split == "train").count();
    whole.is_empty()
        || (1..split.len()).contains(&trains())
        || split.iter().all(|(_, rest)| whole.contains(&rest[..]))
}

/// A file's name in its parts.
#[derive(Clone)]
pub(crate) struct FileName {
    /// Without extensions and IDX's words.
    pub(crate) stem: String,
    /// In lower case and without that of compression; `idx` for any of IDX's spellings.
    pub(crate) extension: String,
    pub(crate) compressed: bool,
    /// The digit after `idx`.
    pub(crate) idx_rank: Option<char>,
}

impl FileName {
    pub(crate) fn of(path: &Path) -> Self {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let lower = name.to_ascii_lowercase();
        let packed = [".gz", ".xz", ".bz2", ".zst"].iter().find_map(|it| lower.strip_suffix(it));
        let (compressed, lower) = (packed.is_some(), packed.unwrap_or(&lower));
        let parts = |end: usize, extension: &str, idx_rank| Self {
            stem: name[..end].to_owned(),
            extension: extension.to_owned(),
            compressed,
            idx_rank,
        };
        if let Some(stem) = lower.strip_suffix(".index.json") {
            return parts(
                stem.strip_suffix(".safetensors").unwrap_or(stem).len(),
                "index.json",
                None,
            );
        }
        // `-idx3-ubyte`, `.idx3-ubyte`, `-idx2-int`, `.idx` and the like.
        if let Some((stem, tail)) = lower.rsplit_once("idx")
            && let Some(stem) = stem.strip_suffix(SEPARATORS)
        {
            let rank = tail.chars().next().filter(char::is_ascii_digit);
            let word = tail[usize::from(rank.is_some())..].trim_start_matches(SEPARATORS);
            if ["", "ubyte", "byte", "short", "int", "float", "double"].contains(&word) {
                return parts(stem.len(), "idx", rank);
            }
        }
        let is_extension =
            |it: &str| it.starts_with(char::is_alphabetic) && it.chars().all(char::is_alphanumeric);
        match lower
            .rsplit_once('.')
            .filter(|(stem, extension)| !stem.is_empty() && is_extension(extension))
        {
            Some((stem, extension)) => parts(stem.len(), extension, None),
            None => parts(lower.len(), "", None),
        }
    }

    /// The format that the name promises, which is no proof of it.
    pub(crate) fn format(&self) -> Option<Format> {
        match self.extension.as_str() {
            "index.json" => Some(Format::Safetensors),
            "bsdf" | "pbsdf" => Some(Format::TensorFile),
            extension => extension.parse().ok(),
        }
    }

    /// For one file of an MNIST-style pair: what comes before its last word, and its field.
    pub(crate) fn half_of_pair(&self) -> Option<(&str, &'static str)> {
        let start = self.stem.rfind(SEPARATORS).map_or(0, |separator| separator + 1);
        match self.stem[start..].to_ascii_lowercase().as_str() {
            "images" | "imgs" => Some((&self.stem[..start], "images")),
            "labels" => Some((&self.stem[..start], "labels")),
            _ => None,
        }
    }
}

/// The runs of digits and of other characters in a name.
fn runs(name: &str) -> impl Iterator<Item = &[u8]> {
    name.as_bytes().chunk_by(|left, right| left.is_ascii_digit() == right.is_ascii_digit())
}

fn is_number(run: &[u8]) -> bool {
    run[0].is_ascii_digit()
}

/// Equal for names that differ only in their numbers.
pub(super) fn pattern(name: &str) -> String {
    let runs = runs(name)
        .map(|run| if is_number(run) { "0".into() } else { String::from_utf8_lossy(run) });
    runs.collect::<String>().to_lowercase()
}

/// What the names of some shards have in common.
pub(super) fn common_name(names: &[&str]) -> String {
    let names: Vec<&str> =
        names.iter().map(|name| numbered(name).map_or(*name, |(stem, ..)| stem)).collect();
    let others: Vec<Vec<&[u8]>> = names.iter().map(|name| runs(name).collect()).collect();
    let is_constant = |at: usize, run: &[u8]| {
        !is_number(run) || others.iter().all(|runs| runs.get(at) == Some(&run))
    };
    let kept = runs(names[0]).enumerate().filter(|(at, run)| is_constant(*at, run));
    kept.map(|(_, run)| String::from_utf8_lossy(run))
        .collect::<String>()
        .trim_matches(SEPARATORS)
        .to_owned()
}

/// The parts of `name-00002-of-00005`.
pub(crate) fn numbered(name: &str) -> Option<(&str, u64, u64)> {
    let (rest, count) = name.rsplit_once("-of-")?;
    let stem = rest.trim_end_matches(|it: char| it.is_ascii_digit());
    Some((
        stem.strip_suffix(SEPARATORS).unwrap_or(stem),
        rest[stem.len()..].parse().ok()?,
        count.parse().ok()?,
    ))
}

/// A key that puts `2` before `10`, whatever the letter case.
pub(super) fn natural_key(path: &Path) -> impl Ord + use<> {
    let piece = |run: &[u8]| match is_number(run) {
        true => {
            let digits = &run[run.iter().take_while(|&&digit| digit == b'0').count()..];
            (digits.len(), digits.to_vec())
        }
        false => (usize::MAX, run.to_ascii_lowercase()),
    };
    (runs(&path.to_string_lossy()).map(piece).collect::<Vec<_>>(), path.to_owned())
}
