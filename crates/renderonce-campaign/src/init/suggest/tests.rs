use renderonce_catalog::{Error, Source};

use super::{Suggestion, suggest};

fn assert_refused(outcome: Result<Suggestion, Error>, parts: &[&str]) {
    let error = outcome.unwrap_err().to_string();
    assert!(parts.iter().all(|part| error.contains(part)), "{error}");
}

fn suggested(file: &str, id: &[&str]) -> Result<Suggestion, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("catalog");
    std::fs::write(&path, file).unwrap();
    suggest(
        folder.path(),
        &Source::new("catalog", id.iter().copied()),
        Default::default(),
    )
}

fn summary(file: &str, id: &[&str]) -> String {
    let it = suggested(file, id).unwrap();
    let members: Vec<String> = it
        .members
        .iter()
        .map(|(name, template)| format!("{name}={template}"))
        .collect();
    format!(
        "{} {:?} where {} rows {}: {}",
        it.reasons[0]
            .strip_prefix("The columns are those of a ")
            .and_then(|rest| rest.strip_suffix(" export."))
            .unwrap_or("-"),
        it.source.id,
        it.source.filter.as_deref().unwrap_or("-"),
        it.rows,
        members.join(" ")
    )
}

const SHOPIFY: &str = "Handle,Title,Option1 Value,Variant SKU,Variant Price,Image Src\n\
    mug,Mug,S,M,5.00,https://example.com/1.jpg\nmug,,L,M,6.00,\nmug,,,,,https://example.com/2.jpg\npan,Pan,One,,9.00,\n";

