//! What was paid, in groups. Every take counts once, whether or not a row still shows it.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use hashbrown::HashMap;
use renderonce_base::system::{Waits, calendar_ms};
use renderonce_base::{Error, ErrorKind, Result, Scope};
use renderonce_campaign::matrix_name;
use renderonce_catalog::Catalog;
use renderonce_keys::Fingerprint;
use renderonce_ledger::model::{Ending, Take};
use renderonce_ledger::{Access, Ledger};
use renderonce_run::report::{Spend, SpendGroup};
use renderonce_run::standing::History;
use renderonce_session::caps::shared_budgets;
use renderonce_sume::Usd;

use crate::{Engine, LedgerAt};

const DAY: Duration = Duration::from_secs(24 * 3600);

/// The days, in UTC, whose charges are counted. The default is all of them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Period {
    /// In milliseconds since 1970. The end is not in it.
    since_ms: Option<u64>,
    end_ms: Option<u64>,
}

impl Period {
    /// From one date to another, both included and written like `2026-12-31`.
    pub fn new(since: Option<&str>, until: Option<&str>) -> Result<Self> {
        let refuse =
            |message: String, hint| Error::new(ErrorKind::Input, "usage", message).with_hint(hint);
        let start_ms = |date: &str| {
            let start = humantime::parse_rfc3339(&format!("{}T00:00:00Z", date.trim())).ok();
            let elapsed = start.and_then(|it| it.duration_since(SystemTime::UNIX_EPOCH).ok());
            elapsed.map(|it| it.as_millis() as u64).ok_or_else(|| {
                refuse(
                    format!("`{date:.40}` is not a date"),
                    "write it like 2026-12-31",
                )
            })
        };
        let (since_ms, until_ms) = (
            since.map(start_ms).transpose()?,
            until.map(start_ms).transpose()?,
        );
        if until_ms.is_some() && until_ms < since_ms {
            return Err(refuse(
                "the period ends before it begins".into(),
                "swap the two dates",
            ));
        }
        Ok(Self {
            since_ms,
            end_ms: until_ms.map(|it| it + DAY.as_millis() as u64),
        })
    }

    /// What has no date is only in the period that has no bounds.
    fn holds(self, at_ms: Option<u64>) -> bool {
        self.since_ms
            .is_none_or(|since| at_ms.is_some_and(|at| at >= since))
            && self
                .end_ms
                .is_none_or(|end| at_ms.is_some_and(|at| at < end))
    }
}

impl Engine {
    /// What was paid under the campaign's name, on any target, or with `is_for_all` by every
    /// campaign of the ledger. `by` is `day`, `week` or `month` (in UTC), `campaign`, `target`, or
    /// a column of the catalog or a name of its matrix.
    pub fn spend(&self, by: &str, is_for_all: bool, period: Period) -> Result<Spend> {
        let is_column = !Spend::GROUPINGS.contains(&by);
        let catalog = is_column.then(|| self.project.catalog()).transpose()?;
        let column = catalog.as_ref().map(|it| Column::read(self, it, by));
        let column = column.transpose()?;
        let (mut ledger, mut tally) = (
            self.project.ledger(Access::Read)?,
            Tally {
                period,
                ..Tally::default()
            },
        );
        for (scope, _) in ledger.scopes()? {
            let is_own = scope.campaign == self.project.campaign.name;
            match &column {
                _ if !is_own && !is_for_all => {}
                None => tally.add(&mut ledger, &scope, |_, it| group(by, &scope, it))?,
                Some(column) if is_own => {
                    let history = History::read(&mut ledger, &scope)?;
                    tally.add(&mut ledger, &scope, |key, ending| {
                        column.of_take(&history, key, ending.position).to_owned()
                    })?;
                }
                Some(_) => tally.add(&mut ledger, &scope, |_, _| "(another campaign)".into())?,
            }
        }
        tally.report(is_for_all.then_some(&mut ledger))
    }
}

impl LedgerAt {
    /// As [`Engine::spend`] for every campaign. `by` is one of [`Spend::GROUPINGS`].
    pub fn spend(&self, by: &str, period: Period, waits: &Waits) -> Result<Spend> {
        let location = &self.0;
        // A slip in the name must not read as nothing spent.
        if location.path().is_some_and(|path| !path.exists()) {
            let message = format!("there is no ledger at {location}");
            return Err(Error::new(ErrorKind::Input, "ledger_location", message)
                .with_hint("check its path; the first run makes a ledger"));
        }
        let (mut ledger, mut tally) = (
            location.open(Access::Read, waits)?,
            Tally {
                period,
                ..Tally::default()
            },
        );
        for (scope, _) in ledger.scopes()? {
            tally.add(&mut ledger, &scope, |_, it| group(by, &scope, it))?;
        }
        tally.report(Some(&mut ledger))
    }
}

