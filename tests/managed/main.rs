//! The real binary as a managed process, with tor, proxies and the network played on loopback.
#![cfg(all(target_os = "linux", feature = "tools"))]
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod bare;
mod clock;
mod contract;
mod disk;
mod faults;
mod floods;
#[path = "../harness/mod.rs"]
mod harness;
mod limits;
mod memory;
mod menus;
mod namespace;
mod packets;
mod rig;
mod rotation;
mod sharing;
mod strangers;
mod transfer;
mod upstream;
