//! Progress: a bar on a terminal, and a plain line now and then off one.

use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressStyle};
use renderonce_engine::{Progress, Waits, escape};

use crate::terminal::{self, BARS};

const TICK: Duration = Duration::from_millis(100);
/// A wait that is over by then needs no comment.
const FIRST_BAR: Duration = Duration::from_millis(300);
const FIRST_LINE: Duration = Duration::from_secs(2);
/// Lines come ever more rarely, so that the log of a long run stays short but shows life.
const LINE_GAP_MAX: Duration = Duration::from_secs(30);

/// A wait is named once it has lasted so long.
const LONG_WAIT: Duration = Duration::from_millis(1500);

/// What the engine is waiting for.
pub(crate) static WAITS: LazyLock<Waits> = LazyLock::new(Waits::default);

/// Shows that something is under way, until it is dropped.
pub(crate) struct Meter {
    progress: Arc<Mutex<Option<Progress>>>,
    running: Option<(Sender<()>, JoinHandle<()>)>,
}

/// Does `work`, and shows `label` if that takes a while.
pub(crate) fn during<T>(label: &'static str, work: impl FnOnce() -> T) -> T {
    let _meter = Meter::start(label);
    work()
}

impl Meter {
    /// `label` is shown until there is progress to show.
    pub(crate) fn start(label: &'static str) -> Self {
        let progress = Arc::new(Mutex::new(None));
        let (stop, stopped) = mpsc::channel();
        let shared = progress.clone();
        let show = move || {
            let next = |wait| {
                (stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout))
                    .then(|| *shared.lock().unwrap_or_else(PoisonError::into_inner))
            };
            if BARS.is_hidden() {
                write_lines(label, next)
            } else {
                draw_bar(label, next)
            }
        };
        // Without a thread there is only less to see.
        let running = thread::Builder::new().name("meter".into()).spawn(show).ok();
        Self {
            progress,
            running: running.map(|thread| (stop, thread)),
        }
    }

    pub(crate) fn update(&self, progress: Progress) {
        *self.progress.lock().unwrap_or_else(PoisonError::into_inner) = Some(progress);
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// `next` waits, and gives the progress by then, or `None` when it is over.
fn write_lines(label: &str, next: impl Fn(Duration) -> Option<Option<Progress>>) {
    let (started, mut gap) = (Instant::now(), FIRST_LINE);
    while let Some(progress) = next(gap) {
        let elapsed = humantime::format_duration(Duration::from_secs(started.elapsed().as_secs()));
        let state = state(label, progress);
        terminal::mention(|page| page.line(format_args!("{state} ({elapsed})")));
        gap = LINE_GAP_MAX.min(gap * 3 / 2);
    }
}

fn draw_bar(label: &'static str, next: impl Fn(Duration) -> Option<Option<Progress>>) {
    let style = |template| ProgressStyle::with_template(template).expect("a fixed template");
    let spinner = style("{spinner} {elapsed:>3} {wide_msg}");
    let filling = style("{spinner} {elapsed:>3} [{bar:16}] {wide_msg}").progress_chars("=> ");
    let bar = BARS.add(
        ProgressBar::no_length()
            .with_style(spinner)
            .with_message(label),
    );
    let mut wait = FIRST_BAR;
    while let Some(progress) = next(wait) {
        if let Some(progress) = progress {
            bar.set_style(filling.clone());
            bar.update(|state| {
                state.set_len(progress.total as u64);
                state.set_pos((progress.done + progress.failed) as u64);
            });
        }
        bar.set_message(state(label, progress));
        bar.tick();
        wait = TICK;
    }
    bar.finish_and_clear();
    BARS.remove(&bar);
}

fn state(label: &str, progress: Option<Progress>) -> String {
    let state = progress.map_or_else(|| label.to_owned(), |progress| describe(&progress));
    match WAITS.longer_than(LONG_WAIT) {
        Some(what) => format!("{state}, waiting for {}", escape(&what)),
        None => state,
    }
}

fn describe(progress: &Progress) -> String {
    let running = progress
        .submitted
        .saturating_sub(progress.done + progress.failed);
    let mut text = format!(
        "{} of {} done",
        HumanCount(progress.done as u64),
        HumanCount(progress.total as u64)
    );
    for (count, what) in [
        (progress.failed, "failed"),
        (running, "running"),
        (progress.downloads_left, "to download"),
    ] {
        if count > 0 {
            text += &format!(", {} {what}", HumanCount(count as u64));
        }
    }
    text
}
