//! Peak memory where the shape of the data could make it far more than the budget.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use ndbatch::ndarray::{Array1, Array2, Ix1, Ix2};
use ndbatch::{Batch, ChunkSource, ChunkTable, DType, Dataset, Field, Mixture, Tensors};

use crate::child::{in_child, status};

/// The MiB by which taking `x` from each batch raises this process's peak. The pages of this
/// program's own code that come in meanwhile do not count.
fn peak_of(batches: impl Iterator<Item = ndbatch::Result<Batch>>) -> usize {
    let before = status("RssAnon");
    for batch in batches {
        batch.unwrap().take::<u8, Ix2>("x").unwrap();
    }
    (status("VmHWM") - status("RssFile")).saturating_sub(before) >> 10
}

#[test]
fn overlapping_windows_in_memory_are_not_spread_out() {
    in_child("", || {
        let rows = Tensors::new().with("x", Array2::<u8>::ones((4500, 4096)));
        let windows = Dataset::from_tensors(rows).unwrap().windows(64, 1).unwrap();
        // The second has 64 times as many samples as there are rows, each a whole row.
        for (dataset, size) in [(windows.clone(), 1), (windows.unbatch().unwrap(), 32)] {
            let peak = peak_of(dataset.batches(size).shuffle(1, 0).take(2000));
            assert!(peak < 16, "{peak} MiB");
        }
    });
}

/// Chunks of 16 MiB, and a last one of less than a batch.
struct ShortTail([Field; 1]);

const CHUNK: usize = 16_384;
const LEN: usize = 6 * CHUNK + 2;

impl ChunkSource for ShortTail {
    fn fields(&self) -> &[Field] {
        &self.0
    }

    fn chunks(&self) -> ChunkTable {
        ChunkTable::equal(LEN, CHUNK)
    }

    fn read(&self, chunk: usize) -> Result<Tensors, Box<dyn Error + Send + Sync>> {
        Ok(Tensors::new().with("x", Array2::<u8>::ones((CHUNK.min(LEN - chunk * CHUNK), 1024))))
    }
}

#[test]
fn a_short_chunk_brings_no_third_one_into_the_window() {
    // Without this, the allocator would keep freed chunks and blur the count.
    in_child("export MALLOC_MMAP_THRESHOLD_=1000000", || {
        let source = ShortTail([Field::new("x", DType::U8, [1024])]);
        let dataset = Dataset::options().memory(33 << 20).from_source(source).unwrap();
        // Two chunks in the window, and one that the source is returning.
        let peak = peak_of(dataset.batches(4).shuffle(2, 0).epochs(3).threads(0));
        assert!(peak < 3 * 16 + 8, "{peak} MiB");
    });
}

#[test]
fn each_iterator_that_streams_has_a_budget_of_its_own() {
    in_child("", || {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(256 << 20).unwrap();
        let options = Dataset::options().dense("x:u8[1024]".parse().unwrap()).memory(32 << 20);
        let (dataset, before) = (options.open(&file).unwrap(), status("RssAnon"));
        let mut running = Vec::new();
        for count in 1..=4 {
            let mut batches = dataset.batches(1024).shuffle(count as u64, 0);
            assert_eq!(batches.by_ref().take(64).flatten().count(), 64);
            running.push(batches);
            // How much of this program's code has been paged in differs by a MiB from run to run.
            let peak = (status("VmHWM") - status("RssFile") - before) >> 10;
            assert!((24 * count..=36 * count).contains(&peak), "{peak} MiB for {count}");
        }
    });
}

fn hashed(hash: u64, part: usize, index: usize) -> u64 {
    hash.wrapping_mul(1_000_003).wrapping_add((index * 1000 + part) as u64)
}

/// Takes every batch, and gives a hash of the order and the MiB by which that raised the peak.
/// Each value of sample `i` has to be `i % 251`.
fn order_and_peak(batches: impl Iterator<Item = ndbatch::Result<Batch>>) -> (u64, usize) {
    // This resets the peak, which making the data has raised.
    std::fs::write("/proc/self/clear_refs", "5").unwrap();
    let before = status("VmRSS");
    let mut hash = 0_u64;
    for batch in batches {
        let mut batch = batch.unwrap();
        let rows = batch.take::<u8, Ix2>("x").unwrap();
        for ((row, index), part) in rows.outer_iter().zip(batch.indices()).zip(batch.parts()) {
            assert_eq!([row[0], row[row.len() - 1]], [(index % 251) as u8; 2]);
            hash = hashed(hash, *part, *index);
        }
    }
    (hash, (status("VmHWM") - before) >> 10)
}

#[cfg(feature = "parquet")]
#[test]
fn a_mixture_of_many_parts_with_large_chunks_keeps_to_its_budget_and_its_order() {
    in_child("", || {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("part.parquet");
        let rows = Array2::from_shape_fn((6144, 128), |(sample, _)| (sample % 251) as u64);
        Dataset::from_tensors(Tensors::new().with("x", rows)).unwrap().save(&path).unwrap();
        let part = || Dataset::options().memory(128 << 20).open(&path).unwrap();
        let mixture = (0..100).fold(Mixture::new(), |mixture, _| mixture.with(part(), 1.0));
        let (order, peak) = order_and_peak(mixture.batches(256).shuffle(1, 0).take(1000));
        assert!(peak < 128 + 20, "{peak} MiB");
        // The order that stored checkpoints were made for.
        assert_eq!(order, 9086323316791239933);
    });
}

