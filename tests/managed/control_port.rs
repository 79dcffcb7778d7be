//! A mock of tor's control port.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread;

use ring::hmac;

pub const PASSWORD: &str = "open \"sesame\"";

#[derive(Clone)]
pub struct MockTor(Arc<Mutex<TorState>>);

pub struct TorState {
    pub methods: &'static str,
    pub cookie: [u8; 32],
    pub data_dir: PathBuf,
    pub uses_bridges: bool,
    pub bridges: Vec<String>,
    pub connections: Vec<String>,
    /// Every command so far.
    pub heard: Vec<String>,
    cookie_file: PathBuf,
}

impl MockTor {
    pub fn new(data_dir: &Path, cookie_name: &str) -> Self {
        let (cookie, cookie_file) = ([7; 32], data_dir.join(cookie_name));
        fs::write(&cookie_file, cookie).unwrap();
        Self(Arc::new(Mutex::new(TorState {
            methods: "COOKIE,SAFECOOKIE",
            cookie,
            data_dir: data_dir.into(),
            uses_bridges: true,
            bridges: Vec::new(),
            connections: Vec::new(),
            heard: Vec::new(),
            cookie_file,
        })))
    }

    pub fn state(&self) -> MutexGuard<'_, TorState> {
        self.0.lock().unwrap()
    }

    pub fn serve_socket(&self, path: &Path) {
        let (tor, listener) = (self.clone(), UnixListener::bind(path).unwrap());
        thread::spawn(move || listener.incoming().flatten().for_each(|it| tor.talk(it)));
    }

    pub fn serve_port(&self, listener: TcpListener) {
        let tor = self.clone();
        thread::spawn(move || listener.incoming().flatten().for_each(|it| tor.talk(it)));
    }

    fn talk(&self, stream: impl Read + Write) {
        let (mut stream, mut line) = (BufReader::new(stream), String::new());
        let (mut proof, mut is_in) = (None, false);
        while stream.read_line(&mut line).is_ok_and(|len| len > 0) {
            let mut tor = self.state();
            tor.heard.push(line.trim_end().into());
            let reply = match line.split_whitespace().collect::<Vec<_>>()[..] {
                ["PROTOCOLINFO", "1"] => format!(
                    "250-PROTOCOLINFO 1\n250-AUTH METHODS={} COOKIEFILE={:?}\n250 OK",
                    tor.methods, tor.cookie_file
                ),
                ["AUTHCHALLENGE", "SAFECOOKIE", nonce] => {
                    proof = Some(tor.hash("controller-to-server", nonce));
                    let (hash, ours) = (tor.hash("server-to-controller", nonce), "09".repeat(32));
                    format!("250 AUTHCHALLENGE SERVERHASH={hash} SERVERNONCE={ours}")
                }
                ["AUTHENTICATE", given]
                    if proof == Some(given.to_uppercase()) || given == hex::encode(PASSWORD) =>
                {
                    is_in = true;
                    "250 OK".into()
                }
                [verb @ ("GETCONF" | "GETINFO"), name] if is_in => tor.answer(verb, name),
                _ => "515 Authentication failed".into(),
            };
            let _ = (stream.get_mut()).write_all((reply + "\n").replace('\n', "\r\n").as_bytes());
            line.clear();
        }
    }
}

impl TorState {
    fn hash(&self, direction: &str, nonce: &str) -> String {
        let label = format!("Tor safe cookie authentication {direction} hash");
        let key = hmac::Key::new(hmac::HMAC_SHA256, label.as_bytes());
        let message = [&self.cookie[..], &hex::decode(nonce).unwrap(), &[9; 32]].concat();
        hex::encode_upper(hmac::sign(&key, &message))
    }

    fn answer(&self, verb: &str, name: &str) -> String {
        let values = match name {
            "DataDirectory" => vec![self.data_dir.display().to_string()],
            "UseBridges" => vec![u8::from(self.uses_bridges).to_string()],
            "Bridge" => self.bridges.clone(),
            "config-file" => vec![self.data_dir.join("torrc").display().to_string()],
            "orconn-status" => self.connections.clone(),
            _ => return "552 Unrecognized".into(),
        };
        match (verb, &values[..]) {
            ("GETINFO", [] | [_]) => format!("250-{name}={}\n250 OK", values.concat()),
            ("GETINFO", _) => format!("250+{name}=\n{}\n.\n250 OK", values.join("\n")),
            (_, []) => format!("250 {name}"),
            (_, [others @ .., last]) => {
                let others = others.iter().map(|value| format!("250-{name}={value}\n"));
                format!("{}250 {name}={last}", others.collect::<String>())
            }
        }
    }
}
