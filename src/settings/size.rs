//! Sizes as people write them.

/// Reads a size in tor's units, which are powers of 1,024.
pub fn parse_size(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let (number, unit) = text.split_at(text.find(|c: char| !c.is_ascii_digit() && c != '.')?);
    let power = match unit.trim().trim_end_matches('s') {
        "byte" => 0,
        "kb" | "kib" | "kbyte" | "kilobyte" => 1,
        "mb" | "mib" | "mbyte" | "megabyte" => 2,
        "gb" | "gib" | "gbyte" | "gigabyte" => 3,
        "tb" | "tib" | "tbyte" | "terabyte" => 4,
        _ => return None,
    };
    Some((number.parse::<f64>().ok()? * 1024_f64.powi(power)) as u64)
}
