//! The bridge's end: answers clients that hold its key, and carries their streams to tor.

use std::io;
use std::net::SocketAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::driver::Driver;
use super::gate::{Gate, Pass};
use super::lead::Commons;
use super::link_error::LinkError;
use super::replay_store::ReplayStore;
use super::timer::Timer;
use super::wire::Wire;
use super::{lock, net};
use crate::clock;
use crate::pt::env::{OrPort, Outbound};
use crate::pt::extorport::{self, Cookie, OrPortError};
use crate::pt::shutdown::Running;
use crate::pt::state::StateFolder;
use crate::settings::BridgeSettings;
use crate::status::TOTALS;
use sad_infer::Models;
use sad_proto::defense::{Caps, Engine, Header, Plan, Violation};
use sad_proto::link::{
    FRAME_LEN, Hello, Refusal, Rejection, SecretKey, Session, Terms, hello_unsealer,
};

/// A connection without a finished handshake is closed after a time drawn from here on arrival.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(60);
/// For tor to take a client.
const TOR_TIMEOUT: Duration = Duration::from_secs(10);

/// A running bridge.
pub struct BridgeProxy {
    key: SecretKey,
    commons: Arc<Commons>,
    caps: Caps,
    tor: OrPort,
    outbound: Outbound,
    replays: Mutex<ReplayStore>,
    gate: Arc<Gate>,
    timer: Timer,
}

/// What a finished handshake settled.
struct Agreement {
    session: Session,
    plan: Plan,
    caps: Caps,
}

impl BridgeProxy {
    /// Opens the replay filter and starts the timer's and the watchdog's threads.
    pub fn new(
        key: SecretKey,
        models: Models,
        settings: &BridgeSettings,
        state: StateFolder,
        tor: OrPort,
        outbound: Outbound,
    ) -> io::Result<Self> {
        let max_rate = settings.client_rate.unwrap_or(Caps::default().max_rate);
        Ok(Self {
            key,
            commons: Commons::start(models, settings)?,
            caps: Caps {
                max_rate: max_rate.min(settings.total_rate.unwrap_or(u32::MAX)),
            },
            tor,
            outbound,
            replays: Mutex::new(ReplayStore::open(state, clock::minute())),
            gate: Gate::new(
                settings.max_clients,
                settings.client_rate,
                settings.total_rate,
            ),
            timer: Timer::start()?,
        })
    }

    /// Serves clients until the process drains.
    pub async fn serve(self, listener: TcpListener, mut running: Running) {
        let bridge = Arc::new(self);
        while let Some((link, peer)) = running.unless_draining(net::accept(&listener)).await {
            let Some((mut pass, evicted)) = bridge.gate.enter(peer.ip()) else {
                tracing::debug!("an address has too many connections; further ones are closed");
                continue;
            };
            let (bridge, running) = (Arc::clone(&bridge), running.clone());
            tokio::spawn(async move {
                // Boxed, so that an idle link does not keep the handshake's memory.
                if let Some(driver) = Box::pin(bridge.open(link, peer, &mut pass, evicted)).await
                    && let Err(error) = driver.run().await
                {
                    report(&error);
                }
                drop((pass, running));
            });
        }
    }

    async fn open(
        self: &Arc<Self>,
        mut link: TcpStream,
        peer: SocketAddr,
        pass: &mut Pass,
        evicted: oneshot::Receiver<()>,
    ) -> Option<Driver> {
        net::tune_link(&link).ok()?;
        // Every failure looks the same from outside, wherever in the handshake it happens.
        let greeting = async {
            let agreement = self.greet(&mut link, pass).await;
            if agreement.is_none() {
                net::discard(&link).await;
            }
            agreement
        };
        let Agreement {
            session,
            plan,
            caps,
        } = tokio::select! {
            agreement = timeout(rand::random_range(PATIENCE), greeting) => agreement.ok()??,
            _ = evicted => return None,
        };
        pass.stop_waiting();
        TOTALS.count_connection();

        let tor = timeout(TOR_TIMEOUT, self.connect_to_tor(peer)).await;
        let tor = tor
            .unwrap_or_else(|late| Err(OrPortError::Io(late.into())))
            .inspect_err(|error| tracing::warn!("cannot hand a client to tor: {error}"))
            .ok()?;
        let engine = Engine::bridge(plan, caps, rand::random());
        Some(Driver::new(
            engine,
            Wire::new(link, session),
            tor,
            self.timer.clock(),
            Some(self.commons.lead(pass, caps)),
        ))
    }

