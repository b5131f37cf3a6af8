use std::net::SocketAddr;
use std::thread;

use serde_json::json;

use crate::args::usage;
use crate::guard;
use crate::listening::Log;
use crate::setup::{self, server_error};
use crate::terminal::{self, Tone};
use crate::{Context, Result};

/// Serve a proxy that refuses submits without a valid key
///
/// The service takes a blank key as no key, and charges each retry. Point other programs at the
/// guard, and such a submit gets 400 instead, as does one whose key is a placeholder such as
/// `undefined`. It holds no API key, and passes the caller's on. Its
/// URL is the first line of standard output.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  renderonce guard --listen 127.0.0.1:4200
  renderonce guard --derive avatars")]
pub(crate) struct Args {
    /// The address to serve on; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4200", value_parser = super::listen_address)]
    listen: SocketAddr,
    /// Replace each submit's key by a job key made from its body
    #[arg(long, value_name = "NAMESPACE")]
    derive: Option<String>,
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
        // Whoever reads the URL takes it that the guard is up.
        if self
            .derive
            .as_ref()
            .is_some_and(|namespace| namespace.trim().is_empty())
        {
            return Err(usage("the namespace of `--derive` is blank")
                .with_hint("name the work, as in `--derive avatars`"));
        }
        let (origin, sandbox) = common.setup().service()?;
        let (address, listener) = setup::listen("guard", self.listen)?;

        interrupt.defer();
        let url = format!("http://{address}");
        output.answer(&json!({"url": url}), |page| page.verbatim(&url))?;
        terminal::tell(|page| {
            if !address.ip().is_loopback() {
                let warning = "this address is not loopback, so API keys will cross the network as plain HTTP.";
                page.labelled(Tone::Caution, "warning: ", warning);
            }
            page.line(format_args!("Guarding {origin}. Ctrl-C stops."));
        });
        let log = Log::start();
        let server_log = log.clone();
        let server = thread::spawn(move || {
            guard::serve(listener, &origin, self.derive, move |line| {
                server_log.line(line)
            })
        });
        interrupt.wait(|| server.is_finished());
        if server.is_finished() {
            let outcome = server
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            outcome.map_err(|cause| server_error("guard", &cause))?;
        }
        if let Some(sandbox) = sandbox {
            log.line(&format!("The sandbox's bill, in all: {}", sandbox.bill()));
        }
        log.flush();
        Ok(())
    }
}
