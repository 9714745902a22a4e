//! `ndbatch inspect`: describes data from its headers, and with `--stats` from its values.

mod json;
mod page;
mod summary;

use clap::Args;
use ndbatch::{Field, Format};

use crate::data::Subject;
use crate::failure::Result;
use crate::input::InputFlags;
use crate::progress;
use crate::size::values_in;
use crate::text::{escape, is_unprintable};
use summary::Summary;

/// Show the format, splits, fields and size of a dataset, or the arrays of a file
///
/// Reads only headers, unless --stats is given. Tables in text and tar files have none, and are
/// scanned.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ndbatch inspect data/mnist --split test --stats
  ndbatch inspect penguins.csv
  ndbatch inspect model.safetensors --json
  ndbatch inspect records.bin --layout 'labels:u8,images:u8[3,32,32]'")]
pub struct Inspect {
    #[command(flatten)]
    input: InputFlags,

    /// Read the data, and add ranges, means, counts of NaNs and missing values, and class histograms
    #[arg(long)]
    stats: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What was found out, for either form of output.
struct Report {
    data: Subject,
    /// Every array of an archive, where the fields are only some of them.
    archive: Vec<Field>,
    /// One for each field, or none at all.
    summaries: Vec<Summary>,
    /// Whether the user asked for all that they tell.
    stats: bool,
    notes: Vec<String>,
}

impl Inspect {
    pub fn run(self) -> Result<String> {
        let data = self.input.open()?;
        let archive = match &data {
            Subject::Samples(dataset) => self.input.archives(dataset).into_iter().next(),
            Subject::Arrays(..) => None,
        };
        let archive = archive.map_or_else(Vec::new, |(tensors, _)| tensors.fields().to_vec());
        // Opening has read such a table already, so its missing values and classes cost little more.
        let is_cheap = data.format().is_some_and(Format::is_text)
            && matches!(&data, Subject::Samples(dataset) if dataset.info().is_resident());
        let left_over = data.left_over();
        let summaries = if self.stats || is_cheap { self.summaries(&data)? } else { Vec::new() };
        let notes = data.notes_after_reading(left_over);
        let report = Report { data, archive, summaries, stats: self.stats, notes };
        Ok(if self.json { json::render(&report) } else { page::render(&report) })
    }

    fn summaries(&self, data: &Subject) -> ndbatch::Result<Vec<Summary>> {
        let spinner = progress::spinner("reading");
        let count = data.fields().len();
        let tensors = match data {
            Subject::Samples(dataset) => return Summary::of_fields(dataset),
            Subject::Arrays(tensors, _) => tensors,
        };
        let summary = |(array, number): (&Field, usize)| {
            spinner.set_message(format!("({number} of {count}: {})", escape(array.name())));
            Summary::of_array(tensors, array, self.input.memory)
        };
        data.fields().iter().zip(1..).map(summary).collect()
    }
}

impl Report {
    /// A tensor_file has no metadata, so a material describes itself in a short array of bytes.
    fn text_of(&self, array: &Field) -> Option<String> {
        let Subject::Arrays(tensors, _) = &self.data else { return None };
        let may_be_text =
            tensors.format() == Some(Format::TensorFile) && (1..=4096).contains(&values_in(array));
        let is_prose = |text: &String| text.chars().all(|it| it == '\n' || !is_unprintable(it));
        may_be_text.then(|| tensors.text(array.name()).ok())?.filter(is_prose)
    }
}
