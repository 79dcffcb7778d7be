//! The fields of a HAR that matter here. The parser skips the rest, bodies included, unstored.

use std::fmt;

use jiff::Timestamp;
use serde::de::value::MapAccessDeserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::pages::limits::AtMost;

/// Of headers, or of calls in a stack.
const MAX_LIST: usize = 10_000;

#[derive(Deserialize)]
pub struct Creator {
    pub name: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HarPage {
    pub id: String,
    #[serde(deserialize_with = "date")]
    pub started_date_time: Timestamp,
    pub page_timings: Option<PageTimings>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PageTimings {
    /// Milliseconds from the page's start, or -1.
    pub on_load: Option<f64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct HarEntry {
    pub pageref: Option<String>,
    #[serde(deserialize_with = "date")]
    pub started_date_time: Timestamp,
    /// Milliseconds from its start to its end.
    pub time: Option<f64>,
    pub request: HarRequest,
    pub response: Option<Response>,
    #[serde(rename = "serverIPAddress")]
    pub server_address: Option<String>,
    #[serde(rename = "_initiator", default, deserialize_with = "initiator")]
    pub initiator: Option<Initiator>,
    #[serde(rename = "_resourceType")]
    pub resource_type: Option<String>,
    #[serde(rename = "_fromCache")]
    pub from_cache: Option<String>,
    /// Only Firefox and its forks write this.
    #[serde(rename = "_securityState")]
    pub security_state: Option<IgnoredAny>,
}

#[derive(Deserialize)]
pub struct HarRequest {
    pub url: String,
    headers: Option<AtMost<HttpHeader, MAX_LIST>>,
}

#[derive(Deserialize)]
struct HttpHeader {
    name: String,
    value: Option<String>,
}

impl HarRequest {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.headers.as_ref()?.0.iter();
        let header = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
        header.value.as_deref()
    }
}

/// A size that is not known is -1.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    pub status: Option<f64>,
    #[serde(rename = "redirectURL")]
    pub redirect_url: Option<String>,
    pub headers_size: Option<f64>,
    pub body_size: Option<f64>,
    #[serde(rename = "_transferSize")]
    pub transfer_size: Option<f64>,
    pub content: Option<Content>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Content {
    pub size: Option<f64>,
    pub mime_type: Option<String>,
}

/// What Chromium says caused a request. The stack's type ends three asynchronous calls back, since
/// a real one can nest deeper than the parser recurses.
#[derive(Deserialize)]
pub struct Initiator {
    url: Option<String>,
    stack: Option<Stack<Stack<Stack<IgnoredAny>>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stack<Parent> {
    call_frames: Option<AtMost<Call, MAX_LIST>>,
    parent: Option<Parent>,
}

#[derive(Deserialize)]
struct Call {
    url: Option<String>,
}

impl Initiator {
    /// The document, stylesheet or scripts that had a part in it.
    pub fn urls(&self) -> impl Iterator<Item = &str> {
        let first = self.stack.as_ref();
        let second = first.and_then(|stack| stack.parent.as_ref());
        let third = second.and_then(|stack| stack.parent.as_ref());
        let scripts = scripts(first).chain(scripts(second)).chain(scripts(third));
        self.url.as_deref().into_iter().chain(scripts)
    }
}

fn scripts<Parent>(stack: Option<&Stack<Parent>>) -> impl Iterator<Item = &str> {
    let calls = stack.and_then(|stack| stack.call_frames.as_ref());
    let calls = calls.into_iter().flat_map(|calls| &calls.0);
    calls.filter_map(|call| call.url.as_deref())
}

/// Browsertime and WebPagetest write a bare URL. An untagged enum would store the whole stack.
fn initiator<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Initiator>, D::Error> {
    struct UrlOrObject;

    impl<'de> Visitor<'de> for UrlOrObject {
        type Value = Option<Initiator>;

        fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
            formatter.write_str("a URL or an object")
        }

        fn visit_unit<E>(self) -> Result<Self::Value, E> {
            Ok(None)
        }

        fn visit_str<E>(self, url: &str) -> Result<Self::Value, E> {
            let url = Some(url.into());
            Ok(Some(Initiator { url, stack: None }))
        }

        fn visit_map<A: MapAccess<'de>>(self, object: A) -> Result<Self::Value, A::Error> {
            Initiator::deserialize(MapAccessDeserializer::new(object)).map(Some)
        }
    }

    deserializer.deserialize_any(UrlOrObject)
}

fn date<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timestamp, D::Error> {
    let refusal = "startedDateTime is not a date like 2026-07-24T19:20:30.450+01:00";
    let date = String::deserialize(deserializer)?.parse();
    date.map_err(|_| D::Error::custom(refusal))
}
