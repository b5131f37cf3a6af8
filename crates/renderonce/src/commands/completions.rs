use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use crate::commands::Cli;
use crate::{Context, Result};

/// Print a shell's completions
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  source <(renderonce completions bash)")]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        // clap_complete panics where it cannot write, as to a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "renderonce", &mut script);
        let script = String::from_utf8_lossy(&script);
        context
            .output
            .answer(&json!({"script": script}), |page| page.own_text(&script))
    }
}
