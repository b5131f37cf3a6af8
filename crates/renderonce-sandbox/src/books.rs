//! The state that lasts: work, keys and money. Only events and the passing of time change it.

use std::cell::OnceCell;
use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, VecDeque};
use std::ops::Range;

use crate::bill::Bill;
use crate::digest::{self, digest};
use crate::event::{Claim, Counter, Event, Item, Kind, Mishap, Order, Upload};
use crate::wire::Failure;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Status {
    Queued,
    Running,
    Completed,
    Failed,
    Canceled,
    Expired,
    /// It holds no place among the running work, and ends only if it is canceled.
    Stalled,
}

impl Status {
    pub(crate) fn is_terminal(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Stalled)
    }

    pub(crate) fn is_refunded(self) -> bool {
        matches!(self, Self::Failed | Self::Canceled | Self::Expired)
    }
}

/// A queue or a job.
#[derive(Debug)]
pub(crate) struct Submission {
    pub(crate) id: String,
    pub(crate) order: Order,
    pub(crate) accepted_ms: u64,
    pub(crate) work: Range<usize>,
    pub(crate) unfinished: usize,
    pub(crate) forgotten: bool,
    slot: Option<u128>,
    lane: usize,
}

/// One item on its way to being rendered: a run or a job.
#[derive(Debug)]
pub(crate) struct Work {
    pub(crate) id: String,
    pub(crate) submission: usize,
    pub(crate) item: Item,
    /// A digest of the target and the item: equal for work that is paid for twice.
    pub(crate) fingerprint: u128,
    pub(crate) status: Status,
    pub(crate) started_ms: Option<u64>,
    pub(crate) ended_ms: Option<u64>,
    pub(crate) settled_ms: Option<u64>,
    /// The size and checksum of each of its files, worked out when they are first shown.
    pub(crate) measures: OnceCell<Vec<(usize, String)>>,
}

/// What a key replays.
#[derive(Debug)]
pub(crate) struct Memory {
    pub(crate) body: u128,
    pub(crate) since_ms: u64,
    pub(crate) outcome: Result<usize, Failure>,
}

/// Work that waits for a place in one window. Each queue has a lane, and all jobs share one.
#[derive(Debug, Default)]
struct Lane {
    window: u64,
    running: u64,
    waiting: VecDeque<usize>,
}

const JOB_LANE: usize = 0;

#[derive(Debug, Default)]
pub(crate) struct Books {
    pub(crate) now_ms: u64,
    pub(crate) bill: Bill,
    pub(crate) submissions: Vec<Submission>,
    pub(crate) work: Vec<Work>,
    /// The places in `work` of the jobs, in rising order.
    pub(crate) jobs: Vec<usize>,
    pub(crate) keys: HashMap<u128, Memory>,
    pub(crate) uploads: Vec<Upload>,
    pub(crate) open_jobs: u64,
    pub(crate) stalled_jobs: u64,
    pub(crate) settle_ms: u64,
    open_queues: u64,
    lanes: Vec<Lane>,
    /// New work starts only after its submit is answered, so that answer shows it queued.
    unfilled: Option<usize>,
    endings: BinaryHeap<Reverse<(u64, usize)>>,
    /// When each work ended whose charge is not final yet, and its place. The oldest is first.
    unsettled: VecDeque<(u64, usize)>,
    unrefunded: HashMap<u128, u64>,
}

impl Books {
    pub(crate) fn new() -> Self {
        Self {
            lanes: vec![Lane::default()],
            ..Self::default()
        }
    }

    pub(crate) fn job_window(&self) -> u64 {
        self.lanes[JOB_LANE].window
    }

    pub(crate) fn running_jobs(&self) -> u64 {
        self.lanes[JOB_LANE].running
    }

    /// The place of a run or job, forgotten or not.
    pub(crate) fn find_work(&self, id: &str) -> Option<usize> {
        digest::place(id).filter(|&place| self.work.get(place).is_some_and(|work| work.id == id))
    }

