//! Filters that take the first usable value of a cell or a list, and pass over anything else.

use minijinja::value::{Kwargs, ValueKind};
use minijinja::{Error, State, Value};

use super::{decimal_mark, from_decimal, to_decimal};
use crate::template::value::{self, named, refusal};
use crate::{number, url};

/// `first_url`
pub(super) fn url(state: &State, input: &Value) -> Result<Value, Error> {
    let found = first(state, input, &|value| {
        Ok(url::unwrapped(&value::text(value)?).next().map(Value::from))
    });
    Ok(found?.unwrap_or(Value::UNDEFINED))
}

/// `first_price`. An amount that could be read two ways is an error, since it is a price.
pub(super) fn price(state: &State, input: &Value, options: Kwargs) -> Result<Value, Error> {
    let divisor: Option<f64> = named(&options, "divisor")?;
    let mark = decimal_mark(&options)?;
    let found = first(state, input, &|value| {
        let amount = match to_decimal(value, mark) {
            Ok(amount) => from_decimal(&amount)?,
            Err(error) if number::is_amount(&value::text(value)?) => {
                return Err(refusal(
                    value::cause(&error).replace("`number(", "`first_price("),
                ));
            }
            Err(_) => return Ok(None),
        };
        Ok((f64::try_from(amount.clone())? > 0.0).then_some(amount))
    });
    match (found?, divisor) {
        (None, _) => Ok(Value::UNDEFINED),
        (Some(amount), None) => Ok(amount),
        (Some(amount), Some(divisor @ 1.0..)) => from_decimal(&to_decimal(
            &Value::from(f64::try_from(amount)? / divisor),
            None,
        )?),
        (Some(_), Some(_)) => Err(refusal("`divisor` is at least 1, such as 100 for cents")),
    }
}

/// Lists within lists count as one list.
fn first(
    state: &State,
    input: &Value,
    read: &dyn Fn(&Value) -> Result<Option<Value>, Error>,
) -> Result<Option<Value>, Error> {
    value::charge(state, input.as_str().map_or(0, str::len))?;
    match input.kind() {
        ValueKind::String | ValueKind::Number => read(input),
        ValueKind::Seq | ValueKind::Iterable => {
            let mut elements = input.try_iter()?.checked();
            let find =
                |element: Result<Value, Error>| element.and_then(|it| first(state, &it, read));
            elements
                .by_ref()
                .map(find)
                .find_map(Result::transpose)
                .transpose()
        }
        _ => Ok(None),
    }
}
