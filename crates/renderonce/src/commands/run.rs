use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::time::Duration;

use renderonce_engine::{Error, ErrorKind, Event, Observer, Plan, RunOptions, Summary, Usd};
use renderonce_sandbox::{Bill, Server};
use serde::Serialize;

use crate::args::RowArgs;
use crate::meter::Meter;
use crate::setup::{self, Need};
use crate::terminal::{self, Tone};
use crate::views::{self, Failures, Then};
use crate::{Context, Result};

/// Plan, ask, submit, wait and download
///
/// It is always safe to repeat: after a crash, a time-out or Ctrl-C, nothing is paid for twice.
/// A repeated `--limit N` buys N more, and `--limit 0` only finishes. The API key comes from
/// SUME_API_KEY, or else from the config file of Sume's own CLI.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce run --sandbox
  renderonce run --limit 3
  renderonce run --yes --max-usd 100 --timeout 2h
  renderonce run --plan plan.json --quiet")]
pub(crate) struct Args {
    /// Spend without asking
    #[arg(short, long)]
    yes: bool,
    #[command(flatten)]
    rows: RowArgs,
    /// Pay only for what this saved plan shows, up to its price, without asking
    #[arg(long, value_name = "FILE")]
    plan: Option<PathBuf>,
    /// Refuse a plan of more than N renders
    #[arg(long, value_name = "N")]
    max_renders: Option<usize>,
    /// Refuse a plan that costs more, or whose price is unknown, and stop before real charges pass it
    #[arg(long, value_name = "USD")]
    max_usd: Option<Usd>,
    /// Consent to a large change: replace any number of good renders
    #[arg(long)]
    replace: bool,
    /// Send as much as Sume takes at once, and exit; a later run collects the renders
    #[arg(long)]
    no_wait: bool,
    /// Stop after this long, such as 90s or 2h
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    timeout: Option<Duration>,
    /// Set aside the receipts that cannot be recovered, whose rows may then be paid for again
    #[arg(long)]
    start_over: bool,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(flatten)]
    summary: &'a Summary,
    #[serde(skip_serializing_if = "Option::is_none")]
    sandbox_bill: Option<&'a Bill>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let Context {
            common,
            output,
            interrupt,
        } = context;
        output.set_unsent(true);
        output.hints().is_limited = self.rows.limit.is_some_and(|limit| limit > 0);
        if let Some(timeout) = self.timeout {
            interrupt.exit_after(timeout, output.clone());
        }
        let setup = setup::engine(common, Need::Account)?;
        let options = RunOptions {
            selection: self.rows.selection(),
            skip_invalid: self.rows.skip_invalid,
            plan: self.plan.clone(),
            max_renders: self.max_renders,
            max_usd: self.max_usd,
            replace: self.replace,
            no_wait: self.no_wait,
            timeout: self.timeout,
            start_over: self.start_over,
            stop: interrupt.stop(),
        };

        let mut watcher = Watcher::new(context, "Planning");
        watcher.has_consent = self.yes || common.sandbox || self.plan.is_some();
        // A saved plan lists them among the rows that it leaves out.
        watcher.warns_of_invalid_rows = self.rows.skip_invalid && self.plan.is_none();
        let outcome = setup.engine.run(&options, &mut watcher);
        let refusal = watcher.refusal.take();
        drop(watcher);
        let mut summary = outcome.map_err(|error| refusal.unwrap_or(error))?;
        output.set_unsent(false);

        let outcome = summary.error.take().map_or(Ok(()), Err);
        let bill = setup.sandbox.as_deref().map(Server::bill);
        let report = Report {
            summary: &summary,
            sandbox_bill: bill.as_ref(),
        };
        terminal::mention(|page| page.verbatim(""));
        if terminal::is_quiet() {
            terminal::tell(|page| {
                views::flagged(page, &summary.status);
                views::failed_rows(page, &summary.status);
            });
        }
        // After an error, its hint is what to do next.
        output.data_or_error(&report, outcome, |page| {
            views::summary(page, &summary, bill.as_ref(), output);
        })?;
        let rows = &summary.status.rows;
        let mut steps = views::next_steps(rows, Failures::of(&summary.status), Then::Review);
        // A part is rendered to be looked at, before the rest is paid for.
        let review = Then::Review.step();
        if self.rows.is_a_part() && rows.done > 0 && !steps.contains(&review) {
            steps.insert(0, review);
        }
        output.suggest(&steps);
        Ok(())
    }
}

/// Turns what the engine tells into lines and bars, and asks for consent.
pub(super) struct Watcher<'a> {
    context: &'a Context,
    meter: Option<Meter>,
    has_consent: bool,
    /// No error will tell of them, so even a quiet run does.
    warns_of_invalid_rows: bool,
    /// Why the user could not be asked.
    refusal: Option<Error>,
}

impl<'a> Watcher<'a> {
    pub(super) fn new(context: &'a Context, label: &'static str) -> Self {
        Self {
            context,
            meter: Some(Meter::start(label)),
            has_consent: false,
            warns_of_invalid_rows: false,
            refusal: None,
        }
    }

    fn show(&mut self, label: &'static str) {
        self.meter = None;
        self.meter = Some(Meter::start(label));
    }
}

impl Observer for Watcher<'_> {
    fn confirm(&mut self, plan: &Plan) -> bool {
        if self.has_consent {
            return true;
        }
        self.meter = None;
        if !self.asks_a_person() {
            let message = "this run would spend, and there is no terminal to ask on";
            self.refusal = Some(
                Error::new(ErrorKind::Input, "needs_yes", message)
                    .with_hint("add `--yes`; `--max-renders N` or `--max-usd X` sets a cap"),
            );
            return false;
        }
        terminal::tell(|page| {
            page.verbatim("");
            page.question(format_args!("Pay for {}? [y/N]", views::purchase(plan)));
        });
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok()
            && ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
    }

    fn asks_a_person(&self) -> bool {
        !self.has_consent && io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    fn event(&mut self, event: Event<'_>) {
        let Context {
            output, interrupt, ..
        } = self.context;
        match event {
            Event::WaitingForLock => {
                terminal::mention(|page| page.line("Another run of this campaign is under way."));
                self.show("Waiting for it to end");
            }
            Event::Planned(plan) => {
                self.meter = None;
                // Whoever is asked to pay must see what for.
                match terminal::is_quiet() && (self.has_consent || !plan.spends()) {
                    true => terminal::tell(|page| {
                        views::plan_warnings(page, plan);
                        if self.warns_of_invalid_rows {
                            views::invalid_rows(page, plan);
                        }
                    }),
                    false => terminal::tell(|page| views::plan(page, plan, output)),
                }
                self.show("Checking");
            }
            Event::Started => {
                output.set_unsent(false);
                interrupt.defer();
                self.show("Starting");
            }
            Event::Progress(progress) => self.meter.iter().for_each(|meter| meter.update(progress)),
            Event::Notice(text) => {
                terminal::mention(|page| page.labelled(Tone::Caution, "note: ", text))
            }
            Event::Warning(text) => output.warn(&[text]),
            Event::Offer(action) => {
                terminal::tell(|page| output.offer(page, "  hint: ", std::slice::from_ref(action)))
            }
            _ => {}
        }
    }
}
