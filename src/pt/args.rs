//! The two escaped `key=value` lists that tor passes to a transport.

/// Keys and values in the order given.
pub type Pairs = Vec<(String, String)>;

/// A list that breaks the syntax. It never quotes the list, which may hold a key.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// The last backslash escapes nothing.
    #[error("the text ends in a backslash")]
    TrailingBackslash,
    /// An item has no `=`.
    #[error("an item has no '='")]
    NoEquals,
    /// An item starts with `=`.
    #[error("an item has no name before its '='")]
    EmptyKey,
    /// A server option has no `transport:` prefix.
    #[error("an item does not name its transport")]
    NoTransport,
}

/// Parses a bridge line's arguments, `k=v;k=v`, as they arrive over SOCKS.
pub fn client_arguments(text: &str) -> Result<Pairs, SyntaxError> {
    items(text).map(pair).collect()
}

/// Parses `name:k=v;name:k=v` and keeps the options of `transport`.
pub fn server_options(text: &str, transport: &str) -> Result<Pairs, SyntaxError> {
    let mut options = Pairs::new();
    for item in items(text) {
        let (name, option) = split_unescaped(item, ':').ok_or(SyntaxError::NoTransport)?;
        let option = pair(option)?;
        if unescape(name)? == transport {
            options.push(option);
        }
    }
    Ok(options)
}

fn items(text: &str) -> impl Iterator<Item = &str> {
    let mut rest = (!text.is_empty()).then_some(text);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let Some((item, tail)) = split_unescaped(text, ';') else {
            return Some(text);
        };
        rest = Some(tail);
        Some(item)
    })
}

fn pair(item: &str) -> Result<(String, String), SyntaxError> {
    match split_unescaped(item, '=').ok_or(SyntaxError::NoEquals)? {
        ("", _) => Err(SyntaxError::EmptyKey),
        (key, value) => Ok((unescape(key)?, unescape(value)?)),
    }
}

fn split_unescaped(text: &str, separator: char) -> Option<(&str, &str)> {
    let mut escaped = false;
    text.split_once(|c| {
        let found = !escaped && c == separator;
        escaped = !escaped && c == '\\';
        found
    })
}

fn unescape(text: &str) -> Result<String, SyntaxError> {
    let mut plain = String::with_capacity(text.len());
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        plain.push(match c {
            '\\' => chars.next().ok_or(SyntaxError::TrailingBackslash)?,
            _ => c,
        });
    }
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(list: &[(&str, &str)]) -> Result<Pairs, SyntaxError> {
        Ok(list.iter().map(|&(k, v)| (k.into(), v.into())).collect())
    }

    #[test]
    fn arguments_are_unescaped_and_split_at_the_first_equals() {
        assert_eq!(client_arguments(""), pairs(&[]));
        assert_eq!(
            client_arguments(r"a=b==;c\=d=e\;f\\;g="),
            pairs(&[("a", "b=="), ("c=d", r"e;f\"), ("g", "")])
        );
    }

    #[test]
    fn broken_arguments_are_refused() {
        assert_eq!(client_arguments("a"), Err(SyntaxError::NoEquals));
        assert_eq!(client_arguments("a=b;"), Err(SyntaxError::NoEquals));
        assert_eq!(client_arguments("=b"), Err(SyntaxError::EmptyKey));
        assert_eq!(
            client_arguments(r"a=\"),
            Err(SyntaxError::TrailingBackslash)
        );
    }

    #[test]
    fn only_our_server_options_are_kept() {
        assert_eq!(
            server_options(r"obfs4:iat-mode=1;sad:config=C\:\\a\;b=c", "sad"),
            pairs(&[("config", r"C:\a;b=c")])
        );
        assert_eq!(server_options("k=v", "sad"), Err(SyntaxError::NoTransport));
    }
}
