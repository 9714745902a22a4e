//! COCO's format: one JSON object for each split, with lists of images, annotations and categories.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use super::{Annotation, threads_for, upright_size};
use crate::boxes;
use crate::element::{Samples, Values};
use crate::error::{At, Result, ensure, error, list};
use crate::field::{DType, Field};
use crate::find::folder::Folder;
use crate::find::names::{FileName, is_among};
use crate::find::opened::{Opened, Provenance};
use crate::find::options::Options;
use crate::find::splits::{choose_split, in_order, take_split};
use crate::format::files::Paths;
use crate::format::text::record_lists;
use crate::format::unpacked;
use crate::load;
use crate::storage::{self, FileSystem};
use crate::sync::map_each;
use crate::tensors::Tensors;
use crate::view::Plan;

/// A folder with more JSON files than this has one for each image.
const MOST_FILES: usize = 32;

/// How many folders are tried for the images, with how many of their names.
const MOST_FOLDERS: usize = 100;
const NAMES_TRIED: usize = 4;

/// Most of a large file is outlines, which are not among these.
const COLUMNS: &[&str] =
    &["id", "name", "file_name", "height", "width", "image_id", "category_id", "bbox", "iscrowd"];

/// What reading the JSON may take.
const BUDGET: u64 = 64 << 20;

/// The files of annotations of the dataset in `folder`, each with its split.
fn files_in(folder: &Folder) -> Vec<(Option<String>, PathBuf)> {
    let is_near = |below: &&Folder| {
        is_among("annotation annotations", &below.name()) || take_split(&below.name()).is_some()
    };
    let mut files = Vec::new();
    for place in
        std::iter::once(folder).chain(folder.folders().iter().filter(is_near).take(MOST_FILES))
    {
        let names = place.listing().into_iter().flat_map(|listing| &listing.files);
        let is_json = |name: &&std::ffi::OsString| name.as_encoded_bytes().ends_with(b".json");
        let own = Vec::from_iter(
            names.filter(is_json).take(MOST_FILES + 1).map(|name| place.path.join(name)),
        );
        if own.len() <= MOST_FILES {
            files.extend(own);
        }
    }
    let is_named = |path: &PathBuf| FileName::of(path).stem.starts_with("instances");
    if files.iter().any(is_named) {
        files.retain(is_named);
    }
    files.retain(|path| starts_like_coco(&folder.fs, path));
    let split = |path: &Path| {
        take_split(&path.strip_prefix(&folder.path).ok()?.to_string_lossy())
            .map(|(split, _)| split.to_owned())
    };
    files.into_iter().map(|path| (split(&path), path)).collect()
}

/// Whether the first bytes are an object with one of COCO's lists.
fn starts_like_coco(fs: &FileSystem, path: &Path) -> bool {
    let Ok(mut head) = fs.open(path).and_then(unpacked).and_then(|it| it.read_up_to(0, 1 << 16))
    else {
        return false;
    };
    head.retain(|byte| byte.is_ascii_graphic());
    let has =
        |key: &str| memchr::memmem::find(&head, format!("\"{key}\":[{{").as_bytes()).is_some();
    head.starts_with(b"{") && ["images", "annotations", "categories"].into_iter().any(has)
}

/// The dataset in a `folder`, or in the one folder that wraps it, if it has COCO's annotations.
pub(in crate::find) fn open_folder(folder: &Folder) -> Result<Option<Opened>> {
    let files = files_in(folder);
    if files.is_empty() {
        let [only] = folder.folders() else { return Ok(None) };
        return if files_in(only).is_empty() { Ok(None) } else { open_folder(only) };
    }
    let splits = in_order(files.iter().filter_map(|(split, _)| split.clone()));
    // A test set has images, and no annotations.
    let Ok(split) = choose_split(
        folder.options.split.as_deref(),
        &splits,
        files.iter().any(|it| it.0.is_none()),
    ) else {
        return Ok(None);
    };
    let mut found = Vec::new();
    for (_, path) in files.iter().filter(|it| it.0 == split) {
        found.extend(CocoLists::open(&folder.fs, path).at(&**path)?);
    }
    let paths = list(found.iter().map(|it| it.path.display()));
    ensure!(
        found.len() < 2,
        Ambiguous,
        "found the annotations {paths}; open the one you want by its path"
    );
    let Some(lists) = found.pop() else { return Ok(None) };
    let opened = lists.read(folder, &files).at(&*lists.path)?;
    Ok(Some(Opened { provenance: Provenance { splits, split, ..opened.provenance }, ..opened }))
}

