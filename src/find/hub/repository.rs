//! A repository's splits: by the patterns in its card, or else by the names of its files.

use std::collections::HashSet;

use super::card::Card;
use super::files::{HubFolder, HubSplit, Repository, choose_config};
use super::names::{self, Named, main_extension};
use super::tree::{MAX_DEPTH, RepositoryTree};
use crate::error::{At, Result, ensure, error, list};
use crate::find::names::FileName;
use crate::find::splits::split_named;
use crate::format::files::{is_image, is_sound};

pub(super) fn find(root: &HubFolder, asked: Option<&str>) -> Result<Option<Repository>> {
    let tree = RepositoryTree::new(root);
    let card = Card::read(root)?;
    let configs = card.as_ref().map(Card::configs).unwrap_or_default();
    let mut found = Repository::default();
    let mut base = String::new();
    let mut splits = Named::new();
    if !configs.is_empty() {
        found.configs = configs.iter().map(|it| it.name()).collect();
        let marked = configs.iter().position(|it| it.is_default());
        let config = &configs[choose_config(&found.configs, asked, marked)?];
        (found.config, base) = (Some(config.name()), config.folder());
        (found.csv, found.classes) = (config.csv(), config.classes());
        found.json_key = config.json_key();
        config.check_options().at(&*tree.path("README.md"))?;
        for (split, patterns) in config.patterns().at(&*tree.path("README.md"))? {
            splits.push((split, tree.matching(&base, &patterns)));
        }
    } else if asked.is_none() && names::are_converted_configs(root) {
        found.configs = root.folders.clone();
        base = found.configs[choose_config(&found.configs, None, None)?].clone();
        found.config = Some(base.clone());
    } else if let Some(asked) = asked {
        found.configs = root.folders.clone();
        found.configs.retain(|folder| split_named(folder).is_none());
        if found.configs.iter().any(|it| it == asked) {
            base = asked.to_owned();
        } else if asked == "default" {
            found.configs = vec![asked.to_owned()];
        } else if found.configs.is_empty() {
            return Ok(None);
        } else {
            choose_config(&found.configs, Some(asked), None)?;
        }
        found.config = Some(asked.to_owned());
    }

    let name = found.config.as_deref().unwrap_or("default");
    if splits.is_empty() {
        let is_certain = card.is_some() || tree.is_snapshot || !base.is_empty();
        let Some(named) = names::splits(&tree, &base, is_certain, &mut found.notes)? else {
            ensure!(base.is_empty(), NotData, "config {name:?} has no tables in {base:?}");
            return Ok(None);
        };
        splits = named;
    }
    let files = || splits.iter().flat_map(|split| split.1.iter().flatten());
    let is_text = files().next().is_some() && files().all(|file| names::extension(file) == "txt");
    let extension = main_extension(files()).or(is_text.then_some("txt"));
    found.is_media = extension.is_none()
        && files().any(|file| is_image(file.as_ref()) || is_sound(file.as_ref()));
    if extension.is_none() && !found.is_media && files().next().is_some() {
        check_nothing_else(&tree, name, &files().collect(), configs.len() == 1)?;
        return Ok(None);
    }
    if files().any(|file| file.contains("/partial-")) {
        found.notes.push("the hub converted only the start of its `partial-` splits".to_owned());
    }

    let about = card.as_ref().map(|card| card.about(name));
    let promised = about.as_ref().map(|it| it.splits()).unwrap_or_default();
    for (split, _) in &promised {
        if configs.is_empty() && !splits.iter().any(|it| it.0 == *split) {
            let error = error!(Corrupt, "the card has a split {split:?}, whose files are missing");
            splits.push((split.clone(), Err(error)));
        }
    }
    for (name, files) in splits {
        let paths = |files: Vec<String>| {
            let is_data = |file: &String| extension.is_none_or(|it| names::is_of_format(file, it));
            let (files, others): (Vec<_>, Vec<_>) = files.into_iter().partition(is_data);
            ensure!(!files.is_empty(), NotData, "the split {name:?} has no data files");
            tree.check_present(&files)?;
            let stem = |file: &String| {
                (file.rsplit_once('/').map(|it| it.0.to_owned()), FileName::of(file.as_ref()).stem)
            };
            let stems = HashSet::<_>::from_iter(files.iter().map(stem));
            let is_lost = |file: &&String| {
                names::table_extension(file).is_some() && !stems.contains(&stem(file))
            };
            if let Some(lost) = others.iter().find(is_lost) {
                let first = &files[0];
                return Err(error!(
                    Mismatch,
                    "the split {name:?} has {first} and {lost}, in different formats; open each by its path, and `concat` them"
                ));
            }
            if !others.is_empty() {
                found.notes.push(format!("files of another format are left out: {}", list(others)));
            }
            Ok(files.iter().map(|file| tree.path(file)).collect())
        };
        let files = files.and_then(paths).at(root.path);
        let rows = promised.iter().find(|it| it.0 == name).and_then(|it| it.1);
        found.splits.push(HubSplit { name, files, rows });
    }
    if found.classes.is_empty() {
        found.classes = about.map(|it| it.classes()).unwrap_or_default();
    }
    Ok(Some(found))
}

/// A config whose `own` files are neither tables nor images is opened as a plain folder, which knows nothing of the
/// card. So there must be nothing else to take, but for a few figures beside the only config.
fn check_nothing_else(
    tree: &RepositoryTree,
    name: &str,
    own: &HashSet<&String>,
    is_only: bool,
) -> Result<()> {
    let kinds = HashSet::<_>::from_iter(own.iter().map(|file| names::extension(file)));
    let mut others = tree.walk("", MAX_DEPTH, |_| false)?;
    others.retain(|file| {
        !own.contains(file)
            && (names::table_extension(file).is_some() || kinds.contains(&names::extension(file)))
    });
    ensure!(
        others.len() <= if is_only { own.len() / 20 } else { 0 },
        Unsupported,
        "config {name:?} has no tables, and the folder as a whole also holds {}; open the config's \
         own files or folder",
        list(&others)
    );
    Ok(())
}
