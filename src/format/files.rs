//! A file for each sample, such as a folder of images or of arrays.

use std::ffi::OsStr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::text::{CsvOptions, whole_text};
use super::{Access, ChunkTable, Entry, Place, SampleOrigin, Table};
use crate::element::{Block, Column};
use crate::error::{At, Result, ensure};
use crate::field::{Field, check_shape};
use crate::storage::{FileSystem, is_url};

/// The extensions of the images that can be decoded, the most usual first.
pub(crate) const IMAGE_EXTENSIONS: [&str; 6] = ["jpg", "jpeg", "png", "webp", "bmp", "jfif"];

pub(crate) fn is_image(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    IMAGE_EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known))
}

/// Whether a file is named as a recording. The last three kinds cannot be decoded here.
pub(crate) fn is_sound(name: &OsStr) -> bool {
    let extension = Path::new(name).extension().unwrap_or_default();
    ["wav", "flac", "mp3", "ogg", "oga", "opus", "m4a", "aac"]
        .iter()
        .any(|known| extension.eq_ignore_ascii_case(known))
}

/// How many files are asked for their size. Asking a million would take minutes on a cold disk.
const WEIGHED: usize = 256;

/// The most bytes in one sample's file.
pub(crate) const MAX_FILE: u64 = 1 << 30;

/// The paths of many files, which keeps each folder's name once.
#[derive(Default)]
pub(crate) struct Paths {
    /// Each run of files in one folder: its first file, and the folder.
    folders: Vec<(usize, PathBuf)>,
    /// An empty name is a sample that has no file.
    names: Vec<Box<OsStr>>,
    has_nulls: bool,
}

impl Paths {
    /// Adds files by their `names` within `folder`.
    pub(crate) fn extend(&mut self, folder: &Path, names: impl IntoIterator<Item = Box<OsStr>>) {
        if self.folders.last().is_none_or(|last| last.1.as_os_str() != folder.as_os_str()) {
            self.folders.push((self.names.len(), folder.to_owned()));
        }
        self.names.extend(names.into_iter().inspect(|name| self.has_nulls |= name.is_empty()));
    }

    pub(crate) fn len(&self) -> usize {
        self.names.len()
    }

    fn get(&self, file: usize) -> Option<PathBuf> {
        let (_, folder) = &self.folders[self.folders.partition_point(|it| it.0 <= file) - 1];
        Some(&*self.names[file]).filter(|name| !name.is_empty()).map(|name| folder.join(name))
    }
}

/// Adds the sample in one file to a block.
pub(crate) type ReadFile = Box<dyn Fn(&FileSystem, &Path, &mut Block) -> Result<()> + Send + Sync>;

/// What the files of a field hold.
pub(crate) struct FileSamples {
    pub(crate) field: Field,
    pub(crate) column: Column,
    /// The bytes of a sample beyond [`Column::least_memory`], on average.
    pub(crate) mean_bytes: u64,
    pub(crate) read: ReadFile,
}

struct Files {
    fs: FileSystem,
    root: PathBuf,
    /// What relative paths start from, so that they hold after the process changes its directory.
    base: PathBuf,
    paths: Paths,
    samples: FileSamples,
}

/// The bytes field `name`, whose samples are the files at `paths`, which are all under `root`.
pub(crate) fn entry(fs: &FileSystem, root: &Path, name: &str, paths: Paths) -> Result<Entry> {
    sized_entry(fs, root, Field::bytes(name), paths, Box::new(read_bytes))
}

/// The same for files of text, which may be compressed.
pub(crate) fn text_entry(
    fs: &FileSystem,
    root: &Path,
    name: &str,
    paths: Paths,
    csv: &CsvOptions,
) -> Result<Entry> {
    let encoding = csv.text_encoding()?;
    let read = move |fs: &FileSystem, path: &Path, out: &mut Block| {
        let text = whole_text(&super::unpacked(fs.open(path)?)?, encoding)?;
        out.push_row(text.len(), text.as_bytes())
    };
    sized_entry(fs, root, Field::text(name), paths, Box::new(read))
}

fn sized_entry(
    fs: &FileSystem,
    root: &Path,
    field: Field,
    paths: Paths,
    read: ReadFile,
) -> Result<Entry> {
    let len = paths.len();
    // A file that will not open is an error of its own sample, when that is read.
    let spread = (0..len.min(WEIGHED)).map(|nth| nth * len / len.min(WEIGHED));
    let size = |file| fs.open(&paths.get(file)?).and_then(|it| it.len()).ok();
    let sizes = Vec::from_iter(spread.filter_map(size));
    let mean_bytes = sizes.iter().sum::<u64>().div_ceil(sizes.len().max(1) as u64);
    let column = Column::native(&field);
    FileSamples { field, column, mean_bytes, read }.entry(fs, root, paths)
}

impl FileSamples {
    /// The field whose samples are in the files at `paths`, which are all under `root`.
    pub(crate) fn entry(self, fs: &FileSystem, root: &Path, mut paths: Paths) -> Result<Entry> {
        paths.names.shrink_to_fit();
        let is_relative = root.is_relative() && !is_url(root) && !fs.is_in_archive(root);
        let base = if is_relative { std::path::absolute(".").at(root)? } else { PathBuf::new() };

        let field = self.field.times(paths.len());
        check_shape(&field.shape)?;
        let files = Files { fs: fs.clone(), root: root.to_owned(), base, paths, samples: self };
        Ok(Entry { field, place: Place::Table(Arc::new(files), 0) })
    }
}

fn read_bytes(fs: &FileSystem, path: &Path, out: &mut Block) -> Result<()> {
    let blob = fs.open(path)?;
    let len = blob.len()?;
    check_size(len)?;
    out.start_row();
    let (count, bytes) = out.grow(4 + len as usize)?.split_at_mut(4);
    count.copy_from_slice(&(len as u32).to_le_bytes());
    blob.read_exact_at(0, bytes)
}

pub(super) fn check_size(len: u64) -> Result<()> {
    ensure!(
        len <= MAX_FILE,
        Unsupported,
        "a sample of {len} bytes is past the limit of {MAX_FILE}"
    );
    Ok(())
}

impl Table for Files {
    fn columns(&self) -> &[Column] {
        std::slice::from_ref(&self.samples.column)
    }

    fn chunks(&self, _columns: &[usize]) -> ChunkTable {
        let FileSamples { column, mean_bytes, .. } = &self.samples;
        ChunkTable::free(self.paths.len(), column.least_memory() + mean_bytes)
    }

    fn read(&self, _: usize, runs: &[Range<usize>], _: &[usize], out: &mut [Block]) -> Result<()> {
        let [out] = out else { unreachable!("there is one column") };
        for file in runs.iter().cloned().flatten() {
            match self.paths.get(file) {
                Some(path) => {
                    (self.samples.read)(&self.fs, &self.base.join(&path), out).at(&*path)?
                }
                None => out.push_missing_row()?,
            }
        }
        Ok(())
    }

    fn access(&self) -> Access {
        let remote = is_url(&self.root);
        let lacks_files = self.paths.has_nulls;
        Access { file_per_sample: true, lacks_files, remote, ..Access::default() }
    }

    fn path(&self) -> Option<&Path> {
        Some(&self.root)
    }

    fn name_of(&self, _column: usize, sample: usize) -> Option<SampleOrigin> {
        Some(SampleOrigin { path: self.paths.get(sample)?, key: None })
    }
}
