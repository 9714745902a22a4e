//! The path and the flags that every command takes, and the data that they open.

use std::fs;
use std::path::{Path, PathBuf};

use clap::Args;
use ndbatch::{Dataset, DenseLayout, Error, ErrorKind, Field, OpenOptions, Tensors};

use crate::data::{Data, is_index};
use crate::failure::{self, Result};
use crate::size;

#[derive(Args)]
pub struct Input {
    /// A file or a folder
    pub path: PathBuf,

    /// train, val or test
    #[arg(long, value_name = "NAME", help_heading = "Input")]
    pub split: Option<String>,

    /// Only these fields or arrays, in this order
    #[arg(long, value_name = "A,B", value_delimiter = ',', help_heading = "Input")]
    #[arg(value_parser = |name: &str| Ok::<_, String>(name.trim().to_owned()))]
    pub fields: Vec<String>,

    /// The records of a file with no header, such as 'labels:u8,images:u8[3,32,32]'
    #[arg(long, value_parser = failure::parse::<DenseLayout>, help_heading = "Input")]
    pub layout: Option<DenseLayout>,

    /// The memory budget, such as 512M or 2GiB
    #[arg(long, value_name = "SIZE", default_value = "1GiB", help_heading = "Input")]
    #[arg(value_parser = size::parse)]
    pub memory: u64,
}

impl Input {
    pub fn options(&self) -> OpenOptions {
        let mut options = Dataset::options().memory(self.memory);
        if let Some(split) = &self.split {
            options = options.split(split);
        }
        if !self.fields.is_empty() {
            options = options.fields(&self.fields);
        }
        if let Some(layout) = &self.layout {
            options = options.dense(layout.clone());
        }
        options
    }

    /// Whether the user means all that is there, having chosen no split and no fields.
    pub fn is_whole(&self) -> bool {
        self.split.is_none() && self.fields.is_empty()
    }

    /// A dataset, or else arrays such as a model's weights.
    pub fn open(&self) -> Result<Data> {
        match self.options().open(&self.path) {
            Ok(dataset) => Ok(Data::Samples(dataset)),
            Err(error) => self.arrays_despite(&error).ok_or_else(|| error.into()),
        }
    }

    fn arrays_despite(&self, error: &Error) -> Option<Data> {
        let is_sound = matches!(
            error.kind(),
            ErrorKind::Field | ErrorKind::Split | ErrorKind::NotData | ErrorKind::Unsupported
        );
        if !is_sound || self.split.is_some() || self.layout.is_some() {
            return None;
        }
        let file = if self.path.is_dir() { only_data_in(&self.path)? } else { self.path.clone() };
        let mut tensors = Tensors::open(&file).ok()?;
        if !self.fields.is_empty() {
            tensors = tensors.select(&self.fields).ok()?;
        }
        Some(Data::Arrays(Box::new(tensors), file))
    }

    /// The files of `dataset` that hold more than its fields: other splits, or arrays of no split.
    pub fn archives(&self, dataset: &Dataset) -> Vec<(Tensors, PathBuf)> {
        let info = dataset.info();
        if info.splits().is_empty() || self.layout.is_some() || !self.fields.is_empty() {
            return Vec::new();
        }
        let is_field = |array: &Field| dataset.fields().iter().any(|it| it.name() == array.name());
        let holds_more = |tensors: &Tensors| {
            tensors.fields().len() + tensors.skipped().len() > 1
                && !tensors.fields().iter().all(is_field)
        };
        let open = |file: &PathBuf| Some((Tensors::open(file).ok()?, file.clone()));
        info.files().iter().filter_map(open).filter(|(tensors, _)| holds_more(tensors)).collect()
    }
}

/// The files in a folder and `depth` levels below it, less the hidden ones. A folder that cannot be
/// listed, such as `lost+found`, has none.
pub fn files_under(folder: &Path, depth: usize) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let shown = entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    let files = |path: PathBuf| match depth.checked_sub(1) {
        _ if path.is_file() => vec![path],
        Some(depth) => files_under(&path, depth),
        None => Vec::new(),
    };
    shown.map(|entry| entry.path()).flat_map(files).collect()
}

/// A model's folder has an index of its files, or one file of weights among notes and settings.
fn only_data_in(folder: &Path) -> Option<PathBuf> {
    let mut files = files_under(folder, 0);
    if files.iter().any(|file| is_index(file)) {
        files.retain(|file| is_index(file));
    }
    files.retain(|file| Tensors::open(file).err().is_none_or(|error| !is_not_data(&error)));
    files.pop().filter(|_| files.is_empty())
}

/// Whether a file failed to open for being something else, and not for being damaged.
pub fn is_not_data(error: &Error) -> bool {
    matches!(error.kind(), ErrorKind::NotData | ErrorKind::NeedsLayout)
}
