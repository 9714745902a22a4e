//! Opens one file, with what lies beside it: a dense file's layout, an index's shards, or the
//! other half of Megatron's pair.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::Tensors;
use crate::element::{Block, Values};
use crate::error::{At, Error, ErrorKind, Result, ensure, error, list};
use crate::format::index::SafetensorsIndex;
use crate::format::{
    DenseLayout, Format, Found, Header, MAX_HEADER, ReadOptions, detect, megatron, read_dense,
};
use crate::storage::{Blob, FileSystem, HeaderFile, Opening, folder_of};

impl Tensors {
    /// Reads the header of a file in any format, gzipped or not, going by its content. That may
    /// be a safetensors `*.index.json`, a dense file with its `.layout` beside it, or either of
    /// Megatron's two files. A table in text goes by its name, and is read once to find its types.
    ///
    /// The lone array of an IDX or npy file is named `data`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_as(path.as_ref(), None)
    }

    /// The same from a file's bytes. A `Vec` is not copied.
    pub fn from_bytes(bytes: impl Into<Vec<u8>>) -> Result<Self> {
        match detect(Arc::new(Block::from(Values::U8(bytes.into()))), &ReadOptions::default())? {
            Found::Arrays(header) => Self::from_header(header, None),
            _ => Err(error!(Unsupported, "this is an index of other files; open it by its path")),
        }
    }

    /// The same from a stream, which is read to its end and held in memory.
    pub fn from_reader(mut reader: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        reader.read_to_end(&mut bytes)?;
        Self::from_bytes(bytes)
    }

    pub(crate) fn open_as(path: &Path, layout: Option<&DenseLayout>) -> Result<Self> {
        let options = ReadOptions { layout: layout.cloned(), ..ReadOptions::default() };
        let fs = FileSystem::default();
        Self::open_in(&fs, &fs.locate(path)?, &options)
    }

    /// Opens a file that `fs` has located. A declared pair of arrays is joined if both are here.
    pub(crate) fn open_in(fs: &FileSystem, path: &Path, options: &ReadOptions) -> Result<Self> {
        let header = read_header(fs, path, options).at(path)?;
        let mut tensors = Self::from_header(header, Some(path)).at(path)?;
        for (values, offsets) in &options.sequences {
            if [values, offsets].iter().all(|name| tensors.positions.contains_key(*name)) {
                tensors = tensors.with_offsets(values, offsets)?;
            }
        }
        Ok(tensors)
    }
}

fn read_header(fs: &FileSystem, path: &Path, options: &ReadOptions) -> Result<Header> {
    let HeaderFile { mut blob, note } = fs.open_for_header(path)?;
    let _opening = Opening::of(&mut blob);
    let mut header = header_of(blob, fs, path, options)?;
    header.notes.extend(note);
    Ok(header)
}

fn header_of(
    blob: Arc<dyn Blob>,
    fs: &FileSystem,
    path: &Path,
    options: &ReadOptions,
) -> Result<Header> {
    let beside = DenseLayout::path_beside(path);
    let vouched = fs.stat(&beside).is_ok_and(|kind| kind.is_some());
    if let Some(layout) = &options.layout {
        return read_dense(blob, layout, vouched);
    }
    if vouched {
        return read_dense(blob, &read_layout(fs, &beside).at(&*beside)?, true);
    }
    // Bare tokens can begin like anything, so their index is asked first.
    if let Some(index) = megatron::index_beside(fs, path)? {
        return megatron::read(index, blob);
    }
    match detect(blob, options)? {
        Found::Arrays(header) => Ok(header),
        Found::Index(index) => follow(fs, index, folder_of(path)),
        Found::Megatron(index) => {
            let [tokens, _] = megatron::paths(path);
            let lacking = |error: Error| error.within("expected the tokens of Megatron's index");
            megatron::read(index, fs.open(&tokens).map_err(lacking)?)
        }
    }
}

fn read_layout(fs: &FileSystem, path: &Path) -> Result<DenseLayout> {
    let blob = fs.open(path)?;
    let len = blob.len()?;
    ensure!(
        len <= MAX_HEADER,
        Unsupported,
        "a layout of {len} bytes is past the limit of {MAX_HEADER}"
    );
    let bytes = blob.read_up_to(0, len as usize)?;
    let text = str::from_utf8(&bytes)
        .map_err(|_| error!(Corrupt, "expected a layout string; save it as UTF-8"))?;
    text.parse().map_err(|error: Error| Error::new(ErrorKind::Corrupt, error.problem()))
}

/// The tensors that an index lists, from the files that it lists them in.
fn follow(fs: &FileSystem, index: SafetensorsIndex, folder: &Path) -> Result<Header> {
    let mut all =
        Header { metadata: index.metadata, ..Header::new(Format::Safetensors, Vec::new()) };
    for (file, mut missing) in index.files {
        let path = folder.join(&file);
        let header = shard(fs.open(&path)?).at(&*path)?;
        let (listed, unlisted): (Vec<_>, _) =
            header.entries.into_iter().partition(|it| missing.remove(it.field.name()));
        all.entries.extend(listed);
        all.skipped.extend(header.skipped.into_iter().filter(|(name, _)| missing.remove(name)));
        all.parts.extend(header.parts);
        if let Some(name) = missing.first() {
            return Err(
                error!(Corrupt, "the index puts tensor {name:?} here, but it is not").at(&*path)
            );
        }
        let names = list(unlisted.iter().map(|it| format!("{:?}", it.field.name)));
        all.left_over(
            unlisted.iter().filter_map(|it| it.span()).map(|span| span.end - span.start).sum(),
            format_args!("in {file:?}, for which the index does not list {names}"),
        );
        // What the index says comes first, and then the first shard.
        for (key, value) in header.metadata {
            all.metadata.entry(key).or_insert(value);
        }
    }
    Ok(all)
}

fn shard(blob: Arc<dyn Blob>) -> Result<Header> {
    let Found::Arrays(header) = detect(blob, &ReadOptions::default())? else {
        return Err(error!(Corrupt, "expected a safetensors file, found another index"));
    };
    let found = header.format;
    ensure!(found == Format::Safetensors, Corrupt, "expected a safetensors file, found {found}");
    Ok(header)
}
