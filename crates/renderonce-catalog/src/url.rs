//! Finding the URLs in a cell, however a shop has parted them.

fn is_separator(c: char) -> bool {
    c.is_whitespace() || matches!(c, ',' | ';' | '|' | '"' | '\'' | '[' | ']')
}

/// Whether the text begins as a web address does.
pub fn is_url(text: &str) -> bool {
    ["https://", "http://"].iter().any(|scheme| {
        text.get(..scheme.len())
            .is_some_and(|start| start.eq_ignore_ascii_case(scheme))
    })
}

/// A URL ends only where the next begins, so it may hold commas, and another URL as a parameter.
pub(crate) fn all(text: &str) -> impl Iterator<Item = &str> {
    let begins_one =
        |&at: &usize| (at == 0 || text[..at].ends_with(is_separator)) && is_url(&text[at..]);
    let mut starts = memchr::memchr2_iter(b'h', b'H', text.as_bytes())
        .filter(begins_one)
        .peekable();
    std::iter::from_fn(move || {
        let url = &text[starts.next()?..starts.peek().copied().unwrap_or(text.len())];
        url.split(['"', '\n'])
            .next()
            .map(|url| url.trim_end_matches(is_separator))
    })
}
