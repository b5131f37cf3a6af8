//! What a command does while it has a campaign's ledger and its service: looking, planning,
//! carrying out, recovering and resolving.

pub mod caps;
pub mod carry_out;
mod look;
pub mod prepare;
pub mod recover;
pub mod resolve;

use renderonce_base::Result;
use renderonce_campaign::Campaign;
use renderonce_ledger::Ledger;

use crate::service::{Api, Sender};
use crate::standing::History;

/// A campaign with its ledger, which is locked, and its service. A simulation supplies its own.
pub struct Session<'a> {
    pub campaign: &'a Campaign,
    pub ledger: &'a mut Ledger,
    pub api: Api<'a>,
    pub sender: &'a Sender,
}

impl Session<'_> {
    pub fn history(&mut self) -> Result<History> {
        History::read(self.ledger, &self.campaign.scope())
    }
}
