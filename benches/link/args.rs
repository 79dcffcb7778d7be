//! The command line.

use clap::{Parser, ValueEnum};

#[derive(Parser)]
pub struct Args {
    /// What to measure [default: bulk and pages]
    pub measures: Vec<Measure>,
    /// The length of `idle`, `long`, `soak` and each direction of `timing`
    #[arg(long, default_value_t = 180)]
    pub seconds: u64,
    /// More arguments for the bridge line, such as level=strong
    #[arg(long, default_value = "")]
    pub line: String,
    /// The bridge's options, such as models=FOLDER
    #[arg(long, default_value = "")]
    pub options: String,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Measure {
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
