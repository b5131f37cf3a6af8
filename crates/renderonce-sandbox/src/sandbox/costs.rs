//! Prices, and what replies tell of them.

use serde_json::{Value, json};

use super::Sandbox;
use super::uploads::NOT_UPLOADED;
use crate::books::Work;
use crate::event::{Counter, Kind};
use crate::models::{Model, Unit, priced_seconds};
use crate::money::{MICROS_PER_CENT, usd};
use crate::schema;
use crate::switches::Costs;
use crate::wire::Failure;
use crate::words::CostMembers;

/// Like many of Sume's models, this one has no `routes` in the catalog: its `kind` must do.
const MODEL_WITHOUT_ROUTES: &str = "sume/auto";

#[derive(Clone, Copy)]
pub(super) struct Price {
    pub(super) charged_micros: u64,
    /// What replies say is reserved, where that is not the charge.
    pub(super) reserved_micros: Option<u64>,
}

/// What replies say of one render's money, which a switch may keep from being the truth.
struct Statement {
    status: &'static str,
    reserved_micros: u64,
    captured_micros: u64,
    refunded_micros: u64,
}

impl Sandbox {
    pub(super) fn model_view(&self, model: &Model) -> Value {
        let from = self.listed(model.unit_micros());
        let unit = match model.unit {
            Unit::Image => "image",
            Unit::Second | Unit::SourceSecond => "second",
            Unit::Job => "job",
        };
        let kind = match model.route.kind {
            Kind::VideoJob => "video",
            Kind::AudioJob => "audio",
            _ => "image",
        };
        let mut view = json!({
            "id": model.id,
            "name": model.id,
            "kind": kind,
            "capabilities": {},
            "pricing": { "currency": "USD", "unit": unit, "from_usd": usd(from), "from_usd_micros": from },
        });
        if model.id != MODEL_WITHOUT_ROUTES {
            view["capabilities"]["routes"] = json!([format!("POST {}", model.route.path)]);
        }
        view
    }

    pub(super) fn estimate(&mut self, body: &[u8]) -> Result<Value, Failure> {
        self.count(Counter::Estimate);
        if let Some(wait_seconds) = self.switches.estimate_retry_after_seconds {
            return Err(self.rate_limited(wait_seconds));
        }
        let body = schema::parse(body)?;
        let model = Model::find(body["model"].as_str().unwrap_or_default())?;
        let input = &body["input"];
        if self.switches.strict_estimates {
            model.route.body.check_urls(input)?;
        }
        let source = input["video_url"].as_str().unwrap_or_default();
        if model.unit == Unit::SourceSecond && source.starts_with(NOT_UPLOADED) {
            let inside = [json!("input"), json!("video_url")];
            let error = schema::body_error(&inside, "must be a video whose length can be read");
            return Err(Failure::unreadable_media(vec![error]));
        }
        let micros = self.listed(model.price_micros(input));
        let is_timed = matches!(model.unit, Unit::Second | Unit::SourceSecond);
        Ok(json!({
            "model": model.id,
            "currency": "USD",
            "usd": usd(micros),
            "usd_micros": micros,
            "billing": { "duration_seconds": is_timed.then(|| priced_seconds(input)) },
        }))
    }

    /// A model's price as the catalog and the estimate give it.
    fn listed(&self, micros: u64) -> u64 {
        if self.switches.sub_cent_prices {
            micros / 10
        } else {
            micros
        }
    }

    pub(super) fn run_price(&self) -> Price {
        self.price(self.amounts.price_micros, 1)
    }

    pub(super) fn job_price(&self, model: &Model, body: &Value) -> Price {
        let step_micros = if self.switches.exact_charges {
            1
        } else {
            MICROS_PER_CENT
        };
        self.price(self.listed(model.price_micros(body)), step_micros)
    }

    /// The price of work that was quoted at `quoted_micros`, rounded up to a step.
    fn price(&self, quoted_micros: u64, step_micros: u64) -> Price {
        let charged = (quoted_micros as f64 * self.switches.charge_factor).round() as u64;
        let reserved = quoted_micros.next_multiple_of(step_micros);
        Price {
            charged_micros: charged.next_multiple_of(step_micros),
            reserved_micros: self.switches.reserve_estimate.then_some(reserved),
        }
    }

    fn statement(&self, work: &Work) -> Option<Statement> {
        let (charged, is_settled) = (work.item.usd_micros, work.settled_ms.is_some());
        let reserved = work.item.reserved_micros.unwrap_or(charged);
        let (reserved_micros, charged, looks_final) = match self.switches.costs {
            Costs::Missing => return None,
            Costs::Zero if !is_settled => (0, 0, work.status.is_terminal()),
            Costs::Right | Costs::Zero => (reserved, charged, is_settled),
        };
        let (status, captured_micros, refunded_micros) = match looks_final {
            false => ("reserved", 0, 0),
            true if work.status.is_refunded() => ("refunded", 0, reserved_micros),
            true => ("captured", charged, 0),
        };
        Some(Statement {
            status,
            reserved_micros,
            captured_micros,
            refunded_micros,
        })
    }

    /// The `usage.usd` of a submit's answer.
    pub(super) fn reserved_usd(&self, job: &Work) -> Option<String> {
        let reserved_micros = self.statement(job)?.reserved_micros;
        Some(usd(reserved_micros.next_multiple_of(MICROS_PER_CENT)))
    }

    pub(super) fn usage_summary(&self, job: &Work) -> Option<Value> {
        let statement = self.statement(job)?;
        let cents = |micros: u64| micros.div_ceil(MICROS_PER_CENT);
        Some(json!({
            "status": statement.status,
            "final": statement.status != "reserved",
            "reserved_usd_cents": cents(statement.reserved_micros),
            "captured_usd_cents": cents(statement.captured_micros),
            "refunded_usd_cents": cents(statement.refunded_micros),
        }))
    }

    pub(super) fn usage(&self, work: &Work, members: CostMembers) -> Option<Value> {
        let statement = self.statement(work)?;
        let billable_micros = match statement.status {
            "captured" => statement.captured_micros,
            _ if work.status.is_refunded() && !self.switches.billable_refunds => 0,
            _ => statement.reserved_micros,
        };
        Some(json!({
            "status": statement.status,
            members.billable: billable_micros,
            members.captured: statement.captured_micros,
        }))
    }

    /// No recorded reply has a job's `usage` in micro-dollars, though Sume's clients read it. So
    /// it is there only under the switches that show in it.
    pub(super) fn add_job_usage(&self, data: &mut Value, job: &Work) {
        if (self.switches.billable_refunds || self.switches.exact_charges)
            && let Some(usage) = self.usage(job, CostMembers::USUAL)
        {
            data["usage"] = usage;
        }
    }
}
