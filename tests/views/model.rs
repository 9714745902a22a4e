//! Random chains of views, on every kind of source and at any budget, against plain ndarray.

use ndbatch::ndarray::{Array1, ArrayD, Axis, IxDyn, Slice, concatenate, stack};
use ndbatch::{DType, Dataset, SaveOptions, Tensors};
use proptest::prelude::*;

use crate::common::seeded;

/// A dataset of the fields `x` and `y`, and what they must hold.
#[derive(Clone)]
struct Pair {
    dataset: Dataset,
    arrays: [ArrayD<f32>; 2],
}

const NAMES: [&str; 2] = ["x", "y"];

fn open(folder: &std::path::Path, source: usize, len: usize, budget: u64) -> Pair {
    let x = ArrayD::from_shape_fn(IxDyn(&[len, 2, 3, 4]), |at| {
        (at[0] * 24 + at[1] * 12 + at[2] * 4 + at[3]) as i16
    });
    let y = ArrayD::from_shape_fn(IxDyn(&[len, 2]), |at| ((at[0] + 3 * at[1]) % 7) as u8);
    let arrays = [x.mapv(f32::from), y.mapv(f32::from)];
    let given = Dataset::from_tensors(Tensors::new().with("x", x).with("y", y)).unwrap();
    let (name, options) = match source {
        0 => return Pair { dataset: given, arrays },
        1 => ("a.safetensors", SaveOptions::new()),
        2 => ("a.dense", SaveOptions::new().layout("y:u24[2],x:i16be[2,3,4]".parse().unwrap())),
        3 => ("a.npz", SaveOptions::new().shard_size(350)),
        _ => ("a.dense", SaveOptions::new().shard_size(600)),
    };
    given.save_with(folder.join(name), options).unwrap();
    Pair { dataset: Dataset::options().memory(budget).open(folder).unwrap(), arrays }
}

impl Pair {
    fn both(&self, dataset: Dataset, change: impl Fn(&ArrayD<f32>) -> ArrayD<f32>) -> Self {
        Self { dataset, arrays: [change(&self.arrays[0]), change(&self.arrays[1])] }
    }

    fn one(&self, field: usize, dataset: Dataset, array: ArrayD<f32>) -> Self {
        let mut arrays = self.arrays.clone();
        arrays[field] = array;
        Self { dataset, arrays }
    }

