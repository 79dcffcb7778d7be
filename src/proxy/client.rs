//! The user's end: takes tor's SOCKS connections and carries each over a link.

use std::collections::HashSet;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::AsyncWriteExt;
use tokio::net::{TcpListener, TcpStream, lookup_host};
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::driver::Driver;
use super::workers::Workers;
use super::{lock, net};
use crate::clock;
use crate::pt::env::Outbound;
use crate::pt::shutdown::Running;
use crate::pt::socks::{self, Reply, SocksRequest};
use crate::pt::target::Target;
use crate::pt::upstream::{TunnelError, Upstream};
use crate::settings::{BridgeLine, BridgeLineError};
use crate::status::TOTALS;
use sad_proto::defense::{Caps, Engine, Header, Profile};
use sad_proto::link::{ClientHandshake, HandshakeError, Session};

/// Connections to the SOCKS port at once. tor needs one or two for each bridge.
const MAX_CONNECTIONS: usize = 10_000;
/// For tor to make its request.
const SOCKS_TIMEOUT: Duration = Duration::from_secs(10);
/// For TCP, and the upstream proxy if there is one.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// For the bridge's reply.
const REPLY_TIMEOUT: Duration = Duration::from_secs(15);

/// How bridges are reached.
#[derive(Default)]
pub struct Route {
    /// If there is one, nothing connects anywhere else.
    pub proxy: Option<Upstream>,
    /// The source addresses.
    pub outbound: Outbound,
}

/// A link whose handshake is over.
pub struct DialedLink {
    socket: TcpStream,
    session: Session,
    /// The lower of the two ends' caps.
    pub caps: Caps,
}

/// Why there is no link. Each message gives the cause and the remedy, and no address.
#[derive(Debug, thiserror::Error)]
pub enum DialError {
    /// The user's line is wrong.
    #[error("bad Bridge line: {0}")]
    Line(#[from] BridgeLineError),
    /// TCP failed.
    #[error(
        "cannot reach the bridge: {0}; check the Bridge line's address and port, and your network"
    )]
    Unreachable(io::Error),
    /// The upstream proxy gave no tunnel.
    #[error("cannot reach the bridge through the proxy: {0}")]
    Proxy(#[from] TunnelError),
    /// A bridge says nothing to a wrong key or clock.
    #[error(
        "the bridge does not answer; check that the Bridge line's key is this bridge's, and that \
         this computer's clock is right to within 6 hours"
    )]
    Silent,
    /// The answer is a refusal, or is not the bridge's.
    #[error(transparent)]
    Handshake(#[from] HandshakeError),
}

impl DialError {
    fn reply(&self) -> Reply {
        match self {
            Self::Unreachable(error) | Self::Proxy(TunnelError::Io(error)) => error.into(),
            Self::Silent => Reply::TimedOut,
            Self::Handshake(HandshakeError::Refused(_)) => Reply::NotAllowed,
            Self::Line(_) | Self::Proxy(_) | Self::Handshake(_) => Reply::GeneralFailure,
        }
    }
}

impl Route {
    /// Connects to a bridge and makes the handshake.
    pub async fn dial(&self, target: &Target, line: &BridgeLine) -> Result<DialedLink, DialError> {
        let mut socket = match timeout(CONNECT_TIMEOUT, self.connect(target)).await {
            Ok(connected) => connected?,
            Err(late) if self.proxy.is_some() => return Err(TunnelError::Io(late.into()).into()),
            Err(late) => return Err(DialError::Unreachable(late.into())),
        };
        net::tune_link(&socket).map_err(DialError::Unreachable)?;
        let now = clock::minute();
        let (handshake, hello) =
            ClientHandshake::start(line.key, line.terms, now, &mut rand::rng())?;
        socket
            .write_all(&hello)
            .await
            .map_err(DialError::Unreachable)?;
        let mut unsealer = handshake.reply_unsealer();
        let reply = net::read_envelope(&mut socket, &mut unsealer);
        let Ok(Ok(reply)) = timeout(REPLY_TIMEOUT, reply).await else {
            return Err(DialError::Silent);
        };
        let (mut session, theirs) = handshake.finish(&reply?)?;

        let mut confirmation = Vec::new();
        session
            .sealer
            .seal(Header::default(), &[], &mut confirmation);
        socket
            .write_all(&confirmation)
            .await
            .map_err(DialError::Unreachable)?;
        let caps = Caps {
            max_rate: theirs.max_rate.min(line.terms.caps.max_rate),
        };
        Ok(DialedLink {
            socket,
            session,
            caps,
        })
    }

