//! A TCP relay that stands for a stretch of network: it adds delay, and an observer may watch it.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::NonZeroU32;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use std::{io, mem};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::{sleep, sleep_until};

const READ_SIZE: usize = 64 * 1024;
/// Reads in flight in one direction. Past that the sender is held back, as by a TCP window.
const MAX_IN_FLIGHT: usize = 1024;
/// How much a wire with a rate queues before it stops reading. The sockets' buffers come on top.
const QUEUE: Duration = Duration::from_millis(100);
/// A wire with a rate delivers in pieces of about a packet, or of a millisecond if that is more.
const PACKET: usize = 1448;

/// What a [`Wire`] does to each direction.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    /// The time that it adds.
    pub delay: Duration,
    /// The most that it carries, in kbit/s.
    pub kbit: Option<NonZeroU32>,
}

impl From<Duration> for Shape {
    fn from(delay: Duration) -> Self {
        Self { delay, kbit: None }
    }
}

impl Shape {
    fn read_size(self) -> usize {
        self.kbit.map_or(READ_SIZE, |kbit| {
            (kbit.get() as usize / 8).clamp(PACKET, READ_SIZE)
        })
    }

    fn time_to_send(self, bytes: usize) -> Duration {
        self.kbit.map_or(Duration::ZERO, |kbit| {
            Duration::from_millis(8 * bytes as u64) / kbit.get()
        })
    }
}

/// Bytes that passed the observer together.
#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    /// When.
    pub time: Instant,
    /// Whether they came from the side that connected.
    pub upstream: bool,
    /// How many.
    pub bytes: usize,
}

/// An observer beside the connecting end of a [`Wire`]. It sees sizes and times, no content.
#[derive(Clone, Debug, Default)]
pub struct Tap(Arc<Mutex<Vec<Sighting>>>);

impl Tap {
    fn sightings(&self) -> MutexGuard<'_, Vec<Sighting>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// What it saw since the last call, in order.
    pub fn take(&self) -> Vec<Sighting> {
        mem::take(&mut self.sightings())
    }

    /// Waits until nothing has passed for `spell`.
    pub async fn quiet_for(&self, spell: Duration) {
        loop {
            let silence = self
                .sightings()
                .last()
                .map_or(spell, |last| last.time.elapsed());
            if silence >= spell {
                return;
            }
            sleep(spell - silence).await;
        }
    }
}

/// Forwards each connection to a target until it is dropped.
pub struct Wire {
    address: SocketAddr,
    _task: JoinSet<()>,
}

impl Wire {
    /// Listens on a free loopback port. A plain delay will do for `shape`.
    pub async fn open(
        target: SocketAddr,
        shape: impl Into<Shape>,
        tap: Option<Tap>,
    ) -> io::Result<Self> {
        let shape = shape.into();
        let (address, task) =
            serve_each(move |near| forward(near, target, shape, tap.clone())).await?;
        Ok(Self {
            address,
            _task: task,
        })
    }

    /// Where to connect in place of the target.
    pub fn address(&self) -> SocketAddr {
        self.address
    }
}

/// Handles each connection to a new loopback port, for as long as the returned set lives.
pub(super) async fn serve_each<Work>(
    handle: impl Fn(TcpStream) -> Work + Send + 'static,
) -> io::Result<(SocketAddr, JoinSet<()>)>
where
    Work: Future<Output = io::Result<()>> + Send + 'static,
{
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?;
    let mut task = JoinSet::new();
    task.spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((stream, _)) = listener.accept().await {
            connections.spawn(handle(stream));
            while connections.try_join_next().is_some() {}
        }
    });
    Ok((address, task))
}

async fn forward(
    near: TcpStream,
    target: SocketAddr,
    shape: Shape,
    tap: Option<Tap>,
) -> io::Result<()> {
    let far = TcpStream::connect(target).await?;
    near.set_nodelay(true)?;
    far.set_nodelay(true)?;
    let ((from_near, to_near), (from_far, to_far)) = (near.into_split(), far.into_split());
    let see = |upstream, bytes| {
        if let Some(tap) = &tap {
            tap.sightings().push(Sighting {
                time: Instant::now(),
                upstream,
                bytes,
            });
        }
    };
    tokio::try_join!(
        carry(from_near, to_far, shape, |bytes| see(true, bytes), |_| ()),
        carry(from_far, to_near, shape, |_| (), |bytes| see(false, bytes)),
    )?;
    Ok(())
}

async fn carry(
    mut from: OwnedReadHalf,
    mut to: OwnedWriteHalf,
    shape: Shape,
    entering: impl Fn(usize),
    leaving: impl Fn(usize),
) -> io::Result<()> {
    let (sender, mut in_flight) = mpsc::channel(MAX_IN_FLIGHT);
    let read = async move {
        let mut buffer = vec![0; shape.read_size()];
        let mut busy_until = Instant::now();
        // After a reset too, what is in flight still arrives.
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            entering(count);
            busy_until = busy_until.max(Instant::now()) + shape.time_to_send(count);
            sender
                .send((busy_until + shape.delay, buffer[..count].to_vec()))
                .await
                .map_err(io::Error::other)?;
            if busy_until > Instant::now() + QUEUE {
                sleep_until((busy_until - QUEUE).into()).await;
            }
        }
        Ok(())
    };
    let write = async move {
        while let Some((due, bytes)) = in_flight.recv().await {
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
