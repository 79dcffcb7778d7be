//! Whom a bridge lets in: the handshake, and the silence that everyone else meets.

use std::net::IpAddr;
use std::ops::RangeInclusive;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::desk::{Desk, Reply};
use super::gate::{Gate, Pass, Share};
use super::key_ring::KeyRing;
use super::{descriptors, net};
use crate::pt::state::StateFolder;
use crate::settings::BridgeSettings;
use sad_infer::Models;
use sad_proto::defense::{Budget, Caps, Header, Plan};
use sad_proto::link::{FRAME_LEN, Session, hello_unsealer};

/// A connection without a finished handshake is closed after a time drawn from here on arrival.
const PATIENCE: RangeInclusive<Duration> = Duration::from_secs(10)..=Duration::from_secs(60);

pub struct Door {
    desk: Arc<Desk>,
    gate: Arc<Gate>,
}

/// What a finished handshake settled.
pub struct Agreement {
    pub session: Session,
    pub plan: Plan,
    pub share: Share,
}

impl Door {
    /// Raises the limit on open files, and opens the replay filter.
    pub fn new(
        keys: Arc<KeyRing>,
        models: Models,
        settings: &BridgeSettings,
        state: StateFolder,
    ) -> Arc<Self> {
        let max_rate = settings.client_rate.unwrap_or(Caps::default().max_rate);
        let caps = Caps {
            max_rate: max_rate.min(settings.total_rate.unwrap_or(u32::MAX)),
        };
        let budget = Budget {
            client_rate: settings.client_rate,
            total_rate: settings.total_rate,
        };
        let descriptors = descriptors::claim(Gate::descriptors_for(settings.max_clients));
        let gate = Gate::new(settings.max_clients, budget, descriptors);
        let desk = Desk::new(keys, models, caps, Arc::clone(&gate), state);
        Arc::new(Self { desk, gate })
    }

    /// Waits until there is a descriptor for another connection.
    pub async fn settle(&self) {
        self.gate.settle().await;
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

    async fn greet(&self, link: &mut TcpStream, pass: &Pass) -> Option<Agreement> {
        let mut unsealer = hello_unsealer(&self.desk.keys.candidates());
        let message = net::read_envelope(link, &mut unsealer).await.ok()?.ok()?;
        let Reply { bytes, offer } = self
            .desk
            .reply_to(unsealer.bridge()?, message, pass.origin)
            .await?;
        link.write_all(&bytes).await.ok()?;
        let Some((mut session, plan, caps)) = offer else {
            link.shutdown().await.ok()?;
            return None;
        };

        // A hello can be copied. Only this frame proves that the sender holds the link's keys.
        let mut confirmation = [0; FRAME_LEN];
        link.read_exact(&mut confirmation).await.ok()?;
        if session.opener.open(&mut confirmation) != Ok(Some((Header::default(), &[]))) {
            return None;
        }
        Some(Agreement {
            session,
            plan,
            share: pass.become_link(caps)?,
        })
    }
}
