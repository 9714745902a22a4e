//! The flags that change samples on their way: missing values, classes and images.

use clap::Args;
use ndbatch::Dataset;

use crate::data::{Subject, is_numbers};
use crate::failure::{Failure, Result};
use crate::images::{self, Channels, Exif, Resize};
use crate::{progress, text};

#[derive(Args, Default, PartialEq)]
#[command(about = None, long_about = None, next_help_heading = "Changes, in this order")]
pub struct Changes {
    /// Number the texts of these fields 0, 1, ... in sorted order, keeping them as class names
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = text::name)]
    categorize: Vec<String>,

    /// Put a number in the missing values and NaNs of a field (age=30), or of all the others (0)
    #[arg(long, value_name = "[FIELD=]NUMBER", value_delimiter = ',', value_parser = fill)]
    #[arg(allow_negative_numbers = true)]
    fill: Vec<(Option<String>, f64)>,

    /// Leave out the samples that have a missing value or a NaN
    #[arg(long)]
    drop_missing: bool,

    /// Decode image files to u8 [3, height, width]: the middle square at 224, or all of each at 96x128
    #[arg(long, value_name = "SIDE|HEIGHTxWIDTH", value_parser = Resize::parse)]
    resize: Option<Resize>,

    /// With --resize: one channel of grey
    #[arg(long, requires = "resize")]
    gray: bool,

    /// With --resize: fields whose pixels are class numbers, which must not be blended
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = text::name)]
    #[arg(requires = "resize")]
    masks: Vec<String>,

    /// With --resize: blend the pixels of every field, even of one that is named like a mask
    #[arg(long, requires = "resize", conflicts_with = "masks")]
    no_masks: bool,

    /// With --resize: fields to take as they are stored, however EXIF data says to turn them
    #[arg(long, value_name = "A,B", value_delimiter = ',', value_parser = text::name)]
    #[arg(requires = "resize")]
    ignore_exif: Vec<String>,
}

fn fill(text: &str) -> Result<(Option<String>, f64), &'static str> {
    let (name, number) = text.rsplit_once('=').unzip();
    let number = number.unwrap_or(text).trim().parse().map_err(|_| "expected a number")?;
    Ok((name.map(|name| name.trim().to_owned()), number))
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn apply(&self, data: Subject) -> Result<Subject> {
        let mut dataset = match data {
            _ if self.is_empty() => return Ok(data),
            Subject::Samples(dataset) => dataset,
            Subject::Arrays(_, file) => {
                let problem = format!("{}: the arrays make no samples to change", file.display());
                return Err(Failure::usage(problem).advise("use --fields"));
            }
        };
        let _spinner = progress::spinner("reading");
        for name in &self.categorize {
            dataset = dataset.categorize(name)?;
        }
        dataset = self.filled(dataset)?;
        if self.drop_missing {
            dataset = dataset.drop_missing()?;
        }
        if let Some(size) = self.resize {
            dataset = self.resized(dataset, size)?;
        }
        Ok(Subject::Samples(dataset))
    }

    fn filled(&self, mut dataset: Dataset) -> Result<Dataset> {
        let named = self.fill.iter().filter_map(|(name, number)| Some((name.clone()?, *number)));
        let mut fills = Vec::from_iter(named);
        if let Some(&(_, number)) = self.fill.iter().rfind(|(name, _)| name.is_none()) {
            // Only where there are missing values, as the number need not fit the other fields. No class is
            // made up for a sample that has none.
            for (field, (values, _)) in dataset.fields().iter().zip(dataset.all_statistics()?) {
                let has_gaps = values.missing() + values.nans() > 0;
                let is_named = fills.iter().any(|(name, _)| name == field.name());
                if has_gaps && !is_named && is_numbers(field) && field.classes().is_none() {
                    fills.push((field.name().to_owned(), number));
                }
            }
        }
        for (name, number) in fills {
            dataset = dataset.fill(&name, number)?;
        }
        Ok(dataset)
    }

    fn resized(&self, mut dataset: Dataset, size: Resize) -> Result<Dataset> {
        let mut names = images::fields_of(&dataset);
        names.retain(|name| !self.masks.contains(name));
        if names.is_empty() && self.masks.is_empty() {
            let fields = text::list(dataset.fields());
            return Err(Failure::usage(format!("--resize: found no image files among {fields}")));
        }
        let masks = images::named_as_masks(&names).join(",");
        if !masks.is_empty() && self.masks.is_empty() && !self.no_masks {
            let problem =
                format!("--resize would blend the pixels of {masks}, which may be classes");
            let advice = format!("add --masks {masks} if they are, or else --no-masks");
            return Err(Failure::usage(problem).advise(&advice));
        }
        let channels = if self.gray { Channels::Gray } else { Channels::Rgb };
        if !self.ignore_exif.is_empty() {
            // A misspelt name would otherwise leave its field turned.
            dataset.select(&self.ignore_exif)?;
        }
        let exif = |name: &String| {
            if self.ignore_exif.contains(name) { Exif::Ignore } else { Exif::Apply }
        };
        for name in names {
            dataset = images::decode(&dataset, &name, channels, size, exif(&name))?;
        }
        for name in &self.masks {
            dataset = images::decode(&dataset, name, Channels::Mask, size, exif(name))?;
        }
        Ok(dataset)
    }
}
