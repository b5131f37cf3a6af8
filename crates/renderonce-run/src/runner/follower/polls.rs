//! What follows from a poll of a queue or job.

use std::time::Duration;

use hashbrown::HashSet;
use renderonce_base::Action;
use renderonce_ledger::model::{Ending, State, Step};
use renderonce_sume::{End, Outcome, Poll, ReadFault, Wire, read};

use super::renders::{Fetch, failure};
use super::{FailedRead, Followed, Follower, Next};
use crate::runner::spending::Spending;
use crate::runner::state::RunState;

const POLL_MIN: Duration = Duration::from_millis(10);
const POLL_MAX: Duration = Duration::from_secs(5);
/// An unknown state may just be another word for running, so it gets as long as a slow video takes.
const STALL_MAX: Duration = Duration::from_secs(15 * 60);

impl Follower {
    pub(super) fn polled(
        &mut self,
        followed: &mut Followed,
        outcome: &Outcome,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Next {
        let id = followed.id().to_owned();
        let poll = read(outcome, |data| self.wire.read_poll(&id, data));
        let next = match poll.and_then(|poll| self.take_poll(followed, poll, spending, run)) {
            Ok(next) => {
                (followed.poll_failures, followed.awaited) = (0, None);
                next
            }
            Err(fault) => {
                let mut failures = followed.poll_failures;
                let failed = FailedRead {
                    what: &id,
                    failures: &mut failures,
                    outcome,
                    fault,
                    is_queue: matches!(self.wire, Wire::Format(_)),
                };
                let next = self.read_again(followed, failed, run);
                followed.poll_failures = failures;
                followed.awaited = run
                    .collection
                    .awaits(followed.gates_sends && matches!(next, Next::At(_)));
                if let Next::Nothing = next {
                    self.set_slot(followed, false);
                }
                next
            }
        };
        if followed.unseen() == 0 {
            self.set_slot(followed, false);
        }
        next
    }

    fn take_poll(
        &mut self,
        followed: &mut Followed,
        poll: Poll,
        spending: &mut Spending,
        run: &mut RunState<'_>,
    ) -> Result<Next, ReadFault> {
        check_items(&poll, followed.items.len())?;
        let has_news = poll
            .items
            .iter()
            .any(|it| it.end.is_some() && !followed.items[it.index].is_seen);
        let is_moving = has_news || (!poll.is_over && poll.unknown_word.is_none());
        if is_moving
            && (followed.submission.state == State::Lost || followed.submission.error.is_some())
        {
            run.step(&mut followed.submission, Step::Recover);
            self.set_slot(followed, true);
        }
        for item in poll.items {
            // Results join their items by the stored index, never by their order.
            let is_seen = &mut followed.items[item.index].is_seen;
            let position = item.index as u32;
            match (item.end.filter(|_| !*is_seen), item.run_id) {
                (None, _) | (Some(End::Completed), None) => {}
                (Some(_), Some(run_id)) => {
                    *is_seen = true;
                    let fetch = Fetch::first(position, run_id, item.error, followed, run);
                    self.add_fetch(followed, fetch);
                }
                (Some(end), None) => {
                    *is_seen = true;
                    let (state, error) = failure(end, item.error);
                    let ending = Ending::unstarted(position, state, error);
                    spending.end(&followed.submission.key, false);
                    run.progress.failed += 1;
                    run.step(
                        &mut followed.submission,
                        Step::End {
                            ending,
                            reply: None,
                        },
                    );
                }
            }
        }
        if followed.unseen() == 0 {
            return Ok(Next::Nothing);
        }
        if poll.is_over {
            return Err(ReadFault::Failed(
                "it is over, but some of its items have no result".into(),
            ));
        }
        if is_moving {
            followed.stalled_since = None;
        }
        if let Some(word) = poll.unknown_word
            && self.has_stalled(followed, &word, run)
        {
            followed.is_missing = true;
            self.set_slot(followed, false);
            return Ok(Next::Nothing);
        }
        if self.looks_once {
            followed.is_unfinished = true;
            return Ok(Next::Nothing);
        }
        // Without a hint, poll every 2% of the elapsed time, which adds at most 2% to it.
        let own = (run.now().saturating_sub(followed.since) / 50).clamp(POLL_MIN, POLL_MAX);
        Ok(Next::At(
            run.now() + poll.next_poll.filter(|told| !told.is_zero()).unwrap_or(own),
        ))
    }

    /// Tells of an unknown state once. Gives whether it has lasted too long to wait for.
    fn has_stalled(&mut self, followed: &mut Followed, word: &str, run: &mut RunState<'_>) -> bool {
        let cause = format!("the service calls it `{word}`, a state that renderonce does not know");
        if followed.stalled_since.is_none() && self.told_words.insert(word.to_owned()) {
            let key = followed.submission.key.to_string();
            run.warn(&format!(
                "{key}: {cause}. It is waited for, as it may still end"
            ));
            run.offer(Action::Release(key));
        }
        followed.note(cause, run);
        let since = *followed.stalled_since.get_or_insert(run.now());
        followed.submission.state == State::Lost || run.now() - since >= STALL_MAX
    }
}

/// Refuses a reply by which a render could land on another item's row.
fn check_items(poll: &Poll, items: usize) -> Result<(), ReadFault> {
    let (mut indexes, mut run_ids) = (HashSet::new(), HashSet::new());
    for item in &poll.items {
        let cause = if item.index >= items || !indexes.insert(item.index) {
            "is not one that was sent, or is there twice"
        } else if item.run_id.as_ref().is_some_and(|id| !run_ids.insert(id)) {
            "names the run of another item"
        } else {
            continue;
        };
        return Err(ReadFault::Failed(format!(
            "its item {} {cause}",
            item.index
        )));
    }
    Ok(())
}
