//! Drives `peers.py`, so that its contenders take their turns among the others.

use std::io::{self, BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::str::FromStr;

pub struct Python {
    child: Child,
    answers: Lines<BufReader<ChildStdout>>,
}

impl Python {
    pub fn start(folder: &str) -> io::Result<Self> {
        let mut child = Command::new(std::env::var_os("PYTHON").unwrap_or("python3".into()))
            .args([concat!(env!("CARGO_MANIFEST_DIR"), "/peers.py"), folder])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()?;
        let mut answers = BufReader::new(child.stdout.take().expect("piped")).lines();
        println!("{}", answers.next().expect("the script needs numpy and torch")?);
        Ok(Self { child, answers })
    }

    pub fn ask<T: FromStr>(&mut self, contender: &str, epoch: u64) -> T {
        writeln!(self.child.stdin.as_ref().expect("piped"), "{contender} {epoch}")
            .expect("a running script");
        self.answers
            .next()
            .and_then(|line| line.ok()?.parse().ok())
            .expect("a number from the script")
    }
}
