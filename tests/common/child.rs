//! Runs a test alone in a child process, where it can be limited, counted or killed.
#![allow(dead_code, reason = "each program uses some of it")]

use std::process::Command;
use std::{env, fs, thread};

const MARK: &str = "NDBATCH_TEST_CHILD";

pub fn is_child() -> bool {
    env::var_os(MARK).is_some()
}

/// A command that runs the current test again, after the shell commands of `setup`.
pub fn this_test(setup: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-ec", &format!("{setup}\nexec \"$0\" \"$@\"")]);
    command.arg(env::current_exe().unwrap()).env(MARK, "1");
    command.args([thread::current().name().unwrap(), "--exact", "--nocapture"]);
    command
}

#[track_caller]
pub fn passes(mut command: Command) {
    let output = command.output().unwrap();
    let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains("1 passed"), "{}\n{out}{err}", output.status);
}

#[track_caller]
pub fn in_child(setup: &str, test: impl FnOnce()) {
    if is_child() { test() } else { passes(this_test(setup)) }
}

/// A figure of this process on Linux: `Threads`, or a size such as `VmRSS` in KiB.
pub fn status(name: &str) -> usize {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'));
    line.unwrap().split_whitespace().next().unwrap().parse().unwrap()
}
