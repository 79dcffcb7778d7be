//! What sad-pt costs to run, beside obfs4proxy in the same run.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::num::NonZeroU32;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use sad_proto::defense::TICK;
use sad_proto::link::FRAME_LEN;
use sad_testnet::{Shape, Shaper};

use crate::args::Args;
use crate::harness::{accept, address_of, connect, cpu_seconds, loopback};
use crate::pair::{CELL, Link, Pair, carry, echo, in_parallel, quantile};
use crate::play::moved;
use crate::table::table;
use crate::users::Users;

const GIB: f64 = (1 << 30) as f64;
const BULK: usize = 512 << 20;

fn head() {
    table("Measure | sad-pt | obfs4proxy | Ratio");
}

fn row(name: &str, ours: f64, theirs: f64) {
    println!(
        "| {name} | {ours:.2} | {theirs:.2} | {:.2} |",
        ours / theirs
    );
}

pub fn pages(args: &Args) {
    head();
    page_rows(args, cpu_per_gib(&Pair::obfs4()));
}

fn page_rows(args: &Args, theirs: f64) {
    let [whole, loading] = cpu_under_pages(&Pair::sad(&args.options, &args.line), args.seed);
    row(
        "CPU s per GiB on the wire, 60 standard visits; obfs4proxy's in bulk",
        whole,
        theirs,
    );
    row("The same, in their first 12 s alone", loading, theirs);
    row(
        "The floor: bare sockets that tick at a page's rates",
        ticks_per_gib(),
        theirs,
    );
}

pub fn run(args: &Args) {
    let options = format!("{} client-rate=100Gbit", args.options);
    let paper = |line| Pair::sad(&options, &format!("profile=paper max-rate=100Gbit {line}"));
    head();
    let theirs = cpu_per_gib(&Pair::obfs4());
    row(
        "CPU s per GiB delivered, `paper`",
        cpu_per_gib(&paper("")),
        theirs,
    );
    row(
        "The same, for 1 GiB written 256 KiB at a time",
        cpu_per_download(&paper("")),
        cpu_per_download(&Pair::obfs4()),
    );
    row(
        "The same with `head-rate=0.1`",
        cpu_per_gib(&paper("head-rate=0.1")),
        theirs,
    );
    row(
        "The floor: the cipher, sealing and opening",
        cipher_per_gib(),
        theirs,
    );
    row(
        "The floor: a plain copy at both ends",
        copy_per_gib(),
        theirs,
    );
    let paced = Pair::sad(&args.options, &args.line);
    row(
        "CPU s per GiB on a 100 Mbit/s wire, `paced`",
        cpu_on_wire(&paced),
        cpu_on_wire(&Pair::obfs4()),
    );
    page_rows(args, theirs);
    let [ours, theirs] = added_round_trips([&paper(""), &Pair::obfs4()]);
    row("Round trip added for a cell, ms, `paper`", ours, theirs);

    let [ours, theirs] = [paper(""), Pair::obfs4()].map(|pair| many_links(&pair));
    let names = [
        "Bridge's MiB at the start",
        "Bridge's CPU ms per handshake",
        "Client's CPU ms per handshake",
        "Bridge's MiB after 1,000 links moved 64 KiB each way",
    ];
    for (name, (ours, theirs)) in names.into_iter().zip(ours.into_iter().zip(theirs)) {
        row(name, ours, theirs);
    }
}

fn cpu_per_gib(pair: &Pair) -> f64 {
    let (near, far) = pair.link(pair.address);
    let cpu = pair.cpu_during(|| _ = carry(&far, &near, BULK));
    (cpu[0] + cpu[1]) * GIB / BULK as f64
}

fn cpu_per_download(pair: &Pair) -> f64 {
    const PIECE: usize = 256 << 10;
    let (near, far) = pair.link(pair.address);
    let pieces = || 0..GIB as usize / PIECE;
    let cpu = pair.cpu_during(|| {
        thread::scope(|scope| {
            let (sent, mut received) = (vec![7; PIECE], vec![0; PIECE]);
            let mut far = &far;
            scope.spawn(move || pieces().for_each(|_| far.write_all(&sent).unwrap()));
            pieces().for_each(|_| (&near).read_exact(&mut received).unwrap());
        });
    });
    cpu[0] + cpu[1]
}

/// Until the last episode has played out, and while most of the pages load.
fn cpu_under_pages(pair: &Pair, seed: u64) -> [f64; 2] {
    let links: Vec<_> = (0..60).map(|_| pair.link(pair.address)).collect();
    let used = || (pair.cpu().iter().sum::<f64>(), pair.wire_bytes());
    let (start, mut users) = (used(), Users::new(&links, seed));
    let per_gib = |(cpu, bytes): (f64, u64)| (cpu - start.0) * GIB / (bytes - start.1) as f64;
    // More often than tor's scheduler runs, which does not favour us.
    let step = Duration::from_millis(1);
    users.play(step, Duration::from_secs(12));
    let loading = per_gib(used());
    users.play(step, Duration::MAX);
    let mut bytes = 0;
    while std::mem::replace(&mut bytes, pair.wire_bytes()) != bytes {
        sleep(Duration::from_secs(2));
    }
    [per_gib(used()), loading]
}

