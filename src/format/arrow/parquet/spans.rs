//! Finds the pages of one leaf in one row group, as cheaply as the file allows.
//!
//! A part that is small or has one page is taken whole. A page index lists the pages. Without one
//! their headers are walked, and only lists of any length and texts that share bytes are unpacked.

use std::ops::Range;

use bytes::Bytes;
use parquet::basic::Type as Physical;
use parquet::file::page_index::index_reader::decode_offset_index;

use super::footer::{ColumnChunk, LeafEncoding};
use super::page::{self, PageHeader};
use crate::error::Result;
use crate::format::arrow::bounds::{Bounded, damaged};
use crate::format::arrow::schema::Leaf;

/// A row group, or a part of one, that is not worth cutting.
const SMALL_GROUP: u64 = 4 << 20;
const SMALL_PART: u64 = 64 << 10;

/// What a walk reads at a time where it needs the pages, or waits for a network.
pub(super) const STRIDE: u64 = 4 << 20;

/// The most headers of one part that are fetched one by one.
const MOST_REQUESTS: u64 = 128;

/// Pages that are read together: one in which rows start, and any that only go on with its last.
pub(super) struct Span {
    pub(super) bytes: Range<u64>,
    /// The rows that start in it.
    pub(super) rows: usize,
    /// Whether it begins with the end of a row.
    pub(super) continues: bool,
    /// How many values the span has, or how many bytes of text.
    pub(super) payload: u64,
    /// The bytes that are decompressed to read it, with any dictionary that it needs.
    pub(super) uncompressed: u64,
}

impl Span {
    pub(super) fn whole(part: &ColumnChunk, payload: u64) -> Self {
        let bytes = part.bytes.clone();
        let rows = part.rows.len();
        Self { bytes, rows, continues: false, payload, uncompressed: part.uncompressed }
    }
}

/// Whether a part is taken whole, and so costs no read, once its payload is known.
pub(super) fn is_whole(part: &ColumnChunk) -> bool {
    part.pages == Some(1) || part.group_unpacked <= SMALL_GROUP || part.uncompressed <= SMALL_PART
}

/// The spans of a part with this `payload`, if that is known. Any dictionary lies before them.
pub(super) fn spans(
    file: &Bounded,
    leaf: &Leaf,
    stored: &LeafEncoding,
    part: &ColumnChunk,
    payload: Option<u64>,
) -> Result<Vec<Span>> {
    match (payload, &part.index) {
        (Some(payload), _) if is_whole(part) => Ok(vec![Span::whole(part, payload)]),
        (Some(payload), Some(index)) => {
            listed(&file.read("a page index", index.clone())?, part, payload)
        }
        _ => walk(file, leaf, stored, part, payload),
    }
}

type StoredSpan = (u64, u64, usize, bool, u64, u64);

pub(super) fn to_json(spans: &[Span]) -> Vec<u8> {
    let store = |it: &Span| {
        (it.bytes.start, it.bytes.end, it.rows, it.continues, it.payload, it.uncompressed)
    };
    serde_json::to_vec(&Vec::<StoredSpan>::from_iter(spans.iter().map(store))).unwrap_or_default()
}

/// `None` unless the spans fill these `parts`. An index comes with the data, and may hold anything.
pub(super) fn from_json(json: &[u8], parts: &[ColumnChunk]) -> Option<Vec<Span>> {
    let restore = |(start, end, rows, continues, payload, uncompressed): StoredSpan| Span {
        bytes: start..end,
        rows,
        continues,
        payload,
        uncompressed,
    };
    let spans =
        Vec::from_iter(serde_json::from_slice::<Vec<_>>(json).ok()?.into_iter().map(restore));
    let mut rest = spans.iter();
    for part in parts {
        let mut left = part.rows.len();
        let mut at = part.bytes.start;
        while left > 0 {
            let is_first = left == part.rows.len();
            let span = rest.next().filter(|it| it.rows > 0 && !(is_first && it.continues))?;
            left = left.checked_sub(span.rows)?;
            at = [at, span.bytes.start, span.bytes.end, part.bytes.end]
                .is_sorted()
                .then_some(span.bytes.end)?;
        }
    }
    rest.next().is_none().then_some(spans)
}

/// `whole` times `own / all`.
fn share(whole: u64, own: u64, all: u64) -> u64 {
    (u128::from(whole) * u128::from(own)).div_ceil(all.max(1).into()) as u64
}

fn listed(index: &[u8], part: &ColumnChunk, payload: u64) -> Result<Vec<Span>> {
    let index = decode_offset_index(index).map_err(damaged)?;
    let pages = index.page_locations().iter();
    let mut starts =
        Vec::from_iter(pages.map(|it| (it.offset as u64, it.first_row_index as usize)));
    starts.push((part.bytes.end, part.rows.len()));
    let ascends = starts.is_sorted_by(|left, right| left.0 < right.0 && left.1 <= right.1);
    if !ascends || starts[0].0 < part.bytes.start || starts[0].1 != 0 {
        return Err(damaged("its page index is out of order"));
    }
    let texts = index.unencoded_byte_array_data_bytes();
    let all = part.bytes.end - starts[0].0;
    let span = |(number, pair): (usize, &[(u64, usize)])| {
        let bytes = pair[0].0..pair[1].0;
        let own = pair[1].0 - pair[0].0;
        let text = texts.and_then(|texts| u64::try_from(*texts.get(number)?).ok());
        let payload = text.unwrap_or_else(|| share(payload, own, all));
        let looks_up = part.dictionary_pages.is_none_or(|pages| number < pages);
        let dictionary = if looks_up { starts[0].0 - part.bytes.start } else { 0 };
        let uncompressed =
            share(part.uncompressed, own + dictionary, part.bytes.end - part.bytes.start);
        Span { bytes, rows: pair[1].1 - pair[0].1, continues: false, payload, uncompressed }
    };
    Ok(starts.windows(2).enumerate().map(span).filter(|span| span.rows > 0).collect())
}

