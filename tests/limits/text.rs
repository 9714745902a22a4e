//! Plain text, and tokenizers.

use ndbatch::{Dataset, Text};

use crate::limits::{GIB, MIB, sparse};

limits! {
    line: Unsupported, "limit of 67108864 bytes", (200 * MIB, 66 * MIB) => {
        let path = sparse("a.txt", "some words\n".repeat(10_000), GIB, "\n");
        move || Dataset::options().text(Text::Lines).open(path)
    };
}

#[cfg(feature = "tokenizers")]
limits! {
    tokenizer: Unsupported, "limit of 268435456", (MIB, MIB) => {
        let path = sparse("tokenizer.json", "{", 256 * MIB, "}");
        move || ndbatch::Tokenizer::open(path)
    };
}
