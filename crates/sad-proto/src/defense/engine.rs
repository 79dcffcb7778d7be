//! One end of a link, whatever its role and profile.

use std::time::Duration;

use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;

use super::caps::{Caps, MIN_RATE};
use super::closing::{Wait, Waits};
use super::header::{Header, MAX_PAYLOAD};
use super::jitter::{Alarm, Jitter};
use super::plan::{Plan, bridge_end, client_end};
use super::profile::Profile;
use super::profile_end::{ProfileEnd, Turn};
use super::question::{Pick, Question};
use super::ration::Ration;
use super::stream::Stream;
use super::violation::Violation;

/// Decides which frames one end sends, when, and how many of tor's bytes each holds.
///
/// `now` is the time since the link opened, and never goes back. When the [`alarm`](Self::alarm)
/// goes, call [`ring`](Self::ring), and last [`expire`](Self::expire). After a ring or any other change, call
/// [`transmit`](Self::transmit) and then [`question`](Self::question). Further calls do no harm.
/// After a [`Violation`], drop the link.
pub struct Engine {
    stream: Stream,
    profile: Box<dyn ProfileEnd>,
    /// The profile's, as of its last change.
    deadline: Option<Duration>,
    /// Whether the timer has rung for that deadline.
    rung: bool,
    jitter: Option<Jitter>,
    waits: Waits,
    /// Only a client has one.
    ration: Option<Ration>,
    max_rate: u32,
    link_ended: bool,
}

impl Engine {
    /// The client's end, which follows the bridge and needs no model.
    pub fn client(profile: Profile, caps: Caps, seed: [u8; 32]) -> Self {
        let mut rng = ChaCha20Rng::from_seed(seed);
        rng.set_stream(2);
        Self {
            ration: Some(Ration::new(profile)),
            ..Self::new(client_end(profile, rng), caps, seed)
        }
    }

    /// The bridge's end. On a live link, each end's `seed` is secret and fresh.
    pub fn bridge(plan: Plan, caps: Caps, seed: [u8; 32]) -> Self {
        Self::new(bridge_end(plan, ChaCha20Rng::from_seed(seed)), caps, seed)
    }

    fn new(profile: Box<dyn ProfileEnd>, caps: Caps, seed: [u8; 32]) -> Self {
        // The profiles draw from streams 0 and 2.
        let mut rng = ChaCha20Rng::from_seed(seed);
        rng.set_stream(1);
        Self {
            stream: Stream::new(profile.queue_frames()),
            profile,
            deadline: None,
            rung: false,
            jitter: Some(Jitter::new(rng)),
            waits: Waits::default(),
            ration: None,
            max_rate: caps.max_rate.max(MIN_RATE),
            link_ended: false,
        }
    }

    /// For virtual time alone, where a busy machine wakes no later than an idle one.
    pub fn without_jitter(self) -> Self {
        Self {
            jitter: None,
            ..self
        }
    }

    /// Changes the caps of a running link, from its next turn on.
    pub fn set_caps(&mut self, caps: Caps) {
        self.max_rate = caps.max_rate.max(MIN_RATE);
    }

    /// Bytes that the engine takes from tor now.
    pub fn room(&self) -> usize {
        self.stream.room()
    }

    /// Tor wrote `len` bytes, at most [`room`](Self::room).
    pub fn push(&mut self, len: usize) {
        self.stream.push(len);
    }

    /// Tor closed its side. What is queued still goes, at the profile's pace.
    pub fn finish(&mut self) {
        self.stream.finish();
    }

    /// Tor's side was reset. What is queued still goes, and then the peer resets its tor.
    pub fn reset(&mut self, now: Duration) {
        self.stream.reset();
        self.tor_broke(now);
    }

    /// Tor's side broke. The episode plays out: a FIN now would mark the real traffic's end.
    pub fn tor_broke(&mut self, now: Duration) {
        if !self.is_tor_broken() {
            self.waits.start(Wait::PlayOut, now);
        }
    }

    /// Whether what arrives for tor can only be dropped.
    pub fn is_tor_broken(&self) -> bool {
        self.waits.is_running(Wait::PlayOut)
    }

    /// Tor took `len` of the bytes that were received.
    pub fn delivered(&mut self, len: usize) {
        self.stream.delivered(len);
    }

    /// Takes a record with `len` bytes for tor.
    pub fn receive(&mut self, now: Duration, header: Header, len: usize) -> Result<(), Violation> {
        self.stream.receive(now, header, len)?;
        if header.close {
            self.waits.stop(Wait::HalfOpen);
        } else if len > 0 && self.waits.is_running(Wait::HalfOpen) {
            self.waits.start(Wait::HalfOpen, now);
        }
        let turn = self.turn(now);
        (self.profile).receive(turn, header, len.div_ceil(MAX_PAYLOAD))?;
        if let Some(ration) = &mut self.ration {
            ration.count_received(len);
        }
        self.update_deadline();
        Ok(())
    }