    async fn greet(self: &Arc<Self>, link: &mut TcpStream, pass: &mut Pass) -> Option<Agreement> {
        let message = net::read_envelope(link, hello_unsealer(&self.key))
            .await
            .ok()?
            .ok()?;
        if !pass.count_hello(clock::minute()) {
            tracing::debug!("an address makes too many handshakes; further ones get no answer");
            return None;
        }
        // Curve arithmetic and the disk would hold up the ticks of every link.
        let bridge = Arc::clone(self);
        let hello = spawn_blocking(move || bridge.admit(&message))
            .await
            .ok()??;
        let (terms, plan) = match self.consider(&hello, pass) {
            Ok(offer) => offer,
            Err(refusal) => {
                TOTALS.count_refusal();
                let reply = spawn_blocking(move || hello.refuse(refusal, &mut rand::rng()));
                link.write_all(&reply.await.ok()?.ok()?).await.ok()?;
                link.shutdown().await.ok()?;
                return None;
            }
        };
        let accepted = spawn_blocking(move || hello.accept(terms, &mut rand::rng()));
        let (mut session, reply) = accepted.await.ok()?.ok()?;
        link.write_all(&reply).await.ok()?;

        // A hello can be copied. Only this frame proves that the sender holds the link's keys.
        let mut confirmation = [0; FRAME_LEN];
        link.read_exact(&mut confirmation).await.ok()?;
        let opened = session.opener.open(&mut confirmation);
        let confirmed = opened == Ok(Some((Header::default(), &[])));
        confirmed.then_some(Agreement {
            session,
            plan,
            caps: terms.caps,
        })
    }

    fn admit(&self, message: &[u8]) -> Option<Hello> {
        let hello = Hello::read(&self.key, message, &mut rand::rng()).ok()?;
        match lock(&self.replays).admit(hello.stamp, clock::minute()) {
            Ok(()) => return Some(hello),
            Err(cause @ Rejection::Replay) => tracing::debug!("ignored a handshake: {cause}"),
            Err(cause) => tracing::warn!("ignored a handshake: {cause}"),
        }
        None
    }

    fn consider(&self, hello: &Hello, pass: &mut Pass) -> Result<(Terms, Plan), Refusal> {
        let Terms { profile, caps } = hello.terms.inspect_err(|_| {
            tracing::info!(
                "refused a client with an unknown version or profile; is sad-pt up to date?"
            );
        })?;
        let plan = self.commons.models.plan(profile).map_err(|_| {
            tracing::info!(
                "refused a client that asked for a level or a rate which this bridge lacks"
            );
            Refusal::NoModel
        })?;
        if !pass.reserve_link() {
            tracing::warn!(
                "refused a client at a limit; raise max-clients, total-rate or client-rate"
            );
            return Err(Refusal::Capacity);
        }
        let caps = Caps {
            max_rate: caps.max_rate.min(self.caps.max_rate),
        };
        Ok((Terms { profile, caps }, plan))
    }

    async fn connect_to_tor(&self, client: SocketAddr) -> Result<TcpStream, OrPortError> {
        match &self.tor {
            OrPort::Plain(port) => Ok(net::connect(*port, self.outbound).await?),
            OrPort::Extended(port, cookie_file) => {
                let cookie_file = cookie_file.clone();
                let cookie = spawn_blocking(move || Cookie::read(&cookie_file));
                let cookie = cookie.await.map_err(io::Error::from)??;
                let mut tor = net::connect(*port, self.outbound).await?;
                extorport::introduce(&mut tor, &cookie, rand::random(), client).await?;
                Ok(tor)
            }
        }
    }
}

fn report(error: &LinkError) {
    match error {
        LinkError::Inference(_)
        | LinkError::Violation(Violation::BadAnswer | Violation::NoAnswer) => tracing::error!(
            "closed a link rather than carry it unpadded: {error}; check the backend and the models"
        ),
        LinkError::Frame(_) => tracing::warn!("closed a link: {error}"),
        // Clients vanish all day, and tor's default log must not show when.
        _ => tracing::debug!("closed a link: {error}"),
    }
}
