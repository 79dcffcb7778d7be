//! Runs one engine between a link and tor.
//!
//! The engine decides what is sent. The driver's duty is to add nothing that tells real frames
//! from dummies: it always reads the link, and only the timer thread releases a tick.

use std::future::{Future, poll_fn};
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use socket2::SockRef;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::alarm::Alarm;
use super::budget::Share;
use super::countdown::Countdown;
use super::net;
use super::wire::{self, Arrival, Wire};
use crate::status::TOTALS;
use sad_proto::defense::{Engine, Question, Violation};
use sad_proto::inference::InferenceError;
use sad_proto::link::FrameError;

/// How long a model may take. Until then the link keeps its pace.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a link's socket may take nothing.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
/// How long a peer may stay silent after our close. Its tor may first have a window to read.
const HALF_OPEN_TIMEOUT: Duration = Duration::from_secs(600);
/// How long an episode may play on after tor's side broke.
const PLAY_OUT_TIMEOUT: Duration = Duration::from_secs(120);
/// How long to wait for the peer's FIN after ours.
const FIN_TIMEOUT: Duration = Duration::from_secs(30);
/// Rounds of reading and writing before other links get their turn.
const MAX_ROUNDS: usize = 4;
/// Frames after which `paper` writes rather than ask for more dummies.
const MAX_BATCH: usize = 512;

/// A model's answer, which may take a while.
pub type Answer = Pin<Box<dyn Future<Output = Result<Vec<f32>, InferenceError>> + Send>>;

