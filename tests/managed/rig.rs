//! A bridge and a client with a mock tor at each end.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;
use std::time::Duration;

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_proto::link::{ClientHandshake, Minute};
use sad_pt::settings::BridgeLine;
use socket2::SockRef;
use tempfile::TempDir;

use crate::harness::*;

/// For `check --tor`.
pub const RECORDED_TOR: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/harness/recorded-tor");
/// No arguments: the default profile, `paced`, with the shipped model.
pub const PACED: &str = "";
/// For [`BridgeHost::brief`]. The shipped menus pad for 30 s, which a link's end must wait out.
pub const CUSTOM: &str = "level=custom";
/// The profile that [`BridgeHost`]'s one small model serves. It loads and closes quickly.
pub const PAPER: &str = "profile=paper;injection-rate=1.0";

/// Runs `test` for a custom menu and for `paper` at once, in threads named after them.
pub fn for_both_profiles(test: impl Fn(&'static str) + Sync) {
    thread::scope(|scope| {
        for (name, profile) in [("paced", CUSTOM), ("paper", PAPER)] {
            let (thread, test) = (thread::Builder::new().name(name.into()), &test);
            thread.spawn_scoped(scope, move || test(profile)).unwrap();
        }
    });
}

/// A bridge's folders and its tor.
pub struct BridgeHost {
    pub folder: TempDir,
    pub orport: TcpListener,
}

impl BridgeHost {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        models::write_paper(&folder.path().join("models"));
        Self {
            folder,
            orport: loopback(),
        }
    }

    /// With a menu of its own, whose episodes end soon.
    pub fn brief() -> Self {
        let host = Self::new();
        models::write_brief(&host.models());
        host
    }

    pub fn models(&self) -> PathBuf {
        self.folder.path().join("models")
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("data dir/pt_state")
    }

    pub fn command(&self, options: &str) -> Command {
        self.adapt(managed(SAD_PT, &self.state()), options)
    }

    pub fn adapt(&self, mut command: Command, options: &str) -> Command {
        let options = format!("models={} {options}", self.models().display());
        as_bridge(&mut command, "sad", &self.orport, &options);
        command
    }

    pub fn start(&self, options: &str) -> Transport {
        Transport::start(&mut self.command(options))
    }

    /// Starts the bridge from a shell that has run `prelude`.
    pub fn start_after(&self, prelude: &str, options: &str) -> Transport {
        let mut shell = managed("sh", &self.state());
        shell.args(after(prelude));
        Transport::start(&mut self.adapt(shell, options))
    }

    pub fn assert_tor_was_not_contacted(&self) {
        assert_unvisited(&self.orport);
    }
}

/// The arguments of a shell that runs `prelude` and then becomes sad-pt.
pub fn after(prelude: &str) -> [String; 3] {
    [
        "-c".into(),
        format!("{prelude} && exec \"$0\" \"$@\""),
        SAD_PT.into(),
    ]
}

pub fn assert_unvisited(listener: &TcpListener) {
    listener.set_nonblocking(true).unwrap();
    assert_eq!(
        listener.accept().unwrap_err().kind(),
        io::ErrorKind::WouldBlock
    );
    listener.set_nonblocking(false).unwrap();
}

pub fn client_command() -> Command {
    let mut command = managed(SAD_PT, Path::new(""));
    command.env("TOR_PT_CLIENT_TRANSPORTS", "sad");
    command
}

pub struct Rig {
    pub host: BridgeHost,
    pub bridge: Transport,
    pub client: Transport,
}

impl Rig {
    pub fn new(options: &str) -> Self {
        let host = BridgeHost::new();
        let bridge = host.start(options);
        Self::around(host, bridge)
    }

    pub fn brief() -> Self {
        let host = BridgeHost::brief();
        let bridge = host.start("");
        Self::around(host, bridge)
    }

    pub fn around(host: BridgeHost, bridge: Transport) -> Self {
        Self {
            host,
            bridge,
            client: Transport::start(&mut client_command()),
        }
    }

    pub fn address(&self) -> SocketAddr {
        self.bridge.bridge_line().0
    }

    /// Connects with the bridge's key and `arguments`, to `address` in place of the bridge's own.
    pub fn dial(&self, address: SocketAddr, arguments: &str) -> Result<TcpStream, u8> {
        let arguments = format!("{};{arguments}", self.bridge.bridge_line().1);
        socks_connect(
            self.client.socks_port(),
            address,
            arguments.trim_end_matches(';'),
        )
    }

    /// The client's tor and the bridge's tor of a new link.
    pub fn link_via(&self, address: SocketAddr, arguments: &str) -> (TcpStream, TcpStream) {
        let near = self.dial(address, arguments);
        let near = near.unwrap_or_else(|code| panic!("code {code}: {:#?}", self.client.lines()));
        (near, accept(&self.host.orport))
    }

    pub fn link(&self, arguments: &str) -> (TcpStream, TcpStream) {
        self.link_via(self.address(), arguments)
    }

    /// The bridge's and the client's sockets, once both have started.
    pub fn sockets(&self) -> [usize; 2] {
        self.address();
        self.client.socks_port();
        [self.bridge.sockets(), self.client.sockets()]
    }

    pub fn assert_sockets_return_to(&self, before: [usize; 2]) {
        eventually(|| (self.sockets() == before).then_some(()));
        assert_eq!(self.sockets(), before);
    }
}

