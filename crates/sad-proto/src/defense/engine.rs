//! One end of a link, whatever its role and profile.

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

use super::{
    Caps, Header, MIN_RATE, Pick, Plan, Profile, Question, Violation, paced, paper, stream::Stream,
};

/// Turns tor's stream into frames and frames into tor's stream.
///
/// `now` is the time since the link opened, and never goes back. After any call that changes the
/// engine, and at its [`deadline`](Self::deadline), call [`transmit`](Self::transmit) and then
/// [`question`](Self::question). After a [`Violation`], drop the link.
pub struct Engine {
    stream: Stream,
    role: Role,
    max_rate: u32,
}

enum Role {
    PaperClient(paper::PaperClient),
    PaperBridge(Box<paper::PaperBridge>),
    PacedClient(paced::PacedClient),
    PacedBridge(Box<paced::PacedBridge>),
}

impl Engine {
    /// The client's end, which follows the bridge and needs no model.
    pub fn client(profile: Profile, caps: Caps) -> Self {
        let role = match profile {
            Profile::Paper { .. } => Role::PaperClient(paper::PaperClient::default()),
            Profile::Paced(_) => Role::PacedClient(paced::PacedClient::default()),
        };
        Self::new(role, caps)
    }

    /// The bridge's end. On a live link, `seed` is secret and fresh.
    pub fn bridge(plan: Plan, caps: Caps, seed: [u8; 32]) -> Self {
        let rng = ChaCha20Rng::from_seed(seed);
        let role = match plan {
            Plan::Paper(plan) => Role::PaperBridge(Box::new(paper::PaperBridge::new(plan, rng))),
            Plan::Paced(plan) => Role::PacedBridge(Box::new(paced::PacedBridge::new(plan, rng))),
        };
        Self::new(role, caps)
    }

    fn new(role: Role, caps: Caps) -> Self {
        let queue_frames = match role {
            Role::PaperClient(_) | Role::PaperBridge(_) => paper::QUEUE_FRAMES,
            Role::PacedClient(_) | Role::PacedBridge(_) => paced::QUEUE_FRAMES,
        };
        Self {
            stream: Stream::new(queue_frames),
            role,
            max_rate: caps.max_rate.max(MIN_RATE),
        }
    }

    /// Changes the caps of a running link.
    pub fn set_caps(&mut self, caps: Caps) {
        self.max_rate = caps.max_rate.max(MIN_RATE);
    }

    /// Bytes that the engine takes from tor now.
    pub fn room(&self) -> usize {
        self.stream.room()
    }

    /// Queues one read from tor, of at most [`room`](Self::room) bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.stream.push(bytes);
    }

    /// Tor closed its side. What is queued still goes, at the profile's pace.
    pub fn finish(&mut self) {
        self.stream.finish();
    }

    /// Takes a frame from the link.
    pub fn receive(
        &mut self,
        now: Duration,
        header: Header,
        payload: &[u8],
    ) -> Result<(), Violation> {
        self.stream.receive(header, payload)?;
        let real = !payload.is_empty();
        match &mut self.role {
            Role::PaperClient(end) => end.receive(now, header.control, real),
            Role::PaperBridge(end) => end.receive(now, header.control, real),
            Role::PacedClient(end) => end.receive(now, header, real),
            Role::PacedBridge(end) => end.receive(now, header, real),
        }
    }

    /// Bytes that wait for tor.
    pub fn for_tor(&self) -> &[u8] {
        self.stream.for_tor()
    }

    /// Tor took the first `len` bytes of [`for_tor`](Self::for_tor).
    pub fn delivered(&mut self, len: usize) {
        self.stream.delivered(len);
    }

    /// Hands `send` every frame that is due, for one write. An empty payload is a dummy's.
    ///
    /// With `link_full`, nothing is sent: `paper` waits, and `paced` skips its slots.
    pub fn transmit(
        &mut self,
        now: Duration,
        link_full: bool,
        mut send: impl FnMut(Header, &[u8]),
    ) -> Result<(), Violation> {
        let turn = Turn {
            now,
            link_full,
            max_rate: self.max_rate,
        };
        let stream = &mut self.stream;
        match &mut self.role {
            Role::PaperClient(end) => end.transmit(turn, stream, &mut send),
            Role::PaperBridge(end) => end.transmit(turn, stream, &mut send),
            Role::PacedClient(end) => end.transmit(turn, stream, &mut send)?,
            Role::PacedBridge(end) => end.transmit(turn, stream, &mut send)?,
        }
        Ok(())
    }

    /// What the engine needs from a model. There is no other question until this is answered.
    pub fn question(&mut self) -> Option<Question> {
        match &mut self.role {
            Role::PaperBridge(end) => end.question(),
            Role::PacedBridge(end) => end.question(),
            Role::PaperClient(_) | Role::PacedClient(_) => None,
        }
    }

    /// Takes the model's output for the last question. In `paced`, returns the pick drawn from it.
    pub fn answer(&mut self, now: Duration, output: &[f32]) -> Result<Option<Pick>, Violation> {
        if !output.iter().all(|value| value.is_finite()) {
            return Err(Violation::BadAnswer);
        }
        match &mut self.role {
            Role::PaperBridge(end) => end.answer(output).map(|()| None),
            Role::PacedBridge(end) => end.answer(now, output).map(Some),
            Role::PaperClient(_) | Role::PacedClient(_) => Err(Violation::BadAnswer),
        }
    }

    /// When [`transmit`](Self::transmit) is next due. A quiet link needs no timer.
    pub fn deadline(&self) -> Option<Duration> {
        match &self.role {
            Role::PaperClient(end) => end.deadline(),
            Role::PaperBridge(end) => end.deadline(),
            Role::PacedClient(end) => end.deadline(),
            Role::PacedBridge(end) => end.deadline(),
        }
    }

    /// Frees empty buffers. Call it when there is no deadline, so that its cost shifts no tick.
    pub fn shrink(&mut self) {
        self.stream.shrink();
    }

    /// The peer's close has arrived, so the link's end of file cuts nothing off.
    pub fn peer_closed(&self) -> bool {
        self.stream.peer_closed()
    }

    /// The peer has closed and tor has all of its data.
    pub fn peer_finished(&self) -> bool {
        self.stream.peer_closed() && self.stream.for_tor().is_empty()
    }

    /// Both ends have closed and the padding is over. The peer's last frames may still arrive.
    pub fn is_done(&self) -> bool {
        let padding = match &self.role {
            Role::PaperClient(end) => end.is_padding(),
            Role::PaperBridge(end) => end.is_padding(),
            Role::PacedClient(_) | Role::PacedBridge(_) => self.deadline().is_some(),
        };
        self.peer_finished() && self.stream.close_sent() && !padding
    }
}

/// The circumstances of one call to [`Engine::transmit`].
#[derive(Clone, Copy)]
pub struct Turn {
    pub now: Duration,
    pub link_full: bool,
    pub max_rate: u32,
}
