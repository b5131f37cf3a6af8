//! Sharing work among the cores, with results in the order that one core would give.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use rayon::slice::ParallelSliceMut;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Error;

/// One reader cannot feed more than this.
const MOST_THREADS: usize = 8;
/// Enough that no thread waits for the reader, and few enough to take little memory.
const JOBS_PER_THREAD: usize = 4;

/// A panic on another thread is passed on when its job is awaited, so poison adds nothing.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Not rayon's global pool: the reader waits for its jobs, and may itself be one of that pool's.
fn pool() -> Result<ThreadPool, Error> {
    let cores = thread::available_parallelism().map_or(1, usize::from);
    ThreadPoolBuilder::new()
        .num_threads(cores.min(MOST_THREADS))
        .build()
        .map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))
}

/// Runs `work` on each job that `produce` submits, and gives the results to `collect` in order.
/// The earliest error wins.
pub(crate) fn map_in_order<J: Send, R: Send>(
    produce: impl FnOnce(&mut dyn FnMut(J) -> Result<(), Error>) -> Result<(), Error>,
    work: impl Fn(J) -> Result<R, Error> + Sync,
    mut collect: impl FnMut(R) -> Result<(), Error>,
) -> Result<(), Error> {
    let (pool, work) = (pool()?, &work);
    let mut finish = |job: Receiver<Result<R, Error>>| match job.recv() {
        Ok(result) => collect(result?),
        // The scope passes the job's panic on, so nobody sees this.
        Err(cause) => Err(Error::new(cause.to_string())),
    };
    pool.in_place_scope_fifo(|scope| {
        let mut running = VecDeque::new();
        let produced = produce(&mut |job| {
            let (sender, receiver) = sync_channel(1);
            scope.spawn_fifo(move |_| _ = sender.send(work(job)));
            running.push_back(receiver);
            if running.len() <= JOBS_PER_THREAD * pool.current_num_threads() {
                return Ok(());
            }
            let oldest = running.pop_front();
            oldest
                .map_or(Ok(()), &mut finish)
                .inspect_err(|_| running.clear())
        });
        running.into_iter().try_for_each(finish).and(produced)
    })
}

pub(crate) fn sort<T: Ord + Send>(items: &mut [T]) {
    match (items.len() > 50_000).then(pool) {
        Some(Ok(pool)) => pool.install(|| items.par_sort_unstable()),
        _ => items.sort_unstable(),
    }
}
