//! Replays one load across a virtual link and records what passes beside the client.

use std::time::Duration;

use super::{
    Cell, Event, Frame, Side, Symbol, VirtualLink, dependency::Schedule, picks::SymbolReader,
};
use sad_proto::defense::{Engine, MAX_PAYLOAD, Question, Violation};

/// The delays that a replay assumes.
#[derive(Clone, Copy, Debug)]
pub struct RoundTrips {
    /// Between client and bridge. At most `circuit`.
    pub link: Duration,
    /// Between client and web server.
    pub circuit: Duration,
}

/// A load as it appears on a defended link, on its recording's clock.
#[derive(Debug, Default)]
pub struct Defended {
    /// Every frame, in the order that an observer beside the client sees them.
    pub frames: Vec<Frame>,
    /// In `paced`, all that the frames depend on, each with its time.
    pub symbols: Vec<(Symbol, f32)>,
}

/// Why a replay stopped.
#[derive(Debug, thiserror::Error)]
pub enum ReplayError {
    /// An engine gave up.
    #[error(transparent)]
    Engine(#[from] Violation),
    /// The model could not be run.
    #[error("{0}")]
    Model(String),
    /// The link went quiet with cells still to send.
    #[error("the replay stalled with cells undelivered")]
    Stalled,
}

/// Plays `cells`, whose times must rise, through a client's and a bridge's engine.
pub fn replay(
    cells: &[Cell],
    client: Engine,
    bridge: Engine,
    round_trips: RoundTrips,
    mut model: impl FnMut(&Question) -> Result<Vec<f32>, ReplayError>,
) -> Result<Defended, ReplayError> {
    let one_way = round_trips.link / 2;
    let first = cells.first().map_or(0.0, |cell| f64::from(cell.time));
    // Virtual time starts early enough for a first cell that comes from the bridge.
    let to_virtual = |time: f32| one_way + Duration::from_secs_f64(f64::from(time) - first);
    let to_recorded = |now: Duration| (first + now.as_secs_f64() - one_way.as_secs_f64()) as f32;
    let timed = cells.iter().map(|cell| (cell.from, to_virtual(cell.time)));
    let mut schedule = Schedule::new(timed, round_trips.circuit, one_way);
    let mut link = VirtualLink::new(client, bridge, round_trips.link);
    let mut defended = Defended::default();
    let mut reader = SymbolReader::default();
    let mut now = Duration::ZERO;

    loop {
        let ready = |side| {
            schedule
                .next_ready(side)
                .filter(|_| has_room(&mut link, side))
        };
        let cells_ready = Side::BOTH.map(ready).into_iter().flatten();
        let Some(next) = cells_ready.chain(link.next_event()).min() else {
            break;
        };
        now = now.max(next);
        let mut record = |event: Event, schedule: &mut Schedule| {
            let time = to_recorded(now);
            if let Event::Frame { from, real, .. } = event {
                defended.frames.push(Frame { from, time, real });
                if real {
                    schedule.pass(from, now);
                }
            }
            let symbol = reader.read(event);
            defended.symbols.extend(symbol.map(|symbol| (symbol, time)));
        };
        for side in Side::BOTH {
            link.receive(side, now, &mut |event| record(event, &mut schedule))?;
            let engine = link.engine(side);
            engine.delivered(engine.for_tor().len());
            while schedule.next_ready(side).is_some_and(|ready| ready <= now)
                && has_room(&mut link, side)
            {
                link.engine(side).push(&[0; MAX_PAYLOAD]);
                schedule.release(side);
            }
            link.transmit(side, now, &mut model, &mut |event| {
                record(event, &mut schedule);
            })?;
        }
    }
    match schedule.is_complete() {
        true => Ok(defended),
        false => Err(ReplayError::Stalled),
    }
}

fn has_room(link: &mut VirtualLink, side: Side) -> bool {
    link.engine(side).room() >= MAX_PAYLOAD
}
