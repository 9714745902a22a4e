//! The ways of writers other than the library's own.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use ndbatch::Dataset;
use ndbatch::ndarray::Ix1;
use parquet::basic::Encoding;
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::column::writer::ColumnCloseResult;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedFileWriter, SerializedPageWriter, TrackedWrite};
use parquet::schema::parser::parse_message_type;
use tempfile::tempdir;

use crate::common::fails;

/// Writes one `column` of `rows`, whose `pages` are as they are given.
fn write(path: &Path, column: &str, rows: usize, pages: impl IntoIterator<Item = Page>) {
    let schema = Arc::new(parse_message_type(&format!("message m {{ {column}; }}")).unwrap());
    let mut file =
        SerializedFileWriter::new(File::create(path).unwrap(), schema, Arc::default()).unwrap();
    let (mut bytes, mut levels) = (TrackedWrite::new(Vec::new()), 0);
    for page in pages {
        let len = page.buffer().len();
        levels += i64::from(page.num_values());
        SerializedPageWriter::new(&mut bytes).write_page(CompressedPage::new(page, len)).unwrap();
    }
    let bytes = Bytes::from(bytes.into_inner().unwrap());
    let metadata = ColumnChunkMetaData::builder(file.schema_descr().column(0))
        .set_num_values(levels)
        .set_total_compressed_size(bytes.len() as i64)
        .set_total_uncompressed_size(bytes.len() as i64);
    let closed = ColumnCloseResult {
        bytes_written: bytes.len() as u64,
        rows_written: rows as u64,
        metadata: metadata.build().unwrap(),
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    let mut group = file.next_row_group().unwrap();
    group.append_column(&bytes, closed).unwrap();
    group.close().unwrap();
    file.close().unwrap();
}

/// A page of the second version, which claims a row for each value.
fn page(len: usize, levels: [Vec<u8>; 2], values: impl Iterator<Item = u8>) -> Page {
    Page::DataPageV2 {
        buf: levels.concat().into_iter().chain(values).collect(),
        num_values: len as u32,
        encoding: Encoding::PLAIN,
        num_nulls: 0,
        num_rows: len as u32,
        rep_levels_byte_len: levels[0].len() as u32,
        def_levels_byte_len: levels[1].len() as u32,
        is_compressed: false,
        statistics: None,
    }
}

#[test]
fn lists_may_cross_pages_of_the_second_version() {
    const LEN: usize = 300;
    let folder = tempdir().unwrap();
    let path = folder.path().join("lists.parquet");
    // A small row group is taken whole, and a large one by its pages.
    for rows in [20, 1500] {
        let values = Vec::from_iter(0..(rows * LEN) as i64);
        let pages = values.chunks(1000).map(|values| {
            let repeated = values.iter().flat_map(|it| [2, u8::from(it % LEN as i64 != 0)]);
            let levels = [repeated.collect(), [2, 1].repeat(values.len())];
            page(values.len(), levels, values.iter().flat_map(|it| it.to_le_bytes()))
        });
        write(&path, "repeated int64 x", rows, pages);
        let dataset = Dataset::options().memory(100_000).open(&path).unwrap();
        let alone = (0..20).map(|row| dataset.get(&[row]));
        for batch in alone.chain(dataset.batches(100)) {
            let mut batch = batch.unwrap();
            let indices = batch.indices().to_vec();
            for (list, row) in batch.take_sequences::<i64>("x").unwrap().iter().zip(indices) {
                assert!(list.as_slice().unwrap() == &values[row * LEN..][..LEN], "row {row}");
            }
        }
    }
}

#[test]
fn a_time_of_sparks_that_nanoseconds_cannot_hold_is_an_error() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("times.parquet");
    let read = |days_since_1970: i32| {
        let time =
            5_i64.to_le_bytes().into_iter().chain((2_440_588 + days_since_1970).to_le_bytes());
        write(&path, "required int96 at", 1, [page(1, Default::default(), time)]);
        Dataset::open(&path)?.array::<i64, Ix1>("at")
    };
    for days in [-106_751, 0, 106_751] {
        assert_eq!(read(days).unwrap()[0], i64::from(days) * 86_400_000_000_000 + 5);
    }
    for days in [-106_752, 106_752, 2_932_896] {
        fails(read(days), &["\"at\"", "1677 to 2262"]);
    }
}
