//! Mixed load over bad lines for a long time, with both ends under strace and ONNX Runtime loaded.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;
use std::{env, fs, thread};

use rand::seq::IndexedRandom;
use sad_testnet::packets::{Line, Namespace, PacketPath};
use socket2::SockRef;
use tempfile::TempDir;

use crate::args::Args;
use crate::calls::unasked_calls;
use crate::harness::{Transport, connect, eventually, managed};
use crate::pair::{Link, Pair, carry, in_parallel, pause, repeat_for, sad_pt};
use crate::table::table;

/// Each has three users.
const PATHS: [Line; 7] = [
    Line::CABLE,
    Line::ADSL,
    Line::THIN_ADSL,
    Line::DEEP_BUFFER,
    Line::MOBILE,
    Line::SATELLITE,
    Line::LOSSY,
];
/// Past the time for which a link outlasts a stall.
const PATIENCE: Duration = Duration::from_secs(400);
const SAMPLES: u64 = 6;
const LINES: [&str; 6] = [
    "",
    "level=light",
    "level=strong",
    "profile=paper",
    "profile=paper injection-rate=1.0 max-rate=5Mbit",
    "profile=paper injection-rate=0.1 head-rate=0.1",
];
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Closed,
    Reset,
    Outage,
    ClientKilled,
    BridgeKilled,
    /// Anything unplanned. The run goes on, and fails at its end.
    Failed,
}

pub fn run(args: &Args) {
    Namespace::run(|namespace| soak(namespace, args))
        .expect("a network namespace, which needs root and `ip`");
}

fn soak(namespace: &Namespace, args: &Args) {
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
    // The first of each three cannot use BBR.
    let paths: Vec<_> = (0..3 * PATHS.len())
        .map(|user| {
            let line = Line {
                only_cubic: user % 3 == 0,
                ..PATHS[user / 3]
            };
            PacketPath::open(namespace, line, user as u64).unwrap()
        })
        .collect();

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
        in_parallel(&paths, |path| {
            repeat_for(args.seconds, || {
                catch_unwind(AssertUnwindSafe(|| visit(&pair, path))).unwrap_or((Fate::Failed, 0))
            })
        })
        .concat()
    });
    let megabytes = visits.iter().map(|visit| visit.1).sum::<usize>() / 1_000_000;
    let mut fates = BTreeMap::new();
    visits
        .iter()
        .for_each(|visit| *fates.entry(visit.0).or_insert(0) += 1);
    println!(
        "\n{} links, {megabytes} MB checked: {fates:?}",
        visits.len()
    );
    eventually(|| (sockets() == idle).then_some(())).expect("sockets come back");

    let bridges = paths.iter().map(|path| path.to(pair.address)).collect();
    for (log, allowed) in logs.iter().zip([vec![pair.orport()], bridges]) {
        let calls = fs::read_to_string(log).unwrap();
        let unasked = unasked_calls(&calls, pair.state.path(), &allowed);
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
    assert!(
        !fates.contains_key(&Fate::Failed),
        "{:#?}",
        pair.client.lines()
    );
}

/// Two strangers, and then one link from start to end. Returns its fate and the bytes checked.
fn visit(pair: &Pair, path: &PacketPath) -> (Fate, usize) {
    use Fate::*;
    let (bridge, rng) = (path.to(pair.address), &mut rand::rng());
    let _ = connect(bridge).write_all(&[7; 300]);
    let _silent = connect(bridge);
    let line = LINES.choose(rng).unwrap();
    let fates = [
        Closed,
        Closed,
        Closed,
        Closed,
        Reset,
        Reset,
        Outage,
        ClientKilled,
        BridgeKilled,
    ];
    let fate = *fates.choose(rng).unwrap();
    let (mut victim, mut spared) = (None, None);
    let link = match fate {
        ClientKilled => {
            let mut client = managed(sad_pt(), Path::new(""));
            let client = Transport::start(client.env("TOR_PT_CLIENT_TRANSPORTS", "sad"));
            pair.link_from(victim.insert(client).socks_port(), bridge, line)
        }
        BridgeKilled => {
            let own = Pair::sad("", "");
            let link = own.link_with(path.to(own.address), line);
            (victim, spared) = (Some(own.bridge), Some((own.client, own.state)));
            link
        }
        _ => pair.link_with(bridge, line),
    };
    let checked = thread::scope(|scope| {
        if fate == Outage {
            scope.spawn(|| {
                pause(0.0..5.0);
                path.black_out(Duration::from_secs(rand::random_range(1..=60)));
            });
        }
        exchange(&link)
    });
    let (near, mut far) = link;
    match fate {
        Closed | Outage => {
            near.shutdown(Shutdown::Write).unwrap();
            assert_eq!(far.read(&mut [0]).unwrap(), 0);
        }
        Failed => unreachable!(),
        Reset => {
            SockRef::from(&near)
                .set_linger(Some(Duration::ZERO))
                .unwrap();
            drop(near);
            assert_reset(&far);
        }
        ClientKilled | BridgeKilled => {
            far.write_all(&[0; 50_000]).unwrap();
            pause(0.0..1.0);
            drop(victim);
            [&near, &far].into_iter().for_each(assert_reset);
        }
    }
    drop(spared);
    (fate, checked)
}

fn exchange((near, far): &Link) -> usize {
    for tor in [near, far] {
        tor.set_read_timeout(Some(PATIENCE)).unwrap();
    }
    let round = |_| {
        let (request, response) = (
            rand::random_range(1..20_000),
            rand::random_range(1..800_000),
        );
        carry(near, far, request);
        carry(far, near, response);
        pause(0.0..3.0);
        request + response
    };
    (0..rand::random_range(1..5)).map(round).sum()
}

/// Only zeros may still have been on their way.
fn assert_reset(mut tor: &TcpStream) {
    let mut rest = Vec::new();
    let end = tor.read_to_end(&mut rest).map_err(|error| error.kind());
    assert_eq!(end, Err(ErrorKind::ConnectionReset));
    assert!(rest.iter().all(|&byte| byte == 0), "a wrong byte");
}
