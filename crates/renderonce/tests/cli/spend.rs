//! What `spend` tells is the sandbox's bill.

use renderonce_engine::Usd;
use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop};

const CAMPAIGN: &str = "renderonce.toml";

/// Each group as `key renders usd`. They must add up to the total.
#[track_caller]
fn groups(spend: &Value) -> Vec<String> {
    let usd = |of: &Value| of["usd"].as_str().unwrap().parse::<Usd>().unwrap();
    let groups = spend["groups"].as_array().unwrap();
    assert_eq!(groups.iter().map(usd).sum::<Usd>(), usd(spend));
    let line = |it: &Value| {
        format!(
            "{} {} {}",
            it["key"].as_str().unwrap(),
            it["renders"],
            usd(it)
        )
    };
    groups.iter().map(line).collect()
}

#[track_caller]
fn by(shop: &Shop, what: &str) -> Vec<String> {
    let spend = shop.json(&["spend", "--by", what]);
    assert_eq!(spend["usd"], shop.billed_usd());
    groups(&spend)
}

/// Gives the ledger's charges these times, by way of a backup.
pub(crate) fn date_the_charges(shop: &Shop, times_ms: &[u64]) {
    shop.json(&["ledger", "export", "backup.jsonl"]);
    let backup = shop.read("backup.jsonl");
    let mut parts = backup.split("\"charged_ms\":");
    let mut dated = parts.next().unwrap().to_owned();
    assert_eq!(parts.clone().count(), times_ms.len());
    for (part, time_ms) in parts.zip(times_ms) {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_digit());
        dated += &format!("\"charged_ms\":{time_ms}{rest}");
    }
    shop.write("backup.jsonl", dated);
    shop.remove(".renderonce");
    shop.json(&["ledger", "import", "backup.jsonl"]);
}

#[test]
fn the_total_is_the_bill_after_redos_failures_shared_renders_and_removed_rows() {
    for target in [MODEL, FORMAT] {
        let shop = Shop::with(8, target, "");
        shop.sandbox.switch(|it| {
            (it.sub_cent_prices, it.exact_charges) = (true, true);
            it.price_usd = "0.123457".into();
            it.fail_matching = Some("Item 2".into());
        });
        shop.edit("catalog.csv", "Item 1", "Item 0");
        shop.edit("catalog.csv", "Item 7,0,mugs", "Item 7,0,lamps");
        shop.edit("catalog.csv", "Item 6,6,mugs", "Item 6,6,");
        let mut run_usd = Usd::ZERO;
        let mut run = || {
            let report = shop.call(&["run", "--yes", "--json"]).json();
            run_usd += report["run_usd"].as_str().unwrap().parse().unwrap();
        };
        run();
        shop.json(&["redo", "S000", "S007"]);
        shop.edit("catalog.csv", "Item 3", "Item three");
        run();
        shop.edit("catalog.csv", "S004,Item 4,4,mugs\n", "");
        assert_eq!(shop.json(&["plan"])["removed"], 1);
        assert_eq!(run_usd.to_string(), shop.billed_usd());

        for what in ["day", "week", "month", "campaign", "target"] {
            assert!(!by(&shop, what).is_empty());
        }
        let price = Usd::from_micros(shop.sandbox.renders()[0].usd_micros);
        let expected = [("(blank)", 1), ("(removed)", 1), ("lamps", 2), ("mugs", 5)];
        let expected = expected.map(|(key, count)| format!("{key} {count} {}", price.times(count)));
        assert_eq!(by(&shop, "category"), expected);
    }
}

#[test]
fn charges_fall_into_days_weeks_and_months_in_utc() {
    let shop = Shop::with(3, MODEL, "");
    shop.pay();
    // The last moment of November 2025, a Sunday; the next; and a day later.
    date_the_charges(
        &shop,
        &[1_764_547_199_999, 1_764_547_200_000, 1_764_633_600_000],
    );
    assert_eq!(by(&shop, "month"), ["2025-11 1 0.06", "2025-12 2 0.12"]);
    assert_eq!(by(&shop, "week"), ["2025-W48 1 0.06", "2025-W49 2 0.12"]);
    assert_eq!(by(&shop, "day")[2], "2025-12-02 1 0.06");
    let expected = json!({"usd": "0.18", "costs_unknown": 0, "groups": [
        {"key": "2025-11", "renders": 1, "usd": "0.06"},
        {"key": "2025-12", "renders": 2, "usd": "0.12"},
    ]});
    assert_eq!(shop.json(&["spend"]), expected);
    let table = "  $0.06   1 render  2025-11\n  $0.12  2 renders  2025-12\n\
        Spent in all: $0.18, on 3 renders.\n";
    assert_eq!(shop.call(&["spend"]).stdout, table);
}

