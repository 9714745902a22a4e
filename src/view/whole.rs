//! Remembers the whole that a field is a part of: its column in every split, before any view chose
//! among the samples. `categorize` reads that, so that every part gives a class the same number.

use std::collections::HashSet;
use std::sync::{Arc, Weak};

use super::classes::Classes;
use super::op::FieldOp;
use super::plan::Plan;
use super::selection::Selection;
use crate::error::{Result, ensure};
use crate::field::{DType, Field};
use crate::shared_list::SharedList;
use crate::source::{ColumnCache, Source};

/// One split of a dataset.
#[derive(Clone)]
pub(crate) struct Split {
    pub(crate) name: String,
    pub(crate) plan: Plan,
}

/// Finds the columns that go with one of a dataset as it was opened.
pub(crate) trait OtherSplits: Send + Sync {
    /// The column `name` of each other split that has it, as a plan of that one field.
    fn columns(&self, name: &str) -> Result<Vec<Split>>;
}

pub(super) type Remap = Box<dyn Fn(&Plan) -> Plan + Send + Sync>;

/// The wholes of a map's inputs, taken through that map.
struct MappedSplits {
    inputs: Plan,
    map: Remap,
}

impl OtherSplits for MappedSplits {
    fn columns(&self, name: &str) -> Result<Vec<Split>> {
        let unfiltered: ApplyFilter = |_, parts| Ok(parts.to_vec());
        let fields = &self.inputs.fields;
        let parts = (0..fields.len()).map(|field| self.inputs.parts_of_whole(field, unfiltered));
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let mut splits = Vec::new();
        for (number, first) in parts[0].iter().enumerate() {
            let input = |(field, parts): (&Field, &Vec<Split>)| {
                let is_alike =
                    |it: &&Split| it.name == first.name && it.plan.len() == first.plan.len();
                let part = parts.get(number).filter(is_alike).or(parts.iter().find(is_alike))?;
                part.plan.rename(part.plan.fields[0].name(), field.name()).ok()
            };
            // A split that lacks an input has no such output.
            let Some(inputs) = fields.iter().zip(&parts).map(input).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            if inputs.iter().all(|input| Arc::ptr_eq(&input.source, &self.inputs.source)) {
                continue;
            }
            let plan = (self.map)(&Plan::zip(&Vec::from_iter(&inputs))?).select(&[name])?;
            splits.push(Split { name: first.name.clone(), plan });
        }
        Ok(splits)
    }
}

/// A dataset before any view chose among its samples.
struct Uncut {
    own: Split,
    others: Option<Box<dyn OtherSplits>>,
}

/// Where all the values of a field are.
#[derive(Clone)]
pub(super) struct Whole {
    uncut: Arc<Uncut>,
    /// The field's position there.
    field: usize,
    /// What has been done to the field since.
    edits: Vec<Arc<Edit>>,
    /// A source that has the field's own split as this column, since it was materialized.
    copy: Option<(Weak<dyn Source>, usize)>,
}

/// A change of a field's values that the rest of the whole has to go through too.
#[expect(clippy::large_enum_variant, reason = "each edit is in an `Arc` of its own")]
pub(super) enum Edit {
    Step { before: Field, op: Option<FieldOp>, after: Field },
    Categorize(Vec<String>),
    NameClasses(Vec<String>),
    Filter(Filter),
}

/// The field before and after a filter on it. The test itself is borrowed, and cannot be kept.
pub(crate) struct Filter {
    pub(crate) tested: Plan,
    pub(crate) kept: Plan,
}

/// Gives what a filter leaves of the parts of a whole.
pub(crate) type ApplyFilter = fn(&Filter, &[Split]) -> Result<Vec<Split>>;

impl Plan {
    /// Marks these samples as the split `name` of a dataset that may have `others`.
    pub(crate) fn among_splits(mut self, name: &str, others: Box<dyn OtherSplits>) -> Self {
        self.recipes.iter_mut().for_each(|recipe| recipe.wholes = SharedList::default());
        self.marked_as_whole(name, Some(others))
    }

    /// Makes these samples the whole of each field that has none, before some of them are chosen.
    pub(super) fn with_wholes(&self) -> Self {
        self.clone().marked_as_whole("all samples", None)
    }

