//! A Tor pluggable transport that defends against website fingerprinting.

pub mod defense;
