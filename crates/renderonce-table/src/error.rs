//! Why a whole catalog was refused, and the wording that every message shares.

use std::fmt;

/// Why a catalog or its templates cannot be used at all.
///
/// A fault in one row is not an error but an invalid row.
#[derive(Clone, Debug)]
pub struct Error {
    message: String,
    hint: Option<String>,
    setting: Option<String>,
    is_changed: bool,
}

impl Error {
    /// An error with no hint.
    pub fn new(message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            hint: None,
            setting: None,
            is_changed: false,
        }
    }

    /// An error on one line of a file.
    pub fn at(file: &str, line: u64, message: impl fmt::Display) -> Self {
        Self::new(format!("{file}, line {line}: {message}"))
    }

    /// Sets [`hint`](Self::hint).
    pub fn with_hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets [`setting`](Self::setting).
    pub fn with_setting(mut self, setting: impl Into<String>) -> Self {
        self.setting = Some(setting.into());
        self
    }

    pub fn changed(file: &str) -> Self {
        Self {
            is_changed: true,
            ..Self::new(format!("{file} changed while it was being used"))
                .with_hint("run the command again")
        }
    }

    /// Whether the file, read a second time, no longer had the rows of its catalog.
    pub fn is_changed(&self) -> bool {
        self.is_changed
    }

    /// The cure.
    pub fn hint(&self) -> Option<&str> {
        self.hint.as_deref()
    }

    /// The dotted campaign setting at fault, such as `item.input.title` or `catalog.id`.
    /// An element of an array is written `item.input.images[0]`.
    pub fn setting(&self) -> Option<&str> {
        self.setting.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A user's text inside a message: in backticks, short, and unable to steer a terminal.
pub fn quoted(text: &str) -> String {
    const LONGEST: usize = 60;
    let mut shown = String::from("`");
    for (count, c) in text.chars().enumerate() {
        if count == LONGEST {
            shown.push('…');
            break;
        }
        if c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown + "`"
}

/// A library's message, which may quote any amount of a damaged file.
pub fn printable(cause: impl std::fmt::Display) -> String {
    let cause = cause.to_string();
    let characters = cause.chars().filter(|c| !c.is_control());
    characters.take(200).collect()
}

/// The first few of many names.
pub fn listed<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    const MOST: usize = 12;
    let mut names = names.into_iter();
    let shown: Vec<String> = names.by_ref().take(MOST).map(quoted).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The name that `wanted` is most likely a slip for.
pub fn nearest<'a>(wanted: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // Comparing costs the product of the lengths, and no name is this long.
    let wanted = format!("{wanted:.200}").to_lowercase();
    let likeness = |name: &str| {
        let name = name.to_lowercase();
        let is_a_word_of_it = name
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| word == wanted);
        let spelling = strsim::normalized_damerau_levenshtein(&wanted, &name);
        let shorter = wanted.len().min(name.len());
        let starts_alike = shorter >= 4 && (name.starts_with(&wanted) || wanted.starts_with(&name));
        if is_a_word_of_it {
            0.7 + 0.3 * spelling
        } else if starts_alike {
            spelling.max(0.55)
        } else {
            spelling
        }
    };
    names
        .into_iter()
        .filter(|name| name.len() <= 200)
        .map(|name| (likeness(name), name))
        .filter(|(score, _)| *score >= 0.55)
        .min_by(|a, b| b.0.total_cmp(&a.0))
        .map(|(_, name)| name)
}

pub const LINES_SHOWN: usize = 5;

/// `line 2`, or `lines 2, 5`, or the first few of `count` and how many more.
pub fn lines(first: impl Iterator<Item = u64>, count: usize) -> String {
    let shown: Vec<String> = first
        .take(LINES_SHOWN)
        .map(|line| line.to_string())
        .collect();
    let shown = shown.join(", ");
    match count {
        1 => format!("line {shown}"),
        ..=LINES_SHOWN => format!("lines {shown}"),
        _ => format!("lines {shown} and {} more", count - LINES_SHOWN),
    }
}
