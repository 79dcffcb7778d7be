//! The dependent replay: a cell that is held back delays the cells that it causes.

use std::time::Duration;

use super::Side;

/// When each cell of a load is ready to be sent, given how late the earlier ones passed.
///
/// An upstream cell's cause is the last downstream cell before it. A downstream cell's cause is the
/// last upstream cell at least one circuit round trip before it.
pub struct Schedule {
    /// Indexed by the sender.
    lanes: [Lane; 2],
}

#[derive(Default)]
struct Lane {
    /// As recorded beside the client.
    times: Vec<Duration>,
    /// Each cell's cause, as an index into the other lane.
    causes: Vec<Option<usize>>,
    /// How late each cell that has passed the client did so.
    delays: Vec<Duration>,
    released: usize,
    /// How long before passing the client a cell is ready at its sender.
    lead: Duration,
}

impl Schedule {
    /// No cell may be recorded before `one_way`, the time from bridge to client.
    pub fn new(
        cells: impl Iterator<Item = (Side, Duration)>,
        circuit_round_trip: Duration,
        one_way: Duration,
    ) -> Self {
        let (mut up, mut down) = (Lane::default(), Lane::default());
        down.lead = one_way;
        for (from, time) in cells {
            let (earlier, lane) = match from {
                Side::Client => (down.times.len(), &mut up),
                Side::Bridge => {
                    let answered = |&request: &Duration| request + circuit_round_trip <= time;
                    (up.times.partition_point(answered), &mut down)
                }
            };
            lane.times.push(time);
            lane.causes.push(earlier.checked_sub(1));
        }
        Self { lanes: [up, down] }
    }

    /// When the next cell of `from` is ready. None if it has no more, or its cause is under way.
    pub fn next_ready(&self, from: Side) -> Option<Duration> {
        let lane = &self.lanes[from as usize];
        let delay = match *lane.causes.get(lane.released)? {
            Some(cause) => *self.lanes[from.peer() as usize].delays.get(cause)?,
            None => Duration::ZERO,
        };
        Some(lane.times[lane.released] + delay - lane.lead)
    }

    /// The next cell of `from` was handed to its engine.
    pub fn release(&mut self, from: Side) {
        self.lanes[from as usize].released += 1;
    }

    /// The oldest released cell of `from` passed the client.
    pub fn pass(&mut self, from: Side, now: Duration) {
        let lane = &mut self.lanes[from as usize];
        lane.delays.push(now - lane.times[lane.delays.len()]);
    }

    /// Whether every cell has passed.
    pub fn is_complete(&self) -> bool {
        let passed = |lane: &Lane| lane.delays.len() == lane.times.len();
        self.lanes.iter().all(passed)
    }
}

#[cfg(test)]
mod tests {
    use super::{Side::*, *};

    #[test]
    fn a_held_request_delays_its_reply_but_not_earlier_data() {
        let ms = Duration::from_millis;
        let cells = [(Client, 100), (Bridge, 300), (Bridge, 500), (Client, 600)];
        let cells = cells.into_iter().map(|(side, time)| (side, ms(time)));
        let mut schedule = Schedule::new(cells, ms(400), ms(25));

        assert_eq!(schedule.next_ready(Client), Some(ms(100)));
        assert_eq!(schedule.next_ready(Bridge), Some(ms(275)));
        schedule.release(Client);
        schedule.release(Bridge);
        assert_eq!(schedule.next_ready(Bridge), None);

        schedule.pass(Client, ms(170));
        schedule.pass(Bridge, ms(300));
        assert_eq!(schedule.next_ready(Bridge), Some(ms(545)));
        assert_eq!(schedule.next_ready(Client), None);

        schedule.release(Bridge);
        schedule.pass(Bridge, ms(580));
        assert_eq!(schedule.next_ready(Client), Some(ms(680)));
    }
}
