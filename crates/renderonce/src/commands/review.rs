use std::net::SocketAddr;
use std::path::PathBuf;
use std::thread;

use renderonce_engine::{Gate, serve_review};
use serde_json::json;

use super::mark::{Reviewer, mark};
use crate::setup::{self, server_error};
use crate::terminal::{self, Tone};
use crate::views::Then;
use crate::{Context, Result, meter};

/// Serve the page on which renders are approved and rejected
///
/// Each decision is stored at once. It works during a run, never spends, and reads no API key. Its
/// URL is the first line of standard output, and whoever has the URL can see the renders and decide.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce review
  renderonce review --import spring-decisions.jsonl")]
pub(crate) struct Args {
    /// The address to serve on; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0", value_parser = super::listen_address)]
    listen: SocketAddr,
    /// A name under which the page is reached, as through a proxy; repeat the flag for more
    #[arg(long, value_name = "NAME", value_parser = url::Host::parse)]
    allow_host: Vec<url::Host>,
    /// Serve nothing, and apply the decisions that the page saved when it was opened as a file
    #[arg(long, value_name = "FILE", conflicts_with_all = ["listen", "allow_host"])]
    import: Option<PathBuf>,
    #[command(flatten)]
    reviewer: Reviewer,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        match &self.import {
            Some(path) => mark(
                (context, &self.reviewer),
                |engine, _| engine.import_decisions(path),
                true,
                &[],
                "decided",
            ),
            None => self.serve(context),
        }
    }

    fn serve(self, context: &Context) -> Result {
        let engine = self.reviewer.engine(context)?;
        let (address, listener) = setup::listen("review", self.listen)?;
        context.output.warn_if_ledger_lost(&engine);
        let review = meter::during("Reading the catalog", || engine.review())?;
        let gate = Gate::new(address, self.allow_host).map_err(|it| server_error("review", &it))?;

        context.interrupt.defer();
        let url = gate.url();
        context
            .output
            .answer(&json!({"url": url}), |page| page.verbatim(&url))?;
        if !address.ip().is_loopback() {
            let warning = "this address is not loopback, and the page is plain HTTP. It needs a \
                           proxy with TLS in front, or others on the network can read the URL and \
                           decide in your place. `--allow-host` takes the proxy's name.";
            terminal::tell(|page| page.labelled(Tone::Caution, "warning: ", warning));
        }
        terminal::mention(|page| page.line("Open that address in a browser. Ctrl-C stops."));

        let server = thread::spawn(move || serve_review(listener, gate, review));
        context.interrupt.wait(|| server.is_finished());
        if server.is_finished() {
            let outcome = server
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map_err(|cause| server_error("review", &cause))?;
        }
        let plan = ("To see what the rejections will cost", "plan".to_owned());
        context.output.suggest(&[plan, Then::Publish.step()]);
        Ok(())
    }
}
