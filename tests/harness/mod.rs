//! Plays tor's part: starts a transport as a managed process and connects through it.

pub mod models;

use std::ffi::OsStr;
use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

pub const SAD_PT: &str = env!("CARGO_BIN_EXE_sad-pt");
/// Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(90);

/// A command with the variables that both roles get.
pub fn managed(program: impl AsRef<OsStr>, state: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .env("TOR_PT_MANAGED_TRANSPORT_VER", "1")
        .env("TOR_PT_EXIT_ON_STDIN_CLOSE", "1")
        .env("TOR_PT_STATE_LOCATION", state);
    command
}

/// Adds a bridge's variables; `options` are `name=value` with spaces between them.
pub fn as_bridge(command: &mut Command, name: &str, orport: &TcpListener, options: &str) {
    let options: Vec<_> = options
        .split_whitespace()
        .map(|pair| format!("{name}:{pair}"))
        .collect();
    command
        .env("TOR_PT_SERVER_TRANSPORTS", name)
        .env("TOR_PT_SERVER_BINDADDR", format!("{name}-127.0.0.1:0"))
        .env("TOR_PT_SERVER_TRANSPORT_OPTIONS", options.join(";"))
        .env("TOR_PT_ORPORT", address_of(orport).to_string());
}

/// A running transport, killed when dropped.
pub struct Transport {
    pub child: Child,
    lines: Arc<Mutex<Vec<String>>>,
}

impl Transport {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("spawn");
        let stdout = BufReader::new(child.stdout.take().expect("stdout"));
        let lines = Arc::new(Mutex::new(Vec::new()));
        let shared = Arc::clone(&lines);
        thread::spawn(move || {
            for line in stdout.lines().map_while(Result::ok) {
                shared.lock().expect("lock").push(line);
            }
        });
        Self { child, lines }
    }

    pub fn lines(&self) -> Vec<String> {
        self.lines.lock().expect("lock").clone()
    }

    /// Waits for a line that contains `text`.
    pub fn line_with(&self, text: &str) -> String {
        let line = eventually(|| self.lines().into_iter().find(|line| line.contains(text)));
        line.unwrap_or_else(|| panic!("no line with {text:?} in {:#?}", self.lines()))
    }

    /// The client's SOCKS port.
    pub fn socks_port(&self) -> SocketAddr {
        let line = self.line_with("CMETHOD ");
        line.split(' ')
            .nth(3)
            .and_then(|word| word.parse().ok())
            .expect("address")
    }

    /// The bridge's port, and its bridge line's arguments as SOCKS carries them.
    pub fn bridge_line(&self) -> (SocketAddr, String) {
        let line = self.line_with("SMETHOD ");
        let (head, arguments) = line.split_once(" ARGS:").expect("arguments");
        let address = head.split(' ').nth(2).and_then(|word| word.parse().ok());
        (address.expect("address"), arguments.replace(',', ";"))
    }

    /// CPU seconds so far.
    pub fn cpu(&self) -> f64 {
        cpu_seconds(format!("/proc/{}", self.child.id()))
    }

    /// Resident memory in MiB.
    pub fn memory(&self) -> f64 {
        proc_status(format!("/proc/{}", self.child.id()), "VmRSS:") / 1024.0
    }

    /// How many sockets it has open.
    pub fn sockets(&self) -> usize {
        let descriptors = fs::read_dir(format!("/proc/{}/fd", self.child.id())).expect("alive");
        descriptors
            .filter_map(|entry| fs::read_link(entry.ok()?.path()).ok())
            .filter(|target| target.to_string_lossy().starts_with("socket:"))
            .count()
    }
}

impl Drop for Transport {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// User and system time of the process or thread with this folder in /proc.
pub fn cpu_seconds(folder: impl AsRef<Path>) -> f64 {
    let stat = fs::read_to_string(folder.as_ref().join("stat")).expect("alive");
    let (_, fields) = stat.rsplit_once(')').expect("a name");
    let ticks = fields.split_whitespace().skip(11).take(2);
    ticks
        .map(|ticks| ticks.parse::<f64>().expect("ticks") / 100.0)
        .sum()
}

/// A number from the status file of a process or thread.
pub fn proc_status(folder: impl AsRef<Path>, field: &str) -> f64 {
    let status = fs::read_to_string(folder.as_ref().join("status")).expect("alive");
    let line = status.lines().find_map(|line| line.strip_prefix(field));
    line.and_then(|line| line.split_whitespace().next()?.parse().ok())
        .expect("a number")
}

/// Polls until `probe` finds something.
pub fn eventually<T>(mut probe: impl FnMut() -> Option<T>) -> Option<T> {
    let start = Instant::now();
    while start.elapsed() < PATIENCE {
        if let Some(found) = probe() {
            return Some(found);
        }
        thread::sleep(Duration::from_millis(10));
    }
    None
}

pub fn loopback() -> TcpListener {
    TcpListener::bind("127.0.0.1:0").expect("listen")
}

pub fn address_of(listener: &TcpListener) -> SocketAddr {
    listener.local_addr().expect("address")
}

pub fn connect(address: SocketAddr) -> TcpStream {
    prepared(TcpStream::connect(address).expect("connect"))
}

pub fn accept(listener: &TcpListener) -> TcpStream {
    // On Linux this bounds the wait for a connection too.
    let _ = socket2::SockRef::from(listener).set_read_timeout(Some(PATIENCE));
    prepared(listener.accept().expect("accept").0)
}

fn prepared(stream: TcpStream) -> TcpStream {
    stream.set_nodelay(true).expect("nodelay");
    stream.set_read_timeout(Some(PATIENCE)).expect("timeout");
    stream
}

pub fn read_bytes(stream: &mut TcpStream, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    stream.read_exact(&mut bytes).expect("read");
    bytes
}

/// Asks a client for a bridge as tor does. The error is the SOCKS reply code.
pub fn socks_connect(
    port: SocketAddr,
    bridge: SocketAddr,
    arguments: &str,
) -> Result<TcpStream, u8> {
    let host = match bridge {
        SocketAddr::V4(address) => [&[1], &address.ip().octets()[..]].concat(),
        SocketAddr::V6(address) => [&[4], &address.ip().octets()[..]].concat(),
    };
    let mut stream = connect(port);
    let mut ask = |request: &[&[u8]], reply_len| {
        stream.write_all(&request.concat()).expect("write");
        read_bytes(&mut stream, reply_len)[1]
    };
    assert_eq!(ask(&[&[5, 2, 0, 2]], 2), 2);
    assert_eq!(
        ask(
            &[&[1, arguments.len() as u8], arguments.as_bytes(), &[1, 0]],
            2
        ),
        0
    );
    match ask(&[&[5, 1, 0], &host, &bridge.port().to_be_bytes()], 10) {
        0 => Ok(stream),
        code => Err(code),
    }
}