    /// The peer's FIN arrived, between two records.
    pub fn receive_fin(&mut self) -> Result<(), Violation> {
        if !self.stream.peer_closed() || !self.stream.close_sent() {
            return Err(Violation::Cut);
        }
        self.link_ended = true;
        self.update_deadline();
        self.waits.stop(Wait::Answer);
        self.waits.stop(Wait::Stall);
        Ok(())
    }

    /// Whether the link has ended in good order, so that nothing is read from it or sent.
    pub fn link_ended(&self) -> bool {
        self.link_ended
    }

    /// The socket was given a new write, or took more of the last. `full` if some of it is left.
    ///
    /// While the link is full, nothing is sent: `paper` waits, and `paced` skips its slots.
    pub fn wrote(&mut self, now: Duration, full: bool) {
        match full {
            true => self.waits.start(Wait::Stall, now),
            false => self.waits.stop(Wait::Stall),
        }
    }

    /// When the timer must ring. A quiet link needs none.
    pub fn alarm(&self) -> Option<Alarm> {
        match (self.tick_alarm(), self.waits.first_end()) {
            (Some(tick), Some(end)) if tick.from < end => Some(tick),
            (_, Some(end)) => Some(Alarm { from: end, by: end }),
            (tick, None) => tick,
        }
    }

    /// The timer rang for the [`alarm`](Self::alarm). Nothing else may lead to this call.
    pub fn ring(&mut self, now: Duration) {
        self.rung = self.tick_alarm().is_some_and(|tick| tick.from <= now);
    }

    /// After a ring, once all that was ready has been handled: gives up if a wait has run out.
    pub fn expire(&self, now: Duration) -> Result<(), Violation> {
        self.waits.check(now)
    }

    /// Whether only the timer can make it send.
    ///
    /// This is the guard against early sends. Woken by tor's data just past a deadline, an end
    /// would beat its timer, or meet a new cap sooner, and so show that data.
    pub fn awaits_timer(&self) -> bool {
        self.deadline.is_some() && !self.rung
    }

    /// Hands `send` each record that is due, with its payload's length.
    pub fn transmit(
        &mut self,
        now: Duration,
        mut send: impl FnMut(Header, usize),
    ) -> Result<(), Violation> {
        if self.link_ended || self.awaits_timer() {
            return Ok(());
        }
        let (turn, was_open) = (self.turn(now), !self.stream.close_sent());
        let mut sink = |header, len| {
            if let Some(ration) = &mut self.ration {
                ration.count_sent(header, len);
            }
            send(header, len);
        };
        self.profile.transmit(turn, &mut self.stream, &mut sink)?;
        self.ration.as_ref().map_or(Ok(()), Ration::check)?;
        if std::mem::take(&mut self.rung)
            && let Some(jitter) = &mut self.jitter
        {
            jitter.wander();
        }
        self.update_deadline();
        if was_open && self.stream.close_sent() && !self.stream.peer_closed() {
            self.waits.start(Wait::HalfOpen, now);
        }
        Ok(())
    }

    /// What the engine needs from a model. There is no other question until this is answered.
    pub fn question(&mut self, now: Duration) -> Option<Question> {
        let question = self.profile.question()?;
        self.waits.start(Wait::Answer, now);
        Some(question)
    }

    /// Takes the model's output for the last question. It moves no deadline.
    pub fn answer(&mut self, output: &[f32]) -> Result<(), Violation> {
        if !output.iter().all(|value| value.is_finite()) {
            return Err(Violation::BadAnswer);
        }
        self.waits.stop(Wait::Answer);
        self.profile.answer(output)
    }

    /// The pick that a `paced` bridge last made, by a rule or by an answer. It is given once.
    pub fn take_pick(&mut self) -> Option<Pick> {
        self.profile.take_pick()
    }

    /// The peer has closed and tor has all of its data, so tor's side can be shut.
    pub fn peer_finished(&self) -> bool {
        self.has_delivered_all() && !self.peer_reset()
    }

    /// The peer's tor was reset. Ours must be too, but only once the link [is done](Self::is_done).
    pub fn peer_reset(&self) -> bool {
        self.stream.peer_reset()
    }

    /// Both ends have closed and the padding is over, so the FIN is due.
    pub fn is_done(&self) -> bool {
        let sent_all = || {
            self.stream.close_sent()
                && !self.profile.is_padding()
                && !self.waits.is_running(Wait::Stall)
        };
        self.has_delivered_all() && (self.link_ended || sent_all())
    }

    fn has_delivered_all(&self) -> bool {
        self.stream.peer_closed() && self.stream.undelivered() == 0
    }

    fn turn(&mut self, now: Duration) -> Turn {
        Turn {
            now: self.jitter.as_mut().map_or(now, |jitter| jitter.read(now)),
            steady: now,
            link_full: self.waits.is_running(Wait::Stall),
            max_rate: self.max_rate,
        }
    }

    fn update_deadline(&mut self) {
        self.deadline = self.profile.deadline().filter(|_| !self.link_ended);
        self.rung &= self.deadline.is_some();
    }

    fn tick_alarm(&self) -> Option<Alarm> {
        let from = self.deadline?;
        let exact = Alarm { from, by: from };
        Some(
            self.jitter
                .as_ref()
                .map_or(exact, |jitter| jitter.alarm(from)),
        )
    }
}
