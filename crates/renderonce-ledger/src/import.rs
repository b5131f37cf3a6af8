//! The one importer. A backup's line and a receipt both become a [`Record`], which `merge` adds to
//! the ledger. A receipt may be a colleague's, so it is first given its place among our submissions.

mod merge;
mod record;

use hashbrown::HashMap;
use renderonce_base::{Result, Scope};
use renderonce_keys::{Fingerprint, IdempotencyKey};

pub(crate) use self::merge::{Merged, merge};
pub(crate) use self::record::Record;
use crate::driver::Driver;
use crate::history::hash;
use crate::model::{State, Step, Submission, stale};
use crate::reader::{ALL, InOrder, Reader};
use crate::receipts::{Adopted, Receipt};
use crate::writer::Writer;

/// The submissions of a scope, by all that a receipt can know them by.
pub(crate) struct Known {
    all: Vec<Own>,
    /// These hold places in `all`.
    by_id: HashMap<String, usize>,
    by_sent_key: HashMap<String, Vec<usize>>,
}

struct Own {
    submission: Submission,
    /// A digest of its takes' items. `None` if it has no take.
    items: Option<u64>,
}

/// What a receipt is to the ledger.
pub(crate) enum Place {
    /// It tells nothing new.
    Known,
    /// It is of a submission that the ledger lacks.
    New,
    /// It tells more of the submission with this key.
    Onto(IdempotencyKey),
    /// It tells that the service has nothing of this doubt, which only a receipt had told of.
    Closing(IdempotencyKey),
}

fn with_item(digest: Option<u64>, item: Fingerprint) -> Option<u64> {
    Some(digest.unwrap_or(0).rotate_left(7) ^ hash(&item))
}

impl Known {
    pub(crate) fn read(reader: &mut Reader) -> Result<Self> {
        let own = |(number, submission)| {
            (
                number,
                Own {
                    submission,
                    items: None,
                },
            )
        };
        let mut all: Vec<(i64, Own)> = reader.submissions(&ALL)?.into_iter().map(own).collect();
        let mut owners = InOrder(&mut all);
        reader.takes(&ALL, |number, take| {
            let own = owners.get(number)?;
            own.items = with_item(own.items, take.fingerprint);
            Ok(())
        })?;
        let mut known = Self {
            all: Vec::new(),
            by_id: HashMap::new(),
            by_sent_key: HashMap::new(),
        };
        all.into_iter().for_each(|(_, own)| known.add(own));
        Ok(known)
    }

    fn add(&mut self, own: Own) {
        let (place, it) = (self.all.len(), &own.submission);
        let ids = [&it.service_id, &it.former_id].into_iter().flatten();
        self.by_id.extend(ids.map(|id| (id.clone(), place)));
        self.by_sent_key
            .entry_ref(it.sent_key())
            .or_default()
            .push(place);
        self.all.push(own);
    }

    /// Those that were sent under a key.
    fn sent_as(&self, key: &str) -> impl Iterator<Item = &Own> + Clone {
        self.by_sent_key
            .get(key)
            .into_iter()
            .flatten()
            .map(|&place| &self.all[place])
    }

    pub(crate) fn place(&self, theirs: &Receipt) -> Place {
        let onto = |own: &Own| Place::Onto(own.submission.key.clone());
        let if_news = |own: &Own| {
            let gains_takes = own.items.is_none()
                && theirs.items().next().is_some()
                && matches!(own.submission.state, State::Accepted | State::Finished);
            match gains_takes {
                true => onto(own),
                false => Place::Known,
            }
        };
        let (mut ours, items) = (
            self.sent_as(&theirs.key),
            theirs.items().fold(None, with_item),
        );
        let is_same_claim =
            |own: &&Own| theirs.at_ms.is_none() || theirs.at_ms == own.submission.claimed_ms;
        let has_same_items = |own: &&Own| items.is_some() && own.items == items;
        let Some(id) = &theirs.submission_id else {
            return match ours.clone().find(is_same_claim) {
                Some(Own {
                    submission: own, ..
                }) if theirs.is_closed => match own.state == State::Claimed && own.lacks_body {
                    true => Place::Closing(own.key.clone()),
                    false => Place::Known,
                },
                Some(own) => if_news(own),

                None if theirs.is_closed => Place::Known,
                // Somebody else has sent the same chunk, and got an answer.
                None if ours
                    .any(|own| has_same_items(&own) && own.submission.service_id.is_some()) =>
                {
                    Place::Known
                }
                None => Place::New,
            };
        };
        if let Some(&place) = self.by_id.get(id) {
            return if_news(&self.all[place]);
        }
        let is_doubt = |own: &&Own| {
            matches!(own.submission.state, State::Claimed | State::Conflict)
                && !own.submission.is_unsent()
        };
        let doubts = ours.clone().filter(is_doubt);
        if let Some(own) = doubts
            .clone()
            .find(is_same_claim)
            .or(doubts.clone().find(has_same_items))
        {
            return onto(own);
        }
        // It has two ids if the service lost it, and it was sent again.
        let former_id = theirs.submission().and_then(|it| it.former_id);
        match ours.find(|own| is_same_claim(own) && own.submission.service_id.is_some()) {
            Some(own)
                if former_id == own.submission.service_id
                    && matches!(own.submission.state, State::Accepted | State::Lost) =>
            {
                onto(own)
            }
            Some(_) => Place::Known,
            None => Place::New,
        }
    }

