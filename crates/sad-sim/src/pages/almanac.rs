//! Desktop pages as the Page Weight chapter of HTTP Archive's 2025 Web Almanac gives them.

/// The 10th, 25th, 50th, 75th and 90th percentiles.
#[derive(Clone, Copy)]
pub struct Percentiles(pub [f64; 5]);

pub const PAGE_KILOBYTES: Percentiles = Percentiles([607.0, 1275.0, 2412.0, 4570.0, 9179.0]);
pub const REQUESTS: Percentiles = Percentiles([27.0, 46.0, 77.0, 122.0, 185.0]);
pub const SCRIPTS: Percentiles = Percentiles([5.0, 11.0, 23.0, 40.0, 67.0]);
pub const IMAGES: Percentiles = Percentiles([5.0, 9.0, 17.0, 32.0, 56.0]);
pub const STYLESHEETS: Percentiles = Percentiles([2.0, 4.0, 8.0, 16.0, 31.0]);
pub const MEDIAN_DOCUMENTS: f64 = 3.0;
pub const MEDIAN_FONTS: f64 = 4.0;

/// The standard normal's values at the five percentiles.
const SCORES: [f64; 5] = [-1.2816, -0.6745, 0.0, 0.6745, 1.2816];

impl Percentiles {
    /// The value at a standard normal `score`: log-normal between two percentiles, and beyond the
    /// outer ones.
    pub fn at(self, score: f64) -> f64 {
        let low = SCORES[1..4].partition_point(|&known| known <= score);
        let way = (score - SCORES[low]) / (SCORES[low + 1] - SCORES[low]);
        self.0[low] * libm::pow(self.0[low + 1] / self.0[low], way)
    }
}
