//! The two ends of a link.

/// One end of a link, or the direction of what it sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Sends upstream.
    Client,
    /// Sends downstream.
    Bridge,
}

impl Side {
    /// Both sides.
    pub const BOTH: [Self; 2] = [Self::Client, Self::Bridge];

    /// The other side.
    pub fn peer(self) -> Self {
        match self {
            Self::Client => Self::Bridge,
            Self::Bridge => Self::Client,
        }
    }

    /// As a trace file has it: +1 upstream, -1 downstream.
    pub fn direction(self) -> i8 {
        match self {
            Self::Client => 1,
            Self::Bridge => -1,
        }
    }

    /// The sender of a cell with this direction.
    pub fn of_direction(direction: i64) -> Option<Self> {
        let matches = |side: &Self| i64::from(side.direction()) == direction;
        Self::BOTH.into_iter().find(matches)
    }
}
