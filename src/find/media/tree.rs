//! Lists a folder of images, or of other files that are each a sample. Folders that lead to none
//! are dropped.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use crate::error::{Result, error, list};
use crate::find::folder::{FileTree, Folder, MAX_TREE_DEPTH};
use crate::find::names::{FileName, is_among};

use crate::format::files::{is_image, is_sound};
use crate::format::text::TEXT;

/// Images that torchvision takes, though they cannot be decoded here. They keep their places.
const UNDECODED: &str = "pgm ppm tif tiff";

/// Photographs that cannot be decoded either. They keep their places too, unless a converted copy
/// lies beside them.
const UNCONVERTED: &str = "avif heic heif jp2 jxl";

/// The stems of files that are not worth a word when they are left out.
const PAPERWORK: &str = "desktop licence license readme thumbs";

/// What the files of the samples are.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Medium {
    #[default]
    Images,
    Sounds,
    Texts,
}

impl Medium {
    /// What one file and several are called, and the kinds of them that count.
    pub(super) fn words(self) -> [&'static str; 3] {
        match self {
            Self::Images => ["image", "images", "JPEG, PNG, WebP or BMP"],
            Self::Sounds => ["recording", "recordings", "WAV, FLAC, MP3 or Ogg"],
            Self::Texts => ["text", "texts", ".txt"],
        }
    }

    pub(super) fn field(self) -> &'static str {
        match self {
            Self::Images => "image",
            Self::Sounds => "audio",
            Self::Texts => TEXT,
        }
    }

    /// IMDb keeps its reviews that have no label beside the classes.
    fn skips(self, folder: &OsStr) -> bool {
        self == Self::Texts && folder == "unsup"
    }
}

/// 20 Newsgroups names its files by bare numbers.
fn is_text_file(name: &OsStr) -> bool {
    let name = FileName::of(name.as_ref());
    is_among("txt text", &name.extension)
        || name.extension.is_empty() && name.stem.bytes().all(|it| it.is_ascii_digit())
}

/// Everything is in the order of its name's bytes, as in torchvision.
#[derive(Default)]
pub(in crate::find) struct MediaTree {
    pub(super) path: PathBuf,
    pub(super) medium: Medium,
    pub(super) files: Vec<Box<OsStr>>,
    pub(super) folders: Vec<MediaTree>,
    /// The folder's own files that are named `metadata`.
    pub(super) tables: Vec<PathBuf>,
    /// All other files here and in the folders that were dropped, by their paths from here.
    pub(super) others: Vec<Box<Path>>,
    /// The images here and below.
    pub(super) count: usize,
}

impl MediaTree {
    /// Lists all of `root`, but for the folders whose names `skips` accepts.
    pub(super) fn list(root: &Folder, medium: Medium, skips: fn(&OsStr) -> bool) -> Result<Self> {
        let enters = |folder: &Folder| {
            folder
                .path
                .file_name()
                .is_none_or(|name| !skips(name) && name != "lost+found" && !medium.skips(name))
        };
        let check_depth = |folder: &Folder, depth| {
            if depth < MAX_TREE_DEPTH {
                return Ok(ControlFlow::Continue(()));
            }
            let found = list(folder.listing()?.folders().iter().map(|below| below.name()));
            let error = error!(
                NotData,
                "found {found} even {MAX_TREE_DEPTH} folders deep; if links lead in a circle, remove one"
            );
            Err(error.at(&*folder.path))
        };
        root.walk(|folder, _| enters(folder), check_depth)?;
        Self::of(root, medium, &enters)
    }

    /// Sorts the files of a folder that has been listed.
    fn of(folder: &Folder, medium: Medium, enters: &dyn Fn(&Folder) -> bool) -> Result<Self> {
        let mut tree = Self { path: folder.path.clone(), medium, ..Self::default() };
        let listing = folder.listing()?;
        let unconverted = unconverted(&listing.files);
        for name in &listing.files {
            let is_sample = match medium {
                Medium::Sounds => is_sound(name),
                Medium::Images => {
                    is_image(name) || has_extension(name, UNDECODED) || unconverted.contains(name)
                }
                Medium::Texts => is_text_file(name) && !has_stem(name, PAPERWORK),
            };
            if is_sample {
                tree.files.push(name.as_os_str().into());
            } else if has_extension(name, "csv jsonl parquet tsv") && has_stem(name, "metadata") {
                tree.tables.push(folder.path.join(name));
            } else if !has_stem(name, PAPERWORK) {
                tree.others.push(Path::new(name).into());
            }
        }
        let below = listing.folders().into_iter().filter(|below| enters(below));
        Ok(tree.with(below.map(|below| Self::of(below, medium, enters)).collect::<Result<_>>()?))
    }

