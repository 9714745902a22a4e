//! The jobs. Views are lazy, so each job reads its result, and gives a count to compare.

use std::path::{Path, PathBuf};
use std::process::Command;

use ndbatch::ndarray::{ArrayD, Ix1, IxDyn};
use ndbatch::{Batches, DType, Dataset, Result, Tensors};

/// What `peers.py` has written, held in memory as it holds it.
pub struct Inputs {
    folder: PathBuf,
    table: Dataset,
    users: Dataset,
    /// `pixels` of `u8[8, 8, 3]`.
    images: Dataset,
    /// `tokens`, for a tenth as many samples.
    documents: Dataset,
}

impl Inputs {
    pub fn load(folder: &Path) -> Result<Self> {
        let load = |name| Dataset::open(folder.join(name))?.materialize();
        Ok(Self {
            folder: folder.into(),
            table: load("table.parquet")?,
            users: load("users.parquet")?,
            images: load("images.npz")?,
            documents: load("documents.parquet")?,
        })
    }

    fn save(&self, dataset: &Dataset, name: &str) -> Result<usize> {
        dataset.save(self.folder.join(name)).map(|()| dataset.len())
    }

    fn pixels_of(&self, name: &str) -> Result<usize> {
        Ok(Tensors::open(self.folder.join(name))?.array::<u8, IxDyn>("pixels")?.len())
    }

    fn command(&self, line: &str) -> Result<usize> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ndbatch"));
        let output = command.args(line.split(' ')).current_dir(&self.folder).output();
        Ok(output.expect("the command").status.success().into())
    }
}

pub type Job = fn(&Inputs) -> Result<usize>;

pub const JOBS: &[(&str, Job)] = &[
    ("sort_by_number", |it| floats(&it.table.sort_by(["size"])?, "size")),
    ("sort_by_text", |it| floats(&it.table.sort_by(["town", "size"])?, "size")),
    ("join", |it| floats(&it.table.join(&it.users, "user")?, "age")),
    ("filter", |it| floats(&it.table.filter::<f32>("size", |size| size[0] > 0.0)?, "size")),
    ("filter_text", |it| floats(&it.table.filter_text("town", |it| it.ends_with('7'))?, "size")),
    ("drop_missing", |it| floats(&it.table.select(["size", "price"])?.drop_missing()?, "size")),
    ("categorize", |it| integers(&it.table.categorize("town")?, "town")),
    ("categorize_as", |it| {
        let towns = (0..200).map(|number| format!("Town {number}"));
        integers(&it.table.categorize_as("town", towns)?, "town")
    }),
    ("parse_time", |it| integers(&it.table.parse_time("time")?, "time")),
    ("fill", |it| floats(&it.table.fill("price", 0.0)?, "price")),
    ("stack", |it| floats(&it.table.stack("data", ["size", "label", "user"])?, "data")),
    ("one_hot", |it| floats(&it.table.one_hot("label", 10)?, "label")),
    ("statistics", |it| Ok(it.table.statistics("price")?.count() as usize)),
    ("class_counts", |it| Ok(it.table.class_counts("user")?.len())),
    ("holdout", |it| floats(&it.table.holdout(0.2, 7)?.0, "size")),
    ("holdout_stratified", |it| floats(&it.table.holdout_stratified("label", 0.2, 7)?.0, "size")),
    ("holdout_grouped", |it| {
        let (rest, held) = it.table.holdout_grouped("user", 0.2, 7)?;
        Ok(floats(&rest, "size")? + floats(&held, "size")?)
    }),
    ("folds_stratified", |it| {
        it.table.folds_stratified("label", 5, 7)?.iter().map(|fold| floats(&fold.0, "size")).sum()
    }),
    ("concat", |it| floats(&it.table.concat(&it.table)?, "size")),
    ("windows", |it| epoch(it.table.select(["size"])?.windows(32, 1)?.batches(256), "size")),
    ("weighted", |it| {
        let weights = it.table.array::<f64, Ix1>("user")?.to_vec();
        epoch(it.table.select(["size"])?.batches(256).weighted(weights), "size")
    }),
    ("balance", |it| {
        epoch(it.table.select(["size", "label"])?.balance("label")?.batches(256), "size")
    }),
    ("get", |it| {
        let len = it.images.len();
        let indices = |start: usize| Vec::from_iter((start..start + 64).map(|at| at * 7919 % len));
        let get = |batch: usize| it.images.get(&indices(64 * batch))?.take::<u8, IxDyn>("pixels");
        (0..400).map(|batch| Ok(get(batch)?.len())).sum()
    }),
    ("cast", |it| floats(&it.images.cast("pixels", DType::F32)?, "pixels")),
    ("normalize_channels", |it| {
        floats(&it.images.normalize_channels("pixels", 2, &[1., 2., 3.], &[4., 5., 6.])?, "pixels")
    }),
    ("permute", |it| {
        Ok(it.images.permute("pixels", &[2, 0, 1])?.array::<u8, IxDyn>("pixels")?.len())
    }),
    ("narrow", |it| floats(&it.images.narrow("pixels", "top", 0, ..4)?, "top")),
    ("lengths", |it| Ok(it.documents.lengths("tokens")?.iter().sum())),
    ("truncate", |it| epoch(it.documents.truncate("tokens", 64)?.batches(256), "tokens")),
    ("by_length", |it| epoch(it.documents.batches(256).by_length("tokens"), "tokens")),
    ("unbatch", |it| integers(&it.documents.unbatch()?, "tokens")),
    ("save_npz", |it| it.save(&it.images, "ours.npz")),
    ("save_safetensors", |it| it.save(&it.images, "ours.safetensors")),
    ("save_arrow", |it| it.save(&it.table, "ours.arrow")),
    ("save_parquet", |it| it.save(&it.table, "ours.parquet")),
    ("save_csv", |it| it.save(&it.table, "ours.csv")),
    ("save_jsonl", |it| it.save(&it.table, "ours.jsonl")),
    ("tensors_npz", |it| it.pixels_of("images.npz")),
    ("tensors_safetensors", |it| it.pixels_of("images.safetensors")),
    ("command_inspect", |it| it.command("inspect table.parquet --stats")),
    ("command_preview", |it| it.command("preview images.safetensors ours.png")),
    ("command_index", |it| {
        // An index that is there already would be read in place of the shard.
        drop(std::fs::remove_file(it.folder.join("shards/.index.ndbatch")));
        it.command("index shards")
    }),
    ("command_verify", |it| it.command("verify images.npz")),
    ("command_convert", |it| it.command("convert images.npz copy.safetensors --force")),
];

fn floats(dataset: &Dataset, name: &str) -> Result<usize> {
    Ok(dataset.array::<f32, IxDyn>(name)?.len())
}

fn integers(dataset: &Dataset, name: &str) -> Result<usize> {
    Ok(dataset.array::<i64, IxDyn>(name)?.len())
}

fn epoch(batches: Batches, name: &str) -> Result<usize> {
    batches.shuffle(7, 0).try_fold(0, |samples, batch| {
        let values: ArrayD<f32> = batch?.take(name)?;
        Ok(samples + values.shape()[0])
    })
}
