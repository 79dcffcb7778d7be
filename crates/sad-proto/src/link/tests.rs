//! Both ends of the link in memory.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;
use ring::digest;
use std::fmt::{Debug, Display};

use super::record::REKEY_INTERVAL;
use static_assertions::assert_not_impl_any;

use super::*;
use crate::defense::{Caps, Header, Level, Profile};

const NOW: Minute = Minute(30_000_000);
const TERMS: Terms = Terms {
    profile: Profile::Paced(Level::Standard),
    caps: Caps { max_rate: 1000 },
};

fn unseal(mut unsealer: Unsealer, mut wire: &[u8]) -> Result<Vec<u8>, HandshakeError> {
    loop {
        std::io::Read::read_exact(&mut wire, unsealer.wanted()).expect("enough bytes");
        if let Some(message) = unsealer.advance()? {
            assert!(wire.is_empty());
            return Ok(message.to_vec());
        }
    }
}

struct Ends {
    key: SecretKey,
    rng: ChaCha20Rng,
}

impl Ends {
    fn new() -> Self {
        let mut rng = ChaCha20Rng::from_seed([0; 32]);
        Self {
            key: SecretKey::generate(&mut rng),
            rng,
        }
    }

    fn start(&mut self) -> (ClientHandshake, Vec<u8>) {
        ClientHandshake::start(*self.key.public(), TERMS, NOW, &mut self.rng).expect("hello")
    }

    fn hear(&mut self, hello: &[u8]) -> Result<Hello, HandshakeError> {
        Hello::read(
            &self.key,
            &unseal(hello_unsealer(&self.key), hello)?,
            &mut self.rng,
        )
    }

    /// The client's and the bridge's sessions, and the two messages.
    fn connect(&mut self) -> (Session, Session, [Vec<u8>; 2]) {
        let (client, hello) = self.start();
        let heard = self.hear(&hello).expect("authentic");
        assert_eq!((heard.terms, heard.stamp.time), (Ok(TERMS), NOW));
        let (bridge, reply) = heard.accept(TERMS, &mut self.rng).expect("reply");
        let (client, caps) = finish(client, &reply).expect("accepted");
        assert_eq!(caps, TERMS.caps);
        (client, bridge, [hello, reply])
    }
}

fn finish(client: ClientHandshake, reply: &[u8]) -> Result<(Session, Caps), HandshakeError> {
    let reply = unseal(client.reply_unsealer(), reply)?;
    client.finish(&reply)
}

fn frame(session: &mut Session, payload: &[u8]) -> Frame {
    let mut wire = Vec::new();
    session.sealer.seal(Header::default(), payload, &mut wire);
    wire.try_into().expect("one size")
}

#[test]
fn the_wire_matches_the_vectors_in_the_specification() {
    let mut pair = Ends::new();
    let (mut client, mut bridge, [hello, reply]) = pair.connect();
    let describe = |name: &str, bytes: &[u8]| {
        let hash = digest::digest(&digest::SHA256, bytes);
        let hash: String = hash
            .as_ref()
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        format!("{name:<13} {:>4} {hash}\n", bytes.len())
    };
    let vectors = [
        format!(
            "{}key={}\n",
            *pair.key.to_file(),
            pair.key.public().encode()
        ),
        describe("hello", &hello),
        describe("reply", &reply),
        describe("confirmation", &frame(&mut client, b"")),
        describe("client frame", &frame(&mut client, b"up")),
        describe("bridge frame", &frame(&mut bridge, b"down")),
    ]
    .concat();
    assert!(
        include_str!("../../../../docs/protocol.md").contains(&vectors),
        "\n{vectors}"
    );
}

#[test]
fn plain_snow_reads_the_handshake_and_the_frames_across_a_rekey() {
    let mut pair = Ends::new();
    let (client, hello) = pair.start();
    let builder = snow::Builder::new(noise::PATTERN.parse().expect("pattern"));
    let builder = builder.prologue(noise::PROLOGUE).expect("prologue");
    let builder = builder.local_private_key(&*pair.key.secret).expect("key");
    let mut bridge = builder.build_responder().expect("responder");
    let mut buffer = [0; 2000];
    let hello = unseal(hello_unsealer(&pair.key), &hello).expect("hello");
    bridge.read_message(&hello, &mut buffer).expect("authentic");
    let accepted = [&[VERSION, 0, 2, 2, 0][..], &[0; 27]].concat();
    let len = bridge.write_message(&accepted, &mut buffer).expect("reply");
    let (mut client, _) = client.finish(&buffer[..len]).expect("accepted");

    let mut bridge = bridge.into_transport_mode().expect("transport");
    for count in 0..REKEY_INTERVAL + 2 {
        if count == REKEY_INTERVAL {
            bridge.rekey_incoming();
        }
        bridge
            .read_message(&frame(&mut client, b"data"), &mut buffer)
            .expect("frame");
        assert_eq!(&buffer[16..21], b"data\0");
    }
}

