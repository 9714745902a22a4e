//! The views that decode and augment images.

use std::any::Any;
use std::cell::Cell;
use std::sync::Arc;

use super::Dataset;
use super::decode::{Decode, sealed};
use crate::error::{ErrorKind, Result, ensure, error};
use crate::field::DType;
use crate::image::{Image, Pipeline, Views};
use crate::load;
use crate::random::Key;
use crate::view::{Output, PerSample, Plan, Sample, WorkKind};

/// How many samples are tried for an image that shows the size of them all.
const EXAMPLES: usize = 100;

impl Decode for Image {}

impl sealed::MakesView for Image {
    fn view_of(self, files: &Dataset, name: &str) -> Result<Dataset> {
        files.decode_views(name, [(name, self)])
    }
}

/// Views of images. They work on each sample as its batch is made, on the workers, and a
/// normalisation that follows is done in the same pass.
impl Dataset {
    /// Decodes each file once, and makes several fields in its place, which draw independently.
    /// The views agree on [`ignore_exif`](Image::ignore_exif), and masks do not mix with others.
    ///
    /// ```no_run
    /// # use ndbatch::{Dataset, Image};
    /// let view = Image::rgb().random_resized_crop(224, 224).color_jitter(0.8, 0.8, 0.8, 0.2);
    /// let pairs = Dataset::open("photos")?.decode_views("image", [("a", view.clone()), ("b", view)])?;
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn decode_views(
        &self,
        name: &str,
        views: impl IntoIterator<Item = (impl AsRef<str>, Image)>,
    ) -> Result<Self> {
        let (names, images): (Vec<_>, Vec<_>) = views.into_iter().unzip();
        ensure!(!images.is_empty(), Invalid, "found no views of {name:?}, expected at least one");
        let are_alike = images.iter().all(|image| image.decodes_like(&images[0]));
        ensure!(
            are_alike,
            Invalid,
            "the views of {name:?} need the file decoded in two ways; `decode` and `zip` them"
        );
        let pipelines = images
            .into_iter()
            .map(|image| self.for_files(name, image))
            .collect::<Result<Vec<_>>>()?;
        let outputs =
            names.iter().zip(&pipelines).map(|(name, it)| it.output(name.as_ref())).collect();
        self.view(self.plan.with_decoded(
            &[self.plan.position(name)?],
            outputs,
            Arc::new(Views { pipelines, lead: None }),
        ))
    }

    /// Takes an image and the fields that lie on it, such as its mask and its depth, through one list of
    /// `operations`, whose geometry is drawn once for all. Each field's own `Image` gives its channels, its
    /// [`fill`](Image::fill) and any further operations of colour. The fields are all files, or all arrays.
    ///
    /// The first field is the image. Its EXIF data turns them all, unless it or `operations` has
    /// [`ignore_exif`](Image::ignore_exif); another field that has that is upright already. A sample
    /// whose fields differ in size is an error.
    ///
    /// The colour operations and the fill of `operations` pass over masks, 16 bits, and fields that are
    /// [named as masks](Image::names_a_mask).
    ///
    /// ```no_run
    /// # use ndbatch::{Dataset, Image};
    /// let operations = Image::rgb().random_crop(512, 512, 0).random_flip().color_jitter(0.4, 0.4, 0.4, 0.1);
    /// let fields = [("images", Image::rgb()), ("masks", Image::mask().fill(255))];
    /// let scenes = Dataset::open("scenes")?.decode_together(operations, fields)?;
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn decode_together(
        &self,
        mut operations: Image,
        fields: impl IntoIterator<Item = (impl AsRef<str>, Image)>,
    ) -> Result<Self> {
        let (names, images): (Vec<_>, Vec<_>) = fields.into_iter().unzip();
        let positions = self.plan.positions(&names)?;
        let are_files = self.fields()[positions[0]].is_sequence();
        operations.ignores_exif |= images[0].ignores_exif;

        let mut pipelines = Vec::<Pipeline>::new();
        for (name, image) in names.iter().map(AsRef::as_ref).zip(images) {
            let image = image.after(&operations, name)?;
            let pipeline = match pipelines.first() {
                _ if !are_files => self.for_arrays(name, image)?,
                None => self.for_files(name, image)?,
                Some(lead) => lead.for_follower(self.checked_for_files(name, image)?)?,
            };
            let sizes = [pipelines.first().unwrap_or(&pipeline), &pipeline]
                .map(|it| it.frame_of_arrays().map(|frame| frame.size));
            if let [Some(expected), Some(found)] = sizes {
                ensure!(
                    found == expected,
                    Mismatch,
                    "field {name:?} has the height and width {found:?}, but its image has {expected:?}"
                );
            }
            pipelines.push(pipeline);
        }

        // The image comes last, as the others look at its file.
        let mut plan = Plan::clone(&self.plan);
        for (number, pipeline) in pipelines.into_iter().enumerate().rev() {
            let lead = (are_files && number > 0)
                .then(|| (names[0].as_ref().to_owned(), !operations.ignores_exif));
            let inputs = [positions[number], positions[0]];
            let inputs = &inputs[..1 + usize::from(lead.is_some())];
            plan = plan.with_decoded(
                inputs,
                vec![pipeline.output(names[number].as_ref())],
                Arc::new(Views { pipelines: vec![pipeline], lead }),
            )?;
        }
        plan.draw_alike(positions[0], &positions[1..]);
        self.view(Ok(plan))
    }

