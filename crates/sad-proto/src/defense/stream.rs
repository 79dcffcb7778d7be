//! Tor's two byte streams across the link: queues, credit and closing.
//!
//! Each end always reads the link, and bounds what it holds for tor by credit. Left to TCP's
//! window, a slow tor would stall real frames only, and an observer would see which they are.

use bytes::{Buf, BytesMut};

use super::{Control, Header, MAX_PAYLOAD, Violation};

/// Bytes that an end may send before the other has handed them to tor: 50 Mbit/s for 350 ms.
pub const WINDOW: usize = 4096 * MAX_PAYLOAD;

/// Where frames go: a header and the payload, which is empty in a dummy.
pub trait Sink: FnMut(Header, &[u8]) {}
impl<F: FnMut(Header, &[u8])> Sink for F {}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    Open,
    Wanted,
    Sent,
}

pub struct Stream {
    from_tor: BytesMut,
    for_tor: BytesMut,
    queue_limit: usize,
    /// Bytes that we may still send.
    credit: usize,
    /// Bytes handed to tor that the peer has not been credited for.
    owed: usize,
    withholds_credit: bool,
    received: u32,
    sent: u32,
    closing: Closing,
    peer_closed: bool,
}

impl Stream {
    pub fn new(queue_frames: usize) -> Self {
        Self {
            from_tor: BytesMut::new(),
            for_tor: BytesMut::new(),
            queue_limit: queue_frames * MAX_PAYLOAD,
            credit: WINDOW,
            owed: 0,
            withholds_credit: false,
            received: 0,
            sent: 0,
            closing: Closing::Open,
            peer_closed: false,
        }
    }

    pub fn room(&self) -> usize {
        match self.closing {
            Closing::Open => self.queue_limit.saturating_sub(self.from_tor.len()),
            _ => 0,
        }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.from_tor.extend_from_slice(bytes);
    }

    pub fn finish(&mut self) {
        if self.closing == Closing::Open {
            self.closing = Closing::Wanted;
        }
    }

    /// Real frames that could go now.
    pub fn waiting(&self) -> usize {
        self.from_tor.len().min(self.credit).div_ceil(MAX_PAYLOAD)
    }

    /// Whether a close or overdue credit needs a frame even if no data does.
    pub fn has_news(&self) -> bool {
        let credit_due = self.owed >= WINDOW / 2 && !self.withholds_credit && !self.peer_closed;
        credit_due || (self.closing == Closing::Wanted && self.from_tor.is_empty())
    }

    pub fn withhold_credit(&mut self, withhold: bool) {
        self.withholds_credit = withhold;
    }

    /// Sends a frame with data if any may go, else a dummy. True if it was real.
    pub fn send(&mut self, control: Control, sink: &mut impl Sink) -> bool {
        let len = self.from_tor.len().min(self.credit).min(MAX_PAYLOAD);
        self.send_bytes(len, control, sink);
        len > 0
    }

    pub fn send_dummy(&mut self, control: Control, sink: &mut impl Sink) {
        self.send_bytes(0, control, sink);
    }

    fn send_bytes(&mut self, len: usize, control: Control, sink: &mut impl Sink) {
        let close = self.closing == Closing::Wanted && len == self.from_tor.len();
        if close {
            self.closing = Closing::Sent;
        }
        let credit = if self.withholds_credit { 0 } else { self.owed };
        self.owed -= credit;
        let header = Header {
            close,
            credit: credit as u32,
            received: self.received,
            control,
        };
        sink(header, &self.from_tor[..len]);
        self.from_tor.advance(len);
        self.credit -= len;
        self.sent = self.sent.wrapping_add(1);
    }

    /// Frames sent so far, modulo 2³².
    pub fn sent(&self) -> u32 {
        self.sent
    }

    pub fn receive(&mut self, header: Header, payload: &[u8]) -> Result<(), Violation> {
        if self.peer_closed && !payload.is_empty() {
            return Err(Violation::DataAfterClose);
        }
        let credit = self.credit.saturating_add(header.credit as usize);
        if credit > WINDOW || self.for_tor.len() + self.owed + payload.len() > WINDOW {
            return Err(Violation::FlowControl);
        }
        self.credit = credit;
        self.for_tor.extend_from_slice(payload);
        self.peer_closed |= header.close;
        self.received = self.received.wrapping_add(1);
        Ok(())
    }

    pub fn for_tor(&self) -> &[u8] {
        &self.for_tor
    }

    pub fn delivered(&mut self, len: usize) {
        self.for_tor.advance(len);
        self.owed += len;
    }

    /// Gives back the memory of empty queues.
    pub fn shrink(&mut self) {
        for queue in [&mut self.from_tor, &mut self.for_tor] {
            if queue.is_empty() {
                *queue = BytesMut::new();
            }
        }
    }

    pub fn peer_closed(&self) -> bool {
        self.peer_closed
    }

    pub fn close_sent(&self) -> bool {
        self.closing == Closing::Sent
    }
}
