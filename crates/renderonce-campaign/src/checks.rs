//! The `[checks]` table: which faults are looked for in a render, and what follows from one.

use renderonce_base::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::Places;

/// A fault that a check has found in a take.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Flag {
    Broken,
    Blank,
    Ratio,
    Duplicate,
    Size,
    Background,
}

impl Flag {
    /// Its name in settings and exports.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Blank => "blank",
            Self::Ratio => "ratio",
            Self::Duplicate => "duplicate",
            Self::Size => "size",
            Self::Background => "background",
        }
    }
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ChecksTable {
    /// The least width and height of a picture in pixels, as in min_size = "1000x1000".
    min_size: Option<String>,
    /// The colour that a picture's border must have, as in background = "#ffffff".
    background: Option<String>,
    /// The checks to leave out, as in skip = ["ratio"].
    #[serde(default)]
    skip: Vec<Flag>,
    /// A flagged take is rejected, at most so often for one item, and the next run pays for another. Left out, it is 0.
    #[serde(default)]
    #[schemars(range(min = 0, max = 10))]
    retakes: u32,
}

#[derive(Clone, Debug)]
pub struct Checks {
    pub min_size: Option<(u32, u32)>,
    pub background: Option<[u8; 3]>,
    skip: Vec<Flag>,
    pub retakes: u32,
}

impl Checks {
    pub(super) fn new(table: ChecksTable, places: &Places) -> Result<Self> {
        let size = |text: String| size(&text, "checks.min_size", places);
        let colour = |text: String| colour(&text, "checks.background", places);
        Ok(Self {
            min_size: table.min_size.map(size).transpose()?,
            background: table.background.map(colour).transpose()?,
            skip: table.skip,
            retakes: table.retakes,
        })
    }

    /// Whether that check is made. A flag that was stored counts only while it is.
    pub fn is_on(&self, flag: Flag) -> bool {
        !self.skip.contains(&flag)
            && match flag {
                Flag::Size => self.min_size.is_some(),
                Flag::Background => self.background.is_some(),
                _ => true,
            }
    }
}
