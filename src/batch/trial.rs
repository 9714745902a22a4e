//! Finds out whether a second thread makes batches from memory any quicker.
//!
//! It does where the cores share a cache, and can do harm where they do not, or where one is taken.
//! On a virtual machine that changes from second to second. So the two ways are timed in turns,
//! and the quicker is kept for longer each time that it wins again.

use std::time::{Duration, Instant};

/// For how many spans the winner is kept, at first and at most. A change of way is dear: the
/// allocator gives the memory of the work ahead back to the system, and has to fault it in again.
const FIRST_TERM: usize = 128;
const LONGEST_TERM: usize = 1024;

/// Doing without has to be this much quicker to win, as the caller's own work varies too.
const MARGIN: f64 = 0.97;

pub(super) struct Trial {
    /// The batches that are timed. Others pass before them, while the work ahead adjusts.
    span: usize,
    is_helped: bool,
    /// The batches to go in this way, and since when the last `span` of them have been timed.
    left: usize,
    since: Instant,
    /// The time of the other way, while this one is on trial.
    to_beat: Option<Duration>,
    term: usize,
}

impl Trial {
    /// It begins alone, so that help is started only once in a short run.
    pub(super) fn new(span: usize, since: Instant) -> Self {
        Self { span, is_helped: false, left: span, since, to_beat: None, term: FIRST_TERM / 2 }
    }

    /// Counts a batch, and tells whether to have help from now on, if that may have changed.
    #[inline]
    pub(super) fn count(&mut self, now: impl Fn() -> Instant) -> Option<bool> {
        self.left -= 1;
        if self.left == self.span {
            self.since = now();
        }
        (self.left == 0).then(|| self.turn(now() - self.since))
    }

    fn turn(&mut self, taken: Duration) -> bool {
        let Some(other) = self.to_beat.take() else {
            self.is_helped = !self.is_helped;
            // Work ahead takes longer to start than to run out.
            let spans = if self.is_helped { 3 } else { 2 };
            (self.to_beat, self.left) = (Some(taken), spans * self.span);
            return self.is_helped;
        };
        let (helped, alone) = if self.is_helped { (taken, other) } else { (other, taken) };
        let help_wins = alone >= helped.mul_f64(MARGIN);
        let is_upset = help_wins == self.is_helped;
        self.term = if is_upset { FIRST_TERM } else { LONGEST_TERM.min(2 * self.term) };
        (self.is_helped, self.left) = (help_wins, self.span * self.term);
        help_wins
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The time of some batches, of which each takes 10 alone and `helped` with help.
    fn run(batches: usize, helped: impl Fn(usize) -> u64) -> u64 {
        let start = Instant::now();
        let (mut trial, mut is_helped, mut taken) = (Trial::new(4, start), false, 0);
        for batch in 0..batches {
            taken += if is_helped { helped(batch) } else { 10 };
            is_helped = trial.count(|| start + Duration::from_micros(taken)).unwrap_or(is_helped);
        }
        taken
    }

    #[test]
    fn the_quicker_way_is_kept_and_a_change_is_noticed() {
        assert!(run(10_000, |_| 5) < 51_000);
        assert!(run(10_000, |_| 20) < 102_000);
        let changing = run(20_000, |batch| if batch < 10_000 { 20 } else { 5 });
        assert!(changing < 165_000, "{changing}");
    }
}
