//! Plain text, whose samples are its lines or its paragraphs, or all of it.

use std::ops::Range;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::output::{ColumnOutput, Room};
use super::parsed::CellWriter;
use super::pieces::{PieceExtent, TextPiece, TextSource, first_line_end, last_line_end};
use super::schema::{ColumnType, InferredColumn, InferredSchema};
use super::stats::Seen;
use super::syntax::{Syntax, TextScan, changed};
use crate::error::Result;
use crate::format::files::{MAX_FILE, check_size};
use crate::storage::Blob;

/// The one field of plain text.
pub(crate) const TEXT: &str = "text";

/// What a sample of plain text is; see [`OpenOptions::text`](crate::OpenOptions::text).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Text {
    /// Each line, empty or not, without its line end.
    Lines,
    /// Each run of lines that are not blank, with `\n` between them.
    Paragraphs,
    /// Each file, as it is. Folders give classes and splits, as for images.
    Files,
}

pub(super) struct PlainSyntax {
    pub(super) in_paragraphs: bool,
}

/// Where each line starts, and where its text ends.
fn lines(bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = bytes.get(next..).filter(|rest| !rest.is_empty())?;
        let line = &rest[..first_line_end(rest).unwrap_or(rest.len())];
        let start = next;
        next += line.len();
        Some(
            start
                ..start
                    + line
                        .iter()
                        .rposition(|byte| !b"\r\n".contains(byte))
                        .map_or(0, |last| last + 1),
        )
    })
}

impl PlainSyntax {
    /// Where each sample lies.
    fn samples(&self, bytes: &[u8]) -> impl Iterator<Item = Range<usize>> {
        let is_blank = |line: &Range<usize>| bytes[line.clone()].trim_ascii().is_empty();
        let mut lines = lines(bytes);
        std::iter::from_fn(move || {
            if !self.in_paragraphs {
                return lines.next();
            }
            let first = lines.find(|line| !is_blank(line))?;
            let last = lines.by_ref().take_while(|line| !is_blank(line)).last();
            Some(first.start..last.map_or(first.end, |last| last.end))
        })
    }
}

fn with_plain_line_ends(text: &str) -> std::borrow::Cow<'_, str> {
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n").into()
    } else {
        text.into()
    }
}

impl Syntax for PlainSyntax {
    fn first_line(&self) -> u64 {
        1
    }

    fn known_columns(&self) -> usize {
        1
    }

    fn cut(&self, bytes: &[u8]) -> Option<usize> {
        let whole_lines = &bytes[..last_line_end(bytes)?];
        if !self.in_paragraphs {
            return Some(whole_lines.len());
        }
        let blanks = lines(whole_lines).filter(|line| bytes[line.clone()].trim_ascii().is_empty());
        blanks.last().and_then(|blank| Some(blank.start + first_line_end(&bytes[blank.start..])?))
    }

    fn scan(
        &self,
        piece: &TextPiece,
        scan: &mut TextScan,
        cells: &mut CellWriter,
    ) -> Result<usize> {
        let mut count = 0;
        for sample in self.samples(piece.text.as_bytes()) {
            scan.all_stats[0].count(Seen::NOTHING, sample.len(), || (0, ""));
            if cells.is_wanted {
                cells.start_row(1);
                cells.text(0, &with_plain_line_ends(&piece.text[sample]));
            }
            count += 1;
        }
        Ok(count)
    }

    fn infer(&self, scan: TextScan) -> Result<InferredSchema> {
        let bytes = scan.all_stats[0].bytes;
        let column = InferredColumn {
            name: TEXT.to_owned(),
            found: ColumnType::text(),
            bytes,
            ..InferredColumn::default()
        };
        Ok(InferredSchema { columns: vec![column], ..InferredSchema::default() })
    }

    fn read(
        &self,
        piece: &TextPiece,
        runs: &[Range<usize>],
        outputs: &mut [ColumnOutput],
    ) -> Result<()> {
        let mut samples = self.samples(piece.text.as_bytes());
        let mut passed = 0;
        for number in runs.iter().cloned().flatten() {
            let sample = samples.nth(number - passed).ok_or_else(|| changed(piece.line_at(0)))?;
            passed = number + 1;
            let text = with_plain_line_ends(&piece.text[sample]);
            for output in &mut *outputs {
                let Room::Listed(block) = &mut output.room else { unreachable!("it is text") };
                block.push_row(text.len(), text.as_bytes())?;
            }
        }
        Ok(())
    }
}

/// All of a file as UTF-8, less its byte order mark.
pub(crate) fn whole_text(blob: &Arc<dyn Blob>, encoding: &'static Encoding) -> Result<String> {
    if blob.compressed_len().is_none() {
        check_size(blob.len()?)?;
    }
    let source = TextSource::new(blob, encoding)?;
    let bytes = blob.read_up_to(source.start(), MAX_FILE as usize + 1)?;
    check_size(bytes.len() as u64)?;
    Ok(source
        .decode(&bytes, PieceExtent { offset: 0, len: bytes.len(), line: 1, checksum: None })?
        .text
        .into_owned())
}
