//! One row's item and takes.

use renderonce_engine::{RowHistory, RowStatus};

use super::plan::change;
use crate::terminal::{Page, Tone};

pub(crate) fn history(page: &mut Page, row: &RowHistory) {
    page.gap();
    page.labelled(
        Tone::Strong,
        "Row ",
        format_args!("{}, line {}: {}", row.id, row.line, words(row.status)),
    );
    if let Some(reason) = &row.reason {
        page.labelled(Tone::Plain, "  ", reason);
    } else {
        page.heading("Item:");
        for line in format!("{:#}", row.item).lines() {
            page.verbatim(format_args!("  {line}"));
        }
    }
    if !row.changes.is_empty() {
        page.heading("Changed since its last render:");
        row.changes.iter().for_each(|member| change(page, member));
    }
    if !row.takes.is_empty() {
        page.heading("Takes:");
    }
    for take in &row.takes {
        let item = if take.fingerprint == row.fingerprint {
            "this item"
        } else {
            "an earlier item"
        };
        let cost = take
            .cost_usd
            .map_or(String::new(), |cost| format!(", ${cost}"));
        let verdict = take
            .verdict
            .map_or(String::new(), |it| format!(", {}", it.as_str()));
        let marked = if take.marked {
            ", marked for another"
        } else {
            ""
        };
        page.verbatim(format_args!(
            "  take {} of {item}: {}{cost}{verdict}{marked}",
            take.take,
            words(take.status)
        ));
        page.verbatim(format_args!("    take id {}", take.take_id));
        if let Some(reason) = &take.reason {
            page.labelled(Tone::Plain, "    reason: ", reason);
        }
        page.verbatim(format_args!("    key {}", take.key));
        for url in &take.urls {
            page.verbatim(format_args!("    {url}"));
        }
        if let Some(error) = &take.error {
            page.labelled(Tone::Bad, "    ! ", error);
        }
    }
}

fn words(status: RowStatus) -> &'static str {
    match status {
        RowStatus::Again => "marked for another take",
        RowStatus::InDoubt => "in doubt",
        other => other.as_str(),
    }
}
