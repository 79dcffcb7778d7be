//! The waits that are too long to try on whole processes.

use std::sync::Arc;

use tokio::io::AsyncReadExt;

use super::*;
use crate::proxy::alarm::Timer;
use sad_proto::defense::{Caps, ModelId, PacedPlan, Percent, Plan, Policy, Profile};
use sad_proto::link::{FRAME_LEN, Session};

const PAPER: Profile = Profile::Paper {
    injection_rate: Percent::WHOLE,
    head_rate: Percent::WHOLE,
};
const SHORT: Duration = Duration::from_millis(100);

async fn socket_pair() -> (TcpStream, TcpStream) {
    let listener = net::listen(([127, 0, 0, 1], 0).into()).unwrap();
    let near = TcpStream::connect(listener.local_addr().unwrap())
        .await
        .unwrap();
    (near, listener.accept().await.unwrap().0)
}

/// A driver on `link`, and its tor.
async fn end(engine: Engine, link: TcpStream, lead: Option<Lead>) -> (Driver, TcpStream) {
    let (ours, tors) = socket_pair().await;
    let wire = Wire::new(link, Session::new(&[1; 32], &[1; 32]));
    (
        Driver::new(engine, wire, ours, Timer::start().unwrap().alarm(), lead),
        tors,
    )
}

/// A client whose bridge neither reads nor writes: its driver, its tor and that bridge.
async fn ignored_client() -> (Driver, TcpStream, TcpStream) {
    let (link, bridge) = socket_pair().await;
    net::tune_link(&link).unwrap();
    let (driver, tor) = end(Engine::client(PAPER, Caps::default()), link, None).await;
    (driver, tor, bridge)
}

#[tokio::test]
async fn a_peer_that_reads_nothing_is_given_up() {
    let (mut driver, mut tor, _bridge) = ignored_client().await;
    driver.stall = Countdown::new(SHORT);
    tokio::spawn(async move { tokio::io::copy(&mut tokio::io::repeat(7), &mut tor).await });
    assert!(matches!(driver.run().await, Err(LinkError::Stalled)));
}

#[tokio::test]
async fn a_peer_that_never_closes_is_given_up_after_tor_closed_or_broke() {
    for broke in [false, true] {
        let (mut driver, tor, _bridge) = ignored_client().await;
        if broke {
            driver.play_out = Countdown::new(SHORT);
            SockRef::from(&tor)
                .set_linger(Some(Duration::ZERO))
                .unwrap();
        } else {
            driver.half_open = Countdown::new(SHORT);
        }
        drop(tor);
        let outcome = timeout(PLAY_OUT_TIMEOUT / 2, driver.run()).await;
        assert!(matches!(outcome, Ok(Err(LinkError::Abandoned))));
    }
}

#[tokio::test]
async fn a_hung_model_leaves_the_pace_as_it_was_and_then_closes_the_link() {
    let policy: Policy = toml::from_str(
        "rates = [{ down = 100, up = 100 }]\nopening = 0\nsegments_ms = [50]\nmemory = 0",
    )
    .unwrap();
    let plan = Plan::Paced(Arc::new(PacedPlan {
        model: ModelId(0),
        policy,
    }));
    let lead = Lead {
        ask: Box::new(|_| Box::pin(std::future::pending())),
        share: None,
    };
    let (client_link, bridge_link) = socket_pair().await;
    let client = Engine::client(Profile::default(), Caps::default());
    let bridge = Engine::bridge(plan, Caps::default(), [0; 32]);
    let (client, mut near) = end(client, client_link, None).await;
    let (bridge, mut far) = end(bridge, bridge_link, Some(lead)).await;

    // Ten times what the first segment carries, so most of it needs ticks after the question.
    let data = [7; 50 * FRAME_LEN];
    far.write_all(&data).await.unwrap();
    let mut received = Vec::new();
    let (bridge, client, read) =
        tokio::join!(bridge.run(), client.run(), near.read_to_end(&mut received));
    assert!(matches!(
        bridge,
        Err(LinkError::Inference(InferenceError::Stalled))
    ));
    assert!(client.is_err() && received == data);
    assert_eq!(read.unwrap_err().kind(), io::ErrorKind::ConnectionReset);
}
