//! Settings, keys, model folders, menus, traces and pages.

use std::fs;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use ring::digest::{SHA256, digest};
use sad_infer::{Backend, ModelSettings, Models};
use sad_proto::defense::Menu;
use sad_proto::link::SecretKey;
use sad_pt::settings::BridgeSettings;
use sad_sim::TraceFile;
use sad_sim::pages;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use crate::input::{edited, edited_text, key};

/// A graph with no nodes, whose input is [n, 14] and whose output is [n, 2].
const ONNX: &[u8] = b"\x3a\x2c\
    \x5a\x14\x0a\x01x\x12\x0f\x0a\x0d\x08\x01\x12\x09\x0a\x03\x12\x01n\x0a\x02\x08\x0e\
    \x62\x14\x0a\x01y\x12\x0f\x0a\x0d\x08\x01\x12\x09\x0a\x03\x12\x01n\x0a\x02\x08\x02";

static KEY_FILE: LazyLock<String> = LazyLock::new(|| key().to_file().to_string());

/// Gives the input to the parser that its first byte names.
pub fn run(input: &mut Unstructured) -> Result<()> {
    let folder = tempfile::tempdir().expect("a folder");
    let parsers = [settings, key_file, models, menu, traces, page_graphs, har];
    input.choose(&parsers)?(folder.path(), input)
}

fn save(folder: &Path, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
    fs::create_dir_all(folder).expect("a folder");
    fs::write(folder.join(name), content).expect("space");
    folder.join(name)
}

fn settings(folder: &Path, input: &mut Unstructured) -> Result<()> {
    let example =
        "\u{feff}backend = 'cpu'\r\nmodels = \"m\" # a\ntotal-rate = '2 MBytes'\nmax-clients = 7";
    let _ = BridgeSettings::from_file(&save(folder, "sad.toml", edited(example, input)?));
    Ok(())
}

fn key_file(_: &Path, input: &mut Unstructured) -> Result<()> {
    if let Ok(read) = SecretKey::from_file(&edited_text(&KEY_FILE, input)?) {
        assert_eq!(*read.to_file(), *KEY_FILE);
    }
    Ok(())
}

fn models(folder: &Path, input: &mut Unstructured) -> Result<()> {
    let paper = "[[submodel]]\ninjection_rate = 0.14\nsegment = 14\ndummies = 2";
    let paced = "[[model]]\nlevel = 'light'\n\
        policy = { rates = [{ down = 8, up = 9 }], opening = 0, segments_ms = [50], memory = 0 }";
    for (family, entry) in [("paper", paper), ("paced", paced)] {
        let onnx = edited(ONNX, input)?;
        let hash = digest(&SHA256, &onnx);
        let hash: String = hash
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        let manifest = format!("format = 1\n{entry}\nfile = 'm.onnx'\nsha256 = '{hash}'");
        save(&folder.join(family), "m.onnx", onnx);
        save(
            &folder.join(family),
            "manifest.toml",
            edited(manifest, input)?,
        );
    }
    // Our checks all come before the backend, which is someone else's parser and here is missing.
    let settings = ModelSettings {
        backend: Backend::Cpu,
        onnxruntime: Some(folder.join("missing")),
        models: Some(folder.into()),
    };
    assert!(Models::load(&settings).is_err());
    Ok(())
}

/// Whatever is accepted must have a bound.
fn menu(_: &Path, input: &mut Unstructured) -> Result<()> {
    let example = "stops = { first_ms = 9000, every_ms = 5000 }\n\
        [[segments]]\nname = 'a'\ndown = 8\nup = 9\nms = 2000\nopens = true\nchoices = ['a', 'b']\n\
        [[segments]]\nname = 'b'\ndown = 9\nup = 8\nms = 1000\nchoices = ['b', 'stop']\n\
        rules = [{ to = 'a', at_least = { age = 3 }, at_most = { silence = 0.5 } }]";
    if let Ok(menu) = toml::from_str::<Menu>(&edited_text(example, input)?) {
        let bound = menu.bound();
        assert!(bound.opening >= 0.0 && bound.minute.is_finite());
    }
    Ok(())
}

fn traces(folder: &Path, input: &mut Unstructured) -> Result<()> {
    let arrays: [(_, _, _, &[u8]); 6] = [
        ("direction", "|i1", 3, &[1, 255, 1]),
        ("time", "<f4", 3, &[0, 0, 0, 0, 0, 0, 0, 63, 0, 0, 0, 64]),
        ("offsets", "<u2", 3, &[0, 0, 2, 0, 3, 0]),
        ("label", ">i4", 2, &[0, 0, 0, 5, 255, 255, 255, 255]),
        ("real", "|b1", 3, &[1, 1, 1]),
        ("format", "|u1", 1, &[1]),
    ];
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    let stored = SimpleFileOptions::default().compression_method(CompressionMethod::Stored);
    for (name, kind, len, values) in arrays {
        let header = format!("{{'descr': '{kind}', 'fortran_order': False, 'shape': ({len},)}}\n");
        let header = edited(header, input)?;
        let length = (header.len() as u16).to_le_bytes();
        let npy = [&b"\x93NUMPY\x01\0"[..], &length, &header, values].concat();
        archive
            .start_file(format!("{name}.npy"), stored)
            .expect("an entry");
        archive.write_all(&edited(npy, input)?).expect("memory");
    }
    let archive = archive.finish().expect("memory").into_inner();
    let _ = TraceFile::open(&save(folder, "traces.npz", edited(archive, input)?));
    Ok(())
}

fn page_graphs(folder: &Path, input: &mut Unstructured) -> Result<()> {
    let example = r#"{"site":3,"year":2026,"requests":[[0,-1,0,9,"document",1],[1,0,2.5,7,"xhr",0]]}
        {"site":-1,"requests":[[0,-1,0,9,"other",1]]}"#;
    read_pages(save(folder, "pages.jsonl", edited(example, input)?));
    Ok(())
}

fn har(folder: &Path, input: &mut Unstructured) -> Result<()> {
    let example = input.choose(&[
        include_str!("../crates/sad-sim/tests/pages/chromium.har"),
        include_str!("../crates/sad-sim/tests/pages/firefox.har"),
    ])?;
    read_pages(save(folder, "page.har", edited(example, input)?));
    Ok(())
}

/// Whatever is accepted must be a graph that the simulator can load.
fn read_pages(file: PathBuf) {
    for page in pages::read(&[file]).unwrap_or_default() {
        assert!(page.requests.iter().any(|request| request.counts));
        for (index, request) in page.requests.iter().enumerate() {
            assert!(request.parent < Some(index));
        }
    }
}
