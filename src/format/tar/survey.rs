//! The one pass over a shard's headers, which counts its samples and cuts them into chunks.

use std::collections::HashMap;

use serde_json::json;

use super::archive::{Archive, Member};
use super::manifest;
use super::member::{Array, Kind, image_stem, stored, unpack};
use crate::error::{Result, ensure};
use crate::format::check_header_len;
use crate::storage::Storage;

/// A chunk ends with the sample that takes it past this many bytes of the archive. Streamed
/// orders depend on it.
const CHUNK: u64 = 512 << 10;

/// The most different suffixes in a shard.
pub(super) const MAX_SUFFIXES: usize = 256;

/// The name under which a survey is cached.
const KEY: &str = "tar 1";

#[derive(Default)]
pub(super) struct Survey {
    pub(super) tallies: Vec<Tally>,
    pub(super) chunks: Vec<Chunk>,
    /// Where the archive ends, and the bytes that follow.
    pub(super) end: u64,
    pub(super) left_over: u64,
    pub(super) links: u64,
    pub(super) manifest: Option<String>,
}

/// What is known of all the members with one suffix.
#[derive(Default)]
pub(super) struct Tally {
    pub(super) suffix: String,
    pub(super) count: usize,
    /// Whether a sample has this image beside another with the same stem.
    pub(super) has_twin: bool,
    /// The head and the length of the first array, and how far the others differ from that.
    pub(super) array: (Vec<u8>, u64),
    pub(super) is_ragged: bool,
    pub(super) is_irregular: bool,
}

pub(super) struct Chunk {
    pub(super) offset: u64,
    pub(super) samples: usize,
    /// The bytes of the members of each tally. Those that are not listed have none.
    pub(super) bytes: Vec<u64>,
}

impl Survey {
    pub(super) fn of(storage: &dyn Storage) -> Result<Self> {
        if let Some(survey) = storage.recall(KEY).and_then(|it| Self::from_json(&it)) {
            return Ok(survey);
        }
        // Locally the members' data is skipped. Over a network that would be a wait for each.
        let stride = if storage.is_remote() { 8 << 20 } else { 8 << 10 };
        let survey = Self::walk(storage, Archive::new(storage, 0..u64::MAX, stride))?;
        storage.remember(KEY, &|| survey.to_json());
        Ok(survey)
    }

    fn walk(storage: &dyn Storage, mut archive: Archive) -> Result<Self> {
        let (mut survey, mut numbers) = (Self::default(), HashMap::new());
        // The present sample's key, and the tallies of its members.
        let (mut present, mut parts) = (None, Vec::new());
        while let Some(member) = archive.next()? {
            if member.path == manifest::NAME {
                check_header_len(member.len())?;
                let text = String::from_utf8_lossy(stored(&mut archive, &member)?);
                let other = survey.manifest.replace(text.to_string()).filter(|it| *it != text);
                ensure!(other.is_none(), Mismatch, "this joins archives whose fields differ");
            }
            let Some((key, suffix)) = member.key_and_suffix() else { continue };
            if present.as_deref() != Some(key) {
                (present, parts) = (Some(key.to_owned()), Vec::new());
                survey.start_sample(member.start);
            }
            let number = *numbers.entry(suffix).or_insert_with_key(|suffix| {
                survey.tallies.push(Tally { suffix: suffix.clone(), ..Tally::default() });
                survey.tallies.len() - 1
            });
            (survey.count(number, &parts, &member, &mut archive))
                .map_err(|error| error.within(format_args!("member {:?}", member.path)))?;
            parts.push(number);
        }
        (survey.end, survey.links) = (archive.position(), archive.links);
        survey.left_over = storage.len()?.saturating_sub(survey.end);
        Ok(survey)
    }

    fn start_sample(&mut self, offset: u64) {
        match self.chunks.last_mut().filter(|chunk| offset - chunk.offset < CHUNK) {
            Some(chunk) => chunk.samples += 1,
            None => self.chunks.push(Chunk { offset, samples: 1, bytes: Vec::new() }),
        }
    }

