use renderonce_catalog::{Catalog, Reader, Source};
use renderonce_keys::Fingerprint;
use serde_json::json;

use crate::support::{assert_refused, assert_rows, grouped_by, read, source};

#[test]
fn a_row_has_its_item_fingerprint_group_and_place() {
    let item = json!({"z": 1.0, "input": {"title": "{{ name }}", "tags": ["{{ note | optional }}", true], "é": "{{ note | optional }}"}});
    let reader = Reader::new(
        ".".as_ref(),
        &source(json!({})),
        &item,
        grouped_by("sku[:1]"),
    )
    .unwrap();
    let catalog = reader
        .read_bytes("sku,name,note\né1,Mug,\nb2,Pan,new\nB3,Pot,\n,Cup,\n".as_bytes())
        .unwrap();
    let row = catalog.row(1);
    assert_eq!(
        row.item(),
        r#"{"input":{"tags":["new",true],"title":"Pan","é":"new"},"z":1.0}"#
    );
    assert_eq!(
        catalog.row(0).item(),
        r#"{"input":{"tags":[true],"title":"Mug"},"z":1.0}"#
    );
    assert_eq!(
        (row.id(), row.line(), row.group(), row.fingerprint()),
        ("b2", 3, "b", &Fingerprint::of(row.item()))
    );
    assert_eq!(catalog.by_id(), [2, 1, 0]);
    assert_eq!((catalog.find("b2"), catalog.find("")), (Some(1), None));
    assert_eq!(
        (catalog.row(3).is_valid(), catalog.row(3).item()),
        (false, "")
    );
}

#[test]
fn readers_and_catalogs_cross_threads() {
    fn is_shareable<T: Send + Sync>() {}
    is_shareable::<Reader>();
    is_shareable::<Catalog>();
}

#[test]
fn an_unknown_setting_is_refused() {
    let error =
        serde_json::from_value::<Source>(json!({"path": "a", "id": "b", "were": "c"})).unwrap_err();
    assert!(error.to_string().contains("unknown field `were`"));
}

#[test]
fn damaged_rows_are_invalid() {
    let file = "sku,name,unused\nA,Mug,#N/A\n,Pan\nB,#N/A\n9.78031E+12,Book\nC,\"4,00638E+12\"\nD,Pot,big,red\nE,Cup,,,\nsku,name,unused\n4E12,#1 fan\nF\0,Jug\n";
    let expected = [
        r#"A "Mug""#,
        " ! the id is blank",
        "B ! error value",
        "9.78031E+12 ! digits",
        "C ! digits",
        "D ! more cells",
        r#"E "Cup""#,
        "sku ! repeats the header",
        r##"4E12 "#1 fan""##,
        "F\0 ! NUL",
    ];
    assert_rows(read(json!({}), "{{ name }}", file), &expected);
    assert_rows(
        read(json!({}), "{{ name }}", "sku,name,\nA,Mug, big,\n"),
        &["A ! more cells"],
    );
}

#[test]
fn every_row_of_a_repeated_id_is_invalid() {
    let catalog = read(json!({}), "{{ name }}", "sku,name\nA,x\nB,y\nA ,z\nA,\n").unwrap();
    assert_eq!((catalog.by_id(), catalog.find("A")), (&[1][..], None));
    assert_rows(
        Ok(catalog),
        &[
            "A ! lines 4, 5",
            r#"B "y""#,
            "A ! lines 2, 5",
            "A ! `name` is blank",
        ],
    );
}

