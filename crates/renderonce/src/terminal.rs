//! The one way to standard output and standard error. Whatever passes is escaped here, so that no
//! cell, file name or reply can steer a terminal.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, Ordering};

use console::{Style, Term};
use indicatif::{MultiProgress, ProgressDrawTarget};
use renderonce_engine::{escape, write_inert_json};
use serde::Serialize;
use textwrap::core::Word;
use textwrap::{Options, WordSeparator, WordSplitter};

/// Longer lines of prose are hard to read, however wide the window.
const WIDTH_MAX: usize = 100;

/// Every progress bar is drawn through this, so that a message can step round it.
pub(crate) static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// What a line says, which decides its colour.
#[derive(Clone, Copy)]
pub(crate) enum Tone {
    Plain,
    Strong,
    Good,
    Caution,
    Bad,
}

/// Text for people, built a line at a time and written at once.
pub(crate) struct Page {
    text: String,
    /// `None` off a terminal, where a message stays one line that can be searched for.
    width: Option<usize>,
    has_colour: bool,
}

impl Page {
    fn new(term: &Term, has_colour: bool) -> Self {
        let width = term
            .size_checked()
            .map(|(_, columns)| usize::from(columns).min(WIDTH_MAX));
        Self {
            text: String::new(),
            width,
            has_colour,
        }
    }

    /// A line that is never broken, as it may be copied: a key, a path, a command.
    pub(crate) fn verbatim(&mut self, text: impl Display) {
        self.text += &escape(&text.to_string());
        self.text.push('\n');
    }

    /// Whole lines that hold nothing from outside the program, and whose tabs must stay tabs.
    pub(crate) fn own_text(&mut self, text: &str) {
        self.text += text;
    }

    pub(crate) fn line(&mut self, text: impl Display) {
        self.labelled(Tone::Plain, "", text);
    }

    /// `text` after `label`, and below itself where it is too long.
    pub(crate) fn labelled(&mut self, tone: Tone, label: &'static str, text: impl Display) {
        let text = text.to_string();
        let text = escape(&text);
        let indent = " ".repeat(label.chars().count());
        let lines = match self.width {
            Some(width) => {
                let options = Options::new(width.saturating_sub(indent.len()).max(20))
                    .break_words(false)
                    .word_separator(WordSeparator::Custom(words))
                    .word_splitter(WordSplitter::NoHyphenation);
                textwrap::wrap(&text, options)
            }
            None => vec![Cow::Borrowed(&*text)],
        };
        self.text += &self.paint(tone, label);
        self.text += &lines.join(&format!("\n{indent}"));
        self.text.push('\n');
    }

    /// Starts a paragraph.
    pub(crate) fn heading(&mut self, text: &'static str) {
        self.gap();
        self.labelled(Tone::Strong, text, "");
    }

    /// One empty line, unless there is nothing above it or one already.
    pub(crate) fn gap(&mut self) {
        if !self.text.is_empty() && !self.text.ends_with("\n\n") {
            self.text.push('\n');
        }
    }

    /// The start of a line that the user's answer ends.
    pub(crate) fn question(&mut self, text: impl Display) {
        self.line(text);
        self.text.pop();
        self.text.push(' ');
    }

    fn paint(&self, tone: Tone, label: &str) -> String {
        let style = match tone {
            Tone::Plain => Style::new(),
            Tone::Strong => Style::new().bold(),
            Tone::Good => Style::new().green().bold(),
            Tone::Caution => Style::new().yellow().bold(),
            Tone::Bad => Style::new().red().bold(),
        };
        style
            .force_styling(self.has_colour)
            .apply_to(label)
            .to_string()
    }
}

/// The pieces between which a line may be broken. What stands in backticks is one, as it may be copied.
fn words(mut line: &str) -> Box<dyn Iterator<Item = Word<'_>> + '_> {
    Box::new(std::iter::from_fn(move || {
        let mut rest = line.trim_start_matches(|it| it != ' ' && it != '`');
        while let Some(code) = rest.strip_prefix('`') {
            let after = code.split_once('`').map_or(code, |(_, after)| after);
            rest = after.trim_start_matches(|it| it != ' ' && it != '`');
        }
        let word;
        (word, line) = line.split_at(line.len() - rest.trim_start_matches(' ').len());
        (!word.is_empty()).then(|| Word::from(word))
    }))
}

/// Writes data to standard output.
pub(crate) fn print(write: impl FnOnce(&mut Page)) -> io::Result<()> {
    let mut page = Page::new(&Term::stdout(), console::colors_enabled());
    write(&mut page);
    to_stdout(|out| out.write_all(page.text.as_bytes()))
}

/// Writes one line of JSON to standard output.
pub(crate) fn print_json(value: &impl Serialize) -> io::Result<()> {
    to_stdout(|out| {
        write_inert_json(out, value)?;
        out.write_all(b"\n")
    })
}

/// Writes a message to standard error.
pub(crate) fn tell(write: impl FnOnce(&mut Page)) {
    let mut page = Page::new(&Term::stderr(), console::colors_enabled_stderr());
    write(&mut page);
    // There is nowhere left to report that this failed, and a run must go on without it.
    let _ = BARS.suspend(|| io::stderr().write_all(page.text.as_bytes()));
}

/// As [`tell`], for what is neither a warning nor an error.
pub(crate) fn mention(write: impl FnOnce(&mut Page)) {
    if !is_quiet() {
        tell(write);
    }
}

/// From here on, only warnings and errors are wanted.
pub(crate) fn be_quiet() {
    IS_QUIET.store(true, Ordering::Relaxed);
    hide_bars();
}

pub(crate) fn is_quiet() -> bool {
    IS_QUIET.load(Ordering::Relaxed)
}

/// Wipes every bar for good, before an exit that no destructor will see.
pub(crate) fn hide_bars() {
    let _ = BARS.clear();
    BARS.set_draw_target(ProgressDrawTarget::hidden());
}

fn to_stdout(
    write: impl FnOnce(&mut BufWriter<io::StdoutLock<'_>>) -> io::Result<()>,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        // The reader has all that it wants, as `head` does.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

#[cfg(test)]
mod tests {
    use super::Page;

    fn wrapped(text: &str) -> String {
        let mut page = Page {
            text: String::new(),
            width: Some(24),
            has_colour: false,
        };
        page.line(text);
        page.text
    }

    #[test]
    fn a_line_is_not_broken_inside_backticks() {
        assert_eq!(
            wrapped("fill it in, or add `| default(…)`, as é `a b`"),
            "fill it in, or add\n`| default(…)`, as é\n`a b`\n"
        );
        assert_eq!(
            wrapped("so `renderonce run --limit 0 -c photos` does"),
            "so\n`renderonce run --limit 0 -c photos`\ndoes\n"
        );
    }

    #[test]
    fn a_lone_backtick_is_an_ordinary_character() {
        assert_eq!(
            wrapped("  Ann`s mug is blank, and the item needs it"),
            "  Ann`s mug is blank,\nand the item needs it\n"
        );
    }
}
