//! What the user has said about the dataset to be found.

use crate::format::text::{CsvOptions, SparseIndices, Text};
use crate::format::{DenseLayout, ReadOptions};
use crate::storage::FileSystemOptions;

/// Each is described at the method of [`OpenOptions`](crate::OpenOptions) that sets it.
#[derive(Clone, Debug, Default)]
pub(crate) struct Options {
    pub(crate) split: Option<String>,
    pub(crate) fields: Option<Vec<String>>,
    pub(crate) target: Option<String>,
    pub(crate) config: Option<String>,
    pub(crate) layout: Option<DenseLayout>,
    pub(crate) csv: Option<CsvOptions>,
    pub(crate) text: Option<Text>,
    /// The YAML file that was opened in place of its folder. No user sets it.
    pub(crate) yolo_yaml: Option<std::path::PathBuf>,
    /// Nested columns whose lists are equally long in some shards and not in others. No user sets it.
    pub(crate) ragged: Vec<String>,
    pub(crate) sequences: Vec<(String, String)>,
    /// Each field, with the template of its files.
    pub(crate) files: Vec<(String, String)>,
    pub(crate) classes_from_names: bool,
    pub(crate) sample_per_file: bool,
    pub(crate) samples_on_last_axis: bool,
    /// Set by [`sparse`](super::sparse), and by no user.
    pub(crate) sparse_indices: Option<SparseIndices>,
    pub(crate) budget: u64,
    pub(crate) is_preshuffled: bool,
    pub(crate) fs: FileSystemOptions,
}

impl Options {
    /// The options that concern one file.
    pub(crate) fn read(&self) -> ReadOptions {
        ReadOptions {
            layout: self.layout.clone(),
            csv: self.csv.clone(),
            text: self.text,
            ragged: self.ragged.clone(),
            budget: Some(self.budget),
            json_key: self.config.clone(),
            sparse_indices: self.sparse_indices,
            sequences: self.sequences.clone(),
        }
    }

    /// The names given to `fields`, and then the target.
    pub(super) fn asked(&self) -> Option<Vec<&str>> {
        let fields = self.fields.as_ref()?;
        let target = self.target.iter().filter(|target| !fields.contains(target));
        Some(fields.iter().chain(target).map(String::as_str).collect())
    }
}
