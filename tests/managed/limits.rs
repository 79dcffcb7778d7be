//! Peers and files that pass a limit, against processes whose memory and CPU time are capped.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use sad_proto::defense::{Header, MAX_PAYLOAD, WINDOW};
use sad_proto::link::Session;
use zip::write::SimpleFileOptions;

use crate::harness::*;
use crate::rig::*;

/// 128 MiB of data, and a minute of CPU.
const CAPS: &str = "ulimit -c 0 && ulimit -d 131072 && ulimit -t 60";

fn capped_rig(prelude: &str) -> Rig {
    let host = BridgeHost::brief();
    let bridge = host.start_after(&format!("{CAPS} && {prelude}"), "");
    Rig::around(host, bridge)
}

fn assert_serves_others(rig: &Rig, profile: &str) {
    let (mut near, mut far) = rig.link(profile);
    assert_carries(&mut far, &mut near, 20_000);
    assert_carries(&mut near, &mut far, 2000);
}

/// A client that has the bridge line, sends what it likes and reads nothing.
struct Rogue {
    socket: TcpStream,
    session: Session,
}

impl Rogue {
    /// Also returns the bridge's tor.
    fn connect(rig: &Rig, profile: &str) -> (Self, TcpStream) {
        let (handshake, hello) = greeting(&rig.bridge, profile, 0);
        let mut socket = send(rig.address(), &hello);
        let mut unsealer = handshake.reply_unsealer();
        let session = loop {
            socket.read_exact(unsealer.wanted()).unwrap();
            if let Some(reply) = unsealer.advance().unwrap() {
                break handshake.finish(reply).unwrap().0;
            }
        };
        let mut rogue = Self { socket, session };
        rogue.send(1, Header::default(), &[]).unwrap();
        (rogue, accept(&rig.host.orport))
    }

    fn send(&mut self, frames: usize, header: Header, payload: &[u8]) -> io::Result<()> {
        let mut wire = Vec::new();
        (0..frames).for_each(|_| self.session.sealer.seal(header, payload, &mut wire));
        self.socket.write_all(&wire)
    }
}

#[test]
fn a_client_that_floods_past_its_credit_is_closed() {
    for_both_profiles(|profile| {
        let rig = capped_rig("true");
        let idle = rig.sockets();
        let (mut rogue, _unread) = Rogue::connect(&rig, profile);
        let mut flood = |_| rogue.send(WINDOW / MAX_PAYLOAD, Header::default(), &[1; MAX_PAYLOAD]);
        assert!((0..100).try_for_each(&mut flood).is_err());
        rig.bridge.line_with("broke flow control");
        assert_serves_others(&rig, profile);
        rig.assert_sockets_return_to(idle);
    });
}

#[test]
fn clients_that_flood_dummies_stall_or_never_read_cost_only_their_own_links() {
    for_both_profiles(|profile| {
        let rig = capped_rig("true");
        let idle = rig.sockets();
        let (mut flooder, _quiet) = Rogue::connect(&rig, profile);
        let (mut staller, _waiting) = Rogue::connect(&rig, profile);
        staller.socket.write_all(b"part of a frame").unwrap();
        let (deaf, mut blocked) = Rogue::connect(&rig, profile);
        blocked
            .set_write_timeout(Some(Duration::from_secs(1)))
            .unwrap();
        let block = noise(1 << 20);
        assert!((0..200).any(|_| blocked.write_all(&block).is_err()));

        let done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                while !done.load(Ordering::Relaxed) {
                    flooder.send(256, Header::default(), &[]).unwrap();
                }
            });
            let served = scope.spawn(|| assert_serves_others(&rig, profile)).join();
            done.store(true, Ordering::Relaxed);
            served.unwrap();
        });
        drop((flooder, staller, deaf));
        rig.assert_sockets_return_to(idle);
    });
}

fn set_open_files(process: u32, limits: &str) -> bool {
    let mut prlimit = Command::new("prlimit");
    prlimit.args([format!("--nofile={limits}"), format!("--pid={process}")]);
    prlimit.status().is_ok_and(|status| status.success())
}

#[test]
fn a_crowd_of_silent_strangers_is_bounded_and_locks_nobody_out() {
    if !set_open_files(process::id(), "8192:") {
        return say_skipped("this machine does not allow 8,192 open files");
    }
    for (prelude, strangers, kept) in [
        ("true", 4600, 4000..4100),
        ("ulimit -S -n 1024", 1100, 1100..1104),
        ("ulimit -n 1024", 1100, 250..1000),
    ] {
        let rig = capped_rig(prelude);
        let idle = rig.sockets();
        let crowd: Vec<_> = (0..strangers).map(|_| connect(rig.address())).collect();
        let (mut near, mut far) = rig.link(CUSTOM);
        let held = rig.bridge.sockets() - idle[0];
        // On a slow machine the first strangers may have met their ten seconds.
        assert!((kept.start * 19 / 20..kept.end).contains(&held), "{held}");
        assert_carries(&mut far, &mut near, 20_000);
        assert!(!rig.bridge.lines().concat().contains("cannot accept"));
        drop((crowd, near, far));
        rig.assert_sockets_return_to(idle);
    }
}

