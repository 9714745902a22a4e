//! Files on disk, read by position, with a cap on how many are open.
//!
//! Every request ends by checking that the file is still the one that was opened, so a caller gets
//! the original bytes or an error, never a mixture.

use std::collections::VecDeque;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::SystemTime;

use super::cache::{Cache, CacheKey};
use super::{Blob, meter, parts};
use crate::error::{At, Result, ensure};
use crate::sync::lock;

/// The most files held open in the process, well under the 256 that macOS allows by default.
const MAX_OPEN: usize = 64;

type Handle = Mutex<Option<Arc<File>>>;

/// The handles that hold a file, oldest first.
static OPEN: Mutex<VecDeque<Weak<Handle>>> = Mutex::new(VecDeque::new());

pub(crate) struct DataFile {
    /// As the user wrote it.
    path: PathBuf,
    /// Still right after the process changes its directory.
    absolute: PathBuf,
    stamp: FileVersion,
    handle: Arc<Handle>,
    cache: Option<Arc<Cache>>,
}

/// What changes when a file's contents do.
struct FileVersion {
    len: u64,
    modified: Option<SystemTime>,
    /// With `inode`, since a new file often gets the inode of one just deleted.
    created: Option<SystemTime>,
    inode: u64,
    /// When the inode last changed, which no program can set.
    touched: (i64, i64),
}

impl FileVersion {
    fn of(metadata: &Metadata) -> Self {
        #[cfg(unix)]
        let (inode, touched) = {
            use std::os::unix::fs::MetadataExt;
            (metadata.ino(), (metadata.ctime(), metadata.ctime_nsec()))
        };
        #[cfg(not(unix))]
        let (inode, touched) = (0, (0, 0));
        let modified = metadata.modified().ok();
        let created = metadata.created().ok();
        Self { len: metadata.len(), modified, created, inode, touched }
    }

    /// FUSE numbers its inodes anew, and `chmod` touches one. A replacement differs in both.
    fn matches(&self, other: &Self) -> bool {
        (self.len, self.modified, self.created) == (other.len, other.modified, other.created)
            && (self.inode == other.inode || self.touched == other.touched)
    }
}

impl DataFile {
    /// The file at `path`, which goes by `name`. What scans find in it is kept in `cache`.
    pub(super) fn open_as(
        path: &Path,
        name: &Path,
        cache: Option<Arc<Cache>>,
    ) -> Result<Arc<dyn Blob>> {
        let file = open_regular(path).at(path)?;
        let opened = Self {
            path: name.to_owned(),
            absolute: std::path::absolute(path).at(path)?,
            stamp: FileVersion::of(&file.metadata().at(path)?),
            handle: Arc::default(),
            cache,
        };
        opened.hold(file);
        Ok(Arc::new(opened))
    }

    /// Keeps `file` for later reads, and lets the oldest one go if too many are open.
    fn hold(&self, file: File) -> Arc<File> {
        let file = Arc::new(file);
        let mut open = lock(&OPEN);
        if lock(&self.handle).replace(Arc::clone(&file)).is_none() {
            open.retain(|handle| handle.strong_count() > 0);
            open.push_back(Arc::downgrade(&self.handle));
        }
        if open.len() > MAX_OPEN
            && let Some(oldest) = open.pop_front().and_then(|handle| handle.upgrade())
        {
            *lock(&oldest) = None;
        }
        file
    }

    /// Fills each of `parts` from its offset, as far as the file goes, and counts the bytes.
    fn read<'a>(&self, parts: impl IntoIterator<Item = (u64, &'a mut [u8])>) -> Result<usize> {
        let held = lock(&self.handle).clone();
        let file = match held {
            Some(file) => file,
            None => self.hold(open_regular(&self.absolute)?),
        };
        let mut read = 0;
        for (offset, part) in parts {
            let wanted = self.stamp.len.saturating_sub(offset).min(part.len() as u64) as usize;
            read += fill(&mut part[..wanted], |done, rest| read_at(&file, offset + done, rest))?;
        }
        let now = FileVersion::of(&file.metadata()?);
        let had = self.stamp.len;
        let has = now.len;
        ensure!(
            has == had,
            Changed,
            "the file changed after it was opened, from {had} bytes to {has}; open it again"
        );
        ensure!(
            now.matches(&self.stamp),
            Changed,
            "the file was changed or replaced after it was opened; open it again"
        );
        meter::count(read);
        Ok(read)
    }

    fn key(&self, scan: &str) -> CacheKey {
        let FileVersion { len, modified, created, touched, .. } = self.stamp;
        CacheKey::of((&self.absolute, len, modified, created, touched)).and(scan)
    }
}

