//! A scratch folder to run the command in, and the files that the tests start from.

use std::fs;
use std::io::{Cursor, Write};
use std::path::PathBuf;
use std::process::Command;

use ndbatch::Tensors;
use ndbatch::half::bf16;
use ndbatch::ndarray::{Array1, Array3, arr0, array};
use serde_json::Value;
use tempfile::TempDir;

pub const MNIST: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/data/mnist");

pub struct Scratch(TempDir);

pub struct Output {
    pub out: String,
    pub err: String,
}

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), bytes).unwrap();
    }

    pub fn read(&self, name: &str) -> Vec<u8> {
        fs::read(self.path(name)).unwrap()
    }

    pub fn save(&self, name: &str, tensors: Tensors) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        tensors.save(self.path(name)).unwrap();
    }

    /// Every name in the folder, hidden or not, in order.
    pub fn names(&self) -> Vec<String> {
        let entries = fs::read_dir(self.0.path()).unwrap();
        let mut names =
            Vec::from_iter(entries.map(|it| it.unwrap().file_name().display().to_string()));
        names.sort();
        names
    }

    /// `line` is split at white space; `+` stands for a space, and `MNIST` for that folder.
    pub fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_ndbatch"));
        let word = |word: &str| word.replace('+', " ").replace("MNIST", MNIST);
        command.current_dir(self.0.path()).args(line.split_whitespace().map(word));
        command
    }

    #[track_caller]
    pub fn run(&self, line: &str, status: i32) -> Output {
        let output = self.command(line).output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{line}\n{out}{err}");
        Output { out, err }
    }

    /// The result of a command that succeeds and has nothing else to say.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        let Output { out, err } = self.run(line, 0);
        assert_eq!(err, "", "{line}");
        out
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("inspect --json {arguments}"))).unwrap()
    }

    /// The command must fail with these words, print no result, and speak no Rust.
    #[track_caller]
    pub fn fails(&self, line: &str, status: i32, words: &[&str]) {
        let Output { out, err } = self.run(line, status);
        assert_eq!(out, "", "{line}");
        has(&err, words);
        assert!(!err.contains("::") && !err.contains("()"), "{err}");
    }
}

/// Runs of spaces in `text` count as one.
#[track_caller]
pub fn has(text: &str, words: &[&str]) {
    let squeezed = Vec::from_iter(text.split(' ').filter(|it| !it.is_empty())).join(" ");
    for word in words {
        assert!(squeezed.contains(word), "{word:?} is not in:\n{text}");
    }
}

pub fn images() -> Array3<u8> {
    Array3::from_shape_fn((30, 4, 5), |(sample, row, column)| (sample * 7 + row * 5 + column) as u8)
}

pub fn labels() -> Array1<u8> {
    Array1::from_shape_fn(30, |sample| (sample % 3) as u8)
}

pub fn samples() -> Tensors {
    Tensors::new().with("images", images()).with("labels", labels())
}

pub fn weights() -> Tensors {
    Tensors::new()
        .with("weight", array![[1.5, -2.0, 0.25], [4.0, 0.0, 8.0]].mapv(bf16::from_f32))
        .with("bias", array![1.0_f32, f32::NAN, 3.0])
        .with("step", arr0(12_i64))
}

/// Two splits, and an array of neither.
pub fn archive() -> Tensors {
    Tensors::new()
        .with("x_train", images())
        .with("y_train", labels())
        .with("x_test", Array3::from_elem((2, 4, 5), b'T'))
        .with("y_test", array![1_u8, 2])
        .with_text("note", "of no split")
}

/// An npz archive with a readable array `x`, and an array `names` of one string, "Waldo".
pub fn with_strings() -> Vec<u8> {
    beside_an_array("names.npy", &npy("|S5", b"Waldo"))
}

/// The same, with "Waldo" in a text file.
pub fn with_notes() -> Vec<u8> {
    beside_an_array("names.txt", b"Waldo")
}

fn npy(descr: &str, value: &[u8]) -> Vec<u8> {
    let header = format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': (1,), }}");
    [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), value].concat()
}

fn beside_an_array(name: &str, member: &[u8]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in [("x.npy", &npy("|u1", &[7])[..]), (name, member)] {
        let options = zip::write::SimpleFileOptions::default();
        zip.start_file(name, options.compression_method(zip::CompressionMethod::Stored)).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

/// A file of `samples` rows of 1024 zeros, which takes no room where files can have holes.
#[cfg(unix)]
pub fn hollow(scratch: &Scratch, name: &str, samples: u32) {
    scratch.write(name, [[0, 0, 8, 2], samples.to_be_bytes(), 1024_u32.to_be_bytes()].concat());
    let file = fs::File::options().write(true).open(scratch.path(name)).unwrap();
    file.set_len(12 + u64::from(samples) * 1024).unwrap();
}
