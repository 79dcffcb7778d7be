//! Streams across a healthy link.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::thread;
use std::time::{Duration, Instant};

use sad_proto::defense::{MAX_PAYLOAD, WINDOW};
use sad_proto::link::FRAME_LEN;
use sad_pt::settings::parse_rate;
use sad_testnet::Shaper;
use socket2::SockRef;

use crate::harness::*;
use crate::rig::*;

#[test]
fn both_streams_arrive_whole_after_a_half_close_and_the_wire_is_padded() {
    let rig = Rig::brief();
    for (arguments, announced) in [
        (PAPER, "profile=paper"),
        (CUSTOM, "profile=paced level=custom"),
    ] {
        let (address, observer) = observer(rig.address());
        let (mut near, mut far) = rig.link_via(address, arguments);
        let (request, response) = (noise(3000), noise(200_000));
        near.write_all(&request).unwrap();
        near.shutdown(Shutdown::Write).unwrap();
        let mut received = Vec::new();
        far.read_to_end(&mut received).unwrap();
        assert!(received == request);
        let sent = response.clone();
        thread::spawn(move || far.write_all(&sent).unwrap());
        received.clear();
        near.read_to_end(&mut received).unwrap();
        assert!(received == response);

        let wire = observer.join().unwrap().concat();
        assert!(wire.len() > (request.len() + response.len()) * 5 / 4);
        assert!(!wire.windows(16).any(|bytes| bytes == &response[..16]));
        rig.client.line_with(announced);
    }
    assert!(!rig.client.lines().concat().contains("closed a link"));
    assert!(!rig.bridge.lines().concat().contains("closed a link"));
}

#[test]
fn a_tor_that_does_not_read_holds_up_only_its_own_link() {
    for_both_profiles(|profile| {
        let rig = Rig::brief();
        let (mut slow_near, mut slow_far) = rig.link(profile);
        // With little room in the kernel, passing a window means that the link has carried it.
        SockRef::from(&slow_far)
            .set_send_buffer_size(1 << 16)
            .unwrap();
        slow_far
            .set_write_timeout(Some(Duration::from_secs(1)))
            .unwrap();
        let data = noise(16 * WINDOW);
        let mut sent = 0;
        let blocked = eventually(|| {
            while let Ok(len @ 1..) = slow_far.write(&data[sent..]) {
                sent += len;
            }
            (sent > WINDOW).then_some(())
        });
        assert!(blocked.is_some(), "only {sent} bytes were taken");
        assert!(sent < data.len(), "nothing pushes back");

        let (mut near, mut far) = rig.link(profile);
        assert_carries(&mut far, &mut near, 20_000);
        assert_carries(&mut slow_near, &mut slow_far, 1000);
        assert!(read_bytes(&mut slow_near, sent) == data[..sent]);
    });
}

#[test]
fn a_cap_at_either_end_bounds_a_paced_link_and_keeps_its_padding() {
    // Under the opening rate, so that it binds whatever the model picks.
    const CAP: &str = "100kbit";
    const FRAMES: usize = 40;
    let capped = |option: String, argument: String| {
        let rig = Rig::new(&option);
        let shaper = Shaper::open(rig.address(), Duration::ZERO, None).unwrap();
        let (mut near, mut far) = rig.link_via(shaper.address(), &argument);
        let bytes = || [shaper.bytes_up(), shaper.bytes_down()];
        let (handshake, start) = (bytes(), Instant::now());
        let frames = || [0, 1].map(|way| (bytes()[way] - handshake[way]) / FRAME_LEN);
        assert_carries(&mut far, &mut near, FRAMES * MAX_PAYLOAD);
        // A busy machine only raises this bound. The few are a lone frame and an opening one.
        let sent = frames();
        let allowed = f64::from(parse_rate(CAP).unwrap()) * start.elapsed().as_secs_f64() + 4.0;
        assert!(
            sent.iter().all(|&sent| sent as f64 <= allowed),
            "{option}{argument}: {sent:?} of {allowed}"
        );
        let padded = |[up, down]: [usize; 2]| up > 10 && down > FRAMES + 2;
        assert!(eventually(|| padded(frames()).then_some(())).is_some());
    };
    thread::scope(|scope| {
        scope.spawn(|| capped(format!("total-rate={CAP}"), String::new()));
        scope.spawn(|| capped(format!("client-rate={CAP}"), String::new()));
        capped(String::new(), format!("max-rate={CAP}"));
    });
}

#[test]
fn a_cap_at_either_end_slows_a_paper_link_and_keeps_its_padding() {
    const LEN: usize = 200_000;
    for (option, argument) in [
        ("total-rate=1Mbit", ""),
        ("client-rate=1Mbit", ""),
        ("", ";max-rate=1Mbit"),
    ] {
        let rig = Rig::new(option);
        let (address, observer) = observer(rig.address());
        let (mut near, mut far) = rig.link_via(address, &format!("{PAPER}{argument}"));
        let start = Instant::now();
        assert_carries(&mut far, &mut near, LEN);
        // A lower bound, which a busy machine cannot break.
        assert!(start.elapsed().as_secs_f64() > LEN as f64 * 8.0 / 1e6);
        drop((near, far));
        let frames = observer.join().unwrap().concat().len() / FRAME_LEN;
        assert!(frames > 2 * (LEN / 536 - 30));
    }
}
