//! Runs one engine between a link and tor.
//!
//! The engine decides what is sent, and when. The driver's duty is to add nothing that tells real
//! frames from dummies: it always reads the link, and only the timer thread rings the engine.

use std::future::{Future, poll_fn};
use std::io::ErrorKind::BrokenPipe;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use sad_proto::defense::{Caps, Endpoint, Engine, FIN_TIMEOUT, Question};
use sad_proto::inference::InferenceError;
use sad_proto::link::{FRAME_LEN, record_len};
use socket2::SockRef;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::link_error::LinkError;
use super::net;
use super::timer::Clock;
use super::wire::{self, Arrival, Wire};
use crate::status::TOTALS;

/// Rounds of reading and writing before other links get their turn.
const MAX_ROUNDS: usize = 4;
/// Bytes after which a write leaves without waiting for more.
const MAX_BATCH: usize = 512 * FRAME_LEN;

/// A model's answer, which may take a while.
pub type Answer = Pin<Box<dyn Future<Output = Result<Vec<f32>, InferenceError>> + Send>>;

/// What only the bridge's end has: models, and caps that it shares with other links.
pub trait Lead: Send {
    fn ask(&self, question: Question) -> Answer;

    /// The link's caps now. It takes no lock.
    fn caps(&self) -> Caps;
}

pub struct Driver {
    end: Endpoint,
    wire: Wire,
    tor: TcpStream,
    clock: Clock,
    lead: Option<Box<dyn Lead>>,
    answer: Option<Answer>,
    tor_shut: bool,
}

impl Driver {
    pub fn new(
        engine: Engine,
        wire: Wire,
        tor: TcpStream,
        clock: Clock,
        lead: Option<Box<dyn Lead>>,
    ) -> Self {
        Self {
            end: Endpoint::new(engine),
            wire,
            tor,
            clock,
            lead,
            answer: None,
            tor_shut: false,
        }
    }

    /// Carries both streams to their ends. On any other outcome, tor's side is reset.
    pub async fn run(mut self) -> Result<(), LinkError> {
        // Set from the start, so that it also holds if this process is killed.
        let _ = SockRef::from(&self.tor).set_linger(Some(Duration::ZERO));
        poll_fn(|cx| self.poll(cx)).await?;
        if !self.end.engine.peer_reset() {
            let _ = SockRef::from(&self.tor).set_linger(None);
        }
        drop(self.tor);
        let mut link = self.wire.into_socket();
        let _ = link.shutdown().await;
        let _ = timeout(FIN_TIMEOUT, net::discard(&link)).await;
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), LinkError>> {
        for _ in 0..MAX_ROUNDS {
            // Before any work whose length depends on the data.
            let now = self.clock.now();
            let due = self.end.engine.alarm().filter(|alarm| alarm.from <= now);
            let rung = due.is_some_and(|alarm| self.clock.has_rung(alarm, cx));
            if rung {
                self.end.engine.ring(now);
            }
            let mut changed = false;
            if !self.end.engine.link_ended() {
                changed |= self.write_link(now, cx)?;
                changed |= self.consult(now, cx)?;
                changed |= self.read_link(now, cx)?;
            }
            changed |= self.write_tor(now, cx);
            changed |= self.read_tor(now, cx);
            if rung {
                self.end.engine.expire(now)?;
            }
            if changed {
                continue;
            }
            if self.end.engine.is_done() {
                return Poll::Ready(Ok(()));
            }
            let alarm = self.end.engine.alarm();
            if !alarm.is_some_and(|alarm| self.clock.has_rung(alarm, cx)) {
                self.end.shrink();
                return Poll::Pending;
            }
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Sends what is due. True if the engine may have more.
    fn write_link(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        if self.wire.flush(cx)? {
            self.end.engine.wrote(now, self.wire.is_full());
        }
        let (mut frames, mut real_bytes) = (0, 0);
        let more = loop {
            self.end.transmit(now, |header, payload| {
                frames += header.frames();
                real_bytes += payload.len();
                self.wire.seal(header, payload);
            })?;
            if self.wire.sealed() >= MAX_BATCH {
                break true;
            }
            // Frames that a ready answer sets free join this write, unless they await the timer.
            if self.end.engine.awaits_timer() || !self.consult(now, cx)? {
                break false;
            }
        };
        let bytes = self.wire.sealed();
        if frames > 0 {
            self.wire.write(cx)?;
            self.end.engine.wrote(now, self.wire.is_full());
            TOTALS.count_bytes(bytes, real_bytes);
            if let Some(lead) = &self.lead {
                self.end.engine.set_caps(lead.caps());
            }
        }
        Ok(more)
    }

    /// Puts the engine's question to the model. True if the engine got an answer.
    fn consult(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        if let (Some(lead), Some(question)) = (&self.lead, self.end.engine.question(now)) {
            self.answer = Some(lead.ask(question));
        }
        let Some(Poll::Ready(output)) = self.answer.as_mut().map(|answer| answer.as_mut().poll(cx))
        else {
            return Ok(false);
        };
        self.answer = None;
        self.end.engine.answer(&output?)?;
        Ok(true)
    }

    fn read_link(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        let (mut bytes, mut real_bytes) = (0, 0);
        let arrival = self.wire.receive(cx, |header, payload| {
            bytes += record_len(header.frames());
            real_bytes += payload.len();
            self.end.receive(now, header, payload)
        })?;
        TOTALS.count_bytes(bytes, real_bytes);
        match arrival {
            Arrival::Nothing => return Ok(false),
            Arrival::Bytes => {}
            Arrival::End => self.end.engine.receive_fin()?,
        }
        Ok(true)
    }

    fn write_tor(&mut self, now: Duration, cx: &mut Context<'_>) -> bool {
        let waiting = self.end.for_tor();
        if waiting.is_empty() {
            let finished = self.end.engine.peer_finished() && !self.tor_shut;
            if finished {
                let _ = Pin::new(&mut self.tor).poll_shutdown(cx);
                self.tor_shut = true;
            }
            return finished;
        }
        let written = match self.end.engine.is_tor_broken() {
            true => Poll::Ready(Ok(waiting.len())),
            false => Pin::new(&mut self.tor).poll_write(cx, waiting),
        };
        match written {
            Poll::Pending => return false,
            Poll::Ready(Ok(len)) => self.end.delivered(len),
            // This error follows a FIN, so what tor wrote is whole.
            Poll::Ready(Err(error)) if error.kind() == BrokenPipe => self.end.engine.tor_broke(now),
            Poll::Ready(Err(_)) => self.end.engine.reset(now),
        }
        true
    }

    fn read_tor(&mut self, now: Duration, cx: &mut Context<'_>) -> bool {
        let room = self.end.engine.room();
        if room == 0 {
            return false;
        }
        wire::with_read_buffer(|buffer| {
            let room = room.min(buffer.len());
            match wire::read(&mut self.tor, &mut buffer[..room], cx) {
                Ok(None) => return false,
                Ok(Some(0)) => self.end.engine.finish(),
                Ok(Some(len)) => self.end.push(&buffer[..len]),
                Err(_) => self.end.engine.reset(now),
            }
            true
        })
    }
}

#[cfg(test)]
mod tests;
