//! Chooses how a format is written, and knows what each can hold.

mod arrays;
mod columns;
mod spool;

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::descriptor::{FieldSupport, SaveSetting, WriteMethod};
use super::sink::NewFile;
use super::text::CsvOptions;
use super::{DenseLayout, Format, Sink};
use crate::element::Samples;
use crate::error::{Remedy, Result, error, list};
use crate::field::{Field, Form, Padding};
use crate::storage::{FileSystem, Staged};

pub(crate) use columns::ArraySink;

/// The choices that only some formats have.
#[derive(Clone, Default)]
pub(crate) struct WriteOptions {
    pub(crate) alignment: Option<usize>,
    pub(crate) metadata: BTreeMap<String, String>,
    pub(crate) layout: Option<DenseLayout>,
    pub(crate) chunk_size: Option<u64>,
    pub(crate) csv: Option<CsvOptions>,
}

impl Format {
    /// Whether a file is separate arrays, which need no common first axis.
    pub(crate) fn holds_arrays(self) -> bool {
        matches!(self.descriptor().write, WriteMethod::Arrays(_))
    }

    /// Whether a file holds no text, missing values or class names.
    fn holds_only_numbers(self) -> bool {
        self.descriptor().fields != FieldSupport::All
    }

    /// Whether the field's sequences would come back padded with another value.
    fn loses_padding(self, field: &Field) -> bool {
        field.padding != Padding::ZERO && !self.descriptor().keeps_padding
    }

    /// `field` in the form that this format stores it in.
    pub(crate) fn stored(self, field: &Field) -> Result<Field> {
        if self.holds_only_numbers() && (field.is_text() || field.is_bytes()) {
            let error = error!(
                Unsupported,
                "found {field}, but {self} files hold only numbers; leave the field out, or use \
                 .safetensors, .npz or .parquet"
            );
            return Err(error.mended_by(Remedy::Fields));
        }
        if self.loses_padding(field) {
            let Field { name, padding, .. } = field;
            let error = error!(
                Unsupported,
                "field {name:?} is padded with {padding}, but from {self} files it would be padded \
                 with 0; use .safetensors, .npz or .parquet"
            );
            let hint = "or save `.pad(name, 0.0)?`, and `pad` again after opening";
            return Err(error.hint(hint).mended_by(Remedy::DropPadding));
        }
        let form = match (self.descriptor().fields, field.form) {
            (FieldSupport::Sequences, Form::Sparse) => Form::Sparse,
            (FieldSupport::Sequences, _) => Form::Sequence,
            (FieldSupport::FixedNumbers, _) | (_, Form::Plain) => Form::Plain,
            _ => Form::Sequence,
        };
        let padding = if form == Form::Plain { Padding::ZERO } else { field.padding };
        Ok(Field { form, padding, ..field.clone() })
    }

    /// Gives samples the form of the `stored` field: a plain row is a sequence of one item. At
    /// most `zero_limit` bytes of zeros fill in sparse items.
    pub(crate) fn reform(
        self,
        samples: &mut Samples,
        stored: &Field,
        indices: &[usize],
        zero_limit: u64,
    ) -> Result<()> {
        if self.holds_only_numbers() {
            (samples.check_present(&stored.name, |at| indices[at], indices.len())).map_err(
                |error| {
                    error
                        .within(format_args!("{self} files have no missing values"))
                        .mended_by(Remedy::Fill)
                },
            )?;
        }
        if !stored.is_sparse() {
            samples.densify(stored.width(), zero_limit)?;
        }
        if stored.is_sequence() {
            samples.lengths.get_or_insert_with(|| vec![1; indices.len()]);
            return Ok(());
        }
        let lengths = samples.lengths.take().unwrap_or_default();
        let Some((steps, sample)) = lengths.iter().zip(indices).find(|it| *it.0 != 1) else {
            return Ok(());
        };
        let error = error!(
            Unsupported,
            "field {:?}, sample {sample}: found {steps} items, but {self} files hold no sequences \
             of other than 1; use .safetensors, .npz or .cbf",
            stored.name
        );
        Err(error.hint("`unbatch` lays them end to end"))
    }

    /// Does [`Self::reform`] on each of several fields.
    pub(crate) fn reform_all(
        self,
        samples: &mut [Samples],
        stored: &[Field],
        indices: &[usize],
        zero_limit: u64,
    ) -> Result<()> {
        let mut pairs = samples.iter_mut().zip(stored);
        pairs.try_for_each(|(it, field)| self.reform(it, field, indices, zero_limit))
    }

    /// What will not come back from a file of these `fields` and this `metadata`.
    pub(crate) fn losses(
        self,
        fields: &[Field],
        metadata: &BTreeMap<String, String>,
    ) -> Vec<String> {
        let mut losses = Vec::from_iter(fields.iter().filter_map(|field| self.loss(field)));
        losses.extend((self.descriptor().losses)(fields));
        if !metadata.is_empty() && !self.has_setting(SaveSetting::Metadata) {
            let keys = list(metadata.keys());
            losses.push(format!("the metadata ({keys}) is lost, as {self} files hold none"));
        }
        losses
    }

    fn loss(self, field: &Field) -> Option<String> {
        let Field { name, padding, .. } = field;
        if self.loses_padding(field) {
            return Some(format!(
                "the padding {padding} of {name:?} cannot be saved, as {self} files hold none"
            ));
        }
        (self.holds_only_numbers() && field.classes().is_some()).then(|| {
            format!("the class names of {name:?} are lost, as {self} files hold only the numbers")
        })
    }

    /// A writer of `arrays`, for a format that [holds arrays](Self::holds_arrays), to one path or
    /// to one for each. Their first axes are 0 unless they are `counted`.
    pub(crate) fn columns(
        self,
        paths: &[PathBuf],
        arrays: &[Field],
        counted: bool,
        options: &WriteOptions,
    ) -> Result<ArraySink> {
        if !self.has_named_arrays() {
            self.check_alone(arrays, paths.len())?;
        }
        let files = paths.iter().map(|path| Staged::new(path)).collect::<Result<_>>()?;
        ArraySink::new(self, options, files, arrays, counted)
    }

    /// A writer of `count` samples, or of any number, of the [stored](Self::stored) `fields`.
    pub(crate) fn sink(
        self,
        fs: &FileSystem,
        paths: &[PathBuf],
        fields: &[Field],
        count: Option<usize>,
        options: &WriteOptions,
    ) -> Result<Box<dyn Sink>> {
        if let WriteMethod::Sink(sink) = self.descriptor().write {
            return sink(&NewFile { format: self, fs, paths, fields, options });
        }
        let arrays = Vec::from_iter(fields.iter().map(|it| it.times(count.unwrap_or(0))));
        Ok(Box::new(self.columns(paths, &arrays, count.is_some(), options)?))
    }

    /// Checks that there is one of `files` for each field.
    pub(super) fn check_alone(self, fields: &[Field], files: usize) -> Result<()> {
        let or_pair = match self {
            Self::Idx => ", name an unsharded pair like train-images-idx3-ubyte,",
            _ => "",
        };
        if fields.len() != files {
            let error = error!(
                Field,
                "{self} files hold one array, found {}; choose one{or_pair} or use .npz or .safetensors",
                list(fields.iter().map(Field::name))
            );
            return Err(error.mended_by(Remedy::Fields));
        }
        Ok(())
    }
}
