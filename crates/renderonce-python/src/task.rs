//! One call of the engine, on threads that never touch Python.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use renderonce_engine::{Error, ErrorKind};

use crate::errors::{raise, usage};
use crate::watch::{Watch, lock};

/// As much as the command's main thread has.
const STACK_BYTES: usize = 8 << 20;

/// How many tasks are under way, and in which process.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static PROCESS: AtomicU32 = AtomicU32::new(0);

#[pyclass(frozen, module = "renderonce._native")]
pub(crate) struct Task {
    watch: Arc<Watch>,
    /// The JSON that it has ended with, or `Err` after a panic.
    outcome: Arc<(Mutex<Option<Result<String, ()>>>, Condvar)>,
}

impl Task {
    /// With no count of `threads`, there is one for each core.
    pub(crate) fn start(
        threads: Option<usize>,
        work: impl FnOnce(&Watch) -> String + Send + 'static,
    ) -> PyResult<Self> {
        // A fork copies the locks that a task holds, in memory and in SQLite, but not its thread.
        if UNDER_WAY.load(Ordering::SeqCst) > 0 && PROCESS.load(Ordering::SeqCst) != process::id() {
            return Err(raise(
                usage("this process was forked while a call of renderonce was under way")
                    .with_hint("fork between calls, or start workers with `spawn` or `forkserver`"),
            ));
        }
        // A pool of its own, as the threads of rayon's global one would be missing after a fork.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads.unwrap_or(0))
            .stack_size(STACK_BYTES)
            .build()
            .map_err(|cause| raise(Error::new(ErrorKind::Service, "threads", cause)))?;
        let task = Self {
            watch: Arc::default(),
            outcome: Arc::default(),
        };
        let (watch, outcome) = (task.watch.clone(), task.outcome.clone());
        PROCESS.store(process::id(), Ordering::SeqCst);
        UNDER_WAY.fetch_add(1, Ordering::SeqCst);
        pool.spawn(move || {
            let ended = catch_unwind(AssertUnwindSafe(|| work(&watch))).map_err(drop);
            UNDER_WAY.fetch_sub(1, Ordering::SeqCst);
            *lock(&outcome.0) = Some(ended);
            outcome.1.notify_all();
        });
        Ok(task)
    }
}

#[pymethods]
impl Task {
    /// Whether it has ended within `seconds`.
    fn wait(&self, py: Python<'_>, seconds: f64) -> bool {
        let (outcome, ended) = &*self.outcome;
        if seconds > 0.0 {
            let patience = Duration::from_secs_f64(seconds);
            py.detach(|| {
                drop(ended.wait_timeout_while(lock(outcome), patience, |it| it.is_none()))
            });
        }
        lock(outcome).is_some()
    }

    fn stop(&self) {
        self.watch.stop.store(true, Ordering::SeqCst);
    }

    fn state(&self) -> String {
        self.watch.state()
    }

    fn take_messages(&self) -> Vec<(bool, String)> {
        self.watch.take_messages()
    }

    fn take_outcome(&self) -> PyResult<String> {
        let outcome = lock(&self.outcome.0).take().and_then(Result::ok);
        outcome.ok_or_else(|| PyRuntimeError::new_err("renderonce has a bug: see standard error"))
    }
}
