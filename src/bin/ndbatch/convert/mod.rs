//! `ndbatch convert`: saves data in another format, and says what it leaves out.

mod cast;
mod losses;

use std::path::{Path, PathBuf};

use clap::Args;
use ndbatch::{DenseLayout, Error, ErrorKind, Field, Format, SaveOptions};

use crate::data::Data;
use crate::failure::{self, Failure, Result, note};
use crate::input::Input;
use crate::interrupt::Interrupt;
use crate::text::escape;
use crate::{progress, size};
use cast::Cast;

/// Save data in another format, streaming
///
/// The output appears whole or not at all. Types change only as --cast says.
#[derive(Args)]
#[command(after_help = "\
Examples:
  ndbatch convert data/mnist mnist.safetensors
  ndbatch convert data/mnist test.npz --split test --cast labels=i64 --deflate
  ndbatch convert data/mnist mixed.safetensors --shuffle 7 --shard-size 16M")]
pub struct Convert {
    #[command(flatten)]
    input: Input,

    /// Ends in .safetensors, .tensor, .npy, .npz, .cbf, .dense or .idx, with or without .gz, or is
    /// named like train-images-idx3-ubyte
    out: PathBuf,

    /// Replace files that exist
    #[arg(short, long)]
    force: bool,

    /// Change the type of a field (labels=i64), of the fields of a type (bf16=f32), or of all (f32)
    #[arg(long, value_name = "[WHAT=]TYPE", value_delimiter = ',', value_parser = Cast::parse)]
    cast: Vec<Cast>,

    /// Write the samples in the random order that this number gives
    #[arg(long, value_name = "SEED")]
    shuffle: Option<u64>,

    /// Write NAME-00001-of-00004.EXT and so on, each with at most this much data
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    shard_size: Option<u64>,

    /// Write this format, whatever the name
    #[arg(long, value_parser = failure::parse::<Format>)]
    format: Option<Format>,

    #[command(flatten)]
    details: Details,
}

/// Flags for one format each.
#[derive(Args)]
#[command(about = None, long_about = None, next_help_heading = "For one format")]
struct Details {
    /// safetensors: add an entry to the metadata
    #[arg(long, value_name = "KEY=VALUE", value_parser = entry)]
    metadata: Vec<(String, String)>,

    /// npz: compress each array
    #[arg(long)]
    deflate: bool,

    /// cbf: the most data in a chunk [default: 32MiB]
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    chunk_size: Option<u64>,

    /// tensor: start each array at a multiple of this many bytes [default: 8]
    #[arg(long, value_name = "BYTES")]
    alignment: Option<usize>,

    /// dense: the types and the order to store the fields in
    #[arg(long, value_name = "LAYOUT", value_parser = failure::parse::<DenseLayout>)]
    out_layout: Option<DenseLayout>,
}

