//! The `*.index.json` that spreads a model's tensors over several safetensors files.

use std::collections::BTreeMap;
use std::path::{Component, Path};

use serde_json::Value;

use super::{MAX_HEADER, check_count, read_header};
use crate::error::{Result, ensure, error};
use crate::storage::Storage;

pub(crate) struct Index {
    /// The tensors of each file. Every file is inside the index's folder.
    pub(crate) files: BTreeMap<String, Vec<String>>,
    pub(crate) metadata: BTreeMap<String, String>,
}

pub(super) fn read(storage: &dyn Storage) -> Result<Index> {
    let len = storage.len()?;
    ensure!(
        len <= MAX_HEADER,
        NotData,
        "this is {len} bytes of JSON, too many for a safetensors index"
    );
    let bytes = read_header(storage, 0, len)?;
    let json: Value =
        serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes))
            .map_err(|cause| {
                error!(NotData, "expected a safetensors index, found broken JSON: {cause}")
            })?;
    let map = json["weight_map"].as_object().ok_or_else(|| {
        error!(NotData, "expected a safetensors index, found JSON with no \"weight_map\"")
    })?;
    check_count(map.len())?;
    let mut files = BTreeMap::<String, Vec<String>>::new();
    for (tensor, value) in map {
        let inside = |file: &&str| {
            let downwards = |part| matches!(part, Component::Normal(_) | Component::CurDir);
            !file.is_empty() && !file.contains('\\') && Path::new(file).components().all(downwards)
        };
        let file = value.as_str().filter(inside).ok_or_else(|| {
            error!(
                Corrupt,
                "tensor {tensor:?} is in {value}; expected a file inside the index's folder"
            )
        })?;
        files.entry(file.to_owned()).or_default().push(tensor.clone());
    }
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let metadata = json["metadata"].as_object().into_iter().flatten();
    Ok(Index { files, metadata: metadata.map(|(key, value)| (key.clone(), text(value))).collect() })
}
