//! A bridge and a client, what they use, and traffic between their tors.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::harness::*;

/// One Tor cell in a TLS record.
pub const CELL: usize = 536;

pub struct Pair {
    pub bridge: Transport,
    pub client: Transport,
    pub address: SocketAddr,
    socks: SocketAddr,
    arguments: String,
    orport: Mutex<TcpListener>,
    _state: TempDir,
}

impl Pair {
    pub fn sad(options: &str, line: &str) -> Self {
        Self::start(
            env::var_os("SAD_PT").unwrap_or(SAD_PT.into()),
            "sad",
            options,
            line,
        )
    }

    pub fn start(program: OsString, name: &str, options: &str, line: &str) -> Self {
        let (state, orport) = (TempDir::new().unwrap(), loopback());
        let mut command = managed(&program, state.path());
        as_bridge(&mut command, name, &orport, options);
        let bridge = Transport::start(&mut command);
        let client =
            Transport::start(managed(&program, state.path()).env("TOR_PT_CLIENT_TRANSPORTS", name));
        let (address, arguments) = bridge.bridge_line();
        let arguments = line
            .split_whitespace()
            .fold(arguments, |all, one| all + ";" + one);
        let (socks, orport) = (client.socks_port(), Mutex::new(orport));
        Self {
            bridge,
            client,
            address,
            socks,
            arguments,
            orport,
            _state: state,
        }
    }

    /// The client's tor and the bridge's tor of a new link, which goes to the bridge `via`.
    pub fn link(&self, via: SocketAddr) -> (TcpStream, TcpStream) {
        let orport = self.orport.lock().unwrap();
        let near = socks_connect(self.socks, via, &self.arguments);
        (
            near.unwrap_or_else(|_| panic!("{:#?}", self.client.lines())),
            accept(&orport),
        )
    }

    /// CPU seconds so far, of the bridge and of the client.
    pub fn cpu(&self) -> [f64; 2] {
        [&self.bridge, &self.client].map(|end| {
            let stat = fs::read_to_string(format!("/proc/{}/stat", end.child.id())).unwrap();
            let fields = stat.rsplit(')').next().unwrap().split_whitespace();
            fields
                .skip(11)
                .take(2)
                .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
                .sum()
        })
    }

    /// CPU seconds that the bridge and the client spend during `work`.
    pub fn cpu_during(&self, work: impl FnOnce()) -> [f64; 2] {
        let before = self.cpu();
        work();
        let after = self.cpu();
        [after[0] - before[0], after[1] - before[1]]
    }

    /// The bridge's resident memory in MiB.
    pub fn memory(&self) -> f64 {
        status(&format!("/proc/{}", self.bridge.child.id()), "VmRSS:") / 1024.0
    }

    /// How often the bridge's threads have gone to sleep.
    pub fn sleeps(&self) -> f64 {
        let tasks = fs::read_dir(format!("/proc/{}/task", self.bridge.child.id())).unwrap();
        let paths = tasks.map(|task| task.unwrap().path().display().to_string());
        paths
            .map(|path| status(&path, "voluntary_ctxt_switches:"))
            .sum()
    }
}

fn status(process: &str, field: &str) -> f64 {
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let line = status
        .lines()
        .find_map(|line| line.strip_prefix(field))
        .unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

/// Sends `len` bytes, checks each, and returns the time until the last arrived.
pub fn carry(mut from: &TcpStream, mut to: &TcpStream, len: usize) -> Duration {
    // Its length is a prime, so that a lost or moved frame shows.
    static BLOCK: LazyLock<Vec<u8>> =
        LazyLock::new(|| (0..262_139).map(|_| rand::random()).collect());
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
pub fn echo((near, far): &(TcpStream, TcpStream)) -> f64 {
    (carry(near, far, CELL) + carry(far, near, CELL)).as_secs_f64()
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
