use clap::ArgGroup;
use renderonce_engine::Resolution;
use serde_json::json;

use super::run::Watcher;
use crate::setup::{self, Need};
use crate::views::count;
use crate::{Context, Result};

/// Settle a submission that is in doubt, or that never ends
///
/// Look at the account first, to see whether the service has the work. `status` lists the keys.
/// Only `run` spends.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("how").required(true))]
#[command(group = ArgGroup::new("which").required(true))]
#[command(after_help = "\
Example:
  renderonce resolve bf26-chunk-2 --id q_8f31
  renderonce resolve --all --release")]
pub(crate) struct Args {
    /// The submission's key, or enough of its start to tell it from the others
    #[arg(group = "which")]
    key: Option<String>,
    /// Every submission that is in doubt; with --release, those that are stuck too
    #[arg(long, group = "which", conflicts_with = "id")]
    all: bool,
    /// Have `run` send it again as stored: paid twice, if the service got it and has forgotten
    /// the key, or if the API key is another
    #[arg(long, group = "how")]
    replay: bool,
    /// Give it up, so that its unfinished items are owed: paid twice, if the service did get it
    #[arg(long, group = "how")]
    release: bool,
    /// Follow this queue or job, which the service made for it
    #[arg(long, group = "how", value_name = "QUEUE_OR_JOB")]
    id: Option<String>,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let (resolution, need, name, outcome) = match self.id {
            Some(id) => (
                Resolution::Id(id),
                Need::Account,
                "id",
                "has its id, and `run` will fetch its results",
            ),
            None if self.replay => (
                Resolution::Replay,
                Need::Nothing,
                "replay",
                "will be sent again, as stored. If the service has it, and has forgotten its key or \
                 the API key is another, it is paid for twice",
            ),
            None => (
                Resolution::Release,
                Need::Nothing,
                "release",
                "is released, and its items are owed",
            ),
        };
        let setup = setup::engine(&context.common, need)?;
        let keys = setup.engine.resolve(
            self.key.as_deref(),
            &resolution,
            &mut Watcher::new(context, "Resolving"),
        )?;
        let key = keys.first().filter(|_| !self.all);
        context.output.data(
            &json!({"key": key, "keys": keys, "resolution": name}),
            |page| match key {
                Some(key) => page.line(format_args!("{key} {outcome}.")),
                None if keys.is_empty() => page.line("There is nothing to resolve."),
                None => page.line(format_args!(
                    "{}: each {outcome}.",
                    count(keys.len(), "submission")
                )),
            },
        )?;
        context.output.suggest(&[("To go on", "run".into())]);
        Ok(())
    }
}
