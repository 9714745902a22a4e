//! Data past the memory budget: `cargo bench --bench streaming [PART...]`.
//!
//! It writes up to 4 GiB at a time under `TMPDIR`, which should be on a disk. Memory, bytes read
//! and cold reads are measured on Linux only.

#[path = "../common/mod.rs"]
mod common;
mod files;
mod footprint;
mod quality;
mod speed;

fn main() {
    if let Some(arguments) = common::child_arguments() {
        return footprint::child(&arguments);
    }
    common::run_parts(&[
        ("warm", speed::warm),
        ("cold", speed::cold),
        ("scale", speed::scale),
        ("footprint", footprint::budgets),
        ("cbf", footprint::cbf),
        ("huge", footprint::huge),
        ("skew", quality::skew),
        ("training", quality::training),
    ]);
}
