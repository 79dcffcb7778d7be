//! `sad-pt setup`, on folders of the tests' own.
#![cfg(all(target_os = "linux", feature = "tools"))]
#![allow(clippy::unwrap_used, reason = "helpers of tests fail as tests do")]

mod arti;
mod bridge;
mod browser;
#[path = "../harness/mod.rs"]
#[allow(dead_code, reason = "other tests use the rest")]
mod harness;
mod support;
mod system;
