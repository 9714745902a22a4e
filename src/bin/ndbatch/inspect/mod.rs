//! `ndbatch inspect`: describes data from its headers, and with `--stats` from its values.

mod json;
mod page;
mod summary;

use clap::Args;
use ndbatch::{Field, Format};

use crate::data::Data;
use crate::failure::Result;
use crate::input::Input;
use crate::progress;
use crate::size::values_in;
use crate::text::{escape, is_unprintable};
use summary::Summary;

/// Show the format, splits, fields and size of a dataset, or the arrays of a file
///
/// Reads only headers, unless --stats is given.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ndbatch inspect data/mnist --split test --stats
  ndbatch inspect model.safetensors --json
  ndbatch inspect records.bin --layout 'labels:u8,images:u8[3,32,32]'")]
pub struct Inspect {
    #[command(flatten)]
    input: Input,

    /// Read the data, and add ranges, means, NaN counts and class histograms
    #[arg(long)]
    stats: bool,

    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

/// What was found out, for either form of output.
struct Report {
    data: Data,
    /// Every array of an archive, where the fields are only some of them.
    archive: Vec<Field>,
    /// One for each field, or none at all.
    summaries: Vec<Summary>,
}

impl Inspect {
    pub fn run(self) -> Result<String> {
        let data = self.input.open()?;
        let archive = match &data {
            Data::Samples(dataset) => self.input.archives(dataset).into_iter().next(),
            Data::Arrays(..) => None,
        };
        let archive = archive.map_or_else(Vec::new, |(tensors, _)| tensors.fields().to_vec());
        let summaries = if self.stats { self.summaries(&data)? } else { Vec::new() };
        let report = Report { data, archive, summaries };
        Ok(if self.json { json::render(&report) } else { page::render(&report) })
    }

    fn summaries(&self, data: &Data) -> ndbatch::Result<Vec<Summary>> {
        let (spinner, count) = (progress::spinner("reading"), data.fields().len());
        let summary = |(field, number): (&Field, usize)| {
            spinner.set_message(format!("({number} of {count}: {})", escape(field.name())));
            match data {
                Data::Samples(dataset) => Summary::of_field(dataset, field),
                Data::Arrays(tensors, _) => Summary::of_array(tensors, field, self.input.memory),
            }
        };
        data.fields().iter().zip(1..).map(summary).collect()
    }
}

impl Report {
    /// A tensor_file has no metadata, so a material describes itself in a short array of bytes.
    fn text_of(&self, array: &Field) -> Option<String> {
        let Data::Arrays(tensors, _) = &self.data else { return None };
        let may_be_text =
            tensors.format() == Some(Format::TensorFile) && (1..=4096).contains(&values_in(array));
        let is_prose = |text: &String| text.chars().all(|it| it == '\n' || !is_unprintable(it));
        may_be_text.then(|| tensors.text(array.name()).ok())?.filter(is_prose)
    }
}
