//! Lists the tables of a measured material, such as a `.bsdf` or `.pbsdf` file for Mitsuba.
//!
//! `cargo run --example material [FILE]`. With no file, it makes a small one.

use std::path::{Path, PathBuf};

use ndbatch::ndarray::{Array, ArrayD};
use ndbatch::{Result, Tensors};

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let path = match std::env::args_os().nth(1) {
        Some(path) => PathBuf::from(path),
        None => make_material(folder.path())?,
    };

    // The tables share no first axis, so they are `Tensors` and not a `Dataset`.
    let material = Tensors::open(path)?;
    for field in material.fields() {
        if field.name() == "description" {
            println!("description: {}", material.text("description")?);
            continue;
        }
        let table: ArrayD<f32> = material.array(field.name())?;
        let values = || table.iter().copied();
        match values().reduce(f32::min).zip(values().reduce(f32::max)) {
            Some((least, most)) => println!("{field}, from {least} to {most}"),
            None => println!("{field}, empty"),
        }
    }
    Ok(())
}

fn make_material(folder: &Path) -> Result<PathBuf> {
    let theta = Array::from_iter((0..8_u8).map(|step| f32::from(step) * 0.2));
    let albedo = [0.8, 0.4, 0.2];
    let rgb = Array::from_shape_fn((1, 8, 3, 4, 4), |(_, angle, channel, _, _)| {
        albedo[channel] * theta[angle].cos()
    });
    let path = folder.join("clay.tensor");
    Tensors::new()
        .with_text("description", "Matte orange clay, made up")
        .with("theta_i", theta)
        .with("rgb", rgb)
        .save(&path)?;
    Ok(path)
}
