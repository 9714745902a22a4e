//! What the library overlooks in a file's container, where that would give a wrong sound or none.

use byteorder::{ByteOrder, LittleEndian};
use memchr::memmem::{find, find_iter};

use crate::error::{Result, ensure};

/// Programs that write to a pipe claim at least this many bytes, as they cannot know better.
const UNKNOWN_SIZE: u32 = 0x7fff_0000;

#[derive(Clone, Copy)]
pub(super) struct SoundFile<'a> {
    pub(super) bytes: &'a [u8],
    /// Whether the length in the header is only a placeholder.
    pub(super) is_from_pipe: bool,
    /// The library seeks to the wrong place in ADPCM.
    pub(super) is_seekable: bool,
}

impl<'a> SoundFile<'a> {
    pub(super) fn new(bytes: &'a [u8]) -> Result<Self> {
        ensure!(!bytes.is_empty(), Corrupt, "the file is empty; get a fresh copy");
        let file = Self { bytes, is_from_pipe: false, is_seekable: true };
        if bytes.starts_with(b"RIFF") {
            return file.as_wav();
        }
        ensure!(!is_chain(bytes), Unsupported, "this is a chain of several recordings; split it");
        // An ID3v1 tag would be taken for a part of the last frame.
        let (before, last) = bytes.split_at(bytes.len().saturating_sub(128));
        Ok(if last.starts_with(b"TAG") { Self { bytes: before, ..file } } else { file })
    }

    fn as_wav(self) -> Result<Self> {
        let chunk = |name, len| self.bytes[find(self.bytes, name)? + 4..].get(..len);
        let Some(format) = chunk(b"fmt ", 20) else { return Ok(self) };
        let [codec, channels, block, bits] =
            [4, 6, 16, 18].map(|at| u32::from(LittleEndian::read_u16(&format[at..])));
        let is_pcm = [1, 3, 0xfffe].contains(&codec);
        ensure!(
            !is_pcm || block <= channels * bits.div_ceil(8),
            Unsupported,
            "its samples of {bits} bits are padded to blocks of {block} bytes; convert it, as with ffmpeg"
        );
        let is_from_pipe =
            chunk(b"data", 4).is_some_and(|it| LittleEndian::read_u32(it) >= UNKNOWN_SIZE);
        Ok(Self { is_from_pipe, is_seekable: ![2, 0x11].contains(&codec), ..self })
    }
}

/// Whether files were joined end to end. Only the first would be played.
fn is_chain(bytes: &[u8]) -> bool {
    if bytes.starts_with(b"OggS") {
        // A page that begins a stream comes after one that does not.
        return find(bytes, b"OggS\0\0")
            .is_some_and(|at| find(&bytes[at..], b"OggS\0\x02").is_some());
    }
    let count = |header: &[u8]| find_iter(bytes, header).count();
    !bytes.starts_with(b"fLaC") && count(b"Xing\0\0\0") + count(b"Info\0\0\0") > 1
}
