//! The authority and the relays.

use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf, absolute};
use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use tempfile::TempDir;

use super::client::ClientOptions;
use super::error::TestnetError;
use super::loopback::free_address;
use super::node::{Group, Node};
use super::programs::Programs;
use super::shaper::Shaper;
use super::torrc;

/// How to lay the network out.
#[derive(Clone, Debug, Default)]
pub struct NetworkOptions {
    /// The one-way delay of each connection to a relay.
    pub relay_delay: Duration,
    /// Where the nodes' files go and stay. Without it they go to a temporary folder.
    pub folder: Option<PathBuf>,
}

/// A running authority and its relays, all of them exits.
pub struct Network {
    pub(super) client_options: ClientOptions,
    pub(super) programs: Programs,
    group: Arc<Group>,
    folder: PathBuf,
    common: String,
    names_given: AtomicUsize,
    authority: Authority,
    shapers: Vec<Shaper>,
    _temporary: Option<TempDir>,
}

/// What a client must be told to trust this network in place of the public one.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Authority {
    /// The fingerprint of the key that certifies its votes, in hex.
    pub v3_identity: String,
    /// Its fingerprint as a relay, in hex.
    pub fingerprint: String,
    /// Its Ed25519 identity as a relay, in base64.
    pub ed25519: String,
    /// Its ORPort on 127.0.0.1.
    pub or_port: u16,
}

impl Network {
    /// The fewest relays that make a circuit, beside the authority.
    pub const FEWEST_RELAYS: u8 = 2;

    /// Makes keys, starts the relays and waits for a consensus. `progress` hears of each step.
    pub async fn boot(
        programs: Programs,
        options: &NetworkOptions,
        progress: impl Fn(&str),
    ) -> Result<Self, TestnetError> {
        Self::boot_with_relays(programs, options, Self::FEWEST_RELAYS, progress).await
    }

    /// The same, with so many relays beside the authority.
    pub async fn boot_with_relays(
        programs: Programs,
        options: &NetworkOptions,
        relay_count: u8,
        progress: impl Fn(&str),
    ) -> Result<Self, TestnetError> {
        let (folder, temporary) = prepare_folder(options.folder.as_deref())?;
        let mut network = Self {
            client_options: ClientOptions::default(),
            programs,
            group: Arc::new(Group::new()?),
            folder,
            common: String::new(),
            names_given: AtomicUsize::new(0),
            authority: Authority::default(),
            shapers: Vec::new(),
            _temporary: temporary,
        };
        fs::write(
            network.folder.join("resolv.conf"),
            format!("nameserver {}\n", free_address()?),
        )?;

        progress("Making the directory authority's keys");
        let mut authority = network.node("authority")?;
        let directory = free_address()?;
        let (advertised, exit) = network.exit_lines(options.relay_delay)?;
        network.authority =
            make_authority(&authority, &network.programs.gencert, directory, advertised).await?;
        let Authority {
            v3_identity,
            fingerprint,
            or_port,
            ..
        } = &network.authority;
        network.common = torrc::common(*or_port, directory, v3_identity, fingerprint);

        progress(&format!("Starting the authority and {relay_count} relays"));
        let authority_lines = network.server_lines() + &exit;
        authority.start(&(authority_lines.clone() + &torrc::authority(directory, false)))?;
        authority
            .wait_for("start", |node| {
                node.read("log").contains("Bootstrapped 0%").then_some(())
            })
            .await?;
        let mut relays = Vec::new();
        for _ in 0..relay_count {
            let mut relay = network.node("relay")?;
            let (_, exit) = network.exit_lines(options.relay_delay)?;
            relay.start(&(network.server_lines() + &exit))?;
            relays.push(relay);
        }
        for member in relays.iter().chain([&authority]) {
            let entry = format!("router {} ", member.name);
            member
                .wait_for("register", |_| {
                    authority
                        .read("cached-descriptors.new")
                        .contains(&entry)
                        .then_some(())
                })
                .await?;
        }

        progress("Waiting for the authority's vote");
        authority.configure(&(authority_lines + &torrc::authority(directory, true)))?;
        authority.reload().await?;
        let published = |node: &Node| {
            node.read("cached-microdesc-consensus")
                .matches("\nr ")
                .count()
                == relays.len() + 1
        };
        authority
            .wait_for("list every relay", |node| published(node).then_some(()))
            .await?;
        for relay in &relays {
            relay.reload().await?;
        }
        Ok(network)
    }