    fn marked_as_whole(mut self, name: &str, others: Option<Box<dyn OtherSplits>>) -> Self {
        if self.recipes.iter().all(|recipe| !recipe.wholes.is_empty()) {
            return self;
        }
        let own = Split { name: name.to_owned(), plan: self.clone().detached() };
        let uncut = Arc::new(Uncut { own, others });
        for (field, recipe) in self.recipes.iter_mut().enumerate() {
            if recipe.wholes.is_empty() {
                let whole =
                    Whole { uncut: Arc::clone(&uncut), field, edits: Vec::new(), copy: None };
                recipe.wholes = SharedList::from_iter([whole]);
            }
        }
        self
    }

    /// Makes the outputs of a map, which have these `names`, belong to what that map makes of the
    /// wholes of its `inputs`. `map` adds it to a plan of those inputs.
    pub(super) fn set_mapped_wholes(&mut self, names: &[String], inputs: Self, map: Remap) {
        if inputs.recipes.iter().any(|recipe| recipe.wholes.is_empty()) {
            return;
        }
        let own = Split { name: "these samples".to_owned(), plan: self.clone().detached() };
        let uncut = Arc::new(Uncut { own, others: Some(Box::new(MappedSplits { inputs, map })) });
        for (field, recipe) in self.recipes.iter_mut().enumerate() {
            if names.contains(&self.fields[field].name) {
                let whole =
                    Whole { uncut: Arc::clone(&uncut), field, edits: Vec::new(), copy: None };
                recipe.wholes = SharedList::from_iter([whole]);
            }
        }
    }

    /// The same data, holding on to no earlier whole and to no rows that this plan has cached.
    fn detached(mut self) -> Self {
        self.recipes.iter_mut().for_each(|recipe| recipe.wholes = SharedList::default());
        self.own = Arc::new(ColumnCache::new(Arc::clone(&self.source)));
        self
    }

    /// Makes each field belong to the wholes of that field in all the `parts` that were joined.
    pub(super) fn join_wholes(&mut self, parts: &[Self]) {
        if parts.iter().flat_map(|part| &part.recipes).all(|recipe| recipe.wholes.is_empty()) {
            return;
        }
        let parts = Vec::from_iter(parts.iter().map(Self::with_wholes));
        for (field, recipe) in self.recipes.iter_mut().enumerate() {
            recipe.wholes = SharedList::join(parts.iter().map(|part| &part.recipes[field].wholes));
        }
    }

    pub(super) fn record(&mut self, field: usize, edit: Edit) {
        let edit = Arc::new(edit);
        let edited = |whole: &Whole| {
            let mut whole = whole.clone();
            whole.edits.push(Arc::clone(&edit));
            whole
        };
        let wholes = &mut self.recipes[field].wholes;
        *wholes = wholes.items().into_iter().map(edited).collect();
    }

    /// Notes which of these fields hold all of their split, being copies of those of `original`.
    pub(super) fn note_copies_of(&mut self, original: &Self) {
        for (at, recipe) in self.recipes.iter_mut().enumerate() {
            if let [whole] = recipe.wholes.items()[..]
                && original.holds_own_split(at)
            {
                let copy = recipe.number().map(|number| (Arc::downgrade(&self.source), number));
                recipe.wholes = SharedList::from_iter([Whole { copy, ..whole.clone() }]);
            }
        }
    }

    /// Whether a field has the very values of the first of its [parts](Self::parts_of_whole).
    pub(crate) fn holds_own_split(&self, field: usize) -> bool {
        let recipe = &self.recipes[field];
        let [whole] = recipe.wholes.items()[..] else { return false };
        let is_column = |source: *const dyn Source, number| {
            std::ptr::addr_eq(source, Arc::as_ptr(&self.source)) && recipe.number() == Some(number)
        };
        let own = &whole.uncut.own.plan;
        let stored = own.recipes[whole.field].number();
        whole.edits.is_empty()
            && (stored.is_some_and(|number| is_column(Arc::as_ptr(&own.source), number))
                || whole.copy.as_ref().is_some_and(|(it, number)| is_column(it.as_ptr(), *number)))
    }

    /// The samples that passed a test of a field. The values that failed are none of its classes.
    pub(crate) fn filtered(&self, field: usize, passed: Vec<usize>) -> Self {
        let mut plan = self.picked(Selection::ascending(passed));
        let tested = self.reordered(&[field]).detached();
        let kept = plan.reordered(&[field]).detached();
        plan.record(field, Edit::Filter(Filter { tested, kept }));
        plan
    }

