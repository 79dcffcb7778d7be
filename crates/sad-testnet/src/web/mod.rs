//! A web site on loopback, and a browser that checks every byte it fetches from it.

mod bodies;
mod browser;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;

use sad_sim::{Page, pages};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::task::JoinSet;

use crate::error::TestnetError;
use crate::loopback::serve_each;
use bodies::Bodies;

/// Serves a page until it is dropped. One port stands for all of its origins.
pub struct Site {
    page: Page,
    bodies: Arc<Bodies>,
    address: SocketAddr,
    _task: JoinSet<()>,
}

impl Site {
    /// Serves a typical page of today on a free loopback port.
    pub async fn open() -> io::Result<Self> {
        Self::serve(pages::typical()).await
    }

    /// The same for any page.
    pub async fn serve(page: Page) -> io::Result<Self> {
        let bodies = Arc::new(Bodies::of(&page));
        let served = bodies.clone();
        let (address, task) = serve_each(move |stream| respond(stream, served.clone())).await?;
        Ok(Self {
            page,
            bodies,
            address,
            _task: task,
        })
    }

    /// The page that it serves.
    pub fn page(&self) -> &Page {
        &self.page
    }

    /// Loads the whole page through a SOCKS5 port and returns the number of bytes checked.
    pub async fn load(&self, socks: SocketAddr) -> Result<usize, TestnetError> {
        browser::load(&self.page, &self.bodies, socks, self.address.port()).await
    }
}

/// Answers one request after another, until the browser closes the connection.
async fn respond(stream: TcpStream, bodies: Arc<Bodies>) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut lines = BufReader::new(stream).lines();
    while let Some(request) = lines.next_line().await? {
        while lines
            .next_line()
            .await?
            .is_some_and(|header| !header.is_empty())
        {}
        let response = bodies.answer(&request);
        lines.get_mut().write_all(response).await?;
    }
    Ok(())
}
