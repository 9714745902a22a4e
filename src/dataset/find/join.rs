//! Makes one plan of the chosen arrays: shards end to end, and runs of shards side by side.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::arrays::{Array, Content};
use super::choice::Choice;
use super::file::File;
use super::shards::Shards;
use crate::dataset::{OpenOptions, Provenance};
use crate::error::{At, Error, Result, ensure, error, list};
use crate::field::check_distinct;
use crate::format::{Entry, Format, UNNAMED};
use crate::view::Plan;

const CHOOSE_FIELDS: &str =
    "see `Dataset::options().fields(names)`, or `Tensors::open` for any arrays";

/// The chosen fields of one run of shards.
struct Part<'a> {
    plan: Plan,
    shards: &'a Shards,
}

pub(super) fn join(mut runs: Vec<Shards>, options: &OpenOptions) -> Result<(Plan, Provenance)> {
    unname_lone_arrays(&mut runs, options);
    let arrays: Vec<Array> = runs.iter().flat_map(Shards::all_arrays).collect();
    // A split that seems to be missing may be inside an archive that cannot be read.
    let choice = Choice::new(&arrays, options).map_err(|it| broken_archive(&runs).unwrap_or(it))?;
    check_one_set(&runs, &choice)?;

    let mut parts = Vec::new();
    for shards in &runs {
        parts
            .extend(end_to_end(shards, &choice, options.budget)?.map(|plan| Part { plan, shards }));
    }
    choice.check_names(&arrays, options.fields.as_deref().unwrap_or_default())?;
    ensure!(!parts.is_empty(), Field, "no array that can be read is chosen; expected at least one");
    Ok((side_by_side(&parts)?, provenance(&parts, &arrays, &choice)?))
}

impl Shards {
    fn all_arrays(&self) -> impl Iterator<Item = Array> {
        self.files.iter().flat_map(|file| self.arrays(file))
    }
}

/// A file's name is needed only to tell its array from others in its split.
fn unname_lone_arrays(runs: &mut [Shards], options: &OpenOptions) {
    if options.fields.as_ref().is_some_and(|names| names.iter().all(|name| name != UNNAMED)) {
        return;
    }
    let splits = Vec::from_iter(runs.iter().map(|shards| shards.split));
    for shards in runs {
        if splits.iter().filter(|&&split| split == shards.split).nth(1).is_none() {
            UNNAMED.clone_into(&mut shards.field);
        }
    }
}

fn broken_archive(runs: &[Shards]) -> Option<Error> {
    let files = runs.iter().filter(|shards| shards.split.is_none()).flat_map(|it| &it.files);
    files.filter(|file| !file.is_lone()).find_map(|file| file.tensors().err())
}

/// EMNIST unpacks six sets of pairs into one folder.
fn check_one_set(runs: &[Shards], choice: &Choice) -> Result<()> {
    let mut sets = BTreeMap::new();
    for shards in runs.iter().filter(|shards| shards.split == choice.split) {
        if let (Some(set), Some(name)) = (&shards.set, shards.first_path().file_name()) {
            sets.entry(set).or_insert(name.display());
        }
    }
    let (count, files) = (sets.len(), list(sets.values()));
    ensure!(count <= 1, Ambiguous, "found {count} sets; open a file of the one you want: {files}");
    Ok(())
}

/// The chosen fields of every shard; `None` if no shard has any.
fn end_to_end(shards: &Shards, choice: &Choice, budget: u64) -> Result<Option<Plan>> {
    let (mut chosen, mut is_needed) = (Vec::new(), false);
    for file in &shards.files {
        let arrays = shards.arrays(file);
        let entries = choice.entries(&arrays).at(file.path())?;
        is_needed |= match &arrays[..] {
            [array @ Array { content: Content::Unknown, .. }] if file.is_lone() => {
                choice.name(array).is_some()
            }
            [] | [Array { content: Content::Unknown, .. }] => shards.split == choice.split,
            _ => !entries.is_empty(),
        };
        chosen.push(entries);
    }
    if !is_needed {
        return Ok(None);
    }
    let plan = |(file, entries): (&File, &Vec<Entry>)| {
        let fields = file.tensors()?.fields();
        ensure!(!fields.is_empty(), NotData, "there are no arrays; a dataset needs at least one");
        ensure!(
            !entries.is_empty(),
            Mismatch,
            "expected the fields of the other shards, found {}",
            list(fields)
        );
        rows_as_samples(entries, budget)
    };
    let plans = shards.files.iter().zip(&chosen).map(|shard| plan(shard).at(shard.0.path()));
    let mut plans = plans.collect::<Result<Vec<_>>>()?;
    let mut plan = match plans.len() {
        1 => plans.remove(0),
        _ => Plan::concat(&Vec::from_iter(&plans)).map_err(|it| it.within("as a shard"))?,
    };
    // Only a layout or a user puts arrays in an order that means something.
    let is_by_design = matches!(shards.files[0].format(), None | Some(Format::Dense));
    plan.ordered = is_by_design || plan.fields().len() == 1;
    Ok(Some(plan))
}

