//! The commands, one file each.

mod cancel;
mod completions;
mod doctor;
mod export;
mod guard;
mod init;
mod key;
mod ledger;
mod mark;
mod plan;
mod publish;
mod resolve;
mod review;
mod run;
mod sandbox;
mod schema;
mod serve;
mod spend;
mod status;
mod verdict;

use clap::{Parser, Subcommand};

use crate::args::Common;
use crate::{Context, Result};

/// Renders a product catalog on Sume, and pays for each render once.
#[derive(Parser)]
#[command(
    name = "renderonce",
    bin_name = "renderonce",
    version,
    max_term_width = 100
)]
#[command(after_help = "\
Example:
  renderonce init products.csv
  renderonce run --sandbox
  renderonce review --sandbox
  SUME_API_KEY=... renderonce run --limit 3")]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    #[command(flatten)]
    pub(crate) common: Common,
}

// In the order of `--help`, where `help::HEADINGS` cuts them into groups.
#[derive(Subcommand)]
pub(crate) enum Command {
    Init(init::Args),
    Plan(plan::Args),
    Run(run::Args),
    Review(review::Args),
    Publish(publish::Args),
    Export(export::Args),

    Status(status::Args),
    Spend(spend::Args),

    Approve(verdict::Approve),
    Reject(verdict::Reject),
    Redo(mark::Redo),
    Retry(mark::Retry),
    Keep(mark::Keep),

    Doctor(doctor::Args),
    Cancel(cancel::Args),
    Resolve(resolve::Args),
    #[command(subcommand)]
    Ledger(ledger::Command),

    #[command(subcommand)]
    Key(key::Command),
    Serve(serve::Args),
    Guard(guard::Args),
    Sandbox(sandbox::Args),

    Completions(completions::Args),
    Schema(schema::Args),
}

impl Command {
    pub(crate) fn run(self, context: &Context) -> Result {
        match self {
            Self::Init(args) => args.run(context),
            Self::Plan(args) => args.run(context),
            Self::Run(args) => args.run(context),
            Self::Status(args) => args.run(context),
            Self::Publish(args) => args.run(context),
            Self::Export(args) => args.run(context),
            Self::Spend(args) => args.run(context),
            Self::Review(args) => args.run(context),
            Self::Approve(args) => args.run(context),
            Self::Reject(args) => args.run(context),
            Self::Retry(args) => args.run(context),
            Self::Redo(args) => args.run(context),
            Self::Keep(args) => args.run(context),
            Self::Cancel(args) => args.run(context),
            Self::Resolve(args) => args.run(context),
            Self::Doctor(args) => args.run(context),
            Self::Key(command) => command.run(context),
            Self::Serve(args) => args.run(context),
            Self::Guard(args) => args.run(context),
            Self::Sandbox(args) => args.run(context),
            Self::Ledger(command) => command.run(context),
            Self::Completions(args) => args.run(context),
            Self::Schema(args) => args.run(context),
        }
    }
}

/// The value of `--listen`. A port by itself is on loopback.
fn listen_address(text: &str) -> std::result::Result<std::net::SocketAddr, &'static str> {
    let port = text
        .strip_prefix("localhost:")
        .or(text.strip_prefix(':'))
        .unwrap_or(text);
    port.parse()
        .map(|port: u16| (std::net::Ipv4Addr::LOCALHOST, port).into())
        .or_else(|_| text.parse())
        .map_err(|_| "write an IP address and a port, like 127.0.0.1:4100")
}
