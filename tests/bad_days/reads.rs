//! Short, interrupted and failing reads of a stream.
//!
//! No test can make the system cut short a read of a regular file, so the loop that reads those
//! has its test beside it, in `src/storage/file.rs`.

use std::io::{self, Read};

use ndbatch::{Dataset, ErrorKind, Tensors};

use crate::common::fails;
use crate::{assert_edition, edition};

/// Is interrupted before each read, gives at most 7 bytes, and ends as `end` says.
struct Stuttering<'a> {
    rest: &'a [u8],
    interrupted: bool,
    end: Option<io::ErrorKind>,
}

impl Read for Stuttering<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.interrupted = !self.interrupted;
        match self.end {
            _ if self.interrupted => Err(io::ErrorKind::Interrupted.into()),
            Some(kind) if self.rest.is_empty() => Err(kind.into()),
            _ => (&mut self.rest).take(7).read(buffer),
        }
    }
}

#[test]
fn a_stuttering_stream_gives_all_the_data_or_an_error() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["a.safetensors", "a.npz", "a.tensor.gz"] {
        edition(0).save(folder.path().join(name)).unwrap();
        let bytes = std::fs::read(folder.path().join(name)).unwrap();
        let open = |rest, end| {
            Tensors::from_reader(Stuttering { rest, interrupted: false, end })
                .and_then(Dataset::from_tensors)
        };
        assert_edition(open(&bytes, None), 0);
        let half = &bytes[..bytes.len() / 2];
        let reset = open(half, Some(io::ErrorKind::ConnectionReset));
        assert_eq!(fails(reset, &["reset"]).kind(), ErrorKind::Io);
        let ended = open(half, None).and_then(|dataset| dataset.verify(|_| {}));
        assert_eq!(fails(ended, &[]).kind(), ErrorKind::Corrupt);
    }
}
