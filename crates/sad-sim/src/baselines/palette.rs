//! Palette's trace regularization (Shen et al., S&P 2024, section 5.4).

use std::sync::Arc;

use super::link::{Link, MAX_SECONDS, first};
use crate::error::SimError;
use crate::side::Side;
use crate::workload::Workload;

/// Each side sends its row of an anonymity set's super-matrix. A longer load begins the row again.
#[derive(Clone, Debug)]
pub struct Palette {
    /// The client's, and the bridge's.
    pub rows: [PaletteRow; 2],
    /// The length of a slot.
    pub slot_seconds: f64,
    /// B: a side pauses only after a multiple of so many slots.
    pub tail_multiple: usize,
    /// It pauses there if so many slots have had no real cell. The next one wakes it.
    pub idle_slots: usize,
}

/// What one side sends in each slot.
#[derive(Clone, Debug)]
pub struct PaletteRow {
    /// The shrunk super-matrix, which a congested side sends.
    pub shrunk: Arc<[u32]>,
    /// The refined one, sampled for this load, which it sends otherwise.
    pub refined: Arc<[u32]>,
    /// u: congestion is a queue that fills the shrunk row in this slot and so many more.
    pub lookahead: usize,
    /// A congested side sends at least so many of its waiting cells.
    pub least_early: u32,
}

impl PaletteRow {
    fn cells(&self, slot: usize, queue: usize) -> usize {
        let slot = slot % self.shrunk.len();
        let ahead = self.shrunk[slot..].iter().chain(self.shrunk.iter().cycle());
        let left = (ahead.take(self.lookahead.saturating_add(1)))
            .try_fold(queue, |left, &cells| left.checked_sub(cells as usize));
        match left {
            Some(_) => (self.shrunk[slot] as usize).max(queue.min(self.least_early as usize)),
            None => self.refined[slot] as usize,
        }
    }
}

impl Palette {
    pub(super) fn validate(&self) -> Result<(), &'static str> {
        let uneven =
            |row: &PaletteRow| row.shrunk.is_empty() || row.shrunk.len() != row.refined.len();
        if !(self.slot_seconds > 0.0 && self.slot_seconds <= MAX_SECONDS) {
            Err("a slot must be above 0 and at most 600 s")
        } else if self.tail_multiple == 0 || self.idle_slots == 0 {
            Err("the tail's multiple and the idle slots must be 1 or more")
        } else if self.rows.iter().any(uneven) {
            Err("a shrunk and a refined row must have the same slots, and at least one")
        } else if self.rows.iter().any(|row| row.shrunk.contains(&0)) {
            Err("a shrunk row must send a cell in every slot")
        } else {
            Ok(())
        }
    }

    pub(super) fn run(&self, link: &mut Link<impl Workload>) -> Result<(), SimError> {
        let Some(start) = link.next_cell() else {
            return Ok(());
        };
        let mut slot = 0;
        // The last slot in which each side had a real cell. None while it pauses.
        let mut busy = [None; 2];
        while let Some(next) = self.next_slot(link, start, slot, busy) {
            slot = next;
            let begins = start + slot as f64 * self.slot_seconds;
            let cells = Side::BOTH.map(|side| {
                let (queue, busy) = (link.waiting(side, begins), &mut busy[side as usize]);
                *busy = match queue {
                    0 => busy.filter(|&last| !self.pauses(slot, last)),
                    _ => Some(slot),
                };
                busy.map_or(0, |_| self.rows[side as usize].cells(slot, queue))
            });
            let mut sent = [0; 2];
            while sent != cells {
                let (side, share) = first([0, 1].map(|at| match sent[at] < cells[at] {
                    true => sent[at] as f64 / cells[at] as f64,
                    false => f64::INFINITY,
                }));
                if link.fill(side, begins + share * self.slot_seconds)? {
                    busy[side as usize] = Some(slot);
                }
                sent[side as usize] += 1;
            }
            link.skip()?;
            slot += 1;
        }
        Ok(())
    }

    fn pauses(&self, slot: usize, last_busy: usize) -> bool {
        slot.is_multiple_of(self.tail_multiple) && slot - last_busy > self.idle_slots
    }

    /// The first slot from `slot` on in which a side may send.
    fn next_slot(
        &self,
        link: &mut Link<impl Workload>,
        start: f64,
        slot: usize,
        busy: [Option<usize>; 2],
    ) -> Option<usize> {
        match busy {
            [None, None] => {
                let woken = (link.next_cell()? - start) / self.slot_seconds;
                Some(slot.max(woken as usize))
            }
            _ => Some(slot),
        }
    }
}
