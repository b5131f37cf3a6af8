//! What the usual exports call their columns. Each list holds names as expressions write them,
//! parted by spaces, the likeliest first.

pub(super) struct Layout {
    pub(super) name: &'static str,
    /// The file has one column from each of these lists.
    pub(super) marks: &'static [&'static str],
    pub(super) ids: &'static str,
    /// The column that is filled, or with `false` blank, in a product's own row.
    pub(super) only_where: Option<(&'static str, bool)>,
    /// The column that a product's rows share, where only the first of them has its title.
    pub(super) family: &'static str,
}

pub(super) static LAYOUTS: [Layout; 4] = [
    Layout {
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
    Layout {
        name: "WooCommerce",
        marks: &["sku", "name", "type", "regular_price"],
        ids: "sku id",
        only_where: None,
        family: "",
    },
    Layout {
        name: "Magento",
        marks: &["sku", "store_view_code", "attribute_set_code product_type"],
        ids: "sku",
        only_where: Some(("store_view_code", false)),
        family: "",
    },
    Layout {
        name: "Google Merchant",
        marks: &["id", "title", "link", "image_link"],
        ids: "id",
        only_where: None,
        family: "",
    },
];

pub(super) const IDS: &str = "sku variant_sku product_sku seller_sku item_sku id reference product_id item_id item_number \
    item_no item_code product_code part_number article_number article code ref handle artikelnummer artikelnr référence \
    referencia código codice numero número nummer number asin gtin ean ean13 upc isbn barcode mpn slug";

pub(super) const TITLES: &str = "title name product_title product_name item_name item_title product titel bezeichnung \
    artikelname produktname titre nom désignation título nombre titolo nome naam navn namn nimi nazwa description";

pub(super) const PRICES: &str = "price variant_price regular_price unit_price retail_price list_price sale_price preis \
    prix precio prezzo preço prijs pris hinta cena price_tax_excluded_or_price_tax_included";

pub(super) const IMAGES: &str = "image_url image_link image_src product_image_url main_image_url image images image_urls \
    image_urls_x_y_z base_image photo_url photo picture thumbnail bild";

pub(super) const QUANTITIES: &str =
    "qty quantity stock in_stock stock_quantity inventory variant_inventory_qty";
