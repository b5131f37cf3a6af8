//! The checks `ledger` and `receipts`: whether a run can use the ledger, and whether anything
//! outside this disk could rebuild it.

use std::path::Path;
use std::process::{Command, Stdio};

use renderonce_base::Result;
use renderonce_base::system::folder_of;
use renderonce_campaign::{Campaign, Target};
use renderonce_ledger::Access;

use super::{Check, Verdict};
use crate::Engine;

pub(super) fn examine(engine: &Engine) -> [Check; 2] {
    match count_submissions(engine) {
        Ok(count) => {
            let location = engine.project.location();
            let message = match count {
                0 => format!("{location} has nothing of this campaign yet"),
                _ => format!("{location} opens. Submissions of this campaign: {count}"),
            };
            let ledger = Check::new("ledger", Verdict::Ok, message);
            [ledger, judge_receipts(engine, count > 0)]
        }
        Err(error) => [
            Check::failed("ledger", &error),
            Check::new("receipts", Verdict::Skipped, "the ledger comes first"),
        ],
    }
}

/// Fails for a ledger that is another service's, lost or out of date.
fn count_submissions(engine: &Engine) -> Result<usize> {
    let ledger = &mut engine.project.ledger(Access::Read)?;
    if let Some(origin) = engine.origin() {
        ledger.check_origin(&origin)?;
    }
    ledger.check_receipts(&engine.project.campaign.name)?;
    Ok(ledger.submissions(&engine.project.campaign.scope())?.len())
}

fn judge_receipts(engine: &Engine, has_history: bool) -> Check {
    let ok = |message: &str| Check::new("receipts", Verdict::Ok, message);
    let campaign = &engine.project.campaign;
    if campaign.is_sandbox {
        return ok("the sandbox's renders cost nothing to lose");
    } else if engine.project.location().path().is_none() {
        return ok("the ledger is in a database, and does not depend on this disk");
    } else if let Target::Job { .. } = campaign.target {
        let message = "the service lists the account's jobs, from which a lost ledger is rebuilt";
        return warn_of_decisions(campaign).unwrap_or_else(|| ok(message));
    }
    let paths = campaign.receipts_paths();
    let file = paths[0].display();
    let cure = format!("commit and push {file} after each run");
    if !has_history {
        return ok("nothing is paid for yet").with_hint(cure);
    }
    let Some(reason) = why_only_here(&paths[0]) else {
        let message = format!("{file} is pushed, and can rebuild a lost ledger");
        return warn_of_decisions(campaign).unwrap_or_else(|| ok(&message));
    };
    let message = "nothing outside this disk could rebuild the ledger, unless you back it up";
    Check::new("receipts", Verdict::Warning, message)
        .with_details([format!("{file} {reason}")])
        .with_hint(cure)
}

/// A row whose kept render is lost with this disk is paid for again.
fn warn_of_decisions(campaign: &Campaign) -> Option<Check> {
    let path = Some(campaign.decisions_paths().swap_remove(0))
        .filter(|path| renderonce_ledger::has_decisions(path))?;
    let (reason, file) = (why_only_here(&path)?, path.display());
    let message = "a rebuilt ledger would lack the approvals, rejections and kept renders";
    let check = Check::new("receipts", Verdict::Warning, message);
    let check = check.with_details([format!("{file} {reason}")]);
    Some(check.with_hint(format!("commit and push {file} after each review")))
}

/// Ends a sentence that starts with the file. `None` if git has sent all of it elsewhere.
fn why_only_here(file: &Path) -> Option<&'static str> {
    let git_prints = |arguments: &[&str]| {
        let mut git = Command::new("git");
        git.args(["--no-optional-locks", "--literal-pathspecs"]);
        git.args(arguments).arg("--").arg(file.file_name()?);
        let output = git
            .current_dir(folder_of(file))
            .stdin(Stdio::null())
            .output();
        let output = output.ok().filter(|output| output.status.success())?;
        Some(!output.stdout.is_empty())
    };
    if !file.exists() {
        Some("is missing, until the next run writes it")
    } else if git_prints(&["ls-files"]) != Some(true) {
        Some("is not tracked by git")
    } else if git_prints(&["status", "--porcelain"]) != Some(false) {
        Some("has lines that are not committed")
    } else if git_prints(&["rev-list", "HEAD", "--not", "--remotes"]) != Some(false) {
        Some("has commits that are not pushed")
    } else {
        None
    }
}
