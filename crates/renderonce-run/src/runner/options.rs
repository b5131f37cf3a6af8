//! What a run is given, and what it tells while it goes.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use renderonce_base::Action;
use renderonce_sume::Usd;

use crate::plan::Selection;
use crate::report::Plan;

/// The bounds of one run. The default has none.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// Which of the owed items to send.
    pub selection: Selection,
    /// Pays only for the takes in this saved plan that are still owed as they were saved. Its price
    /// is the cap on all the runs that carry it out, unless `max_usd` gives one.
    pub plan: Option<PathBuf>,
    /// Refuses a plan of more renders, whole.
    pub max_renders: Option<usize>,
    /// Refuses a plan that is dearer or has no price, and stops a run before its charges and
    /// all that is under way would pass this.
    pub max_usd: Option<Usd>,
    /// Consents to replace any number of good renders.
    pub replace: bool,
    /// Goes on without the invalid rows.
    pub skip_invalid: bool,
    /// Fills the service's window and returns, and sits out no long wait.
    pub no_wait: bool,
    /// Stops after this long. What is submitted goes on at the service.
    pub timeout: Option<Duration>,
    /// Sets aside the receipts that cannot be recovered, and goes on. It may pay again for their rows.
    pub start_over: bool,
    /// Set this, from any thread, and the run winds up within about a second.
    pub stop: Arc<AtomicBool>,
}

/// Whoever consents to a run and watches it.
pub trait Observer {
    /// Whether to pay for `plan`. Asked once, after every check, and only if it spends.
    fn confirm(&mut self, plan: &Plan) -> bool;

    /// Whether [`confirm`](Self::confirm) shows the plan to a person and waits for the answer. Only
    /// then is it consent to a large change.
    fn asks_a_person(&self) -> bool {
        false
    }

    /// Something happened.
    fn event(&mut self, _event: Event<'_>) {}
}

/// What a run tells its [`Observer`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Another runner has the campaign. This one waits for it to end.
    WaitingForLock,
    /// A single render has nothing to send now, and waits for the service or for another caller.
    Waiting,
    /// The plan, before it is checked and confirmed.
    Planned(&'a Plan),
    /// Nothing was sent before this. From here on, [`RunOptions::stop`] is the tidy way to end.
    Started,
    /// Sent often.
    Progress(Progress),
    /// A wait, a retry or a refusal. It may quote a reply.
    Notice(&'a str),
    /// Something that needs the user's attention, though the run goes on. It may quote a reply.
    Warning(&'a str),
    /// What the warning before it calls for.
    Offer(&'a Action),
}

/// How far a run is, in items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Those that it sends, and those that an earlier run left running.
    pub total: usize,
    /// Accepted by the service in this run.
    pub submitted: usize,
    /// Rendered.
    pub done: usize,
    /// Failed, refused or canceled.
    pub failed: usize,
    /// Files fetched.
    pub downloaded: usize,
    /// Files still to fetch.
    pub downloads_left: usize,
}
