//! One scope of the ledger, in memory.

use std::ops::Range;

use super::{Alias, Keep, NewTake, Submission, SubmissionIndex, Take, Verdict};

/// All that a plan needs of one scope, as of one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// In the order of their claims. One that is due to be withdrawn is left
    /// out, with its takes.
    pub submissions: Vec<Submission>,
    /// By submission, then by position.
    pub takes: Vec<Take>,
    pub(crate) row_ids: String,
    pub keeps: Vec<Keep>,
    /// Oldest first.
    pub aliases: Vec<Alias>,
    pub verdicts: Vec<Verdict>,
}

impl Snapshot {
    pub fn indexed_submissions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (SubmissionIndex, &Submission)> {
        let submissions = self.submissions.iter().enumerate();
        submissions.map(|(index, submission)| (SubmissionIndex::new(index), submission))
    }

    /// Where in `takes` those of a submission are.
    pub fn range_of(&self, submission: SubmissionIndex) -> Range<usize> {
        let start = self.takes.partition_point(|it| it.submission < submission);
        start..self.takes.partition_point(|it| it.submission <= submission)
    }

    pub fn takes_in(&self, submission: SubmissionIndex) -> &[Take] {
        &self.takes[self.range_of(submission)]
    }

    /// The takes of a submission, as its claim had them.
    pub fn claimed_takes(&self, submission: SubmissionIndex) -> Vec<NewTake> {
        let claimed = |take: &Take| NewTake {
            position: take.position,
            fingerprint: take.fingerprint,
            number: take.number,
            row_id: self.row_id(take).to_owned(),
        };
        self.takes_in(submission).iter().map(claimed).collect()
    }

    pub fn row_id(&self, take: &Take) -> &str {
        &self.row_ids[take.row_id.start as usize..take.row_id.end as usize]
    }

    pub fn submission(&self, take: &Take) -> &Submission {
        &self.submissions[take.submission.get()]
    }
}
