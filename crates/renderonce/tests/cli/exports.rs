//! What each kind of export holds, and results sheets as catalogs.

use std::fs::{self, File};
use std::io;

use calamine::{Data, Range, Reader, Xlsx};
use serde_json::{Value, json};

use crate::shop::{FORMAT, OWN_RECEIPTS, Shop, campaign};

const ADDED: &str = "renderonce_id,renderonce_status,renderonce_key,renderonce_submission_id,\
    renderonce_urls,renderonce_files,renderonce_cost_usd,renderonce_refunded,renderonce_error,\
    renderonce_take_id,renderonce_verdict,renderonce_reason,renderonce_published,renderonce_decided_by,\
    renderonce_flags";

/// Ids and titles.
const AWKWARD: [[&str; 2]; 9] = [
    ["../x", "=1+1"],
    ["CON", "</script><script>alert(1)</script>"],
    ["-x", "<!--<script>"],
    ["a'; rm", "\u{1b}[2J\u{9b}31m"],
    ["=A1", "'=1+1"],
    ["00123", "@SUM(A1), \"quoted\"\nand a second line"],
    ["4006381333931", "_x000D_ & {{data}}"],
    ["+1", "Crème 🎁"],
    ["TRUE", "{=1+1}"],
];

/// Its rows are done, failed, new and invalid.
fn mixed_shop() -> Shop {
    let shop = Shop::new(0);
    shop.write(
        "catalog.csv",
        "sku,title,stock\nB,Cracked,2\n007,Crème,010\nC,Jug,3\nD,,4\n",
    );
    shop.edit("renderonce.toml", "download = false", "download = true");
    shop.sandbox
        .switch(|switches| switches.fail_matching = Some("Cracked".into()));
    assert_eq!(shop.pay_with(&["--skip-invalid", "--limit", "2"], 5), 1);
    shop
}

fn awkward_shop() -> Shop {
    let shop = Shop::new(0);
    let mut catalog = csv::Writer::from_path(shop.path("catalog.csv")).unwrap();
    for row in [["sku", "title"]].iter().chain(&AWKWARD) {
        catalog.write_record(row).unwrap();
    }
    catalog.flush().unwrap();
    assert_eq!(shop.pay(), AWKWARD.len() as u64);
    shop
}

/// A campaign with these lines in place of its `path` and `id`, and this item.
fn shop_of(name: &str, catalog: &[u8], settings: &str, item: &str) -> Shop {
    let shop = Shop::empty();
    shop.write(name, catalog);
    shop.write("renderonce.toml", campaign(FORMAT, ""));
    shop.edit("renderonce.toml", "catalog.csv", name);
    shop.edit("renderonce.toml", "id = \"sku\"", settings);
    shop.edit("renderonce.toml", "input.title = \"{{ title }}\"", item);
    shop
}

fn csv_rows(shop: &Shop) -> Vec<Vec<String>> {
    shop.call(&["export", "results.csv"]).exits(0);
    let rows = csv::Reader::from_path(shop.path("results.csv"))
        .unwrap()
        .into_deserialize();
    rows.map(Result::unwrap).collect()
}

/// The cells, and the XML of the worksheet and of its links.
fn workbook(shop: &Shop) -> (Range<Data>, String) {
    shop.call(&["export", "results.xlsx"]).exits(0);
    let open = || File::open(shop.path("results.xlsx")).unwrap();
    let cells = Xlsx::new(open())
        .unwrap()
        .worksheet_range("Results")
        .unwrap();
    let mut archive = zip::ZipArchive::new(open()).unwrap();
    let xml = ["sheet1.xml", "_rels/sheet1.xml.rels"].map(|name| {
        io::read_to_string(archive.by_name(&format!("xl/worksheets/{name}")).unwrap()).unwrap()
    });
    (cells, xml.concat())
}

