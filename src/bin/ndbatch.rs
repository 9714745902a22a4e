//! The `ndbatch` command.

fn main() -> std::process::ExitCode {
    ndbatch::command()
}
