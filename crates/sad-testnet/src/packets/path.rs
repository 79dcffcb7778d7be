//! A tun device that mirrors packets back to loopback, by way of a [`Line`].
//!
//! A packet from 127.0.0.1 to the path's address comes back with the two swapped, which leaves
//! its checksums right. So one kernel holds both ends of a connection.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::line::{Bottleneck, Line};
use super::linux;
use super::namespace::{Namespace, ip};

const MTU: usize = 1500;
/// 198.18.0.0/15 is set aside for benchmarks.
const NETWORK: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 0);
/// Its upper half.
const CROWD: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 0);
/// How soon an idle path notices that it was dropped.
const IDLE: Duration = Duration::from_millis(200);

/// Leads to ports on 127.0.0.1 until it is dropped. All connections share its line.
pub struct PacketPath {
    name: String,
    address: Ipv4Addr,
    route: String,
    shared: Arc<Shared>,
    thread: Option<JoinHandle<io::Result<()>>>,
}

#[derive(Default)]
struct Shared {
    bytes: AtomicUsize,
    is_down: AtomicBool,
    is_closed: AtomicBool,
}

impl PacketPath {
    /// The `seed` decides which packets are lost.
    pub fn open(namespace: &Namespace, line: Line, seed: u64) -> io::Result<Self> {
        let number = namespace.next_device();
        let address = Ipv4Addr::from_bits(NETWORK.to_bits() + u32::from(number));
        let name = format!("path{number}");
        let device = linux::create_tun(&name)?;
        fs::write(
            format!("/proc/sys/net/ipv4/conf/{name}/route_localnet"),
            "1",
        )?;
        ip(&format!("link set {name} mtu {MTU} txqueuelen 10000 up"))?;
        let cubic = if line.only_cubic {
            "lock cubic"
        } else {
            "cubic"
        };
        let route = format!("dev {name} src 127.0.0.1 congctl {cubic}");
        ip(&format!("route add {address} {route}"))?;
        let shared = Arc::<Shared>::default();
        let mirror = Arc::clone(&shared);
        Ok(Self {
            name,
            address,
            route,
            shared,
            thread: Some(thread::spawn(move || mirror.run(&device, line, seed))),
        })
    }

    /// Where a client connects, in place of this `server` on 127.0.0.1.
    pub fn to(&self, server: SocketAddr) -> SocketAddr {
        (self.address, server.port()).into()
    }

    /// 65,536 more addresses that lead the same way, for one path in a namespace.
    ///
    /// The server sees a client at the address that it connected to, so each can be another user.
    pub fn add_crowd(&self) -> io::Result<impl Fn(u16) -> Ipv4Addr + use<>> {
        ip(&format!("route add {CROWD}/16 {}", self.route))?;
        Ok(|user| Ipv4Addr::from_bits(CROWD.to_bits() + u32::from(user)))
    }

    /// The device on which its packets can be captured.
    pub fn device(&self) -> &str {
        &self.name
    }

    /// Bytes of the packets sent so far, in both directions.
    pub fn bytes(&self) -> usize {
        self.shared.bytes.load(Relaxed)
    }

    /// Drops every packet for so long, and returns after that.
    pub fn black_out(&self, length: Duration) {
        self.shared.is_down.store(true, Relaxed);
        thread::sleep(length);
        self.shared.is_down.store(false, Relaxed);
    }
}

impl Drop for PacketPath {
    fn drop(&mut self) {
        self.shared.is_closed.store(true, Relaxed);
        if let Some(Ok(Err(error))) = self.thread.take().map(JoinHandle::join) {
            eprintln!("a packet path failed: {error}");
        }
    }
}

impl Shared {
    fn run(&self, mut device: &File, line: Line, seed: u64) -> io::Result<()> {
        let (began, mut rng) = (Instant::now(), ChaCha8Rng::seed_from_u64(seed));
        let mut lanes = [line.down, line.up].map(|lane| Bottleneck::new(line, lane));
        let mut flying: [VecDeque<(Duration, Vec<u8>)>; 2] = Default::default();
        let (mut servers, mut buffer) = (Vec::new(), [0; MTU]);
        while !self.is_closed.load(Relaxed) {
            let next = flying.iter().filter_map(|lane| Some(lane.front()?.0)).min();
            let wait = next.map_or(IDLE, |next| next.saturating_sub(began.elapsed()));
            linux::await_input(device, wait)?;
            while let Ok(len) = device.read(&mut buffer) {
                let Some(is_up) = turn_round(&mut buffer[..len], &mut servers) else {
                    continue;
                };
                self.bytes.fetch_add(len, Relaxed);
                let lane = usize::from(is_up);
                if !self.is_down.load(Relaxed)
                    && let Some(due) = lanes[lane].pass(began.elapsed(), len, &mut rng)
                {
                    flying[lane].push_back((due, buffer[..len].to_vec()));
                }
            }
            let now = began.elapsed();
            for lane in &mut flying {
                while let Some((_, packet)) = lane.pop_front_if(|(due, _)| *due <= now) {
                    device.write_all(&packet)?;
                }
            }
        }
        Ok(())
    }
}

/// Swaps the addresses of a TCP packet, and tells whether it goes to one of the `servers`' ports.
fn turn_round(packet: &mut [u8], servers: &mut Vec<[u8; 2]>) -> Option<bool> {
    const PLAIN_IPV4: u8 = 0x45;
    const TCP: u8 = 6;
    const SYN: u8 = 2;
    let head = packet.first_chunk_mut::<40>()?;
    if (head[0], head[9]) != (PLAIN_IPV4, TCP) {
        return None;
    }
    head[12..20].rotate_left(4);
    let port = [head[22], head[23]];
    if head[33] == SYN && !servers.contains(&port) {
        servers.push(port);
    }
    Some(servers.contains(&port))
}
