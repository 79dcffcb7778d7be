//! Tor's two byte streams across the link: queues, credit and closing.
//!
//! Each end always reads the link, and bounds what it holds for tor by credit. Left to TCP's
//! window, a slow tor would stall real frames only, and an observer would see which they are.

use std::time::Duration;

use super::header::{Control, Header, MAX_PAYLOAD};
use super::violation::Violation;

/// Bytes that an end may send before the other has handed them to tor: 50 Mbit/s for 350 ms.
pub const WINDOW: usize = 4096 * MAX_PAYLOAD;

/// Where records go: a header and the payload's length, which is 0 with dummies alone.
pub type Sink<'a> = &'a mut dyn FnMut(Header, usize);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Closing {
    Open,
    Wanted,
    Sent,
}

pub struct Stream {
    /// Bytes from tor that wait for a frame.
    queued: usize,
    /// Bytes from the peer that wait for tor.
    undelivered: usize,
    queue_limit: usize,
    /// Bytes that we may still send.
    credit: usize,
    /// Bytes handed to tor that the peer has not been credited for.
    owed: usize,
    withholds_credit: bool,
    received: u32,
    received_at: u16,
    sent: u32,
    closing: Closing,
    /// Whether our close stands for a reset.
    is_reset: bool,
    peer_closed: bool,
    peer_reset: bool,
}

impl Stream {
    pub fn new(queue_frames: usize) -> Self {
        Self {
            queued: 0,
            undelivered: 0,
            queue_limit: queue_frames * MAX_PAYLOAD,
            credit: WINDOW,
            owed: 0,
            withholds_credit: false,
            received: 0,
            received_at: 0,
            sent: 0,
            closing: Closing::Open,
            is_reset: false,
            peer_closed: false,
            peer_reset: false,
        }
    }

    pub fn room(&self) -> usize {
        match self.closing {
            Closing::Open => self.queue_limit.saturating_sub(self.queued),
            _ => 0,
        }
    }

    pub fn push(&mut self, len: usize) {
        self.queued += len;
    }

    pub fn finish(&mut self) {
        if self.closing == Closing::Open {
            self.closing = Closing::Wanted;
        }
    }

    /// Like `finish`, for a stream that was cut short.
    pub fn reset(&mut self) {
        self.is_reset |= self.closing == Closing::Open;
        self.finish();
    }

    /// Real frames that could go now.
    pub fn waiting(&self) -> usize {
        self.waiting_bytes().div_ceil(MAX_PAYLOAD)
    }

    pub fn waiting_bytes(&self) -> usize {
        self.queued.min(self.credit)
    }

    /// Whether a close or overdue credit needs a frame even if no data does.
    pub fn has_news(&self) -> bool {
        let credit_due = self.owed >= WINDOW / 2 && !self.withholds_credit && !self.peer_closed;
        credit_due || (self.closing == Closing::Wanted && self.queued == 0)
    }

    pub fn withhold_credit(&mut self, withhold: bool) {
        self.withholds_credit = withhold;
    }

    /// Sends a record with all the data that fits and may go. Returns how many frames were real.
    pub fn send(&mut self, control: Control, frames: usize, sink: Sink) -> usize {
        let len = self.waiting_bytes().min(frames * MAX_PAYLOAD);
        self.send_bytes(len, control, frames, sink);
        len.div_ceil(MAX_PAYLOAD)
    }

    pub fn send_dummy(&mut self, control: Control, sink: Sink) {
        self.send_bytes(0, control, 1, sink);
    }

    fn send_bytes(&mut self, len: usize, control: Control, frames: usize, sink: Sink) {
        let close = self.closing == Closing::Wanted && len == self.queued;
        if close {
            self.closing = Closing::Sent;
        }
        let credit = if self.withholds_credit { 0 } else { self.owed };
        self.owed -= credit;
        let header = Header {
            close,
            reset: close && self.is_reset,
            credit: credit as u32,
            received: self.received,
            received_at: self.received_at,
            control,
            more: frames as u16 - 1,
        };
        sink(header, len);
        self.queued -= len;
        self.credit -= len;
        self.sent = self.sent.wrapping_add(frames as u32);
    }

    /// Frames sent so far, modulo 2³².
    pub fn sent(&self) -> u32 {
        self.sent
    }

    pub fn receive(&mut self, now: Duration, header: Header, len: usize) -> Result<(), Violation> {
        if self.peer_closed && len > 0 {
            return Err(Violation::DataAfterClose);
        }
        let credit = self.credit.saturating_add(header.credit as usize);
        if credit > WINDOW || self.undelivered + self.owed + len > WINDOW {
            return Err(Violation::FlowControl);
        }
        self.credit = credit;
        self.undelivered += len;
        self.peer_closed |= header.close;
        self.received = self.received.wrapping_add(header.frames() as u32);
        self.received_at = now.as_millis() as u16;
        if header.reset {
            // Nobody is left to read what our tor writes.
            self.peer_reset = true;
            self.finish();
        }
        Ok(())
    }

    pub fn undelivered(&self) -> usize {
        self.undelivered
    }

    pub fn delivered(&mut self, len: usize) {
        self.undelivered -= len;
        self.owed += len;
    }

    pub fn peer_closed(&self) -> bool {
        self.peer_closed
    }

    pub fn peer_reset(&self) -> bool {
        self.peer_reset
    }

    pub fn close_sent(&self) -> bool {
        self.closing == Closing::Sent
    }
}
