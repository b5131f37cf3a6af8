//! Invented catalogs in the layouts of real shops, and what the campaign from `init` sends for them.

use serde_json::Value;

use super::{Campaign, InitOptions, Initialized, Result};

const IMAGES: &str = "https://s.test/";

/// `@` in `file` stands for the pictures' address. Each row is given as its id and its members.
fn init(file: &str, edit: impl Fn(&mut InitOptions)) -> Result<(Initialized, String)> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("catalog");
    std::fs::write(&path, file.replace('@', IMAGES)).unwrap();
    let mut options = InitOptions::default();
    edit(&mut options);
    let written = Campaign::init(&path, folder.path(), &options)?;
    let catalog = Campaign::load(folder.path())?.reader.read().unwrap();
    let line = |row| {
        let row = catalog.row(row);
        let Ok(item) = serde_json::from_str::<Value>(row.item()) else {
            return format!("{} !", row.id());
        };
        let members = ["title", "options", "price", "image_url"].map(|name| &item["input"][name]);
        let members = members
            .into_iter()
            .chain([&item["prompt"]])
            .filter(|it| !it.is_null());
        let text = |it: &Value| {
            it.as_str()
                .map_or_else(|| it.to_string(), |it| it.replace(IMAGES, "@"))
        };
        format!(
            "{}: {}",
            row.id(),
            members.map(text).collect::<Vec<_>>().join(" ")
        )
    };
    Ok((
        written,
        (0..catalog.len()).map(line).collect::<Vec<_>>().join("; "),
    ))
}

/// Checks every case before it fails.
#[track_caller]
fn assert_sent(cases: &[(&str, &str)], edit: impl Fn(&mut InitOptions)) {
    let check = |(file, expected): &(&str, &str)| {
        let found = init(file, &edit).map_or_else(|error| error.to_string(), |it| it.1);
        (found != *expected).then(|| format!("{file}\n   found {found}\nexpected {expected}"))
    };
    let wrong: Vec<String> = cases.iter().filter_map(check).collect();
    assert!(wrong.is_empty(), "{}", wrong.join("\n\n"));
}

#[track_caller]
fn assert_says(file: &str, part: &str) {
    let said =
        init(file, |_| {}).map_or_else(|error| error.to_string(), |it| it.0.reasons.join(" "));
    assert!(said.contains(part), "{said}");
}

