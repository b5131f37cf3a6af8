//! The lines of a backup. Users keep these files for good: only a new version may change them.

use std::io::{self, BufRead};

use renderonce_sume::Usd;
use serde::{Deserialize, Serialize};

use crate::import::Record;
use crate::model::{
    Alias, Change, Decision, Fact, Hex, Proof, Published, Settings, TakeVerdict, Wording,
};

/// Each version only adds lines and members, so one reader serves all.
pub(super) const VERSION: u64 = 3;

/// Bounds what is read of a file that is no backup.
const HEADER_BYTES_MAX: u64 = 64 * 1024;

/// The first line.
#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    #[serde(rename = "renderonce_backup")]
    pub(super) version: u64,
    pub(super) origin: Option<String>,
}

impl Header {
    /// `None` if `file` does not start as a backup does.
    pub(super) fn read(file: impl BufRead) -> io::Result<Option<Self>> {
        let mut line = Vec::new();
        file.take(HEADER_BYTES_MAX).read_until(b'\n', &mut line)?;
        let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
        Ok(serde_json::from_slice(line).ok())
    }
}

/// Any later line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Line {
    Upload {
        sha256: String,
        url: String,
    },
    /// Whose are the submissions and records that follow.
    Scope {
        campaign: String,
        target: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        undated_until_ms: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        budget: Option<crate::model::SharedBudget>,
    },
    Submission(Box<Record>),
    Decision(Box<Decision>),
    Wording(Wording),
    Fact(Fact),
    /// Of formats 1 and 2, as is `Verdict`.
    Keep {
        row_id: String,
        item: Hex,
        render: Hex,
    },
    Alias {
        row_id: String,
        item: Hex,
    },
    Verdict {
        item: Hex,
        take: u32,
        verdict: Option<TakeVerdict>,
        reason: Option<String>,
        at_ms: u64,
    },
    Price {
        settings: Settings,
        price_micros: u64,
        at_ms: u64,
    },
    Published {
        row_id: String,
        item: Hex,
        take: u32,
        file: u32,
        destination: String,
        name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        note: Option<String>,
    },
    /// The last line, with how many the file has.
    End {
        lines: u64,
    },
}

impl Line {
    /// The line of a change that stores a small record.
    pub(super) fn of_record(record: Change) -> Option<Self> {
        Some(match record {
            Change::Decide(it) => Self::Decision(it),
            Change::Word(it) => Self::Wording(it),
            Change::Fact(it) => Self::Fact(it),
            Change::Alias(Alias { row_id, item }) => Self::Alias {
                row_id,
                item: item.into(),
            },
            Change::Prove(it) => Self::Price {
                settings: it.settings,
                price_micros: it.price.micros(),
                at_ms: it.at_ms,
            },
            Change::Publish(it) => Self::Published {
                row_id: it.row_id,
                item: it.item.into(),
                take: it.take,
                file: it.file,
                destination: it.destination,
                name: it.name,
                note: it.note,
            },
            _ => return None,
        })
    }

    /// The other way round. Any other line is given back.
    pub(super) fn into_record(self) -> Result<Change, Box<Self>> {
        Ok(match self {
            Self::Decision(it) => Change::Decide(it),
            Self::Wording(it) => Change::Word(it),
            Self::Fact(it) => Change::Fact(it),
            Self::Alias { row_id, item } => Change::Alias(Alias {
                row_id,
                item: item.into(),
            }),
            Self::Price {
                settings,
                price_micros,
                at_ms,
            } => Change::Prove(Proof {
                settings,
                price: Usd::from_micros(price_micros),
                at_ms,
            }),
            Self::Published {
                row_id,
                item,
                take,
                file,
                destination,
                name,
                note,
            } => Change::Publish(Published {
                row_id,
                item: item.into(),
                take,
                file,
                destination,
                name,
                note,
            }),
            other => return Err(other.into()),
        })
    }
}
