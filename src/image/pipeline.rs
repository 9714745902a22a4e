//! From one sample's bytes to its finished pixels.

use ndarray::{Array3, ArrayD};

use super::decode::{self, Picture};
use super::geometry::{Size, check_size};
use super::op::Draws;
use super::pixels::{Mode, PixelStrides, Pixels};
use super::plane::zeroed;
use super::recipe::Image;
use super::render::Decoded;
use super::route::{ImageRoute, Motion};
use crate::error::{ErrorKind, Result, catch, ensure, error};
use crate::field::{DType, Field};
use crate::format::picture::{Frame, Orientation};
use crate::random::Key;

/// An [`Image`], for the samples of one field.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pipeline {
    image: Image,
    /// That of the samples, if they are arrays and not files.
    layout: Option<PixelStrides>,
    /// That of every result.
    size: Size,
}

/// The pipelines that share one decoding of a sample. They agree on EXIF, and on whether they have colours.
#[derive(PartialEq)]
pub(crate) struct Views {
    pub(crate) pipelines: Vec<Pipeline>,
    /// If the sample has to lie on that of another field: the name of that, and whether EXIF turns it.
    pub(crate) lead: Option<(String, bool)>,
}

impl Pipeline {
    /// For image files. Where the operations leave the size open, the first of `examples` that decodes
    /// settles it, or else `otherwise` does.
    pub(crate) fn for_files(
        image: Image,
        examples: impl Iterator<Item = Vec<u8>>,
        otherwise: impl FnOnce() -> Result<Size>,
    ) -> Result<Self> {
        image.check()?;
        let after = |before| image.steps.iter().fold(before, |size, step| step.size(size));
        let upright = |bytes: Vec<u8>| {
            let (picture, orientation) =
                catch(ErrorKind::Corrupt, "the decoder", || image.open(&bytes)).ok()?;
            Some(Frame { size: picture.size(), orientation }.upright_size())
        };
        let size = after(None).or_else(|| after(examples.filter_map(upright).next()));
        let size = size.map_or_else(otherwise, Ok)?;
        check_size(size)?;
        Ok(Self { image, layout: None, size })
    }

    /// For the arrays of a `field`.
    pub(crate) fn for_arrays(image: Image, field: &Field) -> Result<Self> {
        image.check()?;
        let shape = &field.shape[..];
        let (size, channels, channels_first) = match *shape {
            _ if shape.contains(&0) => None,
            [height, width] => Some(([height, width], 1, true)),
            [channels @ (1 | 3), height, width] => Some(([height, width], channels, true)),
            [height, width, channels @ (1 | 3 | 4)] => Some(([height, width], channels, false)),
            [4, height, width] => Some(([height, width], 4, true)),
            _ => None,
        }
        .ok_or_else(|| {
            error!(
                Mismatch,
                "expected [height, width], with 1, 3 or 4 channels first or last, found {shape:?}"
            )
            .hint("give it such a shape with `reshape`")
        })?;
        let layout = if field.dtype == DType::U16 {
            ensure!(channels == 1, Mismatch, "expected one channel of u16, found {shape:?}");
            PixelStrides::wide(size)
        } else {
            PixelStrides { size, channels, channels_first, is_wide: false }
        };
        // Sizes do not depend on what is drawn, so one trial finds any operation that does not fit.
        let size = image.route(size, Orientation::default(), Key(0))?.size();
        Ok(Self { image, layout: Some(layout), size })
    }

    /// The pipeline of a field that lies on this one's, and so comes to the same size.
    pub(crate) fn for_follower(&self, image: Image) -> Result<Self> {
        image.check()?;
        Ok(Self { image, ..*self })
    }

    pub(crate) fn output(&self, name: &str) -> Field {
        Field::new(
            name,
            self.image.dtype(),
            [self.image.mode.channels(), self.size[0], self.size[1]],
        )
    }

    pub(super) fn image(&self) -> &Image {
        &self.image
    }

    /// The frame that all samples have, unless they are files.
    pub(crate) fn frame_of_arrays(&self) -> Option<Frame> {
        self.layout.map(|layout| Frame { size: layout.size, orientation: Orientation::default() })
    }

    pub(crate) fn is_mask(&self) -> bool {
        self.image.mode == Mode::Mask
    }

    pub(crate) fn is_random(&self) -> bool {
        self.image.steps.iter().any(|step| step.is_random())
    }

    fn check_alike(&self, size: Size) -> Result<()> {
        if size == self.size {
            return Ok(());
        }
        let [height, width] = size;
        let [high, wide] = self.size;
        let error = error!(
            Mismatch,
            "images differ in size: this one comes to {height} high and {width} wide, \
             and the first to {high} and {wide}"
        );
        Err(error.hint("add `resize_exact(height, width)`, or `resize` and then `center_crop`"))
    }
}

impl Views {
    /// What the view of this `number` draws from, where its stage draws from `key`.
    pub(crate) fn draws(key: Key, number: usize) -> Key {
        if number == 0 { key } else { key.with_text("view").with(number as u64) }
    }

