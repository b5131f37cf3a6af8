//! One part's tasks. Each waits for its time, then for room in its lane, then for its answer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use hashbrown::HashMap;

use super::state::{Lane, Owner, RunState};
use crate::service::{Call, Ticket};

pub(super) struct Tasks<T> {
    owner: Owner,
    /// By their time, and then by the order in which they came.
    timers: BTreeMap<(Duration, u64), (Lane, T)>,
    timers_set: u64,
    /// By lane.
    ready: [VecDeque<T>; 3],
    under_way: HashMap<Ticket, T>,
}

impl<T> Tasks<T> {
    pub(super) fn new(owner: Owner) -> Self {
        Self {
            owner,
            timers: BTreeMap::new(),
            timers_set: 0,
            ready: Default::default(),
            under_way: HashMap::new(),
        }
    }

    pub(super) fn add(&mut self, lane: Lane, task: T) {
        self.ready[lane as usize].push_back(task);
    }

    pub(super) fn add_first(&mut self, lane: Lane, task: T) {
        self.ready[lane as usize].push_front(task);
    }

    /// Having waited, it then goes ahead of the others.
    pub(super) fn add_at(&mut self, time: Duration, lane: Lane, task: T) {
        self.timers_set += 1;
        self.timers.insert((time, self.timers_set), (lane, task));
    }

    /// The next task that may start. The caller drops it, or calls [`start`](Self::start).
    pub(super) fn next(&mut self, run: &RunState<'_>) -> Option<(Lane, T)> {
        let now = run.now();
        while let Some(timer) = self.timers.first_entry().filter(|it| it.key().0 <= now) {
            let (lane, task) = timer.remove();
            self.add_first(lane, task);
        }
        let lane = self.waiting_lanes().find(|&lane| run.has_room(lane))?;
        Some((lane, self.ready[lane as usize].pop_front()?))
    }

    pub(super) fn start(&mut self, lane: Lane, task: T, call: Call, run: &mut RunState<'_>) {
        self.under_way
            .insert(run.call(self.owner, lane, call), task);
    }

    pub(super) fn finish(&mut self, ticket: Ticket) -> Option<T> {
        self.under_way.remove(&ticket)
    }

    /// When time alone may next let one start.
    pub(super) fn wakes(&self, run: &RunState<'_>) -> Option<Duration> {
        let timer = self.timers.first_key_value().map(|((time, _), _)| *time);
        let opens = |lane| run.may_have_room(lane);
        self.waiting_lanes().filter_map(opens).chain(timer).min()
    }

    /// Takes out every task that is not under way.
    pub(super) fn take_waiting(&mut self) -> Vec<T> {
        let timers = std::mem::take(&mut self.timers).into_values();
        let ready = self.ready.iter_mut().flat_map(|lane| lane.drain(..));
        timers.map(|(_, task)| task).chain(ready).collect()
    }

    pub(super) fn ready(&self) -> usize {
        self.ready.iter().map(VecDeque::len).sum()
    }

    pub(super) fn under_way(&self) -> usize {
        self.under_way.len()
    }

    pub(super) fn len(&self) -> usize {
        self.timers.len() + self.ready() + self.under_way()
    }

    fn waiting_lanes(&self) -> impl Iterator<Item = Lane> {
        let lanes = Lane::ALL.into_iter();
        lanes.filter(|&lane| !self.ready[lane as usize].is_empty())
    }
}
