//! The view that decodes sound.

use std::any::Any;
use std::sync::Arc;

use super::Dataset;
use super::decode::{Decode, sealed};
use crate::audio::{Audio, SoundPipeline};
use crate::error::{Result, ensure};
use crate::field::DType;
use crate::random::Key;
use crate::view::{Output, PerSample, Sample, WorkKind};

impl Decode for Audio {}

impl sealed::MakesView for Audio {
    fn view_of(self, files: &Dataset, name: &str) -> Result<Dataset> {
        let field = files.field(name)?;
        let is_files = field.is_sequence() && !field.is_text() && field.dtype == DType::U8;
        ensure!(is_files, Mismatch, "expected the bytes of sound files, found {field}");
        let pipeline = SoundPipeline::new(self)?;
        let outputs = vec![pipeline.output(name)];
        files.view(files.plan.with_decoded(
            &[files.plan.position(name)?],
            outputs,
            Arc::new(pipeline),
        ))
    }
}

impl PerSample for SoundPipeline {
    fn run(&self, sample: &Sample, out: &mut Output, draws: Key) -> Result<()> {
        out.floats(0, &self.run(sample.stored(0)?, draws)?);
        Ok(())
    }

    fn steps(&self, sample: &Sample) -> Option<Result<usize>> {
        Some(sample.stored(0).and_then(|file| self.steps(file)))
    }

    fn is_random(&self) -> bool {
        self.is_random()
    }

    fn kind(&self) -> WorkKind {
        WorkKind::Sound
    }

    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}
