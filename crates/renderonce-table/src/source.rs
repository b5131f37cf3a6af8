//! The `[catalog]` table of a campaign.

use std::fmt;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

/// Where the catalog is, and how its rows are told apart.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Source {
    /// The catalog, relative to the campaign file: CSV, TSV, xlsx, xls, ods, JSON, JSON Lines or XML, also inside gzip or zip. It may be left out where a program gives the rows.
    #[serde(default, skip_serializing_if = "is_left_out")]
    pub path: PathBuf,
    /// The https address of a feed, from which `plan` and `run` first refresh `path`.
    pub url: Option<String>,
    /// The column that identifies a row, or several: joined with "/", blank ones at the end dropped.
    #[serde(deserialize_with = "one_or_several")]
    #[schemars(schema_with = "one_or_several_schema")]
    pub id: Vec<String>,
    /// An expression. Rows for which it is false are left out before any check.
    #[serde(rename = "where")]
    pub filter: Option<String>,
    /// A column. Rows with one value here are a family, which templates see as `parent` and `children`.
    pub parent: Option<String>,
    /// With this, `parent` says what kind a row is: one with this value there, or any for "*", leads the rows below it.
    pub parent_when: Option<String>,
    /// With this, `parent` names a row's parent, by that row's value in one of these columns.
    #[serde(default, deserialize_with = "one_or_several")]
    #[schemars(schema_with = "one_or_several_schema")]
    pub parent_key: Vec<String>,
    /// Columns in which a blank takes the value above it.
    #[serde(default, deserialize_with = "one_or_several")]
    #[schemars(schema_with = "one_or_several_schema")]
    pub fill_down: Vec<String>,
    /// The sheet of a workbook. Left out, it is the first visible sheet with the id column.
    pub sheet: Option<String>,
    /// The member of a JSON object that holds the rows, as in "data.products", or the XML element that is a row.
    pub rows: Option<String>,
    /// A workbook's columns in which a link gives its address, and not the text that it shows.
    #[serde(
        default,
        deserialize_with = "some_names",
        skip_serializing_if = "Option::is_none"
    )]
    #[schemars(schema_with = "one_or_several_schema")]
    pub links: Option<Vec<String>>,
    /// The line of the header, from 1. Left out, it is the first that holds the id and the used columns.
    pub header_row: Option<u64>,
    /// The line of the first row, from 1. Left out, it is the one below the header.
    pub first_row: Option<u64>,
    /// The character between cells, or "tab". Left out, it is found among comma, semicolon, tab and bar.
    pub delimiter: Option<String>,
    /// How a quote inside a quoted cell is written: "double" or "backslash". With "none", no cell is quoted. Left out, it is "double", and a row that looks misread is invalid.
    pub quotes: Option<Quotes>,
    /// Whether a shop's escapes are undone: \n is a line break, and the apostrophe before =, +, - or @ goes. Left out, it is false.
    pub unescape: Option<bool>,
    /// The encoding of a text file that has no byte-order mark, such as "windows-1252". Left out, it is UTF-8.
    pub encoding: Option<String>,
    /// Whether text is tidied (trimmed, NFC, plain spaces, LF), so that saving the file elsewhere changes no key.
    #[serde(default = "tidy_by_default")]
    pub tidy: bool,
}

/// The `quotes` setting.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
// Comments on the variants would turn the schema's plain list of choices into a `oneOf`.
pub enum Quotes {
    Double,
    Backslash,
    None,
}

impl Source {
    /// A source with every optional setting left out.
    pub fn new(path: impl Into<PathBuf>, id: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            path: path.into(),
            id: id.into_iter().map(Into::into).collect(),
            url: None,
            rows: None,
            links: None,
            quotes: None,
            unescape: None,
            filter: None,
            parent: None,
            parent_when: None,
            parent_key: Vec::new(),
            fill_down: Vec::new(),
            sheet: None,
            header_row: None,
            first_row: None,
            delimiter: None,
            encoding: None,
            tidy: tidy_by_default(),
        }
    }
}

/// Keeps an empty path out of the schema, as if it were a default that one could write.
fn is_left_out(path: &Path) -> bool {
    path.as_os_str().is_empty()
}

fn tidy_by_default() -> bool {
    true
}

fn one_or_several<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<String>, D::Error> {
    struct Names;

    impl<'de> Visitor<'de> for Names {
        type Value = Vec<String>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a column's name, or a list of names")
        }

        fn visit_str<E>(self, name: &str) -> Result<Self::Value, E> {
            Ok(vec![name.to_owned()])
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut names: A) -> Result<Self::Value, A::Error> {
            std::iter::from_fn(|| names.next_element().transpose()).collect()
        }
    }

    deserializer.deserialize_any(Names)
}

fn some_names<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<String>>, D::Error> {
    one_or_several(deserializer).map(Some)
}

fn one_or_several_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": ["string", "array"], "items": {"type": "string"}})
}
