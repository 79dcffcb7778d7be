//! Reads files of pages, whose content tells their format.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::error::{PageError, Problem};
use super::limits::MAX_FILE_REQUESTS;
use super::sites::{self, SiteName};
use super::{files, graph_line};
use crate::page::{Page, Request};

/// Reads page graphs, gzipped or not, and folders of them.
///
/// A graph's site number holds within its file: where an earlier file has used it, the site gets
/// another. A file that is named twice is read once.
pub fn read(paths: &[PathBuf]) -> Result<Vec<Page>, PageError> {
    let mut seen = HashSet::new();
    let mut loads = Vec::new();
    for path in paths {
        for file in files::list(path).map_err(in_file(path))? {
            if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                loads.extend(read_file(&file, seen.len()).map_err(in_file(&file))?);
            }
        }
    }
    let (names, loads): (Vec<_>, Vec<_>) = loads.into_iter().unzip();
    let numbered = sites::number(&names).into_iter().zip(loads);
    let pages = numbered.map(|(site, (year, requests))| Page {
        site,
        year,
        requests,
    });
    Ok(pages.collect())
}

fn in_file(path: &Path) -> impl Fn(Problem) -> PageError {
    |problem| PageError {
        path: path.into(),
        problem,
    }
}

#[derive(Deserialize)]
struct Line {
    site: i32,
    year: Option<u16>,
    requests: graph_line::Requests,
}

type Load = (SiteName, (Option<u16>, Vec<Request>));

fn read_file(path: &Path, file: usize) -> Result<Vec<Load>, Problem> {
    let mut loads = Vec::new();
    let mut requests = 0;
    for line in serde_json::Deserializer::from_reader(files::open(path)?).into_iter() {
        let line: Line = line?;
        requests += line.requests.0.len();
        if requests > MAX_FILE_REQUESTS {
            return Err(Problem::TooManyRequests);
        }
        let number = line.site;
        loads.push((
            SiteName::Number { file, number },
            (line.year, line.requests.0),
        ));
    }
    if loads.is_empty() {
        return Err(Problem::NoPages);
    }
    Ok(loads)
}
