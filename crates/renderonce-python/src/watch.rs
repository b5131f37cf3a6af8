//! What a task has to tell, kept until Python asks for it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use renderonce_engine::{Event, Hints, Observer, Plan, Waits, escape};

use crate::errors::word;

/// A wait is named once it has lasted so long.
const LONG_WAIT: Duration = Duration::from_millis(1500);

#[derive(Default)]
pub(crate) struct Watch {
    pub(crate) stop: Arc<AtomicBool>,
    pub(crate) waits: Waits,
    state: Mutex<String>,
    /// Each with whether it is a warning.
    messages: Mutex<Vec<(bool, String)>>,
}

impl Watch {
    pub(crate) fn show(&self, state: impl ToString) {
        *lock(&self.state) = state.to_string();
    }

    pub(crate) fn note(&self, text: &str) {
        lock(&self.messages).push((false, escape(text).into()));
    }

    pub(crate) fn warn(&self, text: impl AsRef<str>) {
        lock(&self.messages).push((true, escape(text.as_ref()).into()));
    }

    pub(crate) fn state(&self) -> String {
        let state = lock(&self.state).clone();
        match self.waits.longer_than(LONG_WAIT) {
            Some(what) => format!("{state}, waiting for {}", escape(&what)),
            None => state,
        }
    }

    pub(crate) fn take_messages(&self) -> Vec<(bool, String)> {
        std::mem::take(&mut lock(&self.messages))
    }
}

pub(crate) struct Watcher<'a>(pub(crate) &'a Watch, pub(crate) &'a Hints);

impl Observer for Watcher<'_> {
    /// Calling `run` is the consent, until the call is interrupted.
    fn confirm(&mut self, _: &Plan) -> bool {
        !self.0.stop.load(Ordering::SeqCst)
    }

    fn event(&mut self, event: Event<'_>) {
        let Self(watch, hints) = self;
        match event {
            Event::WaitingForLock => {
                watch.note("another process has this campaign, so this call waits");
                watch.show("Waiting for the campaign's lock");
            }
            Event::Planned(plan) => {
                plan.warnings.iter().for_each(|text| watch.warn(text));
                watch.show("Checking");
            }
            Event::Started => watch.show("Starting"),
            Event::Progress(progress) => {
                let (done, total) = (progress.done, progress.total);
                let running = progress.submitted.saturating_sub(done + progress.failed);
                watch.show(format_args!("{done} of {total} done, {running} running"));
            }
            Event::Notice(text) => watch.note(text),
            Event::Warning(text) => watch.warn(text),
            Event::Offer(action) => watch.warn(format!("hint: {}", word(action, hints))),
            _ => {}
        }
    }
}

/// A panic is reported by its task, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
