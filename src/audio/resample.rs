//! Changes the rate of a signal, a block at a time, by cutting or extending the block's spectrum.
//!
//! The filter is symmetric about time 0, so nothing is shifted. Blocks lie on a fixed grid and overlap by the
//! filter's reach, so a part of the result does not depend on which other parts are made.

use std::f64::consts::PI;
use std::ops::Range;
use std::sync::Arc;

use realfft::num_complex::Complex;
use realfft::{ComplexToReal, RealFftPlanner, RealToComplex};

use crate::element::reserve;
use crate::error::Result;

/// A sinc in a Kaiser window, which passes 91% of the lower Nyquist frequency and cuts all past it by 120 dB.
/// Its reach to each side is counted in samples at the lower rate.
const REACH: usize = 90;
const CUTOFF: f64 = 0.9565;
const BETA: f64 = 12.3;

/// About the samples in a block, at the lower rate.
const BLOCK: usize = 1024;

pub(super) struct Resampler {
    from: BlockSide,
    to: BlockSide,
    forward: Arc<dyn RealToComplex<f32>>,
    inverse: Arc<dyn ComplexToReal<f32>>,
    /// The filter's gain at each frequency that both rates have.
    gains: Vec<f32>,
}

/// A block at one of the rates.
#[derive(Clone, Copy)]
struct BlockSide {
    /// The samples at each end that only serve those between.
    margin: usize,
    /// The samples between the margins.
    stride: usize,
}

impl BlockSide {
    fn len(self) -> usize {
        self.stride + 2 * self.margin
    }
}

/// The samples that `len` at the rate `from` make at the rate `to`.
pub(super) fn resampled_len(len: usize, from: usize, to: usize) -> usize {
    (len as u64 * to as u64).div_ceil(from as u64) as usize
}

impl Resampler {
    pub(super) fn new(from_rate: usize, to_rate: usize) -> Self {
        // The shortest time that is a whole number of samples at both rates.
        let divisor = gcd(from_rate, to_rate);
        let period = from_rate.min(to_rate) / divisor;
        let margin = REACH.div_ceil(period);
        let periods = (BLOCK / period).max(4 * margin).next_power_of_two();
        let [from, to] = [from_rate, to_rate].map(|rate| BlockSide {
            margin: rate / divisor * margin,
            stride: rate / divisor * (periods - 2 * margin),
        });
        let mut planner = RealFftPlanner::new();
        let gains = gains(from.len().min(to.len()))
            .into_iter()
            .map(|gain| (gain / from.len() as f64) as f32)
            .collect();
        Self {
            from,
            to,
            forward: planner.plan_fft_forward(from.len()),
            inverse: planner.plan_fft_inverse(to.len()),
            gains,
        }
    }

    fn blocks(&self, made: &Range<usize>) -> Range<usize> {
        made.start / self.to.stride..made.end.div_ceil(self.to.stride)
    }

    /// The samples, of an input of `len`, that those of the result in `made` depend on.
    pub(super) fn needed(&self, made: &Range<usize>, len: usize) -> Range<usize> {
        let blocks = self.blocks(made);
        let BlockSide { margin, stride } = self.from;
        (blocks.start * stride).saturating_sub(margin)..len.min(blocks.end * stride + margin)
    }

    /// The samples of the result in `made`, from those that are needed, of which the first is number `start`.
    pub(super) fn run(&self, input: &[f32], start: usize, made: Range<usize>) -> Result<Vec<f32>> {
        let mut block = self.forward.make_input_vec();
        let mut resampled = self.inverse.make_output_vec();
        let mut spectrum = vec![Complex::default(); self.from.len().max(self.to.len()) / 2 + 1];
        let mut scratch = vec![
            Complex::default();
            self.forward.get_scratch_len().max(self.inverse.get_scratch_len())
        ];
        let mut out = Vec::new();
        reserve(&mut out, made.len())?;
        for number in self.blocks(&made) {
            // Before the signal and after it there is silence.
            let before = self.from.margin.saturating_sub(number * self.from.stride);
            let rest = input
                .get(number * self.from.stride + before - self.from.margin - start..)
                .unwrap_or_default();
            let len = rest.len().min(block.len() - before);
            block[..before].fill(0.0);
            block[before..before + len].copy_from_slice(&rest[..len]);
            block[before + len..].fill(0.0);

            let bins = &mut spectrum[..self.from.len() / 2 + 1];
            self.forward
                .process_with_scratch(&mut block, bins, &mut scratch)
                .expect("the lengths are the plan's");
            let (kept, cut) = spectrum[..self.to.len() / 2 + 1].split_at_mut(self.gains.len());
            kept.iter_mut().zip(&self.gains).for_each(|(bin, gain)| *bin *= gain);
            cut.fill(Complex::default());
            // It fails only for sums past the range of `f32`, and has done its work even then.
            _ = self.inverse.process_with_scratch(
                &mut spectrum[..self.to.len() / 2 + 1],
                &mut resampled,
                &mut scratch,
            );

            let first = number * self.to.stride;
            let wanted = made.start.saturating_sub(first)..self.to.stride.min(made.end - first);
            out.extend_from_slice(&resampled[self.to.margin..][wanted]);
        }
        Ok(out)
    }
}

/// The filter's response below the Nyquist frequency, in a block of `len` samples at the lower rate.
fn gains(len: usize) -> Vec<f64> {
    let mut taps = vec![0.0; len];
    taps[0] = CUTOFF;
    for (tap, at) in taps[1..=REACH].iter_mut().zip(1_u32..) {
        let time = f64::from(at);
        let window = bessel(BETA * (1.0 - (time / REACH as f64).powi(2)).sqrt()) / bessel(BETA);
        // A symmetric filter's response is the real part of that of one side, taken twice.
        *tap = 2.0 * window * (PI * CUTOFF * time).sin() / (PI * time);
    }
    let transform = RealFftPlanner::new().plan_fft_forward(len);
    let mut response = transform.make_output_vec();
    transform.process(&mut taps, &mut response).expect("the lengths are the plan's");
    response[..len / 2].iter().map(|bin| bin.re).collect()
}

/// The modified Bessel function of the first kind and order 0, by its series.
fn bessel(x: f64) -> f64 {
    let terms = (1..40).scan(1.0, |term, k| {
        *term *= (x / 2.0 / f64::from(k)).powi(2);
        Some(*term)
    });
    1.0 + terms.sum::<f64>()
}

fn gcd(one: usize, other: usize) -> usize {
    if other == 0 { one } else { gcd(other, one % other) }
}
