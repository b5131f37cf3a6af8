//! The `[checks]` table: which faults are looked for in a render, and what follows from one.

use renderonce_base::Result;
use renderonce_media::Flag;
use schemars::JsonSchema;
use serde::Deserialize;

use super::document::Places;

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

    /// The checks that are not made. A flag that was stored counts only while its check is.
    pub fn off(&self) -> Vec<Flag> {
        let unset = [
            self.min_size.is_none().then_some(Flag::Size),
            self.background.is_none().then_some(Flag::Background),
        ];
        self.skip
            .iter()
            .copied()
            .chain(unset.into_iter().flatten())
            .collect()
    }
}

/// A width and a height in pixels, from a setting such as `"1000x1000"`.
pub(super) fn size(text: &str, setting: &str, places: &Places) -> Result<(u32, u32)> {
    let side = |text: &str| text.trim().parse().ok().filter(|&side| side > 0);
    let sides = text.split_once(['x', 'X', '×']);
    let size = sides.and_then(|(width, height)| side(width).zip(side(height)));
    size.ok_or_else(|| {
        let error = places.error(setting, format!("`{text:.40}` is not a size"));
        error.with_hint("write the width and the height in pixels, like \"1000x1000\"")
    })
}

/// Red, green and blue, from a setting such as `"#ffffff"` or `"#fff"`.
pub(super) fn colour(text: &str, setting: &str, places: &Places) -> Result<[u8; 3]> {
    let digits = text.trim().trim_start_matches('#').chars();
    let digits: Option<Vec<u8>> = digits.map(|it| Some(it.to_digit(16)? as u8)).collect();
    match digits.as_deref() {
        Some(short @ [_, _, _]) => Ok(std::array::from_fn(|at| short[at] * 17)),
        Some(long @ [_, _, _, _, _, _]) => Ok(std::array::from_fn(|at| {
            long[2 * at] * 16 + long[2 * at + 1]
        })),
        _ => {
            let error = places.error(setting, format!("`{text:.40}` is not a colour"));
            Err(error.with_hint("write it in hex digits, like \"#ffffff\""))
        }
    }
}
