//! JSON Lines, and one JSON array of objects. Each key is a column, and an absent key is a missing value.

mod cursor;
pub(super) mod document;
mod header;
mod tree;
mod value;
mod write;

use std::borrow::Cow;

use std::ops::Range;

use memchr::memchr3;

use super::output::ColumnOutput;
use super::parsed::CellWriter;
use super::pieces::{PIECE, TextPiece, TextSource, last_line_end, shown};
use super::schema::{Cause, CellType, ColumnType, InferredColumn, InferredSchema};
use super::stats::{ColumnStats, Seen};
use super::syntax::{JsonKey, MAX_COLUMNS, Syntax, TextScan, changed, too_many_columns};
use crate::error::{Result, ensure};
use cursor::string_len;

pub(crate) use cursor::JsonCursor;
#[cfg(feature = "parquet")]
pub(crate) use cursor::Token;
pub(crate) use tree::{JsonType, json_value};
#[cfg(feature = "parquet")]
pub(crate) use write::write_number;

pub(super) use write::JsonWriter;

/// An absent key takes as much memory as a value. So a table of more than [`SMALL`] cells may have
/// only this many for each value in the file.
const MAX_SPARSITY: u64 = 1000;
const SMALL: u64 = 10_000_000;

pub(super) struct JsonSyntax {
    /// Whether the records are in one array.
    is_array: bool,
    /// Whether a record may take several lines.
    spans_lines: bool,
    /// The only keys that are columns, if some are chosen. Lists under others are not checked.
    pub(super) chosen: Option<&'static [&'static str]>,
}

impl JsonSyntax {
    pub(super) fn new(text: &TextSource) -> Result<Self> {
        let head = text.pieces(false).next(PIECE / 256, |bytes| Some(bytes.len()))?;
        let head = head.map(|(_, bytes)| bytes).unwrap_or_default();
        let head = text.outline(&head);
        let head = head.trim_ascii_start();
        let is_array = head.starts_with(b"[");
        Ok(Self {
            is_array,
            chosen: None,
            spans_lines: is_array || head.starts_with(b"{\n") || head.starts_with(b"{\r"),
        })
    }

    /// Passes what lies before the next record, and its brace; `false` at the end.
    fn next_record(&self, cursor: &mut JsonCursor, is_closed: &mut bool) -> Result<bool> {
        (cursor.in_line, cursor.key) = (false, None);
        while cursor.peek().is_some() {
            if cursor.eat(b'{') {
                cursor.in_line = !self.spans_lines;
                return Ok(true);
            } else if self.is_array && cursor.eat(b']') {
                *is_closed = true;
            } else if !(cursor.eat(b',') || self.is_array && cursor.eat(b'[')) {
                return Err(cursor.expected("a record, which is an object"));
            }
        }
        Ok(false)
    }
}

/// Calls `each` with every key of the object that has been opened, to pass its value.
fn members<'a>(
    cursor: &mut JsonCursor<'a>,
    mut each: impl FnMut(&mut JsonCursor<'a>, Cow<'a, str>) -> Result<()>,
) -> Result<()> {
    let mut count = 0;
    while cursor.has_more(count, b'}')? {
        cursor.key = None;
        let key = cursor.member()?;
        cursor.key = Some(key.clone());
        each(cursor, key)?;
        count += 1;
    }
    Ok(())
}

impl Syntax for JsonSyntax {
    fn first_line(&self) -> u64 {
        1
    }

