//! Converts a file of dense records to safetensors, in bounded memory whatever its size.
//!
//! `cargo run --release --example dense_to_safetensors [INPUT LAYOUT OUTPUT]`, with a layout such as
//! `images:u8[28,28],labels:u8`. With no arguments, it converts a small file that it makes.

use std::path::Path;
use std::{env, fs, process};

use ndbatch::{Dataset, Format, Result, SaveOptions, Tensors};

fn main() -> Result<()> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [input, layout, output] => convert(input.as_ref(), layout, output.as_ref()),
        [] => {
            let folder = tempfile::tempdir()?;
            let input = folder.path().join("xor");
            fs::write(&input, [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 0]].concat())?;
            convert(&input, "data:u8[2],labels:u8", &folder.path().join("xor.safetensors"))
        }
        _ => {
            eprintln!("usage: dense_to_safetensors [INPUT LAYOUT OUTPUT]");
            process::exit(2)
        }
    }
}

fn convert(input: &Path, layout: &str, output: &Path) -> Result<()> {
    let dataset = Dataset::options().dense(layout.parse()?).open(input)?;
    dataset.save_with(output, SaveOptions::new().format(Format::Safetensors))?;

    println!("{} samples saved to {}", dataset.len(), output.display());
    for field in Tensors::open(output)?.fields() {
        println!("  {field}");
    }
    Ok(())
}
