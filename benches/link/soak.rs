//! Mixed load for a long time, with both ends under strace and ONNX Runtime loaded.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr};
use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use rand::seq::IndexedRandom;
use socket2::SockRef;
use tempfile::TempDir;

use crate::args::Args;
use crate::harness::{connect, eventually, managed};
use crate::pair::{Pair, carry, in_parallel, pause, repeat_for, sad_pt};
use crate::table::table;

const USERS: usize = 8;
const SAMPLES: u64 = 6;
const LINES: [&str; 4] = [
    "",
    "profile=paper",
    "profile=paper injection-rate=1.0 max-rate=5Mbit",
    "profile=paper injection-rate=0.1 head-rate=0.1",
];
/// Calls that take a path and change nothing, unless their flags say so.
const LOOKING: [&str; 9] = [
    "open",
    "openat",
    "access",
    "stat",
    "lstat",
    "statx",
    "statfs",
    "newfstatat",
    "readlink",
];

pub fn run(args: &Args) {
    let library = env::var("SAD_PT_ONNXRUNTIME").expect("SAD_PT_ONNXRUNTIME names the library");
    let folder = TempDir::new().unwrap();
    let logs = ["bridge", "client"].map(|name| folder.path().join(name));
    let mut next_log = logs.iter();
    let traced = |state: &Path| {
        let mut strace = managed("strace", state);
        // With -D the transport, and not strace, is our child.
        strace.args(["-D", "-f", "-qq", "--seccomp-bpf", "-e", "signal=none"]);
        strace.args(["-e", "trace=%file,socket,connect,bind", "-o"]);
        strace.arg(next_log.next().unwrap()).arg(sad_pt());
        strace
    };
    let options = format!("{} onnxruntime={library}", args.options);
    let pair = Pair::start(traced, "sad", &options, "");
    pair.bridge.line_with("inference backend: cpu");
    let sockets = || [pair.bridge.sockets(), pair.client.sockets()];
    let idle = sockets();

    table("Minute | Bridge's MiB | Client's MiB | Bridge's sockets");
    let visits = thread::scope(|scope| {
        scope.spawn(|| {
            for sample in 1..=SAMPLES {
                thread::sleep(Duration::from_secs(args.seconds / SAMPLES));
                println!(
                    "| {} | {:.1} | {:.1} | {} |",
                    sample * args.seconds / SAMPLES / 60,
                    pair.bridge.memory(),
                    pair.client.memory(),
                    sockets()[0]
                );
            }
        });
        in_parallel(0..USERS, |_| repeat_for(args.seconds, || visit(&pair))).concat()
    });
    let megabytes = visits.iter().sum::<usize>() / 1_000_000;
    println!("\n{} links, {megabytes} MB checked.", visits.len());
    eventually(|| (sockets() == idle).then_some(())).expect("sockets come back");

    for (log, allowed) in logs.iter().zip([pair.orport(), pair.address]) {
        let calls = fs::read_to_string(log).unwrap();
        let unasked = unasked_calls(&calls, pair.state.path(), allowed);
        println!(
            "{} calls traced, {} not asked for.",
            calls.lines().count(),
            unasked.len()
        );
        assert!(
            calls.contains("connect(") && unasked.is_empty(),
            "{unasked:#?}"
        );
    }
}

/// A stranger, and then one link from start to end. Returns the bytes checked.
fn visit(pair: &Pair) -> usize {
    let _ = connect(pair.address).write_all(&[7; 300]);
    let line = LINES.choose(&mut rand::rng()).unwrap();
    let (mut near, mut far) = pair.link_with(pair.address, line);
    let mut checked = 0;
    for _ in 0..rand::random_range(1..5) {
        let (request, response) = (
            rand::random_range(1..20_000),
            rand::random_range(1..400_000),
        );
        carry(&near, &far, request);
        carry(&far, &near, response);
        checked += request + response;
        pause(0.0..3.0);
    }
    if rand::random() {
        near.shutdown(Shutdown::Write).unwrap();
    } else {
        SockRef::from(&near)
            .set_linger(Some(Duration::ZERO))
            .unwrap();
        far.write_all(&[0; 20_000]).unwrap();
        near.read_exact(&mut [0]).unwrap();
        drop(near);
    }
    assert_eq!(far.read(&mut [0]).unwrap(), 0);
    checked
}

/// What strace saw besides reading files, writing in `state`, listening and connecting to `peer`.
fn unasked_calls<'a>(log: &'a str, state: &Path, peer: SocketAddr) -> BTreeSet<&'a str> {
    let peer = format!(
        "htons({}), sin_addr=inet_addr(\"{}\")",
        peer.port(),
        peer.ip()
    );
    // Each line starts with a thread's number.
    let calls = log
        .lines()
        .filter_map(|line| line.split_once(' '))
        .map(|(_, call)| call.trim());
    let is_asked_for = |call: &&str| {
        let writes = ["O_WRONLY", "O_RDWR", "O_CREAT"]
            .iter()
            .any(|flag| call.contains(flag));
        let mut paths = call.split('"').skip(1).step_by(2);
        match call.split('(').next().unwrap() {
            _ if call.starts_with("<...") => true,
            "execve" => paths.next() == sad_pt().to_str(),
            "socket" => call.starts_with("socket(AF_INET, SOCK_STREAM"),
            "bind" => call.contains("127.0.0.1"),
            "connect" => call.contains(&peer),
            name if LOOKING.contains(&name) && !writes => true,
            _ => paths.all(|path| Path::new(path).starts_with(state)),
        }
    };
    calls.filter(|call| !is_asked_for(call)).collect()
}