impl Blob for DataFile {
    fn path(&self) -> Option<&Path> {
        Some(&self.path)
    }

    fn len(&self) -> Result<u64> {
        Ok(self.stamp.len)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> Result<usize> {
        self.read([(offset, buffer)]).at(self.path())
    }

    /// With one check for them all, which costs as much as a short read.
    fn read_spans(&self, spans: &[Range<u64>], buffer: &mut [u8]) -> Result<()> {
        let read = self.read(parts(spans, buffer)).at(self.path())?;
        let end = spans.last().map_or(0, |span| span.end);
        self.check_filled(end.saturating_sub(buffer.len() as u64), buffer.len(), read)
    }

    fn version(&self) -> Option<String> {
        Some(
            self.stamp
                .modified?
                .duration_since(SystemTime::UNIX_EPOCH)
                .ok()?
                .as_nanos()
                .to_string(),
        )
    }

    fn remembers(&self) -> bool {
        self.cache.is_some()
    }

    fn recall(&self, key: &str) -> Option<Vec<u8>> {
        self.cache.as_ref()?.get(self.key(key))
    }

    fn remember(&self, key: &str, found: &dyn Fn() -> Vec<u8>) {
        if let Some(cache) = &self.cache {
            cache.put(self.key(key), &found());
        }
    }
}

fn open_regular(path: &Path) -> Result<File> {
    // Opening a FIFO would wait for a writer, so look first.
    let metadata = fs::metadata(path)?;
    let found = if metadata.is_dir() { "a folder" } else { "a pipe, socket or device" };
    ensure!(metadata.is_file(), NotData, "expected a regular file, found {found}");
    Ok(File::open(path)?)
}

/// Calls `read` with the bytes done and the rest of `buffer` until it is full or the data ends.
pub(super) fn fill(
    buffer: &mut [u8],
    mut read: impl FnMut(u64, &mut [u8]) -> io::Result<usize>,
) -> io::Result<usize> {
    let mut done = 0;
    while done < buffer.len() {
        match read(done as u64, &mut buffer[done..]) {
            Ok(0) => break,
            Ok(read) => done += read,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(done)
}

#[cfg(unix)]
fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::unix::fs::FileExt::read_at(file, buffer, offset)
}

#[cfg(windows)]
fn read_at(file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    std::os::windows::fs::FileExt::seek_read(file, buffer, offset)
}

#[cfg(not(any(unix, windows)))]
fn read_at(mut file: &File, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
    static CURSOR: Mutex<()> = Mutex::new(());
    let _alone = lock(&CURSOR);
    io::Seek::seek(&mut file, io::SeekFrom::Start(offset))?;
    io::Read::read(&mut file, buffer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_inode_alone_is_no_change() {
        let stamp =
            |inode, touched| FileVersion { len: 9, modified: None, created: None, inode, touched };
        assert!(stamp(1, (5, 0)).matches(&stamp(2, (5, 0))));
        assert!(stamp(1, (5, 0)).matches(&stamp(1, (6, 0))));
        assert!(!stamp(1, (5, 0)).matches(&stamp(2, (6, 0))));
    }

    #[test]
    fn short_and_interrupted_reads_fill_the_buffer() {
        let mut buffer = [0; 9];
        let mut calls = 0;
        let read = fill(&mut buffer, |done, rest| {
            calls += 1;
            if calls % 2 == 1 {
                return Err(io::ErrorKind::Interrupted.into());
            }
            rest[0] = done as u8;
            Ok(1)
        });
        assert_eq!((read.unwrap(), buffer), (9, [0, 1, 2, 3, 4, 5, 6, 7, 8]));
    }
}
