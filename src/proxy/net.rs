//! Sockets and their options.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, UdpSocket};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

use crate::pt::env::Outbound;
use sad_proto::link::{HandshakeError, Unsealer};

/// About the most that the kernel holds in each direction of a socket to tor.
pub const TOR_BUFFER: usize = 256 * 1024;
const BACKLOG: u32 = 1024;
/// The pause after a failed accept, which would fail again at once without descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// A link this silent is probed, so that a peer that vanished is noticed.
const KEEPALIVE: Duration = Duration::from_secs(300);
/// What is dropped of a stranger's flood at a time, and the pause after it.
const DISCARD: (usize, Duration) = (64 * 1024, Duration::from_millis(10));

/// Opens a listener. The IPv6 wildcard takes IPv4 too.
pub fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = socket_for(address)?;
    // On Windows this option would let another program take the port.
    #[cfg(unix)]
    socket.set_reuseaddr(true)?;
    if address.is_ipv6() {
        SockRef::from(&socket).set_only_v6(false)?;
    }
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Whether nobody on the internet can reach this address.
pub fn is_private(ip: IpAddr) -> bool {
    match ip.to_canonical() {
        IpAddr::V4(ip) => {
            let carrier_nat = matches!(ip.octets(), [100, 64..128, ..]);
            ip.is_private() || ip.is_link_local() || ip.is_loopback() || carrier_nat
        }
        IpAddr::V6(ip) => ip.is_unique_local() || ip.is_unicast_link_local() || ip.is_loopback(),
    }
}

/// This machine's address on its route to the internet. Asking the kernel for it sends nothing.
pub fn own_address() -> io::Result<IpAddr> {
    let socket = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
    socket.connect((Ipv4Addr::new(192, 0, 2, 1), 9))?;
    Ok(socket.local_addr()?.ip())
}

pub async fn accept(listener: &TcpListener) -> (TcpStream, SocketAddr) {
    loop {
        match listener.accept().await {
            Ok(connection) => return connection,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
            Err(error) => {
                tracing::warn!(
                    "cannot accept a connection: {error}; raise tor's limit on open files"
                );
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

pub async fn connect(target: SocketAddr, outbound: Outbound) -> io::Result<TcpStream> {
    let socket = socket_for(target)?;
    if let Some(source) = source_for(target.ip(), outbound) {
        socket.bind((source, 0).into())?;
    }
    let stream = socket.connect(target).await?;
    stream.set_nodelay(true)?;
    Ok(stream)
}

fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    match address {
        SocketAddr::V4(_) => TcpSocket::new_v4(),
        SocketAddr::V6(_) => TcpSocket::new_v6(),
    }
}

fn source_for(target: IpAddr, outbound: Outbound) -> Option<IpAddr> {
    match target {
        _ if target.to_canonical().is_loopback() => None,
        IpAddr::V4(_) => outbound.v4.map(Into::into),
        IpAddr::V6(_) => outbound.v6.map(Into::into),
    }
}

/// Makes each write leave at once, and keeps padding from piling up in the kernel.
pub fn tune_link(link: &TcpStream) -> io::Result<()> {
    link.set_nodelay(true)?;
    let socket = SockRef::from(link);
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    // Sandboxes that emulate Linux may lack this. The engine also watches acknowledgements.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _ = socket.set_tcp_notsent_lowat(8 * 1024);
    #[cfg(target_os = "linux")]
    super::loss::retry_soon(&socket);
    Ok(())
}

/// Bounds what the kernel holds for a stream that stalls, which it would let grow to megabytes.
pub fn tune_tor(tor: &TcpStream) {
    let socket = SockRef::from(tor);
    // Linux doubles it.
    let _ = socket.set_recv_buffer_size(TOR_BUFFER / 2);
    #[cfg(any(target_os = "linux", target_os = "android"))]
    let _ = socket.set_tcp_notsent_lowat(TOR_BUFFER as u32 / 2);
    // Where BBR is the default, its timers would pace even loopback. Anyone may choose Reno.
    #[cfg(target_os = "linux")]
    if tor.peer_addr().is_ok_and(|peer| peer.ip().is_loopback()) {
        let _ = socket.set_tcp_congestion(b"reno");
    }
}

/// Keeps the kernel from storing megabytes for a link that is not read. It cannot be undone.
pub fn limit_unread(link: &mio::net::TcpStream) {
    let _ = SockRef::from(link).set_recv_buffer_size(TOR_BUFFER / 2);
}

/// One write.
pub fn send(stream: &mio::net::TcpStream, bytes: &[u8]) -> io::Result<usize> {
    // Without EOR, Linux adds up to 64 kB to an unsent segment, whatever the low-water mark.
    #[cfg(any(target_os = "linux", target_os = "android"))]
    return SockRef::from(stream).send_with_flags(bytes, libc::MSG_EOR | libc::MSG_NOSIGNAL);
    #[cfg(not(any(target_os = "linux", target_os = "android")))]
    io::Write::write(&mut { stream }, bytes)
}

/// Reads one handshake message.
pub async fn read_envelope(
    link: &mut TcpStream,
    unsealer: &mut Unsealer,
) -> io::Result<Result<Vec<u8>, HandshakeError>> {
    loop {
        link.read_exact(unsealer.wanted()).await?;
        if let Some(outcome) = unsealer.advance().transpose() {
            return Ok(outcome.map(<[u8]>::to_vec));
        }
    }
}

/// Drops what arrives until the peer closes. Closing on unread data would send a reset.
pub async fn discard(link: &TcpStream) {
    while link.readable().await.is_ok() {
        let read = link.try_read(&mut [0; DISCARD.0]);
        match read {
            Ok(1..) => tokio::time::sleep(DISCARD.1).await,
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            _ => return,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_outbound_address_follows_the_family_and_spares_loopback() {
        let outbound = Outbound {
            v4: "192.0.2.1".parse().ok(),
            v6: "2001:db8::1".parse().ok(),
        };
        let source = |target: &str| source_for(target.parse().unwrap(), outbound);
        assert_eq!(source("192.0.2.9"), "192.0.2.1".parse().ok());
        assert_eq!(source("2001:db8::9"), "2001:db8::1".parse().ok());
        assert_eq!((source("127.0.0.1"), source("::1")), (None, None));
    }
}
