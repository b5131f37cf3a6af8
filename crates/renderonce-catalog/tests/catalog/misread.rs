//! Files that are valid as they stand, and mean something else.

use rust_xlsxwriter::{Formula, Url, Workbook};
use serde_json::json;

use crate::results::round_trip;
use crate::support::{assert_cells, assert_refused, assert_rows, ods, raw_xlsx, read};

#[test]
fn rows_that_a_stray_quote_swallows_are_never_lost_in_silence() {
    for (file, rows) in [
        ("sku\ttitle\nA\t\"Clock\nB\tShelf 24\"\n", 2),
        (
            "sku,title,price\r\nA1,\"Clock,5\r\n\r\nA2,Shelf 24\",9\r\n",
            2,
        ),
        (
            "sku;title;note;price\nA;\"Clock;;5\nB;Cup, blue;;7\nC;Shelf;24\";9\n",
            3,
        ),
        (
            "sku, title, price\nA, \"Clock, 5\nB, Cup, 7\nC, Shelf 24\", 9\n",
            3,
        ),
        ("title|sku\n\"Clock|1\nShelf 24\"|2\n", 2),
    ] {
        // The swallowed rows are not judged by the one that holds them.
        let catalog = read(json!({"where": "false"}), 1, file).unwrap();
        assert_eq!(catalog.invalid().len(), 1, "{file}");
        assert!(
            catalog.invalid()[0].line == 2 && catalog.invalid()[0].message.contains("swallowed")
        );
        for (quotes, rows) in [("none", rows), ("double", 1)] {
            assert_eq!(
                read(json!({"quotes": quotes}), 1, file)
                    .unwrap()
                    .by_id()
                    .len(),
                rows,
                "{file}"
            );
        }
    }
    let ragged = read(
        json!({}),
        1,
        "sku\ttitle\tprice\nA\t\"Clock\t5\nB\tCup\nC\t24\"\t9\n",
    )
    .unwrap();
    assert_rows(Ok(ragged), &["A ! swallowed"]);
    round_trip(
        json!({}),
        json!("{{ title }}"),
        "sku\ttitle\nA\t\"Clock\nB\tShelf 24\"\nC\tCup\n",
    );
    round_trip(
        json!({"quotes": "none"}),
        json!("{{ title }}"),
        "sku\ttitle\nA\t\"Clock, big\n",
    );
}

#[test]
fn a_cell_of_several_lines_stays_valid_when_its_commas_only_happen_to_fit() {
    for cell in [
        "Soft, warm\nred, green, blue",
        "S,M\nred,green,blue",
        "38,40\n42,44,46",
        "a\nb\nc",
    ] {
        let catalog = read(
            json!({}),
            "{{ text }}",
            format!("sku,title,text,price\nA1,Mug,\"{cell}\",5\n"),
        )
        .unwrap();
        assert_eq!(catalog.row(0).item(), json!(cell).to_string());
    }
}

