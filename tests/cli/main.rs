//! Runs the real `ndbatch` binary.

mod convert;
mod inspect;
mod manners;
mod preview;
mod run;
mod verify;
