//! The report as people read it.

use indicatif::HumanBytes;
use ndbatch::{Dataset, Field};

use super::Report;
use super::summary::Summary;
use crate::data::{Subject, is_numbers};
use crate::text::{counted, escape, list, number, shorten, table};
use ndbatch::Format;

/// The most rows of a histogram or a chunk table, and characters of a text. JSON has them all.
const MOST_ROWS: usize = 20;
const LONGEST_TEXT: usize = 200;

/// The most characters in the class names beside a field.
const LONGEST_CLASSES: usize = 60;

type TableRows = Vec<Vec<String>>;

macro_rules! row {
    ($($cell:expr),+) => { vec![$($cell.to_string()),+] };
}

pub fn render(report: &Report) -> String {
    let data = &report.data;
    let mut tables = vec![overview(report), fields(report), skipped(data), metadata(data)];
    if let Subject::Samples(dataset) = data {
        tables.push(stored_chunks(dataset));
    }
    for (field, summary) in data.fields().iter().zip(&report.summaries).filter(|_| report.stats) {
        tables.extend(summary.classes.as_ref().map(|counts| histogram(field, counts)));
    }
    // A table of one row is a heading over nothing.
    let mut parts = Vec::from_iter(tables.iter().filter(|it| it.len() > 1).map(|it| table(it)));
    parts.push(report.notes.iter().map(|note| format!("note: {}\n", escape(note))).collect());
    parts.join("\n")
}

/// A list in which the one that is `shown` is marked.
fn marked<'a>(names: impl Iterator<Item = &'a str>, shown: Option<&str>) -> String {
    list(names.map(|it| if Some(it) == shown { format!("{it} (shown)") } else { it.to_owned() }))
}

fn overview(Report { data, archive, .. }: &Report) -> TableRows {
    let mut rows = Vec::from_iter(data.format().map(|format| row!["format", format]));
    rows.push(row!["files", data.file_names()]);
    let on_disk = data.bytes_on_disk().map(|bytes| format!(" ({} on disk)", HumanBytes(bytes)));
    let size = row!["size", format!("{}{}", HumanBytes(data.bytes()), on_disk.unwrap_or_default())];
    let Subject::Samples(dataset) = data else {
        rows.extend([row!["arrays", data.fields().len()], size]);
        return rows;
    };

    let info = dataset.info();
    if !archive.is_empty() {
        rows.push(row!["arrays", list(archive.iter().map(Field::name))]);
    }
    if !info.configs().is_empty() {
        rows.push(row!["configs", marked(info.configs().iter().map(|it| &**it), info.config())]);
    }
    if !info.splits().is_empty() {
        rows.push(row!["splits", marked(info.splits().iter().copied(), info.split())]);
    }
    let chunks = match info.chunks().iter().next() {
        Some(first) if first.offset().is_none() => {
            format!(
                "{}, the first of {}",
                info.chunks().len(),
                counted(first.samples().len(), "sample")
            )
        }
        _ => info.chunks().len().to_string(),
    };
    let memory = if info.is_resident() {
        "fits the budget"
    } else {
        "streams: it is past the budget, or has a file for each sample"
    };
    rows.extend([row!["samples", dataset.len()], size]);
    rows.extend([row!["chunks", chunks], row!["memory", memory]]);
    rows
}

