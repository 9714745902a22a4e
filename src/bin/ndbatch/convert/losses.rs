//! Finds what a conversion leaves out without the user's choosing so.

use ndbatch::{Dataset, Field, Format, Tensors};

use crate::data::Data;
use crate::input::Input;
use crate::text::list;

/// Each loss in words, when `data` is written as `format`.
pub fn of(input: &Input, data: &Data, format: Option<Format>) -> Vec<String> {
    let mut losses = match data {
        Data::Samples(dataset) if input.split.is_none() => other_splits(input, dataset),
        _ => Vec::new(),
    };
    if input.fields.is_empty() {
        if lacks_coarse_labels(input, data) {
            losses.push("the field coarse_labels; name it in --fields".to_owned());
        }
        let members = data.other_members();
        if !members.is_empty() {
            losses.push(format!("what is no array in the archive: {}", list(members)));
        }
    }
    for (name, what) in data.skipped() {
        losses.push(format!("the array {name:?}, as {what} cannot be read"));
    }
    let metadata = data.metadata();
    if !metadata.is_empty() && format != Some(Format::Safetensors) {
        let keys = list(metadata.keys());
        losses.push(format!("the metadata ({keys}), which only safetensors files hold"));
    }
    losses
}

fn other_splits(input: &Input, dataset: &Dataset) -> Vec<String> {
    let (info, archive) = (dataset.info(), input.archives(dataset).pop());
    // To name a file that holds no other split, such as half of a pair, is to choose its own.
    if input.path.is_file()
        && Tensors::open(&input.path).ok().is_none_or(|it| it.fields().len() == 1)
    {
        return Vec::new();
    }
    let (mut losses, mut placed) = (Vec::new(), dataset.fields().len());
    for &other in info.splits().iter().filter(|&&split| Some(split) != info.split()) {
        losses.push(format!("split {other}; convert it with --split {other}"));
        placed += input.options().split(other).open(&input.path).map_or(0, |it| it.fields().len());
    }
    if let Some((archive, _)) = archive.filter(|(archive, _)| archive.fields().len() > placed) {
        let all = list(archive.fields().iter().map(Field::name));
        losses.push(format!("the arrays of no split among {all}; see --fields"));
    }
    losses
}

/// CIFAR-100 has this field only for those who ask.
fn lacks_coarse_labels(input: &Input, data: &Data) -> bool {
    let name = "coarse_labels";
    data.format() == Some(Format::Dense)
        && data.fields().iter().all(|field| field.name() != name)
        && input.options().fields([name]).open(&input.path).is_ok()
}
