//! Finished fields as a source, for views that cannot run before the recipes do.

use std::any::Any;
use std::iter::zip;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::assemble::{Assembly, BlockRows, SampleIds};
use super::cached::held_view;
use super::input::{ViewInput, in_portions, plain_bytes};
use super::plan::Plan;
use super::recipe::{Feed, Recipe};
use crate::element::{Block, Column, Samples, Sizes, Slab, side_by_side};
use crate::error::{At, Result, error};
use crate::field::Form;
use crate::format::{Access, ChunkTable, SampleOrigin};
use crate::source::{Request, RowIndex, Source, all_or_nothing, blocks, or_faults, read_parts};

use crate::sync::{Threads, lock_uninherited, map_each};

/// A portion of so many bytes, such as a row group, repays huge pages and threads of its own.
const LARGE: usize = 16 << 20;

/// Where a field of a derived plan comes from. Each old field is in one of these at most.
pub(super) enum ComputedField {
    /// A field whose columns are passed on untouched. Its recipe is still to run.
    Stored(usize),
    /// The finished values of some fields, side by side. If there are several, all are plain and
    /// of the column's type.
    Made(Vec<usize>, Column),
}

/// What stays in memory where a derived plan fits its budget.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Results {
    /// The finished fields do, in place of what they are made from.
    Cached,
    /// What they are made from does, and they are made each time that they are read.
    Fleeting,
}

/// A column of a [`Computed`] source.
#[derive(Clone)]
struct ComputedColumn {
    /// The fields that it is made of, or none if it is the input's own.
    fields: Vec<usize>,
    /// The input's columns that it needs.
    places: Vec<usize>,
    has_stages: bool,
    is_random: bool,
}

struct Computed {
    plan: Plan,
    input: ViewInput,
    outputs: Vec<ComputedColumn>,
    columns: Vec<Column>,
    results: Results,
}

impl Plan {
    /// The same data, with no recipe left to run and every column in its field's own type.
    pub(super) fn computed(&self) -> Self {
        let fields = (0..self.fields.len()).map(|field| self.made(field, self.has_nulls(field)));
        self.derived(fields.collect(), Results::Fleeting)
    }

    /// One finished field, with or without room for `nulls`.
    pub(super) fn made(&self, field: usize, nulls: bool) -> ComputedField {
        let column = Column::native(&self.fields[field]).with_nulls(nulls);
        ComputedField::Made(
            vec![field],
            Column { is_wide_stack: self.is_wide_stack(field), ..column },
        )
    }

    /// The same data, with the recipe of one field run once and for all.
    pub(super) fn finished(&self, field: usize, nulls: bool) -> Self {
        let output =
            |at| if at == field { self.made(at, nulls) } else { ComputedField::Stored(at) };
        self.derived((0..self.fields.len()).map(output).collect(), Results::Cached)
    }

    /// A plan of these `fields`, each described as the first that it comes from.
    pub(super) fn derived(&self, fields: Vec<ComputedField>, mut results: Results) -> Self {
        let first = |field: &ComputedField| match field {
            ComputedField::Stored(field) => *field,
            ComputedField::Made(fields, _) => fields[0],
        };
        let mut plan = self.reordered(&Vec::from_iter(fields.iter().map(first)));
        // Until the new source is there, its own columns are numbered after those of the old one.
        let first_made = self.source.columns().len();
        for (at, (field, recipe)) in zip(&fields, &mut plan.recipes).enumerate() {
            let ComputedField::Made(fields, column) = field else { continue };
            recipe.feed = Feed::Column(first_made + at);
            recipe.column = *column;
            recipe.ops.clear();
            if fields.len() > 1 {
                recipe.wholes = Default::default();
            }
        }
        plan.prune_stages();
        let output = |number: usize| match number.checked_sub(first_made).map(|at| &fields[at]) {
            Some(ComputedField::Made(fields, _)) => self.made_column(fields.clone()),
            _ => ComputedColumn {
                fields: Vec::new(),
                places: vec![self.wiring().places[number]],
                has_stages: false,
                is_random: false,
            },
        };
        let outputs = Vec::from_iter(plan.numbers().into_iter().map(output));
        plan.lineage.has_random_source |= outputs.iter().any(|output| output.is_random);

        // A cache would give every epoch the draws of the first.
        if plan.lineage.has_random_source {
            results = Results::Fleeting;
        }
        let input = self.input();
        let source =
            Computed { plan: self.clone(), input, outputs, columns: plan.layout(), results };
        if results == Results::Fleeting {
            return plan.over(source);
        }
        let fused = source.fused();
        if fused.is_some() {
            plan.lineage.depth = plan.lineage.depth.saturating_sub(Self::HOLDING_DEPTH);
        }
        let source = fused.unwrap_or(source);
        let passed = Vec::from_iter(source.outputs.iter().map(|output| output.fields.is_empty()));
        plan.holding(Arc::new(source), passed)
    }

