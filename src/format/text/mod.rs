//! Tables as text: CSV, TSV, JSON Lines and LibSVM.
//!
//! Opening a file scans it once. [`pieces`] cuts it into whole records, its [`Syntax`] adds their
//! cells to a [`stats`] for each column, and those give each column's [`schema`]. Shards then
//! [`unify`] on types. The cells stay [`parsed`] while there is room; otherwise a chunk is parsed
//! again when it is read.

mod cache;
mod csv;
mod json;
mod libsvm;
mod lines;
mod names;
mod number;
mod options;
mod output;
mod parsed;
mod pieces;
mod scan;
mod schema;
mod stats;
mod syntax;
mod table;
mod unify;
mod write;

use std::any::Any;
use std::sync::Arc;

use super::descriptor::{Content, Descriptor, FieldSupport, SaveSetting, WriteMethod};
use super::sink::NewFile;
use super::{Format, Header, Place, ReadOptions, Sink};
use crate::error::{Result, error};
use crate::field::{DType, Field};
use crate::storage::Blob;
use csv::CsvWriter;
use json::{JsonSyntax, JsonWriter};
use pieces::TextSource;
use scan::{Scanned, Scanner};
use table::{TextFile, TextTable};
use write::TextSink;

pub use lines::Text;
pub use options::CsvOptions;

pub(crate) use json::{JsonType, json_value};
#[cfg(feature = "parquet")]
pub(crate) use json::{Token, write_number};
pub(crate) use libsvm::SparseIndices;
pub(crate) use lines::{TEXT, whole_text};
pub(crate) use names::ColumnNames;
pub(crate) use number::{CellValue, cell_value};
pub(crate) use parsed::forget_parsed_past;
pub(crate) use schema::Cause;

pub(crate) use json::JsonCursor;

pub(super) const CSV: Descriptor = Descriptor {
    fields: FieldSupport::All,
    settings: &[SaveSetting::Csv],
    losses: |fields| fields.iter().filter_map(|field| loss(Format::Csv, field)).collect(),
    ..Descriptor::new(
        &["csv"],
        "a table in text",
        Content::Text,
        |blob, options| read(blob, Format::Csv, options),
        WriteMethod::Sink(sink),
    )
};

pub(super) const TSV: Descriptor = Descriptor {
    extensions: &["tsv"],
    read: |blob, options| read(blob, Format::Tsv, options),
    ..CSV
};

pub(super) const JSONL: Descriptor = Descriptor {
    extensions: &["jsonl", "ndjson"],
    read: |blob, options| read(blob, Format::Jsonl, options),
    keeps_padding: false,
    settings: &[],
    losses: |fields| fields.iter().filter_map(|field| loss(Format::Jsonl, field)).collect(),
    ..CSV
};

pub(super) const PLAIN: Descriptor = Descriptor::new(
    &["text"],
    "plain text",
    Content::Text,
    |blob, options| read(blob, Format::Text, options),
    WriteMethod::Sink(|_| {
        Err(error!(Unsupported, "plain text is only read; save it as JSON Lines"))
    }),
);

pub(super) const LIBSVM: Descriptor = Descriptor::new(
    &["libsvm", "svm", "svmlight"],
    "a LibSVM file",
    Content::Text,
    |blob, options| read(blob, Format::Libsvm, options),
    WriteMethod::Sink(|_| {
        Err(error!(Unsupported, "LibSVM files are only read; CBF files hold sparse fields too"))
    }),
);

/// The format of a file that starts with `head` and has this lower-case `extension`. Text has no
/// magic number, so its name has to say that it is a table.
pub(crate) fn claims(head: &[u8], extension: &str) -> Option<Format> {
    let text = head.strip_prefix("\u{feff}".as_bytes()).unwrap_or(head).trim_ascii_start();
    let is_text = || !head.iter().any(|byte| matches!(byte, 0..=8 | 14..=26 | 28..=31));
    match extension {
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        "jsonl" | "ndjson" => Some(Format::Jsonl),
        "text" => Some(Format::Text),
        "libsvm" | "svm" | "svmlight" => Some(Format::Libsvm),
        _ if libsvm::starts_like(text) => Some(Format::Libsvm),
        "json" if text.starts_with(b"{") && !is_index(text) => Some(Format::Jsonl),
        "txt" | "" if text.starts_with(b"{\"metadata\":{") && !text.contains(&b'\n') => None,
        "json" | "txt" | "" if holds_records(text) => Some(Format::Jsonl),
        "txt" if head.starts_with(b"\xff\xfe") => Some(Format::Tsv),
        "txt" | "data" | "dat" | "test" | "psv" if is_text() && !text.starts_with(b"{") => {
            Some(Format::Csv)
        }
        "txt" if is_text() && !text.starts_with(b"{\"") => Some(Format::Text),
        _ => None,
    }
}

/// Whether JSON starts like records, and not like a document or an index of tensors.
fn holds_records(text: &[u8]) -> bool {
    let (line, rest) = text.split_at(pieces::first_line_end(text).unwrap_or(text.len()));
    match text {
        [b'[', items @ ..] => items.trim_ascii_start().starts_with(b"{"),
        [b'{', ..] if rest.trim_ascii().is_empty() => {
            !is_index(line) && line.trim_ascii().len() > 1
        }
        [b'{', ..] => line.trim_ascii().ends_with(b"}") && rest.trim_ascii().starts_with(b"{"),
        _ => false,
    }
}

/// Whether JSON starts like an index of safetensors files.
fn is_index(text: &[u8]) -> bool {
    let has = |word: &str| memchr::memmem::find(text, word.as_bytes()).is_some();
    has("\"weight_map\"")
        || has("\"total_size\"")
        || text.starts_with(b"{\"metadata\"") && !has("[{") && !has("}\n{")
}

