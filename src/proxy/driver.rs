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
use tokio::time::{Sleep, sleep, timeout};

use super::alarm::Alarm;
use super::budget::Share;
use super::net;
use super::wire::{self, Arrival, Wire};
use crate::defense::{Engine, Question, Violation};
use crate::link::FrameError;
use crate::model::InferenceError;
use crate::status::TOTALS;

/// How long a model may take. Until then the link keeps its pace.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a link's socket may take nothing.
const STALL_TIMEOUT: Duration = Duration::from_secs(120);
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
    #[error("tor's side broke, and the peer did not close in time")]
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
    /// Runs while the link is full.
    stall: Option<Pin<Box<Sleep>>>,
    /// Runs once tor's side has broken.
    play_out: Option<Pin<Box<Sleep>>>,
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
            stall: None,
            play_out: None,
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
            self.stall = None;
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
        if let Some(Lead {
            share: Some(share), ..
        }) = &self.lead
            && frames > 0
        {
            self.engine.set_caps(share.spend(Instant::now(), frames));
        }
        Ok(answered)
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
        let written = match self.play_out {
            Some(_) => Poll::Ready(Ok(waiting.len())),
            None => Pin::new(&mut self.tor).poll_write(cx, waiting),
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
        self.play_out.get_or_insert_with(|| {
            tracing::debug!("tor's side of a link broke; the link ends with its episode");
            Box::pin(sleep(PLAY_OUT_TIMEOUT))
        });
    }

    fn check_timeouts(&mut self, cx: &mut Context<'_>) -> Result<(), LinkError> {
        if self.wire.is_full() && !self.link_ended {
            let stall = self
                .stall
                .get_or_insert_with(|| Box::pin(sleep(STALL_TIMEOUT)));
            if stall.as_mut().poll(cx).is_ready() {
                return Err(LinkError::Stalled);
            }
        }
        match self.play_out.as_mut().map(|sleep| sleep.as_mut().poll(cx)) {
            Some(Poll::Ready(())) => Err(LinkError::Abandoned),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use tokio::io::AsyncReadExt;

    use super::*;
    use crate::defense::{Caps, ModelId, PacedPlan, Plan, Policy, Profile, Rates};
    use crate::link::{FRAME_LEN, Session};
    use crate::proxy::alarm::Timer;

    async fn socket_pair() -> (TcpStream, TcpStream) {
        let listener = net::listen(([127, 0, 0, 1], 0).into()).unwrap();
        let near = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        (near, listener.accept().await.unwrap().0)
    }

    #[tokio::test]
    async fn a_hung_model_leaves_the_pace_as_it_was_and_then_closes_the_link() {
        let rates = vec![Rates {
            down: 100,
            up: 100,
            longest_ms: None,
        }];
        let policy = Policy {
            rates,
            opening: 0,
            segments_ms: vec![50],
            memory: 0,
        };
        let plan = Plan::Paced(Arc::new(PacedPlan {
            model: ModelId(0),
            policy,
        }));
        let lead = Lead {
            ask: Box::new(|_| Box::pin(std::future::pending())),
            share: None,
        };
        let timer = Timer::start().unwrap();
        let end = |engine, link, keys: [u8; 2], tor, lead| {
            let session = Session::new(&[keys[0]; 32], &[keys[1]; 32]);
            Driver::new(engine, Wire::new(link, session), tor, timer.alarm(), lead).run()
        };
        let (client_link, bridge_link) = socket_pair().await;
        let ((mut near, client_tor), (mut far, bridge_tor)) =
            (socket_pair().await, socket_pair().await);
        let client = Engine::client(Profile::default(), Caps::default());
        let bridge = Engine::bridge(plan, Caps::default(), [0; 32]);

        // Ten times what the first segment carries, so most of it needs ticks after the question.
        let data = [7; 50 * FRAME_LEN];
        far.write_all(&data).await.unwrap();
        let mut received = Vec::new();
        let (bridge, client, read) = tokio::join!(
            end(bridge, bridge_link, [1, 2], bridge_tor, Some(lead)),
            end(client, client_link, [2, 1], client_tor, None),
            near.read_to_end(&mut received),
        );
        assert!(matches!(
            bridge,
            Err(LinkError::Inference(InferenceError::Stalled))
        ));
        assert!(client.is_err() && received == data);
        assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
    }
}
