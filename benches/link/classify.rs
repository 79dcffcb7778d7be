//! Two attackers who learn to tell two kinds of sample apart.

pub type Features = Vec<f64>;
type Sample = (Features, bool);
type Rule = Box<dyn Fn(&Features) -> bool>;

/// Each attacker's share of right answers. It learns on every other pair of samples and is tested
/// on the rest, both ways round.
pub fn accuracy(samples: &[Sample]) -> [f64; 2] {
    let halves = [0, 1].map(|which| {
        let pairs = samples.chunks(2).skip(which).step_by(2);
        pairs.flatten().cloned().collect::<Vec<_>>()
    });
    [best_threshold, logistic_regression].map(|learn| {
        let right = [0, 1].map(|train| score(&learn(&halves[train]), &halves[1 - train]));
        100.0 * (right[0] + right[1]) as f64 / samples.len() as f64
    })
}

/// The best that either attacker gets in so many tries, with the kinds swapped in random pairs.
pub fn luck(samples: &[Sample], tries: usize) -> f64 {
    let shuffled = |_| {
        let mut samples = samples.to_vec();
        for pair in samples.chunks_mut(2).filter(|_| rand::random()) {
            pair.iter_mut().for_each(|(_, kind)| *kind ^= true);
        }
        accuracy(&samples)
    };
    (0..tries).flat_map(shuffled).fold(0.0, f64::max)
}

fn score(rule: &Rule, samples: &[Sample]) -> usize {
    samples
        .iter()
        .filter(|(values, kind)| rule(values) == *kind)
        .count()
}

fn best_threshold(samples: &[Sample]) -> Rule {
    let cuts = samples
        .iter()
        .flat_map(|(values, _)| values.iter().copied().enumerate());
    let rules = cuts.flat_map(|(feature, at)| {
        [true, false]
            .map(|above| -> Rule { Box::new(move |values| (values[feature] > at) == above) })
    });
    rules.max_by_key(|rule| score(rule, samples)).unwrap()
}

/// On each value's rank among the samples, so that one long stall does not swamp its feature.
fn logistic_regression(samples: &[Sample]) -> Rule {
    let known = samples.to_vec();
    let ranks = move |values: &Features| -> Features {
        let rank = |(feature, &value): (usize, &f64)| {
            let below = known.iter().filter(|(other, _)| other[feature] < value);
            below.count() as f64 / known.len() as f64 - 0.5
        };
        values.iter().enumerate().map(rank).collect()
    };
    let dot = |a: &Features, b: &Features| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let ranked: Vec<_> = samples
        .iter()
        .map(|(values, kind)| (ranks(values), *kind))
        .collect();
    let mut weights = vec![0.0; ranked[0].0.len()];
    for (values, kind) in ranked.iter().cycle().take(50 * ranked.len()) {
        let error = f64::from(*kind) - 1.0 / (1.0 + (-dot(&weights, values)).exp());
        for (weight, value) in weights.iter_mut().zip(values) {
            *weight += 0.02 * error * value;
        }
    }
    Box::new(move |values| dot(&weights, &ranks(values)) > 0.0)
}
