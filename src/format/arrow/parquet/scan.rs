//! Where each row of one leaf is, and the memory that it takes.

use std::ops::Range;

use bytes::Bytes;

use super::footer::{ColumnChunk, LeafEncoding};
use super::page::PageHeader;
use super::spans::{self, STRIDE, Span};
use crate::error::{Error, ErrorKind, Result, catch};
use crate::format::ChunkTable;
use crate::format::arrow::bounds::{Bounded, damaged};
use crate::format::arrow::table::ColumnarFile;
use crate::sync::{Threads, map_each};

pub(super) struct LeafScan {
    spans: Vec<Span>,
    /// The rows and the memory of each span.
    table: ChunkTable,
    /// The first row of each row group that could not be surveyed, and why. Each is one span that
    /// fails for good: if it were read after all, this process would have an order of its own.
    faults: Vec<(usize, Error)>,
}

impl LeafScan {
    pub(super) fn new(shared: &ColumnarFile, column: usize, stored: &LeafEncoding) -> Self {
        let blob = &shared.file.blob;
        let key = format!("parquet pages 1 of leaf {}", shared.leaves[column].number);
        let recalled = blob.recall(&key).and_then(|json| spans::from_json(&json, &stored.parts));
        let (spans, faults) = match recalled {
            Some(spans) => (spans, Vec::new()),
            None => {
                let (spans, faults) = Self::find(shared, column, stored);
                let is_free = |part: &ColumnChunk| part.payload.is_some() && spans::is_whole(part);
                if faults.is_empty() && !stored.parts.iter().all(is_free) {
                    blob.remember(&key, &|| spans::to_json(&spans));
                }
                (spans, faults)
            }
        };
        let memory = |span: &Span| (span.rows, shared.memory(column, span.rows, span.payload));
        Self { table: ChunkTable::uneven(spans.iter().map(memory)), spans, faults }
    }

    fn find(
        shared: &ColumnarFile,
        column: usize,
        stored: &LeafEncoding,
    ) -> (Vec<Span>, Vec<(usize, Error)>) {
        let file = &shared.file;
        let leaf = &shared.leaves[column];
        let find = |part: &ColumnChunk, payload| {
            let find = || spans::spans(file, leaf, stored, part, payload);
            catch(ErrorKind::Corrupt, "the file is damaged: its reader", find)
        };
        let Some((first, later)) = stored.parts.split_first() else {
            return Default::default();
        };
        let mut found = vec![find(first, first.payload)];

        // Measuring texts means reading them. If the first part's are not repeated, neither are
        // those of a part that stores about as much for each.
        let measured =
            found[0].iter().flatten().map(|span| span.payload).fold(0, u64::saturating_add);
        let is_plain = found[0].is_ok() && measured <= first.uncompressed;
        let each = |part: &ColumnChunk| part.uncompressed / part.levels;
        let payload = |part: &ColumnChunk| {
            part.payload.or((is_plain && each(part) > each(first) / 2).then_some(part.uncompressed))
        };
        let at_once = (file.limit() / (4 * STRIDE)).clamp(1, 64) as usize;
        for parts in later.chunks(at_once) {
            let reads = parts.iter().any(|part| payload(part).is_none() || !spans::is_whole(part));
            let remote = reads && file.blob.is_remote();
            found.extend(map_each(Threads::network_if(remote), parts, |part| {
                find(part, payload(part))
            }));
        }

        let mut spans = Vec::new();
        let mut faults = Vec::new();
        for (part, found) in stored.parts.iter().zip(found) {
            spans.extend(found.unwrap_or_else(|error| {
                faults.push((part.rows.start, error));
                vec![Span::whole(part, part.payload.unwrap_or(part.uncompressed))]
            }));
        }
        (spans, faults)
    }

    fn numbers(&self, rows: &Range<usize>) -> Range<usize> {
        self.table.chunk_of(rows.start)..self.table.chunk_of(rows.end - 1) + 1
    }

    /// The rows that start in each page of a row group.
    pub(super) fn pages_in(&self, group: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        self.numbers(&group).map(|number| self.table.chunk(number).samples())
    }

    pub(super) fn memory(&self, rows: Range<usize>) -> u64 {
        self.table.bytes_in(rows)
    }

    /// The bytes that are decompressed to reach `rows`.
    pub(super) fn uncompressed(&self, rows: Range<usize>) -> u64 {
        self.spans[self.numbers(&rows)]
            .iter()
            .map(|span| span.uncompressed)
            .fold(0, u64::saturating_add)
    }

    /// The pages that hold some `rows` of `part`, after their dictionary if they need it, and the
    /// number of rows in them that come first.
    pub(super) fn fetch(
        &self,
        file: &Bounded,
        part: &ColumnChunk,
        rows: Range<usize>,
    ) -> Result<(Bytes, usize)> {
        if let Ok(fault) = self.faults.binary_search_by_key(&part.rows.start, |fault| fault.0) {
            return Err(self.faults[fault].1.clone());
        }
        let Range { start: first, end: mut after } = self.numbers(&rows);
        if self.table.chunk_of(rows.end) == after
            && self.spans.get(after).is_some_and(|it| it.continues)
        {
            after += 1;
        }
        let skip = rows.start - self.table.chunk(first).samples().start;
        let skip = skip + usize::from(self.spans[first].continues);

        let bytes = self.spans[first].bytes.start..self.spans[after - 1].bytes.end;
        let dictionary =
            part.bytes.start..self.spans[self.table.chunk_of(part.rows.start)].bytes.start;
        let mut pages = file.read_within("a page", bytes, part.bytes.clone())?;
        if check(file, part, &pages)? && !dictionary.is_empty() {
            let dictionary = file.read_within("a dictionary", dictionary, part.bytes.clone())?;
            check(file, part, &dictionary)?;
            pages = [dictionary, pages].concat();
        }
        Ok((pages.into(), skip))
    }
}

/// Checks each header in `pages`, and tells whether any needs a dictionary.
fn check(file: &Bounded, part: &ColumnChunk, mut pages: &[u8]) -> Result<bool> {
    let mut needs_dictionary = false;
    while !pages.is_empty() {
        let header = PageHeader::parse(pages).ok_or_else(|| damaged("expected a page's header"))?;
        header.check(file, part.levels)?;
        needs_dictionary |= header.needs_dictionary();
        pages = pages.get(header.len as usize..).ok_or_else(|| damaged("a page is cut short"))?;
    }
    Ok(needs_dictionary)
}
