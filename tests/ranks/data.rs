//! Datasets of every kind whose samples can be told apart, and runs over them on several ranks.

use ndbatch::ndarray::{Array1, Array2, Array3};
use ndbatch::{
    Batch, Batches, Checkpoint, ChunkSource, ChunkTable, DType, Dataset, Field, SaveOptions,
    Tensors,
};
use proptest::prelude::*;
use proptest::sample::select;
use tempfile::TempDir;

use crate::common::{numbered, order};

/// Values in a sample: 1 KiB, so that a few samples make many chunks and lanes.
const WIDTH: usize = 256;

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Memory,
    File,
    Records,
    Shards,
    Cbf,
    Source,
    Subset,
    Concat,
    Zip,
    Unbatch,
    Windows,
}

pub const KINDS: [Kind; 11] = {
    use Kind::*;
    [Memory, File, Records, Shards, Cbf, Source, Subset, Concat, Zip, Unbatch, Windows]
};

#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    pub kind: Kind,
    pub len: usize,
    /// The budget, in hundredths of the data's size.
    pub percent: u64,
}

/// Resident and streamed, through 1 to 192 lanes.
pub fn recipes() -> impl Strategy<Value = Recipe> {
    let lens = prop_oneof![2 => 1..20_usize, 6 => 20..500_usize, 1 => 1800..2000_usize];
    (select(&KINDS), lens, select(&[5, 30, 90, 300])).prop_map(|(kind, len, percent)| Recipe {
        kind,
        len,
        percent,
    })
}

pub struct Data {
    pub dataset: Dataset,
    /// The first value of each sample's `data`.
    firsts: Vec<u32>,
    _folder: TempDir,
}

impl Recipe {
    pub fn make(self) -> Data {
        let Self { kind, len, percent } = self;
        let folder = tempfile::tempdir().unwrap();
        let budget = ((4 * WIDTH * len) as u64 * percent / 100).max(32 << 10);
        let options = Dataset::options().memory(budget);
        let stored = |dataset: Dataset, name: &str, how: SaveOptions| {
            dataset.save_with(folder.path().join(name), how).unwrap();
            options.open(folder.path().join(name)).unwrap()
        };
        let file = |dataset| stored(dataset, "file.safetensors", SaveOptions::new());
        let alone = |tensors| file(Dataset::from_tensors(tensors).unwrap());
        let (plain, how) = (numbered(len, WIDTH), SaveOptions::new());
        let mut firsts = Vec::from_iter(0..len as u32);
        let dataset = match kind {
            Kind::Memory => plain,
            Kind::File => file(plain),
            Kind::Records => stored(plain, "rows.dense", how),
            Kind::Shards => stored(plain, "part.npz", how.shard_size(300 * len as u64)),
            Kind::Cbf => stored(floats(len, WIDTH), "chunks.cbf", how.chunk_size(6000)),
            Kind::Source => options.from_source(Uneven::new(len)).unwrap(),
            Kind::Subset => {
                firsts = Vec::from_iter((0..len).map(|at| (at * at % len) as u32));
                file(plain).subset(&Vec::from_iter(firsts.iter().map(|&at| at as usize))).unwrap()
            }
            Kind::Concat => {
                firsts.extend(0..3);
                file(plain).concat(&numbered(3, WIDTH)).unwrap()
            }
            Kind::Zip => {
                let other = plain.select(["labels"]).unwrap().rename("labels", "other").unwrap();
                file(plain).zip(&stored(other, "other.npz", how)).unwrap()
            }
            Kind::Unbatch => {
                firsts = Vec::from_iter(0..3 * len.div_ceil(3) as u32);
                let shape = (len.div_ceil(3), 3, WIDTH);
                let data = Array3::from_shape_fn(shape, |(run, step, _)| (3 * run + step) as u32);
                alone(Tensors::new().with("data", data)).unbatch().unwrap()
            }
            Kind::Windows => {
                firsts.iter_mut().for_each(|first| *first *= 200);
                let tokens = Array1::from_iter(0..(200 * (len - 1) + WIDTH) as u32);
                alone(Tensors::new().with("data", tokens)).windows(WIDTH, 200).unwrap()
            }
        };
        assert_eq!(dataset.len(), firsts.len());
        Data { dataset, firsts, _folder: folder }
    }
}

/// [`numbered`] in a type that CBF can hold.
pub fn floats(len: usize, width: usize) -> Dataset {
    numbered(len, width).cast("data", DType::F32).unwrap().cast("labels", DType::F32).unwrap()
}

/// A source whose chunks have 1 to 5 samples.
struct Uneven {
    fields: [Field; 1],
    cuts: Vec<usize>,
}

