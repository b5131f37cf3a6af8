//! Each method's arguments, and the engine's call that they go to.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use renderonce_engine::{
    Engine, Error, ErrorKind, Hints, Marked, Need, Period, PublishOptions, RenderOptions, Rows,
    RunOptions, Selection, Shop, Usd,
};
use serde::{Deserialize, Serialize};
use serde_json::json;
use serde_json::value::{RawValue, to_raw_value};

use crate::errors::{usage, word};
use crate::source::Source;
use crate::watch::{Watch, Watcher};

/// A report, with the error that it ends in.
type Answer = Result<(Box<RawValue>, Option<Error>), Error>;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Request {
    Plan {
        rows: Part,
        out: Option<PathBuf>,
    },
    Run(Run),
    Render {
        product: String,
        timeout: Option<f64>,
    },
    Results {},
    Status {},
    Spend {
        by: String,
        all: bool,
        since: Option<String>,
        until: Option<String>,
    },
    Decide(Decide),
    Publish {
        dry_run: bool,
        channel: Option<String>,
    },
    Export {
        path: PathBuf,
        shop: Option<String>,
        channel: Option<String>,
    },
}

#[derive(Deserialize)]
pub(crate) struct Part {
    limit: Option<usize>,
    only: Vec<String>,
    sample: Option<usize>,
    by: Option<String>,
    skip_invalid: bool,
}

#[derive(Deserialize)]
pub(crate) struct Run {
    rows: Part,
    plan: Option<PathBuf>,
    max_renders: Option<usize>,
    max_usd: Option<String>,
    replace: bool,
    no_wait: bool,
    timeout: Option<f64>,
    start_over: bool,
}

