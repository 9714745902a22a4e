//! Folders and shards of images, and decoding and augmenting them.

#[cfg(feature = "image")]
mod augmentation;
#[cfg(feature = "image")]
mod boxes;
pub mod craft;
mod detection;
#[cfg(feature = "image")]
mod faults;
mod folders;
#[cfg(feature = "image")]
mod kinds;
mod loading;
mod metadata;
#[cfg(feature = "image")]
mod pairs;
#[cfg(feature = "image")]
mod references;
mod reuse;
mod shards;
#[cfg(feature = "image")]
mod steps;
#[cfg(feature = "image")]
mod together;
