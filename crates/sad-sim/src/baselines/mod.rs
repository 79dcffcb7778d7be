//! Published defenses that hold cells back, on the same link as ours.

mod cs_buflo;
mod fixed_rate;
mod link;
#[cfg(feature = "maybenot")]
mod maybenot;
mod palette;
mod regulator;

pub use cs_buflo::{CsBuflo, CsSender};
pub use fixed_rate::{FixedRate, Stop, Switch};
#[cfg(feature = "maybenot")]
pub use maybenot::{MachineError, Machines, Maybenot};
pub use palette::{Palette, PaletteRow};
pub use regulator::{Live, Regulator, WarmUp};

use crate::error::SimError;
use crate::outcome::Outcome;
use crate::path::NetworkPath;
use crate::workload::Workload;
use link::Link;

/// A defense with its parameters, and with all that it leaves to chance drawn.
#[derive(Clone, Debug)]
pub enum Baseline {
    /// CS-BuFLO.
    CsBuflo(CsBuflo),
    /// BuFLO, Tamaraw or Adaptive Tamaraw, told the end or with an idle stop.
    FixedRate(FixedRate),
    /// Any Maybenot machines.
    #[cfg(feature = "maybenot")]
    Maybenot(Maybenot),
    /// Palette.
    Palette(Palette),
    /// RegulaTor.
    Regulator(Regulator),
}

impl Baseline {
    /// Names a parameter that makes no sense.
    pub fn validate(&self) -> Result<(), &'static str> {
        match self {
            Self::CsBuflo(defense) => defense.validate(),
            Self::FixedRate(defense) => defense.validate(),
            #[cfg(feature = "maybenot")]
            Self::Maybenot(defense) => defense.validate(),
            Self::Palette(defense) => defense.validate(),
            Self::Regulator(defense) => defense.validate(),
        }
    }

    /// Carries `workload`, whose clock starts at `origin`. The parameters must be valid.
    pub fn defend(
        &self,
        workload: impl Workload,
        path: NetworkPath,
        origin: f64,
    ) -> Result<Outcome, SimError> {
        let mut link = Link::new(workload, path, origin);
        match self {
            Self::CsBuflo(defense) => defense.run(&mut link, path.round_trip.as_secs_f64())?,
            Self::FixedRate(defense) => defense.run(&mut link, path.round_trip.as_secs_f64())?,
            #[cfg(feature = "maybenot")]
            Self::Maybenot(defense) => defense.run(&mut link)?,
            Self::Palette(defense) => defense.run(&mut link)?,
            Self::Regulator(defense) => defense.run(&mut link)?,
        }
        link.finish()
    }
}
