//! Writes Parquet and Arrow IPC files as the samples come, in the form that `datasets` reads.

use std::collections::BTreeMap;

use std::io::{self, BufWriter};
use std::sync::Arc;

use arrow_array::{
    ArrayRef, BinaryArray, BooleanArray, FixedSizeListArray, ListArray, RecordBatch, StringArray,
    StructArray, make_array,
};
use arrow_buffer::{Buffer, NullBuffer, OffsetBuffer};
use arrow_data::ArrayData;
use arrow_ipc::writer::FileWriter;
use arrow_schema::{ArrowError, DataType, FieldRef, Schema, SchemaRef};
use parquet::arrow::{ArrowSchemaConverter, ArrowWriter};
use parquet::basic::{Compression, Type as Physical};
use parquet::file::metadata::KeyValue;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use serde_json::{Value, json};

use super::nested::parse;
use super::nested::rebuild::{self, FileColumn};
use super::outputs::JSON_EXTENSION;
use super::parquet::write::ParquetWriter;
use super::schema::{DESCRIPTIONS, HUGGING_FACE, NUMBERS, PADDING};
use crate::element::{Samples, Values, convert};
use crate::error::{At, Error, Result, ensure, error};
use crate::field::{DType, Field};
use crate::format::sink::NewFile;
use crate::format::{Format, Sink};
use crate::storage::{Staged, StagedWriter};

/// The bytes in a page, unless the caller chooses. Chunks of this size shuffle well.
const PAGE: usize = 256 << 10;

/// The bytes in a row group, which is held until it is whole.
const GROUP: usize = 32 << 20;

/// The bytes that are gathered into a record batch.
const BATCH: usize = 1 << 20;
/// The same for each column of a wide table, as each has a cost of its own in every batch.
const PER_COLUMN: usize = 8 << 10;

/// What `datasets` calls a file that begins so, if it is an image or a recording.
fn medium_of(file: &[u8]) -> Option<&'static str> {
    let begins = |magics: [&[u8]; 4], riff: &[u8]| {
        magics.iter().any(|it| file.starts_with(it)) || file.get(8..12) == Some(riff)
    };
    let image = begins([b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"BM"], b"WEBP").then_some("Image");
    image.or(begins([b"fLaC", b"OggS", b"ID3", b"\xff\xfb"], b"WAVE").then_some("Audio"))
}

pub(crate) fn sink(new: &NewFile) -> Result<Box<dyn Sink>> {
    let &NewFile { format, fields, options, .. } = new;
    let file = new.stage()?;
    for field in fields {
        stored_type(format, field)?;
        ensure!(
            field.shape.iter().all(|&axis| axis > 0) && i32::try_from(field.width()).is_ok(),
            Unsupported,
            "field {:?} has shape {:?}; {format} files hold from 1 to 2^31 values in a sample",
            field.name,
            field.shape
        );
    }
    let mut metadata = options.metadata.clone();
    metadata.retain(|key, _| !DESCRIPTIONS.contains(&key.as_str()));
    let padding = |field: &Field| Some((field.name.clone(), field.padding.stored()?.into()));
    let paddings = serde_json::Map::from_iter(fields.iter().filter_map(padding));
    if !paddings.is_empty() {
        metadata.insert(PADDING.to_owned(), Value::from(paddings).to_string());
    }
    let page = options.chunk_size.map_or(PAGE, |bytes| bytes.clamp(1, GROUP as u64) as usize);
    let fields = fields.to_vec();
    let held = Default::default();
    let rows = Default::default();
    let media = Default::default();
    let writer = Default::default();
    let columns = rebuild::file_columns(&fields)?;
    Ok(Box::new(ColumnarSink {
        format,
        fields,
        columns,
        metadata,
        page,
        held,
        rows,
        media,
        writer,
        file,
    }))
}

