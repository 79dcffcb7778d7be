//! A TCP forwarder that stands for a stretch of network, with a delay, a rate and a queue.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use socket2::SockRef;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::sleep_until;

use super::loopback::serve_on;
use super::tap::Tap;

const READ_SIZE: usize = 64 * 1024;
/// The most that is in flight in one direction. Then the sender is held back, as by a TCP window.
const MAX_WINDOW: usize = 64 << 20;
/// A link with a rate delivers in pieces of about a packet, or of a millisecond if that is more.
const PACKET: usize = 1448;
/// The receive buffer in front of a link with a rate. Linux doubles it.
const NARROW_BUFFER: u32 = 32 * 1024;

/// What a [`Shaper`] does to each direction.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The time that it adds.
    pub delay: Duration,
    /// The most that it carries, in kbit/s.
    pub kbit: Option<NonZeroU32>,
    /// The queue in front of that rate. The kernel holds up to 64 KiB more, unseen by the sender.
    pub queue: Duration,
}

impl Default for Shape {
    fn default() -> Self {
        Self {
            delay: Duration::ZERO,
            kbit: None,
            queue: Duration::from_millis(100),
        }
    }
}

impl From<Duration> for Shape {
    fn from(delay: Duration) -> Self {
        Self {
            delay,
            ..Self::default()
        }
    }
}

impl Shape {
    /// How far a sender gets ahead of the rate: the queue, and what the kernel holds in front of it.
    pub fn whole_queue(self) -> Duration {
        self.queue + self.time_to_send(2 * NARROW_BUFFER as usize)
    }

    fn bytes_in(self, time: Duration) -> usize {
        self.kbit.map_or(usize::MAX, |kbit| {
            (time.as_secs_f64() * f64::from(kbit.get()) * 125.0) as usize
        })
    }

    fn read_size(self) -> usize {
        self.bytes_in(Duration::from_millis(1))
            .clamp(PACKET, READ_SIZE)
    }

    /// So wide that only a receiver that has stopped reading fills it.
    fn window(self) -> usize {
        self.bytes_in(self.queue + self.delay + Duration::from_secs(1))
            .clamp(READ_SIZE, MAX_WINDOW)
    }

    fn time_to_send(self, bytes: usize) -> Duration {
        self.kbit.map_or(Duration::ZERO, |kbit| {
            Duration::from_millis(8 * bytes as u64) / kbit.get()
        })
    }

    fn socket_for(self, address: SocketAddr) -> io::Result<TcpSocket> {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4()?,
            SocketAddr::V6(_) => TcpSocket::new_v6()?,
        };
        // Loopback's large segments and buffers would hide the bottleneck from the sender.
        if self.kbit.is_some() {
            SockRef::from(&socket).set_tcp_mss(PACKET as u32)?;
            socket.set_recv_buffer_size(NARROW_BUFFER)?;
        }
        Ok(socket)
    }
}

/// Forwards each connection to a target until it is dropped. Each connection has the whole rate.
///
/// It has a thread of its own, so it serves blocking code and keeps time beside a busy runtime.
pub struct Shaper {
    address: SocketAddr,
    forwarder: Arc<Forwarder>,
    _stop: oneshot::Sender<()>,
}

/// What a shaper's connections share.
struct Forwarder {
    target: SocketAddr,
    shape: Shape,
    tap: Option<Tap>,
    bytes_up: AtomicUsize,
    bytes_down: AtomicUsize,
}

impl Shaper {
    /// Listens on a free loopback port. A plain delay will do for `shape`.
    pub fn open(target: SocketAddr, shape: impl Into<Shape>, tap: Option<Tap>) -> io::Result<Self> {
        let forwarder = Arc::new(Forwarder {
            target,
            shape: shape.into(),
            tap,
            bytes_up: AtomicUsize::new(0),
            bytes_down: AtomicUsize::new(0),
        });
        let (opened, on_open) = std::sync::mpsc::channel();
        let (stop, on_stop) = oneshot::channel();
        let shared = Arc::clone(&forwarder);
        thread::Builder::new()
            .name("shaper".into())
            .spawn(move || {
                if let Err(error) = shared.serve(|address| _ = opened.send(Ok(address)), on_stop) {
                    let _ = opened.send(Err(error));
                }
            })?;
        Ok(Self {
            address: on_open.recv().map_err(io::Error::other)??,
            forwarder,
            _stop: stop,
        })
    }

    /// Where to connect in place of the target.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// Bytes taken so far from the sides that connected.
    pub fn bytes_up(&self) -> usize {
        self.forwarder.bytes_up.load(Relaxed)
    }

    /// Bytes taken so far from the target.
    pub fn bytes_down(&self) -> usize {
        self.forwarder.bytes_down.load(Relaxed)
    }

    /// Bytes taken so far in both directions.
    pub fn bytes(&self) -> usize {
        self.bytes_up() + self.bytes_down()
    }

