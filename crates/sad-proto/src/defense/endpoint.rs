//! An engine, and the bytes that it counts.

use std::time::Duration;

use bytes::{Buf, BytesMut};

use super::engine::Engine;
use super::header::Header;
use super::violation::Violation;

/// Turns tor's stream into frames and frames into tor's stream.
pub struct Endpoint {
    /// For all that involves no bytes. Those go through the methods here.
    pub engine: Engine,
    from_tor: BytesMut,
    for_tor: BytesMut,
}

impl Endpoint {
    /// An end with nothing queued.
    pub fn new(engine: Engine) -> Self {
        Self {
            engine,
            from_tor: BytesMut::new(),
            for_tor: BytesMut::new(),
        }
    }

    /// Queues one read from tor, of at most [`Engine::room`] bytes.
    pub fn push(&mut self, bytes: &[u8]) {
        self.engine.push(bytes.len());
        self.from_tor.extend_from_slice(bytes);
    }

    /// Hands `send` each record that is due.
    pub fn transmit(
        &mut self,
        now: Duration,
        mut send: impl FnMut(Header, &[u8]),
    ) -> Result<(), Violation> {
        self.engine.transmit(now, |header, len| {
            send(header, &self.from_tor[..len]);
            self.from_tor.advance(len);
        })
    }

    /// Takes a record from the link.
    pub fn receive(
        &mut self,
        now: Duration,
        header: Header,
        payload: &[u8],
    ) -> Result<(), Violation> {
        self.engine.receive(now, header, payload.len())?;
        self.for_tor.extend_from_slice(payload);
        Ok(())
    }

    /// Bytes that wait for tor.
    pub fn for_tor(&self) -> &[u8] {
        &self.for_tor
    }

    /// Tor took the first `len` bytes of [`for_tor`](Self::for_tor).
    pub fn delivered(&mut self, len: usize) {
        self.engine.delivered(len);
        self.for_tor.advance(len);
    }

    /// Frees empty buffers, unless the cost of that could shift a tick.
    pub fn shrink(&mut self) {
        for queue in [&mut self.from_tor, &mut self.for_tor] {
            if queue.is_empty() && !self.engine.awaits_timer() {
                *queue = BytesMut::new();
            }
        }
    }
}
