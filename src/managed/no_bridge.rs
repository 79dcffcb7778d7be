//! How a build without the bridge answers a tor that asks for one.

use std::net::SocketAddr;

use crate::feature::MissingFeature;
use crate::pt::env::{BridgeEnvironment, Outbound};
use crate::pt::shutdown::Running;
use crate::quota::Meters;
use sad_proto::link::PublicKey;

pub fn start(
    _: BridgeEnvironment,
    _: Outbound,
    _: &Meters,
    _: Running,
) -> Result<(SocketAddr, PublicKey), MissingFeature> {
    Err(MissingFeature {
        task: "running a bridge",
        feature: "bridge",
    })
}
