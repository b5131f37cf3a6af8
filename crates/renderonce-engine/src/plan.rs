//! Telling what a run would pay for, and saving that.

use std::io::Read;
use std::path::Path;

use hashbrown::HashSet;
use renderonce_base::system::write_whole;
use renderonce_base::{Error, ErrorKind, Result};
use renderonce_photos::Photos;
use renderonce_run::plan::{Selection, saved};
use renderonce_run::report::Plan;
use renderonce_run::service::{Api, Bounds};
use renderonce_run::standing::Standing;
use renderonce_session::prepare::{
    PlanFilter, PreparedPlan, is_price_asked, prepare, purpose, read_owed_photos,
};

use crate::Engine;

impl Engine {
    /// What [`run`](Self::run) would pay for, and why. It spends nothing, changes no ledger, and
    /// uses the network only to ask a model's price, fetch a catalog that has a `url`, and read photos.
    ///
    /// A plan with invalid rows or conflicts is still a plan: see [`Plan::check`].
    pub fn plan(&self, selection: &Selection) -> Result<Plan> {
        self.plan_and(selection, |_, _, _| Ok(()))
    }

    /// As [`plan`](Self::plan), and writes it to `path` for [`RunOptions::plan`](crate::RunOptions::plan),
    /// unless [`Plan::check`] refuses it. Only an earlier plan is written over.
    pub fn save_plan(
        &self,
        selection: &Selection,
        skip_invalid: bool,
        path: &Path,
    ) -> Result<Plan> {
        if !is_free_for_a_plan(path) {
            let message = format!(
                "{} is there already, and is not a saved plan",
                path.display()
            );
            return Err(Error::new(ErrorKind::Input, "plan_over_input", message)
                .with_hint("choose another name"));
        }
        // A link stays one, and its file gets the plan.
        let linked = path.canonicalize().ok().filter(|_| path.is_symlink());
        let path = linked.as_deref().unwrap_or(path);
        self.plan_and(
            selection,
            |PreparedPlan { plan, purchase, .. }, standing, photos| match plan.check(skip_invalid) {
                Ok(()) => write_whole(path, |out| {
                    saved::write(plan, purchase, standing, photos, out).map_err(Error::file)
                }),
                Err(_) => Ok(()),
            },
        )
    }

    fn plan_and(
        &self,
        selection: &Selection,
        then: impl FnOnce(&PreparedPlan, &Standing<'_>, &Photos) -> Result<()>,
    ) -> Result<Plan> {
        self.project.refresh(&|| Ok(()))?;
        let (campaign, (mut items, history, mut ledger)) =
            (&self.project.campaign, self.project.read_unfiled()?);
        let filter = PlanFilter {
            selection,
            saved: None,
            held_back: &HashSet::new(),
        };
        items.recognise_photos(&history, &mut ledger, purpose(selection), &mut || Ok(()))?;
        items.add_reasons(campaign, &history)?;
        read_owed_photos(
            campaign,
            &mut items,
            &history,
            &mut ledger,
            &filter,
            &mut || Ok(()),
        )?;
        let (standing, sender) = (Standing::new(&items.catalog, &history), self.sender());
        let mut http = is_price_asked(&self.project.campaign)
            .then(|| self.http().ok())
            .flatten();
        let mut api = http.as_mut().map(|http| Api {
            service: http,
            bounds: Bounds::default(),
        });
        let replay = self.replay(sender.as_ref());
        let mut prepared = prepare(
            campaign,
            (&items, &standing),
            &mut ledger,
            api.as_mut(),
            replay,
            &filter,
        )?;

        let plan = &mut prepared.plan;
        plan.warn_if_over_budget();
        plan.warn_if_large_change();

        let receipts = plan
            .spends()
            .then(|| ledger.check_receipts(&history.scope.campaign));
        let origin = self.origin().map(|origin| ledger.check_origin(&origin));
        for (outcome, effect) in [
            (receipts, "so this plan may hold what is paid for already"),
            (origin, "so a run will refuse to spend"),
        ] {
            if let Some(Err(error)) = outcome {
                plan.warnings.insert(0, format!("{error}, {effect}"));
                plan.ledger_fault = Some(error);
            }
        }
        then(&prepared, &standing, &items.photos)?;
        Ok(prepared.plan)
    }
}

/// Whether there is nothing at `path`, or an empty file, or an earlier plan.
fn is_free_for_a_plan(path: &Path) -> bool {
    // Reading a pipe or a terminal would wait for ever.
    if !path.is_file() {
        return !path.exists();
    }
    let mut start = Vec::new();
    let read = fs_err::File::open(path).and_then(|file| file.take(256).read_to_end(&mut start));
    read.is_ok_and(|length| length == 0 || saved::is_one(&start))
}
