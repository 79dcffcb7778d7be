//! Flat numeric arrays in NumPy's `.npz` container.

use std::{
    fs::File,
    io::{self, BufReader, BufWriter, Cursor, Read},
    path::{Path, PathBuf},
};

use npyz::{AutoSerialize, DType, Deserialize, NpyFile, TypeChar, WriterBuilder};
use tempfile::NamedTempFile;
use zip::{CompressionMethod, ZipArchive, ZipWriter, result::ZipError, write::SimpleFileOptions};

/// Values in one array: about twenty times the cells of a typical data set.
const MAX_VALUES: u64 = 250_000_000;
/// NumPy's own limit. It writes 128 bytes for a flat array.
const MAX_HEADER: u64 = 10_000;

/// A trace file that cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct FileError {
    path: PathBuf,
    cause: String,
}

impl FileError {
    pub(super) fn new(path: &Path, cause: impl ToString) -> Self {
        Self {
            path: path.into(),
            cause: cause.to_string(),
        }
    }
}

pub struct Reader<'a> {
    path: &'a Path,
    archive: ZipArchive<BufReader<File>>,
}

impl<'a> Reader<'a> {
    pub fn open(path: &'a Path) -> Result<Self, FileError> {
        let file = File::open(path).map_err(|error| FileError::new(path, error))?;
        let archive = ZipArchive::new(BufReader::new(file)).map_err(|error| {
            let remedy = "`sad-lab convert` reads other formats";
            FileError::new(path, format!("not a whole .npz file ({error}); {remedy}"))
        })?;
        Ok(Self { path, archive })
    }

    pub fn has(&self, name: &str) -> bool {
        self.archive
            .index_for_name(&format!("{name}.npy"))
            .is_some()
    }

    /// Reads an array of any numeric type. `convert` refuses a value that is not `expected`.
    pub fn array<T>(
        &mut self,
        name: &str,
        expected: &str,
        convert: impl Fn(f64) -> Option<T>,
    ) -> Result<Vec<T>, FileError> {
        let mut values = Vec::new();
        let mut take = |value: f64| {
            let refusal = || format!("value {} is {value}, expected {expected}", values.len());
            let converted = convert(value).ok_or_else(|| io::Error::other(refusal()))?;
            values.push(converted);
            Ok(())
        };
        let read = match self.archive.by_name(&format!("{name}.npy")) {
            Ok(entry) => read_numbers(BufReader::new(entry), &mut take),
            Err(ZipError::FileNotFound) => Err(io::Error::other(
                "is missing; a trace file has direction, time, offsets and label, and \
                 `sad-lab convert` reads other formats",
            )),
            Err(error) => Err(error.into()),
        };
        read.map_err(|error| FileError::new(self.path, format!("array `{name}`: {error}")))?;
        Ok(values)
    }
}

fn not_numeric() -> io::Error {
    io::Error::other("must hold plain numbers")
}

/// npyz allocates whatever a header claims, and its parser's time doubles with each nested bracket.
fn with_bounded_header(mut entry: impl Read) -> io::Result<impl Read> {
    let mut start = Vec::new();
    entry.by_ref().take(MAX_HEADER).read_to_end(&mut start)?;
    let header = match start.strip_prefix(b"\x93NUMPY") {
        Some(&[1, _, a, b, ref rest @ ..]) => rest.get(..u16::from_le_bytes([a, b]).into()),
        Some(&[_, _, a, b, c, d, ref rest @ ..]) => {
            rest.get(..u32::from_le_bytes([a, b, c, d]) as usize)
        }
        _ => None,
    };
    let damaged = || format!("its header is damaged, or over {MAX_HEADER} bytes");
    let header = header.ok_or_else(|| io::Error::other(damaged()))?;
    // Plain numbers need two: the dictionary and the shape.
    if header.iter().filter(|byte| b"{[(".contains(byte)).count() > 2 {
        return Err(not_numeric());
    }
    Ok(Cursor::new(start).chain(entry))
}