/// Each file with its products, and then its variants.
const LAYOUTS: &[(&str, &str, &str)] = &[
    // Shopify
    (
        "Handle,Title,Option1 Value,Option2 Value,Variant SKU,Variant Price,Image Src,Image Position\n\
      tee,Tee,0,Red,,5,@b,2\ntee,,2,Red,,6,@a,1\ntee,,,,,,@c,3\npan,Pan,Default Title,,,9,,\n",
        "tee: Tee 5 @a; pan: Pan 9",
        "tee/0/Red: Tee 0, Red 5 @b; tee/2/Red: Tee 2, Red 6 @b; pan/Default Title: Pan 9",
    ),
    // WooCommerce, with a variation above its product
    (
        "ID,Type,SKU,Name,Regular price,Images,Parent,Attribute 1 value(s)\n\
      3,variation,,Tee - S,5,@s,id:1,S\n1,variable,,Tee,,@t,,\"S, L\"\n2,variable,CAP,Cap,,,,Red\n\
      4,variation,,Tee - L,6,,id:1,L\n5,\"variation, virtual\",C-R,Cap - Red,7,@r,CAP,Red\n6,simple,P,Pan,9,,,Iron\n",
        "1: Tee 5 @t; 2: Cap 7 @r; 6: Pan 9",
        "3: Tee S 5 @s; 4: Tee L 6 @t; 5: Cap Red 7 @r; 6: Pan 9",
    ),
    (
        "ID,Typ,Artikelnummer,Name,Regulärer Preis,Übergeordnetes Produkt\n1,variable,T,Hemd,,\n2,variation,T-S,Hemd - S,\"5,50\",T\n",
        "1: Hemd 5.5",
        "2: Hemd - S 5.5",
    ),
    (
        "ID,Type,SKU,Name,Regular price\n1,variable,T,Tee,\n2,variation,T-S,Tee - S,5\n",
        "T: Tee",
        "T-S: Tee - S 5",
    ),
    // BigCommerce, old and new
    (
        "Item Type,Product ID,Product Name,Product Code/SKU,Price,Product Image URL - 1,Product Image Is Thumbnail - 1,Product Image URL - 2,Product Image Is Thumbnail - 2\n\
      Product,1,Tee,T,5,@a,N,@b,Y\n  SKU,1,\"[RT]Size=S,[S]Color=Red\",T-S,,,,,\n  Rule,1,,T-S,[ADD]2,,,,\nProduct,2,Pan,P,9,@p,Y,,\n",
        "T: Tee 5 @b; P: Pan 9 @p",
        "T-S: Tee Size=S, Color=Red @b; P: Pan 9 @p",
    ),
    (
        "Item,ID,Name,Type,SKU,Options,Price,Variant Image URL,Internal Image URL (Export),Image is Thumbnail\n\
      Product,1,Tee,physical,T,,5,,,\nVariant,1,,,T-S,Type=Rectangle|Name=Size|Value=SType=Swatch|Name=Color|Value=Red,,@s,,\n\
      Variant,2,,,T-L,Type=Rectangle|Name=Size|Value=L,6,,,\nImage,1,,,,,,,@a,FALSE\nImage,2,,,,,,,@b,TRUE\nProduct,2,Pan,physical,P,,9,,,\nImage,3,,,,,,,@p,FALSE\n",
        "T: Tee 5 @b; P: Pan 9 @p",
        "T-S: Tee S, Red 5 @s; T-L: Tee L 6 @b; P: Pan 9 @p",
    ),
    // Wix
    (
        "handle,fieldType,name,media,price,sku,productOptionChoices1\nt,PRODUCT,Tee,,,,S;L\nt,VARIANT,,,5,,S\nt,VARIANT,,,6,,L\nt,MEDIA,,@t,,,\n",
        "t: Tee 5 @t",
        "t/S: Tee S 5 @t; t/L: Tee L 6 @t",
    ),
    // Ecwid
    (
        "type,product_internal_id,product_sku,product_name,product_price,product_media_main_image_url,product_variation_sku,product_variation_option_{Size}\n\
      category,,,,,,,\nproduct,1,T,Tee,5,@t,,\nproduct_option,1,T,,,,,\nproduct_variation,1,T,,6,,T-L,L\n",
        "T: Tee 5 @t",
        "T: Tee L 6 @t",
    ),
    // eBay
    (
        "*Action,CustomLabel,*Title,PicURL,*StartPrice,Relationship,RelationshipDetails\n\
      Add,T,Tee,@t,,,Size=S;L\n,T-S,,,5,Variation,Size=S\n,T-L,,,6,Variation,Size=L\nAdd,P,Pan,@p,9,,\n",
        "T: Tee 5 @t; P: Pan 9 @p",
        "T-S: Tee Size=S 5 @t; T-L: Tee Size=L 6 @t; P: Pan 9 @p",
    ),
    // Shopware
    (
        "id;parent_id;product_number;name;price_net;price_gross;cover_media_url\na;;T;Tee;10;11,90;@t\nb;a;T.1;;;;\nc;a;T.2;Tee XL;20;23,80;\n",
        "a: Tee 11.9 @t",
        "b: Tee 11.9 @t; c: Tee XL 23.8 @t",
    ),
    // Amazon
    (
        "item_sku,item_name,parent_child,parent_sku,color_name,standard_price,other_image_url1,main_image_url\n\
      T,Tee,Parent,,,,,\nT-R,Tee Red,Child,T,Red,5,@x,@r\nP,Pan,,,Black,9,,@p\n",
        "T: Tee 5 @r; P: Pan 9 @p",
        "T-R: Tee Red 5 @r; P: Pan 9 @p",
    ),
    // Magento
    (
        "sku,store_view_code,product_type,name,price,configurable_variations\nT-S,,simple,Tee-S,5,\nT,,configurable,Tee,,\"sku=T-S,size=S\"\nT,de,configurable,Hemd,,\n",
        "T: Tee 5",
        "T-S: Tee-S 5",
    ),
    // Google Merchant
    (
        "id,item_group_id,title,link,image_link,color,price\n1,T,Tee Red,x,@r,Red,5 USD\n2,T,Tee Blue,x,,Blue,6 USD\n3,,Pan,x,@p,,9 USD\n",
        "1: Tee Red 5 @r; 3: Pan 9 @p",
        "1: Tee Red Red 5 @r; 2: Tee Blue Blue 6; 3: Pan 9 @p",
    ),
    (
        "id,item_group_id,title\n1,T,Red tee\n2,T,Blue tee\n3,0,Iron pan\n4,0,Iron pot\n",
        "1: Red tee; 3: Iron pan; 4: Iron pot",
        "1: Red tee; 2: Blue tee; 3: Iron pan; 4: Iron pot",
    ),
    // Square
    (
        "Token,Item Name,Variation Name,SKU,Price\na,Tee,S,,5\nb,Tee,L,,6\nc,Pan,Regular,,variable\n",
        "Tee: Tee 5; Pan: Pan",
        "Tee/S: Tee S 5; Tee/L: Tee L 6; Pan/Regular: Pan",
    ),
    // Medusa
    (
        "Product Id,Product Handle,Product Title,Variant Id,Variant Title,Variant Price EUR,Product Image 1 Url\np,tee,Tee,v1,S,5,@t\np,tee,Tee,v2,L,6,@t\n",
        "p: Tee 5 @t",
        "p/S: Tee S 5 @t; p/L: Tee L 6 @t",
    ),
    // Tiendanube
    (
        "Identificador de URL;Nombre;Nombre de propiedad 1;Valor de propiedad 1;Precio;SKU\nt;Remera;Talle;S;5;\nt;;Talle;L;6;\n",
        "t: Remera 5",
        "t/S: Remera S 5; t/L: Remera L 6",
    ),
    // Vendure
    (
        "name,slug,assets,optionValues,sku,price\nTee,tee,@t,S,T-S,5\n,,,L,T-L,6\nPan,pan,,,P,9\n",
        "tee: Tee 5 @t; pan: Pan 9",
        "T-S: Tee S 5 @t; T-L: Tee L 6 @t; P: Pan 9",
    ),
    // Shoptet
    (
        "code;pairCode;name;price;variant:Size\nT/S;1;Tee;5;S\nT/L;1;Tee;6;L\nP;;Pan;9;\n",
        "T/S: Tee 5; P: Pan 9",
        "T/S: Tee S 5; T/L: Tee L 6; P: Pan 9",
    ),
    // Lightspeed
    (
        "Internal_ID;Internal_Variant_ID;EN_Title_Short;EN_Variant;Price\n1;11;Tee;S;5\n1;12;Tee;L;6\n2;13;Pan;Default;9\n",
        "1: Tee 5; 2: Pan 9",
        "1/S: Tee S 5; 1/L: Tee L 6; 2/Default: Pan 9",
    ),
    // Odoo, which may also list a product's choices in one cell, as Etsy does
    (
        "id,name,product_tmpl_id/id,product_template_variant_value_ids,lst_price\na,Tee,t,S,5\nb,Tee,t,L,6\nc,Pan,p,,9\n",
        "t: Tee 5; p: Pan 9",
        "t/S: Tee S 5; t/L: Tee L 6; p: Pan 9",
    ),
    (
        "ID,Name,Product Attributes/Values\nt,Tee,\"S,L\"\n,,\"Red,Blue\"\np,Pan,\n",
        "t: Tee; p: Pan",
        "t: Tee; p: Pan",
    ),
    // Akeneo, whose parents are in another file
    (
        "sku;parent;size;name-en_US;price-EUR\nT-S;tee;s;Tee;5\nT-L;tee;l;Tee;6\nP;;;Pan;9\n",
        "T-S: Tee 5; P: Pan 9",
        "T-S: Tee s 5; T-L: Tee l 6; P: Pan 9",
    ),
    // Tilda
    (
        "Tilda UID;SKU;Title;Photo;Price;Parent UID\n1;;Tee;@t;;\n2;T-S;Tee - S;;5;1\n3;P;Pan;;9;\n",
        "1: Tee 5 @t; 3: Pan 9",
        "T-S: Tee - S 5 @t; P: Pan 9",
    ),
    // commercetools
    (
        "productType,variantId,sku,name.en,prices,color\nt,1,T-R,Tee,EUR 550,red\n,2,T-B,,EUR 600,blue\n",
        "T-R: Tee 5.5",
        "T-R: Tee red 5.5; T-B: Tee blue 6",
    ),
    // Yandex Market
    (
        "<offers><offer id='1' group_id='7'><name>Tee</name><currencyId>RUB</currencyId><param>S</param></offer>\
        <offer id='2' group_id='7'><name>Tee</name><param>L</param><param>red</param></offer></offers>",
        "7: Tee",
        "1: Tee S; 2: Tee L, red",
    ),
    // WooCommerce's API, in which 0 is no parent
    (
        r#"[{"id":1,"sku":"T","name":"Tee","type":"simple","regular_price":"5","parent_id":0},
        {"id":2,"sku":"P","name":"Pan","type":"simple","regular_price":"","parent_id":0}]"#,
        "T: Tee 5; P: Pan",
        "T: Tee 5; P: Pan",
    ),
    // Someone's own sheet
    (
        "sku,name,colour,photo\nA,Mug,red,\nA,Mug,blue,@b\nB,Pan,,@p\n",
        "A: Mug @b; B: Pan @p",
        "A/red: Mug red; A/blue: Mug blue @b; B: Pan @p",
    ),
];

