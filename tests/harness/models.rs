//! Model folders whose behaviour is known exactly. The field numbers are those of onnx.proto.

use std::fs;
use std::path::Path;

use ring::digest::{SHA256, digest};
use sad_pt::defense::Policy;

/// A `paper` model for injection rate 1.0 that applies one operator to 30 directions.
pub fn write_paper(models: &Path, operator: &str) {
    let entry = "[[submodel]]\ninjection_rate = 1.0\nsegment = 30\ndummies = 30";
    write(
        &models.join("paper"),
        &model(operator, 30, 30, &[]),
        entry,
        "",
    );
}

/// A `paced` model that always picks the same rates, and stops only when the engine makes it.
pub fn write_steady(models: &Path, down: u16, up: u16) {
    let policy = format!(
        "rates = [{{ down = {down}, up = {up} }}]\nopening = 0\nsegments_ms = [500]\nmemory = 0\n"
    );
    let inputs = toml::from_str::<Policy>(&policy).expect("policy").inputs();
    let weights = tensor("w", &[inputs, 2], &vec![0.0; inputs * 2]);
    let bias = tensor("b", &[2], &[0.0, -1000.0]);
    let onnx = model("Gemm", inputs, 2, &[("w", weights), ("b", bias)]);
    let table = format!("[model.policy]\n{policy}");
    write(
        &models.join("paced"),
        &onnx,
        "[[model]]\nlevel = 'standard'",
        &table,
    );
}

fn write(folder: &Path, onnx: &[u8], entry: &str, table: &str) {
    let hash = digest(&SHA256, onnx);
    let hash: String = hash
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let manifest = format!("format = 1\n{entry}\nfile = 'm.onnx'\nsha256 = '{hash}'\n{table}");
    fs::create_dir_all(folder).expect("folder");
    fs::write(folder.join("m.onnx"), onnx).expect("model");
    fs::write(folder.join("manifest.toml"), manifest).expect("manifest");
}

fn model(operator: &str, inputs: usize, outputs: usize, constants: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let port = |field, name, width| {
        let shape = nested(
            2,
            &[nested(1, &[text(2, "n")]), nested(1, &[number(1, width)])],
        );
        nested(
            field,
            &[
                text(1, name),
                nested(2, &[nested(1, &[number(1, 1), shape])]),
            ],
        )
    };
    let mut node = vec![text(1, "x"), text(2, "y"), text(4, operator)];
    node.extend(constants.iter().map(|(name, _)| text(1, name)));
    let mut graph = vec![
        nested(1, &node),
        text(2, "g"),
        port(11, "x", inputs),
        port(12, "y", outputs),
    ];
    graph.extend(constants.iter().map(|(_, tensor)| tensor.clone()));
    [number(1, 8), nested(7, &graph), nested(8, &[number(2, 17)])].concat()
}

fn tensor(name: &str, shape: &[usize], values: &[f32]) -> Vec<u8> {
    let shape = shape.iter().flat_map(|&size| number(1, size)).collect();
    let values = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    nested(
        5,
        &[shape, number(2, 1), text(8, name), nested(9, &[values])],
    )
}

fn number(field: u8, value: usize) -> Vec<u8> {
    [vec![field << 3], varint(value)].concat()
}

fn text(field: u8, value: &str) -> Vec<u8> {
    nested(field, &[value.into()])
}

fn nested(field: u8, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [vec![field << 3 | 2], varint(body.len()), body].concat()
}

fn varint(value: usize) -> Vec<u8> {
    match value {
        0..128 => vec![value as u8],
        _ => [vec![value as u8 | 128], varint(value >> 7)].concat(),
    }
}