/// The page's head, with its first block of rows as `rows`.
fn page_data(page: &str) -> Value {
    let block = |rest: &str| rest.split_once("</script>").unwrap().0.parse().unwrap();
    let mut blocks = page.split("type=\"application/json\">").skip(1).map(block);
    let mut data: Value = blocks.next().unwrap();
    data["rows"] = blocks.next().unwrap();
    data
}

/// Each sheet in turn becomes the catalog, and is exported as the next.
#[track_caller]
fn assert_sheets_plan_nothing(shop: &Shop, catalog: &str, rows: usize) {
    let results = shop.results();
    assert_eq!(results.len(), rows);
    let settings = shop.read("renderonce.toml");
    for chain in [["a.csv", "b.xlsx"], ["c.xlsx", "d.csv"]] {
        shop.write("renderonce.toml", &settings);
        let mut current = catalog;
        for sheet in chain {
            shop.call(&["export", sheet]).exits(0);
            shop.edit("renderonce.toml", current, sheet);
            current = sheet;
            let plan = shop.json(&["plan"]);
            assert_eq!(
                (&plan["renders"], &plan["rows"]["done"]),
                (&json!(0), &json!(rows)),
                "{sheet}"
            );
            assert_eq!(shop.results(), results, "{sheet}");
        }
    }
    assert_eq!(shop.pay(), 0);
}

#[test]
fn json_lines_give_every_row_in_the_catalog_s_order() {
    let shop = mixed_shop();
    let [failed, done, new, invalid] = &shop.results()[..] else {
        panic!("not four rows")
    };
    let receipt: Value =
        serde_json::from_str(shop.read(OWN_RECEIPTS).lines().last().unwrap()).unwrap();
    let (take, url, file) = (
        done["take_id"].as_str().unwrap(),
        done["urls"][0].as_str().unwrap(),
        done["files"][0].as_str().unwrap(),
    );
    assert_eq!(
        *done,
        json!({"id": "007", "status": "done", "key": receipt["key"], "submission_id": receipt["submission_id"],
               "urls": [url], "files": [file], "cost_usd": "0.40", "refunded": false, "error": null,
               "take_id": take, "verdict": null, "reason": null, "decided_by": null, "published": [], "channels": {}, "flags": [], "matrix": {}})
    );
    assert!(
        url.starts_with("http://127.0.0.1:") && file.starts_with("out/media/007."),
        "{done}"
    );
    assert!(fs::read(shop.path(file)).unwrap().starts_with(b"\x89PNG"));
    assert_eq!(
        *new,
        json!({"id": "C", "status": "new", "key": null, "submission_id": null,
               "urls": [], "files": [], "cost_usd": null, "refunded": false, "error": null,
               "take_id": null, "verdict": null, "reason": null, "decided_by": null, "published": [], "channels": {}, "flags": [], "matrix": {}})
    );
    assert_eq!(
        (&failed["status"], &failed["refunded"]),
        (&json!("failed"), &json!(true))
    );
    assert!(failed["error"].is_string());
    assert_eq!(invalid["status"], "invalid");
    assert!(invalid["error"].as_str().unwrap().contains("title"));

    fs::remove_file(shop.path(file)).unwrap();
    assert_eq!(shop.results()[1]["files"], json!([]));
}

#[test]
fn csv_has_the_catalog_s_columns_and_then_the_results() {
    let shop = mixed_shop();
    let (rows, results) = (csv_rows(&shop), shop.results());
    assert!(
        shop.read("results.csv")
            .starts_with(&format!("\u{feff}sku,title,stock,{ADDED}\r\n"))
    );
    let text = |at: &str| results[1].pointer(at).unwrap().as_str().unwrap();
    let [key, queue, url, file] = ["/key", "/submission_id", "/urls/0", "/files/0"].map(text);
    assert_eq!(rows.len(), 4);
    assert_eq!(rows[1][12..], [text("/take_id"), "", "", "", "", ""]);
    assert_eq!(rows[2][12..], [""; 6]);
    assert_eq!(
        rows[1][..12],
        [
            "007", "Crème", "010", "007", "done", key, queue, url, file, "0.40", "false", ""
        ]
    );
    assert_eq!(
        rows[0][9..12],
        ["0.00", "true", results[0]["error"].as_str().unwrap()]
    );
    assert_eq!(
        rows[2][..12],
        ["C", "Jug", "3", "C", "new", "", "", "", "", "", "false", ""]
    );
}

