//! The syntax of the control protocol's replies.

use std::io::{self, BufRead, Read};
use std::time::Instant;

use super::ControlError;
use super::endpoint::PATIENCE;

const MAX_REPLY: u64 = 1 << 20;

/// The lines of a successful reply, without their codes. A line's block of data joins it.
pub fn read(stream: &mut impl BufRead) -> Result<Vec<String>, ControlError> {
    let (mut stream, start) = (stream.take(MAX_REPLY), Instant::now());
    let mut next_line = || {
        let mut line = Vec::new();
        stream.read_until(b'\n', &mut line).map_err(name_silence)?;
        match line.strip_suffix(b"\r\n") {
            Some(line) if start.elapsed() < 2 * PATIENCE => {
                Ok(String::from_utf8_lossy(line).into_owned())
            }
            _ => Err(ControlError::Malformed),
        }
    };
    let mut lines = Vec::new();
    loop {
        let line = next_line()?;
        let (head, text) = line.split_at_checked(4).ok_or(ControlError::Malformed)?;
        let mut text = text.to_owned();
        match head {
            "250 " | "250-" => {}
            "250+" => loop {
                match next_line()?.as_str() {
                    "." => break,
                    data => text.extend(["\n", data.strip_prefix('.').unwrap_or(data)]),
                }
            },
            _ if head.starts_with(['4', '5']) => return Err(ControlError::Refused(line)),
            _ => return Err(ControlError::Malformed),
        }
        lines.push(text);
        if head == "250 " {
            return Ok(lines);
        }
    }
}

/// Unix reports a timeout as "try again".
fn name_silence(error: io::Error) -> io::Error {
    match error.kind() {
        io::ErrorKind::WouldBlock => io::ErrorKind::TimedOut.into(),
        _ => error,
    }
}

/// The value of `name=` among a line's words.
pub fn field(line: &str, name: &str) -> Option<String> {
    let (_, rest) = line.split_once(&format!(" {name}="))?;
    match rest.starts_with('"') {
        true => Some(unquote(rest)),
        false => rest.split(' ').next().map(str::to_owned),
    }
}

/// Undoes tor's quotes and C escapes, if the text starts with a quote.
pub fn unquote(text: &str) -> String {
    let Some(quoted) = text.strip_prefix('"') else {
        return text.to_owned();
    };
    let (mut rest, mut plain) = (quoted.bytes(), Vec::new());
    while let Some(byte) = rest.next().filter(|&byte| byte != b'"') {
        plain.push(match (byte == b'\\').then(|| rest.next()).flatten() {
            None => byte,
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(first @ b'0'..=b'3') => {
                (rest.by_ref().take(2)).fold(first & 7, |value, digit| value << 3 | digit & 7)
            }
            Some(escaped) => escaped,
        });
    }
    String::from_utf8_lossy(&plain).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn replies_of_each_form_are_read_and_others_refused() {
        let reply = |text: &str| read(&mut text.as_bytes()).map_err(|error| error.to_string());
        assert_eq!(
            reply("250-a=1\r\n250+b=\r\nx\r\n..y\r\n.\r\n250 OK\r\n").expect("a reply"),
            ["a=1", "b=\nx\n.y", "OK"]
        );
        assert_eq!(reply("515 No\r\n"), Err("tor answered `515 No`".into()));
        for text in ["", "250-a\r\n", "250+a\r\n", "HTTP/1.0 501\r\n", "25é\r\n"] {
            assert!(reply(text).is_err(), "{text}");
        }
        assert!(read(&mut io::BufReader::new(io::repeat(b'2'))).is_err());
    }

    #[test]
    fn a_quoted_path_is_unescaped() {
        let line = r#"AUTH METHODS=COOKIE,SAFECOOKIE COOKIEFILE="C:\\J\303\274rgen \"B\"\\c" X=1"#;
        assert_eq!(field(line, "METHODS").as_deref(), Some("COOKIE,SAFECOOKIE"));
        assert_eq!(
            field(line, "COOKIEFILE").as_deref(),
            Some(r#"C:\Jürgen "B"\c"#)
        );
    }
}
