//! Our lines at the end of a torrc or an AppArmor file, between two comments.
//!
//! The lines above are never edited. tor's `/Name` sets aside every earlier value of an option,
//! also those of included files and of the defaults.

const BEGIN: &str = "# Added by `sad-pt setup`; `sad-pt setup --undo` takes it out.";
const END: &str = "# End of what `sad-pt setup` added.";
/// The options that we write. Another line between the comments is the user's.
const OPTIONS: [&str; 5] = [
    "UseBridges",
    "Bridge",
    "ClientTransportPlugin",
    "ServerTransportPlugin",
    "ServerTransportListenAddr",
];

pub fn append(text: &[u8], lines: &[String]) -> Vec<u8> {
    let block = format!("\n{BEGIN}\n{}\n{END}\n", lines.join("\n"));
    [text, block.as_bytes()].concat()
}

/// The exact inverse of [`append`], which keeps what was added since. `None` with no whole block.
pub fn remove(text: &[u8]) -> Option<Vec<u8>> {
    let lines: Vec<&[u8]> = text.split_inclusive(|&byte| byte == b'\n').collect();
    let is = |marker: &'static str| move |line: &&[u8]| line.trim_ascii() == marker.as_bytes();
    let begin = lines.iter().rposition(is(BEGIN))?;
    let end = begin + lines[begin..].iter().position(is(END))?;
    let inside = lines[begin + 1..end].iter().filter(|line| !is_ours(line));
    let below: Vec<u8> = (inside.chain(&lines[end + 1..]).copied().flatten().copied()).collect();
    let above = lines[..begin].concat();
    let shorter = (above.strip_suffix(b"\r\n").or(above.strip_suffix(b"\n")))
        .filter(|rest| below.is_empty() || rest.is_empty() || rest.ends_with(b"\n"));
    Some([shorter.unwrap_or(&above), &below].concat())
}

fn is_ours(line: &[u8]) -> bool {
    let line = String::from_utf8_lossy(line.trim_ascii());
    let name = line.split(' ').next().unwrap_or_default();
    OPTIONS.contains(&name.trim_start_matches(['+', '/'])) || line.ends_with("/sad-pt mrix,")
}

/// `name value`, in quotes if tor would otherwise take a part of it for a comment or a new line.
pub fn option(name: &str, value: &str) -> String {
    let is_special = |c: char| c == '#' || c == '"' || c.is_ascii_control();
    if !value.contains(is_special) && !value.ends_with('\\') {
        return format!("{name} {value}");
    }
    let escape = |c: char| match c {
        '"' | '\\' => format!("\\{c}"),
        _ if c.is_ascii_control() => format!("\\{:03o}", u32::from(c)),
        _ => c.into(),
    };
    format!(
        "{name} \"{}\"",
        value.chars().map(escape).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removing_gives_back_the_same_bytes_and_keeps_later_lines() {
        let lines = ["/Bridge".into(), "+ClientTransportPlugin sad exec x".into()];
        for text in [&b""[..], b"A 1", b"A 1\n", b"A 1\r\n", b"# \xff\n\n"] {
            assert_eq!(remove(text), None);
            assert_eq!(remove(&append(text, &lines)).unwrap(), text);
        }
        let edited = String::from_utf8(append(b"A 1", &lines)).unwrap() + "C 3\n";
        let edited = edited.replace("/Bridge\n", "/Bridge\nB 2\n");
        assert_eq!(remove(edited.as_bytes()).unwrap(), b"A 1\nB 2\nC 3\n");
        assert_eq!(remove(edited.replace(END, "").as_bytes()), None);
    }

    #[test]
    fn a_value_stays_one_value() {
        assert_eq!(option("A", r"x exec a\b"), r"A x exec a\b");
        assert_eq!(option("A", "#\"\nB 1\\"), r##"A "#\"\012B 1\\""##);
    }
}
