//! Samples that are joined and picked, any number of times, as one source.
//!
//! Each `concat`, `slice` or `subset` adds a node to a [`tree`], in constant time. Orders and
//! checkpoints go by that tree, and reads by a flat [`route`] that is made from it at first use.

mod chunks;
mod route;
mod tree;

use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;

use self::chunks::Unit;
use self::route::{InputRun, RowRoute};
use self::tree::{Branch, Node, part_of, shifted};
use super::input::plain_bytes;
use super::plan::Plan;
use super::selection::Selection;
use crate::element::{Block, Column, Sizes};
use crate::error::Result;
use crate::format::by_piece;
use crate::format::{Access, ChunkTable, SampleOrigin};
use crate::source::{ListRead, Request, RowIndex, Source, fetch, merge, or_faults};
use crate::sync::{OnceLock, Threads, map_each};

struct Arranged {
    root: Arc<Node>,
    columns: Vec<Column>,
    /// The route is no part of the tree, since later views hold on to the tree.
    route: OnceLock<RowRoute>,
}

impl Plan {
    pub(super) fn picked(&self, picks: Selection) -> Self {
        self.with_wholes().over_tree(Node::picked(self.branch(), picks))
    }

    /// The first plan's recipes over the samples of all, which are stored alike.
    pub(super) fn end_to_end(plans: &[Self]) -> Self {
        plans[0].over_tree(Node::joined(plans.iter().map(Self::branch).collect()))
    }

    fn over_tree(&self, root: Arc<Node>) -> Self {
        let depth = root.leaf_depth + 1;
        let mut plan = self.over(Arranged::new(root, self.layout()));
        plan.lineage.depth = depth;
        plan
    }

    fn branch(&self) -> Branch {
        let node = match (&*self.source as &dyn Any).downcast_ref::<Arranged>() {
            Some(arranged) => Arc::clone(&arranged.root),
            None => Node::leaf(Arc::clone(&self.source), self.lineage.depth),
        };
        Branch { node, columns: self.numbers() }
    }
}

impl Arranged {
    fn new(root: Arc<Node>, columns: Vec<Column>) -> Self {
        Self { root, columns, route: OnceLock::new() }
    }

    fn route(&self) -> &RowRoute {
        self.route.get_or_init(|| RowRoute::new(&self.root, self.columns.len()))
    }

    /// Asks about each item. A shard may have to read its index to answer, so remote ones are
    /// asked at once. Pairs are not, as a chain of them would take a thread for each.
    fn ask<I: Sync, T: Send>(
        &self,
        columns: &[usize],
        items: &[I],
        ask: impl Fn(&I) -> T + Sync,
    ) -> Vec<T> {
        map_each(Threads::network_if(items.len() > 2 && self.access(columns).remote), items, ask)
    }

    /// The inputs that the runs of a route read, each once.
    fn run_inputs<'a>(
        runs: &'a [InputRun],
        columns: &[usize],
    ) -> Vec<(&'a dyn Source, Vec<usize>)> {
        let mut seen = HashSet::new();
        let inputs = runs.iter().map(|run| run.input.resolve(columns));
        inputs.filter(|(source, own)| seen.insert((address(*source), own.clone()))).collect()
    }
}

fn address(source: &dyn Source) -> u64 {
    std::ptr::from_ref(source).addr() as u64
}

/// Numbers that are equal for the same samples in the same columns. Each route makes its own
/// source of a tree, so such a source is known by that tree.
fn identity(source: &dyn Source, columns: &[usize]) -> Vec<u64> {
    let mut words = Vec::new();
    let mut leaves = vec![(source, columns.to_vec())];
    if (source as &dyn Any).is::<Arranged>() {
        source.selection(columns, &mut |word| words.push(word));
        leaves = source.inputs(columns);
    }
    for (leaf, columns) in leaves {
        words.push(address(leaf));
        words.extend(columns.iter().map(|&column| column as u64));
    }
    words
}

