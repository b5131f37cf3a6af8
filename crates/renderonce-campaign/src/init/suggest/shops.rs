//! The exports of the usual shops. Each list holds names as expressions write them, parted by
//! spaces, the likeliest first.

use renderonce_catalog::sample::Sample;

pub(super) struct Shop {
    pub(super) name: &'static str,
    /// The file has one column from each of these lists.
    marks: &'static [&'static str],
    pub(super) ids: &'static str,
    /// The column that is filled, or with `false` blank, in a product's own row.
    pub(super) only_where: Option<(&'static str, bool)>,
    /// The column that a product's rows share, where only the first of them has its title.
    pub(super) family: &'static str,
}

pub(super) const WOOCOMMERCE: &str = "WooCommerce";

static SHOPS: [Shop; 5] = [
    Shop {
        name: WOOCOMMERCE,
        marks: &["sku", "name", "type", "regular_price"],
        ids: "sku id",
        only_where: None,
        family: "",
    },
    Shop {
        name: "Shopify",
        marks: &[
            "handle url_handle",
            "title",
            "option1_value variant_sku variant_price",
        ],
        ids: "handle url_handle",
        only_where: Some(("title", true)),
        family: "handle url_handle",
    },
    Shop {
        name: "Magento",
        marks: &["sku", "store_view_code", "attribute_set_code product_type"],
        ids: "sku",
        only_where: Some(("store_view_code", false)),
        family: "",
    },
    Shop {
        name: "Wix",
        marks: &["handleid handle", "fieldtype", "name"],
        ids: "handleid handle",
        only_where: Some(("name", true)),
        family: "handleid handle",
    },
    Shop {
        name: "Google Merchant",
        marks: &["id", "title", "link", "image_link"],
        ids: "id",
        only_where: None,
        family: "",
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
