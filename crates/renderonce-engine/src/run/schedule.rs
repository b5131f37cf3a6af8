//! What is to be done, and when: tasks wait for their time, then for room in their lane.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use hashbrown::HashMap;
use renderonce_sume::{Budget, Outcome};

use super::follow::Fetch;
use super::transfer::{Download, Uploading};

/// How many calls of each lane are under way at most.
const WRITES_MAX: usize = 16;
const READS_MAX: usize = 32;
const TRANSFERS_MAX: usize = 8;

/// One call to make. A number names an open submission.
pub(super) enum Task {
    Send(usize),
    Poll(usize),
    Fetch(Fetch),
    /// Asks for a place to put a file, or puts it there if it has one.
    Upload(Box<Uploading>),
    Download(Box<Download>),
}

#[derive(Default)]
pub(super) struct Schedule {
    /// By their time, then by their ticket.
    timers: BTreeMap<(Duration, u64), Task>,
    writes: VecDeque<Task>,
    reads: VecDeque<Task>,
    transfers: VecDeque<Task>,
    under_way: HashMap<u64, Task>,
    write_budget: Budget,
    read_budget: Budget,
    transfers_under_way: usize,
    tickets: u64,
}

impl Schedule {
    pub(super) fn add(&mut self, task: Task) {
        match &task {
            // A poll frees a slot at the service, so it goes ahead of the fetches.
            Task::Poll(_) => self.reads.push_front(task),
            Task::Fetch(_) => self.reads.push_back(task),
            Task::Send(_) => self.writes.push_back(task),
            // A submission waits for it, and none waits for a download.
            Task::Upload(upload) if upload.has_place() => self.transfers.push_front(task),
            Task::Upload(_) => self.writes.push_back(task),
            Task::Download(_) => self.transfers.push_back(task),
        }
    }

    pub(super) fn add_at(&mut self, time: Duration, task: Task) {
        self.tickets += 1;
        self.timers.insert((time, self.tickets), task);
    }

    /// The next task that may start. The caller drops it, or calls [`start`](Self::start).
    pub(super) fn next(&mut self, now: Duration) -> Option<Task> {
        while let Some(timer) = self
            .timers
            .first_entry()
            .filter(|timer| timer.key().0 <= now)
        {
            let task = timer.remove();
            self.add(task);
        }
        let may_read = self.read_budget.allows(now) && self.read_budget.in_flight() < READS_MAX;
        if self.may_write(now) && !self.writes.is_empty() {
            self.writes.pop_front()
        } else if may_read && !self.reads.is_empty() {
            self.reads.pop_front()
        } else if self.transfers_under_way < TRANSFERS_MAX {
            self.transfers.pop_front()
        } else {
            None
        }
    }

    pub(super) fn may_write(&self, now: Duration) -> bool {
        self.write_budget.allows(now) && self.write_budget.in_flight() < WRITES_MAX
    }

    /// Counts `task` as under way, and gives its ticket.
    pub(super) fn start(&mut self, task: Task, is_transfer: bool) -> u64 {
        match is_transfer {
            true => self.transfers_under_way += 1,
            false => self.budget(&task).start(),
        }
        self.tickets += 1;
        self.under_way.insert(self.tickets, task);
        self.tickets
    }

    /// Gives the task back. A transfer has no `outcome`.
    pub(super) fn finish(
        &mut self,
        ticket: u64,
        now: Duration,
        outcome: Option<&Outcome>,
    ) -> Option<Task> {
        let task = self.under_way.remove(&ticket)?;
        match outcome {
            Some(outcome) => self.budget(&task).finish(now, outcome),
            None => self.transfers_under_way -= 1,
        }
        Some(task)
    }

    fn budget(&mut self, task: &Task) -> &mut Budget {
        match task {
            Task::Poll(_) | Task::Fetch(_) => &mut self.read_budget,
            _ => &mut self.write_budget,
        }
    }

    pub(super) fn pause_writes(&mut self, until: Duration) {
        self.write_budget.pause_until(until);
    }

    /// The one pause that a rate limit puts on every call to the service.
    pub(super) fn pause_all(&mut self, until: Duration) {
        self.pause_writes(until);
        self.read_budget.pause_until(until);
    }

    /// When the rate limit next lets a write go, if it holds them back.
    pub(super) fn writes_open(&self, now: Duration) -> Option<Duration> {
        self.write_budget.opens(now)
    }

    /// When time alone may next let something start.
    pub(super) fn wakes(&self, now: Duration) -> Option<Duration> {
        let timer = self.timers.first_key_value().map(|((time, _), _)| *time);
        [timer, self.writes_open(now), self.read_budget.opens(now)]
            .into_iter()
            .flatten()
            .min()
    }

    /// Takes out every write that waits, so that a stopped run does not sit out a pause for them.
    pub(super) fn take_writes(&mut self) -> Vec<Task> {
        let timers = self.timers.extract_if(.., |_, task| {
            matches!(task, Task::Send(_) | Task::Upload(_))
        });
        timers
            .map(|(_, task)| task)
            .chain(self.writes.drain(..))
            .collect()
    }

    pub(super) fn reads_waiting(&self) -> usize {
        self.reads.len()
    }

    pub(super) fn is_sending(&self) -> bool {
        self.under_way
            .values()
            .any(|task| matches!(task, Task::Send(_)))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.under_way.is_empty()
            && self.timers.is_empty()
            && self.writes.is_empty()
            && self.reads.is_empty()
            && self.transfers.is_empty()
    }
}
