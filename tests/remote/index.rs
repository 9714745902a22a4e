//! An index beside the data spares every process the opening, and never gives stale data.

use std::fs;
use std::path::Path;

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Dataset, ErrorKind, SaveOptions, Tensors};

use crate::remote::sites::{Site, on_each_site};
use crate::remote::{BYTES, assert_same, edition, fails, seen, set, streamed};

const INDEX: &str = ".index.ndbatch";

on_each_site!(
    uploaded_shards_open_by_their_index,
    a_folder_is_indexed_in_every_split,
    a_stale_or_damaged_index_is_passed_over,
    a_change_that_only_reading_shows_is_an_error,
    two_ranks_fetch_about_their_shares,
    a_lone_run_fills_its_cache_in_large_blocks,
);

/// Makes this process one that has never seen the data.
fn forget_scans() {
    set("XDG_CACHE_HOME", "/dev/null/none");
}

fn numbers(rows: usize) -> Dataset {
    let column = |step: i64| Array1::from_shape_fn(rows, |row| 1_000_000_000 + row as i64 * step);
    Dataset::from_tensors(Tensors::new().with("a", column(7)).with("b", column(11))).unwrap()
}

fn column(path: impl AsRef<Path>) -> ndbatch::Result<Array1<i64>> {
    Dataset::open(path)?.array("a")
}

fn uploaded_shards_open_by_their_index(site: &Site) {
    forget_scans();
    let wide =
        Dataset::from_arrays(Array2::<u32>::ones((4000, 512)), Array1::<u8>::zeros(4000)).unwrap();
    let mut cases =
        vec![("a.jsonl", numbers(300_000)), ("b.tar", wide.clone()), ("c.safetensors", wide)];
    cases.extend(cfg!(feature = "parquet").then(|| ("d.parquet", numbers(1_500_000))));
    for (name, dataset) in cases {
        let folder = site.local(&name[..1]);
        fs::create_dir(&folder).unwrap();
        let shard = if name.starts_with('d') { 1 << 20 } else { 200 << 10 };
        dataset.save_with(folder.join(name), SaveOptions::new().shard_size(shard)).unwrap();
        site.publish();
        site.server.bytes();
        let remote = Dataset::open(site.at(&name[..1])).unwrap();
        let stored: u64 =
            fs::read_dir(&folder).unwrap().map(|it| it.unwrap().metadata().unwrap().len()).sum();
        let fetched = site.server.bytes() as f64 / stored as f64;
        assert!(fetched <= 0.01, "{name}: {fetched}");
        assert_eq!((remote.len(), remote.info().notes()), (dataset.len(), &[][..]));
        let first = dataset.fields()[0].name();
        assert!(
            remote.array::<f64, ndbatch::ndarray::IxDyn>(first).unwrap()
                == dataset.array::<f64, _>(first).unwrap()
        );
    }
}

fn a_folder_is_indexed_in_every_split(site: &Site) {
    for split in ["train", "test"] {
        numbers(20_000).save(site.local(&format!("{split}.jsonl"))).unwrap();
    }
    assert_eq!(Dataset::options().index(site.local(""), None).unwrap()[0].1, 2);
    let listed = [site.local(INDEX), site.local("train.jsonl")];
    assert_eq!(Dataset::options().open_shards(listed).unwrap().len(), 20_000);
    site.publish();
    site.server.bytes();
    assert_eq!(Dataset::options().split("test").open(site.at("")).unwrap().len(), 20_000);
    assert!(site.server.bytes() < 20_000);
}

fn a_stale_or_damaged_index_is_passed_over(site: &Site) {
    forget_scans();
    let path = site.local("a.jsonl");
    numbers(50_000).save(&path).unwrap();
    assert!(!site.local(INDEX).exists());
    let written = Dataset::options().index(&path, None).unwrap();
    assert_eq!(written, [(site.local(INDEX), 1)]);
    let [text, index] = [&path, &site.local(INDEX)].map(|it| fs::read(it).unwrap());
    let check = |why: &str| {
        site.publish();
        for path in [site.at("a.jsonl").into(), path.clone()] {
            let dataset = Dataset::open(path).unwrap();
            assert!(dataset.info().notes()[0].contains(why), "{:?}", dataset.info().notes());
            assert_eq!(
                dataset.len(),
                fs::read_to_string(site.local("a.jsonl")).unwrap().lines().count()
            );
        }
    };
    for (at, why) in [(3, "damaged"), (14, "later version"), (index.len() / 2, "damaged")] {
        let mut damaged = index.clone();
        damaged[at] ^= 4;
        fs::write(site.local(INDEX), damaged).unwrap();
        check(why);
    }
    fs::write(site.local(INDEX), index).unwrap();
    fs::write(&path, [&text[..], b"{\"a\":1,\"b\":2}\n"].concat()).unwrap();
    check("has changed");
    // Two short rows in the place of the first keep the length.
    let first = text.iter().position(|&it| it == b'\n').unwrap();
    let rows = format!("{:first$}", "{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}");
    fs::write(&path, [rows.as_bytes(), &text[first..]].concat()).unwrap();
    check("has changed");
}

