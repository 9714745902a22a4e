//! A bucket of S3, Cloud Storage or Azure.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::list::PaginatedListOptions;
use object_store::multipart::PartId;
use object_store::path::Path;
use object_store::{GetOptions, ObjectMeta, ObjectStoreExt, PutPayload};

use super::cloud::{Client, Cloud, Connect};
use super::fault::{Attempt, Fault, Refusal};
use super::retry::retrying;
use super::runtime::block_on;
use super::settings::silence;
use super::site::{
    ByteStream, ObjectVersion, Pages, Ranges, RemoteEntry, RemoteFile, RemoteListing, Site,
};
use crate::error::{Remedy, Result, error};
use crate::storage::backend::{PendingFile, StopCheck};
use crate::storage::cache::CacheKey;
use crate::sync::lock_uninherited;

/// The least size of an uploaded part, and the most parts that S3 takes.
const PART: u64 = 8 << 20;
const MAX_PARTS: u64 = 10_000;

const PARTS_AT_ONCE: usize = 8;

#[derive(Clone)]
pub(super) struct Bucket(Arc<BucketState>);

struct BucketState {
    site: String,
    connect: Connect,
    /// The client, and the region that the server has named for it.
    client: Mutex<(Arc<dyn Client>, Option<String>)>,
}

impl Bucket {
    pub(super) async fn connect(site: &str, Cloud { connect, sign_in }: Cloud) -> Attempt<Self> {
        let client = connect(None)?;
        if let Some(advice) = sign_in {
            // Off the cloud, a machine's metadata address is often silent rather than closed.
            let once = async || match tokio::time::timeout(silence()?, client.sign_in()).await {
                Ok(outcome) => Ok(outcome?),
                Err(_) => Err(error!(Io, "their source did not answer").into()),
            };
            retrying(once).await.map_err(|fault| {
                error!(Io, "found no credentials ({fault}); {advice}")
                    .hint("for a public bucket, call `anonymous`")
                    .mended_by(Remedy::Anonymous)
            })?;
        }
        Ok(Self(Arc::new(BucketState {
            site: site.to_owned(),
            connect,
            client: Mutex::new((client, None)),
        })))
    }

    /// One try, or two if the bucket turns out to be in another region.
    async fn once<T>(
        &self,
        request: impl AsyncFn(&dyn Client) -> object_store::Result<T>,
    ) -> Attempt<T> {
        let (client, used) = lock_uninherited(&self.0.client).clone();
        match request(&*client).await.map_err(Fault::from) {
            Err(Fault::Refused(Refusal { status, region: Some(region), .. }))
                if matches!(status.as_u16(), 301 | 307 | 400) && used.as_ref() != Some(&region) =>
            {
                let client = (self.0.connect)(Some(&region))?;
                *lock_uninherited(&self.0.client) = (Arc::clone(&client), Some(region));
                Ok(request(&*client).await?)
            }
            outcome => outcome,
        }
    }

    async fn call<T>(
        &self,
        request: impl AsyncFn(&dyn Client) -> object_store::Result<T>,
    ) -> Attempt<T> {
        retrying(async || self.once(&request).await).await
    }

    /// What is in a folder: all of it, or no more than is needed to show that it exists.
    async fn entries(&self, key: &str, all: bool) -> Attempt<RemoteListing> {
        // Without the slash, `train` would match `train2`.
        let prefix = (!key.is_empty()).then(|| format!("{key}/"));
        let name = |path: &Path| {
            Some(path.as_ref().strip_prefix(prefix.as_deref().unwrap_or(""))?.to_owned())
        };
        let mut folder = RemoteListing::new();
        let mut pages = Pages::default();
        let mut page_token = None;
        loop {
            let max_keys = (!all).then_some(2);
            let options = PaginatedListOptions {
                delimiter: Some("/".into()),
                page_token,
                max_keys,
                ..Default::default()
            };
            let page = self
                .call(async |it| it.list_paginated(prefix.as_deref(), options.clone()).await)
                .await?;
            let files = page.result.objects;
            let folders = page.result.common_prefixes;
            // Consoles mark a folder with an empty object of its name.
            for (name, file) in files.iter().filter_map(|it| Some((name(&it.location)?, it))) {
                folder.entry(name).or_insert(RemoteEntry::File(stamp(file)));
            }
            folder.extend(folders.iter().filter_map(name).map(|name| (name, RemoteEntry::Folder)));
            folder.remove("");
            page_token = pages.next(files.len() + folders.len(), page.page_token)?;
            if page_token.is_none() || !(all || folder.is_empty()) {
                return Ok(folder);
            }
        }
    }
}

fn path(key: &str) -> Result<Path> {
    Path::parse(key)
        .map_err(|_| error!(Invalid, "the name of an object cannot hold control characters"))
}

fn stamp(meta: &ObjectMeta) -> ObjectVersion {
    // Azure quotes an ETag in a header but not in a listing.
    let tag = meta.e_tag.as_deref().map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
    let tag = tag.filter(|tag| !tag.is_empty()).map(|tag| format!("\"{tag}\""));
    ObjectVersion { len: Some(meta.size), tag, modified: meta.last_modified.timestamp() }
}

#[async_trait(?Send)]
impl Site for Bucket {
    async fn list(&self, key: &str) -> Attempt<BTreeMap<String, RemoteListing>> {
        Ok([(key.to_owned(), self.entries(key, true).await?)].into())
    }

