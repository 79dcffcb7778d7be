//! A relay that gives one connection a rate and a delay.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpStream};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use socket2::{Domain, Socket, Type};

use crate::harness::{accept, address_of};

/// A link's rate in each direction, and its round trip.
#[derive(Clone, Copy)]
pub struct Path {
    pub mbit: f64,
    pub round_trip_ms: u64,
    /// The bottleneck's own queue. The kernel holds up to 64 KiB more, which the sender cannot see.
    pub queue_ms: u64,
}

pub struct Shaper {
    pub address: SocketAddr,
    /// Up and down.
    bytes: Arc<[AtomicUsize; 2]>,
}

impl Shaper {
    pub fn start(path: Path, target: SocketAddr) -> Self {
        let listener = narrow_socket();
        listener
            .bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into())
            .unwrap();
        listener.listen(1).unwrap();
        let listener = listener.into();
        let shaper = Self {
            address: address_of(&listener),
            bytes: Arc::default(),
        };
        let bytes = Arc::clone(&shaper.bytes);
        thread::spawn(move || {
            let (near, far) = (accept(&listener), narrow_socket());
            near.set_read_timeout(None).unwrap();
            far.connect(&target.into()).unwrap();
            far.set_tcp_nodelay(true).unwrap();
            let far = far.into();
            thread::scope(|scope| {
                scope.spawn(|| shape(&near, &far, path, &bytes[0]));
                shape(&far, &near, path, &bytes[1]);
            });
        });
        shaper
    }

    /// Bytes so far, in both directions.
    pub fn bytes(&self) -> usize {
        self.bytes[0].load(Ordering::Relaxed) + self.bytes_down()
    }

    pub fn bytes_down(&self) -> usize {
        self.bytes[1].load(Ordering::Relaxed)
    }

    /// Bytes in both directions, once the padding has ended.
    pub fn bytes_when_quiet(&self) -> usize {
        loop {
            let before = self.bytes();
            thread::sleep(Duration::from_secs(2));
            if self.bytes() == before {
                return before;
            }
        }
    }
}

/// Loopback's large segments and buffers would hide the bottleneck from the sender.
fn narrow_socket() -> Socket {
    let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    socket.set_tcp_mss(1448).unwrap();
    socket.set_recv_buffer_size(32 * 1024).unwrap();
    socket
}

fn shape(mut from: &TcpStream, mut to: &TcpStream, path: Path, bytes: &AtomicUsize) {
    let sleep_until = |time: Instant| thread::sleep(time.saturating_duration_since(Instant::now()));
    let bytes_per_second = path.mbit * 1e6 / 8.0;
    let (sender, in_flight) = mpsc::channel::<(Instant, Vec<u8>)>();
    thread::scope(|scope| {
        scope.spawn(move || {
            for (arrival, chunk) in in_flight {
                sleep_until(arrival);
                let _ = to.write_all(&chunk);
            }
            let _ = to.shutdown(Shutdown::Write);
        });
        let mut buffer = vec![0; ((bytes_per_second * 0.005) as usize).max(1448)];
        let mut free_at = Instant::now();
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            bytes.fetch_add(len, Ordering::Relaxed);
            free_at = free_at.max(Instant::now())
                + Duration::from_secs_f64(len as f64 / bytes_per_second);
            let arrival = free_at + Duration::from_millis(path.round_trip_ms) / 2;
            sender.send((arrival, buffer[..len].to_vec())).unwrap();
            sleep_until(free_at - Duration::from_millis(path.queue_ms));
        }
        drop(sender);
    });
}
