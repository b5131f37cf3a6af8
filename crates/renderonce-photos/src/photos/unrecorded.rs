//! Takes that have no record of their photos, as those of an earlier release. Their stored bodies
//! still tell which URLs they were sent with.

use hashbrown::HashMap;
use hashbrown::hash_map::Entry;
use renderonce_base::Result;
use renderonce_catalog::sample::is_url;
use renderonce_keys::{Fingerprint, canonical, parse_json};
use serde_json::Value;

use super::{Photos, Scene, is_known};
use crate::knowledge::Question;
use crate::link::{links, rest};
use crate::sighting::{Record, Sighting};

impl Photos {
    /// Makes a record for the last item of each row that has a new one, where the two differ in
    /// links alone. For any other such row, the paths that it still has are known to be no renders.
    pub(super) fn learn_from_bodies(&mut self, scene: &mut Scene<'_>) -> Result<()> {
        let history = scene.history;
        let mut by_submission: HashMap<_, Vec<_>> = HashMap::new();
        for (at, row) in self.rows.iter().enumerate() {
            let last = row.past.first().filter(|it| self.record(it).is_none());
            let last = last.filter(|_| !is_known(history, &row.own));
            if let Some((_, take)) = last.and_then(|item| history.all_takes_of(item).next()) {
                let rows = by_submission.entry(take.submission);
                rows.or_default().push((at, take));
            }
        }
        let mut found = HashMap::new();
        for rows in by_submission.into_values() {
            let (_, first) = rows[0];
            let (scope, submission) = (history.scope_of(first), history.snapshot.submission(first));
            let body = scene.ledger.payload(&scope, &submission.key)?.body;
            let body = parse_json(&body).unwrap_or_default();
            for (at, take) in rows {
                let row = &mut self.rows[at];
                let sent = match scope.target.starts_with("format ") {
                    true => &body["items"][take.position as usize],
                    false => &body,
                };
                let sent_links = links(&canonical(sent).unwrap_or_default());
                row.sent_paths = sent_links.iter().map(|it| it.path_digest()).collect();
                let mut item = parse_json(scene.catalog.row(row.index).item()).unwrap_or_default();
                put_links_back(&mut item, sent);
                let item = canonical(&item).unwrap_or_default();
                if let Entry::Vacant(entry) = found.entry(take.fingerprint)
                    && Fingerprint::of(&item) == take.fingerprint
                    && rest(&item) == row.rest
                {
                    entry.insert((row.rest, links(&item)));
                }
            }
        }
        let old = found.values().flat_map(|(_, links)| links);
        let unknown = old.filter(|link| self.knowledge.of(link).is_none());
        let questions = unknown.map(|link| Question { link, before: None });
        let questions = questions.collect();
        self.knowledge
            .ask(questions, &self.setup.waits, scene.check)?;
        for (item, (rest, links)) in found {
            let seen = |link| {
                self.knowledge
                    .of(link)
                    .cloned()
                    .unwrap_or_else(|| Sighting::none(link))
            };
            let record = Record {
                rest,
                since: 0,
                made_from: links.iter().map(seen).collect(),
                copies: Vec::new(),
            };
            self.records.insert(item, (record, 0));
            self.learned.insert(item);
        }
        Ok(())
    }
}

/// Gives each link of `item`, and each list of them, the value that `sent` has in its place.
fn put_links_back(item: &mut Value, sent: &Value) {
    let is_link = |value: &Value| value.as_str().is_some_and(is_url);
    match item {
        Value::Object(members) => {
            for (name, member) in members {
                put_links_back(member, &sent[name]);
            }
        }
        Value::Array(elements) if !elements.iter().all(is_link) => {
            for (at, element) in elements.iter_mut().enumerate() {
                put_links_back(element, &sent[at]);
            }
        }
        Value::Array(_) => *item = sent.clone(),
        _ if is_link(item) => *item = sent.clone(),
        _ => {}
    }
}
