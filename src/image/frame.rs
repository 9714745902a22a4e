//! Whether the size, the orientation and the operations of a mask keep it on its image.

use super::geometry::Size;
use super::op::ImageOp;
use super::pipeline::Pipeline;
use crate::error::{Result, error};
use crate::format::picture::{Frame, Orientation};

/// One image, and all that is done to it.
pub(crate) struct Placement<'a> {
    pub(crate) frame: Frame,
    pub(crate) pipelines: &'a [&'a Pipeline],
}

impl Placement<'_> {
    /// Fails if this mask would not, or might not, lie on `image`. No random draw has a say, so a
    /// sample that passes once passes in every epoch.
    pub(crate) fn check_lies_on(&self, image: &Placement) -> Result<()> {
        let [height, width] = self.upright_size();
        let [high, wide] = image.upright_size();
        let sizes = || {
            format!(
                "the mask is {height} high and {width} wide, and the image {high} high and {wide} \
                 wide"
            )
        };

        if !self.draws_like(image) {
            let error = error!(Mismatch, "the mask and the image take different random operations");
            return Err(error.hint("give both `Image`s the same crops and flips, in one order"));
        }

        let is_settled = self.ignores_exif() || image.ignores_exif();
        let turned = match (self.is_turned(), image.is_turned()) {
            (true, false) if !is_settled => Some(("mask", self)),
            (false, true) if !is_settled => Some(("image", image)),
            _ => None,
        };
        if let Some((which, turned)) = turned {
            // Only a quarter turn of an oblong shows which way up the mask was drawn.
            let is_upright = turned.orientation().transposed
                && height != width
                && height.cmp(&width) == high.cmp(&wide);
            if !is_upright {
                let error = error!(Mismatch, "EXIF data turns only the {which}; {}", sizes());
                return Err(error.hint(
                    "if the two match as they are stored, add `.ignore_exif()` to both `Image`s; \
                     if they match once turned, add it only to the one that is not turned",
                ));
            }
        }

        if [height, width] != [high, wide]
            && let Some((crop, size)) = self.first_crop()
            && let Some((image_crop, image_size)) = image.first_crop()
            && crop.cuts_like(&image_crop)
            && size != image_size
        {
            let error = error!(Mismatch, "{}, so one crop keeps different parts of them", sizes());
            return Err(error.hint(
                "if they show the same scene, begin both `Image`s with one \
                 `.resize_exact(height, width)`",
            ));
        }
        Ok(())
    }

    fn draws_like(&self, other: &Placement) -> bool {
        let ours = self.random_steps();
        let theirs = other.random_steps();
        ours.len() == theirs.len()
            && ours.iter().zip(&theirs).all(|(a, b)| a.0 == b.0 && a.1.cuts_like(b.1))
    }

    /// Each operation that moves pixels at random, with the number of the generator that it draws from.
    fn random_steps(&self) -> Vec<(usize, &ImageOp)> {
        let random = self.pipelines.iter().filter(|pipeline| pipeline.is_random());
        let steps = random.enumerate().flat_map(|(generator, pipeline)| {
            pipeline.image().steps.iter().map(move |step| (generator, step))
        });
        steps.filter(|(_, step)| step.is_random() && step.moves_pixels()).collect()
    }

    fn ignores_exif(&self) -> bool {
        self.pipelines.first().is_some_and(|first| first.image().ignores_exif)
    }

    fn orientation(&self) -> Orientation {
        if self.ignores_exif() { Orientation::default() } else { self.frame.orientation }
    }

    fn is_turned(&self) -> bool {
        self.orientation() != Orientation::default()
    }

    fn upright_size(&self) -> Size {
        Frame { orientation: self.orientation(), ..self.frame }.upright_size()
    }

    /// The first operation that crops, and the size of what it is given.
    fn first_crop(&self) -> Option<(ImageOp, Size)> {
        let mut size = self.upright_size();
        for step in self.pipelines.iter().flat_map(|pipeline| &pipeline.image().steps) {
            if step.is_crop() {
                return Some((*step, size));
            }
            size = step.size(Some(size))?;
        }
        None
    }
}
