//! One shuffled epoch through the public API, as a ratio to the floor's time for the same work.

use ndbatch::half::{bf16, f16};
use ndbatch::ndarray::{Array1, Array2, Axis};
use ndbatch::{Batches, Dataset, Tensors};

use crate::MNIST;
use crate::common::Target::{AtLeast, AtMost};
use crate::common::floor::{Bf16, F16, F32, F32Be, Floor, Stored, U8};
use crate::common::{Consumer, Race, Random, report};

const SCALE: f32 = 1.0 / 255.0;

fn versus<S: Stored>(what: &str, most: f64, floor: &mut Floor, dataset: &Dataset, size: usize) {
    floor.tune::<S>(size);
    let batches = |epoch| dataset.batches(size).shuffle(1, epoch);
    let race = Race::run(
        if dataset.len() > 1 << 20 { 9 } else { 41 },
        &mut [
            &mut |consumer, epoch| consumer.eat_all(batches(epoch)),
            &mut |consumer, epoch| floor.epoch::<S>(consumer, size, epoch),
            &mut |consumer, epoch| consumer.eat_all(batches(epoch).threads(0)),
        ],
    );
    conclude(what, most, &race);
}

/// The contenders are ndbatch, the floor, and ndbatch with no threads.
fn conclude(what: &str, most: f64, race: &Race) {
    let (alone, worst, floor) = (race.ratio(2, 1), race.worst_spell(0, 2), race.time(1) * 1e3);
    let note = format!("threads(0) {alone:.2}, over it at worst {worst:.2}, floor {floor:.1} ms");
    report(what, race.ratio(0, 1), AtMost(most), &note);
}

fn mnist_and_floor() -> (Dataset, Floor) {
    let dataset = Dataset::open(MNIST).unwrap();
    let (images, labels): (Array2<u8>, Array1<u8>) =
        (dataset.array("images").unwrap(), dataset.array("labels").unwrap());
    (dataset, Floor::new(images.as_slice().unwrap(), labels.as_slice().unwrap(), 784))
}

/// Rows of `width` elements of the type `stored`, as a file that is opened like any other.
fn synthetic(bytes: &[u8], stored: &str, len: usize, width: usize) -> (Dataset, Floor) {
    let labels = Array1::from(Random(2).bytes(len)) % 10;
    let floor = Floor::new(bytes, labels.as_slice().unwrap(), width);
    let folder = tempfile::tempdir().unwrap();
    let (data, beside) = (folder.path().join("data.bin"), folder.path().join("labels.npy"));
    std::fs::write(&data, bytes).unwrap();
    Tensors::new().with("labels", labels).save(&beside).unwrap();
    let options = Dataset::options().memory(4 << 30);
    let data =
        options.clone().dense(format!("x:{stored}[{width}]").parse().unwrap()).open(data).unwrap();
    let dataset = data.zip(&options.open(beside).unwrap()).unwrap();
    // This reads it into memory while the files are still there.
    dataset.get(&[]).unwrap();
    (dataset, floor)
}

/// `count` numbers from -1 to 1, each as `bytes` gives it.
fn floats<const N: usize>(count: usize, bytes: impl Fn(f32) -> [u8; N]) -> Vec<u8> {
    let mut random = Random(3);
    Vec::from_iter((0..count).map(|_| bytes((random.bits() >> 56) as f32 / 128.0 - 1.0)))
        .into_flattened()
}

pub fn mnist() {
    let (dataset, mut floor) = mnist_and_floor();
    let (images, labels): (Array2<u8>, Array1<usize>) =
        (dataset.array("images").unwrap(), dataset.array("labels").unwrap());
    let scaled = dataset.normalize("images", 0.0, 255.0).unwrap();
    floor.channels = vec![(0.0, SCALE)];
    versus::<U8>("MNIST, batch 64, u8 to scaled f32", 0.65, &mut floor, &scaled, 64);

    let mut by_hand = |consumer: &mut Consumer, epoch| {
        let mut order = Vec::from_iter(0..images.nrows());
        Random(epoch).shuffle(&mut order);
        for batch in order.chunks(64) {
            let values = images.select(Axis(0), batch).mapv(|pixel| f32::from(pixel) * SCALE);
            consumer.eat_arrays(&values, &labels.select(Axis(0), batch));
        }
    };
    let race = Race::run(
        21,
        &mut [&mut by_hand, &mut |consumer, epoch| {
            consumer.eat_all(scaled.batches(64).shuffle(1, epoch))
        }],
    );
    report("  times as fast as ndarray's select + mapv", race.ratio(0, 1), AtLeast(2.2), "");
}

