//! Loads share the cores in batches, so that memory follows the longest and not the set.

/// The most loads in a batch.
pub const MAX_BATCH: usize = 256;
/// A batch ends once it has so many cells.
const MAX_CELLS: u64 = 1 << 20;

/// The next loads, at `most` so many.
pub fn next_batch<T>(
    loads: impl Iterator<Item = T>,
    most: usize,
    cells: impl Fn(&T) -> u64,
) -> Vec<T> {
    let (mut batch, mut total) = (Vec::new(), 0);
    for load in loads.take(most) {
        total += cells(&load);
        batch.push(load);
        if total >= MAX_CELLS {
            break;
        }
    }
    batch
}
