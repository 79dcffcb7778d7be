//! Made-up pages whose weight and requests follow the Web Almanac's percentiles.
//!
//! It publishes nothing on parents, origins or think times, so those constants are set to resemble
//! recorded loads. All arithmetic is exact or libm's, so that every platform draws the same page.

use std::f64::consts::TAU;
use std::iter;
use std::time::Duration;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::almanac::{self, Percentiles};
use crate::page::{Kind, Page, Request};

/// The correlation of a page's weight with its number of requests.
const WEIGHT_WITH_REQUESTS: f64 = 0.7;
/// The same for its number of requests of one kind.
const KIND_WITH_REQUESTS: f64 = 0.75;
/// Scores are clamped here, which keeps a page under 90 MB and 750 requests.
const FURTHEST_SCORE: f64 = 3.2;
/// About the headers of an empty response.
const LEAST_BYTES: u64 = 200;
/// Its draw is near the medians in depth, origins and bytes of each kind.
const TYPICAL_SEED: u64 = 742;

/// A made-up page, the same for a seed and site on every platform.
pub fn generate(seed: u64, site: i32) -> Page {
    let mut dice = Dice::new(seed, site);
    let size = dice.score();
    let weight = dice.score_near(size, WEIGHT_WITH_REQUESTS);
    let mix = mix(|| dice.score_near(size, KIND_WITH_REQUESTS));
    draw(&mut dice, site, size, weight, mix)
}

/// The median desktop page of 2025: 2.4 MB in 77 requests.
pub fn typical() -> Page {
    draw(&mut Dice::new(TYPICAL_SEED, 0), 0, 0.0, 0.0, mix(|| 0.0))
}

/// How many requests of each kind follow the first, before they are scaled to the page's total.
fn mix(mut score: impl FnMut() -> f64) -> [(Kind, f64); 7] {
    // Where only a median is known, it spreads as the images do.
    let around = |median: f64| Percentiles(almanac::IMAGES.0.map(|n| n * median / 17.0));
    [
        (Kind::Stylesheet, almanac::STYLESHEETS),
        (Kind::Script, almanac::SCRIPTS),
        (Kind::Image, almanac::IMAGES),
        (Kind::Font, around(almanac::MEDIAN_FONTS)),
        (Kind::Document, around(almanac::MEDIAN_DOCUMENTS - 1.0)),
        (Kind::Xhr, around(10.0)),
        (Kind::Other, around(4.0)),
    ]
    .map(|(kind, percentiles)| (kind, percentiles.at(score())))
}

/// How the requests of a kind differ from others.
struct Habits {
    /// The median and sigma of a response, before it is scaled to the page's weight.
    bytes: (f64, f64),
    /// The chance that the first document names it.
    in_markup: f64,
}

fn habits(kind: Kind) -> Habits {
    let (bytes, in_markup) = match kind {
        Kind::Stylesheet => ((4_000.0, 1.4), 0.8),
        Kind::Script => ((10_000.0, 1.6), 0.4),
        Kind::Image => ((12_000.0, 1.9), 0.45),
        Kind::Font => ((26_000.0, 0.8), 0.15),
        Kind::Document => ((4_000.0, 1.4), 0.15),
        Kind::Xhr | Kind::Media | Kind::Other => ((1_000.0, 1.7), 0.0),
    };
    Habits { bytes, in_markup }
}

fn draw(dice: &mut Dice, site: i32, size: f64, weight: f64, mix: [(Kind, f64); 7]) -> Page {
    let count = almanac::REQUESTS.at(size).round() as u64;
    let counts = apportion(count - 1, &mix.map(|(_, share)| share));
    let mut kinds: Vec<_> = iter::zip(mix, counts)
        .flat_map(|((kind, _), count)| iter::repeat_n(kind, count as usize))
        .map(|kind| {
            let in_markup = dice.chance(habits(kind).in_markup);
            (!in_markup, dice.fraction(), kind)
        })
        .collect();
    // What the markup names comes first, so that it can be the parent of the rest.
    kinds.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));

    let mut graph = Graph::new(dice);
    for (indirect, _, kind) in kinds {
        graph.add(dice, kind, indirect);
    }
    let mut requests = graph.requests;
    let total = (almanac::PAGE_KILOBYTES.at(weight) * 1e3).round() as u64;
    weigh(dice, &mut requests, total);
    Page {
        site,
        year: None,
        requests,
    }
}

