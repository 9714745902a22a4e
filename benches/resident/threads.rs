//! What worker threads gain, and that they cost nothing where they cannot gain.

use std::time::Duration;

use ndbatch::Dataset;
use ndbatch::ndarray::Ix2;
use ndbatch::rand::RngExt;

use crate::MNIST;
use crate::common::Target::{AtLeast, AtMost};
use crate::common::{Consumer, Race, report, seconds};

fn scaled(split: &str) -> Dataset {
    Dataset::options().split(split).open(MNIST).unwrap().normalize("images", 0.0, 255.0).unwrap()
}

pub fn consumer() {
    let dataset = scaled("train");
    for (size, most) in [(32, 1.05), (64, 1.05), (256, 1.05), (1024, 0.85)] {
        let epoch = |consumer: &mut Consumer, epoch, alone: bool| {
            consumer.work = Duration::from_micros(200);
            let batches = dataset.batches(size).shuffle(1, epoch);
            consumer.eat_all(if alone { batches.threads(0) } else { batches });
        };
        let race = Race::run(
            size.clamp(100, 400) / 10 + 1,
            &mut [&mut |it, n| epoch(it, n, false), &mut |it, n| epoch(it, n, true)],
        );
        report(
            &format!("200 us of work, batch {size}: default threads over none"),
            race.ratio(0, 1),
            AtMost(most),
            "",
        );
    }
}

pub fn transform() {
    let dataset = scaled("test");
    let epoch = |consumer: &mut Consumer, epoch, threads| {
        let noisy = dataset.batches(64).shuffle(1, epoch).threads(threads).transform(|batch| {
            let rngs = batch.rngs();
            for (mut image, mut rng) in
                batch.view_mut::<f32, Ix2>("images")?.outer_iter_mut().zip(rngs)
            {
                image.mapv_inplace(|pixel| pixel + (rng.random::<f32>() + 1.0).ln().sin());
            }
            Ok(())
        });
        consumer.eat_all(noisy);
    };
    let race = Race::run(21, &mut [&mut |it, n| epoch(it, n, 0), &mut |it, n| epoch(it, n, 2)]);
    // What the machine allows: two epochs that share nothing, at once and one after the other.
    let alone = || epoch(&mut Consumer::default(), 0, 0);
    let limit = Race::timed(11, 2, |at_once, _| {
        seconds(|| {
            std::thread::scope(|scope| {
                if at_once == 1 {
                    drop(scope.spawn(alone))
                } else {
                    alone()
                }
                alone();
            });
        })
    });
    let note = format!("two independent threads: {:.2}", limit.ratio(0, 1));
    report(
        "a heavy transform: 2 threads, times as fast as none",
        race.ratio(0, 1),
        AtLeast(1.7),
        &note,
    );
}
