//! The default on paths for real packets, where the kernel's TCP meets loss and outages.

use std::io::Write;
use std::net::TcpStream;
use std::thread;
use std::time::Duration;

use sad_testnet::packets::{Line, Namespace, PacketPath};

use crate::harness::*;
use crate::rig::*;

fn on(line: Line, test: impl FnOnce(&PacketPath, TcpStream, TcpStream) + Send) {
    let outcome = Namespace::run(|namespace| {
        let (rig, path) = (Rig::new(""), PacketPath::open(namespace, line, 0).unwrap());
        let (near, far) = rig.link_via(path.to(rig.address()), PACED);
        test(&path, near, far);
    });
    if let Err(error) = outcome {
        say_skipped(&format!("no path for packets ({error})"));
    }
}

#[test]
fn every_byte_crosses_thin_swinging_distant_and_lossy_lines() {
    let lines = [
        Line::THIN_ADSL,
        Line::DEEP_BUFFER,
        Line::MOBILE,
        Line::SATELLITE,
        Line::LOSSY,
    ];
    thread::scope(|scope| {
        for line in lines {
            scope.spawn(move || {
                on(
                    Line {
                        only_cubic: true,
                        ..line
                    },
                    |path, mut near, mut far| {
                        assert_carries(&mut near, &mut far, 20_000);
                        assert_carries(&mut far, &mut near, 300_000);
                        assert!(path.bytes() > 320_000);
                    },
                );
            });
        }
    });
}

#[test]
fn a_download_outlasts_an_outage() {
    on(Line::ADSL, |path, mut near, far| {
        let data = noise(3_000_000);
        pour(&far, &data);
        let first = read_bytes(&mut near, 200_000);
        path.black_out(Duration::from_secs(45));
        assert!([first, read_bytes(&mut near, 2_800_000)].concat() == data);
    });
}

#[test]
fn a_reset_in_mid_stream_arrives_as_a_reset_after_a_true_beginning() {
    on(Line::ADSL, |_, mut near, far| {
        let (data, mut sender) = (noise(100_000), &far);
        sender.write_all(&data).unwrap();
        let first = read_bytes(&mut near, 1000);
        reset(far);
        assert!(data.starts_with(&[first, read_until_reset(&mut near)].concat()));
    });
}
