use renderonce_engine::Campaign;

use crate::{Context, Result};

/// Print the JSON Schema of the campaign file
///
/// With it, an editor completes and checks the settings.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce schema > renderonce.schema.json")]
pub(crate) struct Args {}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let schema = Campaign::schema();
        context
            .output
            .answer(&schema, |page| page.own_text(&format!("{schema:#}\n")))
    }
}