    /// Whether the samples are set upright as those of the lead are.
    pub(crate) fn turns_with_lead(&self) -> bool {
        self.lead.is_some() && !self.pipelines[0].image.ignores_exif
    }

    /// Decodes a `sample`. For each view in turn, `each` gets its motions and what fills its pixels.
    /// `lead` is the file of the [lead](Self::lead).
    pub(crate) fn run(
        &self,
        sample: &[u8],
        lead: Option<&[u8]>,
        key: Key,
        mut each: impl FnMut(usize, &[Motion], &dyn Fn(&mut [u8]) -> Result<()>) -> Result<()>,
    ) -> Result<()> {
        catch(ErrorKind::Corrupt, "the decoder", || {
            let Pipeline { image, layout, .. } = &self.pipelines[0];
            let (picture, mut orientation) = match *layout {
                Some(layout) => (
                    Picture::Whole(Pixels { values: sample.into(), layout }),
                    Orientation::default(),
                ),
                None => image.open(sample)?,
            };
            if let Some(lead) = lead {
                orientation = self.orientation_beside(lead, picture.size())?;
            }
            let route = |(number, pipeline): (usize, &Pipeline)| {
                let route =
                    pipeline.image.route(picture.size(), orientation, Self::draws(key, number))?;
                pipeline.check_alike(route.size()).map(|()| route)
            };
            let routes =
                self.pipelines.iter().enumerate().map(route).collect::<Result<Vec<_>>>()?;
            let decoded = Decoded::new(&picture, orientation.transposed, image.mode, &routes)?;
            routes.iter().zip(&self.pipelines).enumerate().try_for_each(
                |(number, (route, pipeline))| {
                    each(number, &route.motions, &|out| {
                        decoded.render(number, route, &pipeline.image, out)
                    })
                },
            )
        })
    }

    /// The orientation that puts a picture of this stored `size` on the image in the `lead` file.
    fn orientation_beside(&self, lead: &[u8], size: Size) -> Result<Orientation> {
        let Some((name, is_lead_turned)) = &self.lead else { unreachable!("there is a lead") };
        let frame = Frame::of_file(lead).ok_or_else(|| {
            error!(Corrupt, "its image in {name:?} has no header that can be read")
        })?;
        let frame = if *is_lead_turned {
            frame
        } else {
            Frame { orientation: Orientation::default(), ..frame }
        };
        let (expected, orientation) = if self.turns_with_lead() {
            (frame.size, frame.orientation)
        } else {
            (frame.upright_size(), Orientation::default())
        };
        if size == expected {
            return Ok(orientation);
        }
        let ([height, width], [high, wide]) = (size, expected);
        let error = error!(
            Mismatch,
            "it is {height} high and {width} wide, but its image in {name:?} is {high} high and {wide} wide"
        );
        Err(error.hint(if size == frame.upright_size() {
            "EXIF data turns that image; if this one is upright already, add `.ignore_exif()` to its own `Image`"
        } else {
            "if they show the same scene, `decode` each by itself, beginning with one `.resize_exact(height, width)`"
        }))
    }
}

impl Image {
    /// Decodes one file to `[channels, height, width]`, and takes it through the operations, as in a
    /// [`map_random`](crate::Dataset::map_random). Equal generators give an image and its mask the same geometry.
    pub fn apply(&self, bytes: &[u8], rng: &mut impl rand::Rng) -> Result<ArrayD<u8>> {
        self.check()?;
        ensure!(
            self.mode != Mode::Gray16,
            Invalid,
            "`apply` gives u8; for 16 bits use `Dataset::decode`"
        );
        let key = Key(rng.next_u64());
        catch(ErrorKind::Corrupt, "the decoder", || {
            let (picture, orientation) = self.open(bytes)?;
            let routes = [self.route(picture.size(), orientation, key)?];
            let [height, width] = routes[0].size();
            let shape = [self.mode.channels(), height, width];
            let mut pixels = zeroed(shape.iter().product())?;
            Decoded::new(&picture, orientation.transposed, self.mode, &routes)?.render(
                0,
                &routes[0],
                self,
                &mut pixels,
            )?;
            Ok(Array3::from_shape_vec(shape, pixels).expect("as many pixels").into_dyn())
        })
    }

    fn open(&self, bytes: &[u8]) -> Result<(Picture<'static>, Orientation)> {
        let (picture, orientation) = decode::open(bytes, self.mode)?;
        Ok((picture, if self.ignores_exif { Orientation::default() } else { orientation }))
    }

    fn route(&self, size: Size, orientation: Orientation, key: Key) -> Result<ImageRoute> {
        let mut route = ImageRoute::new(size, orientation);
        let mut draws = Draws { geometry: key.rng(), color: key.with_text("color").rng() };
        self.steps.iter().try_for_each(|step| step.draw(&mut route, &mut draws))?;
        Ok(route)
    }
}
