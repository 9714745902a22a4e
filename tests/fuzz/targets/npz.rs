#![no_main]

use ndbatch_fuzz::{read, seeds, sow};

libfuzzer_sys::fuzz_target!(init: sow(seeds::npz_files()), |bytes: &[u8]| read(bytes));
