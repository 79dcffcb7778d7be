//! Times the models on each backend that starts. `$SAD_PT_ONNXRUNTIME` names the library.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::process::Command;

fn main() -> io::Result<()> {
    let library =
        env::var_os("SAD_PT_ONNXRUNTIME").map(|path| [OsString::from("--onnxruntime"), path]);
    let mut out = io::stdout();
    for backend in ["builtin", "cpu", "cuda"] {
        let status = Command::new(env!("CARGO_BIN_EXE_sad-pt"))
            .args(["infer", "time", "--backend", backend])
            .args(library.iter().flatten())
            .status()?;
        match status.success() {
            true => writeln!(out)?,
            false if backend == "builtin" => return Err(io::Error::other("builtin must run")),
            false => writeln!(out, "Skipped: {backend}\n")?,
        }
    }
    Ok(())
}
