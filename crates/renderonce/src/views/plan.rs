//! A plan: warnings, counts, what changed and why, doubts, and then what will be paid for.

use renderonce_engine::{ChangedMember, ChangedRow, InvalidRow, Plan, Planned, PlannedGroup, Why};
use serde_json::Value;

use super::{LISTED, budget, count, doubts, list, more, number, rows, short, span, waits};
use crate::output::Output;
use crate::terminal::{Page, Tone};

const MEMBERS_LISTED: usize = 4;
/// What fits a line of 80 columns after its sign.
const LINE_CHARS: usize = 76;
/// What fits a line of 80 columns after its indent.
const VALUE_CHARS: usize = 70;
/// How much of two long values is kept before the place where they differ.
const LEAD_CHARS: usize = 20;

/// What must be read even by whoever wants no plan.
pub(crate) fn plan_warnings(page: &mut Page, plan: &Plan) {
    for warning in &plan.warnings {
        page.labelled(Tone::Caution, "warning: ", warning);
    }
    let left_out = plan.left_out.as_deref().unwrap_or_default();
    list(
        page,
        "Left out, as the saved plan does not cover them:",
        left_out,
        left_out.len(),
        |page, row| {
            page.labelled(
                Tone::Caution,
                "  - ",
                format_args!("{}: {}", short(&row.id, 60), row.reason),
            );
        },
    );
}

pub(crate) fn plan(page: &mut Page, plan: &Plan, output: &Output) {
    plan_warnings(page, plan);
    page.gap();
    let sheet = plan
        .sheet
        .as_ref()
        .map_or(String::new(), |sheet| format!(", from the sheet `{sheet}`"));
    page.labelled(
        Tone::Strong,
        "Campaign ",
        format_args!("{}, on {}{sheet}", plan.campaign, plan.target),
    );
    if let (Some(products), Some(combinations)) = (plan.products, plan.combinations) {
        let (products, combinations) = (
            count(products, "product"),
            count(combinations, "combination"),
        );
        page.line(format_args!(
            "{products}, {combinations}, {}",
            count(plan.rows.total, "render")
        ));
    }
    rows(page, &plan.rows);
    if plan.removed > 0 {
        page.line(format_args!(
            "{} with a render left the catalog.",
            count(plan.removed, "row")
        ));
    }
    for note in &plan.notes {
        page.labelled(Tone::Strong, "note: ", note);
    }
    output.offer(page, "hint: ", &plan.actions);
    changes(page, "Changed:", &plan.changes, plan.rows.changed);
    changes(
        page,
        "Sent with the reasons for their rejection:",
        &plan.with_reasons,
        plan.with_reasons.len(),
    );
    waits(page, &plan.waiting);
    invalid_rows(page, plan);
    doubts(page, &plan.doubts, output);
    list(
        page,
        "In conflict, as they were edited since they were sent:",
        &plan.conflicts,
        plan.conflicts.len(),
        |page, chunk| {
            page.labelled(Tone::Bad, "  ! ", submission(chunk));
        },
    );

    if !plan.submissions.is_empty() {
        page.heading("To be paid for:");
        plan.groups.iter().for_each(|it| group(page, it));
    }
    if log::max_level() >= log::Level::Debug {
        list(
            page,
            "Submissions:",
            &plan.submissions,
            plan.submissions.len(),
            |page, it| {
                page.labelled(Tone::Plain, "  ", submission(it));
            },
        );
    }
    page.gap();
    page.labelled(Tone::Strong, "Plan: ", total(plan));
    budget(page, plan.budget.as_ref());
}

/// A fault that a product's combinations share is shown once.
pub(crate) fn invalid_rows(page: &mut Page, plan: &Plan) {
    let faults: Vec<&[InvalidRow]> = plan
        .invalid
        .chunk_by(|a, b| a.line == b.line && a.message == b.message)
        .collect();
    list(page, "Invalid:", &faults, faults.len(), |page, rows| {
        let (row, id) = (&rows[0], short(&rows[0].id, 60));
        let id = match rows.len() - 1 {
            _ if id.is_empty() => id,
            0 => format!(" ({id})"),
            others => format!(" ({id}, and {})", count(others, "more row")),
        };
        page.labelled(
            Tone::Bad,
            "  ! ",
            format_args!("line {}{id}: {}", row.line, row.message),
        );
    });
}

