//! Writing the results to a file.

use std::path::Path;

use renderonce_base::Result;
use renderonce_delivery::export::{self, Kind};
use renderonce_delivery::register::Register;
use renderonce_delivery::report::{Shop, ShopFile};
use renderonce_delivery::shops;
use renderonce_ledger::Ledger;
use renderonce_review::page;

use renderonce_run::results::Results;
use renderonce_run::standing::Standing;

use crate::Engine;

impl Engine {
    /// Writes the results as `.jsonl`, `.csv`, `.xlsx`, `.html` or `.zip`, by the name
    /// of `path`, and gives the count of rows.
    pub fn export(&self, path: &Path) -> Result<usize> {
        let (kind, project) = (Kind::of(path)?, &self.project);
        let mut opened = project.open()?;
        let (standing, ledger) = (
            Standing::new(&opened.catalog, &opened.history),
            &mut opened.ledger,
        );
        match kind {
            Kind::Table(table) => export::write(&project.campaign, &standing, ledger, table, path)?,
            Kind::Page => page::write(project, &standing, &opened.photos, ledger, path)?,
            Kind::Zip => {
                renderonce_review::zip::write(project, &standing, &opened.photos, ledger, path)?
            }
        }
        Ok(standing.catalog.len())
    }

    /// Writes the file that `shop` imports, which adds the published URLs to each product's
    /// pictures. The catalog must be that shop's own export.
    pub fn export_for(&self, shop: Shop, path: &Path) -> Result<ShopFile> {
        self.exporting(|standing, ledger| {
            let results = Results::read(&self.project.campaign, standing, ledger)?;
            let register = Register::read(&self.project.campaign, ledger)?;
            shops::write(&results, &register, shop, path)
        })
    }

    fn exporting<T>(
        &self,
        write: impl FnOnce(&Standing<'_>, &mut Ledger) -> Result<T>,
    ) -> Result<T> {
        let mut opened = self.project.open()?;
        let standing = Standing::new(&opened.catalog, &opened.history);
        write(&standing, &mut opened.ledger)
    }
}
