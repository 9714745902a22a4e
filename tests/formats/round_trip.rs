//! What is saved comes back bit for bit, in every type, rank and format.

use ::safetensors::SafeTensors;
use ::safetensors::tensor::TensorView;
use ndbatch::DType::{self, *};
use ndbatch::half::{bf16, f16};
use ndbatch::ndarray::{ArrayD, IxDyn};
use ndbatch::{Dataset, SaveOptions, Tensors};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use crate::common::seeded;
use crate::{Folder, open, saved};

/// Each format has the types up to some point in this list.
const TYPES: [DType; 13] = [F32, F64, U8, I8, I16, I32, U16, U32, U64, I64, F16, Bool, BF16];

/// An array as its little-endian bytes.
#[derive(Clone, Debug, PartialEq)]
struct Raw {
    dtype: DType,
    shape: Vec<usize>,
    bytes: Vec<u8>,
}

/// Runs `$body` with `$T` as the Rust type of a `DType` other than `Bool`.
macro_rules! with_type {
    ($dtype:expr, $T:ident => $body:expr) => {
        with_type!($dtype, $T => $body; U8 u8, I8 i8, U16 u16, I16 i16, U32 u32, I32 i32,
            U64 u64, I64 i64, F16 f16, BF16 bf16, F32 f32, F64 f64)
    };
    ($dtype:expr, $T:ident => $body:expr; $($name:ident $type:ty),+) => {
        match $dtype {
            $($name => { type $T = $type; $body })+
            other => unreachable!("{other}"),
        }
    };
}

impl Raw {
    fn add_to(&self, tensors: Tensors, name: &str) -> Tensors {
        let (shape, elements) = (IxDyn(&self.shape), self.bytes.chunks(self.dtype.size()));
        if self.dtype == Bool {
            let values = elements.map(|byte| byte == [1]).collect();
            return tensors.with(name, ArrayD::from_shape_vec(shape, values).unwrap());
        }
        with_type!(self.dtype, T => {
            let values = elements.map(|it| T::from_le_bytes(it.try_into().unwrap())).collect();
            tensors.with(name, ArrayD::from_shape_vec(shape, values).unwrap())
        })
    }

    fn read(tensors: &Tensors, name: &str) -> Self {
        let field = tensors.fields().iter().find(|field| field.name() == name).unwrap();
        let bytes = match field.dtype() {
            Bool => crate::values::<bool>(tensors, name).into_iter().map(u8::from).collect(),
            dtype => with_type!(dtype, T => {
                crate::values::<T>(tensors, name).into_iter().flat_map(T::to_le_bytes).collect()
            }),
        };
        Self { dtype: field.dtype(), shape: field.shape().to_vec(), bytes }
    }
}

/// Any bits, NaNs included, in one of the first `types`, with `leading` axes and up to 3 more.
fn raw(types: usize, leading: Vec<usize>) -> impl Strategy<Value = Raw> {
    (select(&TYPES[..types]), vec(0..5_usize, 0..4)).prop_flat_map(move |(dtype, rest)| {
        let shape = [&leading[..], &rest].concat();
        let byte = 0..=if dtype == Bool { 1 } else { u8::MAX };
        let bytes = vec(byte, shape.iter().product::<usize>() * dtype.size());
        bytes.prop_map(move |bytes| Raw { dtype, shape: shape.clone(), bytes })
    })
}

type Named = Vec<(String, Raw)>;

fn named(raw: impl Strategy<Value = Raw>, least: usize) -> impl Strategy<Value = Named> {
    let name = |(number, (end, raw))| (format!("{}{end}", 9 - number), raw);
    let ends = select(&["", ".weight", " é\"", ":a,b[0]", "/x", ".npy"][..]);
    vec((ends, raw), least..5).prop_map(move |all| all.into_iter().enumerate().map(name).collect())
}

/// Fields with a common first axis.
fn samples(types: usize) -> impl Strategy<Value = Named> {
    let has_values = |(_, raw): &(_, Raw)| !raw.shape[1..].contains(&0);
    (0..7_usize)
        .prop_flat_map(move |len| named(raw(types, vec![len]), 1))
        .prop_filter("a record needs a value", move |all| all.iter().any(has_values))
}

fn tensors(arrays: &Named) -> Tensors {
    arrays.iter().fold(Tensors::new(), |tensors, (name, raw)| raw.add_to(tensors, name))
}