fn walk(
    file: &Bounded,
    leaf: &Leaf,
    stored: &LeafEncoding,
    part: &ColumnChunk,
    payload: Option<u64>,
) -> Result<Vec<Span>> {
    // Where every row has as many levels, rows need no counting.
    let width = if leaf.is_binary() { 1 } else { leaf.field.width() as u64 };
    let is_even = leaf.lists.iter().all(Option::is_some)
        && Some(part.levels) == width.checked_mul(part.rows.len() as u64);
    let is_text = leaf.is_binary() && stored.descriptor.physical_type() == Physical::BYTE_ARRAY;
    // Each header is a request that waits for the one before it, so a long chain costs more than all its bytes.
    let is_far = file.blob.is_remote()
        && part.pages.map_or(part.uncompressed >> 20, |it| it as u64) > MOST_REQUESTS;
    let stride = if !is_even || is_far { STRIDE } else { 1 << 10 };
    let mut cursor = PageReader { file, end: part.bytes.end, stride, start: 0, held: Bytes::new() };
    let decode = |pages| page::reader(&stored.descriptor, part.codec, pages);

    let mut spans = Vec::<Span>::new();
    let mut unmeasured = Vec::new();
    let mut at = part.bytes.start;
    let mut levels = 0;
    let mut dictionary = Bytes::new();
    let mut dictionary_unpacked = 0;
    while levels < part.levels {
        let header = cursor.header(at)?;
        header.check(file, part.levels - levels)?;
        let bytes = at..at + header.len;
        let before = levels;
        (at, levels) = (bytes.end, levels + header.levels);
        if header.entries.is_some() {
            dictionary_unpacked = header.uncompressed;
            if payload.is_none() {
                dictionary = cursor.bytes(bytes.clone())?;
            }
        }
        if header.levels == 0 {
            continue;
        }
        let (rows, continues) = if is_even {
            ((levels.div_ceil(width) - before.div_ceil(width)) as usize, before % width != 0)
        } else {
            page::rows_in(&stored.descriptor, decode(cursor.bytes(bytes.clone())?)?)?
        };
        let own = match payload {
            Some(payload) if !is_text => share(payload, header.levels, part.levels),
            _ if !header.shares_bytes() => header.uncompressed,
            Some(_) => {
                unmeasured.push((spans.len(), header.levels));
                0
            }
            None => {
                let pages = [&dictionary[..], &cursor.bytes(bytes.clone())?].concat();
                page::text_bytes(&stored.descriptor, decode(pages.into())?)?
            }
        };
        match spans.last_mut().filter(|_| rows == 0) {
            Some(last) => {
                last.bytes.end = bytes.end;
                last.payload += own;
                last.uncompressed += header.uncompressed;
            }
            None => {
                let shared = if header.needs_dictionary() { dictionary_unpacked } else { 0 };
                let uncompressed = header.uncompressed + shared;
                spans.push(Span { bytes, rows, continues, payload: own, uncompressed })
            }
        }
    }

    let rows: usize = spans.iter().map(|span| span.rows).sum();
    if rows != part.rows.len() || at > part.bytes.end || spans[0].continues {
        return Err(damaged(format_args!(
            "found {rows} rows in pages that claim {}",
            part.rows.len()
        )));
    }
    // The footer's total, less what lies in the open, is in the pages that share bytes.
    let open = spans.iter().map(|it| it.payload.saturating_sub(4 * it.rows as u64)).sum();
    let rest = payload.unwrap_or(0).saturating_sub(open);
    let all = unmeasured.iter().map(|it| it.1).sum();
    unmeasured.into_iter().for_each(|(at, levels)| spans[at].payload = share(rest, levels, all));
    Ok(spans)
}

/// Reads forward through a part, at least `stride` bytes at a time.
struct PageReader<'a> {
    file: &'a Bounded,
    end: u64,
    stride: u64,
    start: u64,
    held: Bytes,
}

impl PageReader<'_> {
    fn bytes(&mut self, range: Range<u64>) -> Result<Bytes> {
        if range.end > self.end {
            return Err(damaged("a page ends after its row group"));
        }
        if range.start < self.start || range.end > self.start + self.held.len() as u64 {
            let end = range.end.max(range.start + self.stride).min(self.end);
            (self.start, self.held) =
                (range.start, self.file.read("a page", range.start..end)?.into());
        }
        Ok(self.held.slice((range.start - self.start) as usize..(range.end - self.start) as usize))
    }

    /// A header is as long as the statistics in it, which old writers did not cut short.
    fn header(&mut self, at: u64) -> Result<PageHeader> {
        for len in [1 << 10, 16 << 10, STRIDE] {
            if let Some(header) = PageHeader::parse(&self.bytes(at..self.end.clamp(at, at + len))?)
            {
                return Ok(header);
            }
        }
        Err(damaged(format_args!("expected a page at byte {at}")))
    }
}
