//! The report as people read it.

use std::collections::BTreeMap;

use indicatif::HumanBytes;
use ndbatch::{Dataset, Field};

use super::Report;
use crate::data::Data;
use crate::text::{counted, list, number, shorten, table};

/// The most rows of a histogram or a chunk table, and characters of a text. JSON has them all.
const MOST_ROWS: usize = 20;
const LONGEST_TEXT: usize = 200;

type Rows = Vec<Vec<String>>;

macro_rules! row {
    ($($cell:expr),+) => { vec![$($cell.to_string()),+] };
}

pub fn render(report: &Report) -> String {
    let data = &report.data;
    let mut tables = vec![overview(report), fields(report), skipped(data), metadata(data)];
    if let Data::Samples(dataset) = data {
        tables.push(stored_chunks(dataset));
    }
    for (field, summary) in data.fields().iter().zip(&report.summaries) {
        tables.extend(summary.classes.as_ref().map(|counts| histogram(field, counts)));
    }
    // A table of one row is a heading over nothing.
    Vec::from_iter(tables.iter().filter(|rows| rows.len() > 1).map(|rows| table(rows))).join("\n")
}

fn overview(Report { data, archive, .. }: &Report) -> Rows {
    let mut rows = Vec::from_iter(data.format().map(|format| row!["format", format]));
    let files = data.files();
    let names = files.iter().map(|file| file.file_name().unwrap_or_default().display());
    rows.push(row!["files", list(names)]);
    let on_disk = data.bytes_on_disk().map(|bytes| format!(" ({} on disk)", HumanBytes(bytes)));
    let size = row!["size", format!("{}{}", HumanBytes(data.bytes()), on_disk.unwrap_or_default())];
    let Data::Samples(dataset) = data else {
        rows.extend([row!["arrays", data.fields().len()], size]);
        return rows;
    };

    let info = dataset.info();
    if !archive.is_empty() {
        rows.push(row!["arrays", list(archive.iter().map(Field::name))]);
    }
    if !info.splits().is_empty() {
        let marked = |&split: &&str| match Some(split) == info.split() {
            true => format!("{split} (shown)"),
            false => split.to_owned(),
        };
        rows.push(row!["splits", list(info.splits().iter().map(marked))]);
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
    let memory = if info.is_resident() { "fits the budget" } else { "is past the budget" };
    rows.extend([row!["samples", dataset.len()], size]);
    rows.extend([row!["chunks", chunks], row!["memory", memory]]);
    rows
}

fn fields(report: &Report) -> Rows {
    let noun = if matches!(report.data, Data::Samples(_)) { "field" } else { "array" };
    let mut rows = vec![row![noun, "type", "shape"]];
    if !report.summaries.is_empty() {
        rows[0].extend(row!["min", "max", "mean", "std", "NaNs"]);
    }
    for (at, field) in report.data.fields().iter().enumerate() {
        let form = match (field.is_sparse(), field.is_sequence()) {
            (true, _) => "sparse sequence of ",
            (_, true) => "sequence of ",
            _ => "",
        };
        let mut row = row![field.name(), field.dtype(), format!("{form}{:?}", field.shape())];
        if let Some(values) = report.summaries.get(at).map(|summary| summary.values) {
            row.extend([values.min(), values.max(), values.mean(), values.std()].map(number));
            row.push(values.nans().to_string());
        }
        row.extend(report.text_of(field).map(|it| format!("\"{}\"", shorten(&it, LONGEST_TEXT))));
        rows.push(row);
    }
    rows
}

fn skipped(data: &Data) -> Rows {
    let rows = data.skipped().into_iter().map(|(name, what)| row![name, what]);
    [row!["cannot be read", "type"]].into_iter().chain(rows).collect()
}

fn metadata(data: &Data) -> Rows {
    let rows = data.metadata().into_iter().map(|(key, it)| row![key, shorten(&it, LONGEST_TEXT)]);
    [row!["metadata", "value"]].into_iter().chain(rows).collect()
}

/// The table that a CBF file carries.
fn stored_chunks(dataset: &Dataset) -> Rows {
    let info = dataset.info();
    let mut rows = vec![row!["chunk", "offset", "bytes", "samples", "steps"]];
    for (number, chunk) in info.chunks().iter().enumerate().take(MOST_ROWS) {
        let Some((offset, steps)) = chunk.offset().zip(chunk.steps()) else { return Vec::new() };
        rows.push(row![number, offset, chunk.bytes(), chunk.samples().len(), steps]);
    }
    rows.extend(more(info.chunks().len()));
    rows
}

fn histogram(field: &Field, counts: &BTreeMap<i64, u64>) -> Rows {
    let most = counts.values().copied().max().unwrap_or(0).max(1);
    let mut rows = vec![row![field.name(), "count"]];
    for (class, &count) in counts.iter().take(MOST_ROWS) {
        let bar = (count as f64 / most as f64 * 40.0).ceil() as usize;
        rows.push(row![class, count, "#".repeat(bar)]);
    }
    if let Some(mut last) = more(counts.len()) {
        let rest = || counts.values().skip(MOST_ROWS);
        last.extend(rest().min().zip(rest().max()).map(|(min, max)| format!("{min} to {max}")));
        rows.push(last);
    }
    rows
}

/// The last row of a table that is cut short.
fn more(rows: usize) -> Option<Vec<String>> {
    (rows > MOST_ROWS).then(|| row![format!("{} more", rows - MOST_ROWS)])
}
