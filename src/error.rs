//! The one error type: where it happened, what was found, what was expected and what to do.

use std::any::Any;
use std::fmt::{self, Display};
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A result that fails with this crate's [`Error`] unless it says otherwise.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What a transform or a [`ChunkSource`](crate::ChunkSource) may fail with.
pub(crate) type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// Anything that went wrong.
///
/// [`source`](std::error::Error::source) reaches the error of the operating system, of a transform or
/// of a [`ChunkSource`](crate::ChunkSource). `Display` leaves the system's cause to whoever
/// prints the chain. `Debug` and `{:#}` give one sentence with the cause in it, so `main` can return this as
/// it is.
#[derive(Clone)]
pub struct Error(Box<ErrorDetails>);

#[derive(Clone)]
struct ErrorDetails {
    kind: ErrorKind,
    path: Option<PathBuf>,
    message: String,
    hint: Option<&'static str>,
    remedy: Option<Remedy>,
    outage: Option<Outage>,
    /// Whether the damage may lie in any part of the file, as with a checksum over all of it.
    is_unlocated: bool,
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

/// A server that a request has given up on. A later outage is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(not(feature = "remote"), allow(dead_code, reason = "only servers have outages"))]
pub(crate) struct Outage {
    pub(crate) gave_up: Instant,
    /// How long each batch waits for the server.
    pub(crate) patience: Duration,
}

impl Outage {
    /// Until then, every read from the server fails at once.
    pub(crate) fn next_try(self) -> Instant {
        self.gave_up + self.patience / 30
    }
}

/// What an [`Error`] is about, by what would mend it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused: a missing path, a full disk.
    Io,
    /// The path holds no dataset: an empty file, a web page, a pickle.
    NotData,
    /// The file has no header that we know. If it holds dense records, it needs a layout.
    NeedsLayout,
    /// The file breaks its format's rules, is cut short or fails its checksum.
    Corrupt,
    /// The file was changed or replaced after it was opened.
    Changed,
    /// The format or the element type cannot do this, or a documented limit is passed.
    Unsupported,
    /// The path holds several datasets; a more exact path chooses one.
    Ambiguous,
    /// The split does not exist, or one has to be chosen.
    Split,
    /// The field does not exist, or fields have to be chosen.
    Field,
    /// Shapes, ranks, types or counts do not agree.
    Mismatch,
    /// A value does not fit the type asked for.
    Conversion,
    /// A missing value reached an array, or a format that cannot hold it.
    Missing,
    /// What was asked for needs more memory than the budget allows.
    Budget,
    /// An array is too large for memory.
    TooLarge,
    /// An argument or a setting is impossible.
    Invalid,
    /// Saving would replace a file that was to be kept.
    Exists,
    /// The caller stopped a save.
    Stopped,
    /// A checkpoint is damaged, or belongs to another run.
    Checkpoint,
    /// A [`ChunkSource`](crate::ChunkSource) failed, panicked or contradicted itself.
    Source,
    /// A map, a transform or a `collate` failed or panicked.
    Transform,
}

/// The choice that would mend an [`Error`], where its kind does not tell. A program can name its
/// own flag for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[doc(hidden)]
pub enum Remedy {
    /// Choose other fields.
    Fields,
    /// Give the layout of dense records.
    Layout,
    /// Choose a config of a Hugging Face dataset.
    Config,
    /// Choose another target column.
    Target,
    /// Take the names of files or folders for classes.
    PerClass,
    /// Say what the folders of a folder are.
    Folders,
    /// Give a template for the files of each field.
    Files,
    /// Say what a sample of plain text is.
    Text,
    /// Count samples along the last axis.
    LastAxis,
    /// Give the shape of a picture.
    Shape,
    /// Draw fewer samples.
    Count,
    /// Make requests with no credentials.
    Anonymous,
    /// CSV: name the character between cells.
    Delimiter,
    /// CSV: name the decimal mark.
    Decimal,
    /// CSV: say whether the first row holds names.
    Header,
    /// CSV: say whether quotes enclose cells.
    Quoting,
    /// CSV: say how many of the last rows are no data.
    Footer,
    /// CSV: list the cells that stand for no value.
    Missing,
    /// CSV: say which columns are numbers, or text.
    Numbers,
    /// CSV: name the encoding.
    Encoding,
    /// Fill missing values, or drop their samples.
    Fill,
    /// Saving: name the format.
    Format,
    /// Saving: cast a field to a type that the format has.
    Cast,
    /// Saving: deflate the arrays in place of gzipping the file.
    Deflate,
    /// Saving: forget the value that sequences are padded with.
    DropPadding,
    /// Saving: give a field a name that the format allows.
    Rename,
}

