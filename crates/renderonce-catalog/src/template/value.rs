//! Values inside a template, and how they become text and JSON.
//!
//! A blank is MiniJinja's undefined. A `Kind::Decimal` cell is a string with MiniJinja's "safe"
//! flag, which has no other use here since nothing is escaped.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{ArgType, Enumerator, Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{Error, ErrorKind, State, Value};

use crate::cleaning::Cleaning;
use crate::header::Name;
use crate::{cell, limits, url};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Written {
    Value,
    /// `optional` met a blank.
    Nothing,
}

/// Without MiniJinja's position, which is in the rewritten text.
pub(super) fn cause(error: &Error) -> String {
    error
        .detail()
        .map_or_else(|| error.kind().to_string(), str::to_owned)
}

pub(crate) fn refusal(message: impl Into<Cow<'static, str>>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

pub(crate) fn blank() -> Error {
    ErrorKind::UndefinedError.into()
}

pub(crate) fn past_limit() -> Error {
    ErrorKind::OutOfFuel.into()
}

/// Pays for work on this many bytes, so that a loop over long text ends as soon as a longer loop would.
/// MiniJinja charges as much again for the input of a filter.
pub(crate) fn charge(state: &State, bytes: usize) -> Result<(), Error> {
    state.consume_fuel(1 + bytes as u64 / 64)
}

/// What `optional` makes of a blank: no member in an item, and no text in a sentence.
#[derive(Debug)]
struct Nothing;

impl Object for Nothing {}

pub(crate) fn nothing() -> Value {
    Value::from_object(Nothing)
}

pub(super) fn is_nothing(value: &Value) -> bool {
    value.downcast_object_ref::<Nothing>().is_some()
}

pub(crate) fn is_blank(value: &Value) -> bool {
    value.is_undefined() || value.is_none() || is_nothing(value)
}

/// Whether a condition takes the value as true. What `bool` reads as false is false.
pub(crate) fn holds(value: &Value) -> bool {
    value.is_true() && !value.as_str().is_some_and(is_false_word)
}

pub(crate) fn is_false_word(text: &str) -> bool {
    const WORDS: [&str; 14] = [
        "false", "f", "no", "n", "off", "0", "0.0", "falsch", "faux", "falso", "onwaar", "nein",
        "nee", "non",
    ];
    let text = cell::trim(text);
    WORDS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// A named argument. MiniJinja keeps a copy of each name that it is asked for, and most calls
/// have no such argument.
pub(super) fn named<'a, T>(options: &'a Kwargs, name: &'a str) -> Result<Option<T>, Error>
where
    T: ArgType<'a, Output = T>,
{
    match options.has(name) {
        true => options.get(name),
        false => Ok(None),
    }
}

/// Text that a filter has built. None at all is a blank, so that `default` and `optional` catch it.
pub(super) fn built(text: &str) -> Result<Value, Error> {
    match text.len() {
        0 => Ok(Value::UNDEFINED),
        length if length > limits::ITEM_BYTES => Err(past_limit()),
        _ => Ok(Value::from(text)),
    }
}

/// The value, if a loop or a filter may go through it. Text would give its characters.
pub(crate) fn list(value: &Value) -> Result<&Value, Error> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => Ok(value),
        ValueKind::Undefined | ValueKind::None => Err(blank()),
        kind => Err(refusal(format!(
            "a list is needed, not a {kind}: make one with `| split`"
        ))),
    }
}

/// Feeds give one URL or object in the rows that have one, and a list in the others. So where an
/// element is asked for, such a value is a list of one, and not its letters or its members' names.
pub(super) fn listed(value: &Value) -> Value {
    let is_object = matches!(value.downcast_object_ref(), Some(Nested::Object(_)));
    match is_object || value.as_str().is_some_and(url::is_url) {
        true => Value::from(vec![value.clone()]),
        false => value.clone(),
    }
}

/// A value as it reads in a sentence. Numbers and booleans are written as in the item's JSON.
pub(crate) fn text(value: &Value) -> Result<Cow<'_, str>, Error> {
    match value.kind() {
        ValueKind::String => Ok(Cow::Borrowed(value.as_str().unwrap_or_default())),
        ValueKind::Number | ValueKind::Bool => json(value).map(Cow::Owned),
        ValueKind::Undefined | ValueKind::None => Err(blank()),
        _ if is_nothing(value) => Ok(Cow::Borrowed("")),
        _ => Err(refusal(
            "a list or an object cannot stand in text: use `| join(\", \")`, or name one member",
        )),
    }
}

/// The same as a value, which is no longer marked as a stored number.
pub(crate) fn as_text(value: &Value) -> Result<Value, Error> {
    match value.kind() {
        ValueKind::String if !value.is_safe() => Ok(value.clone()),
        _ => text(value).map(Value::from),
    }
}

pub(crate) fn json(value: &Value) -> Result<String, Error> {
    let mut out = String::new();
    write_json(value, 0, limits::ITEM_BYTES, &mut out)?;
    Ok(out)
}

