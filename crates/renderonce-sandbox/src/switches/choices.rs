//! The switches that choose among several behaviours.

use serde::{Deserialize, Serialize};

/// How replies tell a render's cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Costs {
    /// As it is, with whether it is final
    #[default]
    Right,
    /// Not at all
    Missing,
    /// As 0 until it settles, with no sign that this is not final
    Zero,
}

/// How replies tell a file's size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sizes {
    /// As it is
    #[default]
    Right,
    /// As null
    Missing,
    /// As one byte too many
    Wrong,
}

/// How replies tell a file's checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Checksums {
    /// As 64 hex digits
    #[default]
    Right,
    /// As null
    Missing,
    /// As the digits of another file
    Wrong,
    /// As empty text
    Blank,
    /// As the right digits after `sha256:`
    Prefixed,
}

/// What the download of a render's file gives.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Downloads {
    /// The file
    #[default]
    File,
    /// 200 with an empty body
    Empty,
    /// 200 with a proxy's HTML page
    Html,
    /// 403
    Forbidden,
}

/// What a Format's replies, and their schemas, call by other names than the assumed ones.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum FormatReplies {
    /// Nothing
    #[default]
    Assumed,
    /// The members `items`, `run_id` and `artifacts`
    Members,
    /// Every status
    Words,
    /// The members of `usage` that hold the cost
    Cost,
}
