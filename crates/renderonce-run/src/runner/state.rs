//! What the parts of a run share: the calls under way with their rate limits, the journal of
//! changes, and whether the run goes on.

mod collection;
mod journal;

use std::sync::Arc;
use std::time::Duration;

use hashbrown::HashMap;
use renderonce_base::{Action, Error, Result, Scope};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Change, Submission, TakeId};
use renderonce_sume::backoff;

pub(super) use self::collection::{Awaited, Collection, Loss, Recent};
use super::options::{Event, Observer, Progress};
use crate::service::{Api, Bounds, Call, Done, RateLimits, Service, Ticket};

/// How often a runner looks for room in a lane that other runners' calls have filled.
const SHARED_LANE_POLL: Duration = Duration::from_millis(15);

/// The part that made a call, and gets its answer.
#[derive(Clone, Copy, Debug)]
pub(super) enum Owner {
    Submitter,
    Follower,
    Uploads,
    Downloads,
}

/// The service limits writes and reads apart, and files go to other hosts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lane {
    Write,
    Read,
    Transfer,
}

impl Lane {
    pub(super) const ALL: [Self; 3] = [Self::Write, Self::Read, Self::Transfer];

    fn calls_max(self) -> usize {
        [16, 32, 8][self as usize]
    }
}

pub(super) struct RunState<'a> {
    pub(super) progress: Progress,
    pub(super) collection: Collection,
    pub(super) is_sandbox: bool,
    scope: Scope,
    ledger: &'a mut Ledger,
    service: &'a mut dyn Service,
    observer: Option<&'a mut dyn Observer>,
    bounds: Bounds,
    pub(super) rate_limits: Arc<RateLimits>,
    under_way: HashMap<Ticket, (Owner, Lane)>,
    /// Calls that start after the next commit.
    outbox: Vec<(Ticket, Call)>,
    journal: Vec<Change>,
    /// The sends that the ledger has declined since the last turn, and why.
    declined: Vec<(Ticket, Error)>,
    /// How many changes were dropped, as another caller had come first.
    pub(super) overtaken: usize,
    /// A batch that the ledger declines is an error, and is not tried again in parts.
    pub(super) is_all_or_nothing: bool,
    /// When the journal must be committed.
    commit_by: Option<Duration>,
    /// Once this is set nothing more is sent, and what is running is still collected.
    stop: Option<Error>,
    is_halted: bool,
    /// The first fault that held up one row and no other.
    trouble: Option<Error>,
    /// The end of the last long wait that the user was told of.
    told_until: Duration,
    /// How long a busy service has had this run pause, in all.
    paused: Duration,
}

impl<'a> RunState<'a> {
    pub(super) fn new(
        scope: Scope,
        ledger: &'a mut Ledger,
        api: &'a mut Api<'_>,
        observer: Option<&'a mut dyn Observer>,
    ) -> Self {
        Self {
            progress: Progress::default(),
            collection: Collection::default(),
            is_sandbox: false,
            scope,
            ledger,
            bounds: api.bounds.clone(),
            rate_limits: api.service.rate_limits(),
            service: &mut *api.service,
            observer,
            declined: Vec::new(),
            overtaken: 0,
            is_all_or_nothing: false,
            under_way: HashMap::new(),
            outbox: Vec::new(),
            journal: Vec::new(),
            commit_by: None,
            stop: None,
            is_halted: false,
            trouble: None,
            told_until: Duration::ZERO,
            paused: Duration::ZERO,
        }
    }

    pub(super) fn now(&self) -> Duration {
        self.service.now()
    }

    pub(super) fn calendar_ms(&self) -> u64 {
        self.service.calendar_ms()
    }

    pub(super) fn take_id(&self, submission: &Submission, position: u32) -> TakeId {
        TakeId::of(&self.scope.target, submission, position, self.is_sandbox)
    }

    pub(super) fn route_of(&self, url: &str) -> Option<String> {
        self.service.route_of(url)
    }

    pub(super) fn no_wait(&self) -> bool {
        self.bounds.no_wait
    }

    pub(super) fn check_bounds(&self) -> Result<()> {
        self.bounds.check(self.now())
    }

    pub(super) fn has_room(&self, lane: Lane) -> bool {
        let rate_limit = &self.rate_limits.lanes()[lane as usize];
        rate_limit.in_flight() < lane.calls_max() && rate_limit.allows(self.now())
    }

    /// When the rate limit next lets a call of `lane` go, if it holds them back.
    pub(super) fn opens(&self, lane: Lane) -> Option<Duration> {
        self.rate_limits.lanes()[lane as usize].opens(self.now())
    }

    /// When to look again for room in `lane`. `None` if it comes when a call of this run ends.
    pub(super) fn may_have_room(&self, lane: Lane) -> Option<Duration> {
        let is_own = || self.under_way.values().any(|it| it.1 == lane);
        self.opens(lane).or_else(|| match self.has_room(lane) {
            true => Some(Duration::ZERO),
            false => (!is_own()).then(|| self.now() + SHARED_LANE_POLL),
        })
    }

    /// Asks for a call, which starts once what has been recorded so far is committed.
    pub(super) fn call(&mut self, owner: Owner, lane: Lane, call: Call) -> Ticket {
        let ticket = self.service.ticket();
        self.rate_limits.lanes()[lane as usize].start();
        self.under_way.insert(ticket, (owner, lane));
        self.outbox.push((ticket, call));
        ticket
    }

