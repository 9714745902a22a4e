//! Saves data whose samples are all there to be read: a dataset, or tensors.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::options::SaveOptions;
use super::shards::{Cut, Shards};
use super::target::SaveTarget;
use crate::batch;
use crate::dataset::Dataset;
use crate::dataset::arrays::in_pieces;
use crate::element::Samples;
use crate::error::{At, ErrorKind, Result, ensure};
use crate::field::{Field, Form, NestedColumn, Padding};
use crate::format::Format;
use crate::format::text::JsonType;
use crate::load;
use crate::storage::redacted;
use crate::tensors::{OpenFiles, Tensors, unreadable};
use crate::view::Plan;

impl Dataset {
    /// Saves in the format that the name ends in: `.safetensors`, `.tensor`, `.npy`, `.npz`,
    /// `.cbf`, `.dense` (with its `.layout` beside it), `.idx`, `.csv`, `.tsv`, `.jsonl`, `.tar`,
    /// `.parquet` or `.arrow`, most of them with or without `.gz`. A name such as
    /// `train-images-idx3-ubyte` saves two fields as an MNIST-style pair.
    ///
    /// Memory stays bounded. The file appears whole or not at all, so a failure leaves the old
    /// one as it was, even if that is the file being read. A type, a text or a missing value that the format
    /// cannot hold is an error; [`lost_in_saving`](Self::lost_in_saving) tells what else it would not keep.
    ///
    /// It is an error to replace an input that holds more than you were given, such as another
    /// split or a column that cannot be read.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, SaveOptions::new())
    }

    /// As [`save`](Self::save), with shards, a shuffle, or a format's own options.
    pub fn save_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()> {
        let dataset = self.with_casts(&options)?;
        let target = self.target(path.as_ref(), options)?;
        dataset.write(target).at(&*redacted(path.as_ref()))
    }

    /// A sentence for each thing that saving so would not keep, such as class names in an npy
    /// file, or that the format's own programs could not read, and for each input that it
    /// would refuse to replace. It changes no file.
    pub fn lost_in_saving(
        &self,
        path: impl AsRef<Path>,
        options: &SaveOptions,
    ) -> Result<Vec<String>> {
        let target = self.target(path.as_ref(), options.clone())?;
        let fields = self.with_casts(options)?.plan.fields_with_padding();
        Ok([target.format().losses(&fields, &self.provenance().metadata), target.lost_of_inputs()?]
            .concat())
    }

    fn target(&self, path: &Path, options: SaveOptions) -> Result<SaveTarget> {
        let mut target = SaveTarget::new(path, options, &self.provenance().metadata)?;
        target.guard.add(&self.plan.files);
        Ok(target)
    }

    fn with_casts(&self, options: &SaveOptions) -> Result<Self> {
        options
            .casts
            .iter()
            .try_fold(self.clone(), |dataset, (name, &dtype)| dataset.cast(name, dtype))
    }

    fn write(&self, target: SaveTarget) -> Result<()> {
        let plan = &self.plan;
        let len = self.len();
        let format = target.format();
        // Ranks must agree on the fields whatever samples each has.
        let stored = |field| match target.options.rank {
            Some(_) => format.stored(field),
            None => stored(plan, field, format),
        };
        let padded = plan.fields_with_padding();
        let fields: Vec<Field> = padded.iter().map(stored).collect::<Result<_>>()?;
        let per_shard =
            target.options.shard_size.map_or(len, |bytes| self.samples_in(bytes, &fields)).max(1);
        let seed = target.options.seed;
        let mut shards = Shards::new(target, Cut::Counted { len, per_shard });
        shards.target.check()?;
        shards.begin(fields.clone(), plan.ordered)?;
        let write = |mut samples: Vec<Samples>, indices: &[usize]| {
            format.reform_all(&mut samples, &fields, indices, plan.zero_limit())?;
            shards.write(&samples, indices)
        };
        match seed {
            Some(seed) => batch::scan_shuffled(plan, seed, write)?,
            None => load::scan(plan, 0..len, write)?,
        }
        shards.finish()
    }

    /// How many of the samples fit in `bytes` as `stored` fields; of sequences, on average.
    fn samples_in(&self, bytes: u64, stored: &[Field]) -> usize {
        let has_sequences = |fields: &[Field]| fields.iter().any(Field::is_sequence);
        let each = if has_sequences(self.fields()) && has_sequences(stored) {
            self.plan.chunks().sample_bytes()
        } else {
            stored.iter().map(|field| (field.width() * field.dtype.size()) as u64).sum()
        };
        (bytes / each.max(1)).min(self.len() as u64) as usize
    }
}

