use std::net::SocketAddr;
use std::path::PathBuf;

use renderonce_sandbox::Switches;
use serde_json::json;

use crate::{Context, Result, setup, terminal, views};

/// Serve the stand-in for Sume by itself
///
/// It takes any API key. Its URL is the first line of standard output, and it prints its bill
/// when it is stopped.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce sandbox --listen 127.0.0.1:4100 --latency-ms 2000 --fail-rate 0.1
  SUME_API_KEY=any renderonce run -c trial --base-url http://127.0.0.1:4100")]
pub(crate) struct Args {
    /// The address to serve on; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4100", value_parser = super::listen_address)]
    listen: SocketAddr,
    /// A folder in which to keep its state between starts
    #[arg(long, value_name = "DIR")]
    state: Option<PathBuf>,
    #[command(flatten)]
    switches: Box<Switches>,
}

impl Args {
    pub(super) fn run(
        self,
        Context {
            common,
            output,
            interrupt,
        }: &Context,
    ) -> Result {
        let server = setup::serve_sandbox(self.listen, self.state.as_deref(), *self.switches)?;
        interrupt.defer();
        output.answer(&json!({"url": server.url()}), |page| {
            page.verbatim(server.url())
        })?;
        terminal::mention(|page| {
            page.line("The sandbox is serving. Ctrl-C stops it, and shows its bill.")
        });
        interrupt.wait(|| false);
        let bill = server.bill();
        if common.json {
            // The one document had to come first.
            terminal::tell(|page| views::bill(page, &bill));
        }
        output.answer(&bill, |page| views::bill(page, &bill))
    }
}