#[test]
fn known_layouts_are_recognised() {
    let rest = "price={{ variant_price | number | optional }} image_url={{ image_src | urls | first | optional }}";
    assert_eq!(
        summary(SHOPIFY, &[]),
        format!(r#"Shopify ["Handle"] where title rows 2: title={{{{ title }}}} {rest}"#)
    );
    assert_eq!(
        summary(SHOPIFY, &["handle", "option1 value"]),
        format!(
            r#"Shopify ["Handle", "Option1 Value"] where option1_value rows 3: title={{{{ parent.title }}}} {rest}"#
        )
    );
    assert_eq!(
        summary(
            "ID,Type,SKU,Name,Regular price,Images\n1,simple,,Mug,,\"https://example.com/a, https://example.com/b\"\n2,simple,P,Pan,,\n",
            &[]
        ),
        r#"WooCommerce ["ID"] where - rows 2: title={{ name }} image_url={{ images | urls | first | optional }}"#
    );
    assert_eq!(
        summary(
            "sku,store_view_code,product_type,name,base_image\nA,,simple,Mug,/m/a.jpg\nA,de,simple,Becher,\n",
            &[]
        ),
        r#"Magento ["sku"] where not store_view_code rows 1: title={{ name }}"#
    );
    assert_eq!(
        summary(
            "id\ttitle\tlink\timage_link\tprice\nA\tMug\tx\t\t15.00 USD\n",
            &[]
        ),
        r#"Google Merchant ["id"] where - rows 1: title={{ title }} price={{ price | number | optional }}"#
    );
}

#[test]
fn it_steps_back_from_what_would_leave_a_row_invalid() {
    let file = "Our range\nSKU;Size;Name;Price\nA;S;Mug;1,234\nA;L;Cup;5\nB;S;;5\n";
    assert_eq!(
        summary(file, &[]),
        r#"- ["SKU", "Size"] where - rows 3: title={{ name | default(sku) }}"#
    );
    assert!(
        suggested(file, &[])
            .unwrap()
            .reasons
            .iter()
            .any(|reason| reason.contains("`price` cannot") && reason.contains("ambiguous"))
    );
}

#[test]
fn an_id_is_unique_in_the_whole_file_and_not_only_the_sample() {
    let rows: String = (0..6000)
        .map(|row| format!("{},{row}\n", row % 5999))
        .collect();
    assert_eq!(
        suggested(&format!("sku,ean\n{rows}"), &[])
            .unwrap()
            .source
            .id,
        ["ean"]
    );
}

#[test]
fn columns_are_named_as_expressions_need_them() {
    let columns = suggested("Tuote nro,2nd,Tag,Tag,In\nA,1,x,y,z\n", &[])
        .unwrap()
        .columns;
    assert_eq!(
        columns,
        [
            "tuote_nro",
            r#"row["2nd"]"#,
            r#"columns["Tag"][0]"#,
            r#"columns["Tag"][1]"#,
            r#"row["In"]"#
        ]
    );
}

#[test]
fn a_damaged_row_is_told_and_an_id_that_repeats_is_refused() {
    assert!(
        suggested("sku,name\nA,Mug\nB,Pan, big\n", &[])
            .unwrap()
            .reasons
            .last()
            .unwrap()
            .contains("line 3")
    );
    assert_refused(
        suggested("sku,name\nA,Mug\nA,Pan\n", &["sku"]),
        &["line 2", "repeated"],
    );
    assert_refused(
        suggested("sku,name\nA,Mug\nA,Mug\n", &[]),
        &["tells all of its rows apart", "line 3 repeats line 2"],
    );
    assert_refused(
        suggested("sku,name\nA,Mug\n", &["code"]),
        &["no column `code`"],
    );
}

#[test]
fn a_cell_a_stock_or_a_wrapper_does_not_mislead_it() {
    let stray_word = suggested("Art,Text,Typ\nA1,Red mug,kit\nB1,Blue mug,product\n", &[]).unwrap();
    assert_eq!(
        (stray_word.source.id, stray_word.rows),
        (vec!["Art".into()], 2)
    );
    let sizes = suggested("sku,qty,size\nA,1,S\nA,2,M\nB,1,S\n", &[]).unwrap();
    assert_eq!(sizes.source.id, ["sku", "size"]);
    for wrapped in [
        r#"{"total":1,"products":[{"sku":"A"}]}"#,
        r#"{"products":[{"sku":"A"}]}"#,
    ] {
        assert_eq!(
            suggested(wrapped, &[]).unwrap().source.rows.unwrap(),
            "products"
        );
    }
    let reasons = suggested("Stock list\nsku,title\nA,Mug\nB,#N/A\n", &[])
        .unwrap()
        .reasons
        .join(" ");
    for reason in [
        "header is on line 2",
        "cannot come from `title`, because on line 4",
    ] {
        assert!(reasons.contains(reason), "{reasons}");
    }
}

#[test]
fn the_title_the_price_and_the_picture_are_found_under_any_header() {
    let cells = "A1;Acme;Blue mug;3,10;\"9,90 €\";https://shop.test/p/1;https://shop.test/1.jpg\nA2;Acme;Red pan;2,5;\"19,00 €\";https://shop.test/p/2;https://shop.test/2.jpg\n";
    for (header, found) in [
        (
            "Art.-Nr.;Markenname;Produktbezeichnung;Einkaufspreis;Verkaufspreis (EUR);Link;Bild 1",
            "produktbezeichnung verkaufspreis_eur bild_1",
        ),
        (
            "sku;brand_name;name-en_US;cost_price;price-EUR;url;mainImageUrl",
            "name_en_us price_eur mainimageurl",
        ),
        (
            "品番;ブランド;商品名（日本語）;原価;販売価格;ページ;商品画像",
            "商品名_日本語 販売価格 商品画像",
        ),
        ("a;b;c;d;e;f;g", "c e g"),
    ] {
        let members = suggested(&format!("{header}\n{cells}"), &[])
            .unwrap()
            .members;
        let columns: Vec<_> = members
            .iter()
            .map(|(_, template)| template.split(' ').nth(1).unwrap())
            .collect();
        assert_eq!(columns.join(" "), found);
    }
    let nested = r#"[{"id": 1, "name": {"de": "Becher", "en": "Mug"}, "prices": [{"currency": "EUR", "amount": 9.5}], "media": [{"full url": "https://shop.test/1"}]}]"#;
    assert_eq!(
        summary(nested, &[]),
        r#"- ["id"] where - rows 1: title={{ name.en }} price={{ prices[0].amount | number | optional }} image_url={{ media[0]["full url"] | urls | first | optional }}"#
    );
    let reasons = suggested("sku,qty\nA1,2\n", &[]).unwrap().reasons.join(" ");
    assert!(
        reasons.contains("`title` is only the id") && reasons.contains("`--title`"),
        "{reasons}"
    );
}

#[test]
fn other_cells_settle_the_decimal_mark_or_nothing_does() {
    let price = |cells: [&str; 2]| {
        let members = suggested(
            &format!("sku;name;price\nA;Mug;{}\nB;Pan;{}\n", cells[0], cells[1]),
            &[],
        )
        .unwrap()
        .members;
        members.get(1).map(|(_, template)| template.clone())
    };
    assert_eq!(
        price(["1.299", "9,90"]).unwrap(),
        "{{ price | number(decimal=',') | optional }}"
    );
    assert_eq!(
        price(["1,299", "1,000,000"]).unwrap(),
        "{{ price | number(decimal='.') | optional }}"
    );
    assert_eq!(price(["1,299", "2,500"]), None);
}

#[test]
fn each_product_comes_once() {
    for (file, expected) in [
        (
            "sku,name,tag\nA,Mug,a\nA,,b\n,,c\nB,Pan,a\n",
            r#"["sku"] where name rows 2"#,
        ),
        (
            "sku,name,option\nA,Mug,S\nA-L,,L\nB,Pan,\n",
            r#"["sku"] where name rows 2"#,
        ),
        (
            "sku,name,pos\nA,Mug,1\nA,Mug,2\nB,Pan,\n",
            r#"["sku"] where pos | default('-') == parent.pos | default('-') rows 2"#,
        ),
        (
            "sku,name,colour\nA,Mug,red\nA,Mug,blue\n",
            r#"["sku", "colour"] where - rows 2"#,
        ),
        (
            "sku,name,price\nRequired,Required,Optional\nA,Mug,5\n",
            r#"["sku"] where - rows 1"#,
        ),
        (
            "SKU,Name,Price,Qty\nsku_code,item_name,price,quantity\nA,Mug,5,1\n",
            r#"["SKU"] where - rows 1"#,
        ),
        (
            "sku,name,price,qty\nA,Mug,n/a,n/a\nB,Pan,5,1\n",
            r#"["sku"] where - rows 2"#,
        ),
        (
            "TemplateType=fptcustom\nSeller SKU\tProduct Name\nitem_sku\titem_name\nA\tMug\n",
            r#"["item_sku"] where - rows 1"#,
        ),
    ] {
        assert!(
            summary(file, &[]).contains(expected),
            "{}",
            summary(file, &[])
        );
    }
}

#[test]
fn a_title_that_falls_back_on_the_id_is_told() {
    let reasons = |file| suggested(file, &[]).unwrap().reasons.join(" ");
    assert!(reasons("sku,name\nA,Mug\nB,\n").contains("`name` is blank in some rows"));
    assert!(!reasons("sku,name\nA,Mug\nB,Pan\n").contains("blank"));
}
