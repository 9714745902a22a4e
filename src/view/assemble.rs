//! Makes a plan's fields from stored rows that have been read.

use std::ops::Range;

use super::op::FieldOp;
use super::plan::Plan;
use super::recipe::{Feed, Recipe};
use super::stage::Stage;
use crate::element::{Affine, Block, Column, ConvertError, Samples, Values};
use crate::error::{Error, Result};
use crate::field::{DType, Field, Form};
use crate::random::Key;

/// The fewest values in a sample for which normalising each by itself repays a call.
const WORTH_FUSING: usize = 256;

/// The stored rows of some samples.
pub(crate) trait StoredRows {
    /// Hands `read` the rows of the `column` at this `place` in the plan's [layout](Plan::layout),
    /// or fails with the fault of one. They are as [`Samples::decode`] takes them.
    fn read_rows(&self, place: usize, column: &Column, read: ReadRows) -> Result<()>;
}

pub(crate) type ReadRows<'a> = &'a mut dyn FnMut(&[&[u8]]) -> Result<()>;

/// Consecutive rows of a block for each column of a layout.
pub(crate) struct BlockRows<'a> {
    pub(crate) blocks: &'a [Block],
    pub(crate) rows: Range<usize>,
}

impl StoredRows for BlockRows<'_> {
    fn read_rows(&self, place: usize, column: &Column, read: ReadRows) -> Result<()> {
        let block = &self.blocks[place];
        match block.sequences(column, self.rows.clone()) {
            Some(rows) => read(&Vec::from_iter(rows)),
            None => read(&block.rows(column, self.rows.clone())?),
        }
    }
}

/// Which samples some rows are, for errors and for random draws.
#[derive(Clone, Copy)]
pub(crate) struct SampleIds<'a> {
    pub(crate) indices: &'a [usize],
    /// Each sample's position in its epoch, where a sample can come twice; otherwise empty.
    pub(crate) positions: &'a [usize],
    /// Stands for the seed and the epoch.
    pub(crate) draws: Key,
}

impl<'a> SampleIds<'a> {
    /// Samples that each come once.
    pub(crate) fn new(indices: &'a [usize], draws: Key) -> Self {
        Self { indices, positions: &[], draws }
    }

    /// What the sample at this `place` draws from.
    pub(super) fn draws_of(&self, place: usize) -> Key {
        self.positions.get(place).map_or(self.draws, |&position| self.draws.with(position as u64))
    }
}

/// The making of some samples' fields.
pub(crate) struct Assembly<'a> {
    pub(super) plan: &'a Plan,
    pub(super) rows: &'a dyn StoredRows,
    pub(super) ids: SampleIds<'a>,
    /// The outputs of each stage that has run. It is empty until one does.
    made: Vec<Option<Vec<Samples>>>,
}

impl<'a> Assembly<'a> {
    #[inline]
    pub(crate) fn new(plan: &'a Plan, rows: &'a dyn StoredRows, ids: SampleIds<'a>) -> Self {
        Self { plan, rows, ids, made: Vec::new() }
    }

    pub(crate) fn fields(mut self, fields: impl Iterator<Item = usize>) -> Result<Vec<Samples>> {
        fields.map(|field| self.field(field, None)).collect()
    }

    /// Makes a field, once. Any `room` is empty memory of its [type](Plan::gathered_dtype).
    pub(crate) fn field(&mut self, field: usize, room: Option<Values>) -> Result<Samples> {
        #[cfg(feature = "image")]
        if self.plan.has_stages() {
            self.check_aligned(field)?;
        }
        self.unchecked_field(field, room)
    }

    /// Makes a field without a look at any other, whose rows may not have been read.
    pub(super) fn unchecked_field(
        &mut self,
        field: usize,
        room: Option<Values>,
    ) -> Result<Samples> {
        self.make(&self.plan.fields[field], &self.plan.recipes[field], room)
    }

    pub(super) fn make(
        &mut self,
        field: &Field,
        recipe: &Recipe,
        room: Option<Values>,
    ) -> Result<Samples> {
        let plan = self.plan;
        let (affine, after_affine) = recipe.leading_affine();
        let (mut samples, ops) = match recipe.feed {
            Feed::Column(number) => {
                let room = room.unwrap_or_else(|| Values::new(recipe.gathered_dtype()));
                let mut samples = Samples::from(room);
                self.rows.read_rows(plan.wiring().places[number], &recipe.column, &mut |rows| {
                    let decoded = samples.decode(&recipe.column, rows, affine);
                    decoded.map_err(|failure| self.explain(failure, field, recipe, &samples))
                })?;
                match &recipe.ops[..] {
                    [FieldOp::Cast(_), after_cast @ ..] => (samples, after_cast),
                    _ => (samples, after_affine),
                }
            }
            Feed::Stage { stage, output } => {
                let can_fuse = plan.wiring().uses[stage] == [1]
                    && !recipe.column.has_offsets
                    && recipe.column.width >= WORTH_FUSING;
                let affine = affine.filter(|_| can_fuse);
                let samples = self.stage_output(stage, output, field, affine)?;
                (samples, if affine.is_some() { after_affine } else { &recipe.ops[..] })
            }
        };
        for op in ops {
            let applied = op.apply(&mut samples, plan.zero_limit());
            applied.map_err(|failure| self.explain(failure, field, recipe, &samples))?;
        }
        Ok(samples)
    }

