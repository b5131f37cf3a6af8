//! What shops call an id, a title, a price and a picture. Each list is parted by spaces, in small
//! letters, the likeliest first.

use renderonce_catalog::sample::Sample;

pub(super) struct Role {
    /// Whole names, as expressions write them.
    pub(super) names: &'static str,
    /// Words within a longer name, such as `Preis (EUR)`, `title_en`, `IMAGE1` or `price.amount`.
    pub(super) words: &'static str,
    /// Words that make it something else, such as a brand's name or the price of shipping.
    pub(super) unless: &'static str,
}

pub(super) const IDS: &str = "sku variant_sku product_sku seller_sku item_sku id reference product_id item_id item_number \
    item_no item_code product_code part_number article_number article code ref handle artikelnummer artikelnr référence \
    referencia código codice numero número nummer number ordernumber asin gtin ean ean13 upc isbn barcode mpn slug \
    ugs артикул код_товара код kod kód 商品番号 商品コード 货号 商品编号 상품코드";

/// Words within the name of an id.
pub(super) const ID_WORDS: &str =
    "id sku uid uuid guid code kod nr nummer код артикул идентификатор";

/// A product's name in its address, which its variants share.
pub(super) const HANDLES: &str =
    "handle url_handle product_handle slug identificador_de_url identificador_url";

/// The address of a product's page.
pub(super) const LINKS: &str = "url link product_url product_link item_url permalink";

/// What a product's variants share, though each has a title of its own.
pub(super) const GROUPS: &str = "item_group_id pair_code parent_sku parent_id parent_product_id variant_group_id id_группы_разновидностей";

/// Words within the name of a column that may tie variants together, if they have one title.
pub(super) const FAMILY_WORDS: &str = "parent master main style model template tmpl";
/// Words within the name of an id that is not a product's.
pub(super) const OTHERS_IDS: &str = "categor brand vendor supplier manufactur shop store tax image";

/// A column with one of these may name the row of a variant's product.
pub(super) const PARENTS: &str = "parent übergeordnet superior genitore hoofdproduct ascendente nadrzędny förälder \
    vater overordnet nadřazen родител батьків 親 父级 ebeveyn";

pub(super) const TITLE: Role = Role {
    names: "title name product_title product_name item_name item_title product titel bezeichnung artikelname produktname \
        titre nom désignation título nombre titolo nome naam navn namn nimi nazwa",
    words: "title name titel bezeichnung titre nom désignation libellé título titulo nombre titolo nome naam navn namn nimi \
        nazwa tytuł název názov nazev naziv név megnevezés denumire nume pavadinimas nosaukums adı başlık isim tên nama \
        название наименование имя назва име όνομα τίτλος שם اسم الاسم عنوان نام नाम ชื่อ 商品名 製品名 名前 タイトル 名称 名稱 标题 標題 品名 상품명 이름",
    unless: "seo meta option attribute brand categor kategor vendor manufactur hersteller marke marca marque file image alt store \
        shop seller supplier user author color colour size type tax tag tags unit currency shipping download variant parent \
        producer producent feature id locale scope language group collection department review variation propiedad variação",
};

pub(super) const BRANDS: &str = "vendor brand make manufacturer hersteller marke marca marque";
pub(super) const MODELS: &str = "model model_name modell modelo modèle";

/// One that is short, and no sentence, serves as a title.
pub(super) const DESCRIPTIONS: &str = "description short_description item_description product_description beschreibung descripción descrizione";

pub(super) const PRICE: Role = Role {
    names: "price variant_price regular_price product_price selling_price price_tax_excluded_or_price_tax_included \
        unit_price retail_price list_price preis prix precio prezzo preço prijs pris hinta cena unit_amount",
    words: "price preis prix precio prezzo preço preco prijs pris hinta cena hind kaina cijena preț pret ár fiyat harga giá \
        цена ціна стоимость τιμή מחיר سعر السعر قیمت मूल्य ราคา 価格 値段 价格 價格 售价 售價 가격 판매가 vk pvp msrp rrp mrp uvp",
    unless: "cost compare purchase einkauf achat coste wholesale supplier shipping versand max old was original \
        currency date from end per measure litra litre liter grund закупоч старая id digits divisor precision rate \
        percent strike zakup quantity qty",
};

/// A price that includes tax, or does not: whole words, and then those that may be parts of one.
pub(super) const GROSS: [&str; 2] = [
    "gross ttc inc incl inkl including included with con com vat ндс dph",
    "brutto bruto 税込 含税",
];
pub(super) const NET: [&str; 2] = [
    "net neto ht ex excl exkl excluding excluded without ohne sin sem bez без",
    "netto 税抜 税別 不含税",
];

/// A price with one of these is only what the maker recommends.
pub(super) const RECOMMENDED: &str = "msrp rrp mrp uvp";

/// When a sale begins or ends.
pub(super) const PERIODS: &str = "date from to until start end ends begin datum von bis";

/// A price with one of these is a reduced one.
pub(super) const REDUCED: &str = "sale special discount promo action angebot aktion sonder rebajado promozion oferta offerta soldé \
    actie promocyjna акцион скидк セール 促销 할인";

pub(super) const IMAGE: Role = Role {
    names: "image_url image_link image_src product_image_url main_image_url image images image_urls image_urls_x_y_z \
        base_image img_url photo_url photo picture thumbnail bild",
    words: "image img imgs photo picture pic pics bild foto imagen immagin afbeelding billede kuva zdjęci obraz obráz kép slika resim \
        görsel gambar ảnh изображени фото картинк зображенн εικόν תמונ صور تصویر 画像 图片 圖片 主图 이미지 thumb media gallery \
        attachment asset",
    unless: "logo brand icon swatch avatar video category flag",
};

