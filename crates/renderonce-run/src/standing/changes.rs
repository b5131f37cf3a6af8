//! Why a row counts as changed: its item beside the one in a stored body.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use renderonce_base::Result;
use renderonce_campaign::Target;
use renderonce_ledger::Ledger;
use renderonce_ledger::model::RowIndex;
use renderonce_photos::Photos;
use serde_json::Value;

use super::Standing;
use crate::report::{ChangedMember, ChangedRow};
use crate::service::target::{item_in, json, with_urls};

/// A row that was last rendered in a recovered submission has no body to compare, and so no members.
pub fn of_rows(
    target: &Target,
    standing: &Standing<'_>,
    photos: &Photos,
    ledger: &mut Ledger,
    rows: impl Iterator<Item = RowIndex>,
) -> Result<Vec<ChangedRow>> {
    let history = standing.history;
    let mut bodies = HashMap::new();
    let mut changed = Vec::new();
    for index in rows {
        // A later take of that item may have been sent with reasons.
        let first_take = |item| {
            history
                .takes_of(item)
                .last()
                .or_else(|| history.all_takes_of(item).next())
        };
        let Some((_, take)) = standing.last_item(index).and_then(first_take) else {
            continue;
        };
        let body = match bodies.entry(take.submission) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let key = &history.snapshot.submission(take).key;
                entry.insert(json(&ledger.payload(&history.scope_of(take), key)?.body))
            }
        };
        let row = standing.row(index);
        let mut urls = HashMap::new();
        for upload in row.uploads() {
            let url = ledger.upload_url(&upload.sha256)?;
            urls.extend(url.map(|url| (upload.sha256.clone(), url)));
        }
        let old = item_in(&history.scope_of(take), body, take.position);
        let new = json(&with_urls(row.item(), row.uploads(), &urls));
        let mut members = Vec::new();
        if !old.is_null() {
            differences("", Some(old), Some(&new), &mut members);
            // It comes from [target], and some routes are not sent it.
            if let Target::Job { model: Some(_), .. } = target {
                members.retain(|it| it.member != "model");
            }
        }
        for (member, is_other) in photos.compare(index.get(), &take.fingerprint) {
            match (members.iter().position(|it| it.member == member), is_other) {
                (Some(at), false) => _ = members.remove(at),
                (Some(at), true) => members[at].other_picture = true,
                (None, true) => members.push(ChangedMember {
                    other_picture: true,
                    ..ChangedMember::new(member, None, None)
                }),
                (None, false) => {}
            }
        }
        if let Some(earlier) = history.snapshot.earlier_target(take.submission) {
            let (old, new) = (earlier.into(), history.scope.target.as_str().into());
            differences("target", Some(&old), Some(&new), &mut members);
        }
        for member in members.iter_mut().filter(|_| !row.uploads().is_empty()) {
            let new = member
                .new
                .as_ref()
                .map(Value::to_string)
                .unwrap_or_default();
            let upload = row.uploads().iter().find(|it| new.contains(&it.sha256));
            let upload = upload.filter(|it| !urls.contains_key(&it.sha256));
            member.file = upload.map(|it| it.path.display().to_string());
        }
        changed.push(ChangedRow {
            id: row.id().to_owned(),
            product: row.product().to_owned(),
            members,
        });
    }
    Ok(changed)
}

pub(crate) fn differences(
    path: &str,
    old: Option<&Value>,
    new: Option<&Value>,
    found: &mut Vec<ChangedMember>,
) {
    match (old, new) {
        (Some(Value::Object(old)), Some(Value::Object(new))) => {
            for name in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let path = if path.is_empty() {
                    name.clone()
                } else {
                    format!("{path}.{name}")
                };
                differences(&path, old.get(name), new.get(name), found);
            }
        }
        _ if old == new => {}
        _ => found.push(ChangedMember::new(path, old, new)),
    }
}
