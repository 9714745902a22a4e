//! Listings, regions and other things that only buckets have.

use std::fs;

use ndbatch::{Dataset, SaveOptions};

use crate::common::{MNIST, numbered};
use crate::remote::server::{Message, Server};
use crate::remote::sites::{Site, files};
use crate::remote::{alone, assert_same, edition, epoch, fails, set, streamed, without_scratch};

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn a_listing_is_followed_through_its_pages_even_empty_ones() {
    alone(|| {
        let site = Site::bucket();
        numbered(700, 4)
            .save_with(site.local("set/a.safetensors"), SaveOptions::new().shard_size(1700))
            .unwrap();
        site.publish();
        // As a console makes a folder.
        site.direct("PUT", "set/", Vec::new());
        site.server.meddle(|_, request, answer| {
            let Some(prefix) = request.query("prefix") else { return answer(request) };
            let page = |token: &str| {
                let target =
                    format!("/public?list-type=2&delimiter=/&max-keys=3&prefix={prefix}{token}");
                answer(&Message::request("GET", &target, ""))
            };
            match request.query("continuation-token").as_deref() {
                None => Message::reply(
                    200,
                    "<R><NextContinuationToken>first</NextContinuationToken></R>",
                ),
                Some("first") => page(""),
                Some(token) => {
                    page(&format!("&continuation-token={}", crate::remote::sites::escaped(token)))
                }
            }
        });
        assert_same(&Dataset::options(), &site.at("set"), &site.local("set"));

        site.server.meddle(|_, _, _| {
            Message::reply(200, "<R><NextContinuationToken>a</NextContinuationToken></R>")
        });
        fails(Dataset::open("s3://public"), &["listing does not end"]);
        site.server.meddle(|_, _, _| Message::reply(200, "<ListBucketResult/>"));
        fails(Dataset::open("s3://public"), &["s3://public"]);
        site.server.behave();
        fails(Dataset::open("s3://no-such-bucket/a.npy"), &["no such bucket"]);
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn the_region_is_learned_and_no_signature_follows_a_redirect() {
    alone(|| {
        let site = Site::bucket();
        numbered(50, 4).save(site.local("a.npz")).unwrap();
        site.publish();
        set("AWS_REGION", "eu-west-3");
        site.server.meddle(|_, request, answer| {
            match request.header("authorization").contains("/us-east-1/") {
                true => answer(request),
                false => Message::reply(301, "").with("x-amz-bucket-region", "us-east-1"),
            }
        });
        assert_same(&Dataset::options(), &site.at("a.npz"), &site.local("a.npz"));

        let elsewhere = Server::start(|_| Message::reply(404, ""));
        let location = elsewhere.url();
        site.server.meddle(move |_, _, _| Message::reply(307, "").with("location", &location));
        fails(Dataset::open(site.at("a.npz")), &["check the region"]);
        assert_eq!(elsewhere.requests().len(), 0);
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn a_file_opens_without_the_right_to_list_but_not_without_ranges() {
    alone(|| {
        // With scratch, this file is one block, and a whole reply to that is right.
        without_scratch();
        let site = Site::bucket();
        edition(0).save(site.local("a.dense")).unwrap();
        site.publish();
        site.server.meddle(|_, request, answer| match answer(request) {
            reply if reply.header("etag").is_empty() => Message::reply(403, ""),
            reply => reply,
        });
        assert_same(&streamed(), &site.at("a.dense"), &site.local("a.dense"));
        fails(Dataset::open(&site.url), &["denied"]);

        site.server.meddle(|_, request, answer| {
            answer(&Message::request(request.line.split(' ').next().unwrap(), request.target(), ""))
        });
        fails(epoch(&streamed(), site.at("a.dense")), &["ignores requests for a range"]);
    });
}

/// MinIO answers the XML API of Cloud Storage, which is that of S3.
#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn cloud_storage_reads_and_saves() {
    alone(|| {
        let site = Site::bucket();
        set("STORAGE_EMULATOR_HOST", &site.server.address);
        let url = site.at("set").replace("s3:", "gs:");
        for folder in [std::path::PathBuf::from(&url), site.local("set/")] {
            fs::create_dir_all(site.local("set")).unwrap();
            edition(0)
                .save_with(
                    std::path::Path::join(&folder, "a.npz"),
                    SaveOptions::new().shard_size(1 << 21),
                )
                .unwrap();
        }
        assert_same(&streamed(), &url, &site.local("set"));

        set("STORAGE_EMULATOR_HOST", "");
        let metadata = Server::start(|_| {
            Message::reply(200, r#"{"access_token": "SECRET", "expires_in": 3600}"#)
        });
        set("GCE_METADATA_HOST", &metadata.address);
        set("GOOGLE_BASE_URL", site.server.url());
        site.server.meddle(|_, request, answer| match request.header("authorization") {
            "Bearer SECRET" => answer(&request.clone().without("authorization")),
            _ => Message::reply(401, ""),
        });
        assert_same(&streamed(), &url, &site.local("set"));
        fails(Dataset::options().anonymous().open(&url), &["denied"]);
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn mnist_from_a_bucket_is_mnist_from_disk() {
    alone(|| {
        let site = Site::bucket();
        for name in files(MNIST.as_ref()) {
            fs::copy(format!("{MNIST}/{name}"), site.local(&name)).unwrap();
        }
        site.publish();
        for split in ["train", "test"] {
            let [remote, local] = [&site.url, MNIST].map(|place| {
                let batches = Dataset::options()
                    .split(split)
                    .open(place)
                    .unwrap()
                    .batches(5000)
                    .shuffle(1, 0);
                batches.map(|batch| {
                    batch
                        .unwrap()
                        .take_pair::<u8, ndbatch::ndarray::Ix2, u8, ndbatch::ndarray::Ix1>()
                        .unwrap()
                })
            });
            assert!(remote.eq(local));
        }
    });
}

#[test]
#[ignore = "needs MinIO: tests/remote/run"]
fn an_error_in_the_body_of_a_success_is_tried_again() {
    alone(|| {
        let (site, failed) = (Site::bucket(), std::sync::Mutex::new(false));
        site.server.meddle(move |_, request, answer| {
            let is_join = request.is("POST") && request.query("uploadId").is_some();
            match is_join && !std::mem::replace(&mut failed.lock().unwrap(), true) {
                true => Message::reply(200, "<Error><Code>InternalError</Code></Error>"),
                false => answer(request),
            }
        });
        numbered(9, 4).save(site.at("a.npz")).unwrap();
        assert_eq!(Dataset::open(site.at("a.npz")).unwrap().len(), 9);
    });
}
