//! A render for each combination, and samples of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop};

const CAMPAIGN: &str = "renderonce.toml";

/// Two ratios in two languages, of products whose titles are in both.
fn shop(products: usize, target: &str) -> Shop {
    let shop = Shop::empty();
    let row = |n| {
        format!(
            "S{n:03},Mug {n},Tasse {n},{}\n",
            ["mug", "cup", "jug"][n % 3]
        )
    };
    let rows: String = (0..products).map(row).collect();
    shop.write("catalog.csv", format!("sku,title_en,title_de,type\n{rows}"));
    let campaign = format!(
        r#"name = "spring"
[catalog]
path = "catalog.csv"
id = "sku"
[matrix]
ratio = ["1:1", "9:16"]
lang = ["en", "de"]
[target]
{target}
[item]
prompt = "{{{{ row['title_' ~ matrix.lang] }}}}"
aspect_ratio = "{{{{ matrix.ratio }}}}"
[results]
download = false
"#
    );
    shop.write(CAMPAIGN, campaign);
    shop
}

fn ids_that_are(shop: &Shop, status: &str) -> Vec<String> {
    let rows = shop.results();
    let rows = rows.iter().filter(|row| row["status"] == status);
    rows.map(|row| row["id"].as_str().unwrap().into()).collect()
}

#[test]
fn the_plan_counts_products_and_combinations() {
    let shop = shop(276, FORMAT);
    shop.edit(CAMPAIGN, "\"9:16\"", "\"9:16\", \"16:9\"");
    shop.call(&["plan"])
        .exits(0)
        .says("276 products, 6 combinations, 1,656 renders");
    let plan = shop.json(&["plan"]);
    let counts = ["products", "combinations", "renders"].map(|name| plan[name].clone());
    assert_eq!(counts, [276, 6, 1656]);
    assert_eq!(
        plan["submissions"][0]["first_id"],
        "S000@lang=de,ratio=16:9"
    );
}

#[test]
fn only_a_value_that_is_added_is_paid_for() {
    for target in [MODEL, FORMAT] {
        let shop = shop(3, target);
        assert_eq!(shop.pay(), 12);
        shop.edit(CAMPAIGN, "\"1:1\", \"9:16\"", "\"9:16\", \"4:3\", \"1:1\"");
        assert_eq!(shop.pay(), 6);

        shop.edit(CAMPAIGN, "lang = [\"en\", \"de\"]\n", "");
        shop.edit(CAMPAIGN, "[matrix]", "[matrix]\nlang = [\"de\", \"en\"]");
        assert_eq!(shop.pay(), 0);
        shop.edit(CAMPAIGN, "\"9:16\", \"4:3\", ", "");
        assert_eq!(shop.json(&["plan"])["warnings"], json!([]));
        assert_eq!(shop.pay(), 0);
        shop.edit(CAMPAIGN, "[\"1:1\"]", "[\"1:1\", \"4:3\"]");
        assert_eq!(shop.pay(), 0);
        assert_eq!(shop.sandbox.bill().paid_twice, 0);
    }
}

#[test]
fn a_matrix_on_a_finished_campaign_keeps_its_renders_and_their_files() {
    let shop = Shop::with(3, MODEL, "");
    shop.edit(CAMPAIGN, "download = false", "");
    shop.edit(CAMPAIGN, "[item]", "[item]\naspect_ratio = \"1:1\"");
    assert_eq!(shop.pay(), 3);

    shop.edit(CAMPAIGN, "\"1:1\"", "\"{{ matrix.ratio }}\"");
    shop.edit(
        CAMPAIGN,
        "[item]",
        "[matrix]\nratio = [\"1:1\", \"9:16\"]\n[item]",
    );
    let plan = shop.json(&["plan"]);
    assert_eq!(
        (&plan["removed"], &plan["warnings"]),
        (&json!(0), &json!([]))
    );
    assert_eq!(shop.pay(), 3);
    for row in shop.results() {
        assert!(shop.path(row["files"][0].as_str().unwrap()).exists());
    }
}

#[test]
fn a_name_that_the_item_does_not_use_is_free_and_is_pointed_out() {
    let shop = shop(2, MODEL);
    shop.edit(
        CAMPAIGN,
        "[matrix]",
        "[matrix]\nseason = [\"may\", \"june\"]",
    );
    shop.call(&["plan"])
        .exits(0)
        .says("`matrix.season` is unused");
    assert_eq!(shop.pay(), 8);
    assert_eq!(ids_that_are(&shop, "done").len(), 16);
}

#[test]
fn changes_are_grouped_by_product() {
    let shop = shop(3, FORMAT);
    shop.pay();
    shop.edit("catalog.csv", "Mug 1,Tasse 1", "Big mug,Becher");
    shop.edit("catalog.csv", "Tasse 2", "Krug");
    let plan = shop.call(&["plan"]).exits(0);
    assert_eq!(plan.stdout.matches("  ~ ").count(), 2, "{}", plan.stdout);
    plan.says("S001, in 4 combinations")
        .says("\"Mug 1\" → \"Big mug\"")
        .says("\"Tasse 1\" → \"Becher\"")
        .says("S002, in 2 combinations prompt: \"Tasse 2\" → \"Krug\"");
    assert_eq!(shop.pay(), 6);
}

#[test]
fn a_missing_column_stops_the_run_unless_where_leaves_its_combinations_out() {
    let shop = shop(3, MODEL);
    shop.edit(CAMPAIGN, "\"de\"", "\"de\", \"fr\"");
    shop.call(&["run", "--yes"]).exits(2).says("title_fr");
    shop.call(&["run", "--yes", "--skip-invalid"]).exits(2);
    assert_eq!(shop.sandbox.bill().submits, 0);

    let filter = "where = \"matrix.lang != 'fr' and (type == 'mug' or matrix.ratio == '1:1')\"";
    shop.edit(CAMPAIGN, "[matrix]", &format!("{filter}\n[matrix]"));
    assert_eq!(shop.pay(), 4 + 2 + 2);
}

