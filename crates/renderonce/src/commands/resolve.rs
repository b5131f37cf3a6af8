use clap::ArgGroup;
use renderonce_engine::Resolution;
use serde_json::json;

use super::run::Watcher;
use crate::setup::{self, Need};
use crate::{Context, Result};

/// Settle a submission that is in doubt or in conflict
///
/// Look at the account first, to see whether the service has the work. `status` lists the keys.
/// Only `run` spends.
#[derive(clap::Args)]
#[command(group = ArgGroup::new("how").required(true))]
#[command(after_help = "\
Example:
  renderonce resolve bf26-chunk-2 --replay
  renderonce resolve bf26-chunk-2 --id q_8f31")]
pub(crate) struct Args {
    /// The submission's key
    key: String,
    /// Have `run` send it again as stored: free, if the service still knows the key
    #[arg(long, group = "how")]
    replay: bool,
    /// Give it up, so that its items are owed: paid twice, if the service did get it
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
                "will be sent again, as stored",
            ),
            None => (
                Resolution::Release,
                Need::Nothing,
                "release",
                "is released, and its items are owed",
            ),
        };
        let setup = setup::engine(&context.common, need)?;
        setup.engine.resolve(
            &self.key,
            &resolution,
            &mut Watcher::new(context, "Resolving"),
        )?;
        context
            .output
            .data(&json!({"key": self.key, "resolution": name}), |page| {
                page.line(format_args!("{} {outcome}.", self.key));
            })?;
        context.output.suggest(&[("To go on", "run".into())]);
        Ok(())
    }
}