pub fn sizes() {
    let (dataset, mut floor) = mnist_and_floor();
    for size in [32, 64, 256, 1024] {
        floor.channels.clear();
        versus::<U8>(
            &format!("MNIST, batch {size}, not normalised"),
            1.15,
            &mut floor,
            &dataset,
            size,
        );
        floor.channels.push((0.0, SCALE));
        let scaled = dataset.normalize("images", 0.0, 255.0).unwrap();
        versus::<U8>(&format!("MNIST, batch {size}, scaled"), 1.15, &mut floor, &scaled, size);
    }
    let (means, stds) = ([125.3, 123.0, 113.9], [63.0, 62.1, 66.7]);
    let (dataset, mut floor) = synthetic(&Random(1).bytes(50_000 * 3072), "u8", 50_000, 3072);
    let dataset = dataset
        .reshape("x", &[3, 32, 32])
        .unwrap()
        .normalize_channels("x", 0, &means, &stds)
        .unwrap();
    floor.channels = means.into_iter().zip(stds.map(f32::recip)).collect();
    versus::<U8>("CIFAR-sized, batch 64, normalised by channel", 1.15, &mut floor, &dataset, 64);
    for width in [24, 96, 200, 12_288] {
        let len = (80 << 20) / width;
        let (dataset, mut floor) = synthetic(&Random(1).bytes(len * width), "u8", len, width);
        versus::<U8>(&format!("{width} u8 to f32, batch 48"), 1.0, &mut floor, &dataset, 48);
    }
}

pub fn narrow() {
    let (dataset, mut floor) =
        synthetic(&floats(16 * 10_000_000, f32::to_le_bytes), "f32", 10_000_000, 16);
    for size in [64, 1024] {
        versus::<F32>(
            &format!("ten million of 16 f32, batch {size}"),
            1.0,
            &mut floor,
            &dataset,
            size,
        );
    }
}

pub fn types() {
    fn one<S: Stored>(stored: &str, bytes: &[u8]) {
        let (dataset, mut floor) = synthetic(bytes, stored, 60_000, 768);
        versus::<S>(&format!("768 {stored} to f32, batch 64"), 1.3, &mut floor, &dataset, 64);
    }
    let count = 60_000 * 768;
    one::<Bf16>("bf16", &floats(count, |value| bf16::from_f32(value).to_le_bytes()));
    one::<F16>("f16", &floats(count, |value| f16::from_f32(value).to_le_bytes()));
    one::<F32Be>("f32be", &floats(count, f32::to_be_bytes));
}

pub fn views() {
    let (dataset, mut floor) = mnist_and_floor();
    let scaled = dataset.normalize("images", 0.0, 255.0).unwrap();
    (floor.channels, floor.one_hot) = (vec![(0.0, SCALE)], true);
    floor.tune::<U8>(64);
    let hot = scaled
        .select(["labels"])
        .unwrap()
        .rename("labels", "hot")
        .unwrap()
        .one_hot("hot", 10)
        .unwrap();
    let both = scaled.zip(&hot).unwrap();
    let batches = |epoch| both.batches(64).shuffle(1, epoch);
    let eat = |consumer: &mut Consumer, batches: Batches| {
        for mut batch in batches.map(Result::unwrap) {
            let labels = batch.take("labels").unwrap();
            consumer.eat_arrays(&batch.take("images").unwrap(), &labels);
            consumer.eat_arrays(&batch.take("hot").unwrap(), &labels);
        }
    };
    let race = Race::run(
        41,
        &mut [
            &mut |consumer, epoch| eat(consumer, batches(epoch)),
            &mut |consumer, epoch| floor.epoch::<U8>(consumer, 64, epoch),
            &mut |consumer, epoch| eat(consumer, batches(epoch).threads(0)),
        ],
    );
    conclude("MNIST with one_hot", 1.3, &race);

    let numbers =
        Dataset::from_tensors(Tensors::new().with("n", Array1::from_iter(0..60_000_u32))).unwrap();
    let kept: Array1<u32> = numbers.holdout(0.1, 1).unwrap().0.array("n").unwrap();
    (floor.samples, floor.one_hot) = (kept.to_vec(), false);
    versus::<U8>(
        "MNIST less a holdout of a tenth",
        1.3,
        &mut floor,
        &scaled.holdout(0.1, 1).unwrap().0,
        64,
    );

    let folder = tempfile::tempdir().unwrap();
    for shard in 0..5 {
        let path = folder.path().join(format!("part-{shard}.safetensors"));
        dataset
            .subset(&Vec::from_iter(shard * 12_000..(shard + 1) * 12_000))
            .unwrap()
            .save(path)
            .unwrap();
    }
    let shards = Dataset::open(folder.path()).unwrap().normalize("images", 0.0, 255.0).unwrap();
    floor.samples = (0..60_000).collect();
    versus::<U8>("MNIST in five shards", 1.3, &mut floor, &shards, 64);
}

pub fn scale() {
    let datasets =
        [200_000, 2_000_000].map(|len| synthetic(&Random(1).bytes(len * 784), "u8", len, 784).0);
    let race = Race::timed(9, 2, |who, epoch| {
        let batches = datasets[who].batches(64).shuffle(1, epoch);
        crate::common::seconds(|| Consumer::default().eat_all(batches)) / datasets[who].len() as f64
    });
    report(
        "time per sample, 2,000,000 of 784 bytes over 200,000",
        race.ratio(1, 0),
        AtMost(1.3),
        "",
    );
}
