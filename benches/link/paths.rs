//! The default on lines for real packets, beside bare TCP and obfs4. Each run has a line to itself.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::Command;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use sad_sim::{Browsing, Company, Runs, Spreads, Usage};
use sad_testnet::packets::{Line, Namespace, PacketPath};

use crate::args::Args;
use crate::pair::{carry, in_parallel, quantile, repeat_for};
use crate::play::play;
use crate::route::{Crossing, Route};
use crate::table::table;
use crate::uses::chosen_pages;

/// Each with whether another download, of bare TCP, shares it.
const LINES: [(&str, Line, bool); 9] = [
    ("cable", Line::CABLE, false),
    ("ADSL 16/1", Line::ADSL, false),
    ("shared 16/1", Line::ADSL, true),
    ("ADSL 8/0.25", Line::THIN_ADSL, false),
    ("thin", Line::THIN, false),
    ("deep buffer", Line::DEEP_BUFFER, false),
    ("mobile", Line::MOBILE, false),
    ("satellite", Line::SATELLITE, false),
    ("lossy", Line::LOSSY, false),
];

/// For each chosen line, what `work` gives for each of so many runs on each route.
fn on_each_line<T: Send>(
    args: &Args,
    runs: usize,
    work: impl Fn(usize, &PacketPath, &Crossing) -> T + Sync,
) -> Vec<(&'static str, Vec<Vec<T>>)> {
    let is_chosen = |name: &str| args.on.is_empty() || args.on.iter().any(|on| name.contains(on));
    let chosen = LINES.into_iter().filter(|line| is_chosen(line.0));
    let measure = |namespace: &Namespace| {
        let once = |line, is_shared: bool, route: Route, run| {
            let line = Line {
                only_cubic: args.cubic,
                ..line
            };
            let path = PacketPath::open(namespace, line, args.seed + run as u64).unwrap();
            let _rival = is_shared.then(|| Rival::start(&path, args));
            work(run, &path, &route.cross(&path, args))
        };
        in_parallel(chosen, |(name, line, is_shared)| {
            let on_route = |route| in_parallel(0..runs, |run| once(line, is_shared, route, run));
            (name, in_parallel(Route::ALL, on_route))
        })
    };
    Namespace::run(measure).expect("a network namespace, which needs root and `ip`")
}

/// Someone else's download.
struct Rival(Crossing);

impl Rival {
    fn start(path: &PacketPath, args: &Args) -> Self {
        let crossing = Route::Bare.cross(path, args);
        let mut near = crossing.link.0.try_clone().unwrap();
        pour(&crossing.link.1);
        thread::spawn(move || io::copy(&mut near, &mut io::sink()));
        sleep(Duration::from_secs(5));
        Self(crossing)
    }
}

impl Drop for Rival {
    fn drop(&mut self) {
        let _ = self.0.link.1.shutdown(Shutdown::Both);
    }
}

fn pour(into: &TcpStream) {
    let mut into = into.try_clone().unwrap();
    thread::spawn(move || while into.write_all(&[0; 65536]).is_ok() {});
}

/// Mbit/s of an endless stream, from its start.
fn goodput(from: &TcpStream, mut to: &TcpStream, seconds: u64) -> f64 {
    pour(from);
    let (start, mut buffer) = (Instant::now(), vec![0; 1 << 18]);
    let reads = repeat_for(seconds, || to.read(&mut buffer).unwrap());
    let rate = reads.iter().sum::<usize>() as f64 * 8e-6 / start.elapsed().as_secs_f64();
    let _ = from.shutdown(Shutdown::Both);
    rate
}

fn print_medians(lines: Vec<(&str, Vec<Vec<f64>>)>, peer: Route) {
    for (name, routes) in lines {
        let [bare, obfs4, sad] = [0, 1, 2].map(|route| quantile(&routes[route], 0.5));
        let ratio = sad / [bare, obfs4][peer as usize];
        println!("| {name} | {bare:.2} | {obfs4:.2} | {sad:.2} | {ratio:.2} |");
    }
}

