//! tch is on ndarray 0.16 too. An array crosses to that as its `Vec`, and tch copies it from there.

use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array2, array};
use tch::Tensor;
use tch::nn::{self, Module, OptimizerConfig};

#[test]
fn tch_learns_from_batches() -> Result<(), Box<dyn std::error::Error>> {
    let points = array![[0_u8, 3], [1, 4], [5, 1], [4, 0], [2, 5], [3, 1]];
    let dataset = Dataset::from_arrays(points, array![0_u8, 0, 1, 1, 0, 1])?;
    tch::manual_seed(7);
    let weights = nn::VarStore::new(tch::Device::Cpu);
    let model = nn::linear(weights.root(), 2, 2, Default::default());
    let mut optimizer = nn::Sgd::default().build(&weights, 0.1)?;

    for batch in dataset.batches(3).shuffle(7, 0).epochs(50) {
        let (x, y): (Array2<f32>, Array1<i64>) = batch?.take_pair()?;
        let x = ndarray16::Array2::from_shape_vec(x.dim(), x.into_raw_vec_and_offset().0)?;
        let y = ndarray16::Array1::from_vec(y.into_raw_vec_and_offset().0);
        let (x, y) = (Tensor::try_from(x)?, Tensor::try_from(y)?);
        optimizer.backward_step(&model.forward(&x).cross_entropy_for_logits(&y));
    }

    let unseen = Tensor::from_slice2(&[[0.0_f32, 5.0], [5.0, 0.0]]);
    assert_eq!(Vec::<i64>::try_from(model.forward(&unseen).argmax(1, false))?, [0, 1]);
    Ok(())
}
