//! Hellos, replies and records from strangers and from peers with the keys.

use std::sync::LazyLock;

use arbitrary::{Result, Unstructured};
use rand::Rng;
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use sad_proto::defense::{Caps, Header, MAX_PAYLOAD, MAX_RECORD, Profile};
use sad_proto::link::{
    ClientHandshake, FRAME_LEN, Hello, Minute, SecretKey, Session, Terms, Unsealer, VERSION,
    hello_unsealer, record_len,
};
use snow::params::DHChoice;
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::{Builder, HandshakeState};

use crate::input::{edited, key, rng};

const NOW: u32 = 30_000_000;

static KEY: LazyLock<SecretKey> = LazyLock::new(key);
static SECRET: LazyLock<[u8; 32]> = LazyLock::new(|| {
    let mut secret = [0; 32];
    rng().fill(&mut secret);
    secret
});
static PUBLIC: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut pair = DefaultResolver
        .resolve_dh(&DHChoice::Curve25519)
        .expect("X25519");
    pair.set(&*SECRET);
    pair.pubkey().into()
});

/// Gives the input to the parser that its first byte names.
pub fn run(input: &mut Unstructured) -> Result<()> {
    let parsers = [envelope, hello, reply];
    input.choose(&parsers)?(input)
}

/// The peer is plain `snow`, which says whatever it is told to.
fn noise<'a>() -> Builder<'a> {
    let builder = Builder::new("Noise_NK_25519_AESGCM_SHA256".parse().expect("a pattern"));
    let builder = builder.prologue(b"sad-pt").expect("a prologue");
    builder.fixed_ephemeral_key_for_testing_only(&[9; 32])
}

fn say(peer: &mut HandshakeState, start: &[u8], input: &mut Unstructured) -> Result<Vec<u8>> {
    let payload = edited([start, &[2, 2, 0, 0, 0, 3, 232], &[0; 24]].concat(), input)?;
    let mut message = vec![0; payload.len() + 48];
    peer.write_message(&payload, &mut message).expect("room");
    edited(message, input)
}

fn unseal(mut unsealer: Unsealer, mut wire: &[u8]) -> Option<Vec<u8>> {
    loop {
        assert!(unsealer.wanted().len() <= 4096 + 16);
        std::io::Read::read_exact(&mut wire, unsealer.wanted()).ok()?;
        if let Some(message) = unsealer.advance().ok()? {
            return Some(message.into());
        }
    }
}

/// From someone with the bridge line, who can announce any length.
fn envelope(input: &mut Unstructured) -> Result<()> {
    let salt = [0; 32];
    let key = hmac::Key::new(hmac::HMAC_SHA256, &PUBLIC);
    let key = hmac::sign(&key, &[&b"sad-pt hello"[..], &salt].concat());
    let key = LessSafeKey::new(UnboundKey::new(&AES_256_GCM, key.as_ref()).expect("a key"));
    let seal = |count: u8, mut bytes: Vec<u8>| {
        let nonce = Nonce::assume_unique_for_key([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, count]);
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes)
            .expect("room");
        bytes
    };
    let message = edited([0; 80], input)?;
    let length = (message.len() as u16).wrapping_add(input.arbitrary()?);
    let wire = [
        salt.into(),
        seal(0, length.to_be_bytes().into()),
        seal(1, message.clone()),
    ];
    if let Some(opened) = unseal(
        hello_unsealer(&[*KEY.public()]),
        &edited(wire.concat(), input)?,
    ) {
        assert_eq!(opened, message);
    }
    Ok(())
}

fn hello(input: &mut Unstructured) -> Result<()> {
    let client = noise()
        .remote_public_key(&PUBLIC)
        .and_then(Builder::build_initiator);
    let mut client = client.expect("a client");
    let message = say(&mut client, &[VERSION, 0, 0, 0, 0], input)?;
    let Ok(hello) = Hello::read(&KEY, &message, &mut rng()) else {
        return Ok(());
    };
    let terms = match hello.terms {
        Ok(terms) => terms,
        Err(refusal) => {
            hello.refuse(refusal, &mut rng()).expect("a refusal");
            return Ok(());
        }
    };
    let (session, reply) = hello.accept(terms, &mut rng()).expect("a reply");
    let (ours, _) = start();
    let reply = unseal(ours.reply_unsealer(), &reply).expect("an envelope");
    client
        .read_message(&reply, &mut [0; 2048])
        .expect("authentic");
    records(client, session, input)
}

fn start() -> (ClientHandshake, Vec<u8>) {
    let terms = Terms {
        profile: Profile::default(),
        caps: Caps::default(),
    };
    ClientHandshake::start(*KEY.public(), terms, Minute(NOW), &mut rng()).expect("a hello")
}

fn reply(input: &mut Unstructured) -> Result<()> {
    let (client, hello) = start();
    let bridge = noise()
        .local_private_key(&*SECRET)
        .and_then(Builder::build_responder);
    let mut bridge = bridge.expect("a bridge");
    let hello = unseal(hello_unsealer(&[*KEY.public()]), &hello).expect("an envelope");
    bridge
        .read_message(&hello, &mut [0; 2048])
        .expect("authentic");
    match client.finish(&say(&mut bridge, &[VERSION, 0], input)?) {
        Ok((session, _)) => records(bridge, session, input),
        Err(_) => Ok(()),
    }
}

fn records(peer: HandshakeState, mut session: Session, input: &mut Unstructured) -> Result<()> {
    let mut peer = peer.into_transport_mode().expect("a finished handshake");
    while !input.is_empty() {
        let frames = input.int_in_range(1..=MAX_RECORD + 1)?;
        let header = Header {
            more: frames as u16 - 1,
            ..Header::default()
        };
        let mut plain = edited(
            header.encode(input.int_in_range(0..=frames * MAX_PAYLOAD)?),
            input,
        )?;
        plain.extend((0..251).cycle().take(16 + frames * MAX_PAYLOAD));
        plain.truncate(16 + frames * MAX_PAYLOAD);
        let mut wire = vec![0; record_len(frames)];
        let (first, rest) = plain.split_at(FRAME_LEN - 16);
        peer.write_message(first, &mut wire).expect("room");
        if frames > 1 {
            peer.write_message(rest, &mut wire[FRAME_LEN..])
                .expect("room");
        }
        let (flip, place): (u8, _) = (input.arbitrary()?, input.choose_index(wire.len())?);
        wire[place] ^= flip;

        let cut = input.choose_index(wire.len())?;
        if session.opener.open(&mut wire[..cut]) != Ok(None) {
            // Only a first message can be judged so soon.
            assert!(cut >= FRAME_LEN);
            break;
        }
        let Ok(Some((header, payload))) = session.opener.open(&mut wire) else {
            break;
        };
        assert!(flip == 0 || place >= record_len(header.frames()));
        assert!(plain.starts_with(&[&header.encode(payload.len())[..], payload].concat()));
        if header.frames() != frames {
            break;
        }
    }
    Ok(())
}
