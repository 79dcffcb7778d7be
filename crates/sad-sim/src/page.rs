//! A page load as a graph: who asks for what, after what, and how large.

use std::time::Duration;

/// One recorded or generated load of a page.
#[derive(Clone, Debug, PartialEq)]
pub struct Page {
    /// The number of its site, which labels its visits.
    pub site: i32,
    /// The year of the recording, if known.
    pub year: Option<u16>,
    /// Never empty. A request's parent comes before it.
    pub requests: Vec<Request>,
}

/// One request and its response.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    /// A number for each scheme and host of the load.
    pub origin: u32,
    /// The earlier request whose end causes this one.
    pub parent: Option<usize>,
    /// From the parent's end, or from the load's start, to this request.
    pub think: Duration,
    /// The response as transferred.
    pub bytes: u64,
    /// What it fetches.
    pub kind: Kind,
    /// Whether the page's load time waits for it.
    pub counts: bool,
}

/// What a browser takes a response for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "these are the browsers' own names")]
pub enum Kind {
    Document,
    Script,
    Stylesheet,
    Image,
    Font,
    Xhr,
    Media,
    Other,
}
