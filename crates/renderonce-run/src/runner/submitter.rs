//! Claiming and sending: the only code that can build a submit.

mod answers;

use std::collections::VecDeque;
use std::time::Duration;

use renderonce_base::{Action, Error, ErrorKind};
use renderonce_campaign::{Campaign, Target};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Claim, FirstSend, NewTake, Payload, Step, Submission};

use renderonce_sume::Request;

use super::spending::{Permit, Spending};
use super::state::{Lane, Owner, RunState};
use super::supply::{Draft, DraftItem, Supply};
use super::tasks::Tasks;
use super::uploads::{Readiness, Uploads};
use crate::plan::Resend;
use crate::plan::chunks::Chunk;
use crate::service::{Call, Sender, target};
use crate::standing::doubt::Replay;

/// The smallest account's room for jobs, used until the service tells its own.
const JOBS_AT_FIRST: usize = 12;

/// What it takes to send.
pub struct Outlet<'a> {
    /// Where new submissions go.
    pub route: String,
    pub sender: &'a Sender,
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
}

/// A submission that is claimed, and has not had its last answer.
struct Sending {
    permit: Permit,
    submission: Submission,
    payload: Payload,
    takes: Vec<NewTake>,
    /// The positions that ended before the service lost it. Their endings stand.
    ended: Vec<u32>,
    /// `None` for a doubt from an earlier run.
    chunk: Option<Chunk>,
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
        Self {
            campaign,
            outlet,
            resends: resends.into(),
            drafts: supply.next().into_iter().collect(),
            supply,
            sendings: Tasks::new(Owner::Submitter),
            resending: 0,
            window: match campaign.target {
                Target::Format { open_queues, .. } => open_queues,
                Target::Job { .. } => JOBS_AT_FIRST,
            },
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
        let has_next =
            self.has_room(room, run) || (self.has_plan_left(run) && !self.resends.is_empty());
        let next = self.paused_until.filter(|_| has_next);
        self.sendings.wakes(run).into_iter().chain(next).min()
    }

    pub(super) fn start_calls(
        &mut self,
        room: Room,
        uploads: &Uploads,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) {
        // Read first: if the pause ends during this turn, the next one must still come.
        self.paused_until = run.opens(Lane::Write);
        loop {
            if run.is_stopped() {
                return self.leave_waiting(spending);
            }
            if let Some((_, sending)) = self.sendings.next(run) {
                self.send(sending, spending, run);
            } else if !self.take_up_next(room, uploads, spending, run) && !run.is_stopped() {
                self.paused_until = run.opens(Lane::Write).or(self.paused_until);
                return;
            }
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
            || !run.has_room(Lane::Write)
            || (!self.is_trusted && self.sendings.len() > 0)
        {
            return false;
        }
        // A doubt is most likely running already, so it waits for no slot.
        if let Some(next) = self.resends.front() {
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
                failures: 0,
                sent: None,
            };
            self.sendings.add(Lane::Write, sending);
            return true;
        }
        if self.resending > 0 {
            return false;
        }
        if let Some(key) = self.unreadable.first() {
            run.stop(unreadable(key));
            return false;
        }
        self.has_room(room, run)
            && run.collection.lets_send()
            && self.claim_next(uploads, spending, run)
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
            payload: claim.payload.clone(),
            takes: claim.takes.clone(),
            ended: Vec::new(),
            chunk: Some(draft.chunk),
            failures: 0,
            sent: None,
        };
        run.step(&mut sending.submission, Step::Claim(claim));
        match refused.first() {
            // The ledger notes it as any refusal, so that a chunk which is sent whole can do without these rows.
            Some((_, cause)) => self.end_as_refused(
                sending,
                cause.clone(),
                String::new(),
                refused,
                spending,
                run,
            ),
            None => self.sendings.add(Lane::Write, sending),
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
        run.step(&mut sending.submission, Step::CountUp { send, origin });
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

/// The one call that can be charged. Its key comes from the permit.
fn submit(permit: &Permit, payload: &Payload) -> Call {
    Call::Api(Request::submit(&payload.route, permit.key(), &payload.body))
}

fn unreadable(key: &IdempotencyKey) -> Error {
    let message = format!(
        "the service took {key}, but its answer holds no id, so nothing new is sent to this target"
    );
    Error::new(ErrorKind::Service, "unreadable_answer", message)
        .with_hint("a route may be wrong. The ledger keeps the reply, and your Sume account shows the work")
        .offering([Action::Doctor, Action::Adopt(key.to_string())])
}