/// Reads a list that does not ascend, through a copy of bounded size.
fn read_scattered(
    source: &dyn Source,
    rows: impl Iterator<Item = usize>,
    request: Request,
    out: &mut [Block],
) -> Result<()> {
    let layout = request.layout(source);
    let bytes = layout.iter().map(Column::least_memory).fold(32, u64::saturating_add);
    let at_once = ((16 << 20) / bytes).max(1) as usize;
    let mut rows = rows.peekable();
    while rows.peek().is_some() {
        let rows = Vec::from_iter(rows.by_ref().take(at_once));
        let fetched = fetch(source, &rows, request)?;
        for ((fetched, column), out) in fetched.iter().zip(&layout).zip(&mut *out) {
            fetched.copy(column, 0..rows.len(), out)?;
        }
    }
    Ok(())
}

fn read_ascending(
    source: &dyn Source,
    rows: impl Iterator<Item = usize>,
    request: Request,
    out: &mut [Block],
) -> Result<()> {
    /// Bounds the list of runs.
    const AT_ONCE: usize = 1 << 20;

    let mut rows = rows.peekable();
    while rows.peek().is_some() {
        let runs = merge(rows.by_ref().take(AT_ONCE).map(|row| row..row + 1));
        source.read(Request { runs: &runs, ..request }, out)?;
    }
    Ok(())
}

impl InputRun {
    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        let first = self.samples.start * request.parts;
        let runs = Vec::from_iter(request.runs.iter().map(|run| shifted(run, first)));
        self.input.read(Request { runs: &runs, ..request }, out)
    }

    fn row_index(&self, column: usize) -> Option<RowIndex> {
        let first = self.samples.start;
        Some(match self.input.row_index(column)? {
            RowIndex::Strided { block, base, stride } => {
                RowIndex::Strided { base: (base + first * stride).min(block.len()), block, stride }
            }
            inner if first == 0 => inner,
            inner => RowIndex::Shifted { first, inner: Box::new(inner) },
        })
    }

    fn lengths(&self, column: usize) -> Result<Option<Vec<usize>>> {
        Ok(self.input.lengths(column)?.map(|all| all[self.samples.clone()].to_vec()))
    }
}

impl Source for Arranged {
    fn len(&self) -> usize {
        self.root.len
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        let parts = request.parts;
        match self.route() {
            RowRoute::Runs { pieces, .. } if pieces.len() == 1 => pieces[0].read(request, out),
            RowRoute::Runs { pieces, starts } => {
                let layout = request.layout(self);
                let piece_at = |row: usize| {
                    let piece = part_of(starts, row / parts);
                    (piece, starts[piece] * parts..starts[piece + 1] * parts)
                };
                by_piece(request.runs, piece_at, |piece, runs| {
                    let request = Request { runs, ..request };
                    or_faults(&layout, request.rows(), out, |out| pieces[piece].read(request, out))
                })
            }
            RowRoute::Listed { input, list, ascending, copies } => {
                // Rows in memory need no sorting. Only many repay the making of their index.
                if request.rows() >= 1024
                    && let Some(held) =
                        request.columns.iter().map(|&it| self.row_index(it)).collect()
                {
                    return RowIndex::copy_all(held, self, request, out);
                }
                let (source, columns) = input.resolve(request.columns);
                copies.read(Request { columns: &columns, ..request }, out, &|request, out| {
                    let rows = request.runs.iter().cloned().flatten();
                    let rows = rows.map(|row| list[row / parts] * parts + row % parts);
                    if *ascending {
                        read_ascending(source, rows, request, out)
                    } else {
                        read_scattered(source, rows, request, out)
                    }
                })
            }
        }
    }

