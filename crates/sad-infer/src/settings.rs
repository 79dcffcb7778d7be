//! The settings and flags that choose models and a backend.

use std::path::PathBuf;

use super::Backend;

/// Which models to run, and on what.
#[derive(Clone, Debug, Default, PartialEq, Eq, clap::Args)]
pub struct ModelSettings {
    /// What runs the models
    #[arg(long, value_enum, default_value_t)]
    pub backend: Backend,
    /// The ONNX Runtime library [default: the one beside this program]
    #[arg(long, value_name = "LIBRARY")]
    pub onnxruntime: Option<PathBuf>,
    /// A folder whose paper/ and paced/ replace the embedded models
    #[arg(long, value_name = "FOLDER")]
    pub models: Option<PathBuf>,
}
