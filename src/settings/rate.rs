//! Rates as people write them.

use std::num::NonZeroU64;

use sad_proto::defense::MIN_RATE;
use sad_proto::link::FRAME_LEN;

const FRAME_BITS: f64 = (8 * FRAME_LEN) as f64;

/// Why a text is no usable rate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RateError {
    /// No number, or no unit. `MB` is refused too: people write it for bits and for bytes.
    #[error("write a number and one of kbit, Mbit, Gbit, KBytes, MBytes or GBytes, such as 20Mbit")]
    Syntax,
    /// Slower than a link can run.
    #[error("a link needs at least {}kbit", (f64::from(MIN_RATE) * FRAME_BITS / 1e3).ceil())]
    TooLow,
}

/// Reads a rate on the wire, such as `20Mbit` or tor's `2 MBytes`, as frames a second.
pub fn parse_rate(text: &str) -> Result<u32, RateError> {
    parse_bits(text).map(|bits| (bits.get() as f64 / FRAME_BITS) as u32)
}

/// The same, as bits a second.
pub fn parse_bits(text: &str) -> Result<NonZeroU64, RateError> {
    let text = text.trim().to_ascii_lowercase();
    let unit_at = text.find(|c: char| !c.is_ascii_digit() && c != '.');
    let (number, unit) = text.split_at(unit_at.ok_or(RateError::Syntax)?);
    let bits = match unit.trim().trim_end_matches("/s").trim_end_matches('s') {
        "kbit" => 1e3,
        "mbit" => 1e6,
        "gbit" => 1e9,
        "kbyte" => 8.0 * 1024.0,
        "mbyte" => 8.0 * 1024.0 * 1024.0,
        "gbyte" => 8.0 * 1024.0 * 1024.0 * 1024.0,
        _ => return Err(RateError::Syntax),
    };
    let number: f64 = number.parse().map_err(|_| RateError::Syntax)?;
    NonZeroU64::new((number * bits) as u64)
        .filter(|bits| bits.get() as f64 >= f64::from(MIN_RATE) * FRAME_BITS)
        .ok_or(RateError::TooLow)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn units_are_read_and_doubtful_ones_refused() {
        for text in ["20Mbit", " 20 mbit/s", "0.02GBits", "20000kbit"] {
            assert_eq!(parse_rate(text), Ok(4401));
        }
        assert_eq!(parse_rate("1 MBytes"), Ok(1846));
        for text in ["", "20", "20MB", "-1Mbit", "1,5Mbit", "Mbit"] {
            assert_eq!(parse_rate(text), Err(RateError::Syntax));
        }
        assert_eq!(parse_rate("1kbit"), Err(RateError::TooLow));
    }
}
