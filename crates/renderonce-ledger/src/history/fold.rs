//! The fold: from takes and decisions to a row's shown take, its verdict, and whether it is owed.
//!
//! It is a pure function of those records. It uses nothing that only one ledger knows, such as the
//! order in which they were stored, so any two clones with the same records agree.
//!
//! A verdict belongs to a take, and a request for another take to an item, so rows with one item
//! share both. Only a kept render is a row's own.

use std::cmp::Reverse;

use renderonce_keys::Fingerprint;

use super::History;
use crate::model::{
    Ask, Decision, Kind, RowStatus, Take, TakeIndex, TakeName, TakeState, TakeVerdict,
};

/// Where a row or an item stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct RowStanding {
    pub status: RowStatus,
    /// The take that the status comes from.
    pub deciding: Option<TakeIndex>,
    /// Its approved take, or else its newest good one.
    pub shown: Option<TakeIndex>,
}

impl RowStanding {
    pub fn without_takes(status: RowStatus) -> Self {
        Self {
            status,
            deciding: None,
            shown: None,
        }
    }
}

impl History {
    /// Where the row with this id and item stands, with `New` for `Changed` too. `newest` is the
    /// item's last stored take.
    ///
    /// A render that another row has kept for this item serves this row only if that row is gone,
    /// as after a renaming. `is_gone` is asked about its id.
    pub fn fold_row(
        &self,
        (id, item): (&str, &Fingerprint),
        newest: Option<TakeIndex>,
        is_gone: impl Fn(&str) -> bool,
    ) -> RowStanding {
        let own = self.fold_item(item, newest);
        if !self.log.has_any_on(item) {
            return own;
        }
        let (mut kept, mut has_ended) = (None, false);
        for decision in self
            .decisions_for(item)
            .filter(|it| it.row == id || is_gone(&it.row))
        {
            if self.is_live_request(decision) {
                has_ended = true;
            } else if matches!(decision.kind, Kind::Approve | Kind::Keep | Kind::Settle) {
                let take = self
                    .take_named(decision)
                    .filter(|&it| !self.is_of(self.take(it), item));
                (kept, has_ended) = (take.map(|take| (take, decision)), false);
            }
        }
        let Some((take, decision)) = kept else {
            return own;
        };
        // Format 2 kept an item's render, rejected or not, and named no take.
        let is_despite_verdict = decision.kind == Kind::Settle || decision.take.number == 0;
        has_ended |= !is_despite_verdict && self.verdict(take) == Some(TakeVerdict::Rejected);
        let status = self.status_of_take(self.take(take));
        let shown = (status == RowStatus::Done).then_some(take);
        let has_better = own.status == RowStatus::Done && !self.is_approved(take);
        match has_ended || has_better || status == RowStatus::Failed {
            // It goes on showing that render until its own item has a good one.
            true => RowStanding {
                shown: own.shown.or(shown.filter(|_| own.status != RowStatus::New)),
                ..own
            },
            false => RowStanding {
                status,
                deciding: Some(take),
                shown,
            },
        }
    }

    /// Where an item stands, whatever any row has kept.
    pub fn standing_of(&self, item: &Fingerprint) -> RowStanding {
        self.fold_item(item, self.takes_of(item).next().map(|(index, _)| index))
    }

    /// A take that has not ended decides first. A failure hides no good take, unless it is the
    /// answer to a request for another.
    fn fold_item(&self, item: &Fingerprint, newest: Option<TakeIndex>) -> RowStanding {
        let takes = self.back_from(newest);
        let (shown, asked_after) = (self.best_of(takes.clone()), self.asked_after(item));
        let status = |take: &Take| match self.status_of_take(take) {
            RowStatus::Done | RowStatus::Failed if Some(take.number) <= asked_after => {
                RowStatus::Again
            }
            status => status,
        };
        let deciding = takes.max_by_key(|(_, take)| {
            let weight = match status(take) {
                RowStatus::InDoubt => 4,
                RowStatus::Running => 3,
                RowStatus::Done => 2,
                RowStatus::Failed => 1,
                _ => 0,
            };
            (weight, take.number)
        });
        let status = match (deciding, asked_after) {
            (Some((_, take)), _) => status(take),
            (None, Some(_)) => RowStatus::Again,
            (None, None) => RowStatus::New,
        };
        let deciding = match status {
            RowStatus::Done => shown,
            _ => deciding.map(|(index, _)| index),
        };
        RowStanding {
            status,
            deciding,
            shown,
        }
    }

