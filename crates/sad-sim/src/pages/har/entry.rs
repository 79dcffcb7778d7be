//! One entry of a HAR, cut down as soon as it is parsed.

use jiff::Timestamp;
use serde::Deserialize;

use super::schema::{HarEntry, Initiator};
use super::url::{Origin, UrlId};
use crate::page::Kind;

#[derive(Deserialize)]
#[serde(from = "HarEntry")]
pub struct Entry {
    /// Its place in the file, for messages.
    pub index: usize,
    pub pageref: Option<String>,
    pub began: Timestamp,
    /// In milliseconds.
    took: f64,
    pub url: UrlId,
    pub origin: Option<Origin>,
    pub redirect: Option<UrlId>,
    pub initiators: Vec<UrlId>,
    pub kind: Kind,
    /// Whether it asks for the document of a tab. Browsers only say so to secure origins.
    pub navigates: Option<bool>,
    pub answered: bool,
    pub marked_by_firefox: bool,
    /// What crossed the network: 0 if it was cached, blocked or never answered.
    pub bytes: u64,
    /// The same, if Firefox wrote the file, which may only be known at its end.
    pub bytes_in_firefox: u64,
}

impl Entry {
    pub fn start(&self) -> f64 {
        milliseconds(self.began)
    }

    pub fn end(&self) -> f64 {
        self.start() + self.took
    }

    pub fn is_websocket(&self) -> bool {
        self.origin.as_ref().is_some_and(Origin::is_websocket)
    }
}

/// Since 1970.
pub fn milliseconds(time: Timestamp) -> f64 {
    time.as_microsecond() as f64 / 1e3
}

impl From<HarEntry> for Entry {
    fn from(entry: HarEntry) -> Self {
        let url = &entry.request.url;
        let origin = Origin::of(url);
        let websocket = origin.as_ref().is_some_and(Origin::is_websocket);
        let response = entry.response.unwrap_or_default();
        let content = response.content.unwrap_or_default();
        let status = response.status.unwrap_or(0.0) as u16;
        let took = entry.time.unwrap_or(0.0).max(0.0);
        let location = response.redirect_url.filter(|location| {
            origin.is_some() && !location.is_empty() && (300..400).contains(&status)
        });

        let known = |size: Option<f64>| size.filter(|&size| size >= 0.0).map(|size| size as u64);
        let (headers, body) = (known(response.headers_size), known(response.body_size));
        let bodiless = websocket || status == 304;
        let (bytes, bytes_in_firefox) = if origin.is_none() || entry.from_cache.is_some() {
            (0, 0)
        } else if let Some(transferred) = known(response.transfer_size).filter(|_| !websocket) {
            (transferred, transferred)
        } else if status == 0 {
            (0, 0)
        } else {
            let by_the_spec = body.or(known(content.size)).filter(|_| !bodiless);
            let connected = entry.server_address.is_some_and(|ip| !ip.is_empty());
            // Firefox marks no hit of its caches, and gives one the size of the file. Its bodySize
            // includes the headers, and for a redirect the body of the target.
            let in_firefox = match headers {
                Some(0) => None,
                _ if took == 0.0 && !connected => None,
                _ if bodiless || location.is_some() => headers,
                _ => body,
            };
            let bytes = headers
                .unwrap_or(0)
                .saturating_add(by_the_spec.unwrap_or(0));
            (bytes, in_firefox.unwrap_or(0))
        };

        let initiators = entry.initiator.iter().flat_map(Initiator::urls);
        let mut initiators: Vec<_> = initiators.map(UrlId::of).collect();
        initiators.sort_unstable();
        initiators.dedup();
        initiators.shrink_to_fit();

        let destination = entry.request.header("Sec-Fetch-Dest");
        let kind = match entry.resource_type.as_deref().or(destination) {
            _ if websocket => Kind::Other,
            Some(name) => kind_of_use(name),
            None => kind_of_content(content.mime_type.as_deref().unwrap_or_default()),
        };
        Self {
            index: 0,
            pageref: entry.pageref,
            began: entry.started_date_time,
            // Only a websocket's handshake is kept.
            took: if websocket { 0.0 } else { took },
            url: UrlId::of(url),
            redirect: location.map(|location| UrlId::of_redirect(url, &location)),
            origin,
            initiators,
            kind,
            navigates: destination.map(|destination| destination == "document"),
            answered: status != 0,
            marked_by_firefox: entry.security_state.is_some(),
            bytes,
            bytes_in_firefox,
        }
    }
}

/// From Chromium's resource type, or the Fetch standard's destination.
fn kind_of_use(name: &str) -> Kind {
    match name {
        "document" | "iframe" | "frame" => Kind::Document,
        "script" | "worker" | "sharedworker" | "serviceworker" => Kind::Script,
        "stylesheet" | "style" => Kind::Stylesheet,
        "image" => Kind::Image,
        "font" => Kind::Font,
        "xhr" | "fetch" | "empty" | "json" => Kind::Xhr,
        "media" | "audio" | "video" => Kind::Media,
        _ => Kind::Other,
    }
}

fn kind_of_content(mime_type: &str) -> Kind {
    const CLUES: [(&str, Kind); 9] = [
        ("image/", Kind::Image),
        ("audio/", Kind::Media),
        ("video/", Kind::Media),
        ("font", Kind::Font),
        ("html", Kind::Document),
        ("script", Kind::Script),
        ("css", Kind::Stylesheet),
        ("json", Kind::Xhr),
        ("xml", Kind::Xhr),
    ];
    let mime_type = mime_type.to_lowercase();
    let clue = CLUES.iter().find(|(clue, _)| mime_type.contains(clue));
    clue.map_or(Kind::Other, |&(_, kind)| kind)
}
