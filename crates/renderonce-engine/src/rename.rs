//! Moving a campaign's history to a new name.

use hashbrown::HashSet;

use renderonce_base::{Action, Error, ErrorKind, Result};
use renderonce_campaign::check_name;
use renderonce_ledger::receipts::Receipt;
use renderonce_ledger::{Access, Ledger};
use renderonce_run::project::files_of;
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
        check(&mut self.project.ledger(Access::Read)?, old, new)?;
        let mut ledger = self.project.ledger(Access::Write)?;
        for name in [old, new] {
            if !ledger.try_lock(name)? {
                let message = format!("the campaign `{name}` is running");
                return Err(Error::new(ErrorKind::Storage, "campaign_running", message)
                    .with_hint("let the run end or stop it; nothing was renamed"));
            }
        }
        ledger.rename(old, new)?;

        files_of(&self.project.campaign).take_over_receipts(old, new)?;
        ledger.take_over_decisions(old, new)?;
        let mut submissions = 0;
        for scope in ledger.scopes_of(new)? {
            let history = History::read(&mut ledger, &scope)?;
            submissions += history.snapshot.submissions.len();
            ledger.complete_receipts(&scope)?;
            ledger.share_decisions(&history)?;
        }
        Ok(submissions + ledger.missing(new)?.unknown.len())
    }
}

/// The ids of the queues and jobs that the ledger has under a name.
fn ids_of(ledger: &mut Ledger, name: &str) -> Result<HashSet<String>> {
    let mut ids = HashSet::new();
    for scope in ledger.scopes_of(name)? {
        ids.extend(
            ledger
                .submissions(&scope)?
                .into_iter()
                .filter_map(|it| it.service_id),
        );
    }
    Ok(ids)
}

/// Refuses a renaming that has nothing to move, or that would lose something.
fn check(ledger: &mut Ledger, old: &str, new: &str) -> Result<()> {
    let receipts = ledger.receipts(old)?;
    let is_among = |ids: &HashSet<String>, it: &Receipt| {
        it.submission_id.as_ref().is_some_and(|id| ids.contains(id))
    };
    let (old_ids, new_ids) = (ids_of(ledger, old)?, ids_of(ledger, new)?);
    // A renaming that was cut short has only its receipts left to write.
    let is_resumed = receipts.iter().any(|it| is_among(&new_ids, it));
    let has_only_receipts = !receipts.is_empty() && (new_ids.is_empty() || is_resumed);
    if old == new || (ledger.scopes_of(old)?.is_empty() && !has_only_receipts) {
        let message = format!("the ledger has no campaign `{old:.80}` to give the name `{new}`");
        return Err(Error::new(ErrorKind::Input, "unknown_campaign", message)
            .with_hint("the old name comes first")
            .offering([Action::NameLedger]));
    }
    // A receipt that names no items is matched by its key, which holds the old name.
    let is_lost = |it: &Receipt| {
        it.submission_id.is_some() && !is_among(&old_ids, it) && !is_among(&new_ids, it)
    };
    if receipts.iter().any(|it| is_lost(it) && !it.names_items()) {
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
