//! One commit of a dataset on the Hugging Face Hub.
//!
//! The Hub limits requests, so a folder is listed with all that is below it, a large file is
//! resolved once to a signed address elsewhere, and a small one is fetched once, whole.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::Url;
use serde_json::Value;

use super::fault::Attempt;
use super::http::{header, whole};
use super::link::{Link, Login, Visitor};
use super::retry::retrying;
use super::settings::{endpoint, in_home, is_on, path_in, var};
use super::site::{
    ObjectIdentity, ObjectVersion, Pages, RemoteEntry, RemoteFile, RemoteListing, Site, split,
};
use crate::error::{Error, Result, ensure, error};
use crate::storage::cache::CacheKey;
use crate::sync::lock_uninherited;

/// The hexadecimal digits of a Git hash. A file that is stored outside Git has a longer one.
const GIT_HASH: usize = 40;

pub(super) struct Hub {
    endpoint: Url,
    id: String,
    commit: String,
    visitor: Arc<Visitor>,
    /// The repository's folder in the cache of `huggingface_hub`.
    local: Option<PathBuf>,
    files: Mutex<HashMap<String, Arc<Link>>>,
    /// Folders that were listed without their subfolders, to find one name.
    glanced: Mutex<HashMap<String, RemoteListing>>,
}

fn home() -> Option<PathBuf> {
    path_in("HF_HOME")
        .or_else(|| Some(path_in("XDG_CACHE_HOME").or(in_home(".cache"))?.join("huggingface")))
}

fn token() -> Option<String> {
    let stored =
        || std::fs::read_to_string(path_in("HF_TOKEN_PATH").or(Some(home()?.join("token")))?).ok();
    let token = var("HF_TOKEN").or(var("HUGGING_FACE_HUB_TOKEN")).or_else(stored)?;
    Some(token.trim().to_owned()).filter(|token| !token.is_empty())
}

fn unexpected() -> Error {
    error!(Io, "the server did not answer as the Hub does; check HF_ENDPOINT")
}

fn hash(value: &Value) -> Option<String> {
    let is_hash =
        |text: &&str| text.len() >= GIT_HASH && text.chars().all(|it| it.is_ascii_hexdigit());
    value.as_str().filter(is_hash).map(str::to_owned)
}

impl Hub {
    /// Fixes the commit of `hf://datasets/ID@REVISION`.
    pub(super) async fn connect(site: &str, anonymous: bool) -> Attempt<Self> {
        let name = site.trim_start_matches("hf://datasets/");
        let (id, revision) = name.split_once('@').unwrap_or((name, "main"));
        let mut hub = Self::new(id, anonymous)?;
        let revision = percent_decode_str(revision).decode_utf8_lossy();
        let (reply, _) =
            hub.ask(hub.url(&["api", "datasets"], &["revision", &revision], "")).await?;
        hub.commit = hash(&reply["sha"]).ok_or_else(unexpected)?;
        Ok(hub)
    }

    fn new(id: &str, anonymous: bool) -> Result<Self> {
        ensure!(
            !is_on("HF_HUB_OFFLINE"),
            Io,
            "HF_HUB_OFFLINE is set; unset it, or open the dataset's snapshot in the Hub cache by its path"
        );
        let address = var("HF_ENDPOINT").unwrap_or("https://huggingface.co".to_owned());
        let endpoint = Url::parse(&endpoint(&address, "HF_ENDPOINT")?).map_err(|_| unexpected())?;
        let anonymous = anonymous || is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN");
        let login = (!anonymous).then_some(Login::Token(token));
        let cache = path_in("HF_HUB_CACHE")
            .or(path_in("HUGGINGFACE_HUB_CACHE"))
            .or_else(|| Some(home()?.join("hub")));
        Ok(Self {
            visitor: Visitor::new(endpoint.clone(), login),
            endpoint,
            id: id.to_owned(),
            commit: String::new(),
            local: cache.map(|cache| cache.join(format!("datasets--{}", id.replace('/', "--")))),
            files: Mutex::default(),
            glanced: Mutex::default(),
        })
    }