fn a_change_that_only_reading_shows_is_an_error(site: &Site) {
    forget_scans();
    let path = site.local("a.jsonl");
    numbers(50_000).save(&path).unwrap();
    Dataset::options().index(&path, None).unwrap();
    let row =
        format!("{{\"a\":{},\"b\":{}}}", 1_000_000_000 + 7 * 25_000, 1_000_000_000 + 11 * 25_000);
    let rows = format!("{:1$}", "{\"a\":1,\"b\":2}\n{\"a\":3,\"b\":4}", row.len());
    std::thread::sleep(std::time::Duration::from_millis(20));
    fs::write(&path, fs::read_to_string(&path).unwrap().replace(&row, &rows)).unwrap();
    site.publish();
    assert_eq!(column(&path).unwrap().len(), 50_001);
    let error = fails(column(site.at("a.jsonl")), &["a.jsonl", "ndbatch index"]);
    assert_eq!(error.kind(), ErrorKind::Changed);
    let output = tempfile::tempdir().unwrap();
    Dataset::options().index(site.at("a.jsonl"), Some(output.path())).unwrap();
    fs::copy(output.path().join(INDEX), site.local(INDEX)).unwrap();
    site.publish();
    site.server.bytes();
    let remote = Dataset::open(site.at("a.jsonl")).unwrap();
    assert!(site.server.bytes() < 2000);
    assert_eq!(remote.array::<i64, ndbatch::ndarray::Ix1>("a").unwrap(), column(&path).unwrap());
}

fn two_ranks_fetch_about_their_shares(site: &Site) {
    forget_scans();
    let wide =
        Dataset::from_arrays(Array2::<u32>::ones((24_000, 512)), Array1::<u8>::zeros(24_000))
            .unwrap();
    for name in ["a.safetensors", "b.tar"] {
        wide.save(site.local(name)).unwrap();
        site.publish();
        for rank in 0..2 {
            site.server.bytes();
            let dataset = Dataset::options().memory(32 << 20).open(site.at(name)).unwrap();
            assert_eq!(
                crate::common::order(dataset.batches(100).shuffle(7, 0).shard(rank, 2)).len(),
                12_000
            );
            let shares = 2.0 * site.server.bytes() as f64
                / fs::metadata(site.local(name)).unwrap().len() as f64;
            assert!(shares <= 1.2, "{name}: {shares}");
        }
    }
}

fn a_lone_run_fills_its_cache_in_large_blocks(site: &Site) {
    edition(0).save(site.local("a.safetensors")).unwrap();
    site.publish();
    let cache = tempfile::tempdir().unwrap();
    let options = streamed().cache(cache.path(), 2 * BYTES as u64);
    let dataset = options.open(site.at("a.safetensors")).unwrap();
    site.server.requests();
    seen(dataset.batches(100).shuffle(7, 0)).unwrap();
    assert!(site.server.requests().len() <= 4);
    assert_same(&options, &site.at("a.safetensors"), &site.local("a.safetensors"));
    assert_eq!(site.server.bytes(), 0);
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_with_no_page_index_opens_by_its_footer() {
    crate::remote::alone(|| {
        use arrow_array::{ArrayRef, Int64Array, RecordBatch};
        use parquet::file::properties::{EnabledStatistics, WriterProperties};

        let site = Site::web();
        let values = Int64Array::from_iter_values(
            (0..3_000_000_i64).map(|it| it.wrapping_mul(0x9e37_79b9_7f4a_7c15_u64 as i64)),
        );
        let batch =
            RecordBatch::try_from_iter([("a", std::sync::Arc::new(values) as ArrayRef)]).unwrap();
        let properties = WriterProperties::builder()
            .set_statistics_enabled(EnabledStatistics::Chunk)
            .set_offset_index_disabled(true)
            .set_max_row_group_row_count(Some(3_000_000))
            .set_data_page_row_count_limit(usize::MAX);
        let file = fs::File::create(site.local("a.parquet")).unwrap();
        let mut writer =
            parquet::arrow::ArrowWriter::try_new(file, batch.schema(), Some(properties.build()))
                .unwrap();
        writer.write(&batch).unwrap();
        writer.close().unwrap();
        let chunks = |path: &Path| Dataset::open(path).unwrap().info().chunks().len();
        let expected = chunks(&site.local("a.parquet"));
        assert!(expected > 20);
        assert_eq!(chunks(site.at("a.parquet").as_ref()), expected);
        assert!(site.server.bytes() < 24_000_000 / 100);
        assert_eq!(chunks(site.at("a.parquet").as_ref()), expected);
        assert_eq!(site.server.bytes(), 0);
    });
}
