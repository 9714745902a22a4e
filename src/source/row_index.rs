//! Finds the rows of a column that is in memory, through any views, without copying them.

use std::ops::Range;
use std::sync::Arc;

use super::{Request, Source, blocks, merge};
use crate::element::{Block, Column, lookahead, pick_all_rows, pick_rows, with_scratch};
use crate::error::Result;
use crate::field::Form;

#[derive(Clone)]
pub(crate) enum RowIndex {
    /// Row `i` starts at `base + i * stride`.
    Strided { block: Arc<Block>, base: usize, stride: usize },
    /// The block lists where its rows start.
    Listed(Arc<Block>),
    /// Row `i` is the inner row index's `picks[i]`.
    Picked { picks: Arc<Vec<usize>>, inner: Box<RowIndex> },
    /// Row `i` is the inner row index's `first + i`.
    Shifted { first: usize, inner: Box<RowIndex> },
    /// Each inner row is `parts` rows of `bytes`.
    Split { parts: usize, bytes: usize, inner: Box<RowIndex> },
    /// Grids end to end, each with its first row's number.
    Joined(Vec<(usize, RowIndex)>),
}

impl RowIndex {
    /// The rows that reading `column` has put in `block`.
    pub(crate) fn new(block: Arc<Block>, column: &Column) -> Self {
        if column.has_offsets {
            Self::Listed(block)
        } else {
            Self::Strided { block, base: 0, stride: column.bytes() }
        }
    }

    /// The row index of each block, which holds that column of `layout`.
    pub(crate) fn of_blocks(blocks: Vec<Block>, layout: &[Column]) -> Vec<Self> {
        blocks.into_iter().zip(layout).map(|(block, it)| Self::new(Arc::new(block), it)).collect()
    }

    /// This row index of `column`, with each row as `parts` rows.
    pub(crate) fn split(self, column: &Column, parts: usize) -> Self {
        let bytes = column.split(parts).bytes();
        match self {
            _ if parts <= 1 => self,
            Self::Strided { block, base, stride } if stride == column.bytes() => {
                Self::Strided { block, base, stride: bytes }
            }
            _ => Self::Split { parts, bytes, inner: Box::new(self) },
        }
    }

    /// The block that holds a row, and where the row starts.
    pub(crate) fn locate(&self, row: usize) -> (&Block, usize) {
        match self {
            Self::Strided { block, base, stride } => (block, base + row * stride),
            Self::Listed(block) => (block, block.starts[row]),
            Self::Picked { picks, inner } => inner.locate(picks[row]),
            Self::Shifted { first, inner } => inner.locate(first + row),
            Self::Split { parts, bytes, inner } => {
                let (block, start) = inner.locate(row / parts);
                (block, start + row % parts * bytes)
            }
            Self::Joined(row_indexes) => {
                let (first, row_index) =
                    &row_indexes[row_indexes.partition_point(|(first, _)| *first <= row) - 1];
                row_index.locate(row - first)
            }
        }
    }

    /// A row of `column`, or the fault that stands in for it.
    #[inline(always)]
    pub(crate) fn row(&self, column: &Column, row: usize) -> Result<&[u8]> {
        let (block, start) = match self {
            Self::Strided { block, base, stride } => (&**block, base + row * stride),
            _ => self.locate(row),
        };
        block.row(column, start)
    }

    /// The empty start of a row, which is enough to prefetch it.
    pub(crate) fn start(&self, row: usize) -> &[u8] {
        let (block, start) = self.locate(row);
        &block.bytes()[start..start]
    }

    /// The steps in each of the first `count` rows of a sequence `column`.
    pub(crate) fn lengths(&self, column: &Column, count: usize) -> Vec<usize> {
        if let Self::Listed(block) = self
            && let Some(rows) = block.sequences(column, 0..count)
        {
            return rows.map(Column::steps).collect();
        }
        (0..count).map(|row| self.row(column, row).map_or(0, Column::steps)).collect()
    }

    /// Whether every row could be read.
    pub(crate) fn has_no_faults(&self) -> bool {
        match self {
            Self::Strided { block, .. } | Self::Listed(block) => block.has_no_faults(),
            Self::Picked { inner, .. }
            | Self::Shifted { inner, .. }
            | Self::Split { inner, .. } => inner.has_no_faults(),
            Self::Joined(row_indexes) => {
                row_indexes.iter().all(|(_, row_index)| row_index.has_no_faults())
            }
        }
    }

