//! The engine's reports, as text for people.

mod history;
mod plan;
mod publication;
mod status;

use std::fmt::Display;

use renderonce_engine::{Budget, Doubt, FailedRow, RowCounts, WaitingRow};

pub(crate) use self::history::history;
pub(crate) use self::plan::{invalid_rows, plan, plan_warnings, purchase};
pub(crate) use self::publication::publication;
pub(crate) use self::status::{
    Failures, Then, bill, failed_rows, flagged, next_steps, status, summary,
};
use crate::output::Output;
use crate::terminal::{Page, Tone};

/// How many entries of a list are shown. `--json` has more.
const LISTED: usize = 10;

/// `1,234`
pub(crate) fn number(value: impl TryInto<u64>) -> String {
    indicatif::HumanCount(value.try_into().unwrap_or(u64::MAX)).to_string()
}

/// `1 row`, `1,234 rows`
pub(crate) fn count(value: impl TryInto<u64>, noun: &str) -> String {
    let number = number(value);
    format!("{number} {noun}{}", if number == "1" { "" } else { "s" })
}

/// `230 rows: 2 changed, 228 done`
pub(crate) fn rows(page: &mut Page, rows: &RowCounts) {
    let parts = [
        (rows.new, "new"),
        (rows.changed, "changed"),
        (rows.again, "marked for another take"),
        (rows.waiting, "waiting"),
        (rows.running, "running"),
        (rows.in_doubt, "in doubt"),
        (rows.done, "done"),
        (rows.failed, "failed"),
        (rows.invalid, "invalid"),
    ];
    page.line(tally("row", &parts));
}

/// The total of `parts`, and then each that is not zero.
fn tally(noun: &str, parts: &[(usize, &str)]) -> String {
    let total = count(parts.iter().map(|(count, _)| count).sum::<usize>(), noun);
    let parts: Vec<String> = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, state)| format!("{} {state}", number(*count)))
        .collect();
    if parts.is_empty() {
        total
    } else {
        format!("{total}: {}", parts.join(", "))
    }
}

/// A paragraph with the first few of `entries`, of which there are `total` in all.
fn list<T>(
    page: &mut Page,
    heading: &'static str,
    entries: &[T],
    total: usize,
    show: impl Fn(&mut Page, &T),
) {
    if entries.is_empty() {
        return;
    }
    page.heading(heading);
    entries
        .iter()
        .take(LISTED)
        .for_each(|entry| show(page, entry));
    more(page, total.saturating_sub(entries.len().min(LISTED)));
}

fn more(page: &mut Page, count: usize) {
    if count > 0 {
        page.line(format_args!("  … and {} more", number(count)));
    }
}

pub(crate) fn failures(page: &mut Page, heading: &'static str, rows: &[FailedRow], total: usize) {
    list(page, heading, rows, total, |page, row| {
        page.labelled(
            Tone::Bad,
            "  ! ",
            format_args!("{}: {}", short(&row.id, 60), short(&row.error, 300)),
        );
    });
}

fn doubts(page: &mut Page, doubts: &[Doubt], output: &Output) {
    list(page, "In doubt:", doubts, doubts.len(), |page, doubt| {
        page.labelled(Tone::Caution, "  ? ", &doubt.key);
        let ids = span(
            doubt.ids.first().map_or("", String::as_str),
            doubt.ids.last().map_or("", String::as_str),
            60,
        );
        page.labelled(
            Tone::Plain,
            "    ",
            format_args!("{}, {ids}: {}", count(doubt.items, "item"), doubt.reason),
        );
    });
    if let Some(doubt) = doubts.iter().find(|doubt| doubt.needs_resolve) {
        output.offer(page, "  hint: ", &doubt.actions);
    }
}

/// Rows that wait for one reason are told of together.
fn waits(page: &mut Page, rows: &[WaitingRow]) {
    if rows.is_empty() {
        return;
    }
    page.heading("Waiting:");
    for (at, first) in rows.iter().enumerate() {
        let mut alike = rows
            .iter()
            .filter(|row| row.reason == first.reason)
            .map(|row| short(&row.id, 40));
        if rows[..at].iter().all(|row| row.reason != first.reason) {
            let ids = alike.by_ref().take(2).collect::<Vec<_>>().join(", ");
            let others = if alike.next().is_some() {
                " and others"
            } else {
                ""
            };
            page.labelled(
                Tone::Plain,
                "  . ",
                format_args!("{ids}{others}: {}", first.reason),
            );
        }
    }
}

fn budget(page: &mut Page, budget: Option<&Budget>) {
    if let Some(budget) = budget {
        let period = budget
            .per
            .map_or(String::new(), |period| format!(" this {period}"));
        page.line(format_args!(
            "Budget: ${} of ${} is left{period}.",
            budget.left_usd, budget.usd
        ));
    }
}

/// `A-100 to A-199`, in `room` characters where that leaves enough of each id.
fn span(first_id: &str, last_id: &str, room: usize) -> String {
    let room = room.max(28);
    let each = (room - " to ".len()) / 2;
    match first_id == last_id {
        true => short(first_id, room),
        false => format!("{} to {}", short(first_id, each), short(last_id, each)),
    }
}

/// The start of `text`, where a cell of a mebibyte would fill the screen.
fn short(text: impl Display, most: usize) -> String {
    let text = text.to_string();
    match text.chars().nth(most) {
        Some(_) => format!("{text:.0$}…", most - 1),
        None => text,
    }
}
