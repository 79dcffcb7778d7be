//! The `paper` profile: SAD's dummies after each segment of cells, with nothing held back.

mod allowance;
mod bridge;
mod client;
mod plan;

pub use bridge::PaperBridge;
pub use client::PaperClient;
pub use plan::{PaperPlan, Submodel};
