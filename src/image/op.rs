//! The operations of an image, with torchvision's definitions, and how each is drawn for one sample.

use super::color::ColorChange;
use super::geometry::{Size, check_size};
use super::route::ImageRoute;
use super::warp::Warp;
use crate::error::{Result, error};
use crate::random::SampleRng;

/// The least and the greatest of a uniform draw.
pub(super) type Bounds = [f64; 2];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ImageOp {
    Resize(usize),
    ResizeExact(Size),
    Letterbox(Size),
    CenterCrop(Size),
    /// With the share of the area that it keeps.
    RandomResizedCrop(Size, Bounds),
    /// With its padding.
    RandomCrop(Size, usize),
    /// Along this axis.
    RandomFlip(usize),
    RandomAffine {
        degrees: f64,
        translate: f64,
        scale: Bounds,
    },
    RandAugment {
        count: usize,
        magnitude: usize,
    },
    /// For brightness, contrast, saturation and hue; and its probability.
    ColorJitter([f64; 4], f64),
    RandomGrayscale(f64),
    /// With its probability.
    GaussianBlur(Bounds, f64),
    RandomErasing(f64),
}

/// The generators of one sample. Colours have their own, so that a mask, which has no operations of
/// colour, draws the same geometry as its image.
pub(super) struct Draws {
    pub(super) geometry: SampleRng,
    pub(super) color: SampleRng,
}

/// The strongest magnitude of RandAugment.
pub(super) const MAX_MAGNITUDE: usize = 30;

impl ImageOp {
    pub(super) fn is_random(&self) -> bool {
        match *self {
            Self::Resize(_) | Self::ResizeExact(_) | Self::Letterbox(_) | Self::CenterCrop(_) => {
                false
            }
            Self::GaussianBlur([least, most], chance) => least < most || chance < 1.0,
            _ => true,
        }
    }

    pub(super) fn moves_pixels(&self) -> bool {
        !matches!(
            self,
            Self::ColorJitter(..)
                | Self::RandomGrayscale(_)
                | Self::GaussianBlur(..)
                | Self::RandomErasing(_)
        )
    }

    pub(super) fn is_crop(&self) -> bool {
        matches!(self, Self::CenterCrop(_) | Self::RandomResizedCrop(..) | Self::RandomCrop(..))
    }

    /// Whether two operations keep the same part of images of one size.
    pub(super) fn cuts_like(&self, other: &Self) -> bool {
        matches!((self, other), (Self::RandomResizedCrop(_, own), Self::RandomResizedCrop(_, others)) if own == others)
            || self == other
    }

