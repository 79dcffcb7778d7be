//! Both ends of the link in memory.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha20Rng;
use ring::digest;
use std::fmt::{Debug, Display};

use super::record::{REKEY_INTERVAL, cipher, seal_in_place};
use static_assertions::assert_not_impl_any;

use super::*;
use crate::defense::{Caps, Header, Level, MAX_PAYLOAD, MAX_RECORD, Profile, Violation};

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
            &unseal(hello_unsealer(&[*self.key.public()]), hello)?,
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

fn record(session: &mut Session, frames: usize, payload: &[u8]) -> Vec<u8> {
    let mut wire = Vec::new();
    let header = Header {
        more: frames as u16 - 1,
        ..Header::default()
    };
    session.sealer.seal(header, payload, &mut wire);
    assert_eq!(wire.len(), record_len(frames));
    wire
}

fn frame(session: &mut Session, payload: &[u8]) -> Vec<u8> {
    record(session, 1, payload)
}

/// Each payload in `wire`, which arrives in two pieces.
fn open_in_pieces(wire: &[u8], cut: usize) -> Result<Vec<Vec<u8>>, RecordError> {
    let (mut opener, mut held, mut payloads) = (looped().opener, Vec::new(), Vec::new());
    for piece in [&wire[..cut], &wire[cut..]] {
        held.extend(piece);
        while let Some((header, payload)) = opener.open(&mut held)? {
            payloads.push(payload.to_vec());
            held.drain(..record_len(header.frames()));
        }
    }
    Ok(payloads)
}

/// A session that opens what another of its kind seals.
fn looped() -> Session {
    Session::new(&[1; 32], &[1; 32])
}

fn counting(len: usize) -> Vec<u8> {
    (0..len).map(|place| (place % 251) as u8).collect()
}

#[test]
fn records_open_wherever_the_stream_is_split() {
    let shapes = [
        (1, 0),
        (1, 536),
        (2, 1),
        (2, 536),
        (2, 537),
        (3, 0),
        (3, 1608),
        (1, 9),
    ];
    let mut session = looped();
    let records = shapes.map(|(frames, len)| record(&mut session, frames, &counting(len)));
    let (wire, payloads) = (records.concat(), shapes.map(|(_, len)| counting(len)));
    for cut in 0..=wire.len() {
        assert_eq!(open_in_pieces(&wire, cut), Ok(payloads.to_vec()), "{cut}");
    }
}

#[test]
fn a_record_that_is_altered_anywhere_or_gets_the_rest_of_another_does_not_open() {
    let mut session = looped();
    let [first, second] = [(); 2].map(|()| record(&mut session, 3, &counting(600)));
    for place in 0..first.len() {
        let mut altered = first.clone();
        altered[place] ^= 1 << (place % 8);
        assert_eq!(open_in_pieces(&altered, place), Err(RecordError::Altered));
    }
    let spliced = [&first[..FRAME_LEN], &second[FRAME_LEN..]].concat();
    assert_eq!(open_in_pieces(&spliced, 0), Err(RecordError::Altered));
}

#[test]
fn an_oversized_record_is_refused_before_its_rest_is_awaited() {
    let largest = counting(MAX_RECORD * MAX_PAYLOAD);
    let wire = record(&mut looped(), MAX_RECORD, &largest);
    assert_eq!(open_in_pieces(&wire, FRAME_LEN), Ok(vec![largest]));
    for (frames, len) in [(MAX_RECORD + 1, 0), (1 << 16, 0), (2, 2 * MAX_PAYLOAD + 1)] {
        let header = Header {
            more: (frames - 1) as u16,
            ..Header::default()
        };
        let mut first = header.encode(len).to_vec();
        first.resize(FRAME_LEN, 0);
        seal_in_place(&cipher(&[1; 32]), 0, &mut first);
        assert_eq!(
            open_in_pieces(&first, 0),
            Err(Violation::MalformedHeader.into())
        );
    }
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
        describe("bridge record", &record(&mut bridge, 3, &[b'x'; 600])),
    ]
    .concat();
    assert!(
        include_str!("../../../../docs/protocol.md").contains(&vectors),
        "\n{vectors}"
    );
}

/// A client, plain `snow` as its bridge, and that one's reply with this payload.
fn answered_by_snow(payload: &[u8]) -> (ClientHandshake, snow::HandshakeState, Vec<u8>) {
    let mut pair = Ends::new();
    let (client, hello) = pair.start();
    let builder = snow::Builder::new(noise::PATTERN.parse().expect("pattern"));
    let builder = builder.prologue(noise::PROLOGUE).expect("prologue");
    let builder = builder.local_private_key(&*pair.key.secret).expect("key");
    let mut bridge = builder.build_responder().expect("responder");
    let mut buffer = [0; 2000];
    let hello = unseal(hello_unsealer(&[*pair.key.public()]), &hello).expect("hello");
    bridge.read_message(&hello, &mut buffer).expect("authentic");
    let payload = [payload, &[0; 32]].concat();
    let len = bridge.write_message(&payload, &mut buffer).expect("reply");
    (client, bridge, buffer[..len].to_vec())
}

#[test]
fn plain_snow_reads_the_handshake_and_the_records_across_a_rekey() {
    let (client, bridge, reply) = answered_by_snow(&[VERSION, 0, 2, 2, 0]);
    let (mut client, _) = client.finish(&reply).expect("accepted");

    let mut buffer = [0; 2000];
    let mut bridge = bridge.into_transport_mode().expect("transport");
    for _ in 1..REKEY_INTERVAL {
        bridge
            .read_message(&frame(&mut client, b"data"), &mut buffer)
            .expect("frame");
        assert_eq!(&buffer[16..21], b"data\0");
    }
    // The new key begins between the two messages of this record.
    let wire = record(&mut client, 3, &[7; MAX_PAYLOAD + 1]);
    let (first, rest) = wire.split_at(FRAME_LEN);
    bridge.read_message(first, &mut buffer).expect("first");
    bridge.rekey_incoming();
    assert_eq!(bridge.read_message(rest, &mut buffer), Ok(2 * MAX_PAYLOAD));
    assert_eq!(buffer[..2], [7, 0]);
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
    let message = unseal(hello_unsealer(&[*pair.key.public()]), &hello).expect("message");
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
        (vec![1, 0, 0, 0, 0, 2, 2, 0], Refusal::Version(VERSION)),
        (vec![3, 0, 0, 0, 0, 2, 2, 0], Refusal::Version(VERSION)),
        (vec![2, 0, 0, 0, 0, 3, 0, 0], Refusal::Profile),
        (vec![2, 0, 0, 0, 0, 2, 0, 0], Refusal::Profile),
        (vec![2, 0, 0, 0, 0, 2, 7, 0], Refusal::Profile),
        (vec![2, 0, 0, 0, 0, 1, 0, 100], Refusal::Profile),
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
fn a_client_tells_its_user_of_a_version_1_bridge() {
    let (client, _, reply) = answered_by_snow(&[1, 1]);
    let error = client.finish(&reply).err().expect("refused");
    assert_eq!(
        error.to_string(),
        "the bridge refused: it speaks protocol version 1 and this sad-pt speaks 2; update the older one"
    );
}

#[test]
fn every_level_crosses_the_handshake() {
    let mut pair = Ends::new();
    for profile in Level::ALL.map(Profile::Paced) {
        let terms = Terms { profile, ..TERMS };
        let started = ClientHandshake::start(*pair.key.public(), terms, NOW, &mut pair.rng);
        let heard = pair.hear(&started.expect("hello").1).expect("authentic");
        assert_eq!(heard.terms, Ok(terms));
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
