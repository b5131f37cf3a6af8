//! What `publish` did, or would do.

use renderonce_engine::{Omission, Publication};

use super::{count, failures, list, number, short};
use crate::terminal::{Page, Tone};

pub(crate) fn publication(page: &mut Page, report: &Publication) {
    if report.channels.is_empty() {
        channel(page, report);
    }
    for (name, report) in &report.channels {
        page.gap();
        page.line(format_args!("Channel {name}"));
        channel(page, report);
    }
}

fn channel(page: &mut Page, report: &Publication) {
    let Publication {
        to_copy,
        failed,
        edited,
        edited_downloads,
        ..
    } = report;
    list(
        page,
        "To be copied:",
        to_copy,
        to_copy.len(),
        |page, file| {
            page.verbatim(format_args!("  + {}", short(&file.name, 200)));
        },
    );
    let heading = "Edited since they were published, and left alone:";
    list(page, heading, edited, edited.len(), |page, file| {
        page.labelled(Tone::Caution, "  ~ ", short(&file.name, 200));
    });
    let heading = "Edited since they were downloaded, so the render itself was published:";
    list(
        page,
        heading,
        edited_downloads,
        edited_downloads.len(),
        |page, path| {
            page.labelled(Tone::Caution, "  ~ ", short(path, 200));
        },
    );
    let reasons: Vec<String> = Omission::summary(&report.left_out).collect();
    list(
        page,
        "Left out:",
        &reasons,
        reasons.len(),
        |page, reason| {
            page.labelled(Tone::Plain, "  . ", reason);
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
        text += &format!(", {} over an earlier take or form", number(report.replaced));
    }
    match report.already_there {
        0 => {}
        1 => text += ". 1 was there already",
        files => text += &format!(". {} were there already", number(files)),
    }
    page.line(format_args!("{text}."));
}