    /// `ENDPOINT/before/ID/after/key`, with each segment escaped.
    fn url(&self, before: &[&str], after: &[&str], key: &str) -> Url {
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty()
                .extend(before)
                .extend(self.id.split('/'))
                .extend(after)
                .extend(key.split_terminator('/'));
        }
        url
    }

    /// A reply of the API, and the address of its next page.
    async fn ask(&self, url: Url) -> Attempt<(Value, Option<String>)> {
        retrying(async || {
            let response = self.visitor.get(&url, None).await?;
            let links = header(response.headers(), "link").unwrap_or_default();
            let next = links
                .split('<')
                .filter_map(|link| link.split_once('>'))
                .find(|(_, rel)| rel.contains("next"));
            let next =
                next.map(|(next, _)| response.url().join(next).map(String::from)).transpose();
            let reply = serde_json::from_slice(&whole(response).await?);
            Ok((reply.map_err(|_| unexpected())?, next.map_err(|_| unexpected())?))
        })
        .await
    }

    async fn tree(&self, key: &str, recursive: bool) -> Attempt<BTreeMap<String, RemoteListing>> {
        let mut url = self.url(&["api", "datasets"], &["tree", &self.commit], key);
        url.set_query(recursive.then_some("recursive=true"));
        let mut folders = BTreeMap::from([(key.to_owned(), RemoteListing::new())]);
        let mut pages = Pages::default();
        loop {
            let (page, next) = self.ask(url).await?;
            let entries = page.as_array().ok_or_else(unexpected)?;
            for entry in entries {
                let (folder, name) = split(entry["path"].as_str().ok_or_else(unexpected)?);
                let node = match entry["type"].as_str() {
                    Some("directory") => RemoteEntry::Folder,
                    _ => RemoteEntry::File(ObjectVersion {
                        len: Some(entry["size"].as_u64().ok_or_else(unexpected)?),
                        tag: hash(&entry["lfs"]["oid"]).or_else(|| hash(&entry["oid"])),
                        ..ObjectVersion::default()
                    }),
                };
                folders.entry(folder.to_owned()).or_default().insert(name.to_owned(), node);
            }
            let Some(next) = pages.next(entries.len(), next)? else { return Ok(folders) };
            // A mirror passes on links to the Hub itself, which would get no token.
            url = self.url(&["api", "datasets"], &["tree", &self.commit], key);
            url.set_query(next.split_once('?').map(|(_, query)| query));
        }
    }

    /// Where `huggingface_hub` has put the file, for this commit or for another that shares it.
    fn downloaded(&self, key: &str, stamp: &ObjectVersion) -> Option<PathBuf> {
        let local = self.local.as_ref()?;
        let blob = stamp.tag.as_ref().map(|hash| local.join("blobs").join(hash));
        let is_whole = |path: &PathBuf| {
            path.metadata().is_ok_and(|it| it.is_file() && Some(it.len()) == stamp.len)
        };
        blob.into_iter()
            .chain([local.join("snapshots").join(&self.commit).join(key)])
            .find(is_whole)
    }
}

#[async_trait(?Send)]
impl Site for Hub {
    async fn list(&self, key: &str) -> Attempt<BTreeMap<String, RemoteListing>> {
        self.tree(key, true).await
    }

    async fn stat(&self, key: &str) -> Attempt<Option<RemoteEntry>> {
        if key.is_empty() {
            return Ok(Some(RemoteEntry::Folder));
        }
        let (folder, name) = split(key);
        if !lock_uninherited(&self.glanced).contains_key(folder) {
            let found = self.tree(folder, false).await?.remove(folder).unwrap_or_default();
            lock_uninherited(&self.glanced).insert(folder.to_owned(), found);
        }
        Ok(lock_uninherited(&self.glanced).get(folder).and_then(|folder| folder.get(name)).cloned())
    }

    async fn open(&self, key: &str, stamp: &ObjectVersion) -> Attempt<RemoteFile> {
        if let Some(path) = self.downloaded(key, stamp) {
            return Ok(RemoteFile::Local(path));
        }
        let len = stamp.len.unwrap_or(0);
        let link = || {
            let mut link = Link::new(
                &self.visitor,
                self.url(&["datasets"], &["resolve", &self.commit], key),
                len,
                None,
            );
            link.is_elsewhere = true;
            if stamp.tag.as_ref().is_some_and(|hash| hash.len() == GIT_HASH) {
                link.copied();
            }
            Arc::new(link)
        };
        let ranges =
            Arc::clone(lock_uninherited(&self.files).entry(key.to_owned()).or_insert_with(link));
        let version = stamp.tag.as_ref().unwrap_or(&self.commit);
        Ok(RemoteFile::Remote {
            ranges,
            len,
            identity: Some(ObjectIdentity {
                key: CacheKey::of((&self.id, key, version, len)),
                version: version.clone(),
            }),
        })
    }
}
