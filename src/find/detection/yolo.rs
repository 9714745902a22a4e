//! YOLO's format: a text file for each image, beside it or in a `labels` folder that mirrors `images`. Each
//! line has a class, and a box or an outline in shares of the image's sides.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::Annotation;
use super::yolo_names::YoloDescription;
use crate::boxes;
use crate::error::{At, Result, ensure, error, list};
use crate::find::folder::Folder;
use crate::find::media::MediaTree;
use crate::find::names::{FileName, is_among};
use crate::find::opened::{Opened, Provenance};
use crate::find::splits::{choose_split, in_order, take_split};
use crate::format::files::{MAX_FILE, Paths};
use crate::format::picture::Frame;
use crate::format::text::whole_text;
use crate::storage::{FileSystem, is_url};
use crate::sync::{Threads, map_each};

/// How many text files are looked at to tell boxes from captions.
const EVIDENCE: usize = 64;

struct Labelled {
    image: PathBuf,
    /// An image with no file of labels has no boxes.
    labels: Option<PathBuf>,
    split: Option<&'static str>,
}

pub(super) fn text(fs: &FileSystem, path: &Path) -> Result<String> {
    whole_text(&fs.open(path)?, encoding_rs::UTF_8)
}

/// The images in a `tree`, with their boxes, if they have YOLO's labels.
pub(in crate::find) fn open(place: &Folder, tree: &MediaTree) -> Result<Option<Opened>> {
    let Folder { fs, path: root, options, .. } = place;
    let is_text =
        |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("txt"));
    let mut texts: HashSet<_> = tree.other_paths(tree).filter(is_text).collect();
    if texts.is_empty() {
        return Ok(None);
    }
    let mut all = Vec::from_iter(tree.sample_paths().map(|image| {
        let below = image.strip_prefix(root).unwrap_or(&image);
        let labels = label_paths(root, below).find_map(|path| texts.take(&path));
        Labelled { labels, split: split_of(below.parent().unwrap_or(below)), image }
    }));
    let first_lines = all
        .iter()
        .flat_map(|it| &it.labels)
        .take(EVIDENCE)
        .filter_map(|path| text(fs, path).ok()?.trim().lines().next().map(is_row));
    let (rows, others): (Vec<bool>, _) = first_lines.partition(|&it| it);
    if rows.len() <= others.len() {
        return Ok(None);
    }

    // Images in a folder that has no labels at all, such as plots, are no part of it.
    let folders: HashSet<_> = all
        .iter()
        .filter(|it| it.labels.is_some())
        .filter_map(|it| it.image.parent().map(Path::to_owned))
        .collect();
    let count = all.len();
    let has_own_labels =
        |it: &Labelled| it.image.parent().is_some_and(|folder| folders.contains(folder));
    let labelled_splits: HashSet<_> =
        all.iter().filter(|it| has_own_labels(it)).map(|it| it.split).collect();
    all.retain(|it| {
        has_own_labels(it) || it.split.is_some() && !labelled_splits.contains(&it.split)
    });
    let mut notes =
        Vec::from_iter((all.len() < count).then(|| {
            format!("left out {} images in folders that have no labels", count - all.len())
        }));

    let mut texts = Vec::from_iter(texts);
    texts.sort();
    if all.iter().all(|it| it.split.is_none()) {
        split_by_lists(fs, &texts, &mut all)?;
    }
    let splits = in_order(all.iter().filter_map(|it| it.split.map(str::to_owned)));
    let split =
        choose_split(options.split.as_deref(), &splits, all.iter().any(|it| it.split.is_none()))?;
    let unsplit = all.iter().filter(|it| it.split.is_none() && split.is_some()).count();
    notes.extend((unsplit > 0).then(|| format!("left out {unsplit} images that are in no split")));
    all.retain(|it| it.split == split.as_deref());
    check_no_orphans(fs, &texts, &all)?;

    let description = YoloDescription::find(place, tree)?;
    let read = map_each(if is_url(root) { Threads::Network } else { Threads::Cores }, &all, |it| {
        annotations(fs, it, &description)
    });
    let mut paths = Paths::default();
    let mut annotations = Vec::new();
    for (number, (Labelled { image, .. }, own)) in all.iter().zip(read).enumerate() {
        annotations.extend(own?.into_iter().map(|it| Annotation { image: number, ..it }));
        paths.extend(image.parent().unwrap_or(root), image.file_name().map(Into::into));
    }
    let mut plan = super::plan(fs, root, paths, annotations, &description.names, options.budget)?;
    if all.iter().all(|it| it.labels.is_none()) {
        notes.push("this split has no files of labels, and so no boxes".to_owned());
        plan = plan.select(&[super::IMAGE])?;
    }
    Ok(Some(Opened {
        plan,
        provenance: Provenance {
            splits,
            split,
            notes,
            files: vec![root.clone()],
            ..Provenance::default()
        },
    }))
}

fn split_of(path: &Path) -> Option<&'static str> {
    path.iter().find_map(|name| Some(take_split(&name.to_string_lossy())?.0))
}

/// Where the labels of an image `below` the `root` may be.
fn label_paths(root: &Path, below: &Path) -> impl Iterator<Item = PathBuf> {
    let beside = below.with_extension("txt");
    let mut names = Vec::from_iter(&beside);
    let images = names
        .iter()
        .rposition(|name| name.to_str().is_some_and(|it| is_among("images jpegimages", it)));
    let mirrored = images.map(|at| {
        names[at] = "labels".as_ref();
        root.join(PathBuf::from_iter(names))
    });
    mirrored.into_iter().chain([root.join(beside)])
}

