//! A bridge and a client, what they use, and traffic between their tors.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::num::NonZeroU32;
use std::path::Path;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use sad_testnet::Shape;
use tempfile::TempDir;

use crate::harness::*;

/// One Tor cell in a TLS record.
pub const CELL: usize = 536;

/// A good home line.
pub const FAST: Shape = Shape {
    delay: Duration::from_millis(25),
    kbit: NonZeroU32::new(50_000),
    queue: Duration::from_millis(50),
};

pub struct Pair {
    pub bridge: Transport,
    pub client: Transport,
    pub address: SocketAddr,
    socks: SocketAddr,
    pub arguments: String,
    orport: Mutex<TcpListener>,
    pub state: TempDir,
}

impl Pair {
    pub fn sad(options: &str, line: &str) -> Self {
        Self::start(|state| managed(sad_pt(), state), "sad", options, line)
    }

    pub fn obfs4() -> Self {
        let obfs4proxy = env::var_os("OBFS4PROXY").unwrap_or("obfs4proxy".into());
        Self::start(|state| managed(&obfs4proxy, state), "obfs4", "", "")
    }

    /// `command` is called for the bridge and then for the client, with its state folder.
    pub fn start(
        mut command: impl FnMut(&Path) -> Command,
        name: &str,
        options: &str,
        line: &str,
    ) -> Self {
        let (state, orport) = (TempDir::new().unwrap(), loopback());
        let mut bridge = command(state.path());
        as_bridge(&mut bridge, name, &orport, options);
        let bridge = Transport::start(&mut bridge);
        let client = Transport::start(command(state.path()).env("TOR_PT_CLIENT_TRANSPORTS", name));
        let (address, arguments) = bridge.bridge_line();
        let arguments = extended(&arguments, line);
        let (socks, orport) = (client.socks_port(), Mutex::new(orport));
        Self {
            bridge,
            client,
            address,
            socks,
            arguments,
            orport,
            state,
        }
    }

    /// The client's tor and the bridge's tor of a new link, which goes to the bridge `via`.
    pub fn link(&self, via: SocketAddr) -> Link {
        self.link_with(via, "")
    }

    /// The same, with more arguments on the bridge line.
    pub fn link_with(&self, via: SocketAddr, line: &str) -> Link {
        self.link_from(self.socks, via, line)
    }

    /// The same, through the SOCKS port of any client.
    pub fn link_from(&self, socks: SocketAddr, via: SocketAddr, line: &str) -> Link {
        // A link that fails to open leaves nothing at the port.
        let orport = self.orport.lock().unwrap_or_else(PoisonError::into_inner);
        let near = socks_connect(socks, via, &extended(&self.arguments, line));
        (
            near.unwrap_or_else(|_| panic!("{:#?}", self.client.lines())),
            accept(&orport),
        )
    }

    pub fn orport(&self) -> SocketAddr {
        address_of(&self.orport.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Bytes that the bridge's open links have carried in both directions, by the kernel's count.
    pub fn wire_bytes(&self) -> u64 {
        let port = format!("sport = :{}", self.address.port());
        let listing = Command::new("ss").args(["-Htin", &port]).output().unwrap();
        let listing = String::from_utf8(listing.stdout).unwrap();
        let fields = listing.split_whitespace().filter_map(|w| w.split_once(':'));
        fields
            .filter(|(name, _)| ["bytes_acked", "bytes_received"].contains(name))
            .map(|(_, count)| count.parse::<u64>().unwrap())
            .sum()
    }

    /// CPU seconds so far, of the bridge and of the client.
    pub fn cpu(&self) -> [f64; 2] {
        [self.bridge.cpu(), self.client.cpu()]
    }

    /// CPU seconds that the bridge and the client spend during `work`.
    pub fn cpu_during(&self, work: impl FnOnce()) -> [f64; 2] {
        let before = self.cpu();
        work();
        let after = self.cpu();
        [after[0] - before[0], after[1] - before[1]]
    }

    /// How often the bridge's threads have gone to sleep.
    pub fn sleeps(&self) -> f64 {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.bridge.child.id())).unwrap();
        tasks
            .map(|task| proc_status(task.unwrap().path(), "voluntary_ctxt_switches:"))
            .sum()
    }
}

fn extended(arguments: &str, line: &str) -> String {
    line.split_whitespace()
        .fold(arguments.into(), |all, one| all + ";" + one)
}

/// The binary to measure.
pub fn sad_pt() -> OsString {
    env::var_os("SAD_PT").unwrap_or(SAD_PT.into())
}

/// One client's tor and one bridge's tor.
pub type Link = (TcpStream, TcpStream);

/// What tors send, over and over. Its length is a prime, so that a lost or moved frame shows.
pub static BLOCK: LazyLock<Vec<u8>> =
    LazyLock::new(|| (0..262_139).map(|_| rand::random()).collect());

/// Sends `len` bytes, checks each, and returns the time until the last arrived.
pub fn carry(mut from: &TcpStream, mut to: &TcpStream, len: usize) -> Duration {
    let block = &BLOCK[..];
    let chunks = move || {
        (0..len)
            .step_by(block.len())
            .map(move |at| &block[..block.len().min(len - at)])
    };
    let mut buffer = vec![0; block.len().min(len)];
    let start = Instant::now();
    thread::scope(|scope| {
        let mut send = move || chunks().for_each(|chunk| from.write_all(chunk).unwrap());
        if len <= 16 * CELL {
            send();
        } else {
            scope.spawn(send);
        }
        for chunk in chunks() {
            to.read_exact(&mut buffer[..chunk.len()]).unwrap();
            assert!(buffer.starts_with(chunk), "a wrong byte");
        }
        start.elapsed()
    })
}

/// Seconds for one cell up and one down.
pub fn echo((near, far): &Link) -> f64 {
    (carry(near, far, CELL) + carry(far, near, CELL)).as_secs_f64()
}

/// Repeats `step` until `seconds` have passed, and returns what each gave.
pub fn repeat_for<T>(seconds: u64, mut step: impl FnMut() -> T) -> Vec<T> {
    let start = Instant::now();
    std::iter::from_fn(|| (start.elapsed().as_secs() < seconds).then(&mut step)).collect()
}

pub fn pause(seconds: std::ops::Range<f64>) {
    thread::sleep(Duration::from_secs_f64(rand::random_range(seconds)));
}

pub fn quantile(values: &[f64], share: f64) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    sorted[((sorted.len() - 1) as f64 * share).round() as usize]
}

/// Runs `work` for every item at once.
pub fn in_parallel<T: Send, R: Send>(
    items: impl IntoIterator<Item = T>,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    thread::scope(|scope| {
        let threads: Vec<_> = items
            .into_iter()
            .map(|item| scope.spawn(|| work(item)))
            .collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}
