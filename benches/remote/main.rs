//! A bucket that answers each request 50 ms late: a shuffled epoch beside a plain download and
//! litdata, and opening many shards. Start it with `benches/remote/run`.

mod bucket;
#[path = "../common/mod.rs"]
mod common;

use std::io::{self, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;
use std::{env, fs, thread};

use common::Target::{AtLeast, AtMost};
use common::{Consumer, Race, Random, numbers_from, report, seconds};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Dataset, SaveOptions, Tensors};
use tempfile::TempDir;

/// These make 1 GB of `f32`.
const ROWS: usize = 325_520;
const WIDTH: usize = 768;
const BUDGET: u64 = 256 << 20;

fn main() {
    let Some(arguments) = common::child_arguments() else {
        return common::run_parts(&[
            ("epoch", epoch),
            ("shards", shards),
            ("terabyte", terabyte),
            ("bytes", bytes),
        ]);
    };
    let start = Instant::now();
    let dataset = Dataset::options().memory(BUDGET).open(&arguments[0]).unwrap();
    let opened = start.elapsed();
    if arguments[1] == "open" {
        return println!("{}", opened.as_secs_f64());
    }
    let mut batches = dataset.batches(256).shuffle(1, 0);
    batches.next().unwrap().unwrap();
    let first = start.elapsed();
    match &*arguments[1] {
        "epoch" => Consumer::default().eat_all(batches),
        "read" => batches.for_each(|batch| drop(batch.unwrap())),
        _ => {}
    }
    let [opened, first, all] = [opened, first, start.elapsed()].map(|it| it.as_secs_f64());
    println!("{opened} {first} {all}");
}

struct Site(TempDir, String);

impl Site {
    /// Serves `rows` samples as the shards of `s3://bench/ours`.
    fn new(rows: usize, shard_size: u64) -> Self {
        let site = Self::empty();
        let options = SaveOptions::new().shard_size(shard_size);
        samples(rows).save_with(site.folder().join("a.safetensors"), options).unwrap();
        site
    }

    fn empty() -> Self {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("bench/ours")).unwrap();
        let address = bucket::serve(root.path().to_owned());
        Self(root, address)
    }

    fn folder(&self) -> PathBuf {
        self.0.path().join("bench/ours")
    }

    fn run(&self, command: &mut Command) -> Vec<f64> {
        numbers_from(command.env("AWS_ENDPOINT_URL", format!("http://{}", self.1)))
    }

    /// The seconds until it is open, until the first batch, and until the last, in a process that has
    /// never seen the data. The `job` says where it stops: "open", "batch", "read" or, to use the values too, "epoch".
    fn ours(&self, job: &str) -> Vec<f64> {
        [&bucket::BYTES, &bucket::REQUESTS].iter().for_each(|counter| counter.store(0, Relaxed));
        let cache = tempfile::tempdir().unwrap();
        let mut command = Command::new(env::current_exe().unwrap());
        self.run(
            command.args(["child", "s3://bench/ours", job]).env("XDG_CACHE_HOME", cache.path()),
        )
    }

    fn litdata(&self, job: &str) -> Vec<f64> {
        let mut command = Command::new(env::var_os("PYTHON").expect("start benches/remote/run"));
        self.run(command.args(["benches/remote/peers.py", job]).arg(self.0.path().join("bench")))
    }

    /// Fetches every byte in ranges of 8 MiB, 32 at a time, which is what the budget would hold.
    fn download(&self) {
        const RANGE: u64 = 8 << 20;
        let files = fs::read_dir(self.folder()).unwrap().map(Result::unwrap);
        let ranges = Vec::from_iter(files.flat_map(|file| {
            let len = file.metadata().unwrap().len();
            (0..len)
                .step_by(RANGE as usize)
                .map(move |at| (file.file_name(), at, len.min(at + RANGE)))
        }));
        let next = AtomicU64::new(0);
        let fetch = || -> io::Result<()> {
            let mut stream = BufReader::new(TcpStream::connect(&self.1)?);
            let mut buffer = vec![0; RANGE as usize];
            while let Some((name, start, end)) = ranges.get(next.fetch_add(1, Relaxed) as usize) {
                let (name, last) = (name.display(), end - 1);
                let request = format!(
                    "GET /bench/ours/{name} HTTP/1.1\r\nrange: bytes={start}-{last}\r\n\r\n"
                );
                stream.get_mut().write_all(request.as_bytes())?;
                bucket::head(&mut stream);
                stream.read_exact(&mut buffer[..(end - start) as usize])?;
            }
            Ok(())
        };
        thread::scope(|scope| {
            (0..BUDGET / RANGE).for_each(|_| _ = scope.spawn(|| fetch().unwrap()))
        });
    }
}

