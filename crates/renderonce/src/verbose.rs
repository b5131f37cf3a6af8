//! `--verbose`: a line on standard error for each call, to go with a bug report.

use log::{LevelFilter, Log, Metadata, Record};

use crate::terminal::{self, Tone};

struct Calls;

pub(crate) fn enable() {
    if log::set_logger(&Calls).is_ok() {
        log::set_max_level(LevelFilter::Debug);
    }
}

impl Log for Calls {
    /// Only our own lines are known to hold no secret.
    fn enabled(&self, metadata: &Metadata<'_>) -> bool {
        metadata.target().starts_with("renderonce")
    }

    fn log(&self, record: &Record<'_>) {
        if self.enabled(record.metadata()) {
            terminal::tell(|page| page.labelled(Tone::Plain, "call: ", record.args()));
        }
    }

    fn flush(&self) {}
}