#[test]
fn a_flipped_bit_anywhere_or_another_key_spoils_a_hello() {
    let mut pair = Ends::new();
    let (_, hello) = pair.start();
    for place in 0..hello.len() {
        let mut altered = hello.clone();
        altered[place] ^= 1 << (place % 8);
        assert_eq!(pair.hear(&altered).err(), Some(HandshakeError::Unauthentic));
    }
    pair.key = SecretKey::generate(&mut pair.rng);
    assert_eq!(pair.hear(&hello).err(), Some(HandshakeError::Unauthentic));
}

#[test]
fn a_rewrapped_hello_keeps_its_stamp() {
    let mut pair = Ends::new();
    let (_, hello) = pair.start();
    let message = unseal(hello_unsealer(&pair.key), &hello).expect("message");
    let rewrapped = envelope::seal(pair.key.public(), envelope::HELLO, &message, &mut pair.rng);
    let stamps = [hello, rewrapped].map(|hello| pair.hear(&hello).expect("hello").stamp);
    assert_eq!(stamps[0], stamps[1]);
}

#[test]
fn the_bridge_line_alone_cannot_forge_a_reply() {
    let mut pair = Ends::new();
    let (client, _) = pair.start();
    let forged = envelope::seal(pair.key.public(), envelope::REPLY, &[9; 200], &mut pair.rng);
    assert_eq!(
        finish(client, &forged).err(),
        Some(HandshakeError::Unauthentic)
    );
}

#[test]
fn an_unknown_version_or_profile_gets_a_refusal_that_says_so() {
    let mut pair = Ends::new();
    for (payload, refusal) in [
        (vec![2, 0, 0, 0, 0, 2, 2, 0], Refusal::Version(VERSION)),
        (vec![1, 0, 0, 0, 0, 3, 0, 0], Refusal::Profile),
        (vec![1, 0, 0, 0, 0, 1, 0, 100], Refusal::Profile),
    ] {
        let bridge = *pair.key.public();
        let started = ClientHandshake::start_with(bridge, TERMS.profile, payload, &mut pair.rng);
        let (client, hello) = started.expect("hello");
        let heard = pair.hear(&hello).expect("authentic");
        assert_eq!(heard.terms, Err(refusal));
        let reply = heard.refuse(refusal, &mut pair.rng).expect("reply");
        assert_eq!(finish(client, &reply).err(), Some(refusal.into()));
    }
}

#[test]
fn a_client_refuses_a_profile_that_it_did_not_name() {
    let mut pair = Ends::new();
    let (client, hello) = pair.start();
    let weaker = Terms {
        profile: Profile::Paced(Level::Light),
        ..TERMS
    };
    let heard = pair.hear(&hello).expect("authentic");
    let (_, reply) = heard.accept(weaker, &mut pair.rng).expect("reply");
    assert_eq!(
        finish(client, &reply).err(),
        Some(HandshakeError::OtherProfile)
    );
}

#[test]
fn arbitrary_messages_from_someone_with_the_bridge_line_are_refused() {
    let mut pair = Ends::new();
    for len in (0..100).chain([envelope::MAX_MESSAGE, envelope::MAX_MESSAGE + 1]) {
        // The zeros are a point of small order.
        let message: Vec<u8> = (0..len)
            .map(|_| pair.rng.random::<u8>() * (len % 2) as u8)
            .collect();
        let hello = envelope::seal(pair.key.public(), envelope::HELLO, &message, &mut pair.rng);
        assert!(pair.hear(&hello).is_err());
    }
}

#[test]
fn no_bit_of_a_handshake_or_a_dummy_is_biased() {
    const SAMPLES: usize = 600;
    /// The bytes that even the shortest handshake message has.
    const SHORTEST: usize = 146;
    let mut pair = Ends::new();
    let mut ones = vec![0_usize; 8 * (4 * SHORTEST + 2 * FRAME_LEN)];
    let mut lengths = std::collections::HashSet::new();
    for _ in 0..SAMPLES {
        let (mut client, mut bridge, messages) = pair.connect();
        lengths.extend(messages.iter().map(Vec::len));
        let mut sample = [frame(&mut client, b""), frame(&mut bridge, b"")].concat();
        for message in messages {
            sample.extend([&message[..SHORTEST], &message[message.len() - SHORTEST..]].concat());
        }
        for (bit, count) in ones.iter_mut().enumerate() {
            *count += usize::from(sample[bit / 8] >> (bit % 8) & 1);
        }
    }
    // Five standard deviations: of 13,760 fair bits, one passes this once in a hundred seeds.
    let bound = (5.0 * (SAMPLES as f64 / 4.0).sqrt()) as usize;
    assert!(
        ones.iter()
            .all(|count| count.abs_diff(SAMPLES / 2) <= bound)
    );
    assert!(lengths.len() > SAMPLES);
}

#[test]
fn nothing_that_holds_a_secret_can_be_printed() {
    assert_not_impl_any!(SecretKey: Debug, Display);
    assert_not_impl_any!(Session: Debug, Display);
    assert_not_impl_any!(Sealer: Debug, Display);
    assert_not_impl_any!(Opener: Debug, Display);
    assert_not_impl_any!(ClientHandshake: Debug, Display);
    assert_not_impl_any!(Hello: Debug, Display);
    assert_eq!(format!("{:?}", Ends::new().key.public()), "PublicKey(..)");
}