#[test]
fn each_product_comes_once_with_the_cells_of_whichever_row_has_them() {
    assert_sent(
        &Vec::from_iter(LAYOUTS.iter().map(|it| (it.0, it.1))),
        |_| {},
    );
    assert_says(LAYOUTS[1].0, "6 rows hold 3 products and 4 variants");
}

#[test]
fn each_variant_has_its_own_options_price_and_picture() {
    assert_sent(
        &Vec::from_iter(LAYOUTS.iter().map(|it| (it.0, it.2))),
        |it| it.variants = true,
    );
}

#[test]
fn an_id_that_is_told_says_whether_variants_are_meant() {
    let shopify = "Handle,Title,Option1 Value,Variant SKU\nt,Tee,S,T-S\nt,,L,T-L\nt,,,\n";
    let woocommerce =
        "ID,Type,SKU,Name,Regular price,Parent\n1,variable,T,Tee,,\n2,variation,T-S,Tee - S,5,T\n";
    for (file, id, expected) in [
        (shopify, "handle", "t: Tee"),
        (shopify, "variant sku", "T-S: Tee S; T-L: Tee L"),
        (woocommerce, "SKU", "T: Tee 5"),
        (
            "sku,ean,name\nA,1,Mug\nB,,Pan\nC,3,Pot\n",
            "ean",
            "1: Mug;  !; 3: Pot",
        ),
    ] {
        assert_sent(&[(file, expected)], |it| it.id = vec![id.into()]);
    }
    for (id, cause) in [("sku", "line 2"), ("code", "no column `code`")] {
        let error = init("sku,name\nA,Mug\nA,Pan\n", |it| it.id = vec![id.into()]).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

#[test]
fn a_row_that_is_no_product_is_left_out_and_no_product_is() {
    assert_sent(
        &[
            (
                "sku,name,tag\nA,Mug,a\nA,,b\n,,c\nB,Pan,a\n",
                "A: Mug; B: Pan",
            ),
            ("sku,name,tag\nA,Mug,a\nA,,b\nB,,a\n", "A: Mug; B !"),
            (
                "sku,name,option\nA,Mug,S\nA-L,,L\nB,Pan,\n",
                "A: Mug; B: Pan",
            ),
            (
                "sku,name,image\nA,Mug,\n,,@a\nB,Pan,@b\n",
                "A: Mug @a; B: Pan @b",
            ),
            ("sku,name,price\nA,Mug,5\nB,Pan,\n,,5\n", "A: Mug 5; B: Pan"),
            ("sku,name,price\nA,Total,5\n,Grand total:,5\n", "A: Total 5"),
            ("sku,name\nA,Mug\nA,Mug\n", "A: Mug"),
            (
                "sku,name\nA,Mug\n,Pan\nC,Pot\n",
                "A/Mug: Mug; /Pan: Pan; C/Pot: Pot",
            ),
            (
                "Art,Text,Type\nA1,Red mug,video\nB1,Blue mug,product\n",
                "A1: Red mug; B1: Blue mug",
            ),
            (
                "sku,name,price\nRequired,Required,Optional\nA,Mug,5\n",
                "A: Mug 5",
            ),
            (
                "SKU,Name,Price,Qty\nsku_code,item_name,price,quantity\nA,Mug,5,1\n",
                "A: Mug 5",
            ),
            (
                "TemplateType=fptcustom\nSeller SKU\tProduct Name\nitem_sku\titem_name\nA\tMug\n",
                "A: Mug",
            ),
            (
                r#"{"total":1,"products":[{"sku":"A","name":"Mug"}]}"#,
                "A: Mug",
            ),
        ],
        |_| {},
    );
}

#[test]
fn one_odd_cell_changes_only_its_row() {
    assert_sent(
        &[
            ("sku,name\nA,Mug\nB,\nC,#N/A\n", "A: Mug; B !; C !"),
            (
                "sku,name\nA,Mug\n4.00123E+12,Pan\n",
                "A: Mug; 4.00123E+12 !",
            ),
            (
                "sku,name,price,qty\nA,Mug,n/a,n/a\nB,Pan,5,1\nC,Pot,0.00,1\n",
                "A: Mug; B: Pan 5; C: Pot",
            ),
            ("sku;name;price\nA;Mug;1,234\nB;Pan;5\n", "A !; B: Pan 5"),
            (
                "sku;name;price\nA;Mug;1.299\nB;Pan;9,90\n",
                "A: Mug 1299; B: Pan 9.9",
            ),
            (
                "Our range\nSKU;Size;Name\nA;S;Mug\nA;L;Cup\n",
                "A/S: Mug; A/L: Cup",
            ),
        ],
        |_| {},
    );
    assert_says("sku,name\nA,Mug\nB,Pan, big\n", "line 3");
    assert_says(
        "sku,name,price\nA,Mug,5\nB,Pan,ask\n",
        "line 3 has no price",
    );
    assert_says("name,price\nMug,5\nMug,5\n", "line 3 repeats line 2");
}

#[test]
fn the_whole_file_counts_and_not_only_its_first_rows() {
    let rows: String = (0..6000)
        .map(|row| format!("{},{row},Mug {row}\n", row % 5999))
        .collect();
    let (written, _) = init(&format!("sku,ean,name\n{rows}Total,,\n"), |_| {}).unwrap();
    assert_eq!(
        (written.id, written.renders, written.rows),
        (vec!["ean".into()], 6000, 6000)
    );
}

#[test]
fn the_price_is_what_a_shopper_pays() {
    assert_sent(
        &[
            ("sku,name,price,retail_price\nA,Mug,0,9\n", "A: Mug 9"),
            (
                "sku,name,price,sale_price,on_sale\nA,Mug,0,4,No\n",
                "A: Mug",
            ),
            ("sku,name,cost_price,sale_price\nA,Mug,3,4\n", "A: Mug 4"),
            ("sku,name,price,Price incl. VAT\nA,Mug,10,12\n", "A: Mug 12"),
            ("sku,name,price,price_vat\nA,Mug,10,2\n", "A: Mug 10"),
            ("sku,name,Prix HT,Prix TTC\nA,Mug,10,12\n", "A: Mug 12"),
            ("sku,name,Nettopreis\nA,Mug,10.00\n", "A: Mug"),
            (
                "sku,name,UVP,VK Netto,VK Brutto\nA,Mug,15,10,12\n",
                "A: Mug 12",
            ),
            (
                "sku,name,price\nA,Mug,\"$1,299\"\nB,Pan,$5\n",
                "A: Mug 1299; B: Pan 5",
            ),
            (
                r#"[{"id":1,"name":"Mug","price":{"quantity":1,"price_type":"net_list","amount":10,"tax":0.19}}]"#,
                "1: Mug",
            ),
            (
                r#"[{"id":1,"name":"Mug","offers":{"price":5}},{"id":2,"name":["Pan","Pfanne"],"offers":[{"price":9}]}]"#,
                "1: Mug 5; 2: Pan 9",
            ),
            ("sku,name,price_cents\nA,Mug,1999\n", "A: Mug 19.99"),
            (
                r#"[{"id":1,"title":"Mug","price":{"amount":1250,"divisor":100}}]"#,
                "1: Mug 12.5",
            ),
            (
                r#"[{"id":1,"name":"Mug","prices":[{"value":{"centAmount":900,"fractionDigits":0}}]}]"#,
                "1: Mug 900",
            ),
            (
                r#"[{"id":1,"name":"Mug","default_price":{"unit_amount":900,"currency":"usd"}}]"#,
                "1: Mug 9",
            ),
            (
                r#"[{"id":1,"name":"Mug","price_money":{"amount":900,"currency":"JPY"}}]"#,
                "1: Mug 900",
            ),
            (
                r#"[{"id":1,"title":"Mug","price":{"amountMicros":"9500000"}}]"#,
                "1: Mug 9.5",
            ),
        ],
        |_| {},
    );
    assert_says("sku,name,Nettopreis\nA,Mug,10.00\n", "before tax");
}

#[test]
fn the_main_picture_comes_first() {
    let json =
        |images: &str| format!(r#"[{{"id":1,"name":"Mug","thumbnail":"@t","images":{images}}}]"#);
    assert_sent(
        &[
            (
                &json(r#"[{"url":"@a","is_primary":false},{"url":"@b","is_primary":true}]"#),
                "1: Mug @b",
            ),
            (
                &json(r#"[{"src":"@a","position":2},{"src":"@b","position":1}]"#),
                "1: Mug @b",
            ),
            (
                &json(r#"[{"link":"@a","variant":"PT01"},{"link":"@b","variant":"MAIN"}]"#),
                "1: Mug @b",
            ),
            (&json(r#"[{"src":"@a","main":false}]"#), "1: Mug @a"),
            ("sku,name,Images,Main picture\nA,Mug,@a,@b\n", "A: Mug @b"),
            (
                "sku,name,image1,image2\nA,Mug,,@a\nB,Pan,@b,@c\n",
                "A: Mug @a; B: Pan @b",
            ),
            (
                "<offers><o id='1'><name>Mug</name><imgs><i url='@a'/><main url='@b'/></imgs></o><o id='2'><name>Pan</name></o></offers>",
                "1: Mug @b; 2: Pan",
            ),
            ("sku,name,image\nA,Mug,//s.test/a\n", "A: Mug @a"),
        ],
        |_| {},
    );
}

#[test]
fn the_title_the_price_and_the_picture_are_found_under_any_header() {
    let cells = "A1;Acme;Blue mug;3,10;\"9,90 €\";@p/1;@1.jpg\nA2;Acme;Red pan;2,5;\"19,00 €\";@p/2;@2.jpg\n";
    for header in [
        "Art.-Nr.;Markenname;Produktbezeichnung;Einkaufspreis;Verkaufspreis (EUR);Link;Bild 1",
        "sku;brand_name;name-en_US;cost_price;price-EUR;url;mainImageUrl",
        "商品番号;ブランド;商品名（日本語）;原価;販売価格;ページ;商品画像",
        "code;In;2nd;d;e;f;g",
    ] {
        assert_sent(
            &[(
                &format!("{header}\n{cells}"),
                "A1: Blue mug 9.9 @1.jpg; A2: Red pan 19 @2.jpg",
            )],
            |_| {},
        );
    }
    let nested = r#"[{"id": 1, "name": {"de": "Becher", "en": "Mug"}, "prices": [{"currency": "EUR", "amount": 9.5}], "media": [{"full url": "@1"}]}]"#;
    assert_sent(&[(nested, "1: Mug 9.5 @1")], |_| {});
}

#[test]
fn neither_a_description_nor_an_id_is_a_title() {
    let prose = "It comes within a day, with a warranty.";
    let offers = "<shop><offer id='1'><currencyId>RUB</currencyId><name>Mug</name></offer>\
        <offer id='2'><vendor>Acme</vendor><model>K-1</model></offer></shop>";
    assert_sent(
        &[
            (
                "Item No,Description\nA1,Blue mug\n",
                "A1: A studio shot of Blue mug, on a plain background",
            ),
            (
                &format!("sku,description,image\nA1,\"{prose}\",@a\n"),
                "A1: A studio shot of this product, on a plain background",
            ),
            (
                offers,
                "1: A studio shot of Mug, on a plain background; 2: A studio shot of Acme K-1, on a plain background",
            ),
        ],
        |it| it.model = Some("gpt-image-2".into()),
    );
    assert_sent(
        &[
            (
                r#"[{"id":"a","properties":{"Name":{"id":"title","title":[{"plain_text":"Mug"}]}}}]"#,
                "a: Mug",
            ),
            (
                r#"[{"id":"a","article":{"description_short":"Mug","feature":{"fname":"Colour"}}}]"#,
                "a: Mug",
            ),
            ("sku,image\nA1,@a\nA2,\n", "A1: @a; A2 !"),
        ],
        |_| {},
    );
    assert_says("sku,name\n", "no rows");
    assert_says("sku,qty\nA1,2\n", "no column that looks like a title");
}

#[test]
fn a_name_that_the_ledger_has_is_not_taken_again() {
    let taken = |it: &mut InitOptions| it.taken_names = vec!["catalog".into(), "catalog-2".into()];
    assert_eq!(
        init("sku,name\nA,Mug\n", taken).unwrap().0.name,
        "catalog-3"
    );
}
