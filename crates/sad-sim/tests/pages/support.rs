//! Reading pages from text, and writing them as short rows.

use std::fs;

use sad_sim::pages::{self, PageError, Problem};
use sad_sim::{Kind, Page};

/// Origin, parent, think, bytes, kind and whether it counts.
pub type Row = (u32, i32, u128, u64, Kind, bool);

pub fn read(content: impl AsRef<[u8]>) -> Result<Vec<Page>, PageError> {
    let folder = tempfile::tempdir().expect("a folder");
    let file = folder.path().join("input");
    fs::write(&file, content).expect("space");
    pages::read(&[file])
}

pub fn problem(content: impl AsRef<[u8]>) -> Problem {
    read(content).expect_err("a refusal").problem
}

pub fn rows(page: &Page) -> Vec<Row> {
    let row = |request: &sad_sim::Request| {
        let parent = request.parent.map_or(-1, |parent| parent as i32);
        let think = request.think.as_millis();
        (
            request.origin,
            parent,
            think,
            request.bytes,
            request.kind,
            request.counts,
        )
    };
    page.requests.iter().map(row).collect()
}
