//! Claiming a product's owed items, after the same free steps as a run takes.

use std::time::Duration;

use hashbrown::HashSet;
use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::Target;
use renderonce_catalog::{Catalog, Row};
use renderonce_keys::Fingerprint;
use renderonce_ledger::Focus;
use renderonce_ledger::model::{Change, OVER_CAP, STALE};

use super::memory::{Caught, files_identity};
use super::{Single, check_rows, focus_of};
use crate::look::look_for_product;
use crate::recover::Recovery;
use crate::recovery::jobs;
use crate::{caps, prepare};
use renderonce_run::decide::reworded;
use renderonce_run::items::Items;
use renderonce_run::plan::Purchase;
use renderonce_run::plan::chunks::{self, Pick, Work};
use renderonce_run::plan::keys::Keys;
use renderonce_run::plan::price::{Estimates, Prices};
use renderonce_run::project::files_of;
use renderonce_run::runner::submitter::unreadable;
use renderonce_run::runner::{Event, Role};
use renderonce_run::service::target;
use renderonce_run::standing::{History, Standing, aliases};

/// Each lost race means that another caller has claimed something, so these are plenty.
const CLAIM_TRIES: u32 = 32;
const ESTIMATE_LIFE: Duration = Duration::from_secs(600);

impl Single<'_> {
    /// Holds the ledger against the receipts and the decisions file, as a run does before it plans.
    /// That reads them whole, so it is done once, and again only if a file has been replaced, as by
    /// git, or the ledger has lost work.
    pub fn catch_up(&mut self) -> Result<()> {
        let (campaign, scope) = (self.session.campaign, self.session.campaign.scope());
        let files = files_of(campaign);
        let before = self.memory.accepted();
        let accepted = self.session.ledger.accepted(&campaign.name)?;
        let mut caught = self.session.api.lock(&self.memory.caught)?;
        let identity = files_identity(&files);
        let has_lost_work = accepted < before && self.memory.accepted() >= before;
        if !has_lost_work && caught.as_ref().is_some_and(|it| it.files == identity) {
            self.memory.raise_accepted(accepted);
            return Ok(());
        }
        *caught = None;

        let session = &mut self.session;
        session.ledger.focus_on(None);
        session.ledger.check_origin(&session.sender.origin)?;
        session.ledger.check_whole()?;
        Recovery::if_lost(session, &Catalog::default())?.check()?;
        session.ledger.check_receipts_can_be_written()?;
        let (history, now_ms) = (session.history()?, session.api.service.calendar_ms());
        session.ledger.share_decisions(&history)?;
        session.ledger.apply(
            &scope,
            reworded::remember(campaign, &history, now_ms).as_slice(),
        )?;
        caps::share(campaign, session.ledger, now_ms)?;
        let mut unrecorded = Vec::new();
        if let Target::Job { .. } = campaign.target {
            unrecorded = jobs::unrecorded(&history, false, session.ledger, &mut session.api)?.0;
        }
        session.api.check_bounds()?;
        self.memory
            .set_accepted(session.ledger.accepted(&campaign.name)?);
        // A file that it has just made is known. One that was replaced meanwhile is not.
        let files = identity.into_iter().zip(files_identity(&files));
        *caught = Some(Caught {
            files: files.map(|(before, after)| before.or(after)).collect(),
            unrecorded: unrecorded.into(),
        });
        Ok(())
    }

    /// Claims what is owed of the product, all of it or none, and makes these its rows' latest items.
    /// Nothing is sent. It follows [`catch_up`](Self::catch_up).
    pub fn queue(&mut self, items: &mut Items) -> Result<()> {
        self.read_photos(items)?;
        let mut tries = 1;
        while self.has_lost_race(items, true, &mut tries)? {
            self.refile(items)?;
        }
        Ok(())
    }

    /// Claims what has come to be owed since the product was queued.
    pub(super) fn queue_owed(&mut self, items: &Items) -> Result<()> {
        let mut tries = 1;
        while self.has_lost_race(items, false, &mut tries)? {}
        Ok(())
    }

    fn has_lost_race(&mut self, items: &Items, is_latest: bool, tries: &mut u32) -> Result<bool> {
        match self.try_to_queue(items, is_latest) {
            Err(error) if error.code() == STALE && *tries < CLAIM_TRIES => *tries += 1,
            outcome => return outcome.map(|()| false),
        }
        // No snapshot shows a claim that a run has not sent. It cost nothing, and if that run is
        // alive it claims again what is left.
        if *tries > 2 {
            let scope = self.session.campaign.scope();
            self.session.ledger.apply(&scope, &[Change::Withdraw])?;
        }
        Ok(true)
    }

    fn try_to_queue(&mut self, items: &Items, is_latest: bool) -> Result<()> {
        let (campaign, mut to_send) = (self.session.campaign, items.copy_of_rows());
        if campaign.reader.has_again() {
            to_send.add_reasons(campaign, &self.read(focus_of(&items.catalog))?)?;
            check_rows(&to_send.catalog)?;
        }
        let (scope, catalog) = (campaign.scope(), &to_send.catalog);
        let (mut focus, mut held_back) = (focus_of(catalog), HashSet::new());
        // Two callers may bring one product at once, each with its own token in a photo's URL. Their
        // items differ, so only this makes their claims clash.
        focus.known_items = items.photos.known_items().filter(|_| is_latest);
        if let Some(known) = &mut focus.known_items {
            known.extend(&focus.items);
        }
        let (mut history, mut work) = self.owed(catalog, &mut focus, &held_back)?;
        if !work.chunks.is_empty() {
            let caught = self.session.api.lock(&self.memory.caught)?;
            let unrecorded = caught.as_ref().map(|it| it.unrecorded.clone());
            drop(caught);
            let look = look_for_product(
                &mut self.session,
                catalog,
                history,
                &unrecorded.unwrap_or_default(),
            )?;
            held_back = look.held_back;
            (history, work) = self.owed(catalog, &mut focus, &held_back)?;
        }
        let standing = Standing::new(catalog, &history);
        let planned = work.chunks.iter().flat_map(|chunk| &chunk.entries);
        let planned = planned.map(|entry| entry.row);
        let photos = items
            .photos
            .changes(&history, planned.clone().map(|row| row.get()));
        self.session.ledger.apply(&scope, &photos)?;
        let mut aliases = aliases::changes(&standing, planned);
        aliases.retain(|_| is_latest);
        if !work.chunks.is_empty() {
            self.claim(&standing, work)?;
        }
        self.session.ledger.apply(&scope, &aliases)?;
        if held_back.is_empty() {
            return Ok(());
        }
        let message = "the last render was charged and had no file, and cannot be read again now";
        Err(Error::new(ErrorKind::Service, "service", message)
            .resumable("its file may still come, for free"))
    }

    /// The chunks of what is owed, each under the first key that no submission has. A refused one
    /// has no take, and so comes into `focus` only by its key.
    fn owed(
        &mut self,
        catalog: &Catalog,
        focus: &mut Focus,
        held_back: &HashSet<Fingerprint>,
    ) -> Result<(History, Work)> {
        let (campaign, allows) = (self.session.campaign, |row: Row<'_>, _| {
            !held_back.contains(row.fingerprint())
        });
        loop {
            let history = self.read(focus.clone())?;
            let standing = Standing::new(catalog, &history);
            let pick = Pick {
                allows: Some(&allows),
                ..Pick::default()
            };
            let work = chunks::cut_owed(campaign, &standing, &pick)?;
            let (keys, known) = (Keys::new(campaign, &standing), focus.keys.len());
            for chunk in &work.chunks {
                let rows = || chunk.entries.iter().map(|entry| entry.row);
                let later = (2..).map_while(|nth| keys.nth_key(nth, rows(), None).ok());
                for key in std::iter::once(chunk.key.clone()).chain(later) {
                    if !self.session.ledger.has_key(&history.scope, &key)? {
                        break;
                    } else if !focus.keys[..known].contains(&key) {
                        focus.keys.push(key);
                    }
                }
            }
            if focus.keys.len() == known {
                drop(standing);
                return Ok((history, work));
            }
        }
    }

    fn claim(&mut self, standing: &Standing<'_>, work: Work) -> Result<()> {
        let campaign = self.session.campaign;
        self.memory
            .check_collection(self.session.api.service.now())?;
        let unanswered = self.session.ledger.unanswered(&standing.history.scope)?;
        if let Some(submission) = unanswered.iter().find(|it| it.is_unreadable) {
            return Err(unreadable(&submission.key));
        }
        let keys: Vec<_> = work.chunks.iter().map(|chunk| chunk.key.clone()).collect();
        let purchase = Purchase {
            resends: Vec::new(),
            work,
        };
        let proofs = prepare::proofs(campaign, self.session.ledger)?;
        self.memory
            .check_proof(proofs.len(), self.session.api.service.now())?;
        let mut prices = Prices::proven(proofs);
        let route;
        (route, prices.estimates) = self.terms(standing, &purchase)?;
        if campaign.budget.is_some() && prices.total(purchase.lots()).is_none() {
            return Err(unpriced(
                &prices.estimates,
                prepare::is_price_asked(campaign),
            ));
        }
        let outcome = self.run(standing, purchase, prices, route, Role::Queue)?;
        if outcome
            .error
            .as_ref()
            .is_none_or(|it| ![STALE, OVER_CAP].contains(&it.code()))
        {
            self.queued.extend(keys);
        }
        outcome.error.map_or(Ok(()), Err)
    }

    /// Where the submissions go and what they are estimated at. One caller asks for all.
    fn terms(
        &mut self,
        standing: &Standing<'_>,
        purchase: &Purchase,
    ) -> Result<(String, Estimates)> {
        let (campaign, api) = (self.session.campaign, &mut self.session.api);
        let mut terms = api.lock(&self.memory.terms)?;
        let route = match terms.route.clone() {
            Some(route) => Ok(route),
            None => target::route(&campaign.target, api),
        };
        api.check_bounds()?;
        let (route, now) = (terms.route.insert(route?).clone(), api.service.now());
        terms
            .estimates
            .retain(|_, (asked, _)| now < *asked + ESTIMATE_LIFE);
        let known = purchase
            .lots()
            .map(|(settings, _)| Some((settings, terms.estimates.get(&settings)?.1)));
        if let Some(known) = known.collect() {
            return Ok((route, Estimates::BySettings(known)));
        }
        let mut warnings = Vec::new();
        let estimates = prepare::estimates(campaign, standing, purchase, Some(api), &mut warnings);
        warnings
            .iter()
            .for_each(|it| self.observer.event(Event::Warning(it)));
        api.check_bounds()?;
        if let Estimates::BySettings(prices) = &estimates {
            terms.estimates.extend(
                prices
                    .iter()
                    .map(|(settings, price)| (*settings, (now, *price))),
            );
        }
        Ok((route, estimates))
    }
}

/// An estimate that `was_asked` for may come the next time.
fn unpriced(estimates: &Estimates, was_asked: bool) -> Error {
    let cause = match estimates {
        Estimates::Unknown(cause) => format!(": {cause}"),
        _ => String::new(),
    };
    let message = format!("the price is unknown, so the budget cannot be kept{cause}");
    let error = match was_asked {
        true => Error::new(ErrorKind::Service, "no_estimate", message),
        false => Error::new(ErrorKind::Funds, OVER_CAP, message),
    };
    error
        .with_hint("set `price_usd` under [target]")
        .offering([Action::Doctor])
}
