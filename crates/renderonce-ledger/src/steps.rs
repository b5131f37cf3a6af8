//! What each change writes.

use std::mem::discriminant;

use renderonce_base::{Result, Scope};
use renderonce_keys::IdempotencyKey;

use super::driver::Driver;
use super::records::OnConflict;
use super::rows::{Mark, ReplyKind, TakeRow};
use super::writer::{self, Replies, Writer};
use super::{fault, reader};
use crate::model::{Change, Claim, Ending, NewTake, Step, Submission, TakeState, stale};

/// The members of those `$changes` that match.
macro_rules! members {
    ($changes:expr, $pattern:pat => $members:expr) => {
        $changes.iter().filter_map(|change| match change {
            $pattern => Some($members),
            _ => None,
        })
    };
}

/// Makes `changes` inside a transaction that writes.
pub(super) fn apply(driver: &mut dyn Driver, scope: &Scope, changes: &[Change]) -> Result<()> {
    apply_shared(driver, changes)?;
    let adds = |change: &Change| {
        !matches!(
            change,
            Change::Withdraw | Change::Mark(..) | Change::Unmark(..) | Change::Upload { .. }
        )
    };
    let mut writer = Writer::new(driver, scope, changes.iter().any(adds))?;
    write(&mut writer, changes, OnConflict::Replace)?;
    writer.finish()
}

/// Makes the changes that concern the writer's scope alone.
pub(super) fn write(
    writer: &mut Writer,
    changes: &[Change],
    on_conflict: OnConflict,
) -> Result<()> {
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
                take_steps(writer, key, &steps)?;
            }
            Change::Withdraw => writer.withdraw()?,
            Change::Mark(..) => {
                writer.mark(members!(alike, Change::Mark(item, number) => (*item, *number)))?;
            }
            Change::Keep(_) => {
                writer.keep(members!(alike, Change::Keep(keep) => keep), on_conflict)?;
            }
            Change::Alias(_) => {
                writer.alias(members!(alike, Change::Alias(alias) => alias), on_conflict)?;
            }
            Change::Unmark(..) => {
                writer.unmark(members!(alike, Change::Unmark(item, number) => (*item, *number)))?;
            }
            Change::Verdict(_) => writer.judge(members!(alike, Change::Verdict(it) => it))?,
            Change::Prove(_) => writer.prove(members!(alike, Change::Prove(it) => it))?,
            Change::Publish(_) => {
                writer.publish(members!(alike, Change::Publish(it) => it), on_conflict)?;
            }
            Change::Upload { .. } => {}
        }
    }
    Ok(())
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
fn take_steps(writer: &mut Writer, key: &IdempotencyKey, steps: &[&Step]) -> Result<()> {
    let ((number, stored), steps) = match steps {
        [Step::Claim(new), rest @ ..] => (claim(writer, key, new)?, rest),
        _ => {
            let found = writer.reader.submission(key)?;
            (
                found.ok_or_else(|| stale(format!("it has no submission `{key}`")))?,
                steps,
            )
        }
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
                writer.end(number, members!(alike, Step::End { ending, .. } => ending))?;
            }
            Step::Refuse { named, .. } => {
                writer.end(number, &named.iter().map(refusal).collect::<Vec<_>>())?;
                writer.delete_pending_takes(number)?;
            }
            Step::Release => writer.delete_pending_takes(number)?,
            Step::Reopen(takes) => add_takes(writer, number, &submission, takes)?,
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
    writer.update(number, &stored, &submission)
}

fn claim(writer: &mut Writer, key: &IdempotencyKey, claim: &Claim) -> Result<(i64, Submission)> {
    let Claim { payload, takes, .. } = claim;
    let submission = Submission::claimed(key.clone(), claim);
    let Some(number) = writer.add_submission(&submission, payload)? else {
        return Err(stale(format!("the key `{key}` is already claimed")));
    };
    add_takes(writer, number, &submission, takes)?;
    Ok((number, submission))
}

fn add_takes(
    writer: &mut Writer,
    number: i64,
    submission: &Submission,
    takes: &[NewTake],
) -> Result<()> {
    takes
        .iter()
        .try_for_each(|take| submission.check_position(take.position))?;
    let takes = takes.iter().map(|take| TakeRow {
        position: take.position,
        fingerprint: take.fingerprint,
        number: take.number,
        state: TakeState::Pending,
        mark: Mark::Unmarked,
        row_id: &take.row_id,
    });
    if !writer.add_takes(number, &takes.collect::<Vec<_>>())? {
        let key = &submission.key;
        return Err(stale(format!("an item of `{key}` is already claimed")));
    }
    Ok(())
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
