//! How a field is made from a stored column.

use std::path::Path;
use std::sync::Arc;

use super::Step;
use crate::element::{Column, Samples, Values};
use crate::error::Result;
use crate::field::{DType, Field};

#[derive(Clone)]
pub(crate) struct Recipe {
    /// The source's number for the column.
    pub(super) number: usize,
    pub(super) column: Column,
    pub(super) steps: Vec<Step>,
    /// The file or folder that errors name.
    pub(super) origin: Option<Arc<Path>>,
}

impl Recipe {
    /// The type that rows are gathered in: the first step is fused with the gather if it can be.
    pub(super) fn gathered_dtype(&self) -> DType {
        match self.steps.first() {
            Some(Step::Cast(dtype)) => *dtype,
            Some(Step::Normalize(_)) => DType::F32,
            _ => self.column.encoding.dtype(),
        }
    }

    /// Makes `field` from the rows of the samples at `indices`. `out` is empty, and of the
    /// [`gathered_dtype`](Self::gathered_dtype); without steps it may be of any type.
    pub(super) fn run(
        &self,
        field: &Field,
        rows: &[&[u8]],
        indices: &[usize],
        out: Values,
        limit: u64,
    ) -> Result<Samples> {
        let (affine, rest) = match &self.steps[..] {
            [Step::Normalize(affine), rest @ ..] => (Some(affine), rest),
            [Step::Cast(_), rest @ ..] | rest => (None, rest),
        };
        let mut samples = Samples::from(out);
        let outcome = (samples.decode(&self.column, rows, affine))
            .and_then(|()| rest.iter().try_for_each(|step| step.apply(&mut samples, limit)));
        match outcome {
            Ok(()) => Ok(samples),
            Err(misfit) => {
                let sample =
                    |position, len| indices[samples.sample_of(indices.len(), position, len)];
                Err(misfit.explain(&field.name, sample).at(self.origin.as_deref()))
            }
        }
    }

    /// Whether the steps give the same values when each row is first cut into equal `parts`.
    pub(super) fn splits_into(&self, parts: usize) -> bool {
        let (width, parts) = (self.column.width, parts.max(1));
        width.is_multiple_of(parts)
            && self
                .steps
                .iter()
                .try_fold(width / parts, |width, step| step.output_width(width))
                .is_some()
    }
}
