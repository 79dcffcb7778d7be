//! What a bridge lends each of its links: its models, and a share of its operator's caps.

use std::io;
use std::sync::Arc;

use sad_infer::Models;
use sad_proto::defense::{Caps, Question};

use super::driver::{Answer, Lead};
use super::gate::Share;
use super::watchdog::Watchdog;

/// What all links of a bridge have in common.
pub struct Commons {
    pub models: Models,
    watchdog: Watchdog,
}

impl Commons {
    /// Starts the watchdog's thread.
    pub fn start(models: Models) -> io::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            models,
            watchdog: Watchdog::start()?,
        }))
    }

    pub fn lead(self: &Arc<Self>, share: Share) -> Box<dyn Lead> {
        Box::new(BridgeLead {
            commons: Arc::clone(self),
            share,
        })
    }
}

struct BridgeLead {
    commons: Arc<Commons>,
    share: Share,
}

impl Lead for BridgeLead {
    fn ask(&self, question: Question) -> Answer {
        let commons = Arc::clone(&self.commons);
        Box::pin(async move { commons.watchdog.watch(commons.models.ask(question)).await })
    }

    fn caps(&self) -> Caps {
        self.share.caps()
    }
}
