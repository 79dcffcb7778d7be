//! The most that a file of pages may hold.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

/// After decompression.
pub const MAX_FILE_BYTES: u64 = 1 << 30;
/// Bounds the memory that a small compressed file can claim.
pub const MAX_FILE_REQUESTS: usize = 5_000_000;
pub const MAX_HAR_ENTRIES: usize = 500_000;
pub const MAX_PAGE_REQUESTS: usize = 20_000;
pub const MAX_RESPONSE_BYTES: u64 = 1_000_000_000;
pub const MAX_THINK: Duration = Duration::from_secs(600);

/// A list that is refused as soon as it passes `MAX` items.
pub struct AtMost<T, const MAX: usize>(pub Vec<T>);

impl<'de, T: Deserialize<'de>, const MAX: usize> Deserialize<'de> for AtMost<T, MAX> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Items(PhantomData))
    }
}

struct Items<T, const MAX: usize>(PhantomData<T>);

impl<'de, T: Deserialize<'de>, const MAX: usize> Visitor<'de> for Items<T, MAX> {
    type Value = AtMost<T, MAX>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            if items.len() == MAX {
                return Err(A::Error::custom(format!("a list of over {MAX} items")));
            }
            items.push(item);
        }
        Ok(AtMost(items))
    }
}
