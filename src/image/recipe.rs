//! What a user asks of each image.

use std::ops::RangeInclusive;

use super::op::{Bounds, ImageOp, MAX_MAGNITUDE};
use super::pixels::Mode;
use crate::error::{Result, ensure, error};
use crate::field::{DType, MASK_WORDS, has_word};

/// The channels that images get, and the operations that they go through in order. It is for
/// [`Dataset::decode`](crate::Dataset::decode) and [`Dataset::augment`](crate::Dataset::augment),
/// which give samples of `[channels, height, width]`.
///
/// The operations have torchvision's definitions. Random operations draw from the seed, the epoch and the
/// sample alone, so an image and its mask with the same operations get the same crop. Where a dataset
/// has one stored image twice with the same `Image`, the two fields draw independently.
///
/// ```
/// use ndbatch::Image;
///
/// let train = Image::rgb().random_resized_crop(224, 224).random_flip();
/// let test = Image::rgb().resize(256).center_crop(224, 224);
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Image {
    pub(super) mode: Mode,
    pub(super) steps: Vec<ImageOp>,
    /// The value of padding, if one was chosen.
    pub(crate) fill: Option<u8>,
    pub(crate) ignores_exif: bool,
    /// Otherwise the operations of colour are passed over.
    pub(super) changes_colors: bool,
    /// The first argument that was out of its range.
    mistake: Option<String>,
}

impl Image {
    /// Three channels. Grey is repeated, alpha is dropped, and 16 bits are scaled to 8.
    pub fn rgb() -> Self {
        Self::new(Mode::Rgb)
    }

    /// One channel: `0.299 R + 0.587 G + 0.114 B`.
    pub fn gray() -> Self {
        Self::new(Mode::Gray)
    }

    /// One channel of `u16`, as a depth map has, with its values as they are stored, also from 8 bits.
    /// As in a [`mask`](Self::mask), resizing takes the nearest pixel and no operation changes a value.
    pub fn gray16() -> Self {
        Self::new(Mode::Gray16)
    }

    /// One channel of class numbers: a palette's indices, or grey values as they are stored.
    /// Resizing takes the nearest pixel, so it makes up no class. Colours, and values past 255,
    /// are errors. The operations of colour, blurring and erasing pass over it.
    pub fn mask() -> Self {
        Self::new(Mode::Mask)
    }

    /// Scales the shorter side to this length, and the other in proportion. The filter is
    /// bilinear with antialiasing.
    pub fn resize(self, short_side: usize) -> Self {
        self.then(ImageOp::Resize(short_side))
    }

    /// Scales to this size, whatever the proportions.
    pub fn resize_exact(self, height: usize, width: usize) -> Self {
        self.then(ImageOp::ResizeExact([height, width]))
    }

    /// Scales to fit inside this size in proportion, and pads two sides evenly with the [`fill`](Self::fill) value.
    pub fn letterbox(self, height: usize, width: usize) -> Self {
        self.then(ImageOp::Letterbox([height, width]))
    }

    /// Keeps the middle. A smaller image is padded with the [`fill`](Self::fill) value.
    pub fn center_crop(self, height: usize, width: usize) -> Self {
        self.then(ImageOp::CenterCrop([height, width]))
    }

    /// Crops 8% to 100% of the area, in proportions from 3:4 to 4:3, and scales that to this size.
    pub fn random_resized_crop(self, height: usize, width: usize) -> Self {
        self.then(ImageOp::RandomResizedCrop([height, width], [0.08, 1.0]))
    }

    /// Gives the [`random_resized_crop`](Self::random_resized_crop) before it other shares of the area.
    pub fn crop_scale(mut self, area: RangeInclusive<f64>) -> Self {
        let bounds = self.bounds("crop_scale", area, 1.0);
        match self.steps.iter_mut().rfind(|step| matches!(step, ImageOp::RandomResizedCrop(..))) {
            Some(ImageOp::RandomResizedCrop(_, area)) => *area = bounds,
            _ => {
                self.mistake =
                    Some("`crop_scale` needs a `random_resized_crop` before it".to_owned())
            }
        }
        self
    }

    /// Adds `padding` pixels of the [`fill`](Self::fill) value on every side, and crops anywhere.
    /// An image that is still too small is padded further, by what it lacks on both sides.
    pub fn random_crop(self, height: usize, width: usize, padding: usize) -> Self {
        self.then(ImageOp::RandomCrop([height, width], padding))
    }

    /// Mirrors left and right, half of the time.
    pub fn random_flip(self) -> Self {
        self.then(ImageOp::RandomFlip(1))
    }

    /// Mirrors top and bottom, half of the time.
    pub fn random_vertical_flip(self) -> Self {
        self.then(ImageOp::RandomFlip(0))
    }

    /// Turns about the middle by up to `degrees` either way, scales by a factor from `scale`, and shifts by
    /// up to the share `translate` of each side. It takes the nearest pixel, and pads with the
    /// [`fill`](Self::fill) value.
    pub fn random_affine(
        mut self,
        degrees: f64,
        translate: f64,
        scale: RangeInclusive<f64>,
    ) -> Self {
        self.limit("the degrees of random_affine", degrees, 360.0);
        self.limit("the translation of random_affine", translate, 1.0);
        let scale = self.bounds("the scale of random_affine", scale, 100.0);
        self.then(ImageOp::RandomAffine { degrees, translate, scale })
    }