    /// Adds a member to tally `number`, in a sample that has members of `others` so far.
    fn count(
        &mut self,
        number: usize,
        others: &[usize],
        member: &Member,
        archive: &mut Archive,
    ) -> Result<()> {
        ensure!(!others.contains(&number), Corrupt, "its sample has such a member already");
        ensure!(
            number < MAX_SUFFIXES,
            Unsupported,
            "there are more than {MAX_SUFFIXES} fields; all that follows the first dot of a name \
             is its field, so rename the files, or unpack the archive and open the folder"
        );
        let stem = |number: usize| image_stem(&self.tallies[number].suffix).map(|it| it.0);
        let has_twin = stem(number).is_some() && others.iter().any(|&it| stem(it) == stem(number));
        let tally = &mut self.tallies[number];
        (tally.count, tally.has_twin) = (tally.count + 1, tally.has_twin || has_twin);

        let mut len = member.len();
        let is_array = Kind::of(&tally.suffix) == Kind::Array;
        if tally.suffix.ends_with(".gz") {
            // A damaged member is an error of its own sample, when that is read.
            let bytes = unpack(stored(archive, member)?, &tally.suffix).unwrap_or_default();
            len = bytes.len() as u64;
            if is_array {
                tally.compare(&bytes, len);
            }
        } else if is_array {
            let start = member.data.start;
            tally.compare(archive.bytes(start..start + len.min(Array::HEAD as u64))?, len);
        }
        let bytes = &mut self.chunks.last_mut().expect("the sample has been started").bytes;
        bytes.resize(bytes.len().max(number + 1), 0);
        bytes[number] += len;
        Ok(())
    }

    fn to_json(&self) -> Vec<u8> {
        let tally = |it: &Tally| {
            json!([it.suffix, it.count, it.has_twin, it.array, it.is_ragged, it.is_irregular])
        };
        let tallies = Vec::from_iter(self.tallies.iter().map(tally));
        let chunks =
            Vec::from_iter(self.chunks.iter().map(|it| (it.offset, it.samples, &it.bytes)));
        let Self { end, left_over, links, manifest, .. } = self;
        json!([tallies, chunks, end, left_over, links, manifest]).to_string().into()
    }

    fn from_json(json: &[u8]) -> Option<Self> {
        let (tallies, chunks, end, left_over, links, manifest): (Vec<_>, Vec<_>, _, _, _, _) =
            serde_json::from_slice(json).ok()?;
        let tally = |(suffix, count, has_twin, array, is_ragged, is_irregular)| Tally {
            suffix,
            count,
            has_twin,
            array,
            is_ragged,
            is_irregular,
        };
        let chunk = |(offset, samples, bytes)| Chunk { offset, samples, bytes };
        let tallies = tallies.into_iter().map(tally).collect();
        let chunks = chunks.into_iter().map(chunk).collect();
        Some(Self { tallies, chunks, end, left_over, links, manifest })
    }
}

impl Tally {
    /// The first array, if any member is one.
    pub(super) fn first_array(&self) -> Option<Array> {
        Array::parse(&self.array.0, self.array.1).ok()
    }

    /// Notes how an array of `len` bytes that starts with `head` differs from the first.
    fn compare(&mut self, head: &[u8], len: u64) {
        if self.array.1 == len && head.starts_with(&self.array.0) {
            return;
        }
        let Ok(array) = Array::parse(head, len) else { return };
        let Some(first) = self.first_array() else {
            self.array = (head[..array.offset].to_vec(), len);
            return;
        };
        self.is_ragged |= array.shape != first.shape;
        self.is_irregular |=
            array.encoding != first.encoding || array.shape.get(1..) != first.shape.get(1..);
    }
}

impl Chunk {
    /// This chunk and the next as one.
    pub(super) fn join(mut self, next: Self) -> Self {
        self.bytes.resize(self.bytes.len().max(next.bytes.len()), 0);
        self.bytes.iter_mut().zip(next.bytes).for_each(|(bytes, more)| *bytes += more);
        Self { samples: self.samples + next.samples, ..self }
    }
}
