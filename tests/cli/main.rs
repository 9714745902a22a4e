//! Runs the real `ndbatch` binary.

mod convert;
mod images;
mod inspect;
mod manners;
mod manual;
mod preview;
mod run;
#[cfg(feature = "audio")]
mod sounds;
mod tables;
mod text;
mod verify;
