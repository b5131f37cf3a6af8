//! What each change does, and from which states.

use std::mem::discriminant;

use renderonce_keys::IdempotencyKey;

use super::driver::Driver;
use super::rows::{ReplyKind, TakeRow};
use super::writer::{self, Existing, Replies, Writer};
use super::{
    Change, Ending, NewTake, Payload, Scope, State, Step, Submission, TakeState, fault, reader,
};
use crate::error::Result;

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
        matches!(
            change,
            Change::Step(..) | Change::Keep(_) | Change::Alias(_)
        )
    };
    let mut writer = Writer::new(driver, scope, changes.iter().any(adds))?;
    // Neighbours of one kind share their statements, and so their round trips.
    let is_alike = |one: &Change, next: &Change| match (one, next) {
        (_, Change::Step(_, Step::Claim { .. })) => false,
        (Change::Step(one, _), Change::Step(next, _)) => one == next,
        _ => discriminant(one) == discriminant(next),
    };
    for alike in changes.chunk_by(is_alike) {
        match &alike[0] {
            Change::Step(key, _) => {
                let steps: Vec<&Step> = members!(alike, Change::Step(_, step) => step).collect();
                take_steps(&mut writer, key, &steps)?;
            }
            Change::Withdraw => writer.withdraw()?,
            Change::Mark(..) => {
                writer.mark(members!(alike, Change::Mark(item, number) => (*item, *number)))?;
            }
            Change::Keep(_) => {
                writer.keep(members!(alike, Change::Keep(keep) => keep), Existing::Goes)?;
            }
            Change::Alias(_) => {
                writer.alias(
                    members!(alike, Change::Alias(alias) => alias),
                    Existing::Goes,
                )?;
            }
            Change::Upload { .. } => {}
        }
    }
    writer.finish()
}

/// The part of `changes` that concerns every scope: the uploads and the origin.
fn apply_shared(driver: &mut dyn Driver, changes: &[Change]) -> Result<()> {
    let mut uploads = members!(changes, Change::Upload { sha256, url } => (sha256, url)).peekable();
    if uploads.peek().is_some() {
        writer::take_shared_turn(driver)?;
        uploads.try_for_each(|(sha256, url)| writer::add_upload(driver, sha256, url))?;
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
        [
            Step::Claim {
                payload,
                items,
                takes,
            },
            rest @ ..,
        ] => (claim(writer, key, payload, *items, takes)?, rest),
        _ => {
            let found = writer.reader.submission(key)?;
            (
                found.ok_or_else(|| fault::stale(format!("it has no submission `{key}`")))?,
                steps,
            )
        }
    };
    let mut submission = stored.clone();
    let check_ended = |has_ended: bool, position: u32| match has_ended {
        true => Ok(()),
        false => Err(fault::stale(format!(
            "item {position} of `{key}` has not ended"
        ))),
    };
    let are_endings =
        |one: &&Step, next: &&Step| matches!((one, next), (Step::End { .. }, Step::End { .. }));
    for alike in steps.chunk_by(are_endings) {
        alike
            .iter()
            .try_for_each(|step| advance(&mut submission, step))?;
        match alike[0] {
            Step::End { .. } => {
                writer.end(number, members!(alike, Step::End { ending, .. } => ending))?;
            }
            Step::Refuse { named, .. } => {
                writer.end(number, &named.iter().map(refusal).collect::<Vec<_>>())?;
                writer.delete_pending_takes(number)?;
            }
            Step::Release => writer.delete_pending_takes(number)?,
            Step::Measure {
                position,
                artifacts,
            } => {
                check_ended(writer.measure(number, *position, artifacts)?, *position)?;
            }
            Step::Charge { position, cost } => {
                check_ended(writer.charge(number, *position, *cost)?, *position)?;
            }
            _ => {}
        }
    }
    let replies: Replies = steps.iter().filter_map(|step| reply(step)).collect();
    writer.keep_replies(number, &replies)?;
    writer.update(number, &stored, &submission)
}

