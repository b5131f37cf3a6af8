//! Keeping a budget across processes and campaigns. What is committed is a running total of the
//! charges, and the few submissions whose charges are still to come.

use renderonce_base::{Error, ErrorKind, Result, Scope};
use renderonce_sume::Usd;

use crate::driver::{Driver, values};
use crate::model::{
    AWAITS_PROOF, Admission, Limit, OVER_CAP, Proof, Quote, SharedBudget, Submission,
};
use crate::reader::{self, Reader};
use crate::writer::Writer;
use crate::{Access, Ledger, Unsettled, fault};

impl Ledger {
    /// The scopes that count against a campaign's budget: its own, and those of every campaign that
    /// names the same `shared` one.
    pub fn budget_scopes(&mut self, campaign: &str, shared: Option<&str>) -> Result<Vec<Scope>> {
        self.transaction(Access::Read, |driver| scopes(driver, campaign, shared))
    }

    /// Each campaign that shares a budget, with that budget.
    pub fn shared_budgets(&mut self) -> Result<Vec<(String, SharedBudget)>> {
        self.transaction(Access::Read, shared_budgets)
    }
}

fn shared_budgets(driver: &mut dyn Driver) -> Result<Vec<(String, SharedBudget)>> {
    if driver.version() < 3 {
        return Ok(Vec::new());
    }
    let sql = "SELECT DISTINCT campaign, budget FROM scopes WHERE budget IS NOT NULL
        ORDER BY campaign";
    driver.all(sql, &[], |row| {
        let (campaign, budget) = (row.next()?, serde_json::from_slice(row.next()?));
        Ok((campaign, budget.map_err(fault::damaged)?))
    })
}

/// Gives a campaign the shared budget that a backup names, unless it has one.
pub(crate) fn import(driver: &mut dyn Driver, scope: &Scope, budget: &SharedBudget) -> Result<()> {
    if shared_budgets(driver)?
        .iter()
        .any(|it| it.0 == scope.campaign)
    {
        return Ok(());
    }
    Writer::new(driver, scope, true)?.share(&scope.campaign, Some(budget))
}

fn scopes(driver: &mut dyn Driver, campaign: &str, shared: Option<&str>) -> Result<Vec<Scope>> {
    let mut sharing = shared_budgets(driver)?;
    sharing.retain(|(_, budget)| Some(budget.name.as_str()) == shared);
    let counts = |it: &Scope| {
        it.campaign == campaign || sharing.iter().any(|(other, _)| *other == it.campaign)
    };
    let scopes = reader::scopes(driver)?.into_iter().map(|(scope, _)| scope);
    Ok(scopes.filter(counts).collect())
}

/// Waits until nobody else writes any scope of the budget, and gives them. Everyone takes the
/// turns in one order, so no two can wait for each other.
pub(crate) fn take_turns(
    driver: &mut dyn Driver,
    own: &Scope,
    limit: &Limit,
) -> Result<Vec<Scope>> {
    let shared = limit.shared.as_deref();
    driver.take_turn(&["budget", shared.unwrap_or(&own.campaign)])?;
    let mut scopes = scopes(driver, &own.campaign, shared)?;
    scopes.push(own.clone());
    scopes.sort_by_key(|it| (it.campaign.clone(), it.target.clone()));
    scopes.dedup();
    for scope in &scopes {
        driver.take_turn(&["scope", &scope.campaign, &scope.target])?;
    }
    Ok(scopes)
}

/// Fails if, with the changes made so far, more is committed in `scopes` than the budget allows, or
/// a submission of `own` must wait for another's charge. `admissions` are not empty, and have one limit.
pub(crate) fn check(
    driver: &mut dyn Driver,
    own: &Scope,
    scopes: &[Scope],
    admissions: &[&Admission],
) -> Result<()> {
    let limit = &admissions[0].limit;
    let (mut committed, mut admitted) = (Usd::ZERO, Usd::ZERO);
    let (mut unproven, mut needs_proof) = (Vec::new(), None);
    // When a price turns out higher, the queued submissions may not all fit. The earlier ones go,
    // and each later one is checked when its own turn comes.
    let place = |it: &Submission| (it.claimed_ms, it.key.to_string());
    let mut turn = None;
    for admission in admissions {
        let submission = Reader::new(driver, own)?
            .submission(&admission.key)?
            .map(|it| it.1);
        let sent = submission.filter(|it| it.is_single && !it.is_queued());
        turn = turn.max(sent.as_ref().map(place));
    }
    let is_later = |it: &Unsettled| {
        it.submission.is_queued()
            && turn
                .as_ref()
                .is_some_and(|turn| place(&it.submission) > *turn)
    };
    for scope in scopes {
        let mut reader = Reader::new(driver, scope)?;
        committed += reader.total(limit.since_ms)?;
        let (proofs, mut unsettled) = (reader.proofs()?, reader.unsettled()?);
        unsettled.retain(|it| it.is_in_period(limit.since_ms) && !is_later(it));
        for left in unsettled {
            let key = &left.submission.key;
            let admission = admissions.iter().find(|it| scope == own && it.key == *key);
            let amount = left.amount(&proofs);
            committed += amount;
            admitted += admission.map_or(Usd::ZERO, |_| amount);
            let settings = left.submission.quote.unwrap_or_default().settings;
            if proofs.iter().any(|it| it.settings == settings) || left.submission.is_queued() {
                continue;
            }
            if admission.is_some_and(|it| it.needs_proof) && needs_proof.is_none() {
                needs_proof = Some((settings, proofs.is_empty()));
            } else if left.is_open() || scope == own {
                unproven.push((
                    format!("{key} of `{}`", scope.campaign),
                    left.is_open(),
                    settings,
                ));
            }
        }
    }
    if committed > limit.usd {
        let (before, usd) = (committed.less(admitted), limit.usd);
        let message = format!(
            "${before} is committed, charged or under way, and ${admitted} more would pass the budget of ${usd}"
        );
        return Err(
            Error::new(ErrorKind::Funds, OVER_CAP, message).with_hint("raise `usd` under [budget]")
        );
    }
    // One whose charge was given up for good holds back its own settings, and all others unless
    // the service has been seen to state costs.
    let awaited = needs_proof.and_then(|(own, has_no_proof)| {
        let mut others = unproven.iter();
        others.find(|(_, is_open, settings)| *is_open || *settings == own || has_no_proof)
    });
    awaited.map_or(Ok(()), |(name, ..)| {
        let message = format!(
            "the price is unproven until the charge of {name} is known, so the budget of ${} cannot be kept",
            limit.usd
        );
        Err(Error::new(ErrorKind::Funds, AWAITS_PROOF, message))
    })
}

