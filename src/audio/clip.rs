//! One encoded recording, of which any range can be decoded.

use std::io::Cursor;
use std::ops::Range;

use symphonia::core::codecs::audio::well_known::{CODEC_ID_MP3, CODEC_ID_VORBIS};
use symphonia::core::codecs::audio::{AudioCodecParameters, AudioDecoder, AudioDecoderOptions};
use symphonia::core::errors::Error as LibraryError;
use symphonia::core::formats::probe::Hint;
use symphonia::core::formats::{FormatReader, SeekMode, SeekTo, Track, TrackType};
use symphonia::core::io::MediaSourceStream;
use symphonia::core::packet::Packet;
use symphonia::core::units::Timestamp;

use super::container::SoundFile;
use crate::element::reserve;
use crate::error::{Error, Result, ensure, error};

pub(super) const MAX_RATE: usize = 768_000;
pub(super) const MAX_SECONDS: usize = 10 * 3600;

/// The samples of MP3 and Vorbis overlap with those of earlier packets, so decoding starts this much before.
const RUN_UP: usize = 16 << 10;

pub(super) struct Clip<'a> {
    reader: Box<dyn FormatReader + 'a>,
    track: Track,
    codec: AudioCodecParameters,
    is_seekable: bool,
    pub(super) rate: usize,
    /// The samples in each channel.
    pub(super) len: usize,
}

impl<'a> Clip<'a> {
    /// Reads the header. Where that has no length, the packets are counted.
    pub(super) fn open(file: &'a [u8]) -> Result<Self> {
        let file = SoundFile::new(file)?;
        let mut clip = Self::with_header(file)?;
        let is_stated = !file.is_from_pipe && !clip.has_guessed_len();
        let len = match clip.track.num_frames.filter(|&len| len > 0 && is_stated) {
            Some(len) => len,
            None => Self::with_header(file)?.count()?,
        };
        let seconds = len / clip.rate as u64;
        ensure!(
            seconds <= MAX_SECONDS as u64,
            Unsupported,
            "the recording claims {seconds} s, past the limit of {MAX_SECONDS}; unless it is damaged, split it"
        );
        ensure!(len > 0, Corrupt, "the recording has no samples; remove it, or get a fresh copy");
        clip.len = len as usize;
        Ok(clip)
    }

    fn with_header(file: SoundFile<'a>) -> Result<Self> {
        let stream = MediaSourceStream::new(Box::new(Cursor::new(file.bytes)), Default::default());
        let reader = symphonia::default::get_probe().probe(
            &Hint::new(),
            stream,
            Default::default(),
            Default::default(),
        );
        let reader = reader.map_err(unknown_or_damaged)?;
        let track = reader.default_track(TrackType::Audio).ok_or_else(unknown)?.clone();
        let codec =
            track.codec_params.as_ref().and_then(|it| it.audio()).ok_or_else(unknown)?.clone();
        let rate = codec.sample_rate.unwrap_or(0) as usize;
        ensure!(
            (1..=MAX_RATE).contains(&rate),
            Corrupt,
            "found a rate of {rate}, expected 1 to {MAX_RATE} samples a second"
        );
        Ok(Self { reader, track, codec, is_seekable: file.is_seekable, rate, len: 0 })
    }

    /// The library guesses the length of an MP3 file that does not state it, and would neither seek nor play past that.
    fn has_guessed_len(&self) -> bool {
        self.codec.codec == CODEC_ID_MP3 && self.track.delay.is_none()
    }

    fn count(mut self) -> Result<u64> {
        let mut len = 0;
        let mut decoder = self.decoder()?;
        let mut in_a_packet = None;
        while let Some(packet) = self.next_packet()? {
            len += if self.has_guessed_len() {
                *in_a_packet.get_or_insert(packet.dur.get())
            } else {
                decoder.decode(&packet).map_err(damaged)?.frames() as u64
            };
        }
        Ok(len)
    }

    fn decoder(&self) -> Result<Box<dyn AudioDecoder>> {
        let options = AudioDecoderOptions::default().gapless(!self.has_guessed_len());
        symphonia::default::get_codecs()
            .make_audio_decoder(&self.codec, &options)
            .map_err(unknown_or_damaged)
    }

