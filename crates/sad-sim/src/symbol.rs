//! The short string that a `paced` link's wire is a function of, for attackers to read directly.

use sad_proto::defense::{Control, Pick};

use crate::side::Side;

/// One thing that `paced` lets an observer know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// A frame passed outside any episode.
    Lone(Side),
    /// This side began an episode.
    Start(Side),
    /// The bridge made a pick.
    Pick(Pick),
}

impl Symbol {
    /// As a picks file has it.
    pub fn code(self) -> i16 {
        match self {
            Self::Pick(Pick::Segment(index)) => index as i16,
            Self::Pick(Pick::Stop) => -1,
            Self::Start(Side::Client) => -2,
            Self::Start(Side::Bridge) => -3,
            Self::Lone(Side::Client) => -4,
            Self::Lone(Side::Bridge) => -5,
        }
    }
}

/// Finds the symbols among the frames that pass the client.
#[derive(Default)]
pub struct SymbolReader {
    in_episode: bool,
}

impl SymbolReader {
    pub fn read(&mut self, from: Side, control: Control) -> Option<Symbol> {
        match control {
            Control::None => return Some(Symbol::Lone(from)),
            Control::End => self.in_episode = false,
            Control::Open(_) | Control::Pace(_) if !self.in_episode => {
                self.in_episode = true;
                return Some(Symbol::Start(from));
            }
            _ => {}
        }
        None
    }
}
