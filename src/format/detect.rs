//! Tells a file's format: from its content where it has a magic number, and else from its name.

use std::sync::Arc;

use super::foreign;
use super::text::{self, CsvOptions};
use super::{DenseLayout, Format, Header, index, zip};
use crate::error::Result;
use crate::storage::{Blob, Codec, Inflated, Opening};

/// Enough to tell any format, and to hold the whole of most headers.
pub(super) const HEAD: usize = 512;

/// What a user says of a file that the file cannot say itself.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReadOptions {
    pub(crate) layout: Option<DenseLayout>,
    /// With these, a file of no binary format is a CSV file, whatever its name.
    pub(crate) csv: Option<CsvOptions>,
    /// With this, such a file is plain text.
    pub(crate) text: Option<text::Text>,
    /// The memory budget, which bounds what a file may ask to have unpacked at once.
    pub(crate) budget: Option<u64>,
    /// The indices that other splits of a LibSVM dataset have.
    pub(crate) sparse_indices: Option<text::SparseIndices>,
    /// Nested columns that are to be JSON, even if their lists are equally long here.
    #[cfg_attr(
        not(feature = "parquet"),
        expect(dead_code, reason = "only Arrow has nested columns")
    )]
    pub(crate) ragged: Vec<String>,
    /// The key of the records in a JSON document.
    pub(crate) json_key: Option<String>,
    /// The names of values, each with that of the offsets that cut them into sequences.
    pub(crate) sequences: Vec<(String, String)>,
}

pub(crate) enum Found {
    Arrays(Header),
    /// A safetensors index, whose arrays are in other files.
    Index(index::SafetensorsIndex),
    /// A Megatron index, whose tokens are in another file.
    Megatron(Arc<dyn Blob>),
}

/// Reads the header of a file of any format that has one, compressed or not.
pub(crate) fn detect(mut blob: Arc<dyn Blob>, options: &ReadOptions) -> Result<Found> {
    let mut head = blob.read_up_to(0, HEAD)?;
    let is_named_for_its_file = Format::of_extension(&extension(&*blob))
        .is_some_and(Format::is_text)
        || name(&*blob).ends_with(".txt.zip");
    if zip::is_zip(&head) && is_named_for_its_file && name(&*blob).ends_with(".zip") {
        blob = zip::only_member(&blob)?;
        head = blob.read_up_to(0, HEAD)?;
    }
    let mut format = by_content(&head, blob.len()?);
    let mut _opening = None;
    if format.is_none()
        && let Some(codec) = Codec::of_content(&head)
    {
        blob = Arc::new(Inflated::new(blob, codec)?);
        _opening = Some(Opening::of(&mut blob));
        head = blob.read_up_to(0, HEAD)?;
        format = by_content(&head, u64::MAX);
    }
    let format = match format {
        Some(Format::Megatron) => return Ok(Found::Megatron(blob)),
        Some(format) => format,
        None => match by_name(&head, &extension(&*blob), options) {
            Err(_) if foreign::text(&head).starts_with(b"{") => {
                return index::read(&*blob).map(Found::Index);
            }
            named => named?,
        },
    };
    let mut header = (format.descriptor().read)(&blob, options)?;
    blob.rest();
    header.parts.push(blob);
    Ok(Found::Arrays(header))
}

/// The bytes of a file, unpacked if it is compressed.
pub(crate) fn unpacked(blob: Arc<dyn Blob>) -> Result<Arc<dyn Blob>> {
    Ok(match Codec::of_content(&blob.read_up_to(0, Codec::HEAD)?) {
        Some(codec) => Arc::new(Inflated::new(blob, codec)?),
        None => blob,
    })
}

/// The format that is surest of a file of `len` bytes that begins with `head`.
pub(super) fn by_content(head: &[u8], len: u64) -> Option<Format> {
    let claim = |&format: &Format| Some(((format.descriptor().recognize)(head, len)?, format));
    let surest = Format::ALL.iter().filter_map(claim).max_by_key(|(evidence, _)| *evidence);
    surest.map(|(_, format)| format)
}

/// The format of a file that has no magic number, or what the file is instead.
fn by_name(head: &[u8], extension: &str, options: &ReadOptions) -> Result<Format> {
    let is_pointer = head.starts_with(foreign::LFS);
    if options.text.is_some()
        && !is_pointer
        && foreign::Foreign::of(head).is_none_or(|_| foreign::is_text(head))
    {
        return Ok(Format::Text);
    }
    if let Some(error) = foreign::known(head) {
        return Err(error);
    }
    if let Some(format) = text::claims(head, extension) {
        return Ok(format);
    }
    match extension {
        _ if options.csv.is_some() => Ok(Format::Csv),
        // Its signature may follow a block of a user's own.
        "h5" | "hdf5" | "he5" => Ok(Format::Hdf5),
        // The oldest archives have no mark.
        "tar" | "tgz" => Ok(Format::Tar),
        _ => Err(foreign::unknown(head, extension)),
    }
}

/// The file's name, in lower case.
fn name(blob: &dyn Blob) -> String {
    let name = blob.path().and_then(|path| path.file_name()).unwrap_or_default();
    name.to_string_lossy().to_ascii_lowercase()
}

/// The extension of the file's name, in lower case and before any `.gz` or `.zip`; empty if there
/// is none.
pub(super) fn extension(blob: &dyn Blob) -> String {
    let name = name(blob);
    let parts = Codec::of_name(&name)
        .map(|(_, stem)| stem)
        .or(name.strip_suffix(".zip"))
        .unwrap_or(&name)
        .rsplit_once('.');
    parts.map_or("", |(_, extension)| extension).to_owned()
}
