//! What no model of a whole process can be made to do.

use std::io;
use std::sync::Arc;

use sad_proto::defense::{ModelId, PacedPlan, Plan, Policy, Profile, Violation};
use sad_proto::link::FRAME_LEN;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;
use crate::proxy::workers::Workers;

struct HungModel;

impl Lead for HungModel {
    fn answers_in_place(&self, _: &Question) -> bool {
        false
    }

    fn ask(&self, _: Question) -> Answer {
        Box::pin(std::future::pending())
    }

    fn caps(&self) -> Caps {
        Caps::default()
    }

    fn room(&self) -> Room {
        Room::AMPLE
    }

    fn hold(&mut self, _: Holding) {}

    #[cfg(feature = "bridge")]
    fn must_close(&mut self, _: Moved) -> bool {
        false
    }
}

async fn socket_pair() -> (TcpStream, TcpStream) {
    let listener = net::listen(([127, 0, 0, 1], 0).into()).unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    (near, listener.accept().await.unwrap().0)
}

/// A driver on `link`, and its tor.
async fn end(
    engine: Engine,
    link: TcpStream,
    lead: Option<Box<dyn Lead>>,
) -> (Box<Driver>, TcpStream) {
    let (ours, tors) = socket_pair().await;
    let link = (link, Session::new(&[1; 32], &[1; 32]));
    (Driver::new(engine, link, ours, lead).unwrap(), tors)
}

#[tokio::test]
async fn a_hung_model_leaves_the_pace_as_it_was_and_then_closes_the_link() {
    let policy: Policy = toml::from_str(
        "rates = [{ down = 100, up = 100 }]\nopening = 0\nsegments_ms = [50]\nmemory = 0",
    )
    .unwrap();
    let plan = Plan::Paced(Arc::new(PacedPlan {
        model: ModelId(0),
        menu: policy.try_into().unwrap(),
    }));
    let (client_link, bridge_link) = socket_pair().await;
    let client = Engine::client(Profile::default(), Caps::default(), [0; 32]);
    let bridge = Engine::bridge(plan, Caps::default(), [0; 32]);
    let (client, mut near) = end(client, client_link, None).await;
    let (bridge, mut far) = end(bridge, bridge_link, Some(Box::new(HungModel))).await;

    // Ten times what the first segment carries, so most of it needs ticks after the question.
    let data = [7; 50 * FRAME_LEN];
    far.write_all(&data).await.unwrap();
    let mut received = Vec::new();
    let workers = Workers::single();
    let (bridge, client, read) = tokio::join!(
        workers.carry(bridge),
        workers.carry(client),
        near.read_to_end(&mut received)
    );
    assert!(matches!(
        bridge,
        Err(LinkError::Violation(Violation::NoAnswer))
    ));
    assert!(client.is_err() && received == data);
    assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}

#[tokio::test]
async fn a_link_that_is_no_longer_awaited_is_closed_and_its_tor_reset() {
    let (link, mut peer) = socket_pair().await;
    let engine = Engine::client(Profile::default(), Caps::default(), [0; 32]);
    let (driver, mut tor) = end(engine, link, None).await;
    tor.write_all(b"a lone cell").await.unwrap();
    let (workers, mut frame) = (Workers::single(), [0; FRAME_LEN]);
    tokio::select! {
        outcome = workers.carry(driver) => panic!("it ended by itself: {outcome:?}"),
        read = peer.read_exact(&mut frame) => read.unwrap(),
    };
    let reset = tor.read(&mut frame).await.unwrap_err();
    assert_eq!(reset.kind(), io::ErrorKind::ConnectionReset);
    assert_eq!(peer.read(&mut frame).await.unwrap(), 0);
}
