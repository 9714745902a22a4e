//! What the layouts share: what is found, looking into folders, and counting shards.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::error::{At, Remedy, Result, ensure, error, list};
use crate::find::folder::Folder;
use crate::format::text::CsvOptions;

/// The most bytes in a card or in one of the library's JSON files.
const MAX_DESCRIPTION: usize = 32 << 20;

/// What a card's front matter would say, as a file of its own.
pub(super) const SETTINGS: &str = ".huggingface.yaml";

/// One config of a dataset.
#[derive(Default)]
pub(crate) struct Repository {
    pub(crate) splits: Vec<HubSplit>,
    /// The names of all the configs.
    pub(crate) configs: Vec<String>,
    pub(crate) config: Option<String>,
    /// What the card says of its CSV files.
    pub(crate) csv: Option<CsvOptions>,
    /// The key that it says its JSON documents keep their records under.
    pub(crate) json_key: Option<String>,
    /// Whether the files are images, each a sample, with any tables that describe them.
    pub(crate) is_media: bool,
    /// The class names that the card gives to columns, whose files may not know them.
    pub(crate) classes: Vec<(String, Vec<String>)>,
    pub(crate) notes: Vec<String>,
}

pub(crate) struct HubSplit {
    pub(crate) name: String,
    /// The files in the order of their rows. A missing one fails this split and no other.
    pub(crate) files: Result<Vec<PathBuf>>,
    /// The rows that the dataset's description promises.
    pub(crate) rows: Option<u64>,
}

/// A folder's names as text, sorted. The only hidden one among them is [`SETTINGS`].
pub(super) struct HubFolder<'a> {
    pub(super) folder: &'a Folder,
    pub(super) path: &'a Path,
    pub(super) files: Vec<String>,
    pub(super) folders: Vec<String>,
}

impl<'a> HubFolder<'a> {
    pub(super) fn of(folder: &'a Folder) -> Result<Self> {
        let listing = folder.listing()?;
        let settings = listing.hidden.iter().filter(|&name| name == SETTINGS);
        let files = settings.chain(&listing.files).filter_map(|name| name.to_str());
        let mut files = Vec::from_iter(files.map(str::to_owned));
        files.sort();
        let folders = listing.folders().into_iter().map(Folder::name).collect();
        Ok(Self { folder, path: &folder.path, files, folders })
    }

    pub(super) fn has(&self, name: &str) -> bool {
        let search = |names: &[String]| names.binary_search_by(|it| it.as_str().cmp(name)).is_ok();
        search(&self.files) || search(&self.folders)
    }

    pub(super) fn enter(&self, name: &str) -> Result<Self> {
        let path = self.member(name)?;
        let is_a_file = || error!(Corrupt, "expected a folder, found a file").at(&*path);
        Self::of(self.folder.below(name)?.ok_or_else(is_a_file)?)
    }

    /// The path of something that a description names, and so cannot lead out of the folder.
    pub(super) fn member(&self, name: &str) -> Result<PathBuf> {
        if self.has(name) {
            Ok(self.path.join(name))
        } else {
            Err(error!(Corrupt, "{name:?} is missing; get a whole copy of the dataset")
                .at(self.path))
        }
    }

    pub(super) fn text(&self, name: &str) -> Result<Option<String>> {
        if self.files.binary_search_by(|it| it.as_str().cmp(name)).is_err() {
            return Ok(None);
        }
        let path = self.path.join(name);
        let read = || {
            let bytes = self.folder.fs.open(&path)?.read_up_to(0, MAX_DESCRIPTION + 1)?;
            ensure!(
                bytes.len() <= MAX_DESCRIPTION,
                Unsupported,
                "a description is past the limit of {MAX_DESCRIPTION} bytes"
            );
            Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned()))
        };
        read().at(&*path)
    }

    pub(super) fn json(&self, name: &str) -> Result<Option<Value>> {
        let parse = |text: String| {
            serde_json::from_str(&text)
                .map_err(|cause| error!(Corrupt, "expected JSON: {cause}; get a fresh copy"))
                .at(&*self.path.join(name))
        };
        self.text(name)?.map(parse).transpose()
    }
}

/// The place of the config that was `asked` for among `names`, or else of the default one.
pub(super) fn choose_config(
    names: &[String],
    asked: Option<&str>,
    marked: Option<usize>,
) -> Result<usize> {
    let named = |name: &str| names.iter().position(|it| it == name);
    let error = match asked {
        Some(asked) => match named(asked) {
            Some(place) => return Ok(place),
            None => {
                error!(Split, "there is no config {asked:?}; the configs are {}", list(names))
            }
        },
        None => match marked.or(named("default")).or((names.len() == 1).then_some(0)) {
            Some(place) => return Ok(place),
            None => error!(Ambiguous, "no config is the default, so choose one of {}", list(names)),
        },
    };
    Err(error.hint("see `Dataset::options().config(name)`").mended_by(Remedy::Config))
}

/// The parts of a name such as `train-00001-of-00004.parquet`.
pub(super) struct ShardName<'a> {
    /// `train-`.
    pub(super) start: &'a str,
    /// How many the number has.
    pub(super) digits: usize,
    number: usize,
    count: &'a str,
    /// `.parquet`.
    end: &'a str,
}

impl<'a> ShardName<'a> {
    pub(super) fn parse(name: &'a str) -> Option<Self> {
        let (before, after) = name.rsplit_once("-of-").filter(|it| !it.1.contains('/'))?;
        let is_digit = |it: char| it.is_ascii_digit();
        let start = before.trim_end_matches(is_digit);
        let end = after.trim_start_matches(is_digit);
        let number = &before[start.len()..];
        let count = &after[..after.len() - end.len()];
        let shard = Self { start, digits: number.len(), number: number.parse().ok()?, count, end };
        (1..=6).contains(&count.len()).then_some(shard)
    }
}

/// Checks that no shard is missing beside `names`, of those whose names are `wanted`.
pub(super) fn check_shards(names: &[String], wanted: impl Fn(&str) -> bool) -> Result<()> {
    let mut sets = BTreeMap::<_, Vec<ShardName>>::new();
    for shard in names.iter().filter_map(|name| ShardName::parse(name)) {
        sets.entry((shard.start, shard.count)).or_default().push(shard);
    }
    if let Some([one, other]) = Vec::from_iter(sets.keys()).windows(2).find(|it| it[0].0 == it[1].0)
    {
        return Err(error!(
            Ambiguous,
            "{}* is there as a set of {} shards and as one of {}; remove the older set",
            one.0,
            one.1,
            other.1
        ));
    }
    for shards in sets.values() {
        let ShardName { start, digits, count, end, .. } = shards[0];
        let numbers = BTreeSet::from_iter(shards.iter().map(|shard| shard.number));
        let all: usize = count.parse().expect("a few digits");
        let first = usize::from(numbers.contains(&all));
        let absent = (first..first + all).filter(|number| !numbers.contains(number));
        let names = absent.map(|number| format!("{start}{number:0digits$}-of-{count}{end}"));
        check_none_missing(&Vec::from_iter(names.filter(|name| wanted(name))), all)?;
    }
    Ok(())
}

pub(super) fn check_none_missing(missing: &[String], all: usize) -> Result<()> {
    if missing.is_empty() {
        return Ok(());
    }
    let count = missing.len();
    let names = list(missing);
    let error = error!(
        Corrupt,
        "{count} of {all} shards are missing: {names}; download the rest of the dataset"
    );
    Err(error.hint("`OpenOptions::open_shards` opens just some"))
}