#[test]
fn a_bare_id_means_all_of_its_combinations() {
    let shop = shop(3, MODEL);
    assert_eq!(shop.pay_with(&["--only", "S001"], 0), 4);
    assert_eq!(shop.pay_with(&["--only", "S002@lang=de"], 0), 2);
    assert_eq!(shop.pay_with(&["--only", "S000@ratio=1:1,lang=en"], 0), 1);
    assert_eq!(shop.pay_with(&["--only", "S000@lang=fr"], 2), 0);
    assert_eq!(shop.json(&["redo", "S001"])["marked"], 4);
    assert_eq!(shop.pay_with(&["--only", "S001"], 0), 4);

    shop.edit("catalog.csv", "Mug 1,Tasse 1", "Big mug,Becher");
    assert_eq!(shop.json(&["keep", "S001"])["marked"], 4);
    assert_eq!(shop.pay_with(&["--only", "S001"], 0), 0);

    let shown = shop.call(&["plan", "--show", "S001"]).exits(0);
    assert_eq!(shown.stdout.matches("Row S001@").count(), 4);
    let shown = shop.json(&["plan", "--show", "S001"]);
    assert_eq!(shown["rows"][3]["id"], "S001@lang=en,ratio=9:16");
    let shown = shop.json(&["plan", "--show", "S001@lang=en,ratio=9:16"]);
    assert_eq!(shown["item"]["prompt"], "Big mug");
}

#[test]
fn group_by_and_exports_see_the_matrix() {
    let shop = shop(3, FORMAT);
    shop.edit(
        CAMPAIGN,
        "[item]",
        "[chunks]\ngroup_by = \"matrix.lang\"\n[item]",
    );
    assert_eq!(shop.pay(), 12);
    assert_eq!(shop.sandbox.bill().submits, 2);

    let first = &shop.results()[0];
    assert_eq!(first["id"], "S000@lang=de,ratio=1:1");
    assert_eq!(first["matrix"], json!({"lang": "de", "ratio": "1:1"}));
    shop.call(&["export", "results.csv"]).exits(0);
    let sheet = shop.read("results.csv");
    let header = sheet.lines().next().unwrap();
    assert!(
        header.contains("lang,") && header.contains("ratio,"),
        "{header}"
    );
}

#[test]
fn two_styles_are_tried_on_a_sample_and_the_winner_is_not_paid_for_again() {
    let shop = Shop::with(0, MODEL, "[matrix]\nstyle = [\"studio\", \"outdoor\"]");
    // One type has nearly all of the products.
    let kind = |n| ["lamp", "rug", "vase"].get(n).unwrap_or(&"mug");
    let rows = (0..30).map(|n| format!("S{n:03},Item {n},{}\n", kind(n)));
    let mut rows: Vec<_> = rows.collect();
    shop.write("catalog.csv", format!("sku,title,type\n{}", rows.concat()));
    shop.edit(CAMPAIGN, "{{ title }}", "{{ title }}, {{ matrix.style }}");

    let sample = ["--sample", "10", "--by", "type"];
    shop.call(&[&["plan"], &sample[..]].concat())
        .exits(0)
        .says("20 renders")
        .says("renderonce run --sample 10 --by type");
    assert_eq!(shop.pay_with(&sample, 0), 20);
    let done = ids_that_are(&shop, "done");
    let products: BTreeSet<_> = done.iter().map(|id| &id[..4]).collect();
    assert_eq!(products.len(), 10);
    assert!(products.is_superset(&["S000", "S001", "S002"].into()));

    rows.reverse();
    shop.write("catalog.csv", format!("sku,title,type\n{}", rows.concat()));
    assert_eq!(shop.pay_with(&sample, 0), 0);
    assert_eq!(shop.pay_with(&["--sample", "12", "--by", "type"], 0), 4);

    shop.edit(CAMPAIGN, "\"studio\", ", "");
    assert_eq!(shop.pay(), 18);
    assert_eq!(shop.sandbox.bill().paid_twice, 0);
}

/// Another choice would be paid for by everyone who repeats a sample.
#[test]
fn a_sample_is_the_same_for_ever() {
    let shop = Shop::with(50, MODEL, "");
    let plan = shop.json(&["plan", "--sample", "3"]);
    let submissions = plan["submissions"].as_array().unwrap().iter();
    let ids: Vec<&Value> = submissions.map(|it| &it["first_id"]).collect();
    assert_eq!(ids, ["S005", "S031", "S034"]);

    assert_eq!(shop.json(&["plan", "--sample", "500"])["renders"], 50);
    shop.call(&["run", "--yes", "--sample", "3", "--by", "categry"])
        .exits(2)
        .says("`category`");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn too_many_rows_or_bytes_are_refused_with_the_limit() {
    let numbers: Vec<_> = (0..100).collect();
    let matrix = format!("[matrix]\na = {numbers:?}\nb = {numbers:?}");
    let shop = Shop::with(1001, FORMAT, &matrix);
    shop.call(&["plan"]).exits(2).says("10 million rows");

    let shop = Shop::with(20_000, FORMAT, "");
    let constant = format!("[item]\nbrief = \"{}\"", "x".repeat(500_000));
    shop.edit(CAMPAIGN, "[item]", &constant);
    shop.call(&["plan"]).exits(2).says("limit of 4 GiB");
}
