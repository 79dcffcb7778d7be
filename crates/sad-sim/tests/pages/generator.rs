//! The generator against the Web Almanac's figures for desktop pages of 2025.

use std::collections::HashSet;

use sad_sim::pages::{generate, typical};
use sad_sim::{Kind, Page};

const SITES: i32 = 2_000;

fn bytes(page: &Page) -> u64 {
    page.requests.iter().map(|request| request.bytes).sum()
}

fn origins(page: &Page) -> u64 {
    let origins: HashSet<_> = page.requests.iter().map(|request| request.origin).collect();
    origins.len() as u64
}

fn depth(page: &Page) -> u64 {
    let mut depths: Vec<u64> = Vec::new();
    for request in &page.requests {
        depths.push(1 + request.parent.map_or(0, |parent| depths[parent]));
    }
    depths.into_iter().max().unwrap_or(0)
}

fn of_kind(kind: Kind) -> impl Fn(&Page) -> u64 {
    move |page| {
        page.requests
            .iter()
            .filter(|request| request.kind == kind)
            .count() as u64
    }
}

/// Each figure must be its percentile of the pages, within four standard errors and `slack`.
fn assert_percentiles(
    pages: &[Page],
    measure: impl Fn(&Page) -> u64,
    figures: [u64; 5],
    slack: f64,
) {
    let values: Vec<_> = pages.iter().map(measure).collect();
    let len = values.len() as f64;
    for (share, figure) in [0.1, 0.25, 0.5, 0.75, 0.9].into_iter().zip(figures) {
        let under = |bound| values.iter().filter(|&&value| value < bound).count() as f64 / len;
        let (below, up_to) = (under(figure), under(figure + 1));
        let error = 4.0 * (share * (1.0 - share) / len).sqrt() + slack;
        assert!(
            below - error <= share && share <= up_to + error,
            "{below} are below {figure}"
        );
    }
}

#[test]
fn pages_follow_the_published_percentiles() {
    let pages: Vec<_> = (0..SITES).map(|site| generate(1, site)).collect();
    let weights = [607_000, 1_275_000, 2_412_000, 4_570_000, 9_179_000];
    assert_percentiles(&pages, bytes, weights, 0.0);
    let requests = |page: &Page| page.requests.len() as u64;
    assert_percentiles(&pages, requests, [27, 46, 77, 122, 185], 0.0);
    // The kinds are scaled to add up, which narrows them a little.
    assert_percentiles(&pages, of_kind(Kind::Script), [5, 11, 23, 40, 67], 0.02);
    assert_percentiles(&pages, of_kind(Kind::Image), [5, 9, 17, 32, 56], 0.02);
    assert_percentiles(&pages, of_kind(Kind::Stylesheet), [2, 4, 8, 16, 31], 0.02);
    // Not published: these are of 3,390 recorded loads, and of the 447 whose parents are known.
    assert_percentiles(&pages, origins, [4, 7, 13, 28, 57], 0.04);
    assert_percentiles(&pages, depth, [4, 5, 7, 10, 14], 0.04);
}

#[test]
fn every_page_is_a_tree_under_its_document() {
    for site in -100..100 {
        let page = generate(2, site);
        let first = page.requests[0];
        assert_eq!(
            (page.site, first.parent, first.kind),
            (site, None, Kind::Document)
        );
        assert!(first.counts);
        for (index, request) in page.requests.iter().enumerate().skip(1) {
            assert!(request.parent.unwrap() < index && request.bytes > 0);
            assert!(u64::from(request.origin) < origins(&page));
        }
    }
}

#[test]
fn a_seed_and_a_site_fix_the_page_on_every_platform() {
    let digest = |seed, site| {
        let rows = format!("{:?}", crate::support::rows(&generate(seed, site)));
        let mut checksum = flate2::Crc::new();
        checksum.update(rows.as_bytes());
        checksum.sum()
    };
    assert_eq!(
        [digest(1, 0), digest(1, 1), digest(2, 0)],
        [2436383963, 2418305619, 3369768455]
    );
}

#[test]
fn the_typical_page_has_the_medians() {
    let page = typical();
    assert_eq!((bytes(&page), page.requests.len()), (2_412_000, 77));
    assert_eq!((origins(&page), depth(&page)), (14, 7));
}
