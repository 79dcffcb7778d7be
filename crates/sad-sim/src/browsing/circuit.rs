//! One Tor circuit: its two congestion windows, its bottleneck and its delay.
//!
//! Times are nanoseconds.

use std::collections::VecDeque;

use super::script::CircuitShape;
use super::vegas::Vegas;
use crate::side::Side;

/// What a cell means to its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Message {
    /// The end of one side's part in opening this connection.
    Handshake(usize),
    /// The end of this exchange's request or response.
    Exchange(usize),
    /// Room for 31 more cells.
    Sendme,
}

/// Cells that follow each other without a gap. Only the last one can mean something.
#[derive(Clone, Copy)]
pub struct Burst {
    pub cells: u64,
    pub ends: Option<Message>,
    pub wants_sendme: bool,
}

impl Burst {
    pub fn of(cells: u64, message: Message) -> Self {
        Self {
            cells,
            ends: Some(message),
            wants_sendme: false,
        }
    }

    pub fn is_plain(&self) -> bool {
        self.ends.is_none() && !self.wants_sendme
    }
}

/// A sender that shares its window evenly among the messages that are ready.
#[derive(Default)]
pub struct Window {
    pub vegas: Vegas,
    /// Each message, and its unsent cells.
    ready: VecDeque<(Message, u64)>,
}

impl Window {
    pub fn offer(&mut self, cells: u64, message: Message) {
        self.ready.push_back((message, cells));
    }

    /// The next cells that the window lets out at `now`.
    pub fn release(&mut self, now: u64) -> Option<Burst> {
        let mut burst = Burst {
            cells: 0,
            ends: None,
            wants_sendme: false,
        };
        while burst.is_plain()
            && self.vegas.may_send()
            && let Some((message, cells)) = self.ready.pop_front()
        {
            burst.cells += 1;
            burst.wants_sendme = self.vegas.send(now);
            match cells - 1 {
                0 => burst.ends = Some(message),
                left => self.ready.push_back((message, left)),
            }
        }
        (burst.cells > 0).then_some(burst)
    }
}

pub struct Circuit {
    /// The client's and the exit's.
    pub windows: [Window; 2],
    one_way: u64,
    cell_time: u64,
    /// Until when the bottleneck is busy, upstream and downstream.
    busy_until: [u64; 2],
    /// Cells on their way to the bridge, each burst with its first one's arrival.
    descending: VecDeque<(u64, Burst)>,
}

impl Circuit {
    pub fn new(shape: &CircuitShape) -> Self {
        Self {
            windows: Default::default(),
            one_way: shape.round_trip.as_nanos() as u64 / 2,
            cell_time: (shape.cell_time.as_nanos() as u64).max(1),
            busy_until: [0; 2],
            descending: VecDeque::new(),
        }
    }

    /// When the last of so many cells, which enter now on their way from `from`, leaves the circuit.
    pub fn cross(&mut self, from: Side, now: u64, cells: u64) -> u64 {
        let busy_until = &mut self.busy_until[from as usize];
        *busy_until = now.max(*busy_until) + cells * self.cell_time;
        *busy_until + self.one_way
    }

    /// The exit sends `burst` to the bridge.
    pub fn descend(&mut self, now: u64, burst: Burst) {
        let last = self.cross(Side::Bridge, now, burst.cells);
        let first = last - (burst.cells - 1) * self.cell_time;
        self.descending.push_back((first, burst));
    }

    /// When the next cell reaches the bridge.
    pub fn next_arrival(&self) -> Option<u64> {
        Some(self.descending.front()?.0)
    }

    /// The next cells that have reached the bridge by `now`.
    pub fn arrived(&mut self, now: u64) -> Option<Burst> {
        let (first, burst) = self.descending.front_mut()?;
        let cells = now.checked_sub(*first)? / self.cell_time + 1;
        if cells >= burst.cells {
            return Some(self.descending.pop_front()?.1);
        }
        *first += cells * self.cell_time;
        burst.cells -= cells;
        Some(Burst {
            cells,
            ends: None,
            wants_sendme: false,
        })
    }
}