impl Uneven {
    fn new(len: usize) -> Self {
        let cuts = (0..len).filter(|at| [0, 1, 3, 6, 10].contains(&(at % 15))).chain([len]);
        Self { fields: [Field::new("data", DType::U32, [WIDTH])], cuts: cuts.collect() }
    }
}

impl ChunkSource for Uneven {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn chunks(&self) -> ChunkTable {
        let lens = self.cuts.windows(2).map(|cut| cut[1] - cut[0]);
        ChunkTable::uneven(lens.map(|len| (len, (4 * WIDTH * len) as u64)))
    }

    fn read(&self, chunk: usize) -> Result<Tensors, Box<dyn std::error::Error + Send + Sync>> {
        let (start, end) = (self.cuts[chunk], self.cuts[chunk + 1]);
        let data = Array2::from_shape_fn((end - start, WIDTH), |(row, _)| (start + row) as u32);
        Ok(Tensors::new().with("data", data))
    }
}

/// What all ranks together were given in one step.
#[derive(Debug, PartialEq)]
pub struct Step {
    pub epoch: u64,
    /// Ascending.
    pub samples: Vec<usize>,
    pub ends_epoch: bool,
}

/// How a run is spread.
#[derive(Clone, Copy, Debug)]
pub struct Ranks {
    pub size: usize,
    pub world: usize,
    pub drop_last: bool,
    pub threads: usize,
}

pub fn ranks() -> impl Strategy<Value = Ranks> {
    let sizes = prop_oneof![1..8_usize, 8..70_usize];
    (sizes, 1..10_usize, any::<bool>(), select(&[0, 0, 2]))
        .prop_map(|(size, world, drop_last, threads)| Ranks { size, world, drop_last, threads })
}

impl Data {
    /// Runs the ranks side by side, and checks that they agree on everything but their samples.
    pub fn run(&self, ranks: Ranks, set: impl Fn(Batches) -> Batches) -> Vec<(Step, Checkpoint)> {
        let Ranks { size, world, drop_last, threads } = ranks;
        let start = |rank| {
            let batches = set(self.dataset.batches(size).shard(rank, world).threads(threads));
            if drop_last { batches.drop_last() } else { batches }
        };
        let mut ranks = Vec::from_iter((0..world).map(start));
        let mut steps = Vec::new();
        for left in (1..=ranks[0].len()).rev() {
            assert!(ranks.iter().all(|rank| rank.len() == left));
            steps.push(self.join(ranks.iter_mut().map(|rank| rank.next().unwrap().unwrap())));
        }
        assert!(ranks.iter_mut().all(|rank| rank.next().is_none()));
        steps
    }

    fn join(&self, batches: impl Iterator<Item = Batch>) -> (Step, Checkpoint) {
        let mut batches = Vec::from_iter(batches);
        let place = |batch: &Batch| (batch.epoch(), batch.ends_epoch(), batch.checkpoint());
        let (first, least) = (place(&batches[0]), batches.iter().map(Batch::len).min().unwrap());
        let mut samples = Vec::new();
        for batch in &mut batches {
            assert_eq!(place(batch), first);
            assert!(batch.len() <= least + 1, "a step is dealt evenly");
            let data: Array2<u32> = batch.take("data").unwrap();
            assert_eq!(data.dim(), (batch.len(), WIDTH));
            assert!(data.column(0).iter().eq(batch.indices().iter().map(|&at| &self.firsts[at])));
            samples.extend(batch.indices());
        }
        samples.sort_unstable();
        let (epoch, ends_epoch, checkpoint) = first;
        (Step { epoch, samples, ends_epoch }, checkpoint)
    }

    /// The steps that are due after `skip` samples of an epoch: its order on one rank, cut up.
    pub fn expect(&self, ranks: Ranks, seed: Option<u64>, epoch: u64, skip: usize) -> Vec<Step> {
        let order = order(ordered(self.dataset.batches(97), seed, epoch));
        let sorted = |samples: &[usize]| {
            let mut samples = samples.to_vec();
            samples.sort_unstable();
            samples
        };
        assert_eq!(sorted(&order), Vec::from_iter(0..self.dataset.len()));

        let len = ranks.size * ranks.world;
        let kept = order[skip..].chunks(len).filter(|step| step.len() == len || !ranks.drop_last);
        let mut steps =
            Vec::from_iter(kept.map(|it| Step { epoch, samples: sorted(it), ends_epoch: false }));
        if let Some(last) = steps.last_mut() {
            last.ends_epoch = true;
        }
        steps
    }
}

/// Shuffled, or with no seed sequential.
pub fn ordered(batches: Batches, seed: Option<u64>, epoch: u64) -> Batches {
    match seed {
        Some(seed) => batches.shuffle(seed, epoch),
        None => batches.sequential(),
    }
}

pub fn steps(run: Vec<(Step, Checkpoint)>) -> Vec<Step> {
    run.into_iter().map(|(step, _)| step).collect()
}
