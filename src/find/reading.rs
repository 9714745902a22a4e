//! Decides which kind of dataset a folder is, where several could be read from it, and opens that.

use std::collections::HashSet;
use std::path::PathBuf;

use super::archives::{self, Mount};
use super::candidate::{Candidate, Category};
use super::folder::Folder;
use super::hub::{self, Repository};
use super::media::{self, MediaTree};
use super::names::{FileName, is_among, is_by_product, names_a_label, words};
use super::open::{open_files, open_repository};
use super::opened::Opened;
use super::search::{self, MAX_DEPTH, Sought, search};
use super::splits::take_split;
use super::{classes, detection, explain_empty, shard_sets, templates};
use crate::error::{Error, Result, error, list};

/// What a folder is read as.
enum Reading {
    Templates,
    /// A file of arrays for each sample or each class.
    ArrayFolders,
    /// Files whose names say how they fit together, with any images that they may name.
    Files(Vec<Candidate>, Option<MediaTree>),
    Repository(Repository),
    Images(MediaTree),
    /// Images with boxes, which only reading their annotations shows.
    Detection(Box<Opened>),
    /// Speech corpora with layouts of their own.
    Speech(Box<Opened>),
    /// Plain text, as the options say.
    Texts,
    /// Plain text, under the options that its layout suggests.
    FoundTexts(Box<Folder>),
    /// What its one archive holds.
    Archive(PathBuf),
}

pub(super) fn open_folder(folder: &Folder) -> Result<Opened> {
    let Folder { fs, options, .. } = folder;
    match decide(folder)? {
        Reading::Templates => templates::open(folder),
        Reading::Texts => media::open_texts(folder, true),
        Reading::FoundTexts(folder) => media::open_texts(&folder, false),
        Reading::Detection(opened) | Reading::Speech(opened) => Ok(*opened),
        Reading::ArrayFolders => classes::open(folder),
        Reading::Files(files, images) => {
            let mut passed = search::passed_over(folder, &files);
            let mut opened = open_files(fs, files, None, options, Vec::new())?;
            if let Some(images) = images {
                let named = media::add_named(folder, &images, &mut opened)?;
                passed.retain(|path| !named.iter().any(|it| it.starts_with(path)));
            }
            opened
                .provenance
                .notes
                .extend(shard_sets::left_out(passed.iter().map(PathBuf::as_path)));
            Ok(opened)
        }
        Reading::Repository(repository) if repository.is_media => {
            media::open_by_card(folder, repository)
        }
        Reading::Repository(repository) => open_repository(fs, repository, options),
        Reading::Images(tree) => media::open(folder, tree),
        Reading::Archive(path) => super::open_path(fs, &path, options),
    }
}

/// Arrays have the first claim, unless the options, a card or the names speak for a table.
fn decide(folder: &Folder) -> Result<Reading> {
    let options = &folder.options;
    folder.listing()?;
    if !options.files.is_empty() {
        return Ok(Reading::Templates);
    }
    if options.text.is_some() {
        return Ok(Reading::Texts);
    }
    if classes::fits(folder) {
        return Ok(Reading::ArrayFolders);
    }
    let arrays = search(folder, Sought::Arrays, MAX_DEPTH);
    let wants_table = options.target.is_some() || options.config.is_some() || options.csv.is_some();
    let has_arrays =
        !arrays.as_ref().is_ok_and(|it| it.is_empty() || search::are_figures(it, folder));
    if has_arrays && !wants_table {
        return arrays_or_tables(folder, arrays?);
    }
    if let Some(repository) = hub::find(folder)? {
        return Ok(Reading::Repository(repository));
    }
    let others = search(folder, Sought::Others, MAX_DEPTH);
    let has_tables = others.iter().flatten().any(|file| file.kind != Category::Doubtful);
    let tree = media::list(folder, has_tables)?;
    if let Some(opened) = tree.as_ref().and_then(|tree| media::open_speech(folder, tree)) {
        return Ok(Reading::Speech(Box::new(opened?)));
    }
    if let Some(tree) =
        tree.as_ref().filter(|tree| tree.holds_images() && detection::is_wanted(options))
        && let Some(opened) = detection::coco::open_folder(folder)
            .transpose()
            .or_else(|| detection::yolo::open(folder, tree).transpose())
    {
        return Ok(Reading::Detection(Box::new(opened?)));
    }
    let tree = match tree {
        Some(tree) if !has_tables || media::outrank_tables(folder, &tree)? => {
            return Ok(Reading::Images(tree));
        }
        tree => tree,
    };
    match (others?, arrays) {
        (_, Ok(arrays)) if !has_tables && !arrays.is_empty() => Ok(Reading::Files(arrays, None)),
        (others, Err(error)) if others.is_empty() => Err(error),
        (others, _)
            if has_tables && others.len() > 1
                || others.iter().any(|it| !archives::is_archive(&it.path)) =>
        {
            check_no_rival(folder, &others)?;
            Ok(Reading::Files(others, tree))
        }
        (others, _) => match only_archive(folder, &others)? {
            Some(path) => Ok(Reading::Archive(path)),
            None if others.is_empty() => match media::text_samples(folder)? {
                Some(texts) => Ok(Reading::FoundTexts(Box::new(texts))),
                None => Err(explain_empty::explain(folder)),
            },
            None => Ok(Reading::Files(others, None)),
        },
    }
}

