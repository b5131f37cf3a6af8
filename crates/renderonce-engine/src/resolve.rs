//! Settling by hand a submission that is in doubt, in conflict or lost, or that never ends.

use renderonce_base::{Action, Error, ErrorKind, Result, Scope};
use renderonce_ledger::model::{Change, State, Step, Submission};
use renderonce_ledger::{Access, Ledger};
use renderonce_run::runner::Observer;
use renderonce_run::service::Bounds;
use renderonce_run::session::resolve::adopt;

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
        let scope = self.project.campaign.scope();
        // A mistyped key or ledger should neither wait nor create anything.
        if choose(
            &mut self.project.ledger(Access::Read)?,
            &scope,
            key,
            resolution,
        )?
        .is_empty()
        {
            return Ok(Vec::new());
        }
        let mut ledger = self.lock(observer, || Ok(()))?;
        let mut changes = Vec::new();
        let chosen = choose(&mut ledger, &scope, key, resolution)?;
        for submission in &chosen {
            let step = match resolution {
                Resolution::Replay => Step::Replay,
                Resolution::Release => Step::Release,
                Resolution::Id(id) => {
                    let (mut http, sender) = self.connect()?;
                    let session = self.session(&mut ledger, &mut http, &sender, Bounds::default());
                    adopt(session, &submission.key, submission.items as usize, id)?
                }
            };
            changes.push(Change::Step(submission.key.clone(), step));
        }
        ledger.apply(&scope, &changes)?;
        Ok(chosen.iter().map(|it| it.key.to_string()).collect())
    }
}

fn choose(
    ledger: &mut Ledger,
    scope: &Scope,
    key: Option<&str>,
    resolution: &Resolution,
) -> Result<Vec<Submission>> {
    let refuse = |message: String| {
        let error = Error::new(ErrorKind::Input, "not_in_doubt", message);
        Err(error
            .with_hint("name one of the keys that are in doubt")
            .offering([Action::Status]))
    };
    // Accepted work can only be given up, and among all only if something is wrong with it.
    let suits = |it: &Submission| {
        let never_ends = it.state == State::Accepted && (key.is_some() || it.error.is_some());
        it.is_doubt() || (never_ends && matches!(resolution, Resolution::Release))
    };
    let mut chosen = ledger.submissions(scope)?;
    if let Some(start) = key {
        let is_whole = chosen.iter().any(|it| it.key.as_str() == start);
        // A plan shows a long key cut short.
        let prefix = start.trim_end_matches('…');
        chosen.retain(|it| {
            if is_whole {
                it.key.as_str() == start
            } else {
                !prefix.is_empty() && it.key.as_str().starts_with(prefix)
            }
        });
        match (chosen.first(), chosen.iter().filter(|it| suits(it)).count()) {
            (None, _) => {
                return refuse(format!(
                    "this campaign and target have no submission with the key {start}"
                ));
            }
            (Some(first), 0) => {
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
        let mut bodies = Vec::new();
        for submission in &chosen {
            bodies.push(ledger.payload(scope, &submission.key)?.is_known());
        }
        if key.is_some() && bodies == [false] {
            let message = format!(
                "{} was recovered without its body, so it cannot be sent again",
                chosen[0].key
            );
            let error = Error::new(ErrorKind::Input, "no_body", message)
                .with_hint("look for the work in your Sume account");
            return Err(error.offering([Action::Adopt(chosen[0].key.to_string())]));
        }
        chosen = chosen
            .into_iter()
            .zip(bodies)
            .filter_map(|(it, has_body)| has_body.then_some(it))
            .collect();
    }
    Ok(chosen)
}
