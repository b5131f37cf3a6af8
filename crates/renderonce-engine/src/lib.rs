//! Plans and runs a campaign on Sume, and pays for each render once.
//!
//! ```no_run
//! use renderonce_engine::{Campaign, Engine, Selection};
//!
//! let engine = Engine::new(Campaign::load("renderonce.toml")?);
//! let plan = engine.plan(&Selection::default())?;
//! println!("{} of {} rows are owed", plan.renders, plan.rows.total);
//! # Ok::<(), renderonce_engine::Error>(())
//! ```
//!
//! Every call blocks, so from async code use a blocking task. The engine never
//! prints, prompts or reads the environment: a run reports to an [`Observer`].

mod campaign;
mod cancel;
mod doctor;
mod doubt;
mod engine;
mod error;
mod export;
mod history;
mod ledger;
mod marks;
mod plan;
mod report;
mod resolve;
mod results;
mod run;
mod service;
#[cfg(test)]
mod simulation;
mod standing;
mod status;

pub use campaign::{Campaign, InitOptions, Initialized};
pub use doctor::{Check, Diagnosis, Verdict};
pub use engine::Engine;
pub use error::{Error, ErrorKind};
pub use ledger::Backup;
pub use marks::Rows;
pub use plan::Selection;
pub use renderonce_sume::{ApiKey, Client, Origin, Usd};
pub use report::{
    Canceled, ChangedMember, ChangedRow, Doubt, FailedRow, InvalidRow, Marked, Plan, Planned,
    RowCounts, RowHistory, RowStatus, Status, SubmissionCounts, Summary, TakeHistory,
};
pub use resolve::Resolution;
pub use run::{Event, Observer, Progress, RunOptions};
