//! Peak memory where the shape of the data could make it far more than the budget.

use std::error::Error;

use ndbatch::ndarray::{Array2, Ix2};
use ndbatch::{Batch, ChunkSource, ChunkTable, DType, Dataset, Field, Tensors};

use crate::child::{in_child, status};

/// The MiB by which taking `x` from each batch raises this process's peak.
fn peak_of(batches: impl Iterator<Item = ndbatch::Result<Batch>>) -> usize {
    let before = status("VmRSS");
    for batch in batches {
        batch.unwrap().take::<u8, Ix2>("x").unwrap();
    }
    (status("VmHWM") - before) >> 10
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
