//! Whatever breaks, tor gets no wrong byte and no false end of stream.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::thread;
use std::time::{Duration, Instant};

use sad_pt::link::FRAME_LEN;
use socket2::SockRef;

use crate::harness::*;
use crate::rig::*;

/// Writes in the background, for as long as the stream lasts, and keeps it open.
fn pour(stream: &TcpStream, data: &[u8]) {
    let (mut stream, data) = (stream.try_clone().unwrap(), data.to_vec());
    thread::spawn(move || stream.write_all(&data));
}

#[test]
fn a_flipped_dropped_repeated_moved_or_cut_frame_resets_tor() {
    type Fault = fn(&mut Vec<Vec<u8>>);
    let faults: [(Fault, &str); 6] = [
        (|frames| frames[5][100] ^= 1, "altered"),
        (|frames| drop(frames.remove(5)), "altered"),
        (|frames| frames.insert(5, frames[4].clone()), "altered"),
        (|frames| frames.swap(4, 5), "altered"),
        (|_| {}, "cut"),
        (|frames| frames[9].truncate(7), "cut"),
    ];
    let mut rig = Rig::new("");
    for (fault, cause) in faults {
        rig.client = Transport::start(&mut client_command());
        let (address, network) = network(rig.address(), move |mut client, mut bridge| {
            forward(&client, &bridge);
            // The reply is one write, and nothing follows it before the client confirms.
            let mut reply = [0; 2048];
            let len = bridge.read(&mut reply).unwrap();
            client.write_all(&reply[..len]).unwrap();
            let mut frames = (0..10)
                .map(|_| read_bytes(&mut bridge, FRAME_LEN))
                .collect();
            fault(&mut frames);
            client.write_all(&frames.concat()).unwrap();
            let _ = client.shutdown(Shutdown::Write);
        });
        let (mut near, far) = rig.link_via(address, PAPER);
        let data = noise(10_000);
        pour(&far, &data);
        assert!(data.starts_with(&read_until_reset(&mut near)));
        rig.client.line_with(cause);
        network.join().unwrap();
    }
}

#[test]
fn killing_either_end_resets_both_tors() {
    for kill_bridge in [true, false] {
        let mut rig = Rig::new("client-rate=1Mbit");
        let (mut near, mut far) = rig.link("");
        let data = noise(20_000);
        assert_carries(&mut far, &mut near, 2000);
        pour(&far, &data);
        let first = read_bytes(&mut near, 1);
        let (victim, survivor) = match kill_bridge {
            true => (&mut rig.bridge, &rig.client),
            false => (&mut rig.client, &rig.bridge),
        };
        victim.child.kill().unwrap();
        assert!(data.starts_with(&[first, read_until_reset(&mut near)].concat()));
        assert!(read_until_reset(&mut far).is_empty());
        survivor.line_with("closed a link");
    }
}

#[test]
fn when_tor_dies_the_episode_plays_out_and_the_link_ends_cleanly() {
    let rig = Rig::new("");
    let (address, observer) = observer(rig.address());
    let (mut near, mut far) = rig.link_via(address, "");
    pour(&far, &noise(30_000));
    read_bytes(&mut near, 1);
    SockRef::from(&near)
        .set_linger(Some(Duration::ZERO))
        .unwrap();
    drop(near);
    assert_eq!(far.read(&mut [0]).unwrap(), 0);
    drop(far);
    let [_, down] = observer.join().unwrap();
    assert!(down.len() > 30_000);
    assert!(!rig.bridge.lines().concat().contains("closed a link"));
}

#[test]
fn a_failing_model_closes_the_link_rather_than_leave_it_unpadded() {
    // Downstream cells are -1, whose root is not a number.
    let site = Site::with_operator("Sqrt");
    let bridge = site.start("");
    let rig = Rig::around(site, bridge);
    let (mut near, far) = rig.link(PAPER);
    pour(&far, &noise(100_000));
    assert!(
        read_until_reset(&mut near).len() <= 31 * 536,
        "at most a lone cell and a segment"
    );
    rig.bridge.line_with("rather than carry it unpadded");
}

#[test]
fn a_client_that_was_suspended_goes_on_without_a_burst() {
    const RATE: usize = 200;
    let site = Site::new();
    models::write_steady(&site.folder.path().join("models"), RATE as u16, RATE as u16);
    let bridge = site.start("");
    let rig = Rig::around(site, bridge);
    let (address, observer) = observer(rig.address());
    let (mut near, mut far) = rig.link_via(address, "");
    let start = Instant::now();
    assert_carries(&mut far, &mut near, 10_000);
    signal(&rig.client, "STOP");
    thread::sleep(Duration::from_secs(3));
    signal(&rig.client, "CONT");
    assert_carries(&mut near, &mut far, 10_000);
    drop(rig);
    let awake = start.elapsed().as_secs_f64() - 3.0;
    let [up, _] = observer.join().unwrap();
    assert!(((up.len() / FRAME_LEN) as f64) < RATE as f64 * (awake + 0.5));
}

#[cfg(target_os = "linux")]
#[test]
fn running_out_of_descriptors_passes_and_they_all_come_back() {
    let site = Site::new();
    let mut command = managed("sh", &site.state());
    command.args(["-c", "ulimit -n 40 && exec \"$0\"", SAD_PT]);
    let bridge = Transport::start(&mut site.adapt(command, ""));
    let rig = Rig::around(site, bridge);
    let (mut near, mut far) = rig.link(PAPER);
    let folder = format!("/proc/{}/fd", rig.bridge.child.id());
    let open = || std::fs::read_dir(&folder).unwrap().count();
    let with_one_link = open();

    let crowd: Vec<_> = (0..60).map(|_| connect(rig.address())).collect();
    rig.bridge.line_with("limit on open files");
    assert_carries(&mut far, &mut near, 50_000);
    drop((crowd, near, far));
    assert!(eventually(|| (open() <= with_one_link - 2).then_some(())).is_some());
}
