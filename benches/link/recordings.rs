//! Standard visits through the real proxy, each saved as an observer beside the client saw it.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};
use std::{fs, panic, process};

use rand::seq::SliceRandom;
use sad_sim::{Comparison, Outcome};
use sad_testnet::packets::{Lane, Line, Namespace, PacketPath};
use tempfile::TempDir;

use crate::args::Args;
use crate::capture::{Observer, Packet};
use crate::crowd::{PROBE_LINE, TICK_RATE, lateness, punctuality, write_models};
use crate::harness::cpu_seconds;
use crate::pair::{Link, Pair, echo, in_parallel};
use crate::table::table;
use crate::tap::StampedRead;
use crate::trial::{QUIET, Trial};
use crate::users::Users;
use crate::uses;

/// The simulator's link has no limit. This one is so wide that no visit waits behind another.
const WIDE: Lane = Lane(&[100_000_000]);
const AT_ONCE: usize = 300;
/// How often each tor reads and writes.
const STEP: Duration = Duration::from_millis(4);
/// Between the handshake and the visit, for its last acknowledgements.
const SETTLING: Duration = Duration::from_millis(500);
/// A row about the ticks is printed this often.
const PERIOD: Duration = Duration::from_secs(60);

pub fn run(args: &Args) {
    let folder = args.out.as_deref().expect("`captures` needs --out FOLDER");
    let mut trial = uses::standard_visits(args);
    let mut runs: Vec<_> = (0..trial.count).collect();
    // So the machine's load says nothing of the site, and a run that is cut short is balanced.
    for round in runs.chunks_mut(args.sites) {
        round.shuffle(&mut rand::rng());
    }
    runs.retain(|&run| !file_of(folder, &trial, run).exists());
    println!("{} of {} visits are left.\n", runs.len(), trial.count);
    if runs.is_empty() {
        return;
    }
    trial.count = runs.len();
    fs::create_dir_all(folder).unwrap();
    // Else hundreds of threads would fail in turn, and bury the cause.
    let explain = panic::take_hook();
    panic::set_hook(Box::new(move |cause| {
        explain(cause);
        process::exit(101);
    }));
    Namespace::run(|namespace| record(namespace, args, &trial, folder, runs))
        .expect("a network namespace, which needs root and `ip`");
}

/// `SITE/NUMBER.pcap`
fn file_of(folder: &Path, trial: &Trial, run: usize) -> PathBuf {
    let usage = &trial.runs.usage;
    let (site, number) = (usage.label(run), run / usage.round_len());
    folder.join(format!("{site}/{number}.pcap"))
}

/// What is kept of a visit once its packets are saved.
struct Visit {
    run: usize,
    outcome: Outcome,
    packets: usize,
    resent: usize,
}

fn record(namespace: &Namespace, args: &Args, trial: &Trial, folder: &Path, runs: Vec<usize>) {
    let models = TempDir::new().unwrap();
    write_models(models.path(), TICK_RATE);
    let options = format!("{} models={}", args.options, models.path().display());
    let pair = Pair::sad(&options, "");
    let line = Line {
        up: WIDE,
        down: WIDE,
        round_trip: 2 * trial.shape.delay,
        ..Line::CABLE
    };
    let path = PacketPath::open(namespace, line, 0).unwrap();
    let observer = Observer::start(&path, pair.address);
    // A bridge limits the links and the handshakes of one address, so each user has their own.
    let address_of = path.add_crowd().unwrap();
    let open = |line, user| {
        let address = address_of(user);
        let link = pair.link_with((address, pair.address.port()).into(), line);
        sleep(SETTLING);
        observer.follow(address);
        (link, address)
    };
    let probe = open(PROBE_LINE, 0);

    let (left, users) = (Mutex::new(runs.into_iter()), Mutex::new(Users::none()));
    let visits = Mutex::new(Vec::new());
    // Handshakes take turns, which staggers the starts.
    let visit = |run| {
        let (link, address) = open(trial.line, 1 + (run % usize::from(u16::MAX)) as u16);
        let user = (users.lock().unwrap()).add(link, trial.runs.script(run), Duration::ZERO);
        while !users.lock().unwrap().is_complete(user) {
            sleep(QUIET / 2);
        }
        let packets = observer.take_when_quiet(address, QUIET);
        let waits = users.lock().unwrap().remove(user);
        let news = [true, false]
            .map(|is_up| new_data(&packets, is_up))
            .concat();
        save(&file_of(folder, trial, run), &packets);
        Visit {
            run,
            outcome: Outcome {
                bytes: news.iter().map(|&(_, len)| len as u64).sum(),
                waits,
                ..Outcome::default()
            },
            packets: packets.len(),
            resent: packets.iter().filter(|one| one.data_len() > 0).count() - news.len(),
        }
    };
    let claim = || left.lock().unwrap().next();
    let work = |_| {
        for visit in std::iter::from_fn(claim).map(visit) {
            visits.lock().unwrap().push(visit);
        }
    };
    let at_once = args.clients.first().copied().unwrap_or(AT_ONCE);
    thread::scope(|scope| {
        let workers = scope.spawn(|| in_parallel(0..at_once, work));
        thread::scope(|scope| {
            let goes_on = || !workers.is_finished();
            let users = &users;
            scope.spawn(move || keep_playing(goes_on, users));
            watch_ticks(goes_on, &probe, &observer, || visits.lock().unwrap().len());
        });
    });
    report(trial, &pair, visits.into_inner().unwrap());
}

