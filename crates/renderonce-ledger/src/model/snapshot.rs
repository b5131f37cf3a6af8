//! One campaign of the ledger, in memory.

use std::ops::Range;

use super::{
    Alias, Decision, DecisionId, NewTake, Submission, SubmissionIndex, Take, TakeIndex, Wording,
};

/// All that a plan needs of one scope, as of one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Snapshot {
    /// In the order of their claims. One that is due to be withdrawn is left
    /// out, with its takes.
    pub submissions: Vec<Submission>,
    /// By submission, then by position.
    pub takes: Vec<Take>,
    pub row_ids: String,
    /// Oldest first.
    pub aliases: Vec<Alias>,
    pub earlier: Earlier,
    /// Those of every target of the campaign.
    pub decisions: Vec<(DecisionId, Decision)>,
    /// Likewise.
    pub wordings: Vec<Wording>,
}

/// The work of the campaign's other targets, whose renders a row can keep. The indexes of its
/// submissions and takes go on after the scope's own.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Earlier {
    /// Each target, the one that was used longest ago first, with the indexes of its submissions.
    pub targets: Vec<(String, Range<usize>)>,
    pub submissions: Vec<Submission>,
    pub takes: Vec<Take>,
    pub aliases: Vec<Alias>,
}

impl Snapshot {
    /// The scope's own.
    pub fn indexed_submissions(
        &self,
    ) -> impl DoubleEndedIterator<Item = (SubmissionIndex, &Submission)> {
        let submissions = self.submissions.iter().enumerate();
        submissions.map(|(index, submission)| (SubmissionIndex::new(index), submission))
    }

    /// How many takes there are, on any target.
    pub fn take_count(&self) -> usize {
        self.takes.len() + self.earlier.takes.len()
    }

    #[inline]
    pub fn take(&self, index: TakeIndex) -> &Take {
        let earlier = || &self.earlier.takes[index.get() - self.takes.len()];
        self.takes.get(index.get()).unwrap_or_else(earlier)
    }

    #[inline]
    pub fn submission_at(&self, index: SubmissionIndex) -> &Submission {
        let earlier = || &self.earlier.submissions[index.get() - self.submissions.len()];
        self.submissions.get(index.get()).unwrap_or_else(earlier)
    }

    pub fn submission(&self, take: &Take) -> &Submission {
        self.submission_at(take.submission)
    }

    /// The target of a submission, unless that is the scope's own.
    pub fn earlier_target(&self, submission: SubmissionIndex) -> Option<&str> {
        let mut targets = self.earlier.targets.iter();
        Some(&targets.find(|(_, own)| own.contains(&submission.get()))?.0)
    }

    /// The indexes of a submission's takes.
    pub fn range_of(&self, submission: SubmissionIndex) -> Range<usize> {
        let count = |is_before: &dyn Fn(&Take) -> bool| {
            self.takes.partition_point(is_before) + self.earlier.takes.partition_point(is_before)
        };
        count(&|it| it.submission < submission)..count(&|it| it.submission <= submission)
    }

    pub fn takes_in(&self, submission: SubmissionIndex) -> &[Take] {
        let (range, own) = (self.range_of(submission), self.takes.len());
        match submission.get() < self.submissions.len() {
            true => &self.takes[range],
            false => &self.earlier.takes[range.start - own..range.end - own],
        }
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
}
