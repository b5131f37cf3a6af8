//! Finding a file's layout, from the way that its rows are tied together.

use std::collections::HashSet;

use renderonce_catalog::sample::{Sample, first_url, looks_like_number};

use super::super::literal;
use super::super::roles::{
    self, DESCRIPTIONS, FAMILY_WORDS, GROUPS, HANDLES, ID_WORDS, IDS, LINKS, OPTION_WORDS,
    OTHERS_IDS, PARENTS,
};
use super::super::shops::{Shop, WOOCOMMERCE};
use super::{Head, Layout, Link, attribute};

const KIND_COLUMNS: &str = "item_type item field_type row_type record_type type relationship";
const VARIANT_KINDS: [&str; 5] = [
    "variant",
    "variation",
    "sku",
    "product_variation",
    "combination",
];
const PICTURE_KINDS: [&str; 3] = ["image", "media", "picture"];
const OTHER_KINDS: [&str; 6] = [
    "rule",
    "video",
    "option",
    "product_option",
    "category",
    "compatibility",
];

impl Layout {
    /// `title` is the column that every product fills, if there is one.
    pub(in super::super) fn of(sample: &Sample, shop: Option<&Shop>, title: Option<usize>) -> Self {
        let options = roles::options(sample);
        let file = File {
            sample,
            shop,
            title,
            options: &options,
        };
        let mut layout = (file.by_reference())
            .or_else(|| file.by_type())
            .or_else(|| file.by_kind())
            .or_else(|| file.by_key())
            .or_else(|| file.by_blank_titles())
            .unwrap_or_default();
        layout.has_price_rules |= sample.named("surcharge").any(|it| sample.has_any(it));
        layout.strays.extend(
            shop.and_then(|shop| shop.only)
                .map(|(only, what)| (only.to_owned(), what)),
        );
        layout.strays.extend(file.totals());
        if layout.options.is_empty() {
            layout.options = options;
        }
        layout
    }
}

struct File<'a> {
    sample: &'a Sample,
    shop: Option<&'a Shop>,
    title: Option<usize>,
    options: &'a [usize],
}