    pub(super) fn has_calls(&self) -> bool {
        !self.under_way.is_empty()
    }

    /// When to try again after so many failures in a row, and not before the service said.
    pub(super) fn retry_time(&mut self, failures: u32, told: Option<Duration>) -> Duration {
        let own = backoff(
            if told.is_some() { 1 } else { failures },
            self.service.jitter(),
        );
        self.now() + own.max(told.unwrap_or_default())
    }

    /// Holds back the calls of `lanes` while the service is busy, and says so once.
    pub(super) fn pause(&mut self, lanes: &[Lane], until: Duration, cause: &str) {
        if self.opens(Lane::Write).is_none() {
            let wait = until.saturating_sub(self.now());
            self.notice(&format!(
                "the service is busy ({cause}): waiting {wait:.1?}"
            ));
        }
        self.paused += until.saturating_sub(self.told_until.max(self.now()));
        self.told_until = self.told_until.max(until);
        for &lane in lanes {
            self.rate_limits.lanes()[lane as usize].pause_until(until);
        }
    }

    /// The pause that a rate limit puts on every call to the service.
    pub(super) fn pause_for_429(&mut self, told: Option<Duration>, cause: &str) {
        let until = self.retry_time(3, told);
        self.pause(&[Lane::Write, Lane::Read], until, cause);
    }

    /// Whether a run with no call under way waits until `wakes`. It says why a wait is long.
    pub(super) fn will_wait(&mut self, wakes: Option<Duration>) -> bool {
        let until = wakes.unwrap_or_default();
        let wait = until.saturating_sub(self.now());
        if wait <= Bounds::SHORT_WAIT {
            // Short pauses can follow each other for ever.
            let has_had_enough = self.no_wait() && self.paused > Bounds::SHORT_WAIT;
            if has_had_enough {
                self.notice("the service stays busy, so the rest is left for the next run");
            }
            return !has_had_enough;
        }
        let seconds = wait.as_secs();
        if self.no_wait() {
            self.notice(&format!(
                "the service wants a wait of {seconds} s, so the rest is left for the next run"
            ));
            return false;
        }
        if until > self.told_until && Lane::ALL.iter().any(|&lane| self.opens(lane) == wakes) {
            self.told_until = until;
            self.notice(&format!(
                "the account's rate limit is used up: waiting {seconds} s"
            ));
        }
        true
    }

    /// The calls that have ended by `until`, or sooner if a commit or the deadline is due.
    pub(super) fn wait(&mut self, until: Option<Duration>) -> Vec<(Owner, Ticket, Done)> {
        let idle = self
            .has_calls()
            .then(|| self.now() + Duration::from_secs(1));
        let until = until.or(idle).unwrap_or_default();
        let sooner = [self.commit_by, self.bounds.deadline].into_iter().flatten();
        self.wait_past_deadline(sooner.fold(until, Duration::min))
    }

    pub(super) fn wait_past_deadline(&mut self, until: Duration) -> Vec<(Owner, Ticket, Done)> {
        let (ended, now) = (self.service.wait(until), self.service.now());
        let finish = |(ticket, done): (Ticket, Done)| {
            let (owner, lane) = self.under_way.remove(&ticket)?;
            let reply = match &done {
                Done::Api(outcome) => outcome.as_ref().ok(),
                _ => None,
            };
            self.rate_limits.lanes()[lane as usize].finish(now, reply);
            Some((owner, ticket, done))
        };
        ended.into_iter().filter_map(finish).collect()
    }

    /// Sends nothing more.
    pub(super) fn stop(&mut self, error: Error) {
        self.stop.get_or_insert(error);
    }

    /// Ends the run without waiting for what is running.
    pub(super) fn halt(&mut self, error: Error) {
        self.stop(error);
        self.is_halted = true;
    }

    /// Has the run end with `error`, once all the rest is done.
    pub(super) fn note_trouble(&mut self, error: Error) {
        self.trouble.get_or_insert(error);
    }

    /// Gives up collecting something, and stops the run if that keeps happening.
    pub(super) fn fail_to_collect(&mut self, loss: Loss, error: impl FnOnce() -> Error) {
        if self.collection.fail(loss) {
            self.stop(error());
        }
    }

    pub(super) fn is_stopped(&self) -> bool {
        self.stop.is_some()
    }

    pub(super) fn is_halted(&self) -> bool {
        self.is_halted
    }

    pub(super) fn take_error(&mut self) -> Option<Error> {
        self.stop.take().or(self.trouble.take())
    }

    pub(super) fn tell(&mut self, event: Event<'_>) {
        if let Some(observer) = &mut self.observer {
            observer.event(event);
        }
    }

    pub(super) fn notice(&mut self, text: &str) {
        self.tell(Event::Notice(text));
    }

    pub(super) fn warn(&mut self, text: &str) {
        self.tell(Event::Warning(text));
    }

    pub(super) fn offer(&mut self, action: Action) {
        self.tell(Event::Offer(&action));
    }
}

impl Drop for RunState<'_> {
    /// The calls that it leaves under way must not hold other runners' room for ever.
    fn drop(&mut self) {
        let now = self.now();
        for (_, lane) in self.under_way.values() {
            self.rate_limits.lanes()[*lane as usize].finish(now, None);
        }
    }
}
