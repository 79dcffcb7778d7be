//! What a bridge lends each of its links: its models, and a share of its operator's caps.

use std::sync::Arc;

use sad_proto::defense::{Caps, Question};

use super::driver::{Answer, Lead};
use super::gate::{Pass, Share};
use super::holding::{Holding, Moved, Room};
use super::ledger::Account;
use super::oracle::Oracle;

pub struct BridgeLead {
    pub oracle: Arc<Oracle>,
    pub share: Share,
    pub account: Account,
    /// The link has a whole tick for each answer, and no model's speed may shift that tick.
    pub is_paced: bool,
    /// An evicted link keeps its place until its worker has closed its sockets.
    pub _pass: Arc<Pass>,
}

impl Lead for BridgeLead {
    fn answers_in_place(&self, question: &Question) -> bool {
        !self.is_paced && self.oracle.is_quick(question.model)
    }

    fn ask(&self, question: Question) -> Answer {
        self.oracle.ask(question)
    }

    fn caps(&self) -> Caps {
        self.share.caps()
    }

    fn room(&self) -> Room {
        self.account.room()
    }

    fn hold(&mut self, holding: Holding) {
        self.account.hold(holding);
    }

    fn must_close(&mut self, moved: Moved) -> bool {
        self.account.must_close(moved)
    }
}