fn read_numbers(entry: impl Read, take: &mut impl FnMut(f64) -> io::Result<()>) -> io::Result<()> {
    fn each<T: Deserialize>(
        npy: NpyFile<impl Read>,
        widen: impl Fn(T) -> f64,
        take: &mut impl FnMut(f64) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut values = npy.data().map_err(io::Error::other)?;
        values.try_for_each(|value| take(widen(value?)))
    }

    let mut entry = with_bounded_header(entry)?;
    let npy = NpyFile::new(&mut entry)?;
    match *npy.shape() {
        [] => {}
        [len] if len <= MAX_VALUES => {}
        [_] => {
            return Err(io::Error::other(format!(
                "has over {MAX_VALUES} values; split the set"
            )));
        }
        _ => return Err(io::Error::other("must be flat, with all traces end to end")),
    }
    let DType::Plain(kind) = npy.dtype() else {
        return Err(not_numeric());
    };
    match (kind.type_char(), kind.size_field()) {
        (TypeChar::Bool, _) => each(npy, |value: bool| u8::from(value).into(), take),
        (TypeChar::Int, 1) => each::<i8>(npy, f64::from, take),
        (TypeChar::Int, 2) => each::<i16>(npy, f64::from, take),
        (TypeChar::Int, 4) => each::<i32>(npy, f64::from, take),
        (TypeChar::Int, 8) => each(npy, |value: i64| value as f64, take),
        (TypeChar::Uint, 1) => each::<u8>(npy, f64::from, take),
        (TypeChar::Uint, 2) => each::<u16>(npy, f64::from, take),
        (TypeChar::Uint, 4) => each::<u32>(npy, f64::from, take),
        (TypeChar::Uint, 8) => each(npy, |value: u64| value as f64, take),
        (TypeChar::Float, 4) => each::<f32>(npy, f64::from, take),
        (TypeChar::Float, 8) => each::<f64>(npy, f64::from, take),
        _ => Err(not_numeric()),
    }?;
    // The archive checks an entry's CRC only when it is read to its end.
    entry.read(&mut [0]).map(drop)
}

/// Writes beside its target, which is replaced only by a finished file.
pub struct Writer<'a> {
    path: &'a Path,
    archive: ZipWriter<NamedTempFile>,
}

impl<'a> Writer<'a> {
    pub fn create(path: &'a Path) -> Result<Self, FileError> {
        let folder = path.parent().unwrap_or(path);
        // File::create gives the usual permissions, where a temporary file's are private.
        let file = tempfile::Builder::new().make_in(folder, |name| File::create_new(name));
        let archive = ZipWriter::new(file.map_err(|error| FileError::new(path, error))?);
        Ok(Self { path, archive })
    }

    pub fn array<T: AutoSerialize>(
        &mut self,
        name: &str,
        values: impl Iterator<Item = T> + Clone,
    ) -> Result<(), FileError> {
        let write = || {
            let options = SimpleFileOptions::default()
                .compression_method(CompressionMethod::Stored)
                .large_file(true);
            self.archive.start_file(format!("{name}.npy"), options)?;
            let mut npy = npyz::WriteOptions::new()
                .default_dtype()
                .shape(&[values.clone().count() as u64])
                .writer(BufWriter::with_capacity(1 << 20, &mut self.archive))
                .begin_nd()?;
            npy.extend(values)?;
            npy.finish()
        };
        write().map_err(|error| FileError::new(self.path, error))
    }

    pub fn finish(self) -> Result<(), FileError> {
        let persist = || -> io::Result<File> { Ok(self.archive.finish()?.persist(self.path)?) };
        persist()
            .map(drop)
            .map_err(|error| FileError::new(self.path, error))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: &str = "{'descr': '|u1', 'fortran_order': False, 'shape': (3,)}\n";

    fn read(version: u8, length: &[u8], header: &str) -> Result<Vec<f64>, String> {
        let start = [&b"\x93NUMPY"[..], &[version, 0], length].concat();
        let npy = [&start, header.as_bytes(), b"{[("].concat();
        let mut values = Vec::new();
        let mut take = |value| {
            values.push(value);
            Ok(())
        };
        read_numbers(&npy[..], &mut take).map_err(|error| error.to_string())?;
        Ok(values)
    }

    #[test]
    fn each_version_is_read_and_values_are_not_taken_for_brackets() {
        let length = (FLAT.len() as u32).to_le_bytes();
        for (version, length) in [(1, &length[..2]), (2, &length), (3, &length)] {
            assert_eq!(read(version, length, FLAT).unwrap(), [123.0, 91.0, 40.0]);
        }
    }

    #[test]
    fn a_header_that_would_take_unbounded_time_or_memory_is_refused() {
        for bracket in ["{", "[", "("] {
            let error = read(1, &[200, 0], &bracket.repeat(200)).unwrap_err();
            assert!(error.contains("plain numbers"), "{error}");
        }
        let error = read(2, &[255; 4], FLAT).unwrap_err();
        assert!(error.contains("over 10000 bytes"), "{error}");
    }
}
