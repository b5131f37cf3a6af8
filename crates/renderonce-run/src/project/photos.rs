//! Where a campaign's photos may be read from, and where what was seen of them is kept.

use renderonce_base::Result;
use renderonce_catalog::{Catalog, Reader};
use renderonce_ledger::Ledger;
use renderonce_ledger::model::{Ending, SANDBOX, Take};
use renderonce_photos::{Photos, Reach, RenderPlace, Setup};
use renderonce_sume::Origin;

use super::Project;
use crate::items::Items;
use crate::results::files;
use crate::service::locate;

impl Project {
    /// The items of the campaign's catalog, which are not filed by their photos yet.
    pub fn items(&self, catalog: Catalog, ledger: &mut Ledger) -> Result<Items> {
        let photos = self.photos(self.reach(ledger.origin()?), true);
        Ok(Items::new(&self.campaign.reader, catalog, photos))
    }

    /// The same for one product. It does without the cache, which is as large as a catalog.
    pub fn items_of_product(&self, reader: &Reader, catalog: Catalog) -> Items {
        Items::new(reader, catalog, self.photos(self.reach(None), false))
    }

    /// Only a service that is known to be on another machine lets photos be read from others.
    fn reach(&self, of_ledger: Option<String>) -> Reach {
        let is_trial = self.campaign.is_sandbox || of_ledger.as_deref() == Some(SANDBOX);
        let of_ledger = of_ledger.and_then(|it| it.parse::<Origin>().ok());
        let origins: Vec<_> = self.origin.iter().chain(&of_ledger).collect();
        match is_trial || origins.is_empty() || origins.iter().any(|it| it.is_loopback()) {
            true => Reach::Loopback,
            false => Reach::Public,
        }
    }

    fn photos(&self, reach: Reach, has_cache: bool) -> Photos {
        let campaign = &self.campaign;
        let folder = campaign.own_folder().join("photos");
        let (results, media_url) = (campaign.results_path(), self.media_url.clone());
        let locate = move |id: &str, take: &Take, ending: &Ending, at: usize| {
            let path = results.join(files::name(id, &take.fingerprint, take.number, ending, at));
            RenderPlace {
                path: files::find(&path, &ending.files[at]).unwrap_or(path),
                url: locate(media_url.as_deref(), &ending.files[at].url),
            }
        };
        Photos::new(Setup {
            reads: campaign.photos.read,
            recheck: campaign.photos.recheck,
            reach,
            cache: has_cache.then(|| folder.join(format!("{}.jsonl", campaign.name))),
            previews: folder,
            locate: Box::new(locate),
            waits: self.waits.clone(),
        })
    }
}
