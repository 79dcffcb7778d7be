//! The `requests` of a page graph, as a line of `pages.jsonl` lists them.

use std::time::Duration;

use serde::{Deserialize, Deserializer, de::Error};

use super::limits::{AtMost, MAX_PAGE_REQUESTS, MAX_RESPONSE_BYTES, MAX_THINK};
use crate::page::{Kind, Request};

/// Checked as it is parsed, so that a refusal has a line number.
pub struct Requests(pub Vec<Request>);

#[derive(Deserialize)]
#[serde(expecting = "[origin, parent, think, bytes, type, counts]")]
struct Row(u32, i64, f64, u64, String, u8);

impl<'de> Deserialize<'de> for Requests {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let AtMost::<Row, MAX_PAGE_REQUESTS>(rows) = AtMost::deserialize(deserializer)?;
        let requests = rows.into_iter().enumerate().map(|(index, row)| {
            let refusal = |cause| D::Error::custom(format!("requests[{index}]: {cause}"));
            row.request(index).map_err(refusal)
        });
        let requests: Vec<_> = requests.collect::<Result<_, _>>()?;
        if !requests.iter().any(|request| request.counts) {
            return Err(D::Error::custom("a page needs a request that counts"));
        }
        Ok(Self(requests))
    }
}

impl Row {
    fn request(self, index: usize) -> Result<Request, String> {
        let Self(origin, parent, think, bytes, kind, counts) = self;
        let parent = match usize::try_from(parent) {
            Ok(earlier) if earlier < index => Some(earlier),
            _ if parent == -1 => None,
            _ => return Err(format!("parent {parent} is not -1 or an earlier request")),
        };
        let longest = MAX_THINK.as_millis();
        if !(0.0..=longest as f64).contains(&think) {
            return Err(format!("think is not between 0 and {longest} ms"));
        }
        if bytes > MAX_RESPONSE_BYTES {
            return Err(format!("{bytes} bytes is over {MAX_RESPONSE_BYTES}"));
        }
        if origin as usize >= MAX_PAGE_REQUESTS {
            return Err(format!("origin {origin} is not below {MAX_PAGE_REQUESTS}"));
        }
        if counts > 1 {
            return Err(format!("counts is {counts}, not 0 or 1"));
        }
        let kind = kind_named(&kind)
            .ok_or("type is not document, script, stylesheet, image, font, xhr, media or other")?;
        Ok(Request {
            origin,
            parent,
            think: Duration::from_micros((think * 1e3).round() as u64),
            bytes,
            kind,
            counts: counts == 1,
        })
    }
}

fn kind_named(name: &str) -> Option<Kind> {
    Some(match name {
        "document" => Kind::Document,
        "script" => Kind::Script,
        "stylesheet" => Kind::Stylesheet,
        "image" => Kind::Image,
        "font" => Kind::Font,
        "xhr" => Kind::Xhr,
        "media" => Kind::Media,
        "other" => Kind::Other,
        _ => return None,
    })
}
