//! Reads files of pages, whose content tells their format.

use std::collections::HashSet;
use std::io::BufRead;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{PageError, Problem};
use super::limits::MAX_FILE_REQUESTS;
use super::saved::{SavedPage, SiteName};
use super::{files, graph_line, har, sites};
use crate::page::Page;

/// Reads page graphs and HAR files, gzipped or not, and folders of them.
///
/// Loads in HAR files are of one site if their first documents have one host. A graph's site number
/// holds within its file: where an earlier file has used it, the site gets another. A file that is
/// named twice is read once.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Page>, PageError> {
    let mut seen = HashSet::new();
    let mut saved = Vec::new();
    for path in paths {
        for file in files::list(path).map_err(in_file(path))? {
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                saved.extend(read_file(&file, seen.len()).map_err(in_file(&file))?);
            }
        }
    }
    Ok(sites::number(saved))
}

fn in_file(path: &Path) -> impl Fn(Problem) -> PageError {
    |problem| PageError {
        path: path.into(),
        problem,
    }
}

/// The fields of both formats, so that one pass serves either and a pipe can be read.
#[derive(Deserialize)]
#[serde(expecting = "a HAR, or one page graph a line")]
struct Object {
    log: Option<har::Log>,
    site: Option<i32>,
    year: Option<u16>,
    requests: Option<graph_line::Requests>,
}

fn read_file(path: &Path, file: usize) -> Result<Vec<SavedPage>, Problem> {
    let mut saved = Vec::new();
    let mut requests = 0;
    let mut text = files::open(path)?;
    if text.fill_buf()?.trim_ascii_start().starts_with(b"[") {
        return Err(Problem::List);
    }
    let objects = serde_json::Deserializer::from_reader(text).into_iter::<Object>();
    for (count, object) in (1..).zip(objects) {
        let object = object?;
        let found = match (object.log, object.site, object.requests) {
            (Some(log), ..) => har::saved(log)?,
            (None, Some(..-1), _) => return Err(Problem::NegativeSite { object: count }),
            (None, Some(number), Some(requests)) => vec![SavedPage {
                site: SiteName::Number { file, number },
                year: object.year,
                requests: requests.0,
            }],
            _ => return Err(Problem::UnknownFormat { object: count }),
        };
        requests += found.iter().map(|load| load.requests.len()).sum::<usize>();
        if requests > MAX_FILE_REQUESTS {
            return Err(Problem::TooManyRequests);
        }
        saved.extend(found);
    }
    if saved.is_empty() {
        return Err(Problem::Empty);
    }
    Ok(saved)
}
