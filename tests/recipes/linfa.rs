//! linfa is on ndarray 0.16. An array crosses to it as its `Vec`, with no copy.

use linfa::traits::Fit;
use linfa_linear::LinearRegression;
use ndbatch::Dataset;
use ndbatch::ndarray::{Array1, Array2, array};

#[test]
fn linfa_fits_a_line_to_a_dataset() -> Result<(), Box<dyn std::error::Error>> {
    let dataset = Dataset::from_arrays(array![[0_u8], [1], [2], [3]], array![1_u8, 3, 5, 7])?;
    let (x, y): (Array2<f64>, Array1<f64>) = (dataset.array("data")?, dataset.array("labels")?);
    let address = x.as_ptr();

    let x = ndarray16::Array2::from_shape_vec(x.dim(), x.into_raw_vec_and_offset().0)?;
    let y = ndarray16::Array1::from_vec(y.into_raw_vec_and_offset().0);
    assert_eq!(x.as_ptr(), address);

    let line = LinearRegression::new().fit(&linfa::Dataset::new(x, y))?;
    assert!((line.params()[0] - 2.0).abs() + (line.intercept() - 1.0).abs() < 1e-9);
    Ok(())
}
