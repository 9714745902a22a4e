//! Tells which fields hold recordings, and decodes them if the command was built to.

use ndbatch::Dataset;

use crate::failure::Result;
use crate::images::files_that;

/// The fields of bytes that are named for recordings, or that begin with one.
pub fn fields_of(dataset: &Dataset) -> Vec<String> {
    let is_sound = |bytes: &[u8]| {
        [&b"fLaC"[..], b"OggS", b"ID3", b"\xff\xfb"].iter().any(|magic| bytes.starts_with(magic))
            || bytes.get(8..12) == Some(b"WAVE")
    };
    files_that(dataset, &["audio", "wav", "flac", "mp3", "ogg"], is_sound)
}

/// Decodes all of each recording, to few samples.
#[cfg(feature = "audio")]
pub fn decode_whole(dataset: &Dataset, name: &str) -> Result<Dataset> {
    Ok(dataset.decode(name, ndbatch::Audio::mono(1000))?)
}

/// The start of each recording, as far as the longest of the `shown` ones goes, or for 4 s.
#[cfg(feature = "audio")]
pub fn spectrograms(dataset: &Dataset, name: &str, shown: &[usize]) -> Result<Dataset> {
    const RATE: usize = 16_000;
    let audio = ndbatch::Audio::mono(RATE);
    let lengths = dataset.subset(shown)?.decode(name, audio.clone())?.lengths(name)?;
    let len = lengths.into_iter().max().unwrap_or(0).clamp(RATE / 4, 4 * RATE);
    Ok(dataset.decode(name, audio.crop(len).log_mel(512, 128, 80))?)
}

#[cfg(not(feature = "audio"))]
pub fn decode_whole(_: &Dataset, name: &str) -> Result<Dataset> {
    Err(crate::failure::Failure::usage(format!(
        "decoding field {name:?} needs ndbatch's `audio` feature; install the command with --features full"
    )))
}

#[cfg(not(feature = "audio"))]
pub fn spectrograms(dataset: &Dataset, name: &str, _: &[usize]) -> Result<Dataset> {
    decode_whole(dataset, name)
}
