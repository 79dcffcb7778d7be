//! A quota as people write it.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::size::parse_size;

/// Less would be gone after one page, and could not be counted coarsely.
const LEAST: u64 = 10 << 20;

/// The bytes that links may carry in a period, in both directions together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    /// Of frames and handshakes, padding included.
    pub bytes: u64,
    /// When the count starts again.
    pub period: Period,
}

/// Of the calendar, in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Period {
    /// From midnight.
    Day,
    /// From the first.
    Month,
}

/// A text that is no quota.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "write a size of at least 10MBytes and then /day or /month, without spaces, such as \
     500GBytes/month"
)]
pub struct NotAQuota;

impl FromStr for Quota {
    type Err = NotAQuota;

    fn from_str(text: &str) -> Result<Self, NotAQuota> {
        let (size, period) = text.split_once('/').ok_or(NotAQuota)?;
        let period = match period.trim().to_ascii_lowercase().as_str() {
            "day" => Period::Day,
            "month" => Period::Month,
            _ => return Err(NotAQuota),
        };
        let bytes = parse_size(size).filter(|bytes| (LEAST..1 << 60).contains(bytes));
        let bytes = bytes.ok_or(NotAQuota)?;
        Ok(Self { bytes, period })
    }
}

impl fmt::Display for Period {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Day => "day",
            Self::Month => "month",
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quota_needs_a_unit_and_a_period() {
        let read = |text: &str| text.parse().map(|Quota { bytes, period }| (bytes, period));
        assert_eq!(read("1.5GBytes/day"), Ok((3 << 29, Period::Day)));
        assert_eq!(read(" 2 TB / Month"), Ok((2 << 40, Period::Month)));
        for text in [
            "",
            "5GB",
            "500/day",
            "5Gbit/day",
            "5GB/week",
            "1,5GB/day",
            "-1GB/day",
            "9MB/day",
            "9999999TB/day",
        ] {
            assert_eq!(read(text), Err(NotAQuota), "{text}");
        }
    }
}
