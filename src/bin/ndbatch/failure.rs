//! Why a command failed: a sentence whose advice names a flag, and an exit status.

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::str::FromStr;

use ndbatch::{Error, ErrorKind};

use crate::text::escape;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

pub struct Failure {
    message: String,
    status: u8,
}

impl Failure {
    /// A file is at fault, or the system refused.
    pub fn data(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 1 }
    }

    /// Another command line would do.
    pub fn usage(message: impl Into<String>) -> Self {
        Self { message: message.into(), status: 2 }
    }

    pub fn advise(self, advice: &str) -> Self {
        Self { message: format!("{} ({advice})", self.message), ..self }
    }

    pub fn report(self) -> ExitCode {
        tell("error", self.message);
        self.status.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let problem = error.problem();
        match error.kind() {
            ErrorKind::NeedsLayout => Self::data(problem).advise("use --layout"),
            ErrorKind::Split => Self::usage(problem).advise("use --split"),
            ErrorKind::Field => Self::usage(problem).advise("use --fields"),
            ErrorKind::Budget => Self::usage(problem).advise("use --memory, or ndbatch convert"),
            ErrorKind::Exists => Self::usage(problem).advise("use --force to replace it"),
            ErrorKind::Ambiguous | ErrorKind::Invalid => Self::usage(problem),
            _ => Self::data(problem),
        }
    }
}

/// Parses a flag's value as one of the library's types, without the advice meant for Rust callers.
pub fn parse<T: FromStr<Err = Error>>(text: &str) -> Result<T, String> {
    text.trim().parse().map_err(|error: Error| error.problem())
}

/// Says what the user should know about a command that succeeds.
pub fn note(message: impl Display) {
    tell("note", message);
}

fn tell(kind: &str, message: impl Display) {
    // If standard error is closed, there is nowhere left to say so.
    _ = writeln!(io::stderr(), "{kind}: {}", escape(message));
}
