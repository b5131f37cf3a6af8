//! What a plan says beyond its counts: the signs that it is about to pay by mistake.

use std::collections::BTreeMap;
use std::hash::BuildHasher;

use encoding_rs::WINDOWS_1252;
use hashbrown::{DefaultHashBuilder, HashMap};
use rayon::prelude::*;
use renderonce_base::{Action, Scope};
use renderonce_campaign::Campaign;
use renderonce_ledger::model::{RowIndex, TakeState};
use renderonce_photos::Findings;

use super::chunks::Work;
use crate::decide::reworded::is_reworded;
use crate::decide::unseen::crossed;
use crate::report::{ChangedMember, Plan, RowStatus};
use crate::standing::Standing;

const IDS_NAMED_MAX: usize = 10;

pub(super) fn add(
    plan: &mut Plan,
    campaign: &Campaign,
    standing: &Standing<'_>,
    work: &Work,
    scopes: &[(Scope, u64)],
) {
    let (
        scope,
        Work {
            chunks, sharing, ..
        },
    ) = (&standing.history.scope, work);
    let most_changed = most_changed(plan);
    // A render of another picture is not one to keep.
    let mut changes = plan.changes.iter();
    let is_all_photos = plan.changes.len() == plan.rows.changed
        && changes.all(|row| row.members.iter().any(|it| it.other_picture));
    if !is_all_photos && is_reworded(campaign, standing) {
        plan.actions.push(Action::KeepReworded);
    } else if !is_all_photos && most_changed.is_some() {
        plan.actions.push(Action::Keep);
    }
    plan.warnings
        .extend(most_changed.into_iter().chain(crossed(standing.history)));
    count_removed(plan, standing);
    plan.warnings.extend(lost_zeros(standing));
    plan.warnings.extend(garbled(plan));

    let extra = chunks
        .iter()
        .flat_map(|chunk| &chunk.entries)
        .filter(|entry| !entry.is_owed)
        .count();
    if extra > 0 {
        plan.warnings.push(format!(
            "{extra} of these renders are not owed, and are paid for because `on_edit` sends a chunk whole"
        ));
    }
    if *sharing > 0 {
        plan.notes.push(match sharing {
            1 => "1 row has the same item as another, and shares its render".to_owned(),
            _ => format!("{sharing} rows have the same item as another, and share its render"),
        });
    }

    let mut others: Vec<_> = scopes
        .iter()
        .filter(|(other, items)| other.campaign != scope.campaign && *items > 0)
        .collect();
    // A team's ledger holds many. The likely mix-ups come first.
    others.sort_by_key(|(other, _)| other.target != scope.target);
    if let Some((Scope { campaign, target }, items)) = others.first() {
        let more = match others.len() - 1 {
            0 => String::new(),
            count => format!(", and those of {count} more"),
        };
        let remark = format!(
            "the ledger holds {items} renders of the campaign `{campaign}` on {target}{more}. \
             Renders under another name do not count for this one"
        );
        let starts_afresh = plan.spends() && standing.history.snapshot.take_count() == 0;
        if starts_afresh && *target == scope.target {
            plan.actions
                .push(Action::Rename(campaign.clone(), scope.campaign.clone()));
        }
        match starts_afresh {
            true => plan.warnings.push(remark),
            false => plan.notes.push(remark),
        }
    }
}

/// Counts the rows that have a render and have left the catalog. A feed that broke off half way
/// looks like that.
fn count_removed(plan: &mut Plan, standing: &Standing<'_>) {
    let history = standing.history;
    // Most takes are shown by the row that they were made for, and need no look-up. The hash of
    // its id tells that without a leap to the row. It is odd, which leaves 0 for no row.
    let hasher = DefaultHashBuilder::default();
    let hash = |id: &str| hasher.hash_one(id) | 1;
    let mut users = vec![0; history.snapshot.take_count()];
    for row in standing.indexes() {
        if let Some(take) = standing.shown(row) {
            users[take.get()] = hash(standing.row(row).id());
        }
    }
    let takes = history.snapshot.takes.par_iter().zip(users);
    let gone = takes.filter_map(|(take, user)| {
        let id = history.snapshot.row_id(take);
        let is_there = || user == hash(id) || standing.has(id);
        // Of a product that is still there, only a combination has gone.
        let is_unused = || {
            user == 0
                && id
                    .rsplit_once('@')
                    .is_none_or(|(product, _)| !standing.has(product))
        };
        (take.state == TakeState::Done && !is_there()).then(|| (id, is_unused()))
    });
    let gone: HashMap<&str, bool> = gone.collect::<Vec<_>>().into_iter().collect();
    plan.removed = gone.len();
    // A row whose render another row shows has only got a new id.
    let vanished = gone.values().filter(|&&is_unused| is_unused).count();
    if vanished > (plan.rows.total - plan.rows.new).max(1) {
        plan.warnings.push(format!(
            "most of the catalog has vanished: {vanished} rows that have a render are no longer in it. \
             Check that the file is whole, and that its ids are as they were"
        ));
    }
}

