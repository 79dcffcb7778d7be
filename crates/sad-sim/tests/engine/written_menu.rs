//! A menu as its manifest has it, read without the engine, so that tests can judge the engine by it.

use std::collections::{BTreeMap, BTreeSet};

use rand::Rng;
use rand::seq::IndexedRandom;
use sad_proto::defense::{Level, Menu};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenMenu {
    pub segments: Vec<WrittenSegment>,
    pub stops: Stops,
    pub memory: usize,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WrittenSegment {
    pub name: String,
    pub down: u32,
    pub up: u32,
    pub ms: u32,
    pub opens: bool,
    pub rules: Vec<Rule>,
    pub choices: Vec<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Rule {
    pub to: String,
    pub at_least: BTreeMap<String, f32>,
    pub at_most: BTreeMap<String, f32>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stops {
    pub first_ms: u32,
    pub every_ms: u32,
}

impl WrittenMenu {
    pub fn shipped() -> Vec<(Level, Self)> {
        #[derive(Deserialize)]
        struct Manifest {
            model: Vec<Entry>,
        }
        #[derive(Deserialize)]
        struct Entry {
            level: Level,
            menu: WrittenMenu,
        }
        let text = include_str!("../../../../models/paced/manifest.toml");
        let entries = toml::from_str::<Manifest>(text).unwrap().model;
        assert_eq!(entries.len(), Level::SHIPPED.len());
        entries
            .into_iter()
            .map(|entry| (entry.level, entry.menu))
            .collect()
    }

    /// A small one that the engine accepts, with segments of these lengths.
    pub fn random(rng: &mut impl Rng, lengths: &[u32]) -> Self {
        loop {
            let menu = Self::draw(rng, lengths);
            if menu.parse().is_ok() {
                return menu;
            }
        }
    }

    fn draw(rng: &mut impl Rng, lengths: &[u32]) -> Self {
        let names = &["stop", "a", "b", "c", "d"][..rng.random_range(2..=5)];
        let mut segments = Vec::new();
        for &name in &names[1..] {
            let mut rules = vec![Rule::default(); rng.random_range(0..3)];
            for rule in &mut rules {
                rule.to = names.choose(rng).unwrap().to_string();
                let signal = ["age", "silence", "down_queue", "up_real"]
                    .choose(rng)
                    .unwrap();
                let bounds = if rng.random() {
                    &mut rule.at_least
                } else {
                    &mut rule.at_most
                };
                bounds.insert(signal.to_string(), rng.random_range(0.0..20.0));
            }
            let choices = rng.random_range(1..=3);
            segments.push(WrittenSegment {
                name: name.into(),
                down: rng.random_range(8..30) << rng.random_range(0..6),
                // Any faster, and an idle client would use up its ration.
                up: rng.random_range(8..120),
                ms: *lengths.choose(rng).unwrap(),
                opens: rng.random_bool(0.2),
                rules,
                choices: names
                    .choose_multiple(rng, choices)
                    .map(|name| name.to_string())
                    .collect(),
            });
        }
        Self {
            segments,
            stops: Stops {
                first_ms: *[0, 3000, 22_000, 30_000].choose(rng).unwrap(),
                every_ms: *[0, 2000, 15_000].choose(rng).unwrap(),
            },
            memory: rng.random_range(0..3),
        }
    }

    pub fn parse(&self) -> serde_json::Result<Menu> {
        serde_json::from_value(serde_json::to_value(self)?)
    }

    /// What may follow a segment that ends at this age. None is the stop.
    pub fn edges(&self, segment: usize, age_ms: u32) -> BTreeSet<Option<usize>> {
        let WrittenSegment {
            rules, choices, ms, ..
        } = &self.segments[segment];
        let age = age_ms as f32 / 1000.0;
        let is_open = |rule: &&Rule| {
            rule.at_least.get("age").is_none_or(|&least| age >= least)
                && rule.at_most.get("age").is_none_or(|&most| age <= most)
        };
        let Stops { first_ms, every_ms } = self.stops;
        let mut stops = (first_ms..=age_ms).step_by(every_ms.max(1) as usize);
        let may_stop =
            first_ms <= age_ms && (every_ms == 0 || stops.any(|stop| stop + ms > age_ms));
        let names = rules
            .iter()
            .filter(is_open)
            .map(|rule| &rule.to)
            .chain(choices);
        let edges = names.map(|name| self.segments.iter().position(|each| each.name == *name));
        edges.filter(|edge| edge.is_some() || may_stop).collect()
    }

    /// The age at the end of a segment that begins at this one.
    pub fn age_after(&self, segment: usize, age_ms: u32) -> u32 {
        let segment = &self.segments[segment];
        segment.ms + if segment.opens { 0 } else { age_ms }
    }
}
