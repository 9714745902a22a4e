//! What crops, resizes and flips do to the two axes of an image.

use crate::error::{Result, ensure};

/// Height and width.
pub(super) type Size = [usize; 2];

/// The most pixels in an image, as it is stored or after any operation.
const MAX_PIXELS: usize = 200_000_000;

pub(super) fn check_size([height, width]: Size) -> Result<()> {
    ensure!(height > 0 && width > 0, Corrupt, "an image {height} high and {width} wide is empty");
    ensure!(
        height.saturating_mul(width) <= MAX_PIXELS,
        Unsupported,
        "an image {height} high and {width} wide is past the limit of {MAX_PIXELS} pixels"
    );
    Ok(())
}

/// One change to an axis, with the length that the axis has before it.
#[derive(Clone, Copy)]
pub(super) enum Move {
    /// Keeps the pixels from `start` on. Those outside the axis are zeros.
    Window {
        from: usize,
        start: isize,
    },
    Scale {
        from: usize,
        to: usize,
    },
    Mirror {
        from: usize,
    },
}

/// All that happens to one axis of one image.
pub(super) struct Axis {
    pub(super) moves: Vec<Move>,
    /// The length after the moves.
    pub(super) len: usize,
}

impl Axis {
    pub(super) fn new(len: usize) -> Self {
        Self { moves: Vec::new(), len }
    }

    pub(super) fn window(&mut self, start: isize, len: usize) {
        self.moves.push(Move::Window { from: self.len, start });
        self.len = len;
    }

    pub(super) fn scale(&mut self, to: usize) {
        if to != self.len {
            self.moves.push(Move::Scale { from: self.len, to });
            self.len = to;
        }
    }

    pub(super) fn mirror(&mut self) {
        self.moves.push(Move::Mirror { from: self.len });
    }

    /// How many stored pixels go to one of the result, unless it is never scaled.
    pub(super) fn shrinkage(&self) -> Option<f64> {
        let ratio = |step: &Move| match *step {
            Move::Scale { from, to } => Some(from as f64 / to as f64),
            _ => None,
        };
        self.moves.iter().filter_map(ratio).reduce(|a, b| a * b)
    }
}
