//! A bridge and a client with a mock tor at each end.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread;

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

use crate::harness::*;

/// The profile that [`Site`]'s one small model serves. It loads and closes quickly.
pub const PAPER: &str = "profile=paper;injection-rate=1.0";

/// A bridge's folders and its tor.
pub struct Site {
    pub folder: TempDir,
    pub orport: TcpListener,
}

impl Site {
    pub fn new() -> Self {
        Self::with_operator("Neg")
    }

    /// A site whose `paper` model applies one ONNX operator to 30 directions.
    pub fn with_operator(operator: &str) -> Self {
        let folder = TempDir::new().unwrap();
        models::write_paper(&folder.path().join("models"), operator);
        Self {
            folder,
            orport: loopback(),
        }
    }

    pub fn state(&self) -> PathBuf {
        self.folder.path().join("data dir/pt_state")
    }

    pub fn command(&self, options: &str) -> Command {
        self.adapt(managed(SAD_PT, &self.state()), options)
    }

    pub fn adapt(&self, mut command: Command, options: &str) -> Command {
        let models = self.folder.path().join("models");
        let options = format!("models={} {options}", models.display());
        as_bridge(&mut command, "sad", &self.orport, &options);
        command
    }

    pub fn start(&self, options: &str) -> Transport {
        Transport::start(&mut self.command(options))
    }

    pub fn assert_tor_was_not_contacted(&self) {
        assert_unvisited(&self.orport);
    }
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
    pub site: Site,
    pub bridge: Transport,
    pub client: Transport,
}

impl Rig {
    pub fn new(options: &str) -> Self {
        let site = Site::new();
        let bridge = site.start(options);
        Self::around(site, bridge)
    }

    pub fn around(site: Site, bridge: Transport) -> Self {
        Self {
            site,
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
        (near, accept(&self.site.orport))
    }

    pub fn link(&self, arguments: &str) -> (TcpStream, TcpStream) {
        self.link_via(self.address(), arguments)
    }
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
