//! What a bridge lends each of its links: its models, and a share of its operator's caps.

use std::io;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use sad_infer::Models;
use sad_proto::defense::{Budget, Caps, Question, Share};

use super::driver::{Answer, Lead};
use super::gate::{ClientId, Pass};
use super::mutex::lock;
use super::watchdog::Watchdog;
use crate::settings::BridgeSettings;

/// What all links of a bridge have in common.
pub struct Commons {
    pub models: Models,
    watchdog: Watchdog,
    budget: Option<Mutex<Budget<ClientId>>>,
    began: Instant,
}

impl Commons {
    /// Starts the watchdog's thread.
    pub fn start(models: Models, settings: &BridgeSettings) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            models,
            watchdog: Watchdog::start()?,
            budget: Budget::new(settings.client_rate, settings.total_rate).map(Mutex::new),
            began: Instant::now(),
        }))
    }

    /// For a link whose handshake settled on `agreed`.
    pub fn lead(self: &Arc<Self>, pass: &Pass, agreed: Caps) -> Box<dyn Lead> {
        Box::new(BridgeLead {
            commons: Arc::clone(self),
            share: Share::new(pass.client, pass.number, agreed),
        })
    }
}

struct BridgeLead {
    commons: Arc<Commons>,
    share: Share<ClientId>,
}

impl Lead for BridgeLead {
    fn ask(&self, question: Question) -> Answer {
        let commons = Arc::clone(&self.commons);
        Box::pin(async move { commons.watchdog.watch(commons.models.ask(question)).await })
    }

    fn count_received(&mut self, frames: usize) {
        self.share.count_received(frames);
    }

    fn count_sent(&mut self, frames: usize) -> Option<Caps> {
        let mut budget = lock(self.commons.budget.as_ref()?);
        Some(budget.spend(self.commons.began.elapsed(), &mut self.share, frames))
    }
}