    /// View number `view`, with arguments made from `a` and `b`; `None` where it does not apply.
    fn then(&self, view: usize, a: usize, b: usize) -> Option<Self> {
        let (dataset, len, field) = (&self.dataset, self.dataset.len(), a % 2);
        let (name, array) = (NAMES[field], &self.arrays[field]);
        let rank = array.ndim() - 1;
        Some(match view {
            0 | 1 if len > 0 => {
                let mut picks: Vec<usize> = (0..a % 50).map(|at| (at * at * b + a) % len).collect();
                if view == 1 {
                    picks.sort_unstable();
                    picks.dedup();
                }
                self.both(dataset.subset(&picks).unwrap(), |array| array.select(Axis(0), &picks))
            }
            2 if len > a % 4 => {
                let (size, stride) = (1 + a % 4, 1 + b % 5);
                self.both(dataset.windows(size, stride).unwrap(), |array| {
                    let window =
                        |start| array.slice_axis(Axis(0), Slice::from(start..start + size));
                    stack(Axis(0), &Vec::from_iter((0..=len - size).step_by(stride).map(window)))
                        .unwrap()
                })
            }
            3 if rank > 0 && self.arrays[0].shape().get(1) == self.arrays[1].shape().get(1) => self
                .both(dataset.unbatch().unwrap(), |array| {
                    let shape = [&[len * array.shape()[1]], &array.shape()[2..]].concat();
                    array.to_shape(shape).unwrap().into_owned()
                }),
            4 => {
                let twice = |array: &ArrayD<f32>| {
                    concatenate(Axis(0), &[array.view(), array.view()]).unwrap()
                };
                self.both(dataset.concat(dataset).unwrap(), twice)
            }
            5 => {
                // The halves have different recipes.
                let halves = [0.0, 2.0].map(|mean| dataset.normalize(name, mean, 1.0).unwrap());
                let mut other = self.arrays.clone();
                other[field] -= 2.0;
                let join = |at: usize| {
                    concatenate(Axis(0), &[self.arrays[at].view(), other[at].view()]).unwrap()
                };
                Self { dataset: halves[0].concat(&halves[1]).unwrap(), arrays: [join(0), join(1)] }
            }
            6 if rank > 0 => {
                let axis = b % rank;
                let means =
                    Vec::from_iter((0..array.shape()[axis + 1]).map(|channel| channel as f32));
                let mut array = array.clone();
                array
                    .indexed_iter_mut()
                    .for_each(|(at, value)| *value = (*value - means[at[axis + 1]]) * 0.5);
                self.one(
                    field,
                    dataset
                        .normalize_channels(name, axis, &means, &vec![2.0; means.len()])
                        .unwrap(),
                    array,
                )
            }
            7 if rank > 1 => {
                let mut axes = Vec::from_iter(0..rank);
                axes.swap(b % rank, b / 7 % rank);
                let whole = Vec::from_iter([0].into_iter().chain(axes.iter().map(|axis| axis + 1)));
                self.one(
                    field,
                    dataset.permute(name, &axes).unwrap(),
                    array.clone().permuted_axes(whole),
                )
            }
            8 if rank > 0 => {
                let index = b % array.shape()[rank];
                self.one(
                    field,
                    dataset.column(name, index).unwrap(),
                    array.index_axis(Axis(rank), index).to_owned(),
                )
            }
            9 => {
                let shape = Vec::from_iter(array.shape()[1..].iter().rev().copied());
                let reshaped = array.to_shape([&[len], &shape[..]].concat()).unwrap().into_owned();
                self.one(field, dataset.reshape(name, &shape).unwrap(), reshaped)
            }
            10 if array
                .iter()
                .all(|&label| (0.0..7.0).contains(&label) && label.fract() == 0.0) =>
            {
                let class = |class: u8| array.mapv(|label| f32::from(label == f32::from(class)));
                let planes: Vec<_> = (0..7).map(class).collect();
                let hot = stack(Axis(rank + 1), &Vec::from_iter(planes.iter().map(|it| it.view())))
                    .unwrap();
                self.one(field, dataset.one_hot(name, 7).unwrap(), hot)
            }
            11 => self.one(
                field,
                dataset.cast(name, [DType::F64, DType::F32][b % 2]).unwrap(),
                array.clone(),
            ),
            12 => {
                let backwards = Vec::from_iter((0..len).rev());
                let y = dataset.select(["y"]).unwrap().subset(&backwards).unwrap();
                let zipped = dataset.select(["x"]).unwrap().zip(&y).unwrap();
                self.one(1, zipped, self.arrays[1].select(Axis(0), &backwards))
            }
            _ => return None,
        })
    }

    fn check(&self, size: usize) {
        let mut seen = Array1::<u8>::zeros(self.dataset.len());
        let shuffled = self.dataset.batches(size).shuffle(3, 0).threads(size % 3);
        for batch in shuffled.chain(self.dataset.batches(size).sequential()) {
            let mut batch = batch.unwrap();
            let mut again = self.dataset.get(batch.indices()).unwrap();
            for (name, array) in NAMES.iter().zip(&self.arrays) {
                let expected = array.select(Axis(0), batch.indices());
                assert_eq!(batch.take::<f32, IxDyn>(name).unwrap(), expected);
                assert_eq!(again.take::<f32, IxDyn>(name).unwrap(), expected);
            }
            batch.indices().iter().for_each(|&index| seen[index] += 1);
        }
        assert!(seen.iter().all(|&times| times == 2));
        for (name, array) in NAMES.iter().zip(&self.arrays) {
            assert_eq!(self.dataset.array::<f32, IxDyn>(name).unwrap(), array);
        }
    }
}

proptest! {
    #![proptest_config(seeded(600))]

    #[test]
    fn views_compose_as_ndarray_does(
        source in 0..5_usize,
        len in 0..40_usize,
        budget in prop_oneof![0..6000_u64, Just(1 << 30)],
        views in prop::collection::vec((0..13_usize, 0..1000_usize, 0..1000_usize), 0..6),
        size in 1..20_usize,
    ) {
        let folder = tempfile::tempdir().unwrap();
        let mut pair = open(folder.path(), source, len, budget);
        for (view, a, b) in views {
            pair = pair.then(view, a, b).unwrap_or(pair);
        }
        pair.check(size);
    }
}