    async fn stat(&self, key: &str) -> Attempt<Option<RemoteEntry>> {
        if key.is_empty() {
            return self.entries(key, false).await.map(|_| Some(RemoteEntry::Folder));
        }
        let path = path(key)?;
        let file = match self.call(async |it| it.head(&path).await).await {
            Ok(meta) if meta.size > 0 => return Ok(Some(RemoteEntry::File(stamp(&meta)))),
            Ok(meta) => Ok(Some(RemoteEntry::File(stamp(&meta)))),
            Err(fault) if fault.is_absence() => Ok(None),
            // The answer to a HEAD has no body to say why. That to a listing does.
            Err(fault) if fault.is_denial() || fault.status() == Some(400) => Err(fault),
            Err(fault) => return Err(fault),
        };
        match self.entries(key, false).await {
            Ok(folder) if folder.is_empty() => file,
            Ok(_) => Ok(Some(RemoteEntry::Folder)),
            Err(fault) if fault.is_denial() && matches!(file, Ok(Some(_))) => file,
            // A bucket that is missing is not an object that is missing.
            Err(fault) if fault.is_absence() => Err(Fault::Final(fault.into())),
            Err(fault) => Err(fault),
        }
    }

    async fn open(&self, key: &str, stamp: &ObjectVersion) -> Attempt<RemoteFile> {
        let version = Version { bucket: self.clone(), path: path(key)?, stamp: stamp.clone() };
        let identity = Some(super::site::ObjectIdentity {
            key: CacheKey::of((&self.0.site, key, stamp)),
            version: stamp.tag.clone().unwrap_or_else(|| stamp.modified.to_string()),
        });
        Ok(RemoteFile::Remote { ranges: Arc::new(version), len: stamp.len.unwrap_or(0), identity })
    }

    fn send(
        &self,
        file: &std::path::Path,
        key: &str,
        go_on: StopCheck,
    ) -> Result<Box<dyn PendingFile>> {
        let file = File::open(file)?;
        let path = path(key)?;
        let len = file.metadata()?.len();
        let size = PART.max(len.div_ceil(MAX_PARTS));
        let id =
            block_on(async { Ok(self.call(async |it| it.create_multipart(&path).await).await?) })?;
        let mut upload =
            Upload { bucket: self.clone(), path, id, parts: Vec::new(), placed: false.into() };
        let Upload { path, id, .. } = &upload;
        let read = |number| -> Result<_> {
            go_on()?;
            let mut bytes = Vec::with_capacity(size.min(len) as usize);
            (&file).take(size).read_to_end(&mut bytes)?;
            Ok((number, PutPayload::from(bytes)))
        };
        let put = async |(number, part): (usize, PutPayload)| -> Result<_> {
            Ok(self.call(async |it| it.put_part(path, id, number, part.clone()).await).await?)
        };
        let parts = stream::iter(0..len.div_ceil(size).max(1) as usize).map(read).map_ok(&put);
        upload.parts = block_on(parts.try_buffered(PARTS_AT_ONCE).try_collect())?;
        Ok(Box::new(upload))
    }

    async fn copy(&self, from: &str, to: &str) -> Attempt<()> {
        let (source, target) = (path(from)?, path(to)?);
        let len = async |path| self.once(async |it| it.head(path).await).await.map(|it| it.size);
        let expected = retrying(async || len(&source).await).await?;
        self.call(async |it| it.copy(&source, &target).await).await?;
        // Azure may answer before it has copied, and shows an empty blob until it has.
        let is_whole = async || match len(&target).await? {
            found if found == expected => Ok(()),
            found => Err(Fault::Broken(format!("a copy has {found} of its {expected} bytes"))),
        };
        let outcome = retrying(is_whole).await;
        if outcome.is_err() {
            drop(self.remove(to).await);
        }
        outcome
    }

    async fn remove(&self, key: &str) -> Attempt<()> {
        let path = path(key)?;
        let outcome = self.call(async |it| it.delete(&path).await).await;
        outcome.or_else(|fault| if fault.is_absence() { Ok(()) } else { Err(fault) })
    }
}

/// An object as it was when it was listed.
struct Version {
    bucket: Bucket,
    path: Path,
    stamp: ObjectVersion,
}

#[async_trait(?Send)]
impl Ranges for Version {
    async fn get(&self, range: Range<u64>) -> Attempt<ByteStream> {
        let was = &self.stamp;
        let is_all = range.start == 0 && Some(range.end) == was.len;
        let options =
            GetOptions { range: (!is_all).then(|| range.into()), ..GetOptions::default() };
        let reply =
            self.bucket.once(async |it| it.get_opts(&self.path, options.clone()).await).await?;
        let is = stamp(&reply.meta);
        let same = was
            .tag
            .as_ref()
            .zip(is.tag)
            .map_or(was.modified == is.modified, |(was, is)| *was == is);
        if !same || was.len != is.len {
            return Err(Fault::changed());
        }
        Ok(reply.into_stream().err_into().boxed_local())
    }
}

/// Parts that have been uploaded, which no listing shows until they are joined.
struct Upload {
    bucket: Bucket,
    path: Path,
    id: String,
    parts: Vec<PartId>,
    placed: AtomicBool,
}

impl PendingFile for Upload {
    fn place(&self) -> Result<()> {
        let Self { bucket, path, id, parts, placed } = self;
        let join = bucket.call(async |it| it.complete_multipart(path, id, parts.clone()).await);
        block_on(async { Ok(join.await?) })?;
        placed.store(true, Relaxed);
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        if !*self.placed.get_mut() {
            let abort = self.bucket.call(async |it| it.abort_multipart(&self.path, &self.id).await);
            // The save has failed already, so its error is not held up for a whole outage.
            drop(block_on(async { Ok(tokio::time::timeout(3 * silence()?, abort).await) }));
        }
    }
}
