//! Each method and command that works on data, beside its best peer in `peers.py`, at two sizes.

#[path = "../common/mod.rs"]
mod common;
mod jobs;

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use common::Target::AtLeast;
use common::{Race, report, seconds};
use jobs::{Inputs, JOBS};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/methods/peers.py");
const ROUNDS: usize = 5;

fn main() {
    let chosen = Vec::from_iter(std::env::args().skip(1).filter(|it| !it.starts_with("--")));
    for rows in [30_000, 1_500_000] {
        let folder = tempfile::tempdir().expect("a folder");
        let python = std::env::var_os("PYTHON").expect("start this with the `run` beside it");
        let mut command = Command::new(python);
        command.args([SCRIPT, &rows.to_string()]).current_dir(&folder);
        let mut peer =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("Python");
        let mut answers = BufReader::new(peer.stdout.take().expect("a pipe")).lines();
        let mut ask = |job: &str| -> (f64, usize) {
            writeln!(peer.stdin.as_ref().expect("a pipe"), "{job}").expect("a peer");
            let answer = answers.next().expect("an answer").expect("a line");
            let (time, count) = answer.split_once(' ').expect("two numbers");
            (time.parse().expect("seconds"), count.parse().expect("a count"))
        };
        ask("ready");
        let inputs = Inputs::load(folder.path()).expect("the inputs");

        for (name, job) in
            JOBS.iter().filter(|it| chosen.is_empty() || chosen.contains(&it.0.into()))
        {
            assert_eq!(job(&inputs).expect(name), ask(name).1, "the results of {name} differ");
            let race = Race::timed(ROUNDS, 2, |who, _| match who {
                0 => seconds(|| drop(job(&inputs))),
                _ => ask(name).0,
            });
            let note = format!("{:.2} ms and {:.2} ms", 1e3 * race.time(0), 1e3 * race.time(1));
            report(&format!("{rows} rows: {name}"), race.ratio(1, 0), AtLeast(1.0), &note);
        }
        drop(peer.stdin.take());
        peer.wait().expect("the peer's end");
    }
}
