//! A client's engine and a bridge's, joined by a link on virtual time.

use std::{collections::VecDeque, time::Duration};

use bytes::{Buf, BytesMut};

use sad_proto::defense::{Engine, Header, Pick, Question, Violation};

/// One end of a link, or the direction of the frames that it sends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Side {
    /// Sends upstream.
    Client,
    /// Sends downstream.
    Bridge,
}

impl Side {
    /// Both sides.
    pub const BOTH: [Self; 2] = [Self::Client, Self::Bridge];

    /// The other side.
    pub fn peer(self) -> Self {
        match self {
            Self::Client => Self::Bridge,
            Self::Bridge => Self::Client,
        }
    }
}

/// Something that happened on a [`VirtualLink`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// A frame passed beside the client.
    Frame {
        /// Who sent it.
        from: Side,
        /// Its header.
        header: Header,
        /// Whether it had a payload.
        real: bool,
    },
    /// The bridge drew a pick.
    Pick(Pick),
}

/// Two engines and the frames on their way between them.
pub struct VirtualLink {
    engines: [Engine; 2],
    /// Indexed by the sender.
    pipes: [Pipe; 2],
    delay: Duration,
    frame_time: Duration,
}

#[derive(Default)]
struct Pipe {
    frames: VecDeque<(Duration, Header, usize)>,
    payloads: BytesMut,
    busy_until: Duration,
}

impl VirtualLink {
    /// A link that is never full.
    pub fn new(client: Engine, bridge: Engine, round_trip: Duration) -> Self {
        Self {
            engines: [client, bridge],
            pipes: Default::default(),
            delay: round_trip / 2,
            frame_time: Duration::ZERO,
        }
    }

    /// Lets each direction carry so many frames a second, behind a buffer without limit.
    pub fn with_capacity(mut self, frames_per_second: u32) -> Self {
        self.frame_time = Duration::from_secs(1) / frames_per_second;
        self
    }

    /// One side's engine, to play its tor.
    pub fn engine(&mut self, side: Side) -> &mut Engine {
        &mut self.engines[side as usize]
    }

    /// When the next frame arrives or an engine is due; none on a quiet link.
    pub fn next_event(&self) -> Option<Duration> {
        let arrivals = self.pipes.iter().map(|pipe| Some(pipe.frames.front()?.0));
        let deadlines = self.engines.iter().map(Engine::deadline);
        arrivals.chain(deadlines).flatten().min()
    }

    /// Gives `side` the frames that have reached it, as one read.
    pub fn receive(
        &mut self,
        side: Side,
        now: Duration,
        observe: &mut impl FnMut(Event),
    ) -> Result<(), Violation> {
        let from = side.peer();
        let pipe = &mut self.pipes[from as usize];
        while let Some((_, header, len)) = pipe.frames.pop_front_if(|frame| frame.0 <= now) {
            self.engines[side as usize].receive(now, header, &pipe.payloads[..len])?;
            pipe.payloads.advance(len);
            if side == Side::Client {
                let real = len > 0;
                observe(Event::Frame { from, header, real });
            }
        }
        Ok(())
    }

    /// Lets `side` send all that is due. The model answers in no time.
    pub fn transmit<E: From<Violation>>(
        &mut self,
        side: Side,
        now: Duration,
        model: &mut impl FnMut(&Question) -> Result<Vec<f32>, E>,
        observe: &mut impl FnMut(Event),
    ) -> Result<(), E> {
        let engine = &mut self.engines[side as usize];
        let pipe = &mut self.pipes[side as usize];
        loop {
            engine.transmit(now, false, |header, payload| {
                pipe.busy_until = pipe.busy_until.max(now) + self.frame_time;
                let arrival = pipe.busy_until + self.delay;
                pipe.frames.push_back((arrival, header, payload.len()));
                pipe.payloads.extend_from_slice(payload);
                if side == Side::Client {
                    let (from, real) = (side, !payload.is_empty());
                    observe(Event::Frame { from, header, real });
                }
            })?;
            let Some(question) = engine.question() else {
                return Ok(());
            };
            if let Some(pick) = engine.answer(now, &model(&question)?)? {
                observe(Event::Pick(pick));
            }
        }
    }
}