/// Builds an [`Error`] of a kind from a format string.
macro_rules! error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format!($($message)+))
    };
}

/// Returns early with such an error unless a condition holds.
macro_rules! ensure {
    ($holds:expr, $($error:tt)+) => {
        match $holds {
            true => {}
            false => return Err($crate::error::error!($($error)+)),
        }
    };
}

pub(crate) use {ensure, error};

impl Error {
    /// What the error is about.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The choice that would mend it, if one is known that the kind does not tell.
    #[doc(hidden)]
    pub fn remedy(&self) -> Option<Remedy> {
        self.0.remedy
    }

    /// The outage that caused it, if a server has stopped serving.
    pub(crate) fn outage(&self) -> Option<Outage> {
        self.0.outage
    }

    /// Whether reading the same rows again may succeed.
    pub(crate) fn may_pass(&self) -> bool {
        matches!(self.kind(), ErrorKind::Io | ErrorKind::Source)
    }

    /// Whether a sample is itself at fault, and not the memory, disk or network that it needs.
    pub(crate) fn is_bad_sample(&self) -> bool {
        use io::ErrorKind::{InvalidData, InvalidInput, Other, UnexpectedEof};
        let blames_sample = |cause: &(dyn std::error::Error + 'static)| {
            if let Some(ours) = cause.downcast_ref::<Self>() {
                return ours.is_bad_sample();
            }
            // Decoders report damage with these kinds.
            cause.downcast_ref::<io::Error>().is_none_or(|cause| {
                matches!(cause.kind(), InvalidData | InvalidInput | UnexpectedEof | Other)
            })
        };
        match self.kind() {
            ErrorKind::Io | ErrorKind::Changed | ErrorKind::TooLarge | ErrorKind::Stopped => false,
            ErrorKind::Source | ErrorKind::Transform => {
                let first = std::error::Error::source(self);
                std::iter::successors(first, |&cause| cause.source()).all(blames_sample)
            }
            _ => !self.0.is_unlocated,
        }
    }

    /// The file or folder at fault, if there is one.
    pub fn path(&self) -> Option<&Path> {
        self.0.path.as_deref()
    }

    /// The sentence without its advice on which method to call, for programs whose own users
    /// do not write Rust. [`kind`](Self::kind) tells which advice to give in its place.
    pub fn problem(&self) -> String {
        self.located(&self.message())
    }

