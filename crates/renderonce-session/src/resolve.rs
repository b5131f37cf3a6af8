//! Giving a submission in doubt the id that the user has found in the account.

use renderonce_base::{Error, ErrorKind, Result, Scope};
use renderonce_keys::IdempotencyKey;
use renderonce_ledger::model::{Step, Submission};

use crate::Session;
use renderonce_run::service::read_error;

/// The step that gives `key`, of so many items, the queue or job `id`, unless that is visibly other work.
pub fn adopt(
    mut session: Session<'_>,
    (own, key): (&Scope, &IdempotencyKey),
    items: usize,
    id: &str,
) -> Result<Step> {
    let refuse = |cause: String| {
        Err(Error::new(ErrorKind::Refused, "wrong_id", format!("{id} {cause}"))
            .with_hint("results join their rows by position, so the id must be that of this very submission"))
    };
    let origin = &session.sender.origin;
    session.ledger.check_origin(origin)?;
    for (scope, _) in session.ledger.scopes()? {
        let holds_id = |it: &Submission| {
            it.service_id.as_deref() == Some(id) && (scope != *own || it.key != *key)
        };
        if let Some(other) = session
            .ledger
            .submissions(&scope)?
            .into_iter()
            .find(holds_id)
        {
            return refuse(format!("is stored already, for the key {}", other.key));
        }
    }

    let wire = session.campaign.wire_of(own);
    let read = |data: &serde_json::Value| Some((wire.read_identity(data)?, data.to_string()));
    match session
        .api
        .ask(&wire.identify(id), 4, read)
        .map_err(|fault| read_error(id, fault))?
    {
        ((count, _), _) if count != items => {
            refuse(format!("holds {count} items, and {key} holds {items}"))
        }
        ((_, Some(other)), _) if other != key.as_str() => {
            refuse(format!("was sent with the key `{other}`, not {key}"))
        }
        (_, reply) => Ok(Step::Accept {
            service_id: id.to_owned(),
            status_route: None,
            reply,
            origin: origin.clone(),
        }),
    }
}
