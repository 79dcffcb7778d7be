//! The one place that turns a profile's name into its two ends.

use std::sync::Arc;

use rand_chacha::ChaCha20Rng;

use super::paced::{PacedBridge, PacedClient, PacedPlan};
use super::paper::{PaperBridge, PaperClient, PaperPlan};
use super::profile::Profile;
use super::profile_end::ProfileEnd;

/// What a bridge runs for the profile that a client named.
#[derive(Clone, Debug)]
pub enum Plan {
    /// For `profile=paper`.
    Paper(PaperPlan),
    /// For `profile=paced`.
    Paced(Arc<PacedPlan>),
}

pub fn bridge_end(plan: Plan, rng: ChaCha20Rng) -> Box<dyn ProfileEnd> {
    match plan {
        Plan::Paper(plan) => Box::new(PaperBridge::new(plan, rng)),
        Plan::Paced(plan) => Box::new(PacedBridge::new(plan, rng)),
    }
}

pub fn client_end(profile: Profile, mut rng: ChaCha20Rng) -> Box<dyn ProfileEnd> {
    match profile {
        Profile::Paper { .. } => Box::<PaperClient>::default(),
        Profile::Paced(_) => Box::new(PacedClient::new(&mut rng)),
    }
}