    /// Moves `boxes` through all the operations of `image`, so put it after the last of them. Boxes are a sequence of
    /// `x1 y1 x2 y2`, in pixels of the upright image, and come out as `f32`.
    ///
    /// A box is cut at the edge, and dropped if less than a pixel of it is left. The fields in
    /// `companions`, such as the labels, then lose that item too. A turned box becomes the upright one around it.
    ///
    /// ```no_run
    /// # use ndbatch::{Dataset, Image};
    /// let train = Dataset::open("coco")?
    ///     .decode("image", Image::rgb().letterbox(640, 640).fill(114).random_flip())?
    ///     .follow_boxes("image", "boxes", ["labels"])?;
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn follow_boxes(
        &self,
        image: &str,
        boxes: &str,
        companions: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self> {
        let companions = companions.into_iter().map(|name| name.as_ref().to_owned());
        self.view(
            self.plan
                .follow_boxes(image, std::iter::once(boxes.to_owned()).chain(companions).collect()),
        )
    }

    /// Checks that a field holds files, and gives `image` its padding.
    fn checked_for_files(&self, name: &str, mut image: Image) -> Result<Image> {
        let files = self.plan.select(&[name])?;
        let field = &files.fields()[0];
        if !field.is_sequence() || field.is_text() || field.dtype != DType::U8 {
            let error = error!(Mismatch, "expected the bytes of image files, found {field}");
            return Err(error.hint("for arrays of pixels there is `augment`"));
        }
        // `pad` has checked that its value fits in a byte.
        image.fill = image.fill.or(Some(files.padding(0) as u8)).filter(|&fill| fill != 0);
        Ok(image)
    }

    fn for_files(&self, name: &str, image: Image) -> Result<Pipeline> {
        let image = self.checked_for_files(name, image)?;
        let files = self.plan.select(&[name])?;
        let unread = Cell::new(None);
        let read = |sample: usize| {
            let mut bytes = None;
            let scanned = load::scan(&files, sample..sample + 1, |fields, _| {
                bytes = Some(fields[0].values.bytes().to_vec());
                Ok(())
            });
            if let Err(error) = scanned
                && error.kind() != ErrorKind::Missing
            {
                unread.set(Some(error));
            }
            bytes
        };
        let without_example = || match unread.take() {
            Some(error) => Err(error),
            None if self.len() > EXAMPLES => {
                let error = error!(
                    Mismatch,
                    "field {name:?}: none of the first {EXAMPLES} samples is an image that \
                     decodes, so nothing shows the size of the others"
                );
                let hint = "add `.resize_exact(height, width)` to the `Image`";
                Err(error.hint(hint).at(files.origin(0)))
            }
            // Every sample has been tried, and will be an error of its own.
            None => Ok([1, 1]),
        };
        let examples = (0..self.len().min(EXAMPLES)).filter_map(read);
        Pipeline::for_files(image, examples, without_example)
    }

    /// Takes a field of `u8` pixels, or for [`gray16`](Image::gray16) of `u16`, through the operations of `image`, to `[channels, height, width]`.
    /// Its shape is `[height, width]`, or has 1, 3 or 4 channels first or last.
    ///
    /// ```
    /// use ndbatch::{Dataset, Image};
    ///
    /// let digits = Dataset::options().split("test").open("data/mnist")?;
    /// let shifted = digits.augment("images", Image::gray().random_crop(28, 28, 2))?;
    /// assert_eq!(shifted.fields()[0].shape(), [1, 28, 28]);
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn augment(&self, name: &str, image: Image) -> Result<Self> {
        let pipeline = self.for_arrays(name, image)?;
        let outputs = vec![pipeline.output(name)];
        self.view(self.plan.with_decoded(
            &[self.plan.position(name)?],
            outputs,
            Arc::new(Views { pipelines: vec![pipeline], lead: None }),
        ))
    }

    fn for_arrays(&self, name: &str, image: Image) -> Result<Pipeline> {
        let at = self.plan.position(name)?;
        self.plan.check_not_followed(at)?;
        let field = &self.fields()[at];
        if field.is_sequence() || ![DType::U8, image.dtype()].contains(&field.dtype) {
            let error = error!(Mismatch, "expected arrays of u8 pixels, found {field}");
            return Err(error.hint(if field.is_bytes() {
                "for image files there is `decode`"
            } else {
                "`augment` before `normalize`, or `cast` to u8 first"
            }));
        }
        Pipeline::for_arrays(image, field)
            .map_err(|error| error.within(format_args!("field {name:?}")))
    }
}

impl PerSample for Views {
    fn is_random(&self) -> bool {
        self.pipelines.iter().any(Pipeline::is_random)
    }

    fn kind(&self) -> WorkKind {
        if self.pipelines[0].is_mask() { WorkKind::Mask } else { WorkKind::Image }
    }

    fn is_same(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }

    fn run(&self, sample: &Sample, out: &mut Output, draws: Key) -> Result<()> {
        let lead = self.lead.as_ref().map(|_| sample.stored(1)).transpose()?;
        let views = self.pipelines.len();
        self.run(sample.stored(0)?, lead, draws, |view, motions, render| {
            if out.expected() > views {
                out.steps(views + view, motions.iter().map(bytemuck::bytes_of))?;
            }
            render(out.pixels(view))
        })
    }
}