/// The dataset of one file, if that has COCO's annotations.
pub(in crate::find) fn open_file(
    fs: &FileSystem,
    path: &Path,
    options: &Options,
) -> Result<Option<Opened>> {
    if FileName::of(path).extension != "json" || !starts_like_coco(fs, path) {
        return Ok(None);
    }
    let Some(lists) = CocoLists::open(fs, path)? else { return Ok(None) };
    let absolute = std::path::absolute(path)
        .ok()
        .filter(|_| !storage::is_url(path) && !fs.is_in_archive(path));
    let path = absolute.as_deref().unwrap_or(path);
    let home = Folder::new(fs, options, storage::folder_of(path).to_owned());
    let is_below_root =
        is_among("annotation annotations", &home.name()) || take_split(&home.name()).is_some();
    let root = storage::parent(&home.path)
        .filter(|_| is_below_root)
        .map(|parent| home.at(parent))
        .unwrap_or(home);
    let files = files_in(&root);
    let split = files.iter().find(|it| it.1 == path).and_then(|it| it.0.clone());
    let splits = Vec::from_iter(split.clone());
    choose_split(options.split.as_deref(), &splits, split.is_none())?;
    let opened = CocoLists { path: path.to_owned(), ..lists }.read(&root, &files)?;
    Ok(Some(Opened { provenance: Provenance { splits, split, ..opened.provenance }, ..opened }))
}

/// What an image or a category is known by.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Id {
    Number(i64),
    Text(Box<str>),
}

impl Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

/// The three lists of one file. It may have no annotations at all.
struct CocoLists {
    path: PathBuf,
    images: Plan,
    categories: Plan,
    annotations: Option<Plan>,
}

fn tables<const N: usize>(
    fs: &FileSystem,
    path: &Path,
    keys: [&str; N],
) -> Result<Vec<Option<Plan>>> {
    let table = |header| {
        Plan::from_entries(
            &Vec::from_iter(Tensors::from_header(header, Some(path))?.entries()),
            BUDGET,
        )
    };
    let headers = record_lists(&unpacked(fs.open(path)?)?, keys, COLUMNS, BUDGET)?;
    headers.into_iter().map(|header| header.map(table).transpose()).collect()
}

impl CocoLists {
    /// `None` for captions, and for any other JSON.
    fn open(fs: &FileSystem, path: &Path) -> Result<Option<Self>> {
        let tables = <[_; 3]>::try_from(tables(fs, path, ["images", "categories", "annotations"])?);
        let Ok([Some(images), Some(categories), annotations]) = tables else { return Ok(None) };
        let has_boxes = annotations.as_ref().is_none_or(|table| table.position("bbox").is_ok());
        let path = path.to_owned();
        Ok((has_boxes && images.position("file_name").is_ok()).then_some(Self {
            path,
            images,
            categories,
            annotations,
        }))
    }