/// Gives images the split of a list, such as `train.txt`, that names them.
fn split_by_lists(fs: &FileSystem, texts: &[PathBuf], all: &mut [Labelled]) -> Result<()> {
    let mut splits = HashMap::new();
    for path in texts {
        let Some((split, _)) = take_split(&FileName::of(path).stem) else { continue };
        for line in text(fs, path).at(&**path)?.lines() {
            let name = line.trim().rsplit(['/', '\\']).next().unwrap_or_default().to_owned();
            splits.entry(name).or_insert(split);
        }
    }
    for Labelled { image, split, .. } in all {
        *split = [image.file_name(), image.file_stem()]
            .into_iter()
            .find_map(|name| splits.get(name?.to_str()?).copied());
    }
    Ok(())
}

/// Fails if one of the `texts` that no image has is among the labels of `all`, and has boxes.
fn check_no_orphans(fs: &FileSystem, texts: &[PathBuf], all: &[Labelled]) -> Result<()> {
    let folders: HashSet<_> = all.iter().filter_map(|it| it.labels.as_ref()?.parent()).collect();
    let has_boxes = |path: &&PathBuf| {
        text(fs, path).is_ok_and(|text| text.trim().lines().next().is_some_and(is_row))
    };
    let mut orphans = texts
        .iter()
        .filter(|path| path.parent().is_some_and(|it| folders.contains(it)))
        .filter(has_boxes)
        .peekable();
    ensure!(
        orphans.peek().is_none(),
        Corrupt,
        "there is no image for the labels in {}; add it, or remove them",
        list(orphans.map(|it| it.display()))
    );
    Ok(())
}

/// The class and the numbers of a line.
fn row(line: &str) -> Option<(i64, Vec<f64>)> {
    let mut numbers = line
        .split([' ', '\t', ','])
        .filter(|it| !it.is_empty())
        .map(|it| it.parse::<f64>().ok().filter(|it| it.is_finite()));
    let class =
        numbers.next()?.filter(|class| class.fract() == 0.0 && (0.0..1e9).contains(class))?;
    Some((class as i64, numbers.collect::<Option<_>>()?))
}

fn is_row(line: &str) -> bool {
    row(line).is_some_and(|(_, numbers)| {
        numbers.get(..4).is_some_and(|first| first.iter().all(|it| it.abs() < 2.0))
    })
}

fn annotations(
    fs: &FileSystem,
    Labelled { image, labels, .. }: &Labelled,
    description: &YoloDescription,
) -> Result<Vec<Annotation>> {
    let Some(path) = labels else { return Ok(Vec::new()) };
    let text = text(fs, path).at(&**path)?;
    if text.trim().is_empty() {
        return Ok(Vec::new());
    }
    let size = upright_size(fs, image).at(&**image)?;
    let annotation = |line: &str| {
        let unknown = || {
            error!(
                Corrupt,
                "found {:?}, expected a class and then the x, y, width and height of a box, or the points of an outline",
                line.chars().take(60).collect::<String>()
            )
        };
        let (label, numbers) = row(line).ok_or_else(unknown)?;
        let count = description.names.len();
        ensure!(
            count == 0 || (label as usize) < count,
            Corrupt,
            "found the class {label}, but there are names for {count}, from 0"
        );
        let [x1, y1, x2, y2] = match numbers[..] {
            [x, y, width, height, ref more @ ..]
                if more.is_empty() || description.has_keypoints =>
            {
                [x - width / 2.0, y - height / 2.0, x + width / 2.0, y + height / 2.0]
            }
            _ if numbers.len() >= 6 && numbers.len() % 2 == 0 => {
                let points = numbers.as_chunks().0.iter();
                points
                    .fold([f64::MAX, f64::MAX, f64::MIN, f64::MIN], |[x1, y1, x2, y2], &[x, y]| {
                        [x1.min(x), y1.min(y), x2.max(x), y2.max(y)]
                    })
            }
            _ => return Err(unknown()),
        };
        let [height, width] = size.map(|side| side as f64);
        let corners = boxes::inside(
            [x1 * width, y1 * height, x2 * width, y2 * height].map(|it| it as f32),
            size,
        )?;
        Ok(Annotation { image: 0, corners, label })
    };
    let lines = text
        .lines()
        .flat_map(|line| line.split('\r'))
        .zip(1..)
        .filter(|(line, _)| !line.trim().is_empty());
    lines
        .map(|(line, number)| {
            annotation(line.trim())
                .map_err(|it| it.within(format_args!("line {number}")).at(&**path))
        })
        .collect()
}

fn upright_size(fs: &FileSystem, image: &Path) -> Result<[usize; 2]> {
    let file = fs.open(image)?;
    // A thumbnail or a colour profile may come before the size.
    for len in [4 << 10, 256 << 10, file.len()?.min(MAX_FILE) as usize] {
        if let Some(frame) = Frame::of_file(&file.read_up_to(0, len)?) {
            return Ok(frame.upright_size());
        }
    }
    Err(error!(
        Corrupt,
        "expected a JPEG, PNG, WebP or BMP image, whose size its boxes are shares of; replace it, or remove it with its labels"
    ))
}
