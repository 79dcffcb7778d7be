//! The ways in which a handshake fails.

use super::version::VERSION;

/// Why a bridge turns away a client that has its key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The bridge speaks only the version given.
    #[error(
        "it speaks protocol version {0} and this sad-pt speaks {VERSION}; update the older one"
    )]
    Version(u8),
    /// The bridge has never heard of the profile.
    #[error("it does not know this profile; choose another, or ask its operator to update sad-pt")]
    Profile,
    /// The bridge knows the profile but has no model for its level or rate.
    #[error(
        "it has no model for this level or injection-rate; choose another on the bridge line, or level=custom if its operator has a menu of their own that you trust"
    )]
    NoModel,
    /// The bridge is at a limit.
    #[error("it is at its operator's limit; try later, or use another bridge")]
    Capacity,
    /// The bridge has carried all that its operator allows in a day or a month.
    #[error("its operator's quota of traffic is used up; try another day, or use another bridge")]
    Quota,
    /// A reason from a later release.
    #[error("it gave a reason that this sad-pt does not know; update sad-pt")]
    Unknown,
}

/// Why a handshake gave no link.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum HandshakeError {
    /// The sender lacks the key, or the message was altered.
    #[error(
        "the answer is not from the holder of this key; check the bridge line's address and key"
    )]
    Unauthentic,
    /// The sender has the key and breaks the format.
    #[error("the handshake is malformed; update sad-pt at both ends")]
    Malformed,
    /// The bridge accepted, but with another profile than was asked for.
    #[error("the bridge offered another profile than the bridge line names; use another bridge")]
    OtherProfile,
    /// The bridge said no.
    #[error("the bridge refused: {0}")]
    Refused(#[from] Refusal),
}
