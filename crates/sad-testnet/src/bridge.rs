//! A bridge, configured by the bridge section of `torrc.example`.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use super::error::TestnetError;
use super::loopback::free_address;
use super::network::{Network, alias};
use super::node::Node;
use super::torrc;
use sad_infer::{Backend, ModelSettings};

/// What a bridge runs.
#[derive(Clone, Debug, Default)]
pub struct BridgeOptions {
    /// Its models and backend.
    pub models: ModelSettings,
    /// Further `key=value` settings of the transport.
    pub settings: Vec<String>,
    /// obfs4proxy, if the bridge should serve obfs4 too.
    pub obfs4: Option<PathBuf>,
    /// A proxy through which it connects to relays, and which can so shape its circuits.
    ///
    /// It hears HAProxy's one line. With any other kind, tor would end the bridge's transports.
    pub via: Option<SocketAddr>,
}

/// A bootstrapped bridge.
pub struct BridgeNode {
    node: Node,
    pub(super) fingerprint: String,
    pub(super) or_address: SocketAddr,
    pub(super) address: SocketAddr,
    pub(super) key: String,
    pub(super) obfs4: Option<Obfs4>,
}

pub(super) struct Obfs4 {
    pub program: String,
    pub address: SocketAddr,
    pub arguments: String,
}

impl Network {
    /// Starts a bridge and waits until it can serve clients.
    pub async fn add_bridge(&self, options: &BridgeOptions) -> Result<BridgeNode, TestnetError> {
        let mut node = self.node("bridge")?;
        let (or_address, address) = (free_address()?, free_address()?);
        let mut lines = self.server_lines() + "ExitRelay 0\n";
        lines += &torrc::example(
            "Bridge",
            &[
                ("SAD_PT", &alias(&node, "sad-pt", &self.programs.transport)?),
                ("ADDRESS", &address.ip().to_string()),
                ("PORT", &address.port().to_string()),
            ],
        )
        .replace("127.0.0.1:auto", &or_address.to_string());
        if let Some(proxy) = options.via {
            lines += &format!("TCPProxy haproxy {proxy}\n");
        }
        let settings = settings(&node, options)?;
        if !settings.is_empty() {
            lines += &format!("ServerTransportOptions sad {}\n", settings.join(" "));
        }
        let mut obfs4 = None;
        if let Some(program) = &options.obfs4 {
            let (program, address) = (alias(&node, "obfs4proxy", program)?, free_address()?);
            lines += &format!(
                "ServerTransportPlugin obfs4 exec {program}\nServerTransportListenAddr obfs4 {address}\n"
            );
            obfs4 = Some(Obfs4 {
                program,
                address,
                arguments: String::new(),
            });
        }
        node.start(&lines)?;

        let key = published(&node, "sad", "key").await?;
        if let Some(obfs4) = &mut obfs4 {
            obfs4.arguments = format!(
                "cert={} iat-mode=0",
                published(&node, "obfs4", "cert").await?
            );
        }
        node.bootstrapped().await?;
        Ok(BridgeNode {
            fingerprint: node.fingerprint()?,
            node,
            or_address,
            address,
            key,
            obfs4,
        })
    }
}

fn settings(node: &Node, options: &BridgeOptions) -> Result<Vec<String>, TestnetError> {
    let mut settings = options.settings.clone();
    let ModelSettings {
        backend,
        onnxruntime,
        models,
    } = &options.models;
    if *backend != Backend::Auto {
        settings.push(format!("backend={backend}"));
    }
    for (key, path) in [("onnxruntime", onnxruntime), ("models", models)] {
        if let Some(path) = path {
            settings.push(format!("{key}={}", alias(node, key, path)?));
        }
    }
    Ok(settings)
}

/// One argument of the bridge line that a transport leaves in its state folder.
async fn published(node: &Node, transport: &str, argument: &str) -> Result<String, TestnetError> {
    node.wait_for(&format!("start {transport}"), |node| {
        if !node
            .read("log")
            .contains(&format!("Registered server transport '{transport}'"))
        {
            return None;
        }
        let file = node.read(&format!("pt_state/{transport}_bridgeline.txt"));
        let mut words = file
            .lines()
            .rfind(|line| line.starts_with("Bridge "))?
            .split_whitespace();
        words
            .find_map(|word| word.strip_prefix(argument)?.strip_prefix('='))
            .map(str::to_owned)
    })
    .await
}

impl BridgeNode {
    /// The line that a client needs, without the word `Bridge`.
    pub fn line(&self) -> String {
        format!("sad {} {} key={}", self.address, self.fingerprint, self.key)
    }

    /// The same for obfs4, if the bridge serves it.
    pub fn obfs4_line(&self) -> Option<String> {
        self.obfs4.as_ref().map(|obfs4| {
            format!(
                "obfs4 {} {} {}",
                obfs4.address, self.fingerprint, obfs4.arguments
            )
        })
    }

    /// Where the transport listens.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// tor's data directory.
    pub fn folder(&self) -> &Path {
        &self.node.folder
    }

    /// tor's log so far, with the transport's lines in it.
    pub fn log(&self) -> String {
        self.node.read("log")
    }

    /// The inference backend that the transport said it started.
    pub fn backend(&self) -> Option<Backend> {
        let log = self.log();
        let (_, rest) = log.split_once("inference backend: ")?;
        rest.split(|c: char| !c.is_ascii_alphabetic())
            .next()?
            .parse()
            .ok()
    }
}
