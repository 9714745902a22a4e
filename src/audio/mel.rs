//! Log-mel spectrograms, by the conventions that [`Audio::log_mel`](super::Audio::log_mel) states.

use std::f64::consts::TAU;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use super::recipe::MelSettings;
use crate::element::reserve;
use crate::error::Result;

/// The least power, so that silence has a logarithm.
const FLOOR: f32 = 1e-10;

/// Frames are weighed side by side, this many at a time, so that each step is one vector operation.
const LANES: usize = 8;

pub(super) struct MelBank {
    settings: MelSettings,
    window: Vec<f32>,
    transform: Arc<dyn RealToComplex<f32>>,
    /// Each band's first bin, and its weights from there on.
    bands: Vec<(usize, Vec<f32>)>,
}

impl MelBank {
    pub(super) fn new(settings: MelSettings, rate: usize) -> Self {
        let MelSettings { fft, mels, .. } = settings;
        let window =
            (0..fft).map(|at| (0.5 - 0.5 * (TAU * at as f64 / fft as f64).cos()) as f32).collect();
        let edge =
            |number: usize| to_hertz(to_mel(rate as f64 / 2.0) * number as f64 / (mels + 1) as f64);
        let bin_hertz = rate as f64 / fft as f64;
        let band = |number: usize| {
            let [low, peak, high] = [number, number + 1, number + 2].map(edge);
            let weight = |bin: usize| {
                let hertz = bin as f64 * bin_hertz;
                let height = ((hertz - low) / (peak - low)).min((high - hertz) / (high - peak));
                (height.max(0.0) * 2.0 / (high - low)) as f32
            };
            let first = ((low / bin_hertz).ceil() as usize).min(fft / 2);
            (first, (first..=((high / bin_hertz) as usize).min(fft / 2)).map(weight).collect())
        };
        Self {
            settings,
            window,
            transform: RealFftPlanner::new().plan_fft_forward(fft),
            bands: (0..mels).map(band).collect(),
        }
    }

    pub(super) fn mels(&self) -> usize {
        self.settings.mels
    }

    /// The frames of a signal of `len` samples, which is not 0.
    pub(super) fn frames(&self, len: usize) -> usize {
        1 + (len - self.settings.fft % 2) / self.settings.hop
    }

    /// The bands of each frame, one frame after another.
    pub(super) fn run(&self, signal: &[f32]) -> Result<Vec<f32>> {
        let frames = self.frames(signal.len());
        let mut out = Vec::new();
        reserve(&mut out, frames.saturating_mul(self.mels()))?;
        let mut frame = self.transform.make_input_vec();
        let mut spectrum = self.transform.make_output_vec();
        let mut scratch = self.transform.make_scratch_vec();
        let mut powers = vec![[0.0_f32; LANES]; spectrum.len()];
        let mut logs = vec![[0.0_f32; LANES]; self.mels()];
        for first in (0..frames).step_by(LANES) {
            let lanes = 0..LANES.min(frames - first);
            for lane in lanes.clone() {
                self.cut(signal, first + lane, &mut frame);
                self.transform
                    .process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                    .expect("the lengths are the plan's");
                powers
                    .iter_mut()
                    .zip(&spectrum)
                    .for_each(|(power, bin)| power[lane] = bin.norm_sqr());
            }
            for (log, (first_bin, weights)) in logs.iter_mut().zip(&self.bands) {
                let add = |sums: [f32; LANES], (weight, powers): (&f32, &[f32; LANES])| {
                    std::array::from_fn(|lane| sums[lane] + weight * powers[lane])
                };
                *log = weights.iter().zip(&powers[*first_bin..]).fold([0.0; LANES], add);
            }
            logs.as_flattened_mut().iter_mut().for_each(|power| *power = ln(power.max(FLOOR)));
            lanes.for_each(|lane| out.extend(logs.iter().map(|log| log[lane])));
        }
        Ok(out)
    }

    /// Puts the windowed samples of the frame of this `number` into `frame`.
    fn cut(&self, signal: &[f32], number: usize, frame: &mut [f32]) {
        let MelSettings { fft, hop, .. } = self.settings;
        let centre = number * hop;
        if let Some(samples) =
            centre.checked_sub(fft / 2).and_then(|start| signal.get(start..start + fft))
        {
            return frame
                .iter_mut()
                .zip(samples)
                .zip(&self.window)
                .for_each(|((to, sample), weight)| *to = sample * weight);
        }
        // The signal is mirrored at each end, as often as it takes.
        let period = (2 * signal.len() - 2).max(1);
        for (at, (to, weight)) in frame.iter_mut().zip(&self.window).enumerate() {
            let place = (centre + at).abs_diff(fft / 2) % period;
            *to = signal[place.min(period - place)] * weight;
        }
    }
}

/// The natural logarithm of a positive, normal number, to within its last two bits. Unlike `f32::ln` it is vectorised,
/// and the same on every platform.
#[inline]
fn ln(value: f32) -> f32 {
    // The mantissa is brought between the roots of a half and of two, where the series is short.
    let shifted = value.to_bits() as i32 - std::f32::consts::FRAC_1_SQRT_2.to_bits() as i32;
    let exponent = shifted >> 23;
    let mantissa = f32::from_bits((value.to_bits() as i32 - (exponent << 23)) as u32);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0
        + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0 + square * (2.0 / 9.0))));
    exponent as f32 * std::f32::consts::LN_2 + ratio * series
}

/// Slaney's scale is linear up to 15 mels at 1 kHz, and logarithmic from there, with 27 mels to a factor of 6.4.
fn to_mel(hertz: f64) -> f64 {
    if hertz < 1000.0 { hertz * 0.015 } else { 15.0 + 27.0 * (hertz / 1000.0).log(6.4) }
}

fn to_hertz(mel: f64) -> f64 {
    if mel < 15.0 { mel / 0.015 } else { 1000.0 * 6.4_f64.powf((mel - 15.0) / 27.0) }
}
