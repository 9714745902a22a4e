//! Patterns, folders, and the files that describe them.

use ndbatch::Dataset;

use crate::craft::npy;
use crate::limits::{GIB, MIB, SLIGHT, file, read, sparse};

limits! {
    range_of_paths: Unsupported, "limit of 1000000", SLIGHT => read("{0..1000000}.npy");
    product_of_paths: Unsupported, "limit of 1000000", SLIGHT => read("{1..1000000}.{npy,npz}");
    template: Invalid, "limit of 4096", SLIGHT
        => || Dataset::options().files("file", "*a".repeat(2049)).open(".");
    levels_of_arrays: NotData, "3 levels", SLIGHT => {
        file("data/a/b/c/d/x.npy", npy("|u1", "(1,)", &[7]));
        read("data")
    };
    levels_of_images: NotData, "32 folders deep", SLIGHT => {
        file("data/cat/0.jpg", "");
        file(&format!("data/{}0.jpg", "dog/".repeat(32)), "");
        read("data")
    };
    file_of_a_sample: Unsupported, "limit of 1073741824", SLIGHT => {
        sparse("data/cat/0.jpg", [], GIB + 1, []);
        read("data")
    };
    description: Unsupported, "limit of 33554432", (100 * MIB, 33 * MIB) => {
        sparse("data/dataset_dict.json", [], GIB, []);
        read("data")
    };
}

#[test]
fn an_index_past_its_limit_is_passed_over_unread() {
    crate::limits::alone(|| {
        file("data/a.csv", "a,b\n1,2\n");
        sparse("data/.index.ndbatch", "ndbatch index 1\n", GIB, []);
        let table = crate::memory::capped(4 * MIB, || Dataset::open("data")).unwrap();
        assert_eq!(table.len(), 1);
        assert!(table.info().notes().concat().contains("limit of 1073741824"));
    });
}