    fn located(&self, message: &str) -> String {
        match self.path() {
            Some(path) => format!("{}: {message}", path.display()),
            None => message.to_owned(),
        }
    }

    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: String) -> Self {
        Self(Box::new(ErrorDetails {
            kind,
            path: None,
            message,
            hint: None,
            remedy: None,
            outage: None,
            is_unlocated: false,
            source: None,
        }))
    }

    /// The sentence and its cause, without its path or hint.
    pub(crate) fn message(&self) -> String {
        match &self.0.source {
            Some(cause) => format!("{}: {cause:#}", self.0.message),
            None => self.0.message.clone(),
        }
    }

    /// Names the file, unless a more exact one is named already.
    pub(crate) fn at<'a>(mut self, path: impl Into<Option<&'a Path>>) -> Self {
        self.0.path = self.0.path.or_else(|| path.into().map(Path::to_owned));
        self
    }

    /// Names the part of the file, such as a chunk or an array.
    pub(crate) fn within(mut self, part: impl Display) -> Self {
        self.0.message = format!("{part}: {}", self.0.message);
        self
    }

    /// Adds advice that speaks of the Rust API.
    pub(crate) fn hint(mut self, hint: &'static str) -> Self {
        self.0.hint = Some(hint);
        self
    }

    /// Marks it as the failure of a request that has just given up on its server.
    #[cfg(feature = "remote")]
    pub(crate) fn in_outage(mut self, patience: Duration) -> Self {
        self.0.outage = Some(Outage { gave_up: Instant::now(), patience });
        self
    }

    /// Marks damage that may lie anywhere in the file, so that no sample is left out for it.
    pub(crate) fn unlocated(mut self) -> Self {
        self.0.is_unlocated = true;
        self
    }

    /// Names the budget as the cause, if memory has run out for data that is held within it.
    pub(crate) fn under_budget(self, budget: u64) -> Self {
        if self.kind() != ErrorKind::TooLarge {
            return self;
        }
        self.within(format_args!("this machine has no room for a memory budget of {budget} bytes"))
            .hint("lower it with `Dataset::options().memory(bytes)`")
    }

    /// Names the choice that would mend it.
    pub(crate) fn mended_by(mut self, remedy: Remedy) -> Self {
        self.0.remedy = Some(remedy);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_users_cause = matches!(self.kind(), ErrorKind::Source | ErrorKind::Transform);
        f.write_str(&if f.alternate() || has_users_cause {
            self.problem()
        } else {
            self.located(&self.0.message)
        })?;
        self.0.hint.map_or(Ok(()), |hint| write!(f, "; {hint}"))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:#}")
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.source.as_deref().map(|source| source as _)
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        // Our own errors pass through `Read` adapters wrapped, and come out as they went in.
        cause.downcast().unwrap_or_else(|cause| {
            let mut error = match cause.kind() {
                // A library's own words, with nothing more to reach.
                io::ErrorKind::Other => return error!(Io, "{cause}"),
                io::ErrorKind::NotFound => error!(Io, "not found"),
                // The kind of EIO and its like cannot be named, and its words say nothing.
                kind if format!("{kind:?}") == "Uncategorized" => {
                    error!(Io, "the operating system failed")
                }
                kind => error!(Io, "{kind}"),
            };
            error.0.source = Some(Arc::new(cause));
            error
        })
    }
}

/// Adds the path to the error of a result.
pub(crate) trait At<T> {
    fn at<'a>(self, path: impl Into<Option<&'a Path>>) -> Result<T>;
}

impl<T, E: Into<Error>> At<T> for Result<T, E> {
    fn at<'a>(self, path: impl Into<Option<&'a Path>>) -> Result<T> {
        self.map_err(|error| error.into().at(path))
    }
}

/// Runs a user's code, so that both its failure and its panic come back as an error of `kind`.
pub(crate) fn guard<T>(
    kind: ErrorKind,
    who: &str,
    code: impl FnOnce() -> Result<T, BoxError>,
) -> Result<T> {
    catch(kind, who, || {
        code().map_err(|cause| {
            let mut error = Error::new(kind, format!("{who} failed"));
            error.0.source = Some(cause.into());
            error
        })
    })
}

/// Runs a library's code, so that a panic on bad data comes back as an error of `kind`.
pub(crate) fn catch<T>(kind: ErrorKind, who: &str, code: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(code)).unwrap_or_else(|panic| {
        Err(Error::new(kind, format!("{who} panicked: {}", panic_text(&*panic))))
    })
}

fn panic_text(panic: &(dyn Any + Send)) -> &str {
    let owned = panic.downcast_ref::<String>().map(String::as_str);
    owned.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message")
}

/// Joins choices for a message, cutting a long list short.
pub(crate) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let shown: Vec<String> = items.by_ref().take(24).map(|item| item.to_string()).collect();
    match items.count() {
        _ if shown.is_empty() => "none".to_owned(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The error for a name that is not among `choices`.
pub(crate) fn unknown_field<'a>(name: &str, choices: impl IntoIterator<Item = &'a str>) -> Error {
    let choices = list(choices.into_iter().map(|choice| format!("{choice:?}")));
    error!(Field, "there is no field {name:?}; the fields are {choices}")
}
