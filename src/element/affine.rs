//! Normalisation, laid out so that a kernel can apply it while it converts.

/// `(x - mean) * scale`, where the constants change every `run` elements and then repeat.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Affine {
    /// Elements after which the channels start again.
    period: usize,
    pub(super) run: usize,
    pub(super) means: Vec<f32>,
    pub(super) scales: Vec<f32>,
}

impl Affine {
    /// Shorter runs are slower than a table with an entry for each element.
    const SHORTEST_RUN: usize = 64;
    const SHORTEST_TABLE: usize = 256;

    /// Each channel has `run` consecutive elements. There is a deviation for every mean.
    pub(crate) fn new(means: &[f32], deviations: &[f32], run: usize) -> Self {
        let scales: Vec<f32> = deviations.iter().map(|deviation| 1.0 / deviation).collect();
        let period = (run * means.len()).max(1);
        if means.len() == 1 {
            return Self { period: 1, run: usize::MAX, means: means.to_vec(), scales };
        }
        if run >= Self::SHORTEST_RUN {
            return Self { period, run, means: means.to_vec(), scales };
        }
        // Whole vectors of 8 lanes, so that only the end of a row is left to scalar code.
        let repeats = Self::SHORTEST_TABLE.div_ceil(period).next_multiple_of(8);
        let repeats = if period < Self::SHORTEST_TABLE { repeats } else { 1 };
        let table = |channels: &[f32]| {
            let once = channels.iter().flat_map(|&it| std::iter::repeat_n(it, run.max(1)));
            once.collect::<Vec<_>>().repeat(repeats)
        };
        Self { period, run: 1, means: table(means), scales: table(&scales) }
    }

    /// Normalises a row in place by the table, which there is when `run` is 1.
    #[inline(always)]
    pub(super) fn apply(&self, row: &mut [f32]) {
        for part in row.chunks_mut(self.means.len()) {
            for ((value, mean), scale) in part.iter_mut().zip(&self.means).zip(&self.scales) {
                *value = (*value - mean) * scale;
            }
        }
    }

    /// Rows that are normalised must be a whole number of these elements.
    pub(crate) fn period(&self) -> usize {
        self.period
    }
}