    fn known_columns(&self) -> usize {
        0
    }

    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        if !self.spans_lines {
            return last_line_end(bytes);
        }
        let mut at = 0;
        let mut depth = 0_usize;
        let mut end = None;
        while let Some(distance) = memchr3(b'"', b'{', b'}', &bytes[at..]) {
            at += distance;
            match bytes[at] {
                b'{' => depth += 1,
                b'}' if depth > 1 => depth -= 1,
                b'}' => (depth, end) = (0, Some(at + 1)),
                _ => at += string_len(&bytes[at..]).unwrap_or(bytes.len() - at) - 1,
            }
            at += 1;
        }
        end
    }

    fn scan(
        &self,
        piece: &TextPiece,
        scan: &mut TextScan,
        cells: &mut CellWriter,
    ) -> Result<usize> {
        let mut cursor = JsonCursor::new(piece);
        let mut rows = 0;
        // For each column, the last of these rows to have it, counted from 1.
        let mut last_rows = vec![0; scan.all_stats.len()];
        while self.next_record(&mut cursor, &mut scan.is_closed)? {
            rows += 1;
            // Most keys of a record may be absent, and each would take a cell.
            cells.is_wanted &= rows * last_rows.len() <= piece.text.len();
            cells.start_row(last_rows.len());
            members(&mut cursor, |cursor, name| {
                if self.chosen.is_some_and(|keys| !keys.contains(&&*name)) {
                    return cursor.skip_value();
                }
                let number = scan.keys.get(&*name).map_or(last_rows.len(), |key| key.number);
                if number == last_rows.len() {
                    if number == MAX_COLUMNS {
                        return Err(too_many_columns(cursor.line()));
                    }
                    let first = (piece.offset, cursor.at);
                    scan.keys.insert(name.to_string(), JsonKey { number, first });
                    scan.all_stats.push(ColumnStats::default());
                    last_rows.push(0);
                    cells.is_wanted &= rows == 1;
                    cells.widen(last_rows.len());
                }
                ensure!(
                    std::mem::replace(&mut last_rows[number], rows) < rows,
                    Corrupt,
                    "line {}: the key {} is there twice; keep one",
                    cursor.line(),
                    shown(&name)
                );
                let start = cursor.at;
                let stats = &mut scan.all_stats[number];
                let (seen, lists) = value::scan(cursor, stats.seen, number, cells)?;
                let text = cursor.since(start);
                stats.count(seen, text.len(), || (cursor.line(), text.trim_matches('"')));
                lists.into_iter().for_each(|lists| stats.count_lists(lists));
                Ok(())
            })?;
        }
        Ok(rows)
    }

    fn read_written(&self, cell: &str, output: &mut ColumnOutput) -> Option<()> {
        value::read(&mut JsonCursor::new(&TextPiece::of(cell)), output).ok()
    }

    fn infer(&self, mut scan: TextScan) -> Result<InferredSchema> {
        let rows = scan.rows() as u64;
        ensure!(
            scan.is_closed || !self.is_array,
            Corrupt,
            "truncated: the JSON array breaks off after {rows} records; get a fresh copy"
        );
        let is_object = |stats: &ColumnStats| stats.seen == Seen::TREE;
        ensure!(
            rows != 1 || self.is_array || !scan.all_stats.iter().all(is_object),
            NotData,
            "expected a record on each line, found one object of objects; from pandas, save with \
             `to_json(orient=\"records\", lines=True)`"
        );
        let values: u64 = scan.all_stats.iter().map(|stats| stats.cells).sum();
        let columns = scan.all_stats.len() as u64;
        ensure!(
            rows.saturating_mul(columns) <= SMALL.max(values.saturating_mul(MAX_SPARSITY)),
            Unsupported,
            "{rows} records with {columns} different keys hold only {values} values, which is past \
             the limit of {MAX_SPARSITY} missing values for each; if the keys are data, make them values"
        );
        let mut keys = Vec::from_iter(scan.keys);
        keys.sort_by_key(|(_, key)| key.first);
        let inferred = |(name, key): (String, JsonKey)| {
            let mut stats = std::mem::take(&mut scan.all_stats[key.number]);
            stats.seen |= Seen::EMPTY.when(stats.cells < rows);
            // Strings count as numbers, or as missing ones, only beside numbers that have no quotes.
            let is_quoted = stats.seen.any(Seen::QUOTED)
                && (stats.seen.any(Seen::BOOL) || !stats.seen.any(Seen::NUMBER));
            let quoted = stats
                .example(Seen::QUOTED)
                .filter(|_| is_quoted && !stats.seen.any(Seen::WORD | Seen::BOOL));
            let quoted = quoted.map(|it| Cause {
                among_numbers: true,
                ..Cause::new(&name, &stats, it, "is a string, not a number")
            });
            stats.seen |= Seen::WORD.when(
                is_quoted || stats.seen.any(Seen::NA) && !stats.seen.any(Seen::NUMBER | Seen::BOOL),
            );
            let found = ColumnType::of(&stats, stats.seen.any(Seen::REAL));
            let cause =
                quoted.or_else(|| cause(&name, &stats)).filter(|_| found.kind() == CellType::Text);
            InferredColumn { name, found, bytes: stats.bytes, cause, ..InferredColumn::default() }
        };
        let columns = keys.into_iter().map(inferred).collect();
        Ok(InferredSchema { columns, may_lack: true, ..InferredSchema::default() })
    }

    fn read(
        &self,
        piece: &TextPiece,
        runs: &[Range<usize>],
        outputs: &mut [ColumnOutput],
    ) -> Result<()> {
        let mut wanted = foldhash::HashMap::<&str, Vec<usize>>::default();
        outputs.iter().enumerate().for_each(|(at, it)| wanted.entry(it.name).or_default().push(at));
        let mut cursor = JsonCursor::new(piece);
        let mut passed = 0;
        // For each output, the rows that had been passed when it last got a value.
        let mut filled = vec![0; outputs.len()];
        for row in runs.iter().cloned().flatten() {
            while passed <= row {
                if !self.next_record(&mut cursor, &mut false)? {
                    return Err(changed(cursor.line()));
                }
                passed += 1;
                if passed <= row {
                    members(&mut cursor, |cursor, _| cursor.skip_value())?;
                }
            }
            members(&mut cursor, |cursor, name| {
                let Some(wanted) = wanted.get(&*name) else {
                    return cursor.skip_value();
                };
                let start = cursor.at;
                wanted.iter().try_for_each(|&at| {
                    if std::mem::replace(&mut filled[at], passed) == passed {
                        return Err(changed(cursor.line()));
                    }
                    cursor.at = start;
                    value::read(cursor, &mut outputs[at])
                })
            })?;
            for (output, _) in outputs.iter_mut().zip(&filled).filter(|&(_, &it)| it < passed) {
                value::missing(&cursor, output)?;
            }
        }
        Ok(())
    }
}

/// The first value of the worst kind that keeps a column from being numbers.
fn cause(name: &str, stats: &ColumnStats) -> Option<Cause> {
    let when_seen = |facts: Seen, others| facts.when(stats.seen.any(others));
    let faults = [
        (Seen::WORD, "is a string, not a number"),
        (Seen::TREE, "is no array of numbers"),
        (when_seen(Seen::SCALAR, Seen::LIST), "is no list, as other values are"),
        (when_seen(Seen::BOOL, Seen::NUMBER), "is not a number"),
        (Seen::HUGE, "is past i64"),
        (Seen::ROUNDS, "would be rounded among the floats of its column"),
        (Seen::LIST, "has items of another shape than later lists have"),
    ];
    let mut cells = faults.into_iter().filter_map(|(facts, it)| Some((stats.example(facts)?, it)));
    cells.next().map(|(cell, fault)| Cause::new(name, stats, cell, fault))
}
