//! The process's one async runtime, which drives every socket and timer.
//!
//! It is never shut down, so a disk or a look-up of a name that hangs cannot keep the process
//! from ending. A task on it must not block: work that does belongs in `spawn_blocking`.

use std::sync::OnceLock;
use std::{process, thread};

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::{block_in_place, coop::unconstrained};

const THREAD_NAME: &str = "renderonce";
/// They only move bytes. Given no number, tokio would read one from the environment.
const WORKERS: usize = 4;

/// A fork copies a runtime but not its threads. So a child leaves its parent's alone, and adds
/// its own to the chain.
struct Process {
    id: u32,
    runtime: OnceLock<Runtime>,
    child: OnceLock<Box<Process>>,
}

/// The runtime, for spawning tasks. It starts at the first use.
pub fn handle() -> &'static Handle {
    static FIRST: OnceLock<Box<Process>> = OnceLock::new();
    let (id, mut link) = (process::id(), &FIRST);
    loop {
        let (runtime, child) = (OnceLock::new(), OnceLock::new());
        let process = link.get_or_init(|| Box::new(Process { id, runtime, child }));
        if process.id == id && process.child.get().is_none() {
            return process.runtime.get_or_init(start).handle();
        }
        link = &process.child;
    }
}

fn start() -> Runtime {
    let mut builder = Builder::new_multi_thread();
    builder.worker_threads(WORKERS).thread_name(THREAD_NAME);
    let runtime = builder.enable_all().build();
    runtime.expect("the system has a few threads and file handles to spare")
}

/// Runs `future` on this thread until it ends. Unlike tokio's own, it may be called from anywhere:
/// a plain thread, another such call, or an async handler of any runtime.
pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    let wait = || {
        let _entered = handle().enter();
        // The budget of a task that calls this would run out, and never be renewed.
        pollster::block_on(unconstrained(future))
    };
    // One of our own workers hands its tasks on first, as `future` may be waiting for them.
    match thread::current().name() {
        Some(THREAD_NAME) => block_in_place(wait),
        _ => wait(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_handler_of_any_runtime_can_wait() {
        let handler = || async { block_on(async { block_on(handle().spawn(async { 7 })) }) };
        let foreign = Builder::new_current_thread().build().unwrap();
        assert_eq!(foreign.block_on(handler()).unwrap(), 7);
        let tasks: Vec<_> = (0..4 * WORKERS)
            .map(|_| handle().spawn(handler()))
            .collect();
        for task in tasks {
            assert_eq!(block_on(task).unwrap().unwrap(), 7);
        }
    }
}
