//! Bringing one submission into a ledger. It only ever adds to what the ledger knows.

use std::collections::{BTreeMap, BTreeSet};

use renderonce_base::Result;

use super::record::{Record, TakeRecord};
use crate::fault;
use crate::model::State::{Accepted, Claimed, Conflict, Finished, Lost, Refused, Released};
use crate::model::{Ending, Step, Submission, TakeState};

use crate::writer::{Replies, Writer};

pub(crate) enum Merged {
    Added,
    Known,
    /// Why the two cannot be merged. The transaction must not be committed.
    Disputed(String),
}

pub(crate) fn merge(writer: &mut Writer, theirs: &Record) -> Result<Merged> {
    let key = &theirs.key;
    if let Some(number) = writer.add_submission(&theirs.submission(), &theirs.payload())? {
        let takes: Vec<_> = theirs.takes.iter().map(TakeRecord::row).collect();
        writer.add_paid_takes(number, &takes)?;

        writer.end(number, &theirs.endings().collect::<Vec<_>>())?;
        writer.keep_replies(number, &replies(theirs))?;
        return Ok(Merged::Added);
    }

    let number = writer
        .reader
        .submission(key)?
        .map_or(0, |(number, _)| number);
    let Some((_, ours)) = Record::read(&mut writer.reader, &(number..=number))?.pop() else {
        return Err(fault::damaged(format!(
            "it both has and lacks the key `{key}`"
        )));
    };
    let old = ours.submission();
    let mut news = match News::between(&ours, theirs) {
        Ok(news) => news,
        Err(dispute) => return Ok(Merged::Disputed(format!("`{key}` {dispute}"))),
    };
    let gains_body = !ours.payload().is_known() && theirs.payload().is_known();
    if gains_body {
        news.submission.lacks_body = false;
        writer.store_payload(number, key, &theirs.payload())?;
    }
    let is_known = !gains_body
        && news.submission == old
        && news.endings.is_empty()
        && news.takes.is_empty()
        && news.replies.is_empty();
    writer.update(number, &old, &news.submission)?;
    writer.end(number, &news.endings)?;
    if !news.takes.is_empty() {
        writer.add_paid_takes(
            number,
            &news.takes.iter().map(|it| it.row()).collect::<Vec<_>>(),
        )?;
    }

    writer.keep_replies(number, &news.replies)?;
    Ok(if is_known {
        Merged::Known
    } else {
        Merged::Added
    })
}

/// What a record knows of a submission, and the ledger does not.
struct News<'a> {
    submission: Submission,
    endings: Vec<Ending>,
    takes: Vec<&'a TakeRecord>,

    replies: Replies<'a>,
}

impl<'a> News<'a> {
    /// An error ends a sentence that starts with the key.
    fn between(ours: &Record, theirs: &'a Record) -> Result<Self, String> {
        // A recovered submission has no body to compare.
        if ours.digest != theirs.digest && ours.payload().is_known() && theirs.payload().is_known()
        {
            return Err("has another body in the ledger".into());
        }
        let submission = later(ours.submission(), theirs.submission())?;

        let our_endings: BTreeMap<_, _> = ours.endings().map(|it| (it.position, it)).collect();
        let mut ended = BTreeSet::new();
        let mut endings = Vec::new();
        for ending in theirs.endings() {
            ended.insert(ending.position);
            match our_endings.get(&ending.position) {
                // Its files came between the two moments.
                Some(our) if (our.state, ending.state) == (TakeState::Empty, TakeState::Done) => {
                    endings.push(ending);
                }
                Some(our) if (our.state, ending.state) == (TakeState::Done, TakeState::Empty) => {}
                Some(our) if our.state != ending.state => {
                    return Err(format!("has another result for item {}", ending.position));
                }
                Some(our) if tells_cost(&ending, our) => {
                    endings.push(Ending {
                        cost: ending.cost,
                        is_cost_pending: false,
                        charged_ms: ending.charged_ms,
                        ..our.clone()
                    });
                }
                Some(_) => {}
                None => endings.push(ending),
            }
        }

        let our_takes: BTreeMap<_, _> = ours.takes.iter().map(|it| (it.position, it)).collect();
        let mut takes = Vec::new();
        for take in &theirs.takes {
            match our_takes.get(&take.position) {
                Some(our) if (our.fingerprint, our.number) == (take.fingerprint, take.number) => {}
                // It was recovered from a receipt that named no items.
                None if our_takes.is_empty() && matches!(submission.state, Accepted | Finished) => {
                    takes.push(take)
                }
                // The backup is from before the refusal or the release that deleted it.
                None if matches!(submission.state, Refused | Released)
                    && !ended.contains(&take.position) => {}
                _ => {
                    return Err(format!(
                        "has a take for `{}` that the ledger lacks",
                        take.row_id
                    ));
                }
            }
        }

        let our_replies = replies(ours);
        let mut replies = replies(theirs);
        replies.retain(|place, _| !our_replies.contains_key(place));
        Ok(Self {
            submission,
            endings,
            takes,

            replies,
        })
    }
}