    /// Changes all four in a random order: the first three by a factor of up to that much from 1, and the hue
    /// by up to that share of its circle, at most 0.5.
    pub fn color_jitter(
        mut self,
        brightness: f64,
        contrast: f64,
        saturation: f64,
        hue: f64,
    ) -> Self {
        [brightness, contrast, saturation]
            .into_iter()
            .for_each(|it| self.limit("color_jitter", it, 255.0));
        self.limit("the hue of color_jitter", hue, 0.5);
        self.then(ImageOp::ColorJitter([brightness, contrast, saturation, hue], 1.0))
    }

    /// Makes the image grey with this probability. It keeps its channels.
    pub fn random_grayscale(mut self, probability: f64) -> Self {
        self.limit("random_grayscale", probability, 1.0);
        self.then(ImageOp::RandomGrayscale(probability))
    }

    /// Blurs with a deviation from `sigma`, in pixels. The kernel reaches three deviations each way.
    pub fn gaussian_blur(mut self, sigma: RangeInclusive<f64>) -> Self {
        let sigma = self.bounds("gaussian_blur", sigma, 100.0);
        self.then(ImageOp::GaussianBlur(sigma, 1.0))
    }

    /// Applies the [`color_jitter`](Self::color_jitter) or [`gaussian_blur`](Self::gaussian_blur) just
    /// before this to only a share of the samples, as torchvision's `RandomApply` does.
    pub fn with_probability(mut self, probability: f64) -> Self {
        self.limit("with_probability", probability, 1.0);
        match self.steps.last_mut() {
            Some(ImageOp::ColorJitter(_, own) | ImageOp::GaussianBlur(_, own)) => {
                *own = probability
            }
            _ => {
                let mistake = "`with_probability` must follow `color_jitter` or `gaussian_blur`";
                self.mistake.get_or_insert(mistake.to_owned());
            }
        }
        self
    }

    /// Applies `count` of RandAugment's fourteen operations, at a `magnitude` from 0 to 30. Five of them move
    /// pixels, and masks and boxes go along with those.
    pub fn rand_augment(mut self, count: usize, magnitude: usize) -> Self {
        self.limit("the count of rand_augment", count as f64, 100.0);
        self.limit("the magnitude of rand_augment", magnitude as f64, MAX_MAGNITUDE as f64);
        self.then(ImageOp::RandAugment { count, magnitude })
    }

    /// With this probability, covers a rectangle of 2% to 33% of the area with the [`fill`](Self::fill) value.
    pub fn random_erasing(mut self, probability: f64) -> Self {
        self.limit("random_erasing", probability, 1.0);
        self.then(ImageOp::RandomErasing(probability))
    }

    /// Pads with `value` in place of 0, in every channel and at every operation. For a mask, give the
    /// class that the loss ignores.
    pub fn fill(self, value: u8) -> Self {
        Self { fill: Some(value), ..self }
    }

    /// Takes the pixels as they are stored, whichever way EXIF data says that they are turned.
    ///
    /// On a mask this also says that it is the right way up already, though its image is turned.
    pub fn ignore_exif(self) -> Self {
        Self { ignores_exif: true, ..self }
    }

    /// Whether a field of this name is taken to label the pixels of another, as `mask` is.
    #[doc(hidden)]
    pub fn names_a_mask(name: &str) -> bool {
        MASK_WORDS.iter().any(|words| has_word(name, words))
    }

    pub(crate) fn dtype(&self) -> DType {
        if self.mode == Mode::Gray16 { DType::U16 } else { DType::U8 }
    }

    /// Whether one decoding of a file serves both.
    pub(crate) fn decodes_like(&self, other: &Self) -> bool {
        self.ignores_exif == other.ignores_exif
            && (self.mode == other.mode || self.mode.has_colors() && other.mode.has_colors())
    }

    /// This one's channels and settings for the field `name`, with some `shared` operations before its own.
    pub(crate) fn after(self, shared: &Self, name: &str) -> Result<Self> {
        let has_own_geometry = self.steps.iter().any(ImageOp::moves_pixels);
        ensure!(
            !has_own_geometry,
            Invalid,
            "field {name:?} has operations of its own that move pixels; put them among the shared ones"
        );
        let changes_colors = self.changes_colors && !Self::names_a_mask(name);
        Ok(Self {
            steps: [&shared.steps[..], &self.steps].concat(),
            fill: self.fill.or(shared.fill.filter(|_| changes_colors)),
            ignores_exif: self.ignores_exif || shared.ignores_exif,
            changes_colors,
            mistake: self.mistake.or_else(|| shared.mistake.clone()),
            ..self
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        self.mistake.as_ref().map_or(Ok(()), |mistake| Err(error!(Invalid, "{mistake}")))?;
        self.steps.iter().try_for_each(ImageOp::check)
    }

    fn limit(&mut self, what: &str, value: f64, most: f64) {
        if !(0.0..=most).contains(&value) {
            self.mistake.get_or_insert(format!("{what}: found {value}, expected 0 to {most}"));
        }
    }

    fn bounds(&mut self, what: &str, range: RangeInclusive<f64>, most: f64) -> Bounds {
        const LEAST: f64 = 1e-6;
        let (start, end) = range.into_inner();
        if !(LEAST <= start && start <= end && end <= most) {
            self.mistake.get_or_insert(format!(
                "{what}: found {start}..={end}, expected a range above 0 and up to {most}"
            ));
        }
        [start, end]
    }

    fn new(mode: Mode) -> Self {
        Self {
            mode,
            steps: Vec::new(),
            fill: None,
            ignores_exif: false,
            changes_colors: mode.has_colors(),
            mistake: None,
        }
    }

    fn then(mut self, step: ImageOp) -> Self {
        self.steps.push(step);
        self
    }
}
