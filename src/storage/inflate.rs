//! The bytes of a compressed file or a deflated zip member, read as if they were plain.
//!
//! Reads in order carry on where an earlier one stopped; any other starts again from the top.
//! Nothing is unpacked past the declared size.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;
use std::sync::Arc;

use byteorder::{LittleEndian, ReadBytesExt};
use flate2::Crc;
use flate2::bufread::{DeflateDecoder, GzDecoder};

use super::file::fill;
use super::member::check_crc;
use super::parking::{self, Cursors};
use super::{Blob, BlobReader, Codec};
use crate::error::{Error, Result, ensure, error};
use crate::sync::OnceLock;
use crate::sync::lock;

/// No deflate stream unpacks to more than this many times its size.
const MAX_RATIO: u64 = 1032;

/// The other codecs have no such bound, so a file is refused once it unpacks to more than this many
/// times its size, and to more than [`ALWAYS_UNPACKED`].
const RATIO_LIMIT: u64 = 2000;
const ALWAYS_UNPACKED: u64 = 64 << 20;

/// The compressed bytes that are read at once, after a header.
const INPUT: u64 = 1 << 17;

/// Places that reading can carry on from: one for each array of a file that is read in step.
const MAX_CURSORS: usize = 32;

pub(crate) struct Inflated {
    compressed: Arc<dyn Blob>,
    compressed_len: u64,
    codec: Codec,
    /// The name and checksum of a zip member. A gzip file has its checksums inside.
    member: Option<(String, u32)>,
    /// What a header claims, or else what reaching the end showed.
    len: OnceLock<u64>,
    /// Set once the end has been checked, to the bytes after it.
    verified: OnceLock<u64>,
    cursors: Arc<Cursors>,
}

enum StreamDecoder {
    /// Its framing is read here, to tell what follows the last member.
    Deflate(DeflateDecoder<BufReader<BlobReader>>),
    /// It checks its own frames.
    Other(Box<dyn Read + Send>),
}

pub(super) struct Inflater {
    decoder: StreamDecoder,
    position: u64,
    /// Of the present gzip member. `None` at the end of the last.
    crc: Option<Crc>,
}

impl Inflated {
    pub(crate) fn new(compressed: Arc<dyn Blob>, codec: Codec) -> Result<Self> {
        codec.check_built().map_err(|error| error.at(compressed.path()))?;
        let compressed_len = compressed.len()?;
        let len = OnceLock::new();
        let verified = OnceLock::new();
        Ok(Self {
            compressed,
            compressed_len,
            codec,
            member: None,
            len,
            verified,
            cursors: Arc::default(),
        })
    }

    pub(crate) fn member(
        compressed: Arc<dyn Blob>,
        name: &str,
        len: u64,
        crc: u32,
    ) -> Result<Self> {
        let member =
            Self { member: Some((name.to_owned(), crc)), ..Self::new(compressed, Codec::Gzip)? };
        member.len_given(len)?;
        Ok(member)
    }

    fn locate(&self, error: Error) -> Error {
        match &self.member {
            Some((name, _)) => error.within(format_args!("member {name:?}")).at(self.path()),
            None => error.at(self.path()),
        }
    }

