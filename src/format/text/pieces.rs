//! Cuts a file into pieces of whole records, and turns each into text.
//!
//! Cutting is serial and cheap, so that the costly work on the pieces can run on every core. The
//! pieces are also the chunks of a streamed order: for given bytes, the cuts never change.

use std::borrow::Cow;
use std::cell::Cell;
use std::collections::VecDeque;
use std::io::{BufReader, Read, Take};
use std::ops::Range;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};
use memchr::{memchr_iter, memchr2, memrchr2};

use super::options::settled_by;
use crate::error::{Remedy, Result, ensure, error};
use crate::storage::{Blob, BlobReader};

/// The most bytes in a record, with any line breaks that it quotes.
pub(super) const MAX_RECORD: usize = 64 << 20;

/// The bytes in a piece, unless its records are very wide.
pub(super) const PIECE: usize = 256 << 10;

/// What is fetched at once where each read waits for a network.
const REMOTE_READ: usize = 16 << 20;

/// A file of text.
#[derive(Clone)]
pub(super) struct TextSource {
    pub(super) blob: Arc<dyn Blob>,
    encoding: &'static Encoding,
    /// The bytes that are read, which follow any byte order mark.
    range: Range<u64>,
    first_line: u64,
}

/// Where a piece lies.
#[derive(Clone, Copy)]
pub(super) struct PieceExtent {
    pub(super) offset: u64,
    pub(super) len: usize,
    /// The line of the piece's first byte, counted from 1.
    pub(super) line: u64,
    /// That of its bytes, where the scan is remembered and so may outlive them.
    pub(super) checksum: Option<u32>,
}

/// Whole records, as text.
pub(super) struct TextPiece<'a> {
    pub(super) text: Cow<'a, str>,
    /// Where the piece starts in the file, which orders pieces.
    pub(super) offset: u64,
    first_line: u64,
    /// The last position that was asked about, and the lines before it.
    counted: Cell<(usize, u64)>,
}

/// Reads a file's pieces in order.
pub(super) struct PieceReader<'a> {
    text: &'a TextSource,
    reader: BufReader<Take<BlobReader>>,
    /// Read, and not yet part of a piece. It starts at `offset`, on `line`.
    ahead: Vec<u8>,
    offset: u64,
    line: u64,
}

impl TextSource {
    /// A byte order mark overrules `encoding`.
    pub(super) fn new(blob: &Arc<dyn Blob>, encoding: &'static Encoding) -> Result<Self> {
        let (encoding, start) = Encoding::for_bom(&blob.read_up_to(0, 3)?).unwrap_or((encoding, 0));
        Ok(Self { blob: Arc::clone(blob), encoding, range: start as u64..u64::MAX, first_line: 1 })
    }

    /// Where the bytes that are read begin.
    pub(super) fn start(&self) -> u64 {
        self.range.start
    }

    /// The size of the file, which may be compressed.
    pub(super) fn stored_len(&self) -> Result<u64> {
        self.blob.compressed_len().map_or_else(|| self.blob.len(), Ok)
    }

    /// The part in a `range` of the file's bytes, which starts on `first_line`.
    pub(super) fn part(&self, range: Range<u64>, first_line: u64) -> Self {
        Self { range, first_line, ..self.clone() }
    }

    /// All that comes before `line`.
    pub(super) fn before(&self, line: u64) -> Result<Self> {
        let mut pieces = self.pieces(true);
        pieces.skip_to(line)?;
        Ok(self.part(self.range.start..pieces.offset, self.first_line))
    }

    /// All but the last `count` lines that are not empty.
    pub(super) fn without_last_lines(&self, count: usize) -> Result<Self> {
        let mut last = VecDeque::new();
        let mut pieces = self.pieces(true);
        while let Some((extent, bytes)) = pieces.next(PIECE, last_line_end)? {
            let outline = self.outline(&bytes);
            let mut rest = &outline[..];
            for line in extent.line.. {
                let Some(text @ [_, ..]) =
                    rest.split_off(..first_line_end(rest).unwrap_or(rest.len()))
                else {
                    break;
                };
                last.extend((!text.trim_ascii().is_empty()).then_some(line));
                last.drain(..last.len().saturating_sub(count));
            }
        }
        last.front().map_or_else(|| Ok(self.clone()), |&line| self.before(line))
    }

