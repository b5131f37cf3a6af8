//! What each change writes.

use std::mem::discriminant;

use renderonce_base::{Result, Scope};
use renderonce_keys::IdempotencyKey;

use super::driver::{Driver, values};

use super::receipts::{Receipt, has_line_before_sending};
use super::rows::{ReplyKind, TakeRow};
use super::writer::{self, OnConflict, Replies, Writer};
use super::{budget, fault, reader, records};
use crate::model::{
    Admission, Change, Claim, Ending, NewTake, State, Step, Submission, TakeState, stale,
};

/// The members of those `$changes` that match.
macro_rules! members {
    ($changes:expr, $pattern:pat => $members:expr) => {
        $changes.iter().filter_map(|change| match change {
            $pattern => Some($members),
            _ => None,
        })
    };
}

/// Makes `changes` inside a transaction that writes. If it `gives_receipts`, it gives the lines
/// that they call for.
pub(super) fn apply(
    driver: &mut dyn Driver,
    scope: &Scope,
    changes: &[Change],
    gives_receipts: bool,
) -> Result<Vec<Receipt>> {
    apply_shared(driver, changes)?;
    let admissions: Vec<&Admission> = members!(changes, Change::Admit(it) => &**it).collect();
    let budget = admissions
        .first()
        .map(|it| budget::take_turns(driver, scope, &it.limit));
    let budget = budget.transpose()?;
    let adds = |change: &Change| {
        !matches!(
            change,
            Change::Withdraw | Change::Upload { .. } | Change::Share(None) | Change::Recount
        )
    };
    let mut writer = Writer::new(driver, scope, changes.iter().any(adds))?;
    let touched = write(&mut writer, scope, changes, OnConflict::Replace)?;
    let mut receipts = Vec::new();
    for it in touched.iter().filter(|_| gives_receipts) {
        receipts.extend(it.receipt(&mut writer, scope)?);
    }
    let is_record_of_work = |change: &Change| matches!(change, Change::Alias(_) | Change::Fact(_));
    writer.finish(!touched.is_empty() || changes.iter().any(is_record_of_work))?;
    if let Some(scopes) = budget {
        budget::check(driver, scope, &scopes, &admissions)?;
    }
    Ok(receipts)
}

/// A submission that was changed, and what the receipts must be told of it.
pub(super) struct Touched<'a> {
    number: i64,
    submission: Submission,
    news: News<'a>,
}

enum News<'a> {
    Nothing,
    /// It is being sent, to the service at this origin.
    Sent(&'a str),
    Accepted(&'a str),
    /// The service has nothing of it, or the user has said so.
    Closed,
}

impl Touched<'_> {
    fn receipt(&self, writer: &mut Writer, scope: &Scope) -> Result<Option<Receipt>> {
        let (submission, is_chunk) = (&self.submission, has_line_before_sending(scope));
        let mut line = Receipt::naming(scope, submission);
        match &self.news {
            News::Accepted(origin) => {
                return writer
                    .reader
                    .receipt(scope, origin, self.number, submission);
            }
            News::Sent(origin) if is_chunk => {
                return writer
                    .reader
                    .receipt(scope, origin, self.number, submission);
            }
            News::Closed if is_chunk => line.is_closed = true,
            _ => return Ok(None),
        }
        Ok(Some(line))
    }
}

