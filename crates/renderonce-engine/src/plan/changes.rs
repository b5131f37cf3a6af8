//! Why a row counts as changed: its item beside the one in a stored body.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use renderonce_catalog::Row;
use serde_json::Value;

use crate::campaign::Target;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::standing::Standing;
use crate::{Campaign, ChangedMember, ChangedRow};

pub(crate) fn of_rows(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut dyn Ledger,
    rows: impl Iterator<Item = usize>,
) -> Result<Vec<ChangedRow>> {
    let (history, scope) = (standing.history, campaign.scope());
    let mut bodies = HashMap::new();
    let mut changed = Vec::new();
    for index in rows {
        let Some((_, take)) = standing
            .last_item(index)
            .and_then(|item| history.takes_of(item).next())
        else {
            continue;
        };
        let body = match bodies.entry(take.submission) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(json(
                &ledger
                    .payload(&scope, &history.snapshot.submission(take).key)?
                    .body,
            )),
        };
        let old = match campaign.target {
            Target::Format { .. } => &body["items"][take.position as usize],
            Target::Model { .. } => &*body,
        };
        let row = standing.catalog.row(index);
        let mut urls = HashMap::new();
        for upload in row.uploads() {
            urls.extend(
                ledger
                    .upload_url(&upload.sha256)?
                    .map(|url| (upload.sha256.clone(), url)),
            );
        }
        let mut members = Vec::new();
        differences(
            "",
            Some(old),
            Some(&json(&with_urls(row, &urls))),
            &mut members,
        );
        changed.push(ChangedRow {
            id: row.id().to_owned(),
            members,
        });
    }
    Ok(changed)
}

/// Items and bodies are JSON that this program wrote.
pub(crate) fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_default()
}

/// A row's item as it is sent: with the URL of each upload in the place of its SHA-256.
pub(crate) fn with_urls(row: Row<'_>, urls: &HashMap<String, String>) -> String {
    let mut item = row.item().to_owned();
    // A URL may hold its file's hash, so each file is replaced once, however often it is used.
    for sha256 in row
        .uploads()
        .iter()
        .map(|upload| &upload.sha256)
        .collect::<BTreeSet<_>>()
    {
        if let Some(url) = urls.get(sha256) {
            let mut quoted = String::new();
            renderonce_keys::write_string(&mut quoted, url);
            item = item.replace(sha256, &quoted[1..quoted.len() - 1]);
        }
    }
    item
}

fn differences(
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
        _ => found.push(ChangedMember {
            member: path.to_owned(),
            old: old.cloned(),
            new: new.cloned(),
        }),
    }
}
