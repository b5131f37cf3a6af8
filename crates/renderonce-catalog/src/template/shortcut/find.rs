//! A short cut's value for one row. The work on text is the general path's own.

use std::borrow::Cow;

use minijinja::machinery::ast::BinOpKind;

use super::node::{Filter, Node};
use crate::binding::Bound;
use crate::cell::{self, Kind};
use crate::number::{self, Decimal};
use crate::table::Shape;
use crate::template::Place;
use crate::template::filters::text;
use crate::template::value::is_false_word;
use crate::url;
use crate::uses::Reach;

pub(super) enum Found<'a> {
    Text(Cow<'a, str>),
    /// The text of a number that a workbook has stored, whose point is a decimal point.
    Stored(Cow<'a, str>),
    Number(serde_json::Number),
    Bool(bool),
    Blank,
    /// `optional` met a blank.
    Nothing,
}

impl Found<'_> {
    pub(super) fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) | Self::Stored(text) => Some(text),
            _ => None,
        }
    }

    pub(super) fn holds(&self) -> bool {
        match self {
            Self::Text(text) | Self::Stored(text) => !text.is_empty() && !is_false_word(text),
            Self::Number(number) => number.as_f64() != Some(0.0),
            Self::Bool(value) => *value,
            Self::Blank | Self::Nothing => false,
        }
    }

    fn is_blank(&self) -> bool {
        matches!(self, Self::Blank | Self::Nothing)
    }

    fn decimal(&self) -> Option<Decimal> {
        let mark = matches!(self, Self::Stored(_)).then_some('.');
        number::parse(self.text()?, mark).ok()
    }

    /// The number, if it is small enough that floats compare as it does.
    fn float(&self) -> Option<f64> {
        let float = match self {
            Self::Number(number) => number.as_f64(),
            _ => self.decimal()?.to_json().ok()?.as_f64(),
        };
        float.filter(|float| *float == 0.0 || (1e-4..1e15).contains(&float.abs()))
    }
}

impl Node {
    /// Plain columns are most of all templates, and are spared a call.
    #[inline]
    pub(super) fn find<'a>(&'a self, place: Place<'a>) -> Option<Found<'a>> {
        match self {
            Self::Column { reference, is_html } => column(place, *reference, *is_html),
            _ => self.compute(place),
        }
    }

    fn compute<'a>(&'a self, place: Place<'a>) -> Option<Found<'a>> {
        Some(match self {
            Self::Column { .. } => self.find(place)?,
            Self::Text(text) => Found::Text(Cow::Borrowed(text)),
            Self::Number(number) => Found::Number(number.clone()),
            Self::Filter(input, filter) => filter.apply(input.find(place)?, place)?,
            Self::Not(input) => Found::Bool(!input.find(place)?.holds()),
            Self::IsNone(input) => Found::Bool(input.find(place)?.is_blank()),
            Self::Among(input, texts) => Found::Bool(match input.find(place)? {
                Found::Blank | Found::Nothing => texts.iter().any(String::is_empty),
                found => found.text().map(|it| texts.iter().any(|text| text == it))?,
            }),
            Self::If(parts, otherwise) => match otherwise {
                _ if parts[0].find(place)?.holds() => parts[1].find(place)?,
                Some(otherwise) => otherwise.find(place)?,
                None => Found::Nothing,
            },
            Self::Binary(operands, operator) => {
                let (left, right) = (operands[0].find(place)?, || operands[1].find(place));
                match operator {
                    BinOpKind::ScOr if left.holds() => left,
                    BinOpKind::ScAnd if left.text().is_some_and(is_false_word) => {
                        Found::Bool(false)
                    }
                    BinOpKind::ScAnd if !left.holds() => left,
                    BinOpKind::ScAnd | BinOpKind::ScOr => right()?,
                    _ => Found::Bool(compare(&left, *operator, &right()?)?),
                }
            }
        })
    }
}

