//! A single product's photos.

use renderonce_base::Result;
use renderonce_photos::Purpose;

use super::{Single, check_rows, focus_of, invalid_product};
use renderonce_run::items::Items;
use renderonce_run::standing::Standing;

impl Single<'_> {
    /// Files the product by its photos, as a run does. It fails if one is not fit to be paid for.
    pub fn read_photos(&mut self, items: &mut Items) -> Result<()> {
        if !self.session.campaign.photos.read {
            return Ok(());
        }
        let history = self.read(focus_of(&items.catalog))?;
        let session = &mut self.session;
        let check = &mut || session.api.check_bounds();
        items.recognise_photos(&history, session.ledger, Purpose::Paying, check)?;
        if items.photos.is_empty() {
            return Ok(());
        }
        let standing = Standing::new(&items.catalog, &history);
        let owed = standing
            .indexes()
            .filter(|&row| standing.status(row).is_owed());
        let owed: Vec<usize> = owed.map(|row| row.get()).collect();
        items.with_photos(&history, session.ledger, check, |photos, scene| {
            photos.read_owed(scene, &owed, usize::MAX)
        })?;
        // Reading takes long enough for another caller to come with the same photos.
        self.refile(items)?;
        check_rows(&items.catalog)?;
        let held_back = items.photos.findings(&items.catalog).held_back;
        held_back
            .first()
            .map_or(Ok(()), |(_, cause)| Err(invalid_product(cause)))
    }

    pub(super) fn refile(&mut self, items: &mut Items) -> Result<()> {
        if items.photos.is_empty() {
            return Ok(());
        }
        let history = self.read(focus_of(&items.catalog))?;
        let session = &mut self.session;
        items.with_photos(
            &history,
            session.ledger,
            &mut || session.api.check_bounds(),
            |photos, scene| photos.refile(scene),
        )
    }
}
