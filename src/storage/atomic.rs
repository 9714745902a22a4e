//! Writes files so that a reader finds the old ones or the new ones, whatever happens between.
//!
//! Each is written under a hidden name beside its target, synced, and renamed. One for a bucket is
//! written among the temporary files and uploaded in parts, which show only once they are joined.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::backend::{EntryType, PendingFile, StopCheck};
use super::codec::Codec;
use super::file_system::FileSystem;
use super::local::is_unsupported;
use super::url::{folder_of, is_url, redacted};
use super::writeback::Writeback;
use crate::error::{At, Result, ensure, error};
use crate::sync::{Threads, map_each};

/// How the names of unfinished and replaced files start.
const HIDDEN: &str = ".ndbatch-";

/// A file being written. Dropping it leaves nothing behind.
pub(crate) struct Staged {
    temporary: NamedTempFile,
    target: PathBuf,
    writeback: Writeback,
}

impl Staged {
    pub(crate) fn new(path: &Path) -> Result<Self> {
        if is_url(path) { Self::for_upload(path) } else { Self::beside(path) }.at(&*redacted(path))
    }

    /// A file beside `path` that is only used on the way, and is never synced.
    pub(crate) fn spare(path: &Path) -> Result<Self> {
        Ok(Self { writeback: Writeback::never(), ..Self::new(path)? })
    }

    fn for_upload(url: &Path) -> Result<Self> {
        let target = FileSystem::default().locate(url)?;
        let is_bucket = !["http://", "https://", "hf://"].iter().any(|it| target.starts_with(it));
        ensure!(is_bucket, Unsupported, "only s3://, gs:// and az:// URLs can be saved to");
        Ok(Self {
            temporary: NamedTempFile::with_prefix(HIDDEN)?,
            target,
            writeback: Writeback::never(),
        })
    }

    fn beside(path: &Path) -> Result<Self> {
        let target = follow_links(path)?;
        let old = fs::metadata(&target).ok();
        let replaceable = old.as_ref().is_none_or(fs::Metadata::is_file);
        ensure!(
            replaceable,
            Invalid,
            "expected a file name to save under, found a folder or device"
        );
        // Not tempfile's own creation, which hides the file from other users.
        let mut options = File::options();
        options.read(true).write(true).create_new(true);
        #[cfg(unix)]
        if let Some(old) = &old {
            use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
            options.mode(old.mode() & 0o777);
        }
        let temporary = tempfile::Builder::new()
            .prefix(HIDDEN)
            .make_in(folder_of(&target), |it| options.open(it))?;
        if let Some(old) = old {
            // Many mounts refuse this. The file is then no more open than the old one.
            drop(temporary.as_file().set_permissions(old.permissions()));
        }
        Ok(Self { temporary, target, writeback: Writeback::early() })
    }

    pub(crate) fn target(&self) -> &Path {
        &self.target
    }

    pub(super) fn temporary_path(&self) -> &Path {
        self.temporary.path()
    }

    pub(crate) fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// A gap before `offset` reads as zeros.
    pub(crate) fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        let mut file = self.file();
        file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(bytes)).at(self.target())?;
        self.writeback.note(file, bytes.len());
        Ok(())
    }

    /// The file, for a library that writes it from start to end.
    #[cfg(feature = "parquet")]
    pub(crate) fn writer(&self) -> io::Result<super::StagedWriter> {
        Ok(super::StagedWriter(self.file().try_clone()?, self.writeback.clone()))
    }

    /// The same contents in a compressed file for the same target. This is slow, so `go_on` is asked
    /// before each piece, and may fail to stop it.
    pub(crate) fn compressed(self, codec: Codec, go_on: impl Fn() -> Result<()>) -> Result<Self> {
        let compressed = Self::new(&self.target)?;
        let copy = |encoder: &mut dyn Write| {
            self.file().rewind()?;
            loop {
                go_on()?;
                if io::copy(&mut self.file().take(2 << 20), encoder)? == 0 {
                    return Ok(());
                }
            }
        };
        codec.compress(BufWriter::new(compressed.file()), copy).at(self.target())?;
        Ok(compressed)
    }
}

/// Where writing to `path` would write, even if no file is there yet.
fn follow_links(path: &Path) -> Result<PathBuf> {
    let mut path = path.to_owned();
    // As many as Linux follows.
    for _ in 0..=40 {
        if !path.is_symlink() {
            return Ok(path);
        }
        path = folder_of(&path).join(fs::read_link(&path)?);
    }
    Err(error!(Io, "expected a file name to save under, found a loop of symbolic links"))
}