pub fn bulk(args: &Args) {
    for is_download in [true, false] {
        let way = if is_download { "down" } else { "up" };
        table(&format!(
            "Mbit/s {way} | Bare TCP | obfs4 | sad-pt | Over bare TCP"
        ));
        let rates = on_each_line(args, args.visits, |_, _, crossing| {
            let (near, far) = &crossing.link;
            let (from, to) = if is_download {
                (far, near)
            } else {
                (near, far)
            };
            goodput(from, to, args.seconds)
        });
        print_medians(rates, Route::Bare);
    }
}

pub fn pages(args: &Args) {
    let runs = Runs {
        usage: Usage::Pages(chosen_pages(args).into(), Company::Alone),
        spreads: Spreads::default(),
        seed: args.seed,
    };
    table(
        "Mean load, s | Bare TCP | obfs4 | sad-pt | Over obfs4 | Visit by visit: median, most | \
         Bytes over obfs4's",
    );
    let loads = on_each_line(args, args.sites * args.visits, |run, path, crossing| {
        let waits = play(Browsing::new(runs.script(run)), &crossing.link);
        (waits[0].as_secs_f64(), path.bytes() as f64)
    });
    for (name, routes) in loads {
        let mean = |route: usize, of: fn(&(f64, f64)) -> f64| {
            routes[route].iter().map(of).sum::<f64>() / routes[route].len() as f64
        };
        let [bare, obfs4, sad] = [0, 1, 2].map(|route| mean(route, |load| load.0));
        let pairs = routes[2].iter().zip(&routes[1]);
        let ratios: Vec<_> = pairs.map(|(sad, obfs4)| sad.0 / obfs4.0).collect();
        println!(
            "| {name} | {bare:.1} | {obfs4:.1} | {sad:.1} | {:.2} | {:.2}, {:.2} | {:.2} |",
            sad / obfs4,
            quantile(&ratios, 0.5),
            quantile(&ratios, 1.0),
            mean(2, |load| load.1) / mean(1, |load| load.1)
        );
    }
}

pub fn rounds(args: &Args) {
    table("600 kB in 4 rounds, median s | Bare TCP | obfs4 | sad-pt | Over bare TCP");
    let times = on_each_line(args, args.visits, |_, _, crossing| {
        let (near, far) = &crossing.link;
        let round = |_| carry(near, far, 1600) + carry(far, near, 150_000);
        (0..4).map(round).sum::<Duration>().as_secs_f64()
    });
    print_medians(times, Route::Bare);
}

pub fn outage(args: &Args) {
    const BEGINS: Duration = Duration::from_secs(8);
    let cases = [("An outage", 45), ("An outage", 120), ("A sleep", 60)];
    let outcomes = in_parallel(cases, |(case, seconds)| {
        on_each_line(args, args.visits, |_, path, crossing| {
            let ((near, far), length) = (&crossing.link, Duration::from_secs(seconds));
            let signal = |name: &str| {
                if let (Some(pair), "A sleep") = (&crossing.pair, case) {
                    let client = pair.client.child.id().to_string();
                    Command::new("kill").args([name, &client]).status().unwrap();
                }
            };
            near.set_read_timeout(Some(4 * length)).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| {
                    sleep(BEGINS);
                    signal("-STOP");
                    path.black_out(length);
                    signal("-CONT");
                });
                carry(far, near, 20_000_000)
                    .saturating_sub(length)
                    .as_secs_f64()
            })
        })
    });
    for ((case, seconds), times) in cases.into_iter().zip(outcomes) {
        table(&format!(
            "{case} of {seconds} s in 20 MB: further s | Bare TCP | obfs4 | sad-pt | Over bare TCP"
        ));
        print_medians(times, Route::Bare);
    }
}