    fn made_column(&self, fields: Vec<usize>) -> ComputedColumn {
        let upstream = self.upstream(fields.iter().copied());
        ComputedColumn {
            fields,
            places: upstream
                .columns
                .iter()
                .map(|&(number, _)| self.wiring().places[number])
                .collect(),
            has_stages: !upstream.stages.is_empty(),
            is_random: upstream.stages.iter().any(|&stage| self.stages[stage].work.is_random()),
        }
    }

    /// Fails if a field is random, in the name of a `view` that would have to fix its draws.
    pub(crate) fn check_not_random(&self, view: &str) -> Result<()> {
        let Some(field) = (0..self.fields.len()).find(|&field| self.is_random(field)) else {
            return Ok(());
        };
        let name = &self.fields[field].name;
        let error = error!(
            Unsupported,
            "field {name:?} is changed at random, and {view} here would give every epoch the same \
             draws"
        );
        Err(error.hint("put the random `decode`, `augment` or `map_random` last"))
            .at(self.origin(field))
    }
}

impl Computed {
    /// This and the source under it as one, if each only converts columns that the other passes
    /// on. Categorizing a thousand columns then nests no deeper than one.
    fn fused(&self) -> Option<Self> {
        let below = (held_view(&*self.input.source)? as &dyn Any).downcast_ref::<Self>()?;
        if !self.plan.stages.is_empty() || !below.plan.stages.is_empty() {
            return None;
        }
        let mut plan = below.plan.clone();
        let mut fuse = |output: &ComputedColumn| {
            let column = self.input.numbers[output.places[0]];
            let field = match output.fields[..] {
                [] => return Some(below.outputs[column].clone()),
                [field] => field,
                _ => return None,
            };
            let place = below.stored(column)?;
            let feed = Feed::Column(below.input.numbers[place]);
            let at = plan.recipes.iter().position(|recipe| recipe.feed == feed)?;
            plan.fields[at] = self.plan.fields[field].clone();
            plan.recipes[at] = Recipe { feed, ..self.plan.recipes[field].clone() };
            Some(ComputedColumn { fields: vec![at], places: vec![place], ..*output })
        };
        let outputs = self.outputs.iter().map(&mut fuse).collect::<Option<_>>()?;
        Some(Self {
            plan,
            input: below.input.clone(),
            outputs,
            columns: self.columns.clone(),
            ..*self
        })
    }
    /// The input's columns that `columns` need, each once.
    fn places(&self, columns: &[usize]) -> Vec<usize> {
        let mut is_new = vec![true; self.input.numbers.len()];
        let all = columns.iter().flat_map(|&column| &self.outputs[column].places);
        all.copied().filter(|&place| std::mem::take(&mut is_new[place])).collect()
    }

    /// The input's column that a column is, unless it is made.
    fn stored(&self, column: usize) -> Option<usize> {
        let output = &self.outputs[column];
        output.fields.is_empty().then(|| output.places[0])
    }