/// Scans a whole file, unless its storage recalls what that found.
fn read(blob: &Arc<dyn Blob>, mut format: Format, options: &ReadOptions) -> Result<Header> {
    let csv = &options.csv.clone().unwrap_or_default();
    let text = TextSource::new(blob, csv.text_encoding()?)?;
    let may_be_prose = matches!(format, Format::Csv | Format::Tsv)
        && super::detect::extension(&**blob) == "txt"
        && options.csv.as_ref().is_none_or(|csv| !csv.describes_a_table());
    if may_be_prose && !csv::is_table(&text, usual_delimiter(format))? {
        format = Format::Text;
    }
    let scanner = Scanner { format, budget: options.budget.unwrap_or(1 << 30) };
    let mut omitted = None;
    let scanned = if format == Format::Jsonl {
        let key = options.json_key.as_deref();
        let may_be_document = key.is_some() || super::detect::extension(&**blob) == "json";
        let records = if may_be_document { json::document::records(&text, key)? } else { None };
        omitted =
            records.is_some().then(|| "what the JSON object holds beside its records".to_owned());
        let text = records.unwrap_or(text);
        scanner.scan(Box::new(JsonSyntax::new(&text)?), text, &(csv, key))?
    } else if format == Format::Text {
        let in_paragraphs = options.text == Some(Text::Paragraphs);
        scanner.scan(Box::new(lines::PlainSyntax { in_paragraphs }), text, &(csv, in_paragraphs))?
    } else if format == Format::Libsvm {
        scanner.scan(
            Box::new(libsvm::LibsvmSyntax { shared: options.sparse_indices }),
            text,
            csv,
        )?
    } else {
        csv::scan(&text, csv, &scanner)?
    };
    header(format, scanned, omitted)
}

/// The lists of records under these `keys` of one JSON object, where it has them, with the chosen `columns`.
pub(crate) fn record_lists<const N: usize>(
    blob: &Arc<dyn Blob>,
    keys: [&str; N],
    columns: &'static [&'static str],
    budget: u64,
) -> Result<[Option<Header>; N]> {
    let text = TextSource::new(blob, encoding_rs::UTF_8)?;
    let scanner = Scanner { format: Format::Jsonl, budget };
    let mut headers = [const { None }; N];
    for list in json::document::lists(&text)? {
        let Some(at) = keys.iter().position(|key| *key == list.key) else { continue };
        let records = list.within(&text);
        let mut syntax = JsonSyntax::new(&records)?;
        syntax.chosen = Some(columns);
        let scanned = scanner.scan(Box::new(syntax), records, &(&list.key, columns))?;
        headers[at] = Some(header(Format::Jsonl, scanned, None)?);
    }
    Ok(headers)
}

fn header(format: Format, scanned: Scanned, omitted: Option<String>) -> Result<Header> {
    let Scanned { text, syntax, scan, parsed } = scanned;
    let chunks = scan.chunks.clone();
    let mut schema = syntax.infer(scan)?;
    schema.omitted.extend(omitted);
    let file = TextFile { format, text, syntax, chunks, schema, parsed };
    Ok(unify::unify_schemas(&[Arc::new(file)])?.remove(0))
}

/// New headers for shards, each given by any of its columns, in which their types agree. `None`
/// unless they are all text.
pub(crate) fn unified(shards: &[Place]) -> Option<Result<Vec<Header>>> {
    let file = |place| Some(Arc::clone(&table_at(place)?.0.file));
    let files = shards.iter().map(file).collect::<Option<Vec<_>>>()?;
    Some(unify::unify_schemas(&files).map(|mut headers| {
        for (header, file) in headers.iter_mut().zip(&files) {
            header.parts.push(Arc::clone(&file.text.blob));
        }
        headers
    }))
}

/// The cell that makes a column of a text file text.
pub(crate) fn cause(column: &Place) -> Option<Cause> {
    let (table, number) = table_at(column)?;
    let cause = table.sources[number].0.cause.clone()?;
    Some(Cause { error: cause.error.at(table.file.path()), ..cause })
}

fn table_at(place: &Place) -> Option<(&TextTable, usize)> {
    let Place::Table(table, number) = place else { return None };
    Some(((&**table as &dyn Any).downcast_ref()?, *number))
}

fn sink(new: &NewFile) -> Result<Box<dyn Sink>> {
    let &NewFile { format, fields, options, .. } = new;
    let csv = &options.csv.clone().unwrap_or_default();
    let file = new.stage()?;
    if let Some(field) = fields.iter().find(|field| field.is_bytes()) {
        return Err(error!(
            Unsupported,
            "{format} files cannot hold {field}; leave that field out"
        ));
    }
    Ok(match format {
        Format::Jsonl => Box::new(TextSink::new(file, fields, JsonWriter::new(fields))),
        _ => {
            let lines = CsvWriter::new(fields, usual_delimiter(format), csv)?;
            Box::new(TextSink::new(file, fields, lines))
        }
    })
}

/// What of a field does not come back, other than that numbers widen to `i64` and `f64`.
fn loss(format: Format, field: &Field) -> Option<String> {
    let name = &field.name;
    let shape = &field.shape;
    let loss = if format != Format::Jsonl && !shape.is_empty() {
        format!("loses its shape {shape:?}, and becomes the columns \"{name}_0\" and so on")
    } else if field.classes().is_some() {
        "is saved as the names of its classes, which lose their numbers".to_owned()
    } else if field.dtype == DType::U64 {
        "comes back as text if any of its values is past i64".to_owned()
    } else {
        return None;
    };
    Some(format!("field {name:?} {loss}"))
}

fn usual_delimiter(format: Format) -> u8 {
    if format == Format::Tsv { b'\t' } else { b',' }
}
