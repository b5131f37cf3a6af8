//! What a command does while it has a campaign's ledger and its service: looking, planning,
//! carrying out, recovering and resolving.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is promised to stay.

#![allow(missing_docs)]

mod bodies;
pub mod caps;
pub mod carry_out;
pub mod idle;
mod look;
pub mod prepare;
pub mod recover;
pub mod recovery;
pub mod resolve;
pub mod single;

use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_ledger::Ledger;
use renderonce_ledger::receipts::{Adopted, Receipt};

use renderonce_run::project::history_of;
use renderonce_run::service::{Api, Sender};
use renderonce_run::standing::History;
use renderonce_run::standing::doubt::Replay;

/// A campaign with its ledger and its service. A simulation supplies its own.
pub struct Session<'a> {
    pub campaign: &'a Campaign,
    pub ledger: &'a mut Ledger,
    pub api: Api<'a>,
    pub sender: &'a Sender,
}

impl<'a> Session<'a> {
    pub fn history(&mut self) -> Result<History> {
        history_of(self.campaign, self.ledger)
    }

    fn adopt(&mut self, receipts: Vec<Receipt>) -> Result<Adopted> {
        self.ledger
            .adopt(&self.campaign.name, &self.sender.origin, receipts)
    }

    fn replay(&self) -> Replay<'a> {
        Replay {
            calendar_ms: self.api.service.calendar_ms(),
            window: self.campaign.replay_window,
            sender: Some(self.sender),
        }
    }
}
