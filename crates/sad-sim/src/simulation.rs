//! A workload across the proxy's own engines, on virtual time.

use std::collections::VecDeque;
use std::time::Duration;

use sad_proto::defense::{Caps, Engine, Header, MAX_PAYLOAD, Plan, Profile, Question};
use sad_proto::link::record_len;

use crate::error::SimError;
use crate::outcome::{Frame, Outcome};
use crate::path::{NetworkPath, Pipe};
use crate::side::Side;
use crate::symbol::{Symbol, SymbolReader};
use crate::workload::Workload;

/// A client's engine and a bridge's, as a handshake would leave them, but with no jitter.
///
/// Jitter hides how busy a real machine is. Here it could only blur what an attacker sees.
pub fn engines(profile: Profile, plan: Plan, caps: Caps, seed: [u8; 32]) -> [Engine; 2] {
    [
        Engine::client(profile, caps, seed),
        Engine::bridge(plan, caps, seed),
    ]
    .map(Engine::without_jitter)
}

/// Runs to the end with [`play`](Self::play), or from one question of the bridge to the next.
pub struct Simulation<W> {
    workload: W,
    /// Indexed by [`Side`].
    ends: [End; 2],
    one_way: Duration,
    now: Duration,
    observer: Observer,
}

struct End {
    engine: Engine,
    pipe: Pipe,
    /// Its records on their way, each with its arrival and its payload's length.
    in_flight: VecDeque<(Duration, Header, u16)>,
    /// When its full socket has room again.
    full_until: Option<Duration>,
}

#[derive(Default)]
struct Observer {
    outcome: Outcome,
    reader: SymbolReader,
    origin: f64,
    skips_frames: bool,
}

impl<W: Workload> Simulation<W> {
    /// A quiet link between the client's and the bridge's engine, at time zero.
    pub fn new(workload: W, [client, bridge]: [Engine; 2], path: NetworkPath) -> Self {
        let [up, down] = Pipe::pair(path);
        Self {
            workload,
            ends: [(client, up), (bridge, down)].map(|(engine, pipe)| End {
                engine,
                pipe,
                in_flight: VecDeque::new(),
                full_until: None,
            }),
            one_way: path.round_trip / 2,
            now: Duration::ZERO,
            observer: Observer::default(),
        }
    }

    /// Has the observer's clock show so many seconds at the start.
    pub fn with_origin(mut self, seconds: f64) -> Self {
        self.observer.origin = seconds;
        self
    }

    /// Leaves the frames out of the outcome, which saves a search most of its time and memory.
    pub fn without_frames(mut self) -> Self {
        self.observer.skips_frames = true;
        self
    }

    /// Runs until the link is quiet for good. The model answers in no time.
    pub fn play(
        mut self,
        mut model: impl FnMut(&Question) -> Result<Vec<f32>, SimError>,
    ) -> Result<Outcome, SimError> {
        while let Some(question) = self.next_question()? {
            self.answer(&model(&question)?)?;
        }
        self.finish()
    }

    /// Runs until the bridge asks its model. None once the link is quiet for good.
    pub fn next_question(&mut self) -> Result<Option<Question>, SimError> {
        loop {
            if let Some(question) = self.step(self.now)? {
                return Ok(Some(question));
            }
            match self.next_event() {
                Some(time) => self.now = self.now.max(time),
                None => return Ok(None),
            }
        }
    }

    /// Gives the bridge its model's output.
    pub fn answer(&mut self, output: &[f32]) -> Result<(), SimError> {
        let bridge = &mut self.ends[Side::Bridge as usize].engine;
        bridge.answer(output)?;
        self.note_pick()
    }

    /// When something next happens by itself, which may be past.
    pub fn next_event(&self) -> Option<Duration> {
        let mut next = Duration::MAX;
        let mut consider = |time: Option<Duration>| next = time.map_or(next, |time| next.min(time));
        for (side, end) in Side::BOTH.into_iter().zip(&self.ends) {
            consider(end.in_flight.front().map(|frame| frame.0));
            consider(end.engine.alarm().map(|alarm| alarm.by));
            consider(end.full_until);
            if !end.engine.awaits_timer() && end.engine.room() >= self.workload.cell_len() {
                consider(self.workload.next_write(side));
            }
        }
        (next != Duration::MAX).then_some(next)
    }

