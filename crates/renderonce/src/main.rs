//! The command: arguments, prompts, progress and messages.

mod args;
mod commands;
mod credentials;
mod guard;
mod help;
mod hints;
mod interrupt;
mod listening;
mod meter;
mod output;
#[cfg(test)]
mod reference;

mod serve;
mod setup;
mod terminal;
mod verbose;
mod views;

use std::process::ExitCode;
use std::sync::Arc;

use clap::FromArgMatches;
use renderonce_engine::Error;

use crate::args::Common;
use crate::commands::Cli;
use crate::interrupt::Interrupt;
use crate::output::Output;

type Result<T = ()> = std::result::Result<T, Error>;

/// What every command is given.
struct Context {
    common: Common,
    output: Arc<Output>,
    interrupt: Interrupt,
}

fn main() -> ExitCode {
    let matches = help::parser().try_get_matches();
    let Cli { common, command } = match matches.and_then(|it| Cli::from_arg_matches(&it)) {
        Ok(cli) => cli,
        Err(usage) => return output::report_usage(&usage).into(),
    };
    if common.verbose {
        verbose::enable();
    }
    if common.quiet {
        terminal::be_quiet();
    }
    let output = Arc::new(Output::new(&common));
    let outcome = Interrupt::watch(output.clone()).and_then(|interrupt| {
        common.check()?;
        command.run(&Context {
            common,
            output: output.clone(),
            interrupt,
        })
    });
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => output.report(&error).into(),
    }
}
