//! Claiming and sending: the only code that can build a submit.

mod answers;
pub mod declined;

use std::collections::VecDeque;
use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_campaign::{Campaign, Target};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{
    Change, Claim, FirstSend, Lease, NewTake, Payload, Step, Submission,
};

use renderonce_sume::Request;

use super::spending::{Permit, Spending};
use super::state::{Lane, Owner, RunState};
use super::supply::{Draft, DraftItem, Supply};
use super::tasks::Tasks;
use super::uploads::{Readiness, Uploads};
use crate::plan::Resend;
use crate::plan::keys::Chunk;
use crate::service::{Call, Sender, target};
use crate::standing::doubt::Replay;

/// The smallest account's room for jobs, used until the service tells its own.
const JOBS_AT_FIRST: usize = 12;

/// What it takes to send.
pub struct Outlet<'a> {
    /// Where new submissions go.
    pub route: String,
    pub sender: &'a Sender,
    pub role: Role,
}

/// What a submitter does with its submissions.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Claims and sends them, under the campaign's lock.
    Run,
    /// Only claims them, as queued.
    Queue,
    /// Sends what is queued or in doubt, as this holder of leases.
    Single(u64),
}

/// How much the later parts of the run have in hand.
#[derive(Clone, Copy)]
pub(super) struct Room {
    /// The submissions that are running at the service.
    pub(super) running: usize,
    /// So many results or files wait that nothing more should be sent yet.
    pub(super) is_behind: bool,
}

pub(super) struct Submitter<'a> {
    campaign: &'a Campaign,
    outlet: Outlet<'a>,
    /// These go before any chunk.
    resends: VecDeque<Resend>,
    /// The next of the supply is last. Only the rest of a refused one goes before it.
    drafts: VecDeque<Draft>,
    pub(super) supply: Box<dyn Supply + 'a>,
    sendings: Tasks<Sending>,
    /// How many of `sendings` are doubts from earlier runs.
    resending: usize,
    /// How many submissions may be with the service at once.
    window: usize,
    /// The service has accepted one, and none has gone unanswered since. Until then they go one
    /// at a time, so that a wrong guess about the wire costs one.
    is_trusted: bool,
    /// Submissions whose success could not be read. Nothing new goes while there is one.
    unreadable: Vec<IdempotencyKey>,
    in_a_row: answers::InARow,
    /// When the rate limit lets the next write go, as of the last turn.
    paused_until: Option<Duration>,
    /// When the leases of the sends under way are next renewed.
    renew_at: Duration,
    /// Since when another caller's charge has been awaited, with nothing of its own running.
    awaits_proof_since: Option<Duration>,
    /// Why the ledger last had a submission wait for another's charge.
    pub(super) awaited_proof: Option<Error>,
}

/// A submission that is claimed, and has not had its last answer.
struct Sending {
    permit: Permit,
    submission: Submission,
    payload: Payload,
    takes: Vec<NewTake>,
    /// The positions that ended before the service lost it. Their endings stand.
    ended: Vec<u32>,
    /// `None` for one that was claimed before this run.
    chunk: Option<Chunk>,
    /// The ledger is known to have its claim.
    is_stored: bool,
    failures: u32,
    /// When this run first sent it, by the clock that nobody can set.
    sent: Option<(Duration, u64)>,
}

impl<'a> Submitter<'a> {
    /// `unreadable` are the keys of earlier submissions whose success could not be read.
    pub(super) fn new(
        campaign: &'a Campaign,
        outlet: Outlet<'a>,
        resends: Vec<Resend>,
        mut supply: Box<dyn Supply + 'a>,
        unreadable: Vec<IdempotencyKey>,
    ) -> Self {
        let window = match (&campaign.target, outlet.role) {
            (Target::Format { open_queues, .. }, Role::Run) => *open_queues,
            (Target::Job { .. }, Role::Run) => JOBS_AT_FIRST,
            // What it follows may be others' work, which must not keep its own from going.
            _ => usize::MAX,
        };
        Self {
            campaign,
            outlet,
            resends: resends.into(),
            drafts: supply.next().into_iter().collect(),
            supply,
            sendings: Tasks::new(Owner::Submitter),
            resending: 0,
            window,
            renew_at: Duration::ZERO,
            awaits_proof_since: None,
            awaited_proof: None,
            is_trusted: false,
            unreadable,
            in_a_row: answers::InARow::default(),
            paused_until: None,
        }
    }

    pub(super) fn has_sent_all(&self) -> bool {
        self.drafts.is_empty() && self.resends.is_empty()
    }

    pub(super) fn has_plan_left(&self, run: &RunState<'_>) -> bool {
        !run.is_stopped() && !self.has_sent_all()
    }

    /// Whether some of the plan is left, and the window has room for it.
    pub(super) fn has_room(&self, room: Room, run: &RunState<'_>) -> bool {
        self.has_plan_left(run)
            && !room.is_behind
            && room.running + self.sendings.len() < self.window
    }

