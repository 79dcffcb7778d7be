//! Writes flat arrays that grow side by side into an `.npz`.

use std::fs::File;
use std::io::{self, BufWriter, Seek};
use std::path::Path;

use npyz::{AutoSerialize, NpyWriter, WriterBuilder};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

/// An array that waits in a nameless file, since an archive takes one entry at a time.
pub struct Column<T: AutoSerialize> {
    name: &'static str,
    npy: NpyWriter<T, BufWriter<File>>,
    file: File,
}

/// A finished array.
pub struct Finished(&'static str, File);

impl<T: AutoSerialize> Column<T> {
    /// It waits beside `target`, where there is room for it.
    pub fn new(target: &Path, name: &'static str) -> io::Result<Self> {
        let file = tempfile::tempfile_in(folder_of(target))?;
        let writer = BufWriter::with_capacity(1 << 18, file.try_clone()?);
        let npy = npyz::WriteOptions::new()
            .default_dtype()
            .writer(writer)
            .begin_1d()?;
        Ok(Self { name, npy, file })
    }

    pub fn extend(&mut self, values: impl IntoIterator<Item = T>) -> io::Result<()> {
        self.npy.extend(values)
    }

    pub fn finish(mut self) -> io::Result<Finished> {
        self.npy.finish()?;
        self.file.rewind()?;
        Ok(Finished(self.name, self.file))
    }
}

/// Replaces `target` only with a finished file.
pub fn pack(target: &Path, entries: impl IntoIterator<Item = Finished>) -> io::Result<()> {
    // File::create gives the usual permissions, where a temporary file's are private.
    let file =
        tempfile::Builder::new().make_in(folder_of(target), |name| File::create_new(name))?;
    let mut archive = ZipWriter::new(file);
    let options = SimpleFileOptions::default()
        .compression_method(CompressionMethod::Stored)
        .large_file(true);
    for Finished(name, file) in entries {
        archive.start_file(format!("{name}.npy"), options)?;
        io::copy(
            &mut io::BufReader::with_capacity(1 << 20, file),
            &mut archive,
        )?;
    }
    archive.finish()?.persist(target)?;
    Ok(())
}

fn folder_of(target: &Path) -> &Path {
    let named = target
        .parent()
        .filter(|folder| !folder.as_os_str().is_empty());
    named.unwrap_or(Path::new("."))
}
