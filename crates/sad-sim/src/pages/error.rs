//! Why a file of pages was refused. No message quotes the file, which may hold URLs and cookies.

use std::io;
use std::path::PathBuf;

use super::limits::{MAX_FILE_BYTES, MAX_FILE_REQUESTS};

/// A file or folder of pages that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct PageError {
    /// The file or folder.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: Problem,
}

/// What is wrong with a file or folder of pages.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum Problem {
    #[error(transparent)]
    Io(io::Error),
    #[error("holds no .har, .json or .jsonl file, gzipped or not")]
    NoFiles,
    #[error("is empty")]
    Empty,
    #[error("object {object} needs either a HAR's `log`, or a page graph's `site` and `requests`")]
    UnknownFormat { object: usize },
    #[error("object {object} needs a `site` from 0 up, or -1 for an unmonitored one")]
    NegativeSite { object: usize },
    #[error("is a JSON list; write one page graph a line, with no brackets around them")]
    List,
    #[error("holds no page load; open the network panel, disable the cache, reload and save again")]
    NoLoad,
    #[error("log.entries[{index}]: {cause}")]
    Entry { index: usize, cause: String },
    #[error("is over {} MiB after decompression", MAX_FILE_BYTES >> 20)]
    TooLarge,
    #[error("holds over {MAX_FILE_REQUESTS} requests")]
    TooManyRequests,
    #[error("line {line}, column {column}: {cause}")]
    Malformed {
        line: usize,
        column: usize,
        cause: String,
    },
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::FileTooLarge => Self::TooLarge,
            _ => Self::Io(error),
        }
    }
}

impl From<serde_json::Error> for Problem {
    fn from(error: serde_json::Error) -> Self {
        if error.is_io() {
            return io::Error::from(error).into();
        }
        let (line, column) = (error.line(), error.column());
        let message = error.to_string();
        let cause = message.trim_end_matches(&format!(" at line {line} column {column}"));
        let cause = match cause.rsplit_once(", expected ") {
            _ if error.is_eof() => "the file is cut short".into(),
            _ if error.is_syntax() => format!("not JSON ({cause})"),
            // serde quotes a string that it did not expect.
            Some((found, expected)) if found.contains('"') => {
                format!("found a string, expected {}", plainly(expected))
            }
            Some((found, expected)) => format!("{found}, expected {}", plainly(expected)),
            None => cause.into(),
        };
        Self::Malformed {
            line,
            column,
            cause,
        }
    }
}

/// serde names what it expected by its Rust type.
fn plainly(expected: &str) -> &str {
    match expected {
        "f64" => "a number",
        "i32" | "i64" => "a whole number in range",
        "u8" | "u16" | "u32" | "u64" => "a whole number in range, 0 or more",
        _ if expected.starts_with("struct ") => "an object",
        _ => expected,
    }
}