/// Appends canonical JSON, and gives up once `out` is longer than `end`.
pub(super) fn write_json(
    value: &Value,
    depth: usize,
    end: usize,
    out: &mut String,
) -> Result<Written, Error> {
    if out.len() > end {
        return Err(past_limit());
    }
    match value.kind() {
        _ if is_nothing(value) => return Ok(Written::Nothing),
        ValueKind::Undefined => return Err(blank()),
        ValueKind::None => out.push_str("null"),
        ValueKind::Bool => out.push_str(if value.is_true() { "true" } else { "false" }),
        ValueKind::String => renderonce_keys::write_string(out, value.as_str().unwrap_or_default()),
        ValueKind::Number => {
            let number = serde_json::Value::Number(number(value)?);
            renderonce_keys::write_canonical(out, &number)
                .map_err(|error| refusal(error.to_string()))?;
        }
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map if depth >= limits::NESTING => {
            return Err(past_limit());
        }
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map => {
            write_container(value, depth, end, out)?
        }
        ValueKind::Invalid => return Err(refusal(value.to_string())),
        _ => return Err(refusal("a whole row cannot be sent: name its columns")),
    }
    Ok(Written::Value)
}

fn write_container(value: &Value, depth: usize, end: usize, out: &mut String) -> Result<(), Error> {
    let is_object = value.kind() == ValueKind::Map;
    out.push(if is_object { '{' } else { '[' });
    let empty = out.len();
    let mut write = |name: Option<&str>, member: &Value| {
        let before = out.len();
        if before > empty {
            out.push(',');
        }
        if let Some(name) = name {
            renderonce_keys::write_string(out, name);
            out.push(':');
        }
        if write_json(member, depth + 1, end, out)? == Written::Nothing {
            out.truncate(before);
        }
        Ok::<(), Error>(())
    };
    match value.downcast_object_ref::<Nested>() {
        Some(Nested::Array(elements)) => elements
            .iter()
            .try_for_each(|element| write(None, element))?,
        Some(Nested::Object(members)) => members
            .iter()
            .try_for_each(|(name, member)| write(Some(name), member))?,
        None if is_object => {
            let member = |key: Value| Ok((text(&key)?.into_owned(), value.get_item(&key)?));
            let sorted = value
                .try_iter()?
                .map(member)
                .collect::<Result<BTreeMap<_, _>, Error>>()?;
            sorted
                .iter()
                .try_for_each(|(name, member)| write(Some(name), member))?;
        }
        None => value
            .try_iter()?
            .checked()
            .try_for_each(|element| write(None, &element?))?,
    }
    out.push(if is_object { '}' } else { ']' });
    Ok(())
}

pub(super) fn number(value: &Value) -> Result<serde_json::Number, Error> {
    if value.is_integer() {
        let exact = i128::try_from(value.clone())
            .ok()
            .and_then(serde_json::Number::from_i128);
        return exact.ok_or_else(|| {
            refusal(format!(
                "`{value}` does not fit in 64 bits: send it as text"
            ))
        });
    }
    serde_json::Number::from_f64(f64::try_from(value.clone())?)
        .ok_or_else(|| refusal("the result is not a finite number: look for a division by zero"))
}

/// An array or an object from a JSON catalog. A null or empty member is a blank when it is asked
/// for by itself, and stays as it is when the whole is sent.
#[derive(Debug)]
enum Nested {
    Array(Vec<Value>),
    Object(BTreeMap<String, Value>),
}

impl Object for Nested {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match **self {
            Self::Array(_) => ObjectRepr::Seq,
            Self::Object(_) => ObjectRepr::Map,
        }
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        let member = match &**self {
            Self::Array(elements) => elements.get(key.as_usize()?),
            Self::Object(members) => members.get(key.as_str()?).or_else(|| {
                let names: Vec<Name> = members.keys().map(|name| Name::new(name)).collect();
                let [place] = Name::new(key.as_str()?).among(&names)[..] else {
                    return None;
                };
                members.values().nth(place)
            }),
        }?;
        if let Some(damage) = member.as_str().and_then(cell::damage) {
            return Some(refusal(format!("a member {damage}")).into());
        }
        Some(if member.is_none() || member.as_str() == Some("") {
            Value::UNDEFINED
        } else {
            member.clone()
        })
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &**self {
            Self::Array(elements) => Enumerator::Seq(elements.len()),
            Self::Object(members) => Enumerator::Values(members.keys().map(Value::from).collect()),
        }
    }
}

pub(crate) fn from_json(json: &serde_json::Value, cleaning: Cleaning) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::from(()),
        Json::Bool(value) => Value::from(*value),
        Json::Number(number) => from_number(number),
        Json::String(text) => Value::from(cleaning.apply(text)),
        Json::Array(elements) => Value::from_object(Nested::Array(
            elements
                .iter()
                .map(|element| from_json(element, cleaning))
                .collect(),
        )),
        Json::Object(members) => Value::from_object(Nested::Object(
            members
                .iter()
                .map(|(name, member)| (name.clone(), from_json(member, cleaning)))
                .collect(),
        )),
    }
}

pub(crate) fn from_number(number: &serde_json::Number) -> Value {
    let whole = number
        .as_i64()
        .map(Value::from)
        .or_else(|| number.as_u64().map(Value::from));
    whole.unwrap_or_else(|| Value::from(number.as_f64()))
}
