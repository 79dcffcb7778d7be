//! The bridge line's arguments, as flags of the same names.

use sad_proto::defense::{Profile, ProfileError};

/// Chooses a [`Profile`].
#[derive(Clone, Debug, clap::Args)]
pub struct ProfileArgs {
    /// The defense: paced or paper [default: paced]
    #[arg(long)]
    profile: Option<String>,
    /// For paced: light, standard or strong; for a bridge's own menus, custom, custom-light or
    /// custom-strong [default: standard]
    #[arg(long)]
    level: Option<String>,
    /// For paper: dummies per real cell [default: 0.4]
    #[arg(long, value_name = "RATE")]
    injection_rate: Option<String>,
    /// For paper: how much of an episode is padded [default: 1.0]
    #[arg(long, value_name = "RATE")]
    head_rate: Option<String>,
}

impl ProfileArgs {
    /// The profile that a bridge line with these arguments asks for.
    pub fn profile(&self) -> Result<Profile, ProfileError> {
        Profile::from_args(
            self.profile.as_deref(),
            self.level.as_deref(),
            self.injection_rate.as_deref(),
            self.head_rate.as_deref(),
        )
    }
}
