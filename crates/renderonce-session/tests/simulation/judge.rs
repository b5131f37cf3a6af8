//! Holds the service's bill against what the user asked for.

mod caps;

use std::collections::HashMap;

use renderonce_sandbox::Render;

pub(super) use self::caps::{Cap, CapKind, Purchase, judge_cap};
use super::shop::title_of;

#[derive(Default)]
pub(super) struct Judge {
    /// For each title, how many renders beyond the first the user has asked for.
    asked: HashMap<String, usize>,
    /// For each key, the run that planned it, and whether that run sent chunks whole.
    keys: HashMap<String, (usize, bool)>,
    /// For each title, the renders on the bill that used up what was asked.
    counted: HashMap<String, Vec<usize>>,
    /// How much of the bill has been judged.
    judged: usize,
    runs: usize,
}

impl Judge {
    pub(super) fn ask_again(&mut self, item: &str) {
        *self.asked.entry(title_of(item)).or_default() += 1;
    }

    pub(super) fn take_back(&mut self, item: &str) {
        let asked = self.asked.entry(title_of(item)).or_default();
        *asked = asked.saturating_sub(1);
    }

    pub(super) fn note_run(&mut self, claimed: Vec<String>, sends_whole: bool) {
        self.runs += 1;
        for key in claimed {
            self.keys.insert(key, (self.runs, sends_whole));
        }
    }

    /// Panics at a render that nobody asked for. Gives whether a chunk sent whole paid for one again.
    pub(super) fn judge(&mut self, bill: &[Render]) -> bool {
        let items_of = |id: &str| -> Vec<String> {
            bill.iter()
                .filter(|render| render.submission_id == id)
                .map(|render| title_of(&render.item))
                .collect()
        };
        let mut paid_again = false;
        for submission in bill[self.judged..].chunk_by(|a, b| a.submission_id == b.submission_id) {
            let origin = |render: &Render| {
                let key = render.key.as_deref().expect("every submit has a key");
                *self
                    .keys
                    .get(key)
                    .expect("a key is claimed before it is sent")
            };
            let (run, is_whole) = origin(&submission[0]);
            let mut wanted = 0;
            for render in submission {
                let title = title_of(&render.item);
                let counted = self.counted.entry(title.clone()).or_default();
                // Another chunk that was sent whole, and planned no sooner, may have overtaken this one.
                let has_overtaken = |earlier: &Render| {
                    matches!(origin(earlier), (other_run, true) if other_run >= run)
                        && items_of(&earlier.submission_id) != items_of(&render.submission_id)
                };
                let asked = self.asked.get(&title).copied().unwrap_or(0);
                let paid = counted
                    .iter()
                    .map(|&at| &bill[at])
                    .filter(|earlier| !earlier.refunded);
                let overtakers = paid
                    .clone()
                    .filter(|earlier| has_overtaken(earlier))
                    .count();
                let paid = paid.count();
                wanted += usize::from(paid - overtakers <= asked);
                // One that was overtaken is excused, and uses up no later `redo`.
                if paid <= asked {
                    counted.push(self.judged);
                }
                self.judged += 1;
            }
            let is_fair = if is_whole {
                wanted > 0
            } else {
                wanted == submission.len()
            };
            assert!(is_fair, "paid for twice: {submission:#?}");
            paid_again |= wanted < submission.len();
        }
        paid_again
    }
}