/// Makes the changes that concern the writer's scope alone.
pub(super) fn write<'a>(
    writer: &mut Writer,
    scope: &Scope,
    changes: &'a [Change],
    on_conflict: OnConflict,
) -> Result<Vec<Touched<'a>>> {
    let mut touched = Vec::new();
    // Neighbours of one kind share their statements, and so their round trips.
    let is_alike = |one: &Change, next: &Change| match (one, next) {
        (_, Change::Step(_, Step::Claim(_))) => false,
        (Change::Step(one, _), Change::Step(next, _)) => one == next,
        _ => discriminant(one) == discriminant(next),
    };
    for alike in changes.chunk_by(is_alike) {
        match &alike[0] {
            Change::Step(key, _) => {
                let steps: Vec<&Step> = members!(alike, Change::Step(_, step) => step).collect();
                touched.push(take_steps(writer, key, &steps)?);
            }
            Change::Fact(_) => writer.add_facts(members!(alike, Change::Fact(it) => it))?,
            Change::Withdraw => {
                let closed = |submission| Touched {
                    number: 0,
                    submission,
                    news: News::Closed,
                };
                touched.extend(writer.withdraw()?.into_iter().map(closed));
            }
            Change::Decide(_) => {
                records::add_decisions(
                    &mut writer.reader,
                    members!(alike, Change::Decide(it) => &**it),
                )?;
            }
            Change::Word(_) => {
                for wording in members!(alike, Change::Word(it) => it) {
                    records::add_wording(writer.reader.driver, &scope.campaign, wording)?;
                }
            }
            Change::ListJobs(listed) => {
                let sql = "UPDATE scopes SET listed_jobs = ?2 WHERE id = ?1";
                writer
                    .reader
                    .driver
                    .execute(sql, &values![writer.reader.scope, listed])?;
            }
            Change::Alias(_) => {
                writer.alias(members!(alike, Change::Alias(alias) => alias), on_conflict)?;
            }
            Change::Prove(_) => writer.prove(members!(alike, Change::Prove(it) => it))?,
            Change::Publish(_) => {
                writer.publish(members!(alike, Change::Publish(it) => it), on_conflict)?;
            }
            Change::Renew(lease) => {
                let sql = "UPDATE submissions SET held_ms = ?3
                    WHERE scope = ?1 AND state = 0 AND unanswered > 0 AND holder = ?2";
                let row = values![writer.reader.scope, Some(lease.holder), Some(lease.at_ms)];
                writer.reader.driver.execute(sql, &row)?;
            }
            Change::Share(budget) => writer.share(&scope.campaign, budget.as_ref())?,
            Change::Recount => {
                let sql = "DELETE FROM totals WHERE scope = ?1";
                writer
                    .reader
                    .driver
                    .execute(sql, &values![writer.reader.scope])?;
            }
            Change::Upload { .. } | Change::Admit(_) => {}
        }
    }
    Ok(touched)
}

/// The part of `changes` that concerns every scope: the uploads and the origin.
fn apply_shared(driver: &mut dyn Driver, changes: &[Change]) -> Result<()> {
    let mut uploads = members!(changes, Change::Upload { sha256, url } => (sha256, url)).peekable();
    if uploads.peek().is_some() {
        writer::take_shared_turn(driver)?;
        uploads.try_for_each(|(sha256, url)| {
            writer::add_upload(driver, sha256, url, OnConflict::Replace)
        })?;
    }
    let mut ours = None;
    let mut is_read = false;
    for step in members!(changes, Change::Step(_, step) => step) {
        let (Step::CountUp { origin, .. } | Step::Accept { origin, .. }) = step else {
            continue;
        };
        if !is_read {
            (ours, is_read) = (reader::origin(driver)?, true);
        }
        match (step, &ours) {
            (Step::CountUp { .. }, Some(ours)) if ours != origin => {
                return Err(fault::other_origin(ours, origin));
            }
            // An id is stored whoever gave it: the work is paid for by now.
            (Step::Accept { .. }, None) => {
                writer::take_shared_turn(driver)?;
                writer::adopt_origin(driver, origin)?;
                is_read = false;
            }
            _ => {}
        }
    }
    Ok(())
}

