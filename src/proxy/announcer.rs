//! What a client tells tor's log about the protection in force.

use std::collections::HashSet;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use sad_proto::defense::Profile;

use super::lock;
use crate::pt::neighbours;
use crate::pt::state::StateFolder;
use crate::status::BOARD;

/// The least time between two looks at tor's other transports.
const LOOK_AGAIN: Duration = Duration::from_secs(10);

pub struct Announcer {
    state: Option<StateFolder>,
    announced: Mutex<HashSet<(Profile, bool)>>,
    looked: Mutex<Option<Instant>>,
}

impl Announcer {
    pub fn new(state: Option<StateFolder>) -> Self {
        Self {
            state,
            announced: Mutex::default(),
            looked: Mutex::default(),
        }
    }

    /// For each new link, once it is listed.
    pub fn announce(&self, profile: Profile, shipped_models: bool) {
        if BOARD.has_mixed_profiles() {
            tracing::warn!(
                "links of different levels or profiles are open, and tor may use the weaker; give \
                 all Bridge lines the same one, and restart tor, since a reload keeps old links"
            );
        }
        if lock(&self.announced).insert((profile, shipped_models)) {
            name_protection(profile, shipped_models);
        }
        self.look_at_neighbours();
    }

    fn look_at_neighbours(&self) {
        let mut looked = lock(&self.looked);
        if looked.is_some_and(|at| at.elapsed() < LOOK_AGAIN) {
            return;
        }
        *looked = Some(Instant::now());
        let (Some(state), Some(tor)) = (self.state.clone(), neighbours::parent()) else {
            return;
        };
        tokio::task::spawn_blocking(move || {
            if let Some(problem) = neighbours::bypass(tor, &state) {
                tracing::warn!("{problem}");
            }
        });
    }
}

fn name_protection(profile: Profile, shipped_models: bool) {
    match profile {
        Profile::Paced(level) if level.is_custom() => tracing::warn!(
            "connected with {profile}, which takes whatever menu the bridge has: there is no \
             promise of how much it tells an observer"
        ),
        Profile::Paced(_) if shipped_models => tracing::info!("connected with {profile}"),
        Profile::Paced(_) => tracing::warn!(
            "connected with {profile}, to a bridge with models of its own: the level's bound \
             holds, but its measured protection need not"
        ),
        Profile::Paper { .. } => tracing::warn!(
            "connected with {profile}, which does not stop an attacker who retrains; for \
             protection, remove the profile and its rates from the Bridge line"
        ),
    }
}
