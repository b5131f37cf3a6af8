//! Arithmetic that gives what a calculator does. Left to floats, 19.90 times 100 is 1989.99….

use minijinja::{Error, Value};

use super::value::refusal;

/// As many as a float always holds, and as a spreadsheet shows.
const DIGITS: i32 = 15;

/// The result of an operator, without the noise in its last digits.
pub(crate) fn rounded(result: &Value) -> Value {
    match f64::try_from(result.clone()) {
        Ok(float) if result.is_number() && !result.is_integer() => round(float, float).into(),
        _ => result.clone(),
    }
}

/// A small difference has the noise of its large operands, so they say where it is rounded.
pub(super) fn difference(left: &Value, right: &Value) -> Result<Value, Error> {
    if !(left.is_number() && right.is_number()) {
        return Err(refusal("`-` takes two numbers"));
    }
    if left.is_integer() && right.is_integer() {
        let exact = i128::try_from(left.clone())?.checked_sub(i128::try_from(right.clone())?);
        return exact
            .map(Value::from)
            .ok_or_else(|| refusal("the difference does not fit in 64 bits"));
    }
    let (left, right) = (f64::try_from(left.clone())?, f64::try_from(right.clone())?);
    Ok(round(left - right, left.abs().max(right.abs())).into())
}

/// Rounds `value` at the last sure digit of `scale`. It goes through text, which unlike a
/// logarithm is the same on every machine.
fn round(value: f64, scale: f64) -> f64 {
    let round = || {
        let exponent: i32 = format!("{scale:e}").split_once('e')?.1.parse().ok()?;
        let decimals = usize::try_from(DIGITS - 1 - exponent).ok()?;
        format!("{value:.decimals$}").parse::<f64>().ok()
    };
    // Adding zero drops the sign of a negative zero.
    round().map_or(value, |rounded| rounded + 0.0)
}
