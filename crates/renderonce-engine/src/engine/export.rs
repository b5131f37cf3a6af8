//! Writing the results to a file.

use std::path::Path;

use super::{Engine, Opened};
use crate::error::Result;
use crate::results::{Results, export};
use crate::standing::Standing;

impl Engine {
    /// Writes the results as `.jsonl`, `.csv`, `.xlsx` or `.html`, by the name
    /// of `path`, and gives the count of rows.
    pub fn export(&self, path: &Path) -> Result<usize> {
        export::check(path)?;
        let Opened {
            catalog,
            history,
            mut ledger,
        } = self.open()?;
        let standing = Standing::new(&catalog, &history);
        export::write(
            &Results::read(&self.campaign, &standing, &mut ledger)?,
            path,
        )?;
        Ok(catalog.len())
    }
}
