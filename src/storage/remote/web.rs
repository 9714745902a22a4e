//! A plain web server. It has folders only where it makes index pages for them.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use percent_encoding::percent_decode_str;
use reqwest::{Response, Url};

use super::address::Secrets;
use super::fault::{Attempt, Fault};
use super::http::{header, whole};
use super::link::{Link, Login, Visitor, content_range, version};
use super::retry::retrying;
use super::site::{ObjectIdentity, ObjectVersion, RemoteEntry, RemoteFile, RemoteListing, Site};
use super::spool::Spooled;
use crate::error::{Result, error};
use crate::storage::cache::CacheKey;
use crate::sync::lock_uninherited;

/// The query that each key was given with.
pub(super) type Queries = HashMap<String, String>;

pub(super) struct Web {
    site: String,
    /// For the keys that were given with none of their own.
    query: Option<String>,
    queries: Queries,
    visitor: Arc<Visitor>,
    files: Mutex<HashMap<String, Arc<Link>>>,
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn parse(url: &str) -> Result<Url> {
    Url::parse(url).map_err(|cause| error!(Invalid, "this is not a URL: {cause}"))
}

fn is_page(response: &Response) -> bool {
    header(response.headers(), "content-type").is_some_and(|it| it.starts_with("text/html"))
}

impl Web {
    pub(super) fn new(
        site: &str,
        Secrets { login, query }: Secrets,
        queries: Queries,
    ) -> Result<Self> {
        let login = login.map(|login| {
            let (user, password) = login.split_once(':').unwrap_or((&login, ""));
            Login::Password(decoded(user), decoded(password))
        });
        let visitor = Visitor::new(parse(site)?, login);
        Ok(Self { site: site.to_owned(), query, queries, visitor, files: Mutex::default() })
    }

    fn query(&self, key: &str) -> Option<&str> {
        self.queries.get(key).or(self.query.as_ref()).map(String::as_str)
    }

    fn url(&self, key: &str) -> Result<Url> {
        let mut url = parse(&format!("{}/{key}", self.site))?;
        url.set_query(self.query(key));
        Ok(url)
    }

    /// The file at `key`, and whether it is a web page.
    async fn probe(&self, key: &str) -> Attempt<(Arc<Link>, bool)> {
        let url = self.url(key)?;
        let link = |len, version| Link::new(&self.visitor, url.clone(), len, version);
        // Not HEAD, which an address that is signed for GET refuses.
        let response = match self.visitor.get(&url, Some(&(0..1))).await {
            Err(fault) if fault.status() == Some(416) => {
                return Ok((Arc::new(link(0, None)), false));
            }
            outcome => outcome?,
        };
        let is_page = is_page(&response);
        let has_ranges = response.status() == 206;
        let len = if has_ranges {
            content_range(&response).map(|(_, len)| len)
        } else {
            response.content_length()
        };
        let is_elsewhere = !self.visitor.is_home(response.url());
        let mut link = match (len, version(&response)) {
            (Some(len), Some(version)) => link(len, Some(version)),
            // Only one request for all of it can tell its length, or rule out a blend of versions.
            _ => {
                let response =
                    if has_ranges { self.visitor.get(&url, None).await? } else { response };
                let copy = Spooled::keep(response).await?;
                // A reply that ends by closing its connection does not show that it broke off.
                if let Some(len) = len.filter(|len| *len != copy.len) {
                    return Err(Fault::Broken(format!("found {} bytes, expected {len}", copy.len)));
                }
                let link = link(copy.len, None);
                link.copied().get(|_| true, async { Ok(copy) }).await?;
                link
            }
        };
        link.is_elsewhere = is_elsewhere;
        if !has_ranges {
            link.copied();
        }
        Ok((Arc::new(link), is_page))
    }

    async fn file(&self, key: &str) -> Attempt<(Arc<Link>, bool)> {
        if let Some(link) = lock_uninherited(&self.files).get(key) {
            return Ok((Arc::clone(link), false));
        }
        let (link, is_page) = retrying(async || self.probe(key).await).await?;
        Ok((
            Arc::clone(lock_uninherited(&self.files).entry(key.to_owned()).or_insert(link)),
            is_page,
        ))
    }

