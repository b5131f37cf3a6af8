//! Telling where a campaign or a row stands.

use renderonce_base::Result;
use renderonce_ledger::{Access, Ledger};
use renderonce_photos::Purpose;
use renderonce_run::project::Opened;

use renderonce_run::report::{RowHistory, Status};
use renderonce_run::standing::{Standing, status};
use renderonce_session::caps;

use crate::Engine;

impl Engine {
    /// Where the rows and submissions stand, and what has been spent. It does
    /// not ask the service: only a run brings the ledger up to date.
    pub fn status(&self) -> Result<Status> {
        let Opened {
            catalog,
            history,
            mut ledger,
            ..
        } = self.project.open()?;
        self.status_of(&Standing::new(&catalog, &history), &mut ledger)
    }

    /// Fails if the receipts show that the ledger is lost or out of date, as in a fresh clone.
    pub fn check_receipts(&self) -> Result<()> {
        self.project
            .ledger(Access::Read)?
            .check_receipts(&self.project.campaign.name)
    }

    /// What would be sent for the row with this id, and its history. A product's id means all of its
    /// combinations.
    pub fn show(&self, id: &str) -> Result<Vec<RowHistory>> {
        let (campaign, (mut items, history, mut ledger)) =
            (&self.project.campaign, self.project.read_unfiled()?);
        items.recognise_photos(&history, &mut ledger, Purpose::Standing, &mut || Ok(()))?;
        items.add_reasons(campaign, &history)?;
        let standing = Standing::new(&items.catalog, &history);
        let of_row =
            |row| status::of_row(&campaign.target, &standing, &items.photos, &mut ledger, row);
        standing.find(id)?.into_iter().map(of_row).collect()
    }

    pub(super) fn status_of(&self, standing: &Standing<'_>, ledger: &mut Ledger) -> Result<Status> {
        let sender = self.sender();
        let replay = self.replay(sender.as_ref());
        let budget = caps::budget(&self.project.campaign, ledger, replay.calendar_ms, &[])?;
        status::read(standing, ledger, replay, budget.map(|it| it.report))
    }
}