#[test]
fn a_backslash_before_a_quote_is_read_only_when_the_campaign_says_so() {
    let file = "sku,title,note\nA,\"The \\\"Ace\\\" pan\",x\nB,\"24\\\", wide\",\nC,Cup,\"a \\\"b\\\" c\"\n";
    assert_rows(
        read(json!({}), "{{ title }}", file),
        &["A ! backslash", "B ! backslash", r#"C "Cup""#],
    );
    assert_rows(
        read(
            json!({"quotes": "backslash"}),
            "{{ title }}",
            format!("{file}D,\"a\\\\\\b \"\"c\"\"\\\\\",\n"),
        ),
        &[
            r#"A "The \"Ace\" pan""#,
            r#"B "24\", wide""#,
            r#"C "Cup""#,
            r#"D "a\\\\b \"c\"\\""#,
        ],
    );
    assert_rows(
        read(json!({}), "{{ x }}", "sku,x,y\nA,\"C:\\\",1\n"),
        &[r#"A "C:\\""#],
    );
    round_trip(json!({}), json!("{{ title }}"), file);
    round_trip(
        json!({"quotes": "backslash"}),
        json!("{{ title }}"),
        format!("{file}D,\"a\\\\\",\n"),
    );
}

#[test]
fn a_shops_escapes_are_undone_when_asked_and_noted_otherwise() {
    let file = "sku,x,unused\nA,'Tis,a\\nb\n'-B,a\\nb\\\\n,\n";
    assert_rows(
        read(json!({"unescape": true}), "{{ x }}", file),
        &[r#"A "'Tis""#, r#"-B "a\nb\\n""#],
    );
    let notes = |unescape, file| {
        read(json!({"unescape": unescape}), "{{ x }}", file)
            .unwrap()
            .notes()
            .to_vec()
    };
    assert!(notes(None, file)[0].contains("`sku` on line 3"));
    assert!(
        notes(Some(false), file).is_empty()
            && notes(None, "sku,x\nA,photos\\navy.png\n").is_empty()
    );
    round_trip(json!({"unescape": true}), json!("{{ x }}"), file);
}

#[test]
fn urls_are_kept_whole_however_they_are_parted() {
    let both = r#"["https://a.test/w_3,h_3/1.jpg","http://b.test/f/https://c.test/2 b.jpg"]"#;
    for separator in [",", ", ", "|", " ; ", "\n", " ", "\", \""] {
        let cell = format!(
            "https://a.test/w_3,h_3/1.jpg{separator}http://b.test/f/https://c.test/2 b.jpg"
        );
        assert_cells(&[("{{ x | urls }}", &cell, both)]);
    }
    assert_cells(&[
        (
            "{{ x | urls }}",
            r"['https://a.test/a\,b.jpg']",
            r#"["https://a.test/a,b.jpg"]"#,
        ),
        ("{{ x | urls | default(0) }}", "[]", "0"),
        ("{{ x | urls }}", "View photo", "! holds no URL"),
    ]);
}

#[test]
fn a_price_is_read_with_any_currency_but_no_multiple_or_unit() {
    for cell in [
        "C $12.50",
        "US $12.50",
        "৳ 12.50",
        "S/ 12.50",
        "S/.12.50",
        "12,50 $ CA",
        "RD$12.50",
        "$U 12,50",
        "R 12.50",
        "R12.50",
        "12,50 лв.",
        "12.50 ₸",
        "\u{200F}12.50 د.إ",
        "KSh 12.50",
        "12,50 chf",
        "E£12.50",
        "₾12.50",
        "12.50 บาท",
        "12,50 zl",
    ] {
        assert_cells(&[("{{ x | number }}", cell, "12.5")]);
    }
    for cell in [
        "5 M€", "5 k€", "$5K", "50¢", "5 km", "6 ft", "5 L", "5 kgs", "2 cup", "from $5", "5 $/kg",
    ] {
        assert_cells(&[("{{ x | number }}", cell, "! not a number")]);
    }
    // Text that nobody calls a number is still compared and joined as text.
    assert_cells(&[
        ("{{ x < 'S/ 10' }}", "S/ 9", "false"),
        ("{{ x + '!' }}", "R 5", r#""R 5!""#),
    ]);
}

#[test]
fn a_link_gives_its_address_when_asked_and_a_note_otherwise() {
    let mut workbook = Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row(0, 0, ["sku", "value"])
        .unwrap()
        .write_column(1, 0, ["A", "B", "C", "D"])
        .unwrap();
    let formula = |text: &str| Formula::new(text).set_result("View");
    sheet
        .write_url(1, 1, Url::new("https://shop.test/a").set_text("View"))
        .unwrap();
    sheet
        .write_formula(
            2,
            1,
            formula("=HYPERLINK(\"https://shop.test/b\",\"View\")"),
        )
        .unwrap();
    sheet
        .write_formula(
            3,
            1,
            formula("=HYPERLINK(\"https://shop.test/\"&A4,\"View\")"),
        )
        .unwrap();
    sheet.write(4, 1, "https://shop.test/d").unwrap();
    let xlsx = workbook.save_to_buffer().unwrap();
    let row = "<table:table-row><table:table-cell><text:p>A</text:p></table:table-cell><table:table-cell><text:p><text:a xlink:href=\"https://shop.test/a\">View</text:a></text:p></table:table-cell></table:table-row>";
    let addresses = [
        r#"A "https://shop.test/a""#,
        r#"B "https://shop.test/b""#,
        "C ! mend the formula",
        r#"D "https://shop.test/d""#,
    ];
    for (file, rows) in [
        (xlsx, 4),
        (ods(row), 1),
        (include_bytes!("../fixtures/links.xls").to_vec(), 1),
    ] {
        assert_rows(
            read(json!({"links": "value"}), "{{ value }}", &file),
            &addresses[..rows],
        );
        let shown = read(json!({}), "{{ value }}", &file).unwrap();
        assert_eq!(shown.row(0).item(), r#""View""#);
        assert!(shown.notes()[0].contains("`value` on line 2 is a link"));
        assert!(
            read(json!({"links": []}), "{{ value }}", &file)
                .unwrap()
                .notes()
                .is_empty()
        );
        assert!(read(json!({}), 1, &file).unwrap().notes().is_empty());
        round_trip(json!({"links": "value"}), json!("{{ value }}"), &file);
    }
    assert_refused(
        read(json!({"links": "photo"}), 1, raw_xlsx("", "")),
        &["no column `photo`", "catalog.links"],
    );
}

#[test]
fn the_rows_of_amazons_template_above_its_products_are_invalid() {
    let file =
        "settings=a&labelRow=2&dataRow=5\nSKU\tName\nsku#1.value\tname\nABC123\tExample\nA\tMug\n";
    assert_rows(
        read(json!({}), 1, file),
        &["sku#1.value ! Amazon", "ABC123 ! Amazon", "A 1"],
    );
    assert_rows(read(json!({"first_row": 4}), 1, file), &["ABC123 1", "A 1"]);
    round_trip(json!({}), json!(1), file);
}
