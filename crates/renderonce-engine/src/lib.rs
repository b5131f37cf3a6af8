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
//! prints or prompts: a run reports to an [`Observer`]. Only [`SetupOptions`] reads the environment.

mod backup;
mod cancel;
mod decide;
mod doctor;
mod engine;
mod export;
mod hints;
mod plan;
mod publish;
mod recover;
mod rename;
mod render;
mod resolve;
mod review;
mod run;
mod setup;
mod spend;
mod status;

pub use renderonce_base::system::{Waits, runtime};
pub use renderonce_base::{Action, Error, ErrorKind, escape, steers, write_inert_json};
pub use renderonce_campaign::{Campaign, InitOptions, Initialized};
pub use renderonce_catalog::{Datum, MemoryRows};
pub use renderonce_delivery::report::*;
pub use renderonce_ledger::Backup;
pub use renderonce_ledger::model::TakeVerdict;
pub use renderonce_review::served::Review;
pub use renderonce_review::server::{Gate, serve as serve_review};
pub use renderonce_run::decide::Rows;
pub use renderonce_run::plan::Selection;
pub use renderonce_run::report::*;
pub use renderonce_run::runner::{Event, Observer, Progress, RunOptions};
pub use renderonce_sume::{ApiKey, Client, Origin, Usd};

pub use self::doctor::{Check, Diagnosis, Verdict};
pub use self::engine::{Engine, LedgerAt};
pub use self::hints::{Hints, shell_path, shell_word};
pub use self::publish::PublishOptions;
pub use self::render::{OpenLedger, Product, RenderOptions, Rendered};
pub use self::resolve::Resolution;
pub use self::setup::{Need, Setup, SetupOptions};
pub use self::spend::Period;