/// Whether `theirs` has the final word on a cost that `ours` lacks or is still waiting for.
fn tells_cost(theirs: &Ending, ours: &Ending) -> bool {
    let is_missing = ours.cost.is_none() && theirs.cost.is_some();
    !theirs.is_cost_pending && (ours.is_cost_pending || is_missing)
}

/// Where a submission stands, given two moments of its life in either order. Ours gets there by the
/// steps of the state machine, and two moments that no steps join are a dispute.
fn later(ours: Submission, theirs: Submission) -> Result<Submission, String> {
    let accept = |id: &String| Step::Accept {
        service_id: id.clone(),
        status_route: theirs.status_route.clone(),
        reply: String::new(),
        origin: String::new(),
    };
    let mut steps = match (&ours.service_id, &theirs.service_id) {
        // Ours has been lost since, and is to be sent again.
        (_, Some(their))
            if ours.former_id.as_ref() == Some(their) && ours.service_id != theirs.service_id =>
        {
            return Ok(ours);
        }
        (None, Some(their)) => vec![accept(their)],
        (Some(our), Some(their)) if our != their => match theirs.former_id == ours.service_id {
            true => vec![Step::Recover, Step::Lose, Step::Replay, accept(their)],
            false => {
                return Err(format!(
                    "has the id `{our}` in the ledger, but `{their}` here"
                ));
            }
        },
        _ => Vec::new(),
    };
    let dispute = || {
        format!(
            "{} in the ledger, but {} here",
            ours.state_in_words(),
            theirs.state_in_words()
        )
    };
    match (ours.state, theirs.state) {
        (our, their @ (Refused | Released)) if our != their => return Err(dispute()),
        (Claimed | Conflict, Lost) => steps.push(Step::Lose),
        (Claimed | Conflict | Accepted | Lost, Finished) => {
            steps.extend([Step::Recover, Step::Finish])
        }
        _ => {}
    }
    let mut next = ours.clone();
    steps
        .iter()
        .try_for_each(|step| next.advance(step))
        .map_err(|_| dispute())?;
    if !steps.is_empty() {
        (next.error, next.quote) = (theirs.error, theirs.quote.or(ours.quote));
    } else if (ours.state, theirs.state) == (Claimed, Claimed) {
        // The graver doubt stands. No first send means that the user has asked for a replay.
        next.is_unreadable |= theirs.is_unreadable;
        next.error = ours.error.or(theirs.error);
        if let Some((our, their)) = ours.first_send.zip(theirs.first_send)
            && their.at_ms < our.at_ms
        {
            next.first_send = Some(their);
        }
    }
    Ok(next)
}

fn replies(record: &Record) -> Replies<'_> {
    record
        .replies
        .iter()
        .map(|reply| ((reply.kind, reply.position), &*reply.body))
        .collect()
}