    pub(super) fn with(mut self, mut folders: Vec<Self>) -> Self {
        for dropped in folders.extract_if(.., |folder| folder.count == 0) {
            let name = Path::new(dropped.path.file_name().unwrap_or_default());
            self.others.extend(dropped.others.iter().map(|other| name.join(other).into()));
        }
        self.count = self.files.len() + folders.iter().map(|it| it.count).sum::<usize>();
        Self { folders, ..self }
    }

    pub(in crate::find) fn holds_images(&self) -> bool {
        self.medium == Medium::Images
    }

    /// Whether the recordings among the other files are so many that the images only show them.
    pub(super) fn has_more_sounds(&self) -> bool {
        let others = self.all().into_iter().flat_map(|folder| &folder.others);
        others.filter(|path| is_sound(path.as_os_str())).count() > 2 * self.count
    }

    pub(super) fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The paths of the images here and below.
    pub(in crate::find) fn sample_paths(&self) -> impl Iterator<Item = PathBuf> {
        self.all()
            .into_iter()
            .flat_map(|folder| folder.files.iter().map(|name| folder.path.join(&**name)))
    }

    /// The paths of the files that are no images, here and below, and of those that the `root` has itself.
    pub(in crate::find) fn other_paths<'a>(
        &'a self,
        root: &'a Self,
    ) -> impl Iterator<Item = PathBuf> {
        let folders = self.all().into_iter().chain((root.path != self.path).then_some(root));
        folders.flat_map(|folder| folder.others.iter().map(|it| folder.path.join(it)))
    }

    /// What a `path` from here lacks to be an image's: nothing, or an extension.
    pub(super) fn ending_of(&self, path: &str) -> Option<&str> {
        if let Some((first, rest)) = path.trim_start_matches("./").split_once(['/', '\\']) {
            return self.folders.iter().find(|it| it.path.ends_with(first))?.ending_of(rest);
        }
        let at_or_after = |name: &str| {
            self.files.get(self.files.partition_point(|it| &**it < OsStr::new(name)))?.to_str()
        };
        let ending = |start: &str| at_or_after(start)?.strip_prefix(path);
        ending(path)
            .filter(|it| it.is_empty())
            .or_else(|| ending(&format!("{path}.")).filter(|it| it.rfind('.') == Some(0)))
    }

    /// This folder and all below it, each before its own folders.
    pub(super) fn all(&self) -> Vec<&Self> {
        std::iter::once(self).chain(self.folders.iter().flat_map(Self::all)).collect()
    }
}

impl FileTree for MediaTree {
    fn path(&self) -> &Path {
        &self.path
    }

    fn file_names(&self) -> Result<Vec<&OsStr>> {
        Ok(self.files.iter().map(|name| &**name).collect())
    }

    fn subfolders(&self) -> Result<Vec<&Self>> {
        Ok(self.folders.iter().collect())
    }
}

/// The names of the [`UNCONVERTED`] photographs that have no converted copy in their folder.
fn unconverted(files: &[OsString]) -> HashSet<OsString> {
    let names = || files.iter();
    let mut photos = Vec::from_iter(names().filter(|name| has_extension(name, UNCONVERTED)));
    if !photos.is_empty() {
        let images = names().filter(|name| is_image(name));
        let stems: HashSet<_> = images.map(|name| Path::new(name).file_stem()).collect();
        photos.retain(|name| !stems.contains(&Path::new(name).file_stem()));
    }
    photos.into_iter().cloned().collect()
}

fn has_extension(name: &OsStr, among: &str) -> bool {
    Path::new(name).extension().and_then(OsStr::to_str).is_some_and(|it| is_among(among, it))
}

fn has_stem(name: &OsStr, among: &str) -> bool {
    is_among(among, &FileName::of(name.as_ref()).stem)
}
