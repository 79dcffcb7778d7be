//! A recorded load, played back so that a held cell delays the cells that it causes.

use std::collections::TryReserveError;
use std::time::Duration;

use sad_proto::defense::MAX_PAYLOAD;

use crate::side::Side;
use crate::workload::Workload;

/// Beyond this many seconds, a float32 cannot tell one tick from the next.
pub const MAX_TIME: f64 = 50_000.0;

/// A recorded cell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    /// Who sent it.
    pub from: Side,
    /// Seconds, as seen beside the client.
    pub time: f32,
}

/// The delays that a playback assumes.
#[derive(Clone, Copy, Debug)]
pub struct RoundTrips {
    /// Between client and bridge. At most `circuit`.
    pub link: Duration,
    /// Between client and web server.
    pub circuit: Duration,
}

/// Makes each cell ready at its recorded time, plus the delay of its cause.
///
/// An upstream cell's cause is the last downstream cell before it. A downstream cell's cause is the
/// last upstream cell at least one circuit round trip before it.
pub struct Recording {
    /// Indexed by the sender.
    tracks: [Track; 2],
    link_round_trip: Duration,
}

#[derive(Default)]
struct Track {
    /// Nanoseconds from the first cell of either track.
    times: Vec<u64>,
    /// For each cell, how many of the other track's must have passed. The last is its cause.
    needs: Vec<u32>,
    /// Nanoseconds by which each delivered cell was late.
    delays: Vec<u64>,
    taken: usize,
    /// Bytes of a cell whose rest has not been delivered.
    partial: usize,
}

impl Recording {
    /// The times of `cells` must be finite, and rise. The first is the playback's time zero.
    pub fn new(cells: &[Cell], round_trips: RoundTrips) -> Result<Self, TryReserveError> {
        let mut tracks = <[Track; 2]>::default();
        for (side, track) in Side::BOTH.into_iter().zip(&mut tracks) {
            let len = cells.iter().filter(|cell| cell.from == side).count();
            track.times.try_reserve_exact(len)?;
            track.needs.try_reserve_exact(len)?;
            track.delays.try_reserve_exact(len)?;
        }
        let origin = cells.first().map_or(0.0, |cell| f64::from(cell.time));
        let circuit = round_trips.circuit.as_nanos() as u64;
        let ([up, down], mut answerable) = (&mut tracks, 0);
        for cell in cells {
            let time = Duration::from_secs_f64(f64::from(cell.time) - origin).as_nanos() as u64;
            let (needs, track) = match cell.from {
                Side::Client => (down.times.len(), &mut *up),
                Side::Bridge => {
                    let requests = up.times[answerable..].iter();
                    answerable += requests.take_while(|&sent| sent + circuit <= time).count();
                    (answerable, &mut *down)
                }
            };
            track.times.push(time);
            track.needs.push(needs as u32);
        }
        Ok(Self {
            tracks,
            link_round_trip: round_trips.link,
        })
    }
}

impl Workload for Recording {
    fn cell_len(&self) -> usize {
        MAX_PAYLOAD
    }

    fn next_write(&self, side: Side) -> Option<Duration> {
        let track = &self.tracks[side as usize];
        let delay = match track.needs.get(track.taken)?.checked_sub(1) {
            Some(cause) => *self.tracks[side.peer() as usize]
                .delays
                .get(cause as usize)?,
            None => 0,
        };
        Some(Duration::from_nanos(track.times[track.taken] + delay))
    }

    fn take(&mut self, side: Side, now: Duration, room: usize) -> usize {
        let mut len = 0;
        while room - len >= MAX_PAYLOAD && self.next_write(side).is_some_and(|time| time <= now) {
            self.tracks[side as usize].taken += 1;
            len += MAX_PAYLOAD;
        }
        len
    }

    fn deliver(&mut self, side: Side, time: Duration, len: usize) {
        // Recorded times are those beside the client.
        let passed = match side {
            Side::Client => time,
            Side::Bridge => time.saturating_sub(self.link_round_trip),
        };
        let track = &mut self.tracks[side.peer() as usize];
        track.partial += len;
        while track.partial >= MAX_PAYLOAD {
            track.partial -= MAX_PAYLOAD;
            let recorded = track.times[track.delays.len()];
            track
                .delays
                .push((passed.as_nanos() as u64).saturating_sub(recorded));
        }
    }

    fn is_complete(&self) -> bool {
        let delivered = |track: &Track| track.delays.len() == track.times.len();
        self.tracks.iter().all(delivered)
    }

    fn waits(&self) -> Vec<Duration> {
        let end = |track: &Track| Some(track.times.last()? + track.delays.last()?);
        let last = self.tracks.iter().filter_map(end).max();
        vec![Duration::from_nanos(last.unwrap_or(0))]
    }
}

#[cfg(test)]
mod tests {
    use super::{Side::*, *};

    #[test]
    fn a_held_request_delays_its_reply_but_not_earlier_data() {
        let ms = Duration::from_millis;
        let cells = [
            (Client, 1.0),
            (Bridge, 1.25),
            (Bridge, 1.5),
            (Client, 1.625),
        ];
        let round_trips = RoundTrips {
            link: ms(50),
            circuit: ms(400),
        };
        let cells = cells.map(|(from, time)| Cell { from, time });
        let mut load = Recording::new(&cells, round_trips).unwrap();

        assert_eq!(load.next_write(Client), Some(ms(0)));
        assert_eq!(load.next_write(Bridge), Some(ms(250)));
        for side in Side::BOTH {
            assert_eq!(load.take(side, ms(900), usize::MAX), MAX_PAYLOAD);
        }
        assert_eq!(load.next_write(Bridge), None);

        load.deliver(Bridge, ms(70 + 50), MAX_PAYLOAD);
        load.deliver(Client, ms(250), MAX_PAYLOAD);
        assert_eq!(load.next_write(Bridge), Some(ms(570)));
        assert_eq!(load.next_write(Client), None);

        load.take(Bridge, ms(580), usize::MAX);
        load.deliver(Client, ms(580), MAX_PAYLOAD);
        assert_eq!(load.next_write(Client), Some(ms(705)));
    }
}