/// Two threads that only write and read on 60 connections, with no cipher and no tor.
fn ticks_per_gib() -> f64 {
    /// A tick's bytes at the rates of a page at `standard`, up and down.
    const LENS: [usize; 2] = [895, 6035];
    const TICKS: usize = 500;
    const WAKE_UPS: usize = 5;
    let (near, far): (Vec<_>, Vec<_>) = (0..60).map(|_| bare_link()).unzip();
    let cpu = in_parallel([&near, &far].into_iter().zip(LENS), |(sockets, len)| {
        let mut buffer = vec![0; 64 << 10];
        for socket in sockets {
            socket.set_nonblocking(true).unwrap();
        }
        let groups = sockets.chunks(sockets.len() / WAKE_UPS).cycle();
        for group in groups.take(TICKS * WAKE_UPS) {
            sleep(TICK / WAKE_UPS as u32);
            for mut socket in group {
                moved(socket.write(&buffer[..len]));
                moved(socket.read(&mut buffer));
            }
        }
        cpu_seconds("/proc/thread-self")
    });
    (cpu[0] + cpu[1]) * GIB / (near.len() * TICKS * (LENS[0] + LENS[1])) as f64
}

fn cpu_on_wire(pair: &Pair) -> f64 {
    let shape = Shape {
        delay: Duration::from_millis(5),
        kbit: NonZeroU32::new(100_000),
        queue: Duration::from_millis(50),
    };
    let shaper = Shaper::open(pair.address, shape, None).unwrap();
    let (near, far) = pair.link(shaper.address());
    let cpu = pair.cpu_during(|| _ = carry(&far, &near, BULK / 4));
    (cpu[0] + cpu[1]) * GIB / shaper.bytes() as f64
}

/// The quickest of many short rounds, which other work on the machine does not lengthen.
fn cipher_per_gib() -> f64 {
    const FRAMES: usize = 500;
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, &[0; 32]).unwrap());
    let nonce = || Nonce::assume_unique_for_key([0; 12]);
    let mut frame = vec![0; FRAME_LEN];
    let mut round = || {
        let start = Instant::now();
        for _ in 0..FRAMES {
            frame.truncate(FRAME_LEN - AES_256_GCM.tag_len());
            key.seal_in_place_append_tag(nonce(), Aad::empty(), &mut frame)
                .unwrap();
            key.open_in_place(nonce(), Aad::empty(), &mut frame)
                .unwrap();
        }
        start.elapsed()
    };
    (0..200).map(|_| round()).min().unwrap().as_secs_f64() * GIB / (FRAMES * CELL) as f64
}

fn bare_link() -> Link {
    let server = loopback();
    (connect(address_of(&server)), accept(&server))
}

/// Two threads in the transports' places, which only read and write.
fn copy_per_gib() -> f64 {
    let relay = |mut from: TcpStream, mut to: TcpStream| {
        thread::spawn(move || {
            let mut buffer = vec![0; 256 * FRAME_LEN];
            while let Ok(len @ 1..) = from.read(&mut buffer) {
                to.write_all(&buffer[..len]).unwrap();
            }
            cpu_seconds("/proc/thread-self")
        })
    };
    let [(far, a), (b, c), (d, near)] = [(); 3].map(|()| bare_link());
    let relays = [relay(a, b), relay(c, d)];
    carry(&far, &near, BULK);
    drop(far);
    relays
        .map(|relay| relay.join().unwrap())
        .iter()
        .sum::<f64>()
        * GIB
        / BULK as f64
}

/// Medians of alternating tries, less that of a bare connection.
fn added_round_trips(pairs: [&Pair; 2]) -> [f64; 2] {
    let [ours, theirs] = pairs.map(|pair| pair.link(pair.address));
    let links = [ours, theirs, bare_link()];
    let tries: Vec<_> = (0..2000).map(|_| links.each_ref().map(echo)).collect();
    let median = |link| {
        quantile(
            &tries
                .iter()
                .map(|one: &[f64; 3]| one[link])
                .collect::<Vec<_>>(),
            0.5,
        )
    };
    [0, 1].map(|link| 1e3 * (median(link) - median(2)))
}

fn many_links(pair: &Pair) -> [f64; 4] {
    let (at_start, mut links) = (pair.bridge.memory(), Vec::new());
    // Seconds for 1,000 are milliseconds for one.
    let cpu = pair.cpu_during(|| links.extend((0..1000).map(|_| pair.link(pair.address))));
    for (near, far) in &links {
        carry(near, far, 64 << 10);
        carry(far, near, 64 << 10);
    }
    [at_start, cpu[0], cpu[1], pair.bridge.memory()]
}

pub fn idle_links(args: &Args) {
    let pair = Pair::sad(&args.options, &args.line);
    table("Idle links | Bridge's MiB | Its CPU s to open them | Its wake-ups in the next 10 s");
    let (mut links, at_start) = (Vec::new(), pair.bridge.cpu());
    for count in [0, 1000, 4000, 8000] {
        links.resize_with(count, || pair.link(pair.address));
        // The threads that made the handshakes end after ten seconds.
        sleep(Duration::from_secs(12));
        let before = pair.sleeps();
        sleep(Duration::from_secs(10));
        println!(
            "| {count} | {:.1} | {:.2} | {} |",
            pair.bridge.memory(),
            pair.bridge.cpu() - at_start,
            pair.sleeps() - before
        );
    }
}
