//! Data that fits in memory, against a hand-tuned floor: `cargo bench --bench resident [PART...]`.

#[path = "../common/mod.rs"]
mod common;
mod gather;
mod start;
mod threads;

const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/mnist");

fn main() {
    if let Some(arguments) = common::child_arguments() {
        return start::child(&arguments[0]);
    }
    common::run_parts(&[
        ("mnist", gather::mnist),
        ("sizes", gather::sizes),
        ("narrow", gather::narrow),
        ("types", gather::types),
        ("views", gather::views),
        ("scale", gather::scale),
        ("consumer", threads::consumer),
        ("transform", threads::transform),
        ("open", start::open),
        ("memory", start::memory),
    ]);
}
