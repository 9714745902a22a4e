//! `ndbatch verify`: finds all the data under a path, and reads each part once.

use std::collections::BTreeSet;
use std::time::Instant;

use clap::Args;
use indicatif::HumanBytes;
use ndbatch::{Dataset, ErrorKind, Tensors};

use crate::data::{Data, is_index};
use crate::failure::{Result, note};
use crate::input::{Input, files_under, is_not_data};
use crate::progress;
use crate::text::{list, table};

/// Levels of folders to look through: as many as opening a dataset does.
const MAX_DEPTH: usize = 3;

/// Read every byte and checksum, and name the first fault
///
/// Reads every split, and the other data files of a folder, unless --split or --fields chooses.
#[derive(Args)]
#[command(after_help = "\
Example:
  ndbatch verify data/mnist")]
pub struct Verify {
    #[command(flatten)]
    input: Input,
}

impl Verify {
    pub fn run(self) -> Result<String> {
        let start = Instant::now();
        let parts = match self.input.is_whole() {
            true => everything(&self.input)?,
            false => vec![self.input.open()?],
        };
        let bytes = parts.iter().map(Data::bytes).fold(0, u64::saturating_add);
        let bar = progress::bar("verifying", bytes);
        let mut rows = Vec::new();
        // By value, so that whatever one part holds in memory is freed before the next.
        for part in parts {
            let (before, in_bytes) = (bar.position(), progress::in_bytes(&part));
            let advance = |done| bar.set_position(before + in_bytes(done));
            match &part {
                Data::Samples(dataset) => dataset.verify(advance)?,
                Data::Arrays(tensors, _) => tensors.verify(advance)?,
            }
            let files = part.files();
            let names = files.iter().map(|file| file.file_name().unwrap_or_default().display());
            rows.push(vec![part.summary(), list(names)]);
        }
        let seconds = start.elapsed().as_secs_f64();
        let (size, speed) = (HumanBytes(bytes), HumanBytes((bytes as f64 / seconds) as u64));
        Ok(format!("{}ok: read {size} in {seconds:.2} s, at {speed}/s", table(&rows)))
    }
}

/// The datasets under the path, and then whichever files those do not cover to the last byte.
fn everything(input: &Input) -> Result<Vec<Data>> {
    let (mut parts, mut rest) = (Vec::new(), BTreeSet::new());
    for dataset in datasets(input)? {
        let (archives, part) = (input.archives(&dataset), Data::Samples(dataset));
        if archives.is_empty() && part.skipped().is_empty() && part.other_members().is_empty() {
            parts.push(part);
        } else {
            rest.extend(part.files());
        }
    }
    if input.path.is_dir() {
        rest.extend(files_under(&input.path, MAX_DEPTH));
    }
    for file in parts.iter().flat_map(Data::files) {
        rest.remove(&file);
    }
    let mut unread = Vec::new();
    for file in rest {
        match Tensors::open(&file) {
            // Opening an index has checked it, and the files that it lists are among the rest.
            Ok(_) if is_index(&file) => {}
            Ok(tensors) => parts.push(Data::Arrays(Box::new(tensors), file)),
            Err(error) if is_not_data(&error) => unread.push(file),
            Err(error) => return Err(error.into()),
        }
    }
    if parts.is_empty() {
        return Ok(vec![input.open()?]);
    }
    unread.retain(|file| file.extension().is_none_or(|extension| extension != "layout"));
    if !unread.is_empty() {
        let unread = list(unread.iter().map(|file| file.display()));
        note(format!("not read, being in no known format: {unread}"));
    }
    Ok(parts)
}

/// Each split of a folder, or the dataset that a file is part of. Sound files can make none.
fn datasets(input: &Input) -> Result<Vec<Dataset>> {
    let splits = ["train", "val", "test"].into_iter().filter(|_| input.path.is_dir());
    let choices = [input.options()].into_iter().chain(splits.map(|it| input.options().split(it)));
    let (mut datasets, mut doubts) = (Vec::new(), BTreeSet::new());
    for options in choices {
        match options.open(&input.path) {
            Ok(dataset) => {
                let is_same = |old: &Dataset| old.info().split() == dataset.info().split();
                if !datasets.iter().any(is_same) {
                    datasets.push(dataset);
                }
            }
            Err(error) if error.kind() == ErrorKind::Split => {}
            Err(_) if matches!(input.open(), Ok(Data::Arrays(..))) => {}
            Err(error) if matches!(error.kind(), ErrorKind::Field | ErrorKind::Ambiguous) => {
                doubts.insert(error.problem());
            }
            Err(error) => return Err(error.into()),
        }
    }
    doubts.iter().for_each(|doubt| note(format!("checking file by file, since {doubt}")));
    Ok(datasets)
}
