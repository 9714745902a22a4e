//! `ndbatch verify`: reads each part of the data once, and decodes its images and recordings.

mod parts;

use std::collections::BTreeSet;
use std::time::Instant;

use clap::Args;
use indicatif::{HumanBytes, ProgressBar};
use ndbatch::{Dataset, ErrorKind, Field};

use crate::data::Subject;
use crate::failure::{Failure, Result, fault, note};
use crate::images::{self, Channels, Exif, Resize};
use crate::input::InputFlags;
use crate::text::{counted, list, table};
use crate::{progress, sounds};

/// Read every byte and checksum, and name the first fault, or every image or recording that does not decode
///
/// Reads every split, and the other data files of a folder, unless --split or --fields chooses.
#[derive(Args)]
#[command(after_help = "\
Example:
  ndbatch verify data/mnist")]
pub struct Verify {
    #[command(flatten)]
    input: InputFlags,
}

impl Verify {
    pub fn run(self) -> Result<String> {
        let start = Instant::now();
        let parts = if self.input.is_whole() {
            parts::everything(&self.input)?
        } else {
            vec![self.input.open()?]
        };
        let bytes = parts.iter().map(Subject::bytes).fold(0, u64::saturating_add);
        let bar = progress::bar("verifying", bytes);
        let mut rows = Vec::new();
        let mut notes = Vec::new();
        let mut bad = BadFiles::default();
        // By value, so that whatever one part holds in memory is freed before the next.
        for part in parts {
            let before = bar.position();
            let in_bytes = progress::in_bytes(&part);
            let advance = |done| bar.set_position(before + in_bytes(done));
            let left_over = part.left_over();
            match &part {
                Subject::Samples(dataset) => {
                    samples(dataset, &bar, &advance, &mut notes, &mut bad)?
                }
                Subject::Arrays(tensors, _) => tensors.verify(advance)?,
            }
            notes.extend(part.notes_after_reading(left_over));
            notes.extend(part.unreadable().iter().map(|what| format!("not read: {what}")));
            rows.push(vec![part.summary(), part.file_names()]);
        }
        bar.finish_and_clear();
        let mut said = BTreeSet::new();
        notes.iter().filter(|it| said.insert(*it)).for_each(note);
        let bad =
            [(bad.images, "image"), (bad.sounds, "recording")].into_iter().filter(|it| it.0 > 0);
        let bad = Vec::from_iter(bad.map(|(count, noun)| counted(count, noun))).join(" and ");
        if !bad.is_empty() {
            let path = self.input.shown();
            return Err(Failure::data(format!("{path}: {bad} cannot be used")));
        }
        let seconds = start.elapsed().as_secs_f64();
        let size = HumanBytes(bytes);
        let speed = HumanBytes((bytes as f64 / seconds) as u64);
        Ok(format!("{}ok: read {size} in {seconds:.2} s, at {speed}/s", table(&rows)))
    }
}

#[derive(Default)]
struct BadFiles {
    images: usize,
    sounds: usize,
}

/// Reads every sample, and names and counts the files that do not decode and the masks that do not
/// line up with their images.
fn samples(
    dataset: &Dataset,
    bar: &ProgressBar,
    advance: &dyn Fn(usize),
    notes: &mut Vec<String>,
    bad: &mut BadFiles,
) -> Result<()> {
    let mut decodable = |mut names: Vec<String>, feature: &str, has_feature: bool| {
        if !has_feature && !names.is_empty() {
            let names = list(names.drain(..));
            notes.push(format!("not decoded, for want of ndbatch's `{feature}` feature: {names}"));
        }
        names
    };
    let images = decodable(images::fields_of(dataset), "image", cfg!(feature = "image"));
    let mut sounds = decodable(sounds::fields_of(dataset), "audio", cfg!(feature = "audio"));
    sounds.retain(|name| !images.contains(name));
    let all = [&images[..], &sounds].concat();
    if all.is_empty() {
        return Ok(dataset.verify(advance)?);
    }
    for (pass, name) in all.iter().enumerate() {
        let files = dataset.select([name])?;
        let (decoded, bad, at_once) = if pass < images.len() {
            // All of an image is decoded, however few pixels are wanted.
            (
                images::decode(&files, name, Channels::Gray, Resize::Exact(8, 8), Exif::Apply)?,
                &mut bad.images,
                32,
            )
        } else {
            (sounds::decode_whole(&files, name)?, &mut bad.sounds, 4)
        };
        let mut done = pass * dataset.len();
        for batch in decoded.batches(at_once).sequential().skip_bad_samples(usize::MAX) {
            let batch = batch?;
            for (_, error) in batch.skipped().iter().filter(|it| it.1.kind() != ErrorKind::Missing)
            {
                bar.suspend(|| fault(error.problem()));
                *bad += 1;
            }
            done += batch.len() + batch.skipped().len();
            advance(done / all.len());
        }
    }
    images::find_misaligned(dataset, &images, |error| {
        bar.suspend(|| fault(error.problem()));
        bad.images += 1;
    })?;
    let names = dataset.fields().iter().map(Field::name);
    let rest = Vec::from_iter(names.filter(|&name| all.iter().all(|decoded| decoded != name)));
    // With no samples, there are still the checksums of the files.
    let rest = if rest.is_empty() { dataset.slice(..0) } else { dataset.select(rest) };
    Ok(rest?.verify(|_| {})?)
}
