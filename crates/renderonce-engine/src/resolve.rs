//! Settling by hand a submission that is in doubt, in conflict or lost.

use std::sync::atomic::AtomicBool;

use crate::doubt::is_unsettled;
use crate::error::Result;
use crate::ledger::{Access, Change, Ledger, Step, Submission};
use crate::run::{Observer, check_origin, take_lock};
use crate::service::{Sender, Service, ask, read_error};
use crate::{Campaign, Engine, Error, ErrorKind};

/// What the user knows of a submission that the ledger does not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Resolution {
    /// The next run may send it again as stored. If the service has forgotten
    /// its key, it is paid for again.
    Replay,
    /// Give it up. Its unfinished items are owed again, under a new key.
    Release,
    /// The service has it, as the queue or job with this id.
    Id(String),
}

impl Engine {
    /// Settles the submission with this key. It waits for a run of the campaign
    /// to end, and spends nothing.
    pub fn resolve(
        &self,
        key: &str,
        resolution: &Resolution,
        observer: &mut dyn Observer,
    ) -> Result<()> {
        let scope = self.campaign.scope();
        // A mistyped key or ledger should neither wait nor create anything.
        unsettled(&self.ledger(Access::Read)?.submissions(&scope)?, key)?;
        let mut ledger = self.ledger(Access::Write)?;
        take_lock(
            &mut *ledger,
            &scope.campaign,
            observer,
            &AtomicBool::new(false),
            None,
        )?;
        let step = match resolution {
            Resolution::Replay => Step::Replay,
            Resolution::Release => Step::Release,
            Resolution::Id(id) => {
                let (mut http, sender) = self.connect()?;
                adopt(&self.campaign, &mut *ledger, &mut http, &sender, key, id)?
            }
        };
        let key = unsettled(&ledger.submissions(&scope)?, key)?.key.clone();
        ledger.apply(&scope, &[Change::Step(key, step)])
    }
}

fn unsettled<'a>(submissions: &'a [Submission], key: &str) -> Result<&'a Submission> {
    let message = match submissions
        .iter()
        .find(|submission| submission.key.as_str() == key)
    {
        Some(submission) if is_unsettled(submission) => return Ok(submission),
        Some(_) => format!("{key} is neither in doubt nor in conflict"),
        None => format!("this campaign and target have no submission with the key {key}"),
    };
    Err(Error::new(ErrorKind::Input, "not_in_doubt", message)
        .with_hint("`renderonce status` lists the keys that can be resolved"))
}

/// The step that gives `key` the queue or job `id`, unless that is visibly other work.
pub(crate) fn adopt(
    campaign: &Campaign,
    ledger: &mut dyn Ledger,
    service: &mut dyn Service,
    sender: &Sender,
    key: &str,
    id: &str,
) -> Result<Step> {
    let refuse = |cause: String| {
        Err(Error::new(ErrorKind::Refused, "wrong_id", format!("{id} {cause}"))
            .with_hint("results join their rows by position, so the id must be that of this very submission"))
    };
    check_origin(ledger, &sender.origin)?;
    let own = campaign.scope();
    let items = unsettled(&ledger.submissions(&own)?, key)?.items as usize;
    for (scope, _) in ledger.scopes()? {
        let is_other = |other: &Submission| scope != own || other.key.as_str() != key;
        let holds_id =
            |other: &Submission| other.service_id.as_deref() == Some(id) && is_other(other);
        if let Some(other) = ledger.submissions(&scope)?.into_iter().find(holds_id) {
            return refuse(format!("is stored already, for the key {}", other.key));
        }
    }

    let wire = campaign.wire();
    let read = |data: &serde_json::Value| Some((wire.read_identity(data)?, data.to_string()));
    match ask(service, &wire.identify(id), 4, read).map_err(|fault| read_error(id, fault))? {
        ((count, _), _) if count != items => {
            refuse(format!("holds {count} items, and {key} holds {items}"))
        }
        ((_, Some(other)), _) if other != key => {
            refuse(format!("was sent with the key `{other}`, not {key}"))
        }
        (_, reply) => Ok(Step::Accept {
            service_id: id.to_owned(),
            status_route: None,
            reply,
            origin: sender.origin.clone(),
        }),
    }
}
