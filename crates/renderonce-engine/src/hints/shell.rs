//! Words that can be pasted into the user's shell.

/// `text` as one word of a shell's command.
pub fn shell_word(text: &str) -> String {
    if cfg!(windows) {
        return powershell_word(text);
    }
    // Only a NUL is refused, and no argument can hold one.
    shlex::try_quote(text).map_or_else(|_| "''".to_owned(), Into::into)
}

/// To PowerShell a backslash is a plain character, a comma makes a list, and curly quotes are quotes.
fn powershell_word(text: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || r"._-/\:".contains(c);
    if text.starts_with(|c| c != '-') && text.chars().all(is_plain) {
        return text.to_owned();
    }
    let is_quote = |c| matches!(c, '\'' | '\u{2018}'..='\u{201B}');
    let doubled = |c| std::iter::repeat_n(c, 1 + usize::from(is_quote(c)));
    format!("'{}'", text.chars().flat_map(doubled).collect::<String>())
}

/// `path` as one word, which cannot be taken for a flag.
pub fn shell_path(path: &str) -> String {
    match path.starts_with('-') {
        true => shell_word(&format!("./{path}")),
        false => shell_word(path),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_word_is_quoted_for_powershell() {
        for (text, word) in [
            (r"C:\shop\a.toml", r"C:\shop\a.toml"),
            ("S1@a=1,b=2", "'S1@a=1,b=2'"),
            ("it's $x’", "'it''s $x’’'"),
            ("", "''"),
        ] {
            assert_eq!(super::powershell_word(text), word);
        }
    }
}
