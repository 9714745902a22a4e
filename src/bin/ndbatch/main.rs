//! The `ndbatch` command.
//!
//! Each command returns its result as text, and only [`main`] writes to standard output. So a reader
//! that leaves early can neither cut the work short nor change the exit status.

mod convert;
mod data;
mod failure;
mod images;
mod index;
mod input;
mod inspect;
mod interrupt;
mod labels;
mod preview;
mod progress;
mod size;
mod sounds;
mod text;
mod verify;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use failure::{Failure, Result};

/// Looks at, converts and checks datasets: arrays, tables, images and tokens.
#[derive(Parser)]
#[command(name = "ndbatch", version, max_term_width = 100)]
#[command(after_help = "\
Example:
  ndbatch inspect data/mnist --stats

Exit status: 0 for success, 1 for bad data, 2 for bad usage.")]
enum Command {
    Inspect(inspect::Inspect),
    Preview(preview::Preview),
    Convert(Box<convert::Convert>),
    Verify(verify::Verify),
    Index(index::Index),
}

fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Inspect(inspect) => inspect.run(),
        Command::Preview(preview) => preview.run(),
        Command::Convert(convert) => convert.run(),
        Command::Verify(verify) => verify.run(),
        Command::Index(index) => index.run(),
    };
    result.and_then(|text| print(&text)).map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn print(text: &str) -> Result<()> {
    match writeln!(io::stdout(), "{}", text.trim_end()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Failure::data(format!("standard output: {error}")))
        }
        _ => Ok(()),
    }
}
