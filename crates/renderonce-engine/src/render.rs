//! Rendering one product at a time, from any number of threads and processes.

mod shared;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_catalog::{Catalog, Reader};
use renderonce_delivery::export;
use renderonce_ledger::model::TakeState;
use renderonce_ledger::{Focus, Ledger};
use renderonce_run::items::Items;
use renderonce_run::project::history_of;
use renderonce_run::report::{Plan, RowStatus};
use renderonce_run::results::Results;
use renderonce_run::runner::{self, Event, Observer, RunOptions};
use renderonce_run::service::Service;
use renderonce_run::standing::{History, Standing};
use renderonce_session::single::{Single, check_rows, focus_of};
use serde_json::Value;

pub use self::shared::OpenLedger;
pub(crate) use self::shared::Singles;
use crate::Engine;

/// The bounds of one single render. The default has none.
#[derive(Clone, Debug, Default)]
pub struct RenderOptions {
    /// Set this, from any thread, and the call winds up within about a second.
    pub stop: Arc<AtomicBool>,
    /// Stops waiting after this long. What is queued or submitted goes on.
    pub timeout: Option<Duration>,
}

/// The rows of one product, which are all valid: one for each combination of the matrix.
pub struct Product {
    items: Items,
}

impl Product {
    /// Its id. `None` if `where` leaves it out.
    pub fn id(&self) -> Option<&str> {
        let catalog = &self.items.catalog;
        (!catalog.is_empty()).then(|| catalog.row(0).product())
    }
}

/// Where a product stands.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Rendered {
    /// An export's line for each row. There is none if `where` leaves the product out.
    pub results: Vec<Value>,
    /// Every row is done, has failed, or waits for an earlier step.
    pub has_ended: bool,
    /// It has ended, and there is no file left to ask for or to download.
    pub is_collected: bool,
    /// Some row has nothing in the ledger that will render it.
    pub is_owed: bool,
}

/// A single render asks nobody: calling it is the consent.
struct Listener<'a>(&'a mut dyn FnMut(Event<'_>));

impl Observer for Listener<'_> {
    fn confirm(&mut self, _plan: &Plan) -> bool {
        true
    }

    fn event(&mut self, event: Event<'_>) {
        (self.0)(event);
    }
}

impl Engine {
    /// Renders one product, unless the ledger has that already, and waits for it. `product` is a
    /// JSON object of its columns. It is always safe to repeat, and needs no catalog file and no
    /// lock. Threads should share one engine, so that they keep to the rate limits together.
    ///
    /// A row that fails is in the results. `Err` means that the product is invalid, or has not
    /// ended and will not by waiting.
    pub fn render(&self, product: &str, options: &RenderOptions) -> Result<Rendered> {
        let mut product = self.product(product, |reader| reader)?;
        let _open = self.singles.open(self)?;
        let rendered = self.single(options, &mut |_| (), |single| {
            single.catch_up()?;
            single.render(&mut product.items)
        });
        match rendered {
            Err(error) if error.kind() != ErrorKind::TimedOut => Err(error),
            _ => self.look_up(&product, options),
        }
    }

    /// Reads a product that someone else has sent, who must not get at this machine's files. A row
    /// is invalid if it would upload a file that the campaign does not itself name.
    pub fn product_of_stranger(&self, json: &str) -> Result<Product> {
        self.product(json, Reader::without_uploads)
    }

    /// The first half of [`render`](Self::render), which sends nothing. Once it returns, the ledger
    /// has what was owed, with its part of the budget, and whoever comes next can finish it.
    pub fn queue(&self, product: &mut Product, options: &RenderOptions) -> Result<Rendered> {
        let _open = self.singles.open(self)?;
        self.single(options, &mut |_| (), |single| {
            single.catch_up()?;
            single.queue(&mut product.items)
        })?;
        self.look_up(product, options)
    }

