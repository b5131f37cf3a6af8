//! Settling by hand a submission that is in doubt, in conflict or lost, or that never ends.

use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_ledger::model::{Change, State, Step, Submission};
use renderonce_ledger::{Access, Ledger};
use renderonce_run::runner::Observer;
use renderonce_run::service::Bounds;
use renderonce_session::resolve::adopt;

use crate::Engine;

/// What the user knows of a submission that the ledger does not.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Resolution {
    /// The next run may send it again as stored. If the service has forgotten
    /// its key, or the API key is another, it is paid for again.
    Replay,
    /// Give it up. Its unfinished items are owed again, under a new key.
    Release,
    /// The service has it, as the queue or job with this id.
    Id(String),
}

impl Engine {
    /// Settles the submission with this key, or with the only key that starts so, and gives the
    /// whole keys. With no `key` it takes every submission that `resolution` suits, but for work
    /// that is simply running. It waits for a run of the campaign to end, and spends nothing.
    pub fn resolve(
        &self,
        key: Option<&str>,
        resolution: &Resolution,
        observer: &mut dyn Observer,
    ) -> Result<Vec<String>> {
        let campaign = &self.project.campaign.name;
        // A mistyped key or ledger should neither wait nor create anything.
        if choose(
            &mut self.project.ledger(Access::Read)?,
            campaign,
            key,
            resolution,
        )?
        .is_empty()
        {
            return Ok(Vec::new());
        }
        let mut ledger = self.lock(observer, || Ok(()))?;
        let chosen = choose(&mut ledger, campaign, key, resolution)?;
        for of_scope in chosen.chunk_by(|one, next| one.0 == next.0) {
            let mut changes = Vec::new();
            for (scope, submission) in of_scope {
                let step = match resolution {
                    Resolution::Replay => Step::Replay,
                    Resolution::Release => Step::Release,
                    Resolution::Id(id) => {
                        let (mut http, sender) = self.connect()?;
                        let session =
                            self.session(&mut ledger, &mut http, &sender, Bounds::default());
                        adopt(
                            session,
                            (scope, &submission.key),
                            submission.items as usize,
                            id,
                        )?
                    }
                };
                changes.push(Change::Step(submission.key.clone(), step));
            }
            ledger.apply(&of_scope[0].0, &changes)?;
        }
        Ok(chosen.iter().map(|(_, it)| it.key.to_string()).collect())
    }
}

/// Among the submissions of every target that the campaign has had.
fn choose(
    ledger: &mut Ledger,
    campaign: &str,
    key: Option<&str>,
    resolution: &Resolution,
) -> Result<Vec<(Scope, Submission)>> {
    let refuse = |message: String| {
        let error = Error::new(ErrorKind::Input, "not_in_doubt", message);
        Err(error
            .with_hint("name one of the keys that are in doubt")
            .offering([Action::Status]))
    };
    // Accepted work can only be given up, and among all only if something is wrong with it.
    let suits = |(_, it): &(Scope, Submission)| {
        let never_ends = it.state == State::Accepted && (key.is_some() || it.error.is_some());
        it.is_doubt() || (never_ends && matches!(resolution, Resolution::Release))
    };
    let mut chosen = Vec::new();
    for scope in ledger.scopes_of(campaign)? {
        chosen.extend(
            ledger
                .submissions(&scope)?
                .into_iter()
                .map(|it| (scope.clone(), it)),
        );
    }
    if let Some(start) = key {
        let is_whole = chosen.iter().any(|(_, it)| it.key.as_str() == start);
        // A plan shows a long key cut short.
        let prefix = start.trim_end_matches('…');
        chosen.retain(|(_, it)| {
            if is_whole {
                it.key.as_str() == start
            } else {
                !prefix.is_empty() && it.key.as_str().starts_with(prefix)
            }
        });
        match (chosen.first(), chosen.iter().filter(|it| suits(it)).count()) {
            (None, _) => {
                return refuse(format!(
                    "this campaign has no submission with the key {start}"
                ));
            }
            (Some((_, first)), 0) => {
                return refuse(format!("{} is neither in doubt nor in conflict", first.key));
            }
            (_, 1) => {}
            (_, count) => {
                return refuse(format!(
                    "{count} keys that can be resolved start with {start}"
                ));
            }
        }
    }
    chosen.retain(suits);
    if let Resolution::Replay = resolution {
        if let (
            Some(_),
            [
                (
                    _,
                    Submission {
                        key,
                        lacks_body: true,
                        ..
                    },
                ),
            ],
        ) = (key, &chosen[..])
        {
            let message =
                format!("{key} was recovered without its body, so it cannot be sent again");
            let error = Error::new(ErrorKind::Input, "no_body", message)
                .with_hint("look for the work in your Sume account");
            return Err(error.offering([Action::Adopt(key.to_string())]));
        }
        chosen.retain(|(_, it)| !it.lacks_body);
    }
    Ok(chosen)
}