#[test]
fn a_workbook_has_text_ids_links_and_a_frozen_header() {
    let shop = mixed_shop();
    let (cells, xml) = workbook(&shop);
    let header: Vec<String> = cells[0].iter().map(Data::to_string).collect();
    assert_eq!(header.join(","), format!("sku,title,stock,{ADDED}"));
    assert_eq!(cells.height(), 5);
    assert_eq!(
        cells[2][..5],
        ["007", "Crème", "010", "007", "done"].map(|text| Data::String(text.into()))
    );
    assert_eq!(cells[2][9..11], [Data::Float(0.4), Data::Bool(false)]);
    let url = shop.results()[1]["urls"][0].as_str().unwrap().to_owned();
    assert_eq!(cells[2][7], *url);
    for part in [
        "<hyperlink ref=\"H3\"",
        &format!("Target=\"{url}\""),
        "ySplit=\"1\"",
        "state=\"frozen\"",
    ] {
        assert!(xml.contains(part), "no {part} in {xml}");
    }
}

#[test]
fn a_page_finds_the_media_from_wherever_it_is_written() {
    let shop = mixed_shop();
    let file = shop.results()[1]["files"][0].as_str().unwrap().to_owned();
    shop.call(&["export", "team/new/Review.HTML"]).exits(0);
    for (page, link) in [
        ("out/gallery.html", file.replace("out/", "")),
        ("team/new/Review.HTML", format!("../../{file}")),
    ] {
        let data = page_data(&shop.read(page));
        assert_eq!(data["summary"]["spent"], "0.40");
        assert_eq!(data["rows"][0]["title"], "Crème");
        assert_eq!(
            data["rows"][0]["takes"][0]["files"],
            json!([{"kind": "image", "href": link}])
        );
    }
}

#[test]
fn awkward_text_stays_text_in_every_kind() {
    let shop = awkward_shop();
    let (results, rows, (cells, xml)) = (shop.results(), csv_rows(&shop), workbook(&shop));
    let page = shop.read("out/gallery.html");
    let data = page_data(&page);
    for (n, [id, title]) in AWKWARD.into_iter().enumerate() {
        assert_eq!(results[n]["id"], id);
        assert_eq!(
            [&data["rows"][n]["id"], &data["rows"][n]["title"]],
            [id, title]
        );
        assert_eq!(
            cells[n + 1][..3],
            [id, title, id].map(|text| Data::String(text.into()))
        );
    }
    assert!(!xml.contains("<f"), "a formula in {xml}");
    assert_eq!(rows[0][1], "'=1+1");
    assert!(
        rows.concat()
            .iter()
            .all(|cell| !cell.starts_with(['=', '+', '-', '@'])),
        "{rows:?}"
    );
    assert_eq!(page.matches("<script").count(), 3);
    assert!(!page.contains("<!--") && !page.contains(['\u{1b}', '\u{9b}']));
}

#[test]
fn a_sheet_of_awkward_text_plans_no_render() {
    assert_sheets_plan_nothing(&awkward_shop(), "catalog.csv", AWKWARD.len());
}