#[test]
fn a_matrix_name_groups_and_a_dropped_value_still_counts() {
    let shop = Shop::with(2, MODEL, "[matrix]\nquality = [\"low\", \"high\"]");
    shop.edit(
        CAMPAIGN,
        "[item]",
        "[item]\nquality = \"{{ matrix.quality }}\"",
    );
    shop.pay();
    for _ in 0..2 {
        assert_eq!(by(&shop, "quality"), ["high 2 0.40", "low 2 0.04"]);
        assert_eq!(by(&shop, "matrix.quality"), by(&shop, "quality"));
        assert_eq!(by(&shop, "category"), ["mugs 4 0.44"]);
        shop.write(CAMPAIGN, shop.read(CAMPAIGN).replace(", \"high\"", ""));
    }
    shop.call(&["spend", "--by", "monht"])
        .exits(2)
        .says("day, week, month, campaign, target");
}

#[test]
fn all_takes_every_campaign_of_the_ledger_and_needs_none_of_their_files() {
    let shop = Shop::with(2, MODEL, "");
    let team = ["--ledger", "team.sqlite"];
    shop.pay_with(&team, 0);
    shop.edit(CAMPAIGN, "gpt-image-2", "nano-banana-pro");
    shop.pay_with(&team, 0);
    shop.edit(CAMPAIGN, "bf26", "bf27");
    shop.pay_with(&team, 0);
    let spend = |more: &[&str]| groups(&shop.json(&[&["spend"], &team[..], more].concat()));
    assert_eq!(spend(&["--by", "campaign"]), ["bf27 2 0.30"]);
    let categories = spend(&["--by", "category", "--all"]);
    assert_eq!(categories, ["(another campaign) 4 0.42", "mugs 2 0.30"]);

    std::fs::remove_file(shop.path(CAMPAIGN)).unwrap();
    assert_eq!(
        spend(&["--by", "campaign", "--all"]),
        ["bf26 4 0.42", "bf27 2 0.30"]
    );
    let targets = spend(&["--by", "target", "--all"]);
    assert_eq!(
        targets,
        ["model gpt-image-2 2 0.12", "model nano-banana-pro 4 0.60"]
    );
    shop.call(&["spend", "--all", "--ledger", "taem.sqlite"])
        .exits(2)
        .says("taem.sqlite");
}

#[test]
fn renders_whose_cost_is_still_to_come_are_counted_apart() {
    let shop = Shop::with(5, MODEL, "");
    let nothing = json!({"usd": "0.00", "costs_unknown": 0, "groups": []});
    assert_eq!(shop.json(&["spend"]), nothing);
    shop.pay_with(&["--limit", "2"], 0);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    shop.pay_with(&["--no-wait"], 0);
    shop.call(&["spend"])
        .exits(0)
        .says("Spent in all: $0.12, on 2 renders. The cost of 3 more renders is not known");
}

#[test]
fn a_recovered_ledger_has_the_same_total() {
    for target in [MODEL, FORMAT] {
        let shop = Shop::with(3, target, "");
        shop.pay();
        shop.json(&["redo", "S001"]);
        shop.edit("catalog.csv", "Item 2", "Item two");
        shop.pay();
        let before = by(&shop, "sku");
        shop.remove(".renderonce");
        shop.json(&["ledger", "recover"]);
        assert_eq!(by(&shop, "sku"), before);
    }
}

#[test]
fn what_a_ledger_of_version_1_cannot_date_has_a_group_of_its_own() {
    let shop = Shop::empty();
    let ledger = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/tests/released/1/ledger.sqlite"
    );
    shop.write("old.sqlite", std::fs::read(ledger).unwrap());
    let backup = include_str!("../released/1/backup.jsonl");
    shop.write("backup.jsonl", backup);
    shop.json(&["ledger", "import", "backup.jsonl", "--ledger", "new.sqlite"]);
    for ledger in ["old.sqlite", "new.sqlite"] {
        let spend = shop.json(&["spend", "--all", "--ledger", ledger]);
        assert_eq!(groups(&spend), ["(undated) 6 1.72"]);
    }
}

#[test]
fn a_period_includes_both_of_its_days() {
    let shop = Shop::new(2);
    shop.pay();
    let day = shop.json(&["spend", "--by", "day"])["groups"][0]["key"].take();
    let day = day.as_str().unwrap();
    for (flags, usd) in [
        (&["--since", day, "--until", day][..], "0.80"),
        (&["--until", "2020-02-29"], "0.00"),
        (&["--since", "2999-01-01"], "0.00"),
    ] {
        assert_eq!(shop.json(&[&["spend"], flags].concat())["usd"], usd);
    }
    shop.call(&["spend", "--since", "31/12/2026"])
        .exits(2)
        .says("like 2026-12-31");
    shop.call(&["spend", "--since", day, "--until", "2020-01-01"])
        .exits(2)
        .says("ends before");
}
