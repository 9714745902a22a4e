//! The one pass over a shard's headers, which counts its samples and cuts them into chunks.

use std::collections::HashMap;

use serde_json::json;

use super::archive::{Archive, TarMember};
use super::manifest;
use super::member::{MemberType, NpyMember, image_stem, key_and_suffix, stored, unpack};
use crate::error::{Error, Remedy, Result, ensure, error};
use crate::format::check_header_len;
use crate::random::{Key, Purpose};
use crate::storage::Blob;

/// A chunk ends with the sample that takes it past this many bytes of the archive. Streamed
/// orders depend on it.
const CHUNK: u64 = 512 << 10;

/// The most different suffixes in a shard.
pub(super) const MAX_SUFFIXES: usize = 256;

/// The name under which a survey is cached.
pub(super) const KEY: &str = "tar 2";

#[derive(Default)]
pub(super) struct TarScan {
    pub(super) all_stats: Vec<SuffixStats>,
    pub(super) chunks: Vec<TarChunk>,
    /// Where the archive ends, and the bytes that follow.
    pub(super) end: u64,
    pub(super) left_over: u64,
    pub(super) links: u64,
    pub(super) manifest: Option<String>,
}

/// What is known of all the members with one suffix.
#[derive(Default)]
pub(super) struct SuffixStats {
    pub(super) suffix: String,
    pub(super) count: usize,
    /// Whether a sample has this image beside another with the same stem.
    pub(super) has_twin: bool,
    /// The head and the length of the first array, and how far the others differ from that.
    pub(super) array: (Vec<u8>, u64),
    pub(super) is_ragged: bool,
    pub(super) is_irregular: bool,
}

pub(super) struct TarChunk {
    pub(super) offset: u64,
    pub(super) samples: usize,
    /// The bytes of the members of each tally. Those that are not listed have none.
    pub(super) bytes: Vec<u64>,
}

impl TarScan {
    pub(super) fn of(blob: &dyn Blob) -> Result<Self> {
        if let Some(scan) = blob.recall(KEY).and_then(|it| Self::from_json(&it)) {
            return Ok(scan);
        }
        let scan = Self::walk(blob, Archive::whole(blob))?;
        blob.remember(KEY, &|| scan.to_json());
        Ok(scan)
    }

    fn walk(blob: &dyn Blob, mut archive: Archive) -> Result<Self> {
        let mut scan = Self::default();
        let mut numbers = HashMap::new();
        // The present sample's key, and the tallies of its members.
        let mut present = None;
        let mut parts = Vec::new();
        // The suffixes of each sample so far, as bits, by a hash of its key.
        let mut earlier = HashMap::new();
        while let Some(member) = archive.next()? {
            if member.path == manifest::NAME {
                check_header_len(member.len())?;
                let text = String::from_utf8_lossy(stored(&mut archive, &member)?);
                let other = scan.manifest.replace(text.to_string()).filter(|it| *it != text);
                ensure!(other.is_none(), Mismatch, "this joins archives whose fields differ");
            }
            let Some((key, suffix)) = key_and_suffix(&member.path) else { continue };
            if present.as_deref() != Some(key) {
                check_not_scattered(present.as_deref(), &parts, &mut earlier)?;
                (present, parts) = (Some(key.to_owned()), Vec::new());
                scan.start_sample(member.start);
            }
            let number = *numbers.entry(suffix).or_insert_with_key(|suffix| {
                scan.all_stats
                    .push(SuffixStats { suffix: suffix.clone(), ..SuffixStats::default() });
                scan.all_stats.len() - 1
            });
            (scan.count(number, &parts, &member, &mut archive))
                .map_err(|error| error.within(format_args!("member {:?}", member.path)))?;
            parts.push(number);
        }
        check_not_scattered(present.as_deref(), &parts, &mut earlier)?;
        scan.check_no_dotted_keys()?;
        scan.end = archive.position();
        scan.links = archive.links.len() as u64;
        scan.left_over = blob.len()?.saturating_sub(scan.end);
        Ok(scan)
    }

    /// Fails if some samples have `final.jpg` just where they lack `jpg`.
    fn check_no_dotted_keys(&self) -> Result<()> {
        let len: usize = self.chunks.iter().map(|chunk| chunk.samples).sum();
        for usual in self.all_stats.iter().filter(|it| self.manifest.is_none() && it.count < len) {
            let ending = format!(".{}", usual.suffix);
            let mut dotted = self.all_stats.iter().filter(|it| it.suffix.ends_with(&ending));
            let count: usize = dotted.clone().map(|it| it.count).sum();
            if let Some(first) = dotted.next().filter(|_| count + usual.count == len) {
                return Err(needs_templates(format!(
                    "{count} sample(s) have a dot in their name, so that {:?} is taken for a field; \
                 rename them",
                    first.suffix
                )));
            }
        }
        Ok(())
    }

    fn start_sample(&mut self, offset: u64) {
        match self.chunks.last_mut().filter(|chunk| offset - chunk.offset < CHUNK) {
            Some(chunk) => chunk.samples += 1,
            None => self.chunks.push(TarChunk { offset, samples: 1, bytes: Vec::new() }),
        }
    }

