//! Windows ends a wait for sockets only at its clock's next beat, up to 16 ms late. So a thread
//! waits on a high-resolution timer, and then rings the worker's bell.
//!
//! `timeBeginPeriod` would quicken that beat even while links are idle, and Windows 11 may ignore it.
#![allow(unsafe_code, reason = "std keeps its waitable timer to itself")]

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::time::Duration;
use std::{io, thread};

use windows_sys::Win32::Foundation::WAIT_OBJECT_0;
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CreateWaitableTimerExW, INFINITE, SetWaitableTimer,
    TIMER_ALL_ACCESS, WaitForSingleObject,
};

pub struct Waits(Arc<WaitableTimer>);

impl Waits {
    pub fn new(bell: &Arc<mio::Waker>) -> io::Result<Self> {
        let waits = Self(Arc::new(WaitableTimer::new()?));
        let (timer, bell) = (Arc::clone(&waits.0), Arc::clone(bell));
        thread::Builder::new().name("timer".into()).spawn(move || {
            while timer.wait() {
                let _ = bell.wake();
            }
        })?;
        Ok(waits)
    }

    /// Replaces the time at which the bell rings.
    pub fn end_after(&self, _: &mio::Poll, timeout: Duration) {
        self.0.set(timeout);
    }

    /// std sleeps on such a timer too.
    pub fn sleep(&mut self, nap: Duration) {
        thread::sleep(nap);
    }
}

impl Drop for Waits {
    fn drop(&mut self) {
        self.0.is_stopped.store(true, SeqCst);
        self.0.set(Duration::ZERO);
    }
}

struct WaitableTimer {
    handle: OwnedHandle,
    is_stopped: AtomicBool,
}

impl WaitableTimer {
    fn new() -> io::Result<Self> {
        let flags = CREATE_WAITABLE_TIMER_HIGH_RESOLUTION;
        // SAFETY: both pointers may be null, and the result is null or a handle of our own.
        let handle = unsafe {
            let raw = CreateWaitableTimerExW(null(), null(), flags, TIMER_ALL_ACCESS);
            HandleOrNull::from_raw_handle(raw)
        };
        // With a coarser timer, tor's writes would shift the ticks.
        let handle = handle.try_into().map_err(|_| {
            let cause = io::Error::last_os_error();
            io::Error::other(format!(
                "no high-resolution timer, which needs Windows 10 version 1803 or later: {cause}"
            ))
        })?;
        let is_stopped = AtomicBool::new(false);
        Ok(Self { handle, is_stopped })
    }

    fn set(&self, after: Duration) {
        // Negative means from now, in units of 100 ns.
        let due = -i64::try_from(after.as_nanos() / 100).unwrap_or(i64::MAX);
        // SAFETY: the handle is open, `due` outlives the call, and there is no callback.
        unsafe { SetWaitableTimer(self.handle.as_raw_handle(), &due, 0, None, null(), 0) };
    }

    /// False once it is stopped.
    fn wait(&self) -> bool {
        // SAFETY: the handle is open for as long as `self` lives.
        let outcome = unsafe { WaitForSingleObject(self.handle.as_raw_handle(), INFINITE) };
        outcome == WAIT_OBJECT_0 && !self.is_stopped.load(SeqCst)
    }
}
