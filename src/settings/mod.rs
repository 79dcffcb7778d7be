//! What people configure: a client's bridge line and a bridge's settings.

#[cfg(feature = "bridge")]
mod bridge;
mod bridge_line;
mod quota;
mod rate;
mod size;

#[cfg(feature = "bridge")]
pub use bridge::{BridgeSettings, SettingsError};
pub use bridge_line::{BridgeLine, BridgeLineError};
pub use quota::{NotAQuota, Period, Quota};
pub use rate::{RateError, parse_bits, parse_rate};
