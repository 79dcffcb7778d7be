//! What the targets make their inputs from.

use arbitrary::{Result, Unstructured};
use rand::SeedableRng;
use rand_chacha::ChaCha20Rng;
use sad_proto::link;

/// The same bytes on every run, so that a finding can be repeated.
pub fn rng() -> ChaCha20Rng {
    ChaCha20Rng::from_seed([0; 32])
}

/// The bridge's key, which is the first 32 bytes of [`rng`].
pub fn key() -> link::SecretKey {
    link::SecretKey::generate(&mut rng())
}

/// A valid example after the input's edits, which gets past a parser's first checks with no corpus.
pub fn edited(example: impl AsRef<[u8]>, input: &mut Unstructured) -> Result<Vec<u8>> {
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
pub fn edited_text(example: &str, input: &mut Unstructured) -> Result<String> {
    Ok(String::from_utf8_lossy(&edited(example, input)?).into_owned())
}