    /// The torrc lines that put a client on this network and keep it from polling the directory.
    pub fn client_lines(&self) -> String {
        let lines = self.common.clone() + torrc::CLIENT;
        match self.client_options.tor_defaults {
            true => lines,
            false => lines + torrc::FEW_CIRCUITS,
        }
    }

    /// For the clients that join from now on.
    pub fn configure_clients(&mut self, options: ClientOptions) {
        self.client_options = options;
    }

    /// The network's only authority.
    pub fn authority(&self) -> &Authority {
        &self.authority
    }

    /// The folder that holds every node's files.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub(super) fn server_lines(&self) -> String {
        self.common.clone() + &torrc::server(&self.folder.join("resolv.conf"))
    }

    pub(super) fn node(&self, role: &str) -> Result<Node, TestnetError> {
        let name = format!("{role}{}", self.names_given.fetch_add(1, Ordering::Relaxed));
        Ok(Node::create(
            &name,
            &self.folder,
            &self.programs.tor,
            Arc::clone(&self.group),
        )?)
    }

    fn exit_lines(&mut self, delay: Duration) -> Result<(SocketAddr, String), TestnetError> {
        let listening = free_address()?;
        let mut advertised = listening;
        if !delay.is_zero() {
            let shaper = Shaper::open(listening, delay, None)?;
            advertised = shaper.address();
            self.shapers.push(shaper);
        }
        Ok((advertised, torrc::exit(advertised, listening)))
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        self.group.end();
    }
}

/// Gives `target` a path inside the node's folder, since tor splits its lines at spaces.
pub(super) fn alias(node: &Node, name: &str, target: &Path) -> Result<String, TestnetError> {
    let link = node.folder.join(name);
    symlink(absolute(target)?, &link)?;
    Ok(link.display().to_string())
}

fn prepare_folder(named: Option<&Path>) -> Result<(PathBuf, Option<TempDir>), TestnetError> {
    let (folder, temporary) = match named {
        Some(folder) => (absolute(folder)?, None),
        None => {
            let temporary = TempDir::with_prefix("sad-pt-")?;
            (absolute(temporary.path())?, Some(temporary))
        }
    };
    let refuse = |cause: &str| TestnetError::Folder {
        folder: folder.display().to_string(),
        cause: cause.into(),
    };
    if folder
        .to_str()
        .is_none_or(|text| text.contains(|c: char| c.is_whitespace() || c == '#'))
    {
        return Err(refuse("a torrc cannot hold its name"));
    }
    let entries = fs::create_dir_all(&folder).and_then(|()| fs::read_dir(&folder));
    if entries
        .map_err(|error| refuse(&error.to_string()))?
        .next()
        .is_some()
    {
        return Err(refuse("it is not empty"));
    }
    Ok((folder, temporary))
}

async fn make_authority(
    node: &Node,
    gencert: &Path,
    directory: SocketAddr,
    or_address: SocketAddr,
) -> Result<Authority, TestnetError> {
    let mut certify = Command::new(gencert);
    certify.args([
        "--create-identity-key",
        "--passphrase-fd",
        "0",
        "-a",
        &directory.to_string(),
    ]);
    certify.args([
        "-i",
        "keys/authority_identity_key",
        "-s",
        "keys/authority_signing_key",
        "-c",
        "keys/authority_certificate",
    ]);
    let ((), fingerprint) = tokio::try_join!(node.run(&mut certify), node.make_identity())?;
    let field = |file: &str, key: &str| {
        let text = node.read(file);
        let value = text
            .lines()
            .find_map(|line| line.strip_prefix(key))
            .map(|value| value.trim().to_owned());
        value.ok_or_else(|| node.failure(&format!("wrote no {file}")))
    };
    Ok(Authority {
        v3_identity: field("keys/authority_certificate", "fingerprint ")?,
        fingerprint,
        ed25519: field("fingerprint-ed25519", &node.name)?,
        or_port: or_address.port(),
    })
}
