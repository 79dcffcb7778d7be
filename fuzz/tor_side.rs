//! What tor, an upstream proxy or a user says, and the lines that tor hears back.

use std::io::Write;
use std::pin::pin;
use std::sync::LazyLock;
use std::task::{Context, Poll, Waker};

use arbitrary::{Result, Unstructured};
use ring::hmac;
use sad_pt::pt::control::Line;
use sad_pt::pt::env::Variables;
use sad_pt::pt::extorport::{self, Cookie};
use sad_pt::pt::upstream::Upstream;
use sad_pt::{pt, settings};
use tokio::io::{join, sink};

use crate::input::{edited, edited_text, key};
use crate::pasted;

static KEY: LazyLock<String> = LazyLock::new(|| key().public().encode());

/// Gives the input to the parser that its first byte names.
pub fn run(input: &mut Unstructured) -> Result<()> {
    let parsers = [
        environment,
        socks,
        upstream,
        extended_orport,
        paste,
        free_text,
    ];
    input.choose(&parsers)?(input)
}

/// Streams in memory never wait.
fn at_once<T>(work: impl Future<Output = T>) -> T {
    match pin!(work).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(output) => output,
        Poll::Pending => unreachable!(),
    }
}

fn environment(input: &mut Unstructured) -> Result<()> {
    let example = "MANAGED_TRANSPORT_VER=2,1 SERVER_TRANSPORTS=a,sad STATE_LOCATION=/s \
        ORPORT=127.0.0.1:1 EXTENDED_SERVER_PORT=[::1]:2 AUTH_COOKIE_FILE=/c CLIENT_TRANSPORTS= \
        SERVER_BINDADDR=a-0.0.0.0:3,sad-[::]:4 SERVER_TRANSPORT_OPTIONS=a:b=c;sad:d=e\\;f \
        OUTBOUND_BIND_ADDRESS_V4=192.0.2.1 OUTBOUND_BIND_ADDRESS_V6=[2001:db8::1] PROXY=x";
    let text = edited_text(example, input)?;
    let pairs = text.split(' ').filter_map(|item| item.split_once('='));
    let variables = Variables::new(pairs.map(|(k, v)| (format!("TOR_PT_{k}").into(), v.into())));
    let _ = (variables.offers_our_version(), variables.environment());
    Ok(())
}

fn socks(input: &mut Unstructured) -> Result<()> {
    let rest = input.choose(&[
        "level=strong",
        "profile=paper;injection-rate=0.4;head-rate=1",
    ])?;
    let mut arguments = edited(format!("key={};max-rate=2.5 Mbit/s;{rest}", *KEY), input)?;
    arguments.truncate(255);
    let head = [5, 2, 0, 2, 1, arguments.len() as u8];
    let tail = b"\x01\0\x05\x01\0\x03\x06a.test\0\x50";
    let bytes = edited([&head[..], &arguments, tail].concat(), input)?;
    if let Ok(request) = at_once(pt::socks::accept(&mut join(&bytes[..], sink()))) {
        if let Err(error) = settings::BridgeLine::from_socks(&request.arguments) {
            assert!(!error.to_string().contains(&*KEY));
        }
        // Whatever the name, an HTTP proxy gets one request of two lines.
        let proxy: Upstream = "http://127.0.0.1:1".parse().expect("a URI");
        let mut stream = join(&[][..], Vec::new());
        let _ = at_once(proxy.tunnel(&mut stream, &request.target));
        assert_eq!(
            stream
                .writer()
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count(),
            3
        );
    }
    Ok(())
}

fn upstream(input: &mut Unstructured) -> Result<()> {
    let (uri, replies): (_, &[u8]) = *input.choose(&[
        ("socks4a://me@127.0.0.1:1", &b"\0\x5a\0\0\0\0\0\0"[..]),
        (
            "socks5://m%40:pw@[::1]:1",
            b"\x05\x02\x01\0\x05\0\0\x03\x01x\0\0",
        ),
        (
            "http://me:pw@127.0.0.1:1",
            b"HTTP/1.1 200 OK\r\nA: b\r\n\r\n",
        ),
    ])?;
    let request = edited(b"\x05\x01\0\x05\x01\0\x01\x7f\0\0\x01\0\x50", input)?;
    let request = at_once(pt::socks::accept(&mut join(&request[..], sink())));
    if let (Ok(proxy), Ok(request)) = (edited_text(uri, input)?.parse::<Upstream>(), request) {
        let replies = edited(replies, input)?;
        let _ = at_once(proxy.tunnel(&mut join(&replies[..], sink()), &request.target));
    }
    Ok(())
}

fn extended_orport(input: &mut Unstructured) -> Result<()> {
    let cookie = edited(
        [*b"! Extended ORPort Auth Cookie !\n", [1; 32]].concat(),
        input,
    )?;
    let mut file = tempfile::NamedTempFile::new().expect("a file");
    file.write_all(&cookie).expect("space");
    let Ok(cookie) = Cookie::read(file.path()) else {
        return Ok(());
    };
    let label = &b"ExtORPort authentication server-to-client hash"[..];
    let key = hmac::Key::new(hmac::HMAC_SHA256, &[1; 32]);
    let hash = hmac::sign(&key, &[label, &[2; 32], &[3; 32]].concat());
    let replies = [
        &[1, 0],
        hash.as_ref(),
        &[3; 32],
        b"\x01\x20\0\0\x02hi\x10\0\0\0",
    ];
    let replies = edited(replies.concat(), input)?;
    let client = ([192, 0, 2, 1], 5).into();
    let _ = at_once(extorport::introduce(
        &mut join(&replies[..], sink()),
        &cookie,
        [2; 32],
        client,
    ));
    Ok(())
}

fn paste(input: &mut Unstructured) -> Result<()> {
    let fingerprint = "4A".repeat(20);
    let example = format!(
        "> “Bridge sad 192.0.2.7:8443 {fingerprint}\r\n> key={} level = light”",
        *KEY
    );
    if let Ok(line) = pasted::FullLine::from_paste(&edited_text(&example, input)?) {
        let again = pasted::FullLine::from_torrc(&line.to_string());
        assert_eq!(again, Ok(line));
    }
    Ok(())
}

fn free_text(input: &mut Unstructured) -> Result<()> {
    let text = edited_text("a \"b\" \\ c", input)?;
    let log = Line::Log("error", &text).to_string();
    for line in [
        &log,
        &Line::EnvError(&text).to_string(),
        &Line::ServerMethodError(&text).to_string(),
    ] {
        assert!(line.len() < 4096 && line.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
    }
    let bare = log.replace(r"\\", "").replace("\\\"", "");
    assert!(bare.matches('"').count() == 2 && bare.ends_with('"') && !bare.contains('\\'));
    Ok(())
}
