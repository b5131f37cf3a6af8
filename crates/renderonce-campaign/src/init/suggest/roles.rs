//! What shops call an id, a title, a price and a picture. Each list is parted by spaces, in small
//! letters, the likeliest first.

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
    referencia código codice numero número nummer number asin gtin ean ean13 upc isbn barcode mpn slug \
    ugs артикул код kod kód 商品番号 商品コード 货号 商品编号 상품코드";

pub(super) const TITLE: Role = Role {
    names: "title name product_title product_name item_name item_title product titel bezeichnung artikelname produktname \
        titre nom désignation título nombre titolo nome naam navn namn nimi nazwa",
    words: "title name titel bezeichnung titre nom désignation libellé título titulo nombre titolo nome naam navn namn nimi \
        nazwa tytuł název názov nazev naziv név megnevezés denumire nume pavadinimas nosaukums adı başlık isim tên nama \
        название наименование имя назва име όνομα τίτλος שם اسم الاسم عنوان نام नाम ชื่อ 商品名 製品名 名前 タイトル 名称 名稱 标题 標題 品名 상품명 이름",
    unless: "seo meta option attribute brand categor kategor vendor manufactur hersteller marke marca marque file image alt store \
        shop seller supplier user author color colour size type tax tag tags unit currency shipping download variant parent \
        group collection department review",
};

/// A short one serves as a title.
pub(super) const DESCRIPTIONS: &str = "description short_description item_description product_description beschreibung descripción descrizione";

pub(super) const PRICE: Role = Role {
    names: "price variant_price regular_price unit_price retail_price list_price preis prix precio prezzo preço prijs pris \
        hinta cena price_tax_excluded_or_price_tax_included",
    words: "price preis prix precio prezzo preço preco prijs pris hinta cena hind kaina cijena preț pret ár fiyat harga giá \
        цена ціна стоимость τιμή מחיר سعر السعر قیمت मूल्य ราคา 価格 値段 价格 價格 售价 售價 가격 판매가 msrp rrp mrp pvp uvp",
    unless: "cost compare purchase einkauf achat coste wholesale supplier shipping versand min max old was original \
        currency date from start end per measure cents litra litre liter grund закупоч старая",
};

/// A price with one of these is a reduced one.
pub(super) const REDUCED: &str = "sale special discount promo offer angebot aktion sonder rebajado oferta offerta soldé \
    actie promocyjna акцион скидк セール 促销 할인";

pub(super) const IMAGE: Role = Role {
    names: "image_url image_link image_src product_image_url main_image_url image images image_urls image_urls_x_y_z \
        base_image photo_url photo picture thumbnail bild",
    words: "image img photo picture pic bild foto imagen immagin afbeelding billede kuva zdjęci obraz obráz kép slika resim \
        görsel gambar ảnh изображени фото картинк зображенн εικόν תמונ صور تصویر 画像 图片 圖片 主图 이미지 thumb media gallery",
    unless: "logo brand icon swatch avatar video category flag",
};

pub(super) const QUANTITIES: &str =
    "qty quantity stock in_stock stock_quantity inventory variant_inventory_qty";

/// A column with one of these tells a product's variants apart.
pub(super) const OPTIONS: &str = "size color colour option variant variation größe farbe taille couleur talla taglia \
    colore maat kleur размер цвет material flavor flavour";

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
