//! One end after the handshake, against any peer, tor, model and clock.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use arbitrary::{Result, Unstructured};
use sad_proto::defense::{
    Alarm, Caps, Endpoint, Engine, HEADER_LEN, Header, Level, MAX_PAYLOAD, MAX_RATE, MAX_RECORD,
    Menu, ModelId, PacedPlan, PaperPlan, Percent, Plan, Policy, Profile, Submodel, WINDOW,
};

/// Of every model here: three segments, the stop and one value of memory, or five dummies.
const OUTPUTS: usize = 5;
/// Frames after which a run ends, so that each is quick. Passing the window takes fewer.
const MAX_FRAMES: usize = 12_000;

const MENU: &str = r#"
    memory = 1
    stops = { first_ms = 1000, every_ms = 500 }
    segments = [
        { name = "a", down = 300, up = 40, ms = 55, choices = ["b", "c"], opens = true },
        { name = "b", down = 8, up = 8, ms = 250, choices = ["b", "stop"], rules = [{ to = "a", at_least = { up_peak = 3 } }] },
        { name = "c", down = 25000, up = 25000, ms = 50, choices = ["c"], rules = [{ to = "b", at_most = { down_use = 0.5 } }] },
    ]"#;
const POLICY: &str = "
    memory = 1
    opening = 1
    segments_ms = [50, 1000]
    rates = [{ down = 8, up = 8 }, { down = 300, up = 40 }, { down = 25000, up = 25000 }]";

/// Plays the input against a bridge.
pub fn bridge(input: &mut Unstructured) -> Result<()> {
    let paced = input.arbitrary()?;
    let plan = if paced {
        let menu = match input.arbitrary()? {
            true => toml::from_str(MENU).expect("a menu"),
            false => {
                Menu::try_from(toml::from_str::<Policy>(POLICY).expect("a policy")).expect("a menu")
            }
        };
        let model = ModelId(0);
        Plan::Paced(Arc::new(PacedPlan { model, menu }))
    } else {
        let submodel = |segment| Submodel {
            model: ModelId(0),
            segment,
            dummies: OUTPUTS,
        };
        Plan::Paper(PaperPlan {
            head_rate: Percent::new(input.arbitrary()?).unwrap_or(Percent::WHOLE),
            submodels: [5, 50].map(submodel).into(),
        })
    };
    play(Engine::bridge(plan, Caps::default(), [0; 32]), paced, input)
}

/// Plays the input against a client.
pub fn client(input: &mut Unstructured) -> Result<()> {
    let paced = input.arbitrary()?;
    let profile = match paced {
        true => Profile::Paced(Level::Standard),
        false => Profile::Paper {
            injection_rate: Percent::WHOLE,
            head_rate: Percent::WHOLE,
        },
    };
    play(
        Engine::client(profile, Caps::default(), [0; 32]),
        paced,
        input,
    )
}