    /// The number of the take that another is to follow, if one is asked for.
    fn asked_after(&self, item: &Fingerprint) -> Option<u32> {
        self.open_requests(item)
            .iter()
            .filter_map(|it| Some(it.asks?.after))
            .max()
    }

    /// The decisions that ask for another take of an item, and that neither a later decision nor
    /// a good take has answered.
    pub fn open_requests(&self, item: &Fingerprint) -> Vec<&Decision> {
        let mut open: Vec<&Decision> = Vec::new();
        if !self.log.has_any_on(item) {
            return open;
        }
        let names_own_take = |it: &Decision| match self.take_named(it) {
            Some(take) => self.is_of(self.take(take), item),
            None => it.take.item == *item,
        };
        for (_, decision) in self.decisions_on(item) {
            let is_for_item = self.is_for(decision, item);
            match decision.kind {
                _ if is_for_item && self.is_live_request(decision) => open.push(decision),
                Kind::Approve if names_own_take(decision) => open.clear(),
                Kind::Settle if is_for_item && names_own_take(decision) => open.clear(),
                Kind::Keep if is_for_item && names_own_take(decision) => {
                    open.retain(|it| it.kind == Kind::Reject)
                }
                _ => {}
            }
        }
        let last_good = self.last_good_number(item);
        open.retain(|it| it.asks.is_some_and(|ask| last_good <= ask.after_good));
        open
    }

    /// 0 for an item with no good take.
    pub fn last_good_number(&self, item: &Fingerprint) -> u32 {
        let good = self
            .takes_of(item)
            .filter(|(_, take)| take.state == TakeState::Done);
        good.map(|(_, take)| take.number).max().unwrap_or(0)
    }

    /// A rejection asks only for as long as its take is rejected.
    fn is_live_request(&self, decision: &Decision) -> bool {
        let is_still_rejected = |take| self.verdict(take) == Some(TakeVerdict::Rejected);
        decision.asks.is_some()
            && (decision.kind != Kind::Reject
                || self.take_named(decision).is_none_or(is_still_rejected))
    }

    fn is_for(&self, decision: &Decision, item: &Fingerprint) -> bool {
        decision.item == *item && decision.target == self.scope.target
    }

    /// The decisions that were made on rows with this item, on this target.
    fn decisions_for<'a>(&'a self, item: &'a Fingerprint) -> impl Iterator<Item = &'a Decision> {
        self.decisions_on(item)
            .map(|(_, it)| it)
            .filter(|it| self.is_for(it, item))
    }

