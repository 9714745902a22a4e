#![no_main]

use std::sync::LazyLock;

use ndbatch::{Dataset, Preprocessor};
use ndbatch_fuzz::{sow, write};

const CSV: &[u8] =
    b"x,kind,day,id,y\n1.5,a,2024-01-31,7,no\n,b,2024-02-13,8,yes\n3,a,2024-03-14,7,no\n";

static TABLE: LazyLock<Dataset> = LazyLock::new(|| Dataset::open(write("a.csv", CSV)).unwrap());

fn fitted() -> String {
    Preprocessor::options().target("y").codes(["id"]).fit(&TABLE).unwrap().to_string()
}

libfuzzer_sys::fuzz_target!(init: sow([fitted()]), |text: &str| {
    let Ok(preprocessor) = text.parse::<Preprocessor>() else { return };
    preprocessor.to_string().parse::<Preprocessor>().unwrap();
    for dataset in [preprocessor.apply(&TABLE), preprocessor.open(write("b.csv", CSV))].into_iter().flatten() {
        dataset.batches(2).threads(0).for_each(drop);
    }
});
