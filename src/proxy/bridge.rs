//! The bridge's end: answers clients that hold its key, and carries their streams to tor.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use tokio::net::{TcpListener, TcpStream};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::door::{Agreement, Door};
use super::driver::Driver;
use super::gate::Pass;
use super::key_ring::KeyRing;
use super::lead::BridgeLead;
use super::ledger::Ledger;
use super::link_error::LinkError;
use super::oracle::Oracle;
use super::watchdog::Watchdog;
use super::workers::Workers;
use super::{net, system};
use crate::pt::env::{OrPort, Outbound};
use crate::pt::extorport::{self, Cookie, OrPortError};
use crate::pt::shutdown::Running;
use crate::pt::state::StateFolder;
use crate::settings::BridgeSettings;
use crate::status::TOTALS;
use sad_infer::Models;
use sad_proto::defense::{Engine, Plan, Violation};

/// For tor to take a client.
const TOR_TIMEOUT: Duration = Duration::from_secs(10);

/// A running bridge.
pub struct BridgeProxy {
    door: Arc<Door>,
    oracle: Arc<Oracle>,
    ledger: Arc<Ledger>,
    tor: OrPort,
    outbound: Outbound,
    workers: Workers,
}

impl BridgeProxy {
    /// Opens the replay filter. Threads start when links need them.
    pub fn new(
        keys: Arc<KeyRing>,
        models: Models,
        settings: &BridgeSettings,
        state: StateFolder,
        tor: OrPort,
        outbound: Outbound,
    ) -> io::Result<Self> {
        system::spare_address_space();
        let oracle = Oracle::new(models.clone())?;
        let watchdog = Watchdog::new(Arc::clone(&oracle));
        let cores = available_parallelism().map_or(1, usize::from);
        Ok(Self {
            door: Door::new(keys, models, settings, state),
            oracle,
            ledger: Ledger::new(settings.max_memory),
            tor,
            outbound,
            workers: Workers::new(cores, move |worker| watchdog.start(worker)),
        })
    }

    /// Serves clients until the process drains.
    pub async fn serve(self, listener: TcpListener, mut running: Running) {
        let door = Arc::clone(&self.door);
        let bridge = Arc::new(self);
        let keeper = Arc::clone(&bridge);
        tokio::spawn(async move { keeper.ledger.keep(|| keeper.workers.sweep()).await });
        while let Some((link, peer)) = running.unless_draining(net::accept(&listener)).await {
            let Some((pass, evicted)) = bridge.door.enter(peer.ip()) else {
                continue;
            };
            let (bridge, running) = (Arc::clone(&bridge), running.clone());
            tokio::spawn(async move {
                tokio::select! {
                    () = bridge.carry(link, peer, pass) => {}
                    _ = evicted => {}
                }
                drop(running);
            });
            door.settle().await;
        }
    }

    /// `pass` stands for the connection's descriptors, so it outlasts them.
    async fn carry(&self, link: TcpStream, peer: SocketAddr, pass: Pass) {
        // Boxed, so that an idle link does not keep the handshake's memory.
        if let Some((driver, _pass)) = Box::pin(self.open(link, peer, pass)).await
            && let Err(error) = self.workers.carry(driver).await
        {
            report(&error);
        }
    }

    async fn open(
        &self,
        mut link: TcpStream,
        peer: SocketAddr,
        mut pass: Pass,
    ) -> Option<(Box<Driver>, Arc<Pass>)> {
        net::tune_link(&link).ok()?;
        let Agreement {
            session,
            plan,
            share,
        } = self.door.answer(&mut link, &mut pass).await?;
        TOTALS.count_connection();

        let tor = timeout(TOR_TIMEOUT, self.connect_to_tor(peer)).await;
        let tor = tor
            .unwrap_or_else(|late| Err(OrPortError::Io(late.into())))
            .inspect_err(|error| tracing::warn!("cannot hand a client to tor: {error}"))
            .ok()?;
        let pass = Arc::new(pass);
        let lead = BridgeLead {
            oracle: Arc::clone(&self.oracle),
            share,
            account: self.ledger.open_account(),
            is_paced: matches!(plan, Plan::Paced(_)),
            _pass: Arc::clone(&pass),
        };
        let engine = Engine::bridge(plan, lead.share.caps(), rand::random());
        let driver = Driver::new(engine, (link, session), tor, Some(Box::new(lead)));
        Some((driver.ok()?, pass))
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
        LinkError::Hoarding => {
            tracing::warn!("closed a link: {error}; if that is common, raise max-memory");
        }
        // Clients vanish all day, and tor's default log must not show when.
        _ => tracing::debug!("closed a link: {error}"),
    }
}