impl File<'_> {
    fn rows(&self) -> std::ops::Range<usize> {
        0..self.sample.height()
    }

    fn is_filled(&self, row: usize, column: usize) -> bool {
        !self.sample.text(row, column).is_empty()
    }

    /// Whether the column's name has one of these words.
    fn has(&self, column: usize, words: &str) -> bool {
        roles::rank(words, &roles::words(&self.sample.name(column))).is_some()
    }

    /// The columns that could be options by their names, and in which a product's rows differ.
    fn differences(&self, key: usize) -> Vec<usize> {
        let (sample, [words, unless]) = (self.sample, OPTION_WORDS);
        let groups = sample.groups(key);
        let is_option = |&column: &usize| {
            let text = |row: usize| sample.text(row, column);
            let differs = |rows: &Vec<usize>| rows.iter().any(|&row| text(row) != text(rows[0]));
            let is_wordy = |row| text(row).contains(char::is_alphabetic);
            let is_other = |row| text(row).contains(['{', '<']) || first_url(&text(row)).is_some();
            groups.iter().any(differs) && self.rows().any(is_wordy) && !self.rows().any(is_other)
        };
        let is_named = |&it: &usize| {
            self.has(it, words)
                && !self.has(it, unless)
                && (self.has(it, "name") || !self.has(it, "sku"))
        };
        // Another language's title differs wherever the title does.
        let is_title = |&it: &usize| {
            Some(it) == self.title
                || (self.has(it, "name") && !self.has(it, "sku variant variation"))
        };
        let named = sample.usable().filter(is_named).filter(|it| !is_title(it));
        named.filter(is_option).collect()
    }

    /// Not the column alone, as a size `0` is false in a condition.
    fn filled(&self, column: usize) -> String {
        format!("{} is not none", self.sample.expression(column))
    }

    fn is_woocommerce(&self) -> bool {
        self.shop.is_some_and(|shop| shop.name == WOOCOMMERCE)
    }

    /// A variant names its product's row, as in WooCommerce, Shopware and Amazon's templates. In
    /// Magento's exports the product names its variants.
    fn by_reference(&self) -> Option<Layout> {
        let sample = self.sample;
        let is_named = |column| self.has(column, PARENTS) && !self.has(column, "categor kategor");
        let ids: Vec<usize> = match self.is_woocommerce() {
            // Whatever the language, it begins with the id, the type and the SKU.
            true => (sample.named("sku").next().or(Some(2)).into_iter())
                .chain(sample.named("id"))
                .collect(),
            false => {
                let is_id = |&it: &usize| {
                    self.has(it, ID_WORDS) && !self.has(it, OTHERS_IDS) && !is_named(it)
                };
                sample
                    .named(IDS)
                    .chain(sample.usable().filter(is_id))
                    .collect()
            }
        };
        let keys_of = |column: usize| {
            let names: HashSet<_> = self
                .rows()
                .map(|row| sample.text(row, column))
                .filter(|it| !it.is_empty() && it != "0")
                .collect();
            let is_key = |&key: &usize| {
                let values: HashSet<_> = self.rows().map(|row| sample.text(row, key)).collect();
                let found = names
                    .iter()
                    .filter(|name| values.contains(name.trim_start_matches("id:")));
                key != column && found.count() * 2 > names.len()
            };
            match self.is_woocommerce() {
                true => ids.clone(),
                false => ids.iter().copied().find(is_key).into_iter().collect(),
            }
        };
        let mut columns = sample.usable().filter(|&column| is_named(column));
        let magentos = sample
            .named("configurable_variations")
            .zip(sample.named("sku"))
            .next();
        let (column, keys) = (magentos.map(|(column, key)| (column, vec![key]))).or_else(|| {
            columns.find_map(|it| Some((it, keys_of(it))).filter(|it| !it.1.is_empty()))
        })?;
        Some(Layout {
            link: Link::Names(column, keys),
            head: Head::OwnRow,
            products: Some("row == parent".into()),
            variants: Some("row != parent or children | length == 1".into()),
            ..Layout::default()
        })
    }

    /// WooCommerce's types tell what each row is, also in an export that lacks the parents.
    fn by_type(&self) -> Option<Layout> {
        let kind = self
            .is_woocommerce()
            .then(|| self.sample.named("type").next().unwrap_or(1))?;
        let kind = self.sample.expression(kind);
        Some(Layout {
            products: Some(format!("'variation' not in {kind} | default('')")),
            variants: Some(format!("{kind} != 'variable'")),
            ..Layout::default()
        })
    }

    /// A column says what each row is, as in BigCommerce, Wix, Ecwid and eBay's files.
    fn by_kind(&self) -> Option<Layout> {
        self.sample
            .named(KIND_COLUMNS)
            .find_map(|column| self.with_kinds(column))
    }

    fn with_kinds(&self, column: usize) -> Option<Layout> {
        let sample = self.sample;
        let kinds: Vec<String> = self
            .rows()
            .map(|row| sample.text(row, column).to_lowercase())
            .collect();
        let first = |words: &[&str]| kinds.iter().position(|kind| words.contains(&kind.as_str()));
        let (product, variant) = (first(&["product"]), first(&VARIANT_KINDS));
        let own_kind = if product.is_some() { "product" } else { "" };
        let parts = [&VARIANT_KINDS[..], &PICTURE_KINDS, &OTHER_KINDS].concat();
        let known = kinds
            .iter()
            .filter(|kind| *kind == own_kind || parts.contains(&kind.as_str()));
        // A shop may well sell videos, but those have titles.
        let is_untitled = |row| self.title.is_some_and(|title| !self.is_filled(row, title));
        let has_parts = variant.is_some() || first(&parts).is_some_and(is_untitled);
        let is_meant = has_parts || (product.is_some() && self.shop.is_some());
        if !is_meant || first(&[own_kind]).is_none() || known.count() * 10 < kinds.len() * 9 {
            return None;
        }
        let kind = sample.expression(column);
        let key = self.shop.and_then(|shop| sample.named(shop.key).next());
        let key = key.filter(|&key| self.rows().all(|row| self.is_filled(row, key)));
        let (link, products) = match product {
            Some(row) => (
                key.map_or_else(
                    || Link::Below(column, sample.text(row, column).into()),
                    Link::Key,
                ),
                format!("{kind} | lower == 'product'"),
            ),
            None => (
                Link::Below(self.title?, "*".into()),
                format!("{kind} is none"),
            ),
        };
        let variants = variant.zip(attribute(sample, column)).map(|(row, name)| {
            let word = literal(&sample.text(row, column));
            format!("{kind} == {word} or ({products} and {word} not in children | map(attribute={name}) | list)")
        });
        Some(Layout {
            link,
            head: Head::OwnRow,
            variants: variants.or(Some(products.clone())),
            products: Some(products),
            has_picture_rows: first(&PICTURE_KINDS).is_some(),
            has_price_rules: first(&["rule"]).is_some(),
            ..Layout::default()
        })
    }

    /// A product's rows share a value, such as Shopify's handle or Google's `item_group_id`.
    fn by_key(&self) -> Option<Layout> {
        let (sample, title) = (self.sample, self.title?);
        // Whether in most of a column's groups, the words of the titles are `alike`.
        let mostly_agree = |key: usize, alike: fn(&[Vec<String>]) -> bool| {
            let groups = sample.groups(key);
            let agree = groups.iter().filter(|rows| {
                let titles = rows
                    .iter()
                    .map(|&row| roles::words(&sample.text(row, title)));
                let titles: Vec<_> = titles.filter(|it| !it.is_empty()).collect();
                !titles.is_empty() && alike(&titles)
            });
            !groups.is_empty() && agree.count() * 2 >= groups.len()
        };
        let are_same = |titles: &[Vec<String>]| titles.iter().all(|it| *it == titles[0]);
        // As "Red tee" and "Blue tee" do.
        let share_a_word = |titles: &[Vec<String>]| {
            let mut words = titles[0].iter();
            words.any(|word| titles.iter().all(|it| it.contains(word)))
        };
        let has_variant_ids = sample
            .named("variant_id variation_id variant_sku")
            .next()
            .is_some();
        let mut groups = (sample.named(GROUPS))
            .chain(sample.named(self.shop.map_or("", |shop| shop.group)))
            .chain(sample.named("product_id").filter(|_| has_variant_ids));
        let shop_key = self.shop.and_then(|shop| sample.named(shop.key).next());
        if let Some(key) = groups.find(|&key| shop_key.is_none() && mostly_agree(key, share_a_word))
        {
            return Some(self.with_key(key, title, "row == parent".into()));
        }
        let first_id = sample.named(IDS).chain(sample.named(LINKS)).next();
        let keys = sample.named(HANDLES).chain(sample.named("product_id"));
        let is_family = |&it: &usize| {
            (self.has(it, ID_WORDS) || self.has(it, FAMILY_WORDS)) && !self.has(it, OTHERS_IDS)
        };
        // An id that is repeated here and there is a mistake, unless its name says otherwise.
        let is_shared = |&it: &usize| sample.groups(it).concat().len() * 10 > sample.height();
        let unusual = sample.usable().filter(is_family).filter(is_shared);
        // Nor may such a mistake hide that the rows without a title belong to the one above.
        let untitled = self
            .rows()
            .filter(|&row| !self.is_filled(row, title))
            .count();
        let is_ordered = self
            .by_blank_titles()
            .is_some_and(|it| it.link != Link::None);
        let ties_untitled = |key: usize| {
            let tied = sample.groups(key).concat().into_iter();
            !is_ordered || tied.filter(|&row| !self.is_filled(row, title)).count() * 2 >= untitled
        };
        let mut keys = keys.chain(first_id).chain(unusual);
        let key = shop_key
            .or_else(|| keys.find(|&key| mostly_agree(key, are_same) && ties_untitled(key)))?;
        // Two products that share a key by mistake are both kept.
        let [own, parents] = ["row", "parent"].map(|owner| sample.expression_of(owner, title));
        let products = match key == title {
            true => "row == parent".into(),
            false => format!("row == parent or {own} | default({parents}) != {parents}"),
        };
        Some(self.with_key(key, title, products))
    }

    /// `products` serves if a product's further rows have titles too.
    fn with_key(&self, key: usize, title: usize, products: String) -> Layout {
        let options = match self.options {
            [] => self.differences(key),
            named => named.to_vec(),
        };
        let file = File {
            options: &options,
            ..*self
        };
        let layout = file.with_key_and_options(key, title, products);
        Layout { options, ..layout }
    }

    fn with_key_and_options(&self, key: usize, title: usize, products: String) -> Layout {
        let groups = self.sample.groups(key);
        let further: Vec<usize> = groups.iter().flat_map(|rows| &rows[1..]).copied().collect();
        let is_titled = |&row: &usize| self.is_filled(row, title);
        if key == title || further.iter().filter(|row| is_titled(row)).count() * 2 > further.len() {
            let is_further_id =
                |id: usize| id != key && self.sample.faults(&[id]).total() * 2 < further.len();
            let worded = self.sample.usable().filter(|&it| {
                self.has(it, "sku variant variation")
                    && self.has(it, ID_WORDS)
                    && !self.has(it, "image")
            });
            let variants = match self.sample.named(IDS).chain(worded).any(is_further_id) {
                true => None,
                false => Some(
                    self.or_any_option("row == parent", &further)
                        .unwrap_or(products.clone()),
                ),
            };
            return Layout {
                link: Link::Key(key),
                products: Some(products),
                variants,
                ..Layout::default()
            };
        }
        // A product that lacks its title is kept, so that the plan tells of it.
        let later: HashSet<&usize> = further.iter().collect();
        let lacks_title =
            |row| self.is_filled(row, key) && !is_titled(&row) && !later.contains(&row);
        let products = match self.rows().any(lacks_title) {
            true => format!(
                "{} or (row == parent and {})",
                self.filled(title),
                self.filled(key)
            ),
            false => self.filled(title),
        };
        let leads: Vec<usize> = groups.iter().map(|rows| rows[0]).collect();
        self.with_untitled(Link::Key(key), products, &leads, &further)
    }

    /// Rows with no title belong to the product above, as in Squarespace's and Vendure's exports.
    fn by_blank_titles(&self) -> Option<Layout> {
        let (sample, title) = (self.sample, self.title?);
        let untitled: Vec<usize> = self
            .rows()
            .filter(|&row| !self.is_filled(row, title))
            .collect();
        let mostly = |holds: &dyn Fn(usize) -> bool| {
            untitled.iter().filter(|&&row| holds(row)).count() * 2 > untitled.len()
        };
        let has_any = |row, columns: &[usize]| columns.iter().any(|&it| self.is_filled(row, it));
        let ids: Vec<usize> = sample.named(IDS).collect();
        let mut own = sample
            .named(HANDLES)
            .chain(sample.named("product_id product_id_non_editable"));
        let lacks_own_id =
            own.any(|id| sample.has_any(id) && mostly(&|row| !self.is_filled(row, id)));
        let has_picture = |row| {
            sample
                .filled()
                .any(|it| first_url(&sample.text(row, it)).is_some())
        };
        let descriptions: Vec<usize> = sample.named(DESCRIPTIONS).collect();
        // Otherwise they are products that lack their titles, and must not be hidden.
        let are_variants =
            mostly(&|row| has_any(row, self.options) && !has_any(row, &descriptions))
                && untitled.len() * 10 > sample.height();
        let have_no_id = !ids.is_empty() && mostly(&|row| !has_any(row, &ids));
        let is_expected = self.shop.is_some_and(|shop| shop.has_untitled_variants);
        let products = self.filled(title);
        if !(is_expected || lacks_own_id || are_variants || (have_no_id && mostly(&has_picture))) {
            // Such as a heading, a note or a sum with no label.
            let is_stray = |&row: &usize| !ids.is_empty() && !has_any(row, &ids);
            let stray = || format!("{products} or {}", self.filled(ids[0]));
            let strays = untitled
                .iter()
                .any(is_stray)
                .then(|| (stray(), "rows with no id and no title"));
            return Some(Layout {
                strays: strays.into_iter().collect(),
                ..Layout::default()
            });
        }
        let leads = untitled.iter().filter_map(|row| row.checked_sub(1));
        let leads: Vec<usize> = leads.filter(|&row| self.is_filled(row, title)).collect();
        Some(self.with_untitled(Link::Below(title, "*".into()), products, &leads, &untitled))
    }

    /// `leads` are the first rows of the products that have several, and `further` their others.
    fn with_untitled(
        &self,
        link: Link,
        products: String,
        leads: &[usize],
        further: &[usize],
    ) -> Layout {
        let sample = self.sample;
        let has_any = |rows: &[usize], column| rows.iter().any(|&row| self.is_filled(row, column));
        let option = self
            .options
            .iter()
            .copied()
            .find(|&it| has_any(further, it));
        let own_row = option.filter(|&it| !has_any(leads, it));
        if let Some((option, name)) = own_row.and_then(|it| Some((it, attribute(sample, it)?))) {
            let variants = format!(
                "{} or (row == parent and children | rejectattr({name}, 'none') | list | length == 0)",
                self.filled(option)
            );
            return Layout {
                link,
                head: Head::OwnRow,
                products: Some(products),
                variants: Some(variants),
                ..Layout::default()
            };
        }
        let id = sample
            .named(IDS)
            .find(|&id| link != Link::Key(id) && has_any(further, id));
        let by_id = id.map(|id| format!("{products} or {}", self.filled(id)));
        // The sample may end before the first variant.
        let by_first = self
            .options
            .first()
            .map(|&it| format!("{products} or {}", self.filled(it)));
        let variants = self
            .or_any_option(&products, further)
            .or(by_id)
            .or(by_first);
        Layout {
            link,
            head: Head::FirstVariant,
            variants: variants.or(Some(products.clone())),
            products: Some(products),
            ..Layout::default()
        }
    }

    /// `condition`, or one of the fewest options that `rows` need. `None` if they have none.
    fn or_any_option(&self, condition: &str, rows: &[usize]) -> Option<String> {
        let (mut rest, mut text) = (rows.to_vec(), condition.to_owned());
        for &option in self.options {
            if rest
                .extract_if(.., |row| self.is_filled(*row, option))
                .count()
                > 0
            {
                text += &format!(" or {}", self.filled(option));
            }
        }
        (rest.len() < rows.len()).then_some(text)
    }

    /// Rows that begin with a word such as "Total", and hold only numbers after it.
    fn totals(&self) -> Vec<(String, &'static str)> {
        let sample = self.sample;
        let condition = |row| {
            let mut cells = sample
                .filled()
                .map(|it| (it, sample.text(row, it)))
                .filter(|it| !it.1.is_empty());
            let (column, label) = cells.next().filter(|(_, label)| roles::is_total(label))?;
            let is_count =
                |text: &str| looks_like_number(text) || text.starts_with(char::is_numeric);
            let is_sum = cells.all(|(_, text)| is_count(&text));
            is_sum.then(|| format!("{} != {}", sample.expression(column), literal(&label)))
        };
        let mut conditions: Vec<String> = self.rows().filter_map(condition).collect();
        conditions.sort();
        conditions.dedup();
        conditions
            .into_iter()
            .map(|it| (it, "the lines that sum the columns"))
            .collect()
    }
}
