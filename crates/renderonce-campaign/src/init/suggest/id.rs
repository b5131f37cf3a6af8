//! Choosing `where` and `id`, so that each product or each variant comes once.

use renderonce_catalog::sample::{Faults, Sample, is_misshapen};
use renderonce_catalog::{Catalog, Error, Source, quoted};

use super::layout::{Head, Link, Unit};
use super::roles::{self, HANDLES, ID_WORDS, IDS, LINKS, PRICE, QUANTITIES};
use super::{Adviser, Suggestion};

/// Each try reads the whole file.
const MOST_TRIES: usize = 12;
const MOST_OTHERS: usize = 30;

/// An id to try.
#[derive(Clone, PartialEq)]
struct Choice {
    id: Vec<usize>,
    /// Whether a few of its cells may be damaged or repeated. Their rows are then invalid.
    is_lenient: bool,
}

/// The rows of one unit.
struct Kept {
    unit: Unit,
    source: Source,
    sample: Sample,
    count: usize,
}

impl Adviser<'_> {
    /// Sets `id`, `where` and the family's settings.
    pub(super) fn choose_rows(&self, suggestion: &mut Suggestion) -> Result<Unit, Error> {
        let column = |name: &String| {
            self.sample
                .column(name)
                .map_err(|it| it.with_setting("catalog.id"))
        };
        let told = suggestion
            .source
            .id
            .iter()
            .map(column)
            .collect::<Result<Vec<_>, _>>()?;
        let products = self.keep(Unit::Product, &suggestion.source)?;
        let variants = self.keep(Unit::Variant, &suggestion.source)?;
        let has_option = told.iter().any(|it| self.layout.options.contains(it));
        // Where a product's row is also a variant's, any id but the product's own is a variant's.
        let is_variants_id = self.layout.head != Head::OwnRow
            && self.layout.link != Link::None
            && matches!(told[..], [id, ..] if told.len() > 1 || self.layout.link != Link::Key(id));
        let order = match told.is_empty() {
            _ if self.wishes.variants || products.count == 0 => vec![&variants],
            true => vec![&products],
            false if has_option || (is_variants_id && variants.count > products.count) => {
                vec![&variants, &products]
            }
            false => vec![&products, &variants],
        };
        for kept in &order {
            let choices = match told.is_empty() {
                true => self.choices(kept),
                false => vec![Choice {
                    id: told.clone(),
                    is_lenient: true,
                }],
            };
            if let Some(source) = self.first_that_fits(kept, choices, !told.is_empty())? {
                suggestion.source = source;
                self.explain(kept, [products.count, variants.count], suggestion);
                return Ok(kept.unit);
            }
        }
        Err(self.no_id(order[0], &told))
    }

    fn keep(&self, unit: Unit, source: &Source) -> Result<Kept, Error> {
        let mut source = self.layout.source(unit, self.sample, source);
        source.id = vec![
            self.sample
                .name(self.sample.usable().next().unwrap_or_default()),
        ];
        let catalog = source
            .filter
            .is_some()
            .then(|| self.read(&source, None))
            .transpose()?;
        Ok(Kept {
            unit,
            sample: self.sample.kept_in(catalog.as_ref()),
            count: catalog.map_or(self.sample.whole.rows, |it| it.len()),
            source,
        })
    }

    fn with_id(&self, kept: &Kept, id: &[usize]) -> Source {
        let mut source = kept.source.clone();
        source.id = id.iter().map(|&column| self.sample.name(column)).collect();
        source
    }

    fn first_that_fits(
        &self,
        kept: &Kept,
        choices: Vec<Choice>,
        is_told: bool,
    ) -> Result<Option<Source>, Error> {
        let fits = |choice: &Choice, faults: Faults, rows: usize| {
            let may_be_blank = if is_told {
                rows.saturating_sub(1) / 2
            } else {
                0
            };
            let may_be_odd = if choice.is_lenient {
                (rows / 20).max(1)
            } else {
                0
            };
            faults.blank <= may_be_blank && faults.odd <= may_be_odd
        };
        let mut tried = Vec::new();
        for choice in choices {
            let is_worth_a_try = tried.len() < MOST_TRIES && !tried.contains(&choice);
            if !is_worth_a_try
                || !fits(
                    &choice,
                    kept.sample.faults(&choice.id),
                    kept.sample.height(),
                )
            {
                continue;
            }
            let source = self.with_id(kept, &choice.id);
            let catalog = self.read(&source, None)?;
            if fits(&choice, faults(&catalog), catalog.len()) {
                return Ok(Some(source));
            }
            tried.push(choice);
        }
        Ok(None)
    }

    fn usual_ids(&self, unit: Unit) -> Vec<usize> {
        let is_linked = self.layout.link != Link::None && self.layout.head != Head::OwnRow;
        let key = match self.layout.link {
            Link::Key(key) if unit == Unit::Product => Some(key),
            _ => None,
        };
        let handles = if is_linked { HANDLES } else { "" };
        let names = [
            self.shop.map_or("", |shop| shop.ids),
            handles,
            IDS,
            "variant_id custom_label",
        ];
        let named = names.into_iter().flat_map(|names| self.sample.named(names));
        key.into_iter()
            .chain(named)
            .filter(|&it| self.sample.has_any(it))
            .collect()
    }

    /// From the likeliest to the last resort.
    fn choices(&self, kept: &Kept) -> Vec<Choice> {
        let (sample, usual) = (&kept.sample, self.usual_ids(kept.unit));
        let has = |column, words| roles::rank(words, &roles::words(&sample.name(column))).is_some();
        // An id must outlast a change of price or stock.
        let lasts = |&column: &usize| {
            !has(column, PRICE.words) && sample.named(QUANTITIES).all(|it| it != column)
        };
        let others = sample.usable().filter(|&column| sample.could_be_id(column));
        let others: Vec<usize> = others.filter(lasts).take(MOST_OTHERS).collect();
        let worded = others
            .iter()
            .copied()
            .filter(|&column| has(column, ID_WORDS));
        let worded: Vec<usize> = worded.chain(sample.named(LINKS)).collect();
        let unnamed =
            (0..sample.width()).filter(|&it| sample.is_unnamed(it) && sample.could_be_id(it));
        let options = &self.layout.options;

        let mut choices = Vec::new();
        let mut add = |id: &[usize], is_lenient| {
            choices.push(Choice {
                id: id.to_vec(),
                is_lenient,
            })
        };
        let with_options = |id| [&[id], &options[..]].concat();
        if let (Unit::Variant, Link::Key(key), [_, ..]) =
            (kept.unit, &self.layout.link, &options[..])
        {
            add(&with_options(*key), false);
        }
        usual.iter().for_each(|&id| add(&[id], false));
        usual.iter().for_each(|&id| add(&[id], true));
        worded.iter().for_each(|&id| add(&[id], false));
        for &id in usual.iter().chain(&worded) {
            let seconds = options.iter().chain(&self.title_column).chain(&others);
            seconds
                .filter(|&&second| second != id)
                .for_each(|&second| add(&[id, second], false));
            add(&with_options(id), false);
        }
        let is_code =
            |&id: &usize| (0..sample.height()).all(|row| !sample.text(row, id).contains(' '));
        let leading = others.first().copied().filter(|id| *id == 0 && is_code(id));
        let singles = leading
            .into_iter()
            .chain(self.title_column)
            .chain(others.iter().copied());
        let singles: Vec<usize> = singles.chain(unnamed).collect();
        singles.iter().for_each(|&id| add(&[id], false));
        for (place, &id) in others.iter().enumerate() {
            others[place + 1..]
                .iter()
                .for_each(|&other| add(&[id, other], false));
        }
        singles.iter().for_each(|&id| add(&with_options(id), false));
        worded
            .iter()
            .chain(&singles)
            .for_each(|&id| add(&[id], true));
        choices
    }

    fn explain(&self, kept: &Kept, [products, variants]: [usize; 2], suggestion: &mut Suggestion) {
        let (rows, reasons) = (self.sample.whole.rows, &mut suggestion.reasons);
        let counts =
            format!("The file's {rows} rows hold {products} products and {variants} variants");
        let has_variants = self.layout.has_units()
            && (variants != products
                || self.layout.head == Head::OwnRow
                    && rows > products
                    && !self.layout.has_picture_rows);
        reasons.extend(match kept.unit {
            Unit::Product if has_variants => Some(format!(
                "{counts}. The campaign renders products: `--variants` renders each variant."
            )),
            Unit::Variant if has_variants => {
                Some(format!("{counts}. The campaign renders variants."))
            }
            Unit::Variant if self.wishes.variants => {
                Some("No rows were found to be variants, so the campaign renders products.".into())
            }
            _ => None,
        });
        let mut strays: Vec<&str> = self.layout.strays.iter().map(|it| it.1).collect();
        strays.dedup();
        let what = match &strays[..] {
            [] => "those that are no products of their own".into(),
            strays => strays.join(", and "),
        };
        if has_variants && !strays.is_empty() {
            reasons.push(format!("`where` also leaves out {what}."));
        } else if !has_variants && kept.count < rows {
            reasons.push(format!(
                "`where` keeps {} of the {rows} rows. It leaves out {what}.",
                kept.count
            ));
        }

        let id = &suggestion.source.id;
        let names = id
            .iter()
            .map(|name| quoted(name))
            .collect::<Vec<_>>()
            .join(" with ");
        let asked = if self.wishes.id.is_empty() {
            ""
        } else {
            ", as asked"
        };
        reasons.push(format!("The id is {names}{asked}."));
        let usual = self
            .usual_ids(kept.unit)
            .first()
            .map(|&usual| self.sample.name(usual));
        if let Some(usual) = usual
            .filter(|it| asked.is_empty() && kept.unit == Unit::Product && *id != [it.as_str()])
        {
            reasons.push(format!(
                "{} alone will not do: it is blank, repeated or damaged in some rows.",
                quoted(&usual)
            ));
        }
    }

    /// Names the lines that stand in the way.
    fn no_id(&self, kept: &Kept, told: &[usize]) -> Error {
        let sample = self.sample;
        let likeliest = self
            .usual_ids(kept.unit)
            .first()
            .copied()
            .or(sample.usable().next());
        let id = if told.is_empty() {
            Vec::from_iter(likeliest)
        } else {
            told.to_vec()
        };
        let catalog = self.read(&self.with_id(kept, &id), None).ok();
        let fault = catalog.and_then(|catalog| catalog.invalid().first().cloned());
        let repeats = sample
            .whole
            .repeats
            .iter()
            .map(|(line, earlier)| format!("line {line} repeats line {earlier}"));
        let repeats = repeats.collect::<Vec<_>>().join(", ");
        let lack = "has no column, and no pair of columns, that tells all of its rows apart";
        let what = match fault {
            Some(fault) if !told.is_empty() => format!(
                "cannot have that id: on line {}, {}",
                fault.line, fault.message
            ),
            _ if !repeats.is_empty() => format!("{lack}: {repeats}"),
            Some(fault) => format!(
                "{lack} and would outlast a change of price or stock: with {}, on line {}, {}",
                quoted(&sample.name(id[0])),
                fault.line,
                fault.message
            ),
            None => lack.into(),
        };
        self.refusal(
            &what,
            "remove repeated rows, or name columns that are unique together with `--id`",
        )
        .with_setting("catalog.id")
    }
}

/// A row that is damaged as a whole is so under every id, and says nothing about this one.
fn faults(catalog: &Catalog) -> Faults {
    let invalid = || {
        catalog
            .invalid()
            .iter()
            .filter(|invalid| !is_misshapen(invalid))
    };
    let blank = invalid().filter(|invalid| invalid.id.is_empty()).count();
    Faults {
        blank,
        odd: invalid().count() - blank,
    }
}
