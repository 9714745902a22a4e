//! `ndbatch preview`: chooses samples, and prints them as rows or draws them on a sheet.

mod rows;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use clap::Args;
use indicatif::HumanBytes;
use ndbatch::{Batch, DType, Dataset, Field, PreviewOptions};

use crate::data::is_numbers;
use crate::failure::{Failure, Result};
use crate::images::{self, Channels, Exif, Resize};
use crate::input::InputFlags;
use crate::size::values_in;
use crate::text::{counted, escape, list};
use crate::{labels, progress, sounds};

/// Print some samples as rows, or draw them and their labels on one PNG
///
/// Image files, or else the field with the most values, give the pictures, and a field beside them
/// the labels. Masks and boxes are drawn over them, and recordings as spectrograms. Use --fields to choose others.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ndbatch preview penguins.csv
  ndbatch preview data/mnist digits.png
  ndbatch preview faces.npy faces.png --shape 62,47 --count 20 --shuffle 7")]
pub struct Preview {
    #[command(flatten)]
    input: InputFlags,

    /// The picture to write or replace [default: print rows]
    #[arg(value_name = "OUT.png", value_parser = png_path)]
    out: Option<PathBuf>,

    /// How many samples [default: 10 rows, or 64 pictures unless they are large]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<NonZeroUsize>,

    /// The first sample to show
    #[arg(long, value_name = "INDEX", default_value_t = 0, conflicts_with = "shuffle")]
    start: usize,

    /// Show the first samples of the random order that this number gives
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,

    /// The shape of one picture, such as 28,28 or 3,32,32 or 32,32,3
    #[arg(long, value_name = "AXES", value_parser = shape, requires = "out")]
    shape: Option<Shape>,

    /// Pictures in a row [default: as many as make a square]
    #[arg(long, value_name = "N", requires = "out")]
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
    let is_png = text.to_ascii_lowercase().ends_with(".png") && !text.contains("://");
    is_png.then(|| text.into()).ok_or("expected a local file whose name ends in .png")
}

/// The values that a sheet holds unless `--count` asks for more.
const USUAL_VALUES: usize = 1 << 22;

const USUAL_ROWS: usize = 10;
const USUAL_PICTURES: usize = 64;

/// The side of the square that an image file is drawn in, unless `--shape` says otherwise.
const IMAGE_SIDE: usize = 144;

/// The same where masks or boxes are drawn on it.
const SCENE_SIDE: usize = 256;

impl Preview {
    pub fn run(self) -> Result<String> {
        let dataset = self.input.dataset()?;
        let start = self.start;
        let len = dataset.len();
        let path = self.input.shown();
        if len == 0 {
            return Err(Failure::data(format!("{path}: there are no samples to show")));
        }
        if start >= len {
            let last = len - 1;
            return Err(Failure::usage(format!("--start {start} is past the last sample, {last}")));
        }
        let _spinner = progress::spinner("reading");
        let dataset = self.shortened(dataset);
        match &self.out {
            Some(out) => self.draw(dataset, out),
            None => rows::render(&dataset, len, &|dataset| self.read(dataset, USUAL_ROWS, 0)),
        }
    }

    /// The samples up to the last that may be shown, since `get` would read all that fit the budget.
    fn shortened(&self, dataset: Dataset) -> Dataset {
        // Errors about an image or a recording have to name its file, which a copy does not know.
        let has_files = dataset.fields().iter().any(Field::is_bytes);
        if self.shuffle.is_some() || has_files || !dataset.info().is_resident() {
            return dataset;
        }
        let end = self.start.saturating_add(self.count.map_or(USUAL_PICTURES, NonZeroUsize::get));
        // A bad sample may be among those that are not shown.
        dataset.slice(..end).and_then(|first| first.materialize()).unwrap_or(dataset)
    }