#[derive(Deserialize)]
pub(crate) struct Decide {
    decision: Decision,
    /// `None` for all.
    ids: Option<Vec<String>>,
    reviewer: Option<String>,
    take: Option<String>,
    file: Option<u32>,
    reason: Option<String>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Decision {
    Approve,
    Reject,
    Redo,
    UndoRedo,
    Retry,
    Keep,
    KeepReworded,
}

impl Request {
    pub(crate) fn carry_out(self, source: &Source, watch: &Watch, hints: &mut Hints) -> Answer {
        let open = |label: &str, need| {
            watch.show(label);
            source.open(need, watch)
        };
        // Otherwise what is read from it looks as if nothing had been paid for.
        let read = |label: &str, need| {
            let setup = open(label, need)?;
            if let Err(fault) = setup.engine.check_receipts() {
                let cure = fault.actions().first().map(|it| word(it, &source.hints()));
                watch.warn(format!(
                    "{fault}{}",
                    cure.map_or(String::new(), |it| format!("; {it}"))
                ));
            }
            Ok::<_, Error>(setup)
        };
        match self {
            Self::Plan { rows, out } => {
                let setup = open("Planning", Need::Optional)?;
                let plan = match out {
                    Some(path) => {
                        setup
                            .engine
                            .save_plan(&rows.selection(), rows.skip_invalid, &path)
                    }
                    None => setup.engine.plan(&rows.selection()),
                }?;
                plan.warnings.iter().for_each(|text| watch.warn(text));
                answer(&plan, plan.check(rows.skip_invalid).err())
            }
            Self::Run(run) => {
                let options = run.options(watch)?;
                hints.is_limited = options.selection.limit.is_some_and(|limit| limit > 0);
                let setup = open("Planning", Need::Account)?;
                let mut summary = setup.engine.run(&options, &mut Watcher(watch, hints))?;
                let error = summary.error.take();
                let mut report = json!(summary);
                if let Some(sandbox) = &setup.sandbox {
                    report["sandbox_bill"] = json!(sandbox.bill());
                }
                answer(&report, error)
            }
            Self::Render { product, timeout } => {
                watch.show("Rendering");
                let options = RenderOptions {
                    stop: watch.stop.clone(),
                    timeout: duration(timeout)?,
                };
                let rendered = source
                    .for_renders(watch)?
                    .engine
                    .render(&product, &options)?;
                if !rendered.has_ended {
                    let error = Error::new(
                        ErrorKind::TimedOut,
                        "timed_out",
                        "the render has not ended yet",
                    );
                    return Err(error.resumable("what was submitted goes on at the service"));
                }
                answer(&rendered.results, None)
            }
            Self::Results {} => answer(
                &read("Reading the results", Need::Nothing)?
                    .engine
                    .results()?,
                None,
            ),
            Self::Status {} => answer(
                &read("Reading the ledger", Need::Optional)?
                    .engine
                    .status()?,
                None,
            ),
            Self::Spend {
                by,
                all,
                since,
                until,
            } => {
                let period = Period::new(since.as_deref(), until.as_deref())?;
                let setup = read("Reading the ledger", Need::Nothing)?;
                answer(&setup.engine.spend(&by, all, period)?, None)
            }
            Self::Decide(decide) => {
                let engine = read("Reading the catalog", Need::Nothing)?.engine;
                answer(&decide.apply(engine)?, None)
            }
            Self::Publish { dry_run, channel } => {
                let setup = read(
                    "Publishing",
                    if dry_run { Need::Optional } else { Need::Files },
                )?;
                let mut options = PublishOptions::default();
                (options.dry_run, options.channel) = (dry_run, channel);
                let text = |(name, value): (OsString, OsString)| {
                    name.into_string().ok().zip(value.into_string().ok())
                };
                options.variables = std::env::vars_os().filter_map(text).collect();
                let mut report = setup.engine.publish(&options, &mut Watcher(watch, hints))?;
                let error = report.error.take();
                answer(&report, error)
            }
            Self::Export {
                path,
                shop,
                channel,
            } => {
                let engine = read("Exporting", Need::Nothing)?.engine;
                let mut report = match shop {
                    None => json!({"rows": engine.export(&path)?}),
                    Some(shop) => {
                        let file = engine.export_for_channel(
                            shop_named(&shop)?,
                            channel.as_deref(),
                            &path,
                        )?;
                        file.warnings.iter().for_each(|text| watch.warn(text));
                        json!(file)
                    }
                };
                report["path"] = path.to_string_lossy().into();
                answer(&report, None)
            }
        }
    }
}

impl Part {
    fn selection(&self) -> Selection {
        let mut selection = Selection::default();
        selection.limit = self.limit;
        selection.only.clone_from(&self.only);
        selection.sample = self.sample;
        selection.sample_by.clone_from(&self.by);
        selection
    }
}

impl Run {
    fn options(self, watch: &Watch) -> Result<RunOptions, Error> {
        let max_usd = self.max_usd.as_deref().map(str::parse::<Usd>).transpose();
        Ok(RunOptions {
            selection: self.rows.selection(),
            skip_invalid: self.rows.skip_invalid,
            plan: self.plan,
            max_renders: self.max_renders,
            max_usd: max_usd.map_err(|cause| usage(cause).within("`max_usd`"))?,
            replace: self.replace,
            no_wait: self.no_wait,
            timeout: duration(self.timeout)?,
            start_over: self.start_over,
            stop: watch.stop.clone(),
        })
    }
}

impl Decide {
    fn apply(self, mut engine: Engine) -> Result<Marked, Error> {
        if let Some(name) = &self.reviewer {
            engine = engine.with_reviewer(name);
        }
        let rows = self.ids.as_deref().map_or(Rows::All, Rows::Ids);
        let (ids, take) = (
            self.ids.as_deref().unwrap_or_default(),
            self.take.as_deref(),
        );
        match self.decision {
            Decision::Approve => match (self.file, rows) {
                (None, _) => engine.approve(rows, take),
                (Some(file @ 1..), Rows::Ids(ids)) => engine.approve_file(ids, take, file),
                _ => Err(usage("`file` counts from 1, and needs the rows' ids")),
            },
            Decision::Reject => engine.reject(ids, take, self.reason.as_deref()),
            Decision::Redo => engine.redo(rows),
            Decision::UndoRedo => engine.undo_redo(rows),
            Decision::Retry => engine.retry(rows),
            Decision::Keep => engine.keep(rows),
            Decision::KeepReworded => engine.keep_reworded(),
        }
    }
}

fn answer(report: &impl Serialize, error: Option<Error>) -> Answer {
    Ok((to_raw_value(report).map_err(Error::file)?, error))
}

fn duration(seconds: Option<f64>) -> Result<Option<Duration>, Error> {
    let duration = seconds.map(Duration::try_from_secs_f64).transpose();
    duration.map_err(|cause| usage(cause).within("`timeout`"))
}

fn shop_named(name: &str) -> Result<Shop, Error> {
    match name {
        "shopify" => Ok(Shop::Shopify),
        "woocommerce" => Ok(Shop::WooCommerce),
        "merchant" => Ok(Shop::Merchant),
        _ => Err(usage("`for_` is shopify, woocommerce or merchant")),
    }
}