    fn current_access(&self, columns: &[usize]) -> Access {
        let inputs = match self.route() {
            RowRoute::Runs { pieces, .. } => Self::run_inputs(pieces, columns),
            RowRoute::Listed { input, copies, .. } => {
                let (source, columns) = input.resolve(columns);
                vec![(source, copies.lacking(&columns))]
            }
        };
        let read = inputs.iter().filter(|(_, columns)| !columns.is_empty());
        read.map(|(input, columns)| input.current_access(columns))
            .fold(Access::default(), Access::and)
    }

    fn lists<'a>(&'a self, columns: &[usize], found: &mut Vec<ListRead<'a>>) {
        match self.route() {
            RowRoute::Runs { pieces, .. } => {
                let inputs = Self::run_inputs(pieces, columns);
                inputs.into_iter().for_each(|(input, columns)| input.lists(&columns, found));
            }
            RowRoute::Listed { input, list, ascending, copies } => {
                copies.forget_failures();
                let columns = copies.lacking(&input.resolve(columns).1);
                if columns.is_empty() {
                    return;
                }
                let source = &input.source;
                source.lists(&columns, found);
                let identity = identity(&**source, &columns);
                found.push(ListRead {
                    source,
                    columns,
                    list,
                    is_ascending: *ascending,
                    identity,
                    copies,
                });
            }
        }
    }

    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable {
        let sample_bytes = plain_bytes(&self.columns, columns, sizes);
        let mut units = vec![Unit { parts, sample_bytes }];
        if self.root.has_list && parts != 1 {
            units.insert(0, Unit { parts: 1, sample_bytes });
        }
        let leaves = self.ask(columns, &self.inputs(columns), |(leaf, columns)| {
            units.iter().map(|unit| leaf.chunks(columns, unit.parts, sizes)).collect()
        });
        chunks::table(&self.root, &units, leaves)
    }

    fn footprint(&self, columns: &[usize], sizes: Sizes) -> u64 {
        let leaves = self.inputs(columns);
        let each = self.ask(columns, &leaves, |(leaf, columns)| leaf.footprint(columns, sizes));
        each.into_iter().fold(0, u64::saturating_add)
    }

    fn row_index(&self, column: usize) -> Option<RowIndex> {
        match self.route() {
            RowRoute::Runs { pieces, .. } if pieces.len() == 1 => pieces[0].row_index(column),
            RowRoute::Runs { pieces, starts } => {
                let row_indexes = starts.iter().zip(pieces);
                let row_indexes =
                    row_indexes.map(|(&start, piece)| Some((start, piece.row_index(column)?)));
                row_indexes.collect::<Option<_>>().map(RowIndex::Joined)
            }
            RowRoute::Listed { input, list, .. } => {
                let inner = Box::new(input.row_index(column)?);
                Some(RowIndex::Picked { picks: Arc::clone(list), inner })
            }
        }
    }

    fn lengths(&self, column: usize) -> Result<Option<Vec<usize>>> {
        match self.route() {
            RowRoute::Runs { pieces, .. } => {
                let each = self.ask(&[column], pieces, |piece| piece.lengths(column)).into_iter();
                Ok(each.collect::<Result<Option<Vec<_>>>>()?.map(|each| each.concat()))
            }
            RowRoute::Listed { input, list, .. } => {
                Ok(input.lengths(column)?.map(|all| list.iter().map(|&at| all[at]).collect()))
            }
        }
    }

    fn name_of(&self, column: usize, sample: usize) -> Option<SampleOrigin> {
        match self.route() {
            RowRoute::Runs { pieces, starts } => {
                let at = part_of(starts, sample);
                let InputRun { input, samples } = &pieces[at];
                input.name_of(column, samples.start + (sample - starts[at]))
            }
            RowRoute::Listed { input, list, .. } => input.name_of(column, list[sample]),
        }
    }

    fn inputs(&self, columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        self.root.leaves(columns)
    }

    fn selection(&self, columns: &[usize], each: &mut dyn FnMut(u64)) {
        self.root.selection(columns, each);
    }
}
