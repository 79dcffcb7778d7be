//! Runs one engine between a link and tor.
//!
//! The engine decides what is sent, and when. The driver's duty is to add nothing that tells real
//! frames from dummies: it always reads the link, only the timer rings the engine, and a tick does
//! nothing but send. All work whose length depends on the data belongs to a turn.

use std::future::Future;
use std::io::{self, ErrorKind::BrokenPipe};
use std::net::Shutdown;
use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::{Duration, Instant};

use sad_proto::defense::{Caps, Endpoint, Engine, Header, Question};
use sad_proto::inference::InferenceError;
use sad_proto::link::{FRAME_LEN, Session, record_len};
use socket2::SockRef;
use tokio::net::TcpStream;

use super::holding::{Holding, Moved, Room};
use super::link_error::LinkError;
use super::net::{self, TOR_BUFFER};
use super::socket::Socket;
use super::timer::Span;
use super::wire::{self, Wire};
use crate::status::Tally;

/// Bytes after which a write leaves without waiting for more.
const MAX_BATCH: usize = 512 * FRAME_LEN;

pub type Output = Result<Vec<f32>, InferenceError>;
/// A model's answer, which may take a while.
pub type Answer = Pin<Box<dyn Future<Output = Output> + Send>>;

/// What only the bridge's end has: models, and caps that it shares with other links.
///
/// Nothing here but [`ask`](Self::ask) takes a lock.
pub trait Lead: Send {
    /// Whether the worker should run the model itself, rather than [`ask`](Self::ask).
    fn answers_in_place(&self, question: &Question) -> bool;

    fn ask(&self, question: Question) -> Answer;

    /// The link's caps now.
    fn caps(&self) -> Caps;

    /// How far the link may fill its queues now.
    fn room(&self) -> Room;

    /// Books what the link holds.
    fn hold(&mut self, holding: Holding);

    /// Once a second while memory is short: whether the link must close.
    #[cfg(feature = "bridge")]
    fn must_close(&mut self, moved: Moved) -> bool;
}

/// What a link needs after a turn.
pub enum Next {
    /// An event or its alarm.
    Wait,
    /// Another turn, once other links have had theirs.
    Turn,
    /// [`Driver::expect`] or [`Driver::answer`], and at once the rest of this turn.
    Ask(Question),
    /// Both streams have ended.
    Finish,
}

/// If it is dropped before it [finishes](Self::finish), tor's side is reset.
pub struct Driver {
    end: Endpoint,
    wire: Wire,
    tor: Socket,
    opened: Instant,
    lead: Option<Box<dyn Lead>>,
    answer: Option<Answer>,
    moved: Moved,
    /// The alarm has gone since the last turn.
    rung: bool,
    /// Tor has written, and the read is put off.
    owes_read: bool,
    /// A turn was broken off for a question.
    asking: bool,
    was_held_back: bool,
    tor_shut: bool,
}

impl Driver {
    pub fn new(
        engine: Engine,
        (link, session): (TcpStream, Session),
        tor: TcpStream,
        lead: Option<Box<dyn Lead>>,
    ) -> io::Result<Box<Self>> {
        // Set from the start, so that it also holds if this process is killed.
        let _ = SockRef::from(&tor).set_linger(Some(Duration::ZERO));
        net::tune_tor(&tor);
        Ok(Box::new(Self {
            end: Endpoint::new(engine),
            wire: Wire::new(Socket::new(link)?, session),
            tor: Socket::new(tor)?,
            opened: Instant::now(),
            lead,
            answer: None,
            moved: Moved::default(),
            rung: false,
            owes_read: false,
            asking: false,
            was_held_back: false,
            tor_shut: false,
        }))
    }

    /// The link's, and tor's.
    pub fn sockets(&mut self) -> [&mut Socket; 2] {
        [&mut self.wire.socket, &mut self.tor]
    }

    /// Closes tor's side as the peer's was closed, and gives back the link.
    pub fn finish(self) -> std::net::TcpStream {
        if !self.end.engine.peer_reset() {
            let _ = SockRef::from(&self.tor.stream).set_linger(None);
        }
        self.wire.socket.stream.into()
    }

    pub fn alarm(&self) -> Option<Span> {
        self.end.engine.alarm().map(|alarm| Span {
            from: self.opened + alarm.from,
            by: self.opened + alarm.by,
        })
    }

