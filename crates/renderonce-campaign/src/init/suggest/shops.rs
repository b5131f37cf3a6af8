//! What the usual shops' exports cannot tell by themselves. Each list holds names as expressions
//! write them, parted by spaces, the likeliest first.

use renderonce_catalog::sample::Sample;

pub(super) struct Shop {
    pub(super) name: &'static str,
    /// The file has one column from each of these lists.
    marks: &'static [&'static str],
    /// What tells products apart.
    pub(super) ids: &'static str,
    /// The column that a product's rows share, with one title.
    pub(super) key: &'static str,
    /// The column that a product's rows share, whatever their titles.
    pub(super) group: &'static str,
    /// Whether a row with no title is a variant of the product above.
    pub(super) has_untitled_variants: bool,
    /// Whether a variant's row holds just another picture of the product, and not the variant's.
    pub(super) has_gallery: bool,
    /// Whether its prices are in cents, though nothing in the file says so.
    pub(super) has_cents: bool,
    /// A condition that every row must meet, and what the other rows are.
    pub(super) only: Option<(&'static str, &'static str)>,
    /// An expression for the list of a variant's options, where one cell holds them all.
    pub(super) options: Option<&'static str>,
}

pub(super) const WOOCOMMERCE: &str = "WooCommerce";
pub(super) const YANDEX: &str = "Yandex Market";

const PLAIN: Shop = Shop {
    name: "",
    marks: &[],
    ids: "",
    key: "",
    group: "",
    has_untitled_variants: false,
    has_gallery: false,
    has_cents: false,
    only: None,
    options: None,
};

static SHOPS: &[Shop] = &[
    Shop {
        name: WOOCOMMERCE,
        marks: &["sku", "name", "type", "regular_price"],
        ids: "sku id",
        ..PLAIN
    },
    Shop {
        name: "Shopify",
        marks: &[
            "handle url_handle",
            "title",
            "option1_value variant_sku variant_price",
        ],
        key: "handle url_handle",
        has_gallery: true,
        ..PLAIN
    },
    Shop {
        name: "Magento",
        marks: &["sku", "store_view_code", "attribute_set_code product_type"],
        only: Some(("store_view_code is none", "the rows of other store views")),
        ..PLAIN
    },
    Shop {
        name: "Magento",
        marks: &["sku", "_store", "_attribute_set"],
        only: Some(("sku is not none", "the further rows of each product")),
        ..PLAIN
    },
    Shop {
        name: "Wix",
        marks: &["handleid handle", "fieldtype", "name"],
        key: "handleid handle",
        ..PLAIN
    },
    Shop {
        name: "BigCommerce",
        marks: &["item_type", "product_name", "product_code_sku"],
        ids: "product_code_sku product_id",
        options: Some("product_name | split | map('split', ']') | map('last')"),
        ..PLAIN
    },
    Shop {
        name: "BigCommerce",
        marks: &["item", "name", "sku", "options"],
        options: Some(
            "options | replace('Type=', '|') | split('|') | select('startingwith', 'Value=') | map('replace', 'Value=', '')",
        ),
        ..PLAIN
    },
    Shop {
        name: "Squarespace",
        marks: &["product_id_non_editable product_type_non_editable", "title"],
        ids: "product_id_non_editable product_url variant_id_non_editable",
        has_untitled_variants: true,
        ..PLAIN
    },
    Shop {
        name: "Square",
        marks: &["item_name", "variation_name", "token reference_handle"],
        ids: "token",
        key: "item_name",
        ..PLAIN
    },
    Shop {
        name: "Ecwid",
        marks: &["type", "product_internal_id", "product_name"],
        ids: "product_sku product_internal_id product_variation_sku",
        key: "product_internal_id",
        ..PLAIN
    },
    Shop {
        name: "commercetools",
        marks: &["producttype", "variantid", "prices"],
        has_untitled_variants: true,
        has_cents: true,
        ..PLAIN
    },
    Shop {
        name: YANDEX,
        marks: &["id", "typeprefix currencyid"],
        group: "group_id",
        ..PLAIN
    },
    Shop {
        name: "Google Merchant",
        marks: &["id", "title", "link", "image_link"],
        ids: "id",
        ..PLAIN
    },
];

impl Shop {
    pub(super) fn of(sample: &Sample) -> Option<&'static Self> {
        let has_marks = |shop: &&Self| {
            shop.marks
                .iter()
                .all(|names| sample.named(names).next().is_some())
        };
        SHOPS
            .iter()
            .find(has_marks)
            .or(is_woocommerce(sample).then_some(&SHOPS[0]))
    }
}

/// WooCommerce translates its header, but not the types in its second column.
fn is_woocommerce(sample: &Sample) -> bool {
    let is_a_type = |cell: &str| {
        matches!(
            cell.split(',').next(),
            Some("simple" | "variable" | "variation" | "grouped" | "external")
        )
    };
    sample.width() > 2
        && sample.has_any(1)
        && (0..sample.height()).all(|row| {
            let kind = sample.text(row, 1);
            sample.text(row, 0).bytes().all(|it| it.is_ascii_digit())
                && (kind.is_empty() || is_a_type(&kind))
        })
}
