//! The HTTP messages of a page. Request number 7 of its graph has the path `/7`.

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use sad_sim::Page;

const NOT_FOUND: &[u8] = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n";

/// Every response, made in advance so that a load does not wait for it.
pub struct Bodies(Vec<Vec<u8>>);

impl Bodies {
    pub fn of(page: &Page) -> Self {
        let requests = page.requests.iter().zip(0..);
        let responses = requests.map(|(request, seed)| response(request.bytes as usize, seed));
        Self(responses.collect())
    }

    pub fn response(&self, index: usize) -> &[u8] {
        &self.0[index]
    }

    /// The response to a request with this first line.
    pub fn answer(&self, request: &str) -> &[u8] {
        let number = request.split([' ', '/']).nth(2);
        let found = number.and_then(|number| self.0.get(number.parse::<usize>().ok()?));
        found.map_or(NOT_FOUND, Vec::as_slice)
    }
}

pub fn request(index: usize) -> String {
    format!("GET /{index} HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n")
}

/// `len` bytes with its head, if that fits. Each body differs, so that a mix-up shows.
fn response(len: usize, seed: u64) -> Vec<u8> {
    let head = |body: usize| format!("HTTP/1.1 200 OK\r\nContent-Length: {body:010}\r\n\r\n");
    let mut body = vec![0; len.saturating_sub(head(0).len())];
    ChaCha8Rng::seed_from_u64(seed).fill_bytes(&mut body);
    [head(body.len()).into_bytes(), body].concat()
}
