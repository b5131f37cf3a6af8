//! Rebuilding a ledger from the receipts and the service.

use renderonce_base::Result;
use renderonce_run::report::Recovered;
use renderonce_run::runner::Observer;
use renderonce_run::service::Bounds;
use renderonce_session::recover::recover;

use crate::Engine;

impl Engine {
    /// Adds to the ledger, or to a new one, what the receipts and the service know and it lacks.
    /// It only reads from the service, and waits for a run of the campaign to end.
    pub fn recover(&self, observer: &mut dyn Observer) -> Result<Recovered> {
        let (mut http, sender) = self.connect()?;
        // Receipts need no catalog, so one that is broken or not fetched yet must not be in the way.
        let catalog = self.project.catalog();
        let mut ledger = self.lock(observer, || Ok(()))?;
        let warning = catalog
            .as_ref()
            .err()
            .map(|error| format!("only the receipts were used, since {error}"));
        let mut items = self
            .project
            .items(catalog.unwrap_or_default(), &mut ledger)?;
        let session = self.session(&mut ledger, &mut http, &sender, Bounds::default());
        let mut recovered = recover(session, &mut items)?;
        recovered.warnings.extend(warning);
        Ok(recovered)
    }
}
