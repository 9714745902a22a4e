//! URLs held as paths: telling one, going up in one, and showing one without its secrets.

use std::iter::successors;
use std::path::{Path, PathBuf};

/// Whether `path` starts like `s3://`. One letter would be a drive.
pub(crate) fn is_url(path: &Path) -> bool {
    let text = path.as_os_str().as_encoded_bytes();
    let scheme = text.iter().take_while(|it| it.is_ascii_alphanumeric()).count();
    scheme > 1 && text[scheme..].starts_with(b"://")
}

/// As [`Path::parent`], but nothing is above a bucket, a host or a repository on the Hub.
pub(crate) fn parent(path: &Path) -> Option<&Path> {
    let top = if path.starts_with("hf://") { 4 } else { 2 };
    path.parent().filter(|_| !is_url(path) || path.components().count() > top)
}

/// The folder that holds `path`, in a form that can be opened.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// `path` as it may be shown: a URL loses its password and its query.
#[doc(hidden)]
pub fn redacted(path: &Path) -> PathBuf {
    match UrlParts::of(&path.to_string_lossy()) {
        Some(UrlParts { scheme, place, .. }) => format!("{scheme}://{place}").into(),
        None => path.to_owned(),
    }
}

/// `scheme://login@place?query`.
#[cfg_attr(not(feature = "remote"), expect(dead_code, reason = "secrets are only cut off"))]
pub(super) struct UrlParts<'a> {
    pub(super) scheme: String,
    pub(super) login: Option<&'a str>,
    pub(super) place: &'a str,
    pub(super) query: Option<&'a str>,
}

impl<'a> UrlParts<'a> {
    pub(super) fn of(url: &'a str) -> Option<Self> {
        let (scheme, rest) = url.split_once("://").filter(|_| is_url(Path::new(url)))?;
        let scheme = scheme.to_ascii_lowercase();
        let is_web = scheme.starts_with("http");
        let has_password = |host: &str| {
            let port = host.rsplit_once(':').filter(|_| !host.ends_with(']'));
            port.is_some_and(|(_, port)| !is_web || port.parse::<u16>().is_err())
        };
        let login_from = |start: usize| {
            let host = rest[start..].split(['/', '?']).next().unwrap_or_default();
            let len = match host.rfind('@') {
                // Azure's `container@account` is no login.
                Some(at) => (is_web || host.contains(':')).then_some(at),
                // Secret keys hold slashes, which people do not escape.
                None => has_password(host).then(|| rest[start..].find('@')).flatten(),
            };
            len.map(|len| start + len)
        };
        // Nor do they escape an `@`.
        let login_len = successors(login_from(0), |at| login_from(at + 1)).last();
        let (login, rest) =
            login_len.map_or((None, rest), |at| (Some(&rest[..at]), &rest[at + 1..]));
        // The name of an object may hold `#` and `?`.
        let rest = rest.split_once('#').filter(|_| is_web).map_or(rest, |(rest, _)| rest);
        let split = rest.split_once('?').filter(|(_, query)| is_web || query.contains('='));
        let (place, query) = split.map_or((rest, None), |(place, query)| (place, Some(query)));
        Some(Self { scheme, login, place, query })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_cut_off_and_nothing_else() {
        for (given, shown) in [
            ("https://me:secret@host:81/a.npy?sig=secret#top", "https://host:81/a.npy"),
            ("https://secret@host/a.npy?secret", "https://host/a.npy"),
            ("https://me:se/cret@host/a.npy", "https://host/a.npy"),
            ("https://me:s/e@cret@host/a.npy", "https://host/a.npy"),
            ("s3://KEY:12/secret@bucket/a.npy", "s3://bucket/a.npy"),
            ("az://box/a.npy?sv=1&sig=secret", "az://box/a.npy"),
        ] {
            assert_eq!(redacted(Path::new(given)).to_str(), Some(shown));
        }
        for kept in [
            "http://[::1]/a@2.npy",
            "http://host:81/a@2.npy",
            "s3://bucket/why?/#1@2.npy",
            "abfss://box@account.dfs.core.windows.net/a",
            "hf://datasets/a/b@main/c",
            "data/a?b=c",
        ] {
            assert_eq!(redacted(Path::new(kept)).to_str(), Some(kept));
        }
    }
}