fn entry(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

impl Convert {
    pub fn run(self) -> Result<String> {
        let data = self.widen(self.input.open()?);
        if data.fields().is_empty() {
            let path = self.input.path.display();
            return Err(Failure::data(format!("{path}: there is no array that can be read")));
        }
        let losses = losses::of(&self.input, &data, self.format());
        self.check_out(&data, &losses)?;

        let interrupt = Interrupt::catch().map_err(Error::from)?;
        let bar = progress::bar("converting", data.bytes());
        let (in_bytes, watched) = (progress::in_bytes(&data), interrupt.clone());
        let options = self.options(data.fields())?.progress(move |done| {
            bar.set_position(in_bytes(done));
            !watched.has_arrived()
        });
        let saved = match &data {
            Data::Samples(dataset) => dataset.save_with(&self.out, options),
            Data::Arrays(tensors, _) => tensors
                .select(tensors.fields().iter().map(Field::name))
                .and_then(|readable| readable.save_with(&self.out, options)),
        };
        if saved.is_err() && interrupt.has_arrived() {
            note("interrupted; nothing was written");
            interrupt.obey();
        }
        saved.map_err(|error| self.explain(error))?;

        losses.iter().for_each(|loss| note(format!("left out {loss}")));
        let shards = if self.shard_size.is_some() { "the shards of " } else { "" };
        Ok(format!("wrote {} to {shards}{}", data.summary(), escape(self.out.display())))
    }

    /// The format to be written, where a flag or the usual extension says it.
    fn format(&self) -> Option<Format> {
        let name = self.out.file_name()?.to_string_lossy().to_ascii_lowercase();
        self.format.or_else(|| name.trim_end_matches(".gz").rsplit_once('.')?.1.parse().ok())
    }

    /// An archive with several splits goes over whole, if the output can hold it as it is.
    fn widen(&self, data: Data) -> Data {
        let can_hold_all = self.input.is_whole()
            && matches!(
                self.format(),
                Some(Format::Safetensors | Format::TensorFile | Format::Npz)
            )
            && self.shuffle.is_none()
            && self.shard_size.is_none();
        match &data {
            Data::Samples(dataset) if can_hold_all && self.input.path.is_file() => {
                let archive = self.input.archives(dataset).pop();
                archive.map_or(data, |(tensors, file)| Data::Arrays(Box::new(tensors), file))
            }
            _ => data,
        }
    }

    fn check_out(&self, data: &Data, losses: &[String]) -> Result<()> {
        let out = self.out.display();
        if self.out.parent().is_some_and(|folder| folder != Path::new("") && !folder.exists()) {
            return Err(Failure::usage(format!("{out}: its folder does not exist; make it first")));
        }
        let target = self.out.canonicalize().ok();
        let is_target = |file: &PathBuf| target.is_some() && file.canonicalize().ok() == target;
        match losses.first() {
            Some(loss) if data.files().iter().any(is_target) => Err(Failure::usage(format!(
                "{out} is also the input, so it needs another name, or it would lose {loss}"
            ))),
            _ => Ok(()),
        }
    }

    fn options(&self, fields: &[Field]) -> Result<SaveOptions> {
        let Details { metadata, deflate, chunk_size, alignment, out_layout } = &self.details;
        let mut options = SaveOptions::new();
        options = self.format.into_iter().fold(options, SaveOptions::format);
        options = self.shuffle.into_iter().fold(options, SaveOptions::shuffle);
        options = self.shard_size.into_iter().fold(options, SaveOptions::shard_size);
        options = chunk_size.iter().copied().fold(options, SaveOptions::chunk_size);
        options = alignment.iter().copied().fold(options, SaveOptions::alignment);
        options = out_layout.iter().cloned().fold(options, SaveOptions::layout);
        options = metadata.iter().fold(options, |options, (key, text)| options.metadata(key, text));
        for (name, dtype) in cast::types(&self.cast, fields)? {
            options = options.cast(name, dtype);
        }
        if *deflate {
            options = options.deflate();
        }
        Ok(if self.force { options } else { options.keep_existing() })
    }

    /// Where the library's message says what to do, adds the flag that does it.
    fn explain(&self, error: Error) -> Failure {
        let problem = error.problem();
        let advice = match error.kind() {
            ErrorKind::Unsupported if problem.contains("cast ") => "use --cast FIELD=TYPE",
            ErrorKind::Unsupported if problem.contains("deflate") => "use --deflate",
            ErrorKind::Unsupported if problem.contains("rename") => {
                "or leave it out with --fields, or save as .safetensors"
            }
            ErrorKind::Invalid if problem.contains("no format") => "or use --format",
            ErrorKind::Conversion if !self.cast.is_empty() => {
                return Failure::data(problem).advise("use --cast with a type that holds it");
            }
            ErrorKind::Unsupported => return Failure::usage(problem),
            _ => return error.into(),
        };
        Failure::usage(problem).advise(advice)
    }
}
