//! A URL gives what a local copy gives, and fetches little more than it needs.

use std::fs;

use ndbatch::{Checkpoint, Dataset, ErrorKind, SaveOptions, Tensors};

use crate::common::numbered;
use crate::remote::sites::{Site, on_each_site};
use crate::remote::{BYTES, assert_same, edition, epoch, fails, seen, streamed};

on_each_site!(
    every_format_gives_the_batches_of_a_local_copy,
    folders_splits_and_shards_are_found,
    hdf5_gives_the_batches_of_a_local_copy,
    a_checkpoint_moves_between_a_url_and_a_copy,
    each_byte_is_fetched_about_once_and_each_rank_its_share,
    a_compressed_file_takes_few_requests,
    reading_works_inside_a_callers_runtime,
    what_is_missing_or_empty_is_named,
);

fn every_format_gives_the_batches_of_a_local_copy(site: &Site) {
    let names = ["a.safetensors", "b.npz", "c.tensor", "d.dense", "e.safetensors.gz"];
    let data = numbered(3000, 8);
    for name in names {
        data.save(site.local(name)).unwrap();
    }
    data.save_with(site.local("g.npz"), SaveOptions::new().deflate()).unwrap();
    site.publish();
    for name in names.iter().chain(&["g.npz"]) {
        assert_same(&Dataset::options(), &site.at(name), &site.local(name));
    }
    for name in &names[..4] {
        assert_same(&Dataset::options().memory(32 << 10), &site.at(name), &site.local(name));
    }
    assert_eq!(Tensors::open(site.at("b.npz")).unwrap().fields().len(), 2);
}

fn hdf5_gives_the_batches_of_a_local_copy(site: &Site) {
    fs::write(site.local("a.h5"), include_bytes!("../hdf5/fixtures/splits.h5")).unwrap();
    site.publish();
    if cfg!(feature = "hdf5") {
        for options in [Dataset::options(), Dataset::options().memory(256)] {
            assert_same(&options, &site.at("a.h5"), &site.local("a.h5"));
        }
    } else {
        fails(Dataset::open(site.at("a.h5")), &["`hdf5` feature"]);
    }
}

fn folders_splits_and_shards_are_found(site: &Site) {
    let shards = SaveOptions::new().shard_size(2000);
    numbered(500, 4).save_with(site.local("données 1/train/a.safetensors"), shards).unwrap();
    numbered(70, 4).save(site.local("données 1/test/a.safetensors")).unwrap();
    // A prefix is plain text to S3.
    numbered(9, 4).save(site.local("données 12/test/a.safetensors")).unwrap();
    site.publish();
    for split in ["train", "test"] {
        for name in ["données 1", "données 1/"] {
            assert_same(&Dataset::options().split(split), &site.at(name), &site.local(name));
        }
    }
    for name in ["données 1/train", "données 1/train/a.safetensors"] {
        assert_same(&Dataset::options(), &site.at(name), &site.local(name));
    }
}

fn a_checkpoint_moves_between_a_url_and_a_copy(site: &Site) {
    edition(0).save(site.local("a.safetensors")).unwrap();
    site.publish();
    let places = [site.at("a.safetensors").into(), site.local("a.safetensors")];
    let batches = |at: usize| streamed().open(&places[at]).unwrap().batches(100).shuffle(7, 0);
    let whole = seen(batches(1)).unwrap();
    for from in [0, 1] {
        let mut first = batches(from);
        let last = first.nth(12).unwrap().unwrap();
        let checkpoint: Checkpoint = last.checkpoint().to_string().parse().unwrap();
        assert!(seen(batches(1 - from).resume(&checkpoint)).unwrap() == whole[13..]);
    }
}

fn each_byte_is_fetched_about_once_and_each_rank_its_share(site: &Site) {
    edition(0).save(site.local("a.safetensors")).unwrap();
    site.publish();
    for options in [Dataset::options(), streamed()] {
        epoch(&options, site.at("a.safetensors")).unwrap();
        let fetched = site.server.bytes() as f64 / BYTES as f64;
        assert!((1.0..1.05).contains(&fetched), "{fetched}");
    }
    for (options, how) in [(streamed(), "streamed")] {
        for rank in 0..4 {
            let dataset = options.open(site.at("a.safetensors")).unwrap();
            seen(dataset.batches(100).shuffle(7, 0).shard(rank, 4)).unwrap();
            let fetched = site.server.bytes() as f64 / BYTES as f64;
            assert!((0.25..0.32).contains(&fetched), "{how}, rank {rank}: {fetched}");
        }
    }
}

fn a_compressed_file_takes_few_requests(site: &Site) {
    let noise =
        ndbatch::ndarray::Array2::from_shape_simple_fn((2000, 512), ndbatch::rand::random::<u32>);
    let labels = ndbatch::ndarray::Array1::<u8>::zeros(2000);
    Dataset::from_arrays(noise, labels).unwrap().save(site.local("a.safetensors.gz")).unwrap();
    site.publish();
    assert_same(&Dataset::options(), &site.at("a.safetensors.gz"), &site.local("a.safetensors.gz"));
    // It is inflated in 32 pieces.
    let requests = site.server.requests().len();
    assert!(requests < 20, "{requests}");
}

fn reading_works_inside_a_callers_runtime(site: &Site) {
    edition(0).save(site.local("a.safetensors")).unwrap();
    site.publish();
    for mut builder in
        [tokio::runtime::Builder::new_current_thread(), tokio::runtime::Builder::new_multi_thread()]
    {
        let (url, local) = (site.at("a.safetensors"), site.local("a.safetensors"));
        let runtime = builder.build().unwrap();
        let task = runtime.spawn(async move {
            let batches = streamed().open(url).unwrap().batches(100).shuffle(7, 0).threads(0);
            assert!(seen(batches).unwrap() == epoch(&streamed(), local).unwrap());
        });
        runtime.block_on(task).unwrap();
    }
}

fn what_is_missing_or_empty_is_named(site: &Site) {
    fs::write(site.local("set/empty.npy"), "").unwrap();
    site.publish();
    for name in ["set/none.npy", "se", "none/none.npy"] {
        let error = fails(Dataset::open(site.at(name)), &[&site.at(name), "not found"]);
        assert_eq!(error.kind(), ErrorKind::Io);
    }
    let error =
        fails(Dataset::open(site.at("set/empty.npy")), &[&site.at("set/empty.npy"), "empty"]);
    assert_eq!(error.kind(), ErrorKind::NotData);
}