fn stored_type(format: Format, field: &Field) -> Result<DataType> {
    let dtype = if field.classes().is_some() { DType::I64 } else { field.dtype };
    let known = NUMBERS.into_iter().find(|it| it.1 == dtype);
    known.map(|it| it.0).ok_or_else(|| format.lacks(field, NUMBERS.map(|it| it.1)))
}

struct ColumnarSink {
    format: Format,
    fields: Vec<Field>,
    columns: Vec<FileColumn>,
    metadata: BTreeMap<String, String>,
    page: usize,
    /// The `rows` samples that wait for a batch to fill.
    held: Vec<Samples>,
    rows: usize,
    /// What `datasets` calls each field that holds images or sounds. That is judged from the first batch, so the writer starts then.
    media: Vec<Option<&'static str>>,
    writer: Option<(SchemaRef, ColumnarWriter)>,
    file: Staged,
}

enum ColumnarWriter {
    Parquet(Box<ParquetWriter>),
    Arrow(Box<FileWriter<BufWriter<StagedWriter>>>),
}

impl Sink for ColumnarSink {
    fn write(&mut self, fields: &[Samples], indices: &[usize]) -> Result<()> {
        let batch = (self.fields.len() * PER_COLUMN).clamp(BATCH, 8 * BATCH);
        if self.rows == 0 && bytes_in(fields) >= batch {
            return self.write_batch(fields, indices.len()).at(self.file.target());
        }
        match self.rows {
            0 => self.held = fields.to_vec(),
            _ => self.held.iter_mut().zip(fields).try_for_each(|it| it.0.append(it.1))?,
        }
        self.rows += indices.len();
        if bytes_in(&self.held) >= batch {
            self.flush().at(self.file.target())?;
        }
        Ok(())
    }

    fn finish(mut self: Box<Self>) -> Result<Vec<Staged>> {
        let closed =
            self.flush().and_then(|()| match &mut self.writer.as_mut().expect("flushed").1 {
                ColumnarWriter::Parquet(writer) => writer.finish().map_err(failed),
                ColumnarWriter::Arrow(writer) => writer.finish().map_err(failed),
            });
        closed.at(self.file.target())?;
        Ok(vec![self.file])
    }
}

fn bytes_in(fields: &[Samples]) -> usize {
    let lengths = |it: &Samples| it.lengths.as_ref().map_or(0, |lengths| 8 * lengths.len());
    fields.iter().map(|it| it.values.bytes().len() + lengths(it)).sum()
}

impl ColumnarSink {
    fn flush(&mut self) -> Result<()> {
        let mut held = std::mem::take(&mut self.held);
        if held.is_empty() {
            held = self.fields.iter().map(|field| Values::new(field.dtype).into()).collect();
        }
        let rows = std::mem::take(&mut self.rows);
        self.write_batch(&held, rows)
    }

    fn write_batch(&mut self, held: &[Samples], rows: usize) -> Result<()> {
        let row_bytes = bytes_in(held).div_ceil(rows.max(1)).max(1);
        if self.writer.is_none() {
            let medium = |(field, samples): (&Field, &Samples)| {
                let mut media = field
                    .is_bytes()
                    .then(|| samples.byte_runs())?
                    .filter(|file| !file.is_empty())
                    .map(medium_of);
                media.next()?.filter(|&first| media.all(|other| other == Some(first)))
            };
            self.media = self.fields.iter().zip(held).map(medium).collect();
        }
        let arrays = self.columns.iter().map(|column| self.column(column, held));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        let (schema, writer) = match &mut self.writer {
            Some(started) => started,
            None => self.writer.insert(self.start(&arrays, row_bytes)?),
        };
        let batch = RecordBatch::try_new(Arc::clone(schema), arrays).map_err(failed)?;
        match writer {
            _ if rows == 0 => Ok(()),
            ColumnarWriter::Parquet(writer) => writer.write(&batch).map_err(failed),
            ColumnarWriter::Arrow(writer) => writer.write(&batch).map_err(failed),
        }
    }