    /// What the index page of Apache, nginx or Python's server links to, if `key` has one.
    async fn index(&self, key: &str) -> Attempt<Option<RemoteListing>> {
        let url = self.url(&if key.is_empty() || key.ends_with('/') {
            key.to_owned()
        } else {
            format!("{key}/")
        })?;
        let fetch = async || match self.visitor.get(&url, None).await {
            Ok(response) if is_page(&response) => {
                Ok((response.url().clone(), whole(response).await?))
            }
            Err(fault) if !matches!(fault.status(), Some(400..=405 | 410)) => Err(fault),
            _ => Ok((url.clone(), Vec::new())),
        };
        let (base, page) = retrying(fetch).await?;
        let page = String::from_utf8_lossy(&page);
        let entry = |link: &str| {
            let target = base.join(&link.split_once('"')?.0.replace("&amp;", "&")).ok()?;
            let name = target
                .path()
                .strip_prefix(base.path())
                .filter(|_| target.origin() == base.origin())?;
            let (name, node) = name
                .strip_suffix('/')
                .map_or((name, RemoteEntry::File(ObjectVersion::default())), |name| {
                    (name, RemoteEntry::Folder)
                });
            // Names are as on disk, but for the characters that would mean something else in a URL.
            let plain = decoded(name).replace('%', "%25").replace('?', "%3F").replace('#', "%23");
            (!plain.is_empty() && !plain.contains(['/', '\\'])).then_some((plain, node))
        };
        let is_index = ["<title>Index of ", "<title>Directory listing for "]
            .iter()
            .any(|it| page.contains(it));
        Ok(is_index.then(|| page.split("href=\"").skip(1).filter_map(entry).collect()))
    }
}

/// The parts of a query that may choose the file. Those that sign it differ from run to run.
fn unsigned(query: &str) -> Vec<&str> {
    let name = |part: &str| part.split('=').next().unwrap_or_default().to_ascii_lowercase();
    let is_signature = |name: &str| name == "sig" || name.ends_with("signature");
    let is_signed = query.split('&').any(|part| is_signature(&name(part)));
    let signs = |name: &str| {
        let terms = "expires policy key-pair-id awsaccesskeyid googleaccessid \
                     se si sip sp spr sr srt ss st sv ske skoid sks skt sktid skv";
        is_signature(name)
            || ["x-amz-", "x-goog-"].iter().any(|it| name.starts_with(it))
            || terms.split(' ').any(|it| it == name)
    };
    query.split('&').filter(|part| !(is_signed && signs(&name(part)))).collect()
}

fn no_listing() -> Fault {
    error!(Unsupported, "the server has no index of this folder; give the URL of a file").into()
}

#[async_trait(?Send)]
impl Site for Web {
    async fn list(&self, key: &str) -> Attempt<BTreeMap<String, RemoteListing>> {
        Ok([(key.to_owned(), self.index(key).await?.ok_or_else(no_listing)?)].into())
    }

    async fn stat(&self, key: &str) -> Attempt<Option<RemoteEntry>> {
        let (link, is_page) = match self.file(key).await {
            Err(fault) if fault.is_absence() && (key.is_empty() || key.ends_with('/')) => {
                return Err(no_listing());
            }
            outcome => outcome?,
        };
        if is_page && self.index(key).await?.is_some() {
            return Ok(Some(RemoteEntry::Folder));
        }
        Ok(Some(RemoteEntry::File(ObjectVersion {
            len: Some(link.len),
            ..ObjectVersion::default()
        })))
    }

    async fn open(&self, key: &str, _: &ObjectVersion) -> Attempt<RemoteFile> {
        let (link, _) = self.file(key).await?;
        let query = unsigned(self.query(key).unwrap_or_default());
        let identity = link.version.clone().map(|version| ObjectIdentity {
            key: CacheKey::of((&self.site, key, &query, link.len, &version)),
            version,
        });
        Ok(RemoteFile::Remote { len: link.len, ranges: link, identity })
    }
}
