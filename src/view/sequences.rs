//! Views of a sequence field that leave the samples as they are.

use super::fill;
use super::op::FieldOp;
use super::plan::Plan;
use super::stage::{Output, PerSample, Sample, WorkKind};

use crate::error::{At, Result, ensure, error};
use crate::field::{DType, Field, Form};
use crate::random::Key;
use std::any::Any;
use std::sync::Arc;

impl Plan {
    pub(crate) fn pad(&self, name: &str, value: f64) -> Result<Self> {
        let at = self.position(name)?;
        let is_image = self
            .decoding_stage(&self.recipes[at])
            .is_some_and(|it| it.work.kind() != WorkKind::Sound);
        if is_image && !self.fields[at].is_sequence() {
            let error = error!(
                Mismatch,
                "field {name:?} has been through its image operations, which do the padding; add \
                 `.fill({value})` to its `Image` in place of `pad`"
            );
            return Err(error.at(self.origin(at)));
        }
        self.sequence(name)?;
        let mut plan = self.edit(name, |field| fill::element(value, field.dtype).map(|_| None))?;
        plan.recipes[at].padding = value;
        Ok(plan)
    }

    pub(crate) fn truncate(&self, name: &str, longest: usize) -> Result<Self> {
        self.sequence(name)?;
        self.edit(name, |field| {
            ensure!(longest > 0, Invalid, "found a longest length of 0, expected at least 1");
            Ok(Some(FieldOp::Truncate { longest, text: field.is_text() }))
        })
    }

    /// The position of a sequence field.
    pub(crate) fn sequence(&self, name: &str) -> Result<usize> {
        let at = self.position(name)?;
        match &self.fields[at] {
            field if field.is_sequence() => Ok(at),
            field => Err(error!(
                Mismatch,
                "found {field}, whose samples have one shape; expected a sequence"
            ))
            .at(self.origin(at)),
        }
    }

    /// The steps in each sample of a sequence field, if they are known without reading it.
    pub(crate) fn indexed_lengths(&self, field: usize) -> Result<Option<Vec<usize>>> {
        let recipe = &self.recipes[field];
        let mut most = usize::MAX;
        for op in &recipe.ops {
            match *op {
                FieldOp::Truncate { text: true, .. } => return Ok(None),
                FieldOp::Truncate { longest, .. } => most = most.min(longest),
                _ => {}
            }
        }
        let Some(number) = recipe.number() else { return Ok(None) };
        let column = &self.source.columns()[number];
        let held = self.source.row_index(number).filter(|it| it.has_no_faults());
        let mut lengths = match held.filter(|_| column.form != Form::Plain) {
            Some(rows) => Some(rows.lengths(column, self.len())),
            None => self.source.lengths(number)?,
        };
        lengths.iter_mut().flatten().for_each(|length| *length = most.min(*length));
        Ok(lengths)
    }

    /// A plan whose one field is the steps in each sample of a sequence field, if its stage can tell them without running.
    pub(crate) fn measured(&self, field: usize) -> Option<Self> {
        let recipe = &self.recipes[field];
        let stage = self.stage_of(recipe).filter(|it| it.work.kind() == WorkKind::Sound)?;
        let limit = |op: &FieldOp| {
            if let FieldOp::Truncate { longest, .. } = op { Some(*longest) } else { None }
        };
        let most = recipe.ops.iter().filter_map(limit).min().unwrap_or(usize::MAX);
        let mut files = self.clone();
        (files.fields[field], files.recipes[field]) = stage.inputs[0].clone();
        let name = self.fields[field].name();
        files.fields[field].name = name.to_owned();
        let work = StepCounter { work: Arc::clone(&stage.work), name: name.to_owned(), most };
        Some(files.reordered(&[field]).with_work(
            &[0],
            vec![Field::new(name, DType::U64, [])],
            Arc::new(work),
        ))
    }
}

/// Gives the length of what other `work` would make, up to `most`.
struct StepCounter {
    work: Arc<dyn PerSample>,
    name: String,
    most: usize,
}

impl PerSample for StepCounter {
    fn run(&self, sample: &Sample, out: &mut Output, _: Key) -> Result<()> {
        let steps = self.work.steps(sample).expect("the work knows its lengths")?;
        out.value(&self.name, steps.min(self.most) as u64);
        Ok(())
    }

    fn is_random(&self) -> bool {
        false
    }

    fn kind(&self) -> WorkKind {
        WorkKind::Sound
    }

    fn is_same(&self, _: &dyn Any) -> bool {
        false
    }
}