    /// Two people with a ledger each may have used one key. Both paid, so the second is stored
    /// under the key with a suffix, and is never sent.
    fn free_key(&self, theirs: &Submission) -> IdempotencyKey {
        let mark = Fingerprint::of(
            &theirs
                .first_id()
                .map_or_else(|| format!("{:?}", theirs.claimed_ms), str::to_owned),
        );
        match self
            .sent_as(theirs.key.as_str())
            .any(|own| own.submission.key == theirs.key)
        {
            true => theirs.key_with_suffix(&mark),
            false => theirs.key.clone(),
        }
    }
}

/// Brings in what `receipts`, which are all of `scope`, tell.
pub(crate) fn receipts(
    driver: &mut dyn Driver,
    scope: &Scope,
    receipts: &[Receipt],
    adopted: &mut Adopted,
) -> Result<()> {
    let mut writer = Writer::new(driver, scope, true)?;
    let mut known = Known::read(&mut writer.reader)?;
    // Answers first, as they may make a doubt needless.
    let (answered, doubts): (Vec<_>, Vec<_>) =
        receipts.iter().partition(|it| it.submission_id.is_some());
    for receipt in answered.into_iter().chain(doubts) {
        let Some(mut theirs) = receipt.submission() else {
            continue;
        };
        let mut takes = receipt.takes();
        match known.place(receipt) {
            Place::Known => continue,
            Place::New if !receipt.names_items() => continue,
            Place::New => {
                theirs.key = known.free_key(&theirs);
                adopted.new_keys.push(theirs.key.clone());
                (adopted.submissions, adopted.takes) =
                    (adopted.submissions + 1, adopted.takes + takes.len());
            }
            Place::Onto(key) => {
                let own = known
                    .sent_as(&receipt.key)
                    .find(|own| own.submission.key == key);
                let own = own
                    .or_else(|| Some(&known.all[*known.by_id.get(theirs.service_id.as_ref()?)?]));
                if own.is_some_and(|own| {
                    own.submission.service_id != theirs.service_id || own.items.is_none()
                }) {
                    (adopted.submissions, adopted.takes) =
                        (adopted.submissions + 1, adopted.takes + takes.len());
                }
                // Its takes are ours already, though another clone may have numbered them otherwise.
                takes.retain(|_| own.is_some_and(|own| own.items.is_none()));
                theirs.key = key;
            }
            Place::Closing(key) => {
                close(&mut writer, &key)?;
                continue;
            }
        }
        let record = Record::of_receipt(theirs, &takes);
        if let Merged::Disputed(cause) = merge(&mut writer, &record)? {
            return Err(stale(cause));
        }
        if let Some((_, submission)) = writer.reader.submission(&record.key)? {
            let places = known
                .by_sent_key
                .get(submission.sent_key())
                .cloned()
                .unwrap_or_default();
            match places
                .into_iter()
                .find(|&it| known.all[it].submission.key == submission.key)
            {
                Some(place) => {
                    known
                        .by_id
                        .extend(submission.service_id.clone().map(|id| (id, place)));
                    known.all[place].submission = submission;
                }
                None => known.add(Own {
                    submission,
                    items: receipt.items().fold(None, with_item),
                }),
            }
        }
    }
    writer.finish(true)
}

/// Deletes a doubt, as its one send is now known to have created nothing.
fn close(writer: &mut Writer, key: &IdempotencyKey) -> Result<()> {
    if let Some((number, mut submission)) = writer.reader.submission(key)? {
        submission.advance(&Step::CountDown)?;
        writer.delete(number)?;
    }
    Ok(())
}