    /// `files` are those of all the splits under `root`.
    fn read(&self, root: &Folder, files: &[(Option<String>, PathBuf)]) -> Result<Opened> {
        let own = categories(&self.categories)?;
        let classes = self.classes(&root.fs, &own, files)?;
        let places: HashMap<&String, i64> = classes.iter().zip(0..).collect();
        let labels = own.iter().map(|(id, name)| (id.clone(), places[name])).collect();

        let name = |(row, name): (usize, Option<String>)| {
            let name = name.unwrap_or_default().replace('\\', "/");
            let is_below = !name.is_empty()
                && !name.starts_with('/')
                && !name.contains(':')
                && name.split('/').all(|part| part != "..");
            ensure!(
                is_below,
                Corrupt,
                "image {} has the file_name {name:?}; expected a path below the dataset's folder",
                row + 1
            );
            Ok(name)
        };
        let names = load::texts(&self.images, self.images.position("file_name")?)?;
        let names = names.into_iter().enumerate().map(name).collect::<Result<Vec<_>>>()?;
        let folder = self.folder_of_images(root, &names)?;

        let mut provenance =
            Provenance { files: vec![self.path.clone(), folder.clone()], ..Provenance::default() };
        let annotations = self.annotations(&names, &labels, &mut provenance.notes)?;
        self.check_sizes(&root.fs, &folder, &names)?;
        let id_of = |class: &String| {
            own.iter().find(|it| it.1 == class).map_or("null".to_owned(), |it| it.0.to_string())
        };
        provenance.metadata.insert(
            "category_ids".to_owned(),
            format!("[{}]", Vec::from_iter(classes.iter().map(id_of)).join(", ")),
        );

        let mut paths = Paths::default();
        paths.extend(&folder, names.iter().map(|name| std::ffi::OsStr::new(name).into()));
        Ok(Opened {
            plan: super::plan(
                &root.fs,
                &folder,
                paths,
                annotations,
                &classes,
                root.options.budget,
            )?,
            provenance,
        })
    }

    /// The names of the categories of all splits: those of the training split by their ids, and then any others.
    fn classes(
        &self,
        fs: &FileSystem,
        own: &BTreeMap<Id, String>,
        files: &[(Option<String>, PathBuf)],
    ) -> Result<Vec<String>> {
        let mut all = Vec::new();
        for split in in_order(files.iter().filter_map(|it| it.0.clone())) {
            let mut paths = files.iter().filter(|it| it.0.as_ref() == Some(&split)).map(|it| &it.1);
            if paths.clone().any(|path| *path == self.path) {
                all.extend(own.values().cloned());
            } else if let Some(path) = paths.next() {
                let read = || {
                    tables(fs, path, ["categories"])?.remove(0).as_ref().map(categories).transpose()
                };
                all.extend(read().at(&**path)?.into_iter().flat_map(BTreeMap::into_values));
            }
        }
        let mut seen = foldhash::HashSet::default();
        Ok(all
            .into_iter()
            .chain(own.values().cloned())
            .filter(|name| seen.insert(name.clone()))
            .collect())
    }

    /// The folder that has most of some of the `names`. Of equals, it is the one that is named as the file is.
    fn folder_of_images(&self, root: &Folder, names: &[String]) -> Result<PathBuf> {
        let near = || root.folders().iter().take(MOST_FOLDERS);
        let is_wrapper = |it: &&Folder| {
            is_among("data image images img imgs", &it.name()) || self.path.starts_with(&it.path)
        };
        let folders = std::iter::once(root)
            .chain(near())
            .chain(near().filter(is_wrapper).flat_map(Folder::folders).take(MOST_FOLDERS));
        let tried = || names.iter().step_by(names.len().div_ceil(NAMES_TRIED).max(1));
        let split_of = |path: &Path| {
            take_split(&path.strip_prefix(&root.path).ok()?.to_string_lossy()).map(|it| it.0)
        };
        let rank = |folder: &Folder| {
            let present = tried()
                .filter(|name| matches!(root.fs.stat(&folder.path.join(name)), Ok(Some(_))))
                .count();
            let is_named = FileName::of(&self.path).stem.contains(&folder.name());
            (present > 0, split_of(&folder.path) == split_of(&self.path), present, is_named)
        };
        let ranked = Vec::from_iter(folders.map(|folder| (rank(folder), &folder.path)));
        let best = ranked.iter().map(|it| it.0).max().filter(|rank| rank.0);
        match &Vec::from_iter(ranked.iter().filter(|it| Some(it.0) == best).map(|it| it.1))[..] {
            [only] => Ok((*only).clone()),
            [] => Err(error!(NotData, "these are COCO annotations, but their images, such as {:?}, are in no folder near {}", names[0], root.path.display())
                .hint("`Dataset::options().config(\"annotations\")` opens the annotations as a table")),
            several => Err(error!(Ambiguous, "its images may be those in {}; keep only one of these folders", list(several.iter().map(|it| it.display())))),
        }
    }

