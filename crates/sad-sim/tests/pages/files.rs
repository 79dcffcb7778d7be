//! Page graphs, encodings, folders and the numbers of sites.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;

use flate2::{Compression, write::GzEncoder};
use sad_sim::Kind::{Document, Font};
use sad_sim::pages::{self, Problem};

use crate::support::{problem, read, rows};

const FIRST: &str = r#"[0,-1,0,900,"document",1]"#;

fn line(site: i32) -> String {
    format!("{{\"site\":{site},\"requests\":[{FIRST}]}}\n")
}

fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(content.as_ref()).expect("memory");
    encoder.finish().expect("memory")
}

#[test]
fn a_graph_is_read_as_written() {
    let text = format!(
        r#"{{"site":7,"year":2026,"parents":"recorded","requests":[{FIRST},[1,0,35,20,"font",0]]}}"#
    );
    let pages = read(text).unwrap();
    assert_eq!(
        (pages.len(), pages[0].site, pages[0].year),
        (1, 7, Some(2026))
    );
    let expected = [(0, -1, 0, 900, Document, true), (1, 0, 35, 20, Font, false)];
    assert_eq!(rows(&pages[0]), expected);
}

#[test]
fn compression_and_encoding_change_nothing() {
    let text = line(1) + &line(2);
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n\r\n"));
    let utf16 = marked.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let joined = [gzip(line(1)), gzip(line(2))].concat();
    for bytes in [gzip(&marked), marked.into_bytes(), utf16, joined] {
        assert_eq!(read(bytes).unwrap(), read(&text).unwrap());
    }
}

#[test]
fn a_bad_request_is_named_by_line_and_place() {
    for (request, cause) in [
        (r#"[0,1,0,5,"xhr",1]"#, "requests[1]: parent 1 is not"),
        (r#"[0,-2,0,5,"xhr",1]"#, "requests[1]: parent -2 is not"),
        (r#"[0,0,-1,5,"xhr",1]"#, "requests[1]: think"),
        (r#"[0,0,600001,5,"xhr",1]"#, "requests[1]: think"),
        (
            r#"[0,0,0,1000000001,"xhr",1]"#,
            "requests[1]: 1000000001 bytes",
        ),
        (r#"[20000,0,0,5,"xhr",1]"#, "requests[1]: origin"),
        (r#"[0,0,0,5,"ajax",1]"#, "requests[1]: type"),
        (r#"[0,0,0,5,"xhr",2]"#, "requests[1]: counts"),
        ("[0,0,0,5]", "[origin, parent, think, bytes, type, counts]"),
        (&vec![FIRST; 20_000].join(","), "over 20000"),
    ] {
        let text = line(1) + &format!("{{\"site\":2,\"requests\":[{FIRST},{request}]}}\n");
        let message = read(text + &line(3)).unwrap_err().to_string();
        assert!(
            message.contains("input: line 2,") && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_file_with_no_usable_page_is_refused() {
    assert!(matches!(problem(" \n"), Problem::Empty));
    assert!(matches!(problem(format!("[{}]", line(1))), Problem::List));
    let unknown = problem(line(1) + r#"{"site":2}"#);
    assert!(matches!(unknown, Problem::UnknownFormat { object: 2 }));
    assert!(matches!(problem(&gzip(line(1))[..20]), Problem::Io(_)));
    for (text, cause) in [
        (r#"{"site":2,"requests":[]}"#, "needs a request that counts"),
        (&line(1)[..30], "cut short"),
        (r#"{"site":"2"}"#, "found a string, expected a whole number"),
        ("<html>", "not JSON"),
    ] {
        let message = problem(text).to_string();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn a_huge_file_is_refused_unread() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len((1 << 30) + 1).unwrap();
    let error = pages::read(&[file.path().into()]).unwrap_err();
    assert!(matches!(error.problem, Problem::TooLarge));
}

#[test]
fn a_folder_is_read_in_order_and_its_sites_stay_apart() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    let sites = |paths: &[PathBuf]| -> Vec<_> {
        let pages = pages::read(paths).unwrap();
        pages.iter().map(|page| page.site).collect()
    };
    File::create(path("notes.txt")).unwrap();
    File::create(path("._a.har")).unwrap();
    let error = pages::read(&[path("")]).unwrap_err();
    assert!(matches!(error.problem, Problem::NoFiles));

    fs::create_dir(path("d")).unwrap();
    fs::write(path("d/e.har"), include_str!("firefox.har")).unwrap();
    fs::write(path("c.jsonl"), line(2) + &line(9) + &line(2)).unwrap();
    fs::write(path("b.jsonl.gz"), gzip(line(0) + &line(2))).unwrap();
    fs::write(path("a.HAR"), include_str!("chromium.har")).unwrap();
    // Both browsers loaded the same two hosts, and c's site 2 is not b's.
    let expected = [1, 1, 3, 0, 2, 4, 9, 4, 1, 1, 3];
    assert_eq!(sites(&[path("")]), expected);
    assert_eq!(sites(&[path(""), path("d/../c.jsonl")]), expected);
    assert_eq!(
        pages::read(&[path("f.har")]).unwrap_err().path,
        path("f.har")
    );
}
