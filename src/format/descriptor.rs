//! All that the rest of the crate knows of a format. Each format's module has one [`Descriptor`].

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use super::sink::{ArrayFile, FileLayout, NewFile};
use super::{Header, ReadOptions, Sink};
use crate::error::{Error, Remedy, Result, error, list};
use crate::field::{DType, Field};
use crate::storage::Blob;

macro_rules! formats {
    ($($(#[$doc:meta])* $variant:ident => $($descriptor:ident)::+,)*) => {
        /// A file format. It prints and parses as the extension that it is saved under.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Format {
            $($(#[$doc])* $variant,)*
        }

        impl Format {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            pub(crate) fn descriptor(self) -> &'static Descriptor {
                match self {
                    $(Self::$variant => &super::$($descriptor)::+,)*
                }
            }
        }
    };
}

formats! {
    /// MNIST's format: one array to a file.
    Idx => idx::FORMAT,
    /// Equal records with no header; see [`DenseLayout`](crate::DenseLayout).
    Dense => dense::FORMAT,
    /// Named tensors behind a JSON header.
    Safetensors => safetensors::FORMAT,
    /// Mitsuba's `tensor_file`.
    TensorFile => tensor_file::FORMAT,
    /// One NumPy array.
    Npy => npy::FORMAT,
    /// A zip archive of NumPy arrays.
    Npz => npz::FORMAT,
    /// The CNTK Binary Format: chunks of sequences.
    Cbf => cbf::FORMAT,
    /// Comma-separated values, or those with another separator.
    Csv => text::CSV,
    /// Tab-separated values.
    Tsv => text::TSV,
    /// JSON Lines: an object on each line.
    Jsonl => text::JSONL,
    /// Apache Parquet, with the `parquet` feature.
    Parquet => columnar::PARQUET,
    /// An Arrow IPC file or stream, with the `parquet` feature.
    Arrow => columnar::ARROW,
    /// A WebDataset shard: a tar archive whose neighbouring members make samples.
    Tar => tar::FORMAT,
    /// A token shard of llm.c.
    Llmc => llmc::FORMAT,
    /// Megatron-LM's `.idx` with its `.bin`.
    Megatron => megatron::FORMAT,
    /// LibSVM's and SVMlight's text of sparse rows, which is only read.
    Libsvm => text::LIBSVM,
    /// Plain text, which is only read.
    Text => text::PLAIN,
    /// HDF5, MATLAB 7.3 and NetCDF-4, which are only read, with the `hdf5` feature.
    Hdf5 => hdf5::FORMAT,
}

pub(crate) struct Descriptor {
    /// In lower case. The first is the one that the format prints as and is saved under.
    pub(super) extensions: &'static [&'static str],
    /// What such a file is, for a sentence: "an IDX file".
    pub(super) description: &'static str,
    pub(crate) content: Content,
    /// Looks at the first bytes of a file, and its length.
    pub(super) recognize: fn(&[u8], u64) -> Option<Evidence>,
    pub(super) read: fn(&Arc<dyn Blob>, &ReadOptions) -> Result<Header>,
    pub(super) write: WriteMethod,
    /// The files that saving under a path makes, in the order in which they take their names.
    pub(crate) files: fn(&Path) -> Vec<PathBuf>,
    pub(super) fields: FieldSupport,
    /// Whether a file keeps the value that its sequences are padded with.
    pub(super) keeps_padding: bool,
    /// Whether a file may be compressed as a whole.
    pub(crate) allows_compression: bool,
    pub(crate) settings: &'static [SaveSetting],
    /// Sentences on what of these fields does not come back, beyond what the above tell.
    pub(super) losses: fn(&[Field]) -> Vec<String>,
}

impl Descriptor {
    /// What a descriptor starts from: numbers of fixed shapes, in a file with no magic number.
    pub(super) const fn new(
        extensions: &'static [&'static str],
        description: &'static str,
        content: Content,
        read: fn(&Arc<dyn Blob>, &ReadOptions) -> Result<Header>,
        write: WriteMethod,
    ) -> Self {
        Self {
            extensions,
            description,
            content,
            recognize: |_, _| None,
            read,
            write,
            files: |path| vec![path.to_owned()],
            fields: FieldSupport::FixedNumbers,
            keeps_padding: true,
            allows_compression: true,
            settings: &[],
            losses: |_| Vec::new(),
        }
    }
}

/// What a file holds, which decides how it makes a dataset with the files beside it.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Content {
    /// One array, which has no name.
    OneArray,
    /// Arrays by name, which need no common first axis.
    NamedArrays,
    /// Samples one after another, each with all its fields.
    Records,
    Tokens,
    /// Files, whose neighbours make samples.
    Archive,
    /// A table that is stored column by column.
    Columns,
    /// A table in text.
    Text,
}

/// How sure a format is that a file is its own. The surest one gets the file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Evidence {
    /// Bytes that other files may begin with by chance.
    Pattern,
    MagicNumber,
    /// A header that agrees with the length of the file.
    ValidHeader,
}

#[derive(Clone, Copy)]
pub(super) enum WriteMethod {
    /// The file is headers around flat arrays, and this lays them out.
    Arrays(fn(&ArrayFile) -> Result<FileLayout>),
    Sink(fn(&NewFile) -> Result<Box<dyn Sink>>),
}

/// Which fields a format can hold.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldSupport {
    FixedNumbers,
    /// Numbers of fixed shapes, and sequences of them.
    Numbers,
    /// Sequences of numbers, dense or sparse. A plain sample becomes a sequence of one step.
    Sequences,
    /// Numbers, sequences, text, bytes, missing values and class names.
    All,
}

/// A choice in saving that only some formats have.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SaveSetting {
    Alignment,
    Metadata,
    Layout,
    ChunkSize,
    Csv,
    Deflate,
}

impl Format {
    /// Whether a file is arrays by name, which need no common first axis, as a model's weights are.
    #[doc(hidden)]
    pub fn has_named_arrays(self) -> bool {
        self.descriptor().content == Content::NamedArrays
    }

    /// Whether a file is a table in text, whose types are found by reading it.
    pub fn is_text(self) -> bool {
        self.descriptor().content == Content::Text
    }

    /// The format that has this lower-case `extension`.
    pub(crate) fn of_extension(extension: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|it| it.descriptor().extensions.contains(&extension))
    }

    pub(crate) fn has_setting(self, setting: SaveSetting) -> bool {
        self.descriptor().settings.contains(&setting)
    }

    /// The error for an array whose type this format cannot store.
    pub(super) fn lacks(self, field: &Field, types: impl IntoIterator<Item = DType>) -> Error {
        let Field { name, dtype, .. } = field;
        let types = list(types);
        error!(
            Unsupported,
            "field {name:?} is {dtype}, which {self} files lack; cast it to one of {types}"
        )
        .mended_by(Remedy::Cast)
    }

    /// What `codes` call the type of `field`.
    pub(super) fn code_of<C: Copy>(self, field: &Field, codes: &[(C, DType)]) -> Result<C> {
        let known = codes.iter().find(|(_, dtype)| *dtype == field.dtype);
        known.map(|&(code, _)| code).ok_or_else(|| self.lacks(field, codes.iter().map(|it| it.1)))
    }
}

impl Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.descriptor().extensions[0])
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = Self::ALL.iter().find(|format| format.to_string().eq_ignore_ascii_case(text));
        let unknown = || error!(Invalid, "{text:?} is no format; there are {}", list(Self::ALL));
        known.copied().ok_or_else(unknown)
    }
}
