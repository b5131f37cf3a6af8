use serde_json::json;

use crate::support::{assert_refused, assert_rows, read};

fn rss(items: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?>\n<rss xmlns:gs=\"http://base.google.com/ns/1.0\"><channel><title>Shop &nbsp;</title>\n{items}\n</channel></rss>"
    )
}

/// Frozen, as the golden tests are.
#[test]
fn what_an_element_gives_a_template() {
    for (xml, template, expected) in [
        (
            "<g:title> A &amp; &#233;<![CDATA[ <b>&]]></g:title>",
            "title",
            r#""A & é <b>&""#,
        ),
        (
            "<title>Plain</title><gs:title>Google's</gs:title>",
            "title",
            r#""Google's""#,
        ),
        (
            "<g:title>Google's</g:title><title>Plain</title>",
            "title",
            r#""Google's""#,
        ),
        ("<g:title/><title>Plain</title>", "title", r#""Plain""#),
        (
            "<title>A</title><media:title>B</media:title>",
            "[title, media_title]",
            r#"["A","B"]"#,
        ),
        (
            "<tag>a</tag><x/><tag>b</tag>",
            "[tag, x | default(0)]",
            r#"[["a","b"],0]"#,
        ),
        (
            "<g:additional_image_link>a</g:additional_image_link>",
            "additional_image_link",
            r#"["a"]"#,
        ),
        (
            "<g:shipping><g:country>US</g:country><g:price>4 USD</g:price></g:shipping>",
            "shipping",
            r#"[{"country":"US","price":"4 USD"}]"#,
        ),
        (
            "<link rel=\"alternate\" href=\"https://shop.test/?a&amp;b\"/>",
            "link",
            r#""https://shop.test/?a&b""#,
        ),
        (
            "<price currency=\"EUR\">9,90</price><size w=\"2\"/>",
            "[price | number, size.w]",
            r#"[9.9,"2"]"#,
        ),
        (
            "<description><p>Soft</p>\r\n<p class=\"x\">wool</p></description>",
            "description",
            r#""<p>Soft</p>\n<p>wool</p>""#,
        ),
        (
            "<title>Very <b>soft</b><!-- no --></title>",
            "title | striptags",
            r#""Very soft""#,
        ),
    ] {
        let file = rss(&format!("<item><g:sku>007</g:sku>{xml}</item>"));
        assert_rows(
            read(json!({}), format!("{{{{ {template} }}}}"), file),
            &[&format!("007 {expected}")],
        );
    }
}

#[test]
fn atom_and_other_feeds_are_read_by_their_repeated_element() {
    let atom = "<feed xmlns=\"http://www.w3.org/2005/Atom\">\n<title>Shop</title>\n<entry><g:sku>A</g:sku><title>Mug</title></entry>\r\n<entry>\n<g:sku>B</g:sku><title>Pan</title></entry></feed>";
    let other = "<shop><categories><category id=\"1\"/><category id=\"2\"/></categories><offers><offer sku=\"A\"><title>Mug</title></offer><offer sku=\"B\"><title>Pan</title></offer></offers></shop>";
    assert_eq!(read(json!({}), 1, atom).unwrap().row(1).line(), 4);
    for (file, rows) in [
        (atom, json!(null)),
        (other, json!(null)),
        (other, json!("offers.offer")),
    ] {
        assert_rows(
            read(json!({"rows": rows}), "{{ title }}", file),
            &[r#"A "Mug""#, r#"B "Pan""#],
        );
    }
    assert_rows(read(json!({}), 1, "<sku>,<name>\nA,Mug\n"), &["A 1"]);
}

#[test]
fn a_feed_says_its_own_encoding() {
    let file =
        b"<?xml version='1.0' encoding='ISO-8859-1'?><rss><item><sku>Caf\xE9</sku></item></rss>";
    assert_rows(read(json!({}), 1, file), &["Café 1"]);
    assert_refused(
        read(json!({"encoding": "utf-8"}), 1, file),
        &["line 1", "not UTF-8"],
    );
}

#[test]
fn a_used_column_that_is_a_list_in_some_rows_only_is_noted() {
    let file = rss(
        "<item><sku>A</sku><tag>a, b</tag></item>\n<item><sku>B</sku><tag>c</tag><tag>d</tag></item>",
    );
    let catalog = read(json!({}), "{{ tag | split('|') | first }}", &file).unwrap();
    assert!(catalog.notes()[0].contains("as on line 4"));
    assert_rows(Ok(catalog), &[r#"A "a, b""#, r#"B "c""#]);
    assert!(read(json!({}), 1, file).unwrap().notes().is_empty());
}

#[test]
fn faults_and_limits_name_their_line() {
    let item = |inside: &str| {
        rss(&format!(
            "<item><sku>A</sku></item>\n<item><sku>B</sku>{inside}</item>"
        ))
    };
    let defined =
        item("<x>&big;</x>").replace("<rss", "<!DOCTYPE rss [<!ENTITY big \"text\">]><rss");
    for (file, cause) in [
        (item("<x>A & B</x>"), "`&amp;`"),
        (item("<x>A</y>"), "well-formed"),
        (defined, "`&big;` is no entity"),
        (
            item("").replace("\n</channel></rss>", ""),
            "rows may be missing",
        ),
        (item(&"<x>".repeat(100)), "limit of 64"),
        (
            item(&format!("<x>{}</x>", "a".repeat((1 << 20) + 1))),
            "limit of 1 MiB",
        ),
        (
            item(&format!("<x a=\"{}\"/>", "a".repeat(3 << 20))),
            "limit of 1 MiB",
        ),
        (
            item(&format!("<x a=\"{}\"/>", "a".repeat(1 << 19)).repeat(129)),
            "limit of 64 MiB",
        ),
        (item(&"<x/>".repeat(100_001)), "100,000 elements"),
        (
            item(&(0..17_000).map(|n| format!("<x{n}/>")).collect::<String>()),
            "16,384 columns",
        ),
    ] {
        assert_refused(read(json!({}), 1, file), &["line 4:", cause]);
    }
    assert_refused(read(json!({}), 1, rss("")), &["no `item` element"]);
    assert_refused(
        read(
            json!({}),
            1,
            "<?xml version=\"1.0\"?><Error><Code>Denied</Code></Error>",
        ),
        &["not RSS or Atom"],
    );
}
