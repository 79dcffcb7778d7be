//! Eavesdroppers on a path: every packet, timed by the kernel.

use std::collections::HashMap;
use std::ffi::CString;
use std::net::{Ipv4Addr, SocketAddr};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use sad_testnet::packets::PacketPath;
use socket2::{Domain, SockAddr, SockAddrStorage, SockFilter, SockRef, Socket, Type};

use crate::harness::PATIENCE;
use crate::tap::{self, read_stamped, set_option};

/// The longest headers of IPv4, without options, and TCP.
const HEADERS: usize = 80;
/// What the kernel holds for a reader that is behind: some seconds of hundreds of links.
const BACKLOG: libc::c_int = 512 << 20;
/// A reader that has caught up rests so long, since a wake-up costs more than a packet.
const REST: Duration = Duration::from_millis(10);

pub struct Packet {
    pub time: f64,
    pub is_up: bool,
    start: [u8; HEADERS],
}

impl Packet {
    /// None unless it is TCP in plain IPv4.
    fn read(time: f64, bytes: &[u8], bridge: SocketAddr) -> Option<Self> {
        if bytes.len() < 40 || (bytes[0], bytes[9]) != (0x45, 6) {
            return None;
        }
        let (mut start, len) = ([0; HEADERS], bytes.len().min(HEADERS));
        start[..len].copy_from_slice(&bytes[..len]);
        let is_up = bytes[22..24] == bridge.port().to_be_bytes();
        Some(Self { time, is_up, start })
    }

    pub fn headers(&self) -> &[u8] {
        &self.start[..20 + 4 * usize::from(self.start[32] >> 4)]
    }

    /// Its bytes of the stream. With none, it only acknowledges.
    pub fn data_len(&self) -> usize {
        usize::from(self.short_at(2)) - self.headers().len()
    }

    /// The number of the first of them.
    pub fn sequence(&self) -> u32 {
        self.long_at(24)
    }

    /// Beside the client, the address at which it reaches the bridge.
    fn far_address(&self) -> Ipv4Addr {
        let at = if self.is_up { 16 } else { 12 };
        self.long_at(at).into()
    }

    fn long_at(&self, at: usize) -> u32 {
        u32::from(self.short_at(at)) << 16 | u32::from(self.short_at(at + 2))
    }

    fn short_at(&self, at: usize) -> u16 {
        u16::from_be_bytes([self.start[at], self.start[at + 1]])
    }
}

/// Captures each packet as it leaves its sender, until the path is dropped.
pub fn at_senders(path: &PacketPath, bridge: SocketAddr) -> JoinHandle<Vec<Packet>> {
    let socket = listen(path);
    thread::spawn(move || {
        let mut packets = Vec::new();
        read_stamped(SockRef::from(&socket), |time, bytes| {
            // Each passes the device twice, and leaves its sender from 127.0.0.1.
            let packet = Packet::read(time, bytes, bridge);
            packets.extend(packet.filter(|_| bytes[12] == 127));
        });
        packets
    })
}

/// Stands beside the client until the path is dropped, and knows links by their far addresses.
pub struct Observer {
    socket: Socket,
    seen: Arc<Mutex<Seen>>,
}

#[derive(Default)]
struct Seen {
    links: HashMap<Ipv4Addr, Vec<Packet>>,
    /// The time of the last packet that was read.
    until: f64,
}

impl Observer {
    pub fn start(path: &PacketPath, bridge: SocketAddr) -> Self {
        let (socket, seen) = (listen(path), Arc::<Mutex<Seen>>::default());
        socket.attach_filter(&beside_client(bridge)).unwrap();
        let (reader, shared) = (socket.try_clone().unwrap(), Arc::clone(&seen));
        thread::spawn(move || {
            read_stamped(SockRef::from(&reader), |time, bytes| {
                let Some(packet) = Packet::read(time, bytes, bridge) else {
                    return;
                };
                let mut seen = shared.lock().unwrap();
                if let Some(link) = seen.links.get_mut(&packet.far_address()) {
                    link.push(packet);
                }
                seen.until = time;
                drop(seen);
                if tap::now() - time < REST.as_secs_f64() / 10.0 {
                    thread::sleep(REST);
                }
            });
        });
        Self { socket, seen }
    }

    /// Keeps this link's packets from now on.
    pub fn follow(&self, link: Ipv4Addr) {
        self.seen.lock().unwrap().links.insert(link, Vec::new());
    }

