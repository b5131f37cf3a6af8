//! What was paid, in groups. Every take counts once, whether or not a row still shows it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use hashbrown::HashMap;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_sume::Usd;

use super::Engine;
use crate::error::Result;
use crate::ledger::Access;
use crate::report::{Spend, SpendGroup};
use crate::standing::History;

const DAY: Duration = Duration::from_secs(24 * 3600);

impl Engine {
    /// What was paid under the campaign's name, on any target, or with `is_for_all` by every
    /// campaign of the ledger. `by` is `day`, `week` or `month` (in UTC), `campaign`, `target`, or
    /// a column of the catalog or a name of its matrix.
    pub fn spend(&self, by: &str, is_for_all: bool) -> Result<Spend> {
        let is_column = !["day", "week", "month", "campaign", "target"].contains(&by);
        let catalog = is_column.then(|| self.catalog()).transpose()?;
        let column = catalog
            .as_ref()
            .map(|catalog| Column::read(self, catalog, by))
            .transpose()?;
        let mut ledger = self.ledger(Access::Read)?;
        let (mut groups, mut costs_unknown) = (BTreeMap::<String, (u64, Usd)>::new(), 0);
        for (scope, _) in ledger.scopes()? {
            let is_own = scope.campaign == self.campaign.name;
            if !is_own && !is_for_all {
                continue;
            }
            let history = (is_column && is_own)
                .then(|| History::read(&mut ledger, &scope))
                .transpose()?;
            ledger.endings(&scope, |key, ending| {
                costs_unknown += u64::from(ending.final_cost().is_none());
                let Some(cost) = ending
                    .cost
                    .filter(|&cost| cost > Usd::ZERO || ending.was_completed())
                else {
                    return;
                };
                let group = match (by, &column, &history) {
                    ("campaign", ..) => scope.campaign.clone(),
                    ("target", ..) => scope.target.clone(),
                    (_, Some(column), Some(history)) => {
                        column.of_take(history, key, ending.position).to_owned()
                    }
                    (_, Some(_), None) => "(another campaign)".to_owned(),
                    _ => ending
                        .charged_ms
                        .and_then(|ms| period(by, ms))
                        .unwrap_or_else(|| "(undated)".to_owned()),
                };
                let group = groups.entry(group).or_default();
                *group = (group.0 + 1, group.1 + cost);
            })?;
        }
        let groups =
            groups
                .into_iter()
                .map(|(key, (renders, usd))| SpendGroup { key, renders, usd });
        let groups: Vec<_> = groups.collect();
        Ok(Spend {
            usd: groups.iter().map(|group| group.usd).sum(),
            costs_unknown,
            groups,
        })
    }
}

/// One column of the catalog as it is today.
struct Column<'a> {
    catalog: &'a Catalog,
    values: Vec<String>,
    by_item: HashMap<&'a Fingerprint, usize>,
    /// A product has one value for all of its combinations, unless the column is a matrix's name.
    is_of_product: bool,
}

impl<'a> Column<'a> {
    fn read(engine: &Engine, catalog: &'a Catalog, name: &str) -> Result<Self> {
        let rows = catalog.by_id().iter().rev().map(|&row| row as usize);
        Ok(Self {
            catalog,
            values: engine.campaign.column(catalog, name)?,
            by_item: rows
                .map(|row| (catalog.row(row).fingerprint(), row))
                .collect(),
            is_of_product: !catalog.matrix().names().iter().any(|it| it == name),
        })
    }

    /// The value of the row that a take was made for, or else of a row that has its item now.
    fn of_take(&self, history: &History, key: &str, position: u32) -> &str {
        let takes = history
            .find(key)
            .map_or(&[][..], |(index, _)| history.snapshot.takes_in(index));
        let row = takes
            .iter()
            .find(|take| take.position == position)
            .and_then(|take| {
                let id = history.snapshot.row_id(take);
                let product = id.rsplit_once('@').map_or(id, |(product, _)| product);
                let of_product = || {
                    self.catalog
                        .select(product)
                        .first()
                        .copied()
                        .filter(|_| self.is_of_product)
                };
                self.catalog
                    .find_any(id)
                    .or_else(|| self.by_item.get(&take.fingerprint).copied())
                    .or_else(of_product)
            });
        match row.map(|row| self.values[row].as_str()) {
            Some("") => "(blank)",
            Some(value) => value,
            None => "(removed)",
        }
    }
}

/// `2026-12-26`, `2026-W52` or `2026-12`.
fn period(length: &str, ms: u64) -> Option<String> {
    // Later dates have no such form.
    let day = u32::try_from(ms / DAY.as_millis() as u64)
        .ok()
        .filter(|&day| day < 2_900_000)?;
    let date = |day: u32| humantime::format_rfc3339(SystemTime::UNIX_EPOCH + DAY * day).to_string();
    Some(match length {
        "day" => format!("{:.10}", date(day)),
        "month" => format!("{:.7}", date(day)),
        // An ISO week belongs to the year of its Thursday, which 1970 began with.
        _ => {
            let thursday = (day + 3) / 7 * 7;
            let year = format!("{:.4}", date(thursday));
            let weeks = (0..=thursday)
                .rev()
                .step_by(7)
                .take_while(|&day| date(day).starts_with(&year));
            format!("{year}-W{:02}", weeks.count())
        }
    })
}

#[cfg(test)]
mod tests {
    #[test]
    fn periods_are_those_of_iso_8601() {
        for (date, week) in [
            ("2026-12-27", "2026-W52"),
            ("2026-12-28", "2026-W53"),
            ("2027-01-03", "2026-W53"),
            ("2027-01-04", "2027-W01"),
            ("2024-12-30", "2025-W01"),
        ] {
            let time = humantime::parse_rfc3339(&format!("{date}T23:59:59Z")).unwrap();
            let ms = time
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap()
                .as_millis() as u64;
            let periods = ["day", "week", "month"].map(|length| super::period(length, ms).unwrap());
            assert_eq!(periods, [date, week, &date[..7]]);
        }
    }
}