    fn column(&self, column: &FileColumn, held: &[Samples]) -> Result<ArrayRef> {
        match column {
            FileColumn::Field(at) => self.array(*at, &held[*at]),
            FileColumn::Json { at, node, .. } => parse::array(node.data_type(), &held[*at])
                .map_err(|error| error.within(format_args!("field {:?}", node.name()))),
            FileColumn::Leaves { positions, node, .. } => {
                let leaves = positions
                    .iter()
                    .map(|&at| self.array(at, &held[at]))
                    .collect::<Result<Vec<_>>>()?;
                rebuild::nest(node, &leaves).map_err(failed)
            }
        }
    }

    /// The node of a column that holds `array`, and what `datasets` is to be told of it.
    fn describe(&self, column: &FileColumn, array: &ArrayRef) -> (FieldRef, Option<Value>) {
        let own = |name: &str| member(name, array.data_type().clone());
        let told = |feature: &Value| Some(feature.clone()).filter(|it| !it.is_null());
        match column {
            FileColumn::Json { node, feature, .. } => {
                (Arc::new(node.as_ref().clone().with_nullable(true)), told(feature))
            }
            FileColumn::Leaves { node, feature, .. } => (own(node.name()), told(feature)),
            &FileColumn::Field(at) => match &self.fields[at] {
                field if self.media[at].is_some() => {
                    (own(field.name()), Some(json!({"_type": self.media[at]})))
                }
                field if field.is_json() => {
                    let extension = [
                        ("ARROW:extension:name", JSON_EXTENSION),
                        ("ARROW:extension:metadata", ""),
                    ];
                    let node = own(field.name()).as_ref().clone().with_metadata(extension);
                    (Arc::new(node), None)
                }
                field => (own(field.name()), labels(field)),
            },
        }
    }

    fn array(&self, number: usize, samples: &Samples) -> Result<ArrayRef> {
        let field = &self.fields[number];
        let len = samples.values.len();
        ensure!(
            i32::try_from(len).is_ok(),
            Unsupported,
            "field {:?}: {len} values at once are past the limit of 2^31",
            field.name
        );
        let widened = field.classes().map(|_| convert(&samples.values, DType::I64)).transpose();
        let widened =
            widened.map_err(|_| error!(Conversion, "a label of {:?} is past i64", field.name))?;
        let values = widened.as_ref().unwrap_or(&samples.values);
        let stored = stored_type(self.format, field)?;
        let array = array(field, stored, values, samples).map_err(failed)?;
        if self.media[number].is_none() {
            return Ok(array);
        }
        let nulls = array.nulls().cloned();
        let paths = StringArray::new_null(array.len());
        let members = [member("bytes", DataType::Binary), member("path", DataType::Utf8)];
        Ok(Arc::new(StructArray::new(members.into(), vec![array, Arc::new(paths)], nulls)))
    }

