//! Tells an archive that holds files and folders from one that holds samples or arrays, and makes
//! the first kind a folder.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::names::{FileName, is_among};
use super::splits::split_named;
use crate::error::Result;
use crate::format::{Format, tar, unpacked, zip};
use crate::storage::{EntryType, FileSystem, Member};

/// How many members of a tar archive are looked at before all are listed.
const GLANCE: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mount {
    /// The user has said that it is a folder.
    Always,
    UnlessSamples,
}

pub(super) fn is_archive(path: &Path) -> bool {
    is_among("tar tgz zip", &FileName::of(path).extension)
}

/// Whether `path` is an archive that is a folder of `fs` from now on. One that is damaged is left
/// to fail when it is opened.
pub(super) fn mount(fs: &FileSystem, path: &Path, when: Mount) -> Result<bool> {
    if !is_archive(path) {
        return Ok(false);
    }
    if fs.stat(path)? != Some(EntryType::File) {
        return Ok(fs.is_in_archive(path));
    }
    let name = FileName::of(path);
    let blob = unpacked(fs.open_for_header(path)?.blob)?;
    let members = if name.extension == "zip" {
        let members = zip::members(&blob).ok();
        members.filter(|it| when == Mount::Always || !holds_arrays(it) && !zip::is_foreign(it))
    } else if when == Mount::Always {
        Some(tar::members(&*blob, usize::MAX)?)
    } else {
        let may_be_folder = !tar::has_been_scanned(&*blob)
            && tar::members(&*blob, GLANCE).is_ok_and(|first| !starts_like_a_shard(&first, &name));
        let members = may_be_folder.then(|| tar::members(&*blob, usize::MAX).ok()).flatten();
        members.filter(|members| !holds_samples(members))
    };
    blob.rest();
    Ok(members.map(|members| fs.mount(path, blob, members)).is_some())
}

/// Whether a zip archive is NumPy's under another name.
fn holds_arrays(members: &[Member]) -> bool {
    let mut names = members.iter().map(|it| &it.name).filter(|name| !name.starts_with("__MACOSX/"));
    names.all(|name| name.ends_with(".npy") && !name.contains('/'))
}

/// The first members settle it for a numbered shard, and for one that has no folders.
fn starts_like_a_shard(first: &[Member], name: &FileName) -> bool {
    let is_numbered = name.stem.ends_with(|it: char| it.is_ascii_digit());
    let is_flat = first.iter().all(|member| folder_of(&member.name).is_empty());
    let has_fields = || 3 * samples(first).len() <= 2 * first.len();
    holds_samples(first) && (is_flat || is_numbered && has_fields())
}

/// Whether the members of a tar archive are a WebDataset's.
fn holds_samples(members: &[Member]) -> bool {
    if members.iter().any(tar::is_manifest) {
        return true;
    }
    let samples = samples(members);
    let is_most = |count: usize| 2 * count > samples.len();
    let folders = HashSet::<_>::from_iter(samples.keys().map(|key| folder_of(key)));
    let splits = HashSet::<_>::from_iter(
        folders.iter().flat_map(|it| it.split('/')).filter_map(split_named),
    );
    let has_digit = |text: &str| text.contains(|it: char| it.is_ascii_digit());
    // `cat.0.jpg` and `cat.1.jpg` are no two fields of one cat.
    let is_counted = |(key, suffixes): (&&str, &Vec<String>)| {
        !has_digit(key.rsplit('/').next().unwrap_or(key))
            && suffixes.iter().all(|it| it.starts_with(|it: char| it.is_ascii_digit()))
    };
    // Files with no extension, as CIFAR's pickles are, belong to no sample.
    let is_bare =
        |member: &&Member| !member.name.rsplit('/').next().unwrap_or_default().contains('.');
    let bare = members.iter().filter(is_bare).count();
    if samples.is_empty() || 2 * bare >= members.len() - bare {
        return false;
    }
    if splits.len() > 1 || is_most(samples.iter().filter(|&it| is_counted(it)).count()) {
        return false;
    }
    let is_dataset = |(key, suffixes): (&&str, &Vec<String>)| {
        let name = FileName::of(Path::new(&format!("x.{}", suffixes[0])));
        match name.format() {
            _ if key.bytes().all(|byte| byte.is_ascii_digit()) => false,
            Some(Format::Npy | Format::Npz) => !has_digit(key),
            format => format.is_some() || is_among("bin dat data", &name.extension),
        }
    };
    is_most(samples.values().filter(|suffixes| suffixes.len() > 1).count())
        || folders.len() == 1 && (samples.len() >= GLANCE / 2 || !samples.iter().any(is_dataset))
}

/// The suffixes that each key has.
fn samples(members: &[Member]) -> HashMap<&str, Vec<String>> {
    let mut samples = HashMap::<_, Vec<_>>::new();
    for (key, suffix) in members.iter().filter_map(|member| tar::key_and_suffix(&member.name)) {
        samples.entry(key).or_default().push(suffix);
    }
    samples
}

fn folder_of(member: &str) -> &str {
    member.trim_start_matches("./").rsplit_once('/').map_or("", |(folder, _)| folder)
}