/// A page's requests as they are added, still without sizes.
struct Graph {
    requests: Vec<Request>,
    origins: u32,
    /// The chance that a request goes to a new origin.
    scatter: f64,
    /// Above 1, later requests are likelier parents, and chains grow longer.
    chaining: f64,
}

impl Graph {
    fn new(dice: &mut Dice) -> Self {
        let first = Request {
            origin: 0,
            parent: None,
            think: Duration::ZERO,
            bytes: 0,
            kind: Kind::Document,
            counts: true,
        };
        Self {
            requests: vec![first],
            origins: 1,
            scatter: dice.log_normal(0.16, 0.6).min(0.5),
            chaining: dice.log_normal(3.5, 1.3),
        }
    }

    fn add(&mut self, dice: &mut Dice, kind: Kind, indirect: bool) {
        let parent = if indirect { self.parent(dice, kind) } else { 0 };
        let origin = if dice.chance(self.scatter) {
            self.origins += 1;
            self.origins - 1
        } else if dice.chance(0.5) {
            self.requests[parent].origin
        } else {
            self.requests[dice.index(self.requests.len(), 1.0)].origin
        };
        let think = dice.log_normal(90.0, 1.1).min(2_000.0);
        let straggler = indirect && dice.chance(0.07);
        self.requests.push(Request {
            origin,
            parent: Some(parent),
            think: Duration::from_millis(think as u64),
            bytes: 0,
            kind,
            counts: self.requests[parent].counts && !straggler,
        });
    }

    fn parent(&self, dice: &mut Dice, kind: Kind) -> usize {
        let can_ask = |&index: &usize| match self.requests[index].kind {
            Kind::Stylesheet => matches!(kind, Kind::Font | Kind::Image),
            Kind::Document | Kind::Script => kind != Kind::Font || index == 0,
            Kind::Xhr => matches!(kind, Kind::Image | Kind::Xhr),
            _ => false,
        };
        let candidates: Vec<_> = (0..self.requests.len()).filter(can_ask).collect();
        candidates[dice.index(candidates.len(), self.chaining)]
    }
}

/// Gives the responses sizes that add up to `total`.
fn weigh(dice: &mut Dice, requests: &mut [Request], total: u64) {
    let share = |request: &Request| {
        let (median, sigma) = match request.parent {
            None => (20_000.0, 1.1),
            Some(_) => habits(request.kind).bytes,
        };
        dice.log_normal(median, sigma)
    };
    let shares: Vec<_> = requests.iter().map(share).collect();
    let bodies = total.saturating_sub(LEAST_BYTES * requests.len() as u64);
    for (request, body) in iter::zip(requests, apportion(bodies, &shares)) {
        request.bytes = LEAST_BYTES + body;
    }
}

/// Whole numbers in proportion to `shares` that add up to `total`.
fn apportion(total: u64, shares: &[f64]) -> Vec<u64> {
    let sum: f64 = shares.iter().sum();
    let (mut passed, mut given) = (0.0, 0);
    let part = |share: &f64| {
        passed += share;
        let part = (passed / sum * total as f64).round() as u64 - given;
        given += part;
        part
    };
    shares.iter().map(part).collect()
}

struct Dice(ChaCha8Rng);

impl Dice {
    fn new(seed: u64, site: i32) -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(seed);
        rng.set_stream(site.cast_unsigned().into());
        Self(rng)
    }

    fn fraction(&mut self) -> f64 {
        self.0.random()
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.fraction() < probability
    }

    /// Below `len`: even at a `lean` of 1, and mostly high above that.
    fn index(&mut self, len: usize, lean: f64) -> usize {
        let way = libm::pow(self.fraction(), 1.0 / lean);
        ((way * len as f64) as usize).min(len - 1)
    }

    /// A standard normal draw, by Box and Muller's method.
    fn score(&mut self) -> f64 {
        let radius = (-2.0 * libm::log(1.0 - self.fraction())).sqrt();
        (radius * libm::cos(TAU * self.fraction())).clamp(-FURTHEST_SCORE, FURTHEST_SCORE)
    }

    fn score_near(&mut self, other: f64, correlation: f64) -> f64 {
        let own = (1.0 - correlation * correlation).sqrt() * self.score();
        (correlation * other + own).clamp(-FURTHEST_SCORE, FURTHEST_SCORE)
    }

    fn log_normal(&mut self, median: f64, sigma: f64) -> f64 {
        median * libm::exp(sigma * self.score())
    }
}