    fn start(&self, arrays: &[ArrayRef], row_bytes: usize) -> Result<(SchemaRef, ColumnarWriter)> {
        let mut members = Vec::new();
        let mut features = serde_json::Map::new();
        for (column, array) in self.columns.iter().zip(arrays) {
            let (node, feature) = self.describe(column, array);
            features.extend(feature.map(|feature| (node.name().clone(), feature)));
            members.push(node);
        }
        let mut metadata = self.metadata.clone();
        if !features.is_empty() {
            metadata.insert(
                HUGGING_FACE.to_owned(),
                json!({"info": {"features": features}}).to_string(),
            );
        }
        let schema = Arc::new(Schema::new_with_metadata(members, metadata.clone()));
        let file = self.file.writer()?;
        if self.format == Format::Arrow {
            let writer = FileWriter::try_new_buffered(file, &schema).map_err(failed)?;
            return Ok((schema, ColumnarWriter::Arrow(Box::new(writer))));
        }

        // The pages of all the columns together make a chunk, so narrow ones are cut by rows.
        let mut properties = WriterProperties::builder()
            .set_data_page_size_limit(self.page)
            .set_data_page_row_count_limit((self.page / row_bytes).max(1024))
            .set_dictionary_page_size_limit(self.page / 4)
            .set_max_row_group_bytes(Some(GROUP))
            .set_max_row_group_row_count(Some((4 * GROUP / row_bytes).clamp(1, 1 << 20)))
            .set_compression(Compression::SNAPPY)
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_key_value_metadata(Some(
                metadata.into_iter().map(|it| KeyValue::new(it.0, it.1)).collect(),
            ));
        let leaves = ArrowSchemaConverter::new().convert(&schema).map_err(failed)?;
        for leaf in leaves.columns() {
            let path = leaf.path();
            let is_bytes =
                leaf.physical_type() == Physical::BYTE_ARRAY && leaf.logical_type_ref().is_none();
            let is_float = matches!(
                leaf.physical_type(),
                Physical::FLOAT | Physical::DOUBLE | Physical::FIXED_LEN_BYTE_ARRAY
            );
            if is_bytes {
                properties =
                    properties.set_column_compression(path.clone(), Compression::UNCOMPRESSED);
            }
            if is_bytes || is_float {
                properties = properties.set_column_dictionary_enabled(path.clone(), false);
            }
        }
        let writer = ArrowWriter::try_new(file, Arc::clone(&schema), Some(properties.build()));
        let writer = writer.and_then(ParquetWriter::new).map_err(failed)?;
        Ok((schema, ColumnarWriter::Parquet(Box::new(writer))))
    }
}

/// Everything may be null, or `datasets` takes the column for another than its feature describes.
fn member(name: &str, stored: DataType) -> FieldRef {
    Arc::new(arrow_schema::Field::new(name, stored, true))
}

/// What `datasets` calls a field that has classes.
fn labels(field: &Field) -> Option<Value> {
    let label = json!({"_type": "ClassLabel", "names": field.classes()?});
    let lens =
        field.shape.iter().rev().map(|&len| len as i64).chain(field.is_sequence().then_some(-1));
    Some(lens.fold(label, |item, len| json!({"_type": "Sequence", "feature": item, "length": len})))
}

fn array(
    field: &Field,
    stored: DataType,
    values: &Values,
    samples: &Samples,
) -> Result<ArrayRef, ArrowError> {
    let present = |missing: &[bool]| {
        (!missing.is_empty()).then(|| missing.iter().map(|it| !it).collect::<NullBuffer>())
    };
    let absent = samples.nulls.as_ref().and_then(|nulls| present(&nulls.samples));
    let offsets = || OffsetBuffer::from_lengths(samples.lengths.iter().flatten().copied());
    let bytes = Buffer::from(values.bytes());
    let nulls = present(samples.missing_values());
    let mut array: ArrayRef = match values {
        _ if field.is_text() => {
            return Ok(Arc::new(StringArray::try_new(offsets(), bytes, absent)?));
        }
        _ if field.is_bytes() => {
            return Ok(Arc::new(BinaryArray::try_new(offsets(), bytes, absent)?));
        }
        Values::Bool(values) => Arc::new(BooleanArray::new(values[..].into(), nulls)),
        _ => make_array(
            ArrayData::builder(stored).len(values.len()).add_buffer(bytes).nulls(nulls).build()?,
        ),
    };
    let item = |array: &ArrayRef| member("item", array.data_type().clone());
    for &len in field.shape.iter().rev() {
        array = Arc::new(FixedSizeListArray::try_new(item(&array), len as i32, array, None)?);
    }
    if field.is_sequence() {
        array = Arc::new(ListArray::try_new(item(&array), offsets(), array, absent)?);
    }
    Ok(array)
}

/// A library's failure, as the operating system's where it is that.
fn failed(cause: impl std::error::Error + 'static) -> Error {
    let mut chain = std::iter::successors(Some(&cause as &dyn std::error::Error), |it| it.source());
    match chain.find_map(|it| it.downcast_ref::<io::Error>()?.raw_os_error()) {
        Some(code) => io::Error::from_raw_os_error(code).into(),
        None => error!(Unsupported, "it cannot be written: {cause}"),
    }
}
