//! An eavesdropper at both ends of a path: every packet, timed by the kernel as it leaves its sender.

use std::ffi::CString;
use std::net::SocketAddr;
use std::thread::{self, JoinHandle};

use sad_testnet::packets::PacketPath;
use socket2::{Domain, SockAddr, SockAddrStorage, SockRef, Socket, Type};

use crate::tap::read_stamped;

pub struct Packet {
    pub time: f64,
    pub is_up: bool,
    /// Or else it only acknowledges.
    pub has_data: bool,
}

/// Captures until the path is dropped.
pub fn start(path: &PacketPath, bridge: SocketAddr) -> JoinHandle<Vec<Packet>> {
    let socket = Socket::new(Domain::PACKET, Type::DGRAM, None).unwrap();
    socket.set_recv_buffer_size(4 << 20).unwrap();
    socket.bind(&every_packet_of(path.device())).unwrap();
    thread::spawn(move || {
        let mut packets = Vec::new();
        read_stamped(SockRef::from(&socket), |time, bytes| {
            // Each passes the device twice, and leaves its sender from 127.0.0.1.
            if bytes.len() >= 40 && (bytes[0], bytes[12]) == (0x45, 127) {
                packets.push(Packet {
                    time,
                    is_up: bytes[22..24] == bridge.port().to_be_bytes(),
                    has_data: bytes.len() > 20 + 4 * usize::from(bytes[32] >> 4),
                });
            }
        });
        packets
    })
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
