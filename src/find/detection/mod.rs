//! Images with boxes, as the fields `image`, `boxes` and `labels`: [`coco`]'s JSON, [`yolo`]'s text files,
//! and the [`objects`] of Hugging Face.

pub(super) mod coco;
mod objects;
pub(super) mod yolo;
mod yolo_names;
mod yolo_splits;

use std::path::Path;

use super::options::Options;
use crate::boxes::{self, Corners};
use crate::element::{Samples, Values};
use crate::error::Result;
use crate::field::{DType, Field};
use crate::format::Entry;
use crate::format::files::{self, MAX_FILE, Paths};
use crate::format::picture::Frame;
use crate::storage::{FileSystem, is_url};
use crate::sync::Threads;
use crate::view::Plan;

pub(super) use objects::add_boxes;

const IMAGE: &str = "image";
const BOXES: &str = "boxes";
const LABELS: &str = "labels";

/// Whether the options leave it open to read annotations as boxes.
pub(super) fn is_wanted(options: &Options) -> bool {
    let has_format = options.csv.is_some() || options.layout.is_some() || options.text.is_some();
    !has_format && options.target.is_none() && options.config.is_none()
}

/// One box on the image of this number.
#[derive(Clone, Copy)]
struct Annotation {
    image: usize,
    corners: Corners,
    label: i64,
}

/// The height and width of an image, if its header gives them.
fn upright_size(fs: &FileSystem, image: &Path) -> Result<Option<[usize; 2]>> {
    let file = fs.open(image)?;
    // A thumbnail or a colour profile may come before the size.
    for len in [4 << 10, 256 << 10, file.len()?.min(MAX_FILE) as usize] {
        if let Some(frame) = Frame::of_file(&file.read_up_to(0, len)?) {
            return Ok(Some(frame.upright_size()));
        }
    }
    Ok(None)
}

/// The threads that read a little of each file under `root`.
fn threads_for(root: &Path) -> Threads {
    if is_url(root) { Threads::Network } else { Threads::Cores }
}

/// The images at `paths` under `root`, each with its `annotations` in their order.
fn plan(
    fs: &FileSystem,
    root: &Path,
    paths: Paths,
    mut annotations: Vec<Annotation>,
    classes: &[String],
    budget: u64,
) -> Result<Plan> {
    let len = paths.len();
    let mut lengths = vec![0; len];
    annotations.iter().for_each(|it| lengths[it.image] += 1);
    annotations.sort_by_key(|it| it.image);
    let held = |field: Field, values: Values| {
        Entry::held(&field, len, &Samples { lengths: Some(lengths.clone()), ..values.into() })
    };
    let labels = Field::sequence(LABELS, DType::I64, []);
    let entries = [
        files::entry(fs, root, IMAGE, paths)?,
        held(
            boxes::field(BOXES),
            Values::F32(annotations.iter().flat_map(|it| it.corners).collect()),
        )?,
        held(
            if classes.is_empty() { labels } else { labels.with_classes(classes) },
            Values::I64(annotations.iter().map(|it| it.label).collect()),
        )?,
    ];
    Plan::from_entries(&entries, budget)
}