    /// Hands `gather` the bytes of the first `count` of `all` these rows, or fails with the fault
    /// of one. The others are wanted soon, and are there to be prefetched.
    pub(crate) fn with_rows<T>(
        &self,
        column: &Column,
        all: &[usize],
        count: usize,
        gather: impl FnOnce(&[&[u8]]) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Strided { block, base, stride } if block.has_no_faults() => {
                let bytes = &block.bytes()[*base..];
                let len = column.bytes();
                if column.is_narrow() {
                    return with_scratch(count * len, |rows| {
                        pick_rows(bytes, (*stride, len), all, count, rows);
                        gather(&[rows])
                    });
                }
                let upcoming = all[count..].iter().take(lookahead(len));
                let mut rows = Vec::with_capacity(count + upcoming.len());
                rows.extend(
                    all[..count].iter().map(|row| &bytes[row * stride..row * stride + len]),
                );
                rows.extend(upcoming.map(|row| &bytes[row * stride..row * stride]));
                gather(&rows)
            }
            Self::Picked { picks, inner } => {
                let wanted = all.iter().take(count + lookahead(column.bytes()));
                inner.with_rows(
                    column,
                    &Vec::from_iter(wanted.map(|&row| picks[row])),
                    count,
                    gather,
                )
            }
            _ => {
                let upcoming = all[count..].iter().take(lookahead(column.bytes()));
                let mut rows = Vec::with_capacity(count + upcoming.len());
                for &row in &all[..count] {
                    rows.push(self.row(column, row)?);
                }
                if column.is_narrow() {
                    return gather(&[&rows.concat()]);
                }
                // A sequence's row is never empty.
                let upcoming = upcoming.filter(|_| column.form == Form::Plain);
                rows.extend(upcoming.map(|&row| self.start(row)));
                gather(&rows)
            }
        }
    }

    /// Serves a request to `source` from the row indexes of the columns requested.
    pub(crate) fn copy_all(
        row_indexes: Vec<Self>,
        source: &dyn Source,
        request: Request,
        out: &mut [Block],
    ) -> Result<()> {
        for ((row_index, &column), out) in row_indexes.into_iter().zip(request.columns).zip(out) {
            let column = &source.columns()[column];
            let row_index = row_index.split(column, request.parts);
            let column = column.split(request.parts);
            request.runs.iter().try_for_each(|run| row_index.copy(&column, run.clone(), out))?;
        }
        Ok(())
    }

    /// Adds rows to `out`, with their faults.
    pub(crate) fn copy(&self, column: &Column, rows: Range<usize>, out: &mut Block) -> Result<()> {
        match self {
            Self::Strided { block, base, stride }
                if *stride == column.bytes() && !column.has_offsets =>
            {
                out.share(block, base + rows.start * stride..base + rows.end * stride)
            }
            Self::Listed(block) if rows.len() > 1 && block.has_no_faults() => {
                let starts = &block.starts[rows.clone()];
                if column.form != Form::Sequence || !starts.is_sorted() {
                    return self.copy_each(column, rows, out);
                }
                let (first, last, base) = (starts[0], starts[starts.len() - 1], out.len());
                out.starts.extend(starts.iter().map(|start| base + (start - first)));
                out.share(block, first..last + column.row(&block.bytes()[last..]).len())
            }
            Self::Picked { picks, inner } if column.is_narrow() && inner.has_no_faults() => {
                let (picks, len) = (&picks[rows], column.bytes());
                if let Self::Strided { block, base, stride } = &**inner {
                    let rows = out.grow(picks.len() * len)?;
                    pick_all_rows(&block.bytes()[*base..], (*stride, len), picks, rows);
                    return Ok(());
                }
                inner.with_rows(column, picks, picks.len(), |rows| {
                    rows.iter().try_for_each(|row| out.extend(row))
                })
            }
            _ => self.copy_each(column, rows, out),
        }
    }

    /// Rows that lie end to end are copied as one.
    fn copy_each(&self, column: &Column, rows: Range<usize>, out: &mut Block) -> Result<()> {
        let mut pending: Option<(&Block, Range<usize>)> = None;
        let mut len = out.len();
        for (block, start) in rows.map(|row| self.locate(row)) {
            let end = start + column.row(&block.bytes()[start..]).len();
            if column.has_offsets {
                out.starts.push(len);
            }
            len += end - start;
            match &mut pending {
                Some((last, bytes)) if std::ptr::eq(*last, block) && bytes.end == start => {
                    bytes.end = end;
                }
                _ => {
                    let earlier = pending.replace((block, start..end));
                    earlier.map_or(Ok(()), |(block, bytes)| out.copy(block, bytes))?;
                }
            }
        }
        pending.map_or(Ok(()), |(block, bytes)| out.copy(block, bytes))
    }
}

/// Reads `rows`, in any order and with repeats, each once. Row `i` of each row index is `rows[i]`.
/// They take the place of the runs of `request`.
pub(crate) fn fetch(
    source: &dyn Source,
    rows: &[usize],
    request: Request,
) -> Result<Vec<RowIndex>> {
    let mut sorted = rows.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let request = Request { runs: &merge(sorted.iter().map(|&row| row..row + 1)), ..request };
    let mut out = blocks(request.columns.len());
    if !rows.is_empty() {
        source.read(request, &mut out)?;
    }
    let picks =
        Arc::new(Vec::from_iter(rows.iter().map(|row| sorted.partition_point(|it| it < row))));
    let picked =
        |row_index| RowIndex::Picked { picks: Arc::clone(&picks), inner: Box::new(row_index) };
    Ok(RowIndex::of_blocks(out, &request.layout(source)).into_iter().map(picked).collect())
}