/// What marks a picture as the main one, as a lesser one, or as the first of several.
pub(super) const MAIN: &str = "main primary featured cover default principal hauptbild";
pub(super) const LESSER: &str = "additional other extra more thumb small gallery";
pub(super) const POSITIONS: &str = "position order rank";

pub(super) const QUANTITIES: &str =
    "qty quantity stock in_stock stock_quantity inventory variant_inventory_qty";

/// Columns that tell a product's variants apart.
const OPTIONS: &str = "variation_name variant_title variant_name variant variation option options relationship_details \
    color colour color_name farbe couleur colore kleur цвет size size_name größe taille talla taglia maat размер \
    flavor flavour pattern material";

/// Words within the name of an option that is not listed above, and words that make it none.
pub(super) const OPTION_WORDS: [&str; 2] = [
    "variant variation option attribute edition param size color colour name",
    "id code barcode price cost weight stock inventory image file",
];

const TOTALS: &str = "total totals subtotal sum summe gesamt gesamtsumme totale totaal totalt suma summa razem celkem \
    yhteensä toplam итого всего разом 合計 合计 总计 합계";

/// Whether a cell says "Total", "Grand total:" or the like.
pub(super) fn is_total(cell: &str) -> bool {
    let is_word = |word: &String| TOTALS.split_whitespace().any(|known| known == word);
    cell.len() < 24
        && matches!(&words(cell)[..], [word] | [_, word] if is_word(word) && !cell.contains(char::is_numeric)
        && (!cell.contains(' ') || cell.to_lowercase().starts_with("grand")))
}

/// The columns that hold variants' options: numbered ones such as `Option1 Value`, or else those
/// that are named for one.
pub(super) fn options(sample: &Sample) -> Vec<usize> {
    let is_value = |&column: &usize| {
        let (name, words) = (sample.name(column), words(&sample.name(column)));
        let has = |list| rank(list, &words).is_some();
        let is_named = has("option attribute variation propiedad variação")
            && has("value choices description valor");
        // Shoptet writes `variant:Size`, and Ecwid `product_variation_option_{Size}`.
        let is_named = is_named
            || name.starts_with("variant:")
            || name.starts_with("product_variation_option");
        // Shopify has three, of which today's export may use fewer.
        is_named && (sample.has_any(column) || (words[0] == "option" && words.len() == 3))
    };
    // Etsy lists all of a product's choices in one cell, and Shopify's JSON does so in objects.
    let is_one_choice = |&column: &usize| {
        let is_plural = words(&sample.name(column)).contains(&"values".into());
        let is_list = |row| is_plural && sample.text(row, column).contains(',');
        let is_nested = |row| sample.text(row, column).starts_with(['[', '{']);
        !(0..sample.height())
            .any(|row| is_list(row) || (is_nested(row) && !sample.value(row, column).is_string()))
    };
    let values = sample.usable().filter(is_value).filter(is_one_choice);
    let values: Vec<usize> = values.collect();
    let named = sample.named(OPTIONS).filter(|&it| sample.has_any(it));
    match values.iter().any(|&column| sample.has_any(column)) {
        true => values,
        false => values
            .into_iter()
            .chain(named.filter(is_one_choice))
            .collect(),
    }
}

/// What a template's rows above the products say of each column.
pub(super) const GUIDANCE: &str = "required optional mandatory recommended conditional conditionally pflichtfeld obligatoire \
    facultatif obligatorio opcional";

/// The column that holds the products' names, as far as the columns' own names tell.
pub fn title_column(columns: &[String]) -> Option<&str> {
    let likeliness = |column: &String| {
        let (words, mut names) = (words(column), TITLE.names.split_whitespace());
        let whole = names.position(|name| name == words.join("_"));
        let part = || rank(TITLE.words, &words).filter(|_| rank(TITLE.unless, &words).is_none());
        Some((whole.is_none(), whole.or_else(part)?))
    };
    let ranked = columns.iter().filter_map(|it| Some((likeliness(it)?, it)));
    ranked.min_by_key(|it| it.0).map(|it| it.1.as_str())
}

/// The place in `list` of its first word that one of `words` is. A longer one may also be a part
/// of it, as in `Verkaufspreis`, and so may one of a script that has no spaces.
pub(super) fn rank(list: &str, words: &[String]) -> Option<usize> {
    list.split_whitespace().position(|known| {
        let may_be_a_part = known.chars().count() >= 4 || known.starts_with(|c| c >= '\u{E00}');
        words
            .iter()
            .any(|word| word == known || (may_be_a_part && word.contains(known)))
    })
}

/// The words of a name in small letters: `mainImage_2` has `main`, `image` and `2`.
pub(super) fn words(name: &str) -> Vec<String> {
    let (mut spaced, mut last) = (String::new(), ' ');
    for c in name.chars() {
        if (c.is_uppercase() && last.is_lowercase()) || c.is_numeric() != last.is_numeric() {
            spaced.push(' ');
        }
        spaced.push(if c.is_ascii_punctuation() { ' ' } else { c });
        last = c;
    }
    spaced
        .to_lowercase()
        .split_whitespace()
        .map(str::to_owned)
        .collect()
}
