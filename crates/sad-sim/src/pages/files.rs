//! Finds the files of pages in a folder, and opens one as text.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use super::error::Problem;
use super::limits::MAX_FILE_BYTES;

const GZIP_MAGIC: &[u8] = &[0x1f, 0x8b];
const ENDINGS: [&str; 3] = [".har", ".json", ".jsonl"];

/// The file itself, or the files of pages in a folder and below it, sorted.
pub fn list(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    if !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = Vec::new();
    collect(path, &mut files)?;
    if files.is_empty() {
        return Err(Problem::NoFiles);
    }
    files.sort();
    Ok(files)
}

fn collect(folder: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    for entry in folder.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let unzipped = name.trim_end_matches(".gz");
        // macOS leaves a `._a.har` beside each `a.har` that it copies.
        if name.starts_with('.') {
            continue;
        }
        // This does not follow links, so it cannot loop.
        if entry.file_type()?.is_dir() {
            collect(&entry.path(), files)?;
        } else if ENDINGS.iter().any(|ending| unzipped.ends_with(ending)) {
            files.push(entry.path());
        }
    }
    Ok(())
}

/// The file's text as UTF-8, decompressed and with no byte order mark.
pub fn open(path: &Path) -> io::Result<BufReader<impl Read + use<>>> {
    let metadata = path.metadata()?;
    if metadata.len() > MAX_FILE_BYTES {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    // Inflating is much quicker than parsing, so a dry run refuses a huge file much sooner.
    if metadata.is_file() {
        io::copy(&mut decompress(path)?, &mut io::sink())?;
    }
    let text = DecodeReaderBytesBuilder::new().build(decompress(path)?);
    Ok(BufReader::new(text))
}

fn decompress(path: &Path) -> io::Result<Bounded<Box<dyn Read>>> {
    let mut file = BufReader::new(File::open(path)?);
    let bytes: Box<dyn Read> = if file.fill_buf()?.starts_with(GZIP_MAGIC) {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    let left = MAX_FILE_BYTES;
    Ok(Bounded { bytes, left })
}

/// Fails at the limit, where `Read::take` would pretend that the file ends.
struct Bounded<R> {
    bytes: R,
    left: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.bytes.read(buffer)?;
        let left = self.left.checked_sub(len as u64);
        self.left = left.ok_or(io::ErrorKind::FileTooLarge)?;
        Ok(len)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_stream_may_reach_its_limit_but_not_pass_it() {
        let copy = |len| {
            let bytes = io::repeat(b' ').take(len);
            let left = 100_000;
            io::copy(&mut Bounded { bytes, left }, &mut io::sink()).map_err(Problem::from)
        };
        assert!(matches!(copy(100_000), Ok(100_000)));
        assert!(matches!(copy(100_001), Err(Problem::TooLarge)));
    }
}
