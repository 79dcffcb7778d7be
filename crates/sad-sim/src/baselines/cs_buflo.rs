//! CS-BuFLO (Cai, Nithyanand and Johnson, WPES 2014): jittered slots, whose rate follows the load.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::link::{Link, MAX_SECONDS};
use crate::error::SimError;
use crate::side::Side::{self, Bridge, Client};
use crate::workload::Workload;

/// In cells: the 16 KiB of the authors' code.
const FIRST_ADAPTATION: u32 = 32;

/// It learns that a load is over only from its quiet time.
#[derive(Clone, Copy, Debug)]
pub struct CsBuflo {
    /// The client's and the bridge's.
    pub senders: [CsSender; 2],
    /// Seconds without a real cell, after which a side pads to its end.
    pub quiet_seconds: f64,
    /// Whether the bridge stops as soon as it hears that the client has.
    pub early_termination: bool,
    /// For the jitter.
    pub seed: u64,
}

/// One side of a [`CsBuflo`]. Its intervals are means, in seconds.
#[derive(Clone, Copy, Debug)]
pub struct CsSender {
    /// The interval at a start. Later ones are this times a power of two, within the next two.
    pub first: f64,
    /// The least that it adapts to.
    pub shortest: f64,
    /// The most.
    pub longest: f64,
    /// It ends on a multiple of its real cells' next power of two, and not on a power of two.
    pub pads_payload: bool,
}

/// A side between its start and its stop.
struct Running {
    next_slot: f64,
    interval: f64,
    real: u32,
    total: u32,
    /// Between its real cells since the last adaptation, unless one of the peer's came between.
    gaps: Vec<f64>,
    last_in_burst: Option<f64>,
}

impl CsBuflo {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let usable = |sender: &CsSender| {
            let rising = [sender.shortest, sender.first, sender.longest, MAX_SECONDS];
            sender.shortest > 0.0 && rising.is_sorted()
        };
        if !self.senders.iter().all(usable) {
            Err("the shortest, first and longest interval must be in order, from above 0 to 600 s")
        } else if !(0.0..=MAX_SECONDS).contains(&self.quiet_seconds) {
            Err("the quiet time must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>, lag: f64) -> Result<(), SimError> {
        let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
        while let Some(start) = link.next_cell() {
            self.until_both_stop(link, start, lag, &mut rng)?;
        }
        Ok(())
    }

    fn until_both_stop(
        &self,
        link: &mut Link<impl Workload>,
        start: f64,
        lag: f64,
        rng: &mut impl Rng,
    ) -> Result<(), SimError> {
        let mut sides = [None, None];
        let (mut now, mut last_real, mut client_done) = (start, start, f64::INFINITY);
        loop {
            // A side that has stopped starts again on a cell of its own.
            for side in Side::BOTH {
                if sides[side as usize].is_none() {
                    let since = link.oldest(side, now);
                    sides[side as usize] = since.map(|since| self.start(side, since));
                }
            }
            let Some((side, slot)) = next_slot(&sides) else {
                return Ok(());
            };
            if slot > now {
                now = slot;
                continue;
            }
            now = slot;

            let [client, bridge] = &mut sides;
            let (own, peer, reaches_peer) = match side {
                Client => (client, bridge, now + lag),
                Bridge => (bridge, client, now),
            };
            let sender = self.senders[side as usize];
            let is_idle = now - last_real > self.quiet_seconds && link.waiting(side, now) == 0;
            let is_released = side == Bridge && self.early_termination && client_done <= now;
            own.take_if(|own| is_idle && (is_released || own.is_padded(sender)));
            let Some(own) = own else {
                if side == Client {
                    client_done = reaches_peer;
                }
                continue;
            };

            if link.is_congested(side, now) {
                link.skip()?;
            } else {
                if link.fill(side, now)? {
                    (last_real, client_done) = (now, f64::INFINITY);
                    own.note_real(now);
                    let woken = || self.start(side.peer(), reaches_peer);
                    peer.get_or_insert_with(woken).last_in_burst = None;
                }
                own.total += 1;
                if own.total >= FIRST_ADAPTATION && own.total.is_power_of_two() {
                    own.adapt(sender);
                }
            }
            own.next_slot += 2.0 * own.interval * rng.random::<f64>();
        }
    }

    fn start(&self, side: Side, now: f64) -> Running {
        Running {
            next_slot: now,
            interval: self.senders[side as usize].first,
            real: 0,
            total: 0,
            gaps: Vec::new(),
            last_in_burst: None,
        }
    }
}

impl Running {
    fn note_real(&mut self, now: f64) {
        self.real += 1;
        let last = self.last_in_burst.replace(now);
        self.gaps.extend(last.map(|last| now - last));
    }

    fn adapt(&mut self, sender: CsSender) {
        if !self.gaps.is_empty() {
            let middle = self.gaps.len() / 2;
            let median = *self.gaps.select_nth_unstable_by(middle, f64::total_cmp).1;
            let rounded = sender.first * (median / sender.first).log2().floor().exp2();
            self.interval = rounded.clamp(sender.shortest, sender.longest);
        }
        self.gaps.clear();
        self.last_in_burst = None;
    }

    fn is_padded(&self, sender: CsSender) -> bool {
        match sender.pads_payload {
            true => self.total.is_multiple_of(self.real.next_power_of_two()),
            false => self.total.is_power_of_two(),
        }
    }
}

fn next_slot(sides: &[Option<Running>; 2]) -> Option<(Side, f64)> {
    let slot = |side: Side| Some((side, sides[side as usize].as_ref()?.next_slot));
    let slots = Side::BOTH.into_iter().filter_map(slot);
    slots.min_by(|a, b| a.1.total_cmp(&b.1))
}