/// Ends at the first violation, as a link does.
fn play(engine: Engine, paced: bool, input: &mut Unstructured) -> Result<()> {
    let mut end = Endpoint::new(engine);
    // Each read from tor and each frame for it is a run of one byte, which names it.
    let (mut unsent, mut undelivered) = (VecDeque::new(), VecDeque::new());
    let (mut now, mut name, mut frames) = (Duration::ZERO, 0_u8, 0);
    let mut sent = 0_u32;
    while !input.is_empty() && frames < MAX_FRAMES {
        name = name.wrapping_add(1);
        match input.int_in_range(0..=9)? {
            0 => {
                let Ok((mut header, len)) = Header::decode(&header(input)?) else {
                    return Ok(());
                };
                // Only an acknowledgement near the truth reaches the search for the path's rate.
                if input.arbitrary()? {
                    header.received = sent.saturating_sub(input.arbitrary::<u8>()?.into());
                    header.received_at =
                        (now.as_millis() as u16).wrapping_add(header.received_at % 512);
                }
                let payload = vec![name; len];
                for _ in 0..(1_usize << input.int_in_range(0..=12)?).div_ceil(header.frames()) {
                    if end.receive(now, header, &payload).is_err() {
                        return Ok(());
                    }
                    undelivered.push_back((name, len));
                    frames += header.frames();
                }
                assert!(end.for_tor().len() <= WINDOW);
            }
            1 => {
                let len = input.int_in_range(0..=end.engine.room())?;
                end.push(&vec![name; len]);
                unsent.push_back((name, len));
            }
            2 => {
                let len = input.int_in_range(0..=end.for_tor().len())?;
                assert_next(&mut undelivered, &end.for_tor()[..len]);
                end.delivered(len);
            }
            3 => now += Duration::from_micros(1 << input.int_in_range(0..=38)?),
            4 => now = end.engine.alarm().map_or(now, |alarm| alarm.by.max(now)),
            5 => end.engine.set_caps(Caps {
                max_rate: input.arbitrary()?,
            }),
            6 => end.engine.finish(),
            7 if input.arbitrary()? => end.engine.reset(now),
            7 => end.engine.tor_broke(now),
            8 if end.engine.receive_fin().is_err() => return Ok(()),
            _ if end.engine.question(now).is_some() => {
                if end
                    .engine
                    .answer(&input.arbitrary::<[f32; OUTPUTS]>()?)
                    .is_err()
                {
                    return Ok(());
                }
            }
            _ => end.shrink(),
        }

        let (link_full, before) = (input.arbitrary()?, frames);
        let rung: bool = input.arbitrary()?;
        let guarded = !rung && end.engine.awaits_timer();
        end.engine.wrote(now, link_full);
        if rung {
            end.engine.ring(now);
        }
        let outcome = end.transmit(now, |header, payload| {
            assert!(!link_full && !guarded);
            let decoded = Header::decode(&header.encode(payload.len()));
            assert_eq!(decoded, Ok((header, payload.len())));
            assert_next(&mut unsent, payload);
            sent += header.frames() as u32;
            frames += header.frames();
        });
        if outcome.is_err() || rung && end.engine.expire(now).is_err() {
            return Ok(());
        }
        assert!(
            !paced || frames - before <= MAX_RATE as usize / 4,
            "a burst"
        );
        // The clock may just have stepped past the next tick.
        let is_ahead = |alarm: Alarm| alarm.from + Duration::from_millis(1) >= now;
        assert!(
            !rung || end.engine.alarm().is_none_or(is_ahead),
            "a busy loop"
        );
    }
    Ok(())
}

/// Any bytes at times, but mostly a header that decodes.
fn header(input: &mut Unstructured) -> Result<[u8; HEADER_LEN]> {
    let mut bytes: [u8; HEADER_LEN] = input.arbitrary()?;
    if bytes[15] < 240 {
        let more = bytes[15].saturating_sub(128) % MAX_RECORD as u8;
        let room = (1 + u16::from(more)) * MAX_PAYLOAD as u16;
        let len = u16::from_be_bytes([bytes[0], bytes[1]]).min(room);
        bytes[..2].copy_from_slice(&len.to_be_bytes());
        bytes[2] = bytes[2].saturating_sub(232) / 8;
        bytes[3] %= 6;
        if bytes[3].is_multiple_of(3) {
            bytes[4..6].fill(0);
        }
        let credit = if bytes[6] < 128 { 6..9 } else { 6..7 };
        bytes[credit].fill(0);
        bytes[15] = more;
    }
    Ok(bytes)
}

/// Checks that `bytes` are the next of a stream of runs, and takes them off it.
fn assert_next(runs: &mut VecDeque<(u8, usize)>, mut bytes: &[u8]) {
    while !bytes.is_empty() {
        let (name, left) = runs.front_mut().expect("bytes from nowhere");
        let (run, rest) = bytes.split_at(bytes.len().min(*left).min(MAX_PAYLOAD));
        assert!(run == &[*name; MAX_PAYLOAD][..run.len()], "a wrong byte");
        (*left, bytes) = (*left - run.len(), rest);
        if *left == 0 {
            runs.pop_front();
        }
    }
}
