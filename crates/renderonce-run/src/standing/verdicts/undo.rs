//! Taking decisions back whole: their verdicts, and the marks and kept renders that came with them.

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_ledger::model::{Change, Keep, Verdict};

use crate::standing::marks::Marks;
use crate::standing::{History, Standing};

/// What puts things back as they were before some changes.
pub struct Undo {
    marks: Vec<Change>,
    /// Each verdict that was made, and the one that it replaced.
    verdicts: Vec<(Verdict, Option<Verdict>)>,
}

impl Undo {
    /// `standing` is from before `changes`.
    pub fn of(standing: &Standing<'_>, changes: &[Change]) -> Self {
        let history = standing.history;
        let (mut marks, mut verdicts) = (Vec::new(), Vec::new());
        for change in changes {
            match change {
                Change::Mark(item, last) | Change::Unmark(item, last) => {
                    if matches!(change, Change::Unmark(..)) {
                        marks.push(Change::Mark(*item, *last));
                    }
                    // A mark falls on every take up to its number.
                    let takes = history.takes_of(item).map(|(_, take)| take);
                    let unmarked = takes.filter(|it| it.number <= *last && !it.is_marked);
                    marks.extend(unmarked.map(|it| Change::Unmark(*item, it.number)));
                }
                Change::Keep(keep) => {
                    let before = standing.keeps.get(&(keep.row_id.as_str(), &keep.item));
                    marks.push(Change::Keep(Keep {
                        render: before.map_or(keep.item, |render| **render),
                        ..keep.clone()
                    }));
                }
                Change::Verdict(made) => verdicts.push((made.clone(), on(history, made).cloned())),
                _ => {}
            }
        }
        Self { marks, verdicts }
    }

    /// Refuses if somebody has given one of the takes another verdict since.
    pub fn marks(&self, history: &History, calendar_ms: u64) -> Result<Marks> {
        let mut changes = self.marks.clone();
        for (made, before) in &self.verdicts {
            let Some(now) = on(history, made).filter(|now| now.verdict == made.verdict) else {
                let message = "somebody has decided otherwise since, so nothing was undone";
                return Err(Error::new(ErrorKind::Input, "undo", message));
            };
            changes.push(Change::Verdict(Verdict {
                verdict: before.as_ref().and_then(|it| it.verdict),
                reason: before.as_ref().and_then(|it| it.reason.clone()),
                at_ms: calendar_ms.max(now.at_ms + 1),
                ..*made
            }));
        }
        let rows = self.verdicts.len();
        Ok(Marks { rows, changes })
    }
}

/// What `history` has on the take that `verdict` is about.
fn on<'a>(history: &'a History, verdict: &Verdict) -> Option<&'a Verdict> {
    let mut takes = history.takes_of(&verdict.item);
    history.decision(takes.find(|(_, take)| take.number == verdict.take)?.1)
}
