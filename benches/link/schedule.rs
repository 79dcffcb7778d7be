//! A model folder that holds a fixed schedule and has learned nothing.

use std::path::Path;

use sad_proto::defense::Policy;

use crate::harness::models::{model, node, tensor, write};

/// 117 frames a second down and 97 up for 2 s, and then 1,170 and 118. It stops after 0.7 s of
/// silence, and only at 9 s or on a grid after that whose steps grow by 1.15, up to 5 s.
pub fn write_fixed_schedule(models: &Path) {
    const SEGMENT: usize = 0;
    const SILENCE: usize = 4;
    let ages = std::iter::successors(Some(9000.0), |age| Some(age * 1.15));
    let grid = ages.map(|age: f64| (age * 0.15 / 5.0).round() as u32 * 5);
    let mut segments = vec![2000, 5000, 2000];
    segments.extend(grid.take_while(|&length| length < 5000).chain([5000]));
    let policy = format!(
        "rates = [{{ down = 117, up = 97 }}, {{ down = 1170, up = 118 }}]\n\
         opening = 0\nsegments_ms = {segments:?}\nmemory = 0\n"
    );
    let inputs = toml::from_str::<Policy>(&policy).unwrap().inputs();

    // Two reasons not to stop, each of which is 0 or outweighs the stop's bias.
    let mut reasons = vec![0.0; inputs * 2];
    (reasons[SEGMENT * 2], reasons[SILENCE * 2 + 1]) = (-1.0, -1.0);
    let graph = [
        tensor("w1", &[inputs, 2], &reasons),
        tensor("b1", &[2], &[2.0, 0.7]),
        tensor("w2", &[2, 3], &[0.0, 0.0, -1e6, 0.0, 0.0, -1e6]),
        tensor("b2", &[3], &[-1000.0, 0.0, 100.0]),
        node("Gemm", &["x", "w1", "b1"], "short", &[]),
        node("Relu", &["short"], "reasons", &[]),
        node("Gemm", &["reasons", "w2", "b2"], "y", &[]),
    ];
    let (entry, table) = (
        "[[model]]\nlevel = 'standard'",
        format!("[model.policy]\n{policy}"),
    );
    write(
        &models.join("paced"),
        &model(inputs, 3, &graph),
        entry,
        &table,
    );
}