    fn draw(&self, dataset: Dataset, out: &Path) -> Result<String> {
        let files = images::fields_of(&dataset);
        let dataset = match sounds::fields_of(&dataset).first().filter(|_| files.is_empty()) {
            Some(name) => sounds::spectrograms(
                &dataset,
                name,
                self.read(&dataset, USUAL_PICTURES, 0)?.indices(),
            )?,
            None => dataset,
        };
        let (image, others) = choose(dataset.fields(), &files)?;
        let name = image.name();
        let masks = images::named_as_masks(&files);
        let masks =
            Vec::from_iter(masks.into_iter().filter(|mask| image.is_bytes() && *mask != name));
        let mut shown = dataset.select(
            [image].into_iter().chain(others).map(Field::name).chain(masks.iter().copied()),
        )?;
        let mut options = PreviewOptions::new().columns(self.columns.map_or(0, NonZeroUsize::get));

        if !image.is_bytes() {
            options = self.shape.iter().fold(options, |options, shape| options.shape(shape));
            // A missing value is then drawn as a NaN is.
            if !image.is_sparse()
                && self.read_pictures(&shown)?.take::<f32, ndarray::IxDyn>(name).is_err()
            {
                shown = shown.cast(name, DType::F64)?.fill(name, f64::NAN)?;
            }
        } else if masks.is_empty() && shown.field("boxes").is_err() {
            shown = images::decode(
                &shown,
                name,
                Channels::Rgb,
                size_of_images(self.shape.as_deref())?,
                Exif::Apply,
            )?;
        } else {
            let size = match size_of_images(self.shape.as_deref())? {
                Resize::Exact(height, width) => [height, width],
                Resize::Square(_) => [SCENE_SIDE; 2],
            };
            shown = images::decode_scenes(&shown, name, &masks, size)?;
        }
        let batch = self.read_pictures(&shown)?;
        let drawn = batch.save_preview_with(out, options)?;
        Ok(escape(format!(
            "drew {} of {drawn} in {}",
            counted(batch.len(), "sample"),
            out.display()
        )))
    }

    /// The pictures are the first field.
    fn read_pictures(&self, dataset: &Dataset) -> Result<Batch> {
        let image = &dataset.fields()[0];
        let first = |steps: usize| {
            let values = values_in(image).saturating_mul(steps).max(1);
            self.read(dataset, (USUAL_VALUES / values).clamp(1, USUAL_PICTURES), values)
        };
        // How large padded sequences are shows only once they are read.
        let batch = first(1)?;
        match batch.lengths(image.name()).ok().and_then(|lengths| lengths.into_iter().max()) {
            Some(longest @ 2..) => first(longest),
            _ => Ok(batch),
        }
    }

    /// The samples that the flags choose, each of which has this many `values` to draw.
    fn read(&self, dataset: &Dataset, usual: usize, values: usize) -> Result<Batch> {
        let count = self.count.map_or(usual, NonZeroUsize::get).min(dataset.len() - self.start);
        let (needed, budget) =
            (count.saturating_mul(values).saturating_mul(4) as u64, self.input.memory);
        if needed > budget.max(64 << 20) {
            let problem = format!(
                "the sheet takes {}, and the memory budget is {}",
                HumanBytes(needed),
                HumanBytes(budget)
            );
            return Err(Failure::usage(problem).advise("use a lower --count or a higher --memory"));
        }
        Ok(match self.shuffle {
            Some(seed) => dataset.batches(count).shuffle(seed, 0).next().expect("samples")?,
            None => dataset.get(&Vec::from_iter(self.start..self.start + count))?,
        })
    }
}

fn size_of_images(shape: Option<&[usize]>) -> Result<Resize> {
    match shape {
        None => Ok(Resize::Square(IMAGE_SIDE)),
        Some(&[height, width]) => Ok(Resize::Exact(height, width)),
        Some(_) => Err(Failure::usage("for image files, --shape is a height and a width")),
    }
}

/// The field to draw, and those that may be written under it or drawn over it. Some fields hold image `files`.
fn choose<'a>(fields: &'a [Field], files: &[String]) -> Result<(&'a Field, Vec<&'a Field>)> {
    let of_files = fields.iter().find(|field| files.iter().any(|name| name == field.name()));
    // Of equals, `max_by_key` takes the last.
    let arrays = fields.iter().rev().filter(|field| is_numbers(field));
    let image = of_files.or(arrays.max_by_key(|it| (!labels::is_named(it), values_in(it))));
    let is_picture = |field: &&Field| field.is_sequence() || !field.shape().is_empty();
    let Some(image) = image.filter(is_picture) else {
        let problem = format!("there is no picture to draw among {}", list(fields));
        return Err(Failure::usage(problem).advise("leave out OUT.png to print rows"));
    };
    let others = fields.iter().filter(|field| field.name() != image.name() && !field.is_bytes());
    let is_mask = |field: &Field| {
        !image.is_bytes() && !images::named_as_masks(&[field.name().to_owned()]).is_empty()
    };
    Ok((
        image,
        others
            .filter(|field| field.shape().len() <= 1 || values_in(field) == 1 || is_mask(field))
            .collect(),
    ))
}
