//! RegulaTor (Holland and Hopper, PoPETs 2022), with both directions on one link.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::link::{Link, MAX_SECONDS};
use crate::error::SimError;
use crate::side::Side::{Bridge, Client};
use crate::workload::Workload;

/// The paper's parameters, and how it stops.
#[derive(Clone, Copy, Debug)]
pub struct Regulator {
    /// R: cells a second at the start of a surge.
    pub surge_rate: f64,
    /// D: what is left of the rate after a second.
    pub decay: f64,
    /// T: seconds of waiting cells that begin a new surge.
    pub threshold: f64,
    /// This load's downstream dummies, drawn below N. If it is live, N itself.
    pub budget: u32,
    /// U: cells received for each that the client sends.
    pub downs_per_up: f64,
    /// C: seconds after which the client sends a cell anyway.
    pub longest_up_wait: f64,
    /// What comes before the first surge.
    pub warm_up: WarmUp,
    /// Without this, it is told where the load ends.
    pub live: Option<Live>,
}

/// The constant rates with which a [`Regulator`] begins.
#[derive(Clone, Copy, Debug)]
pub struct WarmUp {
    /// It lasts until more downstream cells than these have been ready.
    pub cells: usize,
    /// Seconds between two cells of the client.
    pub up_interval: f64,
    /// The same for the bridge.
    pub down_interval: f64,
}

impl WarmUp {
    /// That of the authors' simulator.
    pub const PUBLISHED: Self = Self {
        cells: 10,
        up_interval: 0.2,
        down_interval: 0.1,
    };
}

/// How a [`Regulator`] stops by itself. The next real cell begins a new load, with a new budget.
#[derive(Clone, Copy, Debug)]
pub struct Live {
    /// It stops after so long without a real cell.
    pub idle_seconds: f64,
    /// For the budgets.
    pub seed: u64,
}

impl Regulator {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let positive = |value: f64| value > 0.0 && value.is_finite();
        let wait = |seconds: f64| (0.0..=MAX_SECONDS).contains(&seconds);
        let interval = |seconds: f64| seconds > 0.0 && wait(seconds);
        if !positive(self.surge_rate) || !positive(self.downs_per_up) {
            Err("the surge rate and the cells down for each up must be above 0")
        } else if !(0.0..=1.0).contains(&self.decay) {
            Err("the decay must be from 0 to 1")
        } else if !(0.0..).contains(&self.threshold) {
            Err("the threshold must be 0 or more")
        } else if !wait(self.longest_up_wait) {
            Err("the longest wait must be from 0 to 600 s")
        } else if !interval(self.warm_up.up_interval) || !interval(self.warm_up.down_interval) {
            Err("the warm-up's intervals must be above 0 and at most 600 s")
        } else if self.live.is_some_and(|live| !wait(live.idle_seconds)) {
            Err("the time before a stop must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>) -> Result<(), SimError> {
        let mut rng = self.live.map(|live| ChaCha8Rng::seed_from_u64(live.seed));
        while let Some(start) = link.next_cell() {
            let share = rng.as_mut().map_or(1.0, |rng| rng.random());
            self.one_load(link, start, (share * f64::from(self.budget)) as u32)?;
        }
        Ok(())
    }

    fn is_over(&self, link: &mut Link<impl Workload>, now: f64, last_real: f64) -> bool {
        let Some(live) = self.live else {
            return link.is_complete(now);
        };
        now - last_real > live.idle_seconds
            && link.waiting(Client, now) == 0
            && link.waiting(Bridge, now) == 0
    }

    fn one_load(
        &self,
        link: &mut Link<impl Workload>,
        start: f64,
        mut budget: u32,
    ) -> Result<(), SimError> {
        let (mut down_at, mut up_at, mut surge_began) = (start, start, None);
        let (mut last_real, mut warm_up_cells, mut unanswered) = (start, 0, 0.0);
        while !self.is_over(link, down_at, last_real) {
            let oldest = link.oldest(Client, down_at);
            let overdue_at = oldest.map_or(f64::INFINITY, |since| since + self.longest_up_wait);
            if up_at.min(overdue_at) <= down_at {
                if link.fill(Client, up_at.min(overdue_at))? {
                    last_real = up_at.min(overdue_at);
                }
                if up_at <= overdue_at {
                    up_at += self.warm_up.up_interval;
                }
                continue;
            }

            let now = down_at;
            let queue = link.waiting(Bridge, now);
            if queue > 0 {
                last_real = now;
            }
            if surge_began.is_none() && warm_up_cells + queue <= self.warm_up.cells {
                warm_up_cells += usize::from(link.fill(Bridge, now)?);
                down_at += self.warm_up.down_interval;
                continue;
            }
            up_at = f64::INFINITY;

            let age = now - *surge_began.get_or_insert(now);
            let rate = (self.surge_rate * self.decay.powf(age)).max(1.0);
            if queue as f64 > self.threshold * rate {
                surge_began = Some(now);
            }
            down_at += rate.recip();
            if queue == 0 && budget == 0 {
                link.skip()?;
                continue;
            }
            budget -= u32::from(queue == 0);
            link.fill(Bridge, now)?;
            unanswered += 1.0;
            if unanswered >= self.downs_per_up {
                unanswered -= self.downs_per_up;
                if link.fill(Client, now)? {
                    last_real = now;
                }
            }
        }
        Ok(())
    }
}
