//! macOS lets sleeps and timeouts run late so that wake-ups coincide, most of all in the background.
//! It spares a kqueue timer that is marked critical, so one of those ends each wait.
#![allow(unsafe_code, reason = "mio has no timers")]

use std::os::fd::AsRawFd;
use std::sync::Arc;
use std::time::Duration;
use std::{io, ptr};

use mio::{Events, Poll};

use super::BELL;

pub struct Waits {
    /// Holds no socket, so only its timer ends a sleep.
    naps: Poll,
    events: Events,
}

impl Waits {
    pub fn new(_: &Arc<mio::Waker>) -> io::Result<Self> {
        Ok(Self {
            naps: Poll::new()?,
            events: Events::with_capacity(1),
        })
    }

    /// Replaces the time at which `poll` gets an event for [`BELL`].
    pub fn end_after(&self, poll: &Poll, timeout: Duration) {
        let timer = libc::kevent {
            ident: 0,
            filter: libc::EVFILT_TIMER,
            flags: libc::EV_ADD | libc::EV_ONESHOT,
            fflags: libc::NOTE_NSECONDS | libc::NOTE_CRITICAL,
            data: timeout.as_nanos().try_into().unwrap_or(isize::MAX),
            udata: ptr::without_provenance_mut(BELL.0),
        };
        // SAFETY: the queue is open, one change is read from `timer`, and no event is asked for.
        unsafe { libc::kevent(poll.as_raw_fd(), &timer, 1, ptr::null_mut(), 0, ptr::null()) };
    }

    /// A signal may cut it short.
    pub fn sleep(&mut self, nap: Duration) {
        self.end_after(&self.naps, nap);
        let _ = self.naps.poll(&mut self.events, Some(nap));
    }
}
