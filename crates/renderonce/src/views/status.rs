//! Where a campaign stands, how a run ended, and what to do next.

use renderonce_engine::{RowCounts, Status, Summary};
use renderonce_sandbox::Bill;

use super::{budget, count, doubts, failures, rows, tally, waits};
use crate::output::{Output, Step};
use crate::terminal::{Page, Tone};

pub(crate) fn status(page: &mut Page, status: &Status, output: &Output) {
    page.labelled(
        Tone::Strong,
        "Campaign ",
        format_args!("{}, on {}", status.campaign, status.target),
    );
    rows(page, &status.rows);
    let submissions = &status.submissions;
    page.line(tally(
        "submission",
        &[
            (submissions.running, "running"),
            (submissions.in_doubt, "in doubt"),
            (submissions.finished, "finished"),
            (submissions.refused, "refused"),
            (submissions.released, "released"),
        ],
    ));
    spent(page, status);
    troubles(page, status, output);
}

pub(crate) fn summary(
    page: &mut Page,
    summary: &Summary,
    sandbox_bill: Option<&Bill>,
    output: &Output,
) {
    page.line(format_args!(
        "This run submitted {} and downloaded {}.",
        count(summary.submitted, "item"),
        count(summary.downloaded, "file")
    ));
    rows(page, &summary.status.rows);
    match sandbox_bill {
        Some(sandbox_bill) => bill(page, sandbox_bill),
        None => {
            page.line(format_args!("Spent in this run: ${}", summary.run_usd));
            spent(page, &summary.status);
        }
    }
    troubles(page, &summary.status, output);
    if let Some(gallery) = &summary.gallery {
        page.gap();
        page.verbatim(format_args!("Gallery: {}", gallery.display()));
    }
}

/// What a quiet run's error only counts, as a mail from cron is all that its reader has.
pub(crate) fn failed_rows(page: &mut Page, status: &Status) {
    failures(page, "Failed:", &status.failures, status.rows.failed);
}

pub(crate) fn flagged(page: &mut Page, status: &Status) {
    if status.flagged > 0 {
        let (rows, are) = (
            count(status.flagged, "row"),
            if status.flagged == 1 { "is" } else { "are" },
        );
        page.line(format_args!(
            "{rows} {are} flagged by a check, and held back until approved."
        ));
    }
}

pub(crate) fn bill(page: &mut Page, bill: &Bill) {
    page.line(format_args!("The sandbox's bill, in all: {bill}"));
}

/// What to advise for failed rows.
#[derive(Clone, Copy)]
pub(crate) enum Failures {
    Retry,
    /// Some were completed, and a free read may still find their files.
    ReadAgain,
    Unknown,
}

impl Failures {
    pub(crate) fn of(status: &Status) -> Self {
        if status.files_may_come {
            Self::ReadAgain
        } else {
            Self::Retry
        }
    }
}

/// What comes next once every row is done.
#[derive(Clone, Copy)]
pub(crate) enum Then {
    Review,
    Publish,
}

impl Then {
    pub(crate) fn step(self) -> Step {
        match self {
            Self::Review => ("To approve or reject the renders", "review".to_owned()),
            Self::Publish => ("To publish the renders", "publish".to_owned()),
        }
    }
}

/// What would bring the rows that are not done nearer to it, or else `then`.
pub(crate) fn next_steps(rows: &RowCounts, failures: Failures, then: Then) -> Vec<Step> {
    let mut steps = Vec::new();
    if rows.invalid > 0 {
        steps.push((
            "To see what is wrong with the invalid rows",
            "plan".to_owned(),
        ));
    }
    let run = if rows.invalid > 0 {
        "run --skip-invalid"
    } else {
        "run"
    };
    if rows.new + rows.changed + rows.again > 0 {
        steps.push(("To render the remaining rows", run.to_owned()));
    } else if rows.running > 0 {
        steps.push((
            "To wait for the running rows, and download them",
            "run --limit 0".to_owned(),
        ));
    }
    if rows.failed > 0 {
        steps.push(match failures {
            Failures::Retry => (
                "To mark the failed rows for another take",
                "retry".to_owned(),
            ),
            Failures::ReadAgain => (
                "To ask again for the files that have not come",
                "run --limit 0".to_owned(),
            ),
            Failures::Unknown => ("To see why rows failed", "status".to_owned()),
        });
    }
    if rows.done > 0 && steps.is_empty() && rows.in_doubt == 0 {
        steps.push(then.step());
    }
    steps
}

fn spent(page: &mut Page, status: &Status) {
    let unknown = match status.costs_unknown {
        0 => String::new(),
        unknown => format!(", and {} whose cost is not known", count(unknown, "render")),
    };
    page.line(format_args!("Spent in all: ${}{unknown}", status.spent_usd));
}

fn troubles(page: &mut Page, status: &Status, output: &Output) {
    budget(page, status.budget.as_ref());
    flagged(page, status);
    failed_rows(page, status);
    waits(page, &status.waiting);
    doubts(page, &status.doubts, output);
}
