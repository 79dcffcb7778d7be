//! The saved file. It describes the present, and holds no history.

use std::net::SocketAddr;

use sad_proto::defense::Profile;
use serde::{Deserialize, Serialize};

use super::{Bytes, Counts};
use crate::pt::target::Target;
use crate::settings::{BridgeLine, Quota};

/// The version of the file. New keys do not change it.
pub(super) const FORMAT: u32 = 1;

/// The file of a `bridge` or a `client`, in the state folder.
pub fn file_name(role: &str) -> String {
    format!("{role}_status.json")
}

/// The lock that the transport holds for as long as that file is current.
pub fn lock_name(role: &str) -> String {
    format!("{role}_status.lock")
}

/// What the file holds.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Status {
    /// 1.
    pub format: u32,
    /// `bridge` or `client`.
    pub role: String,
    /// The bridge's inference backend.
    pub backend: Option<String>,
    /// The transport's version. The first release saved none, held no lock and listed no links.
    pub version: Option<String>,
    /// The process that started a client, on Linux.
    pub parent: Option<u32>,
    /// When the totals were taken, in Unix seconds.
    pub updated: u64,
    /// Of links.
    #[serde(flatten)]
    pub counts: Counts,
    /// Since the process started.
    #[serde(flatten)]
    pub bytes: Bytes,
    /// A client's live links. A bridge lists none.
    #[serde(default)]
    pub links: Vec<Links>,
    /// Why a client's last link failed, unless another has opened since; why a bridge refuses all.
    pub failure: Option<String>,
    /// At most one for each period.
    #[serde(default)]
    pub quotas: Vec<QuotaUse>,
}

/// A quota and its count.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct QuotaUse {
    /// The largest of those that share the count.
    #[serde(flatten)]
    pub quota: Quota,
    /// As stored: rounded up, and ahead of the true count.
    pub counted_bytes: u64,
}

/// What is in force on a client's link.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Link {
    /// The bridge's address, unless it was given by name.
    pub bridge: Option<SocketAddr>,
    /// As a bridge line spells it.
    pub protection: String,
    /// The bridge's claim.
    pub shipped_models: bool,
    /// The [digest](BridgeLine::digest) of the line that it was opened with.
    pub line: String,
}

/// Links that are alike.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Links {
    /// Each of them.
    #[serde(flatten)]
    pub link: Link,
    /// How many.
    pub count: u64,
}

impl Status {
    /// Reads the file, unless it is damaged or of a later format.
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let status: Self = serde_json::from_slice(bytes).ok()?;
        // These become labels of metrics, and root may print what tor's user wrote.
        let is_plain = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
        let names = status.backend.iter().chain(&status.version);
        let is_sound = status.format == FORMAT
            && names
                .chain([&status.role])
                .all(|name| name.chars().all(is_plain))
            && (status.links.iter()).all(|links| links.link.profile().is_some());
        is_sound.then_some(status)
    }

    /// Whether a bridge saved it.
    pub fn is_bridge(&self) -> bool {
        self.role == "bridge"
    }
}

impl Link {
    /// A link that was just opened with `line`.
    pub fn new(target: &Target, line: &BridgeLine, shipped_models: bool) -> Self {
        Self {
            bridge: match target {
                Target::Address(address) => Some(*address),
                Target::Name(..) => None,
            },
            protection: line.terms.profile.to_string(),
            shipped_models,
            line: line.digest(),
        }
    }

    /// Its protection, if this release knows it.
    pub fn profile(&self) -> Option<Profile> {
        let value = |name| (self.protection.split(' ')).find_map(|word| word.strip_prefix(name));
        let [profile, level, injection_rate, head_rate] =
            ["profile=", "level=", "injection-rate=", "head-rate="].map(value);
        let profile = Profile::from_args(profile, level, injection_rate, head_rate).ok()?;
        (profile.to_string() == self.protection).then_some(profile)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST_RELEASE: &str = r#"{"format":1,"role":"bridge","backend":"cpu","updated":5,
        "connections":16,"refusals":0,"real_bytes":20000000,"padding_bytes":0}"#;

    #[test]
    fn the_first_releases_file_opens_but_no_later_format_or_strange_name() {
        let status = Status::parse(FIRST_RELEASE.as_bytes()).expect("a status");
        assert_eq!(
            (status.counts.connections, status.bytes.real_bytes),
            (16, 20_000_000)
        );
        for (from, to) in [
            ("\"format\":1", "\"format\":2"),
            ("cpu", r#"cpu\"} 1\nforged{a=\""#),
        ] {
            let text = FIRST_RELEASE.replace(from, to);
            assert_eq!(Status::parse(text.as_bytes()), None);
        }
    }
}
