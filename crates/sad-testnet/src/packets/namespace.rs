//! A network namespace that holds loopback, and nothing that leads out.

use std::io;
use std::process::Command;
use std::sync::atomic::{AtomicU16, Ordering::Relaxed};
use std::{env, panic, thread};

use super::linux;

/// Proof of being in such a namespace. The threads and programs that start there stay there.
pub struct Namespace {
    devices: AtomicU16,
}

impl Namespace {
    /// Runs `work` on a thread in a new one. An error means that this machine allows none.
    pub fn run<T: Send>(work: impl FnOnce(&Self) -> T + Send) -> io::Result<T> {
        let inside = || {
            linux::leave_network()?;
            ip("link set lo up")?;
            linux::create_tun("probe")?;
            let devices = AtomicU16::new(0);
            Ok(work(&Self { devices }))
        };
        thread::scope(|scope| scope.spawn(inside).join())
            .unwrap_or_else(|p| panic::resume_unwind(p))
    }

    pub(super) fn next_device(&self) -> u16 {
        self.devices.fetch_add(1, Relaxed) + 1
    }
}

pub(super) fn ip(arguments: &str) -> io::Result<()> {
    let search = format!("{}:/usr/sbin:/sbin", env::var("PATH").unwrap_or_default());
    let mut ip = Command::new("ip");
    let output = ip.env("PATH", search).args(arguments.split(' ')).output()?;
    match output.status.success() {
        true => Ok(()),
        false => Err(io::Error::other(format!(
            "ip {arguments}: {}",
            String::from_utf8_lossy(&output.stderr).trim()
        ))),
    }
}
