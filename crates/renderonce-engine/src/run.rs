//! Carrying out a plan: the checks before anything is spent, and the account after.

mod aliases;
mod follow;
mod runner;
mod schedule;
mod spending;
mod submit;
mod transfer;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use renderonce_catalog::Catalog;
use renderonce_sume::{ReadFault, Router, Usd, account};

use self::runner::{Ran, Runner};
use crate::campaign::Target;
use crate::doubt::{self, Replay};
use crate::engine::SANDBOX;
use crate::error::Result;
use crate::history::History;
use crate::ledger::{Access, Change, Ledger};
use crate::results::Results;
use crate::results::receipts::Receipts;
use crate::service::{Sender, Service, ask, read_error};
use crate::standing::Standing;
use crate::{
    Campaign, Engine, Error, ErrorKind, Plan, Selection, Status, Summary, export, plan, status,
};

/// How often a second runner looks whether the first has gone.
const LOCK_POLL: Duration = Duration::from_millis(100);

/// The bounds of one run. The default has none.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Which of the owed items to send.
    pub selection: Selection,
    /// Refuses a plan of more renders, whole.
    pub max_renders: Option<usize>,
    /// Refuses a plan that is dearer or has no price, and stops a run whose
    /// real charges would pass this.
    pub max_usd: Option<Usd>,
    /// Goes on without the invalid rows.
    pub skip_invalid: bool,
    /// Fills the service's window and returns.
    pub no_wait: bool,
    /// Stops after this long. What is submitted goes on at the service.
    pub timeout: Option<Duration>,
    /// Goes on though the receipts show that the ledger is lost. It may pay again.
    pub start_over: bool,
    /// Set this, from any thread, and the run winds up within about a second.
    pub stop: Arc<AtomicBool>,
}

/// Whoever consents to a run and watches it.
pub trait Observer {
    /// Whether to pay for `plan`. Asked once, after every check, and only if it spends.
    fn confirm(&mut self, plan: &Plan) -> bool;