    fn damaged(&self, cause: io::Error) -> Error {
        let compressed = self.compressed_len;
        let codec = self.codec.name();
        cause.downcast().unwrap_or_else(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => error!(
                Corrupt,
                "truncated: the compressed data breaks off after {compressed} bytes of {codec}; get a fresh copy"
            ),
            _ => error!(Corrupt, "the compressed data is damaged ({codec}: {cause}); get a fresh copy"),
        })
    }

    /// A cursor at `offset`, or at the end if that comes first.
    fn seek(&self, offset: u64) -> Result<Inflater> {
        let mut cursors = lock(&self.cursors);
        let behind = (0..cursors.len()).filter(|&at| cursors[at].position <= offset);
        let nearest = behind.max_by_key(|&at| cursors[at].position).map(|at| cursors.remove(at));
        drop(cursors);
        let mut cursor = nearest.map_or_else(|| self.start(offset), Ok)?;
        let mut skipped = vec![0; (offset - cursor.position).min(1 << 16) as usize];
        while cursor.position < offset && cursor.crc.is_some() {
            let len = (offset - cursor.position).min(skipped.len() as u64) as usize;
            self.advance(&mut cursor, &mut skipped[..len])?;
        }
        Ok(cursor)
    }

    fn start(&self, offset: u64) -> Result<Inflater> {
        // A header, which is read from the top before the length is known, needs little input.
        let is_header = offset == 0 && (self.member.is_some() || self.len.get().is_none());
        let capacity = self.compressed_len.min(if is_header && self.codec == Codec::Gzip {
            1 << 10
        } else {
            INPUT
        });
        let mut input =
            BufReader::with_capacity(capacity as usize, BlobReader::new(&self.compressed, 0));
        let decoder = if self.codec == Codec::Gzip {
            if self.member.is_none() {
                self.skip_gzip_header(&mut input)?;
            }
            StreamDecoder::Deflate(DeflateDecoder::new(input))
        } else {
            StreamDecoder::Other(self.codec.decoder(input)?)
        };
        Ok(Inflater { decoder, position: 0, crc: Some(Crc::new()) })
    }

    fn skip_gzip_header(&self, input: &mut impl BufRead) -> Result<()> {
        let mut decoder = GzDecoder::new(input);
        match decoder.header() {
            Some(_) => Ok(()),
            None => decoder.read(&mut [0]).map(drop).map_err(|cause| self.damaged(cause)),
        }
    }

    /// Fills `buffer`, stopping short only at the end, where the checks are made.
    fn advance(&self, cursor: &mut Inflater, buffer: &mut [u8]) -> Result<usize> {
        if let StreamDecoder::Deflate(decoder) = &mut cursor.decoder
            && cursor.position > INPUT
            && (decoder.get_ref().capacity() as u64) < INPUT.min(self.compressed_len)
        {
            let rest = BlobReader::new(&self.compressed, decoder.get_mut().stream_position()?);
            *decoder.get_mut() = BufReader::with_capacity(INPUT as usize, rest);
        }
        let mut done = 0;
        while let (Some(crc), true) = (&mut cursor.crc, done < buffer.len()) {
            // In pieces, so that the checksum reads them from the cache.
            let end = buffer.len().min(done + (1 << 18));
            let piece = &mut buffer[done..end];
            let read = match &mut cursor.decoder {
                StreamDecoder::Deflate(decoder) => fill(piece, |_, rest| decoder.read(rest))
                    .inspect(|&read| crc.update(&piece[..read])),
                StreamDecoder::Other(decoder) => fill(piece, |_, rest| decoder.read(rest)),
            };
            let read = read.map_err(|cause| self.damaged(cause))?;
            self.check_ratio(cursor.position + read as u64)?;
            (done, cursor.position) = (done + read, cursor.position + read as u64);
            if let Some(&len) = self.len.get() {
                ensure!(
                    cursor.position <= len,
                    Corrupt,
                    "unpacks to more than the {len} bytes declared"
                );
            }
            if done < end {
                self.end_member(cursor)?;
            }
        }
        Ok(done)
    }

    fn check_ratio(&self, unpacked: u64) -> Result<()> {
        let compressed = self.compressed_len;
        ensure!(
            unpacked <= compressed.saturating_mul(RATIO_LIMIT).max(ALWAYS_UNPACKED),
            Unsupported,
            "its {compressed} bytes unpack past the limit of {RATIO_LIMIT} times as many; if that is right, unpack it first"
        );
        Ok(())
    }

    /// Checks the member that just ended, and moves on to the next one if there is one.
    fn end_member(&self, cursor: &mut Inflater) -> Result<()> {
        let crc = cursor.crc.take().unwrap_or_default();
        let StreamDecoder::Deflate(decoder) = &mut cursor.decoder else {
            return self.end(cursor.position, 0);
        };
        let input = decoder.get_mut();
        let mut left_over = 0;
        if let Some((_, expected)) = self.member {
            check_crc(crc.sum(), expected)?;
        } else {
            let mut word = || input.read_u32::<LittleEndian>().map_err(|it| self.damaged(it));
            check_crc(crc.sum(), word()?)?;
            let found = crc.amount();
            let expected = word()?;
            ensure!(
                found == expected,
                Corrupt,
                "unpacks to {found} bytes, its trailer says {expected}"
            );
            // Like gzip itself, pass over the zeros that tape and block devices pad with.
            while input.fill_buf()?.first() == Some(&0) {
                input.consume(1);
            }
            left_over = self.compressed_len.saturating_sub(input.stream_position()?);
            if self.starts_member(input)? {
                self.skip_gzip_header(input)?;
                decoder.reset_data();
                cursor.crc = Some(Crc::new());
                return Ok(());
            }
        }
        self.end(cursor.position, left_over)
    }

    /// Checks the length that was `found` at the end.
    fn end(&self, found: u64, left_over: u64) -> Result<()> {
        let expected = *self.len.get_or_init(|| found);
        ensure!(
            found == expected,
            Corrupt,
            "truncated: unpacks to {found} bytes, expected {expected}"
        );
        self.verified.get_or_init(|| left_over);
        Ok(())
    }

    /// Whether another gzip member comes next, even one cut short, and not just a stray newline.
    fn starts_member(&self, input: &mut BufReader<BlobReader>) -> Result<bool> {
        Ok(match input.fill_buf()? {
            [0x1f] => {
                let next = self.compressed.read_up_to(input.stream_position()? + 1, 1)?;
                matches!(next[..], [] | [0x8b])
            }
            next => next.starts_with(&[0x1f, 0x8b]),
        })
    }

    fn read(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        // No cursor is kept at the end, so a read there would unpack it all again.
        if self.verified.get().is_some() && self.len.get().is_some_and(|&len| offset >= len) {
            return Ok(0);
        }
        let mut cursor = self.seek(offset)?;
        let read = self.advance(&mut cursor, buffer)?;
        if self.len.get() == Some(&cursor.position) {
            // The last byte is handed out only once the checksum after it has held.
            self.advance(&mut cursor, &mut [0])?;
        } else {
            let mut cursors = lock(&self.cursors);
            if cursors.len() == MAX_CURSORS {
                cursors.remove(0);
            }
            cursors.push(cursor);
            drop(cursors);
            // The members of an archive are read in step, however many they are.
            if self.member.is_none() {
                parking::note(&self.cursors);
            }
        }
        Ok(read)
    }
}

