//! What a channel gets: which rows, and which files of their takes.

use std::borrow::Cow;

use renderonce_base::Result;
use renderonce_campaign::Channel;
use renderonce_catalog::TextTemplate;
use renderonce_ledger::model::{File, RowIndex, TakeIndex, TakeVerdict};
use renderonce_run::report::RowStatus;
use renderonce_run::results::Results;

#[derive(Clone)]
pub(crate) enum Choice {
    /// The channel's `where` does not ask for the row.
    Unwanted,
    LeftOut(Cow<'static, str>),
    Ready(TakeIndex),
}

impl Choice {
    pub(crate) fn take(&self) -> Option<TakeIndex> {
        match self {
            Self::Ready(take) => Some(*take),
            _ => None,
        }
    }
}

pub(crate) const FLAGGED: &str = "a check has flagged the render, which needs approval by name";
pub(crate) const AWAITS_APPROVAL: &str = "the render awaits approval";

/// For each row, in the catalog's order.
pub(crate) fn choose(results: &Results<'_>, channel: &Channel) -> Result<Vec<Choice>> {
    let rows = results.standing.indexes();
    let mut choices: Vec<_> = rows.map(|row| choice(results, channel, row)).collect();
    let campaign = results.campaign;
    if let Some(filter) = campaign.filter_template(channel)? {
        let visit = |row: usize, outcome: Result<String, String>| match outcome.as_deref() {
            Ok("true") => {}
            Ok(_) => choices[row] = Choice::Unwanted,
            Err(cause) => choices[row] = Choice::LeftOut(cause.clone().into()),
        };
        let reading =
            (campaign.reader).texts(results.catalog, &filter, |_| Some(Vec::new()), visit);
        reading.map_err(|error| campaign.catalog_error(error))?;
    }
    Ok(choices)
}

fn choice(results: &Results<'_>, channel: &Channel, row: RowIndex) -> Choice {
    let (standing, history) = (results.standing, results.standing.history);
    let verdict = standing.shown(row).and_then(|take| history.verdict(take));
    let reason = match (results.publishable(row), standing.status(row)) {
        (Some(take), _) if verdict.is_some() || !channel.needs_approval => {
            return Choice::Ready(take);
        }
        (Some(_), _) => AWAITS_APPROVAL,
        _ if verdict == Some(TakeVerdict::Rejected) => "the render was rejected",
        (_, RowStatus::Done) => FLAGGED,
        (_, RowStatus::New) => "not rendered yet",
        (_, RowStatus::Changed) => "changed since the render, and neither rendered again nor kept",
        (_, RowStatus::Again) => "marked for another take",
        (_, RowStatus::Running) => "still being rendered",
        (_, RowStatus::InDoubt) => "the submission is in doubt",
        (_, RowStatus::Failed) => "the render failed",
        (_, RowStatus::Invalid) => "invalid in the catalog",
        (_, RowStatus::Waiting) => "waiting for another campaign",
    };
    Choice::LeftOut(reason.into())
}

/// Visits what a template of a channel gives for each row that is ready, or why it gives nothing.
pub(crate) fn texts(
    results: &Results<'_>,
    choices: &[Choice],
    template: &TextTemplate,
    mut visit: impl FnMut(RowIndex, Result<String, String>),
) -> Result<()> {
    let (campaign, history) = (results.campaign, results.standing.history);
    let render = |row: usize| {
        let take_id = history.take_id(history.take(choices[row].take()?));
        let id = results.catalog.row(row).id();
        Some(vec![id.to_owned(), take_id.to_string()])
    };
    let visit = |row, text| visit(RowIndex::new(row), text);
    let reading = (campaign.reader).texts(results.catalog, template, render, visit);
    reading.map_err(|error| campaign.catalog_error(error))
}

/// The files of a take that are published, each with its index: the picture that a reviewer has
/// picked, or else the render and its posters, but no mask or other stage on the way to it.
pub(crate) fn files<'a>(results: &'a Results<'_>, take: TakeIndex) -> Vec<(usize, &'a File)> {
    let Some(ending) = results.ending(take) else {
        return Vec::new();
    };
    let picked = results.picked(take);
    let goes = |&(at, file): &(usize, &File)| match picked {
        Some(picked) => at == picked,
        None => file.is_poster_among(&ending.files) || ending.main_files().any(|it| it.0 == at),
    };
    ending.files.iter().enumerate().filter(goes).collect()
}
