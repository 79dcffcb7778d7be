//! Plays one of the simulator's workloads on real sockets, in real time.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use sad_sim::{Side, Workload};
use tokio::net::TcpStream;
use tokio::time::sleep_until;

use crate::harness::PATIENCE;
use crate::pair::Link;

const CHUNK: usize = 64 * 1024;

/// Stands in for the tor at each end until `workload` is complete. Returns its waits.
pub fn play(mut workload: impl Workload, (near, far): &Link) -> Vec<Duration> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap();
    runtime.block_on(async {
        let sockets = [near, far].map(|socket| {
            socket.set_nonblocking(true).unwrap();
            TcpStream::from_std(socket.try_clone().unwrap()).unwrap()
        });
        let (start, mut unsent, mut buffer) = (Instant::now(), [0; 2], vec![0; CHUNK]);
        loop {
            for ((side, socket), unsent) in Side::BOTH.into_iter().zip(&sockets).zip(&mut unsent) {
                let now = start.elapsed();
                workload.deliver(side, now, moved(socket.try_read(&mut buffer)));
                *unsent += workload.take(side, now, CHUNK - *unsent);
                if *unsent > 0 {
                    *unsent -= moved(socket.try_write(&buffer[..*unsent]));
                }
            }
            if workload.is_complete() {
                return workload.waits();
            }
            let free = Side::BOTH
                .into_iter()
                .filter(|&side| unsent[side as usize] == 0);
            let next = free.filter_map(|side| workload.next_write(side)).min();
            let wake = next.map_or(Instant::now() + PATIENCE, |next| start + next);
            tokio::select! {
                _ = sockets[0].readable() => {}
                _ = sockets[1].readable() => {}
                _ = sockets[0].writable(), if unsent[0] > 0 => {}
                _ = sockets[1].writable(), if unsent[1] > 0 => {}
                () = sleep_until(wake.into()) => assert!(next.is_some(), "the link stalled"),
            }
        }
    })
}

/// The bytes of a read or a write that must not block.
pub fn moved(outcome: std::io::Result<usize>) -> usize {
    match outcome {
        Ok(len @ 1..) => len,
        Err(error) if error.kind() == ErrorKind::WouldBlock => 0,
        other => panic!("the link ended: {other:?}"),
    }
}
