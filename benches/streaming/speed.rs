//! A shuffled epoch's throughput, as a share of that of reading the same file in order.
#![allow(unsafe_code, reason = "mapping a file, and dropping it from the cache")]

use std::fs::File;
use std::hint::black_box;
use std::io::{Read, Seek, SeekFrom};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::ptr::null_mut;

use crate::common::Target::{AtLeast, AtMost};
use crate::common::{Race, Random, in_child, report, seconds, touch};
use crate::files::{MIB, epoch, fill, options, random_file};

fn read_in_order(path: &Path) {
    let (mut file, mut buffer) = (File::open(path).unwrap(), vec![0; 256 << 10]);
    while file.read(&mut buffer).unwrap() > 0 {}
}

/// The most that a shuffle could reach: reads as long as those of the default budget, in a random
/// order, on eight threads, with nothing done to the bytes.
fn read_at_random(path: &Path, round: u64) {
    const CHUNK: u64 = 181 * 3072;
    let mut chunks = Vec::from_iter(0..path.metadata().unwrap().len() / CHUNK);
    Random(round).shuffle(&mut chunks);
    let read = |chunks: &[u64]| {
        let (mut file, mut buffer) = (File::open(path).unwrap(), vec![0; CHUNK as usize]);
        for chunk in chunks {
            file.seek(SeekFrom::Start(chunk * CHUNK)).unwrap();
            file.read_exact(&mut buffer).unwrap();
        }
    };
    std::thread::scope(|scope| {
        for part in chunks.chunks(chunks.len().div_ceil(8)) {
            scope.spawn(move || read(part));
        }
    });
}

/// Batches of 64 rows of 3 KiB in a full shuffle, from a mapping.
pub fn mapped_epoch(path: &Path, epoch: u64) {
    let file = File::open(path).unwrap();
    let (len, fd) = (file.metadata().unwrap().len() as usize, file.as_raw_fd());
    // SAFETY: a new mapping, at an address of the system's choosing.
    let start = unsafe { libc::mmap(null_mut(), len, libc::PROT_READ, libc::MAP_SHARED, fd, 0) };
    assert_ne!(start, libc::MAP_FAILED);
    // SAFETY: it is `len` bytes long, and nothing changes the file while it is mapped.
    let map = unsafe { std::slice::from_raw_parts(start.cast::<u8>(), len) };
    let (mut order, mut batch) = (Vec::from_iter(0..map.len() / 3072), Vec::new());
    Random(epoch).shuffle(&mut order);
    for rows in order.chunks(64) {
        batch.clear();
        rows.iter().for_each(|row| batch.extend_from_slice(&map[row * 3072..][..3072]));
        black_box(touch(&batch, u32::from));
    }
    // SAFETY: `map` is not used again.
    unsafe { libc::munmap(start, len) };
}

pub fn warm() {
    for (share, least) in [(1, [0.75, 0.7, 0.4]), (10, [0.55, 0.5, 0.3])] {
        let (bytes, budget) = (4096 * MIB / share, 256 * MIB / share);
        let file = random_file(bytes);
        let race = Race::timed(5, 5, |who, round| {
            seconds(|| match who {
                0 => read_in_order(file.path()),
                4 => mapped_epoch(file.path(), round),
                _ => epoch(&options([3072, 784, 64][who - 1], budget), file.path(), round),
            })
        });
        let (size, speed) = (
            format!("{} MiB, budget {}", bytes / MIB, budget / MIB),
            bytes as f64 / race.time(0) / 1e9,
        );
        for ((who, width), least) in (1..).zip([3072, 784, 64]).zip(least) {
            report(
                &format!("{size}, samples of {width} bytes"),
                race.ratio(0, who),
                AtLeast(least),
                &format!("in order {speed:.1} GB/s"),
            );
        }
        report(&format!("{size}, times as fast as mmap"), race.ratio(4, 1), AtLeast(1.0), "");
        let peak =
            |job| in_child(&[job, file.path().to_str().unwrap(), "3072", &budget.to_string()])[0];
        report(
            &format!("{size}, share of mmap's memory"),
            peak("dense") / peak("mapped"),
            AtMost(0.1),
            "",
        );
    }
}

pub fn cold() {
    let file = random_file(4096 * MIB);
    let race = Race::timed(9, 3, |who, round| {
        #[cfg(target_os = "linux")]
        // SAFETY: the descriptor is open, and the advice changes no contents.
        unsafe {
            libc::posix_fadvise(
                std::os::fd::AsRawFd::as_raw_fd(&file),
                0,
                0,
                libc::POSIX_FADV_DONTNEED,
            );
        }
        seconds(|| match who {
            0 => read_in_order(file.path()),
            1 => epoch(&options(3072, 1024 * MIB), file.path(), round),
            _ => read_at_random(file.path(), round),
        })
    });
    let (speed, bare) = ((4096 * MIB) as f64 / race.time(0) / 1e9, race.ratio(0, 2));
    let note = format!("in order {speed:.2} GB/s, bare random reads {bare:.2}");
    report(
        "4096 MiB, default budget, samples of 3072 bytes",
        race.ratio(0, 1),
        AtLeast(0.8),
        &note,
    );
}

pub fn scale() {
    let per_byte = |paths: [&Path; 2], sizes: [f64; 2]| {
        let options = options(3072, 128 * MIB);
        Race::timed(5, 2, |who, round| seconds(|| epoch(&options, paths[who], round)) / sizes[who])
            .ratio(1, 0)
    };
    let files = [400, 4000].map(|size| random_file(size * MIB));
    report(
        "time per sample, 4000 MiB over 400",
        per_byte(files.each_ref().map(|it| it.path()), [1.0, 10.0]),
        AtMost(1.3),
        "",
    );
    drop(files);

    for (few, shard) in [(100, 3_010_560), (1000, 301_056)] {
        let folders = [few, 10 * few].map(|count| {
            let folder = tempfile::tempdir().unwrap();
            (0..count).for_each(|number| {
                fill(
                    &File::create(folder.path().join(format!("part-{number}.bin"))).unwrap(),
                    shard,
                )
            });
            folder
        });
        let ratio = per_byte(folders.each_ref().map(|it| it.path()), [1.0, 10.0]);
        report(&format!("time per sample, {} shards over {few}", 10 * few), ratio, AtMost(1.3), "");
    }
}
