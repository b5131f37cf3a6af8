//! What of the photos goes into the ledger and the receipts, or into a saved plan.
//!
//! A new token or host is not recorded, or the receipts would grow by the whole catalog each night.

use hashbrown::{HashMap, HashSet};
use renderonce_base::system::calendar_ms;
use renderonce_keys::Fingerprint;
use renderonce_ledger::history::History;
use renderonce_ledger::model::Change;

use super::{LinkedRow, Photos, is_known};
use crate::fetch::Validator;
use crate::likeness::{Likeness, is_identical, likeness};
use crate::link::Digest;
use crate::sighting::{Record, Sighting};

impl Photos {
    /// What a run stores before it claims anything: the photos of the rows that it is to pay for,
    /// and what it has learned of the others.
    pub fn changes(&self, history: &History, planned: impl Iterator<Item = usize>) -> Vec<Change> {
        if self.rows.is_empty() {
            return Vec::new();
        }
        let planned: HashSet<usize> = planned.collect();
        let mut latest: HashMap<Digest, &Sighting> = HashMap::new();
        for sighting in self.records.values().flat_map(|(it, _)| it.sightings()) {
            let known = latest.entry(sighting.url).or_insert(sighting);
            if known.at_ms < sighting.at_ms {
                *known = sighting;
            }
        }
        // Where rows share an item, the one that is paid for counts.
        let (first, others): (Vec<_>, Vec<_>) =
            (self.rows.iter()).partition(|row| planned.contains(&row.index));
        let mut items = HashSet::new();
        let rows = first.into_iter().chain(others);
        let rows = rows.filter(|row| items.insert(row.filed));
        let changes = rows.filter_map(|row| {
            let record = match planned.contains(&row.index) {
                true => self.for_next_take(history, row),
                false if is_known(history, &row.filed) => self.brought_up_to_date(row, &latest),
                false => return None,
            };
            let is_new =
                self.learned.contains(&row.filed) || self.record(&row.filed) != Some(&record);
            let says_much = record
                .made_from
                .iter()
                .any(|it| it.is_answered() || it.is_busy());
            (is_new && says_much).then(|| self.change(row.filed, &record))
        });
        changes.collect()
    }

    /// What must be stored with these decisions. An item for which a render is kept has no take,
    /// and without a record it would not be known again under the next token.
    pub fn changes_for(&self, history: &History, decided: &[Change]) -> Vec<Change> {
        let items = decided.iter().filter_map(|change| match change {
            Change::Decide(decision) if decision.item != decision.take.item => Some(decision.item),
            _ => None,
        });
        let mut items: HashSet<_> = items
            .filter(|item| history.all_takes_of(item).next().is_none())
            .collect();
        let is_recorded = |row: &LinkedRow| {
            self.record(&row.filed)
                .is_some_and(|it| likeness(&self.today(row), &it.made_from) == Likeness::Same)
        };
        let rows = self
            .rows
            .iter()
            .filter(|row| items.remove(&row.filed) && !is_recorded(row));
        rows.map(|row| self.change(row.filed, &self.of_today(row)))
            .collect()
    }

    /// What a saved plan holds of the photos of the row at `index`. It has no times or validators,
    /// so that the same plan gives the same file.
    pub fn for_saved_plan(&self, index: usize) -> Option<Record> {
        let row = &self.rows[self.place_of(index)?];
        let mut record = self.of_today(row);
        for sighting in &mut record.made_from {
            (sighting.at_ms, sighting.validator, sighting.fault) = (0, Validator::default(), None);
        }
        let has_photo = record.made_from.iter().any(|it| it.photo.is_some());
        (has_photo || row.filed != row.own).then_some(record)
    }

    /// It is later than the record that it replaces, whatever this machine's clock says.
    fn change(&self, item: Fingerprint, record: &Record) -> Change {
        let after_ms = self.records.get(&item).map_or(0, |(_, at_ms)| at_ms + 1);
        record.change(item, calendar_ms().max(after_ms))
    }

    fn of_today(&self, row: &LinkedRow) -> Record {
        let seen = |link| {
            let sighting = self.knowledge.of(link).cloned();
            let mut sighting = sighting.unwrap_or_else(|| Sighting::none(link));
            sighting.fault.take_if(|_| sighting.photo.is_some());
            sighting
        };
        Record {
            rest: row.rest,
            since: 0,
            made_from: row.links.iter().map(seen).collect(),
            copies: Vec::new(),
        }
    }

    fn for_next_take(&self, history: &History, row: &LinkedRow) -> Record {
        let (mut record, today) = (self.of_today(row), self.today(row));
        let Some(old) = self.record(&row.filed) else {
            return record;
        };
        let photos = |it: &Record| it.made_from.iter().filter_map(Sighting::sha256).count();
        let is_same = is_identical(&today, &old.made_from);
        let has_same_urls =
            (today.iter().map(|it| it.link.digest)).eq(old.made_from.iter().map(|it| it.url));
        let is_poorer = photos(&record) < photos(old) && is_known(history, &row.filed);
        if is_poorer || (is_same && has_same_urls && photos(&record) == photos(old)) {
            return old.clone();
        }
        record.since = match is_same {
            true => old.since,
            false => history.last_number(&row.filed) + 1,
        };
        record
    }

    /// `latest` is what the records alone say of each URL.
    fn brought_up_to_date(&self, row: &LinkedRow, latest: &HashMap<Digest, &Sighting>) -> Record {
        let today = self.of_today(row);
        let Some(mut record) = self.record(&row.filed).cloned() else {
            return today;
        };
        if record.made_from.len() == today.made_from.len() {
            for (then, now) in record.made_from.iter_mut().zip(&today.made_from) {
                let is_photo = now
                    .photo
                    .as_ref()
                    .is_some_and(|it| it.is_render != Some(true));
                if then.photo.is_none() && is_photo {
                    then.clone_from(now);
                }
            }
        }
        let is_news = |now: &Sighting| match latest.get(&now.url).and_then(|it| it.sha256()) {
            _ if now.photo.is_none() => false,
            Some(recorded) => Some(recorded) != now.sha256(),
            None => record.sightings().all(|it| it.sha256() != now.sha256()),
        };
        if today.made_from.iter().any(is_news) {
            record.copies = today.made_from;
        }
        record
    }
}
