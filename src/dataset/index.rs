//! Makes the indexes that let other processes open a dataset without reading its files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::OpenOptions;
use crate::error::Result;
use crate::find;
use crate::storage::{FileSystem, NewIndexes, folder_of, redacted};

impl OpenOptions {
    /// Stores what opening `path` finds in a hidden file beside the data, so that no other process
    /// has to scan the files or fetch their headers. It covers every split, unless one is chosen.
    ///
    /// Gives each index that was written, with its number of new entries. With an `output` folder
    /// they go there instead, in the same subfolders, to be uploaded by other means.
    pub fn index(
        &self,
        path: impl AsRef<Path>,
        output: Option<&Path>,
    ) -> Result<Vec<(PathBuf, usize)>> {
        let path = path.as_ref();
        let indexes = Arc::new(NewIndexes::default());
        let mut options = self.0.clone();
        options.fs.indexing = Some(Arc::clone(&indexes));
        let open = |options: &find::Options| {
            let opened = find::open(path, options)?;
            // Parquet's pages are found only now.
            opened.plan.chunks();
            Ok::<_, crate::Error>(opened.provenance)
        };
        let first = open(&options)?;
        let others = first
            .splits
            .iter()
            .filter(|it| self.0.split.is_none() && Some(*it) != first.split.as_ref());
        for split in others {
            open(&find::Options { split: Some(split.clone()), ..options.clone() })?;
        }
        let fs = FileSystem::new(&self.0.fs);
        fs.locate(path)?;
        let root = redacted(path);
        indexes.write(&fs, |folder| {
            let Some(output) = output else { return Ok(folder.to_owned()) };
            let inside =
                [&root, folder_of(&root)].into_iter().find_map(|it| folder.strip_prefix(it).ok());
            let folder = output.join(inside.unwrap_or(Path::new("")));
            Ok(std::fs::create_dir_all(&folder).map(|()| folder)?)
        })
    }
}
