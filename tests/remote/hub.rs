//! The Hugging Face Hub, as a mock that gives its documented replies.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Instant;

use ndbatch::{Dataset, SaveOptions};
use serde_json::{Value, json};

use crate::common::numbered;
use crate::remote::server::{Message, Server};
use crate::remote::sites::{Site, escaped, files, hash, ranged};
use crate::remote::{alone, assert_same, edition, epoch, fails, seen, set, streamed};

const URL: &str = "hf://datasets/me/set";

/// The commit that `main` is at, and the signature that the other host takes.
static MAIN: AtomicUsize = AtomicUsize::new(0);
static SIGNATURE: AtomicUsize = AtomicUsize::new(0);

/// Files of this size are kept outside Git.
const LARGE: usize = 100_000;

pub fn commit(number: usize) -> String {
    format!("{number:040x}")
}

struct Hub {
    server: Server,
    /// The other host, with a folder for each commit.
    store: Site,
}

impl Hub {
    fn start() -> Self {
        let store = Site::web();
        store.server.meddle(|_, request, answer| match request.query("Signature") {
            Some(it) if it == format!("SECRET{}", SIGNATURE.load(SeqCst)) => answer(request),
            _ => Message::reply(403, "<Code>AccessDenied</Code>"),
        });
        let (folder, elsewhere) = (store.local(""), store.url.clone());
        let server = Server::start(move |request| answer(&folder, &elsewhere, request));
        set("HF_ENDPOINT", server.url());
        Self { server, store }
    }

    fn local(&self, number: usize, name: &str) -> PathBuf {
        self.store.local(&format!("{}/{name}", commit(number)))
    }

    /// How many calls of the API, and how many for files, since last asked.
    fn calls(&self) -> (usize, usize) {
        let requests = self.server.requests();
        let api = requests.iter().filter(|it| it.path().starts_with("/api/")).count();
        (api, requests.len() - api)
    }
}

pub fn answer(folder: &Path, elsewhere: &str, request: &Message) -> Message {
    let refuse = |status, code| Message::reply(status, "{}").with("x-error-code", code);
    let path = request.path();
    let Some((_, rest)) = path.split_once("/datasets/me/set/") else {
        return refuse(401, "RepoNotFound");
    };
    let (verb, rest) = rest.split_once('/').unwrap();
    if verb == "revision" {
        return match request.target().rsplit('/').next().unwrap() {
            "main" => Message::reply(200, json!({"sha": commit(MAIN.load(SeqCst))}).to_string()),
            "refs%2Fconvert%2Fparquet" => {
                Message::reply(200, json!({"sha": commit(2)}).to_string())
            }
            _ => refuse(404, "RevisionNotFound"),
        };
    }
    let (sha, key) = rest.split_once('/').unwrap_or((rest, ""));
    let root = folder.join(sha);
    match (verb, fs::read(root.join(key))) {
        ("tree", _) if root.join(key).is_dir() => tree(&root, key, request),
        ("resolve", Ok(bytes)) if bytes.len() < LARGE => {
            ranged(request, &bytes).with("x-repo-commit", sha)
        }
        ("resolve", Ok(bytes)) => Message::reply(302, "").with("x-linked-size", bytes.len()).with(
            "location",
            format!("{elsewhere}/{}?Signature=SECRET{}", escaped(rest), SIGNATURE.load(SeqCst)),
        ),
        _ => refuse(404, "EntryNotFound"),
    }
}

/// In pages of five.
fn tree(root: &Path, key: &str, request: &Message) -> Message {
    let all = files(root);
    let mut paths = Vec::from_iter(all.iter().flat_map(|name| Path::new(name).ancestors()));
    let is_deep = request.query("recursive").is_some();
    paths.retain(|path| {
        path.parent().is_some_and(|it| it == Path::new(key) || (is_deep && it.starts_with(key)))
    });
    paths.sort();
    paths.dedup();
    let describe = |path: &&Path| match fs::read(root.join(path)) {
        Err(_) => json!({"type": "directory", "path": path, "size": 0, "oid": commit(9)}),
        Ok(bytes) => {
            let mut entry = json!({"type": "file", "path": path, "size": bytes.len(), "oid": format!("{:040x}", hash(&bytes))});
            if bytes.len() >= LARGE {
                entry["lfs"] =
                    json!({"oid": format!("{:064x}", hash(&bytes)), "size": bytes.len()});
            }
            entry
        }
    };
    let from = request.query("cursor").map_or(0, |it| it.parse().unwrap());
    let reply = Message::reply(
        200,
        Value::from_iter(paths.iter().skip(from).take(5).map(describe)).to_string(),
    );
    let deep = if is_deep { "recursive=true&" } else { "" };
    let next =
        format!("http://{}{}?{deep}cursor={}", request.header("host"), request.path(), from + 5);
    if from + 5 < paths.len() {
        reply.with("link", format!("<{next}>; rel=\"next\""))
    } else {
        reply
    }
}

