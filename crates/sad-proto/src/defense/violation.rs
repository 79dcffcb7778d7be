//! Why an engine gives up on its link.

/// A fault that ends a link. None of them lets traffic go on with less protection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Violation {
    /// The peer's fault: a header that this version does not define.
    #[error("the peer sent a malformed frame header")]
    MalformedHeader,
    /// The peer's fault: control of another role or profile.
    #[error("the peer sent control that does not belong to the agreed profile")]
    WrongControl,
    /// The peer's fault: more data than it had credit for, or more credit than it owed.
    #[error("the peer broke flow control")]
    FlowControl,
    /// The peer's fault: data after its own close.
    #[error("the peer sent data after closing")]
    DataAfterClose,
    /// The bridge's fault, or the network's: padding that does not end.
    #[error("the bridge went silent, or asked for padding long after the last real data")]
    TailTooLong,
    /// The bridge's fault: more padding than the client's ration.
    #[error("the bridge asked for far more padding than the traffic calls for")]
    TooMuchPadding,
    /// The peer's fault, or the network's: frames that are never acknowledged.
    #[error("the peer stopped acknowledging frames")]
    Stalled,
    /// The peer's fault, or the network's: a socket that takes nothing.
    #[error("the peer stopped reading")]
    NotReading,
    /// The peer's fault, or the network's: a FIN inside a frame, or before both closes.
    #[error("the connection was cut before its stream ended")]
    Cut,
    /// The peer's fault: no close in answer to ours.
    #[error("tor's side ended, and the peer did not close in time")]
    Abandoned,
    /// Our fault: a model that takes too long.
    #[error("the inference backend does not answer in time; try backend=cpu")]
    NoAnswer,
    /// Our fault: an answer that was not asked for, has the wrong size or is not finite.
    #[error("the model gave an unusable answer")]
    BadAnswer,
}
