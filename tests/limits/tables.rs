//! CSV and JSON Lines. With no header to claim a size, a record is read as far as its limit.

use ndbatch::{CsvOptions, Dataset};

use crate::limits::{GIB, MIB, SLIGHT, file, read, sparse};

limits! {
    csv_record: Unsupported, "limit of 67108864 bytes", (200 * MIB, 66 * MIB)
        => read(sparse("a.csv", format!("a,b\n{}3,", "1,2\n".repeat(200)), GIB, "\n"));
    csv_columns: Unsupported, "columns are past the limit of 1000000", (32 * MIB, 2 * MIB) => {
        let path = file("a.csv", ",".repeat(1_000_000) + "a\n");
        move || Dataset::options().csv(CsvOptions::new().delimiter(b',')).open(path)
    };
    json_nesting: Unsupported, "line 1: nesting is past the limit of 63", SLIGHT
        => read(file("a.jsonl", format!("{{\"a\":{}1{}}}", "[".repeat(64), "]".repeat(64))));
    sparse_index: Unsupported, "limit of 2147483646", SLIGHT
        => read(file("a.svm", "1 1:1\n0 2147483647:1\n"));
    absent_keys: Unsupported, "limit of 1000 missing values", (4 * MIB, MIB) => {
        let records = (0..3163).map(|id| format!("{{\"{id}\":1}}\n"));
        read(file("a.jsonl", String::from_iter(records)))
    };
}