impl Tensors {
    /// Saves every array, as [`Dataset::save`] does. Formats other than safetensors, tensor_file,
    /// npy, npz and IDX hold samples, so for those the arrays need a common first axis.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.save_with(path, SaveOptions::new())
    }

    /// As [`save`](Self::save), with a format's own options. Shards, ranks and a shuffle need a
    /// common first axis too.
    pub fn save_with(&self, path: impl AsRef<Path>, options: SaveOptions) -> Result<()> {
        self.write(path.as_ref(), options).at(&*redacted(path.as_ref()))
    }

    /// As [`Dataset::lost_in_saving`].
    pub fn lost_in_saving(
        &self,
        path: impl AsRef<Path>,
        options: &SaveOptions,
    ) -> Result<Vec<String>> {
        let target = self.target(path.as_ref(), options.clone())?;
        let samples = |array: Field| array.of_samples().map_or(array, |(_, field)| field);
        let fields = Vec::from_iter(self.cast_fields(options)?.into_iter().map(samples));
        Ok([target.format().losses(&fields, self.metadata()), target.lost_of_inputs()?].concat())
    }

    /// Fails if an array is faulty, or would be left out unasked.
    pub(super) fn check_whole(&self) -> Result<()> {
        self.check()?;
        let Some(skipped) = self.skipped().first() else { return Ok(()) };
        Err(unreadable(skipped).hint("`select` the arrays to save").at(self.path()))
    }

    fn cast_fields(&self, options: &SaveOptions) -> Result<Vec<Field>> {
        let mut casts = HashMap::new();
        for (name, &dtype) in &options.casts {
            casts.insert(self.entry(name)?.field.name, dtype);
        }
        let cast = |array: &Field| Field {
            dtype: *casts.get(&array.name).unwrap_or(&array.dtype),
            ..array.clone()
        };
        Ok(self.fields().iter().map(cast).collect())
    }

    fn write(&self, path: &Path, options: SaveOptions) -> Result<()> {
        self.check_whole()?;
        let mut target = self.target(path, options.clone())?;
        let format = target.format();
        if !format.holds_arrays()
            || options.shard_size.is_some()
            || options.seed.is_some()
            || options.rank.is_some()
        {
            let names = self.fields().iter().map(Field::name);
            return Dataset::options()
                .fields(names)
                .from_tensors(self.clone())?
                .save_with(path, options);
        }
        let mut arrays = self.cast_fields(&options)?;
        let plan_of = |entry, array: &Field| in_pieces(entry)?.cast(&array.name, array.dtype);
        for (entry, array) in self.entries().zip(&mut arrays) {
            let plan = plan_of(entry, array)?;
            *array = Field {
                shape: array.shape.clone(),
                ..stored(&plan, &plan.fields_with_padding()[0], format)?
            };
        }
        target.check()?;
        let mut columns = target.columns(&arrays, self.format().is_none())?;
        for (number, (entry, array)) in self.entries().zip(&arrays).enumerate() {
            let plan = plan_of(entry, array)?;
            let field = Field { form: array.form, ..plan.fields()[0].clone() };
            load::scan(&plan, 0..plan.len(), |mut samples, indices| {
                format.reform(&mut samples[0], &field, indices, plan.zero_limit())?;
                columns.push(number, &samples[0], indices.len())?;
                target.report(number)
            })?;
        }
        target.report(arrays.len())?;
        target.finish_shard(Box::new(columns))?;
        target.commit()
    }

    fn target(&self, path: &Path, options: SaveOptions) -> Result<SaveTarget> {
        let mut target = SaveTarget::new(path, options, self.metadata())?;
        target.guard.add(&self.files());
        Ok(target)
    }

    /// The file that the arrays are read from, if there is one.
    pub(super) fn files(&self) -> OpenFiles {
        self.path().map(|_| Arc::new(self.clone())).into_iter().collect()
    }
}

/// The type of a field of JSON that no file has described. This reads the field.
fn nested_column(plan: &Plan, name: &str) -> Result<NestedColumn> {
    let mut found = JsonType::default();
    load::scan_field(plan, plan.position(name)?, |samples, _| {
        samples.byte_runs().filter(|text| !text.is_empty()).try_for_each(|text| found.add(text))
    })?;
    Ok(NestedColumn {
        name: name.to_owned(),
        ragged_leaves: Vec::new(),
        description: Box::new(found),
    })
}

/// A field of `plan` as `format` stores it. Among arrays, sequences that all have one step, as
/// CBF's plain fields do, are plain rows.
fn stored(plan: &Plan, field: &Field, format: Format) -> Result<Field> {
    let mut stored = format.stored(field)?;
    if matches!(format, Format::Parquet | Format::Arrow)
        && field.is_json()
        && field.nesting.column.is_none()
    {
        stored.nesting.column = Some(Arc::new(nested_column(plan, field.name())?));
    }
    if !format.has_named_arrays() || !field.is_sequence() || field.is_text() || field.is_bytes() {
        return Ok(stored);
    }
    let scanned = load::scan(&plan.select(&[field.name()])?, 0..plan.len(), |samples, _| {
        let is_plain = samples[0].lengths.iter().flatten().all(|&steps| steps == 1);
        ensure!(is_plain, Stopped, "found a sequence");
        Ok(())
    });
    match scanned {
        Ok(()) => Ok(Field { form: Form::Plain, padding: Padding::ZERO, ..stored }),
        Err(error) if error.kind() == ErrorKind::Stopped => Ok(stored),
        Err(error) => Err(error),
    }
}