    /// The timer rang for the [`alarm`](Self::alarm). A turn must follow.
    pub fn tick(&mut self, now: Instant, tally: &mut Tally) -> Result<(), LinkError> {
        let now = now - self.opened;
        self.rung = true;
        self.end.engine.ring(now);
        self.refresh_caps();
        self.flush(now)?;
        self.seal(now, tally)?;
        self.write_link(now)
    }

    /// Whether it needs a turn just before its alarm.
    pub fn owes_read(&self) -> bool {
        self.owes_read
    }

    /// Moves what is ready, with at most one read and one new write on the link.
    ///
    /// Tor writes many times between two ticks, and none of it can leave sooner. So it is read only
    /// once the tick is within the timer's `horizon`.
    pub fn turn(
        &mut self,
        now: Instant,
        horizon: Instant,
        waker: &Waker,
        tally: &mut Tally,
    ) -> Result<Next, LinkError> {
        let now = now - self.opened;
        if !std::mem::take(&mut self.asking) {
            self.refresh_caps();
            self.read_link(now, tally)?;
            self.write_tor(now);
            // A worker that is short of time may have rung first.
            let missed = self.rung && self.owes_read;
            let is_early = self.alarm().is_some_and(|alarm| alarm.from > horizon);
            let can_wait = self.end.engine.awaits_timer() && is_early && !missed;
            self.owes_read = can_wait && self.tor.is_readable() && self.tor_room() > 0;
            if !self.owes_read {
                self.read_tor(now);
            }
            self.flush(now)?;
        }
        // What the socket does not take of a write stays in memory.
        let (most, mut more) = (MAX_BATCH.min(self.room().from_tor), false);
        while !self.end.engine.link_ended() {
            self.seal(now, tally)?;
            more = self.wire.sealed() >= most;
            if more {
                break;
            }
            if let (Some(lead), Some(question)) = (&self.lead, self.end.engine.question(now)) {
                if lead.answers_in_place(&question) {
                    // The frames that the answer sets free join this write.
                    self.asking = true;
                    return Ok(Next::Ask(question));
                }
                self.answer = Some(lead.ask(question));
            }
            // One large write costs less than two, and wakes the peer once.
            let is_flowing = self.wire.sealed() > 0 && !self.end.engine.awaits_timer();
            if !(self.collect_answer(waker)? || is_flowing && self.read_tor(now)) {
                break;
            }
        }
        self.write_link(now)?;
        if std::mem::take(&mut self.rung) {
            self.end.engine.expire(now)?;
        }
        let more = more || self.can_move_bytes();
        if !more {
            self.end.shrink();
        }
        if self.is_held_back() && !std::mem::replace(&mut self.was_held_back, true) {
            net::limit_unread(&self.wire.socket.stream);
        }
        self.book();
        Ok(match more {
            true => Next::Turn,
            false if self.end.engine.is_done() => Next::Finish,
            false => Next::Wait,
        })
    }

    /// Takes the model's output for the last question.
    pub fn answer(&mut self, output: Output) -> Result<(), LinkError> {
        Ok(self.end.engine.answer(&output?)?)
    }

    /// The answer to the last question comes later, if ever.
    #[cfg(feature = "bridge")]
    pub fn expect(&mut self, answer: Answer) {
        self.answer = Some(answer);
    }

    /// Fails if the bridge needs the memory that the link holds.
    #[cfg(feature = "bridge")]
    pub fn sweep(&mut self) -> Result<(), LinkError> {
        let mut moved = std::mem::take(&mut self.moved);
        // A link that is not read gets no credit, through no fault of its peer's.
        moved.from_tor |= self.is_held_back();
        match self
            .lead
            .as_mut()
            .is_some_and(|lead| lead.must_close(moved))
        {
            true => Err(LinkError::Hoarding),
            false => Ok(()),
        }
    }

    fn collect_answer(&mut self, waker: &Waker) -> Result<bool, LinkError> {
        let cx = &mut Context::from_waker(waker);
        let Some(Poll::Ready(output)) = self.answer.as_mut().map(|answer| answer.as_mut().poll(cx))
        else {
            return Ok(false);
        };
        self.answer = None;
        self.answer(output).map(|()| true)
    }

    fn flush(&mut self, now: Duration) -> io::Result<()> {
        if !self.end.engine.link_ended() && self.wire.flush()? {
            self.moved.from_tor = true;
            self.end.engine.wrote(now, self.wire.is_full());
        }
        Ok(())
    }

