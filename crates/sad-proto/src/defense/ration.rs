//! Bounds the padding that a bridge can make a client send.

use super::caps::MAX_RATE;
use super::header::{Header, MAX_PAYLOAD};
use super::profile::Profile;
use super::violation::Violation;

/// Bytes of dummies that a client starts with.
pub const RATION: usize = 16_384 * MAX_PAYLOAD;
/// The most that it can save up. A menu needs some seconds to slow down after a fast upload.
pub const MAX_SAVED: usize = 4 * MAX_RATE as usize * MAX_PAYLOAD;
/// What a byte of the client's own earns. One cell pays for 50 s at the lowest rates.
const OWN_WORTH: usize = 512;

/// The dummies that the client will still send, in bytes.
pub struct Ration {
    left: usize,
    /// So many bytes for tor earn one.
    received_per_byte: usize,
    is_overdrawn: bool,
}

impl Ration {
    pub fn new(profile: Profile) -> Self {
        Self {
            left: RATION,
            // The shipped menus answer a download with a twentieth, and others may need more.
            received_per_byte: match profile {
                Profile::Paced(level) if !level.is_custom() => 8,
                _ => 1,
            },
            is_overdrawn: false,
        }
    }

    pub fn count_received(&mut self, len: usize) {
        self.earn(len / self.received_per_byte);
    }

    pub fn count_sent(&mut self, header: Header, len: usize) {
        self.earn(len * OWN_WORTH);
        let dummies = (header.frames() - len.div_ceil(MAX_PAYLOAD)) * MAX_PAYLOAD;
        self.is_overdrawn |= dummies > self.left;
        self.left = self.left.saturating_sub(dummies);
    }

    /// The link must then end: to go on without dummies would show the traffic.
    pub fn check(&self) -> Result<(), Violation> {
        match self.is_overdrawn {
            true => Err(Violation::TooMuchPadding),
            false => Ok(()),
        }
    }

    fn earn(&mut self, bytes: usize) {
        self.left = MAX_SAVED.min(self.left + bytes);
    }
}
