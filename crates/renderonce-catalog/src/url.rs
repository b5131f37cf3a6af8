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

/// Whether the comma between these two stands within a URL, as in `https://cdn.example/w_3,h_3/a.jpg`.
pub(crate) fn goes_on(before: &str, after: &str) -> bool {
    const LONGEST: usize = 2048;
    let ends_a_part = |text: &str| text.starts_with(char::is_whitespace) || is_url(text);
    if !is_url(before) || before.len() > LONGEST || after.is_empty() || ends_a_part(after) {
        return false;
    }
    let is_extension = |end: &str| {
        (3..=4).contains(&end.len()) && end.bytes().all(|byte| byte.is_ascii_alphanumeric())
    };
    let after = after[..after.floor_char_boundary(LONGEST)].split(',');
    let mut rest = after.take_while(|part| !ends_a_part(part));
    !before
        .rsplit_once('.')
        .is_some_and(|(_, end)| is_extension(end))
        && (before.contains('?') || rest.any(|part| part.contains(['/', '.', '='])))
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

/// The URLs in a cell, without what a tool has put around them or with what it has left off:
/// `a.jpg (https://…)`, `<img src='https://…'>`, JSON, or `//cdn.example/a.jpg`.
pub(crate) fn unwrapped(text: &str) -> impl Iterator<Item = String> {
    let mut text = text.replace("\\/", "/").replace("\\,", ",");
    if text.contains('<') {
        text = text.replace("&amp;", "&");
    }
    let mut from = 0;
    std::iter::from_fn(move || {
        let begins_one = |&at: &usize| {
            (at == from || text[..at].ends_with(|c| is_separator(c) || OPENERS.contains(c)))
                && scheme_for(&text[at..]).is_some()
        };
        let mut places = text[from..].char_indices().map(|(at, _)| from + at);
        let start = places.find(begins_one)?;
        let url = cut(&text[start..], text[..start].chars().next_back());
        from = start + url.len().max(1);
        Some(completed(url))
    })
}

const OPENERS: &str = "(<{=";
const PICTURE_ENDINGS: [&str; 6] = [".jpg", ".jpeg", ".png", ".webp", ".avif", ".gif"];
const WIX_FILES: &str = "https://static.wixstatic.com/media/";
const WIX_SCHEME: &str = "wix:image://v1/";
/// No host or file has a longer name.
const NAME_BYTES_MAX: usize = 255;

/// Whether a picture's extension is anywhere in it.
pub fn names_a_picture(url: &str) -> bool {
    let url = url.to_lowercase();
    PICTURE_ENDINGS.iter().any(|ending| url.contains(ending))
}

/// What is missing before the URL that `text` begins with. `None` if it begins with none.
fn scheme_for(text: &str) -> Option<&'static str> {
    if is_url(text) || text.starts_with(WIX_SCHEME) {
        return Some("");
    }
    let rest = text.strip_prefix("//").unwrap_or(text);
    let is_in_name = |byte: &u8| byte.is_ascii_alphanumeric() || b".-_~".contains(byte);
    let length = rest
        .bytes()
        .take(NAME_BYTES_MAX)
        .take_while(is_in_name)
        .count();
    let (name, has_path) = (&rest[..length], rest[length..].starts_with('/'));
    let domain = name
        .rsplit_once('.')
        .filter(|(host, _)| !host.is_empty())?
        .1;
    // `photos.old/a.jpg` is more likely a folder.
    let is_common = (domain.len() == 2 && domain.bytes().all(|byte| byte.is_ascii_lowercase()))
        || ["com", "net", "org", "shop", "store"].contains(&domain);
    match has_path {
        true if rest.len() < text.len() => Some("https:"),
        true => (is_common || name.starts_with("www.")).then_some("https://"),
        false => name.contains("~mv2").then_some(WIX_FILES),
    }
}

/// The URL that `text` begins with. `before` is the character that came before it.
fn cut(text: &str, before: Option<char>) -> &str {
    let mut depth = 0;
    let is_end = |&(at, c): &(usize, char)| match c {
        '"' | '\n' | '<' | '>' | '|' => true,
        '(' => {
            depth += 1;
            false
        }
        ')' => {
            depth -= 1;
            depth < 0 && before == Some('(')
        }
        '\'' if before == Some('\'') => true,
        ' ' | ',' | ';' => {
            let has_ended = |ending: &&str| {
                let end = text.get(at.saturating_sub(ending.len())..at);
                end.is_some_and(|end| end.eq_ignore_ascii_case(ending))
            };
            // A URL may hold spaces and commas, so only these end it.
            PICTURE_ENDINGS.iter().any(has_ended)
                || text[at..].starts_with(" !")
                || scheme_for(&text[at + 1..]).is_some()
        }
        _ => false,
    };
    let end = text
        .char_indices()
        .find(is_end)
        .map_or(text.len(), |(at, _)| at);
    text[..end].trim_end_matches(is_separator)
}

fn completed(url: &str) -> String {
    match url.strip_prefix(WIX_SCHEME) {
        Some(rest) => format!(
            "{WIX_FILES}{}",
            rest.split(['/', '#']).next().unwrap_or(rest)
        ),
        None => format!("{}{url}", scheme_for(url).unwrap_or_default()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_url_is_found_however_it_is_wrapped_or_shortened() {
        for (cell, expected) in [
            (
                "a b.jpg (https://s.test/1),c.jpg(https://s.test/(2))",
                "https://s.test/1 https://s.test/(2)",
            ),
            (
                "![mug](https://s.test/1) <https://s.test/2>",
                "https://s.test/1 https://s.test/2",
            ),
            (
                "<img alt='a' src='//s.test/1?a=1&amp;b=2'>",
                "https://s.test/1?a=1&b=2",
            ),
            (r#"[{"src":"https:\/\/s.test\/1"}]"#, "https://s.test/1"),
            (
                "[{'src': 'https://s.test/1', 'alt': 'a'}]",
                "https://s.test/1",
            ),
            ("=IMAGE(\"https://s.test/1\")", "https://s.test/1"),
            (
                "https://s.test/1 ! alt : a | https://s.test/2.jpg (back)",
                "https://s.test/1 https://s.test/2.jpg",
            ),
            (
                "https://s.test/w_1,h_1/a b.jpg, https://s.test/2",
                "https://s.test/w_1,h_1/a b.jpg https://s.test/2",
            ),
            (
                "https://s.test/?url=https://t.test/1",
                "https://s.test/?url=https://t.test/1",
            ),
            (
                "www.s.test/1.jpg;cdn.example.com/2",
                "https://www.s.test/1.jpg https://cdn.example.com/2",
            ),
            (
                "1a_2b~mv2.jpg;wix:image://v1/3c~mv2.png/a.png#w=1",
                "https://static.wixstatic.com/media/1a_2b~mv2.jpg https://static.wixstatic.com/media/3c~mv2.png",
            ),
            ("no_selection photos.old/é.jpg /m/a.jpg ./a.jpg", ""),
        ] {
            let found: Vec<String> = super::unwrapped(cell).collect();
            assert_eq!(found.join(" "), expected, "{cell}");
        }
    }
}
