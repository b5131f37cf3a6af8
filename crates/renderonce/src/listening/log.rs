//! A server's log. Writing to a pipe that nobody reads blocks for ever, so a thread of its own
//! does the writing, and lines that it cannot take are counted and left out.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use crate::terminal;

const WAITING_LINES_MAX: usize = 1000;
const LAST_WORDS_TIMEOUT: Duration = Duration::from_secs(1);

enum Entry {
    Line(String),
    /// Dropped when all that came before it has been written.
    Mark(#[expect(dead_code, reason = "its end is the signal")] mpsc::Sender<()>),
}

#[derive(Clone)]
pub(crate) struct Log {
    entries: SyncSender<Entry>,
    left_out: Arc<AtomicUsize>,
}

impl Log {
    pub(crate) fn start() -> Self {
        let (entries, waiting) = mpsc::sync_channel(WAITING_LINES_MAX);
        let left_out = Arc::new(AtomicUsize::new(0));
        let log = Self {
            entries,
            left_out: left_out.clone(),
        };
        thread::spawn(move || {
            for entry in waiting {
                let Entry::Line(line) = entry else { continue };
                let count = left_out.swap(0, Ordering::Relaxed);
                terminal::tell(|page| {
                    page.line(line);
                    if count > 0 {
                        page.line(format_args!(
                            "Lines left out of this log, as it was not being read: {count}"
                        ));
                    }
                });
            }
        });
        log
    }

    pub(crate) fn line(&self, line: &str) {
        if self.entries.try_send(Entry::Line(line.to_owned())).is_err() {
            self.left_out.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// Gives the lines so far a moment to be written, before the process ends.
    pub(crate) fn flush(&self) {
        let (mark, written) = mpsc::channel();
        let entries = self.entries.clone();
        // On another thread, because there may be no room for the mark.
        thread::spawn(move || entries.send(Entry::Mark(mark)));
        let _ = written.recv_timeout(LAST_WORDS_TIMEOUT);
    }
}
