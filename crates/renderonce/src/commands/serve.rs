use std::env;
use std::net::SocketAddr;
use std::sync::Arc;

use renderonce_engine::{Error, ErrorKind};
use serde_json::json;

use crate::listening::Log;
use crate::serve::{Server, TOKEN_CHARS_MIN};
use crate::setup::{self, Need, server_error};
use crate::terminal::{self, Tone};
use crate::{Context, Result, meter};

/// Render single products over HTTP, for webhooks and backends
///
/// POST a product's columns as JSON to /v1/renders. Repeating a request is always safe, and what
/// it renders is done for `run` too. It needs a [budget], and in RENDERONCE_TOKEN a secret of at
/// least 32 characters, which callers send as a bearer token. Its URL is the first line of
/// standard output.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  RENDERONCE_TOKEN=$(openssl rand -hex 32) renderonce serve --sandbox
  renderonce serve --listen 0.0.0.0:4300")]
pub(crate) struct Args {
    /// The address to serve on; port 0 takes any free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:4300", value_parser = super::listen_address)]
    listen: SocketAddr,
}

impl Args {
    pub(super) fn run(self, context: &Context) -> Result {
        let token = token()?;
        let setup = setup::engine(&context.common, Need::Account)?;
        if !setup.engine.has_budget() && !context.common.sandbox {
            let message = "the campaign has no budget, so callers could spend without limit";
            return Err(
                Error::new(ErrorKind::Input, "no_budget", message).with_hint(
                    "add [budget] to the campaign file, with usd = \"100\" or another amount",
                ),
            );
        }
        let (address, listener) = setup::listen("serve", self.listen)?;
        let (log, stop) = (Log::start(), context.interrupt.stop());
        let engine = Arc::new(setup.engine);
        let start = || Server::new(engine, &token, stop, log.clone());
        let server = meter::during("Reading the ledger", start)?;

        context.interrupt.defer();
        let url = format!("http://{address}");
        let output = &context.output;
        output.answer(&json!({"url": url}), |page| page.verbatim(&url))?;
        terminal::tell(|page| {
            if !address.ip().is_loopback() {
                let warning = "this address is not loopback, and the token crosses the network as \
                    plain HTTP. Put a proxy with TLS in front.";
                page.labelled(Tone::Caution, "warning: ", warning);
            }
            page.line(format_args!(
                "POST a product to {url}/v1/renders. Ctrl-C stops."
            ));
        });
        let served = server.serve(listener);
        if let Some(sandbox) = setup.sandbox {
            log.line(&format!("The sandbox's bill, in all: {}", sandbox.bill()));
        }
        log.flush();
        served.map_err(|cause| server_error("serve", &cause))
    }
}

/// A file that holds a secret usually ends in a line feed, which no header can.
fn token() -> Result<String> {
    let token = env::var("RENDERONCE_TOKEN").unwrap_or_default();
    let token = token.trim();
    let fault = match token.len() {
        0 => "is not set".to_owned(),
        _ if !token.bytes().all(|it| matches!(it, b' '..=b'~')) => {
            "holds a character that a header cannot".to_owned()
        }
        1..TOKEN_CHARS_MIN => format!("has fewer than {TOKEN_CHARS_MIN} characters"),
        _ => return Ok(token.to_owned()),
    };
    let message = format!("RENDERONCE_TOKEN {fault}");
    Err(Error::new(ErrorKind::Input, "no_token", message)
        .with_hint("set it to a secret that callers will send, as from `openssl rand -hex 32`"))
}