    /// The pieces from the top. `whole` says that they will be read to the end.
    pub(super) fn pieces(&self, whole: bool) -> PieceReader<'_> {
        let capacity = if whole && self.blob.is_remote() { REMOTE_READ } else { 0 };
        let offset = self.range.start;
        let reader = BlobReader::new(&self.blob, offset).take(self.range.end - offset);
        let reader = BufReader::with_capacity(capacity, reader);
        PieceReader { text: self, reader, ahead: Vec::new(), offset, line: self.first_line }
    }

    /// The text of the `bytes` at `extent`.
    pub(super) fn decode<'a>(&self, bytes: &'a [u8], extent: PieceExtent) -> Result<TextPiece<'a>> {
        if let Some(text) = self.encoding.decode_without_bom_handling_and_without_replacement(bytes)
        {
            return Ok(TextPiece { offset: extent.offset, ..TextPiece::new(text, extent.line) });
        }
        let piece = TextPiece::new(self.encoding.decode_without_bom_handling(bytes).0, extent.line);
        let at = piece.text.find(char::REPLACEMENT_CHARACTER).unwrap_or(0);
        let is_edge = |it: char| it.is_ascii_whitespace() || ",;\"".contains(it);
        let start = piece.text[..at].rfind(is_edge).map_or(0, |edge| edge + 1);
        let word = piece.text[start..].split(is_edge).next().unwrap_or_default();
        let error = error!(
            Corrupt,
            "line {}: {} is not valid {}; save the file as UTF-8, or give the `encoding` option, \
             such as windows-1252",
            piece.line_at(at),
            shown(word),
            self.encoding.name()
        );
        Err(settled_by(Remedy::Encoding, error))
    }

    /// The bytes in a code unit.
    pub(super) fn unit(&self) -> usize {
        if [UTF_16LE, UTF_16BE].contains(&self.encoding) { 2 } else { 1 }
    }

    /// One byte for each code unit, with ASCII as itself. That is all that cutting needs.
    pub(super) fn outline<'a>(&self, bytes: &'a [u8]) -> Cow<'a, [u8]> {
        if self.unit() == 1 {
            return bytes.into();
        }
        let low = usize::from(self.encoding == UTF_16BE);
        let units = bytes.as_chunks::<2>().0.iter();
        units.map(|unit| if unit[1 - low] == 0 { unit[low] } else { 0xff }).collect()
    }
}

impl PieceReader<'_> {
    /// The next piece of at most `size` bytes, or more if one record needs more. `cut` tells where
    /// the last whole record ends in some bytes that start with one.
    pub(super) fn next(
        &mut self,
        mut size: usize,
        cut: impl Fn(&[u8]) -> Option<usize>,
    ) -> Result<Option<(PieceExtent, Vec<u8>)>> {
        let len = loop {
            self.fill(size)?;
            let is_last = self.ahead.len() < size;
            if is_last {
                break self.ahead.len();
            }
            let outline = self.text.outline(&self.ahead[..size]);
            // The other half of a CRLF may follow.
            if let Some(units) = cut(outline.strip_suffix(b"\r").unwrap_or(&outline)) {
                break units * self.text.unit();
            }
            ensure!(
                size < MAX_RECORD,
                Unsupported,
                "line {}: the record is past the limit of {MAX_RECORD} bytes; is a quote left open? If this is plain text, take whole files for its samples",
                self.line
            );
            size = MAX_RECORD.min(2 * size);
        };
        let extent = PieceExtent { offset: self.offset, len, line: self.line, checksum: None };
        let rest = self.ahead.split_off(len);
        let bytes = std::mem::replace(&mut self.ahead, rest);
        self.offset += len as u64;
        self.line += count_lines(&self.text.outline(&bytes));
        Ok((len > 0).then_some((extent, bytes)))
    }

    /// Passes over everything before `line`.
    pub(super) fn skip_to(&mut self, line: u64) -> Result<()> {
        while self.line < line {
            let Some((extent, bytes)) = self.next(PIECE / 4, last_line_end)? else { break };
            if self.line >= line {
                let outline = self.text.outline(&bytes);
                let mut units = 0;
                for _ in extent.line..line {
                    units += first_line_end(&outline[units..]).unwrap_or(0);
                }
                let len = units * self.text.unit();
                self.ahead.splice(..0, bytes[len..].iter().copied());
                (self.offset, self.line) = (extent.offset + len as u64, line);
            }
        }
        Ok(())
    }

    fn fill(&mut self, size: usize) -> Result<()> {
        let mut have = self.ahead.len();
        self.ahead.resize(size.max(have), 0);
        while have < size {
            match self.reader.read(&mut self.ahead[have..])? {
                0 => break,
                read => have += read,
            }
        }
        self.ahead.truncate(have);
        Ok(())
    }
}

impl<'a> TextPiece<'a> {
    /// A text that stands by itself.
    pub(super) fn of(text: &'a str) -> Self {
        Self { text: text.into(), offset: 0, first_line: 1, counted: Cell::default() }
    }

    pub(super) fn new(text: Cow<'a, str>, first_line: u64) -> Self {
        Self { text, offset: 0, first_line, counted: Cell::default() }
    }

    /// The line of a position, which is not inside a CRLF. Asking in order takes linear time.
    pub(super) fn line_at(&self, position: usize) -> u64 {
        let (from, before) =
            Some(self.counted.get()).filter(|it| it.0 <= position).unwrap_or((0, 0));
        let lines = before + count_lines(&self.text.as_bytes()[from..position]);
        self.counted.set((position, lines));
        self.first_line + lines
    }
}

pub(super) fn checksum(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Lines end in LF, CRLF or CR.
fn count_lines(bytes: &[u8]) -> u64 {
    let lone = memchr_iter(b'\r', bytes).filter(|&at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone.count()) as u64
}

/// Where the second line starts.
pub(super) fn first_line_end(bytes: &[u8]) -> Option<usize> {
    memchr2(b'\n', b'\r', bytes).map(|at| at + 1 + usize::from(bytes[at..].starts_with(b"\r\n")))
}

/// Where the last line starts.
pub(super) fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memrchr2(b'\n', b'\r', bytes).map(|at| at + 1)
}

/// A value for a message: quoted, cut short, and with no control characters.
pub(super) fn shown(value: &str) -> String {
    match value.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &value[..end]),
        None => format!("{value:?}"),
    }
}
