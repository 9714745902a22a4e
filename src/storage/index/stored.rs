//! The file of an index. `docs/contributing/architecture.md` describes it.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::entry::{FileStamp, IndexEntry};
use crate::error::{Result, ensure, error};
use crate::storage::Blob;
use crate::storage::packed::{Packer, Unpacker};

const MAGIC: &[u8] = b"ndbatch index ";
const VERSION: &[u8] = b"1\n";

/// The most bytes in an index, packed or unpacked. That of a terabyte of tar shards has about 60 MB.
const MAX_BYTES: u64 = 1 << 30;

pub(super) fn write(entries: &BTreeMap<String, IndexEntry>, mut out: impl Write) -> Result<()> {
    out.write_all(&[MAGIC, VERSION].concat())?;
    let mut out = GzEncoder::new(out, Compression::default());
    let mut written = 0;
    for (name, entry) in entries {
        let FileStamp { len, version, ends, folder } = &entry.stamp;
        let findings = entry.findings();
        let mut packer = Packer::default();
        packer.bytes(name.as_bytes()).number(*len).bytes(version.as_bytes());
        packer.number(*ends).number(*folder).number(findings.len() as u64);
        for (key, found) in findings.iter() {
            packer.bytes(key.as_bytes()).bytes(found);
        }
        written += packer.0.len() as u64;
        ensure!(
            written <= MAX_BYTES,
            Unsupported,
            "the index is past the limit of {MAX_BYTES} bytes; spread the files over several folders"
        );
        out.write_all(&packer.0)?;
    }
    Ok(out.finish()?.flush()?)
}

pub(super) fn read(blob: &dyn Blob) -> Result<BTreeMap<String, IndexEntry>> {
    let too_large = || error!(Unsupported, "it is past the limit of {MAX_BYTES} bytes");
    let damaged = || error!(Corrupt, "it is damaged");
    let len = Some(blob.len()?).filter(|&len| len <= MAX_BYTES).ok_or_else(too_large)?;
    let mut file = crate::element::zeros(len as usize)?;
    blob.read_exact_at(0, &mut file)?;
    let rest = file.strip_prefix(MAGIC).ok_or_else(damaged)?;
    let packed = rest
        .strip_prefix(VERSION)
        .ok_or_else(|| error!(Unsupported, "it is of a later version"))?;
    let mut bytes = Vec::new();
    GzDecoder::new(packed).take(MAX_BYTES + 1).read_to_end(&mut bytes).map_err(|_| damaged())?;
    if bytes.len() as u64 > MAX_BYTES {
        return Err(too_large());
    }
    entries(Unpacker(&bytes)).ok_or_else(damaged)
}

fn entries(mut rest: Unpacker) -> Option<BTreeMap<String, IndexEntry>> {
    let mut entries = BTreeMap::new();
    while !rest.0.is_empty() {
        let name = rest.text()?;
        let stamp = FileStamp {
            len: rest.number()?,
            version: rest.text()?,
            ends: rest.number()?,
            folder: rest.number()?,
        };
        let findings = (0..rest.number()?).map(|_| Some((rest.text()?, rest.bytes()?.to_vec())));
        entries.insert(name, IndexEntry::new(stamp, findings.collect::<Option<_>>()?));
    }
    Some(entries)
}