    /// The size after this operation, if that or the size `before` settles it.
    pub(super) fn size(&self, before: Option<Size>) -> Option<Size> {
        match *self {
            Self::Resize(short) => before.map(|size| {
                let least = size[0].min(size[1]) as u64;
                size.map(|side| ((short as u64).saturating_mul(side as u64) / least) as usize)
            }),
            Self::ResizeExact(size)
            | Self::Letterbox(size)
            | Self::CenterCrop(size)
            | Self::RandomResizedCrop(size, _)
            | Self::RandomCrop(size, _) => Some(size),
            _ => before,
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        let padding = if let Self::RandomCrop(_, padding) = *self { padding } else { 0 };
        let size = self.size(Some([1, 1])).expect("a size was given");
        (check_size(size).and_then(|()| check_size([padding.max(1); 2]))).map_err(|cause| {
            error!(Invalid, "an operation's size is impossible: {}", cause.message())
        })
    }

    /// Adds this operation to a sample's route.
    pub(super) fn draw(
        &self,
        route: &mut ImageRoute,
        Draws { geometry, color }: &mut Draws,
    ) -> Result<()> {
        let before = route.size();
        let after = self.size(Some(before)).expect("a size was given");
        check_size(after)?;
        match *self {
            Self::Resize(_) | Self::ResizeExact(_) => route.crop_and_scale([0, 0], before, after),
            Self::Letterbox(_) => {
                let scale = f64::min(
                    after[0] as f64 / before[0] as f64,
                    after[1] as f64 / before[1] as f64,
                );
                let fitted = before.map(|side| round(side as f64 * scale).max(1));
                route.crop_and_scale([0, 0], before, fitted);
                route.crop_and_scale(centered(fitted, after), after, after);
            }
            Self::CenterCrop(_) => route.crop_and_scale(centered(before, after), after, after),
            Self::RandomResizedCrop(_, area) => {
                let (corner, kept) = random_region(before, area, geometry);
                route.crop_and_scale(corner, kept, after);
            }
            Self::RandomCrop(_, padding) => {
                let corner = [0, 1].map(|side| {
                    let padding = padding + after[side].saturating_sub(before[side] + 2 * padding);
                    geometry.below(before[side] + 2 * padding - after[side] + 1) as isize
                        - padding as isize
                });
                route.crop_and_scale(corner, after, after);
            }
            Self::RandomFlip(axis) if geometry.fraction() < 0.5 => route.mirror(axis),
            Self::RandomAffine { degrees, translate, scale } => {
                let angle = between([-degrees, degrees], geometry);
                let shift = before
                    .map(|side| (side as f64 * between([-translate, translate], geometry)).round());
                route.warp(
                    Warp::about_center(before, angle, between(scale, geometry)).shifted(shift),
                );
            }
            Self::RandAugment { count, magnitude } => {
                (0..count).for_each(|_| rand_augment(route, magnitude, geometry))
            }
            Self::ColorJitter(_, chance) | Self::GaussianBlur(_, chance)
                if chance < 1.0 && color.fraction() >= chance => {}
            Self::ColorJitter(strengths, _) => jitter(route, strengths, color),
            Self::RandomGrayscale(chance) if color.fraction() < chance => {
                route.change(ColorChange::Saturation(0.0))
            }
            Self::GaussianBlur(sigma, _) => {
                route.change(ColorChange::Blur(between(sigma, color) as f32))
            }
            Self::RandomErasing(chance) if color.fraction() < chance => erase(route, color),
            Self::RandomFlip(_) | Self::RandomGrayscale(_) | Self::RandomErasing(_) => {}
        }
        Ok(())
    }
}

/// As Python rounds.
fn round(value: f64) -> usize {
    value.round_ties_even() as usize
}

fn between([least, most]: Bounds, rng: &mut SampleRng) -> f64 {
    least + (most - least) * rng.fraction()
}

/// The corner of a window of the size `after` in the middle of an image.
fn centered(before: Size, after: Size) -> [isize; 2] {
    [0, 1].map(|side| {
        let spare = before[side] as isize - after[side] as isize;
        if spare < 0 { spare / 2 } else { round(spare as f64 / 2.0) as isize }
    })
}

/// The corner and the size of a rectangle in an image, if one of ten tries fits. It has some of the
/// `area`, and a width of `ratio` times its height.
fn random_rectangle(
    [height, width]: Size,
    area: Bounds,
    ratio: Bounds,
    rng: &mut SampleRng,
) -> Option<(Size, Size)> {
    (0..10).find_map(|_| {
        let area = (height * width) as f64 * between(area, rng);
        let ratio = between(ratio.map(f64::ln), rng).exp();
        let [high, wide] = [area / ratio, area * ratio].map(|square| round(square.sqrt()));
        let fits = (1..=height).contains(&high) && (1..=width).contains(&wide);
        fits.then(|| {
            ([height - high, width - wide].map(|spare| rng.below(spare + 1)), [high, wide])
        })
    })
}

/// The corner and the size of a random resized crop.
fn random_region([height, width]: Size, area: Bounds, rng: &mut SampleRng) -> ([isize; 2], Size) {
    const RATIO: Bounds = [3.0 / 4.0, 4.0 / 3.0];
    let (corner, size) = random_rectangle([height, width], area, RATIO, rng).unwrap_or_else(|| {
        let high = height.min(round(width as f64 / RATIO[0]));
        let wide = width.min(round(height as f64 * RATIO[1]));
        ([height - high, width - wide].map(|spare| spare / 2), [high, wide])
    });
    (corner.map(|at| at as isize), size)
}

fn erase(route: &mut ImageRoute, rng: &mut SampleRng) {
    if let Some((corner, size)) =
        random_rectangle(route.size(), [0.02, 0.33], [1.0 / 3.3, 1.0 / 0.3], rng)
    {
        route.change(ColorChange::Erase { corner, size });
    }
}

/// The four changes come in a random order.
fn jitter(route: &mut ImageRoute, strengths: [f64; 4], rng: &mut SampleRng) {
    let mut left = Vec::from_iter((0..4).filter(|&kind| strengths[kind] > 0.0));
    while !left.is_empty() {
        let kind = left.swap_remove(rng.below(left.len()));
        let strength = strengths[kind];
        let mut factor = || between([(1.0 - strength).max(0.0), 1.0 + strength], rng) as f32;
        route.change(match kind {
            0 => ColorChange::Brightness(factor()),
            1 => ColorChange::Contrast(factor()),
            2 => ColorChange::Saturation(factor()),
            _ => ColorChange::Hue(factor() - 1.0),
        });
    }
}

/// One of RandAugment's fourteen operations, in either direction.
fn rand_augment(route: &mut ImageRoute, magnitude: usize, rng: &mut SampleRng) {
    let size = route.size();
    let strength = magnitude as f64 / MAX_MAGNITUDE as f64;
    let kind = rng.below(14);
    let signed = if rng.fraction() < 0.5 { -strength } else { strength };
    let factor = 1.0 + 0.9 * signed as f32;
    let shift = |side: usize| (150.0 / 331.0 * size[side] as f64 * signed).trunc();
    match kind {
        0 => {}
        1 => route.warp(Warp::shear([0.0, 0.3 * signed])),
        2 => route.warp(Warp::shear([0.3 * signed, 0.0])),
        3 => route.warp(Warp::IDENTITY.shifted([0.0, shift(1)])),
        4 => route.warp(Warp::IDENTITY.shifted([shift(0), 0.0])),
        5 => route.warp(Warp::about_center(size, 30.0 * signed, 1.0)),
        6 => route.change(ColorChange::Brightness(factor)),
        7 => route.change(ColorChange::Saturation(factor)),
        8 => route.change(ColorChange::Contrast(factor)),
        9 => route.change(ColorChange::Sharpness(factor)),
        10 => route.change(ColorChange::Posterize { dropped_bits: round(4.0 * strength) as u8 }),
        11 => route.change(ColorChange::Solarize { from: (255.0 * (1.0 - strength)).ceil() as u8 }),
        12 => route.change(ColorChange::AutoContrast),
        _ => route.change(ColorChange::Equalize),
    }
}
