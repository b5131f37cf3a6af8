//! The end of a seed's life: the faults are over, and every row must come out right.

use std::fs;

use renderonce_campaign::Campaign;
use renderonce_run::report::RowStatus;
use renderonce_run::results::{Results, RowResult};
use renderonce_run::runner::RunOptions;
use renderonce_run::standing::Standing;
use renderonce_sandbox::{Costs, Render};

use super::User;
use crate::judge::{CapKind, judge_cap};
use crate::shop::title_of;
use crate::weather::LATE_MAX_MS;
use crate::world::FLIGHT_MAX_MS;

impl User {
    /// The user does what the product says until every row has ended.
    pub(super) fn see_it_through(&mut self) {
        let switches = self.world.sandbox.switches_mut();
        (switches.funds_usd, switches.stall_matching) = (None, None);
        self.shop.budget = None;
        let options = RunOptions {
            skip_invalid: true,
            ..RunOptions::default()
        };
        let mut was_calm = false;
        // The user tosses a coin between `--replay` and `--release`, and may be unlucky for long.
        for round in 0..60 {
            self.world.pass_time(LATE_MAX_MS);
            let (paid_before, code) = (self.world.bill(), self.run(&options, true));
            let doubts = self.doubts();
            let is_calm = code.is_none() && doubts.is_empty() && paid_before == self.world.bill();
            match code {
                Some("idempotency_conflict") => self.shop.on_edit = "render-row",
                // The service replays an old refusal, of which a recovered ledger knows nothing.
                Some("insufficient_funds") if self.world.story.contains("lost ledger") => {}
                // A doubt that is refused again and again stops each run, which names its `resolve`.
                Some("insufficient_funds" | "unreadable_answer" | "in_doubt") => {
                    assert!(!doubts.is_empty())
                }
                // A wrong size or checksum stays wrong once the service has forgotten the render.
                Some("download_failed") if round > 20 && !self.forgotten.is_empty() => {
                    self.shop.downloads = false;
                }
                // Work that ended under an unknown word, with no cost, may have been completed.
                Some("no_artifacts") if round > 20 => {
                    self.world.sandbox.switches_mut().expire_matching = None;
                    self.retry();
                }
                // Many files that are late or gone look like a service that has broken.
                Some("no_artifacts" | "download_failed") => self.mend_service(),
                Some("refused") => {}
                Some("invalid_rows") => self.shop.rows[0].1 = "Mended".into(),
                Some(code) => panic!("a run with no faults ended with {code}"),
                // After two such runs, nothing that was late can still come.
                None if is_calm && was_calm => return self.check_results(),
                None => {}
            }
            was_calm = is_calm;
            doubts.iter().for_each(|doubt| self.resolve(doubt, true));
        }
        panic!("the campaign never ends");
    }

    /// Whether the row with this id has had this title, or has kept a render for one that it had.
    fn may_show(&self, id: &str, title: &str) -> bool {
        let has_had =
            |id: &str, title: &str| self.past.contains(&(id.to_owned(), title.to_owned()));
        has_had(id, title)
            || self
                .kept
                .iter()
                .any(|(kept_for, other)| has_had(id, kept_for) && has_had(other, title))
    }

    fn mend_service(&mut self) {
        let switches = self.world.sandbox.switches_mut();
        (switches.gone_matching, switches.fileless_matching) = (None, None);
    }

    fn check_results(&mut self) {
        self.world.pass_time(FLIGHT_MAX_MS);
        self.judge_bill();
        let (campaign, catalog) = self.shop.open();
        let (history, bill) = (self.history(&campaign), self.world.bill());
        let standing = Standing::new(&catalog, &history);
        let results = Results::read(&campaign, &standing, &mut self.ledger).unwrap();
        let rows: Vec<_> = standing.indexes().collect();
        for (result, (id, title)) in results.rows(&rows).zip(self.shop.rows.clone()) {
            match result.status {
                RowStatus::Done => {
                    let render = self.check_files(&campaign, &result, &bill);
                    let shown = title_of(&render.item);
                    let is_kept = self
                        .kept
                        .iter()
                        .any(|(kept_for, id)| *kept_for == title && self.may_show(id, &shown));
                    assert!(
                        shown == title || is_kept,
                        "{id} shows the render of {shown}"
                    );
                }
                RowStatus::Failed => assert!(result.error.is_some()),
                RowStatus::Invalid => {}
                status => panic!("{id} is left {status:?}"),
            }
        }

        let billed = self.world.sandbox.bill(self.world.now_ms).usd_micros;
        let spent = self.ledger.spent(&history.scope, 0).unwrap().captured;
        let is_countable = self.written_off_before.is_none()
            && self.world.sandbox.switches_mut().costs != Costs::Missing;
        assert!(
            !is_countable || spent.micros() == billed,
            "spent {spent}, billed {billed}"
        );
        for cap in &self.caps {
            if judge_cap(cap, &self.caps, &self.world.purchases, &bill) {
                self.world.happen(match cap.kind {
                    CapKind::Run { .. } => "bought under a cap",
                    CapKind::Budget => "bought under a budget",
                    CapKind::SavedPlan { .. } => "bought by a saved plan",
                });
            }
        }
    }

    /// Gives the render that a row shows. Its file is on the disk, if the service still has it.
    fn check_files<'a>(
        &mut self,
        campaign: &Campaign,
        row: &RowResult<'_>,
        bill: &'a [Render],
    ) -> &'a Render {
        let files: Vec<_> = row.media.iter().map(|media| media.file.clone()).collect();
        let media = row
            .media
            .iter()
            .find(|media| !media.file.is_poster_among(&files));
        let media = media.expect("a done row has a file");
        let render = bill
            .iter()
            .find(|render| media.file.url.contains(&render.id));
        let render = render.expect("a done row shows a render");
        let gone = &self.world.sandbox.switches_mut().gone_matching;
        let is_gone = self.forgotten.contains(&render.submission_id)
            || gone.as_ref().is_some_and(|text| render.item.contains(text));
        match &media.path {
            Some(path) => {
                let content = fs::read(campaign.folder().join(path)).unwrap();
                assert!(
                    String::from_utf8_lossy(&content).contains(&render.id),
                    "{} has a wrong file",
                    row.id
                );
            }
            None => assert!(!self.shop.downloads || is_gone, "{} has no file", row.id),
        }
        render
    }
}
