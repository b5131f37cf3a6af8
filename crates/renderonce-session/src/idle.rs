//! Knowing that a run has nothing to do, without going through every take and file.
//!
//! A run that leaves nothing open writes a digest of all that it went by. The memo only spares
//! work that would change nothing: the plan is always made, and without the memo all is checked.

use std::hash::{DefaultHasher, Hash, Hasher};

use renderonce_base::Result;
use renderonce_base::system::folder_of;
use renderonce_campaign::Campaign;
use renderonce_ledger::model::{State, TakeState};
use renderonce_ledger::{Ledger, stamp};

use renderonce_run::results::files;
use renderonce_run::standing::Standing;

/// Whether all is as the last run that left nothing open left it.
pub(crate) fn is_as_left(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut Ledger,
) -> Result<bool> {
    match std::fs::read_to_string(campaign.memo_path("run")) {
        Ok(memo) => Ok(digest(campaign, standing, ledger)? == Some(memo)),
        Err(_) => Ok(false),
    }
}

/// For the end of a run that has every file, and has written its page.
pub fn note(campaign: &Campaign, standing: &Standing<'_>, ledger: &mut Ledger) -> Result<()> {
    if let Some(digest) = digest(campaign, standing, ledger)? {
        let path = campaign.memo_path("run");
        _ = std::fs::create_dir_all(folder_of(&path)).and_then(|()| std::fs::write(&path, digest));
    }
    Ok(())
}

/// `None` while there is something to ask the service about.
fn digest(
    campaign: &Campaign,
    standing: &Standing<'_>,
    ledger: &mut Ledger,
) -> Result<Option<String>> {
    let (snapshot, mut digest) = (&standing.history.snapshot, DefaultHasher::new());
    let is_open = snapshot
        .submissions
        .iter()
        .any(|it| it.state == State::Accepted || it.is_doubt());
    // Format 1 has a render with no file as a failure.
    let may_get_files = snapshot.takes.iter().any(|take| {
        take.state == TakeState::Empty
            || (take.state == TakeState::Failed && snapshot.submission(take).quote.is_none())
    });
    let Some(work) = ledger
        .state_of_work(&campaign.name)?
        .filter(|_| !is_open && !may_get_files)
    else {
        return Ok(None);
    };
    let results = campaign.results_path();
    let stamps = [
        &campaign.path,
        &campaign.catalog_path,
        &campaign.gallery_path(),
    ]
    .map(|path| stamp(path));
    (
        env!("CARGO_PKG_VERSION"),
        work,
        &standing.history.scope.target,
        campaign.download,
        stamps,
    )
        .hash(&mut digest);
    standing.history.decisions().count().hash(&mut digest);
    for row in standing.indexes().map(|row| standing.row(row)) {
        (row.id(), renderonce_run::standing::hash(row.fingerprint())).hash(&mut digest);
    }
    for file in std::fs::read_dir(results.join(files::FOLDER))
        .into_iter()
        .flatten()
        .flatten()
    {
        (file.file_name(), file.metadata().map(|it| it.len()).ok()).hash(&mut digest);
    }
    Ok(Some(format!("{:016x}", digest.finish())))
}
