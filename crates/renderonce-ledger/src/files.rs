//! The two files that stand beside the ledger and are committed with the campaign: the receipts
//! and the decisions. A ledger that has them adds to them as it is written.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use renderonce_base::Result;
use renderonce_keys::Fingerprint;

use crate::{Access, Ledger, lines};

/// Where the files are. Of each kind the first is written, and the others are its earlier places.
#[derive(Clone, Debug)]
pub struct Files {
    pub receipts: Vec<PathBuf>,
    pub decisions: Vec<PathBuf>,
    /// A cache, which tells that the receipts need not be read again.
    pub memo: PathBuf,
}

/// What tells that a file has changed, without reading it.
pub type Stamp = Option<(u64, Option<SystemTime>)>;

pub fn stamp(path: &Path) -> Stamp {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()))
}

impl Ledger {
    /// From now on, what is written to the ledger goes to `files` too, and the decisions in them count.
    #[must_use]
    pub fn with_files(self, files: Files) -> Self {
        Self {
            files: Some(files),
            ..self
        }
    }

    /// Fails if a receipt could not be written, so that nothing is sent without one.
    pub fn check_receipts_can_be_written(&self) -> Result<()> {
        let path = self.files.as_ref().map(|files| &files.receipts[0]);
        path.map_or(Ok(()), |path| lines::open_to_append(path).map(drop))
    }

    /// A digest that changes whenever a campaign's work in the ledger does, or its receipts.
    /// `None` for a ledger of a format that cannot tell.
    pub fn state_of_work(&mut self, campaign: &str) -> Result<Option<Fingerprint>> {
        let revisions = self.transaction(Access::Read, |driver| {
            crate::reader::revisions(driver, campaign)
        })?;
        let stamps: Vec<_> = self
            .files
            .iter()
            .flat_map(|it| &it.receipts)
            .map(|path| (path, stamp(path)))
            .collect();
        Ok(revisions
            .map(|revisions| Fingerprint::of(&format!("{campaign} {revisions:?} {stamps:?}"))))
    }

    /// Whether the ledger and the receipts were found to agree when they were in `state`.
    pub(crate) fn is_known_to_agree(&self, state: Option<Fingerprint>) -> bool {
        let memo = self
            .files
            .as_ref()
            .and_then(|it| std::fs::read_to_string(&it.memo).ok());
        state
            .zip(memo)
            .is_some_and(|(state, memo)| state.to_string() == memo)
    }

    /// Without the memo they are only compared again.
    pub(crate) fn note_agreement(&self, state: Option<Fingerprint>) {
        if let Some((state, files)) = state.zip(self.files.as_ref()) {
            _ = std::fs::create_dir_all(renderonce_base::system::folder_of(&files.memo));
            _ = std::fs::write(&files.memo, state.to_string());
        }
    }
}
