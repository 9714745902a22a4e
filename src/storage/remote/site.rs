//! What a bucket, a web server and a repository on the Hub have in common.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::stream::LocalBoxStream;

use super::fault::Attempt;
use crate::error::{Result, ensure, error};
use crate::storage::backend::{PendingFile, StopCheck};
use crate::storage::cache::CacheKey;

#[derive(Clone)]
pub(super) enum RemoteEntry {
    Folder,
    File(ObjectVersion),
}

/// What a site has told of a file.
#[derive(Clone, Default, Hash)]
pub(super) struct ObjectVersion {
    pub(super) len: Option<u64>,
    /// Its ETag, or its hash on the Hub.
    pub(super) tag: Option<String>,
    /// In seconds, for a bucket that has no ETags.
    pub(super) modified: i64,
}

/// What is directly in a folder, by name.
pub(super) type RemoteListing = BTreeMap<String, RemoteEntry>;

/// Keys are paths from the top of the site, which is the empty key.
#[async_trait(?Send)]
pub(super) trait Site: Send + Sync {
    /// The folder at `key`, and any others that came with it, by key.
    async fn list(&self, key: &str) -> Attempt<BTreeMap<String, RemoteListing>>;

    /// Nothing at `key` is a refusal with 404, or `None`.
    async fn stat(&self, key: &str) -> Attempt<Option<RemoteEntry>>;

    async fn open(&self, key: &str, stamp: &ObjectVersion) -> Attempt<RemoteFile>;

    fn send(&self, _file: &Path, _key: &str, _go_on: StopCheck) -> Result<Box<dyn PendingFile>> {
        read_only()
    }

    async fn copy(&self, _from: &str, _to: &str) -> Attempt<()> {
        Ok(read_only()?)
    }

    async fn remove(&self, _key: &str) -> Attempt<()> {
        Ok(read_only()?)
    }
}

fn read_only<T>() -> Result<T> {
    Err(error!(Unsupported, "only s3://, gs:// and az:// URLs can be saved to"))
}

pub(super) enum RemoteFile {
    /// The same bytes are on this machine.
    Local(PathBuf),
    Remote {
        ranges: Arc<dyn Ranges>,
        len: u64,
        /// `None` if the site gives no way to tell one version from another.
        identity: Option<ObjectIdentity>,
    },
}

pub(super) struct ObjectIdentity {
    /// The same only for the same bytes at the same place.
    pub(super) key: CacheKey,
    /// What the site calls this version of the object.
    pub(super) version: String,
}

pub(super) type ByteStream = LocalBoxStream<'static, Attempt<Bytes>>;

/// One version of one object.
#[async_trait(?Send)]
pub(super) trait Ranges: Send + Sync {
    /// Makes one try at bytes that lie within the object, and fails if it has changed.
    async fn get(&self, range: Range<u64>) -> Attempt<ByteStream>;
}

/// Sees to it that a paged listing ends.
#[derive(Default)]
pub(super) struct Pages {
    seen: HashSet<String>,
    empty: usize,
}

impl Pages {
    /// S3 sends empty pages while it passes over deleted keys.
    const MAX_EMPTY: usize = 1000;

    /// Passes on the token for the next page, after one of `entries`.
    pub(super) fn next(&mut self, entries: usize, token: Option<String>) -> Result<Option<String>> {
        let Some(token) = token.filter(|token| !token.is_empty()) else { return Ok(None) };
        self.empty = if entries == 0 { self.empty + 1 } else { 0 };
        ensure!(
            self.seen.insert(token.clone()) && self.empty <= Self::MAX_EMPTY,
            Io,
            "the server's listing does not end: it repeats a page, or has over {} empty ones in a row",
            Self::MAX_EMPTY
        );
        Ok(Some(token))
    }
}

/// The key of the folder that holds `key`, and the name in it.
pub(super) fn split(key: &str) -> (&str, &str) {
    key.rsplit_once('/').unwrap_or(("", key))
}
