//! Crowds whose streams nobody reads, against a small `max-memory`. `stalls` measures the full size.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use sad_proto::defense::WINDOW;

use crate::harness::*;
use crate::rig::*;

const MAX_MIB: f64 = 8.0;
const CROWD: usize = 24;

fn most_memory(rig: &Rig) -> f64 {
    proc_status(format!("/proc/{}", rig.bridge.child.id()), "VmHWM:") / 1024.0
}

/// The writer and the reader of a new link.
fn stream(rig: &Rig, profile: &str, is_upload: bool) -> (TcpStream, TcpStream) {
    let (near, far) = rig.link(profile);
    let (writer, reader) = if is_upload { (near, far) } else { (far, near) };
    // A reader that takes little at a time then opens its window often.
    (socket2::SockRef::from(&reader).set_recv_buffer_size(64 << 10)).unwrap();
    (writer, reader)
}

/// Writes `data` over and over, as far as the stream takes it now. False once it has been reset.
fn top_up(mut writer: &TcpStream, data: &[u8], sent: &mut usize) -> bool {
    writer.set_nonblocking(true).unwrap();
    loop {
        match writer.write(&data[*sent % data.len()..]) {
            Ok(len) => *sent += len,
            Err(error) => return error.kind() == ErrorKind::WouldBlock,
        }
    }
}

fn assert_only_the_stalled_pay(profile: &str, is_upload: bool) {
    let host = BridgeHost::new();
    let (down, up) = if is_upload { (400, 4000) } else { (4000, 400) };
    models::write_steady(&host.models(), down, up);
    let bridge = host.start_after("ulimit -v 2000000", &format!("max-memory={MAX_MIB}MB"));
    let rig = Rig::around(host, bridge);
    let (mut near, mut far) = rig.link(profile);
    let (idle_near, mut idle_far) = rig.link(profile);
    assert_carries(&mut far, &mut near, 50_000);
    let before = most_memory(&rig);

    let data = noise(2 * WINDOW);
    let (slow_writer, mut slow_reader) = stream(&rig, profile, is_upload);
    pour(&slow_writer, &data);
    let mut slowly_read = Vec::new();
    let mut crowd = Vec::from([(); CROWD].map(|()| (stream(&rig, profile, is_upload), 0)));
    let mut closed = Vec::new();
    // The last few may stay, since they fit.
    let most_closed = eventually(|| {
        closed.extend(crowd.extract_if(.., |((writer, _), sent)| !top_up(writer, &data, sent)));
        assert_carries(&mut far, &mut near, 20_000);
        assert_carries(&mut near, &mut far, 20_000);
        let left = data.len() - slowly_read.len();
        slowly_read.extend(read_bytes(&mut slow_reader, left.min(100_000)));
        thread::sleep(Duration::from_millis(200));
        (closed.len() >= CROWD * 2 / 3).then_some(())
    });
    let grown = most_memory(&rig) - before;
    assert!(grown < MAX_MIB + 2.0, "{grown} MiB, with 2 for threads");
    assert!(most_closed.is_some(), "{} were closed", closed.len());
    rig.bridge.line_with("raise max-memory");

    for ((_, mut reader), _) in closed {
        let prefix = read_until_reset(&mut reader);
        assert!(prefix.chunks(data.len()).all(|part| data.starts_with(part)));
    }
    let left = (data.len() - slowly_read.len()) as u64;
    slow_reader
        .take(left)
        .read_to_end(&mut slowly_read)
        .unwrap();
    assert!(slowly_read == data);
    assert_carries(&mut { idle_near }, &mut idle_far, 2000);
}

#[test]
fn uploads_that_tor_does_not_read_are_closed_and_others_go_on() {
    for_both_profiles(|profile| assert_only_the_stalled_pay(profile, true));
}

#[test]
fn downloads_that_nobody_reads_are_closed_and_others_go_on() {
    for_both_profiles(|profile| assert_only_the_stalled_pay(profile, false));
}
