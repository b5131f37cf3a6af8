//! Moving a campaign's history to a new name.

use super::Engine;
use crate::campaign::check_name;
use crate::error::{Action, Error, ErrorKind, Result};
use crate::ledger::Access;
use crate::ledger::receipts::Receipts;
use crate::recovery::decisions;
use crate::standing::History;
use crate::system::calendar_ms;

impl Engine {
    /// Moves the history of the campaign `old`, on every target, to the name `new`, and gives how
    /// many submissions that is. The receipts get a line under the new name for each.
    pub fn rename(&self, old: &str, new: &str) -> Result<usize> {
        check_name(new).map_err(|(cause, cure)| {
            Error::new(ErrorKind::Input, "usage", cause).with_hint(cure)
        })?;
        let has = |scopes: &[(crate::model::Scope, u64)], name: &str| {
            scopes.iter().any(|it| it.0.campaign == name)
        };
        // A rename that was cut short has only its receipts left to write.
        let scopes = self.ledger(Access::Read)?.scopes()?;
        let is_resumed = has(&scopes, new)
            && !Receipts::of(&self.campaign)
                .named(old)
                .read(false)?
                .is_empty();
        if old == new || !(has(&scopes, old) || is_resumed) {
            let message =
                format!("the ledger has no campaign `{old:.80}` to give the name `{new}`");
            let error = Error::new(ErrorKind::Input, "unknown_campaign", message);
            return Err(error
                .with_hint("the old name comes first")
                .offering([Action::NameLedger]));
        }
        let mut ledger = self.ledger(Access::Write)?;
        for name in [old, new] {
            if !ledger.try_lock(name)? {
                let error = Error::new(
                    ErrorKind::Storage,
                    "campaign_running",
                    format!("the campaign `{name}` is running"),
                );
                return Err(error.with_hint("let the run end or stop it; nothing was renamed"));
            }
        }
        // What the ledger has lost would be forgotten for good under the new name.
        if has(&scopes, old) {
            Receipts::of(&self.campaign).named(old).check(&mut ledger)?;
        }
        ledger.rename(old, new)?;

        let (origin, mut submissions) = (ledger.origin()?, 0);
        for (scope, _) in ledger
            .scopes()?
            .into_iter()
            .filter(|it| it.0.campaign == new)
        {
            let history = History::read(&mut ledger, &scope)?;
            submissions += history.snapshot.submissions.len();
            if let Some(origin) = &origin {
                Receipts::of(&self.campaign).complete(&scope, origin, &history.snapshot)?;
            }
            decisions::complete(&self.campaign, &history, calendar_ms())?;
        }
        Ok(submissions)
    }
}
