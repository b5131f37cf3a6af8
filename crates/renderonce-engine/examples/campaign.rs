//! Runs a campaign on the sandbox, if its plan has at most 500 renders.
//!
//! ```sh
//! cargo run -p renderonce-engine --example campaign -- examples/black-friday
//! ```

use renderonce_engine::{ApiKey, Campaign, Client, Engine, Observer, Plan, RunOptions};
use renderonce_sandbox::{Server, Switches};

struct Frugal;

impl Observer for Frugal {
    fn confirm(&mut self, plan: &Plan) -> bool {
        plan.renders + plan.replays <= 500
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let campaign = Campaign::load(std::env::args().nth(1).ok_or("name a campaign")?)?;
    let state = campaign.folder().join(".renderonce/sandbox/service");
    let sandbox = Server::start("127.0.0.1:0".parse()?, Some(&state), Switches::default())?;
    // For Sume itself: `Origin::SUME`, your API key, and no `in_sandbox`.
    let client = Client::new(sandbox.url().parse()?, Some(ApiKey::new("sandbox")?))?;
    let engine = Engine::new(campaign)
        .with_client(client)
        .in_sandbox(Some(&sandbox.media_url()));

    let summary = engine.run(&RunOptions::default(), &mut Frugal)?;
    let rows = summary.status.rows;
    println!("{} of {} rows are done", rows.done, rows.total);
    summary.error.map_or(Ok(()), |error| Err(error.into()))
}
