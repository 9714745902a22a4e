//! Images that a table beside them names, as in most competitions.

use std::path::{Path, PathBuf};

use super::tree::MediaTree;
use crate::error::{Result, error, list};
use crate::find::folder::Folder;
use crate::find::named_files::{self, naming_columns};
use crate::find::names::{FileName, is_among};
use crate::find::opened::Opened;
use crate::find::splits::{split_named, take_split};
use crate::template::Template;
use crate::tensors::Tensors;
use crate::view::Plan;

/// How many folders are tried for the names in a table, and how many tables for a folder.
const MOST_FOLDERS: usize = 200;
const MOST_TABLES: usize = 8;

/// A folder, and the template from the root by which a table names files in it.
struct Naming<'a> {
    folder: &'a MediaTree,
    template: String,
}

/// The ways in which the columns of a `table` name the images in some `folders` under `root`.
fn namings<'a>(table: &Plan, root: &Path, folders: &[&'a MediaTree]) -> Vec<Naming<'a>> {
    let mut found = Vec::new();
    for (column, values) in
        naming_columns(table).into_iter().filter(|it| !it.0.contains(['{', '}', '/', '\\']))
    {
        for &folder in folders.iter().take(MOST_FOLDERS) {
            let Some(endings) =
                values.iter().map(|value| folder.ending_of(value)).collect::<Option<Vec<_>>>()
            else {
                continue;
            };
            let ending = if endings.iter().all(|it| *it == endings[0]) { endings[0] } else { ".*" };
            let below = folder.path.strip_prefix(root).unwrap_or(Path::new(""));
            let below = String::from_iter(
                below.iter().map(|name| Template::escape(&name.to_string_lossy()) + "/"),
            );
            found.push(Naming { folder, template: format!("{below}{{{column}}}{ending}") });
        }
    }
    found
}

/// Puts the images that a table names before its columns, and gives their folder. A table whose
/// columns have been chosen stays as it is.
pub(in crate::find) fn add_named(
    place: &Folder,
    root: &MediaTree,
    table: &mut Opened,
) -> Result<Option<PathBuf>> {
    if place.options.fields.is_some() || place.options.target.is_some() {
        return Ok(None);
    }
    let field = root.medium.field();
    let files = root.medium.words()[1];
    let split = table.provenance.split.as_deref().and_then(split_named);
    let splits_of = |folder: &MediaTree| {
        let below = folder
            .path
            .strip_prefix(&root.path)
            .unwrap_or(Path::new(""))
            .to_string_lossy()
            .into_owned();
        take_split(&below).map(|(split, _)| split)
    };
    let mut found = namings(&table.plan, &root.path, &root.all());
    // A column that counts the rows may fit a few figures by chance.
    found.retain(|it| 2 * it.folder.count >= table.plan.len().min(named_files::EVIDENCE_ROWS));
    if found.iter().any(|it| splits_of(it.folder) == split.or(Some("train"))) {
        found.retain(|it| splits_of(it.folder) == split.or(Some("train")));
    }
    let naming = match &found[..] {
        [] => return Ok(None),
        [only] => only,
        _ => {
            let table = table.provenance.files.first().unwrap_or(&place.path);
            let calls = found
                .iter()
                .map(|it| format!("`read_files({field:?}, {:?}, {:?})`", place.path, it.template));
            return Err(error!(
                Ambiguous,
                "the table names {files} in several ways; open {table:?}, and add those you want with {}",
                list(calls)
            ));
        }
    };
    let is_taken = table.plan.position(field).is_ok();
    let name = &if is_taken { format!("{field}_bytes") } else { field.to_owned() };
    let entry = named_files::entry(&table.plan, name, place, &Template::parse(&naming.template)?)?;
    table.plan = Plan::zip(&[&Plan::from_entries(&[entry], place.options.budget)?, &table.plan])?;
    table.provenance.files.push(naming.folder.path.clone());
    Ok(Some(naming.folder.path.clone()))
}

/// Fails if the images of a `flat` folder, which has no labels, are named in a table of its `split`.
pub(super) fn check_no_table_labels(
    place: &Folder,
    root: &MediaTree,
    split: &MediaTree,
    flat: &MediaTree,
) -> Result<()> {
    let is_table = |path: &PathBuf| {
        let FileName { stem, extension, .. } = FileName::of(path);
        is_among("csv jsonl parquet tsv txt", &extension)
            && !stem.to_lowercase().contains("submission")
    };
    let tables = Vec::from_iter(split.other_paths(root).filter(is_table).take(MOST_TABLES + 1));
    // More than a few are a caption for each image.
    for path in tables.iter().filter(|_| tables.len() <= MOST_TABLES) {
        let table = Tensors::open_in(&place.fs, path, &place.options.read());
        let table = table
            .and_then(|it| Plan::from_entries(&Vec::from_iter(it.entries()), place.options.budget));
        let Some(table) =
            table.ok().filter(|it| it.fields().len() > 1 && 2 * it.len() > flat.count)
        else {
            continue;
        };
        if let Some(Naming { template, .. }) = namings(&table, &root.path, &[flat]).first() {
            let field = root.medium.field();
            let files = root.medium.words()[1];
            let below = template.split('{').next().unwrap_or_default();
            return Err(error!(
                Ambiguous,
                "{path:?} names these {files}, and may hold their labels; write \
                 `Dataset::open({path:?})?.read_files({field:?}, {:?}, {template:?})`, or for the \
                 {files} alone `Dataset::options().files({field:?}, \"{below}*\").open({:?})`",
                root.path,
                root.path
            ));
        }
    }
    Ok(())
}