/// The files of one save, which take their names together or not at all.
#[derive(Default)]
pub(crate) struct Commit {
    fs: FileSystem,
    written: Vec<(TempPath, PathBuf)>,
    sent: Vec<(Box<dyn PendingFile>, PathBuf)>,
    outdated: Vec<PathBuf>,
}

impl Commit {
    pub(super) fn through(fs: &FileSystem) -> Self {
        Self { fs: fs.clone(), written: Vec::new(), sent: Vec::new(), outdated: Vec::new() }
    }
    /// What the files are saved through. It has to locate the path that the user gave.
    pub(crate) fn store(&self) -> &FileSystem {
        &self.fs
    }

    /// Syncs a finished file and closes it.
    pub(crate) fn add(&mut self, staged: Staged) -> Result<()> {
        if !is_url(staged.target()) {
            let synced = staged.file().sync_all();
            synced
                .or_else(|it| if is_unsupported(&it) { Ok(()) } else { Err(it) })
                .at(staged.target())?;
        }
        self.written.push((staged.temporary.into_temp_path(), staged.target));
        Ok(())
    }

    /// Removes a file of an earlier save that would be misread as part of this one.
    pub(crate) fn remove(&mut self, path: PathBuf) {
        self.outdated.push(path);
    }

    /// Gives the files that have been added, and not sent, other names in the same folders.
    pub(crate) fn retarget(&mut self, rename: impl Fn(&Path) -> PathBuf) {
        self.written.iter_mut().for_each(|(_, target)| *target = rename(target));
    }

    /// Uploads the files added so far, which frees the disk of them and fixes their names.
    pub(crate) fn send(&mut self, go_on: StopCheck) -> Result<()> {
        for (file, target) in self.written.drain(..) {
            let ready = self.fs.with(&target, |places| places.send(file, &target, go_on))?;
            self.sent.push((ready, target));
        }
        Ok(())
    }

    /// Renames are atomic only one at a time. So that old and new files are never read as one
    /// dataset, the old ones all step aside first; a failure puts them back.
    pub(crate) fn finish(mut self) -> Result<()> {
        self.send(&|| Ok(()))?;
        let Self { fs, sent, outdated, .. } = &self;
        let remote = sent.iter().any(|(_, target)| is_url(target));
        let rename = |from: &Path, to: &Path| fs.with(from, |places| places.rename(from, to));
        let remove = |path: &Path| drop(fs.with(path, |places| places.remove(path)));
        let step_aside = |old: &&PathBuf| {
            if fs.stat(old)? != Some(EntryType::File) {
                return Ok(None);
            }
            let backup = folder_of(old).join(format!("{HIDDEN}{:016x}", rand::random::<u64>()));
            rename(old, &backup).map(|()| Some((backup, old.to_path_buf())))
        };
        let place = |(ready, target): &(Box<dyn PendingFile>, PathBuf)| ready.place().at(&**target);

        let replaced = if sent.len() > 1 { &sent[..] } else { &[] };
        let mut old = Vec::from_iter(replaced.iter().map(|(_, target)| target).chain(outdated));
        old.sort();
        old.dedup();
        let moved = map_each(Threads::network_if(remote), &old, step_aside);
        let aside = Vec::from_iter(moved.iter().flatten().flatten().cloned());
        let outcome = moved.into_iter().try_for_each(|it| it.map(drop)).and_then(|()| {
            let placed = map_each(Threads::network_if(remote), sent, place)
                .into_iter()
                .collect::<Result<()>>();
            placed.inspect_err(|_| {
                drop(map_each(Threads::network_if(remote), replaced, |(_, new)| remove(new)))
            })
        });
        // The first error is the one to report; a backup that cannot go back is kept.
        map_each(Threads::network_if(remote), &aside, |(backup, old)| match outcome {
            Ok(()) => remove(backup),
            Err(_) => drop(rename(backup, old)),
        });
        // Some file systems cannot sync a folder, and by now the save has happened.
        if let Some((_, target)) = sent.first().filter(|_| !remote) {
            drop(File::open(folder_of(target)).and_then(|folder| folder.sync_all()));
        }
        outcome
    }
}
