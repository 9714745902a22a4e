//! The commands on folders of recordings.

use crate::run::{Scratch, has};

const FLAC: &[u8] = include_bytes!("../audio/fixtures/pcm_16_8000.flac");
const WAV: &[u8] = include_bytes!("../audio/fixtures/pcm_24_11025.wav");

fn with_recordings() -> Scratch {
    let scratch = Scratch::new();
    for (name, bytes) in [("no/a.flac", FLAC), ("no/b.wav", WAV), ("yes/c.flac", FLAC)] {
        scratch.write(&format!("words/{name}"), bytes);
    }
    scratch
}

#[test]
fn verify_lists_every_recording_that_does_not_decode() {
    let scratch = with_recordings();
    has(&scratch.ok("verify words"), &["3 samples", "ok"]);
    scratch.write("words/no/a.flac", &FLAC[..FLAC.len() / 2]);
    scratch.write("words/yes/d.wav", "");
    scratch.fails("verify words", 1, &["a.flac", "d.wav"]);
}

#[test]
fn preview_draws_what_the_recordings_hold() {
    let scratch = with_recordings();
    scratch.ok("preview words one.png");
    scratch.write("words/yes/c.flac", WAV);
    scratch.ok("preview words other.png");
    assert!(scratch.read("one.png").starts_with(b"\x89PNG"));
    assert_ne!(scratch.read("one.png"), scratch.read("other.png"));
}
