//! The settings that tell a shop's everyday churn from a change worth paying for: `[photos]`, and
//! `replacements` under `[budget]`.

use std::time::Duration;

use renderonce_base::Result;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::document::Places;

/// A nightly run then asks every night, however its start drifts.
const RECHECK: Duration = Duration::from_secs(12 * 3600);

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct PhotosTable {
    /// With read = false no photo is read, and each is known by its URL alone. Left out, it is true.
    read: Option<bool>,
    /// How long an answer about a photo is trusted: "0s" asks on every run, and "never" only when the URL changes. Left out, it is "12h".
    recheck: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub struct PhotoSettings {
    pub read: bool,
    /// `None` for never.
    pub recheck: Option<Duration>,
}

impl PhotoSettings {
    pub(super) fn new(table: PhotosTable, places: &Places) -> Result<Self> {
        let recheck = match table.recheck.map(|it| it.to_lowercase()).as_deref() {
            None => Some(RECHECK),
            Some("never") => None,
            Some(text) => Some(humantime::parse_duration(text).map_err(|_| {
                let cause = format!("`{text:.40}` is not a length of time");
                let error = places.error("photos.recheck", cause);
                error.with_hint(
                    "write a number and its unit, like \"0s\", \"12h\" or \"7d\", or \"never\"",
                )
            })?),
        };
        let read = table.read.unwrap_or(true);
        Ok(Self { read, recheck })
    }
}

/// How many good renders a run may replace with nobody looking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Replacements {
    /// 20, or a fifth of the rendered rows if that is more, but at most 500.
    Usual,
    Count(usize),
    /// Of the rendered rows.
    Percent(f64),
}

impl Replacements {
    pub(super) fn new(setting: Option<&Value>, places: &Places) -> Result<Self> {
        let Some(setting) = setting else {
            return Ok(Self::Usual);
        };
        let text = (setting.as_str()).map_or_else(|| setting.to_string(), str::to_owned);
        let bound = match text.trim().strip_suffix('%') {
            Some(number) => {
                let percent = number.trim().parse().ok();
                (percent.filter(|it| (0.0..=100.0).contains(it))).map(Self::Percent)
            }
            None => text.trim().parse().ok().map(Self::Count),
        };
        bound.ok_or_else(|| {
            let cause = format!("`{text:.40}` is neither a count nor a share");
            let error = places.error("budget.replacements", cause);
            error.with_hint("write it like replacements = 2000 or replacements = \"50%\"")
        })
    }

    /// The most, in a campaign with so many rendered rows.
    pub fn most(self, rendered: usize) -> usize {
        match self {
            Self::Usual => (rendered / 5).clamp(20, 500),
            Self::Count(count) => count,
            Self::Percent(percent) => (rendered as f64 * percent / 100.0) as usize,
        }
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_usual_bound_is_a_fifth_between_20_and_500() {
        let bounds = [0, 104, 105, 2_000, 1_000_000].map(|it| super::Replacements::Usual.most(it));
        assert_eq!(bounds, [20, 20, 21, 400, 500]);
    }
}
