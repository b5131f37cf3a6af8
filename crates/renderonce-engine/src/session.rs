//! What a command does while it has a campaign's ledger and its service: looking, planning,
//! carrying out, recovering and resolving.

pub(crate) mod caps;
pub(crate) mod carry_out;
mod look;
pub(crate) mod prepare;
pub(crate) mod recover;
pub(crate) mod resolve;

use crate::campaign::Campaign;
use crate::error::Result;
use crate::ledger::Ledger;
use crate::service::{Asker, Sender};
use crate::standing::History;

/// A campaign with its ledger, which is locked, and its service. A simulation supplies its own.
pub(crate) struct Session<'a> {
    pub(crate) campaign: &'a Campaign,
    pub(crate) ledger: &'a mut Ledger,
    pub(crate) asker: Asker<'a>,
    pub(crate) sender: &'a Sender,
}

impl Session<'_> {
    pub(crate) fn history(&mut self) -> Result<History> {
        History::read(self.ledger, &self.campaign.scope())
    }
}
