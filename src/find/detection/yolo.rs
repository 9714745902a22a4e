//! YOLO's format: a text file for each image, beside it or in a `labels` folder that mirrors `images`. Each
//! line has a class, and a box or an outline in shares of the image's sides.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::yolo_names::YoloDescription;
use super::yolo_splits::{SplitFinder, split_of};
use super::{Annotation, threads_for, upright_size};
use crate::boxes;
use crate::error::{At, Result, ensure, error, list};
use crate::find::folder::Folder;
use crate::find::media::MediaTree;
use crate::find::names::is_among;
use crate::find::opened::{Opened, Provenance};
use crate::find::splits::{choose_split, in_order};
use crate::format::files::Paths;
use crate::format::text::whole_text;
use crate::storage::FileSystem;
use crate::sync::map_each;

/// How many text files are looked at to tell boxes from captions.
const EVIDENCE: usize = 64;

struct Labelled {
    image: PathBuf,
    /// An image with no file of labels has no boxes.
    labels: Option<PathBuf>,
    /// The split that its folders name.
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
        let labels = label_paths(root, below).find(|path| texts.contains(path));
        Labelled { labels, split: split_of(below.parent().unwrap_or(below)), image }
    }));
    all.iter().flat_map(|it| &it.labels).for_each(|path| _ = texts.remove(path));
    let first_lines = (all.iter().flat_map(|it| &it.labels).take(EVIDENCE))
        .filter_map(|path| text(fs, path).ok()?.trim().lines().next().map(str::to_owned));
    let (rows, others): (Vec<_>, Vec<_>) = first_lines.partition(|line| is_row(line));
    if rows.len() <= others.len() {
        return Ok(None);
    }
    let description = YoloDescription::find(place, tree)?;
    if description.has_keypoints.is_none() {
        check_not_poses(&rows).at(&**root)?;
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
    let images = all.iter().map(|it| it.image.as_path()).collect();
    let members = SplitFinder { fs, root, images, texts: &texts }.find(&description.splits)?;
    let in_any: HashSet<_> = members.values().flatten().collect();
    let unsplit = all.len() - in_any.len();
    let splits = in_order(members.keys().map(|&it| it.to_owned()));
    let split = choose_split(options.split.as_deref(), &splits, unsplit > 0)?;
    if let Some(own) = split.as_deref().and_then(|split| members.get(split)) {
        notes.extend(
            (unsplit > 0).then(|| format!("left out {unsplit} images that are in no split")),
        );
        if members.values().map(|it| it.len()).sum::<usize>() > in_any.len() {
            notes.push("the dataset puts some images in more than one split".to_owned());
        }
        let mut numbers = 0..;
        all.retain(|_| numbers.next().is_some_and(|number| own.contains(&number)));
    }
    notes.extend(check_few_orphans(fs, &texts, &all)?);

    let read = map_each(threads_for(root), &all, |it| annotations(fs, it, &description));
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

/// Outlines differ in length, apart from the four corners of turned boxes. Poses do not.
fn check_not_poses(lines: &[String]) -> Result<()> {
    let rows = Vec::from_iter(lines.iter().filter_map(|line| Some(row(line)?.1)));
    let lens: HashSet<_> = rows.iter().map(Vec::len).collect();
    let is_box = |numbers: &&Vec<f64>| match numbers[..] {
        // Its diagonals halve each other, or nearly so where it is drawn by hand.
        [x1, y1, x2, y2, x3, y3, x4, y4] => {
            let diagonals = (x3 - x1).hypot(y3 - y1) + (x4 - x2).hypot(y4 - y2);
            (x1 + x3 - x2 - x4).hypot(y1 + y3 - y2 - y4) <= diagonals / 4.0
        }
        _ => numbers.len() <= 5,
    };
    ensure!(
        lines.len() < 4 || lens.len() > 1 || 2 * rows.iter().filter(is_box).count() > rows.len(),
        Ambiguous,
        "the labels may be boxes with key points, or outlines; write `kpt_shape: [..]` or `task: segment` in data.yaml"
    );
    Ok(())
}

/// Looks for boxes among the `texts` that no image has. COCO128 has two such files, but many are
/// a sign that images are lost. Gives a note of the few.
fn check_few_orphans(
    fs: &FileSystem,
    texts: &[PathBuf],
    all: &[Labelled],
) -> Result<Option<String>> {
    let folders: HashSet<_> = all.iter().filter_map(|it| it.labels.as_ref()?.parent()).collect();
    let has_boxes = |path: &&PathBuf| {
        text(fs, path).is_ok_and(|text| text.trim().lines().next().is_some_and(is_row))
    };
    let beside = texts.iter().filter(|path| path.parent().is_some_and(|it| folders.contains(it)));
    let orphans = Vec::from_iter(beside.filter(has_boxes));
    let problem = format!(
        "there is no image for the labels in {}",
        list(orphans.iter().map(|it| it.display()))
    );
    ensure!(50 * orphans.len() <= all.len(), Corrupt, "{problem}; add it, or remove them");
    Ok(Some(problem).filter(|_| !orphans.is_empty()))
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
    let size = upright_size(fs, image).and_then(|it| it.ok_or_else(no_image)).at(&**image)?;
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
                if more.is_empty() || description.has_keypoints == Some(true) =>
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

fn no_image() -> crate::Error {
    error!(
        Corrupt,
        "expected a JPEG, PNG, WebP or BMP image, whose size its boxes are shares of; replace it, or remove it with its labels"
    )
}

/// Whether a file is the YAML of a YOLO dataset, which its tools are given in place of the folder.
pub(in crate::find) fn is_description(fs: &FileSystem, path: &Path) -> bool {
    let is_yaml =
        path.extension().and_then(|it| it.to_str()).is_some_and(|it| is_among("yaml yml", it));
    is_yaml && text(fs, path).is_ok_and(|yaml| YoloDescription::is_in(&yaml))
}
