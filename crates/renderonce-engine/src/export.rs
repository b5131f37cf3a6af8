//! Writing the results to a file.

use std::path::Path;

use renderonce_base::Result;
use renderonce_delivery::export::{self, Kind};
use renderonce_delivery::report::{Shop, ShopFile};
use renderonce_delivery::shops;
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
        self.export_for_channel(shop, None, path)
    }

    /// The same with the files of the channel that has this name. `None` stands for `[publish]`, or
    /// for the campaign's only channel.
    pub fn export_for_channel(
        &self,
        shop: Shop,
        channel: Option<&str>,
        path: &Path,
    ) -> Result<ShopFile> {
        let campaign = &self.project.campaign;
        let channel = campaign.channel(channel)?;
        let mut opened = self.project.open()?;
        let standing = Standing::new(&opened.catalog, &opened.history);
        let results = Results::read(campaign, &standing, &mut opened.ledger)?;
        shops::write(&results, channel, &mut opened.ledger, shop, path)
    }
}
