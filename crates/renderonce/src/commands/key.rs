use std::ffi::OsString;
use std::io::{self, IsTerminal};

use clap::Subcommand;
use renderonce_engine::{Error, ErrorKind};
use renderonce_keys::{IdempotencyKey, batch_key, job_key, parse_json};
use serde_json::{Map, Value, json};

use crate::args::usage;
use crate::terminal::{self, Tone};
use crate::{Context, Result, guard};

const PLACEHOLDER: &str = "this key looks like a missing value or an unfilled template. If every request has it, the service takes them all for one piece of work. The guard refuses it.";

/// Make and check idempotency keys, for your own scripts
#[derive(Subcommand)]
#[command(after_help = "\
Example:
  renderonce key job --namespace avatars sku=A-100")]
pub(crate) enum Command {
    /// Print the chunk key of the JSON array on standard input
    #[command(after_help = "\
Example:
  renderonce key batch --prefix bf26 --concurrency 4 < items.json")]
    Batch {
        /// What the key starts with, such as the campaign's name
        #[arg(long)]
        prefix: String,
        /// The concurrency that is sent with the items
        #[arg(long, value_name = "N")]
        concurrency: u32,
    },
    /// Print the job key of the fields that define a job
    #[command(after_help = "\
Example:
  renderonce key job --namespace avatars sku=A-100 variant=red
  renderonce key job --namespace avatars --stdin < job.json")]
    Job {
        /// What keeps these keys apart from those of other work
        #[arg(long)]
        namespace: String,
        /// The fields, each of them text
        #[arg(value_name = "FIELD=VALUE")]
        fields: Vec<String>,
        /// Read the fields from a JSON object on standard input
        #[arg(long, conflicts_with = "fields")]
        stdin: bool,
    },
    /// Exit 0 for a key that the service will honour, and else 2
    ///
    /// It warns of a placeholder such as `undefined` or `{{key}}`, which the service honours too.
    #[command(after_help = "\
Example:
  renderonce key check \"$KEY\"")]
    Check {
        /// 1 to 255 printable ASCII characters, with no space at either end
        #[arg(allow_hyphen_values = true)]
        key: OsString,
    },
}

impl Command {
    pub(super) fn run(self, Context { output, .. }: &Context) -> Result {
        let key = match self {
            Self::Batch {
                prefix,
                concurrency,
            } => {
                let Value::Array(items) = read_json("array")? else {
                    return Err(wrong_json("array", "[{\"input\": {\"title\": \"Mug\"}}]"));
                };
                batch_key(&prefix, &items, concurrency)
            }
            Self::Job {
                namespace,
                fields,
                stdin,
            } => {
                let fields = if stdin {
                    read_json("object")?
                } else {
                    text_fields(&fields)?
                };
                if !fields.is_object() {
                    return Err(wrong_json("object", "{\"sku\": \"A-100\"}"));
                }
                job_key(&namespace, &fields)
            }
            Self::Check { key } => {
                let key = IdempotencyKey::new(&key.to_string_lossy()).map_err(|cause| {
                    invalid_key(&cause)
                        .with_hint("`renderonce key job` makes a valid key from a job's fields")
                })?;
                let mut report = json!({"key": key.as_str(), "valid": true});
                if guard::is_placeholder(key.as_str()) {
                    report["warning"] = PLACEHOLDER.into();
                    terminal::tell(|page| page.labelled(Tone::Caution, "warning: ", PLACEHOLDER));
                }
                return output.answer(&report, |page| page.line("The key is valid."));
            }
        };
        let key = key.map_err(|cause| {
            invalid_key(&cause).with_hint("name the work in a short word, as in bf26")
        })?;
        output.answer(&json!({"key": key.as_str()}), |page| page.verbatim(&key))
    }
}

fn invalid_key(cause: &renderonce_keys::Error) -> Error {
    Error::new(ErrorKind::Input, "invalid_key", cause)
}

fn invalid_json(message: String) -> Error {
    Error::new(ErrorKind::Input, "invalid_json", message)
}

fn wrong_json(kind: &str, example: &str) -> Error {
    invalid_json(format!("standard input is not a JSON {kind}"))
        .with_hint(format!("write it like {example}"))
}

fn read_json(kind: &str) -> Result<Value> {
    if io::stdin().is_terminal() {
        terminal::tell(|page| page.line(format_args!("Type a JSON {kind}, and then Ctrl-D.")));
    }
    let hint = format!("pipe in one JSON {kind}, in UTF-8");
    let text = io::read_to_string(io::stdin()).map_err(|cause| {
        invalid_json(format!("cannot read standard input: {cause}")).with_hint(&hint)
    })?;
    parse_json(text.trim_start_matches('\u{feff}')).map_err(|cause| {
        let line = cause.line().unwrap_or(1);
        invalid_json(format!("standard input, line {line}: {cause}")).with_hint(&hint)
    })
}

fn text_fields(fields: &[String]) -> Result<Value> {
    let mut object = Map::new();
    for field in fields {
        let (name, value) = field
            .split_once('=')
            .filter(|(name, _)| !name.is_empty())
            .ok_or_else(|| {
                usage(format!("`{field}` is not FIELD=VALUE"))
                    .with_hint("write it like sku=A-100, or variant= for an empty one")
            })?;
        if object.insert(name.to_owned(), value.into()).is_some() {
            return Err(usage(format!("the field `{name}` is given twice")).with_hint("remove one"));
        }
    }
    Ok(object.into())
}