impl Blob for Inflated {
    fn path(&self) -> Option<&Path> {
        self.compressed.path()
    }

    fn len(&self) -> Result<u64> {
        if self.len.get().is_none() {
            self.verify()?;
        }
        Ok(self.len.get().copied().unwrap_or(0))
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.read(offset, buffer).map_err(|error| self.locate(error))
    }

    fn len_given(&self, claimed: u64) -> Result<u64> {
        let compressed = self.compressed_len;
        if self.len.get().is_none()
            && self.codec == Codec::Gzip
            && claimed > compressed.saturating_mul(MAX_RATIO)
        {
            let error = error!(
                Corrupt,
                "truncated: {compressed} compressed bytes cannot hold the {claimed} declared"
            );
            return Err(self.locate(error));
        }
        if self.len.get().is_none() {
            self.check_ratio(claimed).map_err(|error| self.locate(error))?;
        }
        Ok(*self.len.get_or_init(|| claimed))
    }

    fn compressed_len(&self) -> Option<u64> {
        Some(self.compressed_len)
    }

    fn verify(&self) -> Result<()> {
        if self.verified.get().is_none() {
            self.seek(u64::MAX).map_err(|error| self.locate(error))?;
        }
        Ok(())
    }

    fn is_remote(&self) -> bool {
        self.compressed.is_remote()
    }

    fn left_over(&self) -> u64 {
        self.verified.get().copied().unwrap_or(0)
    }

    fn remembers(&self) -> bool {
        self.compressed.remembers()
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        self.compressed.recall(key)
    }

    fn remember(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        self.compressed.remember(key, found);
    }

    fn rest(&self) {
        *lock(&self.cursors) = Vec::new();
        parking::forget(&self.cursors);
        self.compressed.rest();
    }
}
