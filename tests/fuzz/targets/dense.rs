//! The input is a layout, a NUL, and the records.
#![no_main]

use ndbatch::DenseLayout;
use ndbatch_fuzz::{read, seeds, sow, write};

fn join((layout, records): (&str, Vec<u8>)) -> Vec<u8> {
    [layout.as_bytes(), &[0], &records].concat()
}

libfuzzer_sys::fuzz_target!(init: sow(seeds::dense_files().into_iter().map(join)), |bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |&byte| byte == 0);
    let (text, records) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default());
    if let Ok(layout) = String::from_utf8_lossy(text).parse::<DenseLayout>() {
        assert_eq!(layout.to_string().parse::<DenseLayout>().unwrap(), layout);
    }
    write("input.layout", text);
    read(records);
});
