//! Holding the receipts against the ledger, and giving each what it lacks.

use std::collections::BTreeMap;

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_keys::IdempotencyKey;

use super::read::Content;
use super::{Receipt, has_line_before_sending};
use crate::import::{self, Known, Place};
use crate::model::{Change, State, Submission};
use crate::reader::{ALL, Reader};
use crate::{Access, Ledger, lines, steps, writer};

/// The receipts that tell something which the ledger does not know.
#[derive(Default)]
pub struct Missing {
    /// Of submissions that it has never heard of.
    pub unknown: Vec<Receipt>,
    /// Of those that it has: the id of a doubt, or the end of one.
    pub news: Vec<Receipt>,
}

/// What some receipts added to the ledger.
#[derive(Default)]
pub struct Adopted {
    pub submissions: usize,
    pub takes: usize,
    /// Those of the submissions that the ledger had never heard of.
    pub new_keys: Vec<IdempotencyKey>,
}

fn by_target(receipts: Vec<Receipt>) -> BTreeMap<String, Vec<Receipt>> {
    let mut by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for receipt in receipts {
        by_target
            .entry(receipt.target.clone())
            .or_default()
            .push(receipt);
    }
    by_target
}

impl Ledger {
    /// One receipt for each submission under a campaign's name, on any target, oldest first.
    pub fn receipts(&self, campaign: &str) -> Result<Vec<Receipt>> {
        Ok(self.content(campaign)?.receipts)
    }

    fn content(&self, campaign: &str) -> Result<Content> {
        self.files
            .as_ref()
            .map_or(Ok(Content::default()), |files| files.read(campaign))
    }

    /// What the receipts know and the ledger does not. It writes nothing.
    pub fn missing(&mut self, campaign: &str) -> Result<Missing> {
        self.compare(campaign, None)
    }

    /// The same, after adding to the receipts what the ledger knows and they do not, and to
    /// `scope` the facts that only they know.
    pub fn complete_receipts(&mut self, scope: &Scope) -> Result<Missing> {
        self.compare(&scope.campaign, Some(scope))
    }

    fn compare(&mut self, campaign: &str, written: Option<&Scope>) -> Result<Missing> {
        let (state, mut missing) = (self.state_of_work(campaign)?, Missing::default());
        if self.is_known_to_agree(state) {
            return Ok(missing);
        }
        let content = self.content(campaign)?;
        let mut receipts = by_target(content.receipts);
        for (scope, _) in self
            .scopes()?
            .into_iter()
            .filter(|it| it.0.campaign == campaign)
        {
            receipts.entry(scope.target).or_default();
        }
        let (origin, mut lines) = (self.origin()?, Vec::new());
        for (target, receipts) in receipts {
            let scope = Scope {
                campaign: campaign.to_owned(),
                target,
            };
            let known = self.read(&scope, |reader| {
                if let Some(origin) = origin.as_ref().filter(|_| written.is_some()) {
                    lines.extend(unwritten(reader, &scope, origin, &receipts)?);
                }
                Known::read(reader)
            })?;
            for receipt in receipts {
                match known.place(&receipt) {
                    Place::Known => {}
                    Place::New => missing.unknown.push(receipt),
                    Place::Onto(_) | Place::Closing(_) => missing.news.push(receipt),
                }
            }
        }
        if let Some((files, scope)) = self.files.clone().zip(written) {
            let stored = self.stored_facts(campaign, None)?;
            let pulled: Vec<_> = content
                .facts
                .news_to(&stored)
                .into_iter()
                .map(Change::Fact)
                .collect();
            if !pulled.is_empty() {
                self.transaction(Access::Write, |driver| {
                    steps::apply(driver, scope, &pulled, false)
                })?;
            }
            let has_added = lines::append(&files.receipts[0], lines)?.is_some()
                | files.append_facts(campaign, stored.news_to(&content.written_facts))?;
            if !has_added
                && pulled.is_empty()
                && missing.unknown.is_empty()
                && missing.news.is_empty()
            {
                self.note_agreement(state);
            }
        }
        Ok(missing)
    }

