//! Fetches a page as its graph says, over HTTP/1.1 connections that are kept open.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use sad_sim::Page;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::{Mutex, Semaphore};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use super::bodies::{self, Bodies};
use crate::error::TestnetError;

/// As in Firefox and Chromium.
const CONNECTIONS_PER_ORIGIN: usize = 6;
const PATIENCE: Duration = Duration::from_secs(120);

/// Returns the number of bytes checked, once every request has ended.
pub async fn load(
    page: &Page,
    bodies: &Arc<Bodies>,
    socks: SocketAddr,
    port: u16,
) -> Result<usize, TestnetError> {
    let mut origins = HashMap::new();
    let mut fetches = JoinSet::new();
    let mut ended = None;
    let mut checked = 0;
    loop {
        let requests = page.requests.iter().enumerate();
        for (index, request) in requests.filter(|(_, request)| request.parent == ended) {
            let new = || Arc::new(Pool::new(socks, port));
            let origin = origins.entry(request.origin).or_insert_with(new).clone();
            let (bodies, think) = (bodies.clone(), request.think);
            fetches.spawn(async move {
                sleep(think).await;
                (index, origin.fetch(index, bodies.response(index)).await)
            });
        }
        let Some(fetch) = fetches.join_next().await else {
            return Ok(checked);
        };
        let (index, outcome) = fetch.map_err(io::Error::other)?;
        outcome.map_err(|error| TestnetError::Fetch {
            path: format!("/{index}"),
            cause: error.to_string(),
        })?;
        checked += bodies.response(index).len();
        ended = Some(index);
    }
}

/// The connections to one origin.
struct Pool {
    socks: SocketAddr,
    port: u16,
    turns: Semaphore,
    idle: Mutex<Vec<TcpStream>>,
}

impl Pool {
    fn new(socks: SocketAddr, port: u16) -> Self {
        Self {
            socks,
            port,
            turns: Semaphore::new(CONNECTIONS_PER_ORIGIN),
            idle: Mutex::default(),
        }
    }

    async fn fetch(&self, index: usize, expected: &[u8]) -> io::Result<()> {
        let _turn = self.turns.acquire().await.map_err(io::Error::other)?;
        let late = |_| io::Error::other(format!("no answer in {} s", PATIENCE.as_secs()));
        let response = timeout(PATIENCE, self.get(index, expected.len()));
        if response.await.map_err(late)?? != expected {
            return Err(io::Error::other(
                "the bytes that came are not the ones sent",
            ));
        }
        Ok(())
    }

    async fn get(&self, index: usize, len: usize) -> io::Result<Vec<u8>> {
        let idle = self.idle.lock().await.pop();
        let mut stream = match idle {
            Some(stream) => stream,
            None => self.connect().await?,
        };
        stream.write_all(bodies::request(index).as_bytes()).await?;
        let mut response = vec![0; len];
        stream.read_exact(&mut response).await?;
        self.idle.lock().await.push(stream);
        Ok(response)
    }

    async fn connect(&self) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect(self.socks).await?;
        stream.set_nodelay(true)?;
        stream.write_all(&[5, 1, 0]).await?;
        stream.read_exact(&mut [0; 2]).await?;
        let [high, low] = self.port.to_be_bytes();
        stream
            .write_all(&[5, 1, 0, 1, 127, 0, 0, 1, high, low])
            .await?;
        let mut reply = [0; 10];
        stream.read_exact(&mut reply).await?;
        if reply[1] != 0 {
            return Err(io::Error::other(format!("SOCKS error {}", reply[1])));
        }
        Ok(stream)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};

    use sad_sim::{Kind, Request};
    use tokio::sync::Barrier;

    use super::*;
    use crate::loopback::serve_each;

    /// Requests by origin and parent.
    fn page(requests: impl IntoIterator<Item = (u32, Option<usize>)>) -> Page {
        let request = |(origin, parent)| Request {
            origin,
            parent,
            think: Duration::ZERO,
            bytes: 3_000,
            kind: Kind::Other,
            counts: true,
        };
        Page {
            site: 0,
            year: None,
            requests: requests.into_iter().map(request).collect(),
        }
    }

    /// A SOCKS port that answers the requests itself.
    struct Proxy {
        bodies: Arc<Bodies>,
        connections: AtomicUsize,
        asked: Mutex<Vec<usize>>,
        /// The six requests after the first are answered only when all of them are open.
        together: Barrier,
        spoiled: Option<usize>,
    }

    impl Proxy {
        async fn respond(self: Arc<Self>, mut stream: TcpStream) -> io::Result<()> {
            self.connections.fetch_add(1, Ordering::Relaxed);
            stream
                .write_all(&[5, 0, 5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
                .await?;
            stream.read_exact(&mut [0; 13]).await?;
            loop {
                let mut request = bodies::request(0).into_bytes();
                stream.read_exact(&mut request).await?;
                let index = usize::from(request[5] - b'0');
                let mut asked = self.asked.lock().await;
                asked.push(index);
                let held = (2..=7).contains(&asked.len());
                drop(asked);
                if held {
                    self.together.wait().await;
                }
                let mut response = self.bodies.response(index).to_vec();
                response[2_999] ^= u8::from(self.spoiled == Some(index));
                stream.write_all(&response).await?;
            }
        }
    }

    async fn load_ten(spoiled: Option<usize>) -> (Result<usize, TestnetError>, Arc<Proxy>) {
        let page = page([&[(0, None)][..], &[(0, Some(0)); 8], &[(1, Some(8))]].concat());
        let proxy = Arc::new(Proxy {
            bodies: Arc::new(Bodies::of(&page)),
            connections: AtomicUsize::new(0),
            asked: Mutex::default(),
            together: Barrier::new(6),
            spoiled,
        });
        let served = proxy.clone();
        let (socks, _task) = serve_each(move |stream| served.clone().respond(stream))
            .await
            .unwrap();
        (load(&page, &proxy.bodies, socks, 80).await, proxy)
    }

    #[tokio::test]
    async fn siblings_share_six_connections_and_children_wait() {
        let (checked, proxy) = load_ten(None).await;
        assert_eq!(checked.unwrap(), 30_000);
        assert_eq!(proxy.connections.load(Ordering::Relaxed), 6 + 1);
        let asked = proxy.asked.lock().await;
        let place = |index| asked.iter().position(|&asked| asked == index);
        assert!(asked.len() == 10 && place(0) == Some(0) && place(8) < place(9));
    }

    #[tokio::test]
    async fn one_wrong_bit_fails_the_load() {
        let (outcome, _) = load_ten(Some(9)).await;
        assert!(matches!(outcome, Err(TestnetError::Fetch { path, .. }) if path == "/9"));
    }
}
