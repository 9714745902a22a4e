//! Images or recordings whose splits a Hugging Face card lists.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::tree::Medium;
use crate::error::{Result, error};
use crate::find::folder::Folder;
use crate::find::hub::Repository;
use crate::find::matches::label_entry;
use crate::find::names::FileName;
use crate::find::opened::{Opened, Provenance};
use crate::find::splits::{choose_split, split_named};
use crate::format::files::{self, Paths, is_image, is_sound};
use crate::view::Plan;

pub(in crate::find) fn open_by_card(place: &Folder, found: Repository) -> Result<Opened> {
    let Repository { splits, configs, config, notes, .. } = found;
    let names = Vec::from_iter(splits.iter().map(|split| split.name.clone()));
    let split = choose_split(place.options.split.as_deref(), &names, false)?;
    let listed = splits
        .iter()
        .find(|it| Some(&it.name) == split.as_ref())
        .expect("it was chosen")
        .files
        .clone()?;
    let count =
        |is_one: fn(&OsStr) -> bool| listed.iter().filter(|path| is_one(path.as_os_str())).count();
    let medium =
        if count(is_sound) > 2 * count(is_image) { Medium::Sounds } else { Medium::Images };
    let is_sample = if medium == Medium::Sounds { is_sound } else { is_image };
    let (images, others): (Vec<_>, Vec<_>) =
        listed.iter().partition(|path| is_sample(path.as_os_str()));

    // The folders also know of metadata and of fields, so they count wherever they agree.
    let by_folders = super::list(place, false)
        .and_then(|tree| tree.map(|tree| super::open(place, tree)).transpose());
    let provenance = match by_folders {
        Ok(Some(opened)) if has_just(&opened.plan, &images) => {
            let provenance =
                Provenance { splits: names, split, configs, config, ..opened.provenance };
            return Ok(Opened { plan: opened.plan, provenance });
        }
        _ => Provenance {
            files: vec![place.path.clone()],
            splits: names,
            split,
            configs,
            config,
            notes,
            ..Provenance::default()
        },
    };
    if let Some(table) = others.iter().find(|path| FileName::of(path).stem == "metadata") {
        let options = crate::find::Options { split: None, ..(*place.options).clone() };
        let home =
            Folder::new(&place.fs, &options, table.parent().unwrap_or(&place.path).to_owned());
        let opened = super::list(&home, false)?.map(|tree| super::open(&home, tree)).transpose()?;
        let Some(Opened { plan, provenance: own }) =
            opened.filter(|it| has_just(&it.plan, &images))
        else {
            return Err(error!(
                Ambiguous,
                "{table:?} names other images than the card does; open it, and add them with `read_files`"
            ));
        };
        return Ok(Opened { plan, provenance: Provenance { inputs: own.inputs, ..provenance } });
    }

    let mut paths = Paths::default();
    for path in &images {
        paths.extend(path.parent().unwrap_or(&place.path), path.file_name().map(Into::into));
    }
    let mut entries = vec![files::entry(&place.fs, &place.path, medium.field(), paths)?];
    // As in `datasets`, the folders are classes if some split has several.
    let classes_of = |files: &Vec<PathBuf>| {
        BTreeSet::from_iter(
            files.iter().filter(|it| is_sample(it.as_os_str())).map(|it| class_of(it)),
        )
    };
    let of_splits = Vec::from_iter(splits.iter().flat_map(|split| &split.files).map(classes_of));
    if of_splits
        .iter()
        .any(|classes| classes.len() > 1 && !classes.iter().all(|it| split_named(it).is_some()))
    {
        let classes = Vec::from_iter(BTreeSet::from_iter(of_splits.into_iter().flatten()));
        entries.push(label_entry(images.iter().map(|path| (class_of(path), 1)), &classes)?);
    }
    Ok(Opened { plan: Plan::from_entries(&entries, place.options.budget)?, provenance })
}

fn class_of(image: &Path) -> String {
    image.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Whether a plan has no files but these `images`, and all of them unless metadata chose some.
fn has_just(plan: &Plan, images: &[&PathBuf]) -> bool {
    let known = BTreeSet::from_iter(images.iter().copied());
    let fields = plan.fields().iter().filter(|field| field.is_bytes()).count();
    let mut files = (0..plan.len()).filter_map(|sample| plan.sample_origin(0, sample));
    let has_all = plan.len() * fields >= images.len()
        || plan.fields().iter().any(|it| !it.is_bytes() && it.classes().is_none());
    has_all && files.all(|file| known.contains(&file.path))
}