    fn next_packet(&mut self) -> Result<Option<Packet>> {
        loop {
            match self.reader.next_packet() {
                Ok(Some(packet)) if packet.track_id != self.track.id => {}
                // Whether that is too early shows from the length.
                Err(LibraryError::IoError(_)) => return Ok(None),
                Err(LibraryError::ResetRequired) => {
                    return Err(error!(
                        Unsupported,
                        "this is a chain of several recordings; split it"
                    ));
                }
                next => return next.map_err(damaged),
            }
        }
    }

    /// The mean of the channels in a `range` within the recording.
    pub(super) fn decode(mut self, range: Range<usize>) -> Result<Vec<f32>> {
        let seeks = self.is_seekable && !self.has_guessed_len();
        let mut decoder = self.decoder()?;
        let overlaps = [CODEC_ID_MP3, CODEC_ID_VORBIS].contains(&self.codec.codec);
        let from = range.start.saturating_sub(if overlaps { RUN_UP } else { 0 });
        // The time of the first sample that is played.
        let origin = self.track.start_ts.get().max(0);
        if from > 0 && seeks {
            let ts = Timestamp::new(origin + from as i64);
            self.reader
                .seek(SeekMode::Accurate, SeekTo::Timestamp { ts, track_id: self.track.id })
                .map_err(damaged)?;
        }
        let mut mono = Vec::new();
        let mut channels: Vec<Vec<f32>> = Vec::new();
        while mono.len() < range.len() {
            let next = range.start + mono.len();
            let cut_short = || damaged(format_args!("it ends after {next} samples"));
            let packet = self.next_packet()?.ok_or_else(cut_short)?;
            let start = packet
                .pts
                .get()
                .saturating_add_unsigned(packet.trim_start.get())
                .saturating_sub(origin);
            let ends_by =
                |sample: usize| start.saturating_add_unsigned(packet.dur.get()) <= sample as i64;
            if !seeks && ends_by(from) {
                continue;
            }
            let decoded = match decoder.decode(&packet) {
                Err(_) if from > 0 && ends_by(next) => continue,
                decoded => decoded.map_err(damaged)?,
            };
            let skipped = (next as i64).saturating_sub(start);
            if decoded.frames() == 0 || skipped >= decoded.frames() as i64 {
                continue;
            }
            // The reader passes over what it cannot parse, which would shift all that follows.
            let skipped = usize::try_from(skipped)
                .map_err(|_| damaged(format_args!("sample {next} is lost")))?;
            ensure!(
                decoded.spec().rate() as usize == self.rate,
                Unsupported,
                "the rate changes within the recording; convert it"
            );
            decoded.copy_to_vecs_planar(&mut channels);
            let len = (decoded.frames() - skipped).min(range.len() - mono.len());
            // Memory grows with what is there, and not with what a header claims.
            if mono.capacity() - mono.len() < len {
                let more = mono.len().max(1 << 20).max(len).min(range.len() - mono.len());
                reserve(&mut mono, more)?;
            }
            mix(&channels, skipped..skipped + len, &mut mono);
        }
        ensure!(
            mono.iter().fold(true, |all, it| all & it.is_finite()),
            Corrupt,
            "the recording has a NaN or an infinity; get a fresh copy"
        );
        Ok(mono)
    }
}

fn mix(channels: &[Vec<f32>], range: Range<usize>, mono: &mut Vec<f32>) {
    let start = mono.len();
    mono.extend_from_slice(&channels[0][range.clone()]);
    if channels.len() > 1 {
        let sums = &mut mono[start..];
        for channel in &channels[1..] {
            sums.iter_mut().zip(&channel[range.clone()]).for_each(|(sum, value)| *sum += value);
        }
        sums.iter_mut().for_each(|sum| *sum /= channels.len() as f32);
    }
}

fn unknown_or_damaged(cause: LibraryError) -> Error {
    if matches!(cause, LibraryError::Unsupported(_)) { unknown() } else { damaged(cause) }
}

fn unknown() -> Error {
    error!(
        Unsupported,
        "expected WAV, FLAC, MP3 or Ogg Vorbis, found none of them; convert Opus, AAC, RF64 and others, as with ffmpeg"
    )
}

fn damaged(cause: impl std::fmt::Display) -> Error {
    error!(Corrupt, "the recording is truncated or damaged ({cause}); get a fresh copy")
}