    /// Every request that has been made for another take of an item.
    pub(super) fn asks_on<'a>(
        &'a self,
        item: &'a Fingerprint,
    ) -> impl Iterator<Item = (&'a Decision, Ask)> {
        self.decisions_for(item)
            .filter_map(|it| Some((it, it.asks?)))
    }

    /// An item's approved take on this target, or else its newest good one.
    pub fn shown(&self, item: &Fingerprint) -> Option<TakeIndex> {
        self.best_of(self.takes_of(item))
    }

    /// The same, or else that of the last target on which it has a good take.
    pub fn shown_anywhere(&self, item: &Fingerprint) -> Option<TakeIndex> {
        let target = |take: &Take| self.snapshot.earlier_target(take.submission);
        let (_, last) = self
            .all_takes_of(item)
            .find(|(_, take)| take.state == TakeState::Done)?;
        self.best_of(
            self.all_takes_of(item)
                .filter(|(_, take)| target(take) == target(last)),
        )
    }

    fn best_of<'a>(
        &'a self,
        takes: impl Iterator<Item = (TakeIndex, &'a Take)>,
    ) -> Option<TakeIndex> {
        let good = takes.filter(|(_, take)| take.state == TakeState::Done);
        let rank = |&(index, take): &(TakeIndex, &'a Take)| {
            let submission = self.snapshot.submission(take);
            // Two clones may each have paid for a take with one number.
            (
                self.is_approved(index),
                take.number,
                Reverse((submission.first_id(), take.position)),
            )
        };
        // Unlike `max_by_key`, this works out no rank for an only take.
        good.max_by(|one, other| rank(one).cmp(&rank(other)))
            .map(|(index, _)| index)
    }

    /// The take that a decision names, if the ledger has it.
    pub fn take_named(&self, decision: &Decision) -> Option<TakeIndex> {
        let TakeName { item, number, .. } = &decision.take;
        if *number > 0 {
            let mut takes = self.all_takes_of(item);
            return takes
                .find(|(_, take)| self.names(decision, take))
                .map(|(index, _)| index);
        }
        let target = |take: &Take| {
            self.snapshot
                .earlier_target(take.submission)
                .unwrap_or(&self.scope.target)
        };
        let takes = || {
            self.all_takes_of(item)
                .filter(|(_, take)| target(take) == decision.target)
        };
        let unread = || takes().find(|(_, take)| take.state == TakeState::Pending);
        self.best_of(takes()).or_else(|| Some(unread()?.0))
    }

    fn names(&self, decision: &Decision, take: &Take) -> bool {
        let (name, id) = (&decision.take, self.snapshot.submission(take).first_id());
        let target = || {
            self.snapshot
                .earlier_target(take.submission)
                .unwrap_or(&self.scope.target)
        };
        take.fingerprint == name.item
            && match &name.at {
                Some((named, position)) => id == Some(named) && take.position == *position,
                None => id.is_none() && take.number == name.number && target() == decision.target,
            }
    }

    /// The latest decision that gave a take its verdict, or cleared it. An item has one approved
    /// take on a target, so an approval ends with the approval of another.
    pub fn decision(&self, take: &Take) -> Option<&Decision> {
        let mut is_other_approved = false;
        for (_, decision) in self.decisions_on(&take.fingerprint).rev() {
            match decision.kind {
                Kind::Approve if self.names(decision, take) => {
                    return (!is_other_approved).then_some(decision);
                }
                Kind::Reject | Kind::Clear if self.names(decision, take) => return Some(decision),
                Kind::Approve => {
                    is_other_approved |= self
                        .take_named(decision)
                        .is_some_and(|other| self.are_rivals(take, self.take(other)))
                }
                _ => {}
            }
        }
        None
    }

    fn are_rivals(&self, one: &Take, other: &Take) -> bool {
        let place = |take: &Take| {
            (
                take.fingerprint,
                self.snapshot.earlier_target(take.submission),
            )
        };
        place(one) == place(other)
    }

    pub fn verdict(&self, take: TakeIndex) -> Option<TakeVerdict> {
        self.decision(self.take(take))?.verdict()
    }

    pub fn is_approved(&self, take: TakeIndex) -> bool {
        self.verdict(take) == Some(TakeVerdict::Approved)
    }

    /// Whether a take after this one is asked for, or has been made since it was.
    pub fn is_marked(&self, take: &Take) -> bool {
        let item = &take.fingerprint;
        let is_answered = |(_, ask): (_, Ask)| {
            take.number <= ask.after && self.takes_of(item).any(|(_, it)| it.number > ask.after)
        };
        let is_in_use = || {
            self.standing_of(item)
                .deciding
                .is_some_and(|it| self.take(it) == take)
        };
        self.is_of(take, item)
            && (Some(take.number) <= self.asked_after(item)
                || (self.asks_on(item).any(is_answered) && !is_in_use()))
    }
}