    /// The second half of [`render`](Self::render). What is queued stays so if it is stopped.
    pub fn finish(
        &self,
        product: &Product,
        options: &RenderOptions,
        hear: &mut dyn FnMut(Event<'_>),
    ) -> Result<Rendered> {
        let _open = self.singles.open(self)?;
        self.single(options, hear, |single| single.finish(&product.items))?;
        self.look_up(product, options)
    }

    /// Takes one look at what single renders have left open for a few seconds, and sends or collects
    /// it. A process that calls this every few seconds finishes the work of callers that have died.
    pub fn finish_leftovers(
        &self,
        options: &RenderOptions,
        hear: &mut dyn FnMut(Event<'_>),
    ) -> Result<()> {
        self.single(options, hear, |single| {
            single.catch_up()?;
            single.finish_leftovers()
        })
    }

    /// Where a product stands in the ledger.
    pub fn look_up(&self, product: &Product, options: &RenderOptions) -> Result<Rendered> {
        let mut ledger = self.singles.open(self)?.ledger(self, options);
        let history = self.history_of(focus_of(&product.items.catalog), &mut ledger)?;
        self.rendered(&product.items.catalog, history, &mut ledger)
    }

    /// Where the product with this id stands, by the last item that a run or a single render has
    /// had for it. `None` if the ledger has none. It never spends.
    pub fn latest(&self, id: &str, options: &RenderOptions) -> Result<Option<Rendered>> {
        let open = self.singles.open(self)?;
        self.single(options, &mut |_| (), |single| single.catch_up())?;
        let (matrix, mut ledger) = (
            self.project.campaign.reader.matrix(),
            open.ledger(self, options),
        );
        let ids: Vec<String> = matrix
            .combinations()
            .map(|it| [id, it.suffix()].concat())
            .collect();
        let focus = Focus {
            row_ids: ids.clone(),
            ..Focus::default()
        };
        let history = self.history_of(focus, &mut ledger)?;
        let items = history.last_items(ids.iter().map(String::as_str), |_| true);
        let catalog = Catalog::of_known_rows(matrix, [id], |id| items.get(id)?.copied());
        drop(items);
        (!catalog.is_empty())
            .then(|| self.rendered(&catalog, history, &mut ledger))
            .transpose()
    }

    /// Checks the ledger as a first single render does, and keeps its connections open for those
    /// that follow. A process must not fork while it holds the result.
    pub fn keep_ledger_open(&self, options: &RenderOptions) -> Result<OpenLedger> {
        let open = self.singles.open(self)?;
        self.single(options, &mut |_| (), |single| single.catch_up())?;
        Ok(open)
    }

    /// The lines of a `.jsonl` export.
    pub fn results(&self) -> Result<Vec<Value>> {
        let (campaign, mut opened) = (&self.project.campaign, self.project.open()?);
        let standing = Standing::new(&opened.catalog, &opened.history);
        let results = Results::read_to_show(campaign, &standing, &mut opened.ledger)?;
        export::values(&results, &mut opened.ledger)
    }

    /// Whether the campaign has a budget in dollars.
    pub fn has_budget(&self) -> bool {
        self.project.campaign.budget.is_some()
    }

    fn product(&self, json: &str, restrict: fn(Reader) -> Reader) -> Result<Product> {
        let invalid = |message: String| Error::new(ErrorKind::Input, "invalid_product", message);
        let shape = "give one JSON object, with a member for each column";
        let json = renderonce_keys::parse_json(json.trim_start_matches('\u{feff}'));
        let json = json.map_err(|cause| {
            invalid(format!("the product cannot be read: {cause}")).with_hint(shape)
        })?;
        let columns = json
            .as_object()
            .ok_or_else(|| invalid("the product is not an object".into()).with_hint(shape))?;
        let unread = |error: renderonce_catalog::Error| {
            invalid(error.to_string()).with_hint(error.hint().unwrap_or(shape))
        };
        let reader = restrict(
            self.project
                .campaign
                .reader
                .for_product(columns)
                .map_err(unread)?,
        );
        let catalog = self
            .project
            .with_upstreams(|options| reader.read_with(options))?;
        let items = self
            .project
            .items_of_product(&reader, catalog.map_err(unread)?);
        check_rows(&items.catalog).map(|()| Product { items })
    }

    fn single<T>(
        &self,
        options: &RenderOptions,
        hear: &mut dyn FnMut(Event<'_>),
        work: impl FnOnce(&mut Single<'_>) -> Result<T>,
    ) -> Result<T> {
        let open = self.singles.open(self)?;
        let (mut http, mut ledger) = (open.http(), open.ledger(self, options));
        let as_run = RunOptions {
            stop: options.stop.clone(),
            timeout: options.timeout,
            ..RunOptions::default()
        };
        let bounds = runner::bounds(&as_run, http.now());
        let session = self.session(&mut ledger, &mut http, open.sender(), bounds);
        work(&mut Single::new(
            session,
            open.memory(),
            &mut Listener(hear),
        ))
    }

    fn history_of(&self, focus: Focus, ledger: &mut Ledger) -> Result<History> {
        ledger.focus_on(Some(focus));
        history_of(&self.project.campaign, ledger)
    }

    fn rendered(
        &self,
        catalog: &Catalog,
        mut history: History,
        ledger: &mut Ledger,
    ) -> Result<Rendered> {
        let (campaign, now_ms) = (
            &self.project.campaign,
            renderonce_base::system::calendar_ms(),
        );
        // A send whose answer is awaited is no doubt yet, and shows as a queued one does.
        for submission in &mut history.snapshot.submissions {
            if submission.sender_at(now_ms).is_some() {
                (submission.unanswered, submission.is_single) = (0, true);
            }
        }
        let standing = Standing::new(catalog, &history);
        let results = Results::read(campaign, &standing, ledger)?;
        let statuses = || standing.indexes().map(|row| standing.status(row));
        let is_owed = statuses().any(RowStatus::is_owed);
        let has_ended =
            !is_owed && !statuses().any(|it| matches!(it, RowStatus::Running | RowStatus::InDoubt));
        let may_get_files = |row| {
            let deciding = standing.of(row).deciding;
            deciding.is_some_and(|take| history.take(take).state == TakeState::Empty)
                || (campaign.download && results.row(row).media.iter().any(|it| it.path.is_none()))
        };
        Ok(Rendered {
            is_collected: has_ended && !standing.indexes().any(may_get_files),
            results: export::values(&results, ledger)?,
            has_ended,
            is_owed,
        })
    }
}