    /// Runs a stage for a `field`, unless it has run, and gives one of its outputs.
    fn stage_output(
        &mut self,
        number: usize,
        output: usize,
        field: &Field,
        affine: Option<&Affine>,
    ) -> Result<Samples> {
        let plan = self.plan;
        let stage = &plan.stages[number];
        self.made.resize_with(plan.stages.len(), || None);
        if self.made[number].is_none() {
            let mut inputs = Vec::with_capacity(stage.inputs.len());
            for (field, recipe) in &stage.inputs {
                inputs.push(plan.input_field(field, self.make(field, recipe, None)?)?);
            }
            let indices = self.ids.indices;
            let draws =
                |place| plan.draws_of(stage, self.ids.draws_of(place)).with(indices[place] as u64);
            let outputs = stage.run(&inputs, indices.len(), draws, affine);
            let explain = |failure| self.explain_stage(failure, stage, field);
            self.made[number] = Some(outputs.map_err(explain)?);
        }
        let samples = &mut self.made[number].as_mut().expect("it has run")[output];
        if plan.wiring().uses[number][output] > 1 {
            return Ok(samples.clone());
        }
        Ok(std::mem::replace(samples, Values::new(DType::U8).into()))
    }

    #[cold]
    fn explain_stage(&self, failure: ConvertError, stage: &Stage, field: &Field) -> Error {
        let first = &stage.inputs[0].1;
        match failure {
            ConvertError::Sample { sample, error } => {
                let name = Some(field.name()).filter(|_| !stage.is_map());
                stage_failure(self.plan, first, name, self.ids.indices[sample], error)
            }
            failure => failure.within_sample(&field.name).at(first.origin.as_deref()),
        }
    }

    #[cold]
    fn explain(
        &self,
        failure: ConvertError,
        field: &Field,
        recipe: &Recipe,
        samples: &Samples,
    ) -> Error {
        let indices = self.ids.indices;
        if let ConvertError::Sample { sample, error } = failure {
            return stage_failure(self.plan, recipe, Some(&field.name), indices[sample], error);
        }
        let index = |position, len| indices[samples.sample_of(indices.len(), position, len)];
        failure.explain(&field.name, index).at(recipe.origin.as_deref())
    }
}

/// Names the sample at `index` in an error of work on it, and the file that `recipe` has it from.
pub(super) fn stage_failure(
    plan: &Plan,
    recipe: &Recipe,
    field: Option<&str>,
    index: usize,
    error: Error,
) -> Error {
    let error = match field {
        Some(name) => error.within(format_args!("field {name:?}, sample {index}")),
        None => error.within(format_args!("sample {index}")),
    };
    let (number, _) = plan.root(recipe);
    error
        .at(plan.source.name_of(number, index).map(|it| it.path).as_deref())
        .at(recipe.origin.as_deref())
}

impl Plan {
    /// Whether a field is its stored column and no more, so that it can be gathered as any type.
    pub(crate) fn is_bare(&self, field: usize) -> bool {
        let recipe = &self.recipes[field];
        recipe.is_stored() && !self.fields[field].is_sequence() && !recipe.column.encoding.nulls
    }

    /// If one gather of its rows makes a field, any normalisation that is a part of that.
    pub(crate) fn as_one_gather(&self, field: usize) -> Option<Option<&Affine>> {
        let Recipe { feed, column, ops, .. } = &self.recipes[field];
        let is_plain = matches!(feed, Feed::Column(_)) && column.form == Form::Plain;
        let is_fused = matches!(ops[..], [] | [FieldOp::Cast(_) | FieldOp::Normalize(_)]);
        let affine = self.recipes[field].leading_affine().0;
        (is_plain && is_fused && !column.encoding.nulls).then_some(affine)
    }

    /// Where the first column that a field is made from is in the [layout](Self::layout).
    #[inline]
    pub(crate) fn place_of(&self, field: usize) -> usize {
        self.wiring().places[self.root(&self.recipes[field]).0]
    }

    /// What fills up the shorter sequences of a field.
    pub(crate) fn padding(&self, field: usize) -> f64 {
        self.recipes[field].padding
    }

    /// The type that the stored rows of a field are gathered in. A stage's output has no rows.
    pub(crate) fn gathered_dtype(&self, field: usize) -> Option<DType> {
        let recipe = &self.recipes[field];
        recipe.number().map(|_| recipe.gathered_dtype())
    }

    /// How many samples to assemble at a time in a pass over the data.
    pub(crate) fn samples_per_pass(&self) -> usize {
        /// Per-sample work is cut into at least this many jobs, so that every core gets some.
        const LEAST_JOBS: usize = 64;

        let sizes = self.fields.iter().map(|field| (field.width() * field.dtype.size()) as u64);
        let made = sizes.fold(0, u64::saturating_add);
        let made = self.stages.iter().map(|stage| stage.estimate.bytes).fold(made, u64::max);
        let fitting = ((2 << 20) / made.max(self.chunks().sample_bytes()).max(64)) as usize;
        let most = if self.has_stages() { self.len().div_ceil(LEAST_JOBS) } else { usize::MAX };
        fitting.min(most).max(1)
    }
}
