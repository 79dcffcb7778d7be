//! The best observer there can be: it has the kernel's time of each write, with no network between.

use std::io::Write;
use std::mem::MaybeUninit;
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::thread::{self, JoinHandle};
use std::time::SystemTime;

use socket2::{MaybeUninitSlice, MsgHdrMut, SockRef, Socket};

use crate::harness::{accept, address_of, connect, loopback};

/// When a read's last bytes were sent, and how many bytes it had.
pub type StampedRead = (f64, usize);

/// Seconds on the clock that sightings use.
pub fn now() -> f64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs_f64()
}

/// Relays one connection, and returns what went up and what went down.
pub fn start(bridge: SocketAddr) -> (SocketAddr, JoinHandle<[Vec<StampedRead>; 2]>) {
    let listener = loopback();
    let address = address_of(&listener);
    let relay = thread::spawn(move || {
        let (near, far) = (accept(&listener), connect(bridge));
        thread::scope(|scope| {
            let up = scope.spawn(|| watch(&near, &far));
            let down = watch(&far, &near);
            [up.join().unwrap(), down]
        })
    });
    (address, relay)
}

fn watch(from: &TcpStream, mut to: &TcpStream) -> Vec<StampedRead> {
    let mut sightings = Vec::new();
    read_stamped(SockRef::from(from), |time, bytes| {
        sightings.push((time, bytes.len()));
        let _ = to.write_all(bytes);
    });
    let _ = to.shutdown(Shutdown::Write);
    sightings
}

#[allow(unsafe_code, reason = "for the options that socket2 lacks")]
pub fn set_option(socket: &Socket, name: libc::c_int, value: libc::c_int) {
    // SAFETY: the value is an int, which outlives the call.
    let status = unsafe {
        let value = (&raw const value).cast();
        libc::setsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, value, 4)
    };
    assert_eq!(status, 0);
}

/// Hands over each read with the kernel's time, until the socket ends or fails.
#[allow(
    unsafe_code,
    reason = "neither std nor socket2 reads receive timestamps"
)]
pub fn read_stamped(from: SockRef, mut take: impl FnMut(f64, &[u8])) {
    set_option(&from, libc::SO_TIMESTAMPNS, 1);
    let (mut data, mut control) = ([MaybeUninit::new(0); 65536], [MaybeUninit::new(0); 64]);
    loop {
        let mut buffers = [MaybeUninitSlice::new(&mut data)];
        let mut message = MsgHdrMut::new()
            .with_buffers(&mut buffers)
            .with_control(&mut control);
        let Ok(len @ 1..) = from.recvmsg(&mut message, 0) else {
            return;
        };
        // SAFETY: both buffers began as zeros, and the one control message asked for is a header
        // and a timespec, which fit in `control`.
        let (bytes, time) = unsafe {
            let time = control
                .as_ptr()
                .add(libc::CMSG_LEN(0) as usize)
                .cast::<libc::timespec>();
            (data[..len].assume_init_ref(), time.read_unaligned())
        };
        take(time.tv_sec as f64 + time.tv_nsec as f64 / 1e9, bytes);
    }
}
