use serde_json::{Value, json};

use super::*;
use crate::defense::{Policy, Rates};

/// A sound menu, with the value at one place replaced.
fn menu_with(place: &str, value: Value) -> Result<Menu, MenuError> {
    let mut file = json!({
        "stops": { "first_ms": 45_000, "every_ms": 15_000 },
        "memory": MAX_MEMORY,
        "segments": [
            { "name": "a", "down": 8, "up": 25_000, "ms": 50, "choices": ["b"] },
            {
                "name": "b", "down": 8, "up": 8, "ms": 10_000, "opens": false, "choices": ["a", "b"],
                "rules": [{ "to": "stop", "at_least": { "idleness": 1 } }],
            },
        ],
    });
    *file.pointer_mut(place).expect("a place") = value;
    Menu::try_from(serde_json::from_value::<MenuFile>(file).expect("its form"))
}

#[test]
fn each_fault_of_a_menu_is_named() {
    use MenuError::*;

    assert!(menu_with("/memory", json!(MAX_MEMORY)).is_ok());
    let segment = |name| json!({ "name": format!("{name}"), "down": 8, "up": 8, "ms": 50, "choices": ["0", "stop"] });
    let (a, b) = (|| "a".to_owned(), || "b".to_owned());
    for (place, value, error) in [
        ("/segments", json!([]), Size),
        ("/segments", (0..=MAX_SEGMENTS).map(segment).collect(), Size),
        ("/segments/1/name", json!("a"), Taken(a())),
        ("/segments/0/name", json!("stop"), Taken("stop".into())),
        ("/segments/0/choices/0", json!("c"), Unknown("c".into())),
        ("/segments/1/rules/0/to", json!("c"), Unknown("c".into())),
        ("/segments/0/down", json!(7), Rate(a())),
        ("/segments/0/up", json!(25_001), Rate(a())),
        ("/segments/0/ms", json!(45), Length(a())),
        ("/segments/0/ms", json!(52), Length(a())),
        ("/segments/1/ms", json!(10_005), Length(b())),
        ("/segments/0/choices", json!([]), NoChoice(a())),
        ("/segments/0/choices", json!(["stop"]), NoChoice(a())),
        ("/segments/0/choices", json!(["b", "b"]), Repeated(a())),
        ("/segments/0/choices", json!(["a"]), Endless(a())),
        (
            "/segments/1/rules/0/at_least",
            json!({ "age": 1 }),
            Endless(a()),
        ),
        ("/segments/1/choices", json!(["a"]), CannotWait(b())),
        ("/segments/1/opens", json!(true), CannotWait(b())),
        ("/stops/first_ms", json!(45_001), Stops),
        ("/stops/every_ms", json!(15_001), Stops),
        ("/memory", json!(MAX_MEMORY + 1), Memory),
    ] {
        assert_eq!(menu_with(place, value), Err(error), "{place}");
    }
}

#[test]
fn each_fault_of_a_policy_is_named() {
    let policy = |rates, opening, segments_ms: &[u32]| {
        let lowest = Rates {
            down: 8,
            up: 8,
            longest_ms: None,
        };
        Menu::try_from(Policy {
            rates: vec![lowest; rates],
            opening,
            segments_ms: segments_ms.into(),
            memory: 0,
        })
    };
    assert!(policy(MAX_SEGMENTS, 0, &[50]).is_ok());
    assert_eq!(policy(MAX_SEGMENTS + 1, 0, &[50]), Err(MenuError::Size));
    assert_eq!(policy(2, 2, &[50]), Err(MenuError::Opening));
    for lengths in [&[][..], &[0], &[50, 52], &[10_005]] {
        assert_eq!(policy(1, 0, lengths), Err(MenuError::Lengths));
    }
}
