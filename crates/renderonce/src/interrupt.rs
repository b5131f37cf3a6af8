//! Ctrl-C and SIGTERM. They end the process at once, unless the command has asked to wind up first.

use std::io::{self, IsTerminal};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

use renderonce_engine::{Action, Campaign, Error, ErrorKind};

use crate::output::Output;
use crate::{Result, meter, terminal};

/// Too short for a person to notice.
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// How long a run that is out of time has to end by itself, with its summary.
const WIND_UP: Duration = Duration::from_secs(2);

/// A run that was asked to stop is ended once it has been blocked for so long.
const BLOCKED_MAX: Duration = Duration::from_secs(5);

#[derive(Clone, Default)]
pub(crate) struct Interrupt {
    /// Locked while the process exits, so that a run cannot start under the words "nothing was sent".
    is_deferred: Arc<Mutex<bool>>,
    stop: Arc<AtomicBool>,
}

impl Interrupt {
    pub(crate) fn watch(output: Arc<Output>) -> Result<Self> {
        let interrupt = Self::default();
        let watched = interrupt.clone();
        on_each_signal(move || watched.handle(&output)).map_err(|cause| {
            Error::new(
                ErrorKind::Service,
                "signals",
                format!("cannot watch for Ctrl-C: {cause}"),
            )
        })?;
        Ok(interrupt)
    }

    /// From here on the first signal only sets [`stop`](Self::stop).
    pub(crate) fn defer(&self) {
        *self
            .is_deferred
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = true;
    }

    pub(crate) fn stop(&self) -> Arc<AtomicBool> {
        self.stop.clone()
    }

    /// Waits for a deferred signal, or until `is_over`.
    pub(crate) fn wait(&self, is_over: impl Fn() -> bool) {
        while !self.stop.load(Ordering::SeqCst) && !is_over() {
            thread::sleep(POLL_INTERVAL);
        }
    }

    fn handle(&self, output: &Arc<Output>) {
        let is_deferred = self
            .is_deferred
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let is_first = *is_deferred && !self.stop.swap(true, Ordering::SeqCst);
        terminal::hide_bars();
        if io::stderr().is_terminal() {
            // The terminal has echoed ^C, perhaps after a question.
            terminal::tell(|page| page.verbatim(""));
        }
        if is_first {
            terminal::tell(|page| {
                page.line("Stopping. Another Ctrl-C exits at once, which is safe too.")
            });
            // A scheduler sends one signal, and the engine cannot break off a wait for a file.
            let (interrupt, output) = (self.clone(), output.clone());
            thread::spawn(move || {
                thread::sleep(BLOCKED_MAX);
                while meter::WAITS.longer_than(BLOCKED_MAX).is_none() {
                    thread::sleep(POLL_INTERVAL);
                }
                interrupt.handle(&output);
            });
            return;
        }
        exit(
            output,
            Error::new(ErrorKind::Interrupted, "interrupted", "interrupted"),
        );
    }

    /// Ends the process soon after `timeout`, whatever it is waiting for. The engine stops by itself
    /// unless it is blocked, as by a silent database, and an exit is as safe as a kill.
    pub(crate) fn exit_after(&self, timeout: Duration, output: Arc<Output>) {
        let is_deferred = self.is_deferred.clone();
        thread::spawn(move || {
            thread::sleep(timeout.saturating_add(WIND_UP));
            let _exiting = is_deferred.lock();
            let cause = meter::WAITS
                .longer_than(Duration::ZERO)
                .map(|what| format!(", while waiting for {what}"));
            let message = format!(
                "the time allowed for this run is up{}",
                cause.unwrap_or_default()
            );
            terminal::hide_bars();
            exit(
                &output,
                Error::new(ErrorKind::TimedOut, "timed_out", message),
            );
        });
    }
}

fn exit(output: &Output, error: Error) -> ! {
    Campaign::remove_scratch_files();
    let hint = output.hints().word(&Action::Resume);
    std::process::exit(output.report(&error.with_hint(hint)).into())
}

/// The handlers are in place when this returns. SIGHUP is left alone, so that `nohup` works.
#[cfg(unix)]
fn on_each_signal(act: impl Fn() + Send + 'static) -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    let watcher = thread::Builder::new().name("signals".into());
    watcher.spawn(move || signals.forever().for_each(|_| act()))?;
    Ok(())
}

/// The handler is in place when this returns. Ctrl-Break counts as Ctrl-C.
#[cfg(windows)]
fn on_each_signal(act: impl Fn() + Send + 'static) -> io::Result<()> {
    ctrlc::set_handler(act).map_err(io::Error::other)
}
