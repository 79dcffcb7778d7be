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
    /// The pages of `visits` and `captures` [default: generated ones]
    #[arg(long)]
    pub pages: Option<std::path::PathBuf>,
    /// How many of their sites to take
    #[arg(long, default_value_t = 100)]
    pub sites: usize,
    /// Take only loads of this year; if repeated, the years share the sites evenly
    #[arg(long)]
    pub year: Vec<u16>,
    /// Visits to each site; in `pages`, so many times 25, and in `consensus` 10
    #[arg(long, default_value_t = 1)]
    pub visits: usize,
    /// The folder of `captures`; visits that it holds are skipped, so keep one for each seed and set of pages
    #[arg(long)]
    pub out: Option<std::path::PathBuf>,
    /// The size of `crowd` or `stalls`, which may be repeated; or the visits at once in `captures`
    #[arg(long)]
    pub clients: Vec<usize>,
    /// Only the lines for packets, or the streams of `stalls`, whose names contain this
    #[arg(long)]
    pub on: Vec<String>,
    /// Keep sad-pt to CUBIC on them, as where the kernel has no BBR
    #[arg(long)]
    pub cubic: bool,
    /// Another seed gives other visits
    #[arg(long, default_value_t = 0)]
    pub seed: u64,
    /// cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Measure {
    /// Standard visits to many sites
    Visits,
    /// 100 MB each way at 50 Mbit/s
    Bulk,
    /// A typical page on near and distant links
    Pages,
    /// tor's idle frames
    Idle,
    /// A player, a polling tab and a chat
    Long,
    /// A download and an upload on lines for real packets, beside bare TCP and obfs4; needs root
    PathBulk,
    /// Standard visits on them
    PathPages,
    /// Plain requests and responses on them
    PathRounds,
    /// A download through a network outage, and through a laptop's sleep
    Outage,
    /// A new client's directory download, at every level
    Consensus,
    /// Greedy clients under an operator's caps
    Caps,
    /// Whether timing tells real frames from dummies, on captured packets; needs root
    Timing,
    /// Standard visits, saved in --out as SITE/NUMBER.pcap; needs root
    Captures,
    /// Many clients that load pages at once
    Crowd,
    /// What a second core adds to a bridge
    Cores,
    /// Thousands of links that nobody reads, against a bridge with 2 GB
    Stalls,
    /// CPU, memory and delay beside obfs4proxy
    Cost,
    /// The bridge's memory at the start and after one client, beside obfs4proxy
    Memory,
    /// The part of `cost` in which 60 clients load pages
    PageCost,
    /// Up to 8,000 links that do nothing
    Scale,
    /// Mixed load on bad lines, with kills and strangers; needs root, strace and $SAD_PT_ONNXRUNTIME
    Soak,
}
