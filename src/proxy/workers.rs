//! Hands each link, after its handshake, to the worker that has the fewest.

use std::io;
use std::sync::{Arc, Mutex};
use std::thread;

use sad_proto::defense::FIN_TIMEOUT;
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::driver::Driver;
use super::link_error::LinkError;
use super::worker::{Mailbox, Message, Worker};
use super::{lock, net};

type Start = Box<dyn Fn(Box<Worker>) -> io::Result<()> + Send + Sync>;

/// Workers, of which each starts with its first link.
pub struct Workers {
    most: usize,
    start: Start,
    started: Mutex<Vec<Arc<Post>>>,
}

/// Each of the worker's links holds a reference, and so is counted.
struct Post(Arc<Mailbox>);

/// A thread for a worker.
pub fn thread() -> thread::Builder {
    thread::Builder::new().name("links".into())
}

impl Workers {
    /// `start` gives a worker its thread.
    pub fn new(
        most: usize,
        start: impl Fn(Box<Worker>) -> io::Result<()> + Send + Sync + 'static,
    ) -> Self {
        Self {
            most,
            start: Box::new(start),
            started: Mutex::default(),
        }
    }

    /// One worker, for links that run no model in place.
    pub fn single() -> Self {
        Self::new(1, |mut worker| {
            thread().spawn(move || drop(worker.run())).map(drop)
        })
    }

    /// Carries both streams to their ends. On any other outcome, or if dropped, tor's side is reset.
    pub async fn carry(&self, driver: Box<Driver>) -> Result<(), LinkError> {
        let (post, (report, outcome)) = (self.choose()?, oneshot::channel());
        let quota = (driver.allowance.clone()).map(|quota| Box::pin(quota.watch_link()));
        post.0.send(Message::Carry(driver, report));
        let link = tokio::select! {
            link = outcome => link.unwrap_or(Err(LinkError::Internal))?,
            Some(cause) = async { Some(quota?.await) } => return Err(cause.into()),
        };
        drop(post);
        // Boxed, so that an idle link does not keep its memory.
        Box::pin(async {
            let mut link = TcpStream::from_std(link)?;
            let _ = link.shutdown().await;
            let _ = timeout(FIN_TIMEOUT, net::discard(&link)).await;
            Ok(())
        })
        .await
    }

    /// Has every link checked against the bridge's memory.
    #[cfg(feature = "bridge")]
    pub fn sweep(&self) {
        for post in lock(&self.started).iter() {
            post.0.send(Message::Sweep);
        }
    }

    fn choose(&self) -> io::Result<Arc<Post>> {
        let mut started = lock(&self.started);
        let emptiest = started.iter().min_by_key(|post| Arc::strong_count(post));
        if let Some(post) = emptiest
            && (Arc::strong_count(post) == 1 || started.len() == self.most)
        {
            return Ok(Arc::clone(post));
        }
        let emptiest = emptiest.cloned();
        match Worker::new().and_then(|(worker, mailbox)| (self.start)(worker).map(|()| mailbox)) {
            Ok(mailbox) => Ok(Arc::clone(started.push_mut(Arc::new(Post(mailbox))))),
            Err(error) => {
                tracing::warn!(
                    "cannot start a thread for links: {error}; check tor's limits on threads and \
                     open files"
                );
                emptiest.ok_or(error)
            }
        }
    }
}
