//! Ports on 127.0.0.1, and serving them.

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

/// A free loopback address, below the ports that the kernel hands to outgoing connections.
pub(super) fn free_address() -> io::Result<SocketAddr> {
    const FIRST: u16 = 10_000;
    const COUNT: u16 = 16_384;
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(rand::random()));
    let mut ports = (0..COUNT).map(|_| FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT);
    ports
        .find_map(|port| std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)).ok())
        .ok_or_else(|| {
            io::Error::other("no port is free on 127.0.0.1; is the loopback interface up?")
        })?
        .local_addr()
}

/// Handles each connection to a new loopback port, for as long as the returned set lives.
pub(super) async fn serve_each<Work>(
    handle: impl Fn(TcpStream) -> Work + Send + 'static,
) -> io::Result<(SocketAddr, JoinSet<()>)>
where
    Work: Future<Output = io::Result<()>> + Send + 'static,
{
    serve_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, handle)
}

/// The same for a port that is open already.
pub(super) fn serve_on<Work>(
    listener: TcpListener,
    handle: impl Fn(TcpStream) -> Work + Send + 'static,
) -> io::Result<(SocketAddr, JoinSet<()>)>
where
    Work: Future<Output = io::Result<()>> + Send + 'static,
{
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
