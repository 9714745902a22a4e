//! The cells that a scan has parsed, kept so that reading need not parse them again.
//!
//! They are only a cache. A piece that is not here is read from its file, and so is a column that
//! was parsed as numbers and turned out to be text.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use super::output::{ColumnOutput, Room};
use super::schema::CellType;
use super::syntax::{Syntax, TextScan};
use crate::element::{Block, Slab};
use crate::sync::lock;

/// The memory of all parsed pieces in this process. Datasets that are joined share one budget, so
/// a limit for each file would not do.
static BYTES: AtomicU64 = AtomicU64::new(0);
static FILES: Mutex<Vec<Weak<ParsedFile>>> = Mutex::new(Vec::new());

/// Pieces are cut from allocations of this size, which get huge pages.
const SLAB: usize = 16 << 20;

/// What the word of a cell holds.
mod tag {
    pub(super) const MISSING: u8 = 0;
    pub(super) const INTEGER: u8 = 1;
    /// The place of a finished text.
    pub(super) const TEXT: u8 = 2;
    /// The place of the cell as it is written, whose meaning depends on its column's type.
    pub(super) const WRITTEN: u8 = 3;
    // A float's tag is its decimal mark.
}

/// Frees the parsed pieces of all files, if they take more than this `room`.
pub(crate) fn forget_parsed_past(room: u64) {
    if BYTES.load(Relaxed) > room {
        let files = std::mem::take(&mut *lock(&FILES));
        files.iter().filter_map(Weak::upgrade).for_each(|file| file.forget());
    }
}

/// The parsed pieces of one file, by their offsets. `None` once it keeps no more.
pub(super) struct ParsedFile {
    pieces: Mutex<Option<HashMap<u64, Arc<ParsedPiece>>>>,
    /// The most that all files may keep while this one is scanned.
    limit: u64,
}

/// Takes the cells of one piece after another, row by row.
#[derive(Default)]
pub(super) struct CellWriter {
    /// Whether the cells of this piece are to be kept.
    pub(super) is_wanted: bool,
    tags: Vec<u8>,
    words: Vec<u64>,
    /// Those of each column, as the rows of a block.
    texts: Vec<Vec<u8>>,
    /// Where the present row starts.
    row: usize,
    keys: Option<Arc<HashMap<String, usize>>>,
    slab: Option<(Slab, usize)>,
}

pub(super) struct ParsedPiece {
    /// The words of all cells, then their tags, and then the texts; each column by column.
    block: Block,
    rows: usize,
    /// Where each column's texts start.
    text_starts: Vec<u32>,
    /// The position of each column, where records name their cells.
    keys: Option<Arc<HashMap<String, usize>>>,
}

impl ParsedFile {
    /// For a file of `len` bytes.
    pub(super) fn new(len: u64, budget: u64) -> Arc<Self> {
        let pieces = Mutex::new((len <= budget).then(HashMap::new));
        let file = Arc::new(Self { pieces, limit: budget / 3 });
        let mut files = lock(&FILES);
        if files.len() == files.capacity() {
            files.retain(|other| other.strong_count() > 0);
        }
        files.push(Arc::downgrade(&file));
        file
    }

    pub(super) fn is_keeping(&self) -> bool {
        lock(&self.pieces).is_some()
    }

    pub(super) fn get(&self, offset: u64) -> Option<Arc<ParsedPiece>> {
        lock(&self.pieces).as_ref()?.get(&offset).cloned()
    }

    pub(super) fn keep(&self, offset: u64, piece: ParsedPiece) {
        if BYTES.load(Relaxed) > self.limit {
            return self.forget();
        }
        if let Some(pieces) = &mut *lock(&self.pieces) {
            pieces.insert(offset, Arc::new(piece));
        }
    }

    fn forget(&self) {
        let pieces = lock(&self.pieces).take();
        drop(pieces);
    }
}

impl CellWriter {
    pub(super) fn start_piece(&mut self, is_wanted: bool) {
        self.is_wanted = is_wanted;
        self.tags.clear();
        self.words.clear();
        self.texts.iter_mut().for_each(Vec::clear);
    }

    /// Adds a row of `width` missing cells.
    #[inline]
    pub(super) fn start_row(&mut self, width: usize) {
        self.row = self.tags.len();
        self.widen(width);
    }

    /// Makes the present row `width` cells wide. All rows of a piece must end up alike.
    #[inline]
    pub(super) fn widen(&mut self, width: usize) {
        if self.is_wanted {
            self.tags.resize(self.row + width, tag::MISSING);
            self.words.resize(self.row + width, 0);
        }
    }

    #[inline(always)]
    pub(super) fn integer(&mut self, position: usize, value: i64) {
        self.set(position, tag::INTEGER, value.cast_unsigned());
    }

    #[inline(always)]
    pub(super) fn float(&mut self, position: usize, value: f64, mark: u8) {
        self.set(position, mark, value.to_bits());
    }

    /// A cell whose column is sure to be text.
    #[inline]
    pub(super) fn text(&mut self, position: usize, text: &str) {
        self.add_text(position, tag::TEXT, text);
    }

    /// A cell for [`Syntax::read_written`].
    pub(super) fn written(&mut self, position: usize, cell: &str) {
        self.add_text(position, tag::WRITTEN, cell);
    }