    /// Serves a request whose stored rows fit in memory, in one read: a table that keeps its
    /// columns together is then parsed once.
    fn read_portion(&self, request: Request, out: &mut [Block]) -> Result<()> {
        let places = self.places(request.columns);
        let mut read = self.room_for(&places, request.rows());
        self.input.read(Request { columns: &places, ..request }, &mut read)?;
        let mut stored = blocks(self.input.numbers.len());
        zip(places, read).for_each(|(place, block)| stored[place] = block);

        let mut made = Vec::new();
        let mut made_blocks = Vec::new();
        for (&column, out) in zip(request.columns, &mut *out) {
            match self.stored(column) {
                Some(place) => out.append(&stored[place])?,
                None => {
                    made.push(column);
                    made_blocks.push(std::mem::take(out));
                }
            }
        }
        let outcome = self.make(&made, &stored, request, &mut made_blocks);
        let places =
            zip(request.columns, out).filter(|(column, _)| self.stored(**column).is_none());
        zip(places, made_blocks).for_each(|((_, out), block)| *out = block);
        outcome
    }

    /// A block for `rows` of each of these columns of the input.
    fn room_for(&self, places: &[usize], rows: usize) -> Vec<Block> {
        let (source, numbers) = self.input.resolve(places);
        let bytes = |column: &Column| if column.has_offsets { 0 } else { column.bytes() };
        let lens = numbers.iter().map(|&it| bytes(&source.columns()[it]).saturating_mul(rows));
        let is_large = lens.clone().fold(0, usize::saturating_add) >= LARGE;
        if !is_large || !source.current_access(&numbers).by_chunk {
            return blocks(places.len());
        }
        let mut slab = Slab::new(1, lens.clone());
        lens.map(|len| slab.block(len)).collect()
    }

    /// Makes `columns` from the `stored` rows of a request. They are made together, so that a
    /// stage with several outputs runs once.
    fn make(
        &self,
        columns: &[usize],
        stored: &[Block],
        request: Request,
        out: &mut [Block],
    ) -> Result<()> {
        let indices = Vec::from_iter(request.runs.iter().cloned().flatten());
        let layout = Vec::from_iter(columns.iter().map(|&column| self.columns[column]));
        let make = |rows: Range<usize>, out: &mut [Block]| {
            let ids = SampleIds::new(&indices[rows.clone()], request.draws);
            let stored = BlockRows { blocks: stored, rows };
            let mut assembly = Assembly::new(&self.plan, &stored, ids);
            zip(columns, out).try_for_each(|(&column, out)| {
                let fields = self.outputs[column].fields.iter();
                let fields = fields.map(|&field| assembly.unchecked_field(field, None));
                store(
                    &fields.collect::<Result<Vec<_>>>()?,
                    &self.columns[column],
                    ids.indices.len(),
                    out,
                )
            })
        };
        let widest = layout.iter().map(Column::bytes).fold(64, usize::max);
        let at_once = ((1 << 20) / widest).max(1);
        // A large stack is made on all cores. After any failure, the loop below finds the bad samples.
        if let [column] = &layout[..]
            && !column.has_offsets
            && !self.plan.has_stages()
            && indices.len() * column.bytes() >= LARGE
        {
            let make_all = |out: &mut [Block]| {
                let parts = out[0].grow(indices.len() * column.bytes())?;
                let parts = parts.chunks_mut(at_once * column.bytes()).map(Mutex::new);
                let parts = Vec::from_iter(parts.zip((0..).step_by(at_once)));
                let made = map_each(Threads::Cores, &parts, |(part, start)| {
                    let mut made = [Block::default()];
                    make(*start..indices.len().min(start + at_once), &mut made)?;
                    lock_uninherited(part).copy_from_slice(made[0].bytes());
                    Ok(())
                });
                made.into_iter().collect()
            };
            if all_or_nothing(out, make_all).is_ok() {
                return Ok(());
            }
        }
        for start in (0..indices.len()).step_by(at_once) {
            let rows = start..indices.len().min(start + at_once);
            if all_or_nothing(out, |out| make(rows.clone(), out)).is_ok() {
                continue;
            }
            // One by one, so that a bad sample fails no other.
            for row in rows {
                or_faults(&layout, 1, out, |out| make(row..row + 1, out))?;
            }
        }
        Ok(())
    }
}

