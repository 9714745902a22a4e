//! No file causes a panic, a hang or an allocation out of proportion to it.

#[path = "../common/mod.rs"]
mod common;
mod consume;
#[path = "../formats/craft.rs"]
mod craft;
mod damage;
mod extremes;
mod many_arrays;
#[path = "../common/memory.rs"]
mod memory;
mod seeds;
