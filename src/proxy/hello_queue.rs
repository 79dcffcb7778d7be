//! Hellos that await their answers. Networks take turns, so a flood delays only its own.

use std::sync::Mutex;

use super::crowd::{Crowd, Group, Member};
use super::lock;

pub struct HelloQueue<T>(Mutex<Waiting<T>>);

struct Waiting<T> {
    jobs: Crowd<T>,
    last_served: Group,
    has_worker: bool,
}

/// Takes its job out of the queue when dropped, so the queue holds only open connections.
pub struct Ticket<'a, T> {
    queue: &'a HelloQueue<T>,
    member: Member,
}

impl<T> HelloQueue<T> {
    pub fn new() -> Self {
        Self(Mutex::new(Waiting {
            jobs: Crowd::default(),
            last_served: Group::Everyone,
            has_worker: false,
        }))
    }

    /// If there is no worker, `start_worker` must start one, which takes until it gets nothing.
    pub fn push(&self, member: Member, job: T, start_worker: impl FnOnce()) -> Ticket<'_, T> {
        let mut waiting = lock(&self.0);
        waiting.jobs.insert(member, job);
        let had_worker = std::mem::replace(&mut waiting.has_worker, true);
        drop(waiting);
        if !had_worker {
            start_worker();
        }
        Ticket {
            queue: self,
            member,
        }
    }

    /// Up to `most` jobs. Within a network, the address with the fewest goes first.
    pub fn take(&self, most: usize) -> Vec<T> {
        let waiting = &mut *lock(&self.0);
        let next = || {
            let network = waiting.jobs.network_after(waiting.last_served)?;
            waiting.last_served = network;
            let address = waiting.jobs.smallest(network)?;
            let oldest = waiting.jobs.at(network, address).next()?;
            waiting.jobs.remove(oldest)
        };
        let jobs: Vec<_> = std::iter::from_fn(next).take(most).collect();
        waiting.has_worker = !jobs.is_empty();
        jobs
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        lock(&self.queue.0).jobs.remove(self.member);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newcomer_passes_a_flood_and_a_closed_connection_leaves_no_work() {
        let (queue, mut workers) = (HelloQueue::new(), 0);
        let flood = (0..1000).map(|n| format!("2001:db8:0:{}::1", n % 5));
        let peers = flood.chain(["2001:db8:0:9::1".into(), "2001:db9::1".into()]);
        let tickets: Vec<_> = (0..)
            .zip(peers)
            .map(|(n, peer)| queue.push(Member::new(peer.parse().unwrap(), n), n, || workers += 1))
            .collect();
        assert_eq!((queue.take(2), workers), (vec![1000, 1001], 1));
        drop(tickets);
        assert!(queue.take(1).is_empty());
    }
}
