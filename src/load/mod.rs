//! Gets the samples that an order names into memory.
//!
//! A [`Loader`] gives each step its [`Picks`]: a part of a [`Page`](page::Page), which one of the
//! strategies has made for some consecutive steps. All reading is done by one [`Scheduler`].
//!
//! | Strategy | For |
//! | --- | --- |
//! | [`resident`] | Data that fits the budget, and is read once |
//! | [`window`] | Larger data, in groups of chunks |
//! | [`direct`] | Samples that are each read by themselves, ahead of need |
//!
//! Where that would read a source many times, [`copy`] first puts its rows in scratch.
//! A mixture ([`mixed`]) takes each part from memory or through a window of its own.

mod copy;
mod direct;
mod groups;
mod limiter;
mod loader;
mod mixed;
mod page;
mod passes;
mod pieces;
mod prefetcher;
mod progress;
mod reader;
mod residency;
mod resident;
mod retry;
mod scan;
mod scheduler;
mod spill;
mod strategy;
mod waits;
mod window;

pub(crate) use copy::materialize;
pub(crate) use direct::pick;
pub(crate) use loader::Loader;
pub(crate) use page::Picks;
pub(crate) use passes::classes::{categorize, categorize_alone};
pub(crate) use passes::filter::{drop_missing, filter, filter_text};
pub(crate) use passes::join::join;
pub(crate) use passes::sort::{class_members, sort_by, sort_by_keys};
pub(crate) use passes::times::parse_time;
pub(crate) use passes::{
    given_lengths, group_numbers, lengths, lengths_with, scan_field, series, texts,
    with_fixed_lengths,
};
pub(crate) use residency::Faults;
use residency::cache_small_fields;
pub(crate) use retry::Wait;
pub(crate) use scan::{OnBadSample, gather_held, scan, scan_with, summarize};
pub(crate) use scheduler::{Scheduler, Task, Urgency, Workload};
pub(crate) use strategy::{Visit, order_kind, window_for};
pub(crate) use waits::{WaitedFor, Waits};
