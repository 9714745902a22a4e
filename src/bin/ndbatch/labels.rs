//! Tells which fields hold labels.

use ndbatch::Field;

use crate::size::values_in;

/// Whether the name says so: `y`, `labels`, `target`, `coarse_labels`, `y_train`.
pub fn is_named(field: &Field) -> bool {
    let names = ["y", "label", "labels", "target", "targets", "class", "classes"];
    let mut words = field.name().split(|it: char| !it.is_alphanumeric());
    words.any(|word| names.iter().any(|name| name.eq_ignore_ascii_case(word)))
}

/// Whether each sample has one whole number.
pub fn is_one_integer(field: &Field) -> bool {
    values_in(field) == 1 && !field.dtype().is_float()
}