    /// Wakes both ends at `now`, which must not be after [`next_event`](Self::next_event).
    ///
    /// After a question, call it again for the same moment.
    pub fn step(&mut self, now: Duration) -> Result<Option<Question>, SimError> {
        self.now = now;
        for side in [Side::Bridge, Side::Client] {
            self.receive(side)?;
            if let Some(question) = self.transmit(side)? {
                return Ok(Some(question));
            }
        }
        self.note_pick()?;
        Ok(None)
    }

    /// The virtual time.
    pub fn now(&self) -> Duration {
        self.now
    }

    /// One side's engine, to change its caps.
    pub fn engine(&mut self, side: Side) -> &mut Engine {
        &mut self.ends[side as usize].engine
    }

    /// What has passed so far. Its waits are still empty.
    pub fn so_far(&self) -> &Outcome {
        &self.observer.outcome
    }

    /// The outcome, once there is no further question.
    pub fn finish(self) -> Result<Outcome, SimError> {
        if !self.workload.is_complete() {
            return Err(SimError::Stalled);
        }
        let mut outcome = self.observer.outcome;
        outcome.symbols.sort_by(|a, b| a.1.total_cmp(&b.1));
        outcome.waits = self.workload.waits();
        Ok(outcome)
    }

    fn note_pick(&mut self) -> Result<(), SimError> {
        if let Some(pick) = self.ends[Side::Bridge as usize].engine.take_pick() {
            // A pick is dated when it is made, and the bridge's clock is ahead.
            let time = self.observer.origin + self.now.as_secs_f64() - self.one_way.as_secs_f64();
            self.observer.note(Symbol::Pick(pick), time as f32)?;
        }
        Ok(())
    }

    fn receive(&mut self, side: Side) -> Result<(), SimError> {
        let (now, [client, bridge]) = (self.now, &mut self.ends);
        let (engine, frames) = match side {
            Side::Client => (&mut client.engine, &mut bridge.in_flight),
            Side::Bridge => (&mut bridge.engine, &mut client.in_flight),
        };
        let mut bytes = 0;
        while let Some((_, header, len)) = frames.pop_front_if(|frame| frame.0 <= now) {
            engine.receive(now, header, len.into())?;
            bytes += usize::from(len);
            if side == Side::Client {
                self.observer.see(Side::Bridge, now, header, len)?;
            }
        }
        if bytes > 0 {
            engine.delivered(bytes);
            self.workload.deliver(side, now, bytes);
        }
        Ok(())
    }

    fn transmit(&mut self, side: Side) -> Result<Option<Question>, SimError> {
        let (now, end) = (self.now, &mut self.ends[side as usize]);
        if end.full_until.take_if(|free| *free <= now).is_some() {
            end.engine.wrote(now, false);
        }
        if end.engine.alarm().is_some_and(|alarm| alarm.by <= now) {
            end.engine.ring(now);
            end.engine.expire(now)?;
        }
        // An engine that awaits its timer looks at nothing, so its queue is filled only then.
        while !end.engine.awaits_timer() {
            let len = self.workload.take(side, now, end.engine.room());
            end.engine.push(len);
            let before = end.in_flight.len();
            end.engine.transmit(now, |header, len| {
                let arrival = end.pipe.send(now, record_len(header.frames()));
                end.in_flight.push_back((arrival, header, len as u16));
            })?;
            let sent = end.in_flight.len() > before;
            if sent && let Some(free) = end.pipe.full_until(now) {
                end.full_until = Some(free);
                end.engine.wrote(now, true);
            }
            if side == Side::Client {
                for &(_, header, len) in end.in_flight.range(before..) {
                    self.observer.see(side, now, header, len)?;
                }
            }
            let question = end.engine.question(now);
            if question.is_some() || !sent {
                return Ok(question);
            }
        }
        Ok(None)
    }
}

impl Observer {
    fn see(&mut self, from: Side, now: Duration, header: Header, len: u16) -> Result<(), SimError> {
        let time = (self.origin + now.as_secs_f64()) as f32;
        if let Some(symbol) = self.reader.read(from, header.control) {
            self.note(symbol, time)?;
        }
        self.outcome.bytes += record_len(header.frames()) as u64;
        if !self.skips_frames {
            let reals = (0..header.frames()).map(|index| index * MAX_PAYLOAD < len.into());
            self.outcome.frames.try_reserve(header.frames())?;
            (self.outcome.frames).extend(reals.map(|real| Frame { from, time, real }));
        }
        Ok(())
    }

    fn note(&mut self, symbol: Symbol, time: f32) -> Result<(), SimError> {
        self.outcome.symbols.try_reserve(1)?;
        self.outcome.symbols.push((symbol, time));
        Ok(())
    }
}
