//! Reads one shuffled epoch of MNIST, and checks it against the known totals of the training set.

use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array2};

fn main() -> ndbatch::Result<()> {
    let path = std::env::args_os().nth(1).expect("usage: outside MNIST");
    let (mut classes, mut ink) = ([0; 10], 0);
    for batch in Dataset::open(path)?.batches(1000).shuffle(7, 0) {
        let (images, labels): (Array2<u8>, Array1<usize>) = batch?.take_pair()?;
        ink += images.fold(0, |sum, &pixel| sum + u64::from(pixel));
        labels.for_each(|&label| classes[label] += 1);
    }
    assert_eq!(classes, [5923, 6742, 5958, 6131, 5842, 5421, 5918, 6265, 5851, 5949]);
    assert_eq!(ink, 1_567_298_545);
    println!("outside: read {} samples", classes.iter().sum::<u32>());
    Ok(())
}
