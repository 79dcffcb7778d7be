//! Trace files: page loads end to end in a NumPy `.npz`, read and written one load at a time.

mod error;
mod npz_reader;
mod npz_writer;
mod trace_reader;
mod trace_writer;

pub use error::FileError;
pub use trace_reader::{Trace, TraceFile};
pub use trace_writer::{PicksWriter, TraceWriter};
