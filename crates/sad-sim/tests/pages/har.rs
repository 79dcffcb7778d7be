//! The two fixtures are what Chromium 156 and Firefox 153 saved of one session with a local site,
//! less the bodies, the timings and most headers. The sizes expected here are those that its server
//! wrote. Three pages were loaded, with redirects, a refused connection, cache hits, a websocket,
//! and `data:` and `blob:` URLs.

use sad_sim::Kind::{Document, Image, Other, Script, Stylesheet, Xhr};
use sad_sim::Page;
use sad_sim::pages::Problem;
use serde_json::{Value, json};

use crate::support::{problem, read, rows};

#[test]
fn chromium_gives_its_initiators_and_load_events() {
    let pages = read(include_str!("chromium.har")).unwrap();
    let home = [
        (0, -1, 0, 54, Document, true),
        (0, 0, 0, 3390, Document, true),
        (0, 1, 24, 2217, Stylesheet, true),
        (0, 1, 27, 9434, Script, true),
        (0, 1, 27, 78, Image, true),
        (0, 1, 27, 37, Image, true),
        (1, 4, 0, 20409, Image, true),
        (1, 3, 4, 5266, Script, true),
        (2, 3, 19, 111, Other, false),
        (0, 2, 24, 1736, Image, true),
        (0, 7, 22, 885, Xhr, false),
        (0, 3, 431, 151, Xhr, false),
    ];
    assert_eq!(rows(&pages[0]), home);
    // The last two were asked for by cached files.
    let second = [
        (0, -1, 0, 258, Document, true),
        (0, 0, 19, 20409, Image, true),
        (0, 0, 52, 18, Image, true),
        (0, 0, 73, 885, Xhr, false),
    ];
    assert_eq!(rows(&pages[1]), second);
    let labels: Vec<_> = pages.iter().map(|page| (page.site, page.year)).collect();
    assert_eq!(labels, [(0, Some(2027)), (0, Some(2027)), (1, Some(2027))]);
}

#[test]
fn firefox_gives_the_same_bytes_and_its_parents_are_inferred() {
    let pages = read(include_str!("firefox.har")).unwrap();
    let home = [
        (0, -1, 0, 54, Document, true),
        (0, 0, 6, 3390, Document, true),
        (0, 1, 91, 2217, Stylesheet, true),
        (0, 1, 92, 9434, Script, true),
        (0, 1, 96, 78, Image, true),
        (0, 1, 98, 37, Image, true),
        (1, 3, 18, 5266, Script, true),
        (2, 3, 26, 111, Other, false),
        (0, 3, 28, 1736, Image, true),
        (1, 4, 14, 20409, Image, true),
        (0, 6, 41, 885, Xhr, false),
        (0, 10, 261, 151, Xhr, false),
    ];
    assert_eq!(rows(&pages[0]), home);
    assert_eq!(column(&pages[1], |row| row.3), [258, 20409, 885]);
    assert_eq!(column(&pages[2], |row| row.3), [207, 160, 1736]);
    assert_eq!(pages.len(), 3);
}

fn column<T>(page: &Page, pick: fn(crate::support::Row) -> T) -> Vec<T> {
    rows(page).into_iter().map(pick).collect()
}

/// With only what the specification requires, as a proxy would write it.
fn entry(path: &str, mime_type: &str, start: u32, time: u32, body: u64) -> Value {
    let (minute, second, milli) = (start / 60_000, start / 1000 % 60, start % 1000);
    json!({
        "pageref": "p",
        "startedDateTime": format!("2026-03-01T10:{minute:02}:{second:02}.{milli:03}+01:00"),
        "time": time,
        "request": { "url": format!("https://secret.example{path}") },
        "response": {
            "status": 200, "headersSize": 100, "bodySize": body, "content": { "mimeType": mime_type }
        },
    })
}

fn document() -> Value {
    entry("/", "text/html", 0, 100, 900)
}

fn har(on_load: i32, entries: &[Value]) -> String {
    let start = "2026-03-01T09:00:00Z";
    let page = json!({ "id": "p", "startedDateTime": start, "pageTimings": { "onLoad": on_load } });
    json!({ "log": { "pages": [page], "entries": entries } }).to_string()
}

fn page(on_load: i32, entries: &[Value]) -> Page {
    let [page] = read(har(on_load, entries))
        .expect("a HAR")
        .try_into()
        .expect("one load");
    page
}

#[test]
fn an_inferred_parent_ended_last_and_is_shared_for_30_ms() {
    let entries = [
        document(),
        entry("/early.js", "text/javascript", 50, 160, 1),
        entry("/a.png", "image/png", 200, 5, 1),
        entry("/b.png", "image/png", 230, 1, 1),
        entry("/c.png", "image/png", 240, 5, 1),
    ];
    let causes = column(&page(999, &entries), |row| (row.1, row.2));
    assert_eq!(causes, [(-1, 0), (0, 0), (0, 100), (0, 130), (1, 30)]);
}

