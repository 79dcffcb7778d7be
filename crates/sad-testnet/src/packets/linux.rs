//! The system calls behind a packet path.
#![allow(unsafe_code, reason = "std has none of the three")]

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

/// Moves this thread to a new network namespace.
pub fn leave_network() -> io::Result<()> {
    // SAFETY: it takes no pointer, and changes only where new sockets are made.
    check(unsafe { libc::unshare(libc::CLONE_NEWNET) })
}

/// A tun device of bare IP packets, which lasts as long as the file. Reading never blocks.
pub fn create_tun(name: &str) -> io::Result<File> {
    let mut options = File::options();
    options
        .read(true)
        .write(true)
        .custom_flags(libc::O_NONBLOCK);
    let device = options.open("/dev/net/tun")?;
    let mut request = libc::ifreq {
        ifr_name: [0; libc::IFNAMSIZ],
        ifr_ifru: libc::__c_anonymous_ifr_ifru {
            ifru_flags: (libc::IFF_TUN | libc::IFF_NO_PI) as libc::c_short,
        },
    };
    for (place, letter) in request.ifr_name.iter_mut().zip(name.bytes()) {
        *place = letter as libc::c_char;
    }
    // SAFETY: TUNSETIFF reads and writes one `ifreq`, which outlives the call.
    check(unsafe { libc::ioctl(device.as_raw_fd(), libc::TUNSETIFF, &raw mut request) })?;
    Ok(device)
}

/// Returns when there is something to read, or after `limit`, which is not rounded.
pub fn await_input(file: &File, limit: Duration) -> io::Result<()> {
    let mut wanted = libc::pollfd {
        fd: file.as_raw_fd(),
        events: libc::POLLIN,
        revents: 0,
    };
    let limit = libc::timespec {
        tv_sec: limit.as_secs() as _,
        tv_nsec: limit.subsec_nanos().into(),
    };
    // SAFETY: both structures outlive the call, and the signal mask may be null.
    check(unsafe { libc::ppoll(&raw mut wanted, 1, &raw const limit, std::ptr::null()) })
}

fn check(status: libc::c_int) -> io::Result<()> {
    match status {
        -1 => Err(io::Error::last_os_error()),
        _ => Ok(()),
    }
}
