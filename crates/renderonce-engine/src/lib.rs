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
mod engine;
mod error;

mod ledger;
mod model;
mod plan;
mod project;
mod recovery;
mod report;
mod results;
mod run;
mod service;
mod session;
#[cfg(test)]
mod simulation;
mod standing;
mod system;

pub use campaign::{Campaign, InitOptions, Initialized};
pub use engine::doctor::{Check, Diagnosis, Verdict};
pub use engine::publish::PublishOptions;
pub use engine::resolve::Resolution;
pub use engine::{Engine, LedgerAt};
pub use error::{Action, Error, ErrorKind};
pub use ledger::Backup;
pub use plan::Selection;
pub use renderonce_sume::{ApiKey, Client, Origin, Usd};
pub use report::{
    Budget, Canceled, ChangedMember, ChangedRow, Doubt, FailedRow, FileToPublish, InvalidRow,
    LeftOut, Marked, Plan, Planned, Publication, Recovered, RowCounts, RowHistory, RowStatus, Shop,
    ShopFile, Spend, SpendGroup, Status, SubmissionCounts, Summary, TakeHistory, TakeVerdict,
    WaitingRow,
};
#[doc(hidden)]
pub use report::{steers, write_inert_json};
#[doc(hidden)]
pub use results::review::served::Review;
pub use run::{Event, Observer, Progress, RunOptions};
pub use standing::marks::Rows;
pub use system::Waits;