#[test]
fn a_repository_opens_like_its_clone_in_few_calls() {
    alone(|| {
        let hub = Hub::start();
        let shards = |bytes| SaveOptions::new().shard_size(bytes);
        edition(0).save_with(hub.local(0, "data/train.safetensors"), shards(1_100_000)).unwrap();
        numbered(300, 256)
            .save_with(hub.local(0, "data/test.safetensors"), shards(80_000))
            .unwrap();
        for split in ["train", "test"] {
            assert_same(&streamed().split(split), URL, &hub.local(0, ""));
            // The commit and two pages; each file once, however many ranges are read of it.
            let (api, resolved) = hub.calls();
            assert!(api == 3 && resolved <= 8, "{api} and {resolved}");
        }
        let name = "data/train-00002-of-00004.safetensors";
        assert_same(&streamed(), &format!("{URL}@main/{name}"), &hub.local(0, name));

        numbered(7, 4).save(hub.local(2, "a b/c.npz")).unwrap();
        for revision in ["refs/convert/parquet", "refs%2Fconvert%2Fparquet", "~parquet"] {
            assert_same(&streamed(), &format!("{URL}@{revision}/a b"), &hub.local(2, "a b"));
        }
    });
}

#[test]
fn an_epoch_outlasts_a_new_commit_an_expired_signature_and_the_limit() {
    alone(|| {
        let hub = Hub::start();
        (0..2).for_each(|it| edition(it).save(hub.local(it, "a.safetensors")).unwrap());
        let dataset = streamed().open(URL).unwrap();
        hub.calls();
        MAIN.store(1, SeqCst);
        SIGNATURE.store(1, SeqCst);
        hub.server.meddle(|number, request, answer| match number {
            0 => Message::reply(429, "").with("ratelimit", "\"resolvers\";r=0;t=1"),
            _ => answer(request),
        });
        let start = Instant::now();
        let batches = seen(dataset.batches(100).shuffle(7, 0)).unwrap();
        assert!(start.elapsed().as_secs() >= 1);
        assert!(batches == epoch(&streamed(), hub.local(0, "")).unwrap());
        assert_eq!(hub.calls(), (0, 2));
        assert_same(&streamed(), URL, &hub.local(1, ""));
    });
}

#[test]
fn the_token_goes_to_the_hub_alone() {
    alone(|| {
        let hub = Hub::start();
        edition(0).save(hub.local(0, "a.safetensors")).unwrap();
        hub.server.meddle(|_, request, answer| match request.header("authorization") {
            "Bearer hf_SECRET" => answer(request),
            _ => Message::reply(401, "").with("x-error-code", "GatedRepo"),
        });
        fails(Dataset::open(URL), &["gated", "HF_TOKEN"]);
        let home = std::env::home_dir().unwrap().join(".cache/huggingface");
        fs::create_dir_all(&home)
            .and_then(|()| fs::write(home.join("token"), "hf_SECRET\n"))
            .unwrap();
        assert_same(&streamed(), URL, &hub.local(0, ""));
        assert!(hub.store.server.requests().iter().all(|it| it.header("authorization").is_empty()));
        fails(Dataset::options().anonymous().open(URL), &["gated"]);
        set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
        fails(Dataset::open(URL), &["gated"]);
        set("HF_HUB_DISABLE_IMPLICIT_TOKEN", "");

        fails(Dataset::open("hf://datasets/me/other"), &["no such dataset"]);
        fails(Dataset::open(format!("{URL}@v9")), &["no such revision"]);
        fails(Dataset::open(format!("{URL}/none/a.npy")), &["not found"]);
        fails(numbered(1, 1).save(format!("{URL}/b.npz")), &["can be saved to"]);
        set("HF_TOKEN", "hf_SECRET_but_wrong");
        fails(Dataset::open(URL), &["gated"]);
        set("HF_HUB_OFFLINE", "1");
        fails(Dataset::open(URL), &["HF_HUB_OFFLINE"]);
    });
}