    async fn connect(&self, target: &Target) -> Result<TcpStream, DialError> {
        let Some(proxy) = &self.proxy else {
            return self
                .connect_directly(target)
                .await
                .map_err(DialError::Unreachable);
        };
        let mut socket = net::connect(proxy.address, self.outbound)
            .await
            .map_err(TunnelError::Io)?;
        proxy.tunnel(&mut socket, target).await?;
        Ok(socket)
    }

    async fn connect_directly(&self, target: &Target) -> io::Result<TcpStream> {
        let addresses = match target {
            Target::Address(address) => vec![*address],
            Target::Name(name, port) => lookup_host((name.as_str(), *port)).await?.collect(),
        };
        let mut outcome = Err(io::ErrorKind::HostUnreachable.into());
        for address in addresses {
            outcome = net::connect(address, self.outbound).await;
            if outcome.is_ok() {
                break;
            }
        }
        outcome
    }
}

/// A running client.
pub struct ClientProxy {
    route: Route,
    workers: Workers,
    announced: Mutex<HashSet<Profile>>,
}

impl ClientProxy {
    /// A client that reaches bridges by `route`.
    pub fn new(route: Route) -> Self {
        Self {
            route,
            workers: Workers::single(),
            announced: Mutex::default(),
        }
    }

    /// Serves tor until the process drains.
    pub async fn serve(self, listener: TcpListener, mut running: Running) {
        let client = Arc::new(self);
        let places = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        while let Some((tor, _)) = running.unless_draining(net::accept(&listener)).await {
            let Ok(place) = Arc::clone(&places).try_acquire_owned() else {
                tracing::warn!("too many connections to the SOCKS port; only tor should use it");
                continue;
            };
            let (client, running) = (Arc::clone(&client), running.clone());
            tokio::spawn(async move {
                // Boxed, so that an idle link does not keep the handshake's memory.
                if let Some(driver) = Box::pin(client.open(tor)).await
                    && let Err(error) = client.workers.carry(driver).await
                {
                    tracing::warn!("closed a link to the bridge: {error}");
                }
                drop((place, running));
            });
        }
    }

    async fn open(&self, mut tor: TcpStream) -> Option<Box<Driver>> {
        tor.set_nodelay(true).ok()?;
        let request = timeout(SOCKS_TIMEOUT, socks::accept(&mut tor)).await.ok()?;
        let request = request
            .inspect_err(|error| tracing::debug!("dropped a connection to the SOCKS port: {error}"))
            .ok()?;
        match self.dial(&request).await {
            Ok((link, profile)) => {
                self.announce(profile);
                TOTALS.count_connection();
                socks::answer(&mut tor, Reply::Succeeded).await.ok()?;
                let engine = Engine::client(profile, link.caps, rand::random());
                Driver::new(engine, (link.socket, link.session), tor, None).ok()
            }
            Err(error) => {
                tracing::warn!("{error}");
                TOTALS.count_refusal();
                let _ = socks::answer(&mut tor, error.reply()).await;
                None
            }
        }
    }

    async fn dial(&self, request: &SocksRequest) -> Result<(DialedLink, Profile), DialError> {
        let line = BridgeLine::from_socks(&request.arguments)?;
        Ok((
            self.route.dial(&request.target, &line).await?,
            line.terms.profile,
        ))
    }

    fn announce(&self, profile: Profile) {
        if lock(&self.announced).insert(profile) {
            match profile {
                Profile::Paced(level) if level.is_custom() => tracing::warn!(
                    "connected with {profile}, which takes whatever menu the bridge has: there is \
                     no promise of how much it tells an observer"
                ),
                Profile::Paced(_) => tracing::info!("connected with {profile}"),
                Profile::Paper { .. } => tracing::warn!(
                    "connected with {profile}, which does not stop an attacker who retrains; \
                     for protection, remove the profile and its rates from the Bridge line"
                ),
            }
        }
    }
}