    /// The place of a queue or job. Its id holds the place of its first work.
    pub(crate) fn find_submission(&self, id: &str) -> Option<usize> {
        let place = self.work.get(digest::place(id)?)?.submission;
        (self.submissions[place].id == id).then_some(place)
    }

    pub(crate) fn find_upload(&self, id: &str) -> Option<usize> {
        digest::place(id).filter(|&place| self.uploads.get(place).is_some_and(|file| file.id == id))
    }

    /// Ends and starts work at the very times that it would have, however rarely this is called.
    pub(crate) fn advance(&mut self, now_ms: u64) {
        let (before_ms, now_ms) = (self.now_ms, now_ms.max(self.now_ms));
        if let Some(lane) = self.unfilled.take() {
            self.fill(lane);
        }
        while let Some(&Reverse((end_ms, place))) = self.endings.peek()
            && end_ms <= now_ms
        {
            self.endings.pop();
            self.now_ms = end_ms;
            let item = &self.work[place].item;
            let status = match item.mishap {
                None if item.fails => Status::Failed,
                None => Status::Completed,
                Some(Mishap::UnreadableMedia) => Status::Failed,
                Some(Mishap::Canceled | Mishap::QueueCanceled) => Status::Canceled,
                Some(Mishap::Expired) => Status::Expired,
                Some(Mishap::Stalled) => Status::Stalled,
            };
            self.end(place, status);
        }
        self.now_ms = now_ms;
        self.settle(before_ms);
    }

    /// Makes the charges final that are due. None is dated before `earliest_ms`: up to then a
    /// longer `settle_ms` may have held it back.
    fn settle(&mut self, earliest_ms: u64) {
        while let Some(&(ended_ms, place)) = self.unsettled.front()
            && self.now_ms - ended_ms >= self.settle_ms
        {
            self.unsettled.pop_front();
            self.work[place].settled_ms = Some(earliest_ms.max(ended_ms + self.settle_ms));
        }
    }

    pub(crate) fn apply(&mut self, event: Event) {
        match event {
            Event::Accepted {
                order,
                items,
                claim,
            } => self.accept(order, items, claim),
            Event::Refused { claim, failure } => self.remember(claim, Err(failure)),
            Event::Canceled { id } => {
                if let Some(place) = self.find_work(&id) {
                    self.end(place, Status::Canceled);
                    self.settle(self.now_ms);
                }
            }
            Event::Forgotten { id } => self.forget(&id),
            Event::JobWindow(window) => {
                self.lanes[JOB_LANE].window = window.into();
                self.fill(JOB_LANE);
            }
            Event::SettleMs(settle_ms) => {
                self.settle_ms = settle_ms;
                self.settle(self.now_ms);
            }
            Event::KeysForgotten => self.keys.clear(),
            Event::UploadOffered(upload) => self.uploads.push(upload),
            Event::UploadStored { id } => {
                if let Some(place) = self.find_upload(&id) {
                    self.uploads[place].is_awaited = false;
                }
            }
            Event::Counted(counter) => {
                *match counter {
                    Counter::Submit => &mut self.bill.submits,
                    Counter::Replay => &mut self.bill.replays,
                    Counter::RateLimited => &mut self.bill.rate_limited,
                    Counter::QueueFull => &mut self.bill.queue_full,
                    Counter::Estimate => &mut self.bill.estimates,
                    Counter::Upload => &mut self.bill.uploads,
                    Counter::Download => &mut self.bill.downloads,
                    Counter::KeyAtMediaHost => &mut self.bill.keys_at_media_host,
                } += 1;
            }
        }
    }

