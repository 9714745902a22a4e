//! Trains a linear classifier from a folder that `save_to_disk` wrote:
//! `cargo run --release --features parquet --example hugging_face [FOLDER]`.
//!
//! The folder has the splits `train` and `test`, a `ClassLabel` called `label`, and one column of
//! arrays. Without a folder, one is made from MNIST.

use std::fs;
use std::path::{Path, PathBuf};

use ndbatch::ndarray::{Array1, Array2, Axis, Ix1, Ix3};
use ndbatch::{Dataset, Result, Tensors};

fn main() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = match std::env::args_os().nth(1) {
        Some(folder) => PathBuf::from(folder),
        None => write_digits(scratch.path())?,
    };

    let train = Dataset::open(&folder)?;
    let test = Dataset::options().split("test").open(&folder)?;
    let (labels, inputs): (Vec<_>, Vec<_>) =
        train.fields().iter().partition(|it| it.name() == "label");
    let (input, classes) = (inputs[0], labels[0].classes().expect("`label` to be a ClassLabel"));
    println!("{} samples of {input}, in the classes {}", train.len(), classes.join(", "));

    let statistics = train.statistics(input.name())?;
    let prepare = |split: &Dataset| {
        let scaled =
            split.normalize(input.name(), statistics.mean() as f32, statistics.std() as f32)?;
        // Rows with the label -1 have none.
        scaled.select([input.name(), "label"])?.drop_missing()
    };
    let (train, test) = (prepare(&train)?, prepare(&test)?);

    let mut weights = Array2::<f32>::zeros((input.shape().iter().product(), classes.len()));
    for batch in train.one_hot("label", classes.len())?.batches(64).shuffle(1, 0).epochs(3) {
        let (inputs, targets): (Array2<f32>, Array2<f32>) = batch?.take_pair()?;
        let odds = inputs.dot(&weights).mapv_into(f32::exp);
        let chances = &odds / &odds.sum_axis(Axis(1)).insert_axis(Axis(1));
        weights.scaled_add(-0.03 / inputs.nrows() as f32, &inputs.t().dot(&(chances - targets)));
    }

    let mut correct = 0;
    for batch in test.batches(1000).sequential() {
        let (inputs, labels): (Array2<f32>, Array1<usize>) = batch?.take_pair()?;
        for (scores, label) in inputs.dot(&weights).rows().into_iter().zip(labels) {
            correct += usize::from(scores.iter().all(|&score| score <= scores[label]));
        }
    }
    println!("test accuracy: {:.2}%", 100.0 * correct as f64 / test.len() as f64);
    Ok(())
}

/// Stands in for Python's `DatasetDict.save_to_disk`.
fn write_digits(folder: &Path) -> Result<PathBuf> {
    let names = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
    let file = "data-00000-of-00001.arrow";
    for split in ["train", "test"] {
        let (mnist, own) =
            (Dataset::options().split(split).open("data/mnist")?, folder.join(split));
        fs::create_dir(&own)?;
        Tensors::new()
            .with("image", mnist.array::<u8, Ix3>("images")?)
            .with("label", mnist.array::<i64, Ix1>("labels")?)
            .with_classes("label", names)
            .save(own.join(file))?;
        fs::write(
            own.join("state.json"),
            format!(r#"{{"_data_files": [{{"filename": "{file}"}}]}}"#),
        )?;
    }
    fs::write(folder.join("dataset_dict.json"), r#"{"splits": ["train", "test"]}"#)?;
    Ok(folder.to_owned())
}