fn keep_playing(goes_on: impl Fn() -> bool, users: &Mutex<Users<Link>>) {
    while goes_on() {
        let start = Instant::now();
        users.lock().unwrap().step();
        sleep(STEP.saturating_sub(start.elapsed()));
    }
}

/// The probe has one frame on every tick, and shares the processes and the path with the visits.
fn watch_ticks(
    goes_on: impl Fn() -> bool,
    (probe, address): &(Link, Ipv4Addr),
    observer: &Observer,
    saved: impl Fn() -> usize,
) {
    table(
        "Visits saved | The client's ticks within 5 ms | Lateness, ms: median, 99% | \
         The bridge's, after the path | Lateness, ms: median, 99%",
    );
    let keep_ticking = || {
        echo(probe);
        sleep(Duration::from_secs(1));
    };
    keep_ticking();
    observer.take(*address);
    while goes_on() {
        let start = Instant::now();
        keep_ticking();
        while goes_on() && start.elapsed() < PERIOD {
            keep_ticking();
        }
        let packets = observer.take(*address);
        let [up, down] = [true, false].map(|is_up| lateness(&new_data(&packets, is_up)));
        let [up, down] = [up, down].map(|late| punctuality(&late));
        println!("| {} | {up} | {down} |", saved());
    }
}

/// The time and the bytes of each packet that takes one direction's stream further.
fn new_data(packets: &[Packet], is_up: bool) -> Vec<StampedRead> {
    let mut reached = None;
    let news = |packet: &Packet| {
        let reached = reached.get_or_insert(packet.sequence());
        let end = packet.sequence().wrapping_add(packet.data_len() as u32);
        let further = end.wrapping_sub(*reached) as i32;
        (further > 0).then(|| {
            *reached = end;
            (packet.time, further as usize)
        })
    };
    let has_data = |packet: &&Packet| packet.is_up == is_up && packet.data_len() > 0;
    packets.iter().filter(has_data).filter_map(news).collect()
}

/// Headers only. The file gets its name once it is whole.
fn save(file: &Path, packets: &[Packet]) {
    // pcap 2.4 in microseconds and UTC, its longest packet, and the link type of raw IP.
    const HEADER: [u32; 6] = [0xa1b2_c3d4, 2 | 4 << 16, 0, 0, 65_535, 101];
    let mut bytes = HEADER.map(u32::to_le_bytes).concat();
    for packet in packets {
        let (time, headers) = (Duration::from_secs_f64(packet.time), packet.headers());
        let (kept, len) = (headers.len(), headers.len() + packet.data_len());
        let record = [
            time.as_secs() as u32,
            time.subsec_micros(),
            kept as u32,
            len as u32,
        ];
        bytes.extend(record.map(u32::to_le_bytes).as_flattened());
        bytes.extend(headers);
    }
    let part = file.with_extension("part");
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&part, bytes).unwrap();
    fs::rename(part, file).unwrap();
}

/// Both costs are over the simulator's undefended visit.
fn report(trial: &Trial, pair: &Pair, visits: Vec<Visit>) {
    let ([bridge, client], rest) = (pair.cpu(), cpu_seconds("/proc/self"));
    let mut costs = <[Comparison; 2]>::default();
    let simulated = trial.simulate(pair, visits.iter().map(|visit| visit.run));
    for (visit, (plain, defended)) in visits.iter().zip(simulated) {
        costs[0].add(&plain, &visit.outcome);
        costs[1].add(&plain, &defended);
    }
    println!();
    uses::head();
    println!("{}\n", uses::row("Captured visits", trial, &costs));
    table("Packets a visit | Sent again | CPU s a visit: bridge, client, the rest");
    let count = visits.len() as f64;
    let mean = |of: fn(&Visit) -> usize| visits.iter().map(of).sum::<usize>() as f64 / count;
    println!(
        "| {:.0} | {:.1} | {:.3}, {:.3}, {:.3} |",
        mean(|visit| visit.packets),
        mean(|visit| visit.resent),
        bridge / count,
        client / count,
        rest / count,
    );
}