fn fields(report: &Report) -> TableRows {
    let Report { data, summaries, stats, .. } = report;
    let has_samples = matches!(data, Subject::Samples(_));
    let mut rows = vec![row![if has_samples { "field" } else { "array" }, "type", "shape"]];
    if *stats {
        rows[0].extend(row!["min", "max", "mean", "std", "NaNs"]);
    }
    let shows_gaps = data.format().is_some_and(Format::is_text) && !summaries.is_empty()
        || summaries.iter().any(|summary| summary.values.missing() > 0);
    rows[0].extend(shows_gaps.then(|| "missing".to_owned()));
    let mut has_classes = false;
    for (at, field) in data.fields().iter().enumerate() {
        let mut row = described(field);
        let summary = summaries.get(at);
        match summary.filter(|_| *stats).map(|summary| summary.values) {
            Some(values) if is_numbers(field) => {
                row.extend([values.min(), values.max(), values.mean(), values.std()].map(number));
                row.push(values.nans().to_string());
            }
            Some(_) => row.extend(row!["", "", "", "", ""]),
            None => {}
        }
        row.extend(summary.filter(|_| shows_gaps).map(|it| it.values.missing().to_string()));
        row.extend(class_names(field, summary).inspect(|_| has_classes = true));
        row.extend(report.text_of(field).map(|it| format!("\"{}\"", shorten(&it, LONGEST_TEXT))));
        rows.push(row);
    }
    rows[0].extend(has_classes.then(|| "classes".to_owned()));
    rows
}

/// The name, the type and the shape.
fn described(field: &Field) -> Vec<String> {
    let form = match (field.is_sparse(), field.is_sequence() && is_numbers(field)) {
        (true, _) => "sparse sequence of ",
        (_, true) => "sequence of ",
        _ => "",
    };
    let dtype = match (field.is_text(), field.is_bytes()) {
        (true, _) => "text".to_owned(),
        (_, true) => "bytes".to_owned(),
        _ => field.dtype().to_string(),
    };
    row![field.name(), dtype, format!("{form}{:?}", field.shape())]
}

/// `3: Adelie, Chinstrap, Gentoo`, for a label with names or a text that repeats.
fn class_names(field: &Field, summary: Option<&Summary>) -> Option<String> {
    let names = match field.classes() {
        Some(names) => Vec::from_iter(names),
        None if field.is_text() => summary?.classes.as_ref()?.iter().map(|it| &it.0).collect(),
        None => return None,
    };
    Some(format!("{}: {}", names.len(), shorten(&list(&names), LONGEST_CLASSES)))
}

fn skipped(data: &Subject) -> TableRows {
    let rows = data.skipped().into_iter().map(|(name, what)| row![name, what]);
    [row!["not read", "holds"]].into_iter().chain(rows).collect()
}

fn metadata(data: &Subject) -> TableRows {
    let rows = data.metadata().into_iter().map(|(key, it)| row![key, shorten(&it, LONGEST_TEXT)]);
    [row!["metadata", "value"]].into_iter().chain(rows).collect()
}

/// The table that a CBF file carries.
fn stored_chunks(dataset: &Dataset) -> TableRows {
    let info = dataset.info();
    let mut rows = vec![row!["chunk", "offset", "bytes", "samples", "steps"]];
    for (number, chunk) in info.chunks().iter().enumerate().take(MOST_ROWS) {
        let Some((offset, steps)) = chunk.offset().zip(chunk.steps()) else { return Vec::new() };
        rows.push(row![number, offset, chunk.bytes(), chunk.samples().len(), steps]);
    }
    rows.extend(more(info.chunks().len()));
    rows
}

fn histogram(field: &Field, counts: &[(String, u64)]) -> TableRows {
    let most = counts.iter().map(|it| it.1).max().unwrap_or(0).max(1);
    let mut rows = vec![row![field.name(), "count"]];
    for (class, count) in counts.iter().take(MOST_ROWS) {
        let bar = (*count as f64 / most as f64 * 40.0).ceil() as usize;
        rows.push(row![shorten(class, LONGEST_CLASSES), count, "#".repeat(bar)]);
    }
    if let Some(mut last) = more(counts.len()) {
        let rest = || counts[MOST_ROWS..].iter().map(|it| it.1);
        last.extend(rest().min().zip(rest().max()).map(|(min, max)| format!("{min} to {max}")));
        rows.push(last);
    }
    rows
}

/// The last row of a table that is cut short.
fn more(rows: usize) -> Option<Vec<String>> {
    (rows > MOST_ROWS).then(|| row![format!("{} more", rows - MOST_ROWS)])
}
