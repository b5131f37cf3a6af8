//! Moving a campaign's history to a new name.

use hashbrown::HashSet;
use renderonce_base::system::calendar_ms;
use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_campaign::check_name;
use renderonce_ledger::receipts::Receipt;
use renderonce_ledger::{Access, Ledger};
use renderonce_run::recovery::{decisions, receipts_of};
use renderonce_run::standing::History;

use crate::Engine;

impl Engine {
    /// Moves the history of the campaign `old`, on every target, to the name `new`, and gives how
    /// many submissions that is. The receipts get a line under the new name for each, so what the
    /// ledger has lost can be recovered under that name.
    pub fn rename(&self, old: &str, new: &str) -> Result<usize> {
        check_name(new).map_err(|(cause, cure)| {
            Error::new(ErrorKind::Input, "usage", cause).with_hint(cure)
        })?;
        let receipts = receipts_of(&self.project.campaign).named(old).read(true)?;
        check(&mut self.project.ledger(Access::Read)?, &receipts, old, new)?;
        let mut ledger = self.project.ledger(Access::Write)?;
        for name in [old, new] {
            if !ledger.try_lock(name)? {
                let message = format!("the campaign `{name}` is running");
                return Err(Error::new(ErrorKind::Storage, "campaign_running", message)
                    .with_hint("let the run end or stop it; nothing was renamed"));
            }
        }
        ledger.rename(old, new)?;

        let file = receipts_of(&self.project.campaign).named(new);
        let (origin, mut submissions) = (ledger.origin()?, 0);
        decisions::rename(&self.project.campaign, old, new)?;
        for scope in scopes_of(&mut ledger, new)? {
            let history = History::read(&mut ledger, &scope)?;
            submissions += history.snapshot.submissions.len();
            if let Some(origin) = &origin {
                file.complete(&scope, origin, &history.snapshot)?;
            }
            decisions::complete(&self.project.campaign, &history, calendar_ms())?;
        }
        file.take_over(receipts)?;
        Ok(submissions + file.missing(&mut ledger)?.len())
    }
}

fn scopes_of(ledger: &mut Ledger, name: &str) -> Result<Vec<Scope>> {
    let scopes = ledger.scopes()?.into_iter().map(|(scope, _)| scope);
    Ok(scopes.filter(|scope| scope.campaign == name).collect())
}

/// The ids of the queues and jobs that the ledger has under a name.
fn ids_of(ledger: &mut Ledger, name: &str) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for scope in scopes_of(ledger, name)? {
        ids.extend(
            ledger
                .submissions(&scope)?
                .into_iter()
                .filter_map(|it| it.service_id),
        );
    }
    Ok(ids)
}

/// Refuses a renaming that has nothing to move, or that would lose something. `receipts` are those
/// of the old name.
fn check(ledger: &mut Ledger, receipts: &[Receipt], old: &str, new: &str) -> Result<()> {
    let (old_ids, new_ids) = (ids_of(ledger, old)?, ids_of(ledger, new)?);
    // A renaming that was cut short has only its receipts left to write.
    let is_resumed = receipts
        .iter()
        .any(|it| new_ids.contains(&it.submission_id));
    let has_only_receipts = !receipts.is_empty() && (new_ids.is_empty() || is_resumed);
    if old == new || (scopes_of(ledger, old)?.is_empty() && !has_only_receipts) {
        let message = format!("the ledger has no campaign `{old:.80}` to give the name `{new}`");
        return Err(Error::new(ErrorKind::Input, "unknown_campaign", message)
            .with_hint("the old name comes first")
            .offering([Action::NameLedger]));
    }
    // A receipt that names no items is matched by its key, which holds the old name.
    let is_lost =
        |it: &Receipt| !old_ids.contains(&it.submission_id) && !new_ids.contains(&it.submission_id);
    if receipts
        .iter()
        .any(|it| is_lost(it) && it.takes().is_none())
    {
        let message = format!(
            "the ledger lacks submissions of `{old}` that can be recovered only under that name"
        );
        let cure = format!(
            "set name = \"{old}\" in the campaign file, recover the ledger, and then rename it"
        );
        return Err(Error::new(ErrorKind::Storage, "ledger_lost", message)
            .with_hint(cure)
            .offering([Action::Recover]));
    }
    Ok(())
}
