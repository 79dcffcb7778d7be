//! The lines of tor's files, for naming places. What they mean is for tor to say.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// No more of a file is searched.
const MAX_FILE: u64 = 1 << 20;

pub(in crate::cli) struct Line {
    /// `FILE, line N`.
    pub place: String,
    /// The first word, in lower case.
    pub name: String,
    pub rest: String,
}

impl Line {
    /// Every line with more than a comment.
    pub fn all_in(files: &[PathBuf]) -> Vec<Self> {
        files.iter().flat_map(|file| Self::in_file(file)).collect()
    }

    fn in_file(path: &Path) -> Vec<Self> {
        let mut bytes = Vec::new();
        let _ = File::open(path).and_then(|file| file.take(MAX_FILE).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let lines = text.lines().zip(1..).filter_map(|(line, number)| {
            let line = line.split('#').next()?.trim_ascii().trim_start_matches('+');
            let (name, rest) = line.split_once([' ', '\t']).unwrap_or((line, ""));
            (!name.is_empty()).then(|| Self {
                place: format!("{}, line {number}", path.display()),
                name: name.to_ascii_lowercase(),
                rest: rest.trim_ascii().into(),
            })
        });
        lines.collect()
    }
}
