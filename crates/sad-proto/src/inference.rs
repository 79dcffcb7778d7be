//! How a question to a model fails. A client has no models, but shares its driver with the bridge.

/// Why a model gave no answer. The link that asked must close.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "each message documents its variant")]
pub enum InferenceError {
    #[error("the question does not fit the model")]
    BadQuestion,
    #[error("inference failed: {0}")]
    Failed(String),
    #[error("the model's answer has the wrong size")]
    WrongSize,
    #[error("the model's answer is not a finite number")]
    NotFinite,
    #[error("the inference backend does not answer in time; try backend=cpu")]
    Stalled,
}
