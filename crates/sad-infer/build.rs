//! Lists the manifests and ONNX files under `models/`, so that the binary embeds them.

use std::error::Error;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{env, fs};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=../../models");
    let root = Path::new(&env::var("CARGO_MANIFEST_DIR")?).join("../../models");
    let mut table = String::from("&[\n");
    for family in ["paper", "paced"] {
        let folder = root.join(family);
        if !folder.is_dir() {
            continue;
        }
        let mut names = Vec::new();
        for entry in fs::read_dir(folder)? {
            names.push(entry?.file_name().to_string_lossy().into_owned());
        }
        names.retain(|name| name == "manifest.toml" || name.ends_with(".onnx"));
        names.sort();
        for name in names {
            let path = format!("/../../models/{family}/{name}");
            let bytes = format!("include_bytes!(concat!(env!(\"CARGO_MANIFEST_DIR\"), {path:?}))");
            writeln!(table, "({family:?}, {name:?}, {bytes}),")?;
        }
    }
    table.push(']');
    fs::write(
        PathBuf::from(env::var("OUT_DIR")?).join("embedded.rs"),
        table,
    )?;
    Ok(())
}
