//! The command: arguments, prompts, progress and messages.
//!
//! It is a library only so that the Python module can hold it. Programs use `renderonce-engine`.

mod args;
mod commands;
mod guard;
mod help;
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

use std::ffi::OsString;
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

/// Runs the command, and gives its exit code. The first of `args` is the program's name. It takes
/// over the process's signals, and may end the process.
pub fn main(args: &[OsString]) -> u8 {
    let matches = help::parser().try_get_matches_from(args);
    let Cli { common, command } = match matches.and_then(|it| Cli::from_arg_matches(&it)) {
        Ok(cli) => cli,
        Err(usage) => return output::report_usage(&usage, args),
    };
    if common.verbose {
        verbose::enable();
    }
    if common.quiet {
        terminal::be_quiet();
    }
    let output = Arc::new(Output::new(&common));
    let outcome = Interrupt::watch(output.clone()).and_then(|interrupt| {
        // clap sees no conflict between global flags on either side of the command's name.
        common.setup().check()?;
        command.run(&Context {
            common,
            output: output.clone(),
            interrupt,
        })
    });
    match outcome {
        Ok(()) => 0,
        Err(error) => output.report(&error),
    }
}
