//! A save to a bucket writes what a local one does, or leaves the bucket as it was.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::{env, fs};

use ndbatch::ndarray::{Array1, Array2};
use ndbatch::{Dataset, ErrorKind, SaveOptions};

use crate::common::numbered;
use crate::remote::server::{Cut, Message};
use crate::remote::sites::{Site, files};
use crate::remote::{alone, fails, set};

fn shards() -> SaveOptions {
    SaveOptions::new().shard_size(1700)
}

/// The bucket must hold just what the local folder does, and no temporary file be left.
#[track_caller]
fn assert_mirrored(site: &Site) {
    assert_eq!(site.contents(), files(&site.local("")));
    for name in site.contents() {
        assert!(
            site.direct("GET", &name, Vec::new()) == fs::read(site.local(&name)).unwrap(),
            "{name}"
        );
    }
    assert!(!files(&env::temp_dir()).iter().any(|name| name.starts_with(".ndbatch-")));
}

fn save_to_both(site: &Site, dataset: &Dataset, name: &str, options: SaveOptions) {
    dataset.save_with(site.at(name), options.clone()).unwrap();
    dataset.save_with(site.local(name), options).unwrap();
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn the_same_files_as_on_disk() {
    alone(|| {
        let site = Site::bucket();
        for name in ["a.safetensors", "b.npz", "c.dense", "d e/f.tensor.gz", "g.cbf"] {
            let dataset = numbered(300, 4).cast("data", ndbatch::DType::F32).unwrap();
            save_to_both(
                &site,
                &dataset.cast("labels", ndbatch::DType::F32).unwrap(),
                name,
                SaveOptions::new(),
            );
        }
        // Fewer shards replace more, and one file replaces those.
        for (len, options) in
            [(500, shards()), (500, shards()), (200, shards()), (9, SaveOptions::new())]
        {
            save_to_both(&site, &numbered(len, 4), "h.safetensors", options);
            assert_mirrored(&site);
        }
        let kept = numbered(1, 1).save_with(site.at("b.npz"), SaveOptions::new().keep_existing());
        assert_eq!(fails(kept, &[]).kind(), ErrorKind::Exists);
        // Onto the file that is being read.
        Dataset::open(site.at("b.npz")).unwrap().save(site.at("b.npz")).unwrap();
        assert_mirrored(&site);
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn a_large_file_goes_in_parts_that_are_tried_again() {
    alone(|| {
        let site = Site::bucket();
        let data = Array2::from_shape_fn((20, 1 << 17), |(row, at)| (row * at) as u64);
        site.server.meddle(|number, request, answer| match number % 3 {
            _ if !request.is("PUT") => answer(request),
            0 => Message::reply(503, ""),
            1 => Message::default().cut(Cut::Reset),
            _ => answer(request),
        });
        let dataset = Dataset::from_arrays(data, Array1::<u8>::zeros(20)).unwrap();
        save_to_both(&site, &dataset, "a.safetensors", SaveOptions::new());
        assert!(
            site.server.requests().iter().any(|it| it.query("partNumber").as_deref() == Some("3"))
        );
        assert_mirrored(&site);
    });
}

/// Azure shows a copy that is under way, or that has failed, as an empty blob.
#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn an_old_file_is_not_deleted_until_its_copy_is_whole() {
    alone(|| {
        let site = Site::bucket();
        let copies_look_empty = |times: usize| {
            let looks = AtomicUsize::new(0);
            site.server.meddle(move |_, request, answer| {
                let is_of_copy = request.is("HEAD") && request.path().contains(".ndbatch-");
                let is_empty = is_of_copy && looks.fetch_add(1, SeqCst) < times;
                if is_empty { answer(request).with("content-length", 0) } else { answer(request) }
            });
        };
        save_to_both(&site, &numbered(200, 4), "a.safetensors", shards());
        let new = numbered(200, 5);

        set("NDBATCH_TIMEOUT", "2");
        copies_look_empty(usize::MAX);
        fails(new.save_with(site.at("a.safetensors"), shards()), &["a copy has 0 of its"]);
        assert_mirrored(&site);

        set("NDBATCH_TIMEOUT", "30");
        copies_look_empty(4);
        save_to_both(&site, &new, "a.safetensors", shards());
        assert_mirrored(&site);
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn a_refusal_at_any_step_leaves_the_old_files_and_nothing_else() {
    alone(|| {
        let site = Site::bucket();
        set("NDBATCH_TIMEOUT", "10");
        let (old, new) =
            (numbered(200, 4), numbered(200, 4).subset(&Vec::from_iter((0..200).rev())).unwrap());
        for (name, options) in [("a.safetensors", shards()), ("b.npz", SaveOptions::new())] {
            save_to_both(&site, &old, name, options.clone());
            for refused in 0.. {
                // A save goes on if it cannot look for an index, so those requests do not count.
                let count = AtomicUsize::new(0);
                site.server.meddle(move |_, request, answer| {
                    let is_refused = !request.target().contains(".index.ndbatch")
                        && count.fetch_add(1, SeqCst) == refused;
                    if is_refused { Message::reply(409, "") } else { answer(request) }
                });
                let outcome = new.save_with(site.at(name), options.clone());
                site.server.behave();
                if outcome.is_ok() {
                    assert!(refused >= 3);
                    break;
                }
                assert_mirrored(&site);
            }
            // A backup that could not be removed stays, hidden.
            for hidden in site.contents().iter().filter(|it| it.starts_with(".ndbatch-")) {
                site.direct("DELETE", hidden, Vec::new());
            }
            new.save_with(site.local(name), options).unwrap();
            assert_mirrored(&site);
        }
        let stopped = old.save_with(site.at("c.safetensors"), shards().progress(|done| done < 150));
        assert_eq!(fails(stopped, &[]).kind(), ErrorKind::Stopped);
        assert_mirrored(&site);
    });
}
