//! The bodies of the fuzz targets. `cargo test` builds this too, and runs each on seeded input.

pub mod established;
pub mod files;
pub mod handshake;
pub mod tor_side;

// The command line's parsers are private, so they are compiled again here.
#[path = "../src/cli/pasted.rs"]
#[allow(dead_code, reason = "only its parser is fuzzed")]
mod pasted;
#[path = "../src/cli/check/torrc.rs"]
#[allow(dead_code, reason = "only its parser is fuzzed")]
mod torrc;

use arbitrary::{Result, Unstructured};
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use sad_proto::link;
use sad_pt::{pt, settings};

/// The same bytes on every run, so that a finding can be repeated.
fn rng() -> ChaCha20Rng {
    ChaCha20Rng::from_seed([0; 32])
}

/// The bridge's key, which is the first 32 bytes of [`rng`].
fn key() -> link::SecretKey {
    link::SecretKey::generate(&mut rng())
}

/// A valid example after the input's edits, which gets past a parser's first checks with no corpus.
fn edited(example: impl AsRef<[u8]>, input: &mut Unstructured) -> Result<Vec<u8>> {
    let mut bytes = example.as_ref().to_vec();
    while input.arbitrary()? {
        let start = input.int_in_range(0..=bytes.len())?;
        let end = input.int_in_range(start..=bytes.len())?;
        let len = usize::from(input.arbitrary::<u8>()?).min(input.len());
        bytes.splice(start..end, input.bytes(len)?.iter().copied());
    }
    Ok(bytes)
}

/// The same, as text.
fn edited_text(example: &str, input: &mut Unstructured) -> Result<String> {
    Ok(String::from_utf8_lossy(&edited(example, input)?).into_owned())
}

#[test]
fn no_target_panics_on_seeded_input() {
    use rand::Rng;

    let mut rng = rng();
    for round in 0..150 {
        let data: Vec<u8> = (0..2 * round).map(|_| rng.random()).collect();
        for target in [
            tor_side::run,
            files::run,
            handshake::run,
            established::bridge,
            established::client,
        ] {
            let _ = target(&mut Unstructured::new(&data));
        }
    }
}
