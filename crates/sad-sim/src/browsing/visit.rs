//! One visit to a page: the same graph, a little different each time.

use std::collections::HashMap;

use rand::Rng;

use super::script::{Exchange, Script, Start, cells_for};
use super::spreads::Spreads;
use crate::page::{Kind, Page};

/// So many first requests are always made.
const ESSENTIAL: usize = 3;

/// Adds a visit to `script`, on a circuit of its own.
pub fn add_visit(
    script: &mut Script,
    page: &Page,
    start: Start,
    spreads: &Spreads,
    rng: &mut impl Rng,
) {
    let (task, circuit) = (script.add_task(start), script.add_circuit(spreads, rng));
    let think_scale = spreads.think_scale.draw(rng);
    let first_exchange = script.exchanges.len();
    let mut connections = HashMap::new();
    // Each request's exchange, unless it was dropped.
    let mut made: Vec<Option<usize>> = Vec::with_capacity(page.requests.len());
    for (index, request) in page.requests.iter().enumerate() {
        let parent = request.parent.map(|parent| made[parent]);
        let optional = index >= ESSENTIAL && request.origin != page.requests[0].origin;
        if parent == Some(None) || optional && rng.random_bool(spreads.drop_chance) {
            made.push(None);
            continue;
        }
        let scale = match request.kind {
            Kind::Image | Kind::Media | Kind::Xhr | Kind::Document => spreads.size_scale.draw(rng),
            Kind::Script | Kind::Stylesheet | Kind::Font | Kind::Other => 1.0,
        };
        let connection = *connections
            .entry(request.origin)
            .or_insert_with(|| script.add_connection(circuit, spreads, rng));
        made.push(Some(script.add_exchange(Exchange {
            task,
            parent: parent.flatten(),
            think: request.think.mul_f64(think_scale),
            connection,
            upload: 0,
            server_wait: spreads.server_wait.seconds(rng),
            response: cells_for((request.bytes as f64 * scale) as u64),
            counts: request.counts,
        })));
    }
    // No page has loaded before its first response has.
    script.exchanges[first_exchange].counts = true;
}