fn samples(rows: usize) -> Dataset {
    let mut random = Random(7);
    let data = Array2::from_shape_simple_fn((rows, WIDTH), || random.bits() as f32);
    Dataset::from_arrays(data, Array1::<u8>::zeros(rows)).unwrap()
}

fn epoch() {
    let site = Site::new(ROWS, 64 << 20);
    site.litdata("write");
    for (link, speed, target) in [("no limit", 0, 0.6), ("5 Gbit/s", 625_000_000, 0.9)] {
        bucket::LINK.store(speed, Relaxed);
        let mut first = 0.0;
        let race = Race::timed(3, 3, |who, _| match who {
            0 => seconds(|| site.download()),
            1 => site.litdata("epoch")[0],
            _ => {
                let times = site.ours("epoch");
                first = times[1];
                times[2]
            }
        });
        let note = format!(
            "{:.2} s against {:.2} s; first batch {first:.2} s",
            race.time(2),
            race.time(0)
        );
        report(
            &format!("an epoch over a download, {link}"),
            race.ratio(0, 2),
            AtLeast(target),
            &note,
        );
        report(&format!("an epoch over litdata's, {link}"), race.ratio(1, 2), AtLeast(2.0), "");
    }
    bucket::LINK.store(0, Relaxed);
    site.ours("epoch");
    report("requests for a GB", bucket::REQUESTS.load(Relaxed) as f64, AtMost(200.0), "");
}

fn shards() {
    let site = Site::new(10_000, 10 * (4 * WIDTH as u64 + 1));
    fs::remove_file(site.folder().join(".index.ndbatch")).unwrap();
    let race = Race::timed(3, 1, |_, _| site.ours("open")[0]);
    report("seconds to open 1,000 shards with no index", race.time(0), AtMost(3.0), "");
}

/// The shards are links to one file of 100 MB.
fn terabyte() {
    for extension in ["safetensors", "tar"] {
        let site = Site::empty();
        let shard = site.0.path().join("shard").with_extension(extension);
        samples(ROWS / 10).save(&shard).unwrap();
        let link = |number: usize| site.folder().join(format!("a-{number:05}.{extension}"));
        (0..10_000).for_each(|number| fs::hard_link(&shard, link(number)).unwrap());
        index_links(&site.folder(), &link(0), (0..10_000).map(link));
        let times = site.ours("batch");
        let note = format!("{:.2} s to open", times[0]);
        report(
            &format!("seconds to the first batch of a terabyte of {extension}"),
            times[1],
            AtMost(5.0),
            &note,
        );
    }
}

/// Writes the index of `links` to `first` without scanning a terabyte, by the format in the manual.
fn index_links(folder: &Path, first: &Path, links: impl Iterator<Item = PathBuf>) {
    const HEAD: &[u8] = b"ndbatch index 1\n";
    Dataset::options().index(first, None).unwrap();
    let path = folder.join(".index.ndbatch");
    let mut entry = Vec::new();
    GzDecoder::new(&fs::read(&path).unwrap()[HEAD.len()..]).read_to_end(&mut entry).unwrap();
    let mut index = GzEncoder::new(HEAD.to_vec(), Compression::default());
    for link in links {
        let name = link.file_name().unwrap().as_encoded_bytes();
        entry[8..][..name.len()].copy_from_slice(name);
        index.write_all(&entry).unwrap();
    }
    fs::write(path, index.finish().unwrap()).unwrap();
}

fn bytes() {
    let mut random = Random(7);
    let mut column = |_| Array1::from_shape_simple_fn(8_000_000, || random.bits() as u32);
    let table = (0..9).fold(Tensors::new(), |all, at| all.with(format!("c{at}"), column(at)));
    let table = Dataset::from_tensors(table).unwrap();
    let mut cases = vec![("jsonl", table.slice(..4_000_000).unwrap()), ("tar", samples(ROWS / 3))];
    cases.extend(cfg!(feature = "parquet").then_some(("parquet", table)));
    for (extension, dataset) in cases {
        let site = Site::empty();
        let path = site.folder().join("a").with_extension(extension);
        dataset.save(&path).unwrap();
        drop(fs::remove_file(site.folder().join(".index.ndbatch")));
        let fetched = |job| {
            site.ours(job);
            bucket::BYTES.load(Relaxed) as f64 / fs::metadata(&path).unwrap().len() as f64
        };
        report(
            &format!("{extension}: bytes to open and read, over the file's"),
            fetched("read"),
            AtMost(1.05),
            "",
        );
        Dataset::options().index(&path, None).unwrap();
        report(
            &format!("{extension}: percent fetched to open, once indexed"),
            100.0 * fetched("open"),
            AtMost(1.0),
            "",
        );
    }
}