    /// Something happened.
    fn event(&mut self, _event: Event<'_>) {}
}

/// What a run tells its [`Observer`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// Another runner has the campaign. This one waits for it to end.
    WaitingForLock,
    /// The plan, before it is checked and confirmed.
    Planned(&'a Plan),
    /// Nothing was sent before this. From here on, [`RunOptions::stop`] is the tidy way to end.
    Started,
    /// Sent often.
    Progress(Progress),
    /// A wait, a retry or a refusal. It may quote a reply.
    Notice(&'a str),
}

/// How far a run is, in items.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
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

/// What a runner works with. The ledger's lock is held.
pub(crate) struct Parts<'a> {
    pub(crate) engine: &'a Engine,
    pub(crate) catalog: &'a Catalog,
    pub(crate) ledger: &'a mut dyn Ledger,
    pub(crate) service: &'a mut dyn Service,
    pub(crate) sender: &'a Sender,
    pub(crate) options: &'a RunOptions,
    pub(crate) observer: &'a mut dyn Observer,
}

impl Engine {
    /// Plans, asks, submits, waits and downloads. It is always safe to repeat,
    /// and never pays for more than the plan that `observer` confirmed.
    ///
    /// A run that stops short, or leaves failures or doubts, still gives a
    /// [`Summary`], whose `error` says so. `Err` means that nothing was sent,
    /// unless the ledger could not be read after [`Event::Started`].
    pub fn run(&self, options: &RunOptions, observer: &mut dyn Observer) -> Result<Summary> {
        let began = Instant::now();
        let (mut http, sender) = self.connect()?;
        let catalog = self.campaign.read_catalog()?;
        let mut ledger = self.ledger(Access::Write)?;
        take_lock(
            &mut *ledger,
            &self.campaign.name,
            observer,
            &options.stop,
            options.timeout,
        )?;
        let timeout = options
            .timeout
            .map(|timeout| timeout.saturating_sub(began.elapsed()));
        let options = &RunOptions {
            timeout,
            ..options.clone()
        };
        let ledger = &mut *ledger;
        let parts = Parts {
            engine: self,
            catalog: &catalog,
            ledger,
            service: &mut http,
            sender: &sender,
            options,
            observer,
        };
        let Ran { progress, error } = carry_out(parts)?;

        let replay = Replay {
            now: http.now(),
            window: self.campaign.replay_window,
            sender: Some(&sender),
        };
        drop(http);
        let history = History::read(ledger, &self.campaign.scope())
            .map_err(|unread| error.clone().unwrap_or(unread))?;
        let standing = Standing::new(&catalog, &history);
        let status = status::read(&self.campaign, &standing, ledger, replay)?;
        let results = self.campaign.folder.join(self.results_dir());
        let page = results.join("gallery.html");
        let written = Results::read(self, &standing, ledger)
            .and_then(|results| export::write(&results, &page));
        Ok(Summary {
            submitted: progress.submitted,
            downloaded: progress.downloaded,
            results,
            gallery: written.is_ok().then_some(page),
            error: error
                .or_else(|| doubt::error(&status.doubts))
                .or(written.err())
                .or_else(|| failures(&status)),
            status,
        })
    }
}

pub(crate) fn carry_out(parts: Parts<'_>) -> Result<Ran> {
    let Parts {
        engine,
        catalog,
        ledger,
        service,
        sender,
        options,
        observer,
    } = parts;
    let (campaign, scope) = (&engine.campaign, engine.campaign.scope());
    check_origin(ledger, &sender.origin)?;
    ledger.apply(&scope, &[Change::Withdraw])?;
    let receipts = Receipts::read(&campaign.folder.join(engine.results_dir()), ledger)?;
    if !options.start_over {
        receipts.check()?;
    }

    let history = History::read(ledger, &scope)?;
    let standing = Standing::new(catalog, &history);
    let replay = Replay {
        now: service.now(),
        window: campaign.replay_window,
        sender: Some(sender),
    };
    let mut drawn = plan::draw(
        campaign,
        &standing,
        ledger,
        Some(&mut *service),
        replay,
        &options.selection,
    )?;
    let checked = drawn
        .plan
        .check(options.skip_invalid)
        .and_then(|()| check_caps(&drawn.plan, options));
    if checked.is_ok() {
        drawn
            .plan
            .warnings
            .extend(short_balance(&drawn.plan, service));
    }
    observer.event(Event::Planned(&drawn.plan));
    checked?;
    let route = if drawn.chunks.is_empty() {
        String::new()
    } else {
        submit_route(campaign, service)?
    };
    if drawn.plan.spends() && !observer.confirm(&drawn.plan) {
        return Err(Error::new(
            ErrorKind::Input,
            "declined",
            "the plan was not confirmed",
        ));
    }

    let receipts = receipts.open(&scope, &history.snapshot.submissions)?;
    ledger.apply(&scope, &aliases::changes(&standing, &drawn.chunks))?;
    let parts = Parts {
        engine,
        catalog,
        ledger,
        service,
        sender,
        options,
        observer,
    };
    let mut runner = Runner::new(parts, &history)?;
    runner.add_downloads(&standing)?;
    runner.add_plan(drawn, route, receipts)?;
    Ok(runner.run())
}

/// Brings the ledger up to date with one look at what is running. It sends nothing.
pub(crate) fn catch_up(
    engine: &Engine,
    ledger: &mut dyn Ledger,
    service: &mut dyn Service,
    sender: &Sender,
) -> Result<()> {
    struct Unwatched;
    impl Observer for Unwatched {
        fn confirm(&mut self, _: &Plan) -> bool {
            false
        }
    }
    let history = History::read(ledger, &engine.campaign.scope())?;
    let options = &RunOptions {
        no_wait: true,
        ..RunOptions::default()
    };
    let parts = Parts {
        engine,
        catalog: &Catalog::default(),
        ledger,
        service,
        sender,
        options,
        observer: &mut Unwatched,
    };
    Runner::new(parts, &history)?
        .run()
        .error
        .map_or(Ok(()), Err)
}

pub(crate) fn take_lock(
    ledger: &mut dyn Ledger,
    campaign: &str,
    observer: &mut dyn Observer,
    stop: &AtomicBool,
    timeout: Option<Duration>,
) -> Result<()> {
    if ledger.try_lock(campaign)? {
        return Ok(());
    }
    observer.event(Event::WaitingForLock);
    let began = Instant::now();
    while !ledger.try_lock(campaign)? {
        if stop.load(Ordering::Relaxed) {
            return Err(interrupted());
        }
        if timeout.is_some_and(|timeout| began.elapsed() >= timeout) {
            return Err(timed_out());
        }
        std::thread::sleep(LOCK_POLL);
    }
    Ok(())
}

/// Ids and keys mean nothing at another service, and its renders are not these.
pub(crate) fn check_origin(ledger: &mut dyn Ledger, origin: &str) -> Result<()> {
    match ledger.origin()? {
        Some(own) if own != origin => {
            let message = format!("the ledger belongs to the service at {own}, not to {origin}");
            let hint = match own == SANDBOX {
                true => {
                    "its renders are the sandbox's: add --sandbox, or name another ledger with --ledger"
                }
                false => {
                    "check SUME_API_BASE_URL and --base-url, or name another ledger with --ledger"
                }
            };
            Err(Error::new(ErrorKind::Storage, "other_origin", message).with_hint(hint))
        }
        _ => Ok(()),
    }
}

fn check_caps(plan: &Plan, options: &RunOptions) -> Result<()> {
    let renders = plan.renders + plan.replays;
    let smaller = "raise the cap, or send a part with --limit";
    let (message, hint) = match (options.max_renders, options.max_usd, plan.estimate_usd) {
        (Some(cap), ..) if renders > cap => (
            format!("the plan has {renders} renders, and --max-renders is {cap}"),
            smaller,
        ),
        (_, Some(cap), Some(price)) if price > cap => (
            format!("the plan is estimated at ${price}, and --max-usd is {cap}"),
            smaller,
        ),
        (_, Some(_), None) => (
            "the plan's price is unknown, so --max-usd cannot be kept".to_owned(),
            "set `price_usd` under [target], or use --max-renders",
        ),
        _ => return Ok(()),
    };
    Err(Error::new(ErrorKind::Funds, "over_cap", message).with_hint(hint))
}

/// Only a warning: the estimate may be high, and running out costs nothing.
fn short_balance(plan: &Plan, service: &mut dyn Service) -> Option<String> {
    let price = plan.estimate_usd.filter(|&price| price > Usd::ZERO)?;
    let balance = account::balance()
        .iter()
        .find_map(|request| ask(service, request, 1, account::read_balance).ok())?;
    (balance < price).then(|| {
        format!("the balance of ${balance} will not cover the estimate of ${price}: the run stops where it runs out")
    })
}

fn submit_route(campaign: &Campaign, service: &mut dyn Service) -> Result<String> {
    let router = match &campaign.target {
        Target::Format { name, routes, .. } => return Ok(routes.create_route(name)),
        Target::Model {
            router: Some(router),
            ..
        } => *router,
        Target::Model { name, router: None } => {
            ask(service, &Router::look_up(name), 5, Router::read).map_err(|fault| {
                let is_unknown = matches!(fault, ReadFault::NotFound(_));
                let error = read_error(&format!("the model `{name}` in Sume's catalog"), fault);
                match is_unknown {
                    true => error.with_hint(
                        "check `model`, or set router = \"image\" or \"video\" under [target]",
                    ),
                    false => error,
                }
            })?
        }
    };
    Ok(router.route().to_owned())
}

fn failures(status: &Status) -> Option<Error> {
    let message = format!(
        "{} of {} rows failed",
        status.rows.failed, status.rows.total
    );
    (status.rows.failed > 0).then(|| {
        Error::new(ErrorKind::RowsFailed, "rows_failed", message)
            .with_hint("mend those rows, or mark them with `renderonce retry`; then run again")
    })
}

const RESUME: &str = "the same command resumes, and pays for nothing twice";

fn interrupted() -> Error {
    Error::new(ErrorKind::Interrupted, "interrupted", "interrupted").with_hint(RESUME)
}

fn timed_out() -> Error {
    Error::new(
        ErrorKind::TimedOut,
        "timed_out",
        "the time given by --timeout is up",
    )
    .with_hint(RESUME)
}
