//! A small web site on loopback, and a browser that checks every byte it fetches from it.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use rand::{RngCore, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::error::TestnetError;
use super::loopback::serve_each;

const PATIENCE: Duration = Duration::from_secs(120);

/// One file of the site.
#[derive(Clone, Copy, Debug)]
pub struct Resource {
    /// Its path.
    pub path: &'static str,
    /// Its length in bytes.
    pub size: usize,
}

const fn resource(path: &'static str, size: usize) -> Resource {
    Resource { path, size }
}

/// The page, in the waves in which a browser learns of its parts.
pub const PAGE: &[&[Resource]] = &[
    &[resource("/index.html", 38_000)],
    &[
        resource("/style.css", 24_000),
        resource("/app.js", 130_000),
        resource("/logo.png", 9_000),
    ],
    &[
        resource("/font.woff2", 46_000),
        resource("/photo.jpg", 310_000),
        resource("/chart.png", 72_000),
    ],
    &[
        resource("/comments.json", 12_000),
        resource("/favicon.ico", 4_000),
    ],
];

impl Resource {
    /// Bytes that differ from every other resource's, so that a mix-up shows.
    fn content(self) -> Vec<u8> {
        let mut content = vec![0; self.size];
        ChaCha8Rng::seed_from_u64(self.size as u64).fill_bytes(&mut content);
        content
    }

    fn response(self) -> Vec<u8> {
        [
            format!("HTTP/1.0 200 OK\r\nContent-Length: {}\r\n\r\n", self.size).into_bytes(),
            self.content(),
        ]
        .concat()
    }
}

/// Serves [`PAGE`] until it is dropped.
pub struct Site {
    address: SocketAddr,
    _task: JoinSet<()>,
}

impl Site {
    /// Listens on a free loopback port.
    pub async fn open() -> io::Result<Self> {
        let (address, task) = serve_each(respond).await?;
        Ok(Self {
            address,
            _task: task,
        })
    }

    /// Loads the whole page through a SOCKS5 port and returns the number of bytes checked.
    pub async fn load(&self, socks: SocketAddr) -> Result<usize, TestnetError> {
        let mut checked = 0;
        for wave in PAGE {
            let fetches: JoinSet<_> = wave
                .iter()
                .map(|&resource| fetch(socks, self.address.port(), resource))
                .collect();
            checked += fetches
                .join_all()
                .await
                .into_iter()
                .sum::<Result<usize, _>>()?;
        }
        Ok(checked)
    }
}

async fn respond(mut stream: TcpStream) -> io::Result<()> {
    let mut lines = BufReader::new((&mut stream).take(8192)).lines();
    let request = lines.next_line().await?.unwrap_or_default();
    while lines
        .next_line()
        .await?
        .is_some_and(|header| !header.is_empty())
    {}
    let path = request.split(' ').nth(1);
    let found = PAGE
        .concat()
        .into_iter()
        .find(|resource| Some(resource.path) == path);
    match found {
        Some(resource) => stream.write_all(&resource.response()).await,
        None => stream.write_all(b"HTTP/1.0 404 Not Found\r\n\r\n").await,
    }
}

async fn fetch(socks: SocketAddr, port: u16, resource: Resource) -> Result<usize, TestnetError> {
    let failed = |cause: String| TestnetError::Fetch {
        path: resource.path.into(),
        cause,
    };
    let response = timeout(PATIENCE, get(socks, port, resource.path))
        .await
        .map_err(|_| failed(format!("no answer in {} s", PATIENCE.as_secs())))?
        .map_err(|error| failed(error.to_string()))?;
    if response != resource.response() {
        return Err(failed(format!(
            "the {} bytes that came are not the ones sent",
            response.len()
        )));
    }
    Ok(resource.size)
}

async fn get(socks: SocketAddr, port: u16, path: &str) -> io::Result<Vec<u8>> {
    let mut stream = TcpStream::connect(socks).await?;
    stream.set_nodelay(true)?;
    stream.write_all(&[5, 1, 0]).await?;
    stream.read_exact(&mut [0; 2]).await?;
    let [high, low] = port.to_be_bytes();
    stream
        .write_all(&[5, 1, 0, 1, 127, 0, 0, 1, high, low])
        .await?;
    let mut reply = [0; 10];
    stream.read_exact(&mut reply).await?;
    if reply[1] != 0 {
        return Err(io::Error::other(format!("SOCKS error {}", reply[1])));
    }
    stream
        .write_all(format!("GET {path} HTTP/1.0\r\nHost: 127.0.0.1\r\n\r\n").as_bytes())
        .await?;
    let mut response = Vec::new();
    stream.read_to_end(&mut response).await?;
    Ok(response)
}
