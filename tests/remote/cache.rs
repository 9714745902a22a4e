//! The disk cache saves fetching, keeps to its size, and can never spoil a batch.

use std::path::Path;
use std::{env, fs};

use ndbatch::{Dataset, OpenOptions};
use tempfile::tempdir;

use crate::child;
use crate::remote::server::Cut;
use crate::remote::sites::{Site, files, on_each_site};
use crate::remote::{BYTES, again, assert_same, edition, epoch, fails, seen, soon, streamed};

on_each_site!(
    what_is_cached_is_not_fetched_again,
    a_full_cache_keeps_what_it_has,
    damage_is_fetched_again_and_mended,
    a_new_version_is_not_read_from_the_old_ones_cache,
    processes_share_it_and_may_be_killed,
    a_full_disk_only_costs_fetching,
);

const NAME: &str = "a.safetensors";
const ROOMY: u64 = 1 << 30;

fn cached(site: &Site, folder: &Path, limit: u64) -> OpenOptions {
    edition(0).save(site.local(NAME)).unwrap();
    site.publish();
    streamed().cache(folder, limit)
}

/// The bytes that an epoch fetches. It must be right.
#[track_caller]
fn fetched(site: &Site, options: &OpenOptions) -> usize {
    site.server.bytes();
    assert_same(options, &site.at(NAME), &site.local(NAME));
    site.server.bytes()
}

fn size(folder: &Path) -> usize {
    files(folder).iter().map(|name| fs::metadata(folder.join(name)).unwrap().len() as usize).sum()
}

fn what_is_cached_is_not_fetched_again(site: &Site) {
    let folder = tempdir().unwrap();
    let options = cached(site, folder.path(), ROOMY);
    let dataset = options.open(site.at(NAME)).unwrap();
    seen(dataset.batches(100).shuffle(7, 0)).unwrap();
    let first = site.server.bytes() as f64 / BYTES as f64;
    assert!((1.0..1.2).contains(&first), "{first}");
    seen(dataset.batches(100).shuffle(7, 1)).unwrap();
    assert_eq!(site.server.requests().len(), 0);
    assert_eq!(fetched(site, &options.memory(ROOMY)), 0);

    fails(
        Dataset::options().cache(site.local(NAME), ROOMY).open(site.at(NAME)),
        &["cannot keep a cache"],
    );
}

fn a_full_cache_keeps_what_it_has(site: &Site) {
    let folder = tempdir().unwrap();
    let options = cached(site, folder.path(), BYTES as u64 / 2);
    fetched(site, &options);
    let kept = files(folder.path());
    let second = fetched(site, &options) as f64 / BYTES as f64;
    assert!((0.5..0.65).contains(&second), "{second}");
    assert!(size(folder.path()) <= BYTES / 2);
    assert!(kept.iter().all(|name| folder.path().join(name).exists()));
}

fn damage_is_fetched_again_and_mended(site: &Site) {
    let folder = tempdir().unwrap();
    let options = cached(site, folder.path(), ROOMY);
    fetched(site, &options);
    let paths = Vec::from_iter(files(folder.path()).iter().map(|name| folder.path().join(name)));
    let other = fs::read(&paths[1]).unwrap();
    for (number, path) in paths.iter().enumerate() {
        let mut bytes = fs::read(path).unwrap();
        match number % 4 {
            0 => bytes[9] ^= 1,
            1 => bytes.truncate(bytes.len() / 2),
            2 => bytes.clear(),
            _ => bytes.clone_from(&other),
        }
        fs::write(path, bytes).unwrap();
    }
    assert!(fetched(site, &options) >= BYTES);
    assert_eq!(fetched(site, &options), 0);
}

fn a_new_version_is_not_read_from_the_old_ones_cache(site: &Site) {
    let folder = tempdir().unwrap();
    let options = cached(site, folder.path(), ROOMY);
    fetched(site, &options);
    edition(1).save(site.local(NAME)).unwrap();
    site.publish();
    assert!(fetched(site, &options) >= BYTES);
}

/// Where another process is to read, what it must find, and its cache.
const JOB: &str = "NDBATCH_TEST_JOB";

fn job(site: &Site, folder: &Path, limit: u64) -> String {
    let (url, local, folder) = (site.at(NAME), site.local(NAME), folder.display());
    format!("{url}\n{}\n{folder}\n{limit}\n{}", local.display(), site.server.url())
}

fn did_job() -> bool {
    let Ok(job) = env::var(JOB) else { return false };
    let job = Vec::from_iter(job.lines());
    crate::remote::set("AWS_ENDPOINT_URL", job[4]);
    assert_same(&streamed().cache(job[2], job[3].parse().unwrap()), job[0], job[1].as_ref());
    true
}

fn processes_share_it_and_may_be_killed(site: &Site) {
    if did_job() {
        return;
    }
    let (folder, small) = (tempdir().unwrap(), tempdir().unwrap());
    let options = cached(site, folder.path(), ROOMY);
    let process = |folder: &Path, limit| {
        let mut command = again();
        command.env(JOB, job(site, folder, limit));
        command
    };
    site.server.meddle(|_, request, answer| {
        let reply = answer(request);
        if reply.body.len() < 1 << 20 { reply } else { reply.cut(Cut::Stall) }
    });
    let mut doomed =
        process(folder.path(), ROOMY).stdout(std::process::Stdio::null()).spawn().unwrap();
    soon(|| site.server.stalled() > 0);
    doomed.kill().and_then(|()| doomed.wait()).unwrap();
    site.server.behave();

    std::thread::scope(|scope| {
        for (folder, limit) in [(&folder, ROOMY), (&small, 1 << 20)].repeat(2) {
            let command = process(folder.path(), limit);
            scope.spawn(|| child::passes(command));
        }
    });
    assert!((1 << 19..=1 << 20).contains(&size(small.path())));
    assert_eq!(fetched(site, &options), 0);
}

/// A limit on the size of files fails a write as a full disk does.
fn a_full_disk_only_costs_fetching(site: &Site) {
    if did_job() {
        return;
    }
    let folder = tempdir().unwrap();
    let options = cached(site, folder.path(), ROOMY);
    for blocks in [0, 16] {
        let mut command = child::this_test(&format!("trap '' XFSZ; ulimit -f {blocks}"));
        command.arg("--include-ignored").env(JOB, job(site, folder.path(), ROOMY));
        child::passes(command);
    }
    epoch(&options, site.at(NAME)).unwrap();
    assert_eq!(fetched(site, &options), 0);
}
