//! How a link's TCP meets lost packets. Without Linux, it is left as it is.

#[cfg(target_os = "linux")]
use std::os::fd::AsRawFd;

use mio::net::TcpStream;

/// Writes between two looks at the kernel's count.
const WRITES: u32 = 16;
/// One loss in so many packets is ordinary, and so many more than that are not.
const ORDINARY: usize = 100;
const EXCESS: usize = 3;
const PACKET: usize = 1448;

/// After an outage TCP may wait two minutes to try again, and as long once more if that is lost.
/// Linux 6.15 and later can be told to wait less.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "neither std nor socket2 has this option")]
pub fn retry_soon(link: &socket2::Socket) {
    const TCP_RTO_MAX_MS: libc::c_int = 44;
    let (socket, ms): (_, libc::c_int) = (link.as_raw_fd(), 8000);
    // SAFETY: the option is an int, which outlives the call.
    let status = unsafe {
        libc::setsockopt(
            socket,
            libc::IPPROTO_TCP,
            TCP_RTO_MAX_MS,
            (&raw const ms).cast(),
            4,
        )
    };
    // Else the kernel's fifteen tries would be over before the engine's patience.
    if status == 0 {
        let _ = link.set_tcp_user_timeout(Some(sad_proto::defense::STALL_TIMEOUT));
    }
}

/// Moves a link to BBR once its path keeps losing packets.
///
/// CUBIC takes random loss for a full path, and falls to a fraction of its rate. BBR does not, but
/// it is slower to follow a menu's steps on a long path, so a link does not begin with it.
#[derive(Default)]
pub struct LossWatch {
    writes: u32,
    packets: usize,
    resent: u32,
    /// Losses beyond the ordinary, in parts of [`ORDINARY`].
    excess: usize,
    is_over: bool,
}

impl LossWatch {
    /// Counts a write of `len` bytes, whose frames may be real or not.
    pub fn count(&mut self, link: &TcpStream, len: usize) {
        self.writes = (self.writes + 1) % WRITES;
        self.packets = self.packets.saturating_add(len.div_ceil(PACKET));
        if self.writes == 0 && !self.is_over && resent(link).is_some_and(|all| self.is_lossy(all)) {
            self.is_over = true;
            // A kernel that has not loaded it refuses.
            #[cfg(target_os = "linux")]
            let _ = socket2::SockRef::from(link).set_tcp_congestion(b"bbr");
        }
    }

    fn is_lossy(&mut self, resent: u32) -> bool {
        let lost = resent.wrapping_sub(std::mem::replace(&mut self.resent, resent)) as usize;
        let packets = std::mem::take(&mut self.packets);
        self.excess = (self.excess + lost * ORDINARY).saturating_sub(packets);
        self.excess >= EXCESS * ORDINARY
    }
}

/// The packets that TCP has sent again.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "neither std nor socket2 reads TCP_INFO")]
fn resent(link: &TcpStream) -> Option<u32> {
    // SAFETY: `info` is plain numbers, of which the kernel writes at most `len` bytes.
    unsafe {
        let mut info: libc::tcp_info = std::mem::zeroed();
        let mut len = size_of_val(&info) as libc::socklen_t;
        let (socket, place) = (link.as_raw_fd(), (&raw mut info).cast());
        let status = libc::getsockopt(socket, libc::IPPROTO_TCP, libc::TCP_INFO, place, &mut len);
        (status == 0).then_some(info.tcpi_total_retrans)
    }
}

#[cfg(not(target_os = "linux"))]
fn resent(_: &TcpStream) -> Option<u32> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steady_loss_is_noticed_however_long_the_path_was_good() {
        let (mut watch, mut resent) = (LossWatch::default(), 0);
        let mut look = |packets, lost| {
            (watch.packets, resent) = (packets, resent + lost);
            watch.is_lossy(resent)
        };
        assert!(!(0..1000).any(|_| look(200, 1)));
        assert_eq!((1..100).find(|_| look(33, 1)), Some(5));
    }
}