    fn seal(&mut self, now: Duration, tally: &mut Tally) -> Result<(), LinkError> {
        Ok(self.end.transmit(now, |header, payload| {
            tally.count(record_len(header.frames()), payload.len());
            self.moved.from_tor |= !payload.is_empty();
            self.wire.seal(header, payload);
        })?)
    }

    fn write_link(&mut self, now: Duration) -> Result<(), LinkError> {
        if self.wire.sealed() > 0 {
            self.wire.write()?;
            self.end.engine.wrote(now, self.wire.is_full());
        }
        Ok(())
    }

    /// Never between two ticks, where tor's data would decide when a new cap takes hold.
    fn refresh_caps(&mut self) {
        if let (Some(lead), false) = (&self.lead, self.end.engine.awaits_timer()) {
            self.end.engine.set_caps(lead.caps());
        }
    }

    fn read_link(&mut self, now: Duration, tally: &mut Tally) -> Result<(), LinkError> {
        let room = self.link_room();
        let take = |header: Header, payload: &[u8]| {
            tally.count(record_len(header.frames()), payload.len());
            self.end.receive(now, header, payload)
        };
        if room > 0 && self.wire.receive(room, take)? {
            self.end.engine.receive_fin()?;
        }
        Ok(())
    }

    fn write_tor(&mut self, now: Duration) {
        while let waiting @ [_, ..] = self.end.for_tor() {
            let written = match self.end.engine.is_tor_broken() {
                true => Ok(waiting.len()),
                false => self.tor.write(waiting),
            };
            match written {
                Ok(0) => return,
                Ok(len) => self.end.delivered(len),
                // This error follows a FIN, so what tor wrote is whole.
                Err(error) if error.kind() == BrokenPipe => self.end.engine.tor_broke(now),
                Err(_) => self.end.engine.reset(now),
            }
            self.moved.for_tor = true;
        }
        if self.end.engine.peer_finished() && !std::mem::replace(&mut self.tor_shut, true) {
            let _ = self.tor.stream.shutdown(Shutdown::Write);
        }
    }

    /// True if the engine got news.
    fn read_tor(&mut self, now: Duration) -> bool {
        let room = self.tor_room();
        if room == 0 {
            return false;
        }
        wire::with_read_buffer(|buffer| {
            let room = room.min(buffer.len());
            match self.tor.read(&mut buffer[..room]) {
                Ok(None) => return false,
                Ok(Some(0)) => self.end.engine.finish(),
                Ok(Some(len)) => self.end.push(&buffer[..len]),
                Err(_) => self.end.engine.reset(now),
            }
            true
        })
    }

    fn room(&self) -> Room {
        self.lead.as_ref().map_or(Room::AMPLE, |lead| lead.room())
    }

    /// Whether the link is left unread for lack of memory.
    fn is_held_back(&self) -> bool {
        self.end.queued().1 >= self.room().for_tor
    }

    /// Bytes that may be read from the link.
    fn link_room(&self) -> usize {
        match self.end.engine.link_ended() {
            true => 0,
            false => self.room().for_tor.saturating_sub(self.end.queued().1),
        }
    }

    /// Bytes that may be read from tor.
    fn tor_room(&self) -> usize {
        let allowed = self.room().from_tor.saturating_sub(self.end.queued().0);
        allowed.min(self.end.engine.room())
    }

    fn can_move_bytes(&self) -> bool {
        let tor_takes = self.tor.is_writable() || self.end.engine.is_tor_broken();
        (self.wire.socket.is_readable() && self.link_room() > 0)
            || (self.tor.is_readable() && self.tor_room() > 0 && !self.owes_read)
            || (tor_takes && !self.end.for_tor().is_empty())
    }

    fn book(&mut self) {
        let is_unread = self.tor.is_readable() && self.tor_room() == 0;
        let Some(lead) = &mut self.lead else { return };
        let ((from_tor, for_tor), (partial, unsent)) = (self.end.capacity(), self.wire.capacity());
        let (queued, undelivered) = self.end.queued();
        // The kernel's buffer counts as full while we leave it unread, or it takes no more.
        let in_kernel = |is_full: bool| usize::from(is_full) * TOR_BUFFER;
        lead.hold(Holding {
            from_tor: from_tor + unsent + in_kernel(queued > 0 && is_unread),
            for_tor: for_tor + partial + in_kernel(undelivered > 0),
        });
    }
}

#[cfg(test)]
mod tests;
