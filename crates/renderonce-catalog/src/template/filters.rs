//! The filters that templates may use, and the rule that a blank passes through them.

mod date;
mod first;
pub(super) mod text;

use std::sync::LazyLock;

use minijinja::value::{Kwargs, Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

pub use self::date::looks_like_date;
use crate::cell::trim;
use crate::error::quoted;
use crate::number;
pub(crate) use crate::number::looks_like_number;
use crate::template::value::{self, blank, is_blank, named, refusal};
use crate::template::{arithmetic, scope};

/// Ours, so that no dependency can change what they give.
fn own() -> [(&'static str, Value); 15] {
    let number = |value: &Value, options: Kwargs| to_number(value, decimal_mark(&options)?);
    let money = |value: &Value, options: Kwargs| {
        Ok::<_, Error>(to_decimal(value, decimal_mark(&options)?)?.to_money())
    };
    let int = |value: &Value| from_decimal(&to_decimal(value, None)?.whole_part());
    let float = |value: &Value| f64::try_from(to_number(value, None)?);
    [
        ("number", Value::from_function(number)),
        ("money", Value::from_function(money)),
        ("bool", Value::from_function(to_bool)),
        ("date", Value::from_function(date::filter)),
        ("split", Value::from_function(text::split)),
        ("urls", Value::from_function(text::urls)),
        ("first_url", Value::from_function(first::url)),
        ("first_price", Value::from_function(first::price)),
        ("striptags", Value::from_function(text::striptags)),
        ("truncate", Value::from_function(text::truncate)),
        ("upload", Value::from_function(scope::upload)),
        ("join", Value::from_function(text::join)),
        ("string", Value::from_function(value::as_text)),
        ("int", Value::from_function(int)),
        ("float", Value::from_function(float)),
    ]
}
/// The only ones that see a blank, which [`apply`] answers by itself.
const FOR_BLANKS: &[&str] = &["default", "optional", "d"];
/// MiniJinja's, whose input is first made text by our rule.
const FOR_TEXT: &[&str] = &[
    "upper",
    "lower",
    "title",
    "capitalize",
    "trim",
    "replace",
    "lines",
];
/// MiniJinja's, whose input must be a list.
const FOR_LISTS: &[&str] = &[
    "map",
    "select",
    "reject",
    "selectattr",
    "rejectattr",
    "unique",
    "sort",
    "min",
    "max",
    "sum",
    "batch",
    "items",
    "dictsort",
];
const FOR_NUMBERS: &[&str] = &["round", "abs"];
/// MiniJinja's, as they are.
const FOR_ANY: &[&str] = &[
    "length", "count", "first", "last", "reverse", "list", "format",
];

/// What a filter's input is made into, or held to, before the filter sees it.
#[derive(Clone, Copy, PartialEq)]
enum Input {
    AsItIs,
    Text,
    List,
    Number,
}

struct Filter {
    name: &'static str,
    input: Input,
    /// `None` for those of [`FOR_BLANKS`], and for MiniJinja's, which it gives only by name.
    function: Option<Value>,
}

static FILTERS: LazyLock<Vec<Filter>> = LazyLock::new(|| {
    let own = own().map(|(name, function)| (name, Input::AsItIs, Some(function)));
    let others = [
        (FOR_TEXT, Input::Text),
        (FOR_LISTS, Input::List),
        (FOR_NUMBERS, Input::Number),
        (FOR_ANY, Input::AsItIs),
    ];
    let others = others
        .into_iter()
        .flat_map(|(names, input)| names.iter().map(move |&name| (name, input, None)));
    let filter = |(name, input, function)| Filter {
        name,
        input,
        function,
    };
    // A hint lists the first few.
    let blanks = FOR_BLANKS.iter().map(|&name| (name, Input::AsItIs, None));
    blanks.chain(own).chain(others).map(filter).collect()
});

pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
    FILTERS.iter().map(|filter| filter.name)
}

pub(crate) fn register(environment: &mut Environment<'static>) {
    // A rewritten template has `_upper` for `upper`: the same filter, behind our rules.
    for filter in FILTERS.iter() {
        let guarded = move |state: &mut State, values: Rest<ValueOrKwargs>| {
            apply(state, filter.name, Some(filter), values.into_values())
        };
        environment.add_filter(format!("_{}", filter.name), guarded);
        // Only for `select('filter')`, which looks for this name.
        if filter.function.is_some() {
            environment.add_filter(filter.name, guarded);
        }
    }
    environment.add_filter("_filter", apply_named);
}

/// For `map`, whose filter is only known as the template runs.
fn apply_named(
    state: &mut State,
    input: &Value,
    name: &str,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let mut values = arguments.into_values();
    values.insert(0, input.clone());
    let filter = FILTERS.iter().find(|filter| filter.name == name);
    apply(state, name, filter, values)
}

/// Every filter is called through here. `values` are its input and then its arguments.
fn apply(
    state: &mut State,
    name: &str,
    filter: Option<&Filter>,
    mut values: Vec<Value>,
) -> Result<Value, Error> {
    let (input, arguments) = values.split_first().ok_or_else(blank)?;
    let is_empty = is_blank(input) || input.as_str() == Some("");
    match (name, arguments) {
        ("optional", []) => {
            return Ok(if is_empty {
                value::nothing()
            } else {
                input.clone()
            });
        }
        ("default" | "d", []) => {
            return Ok(if is_empty {
                Value::from("")
            } else {
                input.clone()
            });
        }
        ("default" | "d", [fallback, also_if_false @ ..])
            if !fallback.is_kwargs() && also_if_false.len() <= 1 =>
        {
            let is_false =
                also_if_false.first().is_some_and(Value::is_true) && !value::holds(input);
            return Ok(if is_empty || is_false {
                fallback
            } else {
                input
            }
            .clone());
        }
        ("optional" | "default" | "d", _) => {
            return Err(refusal("write `| default('text')` or `| optional`"));
        }
        _ if is_blank(input) => return Ok(input.clone()),
        _ => {}
    }
    if arguments.iter().any(Value::is_undefined) {
        return Err(blank());
    }
    value::charge(state, input.as_str().map_or(0, str::len))?;
    let filter = filter.ok_or_else(|| refusal(format!("{} is not a filter", quoted(name))))?;
    if let Some(function) = &filter.function {
        return (function.call(state, &values)).map_err(|error| with_cure(name, error));
    }
    match filter.input {
        Input::AsItIs => {}
        Input::Text => return apply_to_text(state, name, values),
        Input::List => _ = value::list(input)?,
        Input::Number => values[0] = to_number(input, None)?,
    }
    match name {
        "map" if values.get(1).is_some_and(|first| first.as_str().is_some()) => {
            values.insert(1, "_filter".into())
        }
        // With no test, the attribute is a condition. `select` alone only drops blanks.
        "selectattr" | "rejectattr" if values.len() == 2 => values.push("_holds".into()),
        "first" | "last" => values[0] = value::listed(&values[0]),
        "min" | "max" | "sum" => values[0]
            .try_iter()?
            .try_for_each(|element| check_element(state, name, &element))?,
        _ => {}
    }
    match state.apply_filter(name, &values) {
        Ok(total) if name == "sum" => Ok(arithmetic::rounded(&total)),
        Err(error) => Err(with_cure(name, error)),
        output => output,
    }
}

/// MiniJinja's own messages do not say what to write instead.
fn with_cure(filter: &str, error: Error) -> Error {
    let cure = match (filter, error.kind()) {
        ("number" | "money", ErrorKind::TooManyArguments) => "name its argument: `(decimal=\",\")`",
        ("date", ErrorKind::TooManyArguments) => {
            "name its arguments: `(order=\"dmy\", format=\"%Y\")`"
        }
        ("truncate", ErrorKind::TooManyArguments) => {
            "name all but the length: `(80, end=\"...\", killwords=true)`"
        }
        ("format", ErrorKind::InvalidOperation)
            if error
                .detail()
                .is_some_and(|it| it.contains("cannot be formatted")) =>
        {
            "a cell is text until `| number`, and `| money` gives two decimals"
        }
        _ => return error,
    };
    refusal(format!("`{filter}` cannot take these arguments: {cure}"))
}

fn apply_to_text(state: &mut State, name: &str, mut values: Vec<Value>) -> Result<Value, Error> {
    let was_stored = values[0].is_safe() || values[0].is_number();
    values[0] = value::as_text(&values[0])?;
    let arguments = values[1..].iter_mut().take(2);
    for argument in arguments.filter(|argument| argument.is_number()) {
        *argument = value::as_text(argument)?;
    }
    let output = state.apply_filter(name, &values)?;
    // `replace('kr', '') | number(decimal=',')` must not take a stored 1.234 for a thousand.
    Ok(match output.as_str() {
        Some(text) if was_stored && values[0].as_str() == Some(text) => {
            Value::from_safe_string(text.to_owned())
        }
        _ => output,
    })
}

/// As text, the least of 9 and 10 is 10.
fn check_element(state: &State, filter: &str, element: &Value) -> Result<(), Error> {
    state.consume_fuel(1)?;
    match element.as_str() {
        Some(text) if looks_like_number(text) => Err(refusal(format!(
            "{} is text: write `| map('number')` before `| {filter}`",
            quoted(text)
        ))),
        _ if is_blank(element) => Err(blank()),
        _ => Ok(()),
    }
}

fn decimal_mark(options: &Kwargs) -> Result<Option<char>, Error> {
    let mark = named(options, "decimal")?;
    options.assert_all_used()?;
    match mark {
        None => Ok(None),
        Some(".") => Ok(Some('.')),
        Some(",") => Ok(Some(',')),
        Some(_) => Err(refusal("`decimal` is \".\" or \",\"")),
    }
}

fn to_decimal(value: &Value, mark: Option<char>) -> Result<number::Decimal, Error> {
    // A stored number has a point, whatever the campaign says of the numbers that are text.
    let mark = if value.is_number() || value.is_safe() {
        Some('.')
    } else {
        mark
    };
    number::parse(&value::text(value)?, mark).map_err(refusal)
}

fn from_decimal(decimal: &number::Decimal) -> Result<Value, Error> {
    Ok(value::from_number(&decimal.to_json().map_err(refusal)?))
}

pub(crate) fn to_number(value: &Value, mark: Option<char>) -> Result<Value, Error> {
    from_decimal(&to_decimal(value, mark)?)
}

pub(crate) fn to_bool(value: &Value) -> Result<bool, Error> {
    if matches!(
        value.kind(),
        ValueKind::Seq | ValueKind::Iterable | ValueKind::Map
    ) {
        return Ok(value.is_true());
    }
    let text = value::text(value)?;
    match trim(&text).to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" | "wahr" | "vrai" | "verdadero"
        | "vero" | "waar" | "ja" | "oui" | "sí" | "si" => Ok(true),
        word if value::is_false_word(word) => Ok(false),
        _ => Err(refusal(format!(
            "{} is neither true nor false: write true, false, yes, no, 1 or 0, or compare with `==`",
            quoted(&text)
        ))),
    }
}