    /// All of a field in each split, changed as it has been here; nothing if these samples are all
    /// there is. This opens the other splits.
    pub(crate) fn parts_of_whole(&self, field: usize, filter: ApplyFilter) -> Result<Vec<Split>> {
        let mut all = Vec::new();
        let mut seen = HashSet::new();
        let mut wholes = self.recipes[field].wholes.items();
        wholes.retain(|whole| seen.insert(whole.identity()));
        for Whole { uncut, field, edits, .. } in wholes {
            let own = &uncut.own;
            let mut parts =
                vec![Split { name: own.name.clone(), plan: own.plan.reordered(&[*field]) }];
            if let Some(others) = &uncut.others {
                parts.extend(others.columns(own.plan.fields[*field].name())?);
            }
            all.extend(edits.iter().try_fold(parts, |parts, edit| edit.apply(parts, filter))?);
        }
        Ok(all)
    }
}

impl Whole {
    /// A key that is equal only for wholes with the same values, as of many slices of one dataset.
    fn identity(&self) -> (*const (), usize, Option<*const Edit>) {
        let plan = &self.uncut.own.plan;
        let recipe = &plan.recipes[self.field];
        let last_edit = self.edits.last().map(Arc::as_ptr);
        if let Some(number) = recipe.number()
            && recipe.ops.is_empty()
            && self.uncut.others.is_none()
        {
            (Arc::as_ptr(&plan.source).cast(), number, last_edit)
        } else {
            (Arc::as_ptr(&self.uncut).cast(), self.field, last_edit)
        }
    }
}

impl Edit {
    fn apply(&self, parts: Vec<Split>, apply_filter: ApplyFilter) -> Result<Vec<Split>> {
        let each = |change: &dyn Fn(&Plan, &str) -> Result<Plan>| {
            let changed = |Split { name, plan }: &Split| {
                let plan = change(plan, plan.fields[0].name()).map_err(|it| it.within(name))?;
                Ok(Split { name: name.clone(), plan })
            };
            parts.iter().map(changed).collect()
        };
        match self {
            Self::Step { before, op, after } => {
                each(&|plan, _| repeat_step(plan, before, op.as_ref(), after))
            }
            Self::Categorize(names) => each(&|plan, name| {
                plan.categorize_as(name, Classes { names: names.clone(), nulls: true })
            }),
            Self::NameClasses(names) => each(&|plan, name| plan.class_label(name, names.clone())),
            Self::Filter(filter) => apply_filter(filter, &parts),
        }
    }
}

/// Does to the only field of `plan` what made the field `before` into `after`. Its type may differ.
fn repeat_step(plan: &Plan, before: &Field, op: Option<&FieldOp>, after: &Field) -> Result<Plan> {
    let own = &plan.fields[0];
    let name = own.name();
    match op {
        Some(FieldOp::Cast(dtype)) if before.is_text() || before.classes().is_some() => {
            plan.cast(name, *dtype)
        }
        // A cast changes no whole number, and might fail on a row that was dropped before it.
        Some(FieldOp::Cast(_)) => Ok(plan.clone()),
        Some(FieldOp::Fill(bits)) if own.dtype == before.dtype || own.is_text() => {
            plan.fill(name, f64::from_bits(*bits))
        }
        Some(FieldOp::Fill(bits)) => plan.cast(name, DType::F64)?.fill(name, f64::from_bits(*bits)),
        // Windows gave the field its axes, and moving values along those makes no new ones.
        None | Some(FieldOp::Reorder(_)) if own.shape.is_empty() && !before.shape.is_empty() => {
            Ok(plan.clone())
        }
        None if own.width() != before.width() => Ok(plan.clone()),
        _ => {
            ensure!(
                own.shape == before.shape && own.is_text() == before.is_text(),
                Mismatch,
                "found {own}, expected {before}"
            );
            plan.edit(name, |field| {
                field.shape.clone_from(&after.shape);
                if !matches!(op, None | Some(FieldOp::Reorder(_) | FieldOp::Truncate { .. })) {
                    *field = Field { name: name.to_owned(), ..after.clone() };
                }
                Ok(op.cloned())
            })
        }
    }
}
