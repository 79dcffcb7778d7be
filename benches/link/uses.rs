//! What people do on a link: what it costs on sockets, and how near the simulator comes.

use std::time::Duration;

use sad_sim::{Company, Comparison, LogNormal, Page, Runs, Spreads, Usage, choose_pages, pages};
use sad_testnet::Shape;

use crate::args::Args;
use crate::pair::{FAST, in_parallel};
use crate::table::table;
use crate::trial::Trial;

pub fn head() {
    table(
        "Use | Runs | MB a run, undefended | Data | Mean wait, undefended, s | Time | \
         Seconds added: median, 90%, most | Simulated data | Simulated time | \
         Simulator over sockets: bytes, waits",
    );
}

/// One run on the median circuit, with the options that the user gave.
fn trial(args: &Args, usage: Usage, shape: Shape) -> Trial<'_> {
    Trial {
        runs: Runs {
            usage,
            spreads: Spreads::default().with_circuits_alike(),
            seed: args.seed,
        },
        count: 1,
        shape,
        options: &args.options,
        line: &args.line,
    }
}

pub fn row(name: &str, trial: &Trial, [real, simulated]: &[Comparison; 2]) -> String {
    let hourly = trial.runs.usage.length().map(|length| {
        let hours = trial.count as f64 * length.as_secs_f64() / 3600.0;
        format!(", {:.1} MB/h", real.defended.data as f64 / 1e6 / hours)
    });
    let [ours, theirs] = [real, simulated].map(|costs| costs.overhead());
    let apart = simulated.defended.over(real.defended);
    let added = real
        .added_seconds()
        .map(|seconds| seconds.map(|each| format!("{each:.2}")).join(", "));
    format!(
        "| {name} | {} | {:.3} | {:+.0}%{} | {:.2} | {:+.0}% | {} | {:+.0}% | {:+.0}% | {:+.1}%, {:+.1}% |",
        trial.count,
        real.undefended.data as f64 / 1e6 / trial.count as f64,
        100.0 * ours.data,
        hourly.unwrap_or_default(),
        real.undefended.seconds / real.waits().max(1) as f64,
        100.0 * ours.time,
        added.unwrap_or_default(),
        100.0 * theirs.data,
        100.0 * theirs.time,
        100.0 * apart.data,
        100.0 * apart.time,
    )
}

/// Returns what each cost on sockets.
fn print_side_by_side(trials: Vec<(String, Trial)>) -> Vec<Comparison> {
    head();
    let outcomes = in_parallel(&trials, |(_, trial)| trial.run());
    let print = |((name, trial), costs): (&(String, Trial), [Comparison; 2])| {
        println!("{}", row(name, trial, &costs));
        let [on_sockets, _] = costs;
        on_sockets
    };
    trials.iter().zip(outcomes).map(print).collect()
}

pub fn chosen_pages(args: &Args) -> Vec<Page> {
    let pages = match &args.pages {
        Some(path) => pages::read(std::slice::from_ref(path)).unwrap(),
        None => (0..args.sites as i32)
            .map(|site| pages::generate(0, site))
            .collect(),
    };
    choose_pages(pages, &args.year, Some(args.sites)).unwrap()
}

pub fn standard_visits(args: &Args) -> Trial<'_> {
    let usage = Usage::Pages(chosen_pages(args).into(), Company::Alone);
    let mut trial = trial(args, usage, FAST.delay.into());
    (trial.count, trial.runs.spreads) = (args.sites * args.visits, Spreads::default());
    trial
}

pub fn visits(args: &Args) {
    print_side_by_side(vec![("Standard visits".into(), standard_visits(args))]);
}

pub fn pages(args: &Args) {
    let delay = Duration::from_millis(150);
    let shapes = [FAST, Shape { delay, ..FAST }];
    let named = shapes.map(|shape| {
        let name = format!(
            "A typical page: {} Mbit/s, {} ms round trip, {} ms queue",
            shape.kbit.unwrap().get() / 1000,
            2 * shape.delay.as_millis(),
            shape.queue.as_millis()
        );
        let usage = Usage::Pages([pages::typical()].into(), Company::Alone);
        (
            name,
            Trial {
                count: 25 * args.visits,
                ..trial(args, usage, shape)
            },
        )
    });
    print_side_by_side(named.into());
}

pub fn bulk(args: &Args) {
    const LEN: u64 = 100_000_000;
    head();
    for (name, usage) in [
        ("download", Usage::Download(LEN)),
        ("upload", Usage::Upload(LEN)),
    ] {
        let mut trial = Trial {
            count: 4,
            ..trial(args, usage, FAST)
        };
        // A circuit that is quicker than the link.
        let exactly = |median| LogNormal { median, sigma: 0.0 };
        trial.runs.spreads.circuit_delay = exactly(0.05);
        trial.runs.spreads.circuit_rate = exactly(25_000.0);
        let name = format!("A 100 MB {name} at 50 Mbit/s");
        println!("{}", row(&name, &trial, &trial.run()));
    }
}

pub fn idle(args: &Args) {
    let usage = Usage::Idle(Duration::from_secs(args.seconds));
    let trial = Trial {
        count: 20,
        ..trial(args, usage, FAST)
    };
    print_side_by_side(vec![(format!("An idle tor, {} s", args.seconds), trial)]);
}

pub fn long(args: &Args) {
    let length = Duration::from_secs(args.seconds);
    let uses = [
        ("A 2 Mbit/s player", Usage::Video(length)),
        ("A polling tab", Usage::Poll(length)),
        ("A chat", Usage::Chat(length)),
    ];
    let named = uses.map(|(name, usage)| {
        (
            format!("{name}, {} s", args.seconds),
            Trial {
                count: 8,
                ..trial(args, usage, FAST)
            },
        )
    });
    let costs = print_side_by_side(named.into());
    let [.., echo_delay] = costs[2].added_seconds().unwrap();
    println!(
        "\nThe player's worst lag, from when a piece is due until it is whole: {:.2} s\n\
         The chat's worst added echo delay: {echo_delay:.2} s",
        costs[0].longest_wait.as_secs_f64()
    );
}
