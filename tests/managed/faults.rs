//! Whatever breaks, tor gets no wrong byte and no false end of stream.

use std::io::{Read, Write};
use std::net::Shutdown;
use std::time::Duration;
use std::{env, fs, io, thread};

use sad_proto::defense::MAX_PAYLOAD;
use sad_proto::link::FRAME_LEN;

use crate::harness::models::Flaw;
use crate::harness::*;
use crate::rig::*;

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
        let idle = rig.sockets();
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
        drop(far);
        assert!(eventually(|| (rig.client.sockets() == idle[1]).then_some(())).is_some());
    }
}

#[test]
fn killing_either_end_resets_both_tors() {
    for kill_bridge in [true, false] {
        let mut rig = Rig::new("client-rate=1Mbit");
        let idle = rig.sockets();
        let (mut near, mut far) = rig.link("");
        let data = noise(20_000);
        assert_carries(&mut far, &mut near, 2000);
        pour(&far, &data);
        let first = read_bytes(&mut near, 1);
        let (victim, survivor, idle) = match kill_bridge {
            true => (&mut rig.bridge, &rig.client, idle[1]),
            false => (&mut rig.client, &rig.bridge, idle[0]),
        };
        victim.child.kill().unwrap();
        assert!(data.starts_with(&[first, read_until_reset(&mut near)].concat()));
        assert!(read_until_reset(&mut far).is_empty());
        survivor.line_with("closed a link");
        assert!(eventually(|| (survivor.sockets() == idle).then_some(())).is_some());
    }
}

#[test]
fn when_either_tor_dies_the_episode_plays_out_and_the_other_is_reset_unlogged() {
    let outcome = |clients_tor_dies| {
        let rig = Rig::brief();
        let idle = rig.sockets();
        let (address, observer) = observer(rig.address());
        let (near, far) = rig.link_via(address, CUSTOM);
        // Both ends say all that they will before any data passes. tor is sent every level.
        rig.client.line_with("connected with");
        let logs = || [rig.bridge.lines(), rig.client.lines()];
        let before = logs();
        let (mut dying, mut living) = match clients_tor_dies {
            true => (near, far),
            false => (far, near),
        };
        living.write_all(&noise(30_000)).unwrap();
        read_bytes(&mut dying, 1);
        reset(dying);
        assert!(read_until_reset(&mut living).is_empty());
        drop(living);
        assert!(observer.join().unwrap()[usize::from(clients_tor_dies)].len() > 30_000);
        rig.assert_sockets_return_to(idle);
        assert_eq!(logs(), before);
    };
    thread::scope(|scope| {
        scope.spawn(|| outcome(true));
        outcome(false);
    });
}

/// Resets a link on the network while data waits.
fn reset_in_mid_transfer(rig: &Rig) {
    let (address, network) = network(rig.address(), |client, bridge| {
        // The hello, the reply and the confirmation are each one write.
        for (from, to) in [(&client, &bridge), (&bridge, &client), (&client, &bridge)] {
            let (mut from, mut to, mut message) = (from, to, [0; 2048]);
            let len = from.read(&mut message).unwrap();
            to.write_all(&message[..len]).unwrap();
        }
        io::copy(&mut (&bridge).take(20_000), &mut &client).unwrap();
        reset(client);
        reset(bridge);
    });
    let (mut near, mut far) = rig.link_via(address, PAPER);
    let data = noise(100_000);
    // The reset may arrive before the last of it is written.
    let _ = far.write_all(&data);
    network.join().unwrap();
    assert!(data.starts_with(&read_until_reset(&mut near)));
    assert!(!matches!(far.read(&mut [0]), Ok(1)));
}

#[test]
fn after_hundreds_of_resets_descriptors_and_memory_are_back() {
    let rig = Rig::new("");
    let idle = rig.sockets();
    let [early, late] = [40, 160].map(|count| {
        (0..count).for_each(|_| reset_in_mid_transfer(&rig));
        rig.assert_sockets_return_to(idle);
        rig.bridge.memory() + rig.client.memory()
    });
    // Keeping each link's queue would take 10 MiB.
    assert!(late < early + 3.0, "{early} and then {late} MiB");
    rig.client.line_with("reset by peer");
}

/// Asks for more than a broken model's first segment, and gets no more than that.
fn assert_closes_after_one_segment(rig: &Rig, profile: &str) {
    // With a lone cell, and for `paced` the ticks that a late process makes up.
    let most = if profile == PAPER { 31 } else { 100 };
    let (mut near, far) = rig.link(profile);
    pour(&far, &noise(200 * MAX_PAYLOAD));
    assert!(read_until_reset(&mut near).len() <= most * MAX_PAYLOAD);
}

#[test]
fn a_failing_model_closes_the_link_rather_than_leave_it_unpadded() {
    for_both_profiles(|profile| {
        let host = BridgeHost::new();
        models::write_broken(&host.models(), Flaw::NotANumber);
        let bridge = host.start("");
        let rig = Rig::around(host, bridge);
        assert_closes_after_one_segment(&rig, profile);
        rig.bridge.line_with("rather than carry it unpadded");
    });
}

/// Sends a little upstream, on which the broken models answer, until `work` is done.
fn assert_moves_during(rig: &Rig, profile: &str, work: impl FnOnce() + Send) {
    let (mut near, mut far) = rig.link(profile);
    thread::scope(|scope| {
        let work = scope.spawn(work);
        let mut is_done = false;
        while !is_done {
            is_done = work.is_finished();
            assert_carries(&mut near, &mut far, 3 * MAX_PAYLOAD);
            thread::sleep(Duration::from_millis(100));
        }
    });
}

#[test]
#[ignore = "needs ONNX Runtime; scripts/test runs it"]
fn real_onnx_runtime_that_hangs_costs_only_the_links_that_need_it() {
    let library = env::var("SAD_PT_ONNXRUNTIME").unwrap();
    for (profile, other) in [(CUSTOM, PAPER), (PAPER, CUSTOM)] {
        let host = BridgeHost::new();
        models::write_broken(&host.models(), Flaw::Hangs);
        // On one core, so that all links share a worker.
        let mut command = managed("taskset", &host.state());
        command.args(["-c", &first_core(), SAD_PT]);
        let options = format!("backend=cpu onnxruntime={library}");
        let bridge = Transport::start(&mut host.adapt(command, &options));
        let rig = Rig::around(host, bridge);
        let hang = |count| {
            let links: Vec<_> = (0..count).map(|_| rig.link(profile)).collect();
            for (_, far) in &links {
                pour(far, &noise(2000 * MAX_PAYLOAD));
            }
            for (mut near, _) in links {
                // `paper` stops at its first segment, and `paced` keeps its rate for five seconds.
                let most = if profile == PAPER { 31 } else { 1000 };
                assert!(read_until_reset(&mut near).len() <= most * MAX_PAYLOAD);
            }
        };
        // The same model goes on answering others, for longer than they would wait for it.
        assert_moves_during(&rig, profile, || {
            hang(1);
            thread::sleep(Duration::from_secs(3));
        });
        rig.bridge.line_with("rather than carry it unpadded");
        assert_moves_during(&rig, other, || hang(40));
        let folder = format!("/proc/{}", rig.bridge.child.id());
        assert!(proc_status(folder, "Threads:") < 25.0);
    }
}

fn first_core() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.split("Cpus_allowed_list:").nth(1).unwrap().trim();
    cores.chars().take_while(char::is_ascii_digit).collect()
}