fn rows_as_samples(entries: &[Entry], budget: u64) -> Result<Plan> {
    let rows = |entry: &Entry| entry.field.shape.first().copied();
    if entries.iter().any(|entry| rows(entry).is_none() || rows(entry) != rows(&entries[0])) {
        let found = list(entries.iter().map(|entry| &entry.field));
        let error = error!(
            Field,
            "the arrays have no common first axis to count samples by: {found}; choose those that do"
        );
        return Err(error.hint(CHOOSE_FIELDS));
    }
    check_distinct(entries.iter().map(|entry| entry.field.name()))?;
    Plan::from_entries(entries, budget)
}

fn side_by_side(parts: &[Part]) -> Result<Plan> {
    if let [only] = parts {
        return Ok(only.plan.clone());
    }
    check_one_owner(parts)?;
    check_same_len(parts)?;
    check_same_numbers(parts)?;
    let mut plan = Plan::zip(&Vec::from_iter(parts.iter().map(|part| &part.plan)))?;
    // Files come in the order of their names, which says nothing about which is the label.
    plan.ordered = parts.iter().all(|part| part.shards.set.is_some());
    Ok(plan)
}

fn check_one_owner(parts: &[Part]) -> Result<()> {
    let mut owners = BTreeMap::<&str, Vec<&Path>>::new();
    for Part { plan, shards } in parts {
        for field in plan.fields() {
            owners.entry(field.name()).or_default().push(shards.first_path());
        }
    }
    let Some((field, paths)) = owners.iter().find(|(_, paths)| paths.len() > 1) else {
        return Ok(());
    };
    let paths = list(paths.iter().map(|path| path.display()));
    Err(error!(Ambiguous, "several files have a field {field:?}: {paths}; open the one you want"))
}

fn check_same_len(parts: &[Part]) -> Result<()> {
    if parts.iter().all(|part| part.plan.len() == parts[0].plan.len()) {
        return Ok(());
    }
    let counts = list(parts.iter().map(|Part { plan, shards }| {
        let (path, len) = (shards.first_path().display(), plan.len());
        match shards.files.len() {
            1 => format!("{path} has {len}"),
            count => format!("the {count} shards from {path} have {len}"),
        }
    }));
    let is_pair = parts.iter().all(|part| part.shards.set.is_some());
    ensure!(!is_pair, Mismatch, "expected as many labels as images, but {counts}");
    let error = error!(
        Field,
        "the files have no common first axis to count samples by: {counts}; choose fields that do"
    );
    Err(error.hint(CHOOSE_FIELDS))
}

/// If `x_2` and `y_3` are both lost the totals can still agree, with every label misplaced.
fn check_same_numbers(parts: &[Part]) -> Result<()> {
    let mut by_count = BTreeMap::new();
    for Part { shards, .. } in parts {
        let other = *by_count.entry(shards.files.len()).or_insert(*shards);
        let mut pairs = shards.numbers.iter().zip(&other.numbers);
        if let Some(at) = pairs.position(|(own, others)| own != others) {
            let [own, other] = [*shards, other].map(|shards| shards.files[at].path.display());
            return Err(error!(
                Mismatch,
                "{own} would go with {other}; expected the same number, so a shard is missing"
            ));
        }
    }
    Ok(())
}

fn provenance(parts: &[Part], arrays: &[Array], choice: &Choice) -> Result<Provenance> {
    let files = parts.iter().flat_map(|part| &part.shards.files);
    let first = parts[0].shards.files[0].tensors()?;
    let chosen = || arrays.iter().filter(|array| choice.name(array).is_some());
    let mut seen = BTreeSet::new();
    let skipped = chosen().filter_map(|array| match &array.content {
        Content::Skipped(skipped) if seen.insert(skipped) => Some(skipped.clone()),
        _ => None,
    });
    // Full names, such as `x_test`, may have chosen another split than the default.
    let splits = BTreeSet::from_iter(chosen().filter_map(|array| array.split));
    Ok(Provenance {
        format: first.format(),
        files: files.filter_map(File::path).map(Path::to_owned).collect(),
        splits: choice.splits.clone(),
        split: splits.first().copied().filter(|_| splits.len() == 1),
        metadata: first.metadata().clone(),
        skipped: skipped.collect(),
    })
}
