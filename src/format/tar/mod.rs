//! WebDataset shards: tar archives in which neighbouring files of one name make a sample.
//!
//! `a/b.seg.png` is the field `seg.png` of the sample `a/b`. An archive has no index, so opening
//! walks its headers once, and keeps only where each chunk of samples starts.

mod archive;
mod field;
mod manifest;
mod member;
mod scan;
mod write;

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::descriptor::{Content, Descriptor, Evidence, FieldSupport, WriteMethod};
use super::foreign::is_text;
use super::{Access, ChunkTable, Format, Header, SampleOrigin, Table};
use crate::element::{Block, Column};
use crate::error::{At, Result, ensure};
use crate::field::Field;
use crate::storage::{Blob, Member, Packing};
use crate::sync::lock;
use archive::{Archive, TarMember};
use field::TarField;
use member::{image_stem, stored, unpack};
use scan::{TarChunk, TarScan};

pub(crate) use member::key_and_suffix;

pub(super) const FORMAT: Descriptor = Descriptor {
    recognize: |head, _| {
        (head.get(257..262) == Some(b"ustar") && !is_text(head)).then_some(Evidence::Pattern)
    },
    fields: FieldSupport::All,
    ..Descriptor::new(
        &["tar", "tgz"],
        "a tar archive",
        Content::Archive,
        |blob, _| read(blob),
        WriteMethod::Sink(|new| write::sink(new.stage()?, new.fields)),
    )
};

/// A gzipped shard can only be read from its start. Up to this size it is one chunk, so that many
/// such shards stream.
const MAX_PACKED_CHUNK: u64 = 256 << 20;

struct TarShard {
    blob: Arc<dyn Blob>,
    slots: Vec<TarField>,
    columns: Vec<Column>,
    /// The slot of each suffix.
    slot_of: HashMap<String, usize>,
    chunks: Vec<TarChunk>,
    /// The first sample of each chunk.
    starts: Vec<usize>,
    end: u64,
    /// The members of the chunks that were last asked about, so that naming every sample takes one
    /// walk.
    named: Mutex<Vec<(usize, Arc<MemberPaths>)>>,
}

/// The path of each member of a chunk, by the numbers of its sample and its slot.
type MemberPaths = BTreeMap<[usize; 2], String>;

/// The `most` first files of an archive.
pub(crate) fn members(blob: &dyn Blob, most: usize) -> Result<Vec<Member>> {
    let mut archive = if most < usize::MAX {
        Archive::new(blob, 0..u64::MAX, 8 << 10)
    } else {
        Archive::whole(blob)
    };
    let mut members = Vec::new();
    while members.len() < most
        && let Some(member) = archive.next()?
    {
        let stored_len = member.len();
        members.push(Member {
            name: member.path,
            offset: member.data.start,
            stored_len,
            packing: Packing::Tar,
        });
    }
    let link = |name| Member {
        name,
        offset: 0,
        stored_len: 0,
        packing: Packing::Unreadable("a link".to_owned()),
    };
    members.extend(archive.links.into_iter().map(link));
    Ok(members)
}

/// Whether a cache knows the archive as a shard.
pub(crate) fn has_been_scanned(blob: &dyn Blob) -> bool {
    blob.recall(scan::KEY).is_some()
}

/// Whether a member is the list of fields that a saved shard has.
pub(crate) fn is_manifest(member: &Member) -> bool {
    member.name == manifest::NAME
}

pub(super) fn read(blob: &Arc<dyn Blob>) -> Result<Header> {
    let scan = TarScan::of(&**blob)?;
    let mut notes = Vec::new();
    let len = scan.chunks.iter().map(|chunk| chunk.samples).sum();
    let slots = field::slots(&scan, len, &mut notes)?;
    let members =
        |slot: &TarField| slot.all_stats.iter().map(|&it| scan.all_stats[it].count).sum::<usize>();
    ensure!(
        slots.iter().any(|slot| 2 * members(slot) > len || scan.manifest.is_some()),
        NotData,
        "this tar archive holds no samples with fields in common; expected files such as 0001.jpg \
         and 0001.cls, so unpack it, and open what it holds"
    );
    let TarScan { all_stats, mut chunks, end, left_over, links, .. } = scan;
    if links > 0 {
        notes.push(format!("{links} links are not read; `tar -h --hard-dereference` stores files"));
    }
    if blob.compressed_len().is_some() && end <= MAX_PACKED_CHUNK {
        chunks = Vec::from_iter(chunks.into_iter().reduce(TarChunk::join));
    }
    let mut slot_of = HashMap::new();
    for (number, slot) in slots.iter().enumerate() {
        slot_of.extend(slot.all_stats.iter().map(|&it| (all_stats[it].suffix.clone(), number)));
    }
    let fields = Vec::from_iter(slots.iter().map(|slot| slot.field.clone()));
    let columns = slots.iter().map(|slot| slot.column).collect();
    let starts = chunks
        .iter()
        .scan(0, |next, it| Some(std::mem::replace(next, *next + it.samples)))
        .collect();
    let shard = TarShard {
        blob: Arc::clone(blob),
        slots,
        columns,
        slot_of,
        chunks,
        starts,
        end,
        named: Mutex::default(),
    };
    let mut header = Header::of_table(Format::Tar, len, &fields, Arc::new(shard))?;
    header.notes = notes;
    header.omitted.extend((links > 0).then(|| format!("{links} links")));
    header.left_over(left_over, "after the end of the archive");
    Ok(header)
}