fn claim(
    writer: &mut Writer,
    key: &IdempotencyKey,
    payload: &Payload,
    items: u32,
    takes: &[NewTake],
) -> Result<(i64, Submission)> {
    let submission = Submission::claimed(key.clone(), items);
    takes
        .iter()
        .try_for_each(|take| check_position(&submission, take.position))?;
    let Some(number) = writer.add_submission(&submission, payload)? else {
        return Err(fault::stale(format!("the key `{key}` is already claimed")));
    };
    let takes = takes.iter().map(|take| TakeRow {
        position: take.position,
        fingerprint: take.fingerprint,
        number: take.number,
        state: TakeState::Pending,
        is_marked: false,
        row_id: &take.row_id,
    });
    if !writer.add_takes(number, &takes.collect::<Vec<_>>())? {
        return Err(fault::stale(format!(
            "an item of `{key}` is already claimed"
        )));
    }
    Ok((number, submission))
}

/// The state machine: every step that is allowed, and what it does to the submission.
pub(crate) fn advance(submission: &mut Submission, step: &Step) -> Result<()> {
    use State::{Accepted, Claimed, Conflict, Finished, Lost, Refused, Released};

    match (submission.state, step) {
        (Claimed, Step::CountUp { send, .. }) => {
            submission.unanswered = submission.unanswered.saturating_add(1);
            submission.first_send.get_or_insert_with(|| send.clone());
        }
        (Claimed, Step::CountDown) if submission.unanswered > 0 => {
            submission.unanswered -= 1;
            if submission.unanswered == 0 {
                submission.first_send = None;
            }
        }
        (
            Claimed,
            Step::Note {
                error,
                is_unreadable,
                ..
            },
        ) => {
            submission.error = Some(error.clone());
            submission.is_unreadable |= is_unreadable;
        }
        (
            Claimed | Conflict | Lost,
            Step::Accept {
                service_id,
                status_route,
                ..
            },
        ) => {
            settle(submission, Accepted);
            submission.service_id = Some(service_id.clone());
            submission.status_route.clone_from(status_route);
            submission.error = None;
        }
        (Claimed, Step::Refuse { error, named, .. }) if submission.unanswered == 0 => {
            named
                .iter()
                .try_for_each(|(position, _)| check_position(submission, *position))?;
            submission.state = Refused;
            submission.error = Some(error.clone());
        }
        (Claimed, Step::Conflict { error, .. }) => {
            submission.state = Conflict;
            submission.error = Some(error.clone());
        }
        (Accepted, Step::Lose) => submission.state = Lost,
        (Lost, Step::Recover) => submission.state = Accepted,
        (Accepted | Lost, Step::End { ending, .. }) if ending.state != TakeState::Pending => {
            check_position(submission, ending.position)?;
        }
        (_, Step::Measure { .. } | Step::Charge { .. }) => {}
        (Accepted, Step::Finish) => submission.state = Finished,
        (Claimed | Conflict | Lost, Step::Replay) => {
            submission.state = Claimed;
            submission.unanswered = submission.unanswered.max(1);
            submission.first_send = None;
            submission.service_id = None;
            submission.status_route = None;
        }
        (Claimed | Conflict | Lost, Step::Release) => settle(submission, Released),
        _ => {
            return Err(fault::stale(format!(
                "`{}` {}",
                submission.key,
                standing(submission)
            )));
        }
    }
    Ok(())
}

/// Ends the doubt.
fn settle(submission: &mut Submission, state: State) {
    submission.state = state;
    submission.unanswered = 0;
    submission.first_send = None;
    submission.is_unreadable = false;
}

/// Ends a sentence that starts with the submission's key.
pub(super) fn standing(submission: &Submission) -> &'static str {
    match submission.state {
        State::Claimed if submission.unanswered == 0 => "is not sent",
        State::Claimed => "is in doubt",
        State::Accepted => "is accepted",
        State::Finished => "is finished",
        State::Refused => "was refused",
        State::Conflict => "is in conflict",
        State::Lost => "is lost",
        State::Released => "was released",
    }
}

fn check_position(submission: &Submission, position: u32) -> Result<()> {
    if position < submission.items {
        return Ok(());
    }
    Err(fault::stale(format!(
        "`{}` has no item {position}",
        submission.key
    )))
}

fn refusal((position, cause): &(u32, String)) -> Ending {
    Ending {
        position: *position,
        state: TakeState::Refused,
        run_id: None,
        artifacts: Vec::new(),
        cost: None,
        is_cost_pending: false,
        error: Some(cause.clone()),
    }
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
