//! Which of YOLO's images are in which split. The YAML decides, or else the folders, or else lists
//! such as `train.txt`. The paths in them are of another machine, so they are matched by their ends.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

use foldhash::HashMap;

use super::yolo::text;
use crate::error::{At, Result, ensure};
use crate::find::names::FileName;
use crate::find::splits::take_split;
use crate::format::files::is_image;
use crate::storage::FileSystem;

/// The numbers of the images in each split. An image may be in several.
pub(super) type SplitMembers = BTreeMap<&'static str, BTreeSet<usize>>;

pub(super) struct SplitFinder<'a> {
    pub(super) fs: &'a FileSystem,
    pub(super) root: &'a Path,
    pub(super) images: Vec<&'a Path>,
    /// The text files that are no image's labels.
    pub(super) texts: &'a [PathBuf],
}

pub(super) fn split_of(path: &Path) -> Option<&'static str> {
    path.iter().find_map(|name| Some(take_split(&name.to_string_lossy())?.0))
}

/// A path as a user wrote it, with no root and no dots.
fn bare(path: &str) -> PathBuf {
    let path = PathBuf::from(path.trim().replace('\\', "/"));
    path.components().filter(|it| matches!(it, Component::Normal(_))).collect()
}

/// A path, and then each shorter end of it.
fn ends(path: &Path) -> impl Iterator<Item = &Path> {
    let shorter = |path: &&'_ Path| path.iter().count() > 1;
    std::iter::successors(Some(path), move |&path| {
        Some(path).filter(shorter)?.strip_prefix(path.iter().next()?).ok()
    })
}

impl SplitFinder<'_> {
    /// `declared` are the folders and lists that the YAML gives for each split.
    pub(super) fn find(&self, declared: &[(&'static str, String)]) -> Result<SplitMembers> {
        let by_yaml = self.by_yaml(declared)?;
        if by_yaml.contains_key("train") {
            return Ok(by_yaml);
        }
        let mut by_folders = SplitMembers::new();
        for (number, image) in self.images.iter().enumerate() {
            let folder = image.parent().and_then(|it| it.strip_prefix(self.root).ok());
            if let Some(split) = folder.and_then(split_of) {
                by_folders.entry(split).or_default().insert(number);
            }
        }
        if by_folders.len() > 1 {
            return Ok(by_folders);
        }
        // CVAT has all its images in `obj_train_data`.
        let named = |path| Some((take_split(&FileName::of(path).stem)?.0, path));
        let by_lists = self.by_lists(self.texts.iter().map(PathBuf::as_path).filter_map(named))?;
        Ok(if by_lists.len() > by_folders.len() { by_lists } else { by_folders })
    }

    fn by_yaml(&self, declared: &[(&'static str, String)]) -> Result<SplitMembers> {
        let mut lists = Vec::new();
        let mut members = SplitMembers::new();
        for (split, place) in declared {
            let place = bare(place);
            // Without its split, `valid/images` would be found in `train/images`.
            for end in ends(&place).take_while(|end| split_of(end) == split_of(&place)) {
                if let Some(list) = self.texts.iter().find(|it| it.ends_with(end)) {
                    lists.push((*split, list.as_path()));
                    break;
                }
                let is_inside = |&number: &usize| {
                    let mut folders = self.images[number].ancestors();
                    folders.any(|it| it.starts_with(self.root) && it.ends_with(end))
                };
                let mut inside = (0..self.images.len()).filter(is_inside).peekable();
                if inside.peek().is_some() {
                    members.entry(split).or_default().extend(inside);
                    break;
                }
            }
        }
        for (split, listed) in self.by_lists(lists.into_iter())? {
            members.entry(split).or_default().extend(listed);
        }
        Ok(members)
    }

    fn by_lists<'p>(
        &self,
        lists: impl Iterator<Item = (&'static str, &'p Path)>,
    ) -> Result<SplitMembers> {
        let mut members = SplitMembers::new();
        let mut lists = lists.peekable();
        if lists.peek().is_none() {
            return Ok(members);
        }
        let below =
            |image: &&Path| image.strip_prefix(self.root).unwrap_or(image).with_extension("");
        let stems = Vec::from_iter(self.images.iter().map(below));
        let mut by_end = HashMap::<&Path, Vec<usize>>::default();
        for (number, stem) in stems.iter().enumerate() {
            ends(stem).for_each(|end| by_end.entry(end).or_default().push(number));
        }
        for (split, list) in lists {
            for line in text(self.fs, list).at(list)?.lines() {
                let mut named = bare(line);
                if is_image(named.as_os_str()) {
                    named.set_extension("");
                }
                let Some((end, found)) = ends(&named).find_map(|end| by_end.get_key_value(end))
                else {
                    continue;
                };
                let whole = found.iter().filter(|&&number| stems[number] == *end);
                let found = Some(Vec::from_iter(whole))
                    .filter(|it| !it.is_empty())
                    .unwrap_or_else(|| found.iter().collect());
                let is_one_file = found.iter().all(|&&number| stems[number] == stems[*found[0]]);
                ensure!(
                    is_one_file,
                    Ambiguous,
                    "{}: {line:?} may be any of {} images; write its path below {}",
                    list.display(),
                    found.len(),
                    self.root.display()
                );
                members.entry(split).or_default().extend(found);
            }
        }
        Ok(members)
    }
}
