//! Decides what each column of a CSV file is, from all its cells, its quotes and the options.

use std::collections::HashSet;

use super::layout::{CsvLayout, Heading, INDEX};
use crate::error::{Remedy, Result, error, unknown_field};
use crate::format::text::names::ColumnNames;
use crate::format::text::options::{CsvOptions, settled_by};
use crate::format::text::schema::{
    Cause, CellType, ColumnSpelling, ColumnType, InferredColumn, InferredSchema,
};
use crate::format::text::stats::{ColumnStats, Example, Seen};
use crate::format::text::syntax::TextScan;

/// What the file as a whole says of each column.
struct TypeInference<'a> {
    layout: &'a CsvLayout,
    /// The positions of the columns that the options make text, and numbers.
    texts: HashSet<usize>,
    numbers: HashSet<usize>,
    bare_names: usize,
    has_bare_cells: bool,
    /// The decimal mark, if the options or the delimiter settle it.
    mark: Option<u8>,
    /// What the columns of numbers hold between them.
    numeric: Seen,
}

pub(super) fn infer(
    layout: &CsvLayout,
    options: &CsvOptions,
    scan: TextScan,
) -> Result<InferredSchema> {
    let mut infer = TypeInference {
        layout,
        texts: positions(layout, &options.texts)?,
        numbers: positions(layout, &options.numbers)?,
        bare_names: layout.columns.iter().filter(|it| it.given && !it.quoted).count(),
        has_bare_cells: scan.all_stats.iter().any(|stats| stats.seen.any(Seen::BARE)),
        mark: options.decimal.or((layout.grammar.delimiter == b',').then_some(b'.')),
        numeric: Seen::NOTHING,
    };
    let is_numeric = |&(at, stats): &(usize, &ColumnStats)| {
        !stats.seen.any(Seen::WORD) && !infer.texts.contains(&at) && !infer.is_quoted(at, stats)
    };
    let numeric = scan.all_stats.iter().enumerate().filter(is_numeric);
    infer.numeric = numeric.fold(Seen::NOTHING, |seen, (_, stats)| seen | stats.seen);

    let mut schema = InferredSchema { notes: layout.notes.clone(), ..InferredSchema::default() };
    schema.omitted.clone_from(&layout.omitted);
    if let count @ 1.. = scan.repeated_headers {
        schema.notes.push(format!("{count} row(s) that repeat the header are passed over"));
    }
    if layout.title_lines > 0 {
        schema.omitted.push(format!("{} line(s) above the table", layout.title_lines));
    }
    if let Some(line) = scan.first_empty {
        let count = scan.empty_rows;
        schema.notes.push(format!("{count} empty row(s) are passed over, from line {line} on"));
    }
    // Delimiters at the end of each row, or a spreadsheet's margin, make columns of nothing.
    let is_empty = |stats: &ColumnStats| {
        !stats.seen.any(Seen::BARE | Seen::NA) && stats.values + stats.words == 0
    };
    let end = scan.all_stats.iter().rposition(|stats| !is_empty(stats)).map_or(0, |last| last + 1);
    let has_names = layout.columns.iter().any(|heading| heading.given);
    for (at, (heading, stats)) in layout.columns.iter().zip(scan.all_stats).enumerate() {
        let is_asked = infer.texts.contains(&at) || infer.numbers.contains(&at);
        if !heading.given && is_empty(&stats) && (has_names || end > 0 && at >= end) {
            continue;
        }
        if at == 0 && heading.name == INDEX && layout.columns.len() > 1 && !is_asked {
            schema.skipped.push((INDEX.to_owned(), "a row index".to_owned()));
            continue;
        }
        schema.columns.push(infer.column(at, stats, &mut schema.notes)?);
    }
    Ok(schema)
}

fn positions(layout: &CsvLayout, asked: &[String]) -> Result<HashSet<usize>> {
    if asked.is_empty() {
        return Ok(HashSet::new());
    }
    let names = || layout.columns.iter().map(|heading| &heading.name[..]);
    let known = ColumnNames::new(names());
    asked.iter().map(|it| known.position(it).ok_or_else(|| unknown_field(it, names()))).collect()
}

