//! Model folders whose behaviour is known exactly. The field numbers are those of onnx.proto.

use std::fs;
use std::path::Path;

use ring::digest::{SHA256, digest};
use sad_proto::defense::{Menu, Policy};

const STANDARD: &str = "[[model]]\nlevel = 'standard'";

const INPUT: usize = 11;
const OUTPUT: usize = 12;
const FLOAT: usize = 1;
const INT64: usize = 7;
const BOOL: usize = 9;

/// What a model does on a live link, after it has passed the bridge's trial on a row of ones.
#[derive(Clone, Copy)]
pub enum Flaw {
    NotANumber,
    /// Only ONNX Runtime runs such a model.
    Hangs,
}

/// A `paper` model for injection rate 1.0 that negates 30 directions.
pub fn write_paper(models: &Path) {
    write_submodel(models, &[node("Neg", &["x"], "y", &[])]);
}

/// A `paper` model like it, whose size makes it most of a bridge's work.
#[allow(dead_code, reason = "for the benchmark")]
pub fn write_slow_paper(models: &Path) {
    const WIDTH: usize = 1400;
    let weights = |name, rows, columns| tensor(name, &[rows, columns], &vec![0.01; rows * columns]);
    let graph = [
        weights("a", 30, WIDTH),
        weights("b", WIDTH, WIDTH),
        weights("c", WIDTH, 30),
        node("MatMul", &["x", "a"], "first", &[]),
        node("MatMul", &["first", "b"], "second", &[]),
        node("MatMul", &["second", "c"], "y", &[]),
    ];
    write_submodel(models, &graph);
}

/// A menu of one segment that stops soon after the data does. Its model is never asked.
pub fn write_brief(models: &Path) {
    let table = "[[segments]]\nname = 'on'\ndown = 2000\nup = 400\nms = 250\nchoices = ['on']\n\
        rules = [{ to = 'stop', at_least = { silence = 0.3 } }]";
    let inputs = toml::from_str::<Menu>(table).expect("menu").inputs();
    let graph = [
        tensor("w", &[inputs, 2], &vec![0.0; inputs * 2]),
        node("MatMul", &["x", "w"], "y", &[]),
    ];
    let table = table.replace("[[", "[[model.menu.");
    write(
        &models.join("paced"),
        &model(inputs, 2, &graph),
        2,
        STANDARD,
        &table,
    );
}

/// A format 1 model that always picks the same rates, and stops only when the engine makes it.
pub fn write_steady(models: &Path, down: u16, up: u16) {
    write_paced(models, down, up, |inputs| {
        vec![
            tensor("w", &[inputs, 2], &vec![0.0; inputs * 2]),
            tensor("b", &[2], &[0.0, -1000.0]),
            node("Gemm", &["x", "w", "b"], "y", &[]),
        ]
    });
}

/// Models of both profiles that break at the end of a download's first segment.
pub fn write_broken(models: &Path, flaw: Flaw) {
    // Downstream cells are -1.
    write_submodel(models, &break_below_zero(flaw, "x", 30));
    // With more than ten frames waiting to go down.
    write_paced(models, 100, 20, |inputs| {
        const DOWN_QUEUE: usize = 6;
        let mut weights = vec![0.0; inputs * 2];
        weights[2 * DOWN_QUEUE] = -1.0;
        let mut graph = vec![
            tensor("w", &[inputs, 2], &weights),
            tensor("b", &[2], &[10.0; 2]),
            node("Gemm", &["x", "w", "b"], "spare", &[]),
        ];
        graph.extend(break_below_zero(flaw, "spare", 2));
        graph
    });
}

/// Nodes from `input` to `y` that show the flaw if any value is negative.
fn break_below_zero(flaw: Flaw, input: &str, width: usize) -> Vec<Vec<u8>> {
    if matches!(flaw, Flaw::NotANumber) {
        return vec![node("Sqrt", &[input], "y", &[])];
    }
    let scalar = |field, name, kind| port(field, name, kind, &[]);
    let body = [
        node("Identity", &["go"], "again", &[]),
        node("Identity", &[input], "same", &[]),
        text(2, "body"),
        scalar(INPUT, "round", INT64),
        scalar(INPUT, "go", BOOL),
        rows(INPUT, "carried", width),
        scalar(OUTPUT, "again", BOOL),
        rows(OUTPUT, "same", width),
    ];
    let body = [text(1, "body"), nested(6, &body), number(20, 5)];
    let flatten = [text(1, "keepdims"), number(3, 0), number(20, 2)];
    vec![
        tensor("zero", &[], &[0.0]),
        node("ReduceMin", &[input], "least", &flatten),
        node("Less", &["least", "zero"], "negative", &[]),
        node("Loop", &["", "negative", input], "y", &body),
    ]
}