#[track_caller]
fn assert_holds(tensors: &Tensors, arrays: &Named) {
    assert_eq!(tensors.fields().len(), arrays.len());
    arrays.iter().for_each(|(name, raw)| assert_eq!(&Raw::read(tensors, name), raw, "{name}"));
    tensors.verify(|_| ()).unwrap();
}

#[track_caller]
fn assert_survives(arrays: &Named, name: &str, gzip: bool, options: SaveOptions) {
    let folder = Folder::new();
    let path = folder.path(&format!("{name}{}", if gzip { ".gz" } else { "" }));
    tensors(arrays).save_with(&path, options).unwrap();
    assert_eq!(std::fs::read(&path).unwrap().starts_with(&[0x1f, 0x8b, 8]), gzip);
    assert_holds(&Tensors::open(&path).unwrap(), arrays);
}

fn reference_view(raw: &Raw) -> TensorView<'_> {
    let name = format!("{:?}", raw.dtype).to_uppercase();
    TensorView::new(serde_json::from_value(name.into()).unwrap(), raw.shape.clone(), &raw.bytes)
        .unwrap()
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn idx_keeps_an_array(raw in raw(6, vec![]), gzip: bool) {
        assert_survives(&vec![("data".into(), raw)], "a.idx", gzip, SaveOptions::new());
    }

    #[test]
    fn npy_keeps_an_array(raw in raw(12, vec![]), gzip: bool) {
        assert_survives(&vec![("data".into(), raw)], "a.npy", gzip, SaveOptions::new());
    }

    #[test]
    fn npz_keeps_arrays(arrays in named(raw(12, vec![]), 0), deflate: bool) {
        let options = if deflate { SaveOptions::new().deflate() } else { SaveOptions::new() };
        assert_survives(&arrays, "a.npz", false, options);
    }

    #[test]
    fn safetensors_keeps_arrays(arrays in named(raw(13, vec![]), 0), gzip: bool) {
        assert_survives(&arrays, "a.safetensors", gzip, SaveOptions::new());
    }

    #[test]
    fn tensor_file_keeps_arrays(
        arrays in (0..4_usize).prop_flat_map(|len| named(raw(11, vec![len]), 0)),
        alignment in 1..70_usize,
        gzip: bool,
    ) {
        assert_survives(&arrays, "a.tensor", gzip, SaveOptions::new().alignment(alignment));
    }

    #[test]
    fn dense_keeps_samples(arrays in samples(13), gzip: bool) {
        assert_survives(&arrays, "a.dense", gzip, SaveOptions::new());
    }

    #[test]
    fn rows_come_back_from_cbf_as_plain_rows(mut arrays in samples(2), chunk in 1..300_u64, gzip: bool) {
        let folder = Folder::new();
        let path = folder.path(if gzip { "a.cbf.gz" } else { "a.cbf" });
        tensors(&arrays).save_with(&path, SaveOptions::new().chunk_size(chunk)).unwrap();
        Dataset::open(&path).unwrap().save(folder.path("rows.npz")).unwrap();
        for (_, Raw { shape, .. }) in &mut arrays {
            *shape = vec![shape[0], shape[1..].iter().product()];
        }
        assert_holds(&Tensors::open(folder.path("rows.npz")).unwrap(), &arrays);
    }

    #[test]
    fn safetensors_files_are_those_of_the_reference(arrays in named(raw(13, vec![]), 0), note: Option<String>) {
        let views = arrays.iter().map(|(name, raw)| (name, reference_view(raw)));
        let metadata = note.clone().map(|note| [("note".to_owned(), note)].into());
        let theirs = ::safetensors::serialize(views, metadata).unwrap();
        let options = note.iter().fold(SaveOptions::new(), |all, note| all.metadata("note", note));
        let ours = saved(&tensors(&arrays), "a.safetensors", options).unwrap();

        let file = open(&theirs[..]);
        assert_holds(&file, &arrays);
        assert_eq!(file.metadata().get("note"), note.as_ref());
        let reference = SafeTensors::deserialize(&ours).unwrap();
        for (name, raw) in &arrays {
            assert_eq!(reference.tensor(name).unwrap(), reference_view(raw));
        }
        assert_eq!(ours, theirs);
    }
}