    /// Blocks until a whole `spell` has brought nothing, and gives the bytes in both directions.
    pub fn bytes_when_quiet(&self, spell: Duration) -> usize {
        loop {
            let before = self.bytes();
            thread::sleep(spell);
            if self.bytes() == before {
                return before;
            }
        }
    }
}

impl Forwarder {
    fn serve(
        self: Arc<Self>,
        opened: impl FnOnce(SocketAddr),
        stop: oneshot::Receiver<()>,
    ) -> io::Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        runtime.block_on(async {
            let any_port = (Ipv4Addr::LOCALHOST, 0).into();
            let socket = self.shape.socket_for(any_port)?;
            socket.bind(any_port)?;
            let forward = move |near| Arc::clone(&self).forward(near);
            let (address, _serving) = serve_on(socket.listen(1024)?, forward)?;
            opened(address);
            let _ = stop.await;
            Ok(())
        })
    }

    async fn forward(self: Arc<Self>, near: TcpStream) -> io::Result<()> {
        let far = self.shape.socket_for(self.target)?;
        let far = far.connect(self.target).await?;
        near.set_nodelay(true)?;
        far.set_nodelay(true)?;
        let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
        let see = |upstream, bytes| {
            if let Some(tap) = &self.tap {
                tap.see(upstream, bytes);
            }
        };
        let entering_up = |bytes| {
            self.bytes_up.fetch_add(bytes, Relaxed);
            see(true, bytes);
        };
        let entering_down = |bytes| _ = self.bytes_down.fetch_add(bytes, Relaxed);
        let leaving_down = |bytes| see(false, bytes);
        tokio::try_join!(
            carry(from_near, to_far, self.shape, entering_up, |_| ()),
            carry(from_far, to_near, self.shape, entering_down, leaving_down),
        )?;
        Ok(())
    }
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    shape: Shape,
    entering: impl Fn(usize),
    leaving: impl Fn(usize),
) -> io::Result<()> {
    let window = &Semaphore::new(shape.window());
    let (sender, mut in_flight) = mpsc::unbounded_channel();
    let read = async move {
        let mut buffer = vec![0; shape.read_size()];
        let mut busy_until = Instant::now();
        // After a reset too, what is in flight still arrives.
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            entering(count);
            let room = window.acquire_many(count as u32).await;
            busy_until = busy_until.max(Instant::now()) + shape.time_to_send(count);
            let piece = (busy_until + shape.delay, buffer[..count].to_vec(), room);
            if sender.send(piece).is_err() {
                break;
            }
            if busy_until > Instant::now() + shape.queue {
                sleep_until((busy_until - shape.queue).into()).await;
            }
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, bytes, _room)) = in_flight.recv().await {
            if due > Instant::now() {
                sleep_until(due.into()).await;
            }
            leaving(bytes.len());
            to.write_all(&bytes).await?;
        }
        to.shutdown().await
    };
    tokio::try_join!(read, write).map(|_| ())
}

#[cfg(test)]
mod tests {
    use std::io::{Read, Write};
    use std::net::{Shutdown, TcpListener, TcpStream};

    use super::*;

    fn shaped(shape: Shape) -> io::Result<(Shaper, TcpStream, TcpStream)> {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let shaper = Shaper::open(server.local_addr()?, shape, None)?;
        let near = TcpStream::connect(shaper.address())?;
        Ok((shaper, near, server.accept()?.0))
    }

    #[test]
    fn bytes_are_counted_and_arrive_no_sooner_than_the_shape_allows() -> io::Result<()> {
        let (shaper, mut near, mut far) = shaped(Shape {
            kbit: NonZeroU32::new(800),
            ..Duration::from_millis(100).into()
        })?;
        let start = Instant::now();
        near.write_all(&[1; 100])?;
        far.read_exact(&mut [0; 100])?;
        far.write_all(&[2; 20_000])?;
        far.shutdown(Shutdown::Write)?;
        let mut received = Vec::new();
        near.read_to_end(&mut received)?;
        assert_eq!(received, [2; 20_000]);
        assert!(start.elapsed() >= Duration::from_millis(400));
        assert_eq!((shaper.bytes_up(), shaper.bytes_down()), (100, 20_000));
        drop(shaper);
        assert_eq!(far.read(&mut [0])?, 0);
        Ok(())
    }

    #[test]
    fn the_queue_sets_how_far_a_sender_gets_ahead() -> io::Result<()> {
        let taken = |queue, enough| {
            let (shaper, mut near, _far) = shaped(Shape {
                kbit: NonZeroU32::new(8),
                queue,
                ..Shape::default()
            })?;
            near.write_all(&[0; 30_000])?;
            while shaper.bytes() < enough {
                thread::sleep(Duration::from_millis(10));
            }
            io::Result::Ok(shaper.bytes_when_quiet(Duration::from_millis(100)))
        };
        // At 1,000 bytes a second.
        assert!(taken(Duration::ZERO, 1)? < 15_000);
        let start = Instant::now();
        assert_eq!(taken(Duration::from_secs(60), 30_000)?, 30_000);
        assert!(start.elapsed() < Duration::from_secs(15));
        Ok(())
    }
}
