//! Large changes. A slip in a template, an emptied column or another name makes a whole catalog look
//! new, and a cap is too blunt to catch that.
//!
//! A *replacement* is a render that nobody asked for, for a row that has a good one already.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_campaign::Campaign;
use renderonce_keys::Fingerprint;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{RowIndex, TakeState, TakeVerdict};
use renderonce_photos::{Digest, records, rest};
use serde_json::Value;

use super::chunks::Work;
use super::remarks::chief_member;
use crate::project::files_of;
use crate::report::{Plan, RowStatus};
use crate::standing::Standing;

const VALUE_CHARS_MAX: usize = 60;

/// Counts the replacements of `work`, and has `plan` say so if they are too many for an unattended run.
pub fn count(
    plan: &mut Plan,
    campaign: &Campaign,
    standing: &Standing<'_>,
    work: &Work,
    ledger: &mut Ledger,
) -> Result<()> {
    let (history, statuses) = (standing.history, standing.statuses());
    let owed = |status| -> Vec<RowIndex> {
        let entries = work.chunks.iter().flat_map(|chunk| &chunk.entries);
        let rows = entries.filter(|it| it.is_owed).map(|it| it.row);
        rows.filter(|row| statuses[row.get()] == status).collect()
    };
    let is_unasked = |take: &_| {
        history.verdict(*take) != Some(TakeVerdict::Rejected)
            && history
                .open_requests(&history.take(*take).fingerprint)
                .is_empty()
    };
    let last_renders = standing.last_renders(&owed(RowStatus::Changed));
    plan.replacements = last_renders
        .into_iter()
        .flatten()
        .filter(is_unasked)
        .count();
    let by_checks = owed(RowStatus::Again).into_iter();
    let by_checks = by_checks
        .filter(|&row| is_asked_by_settings(standing, row))
        .count();
    plan.replacements += by_checks;
    let shown = standing
        .indexes()
        .filter(|&row| standing.shown(row).is_some());
    let mut rendered = shown.count() + plan.rows.changed;

    // Other campaigns may be large, so they are read only where that can matter.
    let (new, starts_afresh) = (owed(RowStatus::New), history.snapshot.take_count() == 0);
    let may_be_many = plan.replacements + new.len() > campaign.replacements.most(rendered);
    let mut cause = (2 * by_checks > plan.replacements)
        .then(|| "They fail `min_size` or `background` under [checks]".to_owned());
    if may_be_many && !starts_afresh {
        let count = under_other_ids(standing, &new);
        (plan.replacements, rendered) = (plan.replacements + count, rendered + count);
        if 2 * count > plan.replacements {
            cause = Some("Their products were rendered with another [matrix]".to_owned());
        }
    }
    if !new.is_empty()
        && (starts_afresh || may_be_many)
        && let Some((name, count)) = under_another_name(campaign, standing, &new, ledger)?
    {
        (plan.replacements, rendered) = (plan.replacements + count, rendered + count);
        let rename = Action::Rename(name.clone(), plan.campaign.clone());
        if starts_afresh && !plan.actions.contains(&rename) {
            plan.actions.retain(|it| !matches!(it, Action::Rename(..)));
            plan.actions.push(rename);
            plan.warnings.push(format!(
                "the receipts show that some of these items were rendered for the campaign `{name}`. \
                 Renders under another name do not count for this one"
            ));
        }
        if 2 * count > plan.replacements {
            cause = Some(format!("They were rendered under the name `{name}`"));
        }
    }
    let most = campaign.replacements.most(rendered);
    plan.large_change = (plan.replacements > most).then(|| refusal(plan, most, cause));
    Ok(())
}

/// Whether only a check asks for another take of a row, for what may be a slip in its settings.
fn is_asked_by_settings(standing: &Standing<'_>, row: RowIndex) -> bool {
    let history = standing.history;
    let requests = history.open_requests(standing.row(row).fingerprint());
    let is_of_settings = |take| history.flags(take).iter().all(|it| it.goes_by_settings());
    requests.iter().all(|it| it.is_by_check) && standing.shown(row).is_some_and(is_of_settings)
}

