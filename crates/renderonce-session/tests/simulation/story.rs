//! What happened in one seed's life, in order.

use std::collections::BTreeSet;
use std::fmt::Display;

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Story {
    happenings: BTreeSet<&'static str>,
    lines: Vec<String>,
    /// Each line is printed as it happens.
    is_told: bool,
}

impl Story {
    pub(super) fn new(is_told: bool) -> Self {
        Self {
            is_told,
            ..Self::default()
        }
    }

    pub(super) fn contains(&self, happening: &str) -> bool {
        self.happenings.contains(happening)
    }

    pub(super) fn print(&self, at_ms: u64, line: &dyn Display) {
        if self.is_told {
            println!("{at_ms:>12} ms  {line}");
        }
    }

    pub(super) fn tell(&mut self, at_ms: u64, line: String) {
        self.print(at_ms, &line);
        self.lines.push(line);
    }

    pub(super) fn happen(&mut self, at_ms: u64, happening: &'static str) {
        self.happenings.insert(happening);
        self.tell(at_ms, happening.to_owned());
    }
}
