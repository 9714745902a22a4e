//! Opening a URL would call on whichever host it names, so the parser is compiled in by itself.
#![no_main]
#![allow(dead_code, unexpected_cfgs, unfulfilled_lint_expectations, unused_imports, unused_macros)]

#[path = "../../../src/error.rs"]
mod error;

#[path = "../../../src/storage"]
mod storage {
    #[path = "remote/address.rs"]
    mod address;
    pub mod url;

    use std::path::Path;

    use address::Address;

    pub fn check(text: &str) {
        let path = Path::new(text);
        drop((url::redacted(path), url::parent(path), url::folder_of(path)));
        let Ok(address) = Address::parse(path) else { return };
        // Files are known by this path, so it must lead back to the same object.
        let again = Address::parse(&address.path()).unwrap();
        assert_eq!((again.site, again.key), (address.site, address.key));
    }
}

const SEEDS: [&str; 5] = [
    "https://me:secret@host:81/a.npy?sig=secret#top",
    "S3://bucket//a/./b/../c 1%.npy/",
    "az://box/a.npy?sv=1&sig=secret",
    "abfss://box@account/a",
    "hf://datasets/me/set@refs/pr/3/a",
];

libfuzzer_sys::fuzz_target!(init: ndbatch_fuzz::sow(SEEDS), |text: &str| storage::check(text));
