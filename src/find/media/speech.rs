//! Two corpora of speech whose folders would otherwise be taken for plain classes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::layout::wrapped;
use super::tree::{MediaTree, Medium};
use crate::error::{At, Result, error};
use crate::find::folder::Folder;
use crate::find::matches::label_entry;
use crate::find::opened::{Opened, Provenance};
use crate::find::splits::{TRAIN, choose_split};
use crate::format::Entry;
use crate::format::files::{self, Paths};
use crate::format::text::{TEXT, whole_text};
use crate::storage::is_url;
use crate::sync::{Threads, map_each};
use crate::tensors::Tensors;
use crate::view::Plan;

/// The lists of Speech Commands, and their splits.
const LISTS: [(&str, &str); 2] = [("validation_list.txt", "val"), ("testing_list.txt", "test")];

/// `None` if `root` has neither layout.
pub(in crate::find) fn open_speech(place: &Folder, root: &MediaTree) -> Option<Result<Opened>> {
    if root.medium != Medium::Sounds {
        return None;
    }
    let has_list = |folder: &&MediaTree| {
        LISTS.iter().any(|(list, _)| folder.others.iter().any(|it| **it == *Path::new(list)))
    };
    if let Some(home) = std::iter::successors(Some(root), |it| wrapped(it)).find(has_list) {
        return Some(speech_commands(place, home));
    }
    let chapters = Vec::from_iter(root.all().into_iter().filter(|it| !it.files.is_empty()));
    chapters.iter().any(|it| transcript_of(it).is_some()).then(|| librispeech(place, &chapters))
}

fn transcript_of(chapter: &MediaTree) -> Option<PathBuf> {
    chapter
        .others
        .iter()
        .find(|it| it.to_string_lossy().ends_with(".trans.txt"))
        .map(|it| chapter.path.join(it))
}

fn text_of(place: &Folder, path: &Path) -> Result<String> {
    whole_text(&place.fs.open(path)?, encoding_rs::UTF_8).at(path)
}

fn opened(
    place: &Folder,
    paths: Paths,
    others: impl IntoIterator<Item = Entry>,
    provenance: Provenance,
) -> Result<Opened> {
    let audio = files::entry(&place.fs, &place.path, Medium::Sounds.field(), paths)?;
    let plan = Plan::from_entries(
        &Vec::from_iter([audio].into_iter().chain(others)),
        place.options.budget,
    )?;
    Ok(Opened { plan, provenance: Provenance { files: vec![place.path.clone()], ..provenance } })
}

/// `SPLIT/SPEAKER/CHAPTER/ID.flac`, with a line `ID TEXT` for each in the chapter's transcript.
fn librispeech(place: &Folder, chapters: &[&MediaTree]) -> Result<Opened> {
    let split_of = |chapter: &MediaTree| {
        let folder = chapter.path.ancestors().nth(2).filter(|it| it.starts_with(&place.path))?;
        Some(folder.file_name()?.to_string_lossy().into_owned())
    };
    let splits = Vec::from_iter(BTreeSet::from_iter(chapters.iter().filter_map(|it| split_of(it))));
    // `train` means `train-clean-100` where that is the only one of its kind.
    let asked = place.options.split.as_deref();
    let kind = match asked.unwrap_or(TRAIN) {
        "val" | "valid" | "validation" => "dev",
        other => other,
    };
    let of_kind = Vec::from_iter(
        splits.iter().filter(|it| it.strip_prefix(kind).is_some_and(|rest| rest.starts_with('-'))),
    );
    let asked = if let [only] = of_kind[..] { Some(only.as_str()) } else { asked };
    let split = choose_split(asked, &splits, splits.is_empty())?;
    let chapters = Vec::from_iter(chapters.iter().copied().filter(|it| split_of(it) == split));

    let mut paths = Paths::default();
    let mut lines = Vec::new();
    let threads = Threads::network_if(is_url(&place.path));
    for (chapter, own) in
        chapters.iter().zip(map_each(threads, &chapters, |it| transcribe(place, it)))
    {
        lines.extend(own?);
        paths.extend(&chapter.path, chapter.files.iter().cloned());
    }
    let ids = || lines.iter().map(|(id, _)| id);
    let fields = Tensors::new()
        .with_texts(TEXT, lines.iter().map(|(_, text)| text))
        .with_texts("speaker", ids().map(|id| id.split('-').next().unwrap_or(id)))
        .with_texts("id", ids());
    fields.check()?;
    opened(place, paths, fields.entries(), Provenance { splits, split, ..Provenance::default() })
}

/// The id and the text of each recording of a chapter.
fn transcribe(place: &Folder, chapter: &MediaTree) -> Result<Vec<(String, String)>> {
    let lacking = || {
        error!(
            Mismatch,
            "expected a .trans.txt file beside these recordings, as the other folders have"
        )
        .at(&*chapter.path)
    };
    let path = transcript_of(chapter).ok_or_else(lacking)?;
    let transcript = text_of(place, &path)?;
    let lines = transcript.lines().map(str::trim).filter(|line| !line.is_empty());
    let mut texts = BTreeMap::from_iter(
        lines.map(|line| line.split_once(char::is_whitespace).unwrap_or((line, ""))),
    );
    let mut found = Vec::new();
    for file in &chapter.files {
        let id = Path::new(file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let lacking = || {
            error!(
                Mismatch,
                "found no line for {file:?}, or its line serves another file too; expected one file for each line"
            )
        };
        let text = texts.remove(&*id).ok_or_else(lacking).at(&*path)?;
        found.push((id, text.trim().to_owned()));
    }
    match texts.keys().next() {
        Some(id) => {
            Err(error!(Mismatch, "found no recording for the line {id:?}; download the rest")
                .at(&*path))
        }
        None => Ok(found),
    }
}

/// `WORD/CLIP.wav`, where lists name the clips that are not for training.
fn speech_commands(place: &Folder, home: &MediaTree) -> Result<Opened> {
    let mut listed = HashMap::new();
    let mut splits = vec![TRAIN.to_owned()];
    for (list, split) in
        LISTS.into_iter().filter(|(list, _)| home.others.iter().any(|it| **it == *Path::new(list)))
    {
        let text = text_of(place, &home.path.join(list))?;
        listed.extend(
            text.lines().map(|line| (home.path.join(line.trim().replace('\\', "/")), split)),
        );
        splits.push(split.to_owned());
    }
    let split = choose_split(place.options.split.as_deref(), &splits, false)?;
    let (noises, words): (Vec<_>, Vec<_>) =
        home.folders.iter().partition(|it| it.name().starts_with('_'));
    let mut paths = Paths::default();
    let mut runs = Vec::new();
    for word in &words {
        let is_chosen = |name: &&Box<_>| {
            Some(listed.get(&word.path.join(&***name)).copied().unwrap_or(TRAIN))
                == split.as_deref()
        };
        let before = paths.len();
        paths.extend(&word.path, word.files.iter().filter(is_chosen).cloned());
        runs.push((word.name(), paths.len() - before));
    }
    let classes = Vec::from_iter(words.iter().map(|it| it.name()));
    let notes = noises
        .iter()
        .map(|it| format!("left out the folder {}, which holds no word", it.name()))
        .collect();
    opened(
        place,
        paths,
        [label_entry(runs.into_iter(), &classes)?],
        Provenance { splits, split, notes, ..Provenance::default() },
    )
}
