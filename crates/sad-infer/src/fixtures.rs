//! One-operator ONNX models and folders of them, for tests.

use std::fs;

use tempfile::TempDir;

use super::catalog::sha256_hex;
use super::{Backend, ModelSettings};
use sad_proto::defense::{Percent, Profile};

/// Applies `operator` to each number of a row.
#[derive(Clone, Copy)]
pub struct Tiny {
    pub operator: &'static str,
    pub batch: Option<u8>,
    pub width: u8,
    pub element_type: u8,
}

impl Default for Tiny {
    fn default() -> Self {
        Self {
            operator: "Reciprocal",
            batch: None,
            width: 2,
            element_type: 1,
        }
    }
}

// Protocol buffers with lengths under 128; the field numbers are those of onnx.proto.
fn number(field: u8, value: u8) -> Vec<u8> {
    vec![field << 3, value]
}

fn message(field: u8, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [
        vec![
            field << 3 | 2,
            i8::try_from(body.len()).unwrap().cast_unsigned(),
        ],
        body,
    ]
    .concat()
}

fn text(field: u8, value: &str) -> Vec<u8> {
    message(field, &[value.into()])
}

impl Tiny {
    pub fn onnx(self) -> Vec<u8> {
        let port = |field, name| {
            let batch = self.batch.map_or(text(2, "batch"), |size| number(1, size));
            let shape = message(
                2,
                &[message(1, &[batch]), message(1, &[number(1, self.width)])],
            );
            message(
                field,
                &[
                    text(1, name),
                    message(2, &[message(1, &[number(1, self.element_type), shape])]),
                ],
            )
        };
        let node = message(1, &[text(1, "x"), text(2, "y"), text(4, self.operator)]);
        let graph = message(7, &[node, text(2, "tiny"), port(11, "x"), port(12, "y")]);
        [number(1, 8), graph, message(8, &[number(2, 17)])].concat()
    }
}

/// A folder whose only `paper` submodel is `onnx`, listed for two cells at rate 1.0.
pub fn paper_folder(onnx: &[u8]) -> TempDir {
    let root = TempDir::new().unwrap();
    let paper = root.path().join("paper");
    fs::create_dir(&paper).unwrap();
    fs::write(paper.join("tiny.onnx"), onnx).unwrap();
    let entry = "injection_rate = 1.0\nsegment = 2\ndummies = 2\nfile = \"tiny.onnx\"";
    let manifest = format!(
        "format = 1\n[[submodel]]\n{entry}\nsha256 = \"{}\"\n",
        sha256_hex(onnx)
    );
    fs::write(paper.join("manifest.toml"), manifest).unwrap();
    root
}

pub fn settings(folder: &TempDir) -> ModelSettings {
    ModelSettings {
        backend: Backend::Builtin,
        onnxruntime: None,
        models: Some(folder.path().into()),
    }
}

pub fn paper_profile(hundredths: u8) -> Profile {
    Profile::Paper {
        injection_rate: Percent::new(hundredths).unwrap(),
        head_rate: Percent::WHOLE,
    }
}
