//! `retry`, `redo` and `keep`, which change what is owed and spend nothing.

use renderonce_engine::{Engine, Marked, Rows};

use crate::views::{self, Failures, Then, count};
use crate::{Context, Result, meter, setup};

/// The flag of every command that decides.
#[derive(clap::Args)]
pub(super) struct Reviewer {
    /// Who decides; RENDERONCE_REVIEWER if left out
    #[arg(long = "as", value_name = "NAME")]
    name: Option<String>,
}

impl Reviewer {
    pub(super) fn engine(&self, context: &Context) -> Result<Engine> {
        let name = self
            .name
            .clone()
            .or_else(|| std::env::var("RENDERONCE_REVIEWER").ok());
        Ok(setup::offline(&context.common)?.with_reviewer(&name.unwrap_or_default()))
    }
}

/// Mark failed rows for another take
///
/// Marking twice is marking once. Only `run` spends.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce retry
  renderonce retry A-100 A-101")]
pub(crate) struct Retry {
    /// The rows' ids, after `--` if one starts with a dash; every failed row if left out
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every failed row
    #[arg(long, conflicts_with = "ids")]
    all: bool,
    #[command(flatten)]
    reviewer: Reviewer,
}

/// Mark finished rows for another take
///
/// Marking twice is marking once. Only `run` spends.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce redo A-100 A-101
  renderonce redo --all
  renderonce redo --undo A-100")]
#[command(group = clap::ArgGroup::new("rows").args(["ids", "all"]).required(true))]
pub(crate) struct Redo {
    /// The rows' ids, after `--` if one starts with a dash
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every finished row, as after a change to the Format itself
    #[arg(long)]
    all: bool,
    /// Take back the mark, or a new take that failed: the row is done again, with its last good take
    #[arg(long)]
    undo: bool,
    #[command(flatten)]
    reviewer: Reviewer,
}

/// Accept the renders that changed rows already have
///
/// Such a row counts as done until its item changes again. A rejected render is never kept.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce keep A-100
  renderonce keep --reworded")]
#[command(group = clap::ArgGroup::new("rows").args(["ids", "all", "reworded"]).required(true))]
pub(crate) struct Keep {
    /// The rows' ids, after `--` if one starts with a dash
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    /// Every changed row
    #[arg(long)]
    all: bool,
    /// The rows that differ only because `[item]` or the target was edited, and not in their own cells
    #[arg(long)]
    reworded: bool,
    #[command(flatten)]
    reviewer: Reviewer,
}

const MARKED: &str = "marked for another take";

impl Retry {
    pub(super) fn run(self, context: &Context) -> Result {
        mark(
            (context, &self.reviewer),
            Engine::retry,
            self.all || self.ids.is_empty(),
            &self.ids,
            MARKED,
        )
    }
}

impl Redo {
    pub(super) fn run(self, context: &Context) -> Result {
        match self.undo {
            true => mark(
                (context, &self.reviewer),
                Engine::undo_redo,
                self.all,
                &self.ids,
                "taken back",
            ),
            false => mark(
                (context, &self.reviewer),
                Engine::redo,
                self.all,
                &self.ids,
                MARKED,
            ),
        }
    }
}

impl Keep {
    pub(super) fn run(self, context: &Context) -> Result {
        let keep = |engine: &Engine, rows: Rows<'_>| match self.reworded {
            true => engine.keep_reworded(),
            false => engine.keep(rows),
        };
        mark((context, &self.reviewer), keep, self.all, &self.ids, "kept")
    }
}

pub(super) fn mark(
    (context, reviewer): (&Context, &Reviewer),
    act: impl FnOnce(&Engine, Rows<'_>) -> Result<Marked>,
    is_all: bool,
    ids: &[String],
    outcome: &str,
) -> Result {
    let (output, engine) = (&context.output, reviewer.engine(context)?);
    let rows = if is_all { Rows::All } else { Rows::Ids(ids) };
    let marked = meter::during("Reading the catalog", || act(&engine, rows))?;
    output.data(&marked, |page| {
        page.line(format_args!("{} {outcome}.", count(marked.marked, "row")));
        views::rows(page, &marked.rows);
    })?;
    let skipped = marked
        .skipped
        .iter()
        .map(|it| format!("not applied to `{}`: {}", it.id, it.reason));
    output.warn(&skipped.collect::<Vec<_>>());
    let has_unrendered = marked.rows.new + marked.rows.changed > 0;
    if !(has_unrendered && output.warn_if_ledger_lost(&engine)) {
        let steps = views::next_steps(&marked.rows, Failures::Unknown, Then::Publish);
        output.suggest(&steps);
    }
    Ok(())
}
