//! The settings of the campaign file.
//!
//! The doc comments are the descriptions of the JSON Schema, and the hints of errors.

use std::collections::BTreeMap;
use std::path::PathBuf;

use renderonce_catalog::Source;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::OnEdit;
use super::checks::ChecksTable;
use super::churn::PhotosTable;
use super::publish::ChannelTable;

/// A renderonce campaign: a name, a catalog, a target and an item template.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(title = "renderonce.toml")]
pub(super) struct File {
    /// The prefix of every key, as in name = "bf26". Under another name, every row is rendered again.
    #[schemars(regex(pattern = r"^[A-Za-z0-9._-]{1,64}$"))]
    pub(super) name: String,
    /// The catalog's file and the column that tells its rows apart, as in path = "catalog.csv" and id = "sku".
    pub(super) catalog: Source,
    /// A render for each combination of these values, as in ratio = ["1:1", "9:16"]. Templates see them as matrix.ratio.
    #[serde(default)]
    #[schemars(extend("additionalProperties" = {"type": "array", "items": {"type": ["string", "number", "boolean"]}, "description": "The values of one name, as in ratio = [\"1:1\", \"9:16\"]."}))]
    pub(super) matrix: BTreeMap<String, Vec<Value>>,
    /// Other campaigns whose renders the item uses, as in [upstream.photo] and image_url = "{{ upstream.photo | upload }}".
    #[serde(default)]
    pub(super) upstream: BTreeMap<String, Upstream>,
    /// What renders the items: format = "handle/slug", or model = "gpt-image-2".
    pub(super) target: Target,
    /// Exactly what is sent for a row, as in input.title = "{{ title }}". Every string is a template.
    #[schemars(extend("minProperties" = 1))]
    pub(super) item: Map<String, Value>,
    /// Members that replace those of [item] after a rejection with a reason, as in prompt = "{{ item.prompt }}. Put this right: {{ reasons | join('; ') }}".
    pub(super) again: Option<Map<String, Value>>,
    /// What is looked for in each picture, as in min_size = "1000x1000".
    #[serde(default)]
    pub(super) checks: ChecksTable,
    /// How the photos that items name by URL are read, as in recheck = "7d".
    #[serde(default)]
    pub(super) photos: PhotosTable,
    /// How a Format's items are cut into chunks.
    #[serde(default)]
    pub(super) chunks: Chunks,
    /// The most that the campaign may spend, over all of its runs, as in usd = "500".
    pub(super) budget: Option<BudgetTable>,
    /// Where the results go.
    #[serde(default)]
    pub(super) results: Results,
    /// Where the renders are copied for the public, as in to = "s3://shop-media/spring".
    pub(super) publish: Option<ChannelTable>,
    /// Further places to publish to, each with all of the settings of [publish], as in [channel.market] and format = "jpeg".
    #[serde(default)]
    pub(super) channel: BTreeMap<String, ChannelTable>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Target {
    /// A Format, as in format = "acme/product-promo". Chunks go to its bulk queue.
    pub(super) format: Option<String>,
    /// A model, as in model = "gpt-image-2". Each item is one job.
    pub(super) model: Option<String>,
    /// The route that jobs go to, as in route = "/v1/rmbg-1.0/remove". `model` may then be left out.
    pub(super) route: Option<String>,
    /// A model's router. Left out, it is looked up in Sume's catalog.
    pub(super) router: Option<Router>,
    /// How many items of a Format's queue render at once. Left out, it is 4.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub(super) concurrency: Option<u32>,
    /// How many of a Format's queues are kept running at once. Left out, it is 2.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub(super) open_queues: Option<usize>,
    /// A render's price in dollars, for the plan and for --max-usd, as in price_usd = "0.40".
    #[schemars(extend("type" = ["string", "number"]))]
    pub(super) price_usd: Option<Value>,
    /// How long a submission in doubt is sent again without asking. Left out, it is "24h".
    pub(super) replay_window: Option<String>,
    /// The paths of a Format's calls, where the service has others than the assumed ones. `renderonce doctor` finds them.
    pub(super) routes: Option<Routes>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Router {
    Image,
    Video,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Routes {
    /// Creates a queue. Left out, it is "/v1/formats/{format}/bulk-runs".
    pub(super) create: Option<String>,
    /// Reads a queue. Left out, it is "/v1/format-run-queues/{id}".
    pub(super) queue: Option<String>,
    /// Reads a run. Left out, it is "/v1/format-runs/{id}".
    pub(super) run: Option<String>,
    /// Cancels a run. Left out, it is "/v1/format-runs/{id}/cancel".
    pub(super) cancel: Option<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Chunks {
    /// The most items in a chunk. Left out, it is 100.
    #[schemars(range(min = 1, max = 100))]
    pub(super) size: Option<usize>,
    /// "fixed", the default, cuts after every `size` items. With "stable", an inserted row moves only the boundaries near it.
    pub(super) cut: Option<Cut>,
    /// What an edit leads to: "render-row", the default, renders that row; "render-chunk" its whole chunk; "conflict" refuses.
    pub(super) on_edit: Option<OnEdit>,
    /// An expression. Rows with one value are chunked together, as in group_by = "category".
    pub(super) group_by: Option<String>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Cut {
    Fixed,
    Stable,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Results {
    /// The folder of the results, relative to the campaign file. Left out, it is "out".
    pub(super) dir: Option<PathBuf>,
    /// The file of receipts, which can rebuild a lost ledger, as in receipts = "spring.receipts.jsonl". Commit it. Left out, it is renderonce.receipts.jsonl, beside the campaign file and named after it.
    pub(super) receipts: Option<PathBuf>,
    /// Whether the media are downloaded. Left out, it is true.
    pub(super) download: Option<bool>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct BudgetTable {
    /// The amount in dollars, as in usd = "500".
    #[schemars(extend("type" = ["string", "number"]))]
    pub(super) usd: Option<Value>,
    /// With per = "month" it is for each calendar month in UTC. Left out, it is for the campaign's whole life.
    pub(super) per: Option<Period>,
    /// With shared = "marketing", all campaigns of the ledger that name this budget count against `usd`.
    #[schemars(regex(pattern = r"^[A-Za-z0-9._-]{1,64}$"))]
    pub(super) shared: Option<String>,
    /// How many good renders an unattended run may replace, as in replacements = 2000 or "50%". Left out, it is a fifth of the rendered rows, from 20 to 500.
    #[schemars(extend("type" = ["string", "integer"]))]
    pub(super) replacements: Option<Value>,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Period {
    Month,
}

/// Each upstream has a table with a name of your choice, as in [upstream.photo] and then campaign = "../photos".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Upstream {
    /// That campaign's file or folder, relative to this file, as in campaign = "../photos".
    pub(super) campaign: PathBuf,
    /// What a row of it must be before this campaign's row is rendered: "done", the default, or "approved".
    pub(super) require: Option<Readiness>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(super) enum Readiness {
    Done,
    Approved,
}

/// Draft 7, with no `$ref`: what the editors' TOML plug-ins read best.
pub(super) fn schema() -> Value {
    SchemaSettings::draft07()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value()
}
