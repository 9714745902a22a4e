//! What a user asks of each recording.

use super::clip::{MAX_RATE, MAX_SECONDS};
use crate::error::{Result, ensure};

/// The most samples in a frame of a spectrogram.
const MAX_FFT: usize = 1 << 16;

/// How [`Dataset::decode`](crate::Dataset::decode) makes `f32` values of WAV, FLAC, MP3 or Ogg Vorbis files.
///
/// Whatever the order of the calls, a recording is mixed to mono, resampled, cropped, and then made into features.
///
/// | Steps | A sample is |
/// | --- | --- |
/// | None | A sequence of values from -1 to 1 |
/// | A crop | An array of `[samples]` |
/// | `log_mel` | A sequence of frames, each of `[mels]` |
/// | Both | An array of `[frames, mels]` |
///
/// ```
/// use ndbatch::Audio;
///
/// let seconds = Audio::mono(16_000).random_crop(16_000).log_mel(400, 160, 80); // [101, 80]
/// ```
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct Audio {
    pub(super) rate: usize,
    pub(super) crop: Option<SoundCrop>,
    pub(super) mel: Option<MelSettings>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct SoundCrop {
    pub(super) len: usize,
    pub(super) is_random: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct MelSettings {
    pub(super) fft: usize,
    pub(super) hop: usize,
    pub(super) mels: usize,
}

impl Audio {
    /// The mean of the channels, at `rate` samples a second.
    ///
    /// A file of another rate is resampled with no shift in time. Frequencies up to 91% of the lower
    /// Nyquist frequency pass unchanged, and those past it are cut by 120 dB.
    pub fn mono(rate: usize) -> Self {
        Self { rate, crop: None, mel: None }
    }

    /// Keeps the first `samples`, counted at the new rate. A shorter recording is followed by silence.
    pub fn crop(self, samples: usize) -> Self {
        Self { crop: Some(SoundCrop { len: samples, is_random: false }), ..self }
    }

    /// The same from a start that depends on the seed, the epoch and the sample. Only that part is decoded.
    /// Two fields with recordings of one length, such as noisy and clean speech, get the same start.
    pub fn random_crop(self, samples: usize) -> Self {
        Self { crop: Some(SoundCrop { len: samples, is_random: true }), ..self }
    }

    /// Makes `1 + samples / hop` frames of `mels` bands each, from windows of `fft` samples.
    ///
    /// The values are librosa's `log(maximum(melspectrogram(y, sr, n_fft, hop_length, n_mels, pad_mode="reflect"), 1e-10))`,
    /// transposed. That is a periodic Hann window centred on each frame, the power, Slaney's mel scale and
    /// normalisation from 0 Hz to half the rate, and the natural logarithm.
    pub fn log_mel(self, fft: usize, hop: usize, mels: usize) -> Self {
        Self { mel: Some(MelSettings { fft, hop, mels }), ..self }
    }

    pub(super) fn check(&self) -> Result<()> {
        let rate = self.rate;
        ensure!(
            (1..=MAX_RATE).contains(&rate),
            Invalid,
            "found a rate of {rate}, expected 1 to {MAX_RATE} samples a second"
        );
        if let Some(SoundCrop { len, .. }) = self.crop {
            let most = rate.saturating_mul(MAX_SECONDS);
            ensure!(
                (1..=most).contains(&len),
                Invalid,
                "found a crop of {len} samples, expected 1 to {most}"
            );
        }
        if let Some(MelSettings { fft, hop, mels }) = self.mel {
            ensure!(
                (2..=MAX_FFT).contains(&fft) && hop > 0 && (1..=fft / 2 + 1).contains(&mels),
                Invalid,
                "found `log_mel({fft}, {hop}, {mels})`, expected a window of 2 to {MAX_FFT} samples, a hop of at \
                 least 1, and at most half as many mels as the window has samples, as in `log_mel(400, 160, 80)`"
            );
        }
        Ok(())
    }
}