    fn accept(&mut self, order: Order, items: Vec<Item>, claim: Option<Claim>) {
        let submission = self.submissions.len();
        let work = self.work.len()..self.work.len() + items.len();
        let (lane, kind, work_kind) = if let Kind::Queue { concurrency } = order.kind {
            self.open_queues += 1;
            self.lanes.push(Lane {
                window: concurrency,
                ..Lane::default()
            });
            (self.lanes.len() - 1, "queue", "run")
        } else {
            self.open_jobs += 1;
            self.jobs.extend(work.clone());
            (JOB_LANE, "job", "job")
        };
        self.bill.most_queues_at_once = self.bill.most_queues_at_once.max(self.open_queues);
        self.bill.most_jobs_at_once = self.bill.most_jobs_at_once.max(self.open_jobs);
        for item in items {
            let fingerprint = digest(&[order.target.as_bytes(), item.json.as_bytes()]);
            let copies = self.unrefunded.entry(fingerprint).or_default();
            self.bill.paid_twice += u64::from(*copies > 0);
            *copies += 1;
            self.bill.renders += 1;
            self.bill.usd_micros = self.bill.usd_micros.saturating_add(item.usd_micros);
            self.work.push(Work {
                id: digest::id(work_kind, order.tag, self.work.len()),
                submission,
                item,
                fingerprint,
                status: Status::Queued,
                started_ms: None,
                ended_ms: None,
                settled_ms: None,
                measures: OnceCell::new(),
            });
        }
        self.lanes[lane].waiting.extend(work.clone());
        self.unfilled = Some(lane);
        if let Some(claim) = claim {
            self.remember(claim, Ok(submission));
        }
        self.submissions.push(Submission {
            id: digest::id(kind, order.tag, work.start),
            order,
            accepted_ms: self.now_ms,
            unfinished: work.len(),
            work,
            forgotten: false,
            slot: claim.map(|claim| claim.slot),
            lane,
        });
    }

    fn remember(&mut self, claim: Claim, outcome: Result<usize, Failure>) {
        let memory = Memory {
            body: claim.body,
            since_ms: self.now_ms,
            outcome,
        };
        self.keys.insert(claim.slot, memory);
    }

    fn forget(&mut self, id: &str) {
        let Some(place) = self.find_submission(id) else {
            return;
        };
        let submission = &mut self.submissions[place];
        submission.forgotten = true;
        // The key may have expired and gone to later work since.
        if let Some(slot) = submission.slot
            && self
                .keys
                .get(&slot)
                .is_some_and(|key| key.outcome.as_ref().ok() == Some(&place))
        {
            self.keys.remove(&slot);
        }
    }

    fn fill(&mut self, lane: usize) {
        let lane = &mut self.lanes[lane];
        while lane.running < lane.window
            && let Some(place) = lane.waiting.pop_front()
        {
            let work = &mut self.work[place];
            if work.status == Status::Queued {
                work.status = Status::Running;
                work.started_ms = Some(self.now_ms);
                lane.running += 1;
                let end_ms = self.now_ms.saturating_add(work.item.duration_ms);
                self.endings.push(Reverse((end_ms, place)));
            }
        }
    }

    /// Canceled work stays in its lane and among the endings, and is passed over here.
    fn end(&mut self, place: usize, status: Status) {
        let work = &mut self.work[place];
        if work.status.is_terminal() {
            return;
        }
        let submission = &mut self.submissions[work.submission];
        let lane = submission.lane;
        self.lanes[lane].running -= u64::from(work.status == Status::Running);
        if lane == JOB_LANE {
            self.stalled_jobs -= u64::from(work.status == Status::Stalled);
            self.stalled_jobs += u64::from(status == Status::Stalled);
        }
        work.status = status;
        if status == Status::Stalled {
            return self.fill(lane);
        }
        work.ended_ms = Some(self.now_ms);
        self.unsettled.push_back((self.now_ms, place));
        if status.is_refunded() {
            let copies = self.unrefunded.entry(work.fingerprint).or_insert(1);
            *copies -= 1;
            self.bill.paid_twice -= u64::from(*copies > 0);
            self.bill.renders -= 1;
            self.bill.refunded += 1;
            self.bill.usd_micros = self.bill.usd_micros.saturating_sub(work.item.usd_micros);
        }
        submission.unfinished -= 1;
        match submission.unfinished {
            0 if lane == JOB_LANE => self.open_jobs -= 1,
            0 => self.open_queues -= 1,
            _ => {}
        }
        self.fill(lane);
    }
}
