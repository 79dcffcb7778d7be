//! A client, configured by the client section of `torrc.example`, with an observer on its link.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::bridge::BridgeNode;
use super::error::TestnetError;
use super::loopback::free_address;
use super::network::{Network, alias};
use super::node::Node;
use super::shaper::{Shape, Shaper};
use super::tap::Tap;
use super::torrc;
use sad_proto::defense::Profile;

/// How a client reaches its bridge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// Through sad-pt.
    Sad(Profile),
    /// Through obfs4proxy, for comparison.
    Obfs4,
    /// Straight to the bridge's ORPort, with no transport.
    Plain,
}

/// What all of a network's clients share.
#[derive(Clone, Copy, Debug, Default)]
pub struct ClientOptions {
    /// Leaves conflux and the learned circuit timeout on. They need more than the fewest relays.
    pub tor_defaults: bool,
    /// Opens a control socket in each client's folder, which only its owner can enter.
    pub control: bool,
}

/// A bootstrapped client.
pub struct ClientNode {
    control: Option<PathBuf>,
    node: Node,
    socks: SocketAddr,
    tap: Tap,
    _link: Shaper,
}

impl Network {
    /// Starts a client whose link to `bridge` has that `shape`, and waits for its first circuit.
    pub async fn add_client(
        &self,
        bridge: &BridgeNode,
        access: Access,
        shape: impl Into<Shape>,
    ) -> Result<ClientNode, TestnetError> {
        let mut node = self.node("client")?;
        let obfs4 = bridge.obfs4.as_ref().ok_or(TestnetError::NoObfs4);
        let tap = Tap::default();
        let shape = shape.into();
        let open = |target| Shaper::open(target, shape, Some(tap.clone()));
        let fingerprint = &bridge.fingerprint;
        let (link, mut lines) = match access {
            Access::Sad(profile) => {
                let link = open(bridge.address)?;
                // The default is what a line without arguments gets.
                let key = if profile == Profile::default() {
                    bridge.key.clone()
                } else {
                    format!("{} {profile}", bridge.key)
                };
                let lines = torrc::example(
                    "Client",
                    &[
                        ("SAD_PT", &alias(&node, "sad-pt", &self.programs.transport)?),
                        ("ADDRESS", &link.address().ip().to_string()),
                        ("PORT", &link.address().port().to_string()),
                        ("FINGERPRINT", fingerprint),
                        ("KEY", &key),
                    ],
                );
                (link, lines)
            }
            Access::Obfs4 => {
                let obfs4 = obfs4?;
                let link = open(obfs4.address)?;
                let lines = format!(
                    "UseBridges 1\nClientTransportPlugin obfs4 exec {}\nBridge obfs4 {} {fingerprint} {}\n",
                    obfs4.program,
                    link.address(),
                    obfs4.arguments
                );
                (link, lines)
            }
            Access::Plain => {
                let link = open(bridge.or_address)?;
                let lines = format!("UseBridges 1\nBridge {} {fingerprint}\n", link.address());
                (link, lines)
            }
        };
        let control = (self.client_options.control).then(|| node.folder.join("control"));
        if let Some(path) = &control {
            lines += &format!("ControlSocket {}\n", path.display());
        }
        let socks = free_address()?;
        node.start(&format!(
            "{}SocksPort {socks}\n{lines}",
            self.client_lines()
        ))?;
        node.bootstrapped().await?;
        Ok(ClientNode {
            control,
            node,
            socks,
            tap,
            _link: link,
        })
    }
}

impl ClientNode {
    /// tor's SOCKS port.
    pub fn socks(&self) -> SocketAddr {
        self.socks
    }

    /// tor's control socket, if it has one.
    pub fn control(&self) -> Option<&Path> {
        self.control.as_deref()
    }

    /// The observer on the link to the bridge.
    pub fn tap(&self) -> &Tap {
        &self.tap
    }

    /// tor's data directory, which also holds its `torrc`.
    pub fn folder(&self) -> &Path {
        &self.node.folder
    }

    /// tor's log so far, with the transport's lines in it.
    pub fn log(&self) -> String {
        self.node.read("log")
    }
}