/// The member that differs in most changed rows. A recovered ledger has no bodies to compare.
pub(super) fn chief_member(plan: &Plan) -> Option<&str> {
    let mut members = BTreeMap::new();
    for change in plan.changes.iter().flat_map(|row| &row.members) {
        *members.entry(change.member.as_str()).or_insert(0) += 1;
    }
    members
        .into_iter()
        .max_by_key(|(_, count)| *count)
        .map(|it| it.0)
}

fn most_changed(plan: &Plan) -> Option<String> {
    let (changed, done) = (plan.rows.changed, plan.rows.done);
    let chief = chief_member(plan);
    let chief = chief.map_or(String::new(), |member| format!(", chiefly in `{member}`"));
    (changed > done.max(1)).then(|| {
        format!(
            "most of this campaign would be rendered again: {changed} of {} rows changed{chief}",
            changed + done
        )
    })
}

/// An `encoding` that was right stays in the campaign after the catalog is saved as UTF-8.
fn garbled(plan: &Plan) -> Option<String> {
    let is_garbled = |change: &ChangedMember| {
        let (old, new) = (
            change.old.as_ref()?.as_str()?,
            change.new.as_ref()?.as_str()?,
        );
        (WINDOWS_1252.decode(old.as_bytes()).0 == new).then_some(())
    };
    let row = plan.changes.iter().find(|row| {
        row.members
            .iter()
            .any(|change| is_garbled(change).is_some())
    })?;
    Some(format!(
        "the accents of `{}` have been garbled since it was rendered. If the catalog is UTF-8 now, remove `encoding`",
        row.id
    ))
}

/// A spreadsheet reads `00123` as a number, and saves `123`.
fn lost_zeros(standing: &Standing<'_>) -> Option<String> {
    let (catalog, history) = (standing.catalog, standing.history);
    let is_padded = |id: &str| id.starts_with('0') && id.bytes().all(|byte| byte.is_ascii_digit());
    let padded: HashMap<&str, &str> = history
        .past()
        .filter(|(id, _)| is_padded(id))
        .map(|(id, _)| (id.trim_start_matches('0'), id))
        .collect();
    if padded.is_empty() {
        return None;
    }
    let ids = (0..catalog.len()).map(|row| catalog.row(row).id());
    let suspects: Vec<&str> = ids
        .filter(|id| {
            padded
                .get(id)
                .is_some_and(|was| catalog.find(was).is_none())
        })
        .collect();
    // An id with a past of its own has been accepted as it is.
    let pasts = history.last_items(suspects.iter().copied(), |_| true);
    let mut lost = suspects.into_iter().filter(|id| pasts[id].is_none());
    let id = lost.next()?;
    Some(format!(
        "leading zeros were lost in {} of the ids: `{}` was rendered, and the file now has `{id}`. \
         Export it again with that column as text",
        1 + lost.count(),
        padded[id]
    ))
}

pub(super) fn add_photos(plan: &mut Plan, standing: &Standing<'_>, found: &Findings) {
    let id = |row: usize| standing.catalog.row(row).id();
    let rows = |count: usize| {
        if count == 1 {
            "1 row".to_owned()
        } else {
            format!("{count} rows")
        }
    };
    plan.same_photo = found.same_photo.len();
    if !found.other_bytes.is_empty() {
        let first = found.other_bytes.iter().take(IDS_NAMED_MAX);
        let first: Vec<String> = first.map(|&row| id(row).to_owned()).collect();
        plan.notes.push(format!(
            "the photos of {} are other files that look the same ({}{}). They count as unchanged, so redo any that was retouched",
            rows(found.other_bytes.len()),
            first.join(", "),
            if first.len() < found.other_bytes.len() { ", …" } else { "" },
        ));
    }
    let remark = |start: &str, found: &[(usize, String)]| {
        let (first, cause) = found.first()?;
        Some(format!(
            "{start} {}. In `{}`, {cause}",
            rows(found.len()),
            id(*first)
        ))
    };
    let is_waiting =
        |it: &&(usize, String)| standing.status(RowIndex::new(it.0)) == RowStatus::Waiting;
    let waiting: Vec<_> = found.waiting.iter().filter(is_waiting).cloned().collect();
    plan.warnings
        .extend(remark("nothing is bought for", &found.held_back));
    plan.warnings
        .extend(remark("a photo that may have changed holds back", &waiting));
    plan.notes
        .extend(remark("a photo goes by its URL alone in", &found.unread));
}