#[test]
fn a_sheet_of_families_plans_no_render() {
    let catalog =
        "handle,size,title,stock\nmug,S,Mug,0\nmug,L,,4\nmug,XL,,2\njug,S,Jug,0\ncup,S,Cup,1\n";
    let shop = shop_of(
        "shop.csv",
        catalog.as_bytes(),
        "id = ['handle', 'size']\nparent = 'handle'\nwhere = \"stock != '0'\"",
        "input.title = '{{ parent.title }} {{ size }}, one of {{ children | length }}'",
    );
    assert_eq!(shop.pay(), 3);
    let statuses: Vec<String> = csv_rows(&shop)
        .into_iter()
        .map(|row| row[5].clone())
        .collect();
    assert_eq!(statuses, ["", "done", "done", "done"]);
    assert_sheets_plan_nothing(&shop, "shop.csv", 3);
}

#[test]
fn a_sheet_of_a_json_catalog_plans_no_render() {
    let catalog = json!([
        {"sku": 1, "title": "Mug", "price": 1.234, "tags": ["a", "b"], "sale": true, "box": {"kg": -1}},
        {"sku": "02", "title": "12", "price": 20, "tags": [], "sale": false},
    ]);
    let item = "input = { title = '{{ title }}', price = '{{ price }}', tags = '{{ tags }}', \
                sale = '{{ sale }}', box = '{{ box | optional }}' }";
    let shop = shop_of(
        "shop.json",
        catalog.to_string().as_bytes(),
        "id = 'sku'",
        item,
    );
    assert_eq!(shop.pay(), 2);
    assert_sheets_plan_nothing(&shop, "shop.json", 2);
}

#[test]
fn a_sheet_plans_no_render_under_settings_made_for_another_layout() {
    let shop = shop_of(
        "shop.csv",
        b"Price list\nsku;title\nrequired;required\nA;Cr\xE8me\nB;Jug\nC;Cup\n",
        "id = 'sku'\nencoding = 'windows-1252'\ndelimiter = ';'\nheader_row = 2\nfirst_row = 4",
        "input.title = '{{ title }}'",
    );
    assert_eq!(shop.pay(), 3);
    assert_sheets_plan_nothing(&shop, "shop.csv", 3);
}

#[test]
fn an_export_never_replaces_an_input() {
    let shop = Shop::new(2);
    shop.pay();
    shop.write("odd.html", shop.read("renderonce.toml"));
    shop.write("xmas.receipts.jsonl", "");
    for (name, input, cause) in [
        ("catalog.csv", "catalog.csv", "is the campaign's catalog"),
        (
            "new/../catalog.csv",
            "catalog.csv",
            "is the campaign's catalog",
        ),
        ("odd.html", "odd.html", "is the campaign file"),
        (OWN_RECEIPTS, OWN_RECEIPTS, "the receipts"),
        ("xmas.receipts.jsonl", "xmas.receipts.jsonl", "the receipts"),
    ] {
        let before = shop.read(input);
        shop.call(&["export", "-c", "odd.html", name])
            .exits(2)
            .says(cause);
        assert_eq!(shop.read(input), before);
    }
    shop.call(&["export", "results.xls"])
        .exits(2)
        .says(".jsonl, .csv, .xlsx, .html or .zip");
}

#[test]
fn a_cell_too_long_for_excel_is_refused_and_the_earlier_export_kept() {
    let shop = Shop::new(2);
    shop.edit("catalog.csv", "mugs", &"é".repeat(32_767));
    shop.call(&["export", "sheets/a.xlsx"]).exits(0);
    let before = fs::read(shop.path("sheets/a.xlsx")).unwrap();

    shop.edit("catalog.csv", "é", "🎁");
    let refusal = shop.call(&["export", "sheets/a.xlsx"]).exits(2);
    refusal.says("`category` of row `S000` is longer than the 32767 characters");
    assert_eq!(fs::read(shop.path("sheets/a.xlsx")).unwrap(), before);
    assert_eq!(fs::read_dir(shop.path("sheets")).unwrap().count(), 1);
}

#[test]
fn an_export_has_the_permissions_of_any_new_file() {
    let shop = Shop::new(1);
    shop.results();
    let permissions = |name| shop.path(name).metadata().unwrap().permissions();
    assert_eq!(permissions("results.jsonl"), permissions("catalog.csv"));
}
