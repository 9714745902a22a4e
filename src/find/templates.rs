//! Opens the files that a user's templates name.

use std::collections::BTreeSet;

use super::folder::Folder;
use super::matches::{LABEL, Matches, SPLIT, numbered_classes};
use super::opened::{Opened, Provenance};
use super::splits::{choose_split, in_order, split_named, with_split_as_name};
use super::suggest;
use crate::error::{Result, error};
use crate::field::check_distinct;
use crate::storage;
use crate::template::Template;
use crate::view::Plan;

pub(super) fn open(folder: &Folder) -> Result<Opened> {
    let Folder { fs, path, options, .. } = folder;
    let mut all = Vec::new();
    let mut classes = BTreeSet::new();
    for (field, template) in &options.files {
        let template = Template::parse(template)?;
        let matches = Matches::of(field, &template, folder)?;
        if matches.len() == 0 {
            return Err(suggest::with_templates(
                error!(NotData, "no file fits {template}"),
                folder,
            ));
        }
        let labels = matches.distinct(LABEL);
        check_label_is_one_part(&template, &labels)?;
        classes.extend(labels);
        classes.extend(classes_beside(folder, &template)?);
        all.push(matches);
    }
    let splits = in_order(all.iter().flat_map(|matches| matches.distinct(SPLIT)));
    let split = choose_split(options.split.as_deref(), &splits, splits.is_empty())?;
    let first = all.remove(0);
    let joined =
        all.into_iter().try_fold(first, |joined, next| joined.join(next, split.as_deref()))?;
    let samples = joined.of_split(split.as_deref());

    let classes = Vec::from_iter(classes);
    let mut entries = samples.file_entries(fs, path, options)?;
    entries.extend(samples.text_entries()?);
    entries.extend(samples.label_entry(&classes).transpose()?);
    check_distinct(entries.iter().map(|entry| entry.field.name()))?;
    let notes = Vec::from_iter(numbered_classes(&classes));
    let provenance =
        Provenance { files: vec![path.clone()], splits, split, notes, ..Provenance::default() };
    Ok(Opened { plan: Plan::from_entries(&entries, options.budget)?, provenance })
}

/// `{label}_*` reads `7_theo_3` as the label `7_theo`, which suits `great_dane_12` and `pug_3`.
/// Where every label has taken in the separator, its first part may as well be the class.
fn check_label_is_one_part(template: &Template, labels: &BTreeSet<String>) -> Result<()> {
    let Some(separator) = template.separator_after(LABEL) else { return Ok(()) };
    let first_parts = labels.iter().map(|label| Some(label.split_once(separator)?.0));
    let Some(first_parts) = first_parts.collect::<Option<BTreeSet<_>>>() else { return Ok(()) };
    match labels.first().zip(first_parts.first()) {
        Some((label, part)) if (2..labels.len()).contains(&first_parts.len()) => Err(error!(
            Invalid,
            "the template {template} gives {} labels such as {label:?}, but may mean {} such as \
             {part:?}; for the short ones add another `{separator}*` after {{label}}, and for the \
             long ones write {{class}} and call `categorize(\"class\")`",
            labels.len(),
            first_parts.len()
        )),
        _ => Ok(()),
    }
}

/// The labels of the other splits, where the template or its folder spells out one split.
fn classes_beside(folder: &Folder, template: &Template) -> Result<BTreeSet<String>> {
    if template.number_of(LABEL).is_none() || template.number_of(SPLIT).is_some() {
        return Ok(BTreeSet::new());
    }
    let labels = |root: &Folder, text: &str| {
        let template = Template::parse(text)?;
        let Some(split) = template.number_of(SPLIT) else { return Ok(BTreeSet::new()) };
        let is_split = |values: &[&[u8]]| {
            values[split].is_empty()
                || str::from_utf8(values[split]).is_ok_and(|it| split_named(it).is_some())
        };
        Ok(Matches::of_some("", &template, root, &is_split)?.distinct(LABEL))
    };
    let levels = Vec::from_iter(template.text().split('/'));
    for (at, level) in levels.iter().enumerate().filter(|(_, level)| !level.contains(['{', '*'])) {
        if let Some(level) = with_split_as_name(level) {
            return labels(
                folder,
                &[&levels[..at], &[&level], &levels[at + 1..]].concat().join("/"),
            );
        }
    }
    let own = with_split_as_name(&Template::escape(&folder.name()));
    match storage::parent(&folder.path).map(|parent| folder.at(parent)).zip(own) {
        Some((parent, own)) if parent.listing().is_ok() => {
            labels(&parent, &format!("{own}/{}", template.text()))
        }
        _ => Ok(BTreeSet::new()),
    }
}
