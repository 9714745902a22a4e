//! safetensors: a `u64` length, a JSON header, and tensors that tile the rest of the file.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::Arc;

use byteorder::{ByteOrder, LittleEndian};
use serde_json::{Map, Value, json};

use super::{
    Blueprint, Entry, Format, Header, MAX_HEADER, byte_len, check_count, check_fits, read_header,
};
use crate::element::{Encoding, Float8, Stored};
use crate::error::{Result, ensure, error};
use crate::field::{DType, Field};
use crate::storage::Storage;

const METADATA: &str = "__metadata__";

/// In the reference's order, by whose reverse it sorts the tensors that it writes.
const TYPES: [(&str, DType); 13] = [
    ("BOOL", DType::Bool),
    ("U8", DType::U8),
    ("I8", DType::I8),
    ("I16", DType::I16),
    ("U16", DType::U16),
    ("F16", DType::F16),
    ("BF16", DType::BF16),
    ("I32", DType::I32),
    ("U32", DType::U32),
    ("F32", DType::F32),
    ("F64", DType::F64),
    ("I64", DType::I64),
    ("U64", DType::U64),
];

fn stored(dtype: &str) -> Option<Stored> {
    Some(Stored::Float8(match dtype {
        "F8_E5M2" => Float8::E5M2,
        "F8_E4M3" => Float8::E4M3,
        "F8_E8M0" => Float8::E8M0,
        "F8_E4M3FNUZ" => Float8::E4M3Fnuz,
        "F8_E5M2FNUZ" => Float8::E5M2Fnuz,
        _ => return TYPES.iter().find(|(name, _)| *name == dtype).map(|it| it.1.into()),
    }))
}

/// One tensor as the header has it. The offsets come first, to sort by.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Claim {
    offsets: [u64; 2],
    name: String,
    dtype: String,
    shape: Vec<u64>,
}

impl Claim {
    fn new(name: String, entry: &Value) -> Result<Self> {
        let numbers = |key: &str| -> Option<Vec<u64>> {
            entry[key].as_array()?.iter().map(Value::as_u64).collect()
        };
        let lacks = |what| error!(Corrupt, "tensor {name:?}: expected {what}");
        let dtype = entry["dtype"].as_str().ok_or_else(|| lacks("a dtype"))?.to_owned();
        let shape = numbers("shape").ok_or_else(|| lacks("a shape of whole numbers"))?;
        let offsets = (numbers("data_offsets").and_then(|it| <[u64; 2]>::try_from(it).ok()))
            .filter(|[begin, end]| begin <= end)
            .ok_or_else(|| lacks("data_offsets of two whole numbers in order"))?;
        Ok(Self { offsets, name, dtype, shape })
    }
}

pub(super) fn read(storage: &Arc<dyn Storage>) -> Result<Header> {
    let json_len = LittleEndian::read_u64(&read_header(&**storage, 0, 8)?);
    let mut json: Map<String, Value> =
        serde_json::from_slice(&read_header(&**storage, 8, json_len)?).map_err(|cause| {
            error!(Corrupt, "the safetensors header is no JSON object: {cause}")
        })?;
    let mut header = Header::new(Format::Safetensors, Vec::new());
    let metadata = serde_json::from_value(json.remove(METADATA).unwrap_or_default())
        .map_err(|cause| error!(Corrupt, "{METADATA} must map strings to strings: {cause}"))?;
    header.metadata = Option::unwrap_or_default(metadata);
    check_count(json.len())?;
    let claims = json.into_iter().map(|(name, entry)| Claim::new(name, &entry));
    let mut claims = claims.collect::<Result<Vec<_>>>()?;
    claims.sort();

    let payload = 8 + json_len;
    let claimed = claims.last().map_or(0, |last| last.offsets[1]);
    let len = storage.len_given(payload.saturating_add(claimed))?;
    let mut covered = 0;
    for Claim { offsets: [begin, end], name, dtype, shape } in claims {
        ensure!(
            begin == covered,
            Corrupt,
            "tensor {name:?} begins at {begin}, expected {covered}: tensors may not overlap or leave holes"
        );
        covered = end;
        let Some(stored) = stored(&dtype) else {
            header.skipped.push((name, dtype));
            continue;
        };
        let check = || {
            let start = payload.saturating_add(begin);
            let (entry, stop) =
                Entry::row_major(storage, &name, Encoding::little(stored), &shape, start)?;
            let (needed, given) = (stop - start, end - begin);
            ensure!(
                needed == given,
                Corrupt,
                "{dtype} of shape {shape:?} needs {needed} bytes, its offsets give {given}"
            );
            check_fits(&entry.field, start, stop, len).map(|()| entry)
        };
        header.entries.push(check().map_err(|it| it.within(format_args!("tensor {name:?}")))?);
    }
    let found = len.saturating_sub(payload);
    ensure!(
        found == covered,
        Corrupt,
        "the tensors take {covered} bytes, but {found} follow the header"
    );
    Ok(header)
}

/// Sorts and pads as the reference writer does, which aligns every tensor.
pub(crate) fn blueprint(
    arrays: &[Field],
    metadata: &BTreeMap<String, String>,
) -> Result<Blueprint> {
    let rank = |array: &Field| TYPES.iter().position(|it| it.1 == array.dtype);
    let mut order = Vec::from_iter(0..arrays.len());
    order.sort_by_key(|&at| (Reverse(rank(&arrays[at])), &arrays[at].name));

    let mut members = Vec::new();
    if !metadata.is_empty() {
        members.push(format!("{}:{}", json!(METADATA), json!(metadata)));
    }
    let (mut begins, mut end) = (vec![0; arrays.len()], 0);
    for at in order {
        let array = &arrays[at];
        ensure!(
            array.name != METADATA,
            Unsupported,
            "safetensors reserves the name {METADATA:?}; rename the field"
        );
        let (dtype, begin) = (Format::Safetensors.code_of(array, &TYPES)?, end);
        (begins[at], end) = (begin, begin + byte_len(array));
        let (name, shape) = (json!(array.name), json!(array.shape));
        members.push(format!(
            r#"{name}:{{"dtype":"{dtype}","shape":{shape},"data_offsets":[{begin},{end}]}}"#
        ));
    }
    let mut json = format!("{{{}}}", members.join(",")).into_bytes();
    json.resize(json.len().next_multiple_of(8), b' ');
    let len = json.len() as u64;
    ensure!(
        len <= MAX_HEADER,
        Unsupported,
        "a header of {len} bytes is past the limit of {MAX_HEADER}"
    );
    let place = |(array, begin): (&Field, u64)| (8 + len + begin, Encoding::little(array.dtype));
    let arrays = arrays.iter().zip(begins).map(place).collect();
    Ok(Blueprint { header: [&len.to_le_bytes(), &json[..]].concat(), arrays })
}