/// A product's combinations stand together, and a change that they share is shown once.
fn changes(page: &mut Page, heading: &'static str, rows: &[ChangedRow], total: usize) {
    let products: Vec<&[ChangedRow]> = rows
        .chunk_by(|a, b| a.product == b.product)
        .take(LISTED)
        .collect();
    if !products.is_empty() {
        page.heading(heading);
    }
    for rows in &products {
        let (first, others) = (&rows[0], rows.len() - 1);
        let name = match others {
            0 => short(&first.id, VALUE_CHARS),
            _ => format!(
                "{}, in {}",
                short(&first.product, 50),
                count(rows.len(), "combination")
            ),
        };
        page.labelled(Tone::Caution, "  ~ ", name);
        let mut members: Vec<&ChangedMember> = Vec::new();
        for member in rows.iter().flat_map(|row| &row.members) {
            if !members.contains(&member) {
                members.push(member);
            }
        }
        for member in members.iter().take(MEMBERS_LISTED) {
            change(page, member);
        }
        if let Some(more @ 1..) = members.len().checked_sub(MEMBERS_LISTED) {
            page.labelled(
                Tone::Plain,
                "      ",
                format_args!("… and {}", count(more, "more change")),
            );
        }
    }
    more(
        page,
        total.saturating_sub(products.iter().map(|rows| rows.len()).sum()),
    );
}

/// `230 renders, about $92.00`, for the question before a run.
pub(crate) fn purchase(plan: &Plan) -> String {
    let most = if plan.replays > 0 { "up to " } else { "" };
    let renders = count(plan.renders + plan.replays, "render");
    match plan.estimate_usd {
        Some(price) => format!("{most}{renders}, about ${price}"),
        None => format!("{most}{renders}, at an unknown price"),
    }
}

fn total(plan: &Plan) -> String {
    if !plan.spends() {
        return "nothing to pay for.".to_owned();
    }
    let renders = format!(
        "{} in {}",
        count(plan.renders, "render"),
        count(plan.submissions.len(), "submission")
    );
    let replays = format!("{} in doubt to send again", number(plan.replays));
    let work = match (plan.renders, plan.replays) {
        (_, 0) => renders,
        (0, _) => replays,
        _ => format!("{renders}, and {replays}"),
    };
    match plan.estimate_usd {
        Some(price) => format!("{work}, for about ${price} (an estimate)."),
        None => format!("{work}, at an unknown price."),
    }
}

fn submission(planned: &Planned) -> String {
    let start = format!("{}  {}, ", planned.key, count(planned.items, "item"));
    let room = LINE_CHARS.saturating_sub(start.chars().count());
    start + &span(&planned.first_id, &planned.last_id, room)
}

fn group(page: &mut Page, group: &PlannedGroup) {
    let products = count(group.products, "product");
    let mut line = match group.why {
        Why::New => count(group.products, "new product"),
        Why::Changed if group.members.is_empty() => format!("{products} with a change"),
        Why::Changed => format!(
            "{products} with a change in {}",
            short(group.members.join(", "), 200)
        ),
        Why::Again => format!("{products} with another take asked for"),
        Why::SameChunk => format!("{products} that `on_edit` sends along"),
    };
    if group.renders != group.products {
        line += &format!(": {}", count(group.renders, "render"));
    }
    line.extend(group.estimate_usd.map(|price| format!(", about ${price}")));
    page.labelled(Tone::Plain, "  ", line);
    for (id, title) in &group.first {
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        page.labelled(
            Tone::Good,
            "    + ",
            short(format_args!("{}  {title}", short(id, 40)), VALUE_CHARS),
        );
    }
    if let more @ 1.. = group.products - group.first.len() {
        page.line(format_args!("    … and {} more", number(more)));
    }
}

pub(super) fn change(page: &mut Page, change: &ChangedMember) {
    let text = |value: &Option<Value>| {
        value
            .as_ref()
            .map_or("(not there)".to_owned(), Value::to_string)
    };
    let (member, old, new) = (
        short(&change.member, VALUE_CHARS),
        text(&change.old),
        text(&change.new),
    );
    if change.other_picture {
        return page.labelled(
            Tone::Plain,
            "      ",
            format_args!("{member}: another picture"),
        );
    } else if let Some(file) = &change.file {
        return page.labelled(
            Tone::Plain,
            "      ",
            format_args!("{member}: another file, {file}"),
        );
    }
    let line = format!("{member}: {old} → {new}");
    if line.chars().count() <= VALUE_CHARS {
        return page.verbatim(format_args!("      {line}"));
    }
    let same = old
        .chars()
        .zip(new.chars())
        .take_while(|(old, new)| old == new)
        .count();
    let skipped = if same > 2 * LEAD_CHARS {
        same - LEAD_CHARS
    } else {
        0
    };
    page.verbatim(format_args!("      {member}:"));
    for (sign, value) in [('-', old), ('+', new)] {
        let lead = (skipped > 0).then_some('…');
        let shown: String = lead
            .into_iter()
            .chain(value.chars().skip(skipped))
            .collect();
        page.verbatim(format_args!("        {sign} {}", short(shown, VALUE_CHARS)));
    }
}
