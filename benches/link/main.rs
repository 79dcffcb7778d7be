//! Measures real managed processes on loopback. docs/performance.md explains each table.
//!
//! `$SAD_PT` names another binary to measure, and `$OBFS4PROXY` the peer for `cost`.
#![allow(
    clippy::unwrap_used,
    clippy::print_stdout,
    reason = "a benchmark prints, or fails"
)]

#[cfg(target_os = "linux")]
mod classify;
#[cfg(target_os = "linux")]
mod cost;
#[cfg(target_os = "linux")]
mod crowd;
#[cfg(target_os = "linux")]
#[path = "../../tests/harness/mod.rs"]
#[allow(dead_code, reason = "the tests use the rest")]
mod harness;
#[cfg(target_os = "linux")]
mod living;
#[cfg(target_os = "linux")]
mod page;
#[cfg(target_os = "linux")]
mod pair;
#[cfg(target_os = "linux")]
mod soak;
#[cfg(target_os = "linux")]
mod tap;
#[cfg(target_os = "linux")]
mod timing;

use clap::{Parser, ValueEnum};

#[derive(Parser)]
struct Args {
    /// What to measure [default: bulk and pages]
    measures: Vec<Measure>,
    /// The length of `idle`, `long`, `soak` and each direction of `timing`
    #[arg(long, default_value_t = 180)]
    seconds: u64,
    /// More arguments for the bridge line, such as level=strong
    #[arg(long, default_value = "")]
    line: String,
    /// The bridge's options, such as models=FOLDER
    #[arg(long, default_value = "")]
    options: String,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Measure {
    /// 100 MB each way at 50 Mbit/s
    Bulk,
    /// Pages on fast, slow and distant links
    Pages,
    /// tor's idle frames
    Idle,
    /// A long stream and a long chat
    Long,
    /// Greedy clients under an operator's caps
    Caps,
    /// Whether timing tells real frames from dummies
    Timing,
    /// Many clients that load pages at once
    Crowd,
    /// CPU, memory and delay beside obfs4proxy
    Cost,
    /// Up to 8,000 links that do nothing
    Scale,
    /// Mixed load under strace; needs $SAD_PT_ONNXRUNTIME
    Soak,
}

#[cfg(target_os = "linux")]
fn main() {
    let args = Args::parse();
    let default = [Measure::Bulk, Measure::Pages];
    for measure in if args.measures.is_empty() {
        &default[..]
    } else {
        &args.measures
    } {
        match measure {
            Measure::Bulk => living::bulk(&args),
            Measure::Pages => living::pages(&args),
            Measure::Idle => living::idle(&args),
            Measure::Long => living::long(&args),
            Measure::Caps => living::caps(&args),
            Measure::Timing => timing::real_against_dummies(&args),
            Measure::Crowd => crowd::run(&args),
            Measure::Cost => cost::run(&args),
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

/// Prints the head of a Markdown table.
fn table(columns: &str) {
    println!(
        "| {columns} |\n|{}",
        "---|".repeat(columns.split('|').count())
    );
}