impl TypeInference<'_> {
    fn column(
        &self,
        at: usize,
        mut stats: ColumnStats,
        notes: &mut Vec<String>,
    ) -> Result<InferredColumn> {
        let name = self.layout.columns[at].name.clone();
        let quotes_empty = self.layout.columns.len() > 1 && self.quotes_some();
        let spelling = ColumnSpelling { position: at, quotes_empty, ..ColumnSpelling::default() };
        let mut inferred = InferredColumn {
            name,
            found: ColumnType::text(),
            bytes: stats.bytes,
            spelling,
            cause: None,
        };
        let name = &inferred.name;
        let must_be_numbers = self.numbers.contains(&at);
        if self.texts.contains(&at) {
            return Ok(inferred);
        }
        if must_be_numbers {
            stats.seen = stats.seen.without(Seen::CODE | Seen::ROUNDS)
                | Seen::REAL.when(stats.seen.any(Seen::HUGE));
        }
        let seen = stats.seen;
        if !must_be_numbers && !seen.any(Seen::WORD) && self.is_quoted(at, &stats) {
            let fault = "is quoted where other cells are not; to read numbers, name the column in \
                         the `numbers` option";
            let first = stats.example(Seen::NUMBER);
            inferred.cause =
                first.map(|it| Cause::new(name, &stats, it, fault).settled_by(Remedy::Numbers));
            return Ok(inferred);
        }

        let mark = self.mark(name, &stats)?;
        let (foreign, decimal, grouped) = match mark {
            b'.' => (Seen::COMMA, Seen::MAYBE_POINT, Seen::MAYBE_COMMA),
            _ => (Seen::POINT, Seen::MAYBE_COMMA, Seen::MAYBE_POINT),
        };
        let found = ColumnType::of(&stats, seen.any(Seen::REAL | decimal));
        if found.kind() != CellType::Text && !seen.any(foreign) {
            if let Some(Example { line, value, .. }) = stats.example(grouped | Seen::GROUPED) {
                notes.push(format!(
                    "line {line}, column {name:?}: {value} is read with its thousands grouped; if \
                     that is a decimal mark, give the `decimal` option"
                ));
            }
            (inferred.found, inferred.spelling.mark) = (found, mark);
            return Ok(inferred);
        }
        inferred.cause = cause(name, &stats, foreign);
        match inferred.cause {
            Some(cause) if must_be_numbers => Err(cause.error),
            _ => Ok(inferred),
        }
    }

    /// Whether the file has quotes around some things only, so that they can mean something.
    fn quotes_some(&self) -> bool {
        self.has_bare_cells || self.bare_names > 0
    }

    /// Whether quotes mark a column as text: they are around its name and all its cells, in a file
    /// that leaves something bare. Where all columns are so marked, one name has to be that.
    fn is_quoted(&self, at: usize, stats: &ColumnStats) -> bool {
        let Heading { quoted, given, .. } = self.layout.columns[at];
        let is_marked = quoted || given && self.bare_names == 1 && !self.has_bare_cells;
        is_marked
            && self.quotes_some()
            && stats.seen.any(Seen::QUOTED)
            && !stats.seen.any(Seen::BARE)
    }

    /// The decimal mark of a column. `1,234` alone does not tell it.
    fn mark(&self, name: &str, stats: &ColumnStats) -> Result<u8> {
        let (likely, doubtful) = match self.numeric {
            others if others.any(Seen::POINT) => (b'.', Seen::MAYBE_COMMA),
            others if others.any(Seen::COMMA) => (b',', Seen::MAYBE_POINT),
            // Semicolons come from the lands where a point groups thousands.
            _ if self.layout.grammar.delimiter == b';' => {
                (b'.', Seen::MAYBE_POINT | Seen::MAYBE_COMMA)
            }
            _ => (b'.', Seen::MAYBE_COMMA),
        };
        match (self.mark, stats.seen.any(Seen::POINT), stats.seen.any(Seen::COMMA)) {
            (Some(mark), ..) => return Ok(mark),
            (_, true, false) => return Ok(b'.'),
            (_, false, true) => return Ok(b','),
            (_, false, false) if !stats.seen.any(Seen::WORD | Seen::CODE) => {}
            _ => return Ok(likely),
        }
        let Some(Example { line, value, .. }) = stats.example(doubtful) else { return Ok(likely) };
        let error = error!(
            Ambiguous,
            "line {line}, column {name:?}: {value} could have decimals or thousands; give the \
             decimal mark with the `decimal` option"
        );
        Err(settled_by(Remedy::Decimal, error))
    }
}

/// The first cell of the worst kind that keeps a column from being numbers.
fn cause(name: &str, stats: &ColumnStats, foreign: Seen) -> Option<Cause> {
    let not_a_number = "is not a number; correct it or, if it stands for a missing value, name it in the \
                        `missing` option";
    let other_mark =
        "has another decimal mark than expected; correct it, or give the `decimal` option";
    let code = "has leading zeros; to drop them, name the column in the `numbers` option";
    let huge = "is past i64; to round it, name the column in the `numbers` option";
    let rounds = "would be rounded among the floats of its column; to allow that, name the column \
    in the `numbers` option";
    let faults = [
        (Seen::WORD | Seen::BOOL.when(stats.seen.any(Seen::NUMBER)), not_a_number, Remedy::Missing),
        (foreign, other_mark, Remedy::Decimal),
        (Seen::CODE, code, Remedy::Numbers),
        (Seen::HUGE, huge, Remedy::Numbers),
        (Seen::ROUNDS, rounds, Remedy::Numbers),
    ];
    faults.into_iter().find_map(|(facts, fault, option)| {
        let cell = stats.example(facts)?;
        Some(match stats.values {
            0 => Cause::new(name, stats, cell, "is not a number"),
            _ => Cause::new(name, stats, cell, fault).settled_by(option),
        })
    })
}
