//! What a command works on: a dataset or loose arrays, and what is known of either.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::path::{Path, PathBuf};

use ndbatch::{Dataset, Field, Format, Tensors};
use zip::ZipArchive;

use crate::size;
use crate::text::counted;

pub enum Data {
    Samples(Dataset),
    /// The arrays of one file, which need not share a first axis.
    Arrays(Box<Tensors>, PathBuf),
}

impl Data {
    /// With the shape of one sample, or of a whole array.
    pub fn fields(&self) -> &[Field] {
        match self {
            Self::Samples(dataset) => dataset.fields(),
            Self::Arrays(tensors, _) => tensors.fields(),
        }
    }

    pub fn format(&self) -> Option<Format> {
        match self {
            Self::Samples(dataset) => dataset.info().format(),
            Self::Arrays(tensors, _) => tensors.format(),
        }
    }

    pub fn files(&self) -> Vec<PathBuf> {
        match self {
            Self::Samples(dataset) => dataset.info().files().to_vec(),
            Self::Arrays(_, file) => vec![file.clone()],
        }
    }

    pub fn metadata(&self) -> BTreeMap<String, String> {
        match self {
            Self::Samples(dataset) => dataset.info().metadata().clone(),
            Self::Arrays(tensors, _) => tensors.metadata().clone(),
        }
    }

    /// The name and the type of each array that cannot be read.
    pub fn skipped(&self) -> Vec<(String, String)> {
        match self {
            Self::Samples(dataset) => dataset.info().skipped().to_vec(),
            Self::Arrays(tensors, _) => tensors.skipped().to_vec(),
        }
    }

    /// The members of npz archives that are no arrays, which the library does not list.
    pub fn other_members(&self) -> Vec<String> {
        let is_other = |name: &String| {
            !name.ends_with(".npy") && !name.ends_with('/') && !name.starts_with("__MACOSX/")
        };
        let members = |file: PathBuf| {
            let mut zip = ZipArchive::new(BufReader::new(File::open(file).ok()?)).ok()?;
            let count = zip.len();
            let name =
                |at| Some(String::from_utf8_lossy(zip.by_index_raw(at).ok()?.name_raw()).into());
            (0..count).map(name).collect::<Option<Vec<String>>>()
        };
        let archives = self.files().into_iter().filter(|_| self.format() == Some(Format::Npz));
        archives.filter_map(members).flatten().filter(is_other).collect()
    }

    /// The size of the values, unpacked.
    pub fn bytes(&self) -> u64 {
        let fields = self.fields().iter().map(size::of_field).fold(0, u64::saturating_add);
        match self {
            Self::Samples(dataset) if dataset.fields().iter().any(Field::is_sequence) => {
                dataset.info().chunks().iter().map(|chunk| chunk.bytes()).sum()
            }
            Self::Samples(dataset) => fields.saturating_mul(dataset.len() as u64),
            Self::Arrays(..) => fields,
        }
    }

    /// The size of the files. That of an index says nothing about the files that it lists.
    pub fn bytes_on_disk(&self) -> Option<u64> {
        self.files().iter().map(|file| (!is_index(file)).then(|| size::of_file(file))).sum()
    }

    /// `60000 samples of split train`, `291 arrays`.
    pub fn summary(&self) -> String {
        match self {
            Self::Samples(dataset) => match dataset.info().split() {
                Some(split) => format!("{} of split {split}", counted(dataset.len(), "sample")),
                None => counted(dataset.len(), "sample"),
            },
            Self::Arrays(tensors, _) => counted(tensors.fields().len(), "array"),
        }
    }
}

/// Whether the file lists the safetensors files of a model.
pub fn is_index(path: &Path) -> bool {
    path.to_string_lossy().to_ascii_lowercase().ends_with(".index.json")
}