#[inline]
fn column(place: Place<'_>, reference: usize, is_html: bool) -> Option<Found<'_>> {
    let (row, slot) = match &place.binding.references[reference] {
        Bound::Own(slot) => (place.row, *slot),
        Bound::Parent(slot) => (place.rows.family(place.row)[0] as usize, *slot),
        Bound::Chosen(slots, Reach::Own) => (place.row, *slots[place.combination].as_ref().ok()?),
        Bound::Matrix(name) => {
            return Some(Found::Text(place.matrix().value(*name).as_str()?.into()));
        }
        _ => return None,
    };
    let cleaning = match is_html {
        true => place.rows.cleaning().for_html(),
        false => place.rows.cleaning(),
    };
    let cell = place.rows.cleaned(row, slot, cleaning);
    if place.rows.shape(row) != Shape::Sound || cell::damage(&cell.text).is_some() {
        return None;
    }
    match cell.kind {
        Kind::Json => None,
        _ if cell.text.is_empty() => Some(Found::Blank),
        Kind::Text => Some(Found::Text(cell.text)),
        Kind::Decimal => Some(Found::Stored(cell.text)),
    }
}

fn compare(left: &Found<'_>, operator: BinOpKind, right: &Found<'_>) -> Option<bool> {
    let equals = || match (left.text(), right.text()) {
        (first, second) if left.is_blank() || right.is_blank() => {
            Some(first.or(second) == Some(""))
        }
        (Some(left), Some(right)) => Some(left == right),
        _ => Some(left.float()? == right.float()?),
    };
    // Two texts are ordered as texts unless one is plainly a number.
    let order = || match (left.text(), right.text()) {
        (Some(left), Some(_)) if !number::looks_like_number(left) => None,
        _ => left.float()?.partial_cmp(&right.float()?),
    };
    Some(match operator {
        BinOpKind::Eq => equals()?,
        BinOpKind::Ne => !equals()?,
        BinOpKind::In => right.text()?.contains(left.text()?),
        BinOpKind::Lt => order()?.is_lt(),
        BinOpKind::Lte => order()?.is_le(),
        BinOpKind::Gt => order()?.is_gt(),
        BinOpKind::Gte => order()?.is_ge(),
        _ => return None,
    })
}

impl Filter {
    fn apply<'a>(&'a self, input: Found<'a>, place: Place<'a>) -> Option<Found<'a>> {
        let is_empty = input.is_blank() || input.text() == Some("");
        Some(match (self, input) {
            // The fallback is found even if it is not used, as a damaged cell there is a fault.
            (Self::Default(fallback), input) => match fallback.find(place)? {
                fallback if is_empty => fallback,
                _ => input,
            },
            (Self::Optional, _) if is_empty => Found::Nothing,
            (Self::Optional, input) | (_, input @ (Found::Blank | Found::Nothing)) => input,
            (Self::Number, input) => Found::Number(input.decimal()?.to_json().ok()?),
            (Self::FirstPrice, input) => {
                let price = input.decimal()?.to_json().ok();
                Found::Number(price.filter(|price| price.as_f64() > Some(0.0))?)
            }
            (Self::Money, input) => Found::Text(input.decimal()?.to_money().into()),
            (_, Found::Text(input)) if !is_empty => self.apply_to_text(input)?,
            _ => return None,
        })
    }

    fn apply_to_text<'a>(&self, input: Cow<'a, str>) -> Option<Found<'a>> {
        let output = match self {
            Self::Upper => input.to_uppercase().into(),
            Self::Lower => input.to_lowercase().into(),
            Self::Striptags => text::without_tags(&input).into(),
            Self::Truncate(length) => match text::kept(&input, *length, length - 1, false) {
                Some(kept) => [kept, text::ELLIPSIS].concat().into(),
                None => input,
            },

            Self::Part {
                separator,
                is_first,
            } => match input {
                Cow::Borrowed(text) => part(text, separator, *is_first)?.into(),
                Cow::Owned(text) => part(&text, separator, *is_first)?.to_owned().into(),
            },
            Self::FirstOfUrls => text::plain_urls(&input).next()?.into(),
            Self::FirstUrl => url::unwrapped(&input).next()?.into(),
            Self::Default(_) | Self::Optional | Self::Number | Self::FirstPrice | Self::Money => {
                return None;
            }
        };
        // No text at all is a blank, for which the general path knows whom to blame.
        (!output.is_empty()).then_some(Found::Text(output))
    }
}

fn part<'a>(text: &'a str, separator: &str, is_first: bool) -> Option<&'a str> {
    let mut parts = text::parts(text, separator);
    if is_first { parts.next() } else { parts.last() }
}