    #[inline]
    fn add_text(&mut self, position: usize, tag: u8, text: &str) {
        if self.texts.len() <= position {
            self.texts.resize_with(position + 1, Vec::new);
        }
        let texts = &mut self.texts[position];
        let start = texts.len() as u64;
        texts.extend((text.len() as u32).to_le_bytes());
        texts.extend_from_slice(text.as_bytes());
        self.set(position, tag, start << 32 | text.len() as u64);
    }

    #[inline(always)]
    fn set(&mut self, position: usize, tag: u8, word: u64) {
        self.tags[self.row + position] = tag;
        self.words[self.row + position] = word;
    }

    /// The piece that has just been added to `scan`, if it was wanted to its end.
    pub(super) fn finish(&mut self, scan: &TextScan, in_slab: bool) -> Option<ParsedPiece> {
        if !self.is_wanted || self.tags.is_empty() {
            return None;
        }
        if self.keys.as_ref().map_or(0, |keys| keys.len()) != scan.keys.len() {
            let positions = scan.keys.iter().map(|(name, key)| (name.clone(), key.number));
            self.keys = Some(Arc::new(positions.collect()));
        }

        let (cells, width) = (self.tags.len(), scan.all_stats.len());
        self.texts.resize_with(width, Vec::new);
        let len = 9 * cells + self.texts.iter().map(Vec::len).sum::<usize>();
        let mut block = if in_slab { self.slab_block(len) } else { Block::default() };
        let mut rest = block.grow(len).ok()?;
        let words: &[[u8; 8]] = bytemuck::cast_slice(&self.words);
        transpose(words, width, rest.split_off_mut(..8 * cells)?.as_chunks_mut().0);
        transpose(&self.tags, width, rest.split_off_mut(..cells)?);
        let mut text_starts = Vec::with_capacity(width);
        for texts in &self.texts {
            text_starts.push(u32::try_from(len - rest.len()).ok()?);
            rest.split_off_mut(..texts.len())?.copy_from_slice(texts);
        }
        BYTES.fetch_add(len as u64, Relaxed);
        Some(ParsedPiece { block, rows: cells / width, text_starts, keys: self.keys.clone() })
    }

    fn slab_block(&mut self, len: usize) -> Block {
        let needed = len.next_multiple_of(64);
        self.slab.take_if(|(_, left)| *left < needed);
        let (slab, left) =
            self.slab.get_or_insert_with(|| (Slab::new(1, [SLAB].into_iter()), SLAB));
        *left = left.saturating_sub(needed);
        slab.block(len)
    }
}

/// Lays out `rows` of this `width` column by column.
fn transpose<T: Copy>(rows: &[T], width: usize, out: &mut [T]) {
    for (position, column) in out.chunks_exact_mut(rows.len() / width).enumerate() {
        column.iter_mut().zip(rows.chunks_exact(width)).for_each(|(it, row)| *it = row[position]);
    }
}

impl ParsedPiece {
    /// Puts one column of the rows in `runs` into `output`. `None` if it has to be parsed again.
    pub(super) fn read(
        &self,
        syntax: &dyn Syntax,
        runs: &[Range<usize>],
        output: &mut ColumnOutput,
    ) -> Option<()> {
        let position = match &self.keys {
            Some(keys) => *keys.get(output.name)?,
            None => output.spelling.position,
        };
        let bytes = self.block.bytes();
        let (words, tags) = bytes.split_at(8 * self.rows * self.text_starts.len());
        let own = position * self.rows..(position + 1) * self.rows;
        let (words, tags) = (&words.as_chunks::<8>().0[own.clone()], &tags[own]);
        let texts = &bytes[self.text_starts[position] as usize..];
        // Where the row of a text is, with its count.
        let span = |word: [u8; 8]| {
            let word = u64::from_ne_bytes(word);
            (word >> 32) as usize..(word >> 32) as usize + 4 + word as u32 as usize
        };

        // The tag of the cells whose words are their column's values as they stand.
        let usual = match output.kind {
            _ if output.column.width != 1 => None,
            CellType::Float => Some(output.spelling.mark),
            CellType::Integer => Some(tag::INTEGER),
            CellType::Text => Some(tag::TEXT),
            CellType::Bool => None,
        };
        for run in runs {
            let mut row = run.start;
            while row < run.end {
                let count = tags[row..run.end].iter().take_while(|&&it| Some(it) == usual).count();
                let alike = &words[row..row + count];
                match (tags[row], &mut output.room) {
                    (tag::TEXT, Room::Listed(block)) if count > 0 => {
                        let (first, base) = (span(alike[0]).start, block.len());
                        block.starts.extend(alike.iter().map(|&it| base + span(it).start - first));
                        block.extend(&texts[first..span(alike[count - 1]).end]).ok()?;
                    }
                    (tag::TEXT, _) => return None,
                    (_, Room::Plain(out)) if count > 0 => out.put_all(alike)?,
                    (tag::MISSING, Room::Plain(out)) => out.put_missing(output.column.bytes())?,
                    (tag::MISSING, Room::Listed(block)) => block.push_missing_row().ok()?,
                    (tag::INTEGER, Room::Plain(out)) if usual.is_some() => {
                        out.put((i64::from_ne_bytes(words[row]) as f64).to_ne_bytes())?;
                    }
                    (tag::WRITTEN, _) => {
                        let cell = str::from_utf8(&texts[span(words[row])][4..]).ok()?;
                        syntax.read_written(cell, output)?;
                    }
                    _ => return None,
                }
                row += count.max(1);
            }
        }
        Some(())
    }
}

impl Drop for ParsedPiece {
    fn drop(&mut self) {
        BYTES.fetch_sub(self.block.len() as u64, Relaxed);
    }
}