/// Why a link ended before both streams had.
#[derive(Debug, thiserror::Error)]
pub enum LinkError {
    #[error("the connection failed: {0}")]
    Io(#[from] io::Error),
    #[error("the connection was cut before its stream ended")]
    Cut,
    #[error("the peer stopped reading")]
    Stalled,
    #[error("tor's side ended, and the peer did not close in time")]
    Abandoned,
    #[error(transparent)]
    Frame(#[from] FrameError),
    #[error(transparent)]
    Violation(#[from] Violation),
    #[error(transparent)]
    Inference(#[from] InferenceError),
}

/// What only the bridge's end has.
pub struct Lead {
    pub ask: Box<dyn Fn(Question) -> Answer + Send + Sync>,
    pub share: Option<Share>,
}

pub struct Driver {
    engine: Engine,
    wire: Wire,
    tor: TcpStream,
    lead: Option<Lead>,
    alarm: Alarm,
    answer: Option<Answer>,
    close_sent: bool,
    link_ended: bool,
    tor_shut: bool,
    tor_broken: bool,
    /// Runs while the link is full.
    stall: Countdown,
    /// Runs while the peer neither answers our close nor sends data.
    half_open: Countdown,
    /// Runs once tor's side has broken.
    play_out: Countdown,
}

impl Driver {
    pub fn new(
        engine: Engine,
        wire: Wire,
        tor: TcpStream,
        alarm: Alarm,
        lead: Option<Lead>,
    ) -> Self {
        Self {
            engine,
            wire,
            tor,
            lead,
            alarm,
            answer: None,
            close_sent: false,
            link_ended: false,
            tor_shut: false,
            stall: Countdown::new(STALL_TIMEOUT),
            half_open: Countdown::new(HALF_OPEN_TIMEOUT),
            play_out: Countdown::new(PLAY_OUT_TIMEOUT),
            tor_broken: false,
        }
    }

    /// Carries both streams to their ends. On any other outcome, tor's side is reset.
    pub async fn run(mut self) -> Result<(), LinkError> {
        // Set from the start, so that it also holds if this process is killed.
        let _ = SockRef::from(&self.tor).set_linger(Some(Duration::ZERO));
        poll_fn(|cx| self.poll(cx)).await?;
        let _ = SockRef::from(&self.tor).set_linger(None);
        drop(self.tor);
        let mut link = self.wire.into_socket();
        let _ = link.shutdown().await;
        let _ = timeout(FIN_TIMEOUT, net::discard(&link)).await;
        Ok(())
    }

    fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), LinkError>> {
        for _ in 0..MAX_ROUNDS {
            // Before any work whose length depends on the data.
            let now = self.alarm.now();
            let mut changed = false;
            if !self.link_ended {
                changed |= self.write_link(now, cx)?;
                changed |= self.consult(now, cx)?;
                changed |= self.read_link(now, cx)?;
            }
            changed |= self.write_tor(cx);
            changed |= self.read_tor(cx);
            if changed {
                continue;
            }
            if self.tor_shut && (self.link_ended || self.engine.is_done() && !self.wire.is_full()) {
                return Poll::Ready(Ok(()));
            }
            self.check_timeouts(cx)?;
            match self.engine.deadline().filter(|_| !self.link_ended) {
                Some(deadline) if self.alarm.has_rung(deadline, cx) => continue,
                Some(_) => {}
                None => self.engine.shrink(),
            }
            return Poll::Pending;
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    /// Sends what is due. True if the engine may have more.
    fn write_link(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        if self.wire.flush(cx)? {
            self.stall.cancel();
        }
        // Woken by tor's data just past a deadline, we would beat the timer and show that data.
        if let Some(deadline) = self.engine.deadline()
            && deadline <= now
            && !self.alarm.has_rung(deadline, cx)
        {
            return Ok(false);
        }
        let (mut answered, mut real_bytes) = (false, 0);
        loop {
            let link_full = self.wire.is_full();
            self.engine.transmit(now, link_full, |header, payload| {
                self.close_sent |= header.close;
                real_bytes += payload.len();
                self.wire.seal(header, payload);
            })?;
            // A tick never waits for a model. Without ticks, a segment's dummies join its write.
            if self.engine.deadline().is_some() || self.wire.sealed() >= MAX_BATCH {
                break;
            }
            answered = self.consult(now, cx)?;
            if !answered {
                break;
            }
        }
        let frames = self.wire.sealed();
        self.wire.write(cx)?;
        TOTALS.count_frames(frames, real_bytes);
        if frames > 0 && self.engine.deadline().is_some() {
            self.alarm.wander();
        }
        if let Some(share) = self.share().filter(|_| frames > 0) {
            let caps = share.spend(Instant::now(), frames);
            self.engine.set_caps(caps);
        }
        Ok(answered)
    }

    fn share(&mut self) -> Option<&mut Share> {
        self.lead.as_mut()?.share.as_mut()
    }

    /// Puts the engine's question to the model. True if the engine got an answer.
    fn consult(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        if let (Some(lead), Some(question)) = (&self.lead, self.engine.question()) {
            let answer = timeout(ANSWER_TIMEOUT, (lead.ask)(question));
            self.answer = Some(Box::pin(async {
                answer.await.or(Err(InferenceError::Stalled))?
            }));
        }
        let Some(Poll::Ready(output)) = self.answer.as_mut().map(|answer| answer.as_mut().poll(cx))
        else {
            return Ok(false);
        };
        self.answer = None;
        self.engine.answer(now, &output?)?;
        Ok(true)
    }

    fn read_link(&mut self, now: Duration, cx: &mut Context<'_>) -> Result<bool, LinkError> {
        let (mut frames, mut real_bytes) = (0, 0);
        let arrival = self.wire.receive(cx, |header, payload| {
            frames += 1;
            real_bytes += payload.len();
            self.engine.receive(now, header, payload)
        })?;
        TOTALS.count_frames(frames, real_bytes);
        if let Some(share) = self.share() {
            share.count_received(frames);
        }
        if real_bytes > 0 {
            self.half_open.cancel();
        }
        match arrival {
            Arrival::Nothing => return Ok(false),
            Arrival::Bytes => {}
            Arrival::End if self.engine.peer_closed() && self.close_sent => self.link_ended = true,
            Arrival::End => return Err(LinkError::Cut),
        }
        Ok(true)
    }

    fn write_tor(&mut self, cx: &mut Context<'_>) -> bool {
        let waiting = self.engine.for_tor();
        if waiting.is_empty() {
            let finished = self.engine.peer_finished() && !self.tor_shut;
            if finished {
                let _ = Pin::new(&mut self.tor).poll_shutdown(cx);
                self.tor_shut = true;
            }
            return finished;
        }
        let written = match self.tor_broken {
            true => Poll::Ready(Ok(waiting.len())),
            false => Pin::new(&mut self.tor).poll_write(cx, waiting),
        };
        match written {
            Poll::Pending => return false,
            Poll::Ready(Ok(len)) => self.engine.delivered(len),
            Poll::Ready(Err(_)) => self.tor_broke(),
        }
        true
    }

    fn read_tor(&mut self, cx: &mut Context<'_>) -> bool {
        let room = self.engine.room();
        if room == 0 {
            return false;
        }
        wire::with_read_buffer(|buffer| {
            let room = room.min(buffer.len());
            match wire::read(&mut self.tor, &mut buffer[..room], cx) {
                Ok(None) => return false,
                Ok(Some(0)) => self.engine.finish(),
                Ok(Some(len)) => self.engine.push(&buffer[..len]),
                Err(_) => {
                    self.tor_broke();
                    self.engine.finish();
                }
            }
            true
        })
    }

    /// The episode plays out: a FIN now would mark the moment when the real traffic ended.
    fn tor_broke(&mut self) {
        tracing::debug!("tor's side of a link broke; the link ends with its episode");
        self.tor_broken = true;
    }

    fn check_timeouts(&mut self, cx: &mut Context<'_>) -> Result<(), LinkError> {
        if self.wire.is_full() && !self.link_ended && self.stall.has_run_out(cx) {
            return Err(LinkError::Stalled);
        }
        let unanswered = self.close_sent && !self.engine.peer_closed();
        if unanswered && self.half_open.has_run_out(cx)
            || self.tor_broken && self.play_out.has_run_out(cx)
        {
            return Err(LinkError::Abandoned);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests;