#[test]
fn where_comes_before_any_check() {
    let file = "sku,status\nA,active\nA,draft\n,\n,old,extra\nB,\nC,#REF!\n";
    assert_rows(
        read(json!({"where": "status == 'active'"}), "x", file),
        &[r#"A "x""#, "C ! error value"],
    );
    let none = read(
        json!({"where": "status == 'Active'"}),
        "x",
        "sku,status\nA,active",
    )
    .unwrap();
    assert!(none.is_empty() && none.notes()[0].contains("every row"));
}

#[test]
fn sold_out_rows_are_not_paid_for() {
    let file = "sku,qty\nA,0\nB,12\nC,-1\nD,many\nE,\n";
    assert_rows(
        read(json!({"where": "qty > 0"}), 1, file),
        &["B 1", "D ! `| number`", "E ! `qty` is blank"],
    );
    assert_rows(
        read(
            json!({"where": "qty and qty != 'many' and qty > 0"}),
            1,
            file,
        ),
        &["B 1"],
    );
}

#[test]
fn an_id_of_several_columns_drops_blanks_at_its_end() {
    assert_rows(
        read(
            json!({"id": ["a", "b", "c"]}),
            1,
            "a,b,c\nx,1,2\nx,,2\nx,1,\nx,,\n",
        ),
        &["x/1/2 1", "x//2 1", "x/1 1", "x 1"],
    );
}

#[test]
fn families_and_fill_down_are_taken_before_where() {
    let file =
        "handle,sku,title,size\nmug,,Mug,\npan,P,Pan,L\nmug,M1,,S\nmug,M2,,M\n,X,Alone,\n,Y,,\n";
    let settings = json!({"parent": "Handle", "where": "sku"});
    let sizes = "{{ parent.title }}:{% for c in children if c.size %}{{ c['Size'] }}{% endfor %}";
    let expected = [
        r#"P "Pan:L""#,
        r#"M1 "Mug:SM""#,
        r#"M2 "Mug:SM""#,
        r#"X "Alone:""#,
        "Y ! `title` is blank",
    ];
    assert_rows(read(settings.clone(), sizes, file), &expected);
    let sizes = "{{ children | map(attribute='size') | select | list }}";
    assert_rows(
        read(settings.clone(), sizes, file),
        &[
            r#"P ["L"]"#,
            r#"M1 ["S","M"]"#,
            r#"M2 ["S","M"]"#,
            "X []",
            "Y []",
        ],
    );
    assert_rows(
        read(
            settings,
            "{{ children[0].sise | optional }}",
            "handle,sku,size\na,A,S",
        ),
        &["A ! did you mean `size`"],
    );
    let filled = [
        r#"P "Pan""#,
        r#"M1 "Pan""#,
        r#"M2 "Pan""#,
        r#"X "Alone""#,
        r#"Y "Alone""#,
    ];
    assert_rows(
        read(
            json!({"fill_down": ["title"], "where": "sku"}),
            "{{ title }}",
            file,
        ),
        &filled,
    );
}

#[test]
fn columns_are_found_whatever_their_case_and_spacing() {
    let file = "Reference #,Name *,Price ($),Price (€),Tag,tag,Parent,Größe\nA,Mug,1,2,x,y,P,XL\n";
    let read = |template| read(json!({"id": "reference #"}), json!({"a": template}), file);
    let all =
        "{{ [name, Name, row['price  (€)'], columns['tag'], parent, größe, row['Na' ~ 'me']] }}";
    assert_rows(
        read(all),
        &[r#"A {"a":["Mug","Mug","2",["x","y"],"P","XL","Mug"]}"#],
    );
    assert_refused(
        read("{{ price }}"),
        &["2 columns", r#"row["Price ($)"]"#, "item.a"],
    );
    assert_refused(
        read("{{ row['Tag'] }}"),
        &["2 columns", r#"columns["Tag"]"#],
    );
    assert_refused(
        read("{{ nmae | default('x') }}"),
        &["no column `nmae`", "did you mean `name`", "item.a"],
    );
    assert_refused(
        read("{{ children | length }}"),
        &["`parent` under [catalog]"],
    );
}

#[test]
fn tidying_can_be_turned_off() {
    let file = "sku,name\nA,\" e\u{301}\u{A0}x\r\ny \"\n";
    assert_rows(read(json!({}), "{{ name }}", file), &[r#"A "é x\ny""#]);
    assert_rows(
        read(json!({"tidy": false}), "{{ name }}", file),
        &["A \" e\u{301}\u{A0}x\\r\\ny \""],
    );
}

#[test]
fn a_cell_cannot_steer_a_terminal_through_a_message() {
    assert_rows(
        read(json!({}), "{{ x | number }}", "sku,x\nA,\x1b[2J\n"),
        &[r"A ! `\u{1b}[2J`"],
    );
}

#[test]
fn rows_that_are_valid_but_suspect_get_a_note() {
    let notes = |file: &str, settings| read(settings, "{{ sku }}", file).unwrap().notes().join(" ");
    let shifted = "sku,title,note\nA,Mug, large,\nB,Jug,\nC,Pan,\nD,Po";
    assert!(notes(shifted, json!({})).contains("3 cells, but not on lines 2, 5"));
    assert_eq!(
        notes("sku,title,note\nA,Mug\nB,Jug\nC,Pan,x", json!({})),
        ""
    );
}

#[test]
fn a_family_can_follow_its_parent_or_name_it() {
    let file = "id,sku,kind,of\n1,V,variant,id:3\n2,A,Product,\n3,B,product,\n4,W,variant,B\n";
    let family = "{{ children | map(attribute='sku') | join }}";
    let below = json!({"parent": "kind", "parent_when": "product", "where": "row == parent"});
    assert_rows(
        read(below, family, file),
        &[r#"V "V""#, r#"A "A""#, r#"B "BW""#],
    );
    let named = json!({"parent": "of", "parent_key": ["sku", "id"], "where": "row == parent"});
    assert_rows(read(named, family, file), &[r#"A "A""#, r#"B "BVW""#]);
    let alone = read(json!({"parent_key": "sku"}), "{{ sku }}", file);
    crate::support::assert_refused(alone, &["set `parent`"]);
}

#[test]
fn the_first_price_or_url_passes_over_what_is_none() {
    crate::support::assert_cells(&[
        (
            "{{ [blank, [0, 'ask', x]] | first_price }}",
            "9,90 €",
            "9.9",
        ),
        ("{{ x | first_price | default('none') }}", "-5", r#""none""#),
        ("{{ x | first_price }}", "1,234", "! ambiguous"),
        ("{{ x | first_price(divisor=100) }}", "2000", "20"),
        ("{{ x | first_price(divisor=0) }}", "2000", "! at least 1"),
        (
            "{{ ['no_selection', x] | first_url }}",
            "//s.test/a",
            r#""https://s.test/a""#,
        ),
        (
            "{{ x | urls }}",
            "a.jpg (https://s.test/a)",
            r#"["https://s.test/a"]"#,
        ),
    ]);
}