/// How many products of `new` rows have a render under an id that is gone, and none under today's.
fn under_other_ids(standing: &Standing<'_>, new: &[RowIndex]) -> usize {
    let (history, product) = (standing.history, |row: RowIndex| {
        standing.row(row).product()
    });
    let mut products: HashSet<&str> = new.iter().map(|&row| product(row)).collect();
    for row in standing
        .indexes()
        .filter(|&it| standing.status(it) != RowStatus::New)
    {
        products.remove(product(row));
    }
    let past = history.past().filter(|(id, item)| {
        standing.catalog.find_any(id).is_none() && history.shown_anywhere(item).is_some()
    });
    let ids = past.flat_map(|(id, _)| [id, id.rsplit_once('@').map_or(id, |it| it.0)]);
    ids.filter(|id| products.remove(id)).count()
}

/// The other campaign on this target that has rendered most of the items of `rows`, and how many.
fn under_another_name(
    campaign: &Campaign,
    standing: &Standing<'_>,
    rows: &[RowIndex],
    ledger: &mut Ledger,
) -> Result<Option<(String, usize)>> {
    let own = &standing.history.scope;
    let mut items: BTreeMap<String, HashSet<Fingerprint>> =
        files_of(campaign).items_of_others(own)?;
    let is_other = |it: &Scope| it.target == own.target && it.campaign != own.campaign;
    for (scope, _) in ledger
        .scopes()?
        .into_iter()
        .filter(|it| it.1 > 0 && is_other(&it.0))
    {
        let takes = ledger.snapshot(&scope)?.takes.into_iter();
        let good = takes.filter(|it| matches!(it.state, TakeState::Done | TakeState::Pending));
        items.insert(scope.campaign, good.map(|it| it.fingerprint).collect());
    }
    let mut best: Option<(String, usize)> = None;
    for (name, items) in items {
        // The URLs of photos may have got new tokens since.
        let recorded = records(ledger, &name)?.into_iter();
        let rests: HashSet<Digest> = recorded
            .filter(|it| items.contains(&it.0))
            .map(|it| it.1.0.rest)
            .collect();
        let rows = rows.iter().map(|&row| standing.row(row));
        let known = rows.filter(|row| {
            items.contains(row.fingerprint())
                || (!rests.is_empty() && rests.contains(&rest(row.item())))
        });
        let count = known.count();
        if count > best.as_ref().map_or(0, |it| it.1) {
            best = Some((name, count));
        }
    }
    Ok(best)
}

fn refusal(plan: &Plan, most: usize, cause: Option<String>) -> Error {
    let cause = match (cause, chief_member(plan)) {
        (Some(cause), _) => cause,
        (None, Some("target")) => "They were rendered on another target".to_owned(),
        (None, Some(member)) => format!(
            "Most differ in `{member}`{}",
            example(plan, member).unwrap_or_default()
        ),
        (None, None) => "Their items are not those that the receipts name".to_owned(),
    };
    let message = format!(
        "the plan replaces the renders of {} rows, and more than {most} need consent that has seen them. {cause}",
        plan.replacements
    );
    let is_free =
        |it: &&Action| matches!(it, Action::Keep | Action::KeepReworded | Action::Rename(..));
    Error::new(ErrorKind::Funds, "large_change", message)
        .with_hint("if that is a slip in the campaign or the feed, undo it")
        .offering(plan.actions.iter().filter(is_free).cloned())
        .offering([Action::Replace])
}

fn example(plan: &Plan, member: &str) -> Option<String> {
    let mut changes = plan
        .changes
        .iter()
        .flat_map(|row| row.members.iter().map(move |it| (&row.id, it)));
    let (id, change) = changes.find(|it| it.1.member == member)?;
    if change.other_picture {
        return Some(format!(": `{id}` has another picture"));
    }
    let text = |value: &Option<Value>| {
        value
            .as_ref()
            .map_or("nothing".to_owned(), Value::to_string)
    };
    let (old, new) = (text(&change.old), text(&change.new));
    // Long values are shown from a little before the place where they part.
    let same = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let skipped = same.saturating_sub(VALUE_CHARS_MAX / 2);
    let [old, new] = [old, new].map(|text| {
        let lead = (skipped > 0).then_some('…').into_iter();
        lead.chain(text.chars().skip(skipped).take(VALUE_CHARS_MAX))
            .collect::<String>()
    });
    Some(format!(": `{id}` had {old}, and has {new}"))
}
