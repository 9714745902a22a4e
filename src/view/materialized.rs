//! A plan's finished fields, as stored rows that take the place of its source and recipes.

use std::sync::Arc;

use super::plan::Plan;
use super::recipe::Feed;
use crate::element::Column;
use crate::source::Source;

impl Plan {
    /// The column that each finished field is stored in.
    pub(crate) fn finished_layout(&self) -> Vec<Column> {
        let column = |(at, field)| Column::native(field).with_nulls(self.has_nulls(at));
        self.fields.iter().enumerate().map(column).collect()
    }

    /// The same fields, as a dataset of their own. `rows` has the [finished
    /// layout](Self::finished_layout).
    pub(crate) fn materialized(&self, rows: Arc<dyn Source>) -> Self {
        let mut plan = self.clone();
        plan.stages.clear();
        for (number, recipe) in plan.recipes.iter_mut().enumerate() {
            recipe.feed = Feed::Column(number);
            recipe.ops.clear();
        }
        plan.lineage.depth = 0;
        plan.lineage.has_random_source = false;
        let mut plan = plan.over_shared(rows).shared();
        plan.note_copies_of(self);
        plan
    }
}
