//! Numbered runs, each with randomness of its own, so that their order and threads do not matter.

use std::collections::HashSet;

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;

use crate::browsing::{Script, Spreads, Usage};
use crate::page::Page;

/// An endless series of runs of one kind of use.
#[derive(Clone, Debug)]
pub struct Runs {
    /// What the user does.
    pub usage: Usage,
    /// How runs differ. These must be [valid](Spreads::validate).
    pub spreads: Spreads,
    /// Another seed gives fresh runs.
    pub seed: u64,
}

impl Runs {
    /// The run with this number.
    pub fn script(&self, run: usize) -> Script {
        let mut rng = rng(self.seed, run);
        // The stream begins with the engine's seed.
        let _: [u8; 32] = rng.random();
        self.usage.script(run, &self.spreads, &mut rng)
    }
}

/// The seed of the engines that carry the run, or the trace, with this number.
pub fn engine_seed(seed: u64, run: usize) -> [u8; 32] {
    rng(seed, run).random()
}

fn rng(seed: u64, run: usize) -> ChaCha20Rng {
    let mut rng = ChaCha20Rng::seed_from_u64(seed);
    rng.set_stream(run as u64);
    rng
}

/// The loads of these `years`, or of all. With `sites`, a closed world: one load each of so many
/// sites, the first that there are, shared evenly among the years.
pub fn choose_pages(
    mut pages: Vec<Page>,
    years: &[u16],
    sites: Option<usize>,
) -> Result<Vec<Page>, String> {
    let mut named = HashSet::new();
    let years = years.iter().filter(|&year| named.insert(year));
    let mut years: Vec<_> = years.copied().map(Some).collect();
    if years.is_empty() {
        years.push(None);
    }
    let is_of = |page: &Page, year: Option<u16>| year.is_none() || page.year == year;
    let (mut chosen, mut seen) = (Vec::new(), HashSet::new());
    for (place, &year) in years.iter().enumerate() {
        let wanted = sites.map(|sites| (sites + years.len() - 1 - place) / years.len());
        let fits =
            |page: &mut Page| is_of(page, year) && (sites.is_none() || seen.insert(page.site));
        let before = chosen.len();
        chosen.extend(
            pages
                .extract_if(.., fits)
                .take(wanted.unwrap_or(usize::MAX)),
        );
        let (found, wanted) = (chosen.len() - before, wanted.unwrap_or(1));
        if found < wanted {
            let when = year.map_or(String::new(), |year| format!(" from {year}"));
            return Err(format!(
                "the pages hold {found} sites{when}, and this needs {wanted}"
            ));
        }
    }
    Ok(chosen)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_closed_world_has_each_site_once_and_shares_the_years() {
        let loads = [
            (0, 2024),
            (0, 2026),
            (1, 2026),
            (1, 2024),
            (2, 2023),
            (3, 2024),
            (4, 2026),
        ];
        let page = |(site, year)| Page {
            site,
            year: Some(year),
            requests: Vec::new(),
        };
        let choose = |years: &[u16], sites| {
            let pages = choose_pages(loads.map(page).into(), years, sites)?;
            Ok::<Vec<_>, String>(pages.iter().map(|page| page.site).collect())
        };
        assert_eq!(choose(&[], None), Ok(vec![0, 0, 1, 1, 2, 3, 4]));
        assert_eq!(choose(&[2024, 2024], None), Ok(vec![0, 1, 3]));
        assert_eq!(choose(&[], Some(3)), Ok(vec![0, 1, 2]));
        assert_eq!(choose(&[2026, 2024], Some(3)), Ok(vec![0, 1, 3]));
        let error = choose(&[2026, 2024], Some(4)).unwrap_err();
        assert!(error.contains("1 sites from 2024"), "{error}");
    }
}