    pub(super) fn awaits_answers(&self) -> bool {
        self.sendings.under_way() > 0
    }

    pub(super) fn wakes(&self, running: usize, run: &RunState<'_>) -> Option<Duration> {
        let room = Room {
            running,
            is_behind: false,
        };
        let has_doubt = self
            .resends
            .front()
            .is_some_and(|it| !it.submission.is_queued());
        let has_next = self.has_room(room, run) || (self.has_plan_left(run) && has_doubt);
        let next = self.paused_until.filter(|_| has_next);
        let renewal = self.awaits_answers().then_some(self.renew_at);
        self.sendings
            .wakes(run)
            .into_iter()
            .chain(next)
            .chain(renewal)
            .min()
    }

    pub(super) fn start_calls(
        &mut self,
        room: Room,
        uploads: &Uploads,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        // Read first: if the pause ends during this turn, the next one must still come.
        let paused_until =
            |run: &RunState<'_>| run.may_have_room(Lane::Write).filter(|it| !it.is_zero());
        self.paused_until = paused_until(run);
        if !self.awaits_answers() || run.now() >= self.renew_at {
            self.renew_at = run.now() + Lease::RENEW_EVERY;
            if self.awaits_answers() {
                run.record(Change::Renew(self.lease(run)));
            }
        }
        loop {
            if run.is_stopped() {
                return self.leave_waiting(spending);
            }
            if let Some((_, sending)) = self.sendings.next(run) {
                self.send(sending, spending, run);
            } else if !self.take_up_next(room, uploads, spending, run) && !run.is_stopped() {
                self.paused_until = paused_until(run).or(self.paused_until);
                return;
            }
        }
    }

    pub(super) fn role(&self) -> Role {
        self.outlet.role
    }

    fn lease(&self, run: &RunState<'_>) -> Lease {
        let holder = match self.outlet.role {
            Role::Single(holder) => holder,
            Role::Run | Role::Queue => Lease::RUN,
        };
        Lease {
            holder,
            at_ms: run.calendar_ms(),
        }
    }

    /// Gives up the sends that wait for their turn.
    pub(super) fn leave_waiting(&mut self, spending: &mut Spending) {
        for sending in self.sendings.take_waiting() {
            self.leave(sending, spending);
        }
    }