#[test]
fn a_token_that_is_renewed_during_a_run_is_used() {
    alone(|| {
        let hub = Hub::start();
        edition(0).save(hub.local(0, "a.safetensors")).unwrap();
        set("HF_TOKEN", "hf_SECRET_old");
        let dataset = streamed().open(URL).unwrap();
        set("HF_TOKEN", "hf_SECRET_new");
        // The signed address expires, so the Hub has to be asked again.
        SIGNATURE.fetch_add(1, SeqCst);
        hub.server.meddle(|_, request, answer| match request.header("authorization") {
            "Bearer hf_SECRET_new" => answer(request),
            _ => Message::reply(401, ""),
        });
        hub.calls();
        assert_eq!(crate::common::order(dataset.batches(100)).len(), dataset.len());
        assert!(hub.calls().1 > 0);
    });
}

#[test]
fn files_in_the_hubs_own_cache_are_not_fetched() {
    alone(|| {
        let hub = Hub::start();
        edition(0)
            .save_with(hub.local(0, "a.safetensors"), SaveOptions::new().shard_size(1_400_000))
            .unwrap();
        let repository =
            std::env::home_dir().unwrap().join(".cache/huggingface/hub/datasets--me--set");
        let snapshot = repository.join("snapshots").join(commit(0));
        [&snapshot, &repository.join("blobs")]
            .iter()
            .for_each(|it| fs::create_dir_all(it).unwrap());
        let names = files(&hub.local(0, ""));
        let bytes = Vec::from_iter(names.iter().map(|name| fs::read(hub.local(0, name)).unwrap()));
        // Of this commit; of another; and cut short.
        fs::write(snapshot.join(&names[0]), &bytes[0]).unwrap();
        fs::write(repository.join(format!("blobs/{:064x}", hash(&bytes[1]))), &bytes[1]).unwrap();
        fs::write(snapshot.join(&names[2]), &bytes[2][..999]).unwrap();
        assert_same(&streamed(), URL, &hub.local(0, ""));
        assert_eq!(hub.calls().1, 1);
        assert!(hub.store.server.requests().iter().all(|it| it.path().ends_with(&names[2])));
    });
}

#[test]
fn an_address_is_not_signed_for_one_range() {
    alone(|| {
        let hub = Hub::start();
        edition(0).save(hub.local(0, "a.safetensors")).unwrap();
        hub.server.meddle(|_, request, answer| {
            let mut reply = answer(request);
            if let Some(location) = reply.headers.get_mut("location") {
                *location += &format!("&only={}", request.header("range"));
            }
            reply
        });
        hub.store.server.meddle(|_, request, answer| match request.query("only") {
            Some(only) if only.is_empty() || only == request.header("range") => answer(request),
            _ => Message::reply(403, "Auth failed: invalid range"),
        });
        let (name, local) = ("a.safetensors", hub.local(0, "a.safetensors"));
        assert_same(&streamed(), URL, &local);
        assert_eq!(hub.calls().1, 1);
        let plain = format!("{}/datasets/me/set/resolve/{}/{name}", hub.server.url(), commit(0));
        assert_same(&streamed(), &plain, &local);
        assert!(hub.calls().1 < 6);

        // A mirror may serve large files itself.
        let bytes = fs::read(&local).unwrap();
        hub.server.meddle(move |_, request, answer| match answer(request) {
            reply if reply.target() == "302" => ranged(request, &bytes),
            reply => reply,
        });
        assert_same(&streamed(), URL, &local);
        let is_whole = |it: &&Message| it.path().ends_with(name) && it.header("range").is_empty();
        assert_eq!(hub.server.requests().iter().filter(is_whole).count(), 1);
    });
}

#[test]
fn shards_that_are_known_are_resolved_only_when_read() {
    alone(|| {
        let hub = Hub::start();
        let save = |shards: u64| {
            let options = SaveOptions::new().shard_size(4_110_000 / shards);
            edition(0).save_with(hub.local(0, "data/train.safetensors"), options).unwrap();
        };
        let resolved_to_open = || {
            hub.calls();
            assert_eq!(Dataset::open(URL).unwrap().len(), 4000);
            hub.calls().1
        };
        save(10);
        assert_eq!([resolved_to_open(), resolved_to_open()], [10, 0]);

        // So many shards are saved with an index, of which two are checked at once.
        set("XDG_CACHE_HOME", "/dev/null/none");
        save(40);
        assert_eq!(resolved_to_open(), 3);
        assert_same(&streamed(), URL, &hub.local(0, ""));
    });
}