/// Adds `count` samples of some fields to a block of one `column`.
fn store(fields: &[Samples], column: &Column, count: usize, out: &mut Block) -> Result<()> {
    if let [samples] = fields {
        return out.store(column, samples);
    }
    let parts = fields.iter().map(|it| it.encode(column.encoding)).collect::<Result<Vec<_>>>()?;
    side_by_side(&parts, count, out.grow(count * column.bytes())?);
    Ok(())
}

impl Source for Computed {
    fn len(&self) -> usize {
        self.input.len()
    }

    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn read(&self, request: Request, out: &mut [Block]) -> Result<()> {
        if request.columns.iter().all(|&column| self.stored(column).is_some()) {
            return self
                .input
                .read(Request { columns: &self.places(request.columns), ..request }, out);
        }
        if request.parts > 1 {
            return read_parts(self, request, out);
        }
        in_portions(self.plan.chunks(), request.runs, |runs| {
            self.read_portion(Request { runs, ..request }, out)
        })
    }

    fn chunks(&self, columns: &[usize], parts: usize, sizes: Sizes) -> ChunkTable {
        if columns.iter().all(|&column| self.stored(column).is_some()) {
            return self.input.chunks(&self.places(columns), parts, sizes);
        }
        // A made column either has a size of its own, or is some times as large as it was.
        let mut own = 0_u64;
        let mut growth = 1;
        for &at in columns.iter().filter(|&&at| self.stored(at).is_none()) {
            let field = self.outputs[at].fields[0];
            let recipe = &self.plan.recipes[field];
            let from = self.plan.root(recipe).1.column.counted(sizes);
            let to = self.columns[at].counted(sizes);
            let is_cached = self.results == Results::Cached;
            if let Some(stage) = self.plan.stage_of(recipe).filter(|_| self.plan.is_mapped(field)) {
                let ragged = if to.form == Form::Plain { 0 } else { stage.estimate.bytes };
                own = own.saturating_add(to.least_memory() + ragged);
            } else if to.form == Form::Plain && (is_cached || from.form != Form::Plain) {
                own = own.saturating_add(to.least_memory());
            } else {
                growth = growth.max(to.bytes().div_ceil(from.bytes().max(1)) as u64);
            }
        }
        let overlaps = columns.iter().any(|&at| self.columns[at].has_offsets);
        let plain = plain_bytes(&self.columns, columns, sizes).filter(|_| !overlaps);
        let bytes = |samples: usize, stored: u64| {
            let grown = if plain.is_some() { 0 } else { stored.saturating_mul(growth) };
            plain.unwrap_or(own).saturating_mul(samples as u64).saturating_add(grown)
        };
        self.input.chunks(&self.places(columns), 1, sizes).weighed(bytes).in_parts(parts)
    }

    fn row_index(&self, column: usize) -> Option<RowIndex> {
        self.input.row_index(self.stored(column)?)
    }

    fn lengths(&self, column: usize) -> Result<Option<Vec<usize>>> {
        self.stored(column).map_or(Ok(None), |place| self.input.lengths(place))
    }

    fn name_of(&self, column: usize, sample: usize) -> Option<SampleOrigin> {
        self.input.name_of(self.outputs[column].places[0], sample)
    }

    fn inputs(&self, columns: &[usize]) -> Vec<(&dyn Source, Vec<usize>)> {
        vec![self.input.resolve(&self.places(columns))]
    }

    fn own_access(&self, columns: &[usize]) -> Access {
        let outputs = || columns.iter().map(|&column| &self.outputs[column]);
        let has_stages = outputs().any(|output| output.has_stages);
        let is_random = outputs().any(|output| output.is_random);
        Access { has_stages, runs_user_code: has_stages, is_random, ..Access::default() }
    }
}