/// Starts a handshake with a clock that is so many minutes ahead.
pub fn greeting(
    bridge: &Transport,
    profile: &str,
    minutes_ahead: i32,
) -> (ClientHandshake, Vec<u8>) {
    let arguments = format!("{};{profile}", bridge.bridge_line().1);
    let line = BridgeLine::from_socks(arguments.trim_end_matches(';')).unwrap();
    let now = sad_pt::clock::minute()
        .0
        .saturating_add_signed(minutes_ahead);
    ClientHandshake::start(line.key, line.terms, Minute(now), &mut rand::rng()).unwrap()
}

pub fn hello(bridge: &Transport, minutes_ahead: i32) -> Vec<u8> {
    greeting(bridge, PACED, minutes_ahead).1
}

pub fn send(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut stream = connect(address);
    stream.write_all(bytes).unwrap();
    stream
}

pub fn is_answered(bridge: &Transport, bytes: &[u8]) -> bool {
    is_answered_on(connect(bridge.bridge_line().0), bytes)
}

pub fn is_answered_on(mut stream: TcpStream, bytes: &[u8]) -> bool {
    stream.write_all(bytes).unwrap();
    stream.shutdown(Shutdown::Write).unwrap();
    stream.read_to_end(&mut Vec::new()).unwrap() > 0
}

/// Writes in the background, for as long as the stream lasts, and keeps it open.
pub fn pour(stream: &TcpStream, data: &[u8]) {
    let (mut stream, data) = (stream.try_clone().unwrap(), data.to_vec());
    thread::spawn(move || stream.write_all(&data));
}

pub fn reset(stream: TcpStream) {
    SockRef::from(&stream)
        .set_linger(Some(Duration::ZERO))
        .unwrap();
}

pub fn noise(len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    ChaCha8Rng::seed_from_u64(len as u64).fill_bytes(&mut bytes);
    bytes
}

/// Sends `len` bytes one way and checks them.
pub fn assert_carries(from: &mut TcpStream, to: &mut TcpStream, len: usize) {
    let data = noise(len);
    thread::scope(|scope| {
        scope.spawn(|| from.write_all(&data).unwrap());
        assert!(read_bytes(to, len) == data);
    });
}

/// Reads to the end, which must be a reset.
pub fn read_until_reset(stream: &mut TcpStream) -> Vec<u8> {
    let mut bytes = Vec::new();
    assert_eq!(
        stream.read_to_end(&mut bytes).unwrap_err().kind(),
        io::ErrorKind::ConnectionReset
    );
    bytes
}

/// Copies one direction, and then its FIN.
pub fn forward(from: &TcpStream, to: &TcpStream) -> thread::JoinHandle<Vec<u8>> {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    thread::spawn(move || {
        let (mut seen, mut buffer) = (Vec::new(), [0; 65536]);
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            seen.extend(&buffer[..len]);
            let _ = to.write_all(&buffer[..len]);
        }
        let _ = to.shutdown(Shutdown::Write);
        seen
    })
}

/// The network between client and bridge: `meddle` gets the client's and the bridge's socket.
pub fn network<T: Send + 'static>(
    bridge: SocketAddr,
    meddle: impl FnOnce(TcpStream, TcpStream) -> T + Send + 'static,
) -> (SocketAddr, thread::JoinHandle<T>) {
    let listener = loopback();
    (
        address_of(&listener),
        thread::spawn(move || meddle(accept(&listener), connect(bridge))),
    )
}

/// A network that returns all that went up and all that went down.
pub fn observer(bridge: SocketAddr) -> (SocketAddr, thread::JoinHandle<[Vec<u8>; 2]>) {
    network(bridge, |client, bridge| {
        [forward(&client, &bridge), forward(&bridge, &client)].map(|seen| seen.join().unwrap())
    })
}

pub fn signal(transport: &Transport, name: &str) {
    let script = format!("kill -{name} {}", transport.child.id());
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
}

pub fn exit_code(transport: &mut Transport) -> Option<i32> {
    eventually(|| transport.child.try_wait().unwrap())
        .expect("it keeps running")
        .code()
}

/// The first word of each line that is not a LOG line, up to the one with `last`.
pub fn keywords(transport: &Transport, last: &str) -> String {
    transport.line_with(last);
    let lines = transport.lines();
    let words = lines.iter().map(|line| line.split(' ').next().unwrap());
    words
        .filter(|&word| word != "LOG")
        .collect::<Vec<_>>()
        .join(" ")
}

/// The bridge logs `cause` once, reports a method error, and waits to be stopped.
pub fn assert_refuses_to_start(mut bridge: Transport, cause: &str) {
    assert_eq!(
        keywords(&bridge, "SMETHODS DONE"),
        "VERSION STATUS SMETHOD-ERROR SMETHODS"
    );
    let lines = bridge.lines();
    let errors: Vec<_> = lines
        .iter()
        .filter(|line| line.starts_with("LOG SEVERITY=error"))
        .collect();
    assert!(errors.len() == 1 && errors[0].contains(cause), "{lines:#?}");
    drop(bridge.child.stdin.take());
    assert_eq!(exit_code(&mut bridge), Some(0));
}

/// Writes past the test harness, which hides what a passing test prints.
pub fn say_skipped(reason: &str) {
    let _ = writeln!(io::stderr(), "skipped: {reason}");
}
