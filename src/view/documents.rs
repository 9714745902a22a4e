//! The items of sequences, for the views that cut them up.

use std::ops::Range;

use super::input::ViewInput;
use super::op::FieldOp;
use super::plan::Plan;
use super::recipe::Recipe;
use crate::element::Column;
use crate::error::{Result, ensure};
use crate::field::{Field, Form, Meaning};
use crate::source::{Request, RowIndex, fetch};

impl Plan {
    /// These sequence fields as dense columns of their own types with no ops left, whose bytes
    /// can be cut anywhere. A text is then just its bytes.
    pub(super) fn documents(&self, view: &str) -> Result<Self> {
        self.check_not_random(view)?;
        let mut plan = self.clone();
        for (field, recipe) in plan.fields.iter_mut().zip(&mut plan.recipes) {
            if field.is_sparse() {
                field.form = Form::Sequence;
                recipe.ops.push(FieldOp::Densify { width: field.width() });
            }
            if field.classes().is_none() {
                field.meaning = Meaning::Numbers;
            }
        }
        let is_finished = |(field, recipe): (&Field, &Recipe)| {
            recipe.is_stored() && recipe.column.with_nulls(false) == Column::native(field)
        };
        if plan.fields.iter().zip(&plan.recipes).all(is_finished) {
            Ok(plan)
        } else {
            Ok(plan.computed())
        }
    }
}

/// Some sequences of an input, where they lie in memory or else read for the purpose.
pub(super) struct Documents {
    row_indexes: Vec<(RowIndex, Column)>,
    /// Which were read, in ascending order, if not all are there.
    read: Option<Vec<usize>>,
}

impl Documents {
    pub(super) fn new(
        input: &ViewInput,
        columns: &[usize],
        wanted: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let (source, numbers) = input.resolve(columns);
        let (row_indexes, read) =
            match columns.iter().map(|&column| input.row_index(column)).collect() {
                Some(row_indexes) => (row_indexes, None),
                None => {
                    let mut wanted = Vec::from_iter(wanted);
                    wanted.sort_unstable();
                    wanted.dedup();
                    (fetch(source, &wanted, Request::new(&[], &numbers))?, Some(wanted))
                }
            };
        let layout = numbers.iter().map(|&number| source.columns()[number]);
        Ok(Self { row_indexes: std::iter::zip::<Vec<_>, _>(row_indexes, layout).collect(), read })
    }

    /// The bytes of some `ops` of a document, in the column at this `place` among those asked for.
    pub(super) fn steps(
        &self,
        place: usize,
        document: usize,
        steps: Range<usize>,
    ) -> Result<&[u8]> {
        let (row_index, column) = &self.row_indexes[place];
        let row =
            self.read.as_ref().map_or(document, |read| read.partition_point(|&it| it < document));
        let (block, start) = row_index.locate(row);
        let row = block.row(column, start)?;
        let found = Column::steps(row);
        let expected = steps.end;
        ensure!(
            found >= expected,
            Changed,
            "sequence {document} has {found} items, but had at least {expected} when it was measured"
        );
        Ok(&row[4..][steps.start * column.bytes()..steps.end * column.bytes()])
    }
}