#[test]
fn a_mixture_of_many_parts_with_a_file_for_each_sample_keeps_to_its_budget_and_its_order() {
    in_child("", || {
        let folder = tempfile::tempdir().unwrap();
        const BYTES: usize = 16 << 10;
        let path = |sample: usize| folder.path().join(format!("{sample:03}.npy"));
        let zeros = Tensors::new().with("x", Array1::<u8>::zeros(BYTES));
        Dataset::from_tensors(zeros).unwrap().save(path(0)).unwrap();
        let mut file = std::fs::read(path(0)).unwrap();
        let header = file.len() - BYTES;
        for sample in 1..400 {
            file[header..].fill((sample % 251) as u8);
            std::fs::write(path(sample), &file).unwrap();
        }
        let part = Dataset::options().memory(16 << 20).sample_per_file().open(&folder).unwrap();
        let part = part.rename(part.fields()[0].name(), "x").unwrap();
        let mixture = (0..30).fold(Mixture::new(), |mixture, _| mixture.with(part.clone(), 1.0));
        let (order, peak) = order_and_peak(mixture.batches(64).shuffle(1, 0).take(100));
        assert!(peak < 16 + 20, "{peak} MiB");
        // The order that stored checkpoints were made for.
        assert_eq!(order, 8275936191406293862);
    });
}

/// Three chunks of 300 texts. Sample `i` is its number, repeated up to 200 times.
struct Texts {
    fields: Vec<Field>,
    reads: Arc<AtomicUsize>,
}

fn text(sample: usize) -> String {
    sample.to_string().repeat(sample % 200)
}

fn texts(chunk: usize) -> Tensors {
    let samples = chunk * 300..(chunk + 1) * 300;
    let numbers = Array1::from_iter(samples.clone().map(|sample| sample as u32));
    Tensors::new().with_texts("text", samples.map(text)).with("number", numbers)
}

impl ChunkSource for Texts {
    fn fields(&self) -> &[Field] {
        &self.fields
    }

    fn chunks(&self) -> ChunkTable {
        ChunkTable::uneven([(300, 100_000); 3])
    }

    fn read(&self, chunk: usize) -> Result<Tensors, Box<dyn Error + Send + Sync>> {
        self.reads.fetch_add(1, SeqCst);
        Ok(texts(chunk))
    }
}

fn check_parts_with_no_room_for_a_chunk() {
    let reads = Arc::new(AtomicUsize::new(0));
    let fields = Dataset::from_tensors(texts(0)).unwrap().fields().to_vec();
    let source = Texts { fields, reads: Arc::clone(&reads) };
    let part = Dataset::options().memory(200_000).from_source(source).unwrap();
    let mixture = (0..4).fold(Mixture::new(), |mixture, _| mixture.with(part.clone(), 1.0));
    let run = || mixture.batches(50).shuffle(1, 0);
    let samples = |batch: ndbatch::Result<Batch>| {
        let batch = batch.unwrap();
        let indices = batch.indices().iter().copied();
        assert_eq!(batch.texts("text").unwrap(), Vec::from_iter(indices.clone().map(text)));
        assert!(
            batch
                .view::<u32, Ix1>("number")
                .unwrap()
                .iter()
                .map(|&n| n as usize)
                .eq(indices.clone())
        );
        Vec::from_iter(batch.parts().iter().copied().zip(indices))
    };
    let whole = Vec::from_iter(run().threads(0).map(samples));
    // A part may begin its second pass.
    assert!(reads.load(SeqCst) <= 4 * (3 + 1), "{reads:?} reads");
    let checkpoint = run().nth(30).unwrap().unwrap().checkpoint();
    assert_eq!(Vec::from_iter(run().resume(&checkpoint).map(samples)), whole[31..]);
    let order = whole.iter().flatten().fold(0, |hash, &(part, index)| hashed(hash, part, index));
    // The order that stored checkpoints were made for.
    assert_eq!(order, 11736024645017492636);
}

#[test]
fn parts_with_no_room_for_a_chunk_read_it_once_and_keep_their_rows_and_their_order() {
    check_parts_with_no_room_for_a_chunk();
}

#[test]
fn a_mixture_goes_on_without_a_scratch_folder() {
    in_child("export TMPDIR=/no/such/folder", check_parts_with_no_room_for_a_chunk);
}

#[test]
fn running_out_of_memory_names_the_budget() {
    in_child("ulimit -v 2000000", || {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(8 << 30).unwrap();
        // The first budget holds the data, and the second a window of it.
        for (budget, layout) in [(9_000_000_000, "x:u8[1024]"), (5_000_000_000, "x:u8[2147483648]")]
        {
            let options = Dataset::options().dense(layout.parse().unwrap()).memory(budget);
            let error = options.open(&file).unwrap().batches(1).next().unwrap().unwrap_err();
            assert_eq!(error.kind(), ndbatch::ErrorKind::TooLarge);
            let text = error.to_string();
            assert!(text.contains(&format!("budget of {budget} bytes")), "{text}");
            assert!(text.contains(".memory("), "{text}");
        }
    });
}