fn write_submodel(models: &Path, graph: &[Vec<u8>]) {
    let entry = "[[submodel]]\ninjection_rate = 1.0\nsegment = 30\ndummies = 30";
    write(&models.join("paper"), &model(30, 30, graph), 1, entry, "");
}

/// `graph` is given the width of the input. Its output is one rate's logit, and stopping's.
fn write_paced(models: &Path, down: u16, up: u16, graph: impl Fn(usize) -> Vec<Vec<u8>>) {
    let policy = format!(
        "rates = [{{ down = {down}, up = {up} }}]\nopening = 0\nsegments_ms = [500]\nmemory = 0\n"
    );
    let menu = Menu::try_from(toml::from_str::<Policy>(&policy).expect("policy"));
    let inputs = menu.expect("menu").inputs();
    let onnx = model(inputs, 2, &graph(inputs));
    let table = format!("[model.policy]\n{policy}");
    write(&models.join("paced"), &onnx, 1, STANDARD, &table);
}

fn write(folder: &Path, onnx: &[u8], format: u32, entry: &str, table: &str) {
    let hash = digest(&SHA256, onnx);
    let hash: String = hash
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let manifest =
        format!("format = {format}\n{entry}\nfile = 'm.onnx'\nsha256 = '{hash}'\n{table}");
    fs::create_dir_all(folder).expect("folder");
    fs::write(folder.join("m.onnx"), onnx).expect("model");
    fs::write(folder.join("manifest.toml"), manifest).expect("manifest");
}

/// A model from `x` to `y` with these nodes and constants.
fn model(inputs: usize, outputs: usize, parts: &[Vec<u8>]) -> Vec<u8> {
    let graph = [
        parts.concat(),
        text(2, "g"),
        rows(INPUT, "x", inputs),
        rows(OUTPUT, "y", outputs),
    ];
    [number(1, 8), nested(7, &graph), nested(8, &[number(2, 17)])].concat()
}

fn node(operator: &str, inputs: &[&str], output: &str, attribute: &[Vec<u8>]) -> Vec<u8> {
    let mut fields: Vec<_> = inputs.iter().map(|name| text(1, name)).collect();
    fields.extend([text(2, output), text(4, operator)]);
    if !attribute.is_empty() {
        fields.push(nested(5, attribute));
    }
    nested(1, &fields)
}

fn rows(field: usize, name: &str, width: usize) -> Vec<u8> {
    port(
        field,
        name,
        FLOAT,
        &[nested(1, &[text(2, "n")]), nested(1, &[number(1, width)])],
    )
}

fn port(field: usize, name: &str, kind: usize, shape: &[Vec<u8>]) -> Vec<u8> {
    let tensor = nested(1, &[number(1, kind), nested(2, shape)]);
    nested(field, &[text(1, name), nested(2, &[tensor])])
}

fn tensor(name: &str, shape: &[usize], values: &[f32]) -> Vec<u8> {
    let shape = shape.iter().flat_map(|&size| number(1, size)).collect();
    let values = values
        .iter()
        .flat_map(|value| value.to_le_bytes())
        .collect();
    nested(
        5,
        &[shape, number(2, FLOAT), text(8, name), nested(9, &[values])],
    )
}

fn number(field: usize, value: usize) -> Vec<u8> {
    [varint(field << 3), varint(value)].concat()
}

fn text(field: usize, value: &str) -> Vec<u8> {
    nested(field, &[value.into()])
}

fn nested(field: usize, parts: &[Vec<u8>]) -> Vec<u8> {
    let body = parts.concat();
    [varint(field << 3 | 2), varint(body.len()), body].concat()
}

fn varint(value: usize) -> Vec<u8> {
    match value {
        0..128 => vec![value as u8],
        _ => [vec![value as u8 | 128], varint(value >> 7)].concat(),
    }
}