#[derive(Default)]
struct Tally {
    period: Period,
    groups: BTreeMap<String, (u64, Usd)>,
    costs_unknown: u64,
}

impl Tally {
    /// `group_of` is given each charged ending, after the key of its submission.
    fn add(
        &mut self,
        ledger: &mut Ledger,
        scope: &Scope,
        group_of: impl Fn(&str, &Ending) -> String,
    ) -> Result<()> {
        for under_way in ledger.unsettled(scope)? {
            if self.period.holds(under_way.submission.claimed_ms) {
                self.costs_unknown += u64::from(under_way.pending + under_way.uncharged);
            }
        }
        ledger.endings(scope, |key, ending| match ending.final_cost() {
            None => {}
            Some(_) if !self.period.holds(ending.charged_ms) => {}
            Some(Usd::ZERO) if !ending.was_completed() => {}
            Some(cost) => {
                let group = self.groups.entry(group_of(key, &ending)).or_default();
                *group = (group.0 + 1, group.1 + cost);
            }
        })
    }

    /// With the `ledger`, its shared budgets are told too.
    fn report(self, ledger: Option<&mut Ledger>) -> Result<Spend> {
        let group = |(key, (renders, usd))| SpendGroup { key, renders, usd };
        let groups: Vec<_> = self.groups.into_iter().map(group).collect();
        let budgets = ledger.map(|ledger| shared_budgets(ledger, calendar_ms()));
        Ok(Spend {
            usd: groups.iter().map(|group| group.usd).sum(),
            costs_unknown: self.costs_unknown,
            groups,
            budgets: budgets.transpose()?.unwrap_or_default(),
        })
    }
}

/// An ending's group, for one of [`Spend::GROUPINGS`].
fn group(by: &str, scope: &Scope, ending: &Ending) -> String {
    match by {
        "campaign" => scope.campaign.clone(),
        "target" => scope.target.clone(),
        _ => (ending.charged_ms)
            .and_then(|ms| period(by, ms))
            .unwrap_or_else(|| "(undated)".to_owned()),
    }
}

/// One column of the catalog as it is today.
struct Column<'a> {
    catalog: &'a Catalog,
    values: Vec<String>,
    by_item: HashMap<&'a Fingerprint, usize>,
    /// It is this name of the matrix, and no column of the file.
    matrix_name: Option<&'a str>,
}

impl<'a> Column<'a> {
    fn read(engine: &Engine, catalog: &'a Catalog, name: &str) -> Result<Self> {
        let rows = catalog.by_id().iter().rev().map(|&row| row as usize);
        let values = engine
            .project
            .campaign
            .column(catalog, name)
            .map_err(|error| {
                let choices = format!("name {}, or a column", Spend::GROUPINGS.join(", "));
                match error.hint().map(|hint| format!("{choices}: {hint}")) {
                    Some(hint) => error.with_hint(hint),
                    None => error.with_hint(choices),
                }
            });
        Ok(Self {
            catalog,
            values: values?,
            by_item: rows
                .map(|row| (catalog.row(row).fingerprint(), row))
                .collect(),
            matrix_name: matrix_name(catalog, name),
        })
    }

    /// The value of the row that a take was made for, or else of a row that has its item now.
    fn of_take<'h>(&'h self, history: &'h History, key: &str, position: u32) -> &'h str {
        let takes = history
            .find(key)
            .map_or(&[][..], |(index, _)| history.snapshot.takes_in(index));
        let value = |take: &Take| {
            let id = history.snapshot.row_id(take);
            let row = self.catalog.find_any(id);
            match row.or_else(|| self.by_item.get(&take.fingerprint).copied()) {
                Some(row) => Some(self.values[row].as_str()),
                None => self.of_lost_combination(id),
            }
        };
        match takes
            .iter()
            .find(|it| it.position == position)
            .and_then(value)
        {
            Some("") => "(blank)",
            Some(value) => value,
            None => "(removed)",
        }
    }

    /// The id still tells the matrix's values, and the product's other rows its cells.
    fn of_lost_combination<'h>(&'h self, id: &'h str) -> Option<&'h str> {
        if let Some(name) = self.matrix_name {
            let (_, values) = self.catalog.matrix().parse_id(id)?;
            return values.iter().find(|it| it.0 == name).map(|it| it.1);
        }
        let product = id.rsplit_once('@').map_or(id, |(product, _)| product);
        Some(&self.values[*self.catalog.select(product).first()?])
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
