//! Measures real managed processes on loopback. docs/performance.md explains each table.
//!
//! `$SAD_PT` names another binary to measure, and `$OBFS4PROXY` the peer for `cost`.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, or fails"
)]

#[cfg(target_os = "linux")]
mod args;
#[cfg(target_os = "linux")]
mod calls;
#[cfg(target_os = "linux")]
mod caps;
#[cfg(target_os = "linux")]
mod capture;
#[cfg(target_os = "linux")]
mod classify;
#[cfg(target_os = "linux")]
mod consensus;
#[cfg(target_os = "linux")]
mod cost;
#[cfg(target_os = "linux")]
mod crowd;
#[cfg(target_os = "linux")]
#[path = "../../tests/harness/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod harness;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod pair;
#[cfg(target_os = "linux")]
mod paths;
#[cfg(target_os = "linux")]
mod play;
#[cfg(target_os = "linux")]
mod recordings;
#[cfg(target_os = "linux")]
mod route;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod stalls;
#[cfg(target_os = "linux")]
mod table;
#[cfg(target_os = "linux")]
mod tap;
#[cfg(target_os = "linux")]
mod timing;
#[cfg(target_os = "linux")]
mod trial;
#[cfg(target_os = "linux")]
mod users;
#[cfg(target_os = "linux")]
mod uses;

#[cfg(target_os = "linux")]
fn main() {
    use args::{Args, Measure};
    use clap::Parser;

    let args = Args::parse();
    let default = [Measure::Bulk, Measure::Pages];
    for measure in if args.measures.is_empty() {
        &default[..]
    } else {
        &args.measures
    } {
        match measure {
            Measure::Visits => uses::visits(&args),
            Measure::Bulk => uses::bulk(&args),
            Measure::Pages => uses::pages(&args),
            Measure::Idle => uses::idle(&args),
            Measure::Long => uses::long(&args),
            Measure::PathBulk => paths::bulk(&args),
            Measure::PathPages => paths::pages(&args),
            Measure::PathRounds => paths::rounds(&args),
            Measure::Outage => paths::outage(&args),
            Measure::Consensus => consensus::run(&args),
            Measure::Caps => caps::run(&args),
            Measure::Timing => timing::real_against_dummies(&args),
            Measure::Captures => recordings::run(&args),
            Measure::Crowd => crowd::run(&args),
            Measure::Cores => crowd::cores(&args),
            Measure::Stalls => stalls::run(&args),
            Measure::Cost => cost::run(&args),
            Measure::Memory => memory::run(&args),
            Measure::PageCost => cost::pages(&args),
            Measure::Scale => cost::idle_links(&args),
            Measure::Soak => soak::run(&args),
        }
        println!(
            "\nLoad average: {}",
            std::fs::read_to_string("/proc/loadavg").unwrap()
        );
    }
}

#[cfg(not(target_os = "linux"))]
fn main() {
    println!("skipped: this benchmark reads Linux's /proc");
}
