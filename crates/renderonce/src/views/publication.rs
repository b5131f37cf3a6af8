//! What `publish` did, or would do.

use renderonce_engine::Publication;

use super::{count, failures, list, number, short};
use crate::terminal::Page;

pub(crate) fn publication(page: &mut Page, report: &Publication) {
    let (to_copy, failed) = (&report.to_copy, &report.failed);
    list(
        page,
        "To be copied:",
        to_copy,
        to_copy.len(),
        |page, file| {
            page.verbatim(format_args!("  + {}", short(&file.name, 200)));
        },
    );
    failures(page, "Not published:", failed, failed.len());
    page.gap();
    let (verb, files) = match report.dry_run {
        true => ("Would copy", to_copy.len()),
        false => ("Copied", report.copied),
    };
    let mut text = format!("{verb} {} to {}", count(files, "file"), report.destination);
    if report.replaced > 0 {
        text += &format!(", {} over an earlier take", number(report.replaced));
    }
    match report.already_there {
        0 => {}
        1 => text += ". 1 was there already",
        files => text += &format!(". {} were there already", number(files)),
    }
    page.line(format_args!("{text}."));
    if report.rows_left_out > 0 {
        let state = match report.awaits_approval {
            true => "not approved",
            false => "not done, or rejected",
        };
        let rows = count(report.rows_left_out, "row");
        page.line(format_args!("Left out as {state}: {rows}."));
    }
}
