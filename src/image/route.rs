//! All that happens to one image, once its random operations have been drawn.

use super::color::ColorChange;
use super::geometry::{Axis, Size};
use super::warp::Warp;
use crate::format::picture::Orientation;

/// What one operation does to a point, for boxes to follow: the rows of the matrix that takes `x y 1` to the
/// new `x` and `y`, and then the new height and width.
pub(crate) type Motion = [f32; 8];

pub(super) struct ImageRoute {
    /// The vertical and the horizontal axis of the upright image, up to the first other action.
    /// These say what has to be decoded.
    pub(super) first: [Axis; 2],
    pub(super) later: Vec<Action>,
    /// The first moves nothing, and has the size of the upright image.
    pub(super) motions: Vec<Motion>,
    size: Size,
}

pub(super) enum Action {
    Resample([Axis; 2]),
    Warp(Warp),
    Color(ColorChange),
}

impl ImageRoute {
    /// Sets a stored image of this `size` upright.
    pub(super) fn new(size: Size, orientation: Orientation) -> Self {
        let mut first = size.map(Axis::new);
        for (axis, _) in first.iter_mut().zip(orientation.mirrored).filter(|(_, it)| *it) {
            axis.mirror();
        }
        if orientation.transposed {
            first.reverse();
        }
        let mut route = Self {
            size: [first[0].len, first[1].len],
            first,
            later: Vec::new(),
            motions: Vec::new(),
        };
        route.note(Warp::IDENTITY);
        route
    }

    pub(super) fn size(&self) -> Size {
        self.size
    }

    /// Keeps the window of size `kept` at a `corner`, and scales it to the size `after`.
    pub(super) fn crop_and_scale(&mut self, corner: [isize; 2], kept: Size, after: Size) {
        for (side, axis) in self.axes().iter_mut().enumerate() {
            axis.window(corner[side], kept[side]);
            axis.scale(after[side]);
        }
        self.size = after;
        let scale = [0, 1].map(|side| after[side] as f64 / kept[side] as f64);
        self.note(
            Warp::scale(scale).shifted([0, 1].map(|side| -corner[side] as f64 * scale[side])),
        );
    }

    pub(super) fn mirror(&mut self, axis: usize) {
        self.axes()[axis].mirror();
        let (mut scale, mut shift) = ([1.0; 2], [0.0; 2]);
        (scale[axis], shift[axis]) = (-1.0, self.size[axis] as f64);
        self.note(Warp::scale(scale).shifted(shift));
    }

    pub(super) fn warp(&mut self, warp: Warp) {
        self.later.push(Action::Warp(warp));
        self.note(warp);
    }

    pub(super) fn change(&mut self, change: ColorChange) {
        self.later.push(Action::Color(change));
    }

    /// Those that a crop, a resize or a flip is now added to.
    fn axes(&mut self) -> &mut [Axis; 2] {
        if self.later.last().is_some_and(|last| !matches!(last, Action::Resample(_))) {
            self.later.push(Action::Resample(self.size.map(Axis::new)));
        }
        match self.later.last_mut() {
            Some(Action::Resample(axes)) => axes,
            _ => &mut self.first,
        }
    }

    fn note(&mut self, Warp([[a, b, c], [d, e, f]]): Warp) {
        self.motions
            .push([a, b, c, d, e, f, self.size[0] as f64, self.size[1] as f64].map(|it| it as f32));
    }
}
