//! Sharing work among the cores, with results in the order that one core would give.

use std::collections::BTreeMap;
use std::sync::mpsc::{TrySendError, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use crate::Error;

/// One reader cannot feed more than this.
const MOST_HELPERS: usize = 3;

fn helpers() -> usize {
    thread::available_parallelism().map_or(0, |cores| (cores.get() - 1).min(MOST_HELPERS))
}

/// A panic on another thread is passed on when that thread is joined, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` on each job that `produce` submits, and gives the results to `collect` in order.
///
/// The producer works too whenever the helpers are behind, which keeps every core busy and few
/// jobs in memory. No thread starts before the second job. The earliest error wins.
pub(crate) fn map_in_order<J: Send, R: Send>(
    produce: impl FnOnce(&mut dyn FnMut(J) -> Result<(), Error>) -> Result<(), Error>,
    work: impl Fn(J) -> Result<R, Error> + Sync,
    collect: impl FnMut(R) + Send,
) -> Result<(), Error> {
    let results = Mutex::new(InOrder {
        next: 0,
        early: BTreeMap::new(),
        error: None,
        collect,
    });
    let run = |(number, job): (usize, J)| {
        let result = work(job);
        lock(&results).put(number, result);
    };
    let (sender, receiver) = sync_channel(MOST_HELPERS + 1);
    let receiver = Mutex::new(receiver);
    let help = || std::iter::from_fn(|| lock(&receiver).recv().ok()).for_each(run);
    let produced = thread::scope(|scope| {
        let mut count = 0;
        let produced = produce(&mut |job| {
            if count == 1 {
                // Where no thread can be had, the producer does it all.
                (0..helpers()).for_each(|_| _ = thread::Builder::new().spawn_scoped(scope, help));
            }
            if count == 0 {
                run((count, job));
            } else if let Err(TrySendError::Full(job) | TrySendError::Disconnected(job)) =
                sender.try_send((count, job))
            {
                run(job);
            }
            count += 1;
            lock(&results).error.clone().map_or(Ok(()), Err)
        });
        drop(sender);
        help();
        produced
    });
    lock(&results).error.take().map_or(produced, Err)
}

struct InOrder<R, C> {
    next: usize,
    early: BTreeMap<usize, Result<R, Error>>,
    error: Option<Error>,
    collect: C,
}

impl<R, C: FnMut(R)> InOrder<R, C> {
    fn put(&mut self, number: usize, result: Result<R, Error>) {
        self.early.insert(number, result);
        while let Some(result) = self.early.remove(&self.next) {
            self.next += 1;
            match result {
                Ok(result) => (self.collect)(result),
                Err(error) => _ = self.error.get_or_insert(error),
            }
        }
    }
}

/// Sorts the two sides of the median at once.
pub(crate) fn sort<T: Ord + Send>(items: &mut [T]) {
    if items.len() > 50_000 && helpers() > 0 && !items.is_sorted() {
        let (low, _, high) = items.select_nth_unstable(items.len() / 2);
        let is_sorted = thread::scope(|scope| {
            let helper = thread::Builder::new().spawn_scoped(scope, || low.sort_unstable());
            high.sort_unstable();
            helper.is_ok()
        });
        if is_sorted {
            return;
        }
    }
    items.sort_unstable();
}
