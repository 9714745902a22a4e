//! Checks, sample by sample, that a mask comes out lying on its image.

use std::any::Any;
use std::path::{Path, PathBuf};

use super::assemble::Assembly;
use super::plan::Plan;
use super::recipe::{Feed, Recipe};
use super::stage::Stage;
use crate::error::Result;
use crate::format::picture::Frame;
use crate::image::{Image, Pipeline, Placement, Views};

impl Assembly<'_> {
    /// Fails if `field` is a mask, and in one of the samples it lies on none of the images beside it.
    pub(super) fn check_aligned(&self, field: usize) -> Result<()> {
        let plan = self.plan;
        let pipelines = plan.pipelines(field);
        if pipelines.is_empty() || !plan.is_mask(field) {
            return Ok(());
        }
        // A field that is decoded together with its image is checked as that is done.
        let has_lead = plan
            .decoding_stages(field)
            .all(|stage| stage.views().is_some_and(|it| it.lead.is_some()));
        if has_lead && (0..plan.fields.len()).all(|other| plan.decoding_stages(other).count() <= 1)
        {
            return Ok(());
        }
        let mut images = Vec::new();
        for image in 0..plan.fields.len() {
            if !plan.pipelines(image).is_empty() && !plan.is_mask(image) {
                images.push((image, plan.pipelines(image), self.frames(image)?));
            }
        }
        if images.is_empty() {
            return Ok(());
        }
        for (at, (&index, frame)) in self.ids.indices.iter().zip(self.frames(field)?).enumerate() {
            // A file with no frame fails by itself, with a better message.
            let Some(frame) = frame else { continue };
            let mask = Placement { frame, pipelines: &pipelines };
            let faults = images.iter().map(|(image, pipelines, frames)| {
                let placement = Placement { frame: frames[at]?, pipelines };
                mask.check_lies_on(&placement).err().map(|error| (*image, error))
            });
            let faults = faults.collect::<Option<Vec<_>>>();
            if let Some((image, error)) = faults.into_iter().flatten().next() {
                let mask_name = &plan.fields[field].name;
                let image_name = &plan.fields[image].name;
                let file = plan.file_of(image, index).map(|it| format!(" ({})", it.display()));
                let error = error.within(format_args!(
                    "field {mask_name:?}, sample {index} does not line up with {image_name:?}{}",
                    file.unwrap_or_default()
                ));
                return Err(error.at(plan.file_of(field, index).as_deref()));
            }
        }
        Ok(())
    }

    /// The frame of each sample's image in a field, where it has one.
    fn frames(&self, field: usize) -> Result<Vec<Option<Frame>>> {
        let plan = self.plan;
        let count = self.ids.indices.len();
        if let Some(frame) = plan.pipelines(field)[0].frame_of_arrays() {
            return Ok(vec![Some(frame); count]);
        }
        // The files may be a map's output, which has no rows.
        let mut rows = Assembly::new(plan, self.rows, self.ids);
        let first = plan.decoding_stages(field).next().expect("it has a pipeline");
        let (files, recipe) =
            &first.inputs[usize::from(first.views().is_some_and(Views::turns_with_lead))];
        let files = rows.make(files, recipe, None)?;
        Ok(files.byte_runs().map(Frame::of_file).collect())
    }
}

impl Stage {
    pub(super) fn views(&self) -> Option<&Views> {
        (&*self.work as &dyn Any).downcast_ref()
    }
}

impl Plan {
    fn is_mask(&self, field: usize) -> bool {
        self.pipelines(field).iter().any(|pipeline| pipeline.is_mask())
            || Image::names_a_mask(&self.fields[field].name)
    }

    fn pipelines(&self, field: usize) -> Vec<&Pipeline> {
        let pipeline = |recipe: &Recipe| {
            let Feed::Stage { output, .. } = recipe.feed else { return None };
            self.decoding_stage(recipe)?.views()?.pipelines.get(output)
        };
        self.decoding_history(field).into_iter().filter_map(pipeline).collect()
    }

    fn file_of(&self, field: usize, index: usize) -> Option<PathBuf> {
        let own = self.sample_origin(field, index);
        own.map(|it| it.path).or_else(|| self.origin(field).map(Path::to_owned))
    }
}
