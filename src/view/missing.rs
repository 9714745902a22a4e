//! Which fields can lack values, and the view that gives them one.

use super::fill;
use super::op::FieldOp;
use super::plan::Plan;
use crate::error::Result;
use crate::field::{Form, Meaning};
use crate::format::Access;

impl Plan {
    pub(crate) fn fill(&self, name: &str, value: f64) -> Result<Self> {
        self.edit_numbers(name, |field| {
            fill::element(value, field.dtype)?;
            if field.classes().is_some_and(|it| !(0.0..it.len() as f64).contains(&value)) {
                field.meaning = Meaning::Numbers;
            }
            Ok(Some(FieldOp::Fill(value.to_bits())))
        })
    }

    /// Whether single values of a finished field can be missing.
    pub(crate) fn has_nulls(&self, field: usize) -> bool {
        let recipe = &self.recipes[field];
        recipe.column.encoding.nulls && !recipe.ops.iter().any(|op| matches!(op, FieldOp::Fill(_)))
    }

    /// The stored fields that can hold a missing value or a NaN, if any can. Images are left as
    /// they are stored, since decoding makes neither, and fails on a sample that is missing.
    pub(crate) fn stored_that_may_be_missing(&self) -> Option<Self> {
        let mut plan = self.clone();
        for field in 0..self.fields.len() {
            if let Some(first) = self.decoding_stages(field).next() {
                (plan.fields[field], plan.recipes[field]) = first.inputs[0].clone();
            }
        }
        let may = |&at: &usize| {
            let Some(number) = plan.recipes[at].number() else { return false };
            // Files that are all listed need not be read to tell.
            let access = || self.source.access(&[number]);
            let is_file =
                || matches!(access(), Access { file_per_sample: true, lacks_files: false, .. });
            let is_ragged = plan.column(at).form != Form::Plain;
            plan.has_nulls(at) || plan.fields[at].dtype.is_float() || is_ragged && !is_file()
        };
        let fields = Vec::from_iter((0..plan.fields.len()).filter(may));
        (!fields.is_empty()).then(|| plan.reordered(&fields))
    }

    /// The outputs of maps that can hold a NaN, if any can. One that is random would have others
    /// in each epoch.
    pub(crate) fn mapped_that_may_be_missing(&self) -> Option<Self> {
        let may = |&at: &usize| {
            self.fields[at].dtype.is_float()
                && self.stage_of(&self.recipes[at]).is_some_and(|stage| stage.is_map())
                && !self.is_random(at)
        };
        let fields = Vec::from_iter((0..self.fields.len()).filter(may));
        (!fields.is_empty()).then(|| self.reordered(&fields))
    }

    /// Notes that nothing is missing, so that later views keep no room for missing values.
    pub(crate) fn complete(mut self) -> Self {
        for field in 0..self.fields.len() {
            if self.has_nulls(field) {
                self.recipes[field].ops.push(FieldOp::Fill(0.0_f64.to_bits()));
            }
        }
        self
    }
}