    /// Adds a member to tally `number`, in a sample that has members of `others` so far.
    fn count(
        &mut self,
        number: usize,
        others: &[usize],
        member: &TarMember,
        archive: &mut Archive,
    ) -> Result<()> {
        ensure!(!others.contains(&number), Corrupt, "its sample has such a member already");
        ensure!(
            number < MAX_SUFFIXES,
            Unsupported,
            "there are more than {MAX_SUFFIXES} fields; all that follows the first dot of a name \
             is its field, so rename the files, or unpack the archive and open the folder"
        );
        let stem = |number: usize| image_stem(&self.all_stats[number].suffix).map(|it| it.0);
        let has_twin = stem(number).is_some() && others.iter().any(|&it| stem(it) == stem(number));
        let stats = &mut self.all_stats[number];
        (stats.count, stats.has_twin) = (stats.count + 1, stats.has_twin || has_twin);

        let mut len = member.len();
        let is_array = MemberType::of(&stats.suffix) == MemberType::Array;
        if stats.suffix.ends_with(".gz") {
            // A damaged member is an error of its own sample, when that is read.
            let bytes = unpack(stored(archive, member)?, &stats.suffix).unwrap_or_default();
            len = bytes.len() as u64;
            if is_array {
                stats.compare(&bytes, len);
            }
        } else if is_array {
            let start = member.data.start;
            stats.compare(archive.bytes(start..start + len.min(NpyMember::HEAD as u64))?, len);
        }
        let bytes = &mut self.chunks.last_mut().expect("the sample has been started").bytes;
        bytes.resize(bytes.len().max(number + 1), 0);
        bytes[number] += len;
        Ok(())
    }

    fn to_json(&self) -> Vec<u8> {
        let stats = |it: &SuffixStats| {
            json!([it.suffix, it.count, it.has_twin, it.array, it.is_ragged, it.is_irregular])
        };
        let all_stats = Vec::from_iter(self.all_stats.iter().map(stats));
        let chunks =
            Vec::from_iter(self.chunks.iter().map(|it| (it.offset, it.samples, &it.bytes)));
        let Self { end, left_over, links, manifest, .. } = self;
        json!([all_stats, chunks, end, left_over, links, manifest]).to_string().into()
    }

    fn from_json(json: &[u8]) -> Option<Self> {
        let (all_stats, chunks, end, left_over, links, manifest): (Vec<_>, Vec<_>, _, _, _, _) =
            serde_json::from_slice(json).ok()?;
        let stats = |(suffix, count, has_twin, array, is_ragged, is_irregular)| SuffixStats {
            suffix,
            count,
            has_twin,
            array,
            is_ragged,
            is_irregular,
        };
        let chunk = |(offset, samples, bytes)| TarChunk { offset, samples, bytes };
        let all_stats = all_stats.into_iter().map(stats).collect();
        let chunks = chunks.into_iter().map(chunk).collect();
        Some(Self { all_stats, chunks, end, left_over, links, manifest }).filter(Self::is_possible)
    }

    /// Whether a scan could have found this. An index comes with the data, and may hold anything.
    fn is_possible(&self) -> bool {
        const MOST: u64 = 1 << 48;
        const MEMBER: u64 = 512;
        let ends = self.chunks.iter().skip(1).map(|next| next.offset).chain([self.end]);
        let is_possible = |(chunk, end): (&TarChunk, u64)| {
            (1..=end.saturating_sub(chunk.offset) / MEMBER).contains(&(chunk.samples as u64))
                && chunk.bytes.iter().all(|&bytes| bytes < MOST)
        };
        self.end < MOST
            && self.all_stats.len() <= MAX_SUFFIXES
            && self.all_stats.iter().all(|it| it.count as u64 <= self.end / MEMBER)
            && self.chunks.iter().zip(ends).all(is_possible)
    }
}

/// Fails if the sample of this `key` goes on from an earlier one, with other `suffixes`.
fn check_not_scattered(
    key: Option<&str>,
    suffixes: &[usize],
    earlier: &mut HashMap<u64, u64>,
) -> Result<()> {
    let Some(key) = key else { return Ok(()) };
    let bits = suffixes.iter().fold(0, |bits, number| bits | 1 << (number % 64));
    match earlier.insert(Key::new(Purpose::Fingerprint).with_text(key).0, bits) {
        Some(others) if others & bits == 0 => Err(needs_templates(format!(
            "the files of the sample {key:?} are not neighbours; make the archive with `tar --sort=name`"
        ))),
        _ => Ok(()),
    }
}

fn needs_templates(problem: String) -> Error {
    error!(
        Corrupt,
        "{problem}, or open it with a template for each field, such as \
         `files(\"jpg\", \"{{id}}.jpg\").files(\"cls\", \"{{id}}.cls\")`"
    )
    .mended_by(Remedy::Files)
}

impl SuffixStats {
    /// The first array, if any member is one.
    pub(super) fn first_array(&self) -> Option<NpyMember> {
        NpyMember::parse(&self.array.0, self.array.1).ok()
    }

    /// Notes how an array of `len` bytes that starts with `head` differs from the first.
    fn compare(&mut self, head: &[u8], len: u64) {
        if self.array.1 == len && head.starts_with(&self.array.0) {
            return;
        }
        let Ok(array) = NpyMember::parse(head, len) else { return };
        let Some(first) = self.first_array() else {
            self.array = (head[..array.offset].to_vec(), len);
            return;
        };
        self.is_ragged |= array.shape != first.shape;
        self.is_irregular |=
            array.encoding != first.encoding || array.shape.get(1..) != first.shape.get(1..);
    }
}

impl TarChunk {
    /// This chunk and the next as one.
    pub(super) fn join(mut self, next: Self) -> Self {
        self.bytes.resize(self.bytes.len().max(next.bytes.len()), 0);
        self.bytes.iter_mut().zip(next.bytes).for_each(|(bytes, more)| *bytes += more);
        Self { samples: self.samples + next.samples, ..self }
    }
}