/// Steps of one submission, of which only the first may be a claim.
fn take_steps<'a>(
    writer: &mut Writer,
    key: &IdempotencyKey,
    steps: &[&'a Step],
) -> Result<Touched<'a>> {
    let ((number, stored), steps) = match steps {
        [Step::Claim(new), rest @ ..] => (claim(writer, key, new)?, rest),
        _ => (find(writer, key)?, steps),
    };
    let mut submission = stored.clone();
    let check_ended = |has_ended: bool, position: u32| match has_ended {
        true => Ok(()),
        false => Err(stale(format!("item {position} of `{key}` has not ended"))),
    };
    let are_endings =
        |one: &&Step, next: &&Step| matches!((one, next), (Step::End { .. }, Step::End { .. }));
    for alike in steps.chunk_by(are_endings) {
        alike.iter().try_for_each(|step| submission.advance(step))?;
        match alike[0] {
            Step::End { .. } => {
                writer.end_as_read(number, members!(alike, Step::End { ending, .. } => ending))?;
            }
            Step::Refuse { named, .. } => {
                writer.end(number, &named.iter().map(refusal).collect::<Vec<_>>())?;
                writer.delete_pending_takes(number)?;
            }
            Step::Release => writer.delete_pending_takes(number)?,
            Step::Reopen(takes) => {
                writer.add_paid_takes(number, &take_rows(&submission, takes)?)?
            }
            Step::RestoreBody(payload) => writer.store_payload(number, key, payload)?,
            Step::Relist { position, files } => {
                check_ended(writer.relist(number, *position, files)?, *position)?;
            }
            Step::Charge {
                position,
                cost,
                at_ms,
            } => {
                check_ended(writer.charge(number, *position, *cost, *at_ms)?, *position)?;
            }
            _ => {}
        }
    }
    let replies: Replies = steps.iter().filter_map(|step| reply(step)).collect();
    writer.keep_replies(number, &replies)?;
    writer.update(number, &stored, &submission)?;
    let news = steps.iter().rev().find_map(|step| match step {
        Step::Accept { origin, .. } => Some(News::Accepted(origin)),
        Step::CountUp { origin, .. }
            if stored.unanswered == 0 && submission.state == State::Claimed =>
        {
            Some(News::Sent(origin))
        }
        Step::Refuse { .. } | Step::Release if submission.service_id.is_none() => {
            Some(News::Closed)
        }
        _ => None,
    });
    Ok(Touched {
        number,
        submission,
        news: news.unwrap_or(News::Nothing),
    })
}

fn find(writer: &mut Writer, key: &IdempotencyKey) -> Result<(i64, Submission)> {
    let found = writer.reader.submission(key)?;
    found.ok_or_else(|| stale(format!("it has no submission `{key}`")))
}

fn claim(writer: &mut Writer, key: &IdempotencyKey, claim: &Claim) -> Result<(i64, Submission)> {
    let Claim { payload, takes, .. } = claim;
    let submission = Submission::claimed(key.clone(), claim);
    let Some(number) = writer.add_submission(&submission, payload)? else {
        return Err(stale(format!("the key `{key}` is already claimed")));
    };
    if !writer.add_takes(number, &take_rows(&submission, takes)?)? {
        return Err(stale(format!("an item of `{key}` is already claimed")));
    }
    Ok((number, submission))
}

fn take_rows<'a>(submission: &Submission, takes: &'a [NewTake]) -> Result<Vec<TakeRow<'a>>> {
    let row = |take: &'a NewTake| {
        submission
            .check_position(take.position)
            .map(|()| TakeRow::of(take))
    };
    takes.iter().map(row).collect()
}

fn refusal((position, cause): &(u32, String)) -> Ending {
    Ending::unstarted(*position, TakeState::Refused, cause.clone())
}

fn reply(step: &Step) -> Option<((ReplyKind, u32), &str)> {
    let (kind, position, reply) = match step {
        Step::Note {
            reply,
            is_unreadable: false,
            ..
        } => (ReplyKind::Error, 0, reply.as_ref()?),
        Step::Note { reply, .. } => (ReplyKind::Unreadable, 0, reply.as_ref()?),
        Step::Accept { reply, .. } => (ReplyKind::Accepted, 0, reply),
        Step::Refuse { reply, .. } => (ReplyKind::Refused, 0, reply),
        Step::Conflict { reply, .. } => (ReplyKind::Conflict, 0, reply),
        Step::End { ending, reply } => (ReplyKind::Ending, ending.position, reply.as_ref()?),
        _ => return None,
    };
    Some(((kind, position), reply))
}
