//! What is kept of a URL: its origin, and enough to recognise it.

use std::hash::{DefaultHasher, Hash, Hasher};

use oxiri::IriRef;

/// A hash, since a log repeats long URLs in every stack.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UrlId(u64);

impl UrlId {
    /// The fragment is left out, as it is never sent.
    pub fn of(url: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        url.split('#').next().hash(&mut hasher);
        Self(hasher.finish())
    }

    /// Where a `Location` header in the response to `url` leads.
    pub fn of_redirect(url: &str, location: &str) -> Self {
        let location = IriRef::parse_unchecked(location);
        let target = IriRef::parse_unchecked(url).resolve_unchecked(&location);
        match (target.authority(), target.path()) {
            // Browsers add the slash that `https://example.com` lacks.
            (Some(authority), "") => {
                Self::of(&target.replacen(&format!("//{authority}"), &format!("//{authority}/"), 1))
            }
            _ => Self::of(&target),
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Origin {
    scheme: &'static str,
    authority: String,
}

impl Origin {
    /// None for `data:`, `blob:` and all else that stays inside the browser.
    pub fn of(url: &str) -> Option<Self> {
        // Unchecked, because browsers send characters that the RFC forbids.
        let url = IriRef::parse_unchecked(url);
        let given = url.scheme()?;
        let mut schemes = ["https", "http", "wss", "ws"].into_iter();
        Some(Self {
            scheme: schemes.find(|scheme| given.eq_ignore_ascii_case(scheme))?,
            authority: url.authority()?.rsplit('@').next()?.to_lowercase(),
        })
    }

    pub fn host(&self) -> &str {
        match self.authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => &self.authority,
        }
    }

    pub fn is_websocket(&self) -> bool {
        self.scheme.starts_with("ws")
    }
}
