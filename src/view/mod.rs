//! Which samples, and what is done to each field: plans, not data.
//!
//! Three mechanisms make every view. A view of the samples is a source over other sources, and
//! moves stored bytes. A view of a field is a [`FieldOp`](op::FieldOp) in its
//! [`Recipe`](recipe::Recipe), run as a batch is assembled. Work on whole samples is a [`stage`],
//! which recipes can start from. Where a view of the samples needs finished fields, [`computed`]
//! turns recipes back into a source.

#[cfg(feature = "image")]
mod alignment;
mod arranged;
mod assemble;
mod best_fit;
#[cfg(feature = "image")]
mod boxes;
mod cached;
mod classes;
mod computed;
mod concat;
mod decoded;
mod digest;
mod documents;
mod draws;
mod edited;
mod fields;
mod fill;
mod flatten;
mod index;
mod input;
mod lineage;
mod lookup;
mod map;
mod materialized;
mod missing;
mod narrow;
mod op;
mod pack;
mod path;
mod plan;
mod recipe;
mod residency;
mod scale;
mod selection;
mod sequences;
mod stack;
mod stage;
mod subset;
mod times;
mod unbatch;
mod whole;
mod windows;
mod zip;

pub use stage::{Output, Sample};

pub(crate) use assemble::{Assembly, BlockRows, ReadRows, SampleIds, StoredRows};
pub(crate) use classes::Classes;
pub(crate) use digest::Digest;
pub(crate) use edited::SharedPlan;
pub(crate) use fill::is_nan;
pub(crate) use lineage::Discontinuity;
pub(crate) use lookup::{each_text, name_of, number_named, whole_numbers};
pub(crate) use map::Map;
pub(crate) use op::Encode;
pub(crate) use plan::{Plan, pair};
pub(crate) use scale::channels;
pub(crate) use stack::EncodedField;
pub(crate) use stage::{PerSample, WorkKind};
pub(crate) use times::TimeReader;
pub(crate) use whole::{Filter, OtherSplits, Split};
pub(crate) use windows::Series;