    /// Takes up the next submission of the plan, if one may go now.
    fn take_up_next(
        &mut self,
        room: Room,
        uploads: &Uploads,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> bool {
        if !self.has_plan_left(run)
            || (self.outlet.role != Role::Queue && !run.has_room(Lane::Write))
            || (!self.is_trusted && self.sendings.len() > 0)
        {
            return false;
        }
        // A doubt is most likely running already, so it waits for no slot.
        if let Some(next) = self.resends.front() {
            if next.submission.is_queued() && !self.may_send_new(room, run) {
                return false;
            }
            let items = next.submission.items as usize;
            let others = self.resends.iter().skip(1).map(Resend::lot);
            let permit = spending.permit(&next.submission.key, next.settings, items, others, run);
            let Some((permit, resend)) =
                permit.and_then(|it| Some((it, self.resends.pop_front()?)))
            else {
                return false;
            };
            self.resending += 1;
            let sending = Sending {
                permit,
                submission: resend.submission,
                payload: resend.payload,
                takes: resend.takes,
                ended: resend.ended,
                chunk: None,
                is_stored: true,
                failures: 0,
                sent: None,
            };
            self.sendings.add(Lane::Write, sending);
            return true;
        }
        self.resending == 0
            && self.may_send_new(room, run)
            && self.claim_next(uploads, spending, run)
    }

    fn may_send_new(&self, room: Room, run: &mut RunState<'_>) -> bool {
        if let Some(key) = self.unreadable.first() {
            // Its replay may be under way.
            if self.resending == 0 {
                run.stop(unreadable(key));
            }
            return false;
        }
        self.has_room(room, run) && run.collection.lets_send()
    }

    fn claim_next(
        &mut self,
        uploads: &Uploads,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> bool {
        let next = &self.drafts[0];
        let refused = match uploads.readiness(next) {
            Readiness::Ready { refused } => refused,
            Readiness::Waiting => return false,
            Readiness::PutOff => {
                run.progress.total -= self.take_draft().map_or(0, |draft| draft.items.len());
                return true;
            }
        };
        let (chunk, count) = (&next.chunk, next.items.len());
        let permit = spending.permit(&chunk.key, chunk.settings, count, [].into_iter(), run);
        let Some((permit, draft)) = permit.and_then(|it| Some((it, self.take_draft()?))) else {
            return false;
        };
        let with_urls = |it: &DraftItem| target::with_urls(&it.json, &it.uploads, uploads.urls());
        let (route, items) = (&self.outlet.route, draft.items.iter().map(with_urls));
        let claim = Claim {
            payload: Payload {
                route: route.clone(),
                body: target::body(&self.campaign.target, route, items.collect()),
            },
            items: count as u32,
            takes: draft.items.into_iter().map(|item| item.take).collect(),
            at_ms: Some(run.calendar_ms()),
            quote: Some(permit.quote()),
        };
        let mut sending = Sending {
            permit,
            submission: Submission::claimed(draft.chunk.key.clone(), &claim),
            payload: claim.payload,
            takes: claim.takes,
            is_stored: false,
            ended: Vec::new(),
            chunk: Some(draft.chunk),
            failures: 0,
            sent: None,
        };
        if let Some((_, cause)) = refused.first() {
            // The ledger notes it as any refusal, so that a chunk which is sent whole can do without these rows.
            sending.claim(run);
            self.end_as_refused(
                sending,
                cause.clone(),
                String::new(),
                refused,
                spending,
                run,
            );
        } else if self.outlet.role == Role::Queue {
            sending.claim(run);
            run.step(&mut sending.submission, Step::Queue(true));
            spending
                .admission(&sending.permit, false)
                .into_iter()
                .for_each(|it| run.record(it));
        } else {
            self.sendings.add(Lane::Write, sending);
        }
        true
    }

    fn take_draft(&mut self) -> Option<Draft> {
        let draft = self.drafts.pop_front();
        if self.drafts.is_empty() {
            self.drafts.extend(self.supply.next());
        }
        draft
    }

    /// Counts a send and asks for its call, unless the submission has grown too old for it.
    fn send(&mut self, mut sending: Sending, spending: &mut Spending, run: &mut RunState<'_>) {
        let (now, calendar_ms) = (run.now(), run.calendar_ms());
        let (first, first_ms) = *sending.sent.get_or_insert((now, calendar_ms));
        // A calendar that was set back since makes it no younger.
        let calendar_ms = calendar_ms.max(first_ms + (now - first).as_millis() as u64);
        let window = self.campaign.replay_window;
        let replay = Replay {
            calendar_ms,
            window,
            sender: Some(self.outlet.sender),
        };
        if replay.why_needs_resolve(&sending.submission).is_some() {
            return self.leave(sending, spending);
        }
        let send = FirstSend {
            at_ms: calendar_ms,
            sender: self.outlet.sender.tag.clone(),
        };
        let origin = self.outlet.sender.origin.clone();
        if !sending.is_stored {
            sending.claim(run);
        }
        let Submission {
            unanswered,
            claimed_ms,
            ..
        } = sending.submission;
        let hold = Step::Hold {
            lease: self.lease(run),
            unanswered,
            claimed_ms,
        };
        run.step(&mut sending.submission, hold);
        run.step(&mut sending.submission, Step::CountUp { send, origin });
        // After a send of its own that went unanswered, the budget has admitted it and still counts it.
        let admission = spending.admission(&sending.permit, unanswered > 0);
        if let Some(admission) = admission.filter(|_| unanswered == 0 || sending.failures == 0) {
            run.record(admission);
        }
        let call = submit(&sending.permit, &sending.payload);
        self.sendings.start(Lane::Write, sending, call, run);
    }

    /// Sends it no more in this run. With no unanswered send it cost nothing; otherwise it stays in
    /// doubt, and counts as paid for.
    fn leave(&mut self, sending: Sending, spending: &mut Spending) {
        self.resending -= usize::from(sending.chunk.is_none());
        if sending.submission.unanswered == 0 {
            spending.give_back(sending.permit);
        }
    }
}

impl Sending {
    /// What a person knows it by.
    fn name(&self) -> String {
        match &self.takes[..] {
            [] => self.submission.key.to_string(),
            [only] => format!("the row `{:.60}`", only.row_id),
            [first, .., last] => format!(
                "the chunk of `{:.60}` to `{:.60}`",
                first.row_id, last.row_id
            ),
        }
    }

    fn claim(&mut self, run: &mut RunState<'_>) {
        let claim = Claim {
            payload: self.payload.clone(),
            items: self.submission.items,
            takes: self.takes.clone(),
            at_ms: self.submission.claimed_ms,
            quote: self.submission.quote,
        };
        run.step(&mut self.submission, Step::Claim(claim));
    }
}

/// The one call that can be charged. Its key comes from the permit.
fn submit(permit: &Permit, payload: &Payload) -> Call {
    Call::Api(Request::submit(&payload.route, permit.key(), &payload.body))
}

pub fn unreadable(key: &IdempotencyKey) -> Error {
    let message = format!(
        "the service took {key}, but its answer holds no id, so nothing new is sent to this target"
    );
    Error::new(ErrorKind::Service, "unreadable_answer", message)
        .with_hint("a route may be wrong. The ledger keeps the reply, and your Sume account shows the work")
        .offering([Action::Doctor, Action::Adopt(key.to_string())])
}