#[test]
fn running_out_of_descriptors_neither_spins_nor_lasts() {
    let rig = capped_rig("true");
    let idle = rig.sockets();
    let (mut near, mut far) = rig.link(CUSTOM);
    // The bridge plans for the limit that it starts with.
    let files = fs::read_dir(format!("/proc/{}/fd", rig.bridge.child.id()));
    let limit = (files.unwrap().count() + 20).to_string();
    assert!(set_open_files(rig.bridge.child.id(), &limit));
    let crowd: Vec<_> = (0..60).map(|_| connect(rig.address())).collect();
    rig.bridge.line_with("limit on open files");
    let before = rig.bridge.cpu();
    thread::sleep(Duration::from_secs(3));
    assert!(rig.bridge.cpu() - before < 0.3);
    assert_carries(&mut far, &mut near, 20_000);
    drop((crowd, near, far));
    // This one waits in the kernel's queue behind the whole crowd.
    assert!(!is_answered(&rig.bridge, b""));
    rig.assert_sockets_return_to(idle);
    assert_serves_others(&rig, CUSTOM);
}

#[test]
fn a_proxys_endless_reply_is_refused() {
    let (proxy, decoy) = (loopback(), loopback());
    let mut command = managed("sh", "".as_ref());
    command
        .args(after(CAPS))
        .env("TOR_PT_CLIENT_TRANSPORTS", "sad")
        .env("TOR_PT_PROXY", format!("http://{}", address_of(&proxy)));
    let mut rig = Rig::new("");
    rig.client = Transport::start(&mut command);
    thread::spawn(move || {
        let mut endless = b"HTTP/1.1 200 OK\r\n".chain(io::repeat(b'a'));
        io::copy(&mut endless, &mut accept(&proxy))
    });
    assert_eq!(rig.dial(address_of(&decoy), PACED).err(), Some(1));
    rig.client.line_with("too long");
}

#[test]
fn huge_settings_model_key_and_replay_files_are_not_read_to_their_ends() {
    for (file, cause) in [
        ("sad.toml", "over 65536 bytes"),
        ("models/paper/manifest.toml", "1 MiB"),
        ("models/paper/m.onnx", "16 MiB"),
        ("data dir/pt_state/sad_key", "is damaged"),
        ("data dir/pt_state/sad_replay", "is damaged"),
    ] {
        let host = BridgeHost::new();
        let [config, huge] = ["sad.toml", file].map(|name| host.folder.path().join(name));
        // A new key would bring a new filter.
        host.start("").bridge_line();
        fs::write(&config, "").unwrap();
        File::create(huge).unwrap().set_len(1 << 32).unwrap();
        let bridge = host.start_after(CAPS, &format!("config={}", config.display()));
        if file.ends_with("replay") {
            bridge.line_with(cause);
            bridge.bridge_line();
        } else {
            assert_refuses_to_start(bridge, cause);
        }
    }
}

#[test]
fn a_trace_file_that_claims_a_huge_array_or_trace_is_refused() {
    for (cells, cause) in [
        (1_i64 << 40, "split the set"),
        (240_000_000, "does not fit in memory"),
        (1000, "array `direction`"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let [input, output] = ["in.npz", "out.npz"].map(|name| folder.path().join(name));
        let mut archive = zip::ZipWriter::new(File::create(&input).unwrap());
        for (name, len, values) in [
            ("direction", cells, &[][..]),
            ("time", cells, &[]),
            ("offsets", 2, &[0, cells]),
            ("label", 1, &[0]),
        ] {
            archive
                .start_file(format!("{name}.npy"), SimpleFileOptions::default())
                .unwrap();
            let header = format!("{{'descr': '<i8', 'fortran_order': False, 'shape': ({len},)}}\n");
            let mut npy = [
                b"\x93NUMPY\x01\0",
                &[header.len() as u8, 0][..],
                header.as_bytes(),
            ]
            .concat();
            npy.extend(values.iter().flat_map(|value| value.to_le_bytes()));
            archive.write_all(&npy).unwrap();
        }
        archive.finish().unwrap();
        let mut command = Command::new("sh");
        command
            .args(after(CAPS))
            .arg("simulate")
            .args([input, output]);
        let outcome = command.output().unwrap();
        let message = String::from_utf8_lossy(&outcome.stderr);
        assert!(
            outcome.status.code() == Some(1) && message.contains(cause),
            "{message}"
        );
    }
}
