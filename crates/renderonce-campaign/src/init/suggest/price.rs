//! Choosing the price that a shopper pays.

use renderonce_catalog::sample::{amount, looks_like_date};
use renderonce_catalog::{Error, quoted};

use super::fields::{Field, Ground};
use super::layout::Unit;
use super::roles::{self, GROSS, NET, PERIODS, PRICE, RECOMMENDED, REDUCED};
use super::{Adviser, Suggestion, gaps, one_or_list};

/// These have no smaller unit, so an amount in minor units is the price itself.
const WHOLE_CURRENCIES: [&str; 6] = ["JPY", "KRW", "VND", "CLP", "PYG", "UGX"];

/// What must hold for a sale price to be the price.
enum Sale {
    Always,
    /// This column must be true.
    Switched(usize),
    /// Today must be between two dates.
    Dated,
}

impl Adviser<'_> {
    pub(super) fn choose_price(
        &self,
        unit: Unit,
        suggestion: &mut Suggestion,
    ) -> Result<(), Error> {
        let named = self.named_prices();
        let net = named
            .iter()
            .find(|field| self.is_net(field))
            .map(|field| quoted(&field.label));
        let found = match &self.wishes.price {
            Some(wish) => Some((self.fields.wished(wish, Field::is_numeric)?, Ground::Wish)),
            None if named.is_empty() => self.guessed_price().map(|field| (field, Ground::Cells)),
            None => (named.iter().find(|field| self.is_payable(field)))
                .map(|&field| (field, Ground::Name)),
        };
        let Some((field, ground)) = found else {
            let cause = match (net, named.first()) {
                (Some(net), _) => format!("{net} is a price before tax"),
                (_, Some(field)) => format!(
                    "{} holds none that a shopper is sure to pay",
                    quoted(&field.label)
                ),
                _ => "no column looks like one".into(),
            };
            suggestion.reasons.push(format!(
                "`price` is left out, as {cause}: `--price` names one."
            ));
            return Ok(());
        };

        let cells = self.price_cells(field, unit);
        let with = |cells: &[String], mark| {
            format!(
                "{} | {}",
                one_or_list(cells),
                self.price_filter(field, mark)
            )
        };
        let (mut catalog, mut mark) = (
            self.read(&suggestion.source, Some(&with(&cells, None)))?,
            None,
        );
        if let Some(evident) = evident_mark(field).filter(|_| !catalog.invalid().is_empty()) {
            let marked = self.read(&suggestion.source, Some(&with(&cells, Some(evident))))?;
            if marked.invalid().len() < catalog.invalid().len() {
                (catalog, mark) = (marked, Some(evident));
            }
        }
        suggestion.price = Some(with(&cells, mark));
        let reasons = &mut suggestion.reasons;
        reasons.push(ground.explain("price", field, "--price"));
        if self.divisor(field).is_some() {
            reasons.push(
                "Its amounts are in cents or another small unit, so they are divided.".into(),
            );
        }
        let plain = named
            .iter()
            .find(|it| is_gross(field) && !is_gross(it) && !it.has(REDUCED));
        if let Some(net) = net
            .or(plain.map(|it| quoted(&it.label)))
            .filter(|_| !self.is_net(field))
        {
            reasons.push(format!(
                "{net} is taken to be before tax, and is not used: `--price` can name it."
            ));
        }
        reasons.extend(gaps(&catalog, "price above zero"));

        let is_unused_sale =
            |it: &&&Field| it.has(REDUCED) && has_amounts(it) && it.values != field.values;
        if let Some(sale) = named.iter().find(is_unused_sale) {
            let own = sale.all_values(self.sample, "row");
            let own = match self.sale() {
                Sale::Always => Some(own),
                Sale::Switched(flag) => {
                    Some(format!("{own} if {} == true", self.sample.expression(flag)))
                }
                Sale::Dated => None,
            };
            let advice = match own {
                Some(own) => format!(
                    "To prefer it during a sale, write `{}`.",
                    with(&[&[own], &cells[..]].concat(), mark)
                ),
                None => "A sale has dates, and a render would outlast them.".into(),
            };
            reasons.push(format!(
                "`price` leaves {} unused. {advice}",
                quoted(&sale.label)
            ));
        }
        Ok(())
    }

    /// The likeliest first.
    fn named_prices(&self) -> Vec<&Field> {
        // As in `price.tax`, which is a part of the price.
        let is_part = |field: &Field| {
            [".tax", ".vat", ".discount"]
                .iter()
                .any(|end| field.steps.to_lowercase().ends_with(end))
        };
        let mut named = self
            .fields
            .named(&PRICE, |it| it.is_numeric() && !is_part(it));
        // A "gross" that is less than the price is a margin, or the tax itself.
        let first = |field: &Field| {
            field
                .texts()
                .find_map(|text| amount(&text, '.').or(amount(&text, ',')))
        };
        let floor = named
            .first()
            .and_then(|field| first(field))
            .unwrap_or_default()
            / 2.0;
        named.sort_by_key(|field| {
            let is_gross = is_gross(field) && first(field) >= Some(floor);
            (
                field.has(REDUCED),
                field.has_word(RECOMMENDED),
                field.has_word("min minimum"),
                !is_gross,
            )
        });
        named
    }

    /// PrestaShop has a column "Price tax excluded or Price tax included", which is neither.
    fn is_net(&self, field: &Field) -> bool {
        // As in BMEcat's `price_type="net_list"`.
        let says_net = |it: &Field| {
            it.has(PRICE.words) && it.has_word("type") && it.mostly(|text| text.starts_with("net"))
        };
        (is_tax(field, NET) && !field.has_word("included"))
            || self.fields.beside(field).any(says_net)
    }

    fn is_payable(&self, field: &Field) -> bool {
        has_amounts(field)
            && !self.is_net(field)
            && (!field.has(REDUCED) || matches!(self.sale(), Sale::Always))
    }

    fn guessed_price(&self) -> Option<&Field> {
        let has_cents = |text: String| {
            text.rsplit_once(['.', ','])
                .is_some_and(|(_, cents)| cents.len() == 2)
        };
        // `KD12` is a code, though `KD 12` is an amount.
        let has_currency = |text: &str| {
            text.contains(|c: char| !c.is_ascii_alphanumeric() && !".,-+()' ".contains(c))
                || (text.contains(' ') && text.contains(char::is_alphabetic))
        };
        let mut fields = self.fields.all.iter().filter(|field| {
            field.is_numeric()
                && self.is_payable(field)
                && !field.has(PRICE.unless)
                && !field.has(REDUCED)
                && !field.has("weight height width length rating tax vat")
        });
        (fields.clone().find(|field| field.mostly(has_currency)))
            .or_else(|| fields.find(|field| field.texts().all(has_cents)))
    }

    fn sale(&self) -> Sale {
        let sample = self.sample;
        let has = |column, list| roles::rank(list, &roles::words(&sample.name(column))).is_some();
        let columns = || sample.usable().filter(|&column| has(column, REDUCED));
        let is_dated = |field: &Field| {
            field.has(REDUCED) && (field.has(PERIODS) || field.mostly(looks_like_date))
        };
        if columns().any(|column| has(column, PERIODS)) || self.fields.all.iter().any(is_dated) {
            return Sale::Dated;
        }
        sample
            .named("on_sale is_on_sale on_sale_0_1 sale_active")
            .next()
            .map_or(Sale::Always, Sale::Switched)
    }

    /// Where to look for a row's price, in order.
    fn price_cells(&self, field: &Field, unit: Unit) -> Vec<String> {
        let (sample, layout) = (self.sample, &self.layout);
        let others = match unit {
            Unit::Product if layout.is_spread(sample, field.column) => {
                layout.cells(sample, field, "")
            }
            Unit::Variant if layout.inherits() && !layout.has_price_rules => {
                Some(field.all_values(sample, "parent"))
            }
            _ => None,
        };
        [field.all_values(sample, "row")]
            .into_iter()
            .chain(others)
            .collect()
    }

    fn price_filter(&self, field: &Field, mark: Option<char>) -> String {
        let mark = mark.map(|mark| format!("decimal='{mark}'"));
        let divisor = self
            .divisor(field)
            .map(|divisor| format!("divisor={divisor}"));
        match mark
            .into_iter()
            .chain(divisor)
            .collect::<Vec<_>>()
            .join(", ")
        {
            none if none.is_empty() => "first_price".into(),
            arguments => format!("first_price({arguments})"),
        }
    }

    /// How many of the field's units make one of the currency, if they are smaller.
    fn divisor(&self, field: &Field) -> Option<String> {
        if self.shop.is_some_and(|shop| shop.has_cents) {
            return Some("100".into());
        }
        if !field.mostly(|text| text.bytes().all(|byte| byte.is_ascii_digit())) {
            return None;
        }
        let beside = |end: &[&str]| {
            self.fields.beside(field).find(|it| {
                it.words
                    .iter()
                    .rev()
                    .map(String::as_str)
                    .take(end.len())
                    .eq(end.iter().rev().copied())
            })
        };
        let own = |it: &Field| it.expression(self.sample, "row");
        if let Some(digits) = beside(&["minor", "unit"]).or(beside(&["fraction", "digits"])) {
            return Some(format!("10 ** ({} | default(2) | number)", own(digits)));
        }
        if let Some(divisor) = beside(&["divisor"]) {
            return Some(format!("{} | default(100) | number", own(divisor)));
        }
        if field.has_word("micros") {
            return Some("1000000".into());
        }
        // Shopify's `/products/….js` has hundredths of any currency.
        let is_shopifys = self.sample.named("price_varies").next().is_some();
        // As Stripe and Square write them.
        let is_minor = field.has_word("cent cents minor pence")
            || (field.has_word("amount") && field.has_word("unit money"));
        let currency = beside(&["currency"]).or(beside(&["currency", "code"]));
        let is_whole = currency
            .is_some_and(|it| it.mostly(|code| WHOLE_CURRENCIES.contains(&&*code.to_uppercase())));
        (is_shopifys || (is_minor && !is_whole)).then(|| "100".into())
    }
}

fn has_amounts(field: &Field) -> bool {
    field
        .texts()
        .any(|text| amount(&text, '.').or(amount(&text, ',')) > Some(0.0))
}

fn is_gross(field: &Field) -> bool {
    is_tax(field, GROSS) && !is_tax(field, NET)
}

fn is_tax(field: &Field, [words, parts]: [&str; 2]) -> bool {
    field.has_word(words) || field.has(parts)
}

/// The decimal mark, if nearly all the cells that read with only one of the two agree on it.
fn evident_mark(field: &Field) -> Option<char> {
    let count = |mark, other| {
        let texts = field.values.iter().filter_map(|value| value.as_str());
        texts
            .filter(|text| amount(text, mark).is_some() && amount(text, other).is_none())
            .count()
    };
    // No shop that writes these signs has three decimals after a comma.
    let has_sign = |text: &str| text.starts_with(['$', '£', '₹', '¥', '₩']) && !text.contains('.');
    match (count('.', ','), count(',', '.')) {
        (0, 0) if field.mostly(has_sign) => Some('.'),
        (points, commas) if points > commas * 10 => Some('.'),
        (points, commas) if commas > points * 10 => Some(','),
        _ => None,
    }
}