    /// Its packets since the last call.
    pub fn take(&self, link: Ipv4Addr) -> Vec<Packet> {
        let packets = std::mem::take(self.seen.lock().unwrap().links.get_mut(&link).unwrap());
        self.checked(packets)
    }

    /// The same once a whole `spell` has brought no data, and then forgets the link.
    ///
    /// It goes by the packets' times, since it may be behind. So another link must keep sending.
    pub fn take_when_quiet(&self, link: Ipv4Addr, spell: Duration) -> Vec<Packet> {
        loop {
            thread::sleep(spell / 2);
            let mut seen = self.seen.lock().unwrap();
            assert!(
                tap::now() - seen.until < PATIENCE.as_secs_f64(),
                "the capture stopped"
            );
            let last = seen.links[&link].iter().rfind(|one| one.data_len() > 0);
            if seen.until - last.unwrap().time > spell.as_secs_f64() {
                let packets = seen.links.remove(&link).unwrap();
                drop(seen);
                return self.checked(packets);
            }
        }
    }

    /// Puts them in order, which two cores may have upset.
    fn checked(&self, mut packets: Vec<Packet>) -> Vec<Packet> {
        // The kernel forgets its count when asked, so no other thread may ask after a loss.
        let seen = self.seen.lock().unwrap();
        assert_eq!(dropped(&self.socket), 0, "the capture lost packets");
        drop(seen);
        packets.sort_by(|a, b| a.time.total_cmp(&b.time));
        packets
    }
}

fn listen(path: &PacketPath) -> Socket {
    let socket = Socket::new(Domain::PACKET, Type::DGRAM, None).unwrap();
    set_option(&socket, libc::SO_RCVBUFFORCE, BACKLOG);
    socket.bind(&every_packet_of(path.device())).unwrap();
    socket
}

/// Keeps the headers of what 127.0.0.1 sends to the bridge's port, or is sent from that port.
fn beside_client(bridge: SocketAddr) -> [SockFilter; 8] {
    use libc::{BPF_ABS, BPF_B, BPF_H, BPF_JA, BPF_JEQ, BPF_JMP, BPF_LD, BPF_RET};
    [
        (BPF_LD | BPF_B | BPF_ABS, 0, 12),
        (BPF_JMP | BPF_JEQ, 2, 127),
        (BPF_LD | BPF_H | BPF_ABS, 0, 22),
        (BPF_JMP | BPF_JA, 0, 1),
        (BPF_LD | BPF_H | BPF_ABS, 0, 20),
        (BPF_JMP | BPF_JEQ, 1, bridge.port().into()),
        (BPF_RET, 0, HEADERS as u32),
        (BPF_RET, 0, 0),
    ]
    .map(|(code, skip_if_not, value)| SockFilter::new(code as u16, 0, skip_if_not, value))
}

/// Packets that found the backlog full since the last call.
#[allow(unsafe_code, reason = "socket2 lacks this option")]
fn dropped(socket: &Socket) -> u32 {
    let mut counts = libc::tpacket_stats {
        tp_packets: 0,
        tp_drops: 0,
    };
    let mut len = size_of_val(&counts) as libc::socklen_t;
    // SAFETY: the kernel writes at most `len` bytes, and both outlive the call.
    let status = unsafe {
        libc::getsockopt(
            socket.as_raw_fd(),
            libc::SOL_PACKET,
            libc::PACKET_STATISTICS,
            (&raw mut counts).cast(),
            &raw mut len,
        )
    };
    assert_eq!(status, 0);
    counts.tp_drops
}

#[allow(unsafe_code, reason = "socket2 builds no link-layer address")]
fn every_packet_of(device: &str) -> SockAddr {
    let (name, mut storage) = (CString::new(device).unwrap(), SockAddrStorage::zeroed());
    // SAFETY: the name ends in a zero, and the storage holds a `sockaddr_ll` of the length given.
    unsafe {
        let address = storage.view_as::<libc::sockaddr_ll>();
        address.sll_family = libc::AF_PACKET as u16;
        address.sll_protocol = (libc::ETH_P_ALL as u16).to_be();
        address.sll_ifindex = libc::if_nametoindex(name.as_ptr()) as i32;
        SockAddr::new(storage, size_of::<libc::sockaddr_ll>() as u32)
    }
}
