//! A whole bridge line: strictly as tor reads it, or as people paste it.

use std::error::Error;
use std::fmt;
use std::io::{self, Read};
use std::net::SocketAddr;

use crate::pt::TRANSPORT;
use crate::settings::{BridgeLine, BridgeLineError};

const FINGERPRINT_LEN: usize = 40;
const MAX_PASTE: usize = 4096;
const QUOTES: &str = "\"'`“”‘’„‚«»‹›「」";
/// Those of `torrc.example` and `sad_bridgeline.txt`.
const PLACEHOLDERS: [&str; 4] = ["<ADDRESS>", "<PORT>", "<FINGERPRINT>", "<KEY>"];

/// The bridge line of a command.
#[derive(clap::Args)]
pub(super) struct LineArgs {
    /// A bridge line, in quotes or not; - reads it from standard input
    #[arg(value_name = "BRIDGE LINE")]
    words: Vec<String>,
}

impl LineArgs {
    pub fn read(&self) -> Result<Option<FullLine>, Box<dyn Error>> {
        let mut text = self.words.join(" ");
        if self.words.is_empty() {
            return Ok(None);
        } else if text == "-" {
            text = io::read_to_string(io::stdin().take(MAX_PASTE as u64 + 1))?;
        }
        Ok(Some(
            FullLine::from_paste(&text).map_err(|error| format!("bad bridge line: {error}"))?,
        ))
    }
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct FullLine {
    pub address: SocketAddr,
    pub fingerprint: Option<String>,
    pub arguments: BridgeLine,
    words: Vec<String>,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum LineError {
    #[error("it is empty")]
    Empty,
    #[error("it does not start with `{TRANSPORT}`, so tor would not use sad-pt for it")]
    OtherKind,
    #[error(
        "the address must be numeric and have a port, as in 192.0.2.7:8443 or [2001:db8::7]:8443"
    )]
    Address,
    #[error(
        "the fingerprint must be {FINGERPRINT_LEN} hexadecimal digits; copy the whole line again"
    )]
    Fingerprint,
    #[error("it is over {MAX_PASTE} bytes long; give one bridge line alone")]
    TooLong,
    #[error("it holds several bridges; give one at a time")]
    Several,
    #[error("{0} is not filled in; `sad-pt bridge-line` on the bridge prints the whole line")]
    Placeholder(&'static str),
    #[error("it holds the character U+{0:04X}, which no bridge line has; copy the line alone")]
    Character(u32),
    #[error(transparent)]
    Arguments(#[from] BridgeLineError),
}

impl FullLine {
    /// Reads what follows `Bridge` in a torrc.
    pub fn from_torrc(text: &str) -> Result<Self, LineError> {
        let mut words = text.split_ascii_whitespace().peekable();
        words.peek().ok_or(LineError::Empty)?;
        words.next_if_eq(&TRANSPORT).ok_or(LineError::OtherKind)?;
        let address = words
            .next()
            .and_then(|word| word.parse::<SocketAddr>().ok());
        let address = address
            .filter(|address| address.port() != 0)
            .ok_or(LineError::Address)?;
        let digits = words
            .next_if(|word| !word.contains('='))
            .unwrap_or_default();
        let whole =
            digits.len() == FINGERPRINT_LEN && digits.chars().all(|c| c.is_ascii_hexdigit());
        if !whole && !digits.is_empty() {
            return Err(LineError::Fingerprint);
        }
        let words: Vec<String> = words.map(str::to_owned).collect();
        let escaped: Vec<String> = words
            .iter()
            .map(|word| word.replace('\\', r"\\").replace(';', r"\;"))
            .collect();
        let arguments = BridgeLine::from_socks(&escaped.join(";"))?;
        Ok(Self {
            address,
            fingerprint: whole.then(|| digits.to_owned()),
            arguments,
            words,
        })
    }

    /// Undoes what mail, chat and terminals do to a line. The key's checksum vouches for the result.
    pub fn from_paste(text: &str) -> Result<Self, LineError> {
        if text.len() > MAX_PASTE {
            return Err(LineError::TooLong);
        }
        let text = text.replace(|c| QUOTES.contains(c) || is_invisible(c), "");
        let lines = without_comments(&text);
        let text = lines.join(" ");
        if let Some(name) = PLACEHOLDERS.into_iter().find(|name| text.contains(name)) {
            return Err(LineError::Placeholder(name));
        }
        if let Some(foreign) = (text.chars()).find(|c| !c.is_ascii_graphic() && !c.is_whitespace())
        {
            return Err(LineError::Character(foreign.into()));
        }
        // Whoever fills in a placeholder may leave its brackets.
        let joined = |joint| lines.join(joint).replace(['<', '>'], "");
        if joined(" ")
            .split_whitespace()
            .filter(|word| word.parse::<SocketAddr>().is_ok())
            .count()
            > 1
        {
            return Err(LineError::Several);
        }
        // A line break stands in place of a space, or it cuts a word.
        let read = |joint| Self::from_torrc(&tidy(&joined(joint)));
        read(" ").or_else(|error| read("").or(Err(error)))
    }
}

/// Marks of direction, joiners, soft hyphens and the like, which take no room on a screen.
fn is_invisible(c: char) -> bool {
    matches!(c,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}'
        | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// Each line, less a reply's marks before it and a comment or a backslash after it.
fn without_comments(text: &str) -> Vec<&str> {
    // A shell's `$(cat sad_bridgeline.txt)` joins the line to the comment above it.
    let start = match text.trim().contains(['\n', '\r']) || !text.trim_start().starts_with('#') {
        true => None,
        false => text.find(&format!("Bridge {TRANSPORT} ")),
    };
    let is_mark = |c: char| matches!(c, '>' | '|') || c.is_whitespace();
    let lines = text[start.unwrap_or(0)..].split(['\n', '\r']).map(|line| {
        let line = line.split('#').next().unwrap_or_default();
        // An indent with no mark may be the space between two words.
        let bare = match line.trim_start().starts_with(['>', '|']) {
            true => line.trim_start_matches(is_mark),
            false => line,
        };
        bare.trim_end().strip_suffix('\\').unwrap_or(bare)
    });
    lines.collect()
}

/// Single spaces, no leading `Bridge`, and the fingerprint and each argument in one word.
fn tidy(text: &str) -> String {
    let spaced = text
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
        .replace(" =", "=")
        .replace("= ", "=");
    let mut tidy = String::new();
    let words = spaced
        .split(' ')
        .skip_while(|word| word.eq_ignore_ascii_case("Bridge"));
    for (index, word) in words.enumerate() {
        // The transport, the address and the fingerprint come first.
        if word.contains('=') || index < 3 && !tidy.contains('=') {
            tidy.push(' ');
        }
        tidy.push_str(word);
    }
    tidy
}

/// The line without the word `Bridge`.
impl fmt::Display for FullLine {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{TRANSPORT} {}", self.address)?;
        self.fingerprint
            .iter()
            .chain(&self.words)
            .try_for_each(|word| write!(formatter, " {word}"))
    }
}

#[cfg(test)]
pub(super) mod tests {
    use rand::SeedableRng;

    use super::*;
    use sad_proto::link::SecretKey;

    pub fn clean_line() -> String {
        let key = SecretKey::generate(&mut rand_chacha::ChaCha20Rng::seed_from_u64(1))
            .public()
            .encode();
        format!(
            "sad 192.0.2.7:8443 {} key={key} level=strong",
            "4A".repeat(20)
        )
    }

    #[test]
    fn a_pasted_line_equals_the_clean_one() {
        let clean = clean_line();
        let mut pastes = vec![
            format!("Bridge {clean}\r\n"),
            format!("\u{feff}  bridge\t{clean}  "),
            format!("\"Bridge {clean}\""),
            format!("Bridge “{clean}”"),
            format!("```\n{clean}\n```"),
            format!("> {}", clean.replace(' ', "\r\n> ")),
            clean.replace(' ', " \\\n  "),
            clean.replace(' ', "\u{a0}"),
            clean.replace('=', " = "),
            clean.replace("4A4A", "4A4A "),
            format!("> > Bridge {clean}"),
            format!(" >> | {}", clean.replace(' ', "\n >> | ")),
            format!("> > {}\n> > {}", &clean[..9], &clean[9..]),
            format!("«{clean}»"),
            format!(
                "\u{200e}{}\u{202c}",
                clean.replace(':', "\u{2066}:\u{200f}")
            ),
            format!("Bridge {clean} # Ada’s bridge"),
            format!("# <ADDRESS> is 192.0.2.7:8443\r\n#Bridge {clean}\r\n\r\nBridge {clean}\r\n"),
            format!("# <ADDRESS> is this bridge's address. Bridge {clean}"),
            clean.replace("192.0.2.7", "<192.0.2.7>"),
        ];
        pastes
            .extend((0..clean.len()).map(|cut| format!("{}\r\n{}", &clean[..cut], &clean[cut..])));
        for width in [20, 40, 72, 80] {
            pastes.push(
                String::from_utf8(
                    clean
                        .as_bytes()
                        .chunks(width)
                        .collect::<Vec<_>>()
                        .join(&b'\n'),
                )
                .unwrap(),
            );
        }
        for paste in pastes {
            assert_eq!(
                FullLine::from_paste(&paste)
                    .map(|line| line.to_string())
                    .as_ref(),
                Ok(&clean),
                "{paste:?}"
            );
        }
    }

    #[test]
    fn a_damaged_line_gets_its_cause() {
        let clean = clean_line();
        let key = clean.find("key=").unwrap() + 4;
        let wrong = if &clean[key..=key] == "A" { "B" } else { "A" };
        for (paste, cause) in [
            ("Bridge \r\n".into(), "empty"),
            (clean.replacen("sad", "obfs4", 1), "does not start with"),
            (clean.replace(":8443", ""), "have a port"),
            (clean.replace("192.0.2.7", "bridge.test"), "numeric"),
            (
                clean.replace("192.0.2.7", "<ADDRESS>"),
                "<ADDRESS> is not filled in",
            ),
            (clean.replace(':', "："), "U+FF1A"),
            (format!("{clean}\u{1b}[0m"), "U+001B"),
            (clean.replacen("4A", "4", 1), "40 hexadecimal"),
            (clean[..key + 30].to_owned(), "cut short"),
            (
                format!("{}{wrong}{}", &clean[..key], &clean[key + 1..]),
                "checksum",
            ),
            (clean.replace("level", "levle"), "'levle'"),
            (clean.replace(" level", ";level"), "bad key"),
            (format!("{clean}\n{clean}"), "several"),
            (clean.repeat(50), "4096"),
        ] {
            let message = FullLine::from_paste(&paste).unwrap_err().to_string();
            assert!(message.contains(cause), "{paste}: {message}");
        }
    }
}