impl Unsettled {
    /// What is under way counts whenever it was sent.
    pub fn is_in_period(&self, since_ms: u64) -> bool {
        self.is_open() || self.submission.claimed_ms.unwrap_or(0) >= since_ms
    }

    /// Its renders that are not charged yet, each at the higher of its quote and its proven price.
    /// Where its settings were not stored, that is the dearest one.
    pub fn amount(&self, proofs: &[Proof]) -> Usd {
        let quote = self.submission.quote;
        let fits = |it: &&Proof| quote.is_none_or(|quote: Quote| quote.settings == it.settings);
        let proven = proofs.iter().filter(fits).map(|it| it.price).max();
        let price = proven.max(quote.map(|it| it.price)).unwrap_or_default();
        price.times((self.pending + self.uncharged) as usize)
    }
}

impl Reader<'_> {
    pub(crate) fn shared_budget(&mut self) -> Result<Option<SharedBudget>> {
        let sql = "SELECT budget FROM scopes WHERE id = ?1 AND budget IS NOT NULL";
        let read = self.since_format(3, sql, |row| {
            serde_json::from_slice(row.next()?).map_err(fault::damaged)
        });
        Ok(read?.pop())
    }

    /// The scope's charges since a time. They are added up once, and every write keeps the sum.
    fn total(&mut self, since_ms: u64) -> Result<Usd> {
        let sql = "SELECT micros FROM totals WHERE scope = ?1 AND since_ms = ?2";
        let place = values![self.scope, Some(since_ms)];
        if let Some(micros) = self.driver.find(sql, &place, |row| row.next())? {
            return Ok(Usd::from_micros(micros));
        }
        let total = self.spent(since_ms)?.captured;
        let sql = "INSERT INTO totals (scope, since_ms, micros) VALUES (?1, ?2, ?3)";
        let row = values![self.scope, Some(since_ms), Some(total.micros())];
        self.driver.execute(sql, &row).map(|_| total)
    }

    /// When each of a submission's charges was made, and its amount.
    fn charges(&mut self, number: i64) -> Result<Vec<(Option<u64>, u64)>> {
        let sql = "SELECT charged_ms, cost_micros FROM endings
            WHERE scope = ?1 AND submission = ?2 AND cost_micros IS NOT NULL";
        let place = values![self.scope, number];
        self.driver
            .all(sql, &place, |row| Ok((row.next()?, row.next()?)))
    }
}

impl Writer<'_> {
    /// Does `work`, which may change the charges of one submission, and keeps the totals.
    pub(crate) fn keeping_totals<T>(
        &mut self,
        number: i64,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let mut totals = Vec::new();
        // A scope without a budget has none, which is asked only once.
        if self.may_have_totals {
            let sql = "SELECT since_ms, micros FROM totals WHERE scope = ?1";
            totals = self
                .reader
                .since_format(3, sql, |row| Ok((row.next()?, row.next()?)))?;
            self.may_have_totals = !totals.is_empty();
        }
        if totals.is_empty() {
            return work(self);
        }
        let before = self.reader.charges(number)?;
        let value = work(self)?;
        let after = self.reader.charges(number)?;
        for (since_ms, micros) in totals.into_iter().filter(|_| before != after) {
            let sum = |charges: &[(Option<u64>, u64)]| {
                let counted = charges
                    .iter()
                    .filter(|it| it.0.is_none_or(|ms| ms >= since_ms));
                counted.map(|it| Usd::from_micros(it.1)).sum::<Usd>()
            };
            let total = Usd::from_micros(micros).less(sum(&before)) + sum(&after);
            let sql = "UPDATE totals SET micros = ?3 WHERE scope = ?1 AND since_ms = ?2";
            let row = values![self.reader.scope, Some(since_ms), Some(total.micros())];
            self.reader.driver.execute(sql, &row)?;
        }
        Ok(value)
    }

    /// As [`Change::Share`](crate::model::Change::Share). Only this scope then has the budget, so
    /// that a campaign has one.
    pub(crate) fn share(&mut self, campaign: &str, budget: Option<&SharedBudget>) -> Result<()> {
        let json = budget.map(serde_json::to_string).transpose();
        let json = json.map_err(fault::damaged)?;
        let Reader { driver, scope } = &mut self.reader;
        let sql = "UPDATE scopes SET budget = NULL WHERE campaign = ?1 AND budget IS NOT NULL";
        driver.execute(sql, &values![campaign])?;
        let sql = "UPDATE scopes SET budget = ?2 WHERE id = ?1";
        driver.execute(sql, &values![*scope, &json]).map(drop)
    }
}
