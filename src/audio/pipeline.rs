//! Takes one file through the steps of an [`Audio`].

use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::Audio;
use super::clip::Clip;
use super::mel::MelBank;
use super::resample::{Resampler, resampled_len};
use crate::element::reserve;
use crate::error::{ErrorKind, Result, catch, ensure};
use crate::field::{DType, Field};
use crate::random::Key;
use crate::sync::lock;

/// How many rates of files have their resamplers kept.
const KEPT_RATES: usize = 16;

/// The most steps in a sequence.
const MAX_STEPS: usize = i32::MAX as usize;

pub(crate) struct SoundPipeline {
    audio: Audio,
    mel: Option<MelBank>,
    resamplers: Mutex<Vec<(usize, Arc<Resampler>)>>,
}

impl PartialEq for SoundPipeline {
    fn eq(&self, other: &Self) -> bool {
        self.audio == other.audio
    }
}

impl SoundPipeline {
    pub(crate) fn new(audio: Audio) -> Result<Self> {
        audio.check()?;
        Ok(Self {
            mel: audio.mel.map(|it| MelBank::new(it, audio.rate)),
            audio,
            resamplers: Mutex::default(),
        })
    }

    pub(crate) fn is_random(&self) -> bool {
        self.audio.crop.is_some_and(|crop| crop.is_random)
    }

    pub(crate) fn output(&self, name: &str) -> Field {
        let step = Vec::from_iter(self.mel.as_ref().map(MelBank::mels));
        match self.audio.crop {
            Some(crop) => {
                Field::new(name, DType::F32, [&[self.steps_of(crop.len)], &step[..]].concat())
            }
            None => Field::sequence(name, DType::F32, step),
        }
    }

    /// The length of the first axis of the output, for so many samples at the new rate.
    fn steps_of(&self, samples: usize) -> usize {
        self.mel.as_ref().map_or(samples, |mel| mel.frames(samples))
    }

    /// The steps that a whole file makes, by its header.
    pub(crate) fn steps(&self, file: &[u8]) -> Result<usize> {
        guarded(|| {
            Clip::open(file)
                .map(|clip| self.steps_of(resampled_len(clip.len, clip.rate, self.audio.rate)))
        })
    }

    pub(crate) fn run(&self, file: &[u8], draws: Key) -> Result<Vec<f32>> {
        let mut signal = guarded(|| {
            let clip = Clip::open(file)?;
            let wanted = self.wanted(resampled_len(clip.len, clip.rate, self.audio.rate), draws);
            let len = wanted.len();
            ensure!(
                len <= MAX_STEPS,
                Unsupported,
                "{len} samples are past the limit of {MAX_STEPS}; crop the recording"
            );
            if clip.rate == self.audio.rate {
                return clip.decode(wanted);
            }
            let resampler = self.resampler(clip.rate);
            let needed = resampler.needed(&wanted, clip.len);
            resampler.run(&clip.decode(needed.clone())?, needed.start, wanted)
        })?;
        if let Some(crop) = self.audio.crop {
            let silence = crop.len - signal.len();
            reserve(&mut signal, silence)?;
            signal.resize(crop.len, 0.0);
        }
        match &self.mel {
            Some(mel) => mel.run(&signal),
            None => Ok(signal),
        }
    }

    /// The part that is used of `len` samples at the new rate.
    fn wanted(&self, len: usize, draws: Key) -> Range<usize> {
        let Some(crop) = self.audio.crop.filter(|crop| crop.len < len) else { return 0..len };
        let start = if crop.is_random { draws.rng().below(len - crop.len + 1) } else { 0 };
        start..start + crop.len
    }

    fn resampler(&self, rate: usize) -> Arc<Resampler> {
        if let Some((_, known)) = lock(&self.resamplers).iter().find(|it| it.0 == rate) {
            return Arc::clone(known);
        }
        let made = Arc::new(Resampler::new(rate, self.audio.rate));
        let mut kept = lock(&self.resamplers);
        kept.truncate(KEPT_RATES - 1);
        kept.insert(0, (rate, Arc::clone(&made)));
        made
    }
}

fn guarded<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch(ErrorKind::Corrupt, "the recording is damaged: its decoder", work)
}
