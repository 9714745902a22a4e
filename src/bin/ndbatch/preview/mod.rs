//! `ndbatch preview`: chooses samples, their pictures and their labels, and saves the sheet.

mod font;
mod picture;
mod sheet;

use std::fs;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use ndbatch::ndarray::{ArrayD, ArrayViewD, Axis};
use ndbatch::{Batch, Dataset, Field};

use crate::failure::{Failure, Result};
use crate::input::Input;
use crate::size::values_in;
use crate::text::{counted, escape, number, shorten};
use crate::{labels, progress};
use picture::Pictures;
use sheet::Sheet;

/// Draw some samples and their labels on one PNG
///
/// The field with the most values gives the pictures, and a field beside it the labels. Use
/// --fields to choose others.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ndbatch preview data/mnist digits.png
  ndbatch preview faces.npy faces.png --shape 62,47 --count 20 --shuffle 7")]
pub struct Preview {
    #[command(flatten)]
    input: Input,

    /// The picture to write or replace
    #[arg(value_name = "OUT.png", value_parser = png_path)]
    out: PathBuf,

    /// How many samples to draw [default: 64, or fewer if they are large]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroUsize>,

    /// The first sample to draw
    #[arg(long, value_name = "INDEX", default_value_t = 0, conflicts_with = "shuffle")]
    start: usize,

    /// Draw the first samples of the random order that this number gives
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,

    /// The shape of one picture, such as 28,28 or 3,32,32 or 32,32,3
    #[arg(long, value_name = "AXES", value_parser = shape)]
    shape: Option<Shape>,

    /// Pictures in a row [default: as many as make a square]
    #[arg(long, value_name = "N")]
    columns: Option<NonZeroUsize>,
}

/// Under an alias, clap takes a `Vec` for one value.
type Shape = Vec<usize>;

fn shape(text: &str) -> Result<Shape, &'static str> {
    let axes = text.trim().trim_matches(['[', ']', '(', ')']).split([',', 'x', 'X', '×']);
    let axes = axes.map(|axis| axis.trim().parse().ok()).collect::<Option<_>>();
    axes.ok_or("expected whole numbers, such as 28,28")
}

/// Insisting on the extension keeps a slip of the hand from replacing a data file.
fn png_path(text: &str) -> Result<PathBuf, &'static str> {
    let is_png = text.to_ascii_lowercase().ends_with(".png");
    is_png.then(|| text.into()).ok_or("expected a name that ends in .png")
}

/// The values that a sheet holds unless `--count` asks for more.
const USUAL_VALUES: usize = 1 << 22;

/// The most characters in a label.
const LONGEST_LABEL: usize = 12;

impl Preview {
    pub fn run(self) -> Result<String> {
        let _spinner = progress::spinner("drawing");
        let dataset = self.input.options().open(&self.input.path)?;
        let (image, label) = choose(dataset.fields());
        let names = [image].into_iter().chain(label).map(Field::name);
        let mut batch = self.read(&dataset.select(names)?, image)?;

        let pictures = Pictures::new(batch.take(image.name())?, image, self.shape.as_deref())?;
        let captions = match label {
            Some(label) => captions(&batch.take(label.name())?),
            None => Vec::new(),
        };
        let sheet = Sheet::new(&pictures, &captions, self.columns, self.input.memory)?;
        let out = self.out.display();
        (sheet.png().and_then(|png| fs::write(&self.out, png)))
            .map_err(|error| Failure::data(format!("{out}: {error}")))?;

        let (samples, image) = (counted(batch.len(), "sample"), image.name());
        let label = label.map_or(String::new(), |label| format!(" with {:?}", label.name()));
        Ok(escape(format!("drew {samples} of {image:?} ({pictures}){label} in {out}")))
    }

    fn read(&self, dataset: &Dataset, image: &Field) -> Result<Batch> {
        let (start, len, path) = (self.start, dataset.len(), self.input.path.display());
        if len == 0 {
            return Err(Failure::data(format!("{path}: there are no samples to draw")));
        }
        if start >= len {
            let last = len - 1;
            return Err(Failure::usage(format!("--start {start} is past the last sample, {last}")));
        }
        let first = |steps: usize| -> Result<Batch> {
            let values = values_in(image).saturating_mul(steps).max(1);
            let usual = (USUAL_VALUES / values).clamp(1, 64);
            let count = self.count.map_or(usual, NonZeroUsize::get).min(len - start);
            sheet::check_memory(count as f64 * values as f64 * 4.0, self.input.memory)?;
            Ok(match self.shuffle {
                Some(seed) => dataset.batches(count).shuffle(seed, 0).next().expect("samples")?,
                None => dataset.get(&Vec::from_iter(start..start + count))?,
            })
        };
        // How large padded sequences are shows only once they are read.
        let batch = first(1)?;
        match batch.lengths(image.name()).ok().and_then(|lengths| lengths.into_iter().max()) {
            Some(longest @ 2..) => first(longest),
            _ => Ok(batch),
        }
    }
}

/// The field to draw, and the one to write under it.
fn choose(fields: &[Field]) -> (&Field, Option<&Field>) {
    // Of equals, `max_by_key` takes the last.
    let image = fields.iter().rev().max_by_key(|it| (!labels::is_named(it), values_in(it)));
    let image = image.expect("a dataset has a field");
    let others = fields.iter().filter(|field| field.name() != image.name());
    let rows = others.filter(|field| field.shape().len() <= 1 || values_in(field) == 1);
    (image, rows.max_by_key(|field| (labels::is_named(field), labels::is_one_integer(field))))
}

/// For each sample: its class if all the rows are one-hot, or else its first values.
fn captions(labels: &ArrayD<f64>) -> Vec<String> {
    let is_one_hot = labels.axis_iter(Axis(0)).all(|row| {
        row.len() > 1
            && row.iter().all(|value| (0.0..=1.0).contains(value))
            && (row.sum() - 1.0).abs() < 0.01
    });
    let caption = |row: ArrayViewD<f64>| {
        let likeliest = || row.iter().zip(0..).max_by(|left, right| left.0.total_cmp(right.0));
        let values = match is_one_hot.then(likeliest).flatten() {
            Some((_, class)) => vec![number(f64::from(class))],
            None => row.iter().take(LONGEST_LABEL).copied().map(number).collect(),
        };
        shorten(&values.join(" "), LONGEST_LABEL)
    };
    labels.axis_iter(Axis(0)).map(caption).collect()
}
