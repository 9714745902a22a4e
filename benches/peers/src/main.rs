//! One shuffled MNIST epoch, batch 64, `u8` to scaled `f32`, by every contender in turn.

#[path = "../../common/mod.rs"]
mod common;
mod python;
mod rust;

use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array2};

use common::Target::{AtLeast, AtMost};
use common::floor::{Floor, U8};
use common::{Consumer, Race, checksum, report, seconds};
use python::Python;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
const SIZE: usize = 64;
const SCALE: f32 = 1.0 / 255.0;

type Epoch = Box<dyn FnMut(&mut Consumer, u64)>;

fn main() -> ndbatch::Result<()> {
    let folder = format!("{ROOT}/data/mnist");
    let dataset = Dataset::open(&folder)?;
    let (images, labels): (Array2<u8>, Array1<u8>) =
        (dataset.array("images")?, dataset.array("labels")?);
    let (pixels, labels) = (&*images.into_raw_vec_and_offset().0.leak(), &*labels.to_vec().leak());

    let mut floor = Floor::new(pixels, labels, 784);
    floor.channels = vec![(0.0, SCALE)];
    floor.tune::<U8>(SIZE);
    let scaled = dataset.normalize("images", 0.0, 255.0)?;
    let mut rust: [(&str, Epoch); 6] = [
        (
            "hand-tuned floor",
            Box::new(move |consumer, epoch| floor.epoch::<U8>(consumer, SIZE, epoch)),
        ),
        (
            "ndbatch",
            Box::new(move |consumer, epoch| {
                consumer.eat_all(scaled.batches(SIZE).shuffle(1, epoch))
            }),
        ),
        ("ndarray select + mapv", rust::ndarray(pixels, labels)),
        ("burn DataLoader", rust::burn(pixels, labels)),
        ("candle index_select", rust::candle(pixels, labels)),
        ("ai-dataloader", rust::ai_dataloader(pixels, labels)),
    ];
    let (mut python, scripted) =
        (Python::start(&folder)?, [("NumPy take", "numpy"), ("PyTorch DataLoader", "torch")]);

    let mut sums: Vec<u64> = rust.iter_mut().map(|(_, epoch)| checksum(epoch)).collect();
    sums.extend(scripted.map(|(_, name)| python.ask::<u64>(name, 0)));
    assert!(sums.iter().all(|&sum| sum == sums[0]), "outputs differ: {sums:?}");

    let race = Race::timed(25, sums.len(), |who, round| match rust.get_mut(who) {
        Some((_, epoch)) => seconds(|| epoch(&mut Consumer::default(), round)),
        None => python.ask(scripted[who - 6].1, round),
    });
    let names: Vec<&str> = rust.iter().map(|it| it.0).chain(scripted.map(|it| it.0)).collect();
    let took = |who| format!("{:.1} ms", race.time(who) * 1e3);
    report("ndbatch's time over the floor's", race.ratio(1, 0), AtMost(1.05), &took(1));
    for (who, name) in names.iter().enumerate().skip(2) {
        let least = [2.2, 2.2, 2.2, 2.2, 1.0, 30.0][who - 2];
        report(&format!("times as fast as {name}"), race.ratio(who, 1), AtLeast(least), &took(who));
    }
    Ok(())
}