/// What a run has saved beside a dataset, such as `weights.npy`, is not the dataset.
fn arrays_or_tables(folder: &Folder, arrays: Vec<Candidate>) -> Result<Reading> {
    let is_labelled = |file: &Candidate| {
        let mut names = file.arrays().iter().map(|it| it.name()).chain([&*file.name.stem]);
        file.split().is_some()
            || names.any(|name| names_a_label(name) || take_split(name).is_some())
    };
    let has_card = folder.listing()?.files.iter().any(|name| name == "README.md");
    let is_dataset = options_choose(folder) || arrays.iter().any(is_labelled);
    if options_choose(folder) || is_dataset && !has_card {
        return Ok(Reading::Files(arrays, None));
    }
    let mut tables = search(folder, Sought::Others, MAX_DEPTH).unwrap_or_default();
    tables.retain(|file| file.kind != Category::Doubtful);
    // Keras saves models as HDF5, under any name.
    let may_be_models = !is_dataset && (tables.is_empty() || !tables.iter().all(describes));
    let are_by_products = arrays.iter().all(|file| {
        is_by_product(&file.name.stem)
            || may_be_models && file.format() == Some(crate::Format::Hdf5)
    });
    if has_card
        && (!tables.is_empty() || !is_dataset)
        && let Ok(Some(repository)) = hub::find(folder)
        && !repository.configs.is_empty()
    {
        return Ok(Reading::Repository(repository));
    }
    if are_by_products {
        let tree = media::list(folder, true)?;
        match tree {
            Some(tree) if media::outrank_tables(folder, &tree)? => {
                return Ok(Reading::Images(tree));
            }
            _ if tables.iter().any(|it| !is_by_product(&it.name.stem)) => {
                return Ok(Reading::Files(tables, tree));
            }
            _ => {}
        }
    }
    match tables.iter().find(|table| table.split().is_some()) {
        Some(table)
            if !is_dataset && !arrays.iter().all(|it| is_among("x data", &it.name.stem)) =>
        {
            Err(rivals(&arrays, &table.path.display().to_string()))
        }
        _ => Ok(Reading::Files(arrays, None)),
    }
}

/// Whether the options say what to make of arrays.
fn options_choose(folder: &Folder) -> bool {
    let options = &folder.options;
    options.fields.is_some()
        || options.layout.is_some()
        || options.samples_on_last_axis
        || !options.sequences.is_empty()
}

/// Whether a table is named like a description of other data.
fn describes(table: &Candidate) -> bool {
    const DESCRIPTIONS: &str = "categories class classes index info label labels mapping meta metadata \
        names statistics stats submission summary vocab";
    words(&table.name.stem).any(|(_, word)| is_among(DESCRIPTIONS, word))
}

/// Fails if tables of no split lie beside what is more likely the data: a text or an archive that
/// is named for a split or, where the tables are named as descriptions, any.
fn check_no_rival(folder: &Folder, tables: &[Candidate]) -> Result<()> {
    if tables.iter().any(|table| table.split().is_some() || table.kind == Category::Doubtful) {
        return Ok(());
    }

    let are_descriptions = tables.iter().all(describes);
    let stems: HashSet<&str> = tables.iter().map(|table| &*table.name.stem).collect();
    let is_rival = |path: &PathBuf| {
        let name = FileName::of(path);
        let is_own = stems.contains(&*name.stem);
        let is_split = take_split(&name.stem).is_some_and(|(_, rest)| !is_by_product(&rest));
        let is_archive = archives::is_archive(path);
        !is_own
            && (is_split && (is_archive || name.extension == "txt")
                || is_archive && are_descriptions)
    };
    let near = std::iter::once(folder).chain(folder.below("data")?);
    let mut paths = near.flat_map(|it| {
        it.listing().into_iter().flat_map(|own| &own.files).map(|name| it.path.join(name))
    });
    paths.find(is_rival).map_or(Ok(()), |rival| Err(rivals(tables, &rival.display().to_string())))
}

fn rivals(files: &[Candidate], other: &str) -> Error {
    let paths = list(files.iter().map(|file| file.path.display()));
    error!(
        Ambiguous,
        "found {paths}, but also {other}, which may be the data; open the one you want by its path"
    )
}

/// The path of a folder's one archive, if that holds files and folders.
fn only_archive(folder: &Folder, tars: &[Candidate]) -> Result<Option<PathBuf>> {
    let zips = folder.paths().iter().filter(|path| FileName::of(path).extension == "zip");
    let all = Vec::from_iter(tars.iter().map(|file| &file.path).chain(zips));
    let [only] = all[..] else { return Ok(None) };
    Ok(archives::mount(&folder.fs, only, Mount::UnlessSamples)?.then(|| only.clone()))
}
