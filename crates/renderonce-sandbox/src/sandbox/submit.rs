//! Idempotency: what a key remembers, for queues and jobs alike.

use serde_json::{Value, json};

use super::{Sandbox, picks};
use crate::digest::digest;
use crate::event::{Claim, Counter, Event, Item, Kind, Order};
use crate::schema;
use crate::wire::{Failure, Request, field_error};

const MOST_BODY_BYTES: usize = 10 << 20;
const MOST_KEY_BYTES: usize = 255;

/// A body that passed validation, priced.
pub(super) struct Valid {
    pub(super) kind: Kind,
    pub(super) target: String,
    pub(super) items: Vec<Item>,
}

pub(super) struct Submitted {
    pub(super) place: usize,
    pub(super) replayed: bool,
}

impl Sandbox {
    /// Replays what the key remembers in `scope`, or accepts or refuses the body and remembers that.
    pub(super) fn submit(
        &mut self,
        scope: &str,
        request: &Request<'_>,
        validate: impl FnOnce(&mut Self, &Value) -> Result<Valid, Failure>,
    ) -> Result<Submitted, Failure> {
        let key = read_key(request.idempotency_key.unwrap_or_default())?;
        if request.body.len() > MOST_BODY_BYTES {
            return Err(Failure::too_large());
        }
        let body = schema::parse(request.body);
        let claim = key.map(|key| {
            let api_key = request.api_key.unwrap_or_default().trim();
            // Bodies are compared as JSON: spacing and the order of members do not count.
            let sorted = body
                .as_ref()
                .ok()
                .and_then(|body| serde_json::to_vec(body).ok());
            Claim {
                slot: digest(&[api_key, scope, key].map(str::as_bytes)),
                body: digest(&[sorted.as_deref().unwrap_or(request.body)]),
            }
        });
        if let Some(outcome) = claim.and_then(|claim| self.recall(claim)) {
            return outcome.map(|place| Submitted {
                place,
                replayed: true,
            });
        }
        let valid = body
            .and_then(|body| validate(self, &body))
            .and_then(|valid| {
                self.require_funds(
                    valid
                        .items
                        .iter()
                        .map(|item| item.usd_micros)
                        .fold(0, u64::saturating_add),
                )?;
                Ok(valid)
            });
        match valid {
            Ok(Valid {
                kind,
                target,
                items,
            }) => {
                let (key, tag) = (key.map(str::to_owned), self.tag(request.body));
                let order = Order {
                    kind,
                    target,
                    key,
                    tag,
                };
                self.record(Event::Accepted {
                    order,
                    items,
                    claim,
                });
                Ok(Submitted {
                    place: self.books.submissions.len() - 1,
                    replayed: false,
                })
            }
            Err(failure) => {
                // A full queue and an unknown model leave the key free.
                if let (Some(claim), 400 | 402) = (claim, failure.status) {
                    self.record(Event::Refused {
                        claim,
                        failure: failure.clone(),
                    });
                }
                Err(failure)
            }
        }
    }

    fn recall(&mut self, claim: Claim) -> Option<Result<usize, Failure>> {
        let memory = self.books.keys.get(&claim.slot)?;
        let age_seconds = (self.books.now_ms - memory.since_ms) / 1000;
        if self
            .switches
            .key_lifetime_seconds
            .is_some_and(|lifetime| age_seconds >= lifetime)
        {
            return None;
        }
        if memory.body != claim.body {
            let message = "This idempotency key was used with another body.";
            let conflict = Failure::new(409, "idempotency_conflict", message);
            let first = memory
                .outcome
                .as_ref()
                .ok()
                .map(|&place| &self.books.submissions[place]);
            return Some(Err(match first.filter(|first| first.order.kind.is_job()) {
                Some(job) => conflict.details(json!({ "job_id": job.id })),
                None => conflict,
            }));
        }
        let outcome = memory.outcome.clone();
        self.count(Counter::Replay);
        Some(outcome)
    }

    /// Refuses a submit for what its items hold. `inside` gives an item's place in the body.
    pub(super) fn check_items(
        &self,
        items: &[Item],
        inside: impl Fn(usize) -> Vec<Value>,
    ) -> Result<(), Failure> {
        let errors = |is_bad: &dyn Fn(&str) -> bool, message: &str| -> Vec<Value> {
            let bad = items
                .iter()
                .enumerate()
                .filter(|(_, item)| is_bad(&item.json));
            bad.map(|(index, _)| schema::body_error(&inside(index), message))
                .collect()
        };
        schema::refuse_any(errors(
            &|item| picks(&self.switches.refuse_matching, item),
            "holds text that the sandbox was told to refuse",
        ))?;
        let unreadable = errors(
            &|item| !self.switches.media_fails_late && self.names_dead_upload(item),
            "names a file that cannot be read",
        );
        if unreadable.is_empty() {
            Ok(())
        } else {
            Err(Failure::unreadable_media(unreadable))
        }
    }
}

/// A blank key is no key, and no error: the trap that bills a retry again.
fn read_key(header: &[u8]) -> Result<Option<&str>, Failure> {
    let key = header.trim_ascii();
    let printable = key.iter().all(|byte| (0x20..=0x7e).contains(byte));
    if !printable || key.len() > MOST_KEY_BYTES {
        let loc = [json!("header"), json!("idempotency-key")];
        let error = field_error(&loc, "must be 1 to 255 printable characters");
        return Err(Failure::invalid(vec![error]));
    }
    Ok(str::from_utf8(key).ok().filter(|key| !key.is_empty()))
}
