//! The `ndbatch` command.

fn main() {}
