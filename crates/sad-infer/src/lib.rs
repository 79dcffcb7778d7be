//! The bridge's models: where they come from, the checks they pass, and the backends that run them.

mod backend;
mod batcher;
mod builtin;
mod catalog;
mod error;
mod manifest;
mod models;
mod onnxruntime;
mod pool;
mod residue;
mod runnable;
mod runner;
mod settings;
mod signature;
mod source;

#[cfg(test)]
mod fixtures;
#[cfg(test)]
mod tests;

pub use backend::Backend;
pub use error::ModelError;
pub use models::Models;
pub use onnxruntime::switch_off_telemetry;
pub use sad_proto::inference::InferenceError;
pub use settings::ModelSettings;
