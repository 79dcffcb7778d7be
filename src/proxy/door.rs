//! Whom a bridge lets in: the handshake, and the silence that everyone else meets.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::gate::{Gate, Pass, Share};
use super::replay_store::ReplayStore;
use super::{lock, net};
use crate::clock;
use crate::pt::state::StateFolder;
use crate::settings::BridgeSettings;
use crate::status::TOTALS;
use sad_infer::Models;
use sad_proto::defense::{Caps, Header, Plan};
use sad_proto::link::{
    FRAME_LEN, Hello, Refusal, Rejection, SecretKey, Session, Terms, hello_unsealer,
};

/// A connection without a finished handshake is closed after a time drawn from here on arrival.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(60);

pub struct Door {
    key: SecretKey,
    models: Models,
    caps: Caps,
    replays: Mutex<ReplayStore>,
    gate: Arc<Gate>,
}

/// What a finished handshake settled.
pub struct Agreement {
    pub session: Session,
    pub plan: Plan,
    pub share: Share,
}

impl Door {
    /// Opens the replay filter.
    pub fn new(
        key: SecretKey,
        models: Models,
        settings: &BridgeSettings,
        state: StateFolder,
    ) -> Arc<Self> {
        let max_rate = settings.client_rate.unwrap_or(Caps::default().max_rate);
        Arc::new(Self {
            key,
            models,
            caps: Caps {
                max_rate: max_rate.min(settings.total_rate.unwrap_or(u32::MAX)),
            },
            replays: Mutex::new(ReplayStore::open(state, clock::minute())),
            gate: Gate::new(
                settings.max_clients,
                settings.client_rate,
                settings.total_rate,
            ),
        })
    }

    /// Counts a new connection in. It must be dropped when the receiver ends.
    pub fn enter(&self, peer: IpAddr) -> Option<(Pass, oneshot::Receiver<()>)> {
        let entry = self.gate.enter(peer);
        if entry.is_none() {
            tracing::debug!("an address has too many connections; further ones are closed");
        }
        entry
    }

    /// Every failure looks the same from outside, wherever in the handshake it happens.
    pub async fn answer(
        self: &Arc<Self>,
        link: &mut TcpStream,
        pass: &mut Pass,
    ) -> Option<Agreement> {
        let greeting = async {
            let agreement = self.greet(link, pass).await;
            if agreement.is_none() {
                net::discard(link).await;
            }
            agreement
        };
        timeout(rand::random_range(PATIENCE), greeting).await.ok()?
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
        let door = Arc::clone(self);
        let hello = spawn_blocking(move || door.admit(&message)).await.ok()??;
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
        confirmed.then(|| Agreement {
            session,
            plan,
            share: pass.become_link(terms.caps),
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
        let plan = self.models.plan(profile).map_err(|_| {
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
}
