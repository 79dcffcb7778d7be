//! What can go wrong with models. Each message is one line, fit for tor's log.

use super::Backend;
use super::catalog::ModelFile;

/// Why the models could not be loaded, or a profile has none.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum ModelError {
    #[error(
        "{folder} holds neither paper/ nor paced/; set `models` to the folder above them, or unset it to use the embedded models"
    )]
    EmptyFolder { folder: String },
    #[error("cannot read {file}: {cause}; check that it exists and that tor's user may read it")]
    Unreadable { file: String, cause: String },
    #[error("{file} passes the limit of {limit}; use smaller or fewer models")]
    TooLarge { file: String, limit: String },
    #[error("{file}: {cause}; correct it, or export the models again")]
    Manifest { file: String, cause: String },
    #[error("{file} does not match the sha256 in its manifest; copy the whole folder again")]
    Checksum { file: String },
    #[error("{file} does not fit its manifest: {cause}; export the models again")]
    Misfit { file: String, cause: String },
    #[error("the {backend} backend cannot start: {cause}; {}", backend.remedy())]
    Backend { backend: Backend, cause: String },
    #[error(
        "the cuda backend refuses {file}, since part of it would run on the CPU; export it with fixed shapes and only operators and types that ONNX Runtime has for CUDA, or use backend=cpu"
    )]
    PartlyOnCpu { file: String },
    #[error("there is no model for {wanted}; {available}")]
    NoModel { wanted: String, available: String },
}

impl ModelError {
    /// A backend's failure to open or run this file.
    pub(super) fn of_model(backend: Backend, file: &ModelFile, cause: String) -> Self {
        let cause = format!("{}: {cause}", file.place);
        Self::Backend { backend, cause }
    }
}

/// A library's error with its causes, on one line.
pub(super) fn one_line(error: impl std::fmt::Display) -> String {
    format!("{error:#}")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