    /// Adds what `receipts`, of the service at `origin`, tell and the ledger lacks, by the importer
    /// of backups. One that names no items can only settle a doubt.
    pub fn adopt(
        &mut self,
        campaign: &str,
        origin: &str,
        receipts: Vec<Receipt>,
    ) -> Result<Adopted> {
        let mut adopted = Adopted::default();
        for (target, receipts) in by_target(receipts) {
            let scope = Scope {
                campaign: campaign.to_owned(),
                target,
            };
            self.hook(&[])?;
            self.transaction(Access::Write, |driver| {
                if receipts.iter().any(|it| it.submission_id.is_some()) {
                    writer::take_shared_turn(driver)?;
                    writer::adopt_origin(driver, origin)?;
                }
                import::receipts(driver, &scope, &receipts, &mut adopted)
            })?;
        }
        Ok(adopted)
    }

    /// Fails if the ledger has the work of `unknown` under another name: either the campaign file
    /// or this ledger has missed a renaming.
    pub fn check_name(&mut self, campaign: &str, unknown: &[Receipt]) -> Result<()> {
        let Some(first) = unknown.iter().find(|it| it.submission_id.is_some()) else {
            return Ok(());
        };
        for (scope, _) in self.scopes()? {
            let has_it = |it: &Submission| it.service_id == first.submission_id;
            if scope.target == first.target
                && scope.campaign != campaign
                && self.submissions(&scope)?.iter().any(has_it)
            {
                let other = scope.campaign;
                let message =
                    format!("the ledger has the history of `{campaign}` under the name `{other}`");
                let cure =
                    format!("if that is its new name, set name = \"{other}\" in the campaign file");
                return Err(Error::new(ErrorKind::Storage, "ledger_lost", message)
                    .with_hint(cure)
                    .offering([Action::Rename(other, campaign.to_owned())]));
            }
        }
        Ok(())
    }

    /// Fails if the receipts show that the ledger is lost, or is an old copy.
    pub fn check_receipts(&mut self, campaign: &str) -> Result<()> {
        let unknown = self.missing(campaign)?.unknown;
        self.check_name(campaign, &unknown)?;
        let (Some(first), Some(files)) = (unknown.first(), &self.files) else {
            return Ok(());
        };
        let message = format!(
            "the ledger is lost or out of date: it lacks {} of the submissions in {}, such as {}",
            unknown.len(),
            files.receipts[0].display(),
            first.submission_id.as_ref().unwrap_or(&first.key)
        );
        Err(Error::new(ErrorKind::Storage, "ledger_lost", message)
            .with_hint("a run recovers them first, for free")
            .offering([Action::Recover, Action::NameLedger]))
    }
}

/// The lines that the file lacks: it was deleted, newly named or cut, or another machine wrote the ledger.
fn unwritten(
    reader: &mut Reader,
    scope: &Scope,
    origin: &str,
    receipts: &[Receipt],
) -> Result<Vec<Receipt>> {
    let written = receipts.iter().filter(|it| it.is_written);
    let ids: HashSet<_> = written.filter_map(|it| it.submission_id.as_ref()).collect();
    let is_sent = |it: &Submission| {
        receipts
            .iter()
            .any(|line| line.is_written && line.key == it.sent_key() && line.at_ms == it.claimed_ms)
    };
    let mut lines = Vec::new();
    for (number, submission) in reader.submissions(&ALL)? {
        let is_wanted = match &submission.service_id {
            Some(id) => !ids.contains(id),
            None => {
                let is_doubt = matches!(submission.state, State::Claimed | State::Conflict)
                    && !submission.is_unsent();
                has_line_before_sending(scope) && is_doubt && !is_sent(&submission)
            }
        };
        if is_wanted {
            lines.extend(reader.receipt(scope, origin, number, &submission)?);
        }
    }
    Ok(lines)
}

impl Reader<'_> {
    /// The whole line of a submission as it stands. `None` for a job that was given up, which has
    /// lost its take: an earlier line says more of it.
    pub(crate) fn receipt(
        &mut self,
        scope: &Scope,
        origin: &str,
        number: i64,
        submission: &Submission,
    ) -> Result<Option<Receipt>> {
        let mut takes = Vec::new();
        self.takes(&(number..=number), |_, take| {
            takes.push(take.claimed());
            Ok(())
        })?;
        if takes.is_empty() && submission.items == 1 {
            return Ok(None);
        }
        let payload = submission
            .service_id
            .is_none()
            .then(|| self.payload(number, &submission.key));
        Ok(Some(Receipt::whole(
            scope,
            origin,
            submission,
            payload.transpose()?.as_ref(),
            &takes,
        )))
    }
}
