//! The short string that a `paced` link's wire is a function of, for attackers to read directly.

use std::path::Path;

use super::{Defended, Event, FileError, Side, Trace, npz::Writer, traces::write_index};
use sad_proto::defense::{Control, Pick};

/// One thing that `paced` lets an observer know.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbol {
    /// A frame passed outside any episode.
    Lone(Side),
    /// This side began an episode.
    Start(Side),
    /// The bridge drew a pick.
    Pick(Pick),
}

impl Symbol {
    fn code(self) -> i16 {
        match self {
            Self::Pick(Pick::Rates(index)) => index as i16,
            Self::Pick(Pick::Stop) => -1,
            Self::Start(Side::Client) => -2,
            Self::Start(Side::Bridge) => -3,
            Self::Lone(Side::Client) => -4,
            Self::Lone(Side::Bridge) => -5,
        }
    }
}

/// Finds the symbols among a link's events.
#[derive(Default)]
pub(super) struct SymbolReader {
    in_episode: bool,
}

impl SymbolReader {
    pub fn read(&mut self, event: Event) -> Option<Symbol> {
        let (from, control) = match event {
            Event::Pick(pick) => return Some(Symbol::Pick(pick)),
            Event::Frame { from, header, .. } => (from, header.control),
        };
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

/// Writes the symbols of each load, laid out as a trace file with `symbol` for `direction`.
pub fn write_picks(path: &Path, traces: &[Trace], defended: &[Defended]) -> Result<(), FileError> {
    let symbols = || defended.iter().flat_map(|load| &load.symbols);
    let mut file = Writer::create(path)?;
    file.array("symbol", symbols().map(|(symbol, _)| symbol.code()))?;
    file.array("time", symbols().map(|&(_, time)| time))?;
    write_index(
        &mut file,
        traces,
        defended.iter().map(|load| load.symbols.len()),
    )?;
    file.finish()
}