    /// Boxes are in pixels, so they lie elsewhere on a file that has been resized or is turned by its EXIF data.
    fn check_sizes(&self, fs: &FileSystem, folder: &Path, names: &[String]) -> Result<()> {
        if self.annotations.is_none() {
            return Ok(());
        }
        let mut declared = Vec::new();
        each_row(&self.images, [], ["height", "width"], |row, [], size| {
            if let [&[height], &[width]] = size
                && height.min(width) >= 1.0
            {
                declared.push((&names[row], [height as usize, width as usize]));
            }
            Ok(())
        })?;
        let check = |&(name, [height, width]): &(&String, [usize; 2])| {
            // A file that cannot be read fails its own batch.
            match upright_size(fs, &folder.join(name)) {
                Ok(Some([high, wide])) if [high, wide] != [height, width] => Err(error!(
                    Mismatch,
                    "the boxes of {name:?} are for an image {width} wide and {height} high, but it is \
                     {wide} wide and {high} high; use the original file or, if the sides are swapped, \
                     remove its EXIF orientation"
                )),
                _ => Ok(()),
            }
        };
        map_each(threads_for(folder), &declared, check).into_iter().collect()
    }

    fn annotations(
        &self,
        names: &[String],
        labels: &HashMap<Id, i64>,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Annotation>> {
        let Some(table) = &self.annotations else { return Ok(Vec::new()) };
        let mut images = HashMap::default();
        each_row(&self.images, ["id"], ["height", "width"], |row, [id], size| {
            // Without a size, a box is checked only when it follows its image.
            let size = size.map(|side| {
                side.first()
                    .filter(|&&side| side >= 1.0)
                    .map_or(u32::MAX as usize, |&side| side as usize)
            });
            ensure!(
                images.insert(id.clone(), (row, size)).is_none(),
                Corrupt,
                "two images have the id {id}; make them differ"
            );
            Ok(())
        })?;

        let spelled = table.position("iscrowd").ok().filter(|&at| table.fields()[at].is_text());
        let spelled = spelled.map(|at| load::texts(table, at)).transpose()?.unwrap_or_default();
        let says_crowd =
            |row: usize| matches!(spelled.get(row), Some(Some(it)) if is_among("1 true", it));
        let mut all = Vec::with_capacity(table.len());
        each_row(
            table,
            ["image_id", "category_id"],
            ["bbox", "iscrowd", "id"],
            |row, [image, category], [bbox, is_crowd, id]| {
                let mut add = || {
                    let &(image, size) = images.get(image).ok_or_else(|| {
                        error!(
                            Corrupt,
                            "no image has the id {image}; add it, or remove the annotation"
                        )
                    })?;
                    let &label = labels
                        .get(category)
                        .ok_or_else(|| error!(Corrupt, "no category has the id {category}"))?;
                    if is_crowd != [1.0] && !says_crowd(row) {
                        let bbox = bbox.try_into().map_err(|_| {
                            error!(
                                Corrupt,
                                "found the bbox {bbox:?}, expected x, y, width and height"
                            )
                        })?;
                        let corners = boxes::inside(boxes::of_sized(bbox), size)
                            .map_err(|error| error.within(&names[image]))?;
                        all.push(Annotation { image, corners, label });
                    }
                    Ok(())
                };
                add().map_err(|error: crate::Error| match id {
                    [id] => error.within(format_args!("the annotation with the id {id}")),
                    _ => error.within(format_args!("annotation {}", row + 1)),
                })
            },
        )?;
        if all.len() < table.len() {
            notes.push(format!(
                "left out {} regions that are marked as crowds",
                table.len() - all.len()
            ));
        }
        Ok(all)
    }
}

fn categories(table: &Plan) -> Result<BTreeMap<Id, String>> {
    let names = load::texts(table, table.position("name")?)?;
    let mut all = BTreeMap::new();
    each_row(table, ["id"], [], |row, [id], []| {
        let name = names[row].clone().unwrap_or_else(|| id.to_string());
        ensure!(
            all.insert(id.clone(), name).is_none(),
            Corrupt,
            "two categories have the id {id}; make them differ"
        );
        Ok(())
    })?;
    // ImageNet has two cranes, and Roboflow may name a parent category like a real one.
    let mut seen = foldhash::HashSet::default();
    for (id, name) in all.iter_mut().filter(|(_, name)| !seen.insert((*name).clone())) {
        *name = format!("{name} ({id})");
    }
    Ok(all)
}

/// Hands `each` the number of every row of a `table`, its `ids`, and its `numbers`, which are none where
/// a column is absent, missing or text.
fn each_row<const I: usize, const N: usize>(
    table: &Plan,
    ids: [&str; I],
    numbers: [&str; N],
    mut each: impl FnMut(usize, [&Id; I], [&[f64]; N]) -> Result<()>,
) -> Result<()> {
    let is_numbers =
        |name: &&str| table.position(name).is_ok_and(|at| !table.fields()[at].is_text());
    let present = Vec::from_iter(numbers.into_iter().filter(is_numbers));
    if ids.is_empty() && present.is_empty() {
        return Ok(());
    }
    let mut plan = table.select(&[&ids[..], &present].concat())?;
    plan = ids
        .into_iter()
        .filter(is_numbers)
        .try_fold(plan, |plan, name| plan.cast(name, DType::I64))?;
    plan = present.iter().try_fold(plan, |plan, name| plan.cast(name, DType::F64))?;
    let places = numbers.map(|name| present.iter().position(|it| *it == name));
    load::scan(&plan, 0..plan.len(), |columns, rows| {
        let mut columns = columns.iter().zip(plan.fields());
        let ids = columns
            .by_ref()
            .take(I)
            .map(|(samples, field)| ids_of(samples, field, rows))
            .collect::<Result<Vec<_>>>()?;
        let numbers =
            Vec::from_iter(columns.map(|(samples, field)| numbers_of(samples, field, rows.len())));
        rows.iter().enumerate().try_for_each(|(at, &row)| {
            each(
                row,
                std::array::from_fn(|column| &ids[column][at]),
                places.map(|place| place.map_or(&[][..], |place| numbers[place][at])),
            )
        })
    })
}

fn ids_of(samples: &Samples, field: &Field, rows: &[usize]) -> Result<Vec<Id>> {
    samples.check_present(field.name(), |at| rows[at], rows.len())?;
    match &samples.values {
        _ if field.is_text() => {
            Ok(samples.byte_runs().map(|it| Id::Text(String::from_utf8_lossy(it).into())).collect())
        }
        Values::I64(all) if !field.is_sequence() && field.shape.is_empty() => {
            Ok(all.iter().copied().map(Id::Number).collect())
        }
        _ => Err(error!(Corrupt, "found {field}, expected a number or a text")),
    }
}

fn numbers_of<'a>(samples: &'a Samples, field: &Field, count: usize) -> Vec<&'a [f64]> {
    let Values::F64(all) = &samples.values else { unreachable!("they have been cast") };
    let mut end = 0;
    let of_row = |row: usize| {
        let start = end;
        end += field.width() * samples.lengths.as_ref().map_or(1, |lengths| lengths[row]);
        let has_gap =
            samples.missing_values().get(start..end).is_some_and(|marks| marks.contains(&true));
        if has_gap { &[][..] } else { &all[start..end] }
    };
    (0..count).map(of_row).collect()
}
