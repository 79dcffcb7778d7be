//! The real binary as a managed process, with tor, proxies and the network played on loopback.
#![cfg(unix)]
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod contract;
mod faults;
#[path = "../harness/mod.rs"]
mod harness;
mod rig;
mod strangers;
mod transfer;
mod upstream;
