//! Crowds whose streams nobody reads, against a bridge with its default bound and 2 GB in all.

use std::io::{ErrorKind, Write};
use std::path::Path;
use std::process::Command;
use std::thread;
use std::time::{Duration, Instant};

use socket2::SockRef;

use crate::args::Args;
use crate::harness::{Transport, managed, proc_status};
use crate::pair::{Link, Pair, carry, quantile, repeat_for, sad_pt};
use crate::table::table;

/// What the honest client fetches again and again. It sends a tenth of that.
const PAGE: usize = 500_000;

pub fn run(args: &Args) {
    table(
        "Unread | Profile | Closed | Seconds | Bridge's most MiB: resident, in its sockets | \
         An honest client's loads | Their seconds: median, most",
    );
    for (streams, usual) in [("uploads", 1000), ("downloads", 3000)] {
        if args.on.is_empty() || args.on.iter().any(|on| streams.contains(on)) {
            let count = args.clients.first().copied().unwrap_or(usual);
            for line in ["profile=paced", "profile=paper"] {
                measure(args, streams, count, line);
            }
        }
    }
}

fn measure(args: &Args, streams: &str, count: usize, line: &str) {
    let mut limits = ["2000000", "unlimited"].into_iter();
    let limited = |state: &Path| {
        let mut shell = managed("sh", state);
        let script = format!("ulimit -v {} && exec \"$0\"", limits.next().unwrap());
        shell.args(["-c", &script]).arg(sad_pt());
        shell
    };
    let pair = Pair::start(limited, "sad", &args.options, line);
    let crowd = (0..count).map(|_| pair.link(pair.address));
    let mut crowd: Vec<_> = crowd
        .map(|link| oriented(link, streams == "uploads"))
        .collect();
    let mut honest = managed(sad_pt(), Path::new(""));
    let honest = Transport::start(honest.env("TOR_PT_CLIENT_TRANSPORTS", "sad"));
    let (near, far) = pair.link_from(honest.socks_port(), pair.address, "");
    let (start, mut in_sockets) = (Instant::now(), 0.0_f64);
    let mut loads = Vec::new();
    thread::scope(|scope| {
        let stalling = scope.spawn(|| {
            while !crowd.is_empty() && start.elapsed().as_secs() < args.seconds {
                crowd.retain(pour);
                in_sockets = in_sockets.max(socket_memory(&pair));
                thread::sleep(Duration::from_millis(200));
            }
        });
        while !stalling.is_finished() {
            let load = || carry(&near, &far, PAGE / 10) + carry(&far, &near, PAGE);
            loads.extend(repeat_for(1, || load().as_secs_f64()));
        }
    });
    println!(
        "| {count} {streams} | {line} | {} | {:.0} | {:.0}, {in_sockets:.0} | {} | {:.2}, {:.2} |",
        count - crowd.len(),
        start.elapsed().as_secs_f64(),
        proc_status(format!("/proc/{}", pair.bridge.child.id()), "VmHWM:") / 1024.0,
        loads.len(),
        quantile(&loads, 0.5),
        quantile(&loads, 1.0),
    );
}

/// The writer and the reader. The writer's buffer is small, since the kernel's memory is shared.
fn oriented((near, far): Link, is_upload: bool) -> Link {
    let (writer, reader) = if is_upload { (near, far) } else { (far, near) };
    writer.set_nonblocking(true).unwrap();
    SockRef::from(&writer)
        .set_send_buffer_size(64 << 10)
        .unwrap();
    (writer, reader)
}

/// Writes what the link takes. False once it has been reset.
fn pour((writer, _): &Link) -> bool {
    static BLOCK: [u8; 1 << 18] = [0; 1 << 18];
    loop {
        if let Err(error) = { writer }.write(&BLOCK) {
            return error.kind() == ErrorKind::WouldBlock;
        }
    }
}

/// MiB that the kernel holds for the bridge's sockets, to its clients and to tor.
fn socket_memory(pair: &Pair) -> f64 {
    let (links, tor) = (pair.address.port(), pair.orport().port());
    let filter = format!("sport = :{links} or dport = :{tor}");
    let listing = Command::new("ss").args(["-Htn", &filter]).output().unwrap();
    let listing = String::from_utf8(listing.stdout).unwrap();
    let queues = listing
        .lines()
        .flat_map(|line| line.split_whitespace().skip(1).take(2));
    queues
        .map(|bytes| bytes.parse::<f64>().unwrap())
        .sum::<f64>()
        / f64::from(1 << 20)
}