#[test]
fn the_load_event_or_else_most_bytes_decide_what_counts() {
    let entries = [
        document(),
        entry("/big.png", "image/png", 100, 400, 50_000),
        entry("/slow.png", "image/png", 100, 800, 0),
        entry("/late.json", "application/json", 5_500, 10, 0),
        entry("/later.json", "application/json", 5_600, 10, 0),
    ];
    let counts = |on_load| column(&page(on_load, &entries), |row| row.5);
    assert_eq!(counts(900), [true, true, true, false, false]);
    assert_eq!(counts(200), [true, false, false]);
    assert_eq!(counts(-1), [true, true, false, false]);
    // No page loads before its document ends.
    assert_eq!(counts(50), counts(-1));
}

#[test]
fn a_redirect_leads_to_its_target_however_that_is_spelled() {
    for (location, target) in [
        ("../c?d=|#e", "/c?d=|"),
        ("//secret.example/c", "/c"),
        ("https://secret.example", "/"),
        ("https://secret.example?c", "/?c"),
    ] {
        let mut redirect = entry("/a/b", "", 200, 50, 0);
        redirect["response"]["status"] = 301.into();
        redirect["response"]["redirectURL"] = location.into();
        let entries = [document(), redirect, entry(target, "image/png", 260, 5, 1)];
        assert_eq!(
            column(&page(999, &entries), |row| row.1),
            [-1, 0, 1],
            "{location}"
        );
    }
}

#[test]
fn a_load_begins_at_the_redirect_to_its_document_and_not_before() {
    let mut redirect = entry("/old", "", 10, 20, 0);
    redirect["response"]["status"] = 301.into();
    redirect["response"]["redirectURL"] = "/".into();
    let beacon = entry("/left-over", "image/gif", 0, 5, 7);
    let entries = [beacon, redirect, entry("/", "text/html", 35, 50, 900)];
    let expected = [
        (0, -1, 0, 100, Document, true),
        (0, 0, 5, 1000, Document, true),
    ];
    assert_eq!(rows(&page(999, &entries)), expected);
}

#[test]
fn an_initiator_is_a_stack_of_any_depth_or_a_bare_url() {
    let mut stack = json!({ "callFrames": [] });
    for _ in 0..200 {
        stack =
            json!({ "callFrames": [{ "url": "https://secret.example/a.js" }], "parent": stack });
    }
    let mut asked = entry("/c.png", "image/png", 400, 5, 1);
    asked["_initiator"] = json!({ "stack": { "callFrames": [], "parent": stack } });
    asked["pageref"] = Value::Null;
    let script = |path, time| entry(path, "text/javascript", 100, time, 1);
    let mut entries = [document(), script("/a.js", 50), script("/b.js", 200), asked];
    assert_eq!(column(&page(999, &entries), |row| row.1), [-1, 0, 0, 1]);
    entries[3]["_initiator"] = "https://secret.example/a.js".into();
    assert_eq!(column(&page(999, &entries), |row| row.1), [-1, 0, 0, 1]);
    entries[3]["_initiator"] = Value::Null;
    assert_eq!(column(&page(999, &entries), |row| row.1), [-1, 0, 0, 2]);
}

#[test]
fn an_entry_with_no_web_address_is_left_out() {
    for url in [
        "",
        "/relative",
        "https:",
        "about:blank",
        "moz-extension://a/b",
    ] {
        let mut odd = entry("/", "image/png", 200, 5, 1);
        odd["request"]["url"] = url.into();
        assert_eq!(page(999, &[document(), odd]).requests.len(), 1, "{url}");
    }
}

#[test]
fn a_log_with_no_fetched_document_holds_no_load() {
    let mut cached = document();
    cached["_fromCache"] = "disk".into();
    let mut failed = document();
    failed["response"]["status"] = 0.into();
    let mut framed = document();
    framed["request"]["headers"] = json!([{ "name": "sec-fetch-dest", "value": "iframe" }]);
    for only in [
        cached,
        failed,
        framed,
        entry("/a.png", "image/png", 0, 1, 1),
    ] {
        assert!(matches!(problem(har(999, &[only])), Problem::NoLoad));
    }
}

#[test]
fn an_entry_over_a_limit_is_named() {
    let huge = entry("/film", "video/mp4", 1, 1, 1_000_000_000);
    let late = entry("/late", "image/png", 700_000, 1, 90_000);
    for over in [huge, late] {
        let refusal = problem(har(-1, &[over, document()]));
        assert!(
            matches!(refusal, Problem::Entry { index: 0, .. }),
            "{refusal}"
        );
    }
    let refusal = problem(har(-1, &vec![document(); 20_001]));
    assert!(
        matches!(refusal, Problem::Entry { index: 20_000, .. }),
        "{refusal}"
    );
}

#[test]
fn no_message_quotes_the_file() {
    for field in [
        "/startedDateTime",
        "/time",
        "/request",
        "/response/content",
        "",
    ] {
        let mut entry = document();
        *entry.pointer_mut(field).unwrap() = "a secret\", expected secret".into();
        let message = problem(har(999, &[entry])).to_string();
        assert!(
            message.starts_with("line 1, column") && !message.contains("secret"),
            "{message}"
        );
    }
}
