use renderonce_catalog::{Error, Source, Suggestion, suggest};

use crate::support::assert_refused;

fn suggested(file: &str, id: &[&str]) -> Result<Suggestion, Error> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("catalog");
    std::fs::write(&path, file).unwrap();
    suggest(&Source::new(&path, id.iter().copied()))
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
        it.id,
        it.filter.as_deref().unwrap_or("-"),
        it.rows,
        members.join(" ")
    )
}

const SHOPIFY: &str = "Handle,Title,Option1 Value,Variant SKU,Variant Price,Image Src\n\
    mug,Mug,S,M,5.00,https://example.com/1.jpg\nmug,,L,M,6.00,\nmug,,,,,https://example.com/2.jpg\npan,Pan,One,,9.00,\n";

#[test]
fn known_layouts_are_recognised() {
    let rest = "price={{ variant_price | number | optional }} image_url={{ image_src | optional }}";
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
        r#"WooCommerce ["ID"] where - rows 2: title={{ name }} image_url={{ images | split | first | optional }}"#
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
    let file = "Our range\nSKU;Size;Name;Price\nA;S;Mug;1,234\nA;L;;5\n";
    assert_eq!(
        summary(file, &[]),
        r#"- ["SKU", "Size"] where - rows 2: title={{ name | default(sku) }}"#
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
        suggested(&format!("sku,ean\n{rows}"), &[]).unwrap().id,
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
        &["tells all of its rows apart"],
    );
    assert_refused(
        suggested("sku,name\nA,Mug\n", &["code"]),
        &["no column `code`"],
    );
}

#[test]
fn a_cell_a_stock_or_a_wrapper_does_not_mislead_it() {
    let stray_word = suggested("Art,Text,Typ\nA1,Red mug,kit\nB1,Blue mug,product\n", &[]).unwrap();
    assert_eq!((stray_word.id, stray_word.rows), (vec!["Art".into()], 2));
    let sizes = suggested("sku,qty,size\nA,1,S\nA,2,M\nB,1,S\n", &[]).unwrap();
    assert_eq!(sizes.id, ["sku", "size"]);
    for wrapped in [
        r#"{"total":1,"products":[{"sku":"A"}]}"#,
        r#"{"products":[{"sku":"A"}]}"#,
    ] {
        assert_refused(suggested(wrapped, &[]), &["`products`", "wrapped"]);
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
