//! `ndbatch index`: stores what opening finds beside the data.

use std::path::PathBuf;

use clap::Args;

use crate::failure::Result;
use crate::input::InputFlags;
use crate::progress;
use crate::text::{counted, table};

/// Store what opening finds beside the data, so that no process has to scan it again
///
/// Covers every split, unless --split chooses one. Give the flags that the data is opened with.
#[derive(Args)]
#[command(after_help = "\
Example:
  ndbatch index s3://bucket/shards")]
pub struct Index {
    /// Write the index into this folder instead, as for the Hub, which cannot be written to
    #[arg(long, short, value_name = "FOLDER")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: InputFlags,
}

impl Index {
    pub fn run(self) -> Result<String> {
        let _spinner = progress::spinner("indexing");
        let written = self.input.options().index(&self.input.path, self.output.as_deref())?;
        if written.is_empty() {
            return Ok(
                "nothing to index: a file for each sample opens without being read".to_owned()
            );
        }
        let row = |(path, files): (PathBuf, usize)| {
            vec![path.display().to_string(), counted(files, "file")]
        };
        Ok(table(&Vec::from_iter(written.into_iter().map(row))))
    }
}
