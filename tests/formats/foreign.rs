//! A container that is none of ours is called by its name, with what to do, and not given a layout.

use ndbatch::{Dataset, ErrorKind};

use crate::common::fails;
use crate::formats::Folder;
use crate::formats::craft::*;

/// A file of zeros with `mark` at `offset`.
fn marked(offset: usize, mark: &[u8]) -> Vec<u8> {
    [&vec![0; offset], mark, &[0; 600]].concat()
}

#[track_caller]
fn assert_named(name: &str, bytes: &[u8], words: &[&str]) {
    let folder = Folder::new();
    let error = fails(Dataset::open(folder.write(name, bytes)), words);
    assert_ne!(error.kind(), ErrorKind::NeedsLayout, "{error}");
    assert!(!error.to_string().contains("layout"), "{error}");
}

#[test]
fn containers_are_known_by_their_content() {
    let files: [(usize, &[u8], &[&str]); 14] = [
        (0, b"MATLAB 5.0 MAT-file, Platform: GLNXA64", &["MATLAB", "SciPy"]),
        (0, b"MATLAB 7.3 MAT-file", &["HDF5"]),
        (0, b"\x89HDF\r\n\x1a\n", &["HDF5"]),
        (0, b"CDF\x01", &["NetCDF", ".npz"]),
        (0, b"\x80\x02}q\x01(U\x04data", &["pickle", ".npz"]),
        (0, b"GGUF\x03", &["GGUF"]),
        (0, b"SQLite format 3\0", &["SQLite", "CSV"]),
        (0, b"RDX3\nX\n", &["R data", "CSV"]),
        (0, b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", &["Excel", "CSV"]),
        (0, b"7z\xbc\xaf\x27\x1c", &["7z", "unpack"]),
        (0, b"RIFF\x24\0\0\0WAVEfmt ", &["WAV"]),
        (16, b"\xde\xc0\xef\xbe", &["LMDB"]),
        (344, b"n+1\0", &["NIfTI"]),
        // A record of 0 bytes, and the masked CRC-32C of that length.
        (8, b"\x29\x03\x98\x07", &["TFRecord"]),
    ];
    for (offset, mark, words) in files {
        assert_named("data.bin", &marked(offset, mark), words);
        assert_named("data.gz", &gzip(&marked(offset, mark)), words);
    }
}

#[test]
fn lines_that_are_no_table_are_named_whatever_the_extension() {
    let files: [(&str, &[&str]); 4] = [
        ("|labels 0 0 1 |features 0.5 0.25\n|labels 1 0 0 |features 1 2\n", &["CNTK", "ctf2bin"]),
        ("0 |S0 178:1 |# BOS\n0 |S0 770:1 |# show\n", &["CNTK", "ctf2bin"]),
        ("+1 1:0.7 2:1 3:1 4:-0.32\n-1 1:0.58 2:-1 4:0.3\n", &["LIBSVM", "scikit-learn"]),
        ("% Iris\n@RELATION iris\n@ATTRIBUTE length REAL\n", &["ARFF", "CSV"]),
    ];
    for (text, words) in files {
        for name in ["train.txt", "train.ctf", "train"] {
            assert_named(name, text.as_bytes(), words);
        }
    }
}

#[test]
fn archives_say_what_they_hold() {
    let packed = gzip(&tar(&[
        ("cifar-10-batches-py/data_batch_1", b"\x80\x02}q\x01"),
        ("cifar-10-batches-py/readme.html", b"<meta>"),
        ("cifar-10-batches-py/batches.meta", b"\x80\x02}q\x01"),
    ]));
    assert_named("cifar-10-python.tar.gz", &packed, &["pickle", "binary version of CIFAR"]);
    let zips: [(&str, &[&str]); 3] = [
        ("archive/data.pkl", &["PyTorch", "never evaluated"]),
        ("xl/workbook.xml", &["spreadsheet", "CSV"]),
        ("x/.zarray", &["Zarr"]),
    ];
    for (member, words) in zips {
        assert_named("data.zip", &zip(&[stored(member, b"1234")]), words);
    }
}

#[test]
fn a_scipy_matrix_is_no_dataset() {
    let ints = |values: &[i32]| npy("<i4", &format!("({},)", values.len()), &i32s(values));
    let matrix = |first: (&str, &[i32]), second: (&str, &[i32]), format: &[u8], data: &[i32]| {
        zip(&[
            deflated(first.0, &ints(first.1)),
            deflated(second.0, &ints(second.1)),
            deflated("format.npy", &npy("|S3", "()", format)),
            deflated("shape.npy", &ints(&[3, 3])),
            deflated("data.npy", &ints(data)),
        ])
    };
    let csr =
        matrix(("indices.npy", &[0, 2, 1]), ("indptr.npy", &[0, 1, 2, 3]), b"csr", &[7, 8, 9]);
    // With two values, all of its arrays have one length.
    let coo = matrix(("row.npy", &[0, 2]), ("col.npy", &[1, 1]), b"coo", &[7, 8]);
    for bytes in [csr, coo] {
        assert_named("x.npz", &bytes, &["SciPy", "toarray"]);
    }
}

#[test]
fn a_file_that_lacks_the_header_of_its_name_is_a_bad_copy() {
    for name in ["model.safetensors", "a.npz", "a.cbf", "a.tensor", "a.parquet"] {
        assert_named(name, &[0; 4096], &["zeros", "fresh copy"]);
    }
    assert_named("a.safetensors", &[1, 2, 3, 4, 5, 6, 7, 8, 9], &["01 02 03", "fresh copy"]);
    assert_named("a.mat", &[1; 64], &["MATLAB"]);
}
