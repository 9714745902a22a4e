//! The one call that decodes files of any kind.

use super::Dataset;
use crate::error::Result;

/// What [`Dataset::decode`] takes: an `Image` or an `Audio`. For other files there is [`Dataset::map`].
pub trait Decode: sealed::MakesView {}

pub(super) mod sealed {
    use super::{Dataset, Result};

    pub trait MakesView {
        fn view_of(self, files: &Dataset, name: &str) -> Result<Dataset>;
    }
}

impl Dataset {
    /// Decodes a field of files on the workers, as each batch is made. A damaged file is an error that
    /// names it; see [`Batches::skip_bad_samples`](crate::Batches::skip_bad_samples).
    ///
    /// An `Image` makes JPEG, PNG, WebP or BMP into `u8` of `[channels, height, width]`, set upright as
    /// their EXIF data says. If no operation settles the size, the first image is read to find it, and any of another
    /// size is an error. So is a mask that would not lie on its image. A value given to [`pad`](Self::pad) before
    /// this is the default for `Image::fill`.
    ///
    /// An `Audio` makes WAV, FLAC, MP3 or Ogg Vorbis into `f32` samples or log-mel frames.
    ///
    /// ```no_run
    /// # #[cfg(all(feature = "audio", feature = "image"))] {
    /// use ndbatch::{Audio, Dataset, Image};
    ///
    /// let photos = Dataset::open("imagenet")?.decode("image", Image::rgb().random_resized_crop(224, 224))?;
    /// let speech = Dataset::open("LibriSpeech")?.decode("audio", Audio::mono(16_000).log_mel(400, 160, 80))?;
    /// # }
    /// # Ok::<(), ndbatch::Error>(())
    /// ```
    pub fn decode(&self, name: &str, steps: impl Decode) -> Result<Self> {
        steps.view_of(self, name)
    }
}
