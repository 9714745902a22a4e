//! Views that take a field of images or sounds through per-sample work.

use std::sync::Arc;
use std::time::Duration;

use super::plan::Plan;
use super::recipe::Recipe;
use super::stage::{Estimate, PerSample, Stage, WorkKind};
use crate::error::{Result, error};
use crate::field::{DType, Field};

impl Plan {
    /// Adds `work` of this crate's own on the fields at `inputs`. Each of its `outputs` replaces the
    /// field of its name, or else comes last.
    pub(crate) fn with_work(
        &self,
        inputs: &[usize],
        outputs: Vec<Field>,
        work: Arc<dyn PerSample>,
    ) -> Self {
        // The length of a recording is not known yet, and is seldom less than this.
        let steps = |it: &Field| {
            if it.is_sequence() && work.kind() == WorkKind::Sound {
                (1 << 16) / it.width()
            } else {
                1
            }
        };
        let bytes =
            outputs.iter().map(|it| (steps(it).max(1) * it.width() * it.dtype.size()) as u64).sum();
        self.with_stage(
            inputs,
            outputs,
            work,
            0,
            Estimate { time: Duration::from_nanos(4 * bytes), bytes },
        )
    }

    /// Puts the `views` that `work` makes of the first of the `inputs` in the place of that field.
    #[cfg(any(feature = "audio", feature = "image"))]
    pub(crate) fn with_decoded(
        &self,
        inputs: &[usize],
        views: Vec<Field>,
        work: Arc<dyn PerSample>,
    ) -> Result<Self> {
        let at = inputs[0];
        let mut names = Vec::from_iter(self.fields.iter().map(|field| field.name.clone()));
        names.splice(at..=at, views.iter().map(|view| view.name.clone()));
        crate::field::check_distinct(names.iter().map(String::as_str))?;

        let plan = self.with_work(inputs, views, work);
        let mut plan = plan.reordered(&plan.positions(&names)?);
        plan.separate_last_stage(at);
        Ok(plan)
    }

    /// The stage that has decoded or augmented what a recipe starts from, if one has.
    pub(super) fn decoding_stage(&self, recipe: &Recipe) -> Option<&Stage> {
        self.stage_of(recipe).filter(|stage| !stage.is_map())
    }

    /// The recipes that a field has gone through, from the first to the field's own.
    /// A [decoding stage](Self::decoding_stage) comes before each but the first.
    pub(super) fn decoding_history(&self, field: usize) -> Vec<&Recipe> {
        let before = |recipe: &&Recipe| Some(&self.decoding_stage(recipe)?.inputs[0].1);
        let mut history = Vec::from_iter(std::iter::successors(Some(&self.recipes[field]), before));
        history.reverse();
        history
    }

    /// The decoding stages of a field, in the order in which they run.
    pub(super) fn decoding_stages(&self, field: usize) -> impl Iterator<Item = &Stage> {
        self.decoding_history(field).into_iter().filter_map(|recipe| self.decoding_stage(recipe))
    }

    /// Whether one of a field's decoding stages is of this `kind`.
    pub(crate) fn has_work(&self, field: usize, kind: WorkKind) -> bool {
        self.decoding_stages(field).any(|stage| stage.work.kind() == kind)
    }

    /// Fails if the field holds decoded pixels, and the figures are for pixels from 0 to 1.
    pub(crate) fn check_pixel_units(&self, name: &str, means: &[f32], stds: &[f32]) -> Result<()> {
        let at = self.position(name)?;
        let has_pixels = self.fields[at].dtype == DType::U8 && self.has_work(at, WorkKind::Image);
        let are_fractions =
            |figures: &[f32]| !figures.is_empty() && figures.iter().all(|&it| 0.0 < it && it < 1.0);
        if !(has_pixels && are_fractions(means) && are_fractions(stds)) {
            return Ok(());
        }
        Err(error!(
            Invalid,
            "field {name:?} has pixels from 0 to 255, but the means {means:?} and the deviations \
             {stds:?} are for pixels from 0 to 1; put `.normalize({name:?}, 0.0, 255.0)?` first, \
             or `.cast({name:?}, DType::F32)?` if the pixels really are that small"
        ))
    }
}
