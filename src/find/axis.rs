//! Arrays whose last axis counts the samples, as MATLAB and Julia have them.

use crate::error::{Result, error};
use crate::field::Field;
use crate::format::{Arrangement, Entry, Place};

/// The number of samples, if the last axis of the array with the most axes counts them.
pub(super) fn last_count<'a>(arrays: impl Iterator<Item = &'a Field>) -> Option<usize> {
    arrays.map(Field::shape).max_by_key(|shape| shape.len())?.last().copied()
}

/// Whether each array has as many samples as the others, on its last axis or its first.
pub(super) fn is_suspected(arrays: &[&Field]) -> bool {
    let count = last_count(arrays.iter().copied());
    let has_count = |it: &&Field| [it.shape.first(), it.shape.last()].contains(&count.as_ref());
    count > Some(1) && arrays.iter().all(has_count)
}

/// Whether an array is to be turned, where there are `count` samples. Labels are often `[count, 1]`.
pub(super) fn has_samples_last(array: &Field, count: Option<usize>) -> bool {
    matches!(array.shape[..], [first, .., last] if Some(last) == count || first == 1)
}

/// The same bytes with their axes reversed, which is the same as reading them in the other order.
pub(super) fn reversed(mut entry: Entry) -> Result<Entry> {
    let stored = entry.field.clone();
    let by_sample =
        || error!(Invalid, "{stored} is stored by sample, so these are not on its last axis");
    entry.field.shape.reverse();
    match &mut entry.place {
        Place::Strided(it) if it.arrangement == Arrangement::RowMajor => {
            it.arrangement = Arrangement::Fortran;
        }
        Place::Strided(it) if it.arrangement == Arrangement::Fortran => {
            it.arrangement = Arrangement::RowMajor;
        }
        Place::Table(table, _) => {
            let turned = entry.field.of_samples().and_then(|(_, sample)| table.reversed(&sample));
            *table = turned.ok_or_else(by_sample)??;
        }
        Place::Strided(_) => return Err(by_sample()),
    }
    Ok(entry)
}
