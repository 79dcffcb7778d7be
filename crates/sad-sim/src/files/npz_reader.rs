//! Reads flat numeric arrays from NumPy's `.npz` container, a value at a time.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read};
use std::path::Path;

use npyz::{DType, Deserialize, NpyFile, TypeChar};
use zip::ZipArchive;
use zip::result::ZipError;

/// Values in one array: ten times the cells of the largest published set. None is held whole.
const MAX_VALUES: u64 = 100_000_000_000;
/// NumPy's own limit. It writes 128 bytes for a flat array.
const MAX_HEADER: u64 = 10_000;

type Numbers<'a> = Box<dyn Iterator<Item = io::Result<f64>> + 'a>;

pub struct Archive(ZipArchive<BufReader<File>>);

/// An array of any numeric type, part of which has been read.
pub struct Array<'a> {
    name: &'static str,
    numbers: Numbers<'a>,
    len: u64,
    position: u64,
}

impl Archive {
    pub fn open(path: &Path) -> Result<Self, String> {
        let file = File::open(path).map_err(|error| error.to_string())?;
        ZipArchive::new(BufReader::new(file)).map(Self).map_err(|error| {
            format!(
                "not a whole .npz file ({error}); `sad-lab convert` reads other formats of traces, \
                 and a file of pages ends in .har, .jsonl or .gz"
            )
        })
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.index_for_name(&format!("{name}.npy")).is_some()
    }

    pub fn array(&mut self, name: &'static str) -> Result<Array<'_>, String> {
        let opened = match self.0.by_name(&format!("{name}.npy")) {
            Ok(entry) => numbers(BufReader::new(Checked {
                left: entry.size(),
                entry,
            })),
            Err(ZipError::FileNotFound) => Err(io::Error::other(
                "is missing; a trace file has direction, time, offsets and label, and \
                 `sad-lab convert` reads other formats",
            )),
            Err(error) => Err(error.into()),
        };
        let (len, numbers) = opened.map_err(|error| format!("array `{name}`: {error}"))?;
        Ok(Array {
            name,
            numbers,
            len,
            position: 0,
        })
    }
}

impl Array<'_> {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// How many values have been read.
    pub fn position(&self) -> u64 {
        self.position
    }

    /// The next value. `convert` refuses one that is not `expected`.
    pub fn read<T>(
        &mut self,
        expected: &str,
        convert: impl FnOnce(f64) -> Option<T>,
    ) -> Result<T, String> {
        let (name, place) = (self.name, self.position);
        let value = self
            .numbers
            .next()
            .unwrap_or_else(|| Err(io::ErrorKind::UnexpectedEof.into()));
        let value = value.map_err(|error| format!("array `{name}`: {error}"))?;
        self.position += 1;
        convert(value)
            .ok_or_else(|| format!("array `{name}`: value {place} is {value}, expected {expected}"))
    }
}

/// The archive checks an entry's CRC only when it is read past its end.
struct Checked<R> {
    entry: R,
    left: u64,
}

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.entry.read(buffer)?;
        self.left = self.left.saturating_sub(len as u64);
        if self.left == 0 && self.entry.read(&mut [0])? > 0 {
            return Err(io::Error::other("it is longer than the archive says"));
        }
        Ok(len)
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

/// How many there are, and the numbers.
fn numbers<'a>(entry: impl Read + 'a) -> io::Result<(u64, Numbers<'a>)> {
    fn each<'a, T: Deserialize + 'a>(
        npy: NpyFile<impl Read + 'a>,
        widen: impl Fn(T) -> f64 + 'a,
    ) -> io::Result<(u64, Numbers<'a>)> {
        let values = npy.data().map_err(io::Error::other)?;
        Ok((
            values.total_len(),
            Box::new(values.map(move |value| value.map(&widen))),
        ))
    }

    let npy = NpyFile::new(with_bounded_header(entry)?)?;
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
        (TypeChar::Bool, _) => each(npy, |value: bool| u8::from(value).into()),
        (TypeChar::Int, 1) => each(npy, |value: i8| value.into()),
        (TypeChar::Int, 2) => each(npy, |value: i16| value.into()),
        (TypeChar::Int, 4) => each(npy, |value: i32| value.into()),
        (TypeChar::Int, 8) => each(npy, |value: i64| value as f64),
        (TypeChar::Uint, 1) => each(npy, |value: u8| value.into()),
        (TypeChar::Uint, 2) => each(npy, |value: u16| value.into()),
        (TypeChar::Uint, 4) => each(npy, |value: u32| value.into()),
        (TypeChar::Uint, 8) => each(npy, |value: u64| value as f64),
        (TypeChar::Float, 4) => each(npy, |value: f32| value.into()),
        (TypeChar::Float, 8) => each(npy, |value: f64| value),
        _ => Err(not_numeric()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FLAT: &str = "{'descr': '|u1', 'fortran_order': False, 'shape': (3,)}\n";

    fn read(version: u8, length: &[u8], header: &str) -> Result<Vec<f64>, String> {
        let start = [&b"\x93NUMPY"[..], &[version, 0], length].concat();
        let npy = [&start, header.as_bytes(), b"{[("].concat();
        let values = numbers(&npy[..]).and_then(|(_, numbers)| numbers.collect());
        values.map_err(|error| error.to_string())
    }

    #[test]
    fn each_version_is_read_and_values_are_not_taken_for_brackets() {
        let length = (FLAT.len() as u32).to_le_bytes();
        for (version, length) in [(1, &length[..2]), (2, &length), (3, &length)] {
            assert_eq!(read(version, length, FLAT).unwrap(), [123.0, 91.0, 40.0]);
        }
    }

    #[test]
    fn a_set_may_be_far_larger_than_memory() {
        let header = FLAT.replace("(3,)", "(9000000000,)");
        let npy = [
            b"\x93NUMPY\x01\0",
            &[header.len() as u8, 0][..],
            header.as_bytes(),
        ]
        .concat();
        assert_eq!(numbers(&npy[..]).unwrap().0, 9_000_000_000);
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
