//! Mixtures, weighted draws, batches by length and runs of steps, with the promises of every order.

#[cfg(target_os = "linux")]
#[path = "../common/child.rs"]
mod child;
#[path = "../common/mod.rs"]
mod common;
mod data;
mod lanes;
mod lengths;
mod mixture;
mod promises;
#[cfg(target_os = "linux")]
mod scale;
mod steps;
mod vectors;
mod weighted;