/// The name of a field of images among a shard's `own`, and that of the one it stands in for
/// among the `usual` fields.
pub(crate) fn stand_in(own: &[Field], usual: &[Field]) -> Option<(String, String)> {
    let lacking = |among: &[Field], others: &[Field]| {
        let field = among.iter().find(|it| !others.contains(it))?;
        Some((field.name.clone(), image_stem(&field.name)?.0.to_owned()))
    };
    let ((own, stem), (usual, other)) = (lacking(own, usual)?, lacking(usual, own)?);
    (stem == other).then_some((own, usual))
}

impl TarShard {
    /// Hands `each` the members of a chunk, up to those of sample `last`, with the numbers of
    /// their sample in the chunk and of their slot.
    fn walk(
        &self,
        chunk: usize,
        last: usize,
        mut each: impl FnMut(&mut Archive, &TarMember, &str, [usize; 2]) -> Result<()>,
    ) -> Result<()> {
        let end = self.chunks.get(chunk + 1).map_or(self.end, |next| next.offset);
        // A chunk takes one read, unless its samples are very large.
        let mut archive = Archive::new(&*self.blob, self.chunks[chunk].offset..end, 4 << 20);
        let mut present = None;
        let mut seen = 0;
        while let Some(member) = archive.next()? {
            let Some((key, suffix)) = key_and_suffix(&member.path) else { continue };
            if present.as_deref() != Some(key) {
                (present, seen) = (Some(key.to_owned()), seen + 1);
            }
            if seen - 1 > last {
                break;
            }
            if let Some(&slot) = self.slot_of.get(&suffix) {
                each(&mut archive, &member, &suffix, [seen - 1, slot])?;
            }
        }
        // Where the walk has come to the chunk's end, it has counted the samples.
        let samples = self.chunks[chunk].samples;
        if seen > samples || seen <= last && seen < samples {
            return Err(crate::storage::not_as_indexed());
        }
        if self.chunks.len() == 1 {
            self.blob.rest();
        }
        Ok(())
    }

    fn member_paths(&self, chunk: usize) -> Result<Arc<MemberPaths>> {
        const REMEMBERED: usize = 16;
        if let Some((_, paths)) = lock(&self.named).iter().find(|it| it.0 == chunk) {
            return Ok(Arc::clone(paths));
        }
        let mut paths = MemberPaths::new();
        self.walk(chunk, usize::MAX, |_, member, _, place| {
            paths.insert(place, member.path.clone());
            Ok(())
        })?;
        let paths = Arc::new(paths);
        let mut named = lock(&self.named);
        named.truncate(REMEMBERED - 1);
        named.insert(0, (chunk, Arc::clone(&paths)));
        Ok(paths)
    }

    fn path_of(&self, member: &str) -> PathBuf {
        // A name from the archive is shown as text, whatever characters it has.
        let name = member.trim_start_matches('/').escape_debug().to_string();
        self.path().unwrap_or(Path::new("")).join(name)
    }
}

impl Table for TarShard {
    fn columns(&self) -> &[Column] {
        &self.columns
    }

    fn chunks(&self, columns: &[usize]) -> ChunkTable {
        let weigh = |chunk: &TarChunk, TarField { column, all_stats, .. }: &TarField| {
            let members = all_stats.iter().filter_map(|&it| chunk.bytes.get(it));
            let varying = if column.has_offsets { members.sum() } else { 0 };
            column.least_memory().saturating_mul(chunk.samples as u64).saturating_add(varying)
        };
        ChunkTable::uneven(self.chunks.iter().map(|chunk| {
            let bytes = columns.iter().map(|&column| weigh(chunk, &self.slots[column]));
            (chunk.samples, bytes.fold(0, u64::saturating_add))
        }))
    }

    fn read(
        &self,
        chunk: usize,
        runs: &[Range<usize>],
        columns: &[usize],
        out: &mut [Block],
    ) -> Result<()> {
        let wanted = Vec::from_iter(runs.iter().cloned().flatten());
        let Some(&last) = wanted.last() else { return Ok(()) };
        // How many of the wanted samples each block has.
        let mut done = vec![0; columns.len()];
        self.walk(chunk, last, |archive, member, suffix, [sample, number]| {
            let slot = &self.slots[number];
            let rows = wanted.partition_point(|&it| it < sample);
            for at in (0..columns.len()).filter(|&at| columns[at] == number) {
                while wanted.get(done[at]).is_some_and(|&next| next <= sample) {
                    let out = &mut out[at];
                    if done[at] < rows {
                        slot.push_missing(out)?;
                    } else if let Err(error) =
                        unpack(stored(archive, member)?, suffix).and_then(|it| slot.push(&it, out))
                    {
                        out.fail(&slot.column, 1, &error.at(&*self.path_of(&member.path)))?;
                    }
                    done[at] += 1;
                }
            }
            Ok(())
        })
        .at(self.path())?;
        for ((&column, out), done) in columns.iter().zip(out).zip(done) {
            (done..wanted.len()).try_for_each(|_| self.slots[column].push_missing(out))?;
        }
        Ok(())
    }

    fn access(&self) -> Access {
        let access = Access::by_chunk(&*self.blob);
        Access { sequential_only: access.sequential_only && self.chunks.len() > 1, ..access }
    }

    fn path(&self) -> Option<&Path> {
        self.blob.path()
    }

    fn name_of(&self, column: usize, sample: usize) -> Option<SampleOrigin> {
        let chunk = self.starts.partition_point(|&start| start <= sample) - 1;
        let sample = sample - self.starts[chunk];
        let paths = self.member_paths(chunk).ok()?;
        let (_, first) = paths.range([sample, 0]..[sample + 1, 0]).next()?;
        let key = key_and_suffix(first)?.0;
        let path = self.path_of(paths.get(&[sample, column]).map_or(key, String::as_str));
        Some(SampleOrigin { path, key: Some(key.to_owned()) })
    }
}
