//! Any Maybenot machines (Pulls and Witwer, WPES 2023), run by the `maybenot` crate.

mod end;
mod machines;

use std::sync::Arc;
use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

pub use machines::{MachineError, Machines};

use super::link::{Link, MAX_SECONDS};
use crate::error::SimError;
use crate::side::Side::{self, Bridge, Client};
use crate::workload::Workload;
use end::End;

/// One framework on each side.
#[derive(Clone, Debug)]
pub struct Maybenot {
    /// The client's and the bridge's.
    pub machines: [Arc<Machines>; 2],
    /// Each side's most padding and most blocking, as fractions. 0 is no limit.
    pub limits: [[f64; 2]; 2],
    /// When no real cell has crossed for so long, the machines are dropped, as with a connection
    /// that closes. The next cell, or one that they held, starts them afresh.
    pub idle_seconds: f64,
    /// For all that the machines draw.
    pub seed: u64,
}

impl Maybenot {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let is_fraction = |limit: &f64| (0.0..=1.0).contains(limit);
        if !self.limits.as_flattened().iter().all(is_fraction) {
            Err("a limit on padding or blocking must be from 0 to 1")
        } else if !(0.0..=MAX_SECONDS).contains(&self.idle_seconds) {
            Err("the time before a stop must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>) -> Result<(), SimError> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        let mut closed = Duration::ZERO;
        while let Some((_, written)) = link.slots().next_cell() {
            let start = written.max(closed);
            let mut end = |side: Side| {
                let machines = self.machines[side as usize].draw(&mut rng);
                let rng = ChaCha8Rng::from_rng(&mut rng);
                End::new(side, machines, self.limits[side as usize], start, rng)
            };
            closed = self.until_idle(link, [end(Client)?, end(Bridge)?], start)?;
        }
        Ok(())
    }

    /// Returns when the connection closes.
    fn until_idle(
        &self,
        link: &mut Link<impl Workload>,
        [mut client, mut bridge]: [End; 2],
        start: Duration,
    ) -> Result<Duration, SimError> {
        let idle = Duration::from_secs_f64(self.idle_seconds);
        loop {
            let closes = client.last_real.max(bridge.last_real).max(start) + idle;
            let (up, down) = (client.next_event(link), bridge.next_event(link));
            if up.min(down) > closes {
                return Ok(closes);
            }
            // The bridge's clock is ahead: what it sends reaches the client at the same moment.
            match down <= up {
                true => bridge.advance(down, link, &mut client)?,
                false => client.advance(up, link, &mut bridge)?,
            }
        }
    }
}
