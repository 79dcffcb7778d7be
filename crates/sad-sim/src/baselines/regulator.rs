//! RegulaTor (Holland and Hopper, PoPETs 2022), with both directions on one link.

use super::link::{Link, MAX_SECONDS};
use crate::error::SimError;
use crate::side::Side::{Bridge, Client};
use crate::workload::Workload;

const WARM_UP_CELLS: usize = 10;
const WARM_UP_DOWN_INTERVAL: f64 = 0.1;
const WARM_UP_UP_INTERVAL: f64 = 0.2;

/// The paper's parameters. It is told where the load ends.
#[derive(Clone, Copy, Debug)]
pub struct Regulator {
    /// R: cells a second at the start of a surge.
    pub surge_rate: f64,
    /// D: what is left of the rate after a second.
    pub decay: f64,
    /// T: seconds of waiting cells that begin a new surge.
    pub threshold: f64,
    /// This load's downstream dummies, drawn below N.
    pub budget: u32,
    /// U: cells received for each that the client sends.
    pub downs_per_up: f64,
    /// C: seconds after which the client sends a cell anyway.
    pub longest_up_wait: f64,
}

impl Regulator {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let positive = |value: f64| value > 0.0 && value.is_finite();
        if !positive(self.surge_rate) || !positive(self.downs_per_up) {
            Err("the surge rate and the cells down for each up must be above 0")
        } else if !(0.0..=1.0).contains(&self.decay) {
            Err("the decay must be from 0 to 1")
        } else if !(0.0..).contains(&self.threshold) {
            Err("the threshold must be 0 or more")
        } else if !(0.0..=MAX_SECONDS).contains(&self.longest_up_wait) {
            Err("the longest wait must be from 0 to 600 s")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>) -> Result<(), SimError> {
        let Some(start) = link.next_cell() else {
            return Ok(());
        };
        let (mut down_at, mut up_at, mut surge_began) = (start, start, None);
        let (mut budget, mut warm_up_cells, mut unanswered) = (self.budget, 0, 0.0);
        while !link.is_complete(down_at) {
            let oldest = link.oldest(Client, down_at);
            let overdue_at = oldest.map_or(f64::INFINITY, |since| since + self.longest_up_wait);
            if up_at.min(overdue_at) <= down_at {
                link.fill(Client, up_at.min(overdue_at))?;
                if up_at <= overdue_at {
                    up_at += WARM_UP_UP_INTERVAL;
                }
                continue;
            }

            let now = down_at;
            let queue = link.waiting(Bridge, now);
            if surge_began.is_none() && warm_up_cells + queue <= WARM_UP_CELLS {
                warm_up_cells += usize::from(link.fill(Bridge, now)?);
                down_at += WARM_UP_DOWN_INTERVAL;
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
                link.fill(Client, now)?;
            }
        }
        Ok(())
    }
}
