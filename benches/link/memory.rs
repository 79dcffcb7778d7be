//! The bridge's resident memory at the start and after one client, beside obfs4proxy.

use std::thread::sleep;
use std::time::Duration;

use crate::args::Args;
use crate::harness::proc_status;
use crate::pair::{Pair, carry, in_parallel, repeat_for};
use crate::table::table;

/// Traffic that passes for a page, and long enough for `paced` to ask its model.
const EXCHANGE: usize = 16_000;
const SECONDS: u64 = 20;

pub fn run(args: &Args) {
    let pairs = [
        ("`paced`", Pair::sad(&args.options, &args.line)),
        ("`paper`", Pair::sad(&args.options, "profile=paper")),
        ("obfs4", Pair::obfs4()),
    ];
    table("Bridge's MiB (not backed by a file) | At the start | After one client");
    let rows = in_parallel(&pairs, |(name, pair)| {
        let at_start = memory(pair);
        let (near, far) = pair.link(pair.address);
        repeat_for(SECONDS, || {
            carry(&near, &far, EXCHANGE);
            carry(&far, &near, EXCHANGE);
            sleep(Duration::from_millis(100));
        });
        format!("| {name} | {at_start} | {} |", memory(pair))
    });
    println!("{}", rows.join("\n"));
}

fn memory(pair: &Pair) -> String {
    let own = proc_status(format!("/proc/{}", pair.bridge.child.id()), "RssAnon:") / 1024.0;
    format!("{:.1} ({own:.1})", pair.bridge.memory())
}
