//! A plan in a file is the most that a run of it pays for.

use renderonce_sandbox::Costs;
use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop};

const CAMPAIGN: &str = "renderonce.toml";
const RUN: [&str; 3] = ["run", "--plan", "plan.json"];
const FIVES: &str = "[chunks]\nsize = 5";

fn save(shop: &Shop, more: &[&str]) -> Value {
    shop.json(&[&["plan", "--out", "plan.json"], more].concat());
    shop.read("plan.json").parse().unwrap()
}

/// Runs the plan without `--yes`, and gives how many renders the bill grew by, and the report.
#[track_caller]
fn carry_out(shop: &Shop, more: &[&str], code: i32) -> (u64, Value) {
    let before = shop.sandbox.bill().renders;
    let run = shop.call(&[&RUN[..], &["--json"], more].concat());
    let report = run.exits(code).json();
    (shop.sandbox.bill().renders - before, report)
}

/// Each row that was left out, as `id: reason`.
fn left_out(report: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let rows = report["left_out"].as_array().unwrap().iter();
    rows.map(|row| text(&row["id"]) + ": " + &text(&row["reason"]))
        .collect()
}

#[test]
fn the_file_shows_each_take_on_a_line_and_holds_no_secret() {
    let shop = Shop::with(2, MODEL, "");
    shop.edit("catalog.csv", "Item 1", "Café \u{202E}gum");
    shop.call(&["plan", "--out", "plan.json"])
        .exits(0)
        .says("renderonce run --plan plan.json");
    let expected = r#"{
  "renderonce_plan": 1,
  "campaign": "bf26",
  "target": "model gpt-image-2",
  "renders": 2,
  "estimate_usd": "0.12",
  "replays": [
  ],
  "takes": [
    {"id": "S000", "take": 1, "item": {"model":"gpt-image-2","prompt":"Item 0"}},
    {"id": "S001", "take": 1, "item": {"model":"gpt-image-2","prompt":"Café \u202egum"}}
  ]
}
"#;
    assert_eq!(shop.read("plan.json"), expected);
    assert_eq!(shop.sandbox.bill().submits, 0);
    assert_eq!(carry_out(&shop, &[], 0).0, 2);
}

#[test]
fn a_changed_prompt_is_not_paid_for_and_neither_is_a_repeat() {
    let shop = Shop::with(50, "model = \"seedance-2\"", "");
    assert_eq!(save(&shop, &["--limit", "20"])["estimate_usd"], "10.00");
    shop.edit(CAMPAIGN, "{{ title }}", "{{ title }} at night");
    assert_eq!(carry_out(&shop, &[], 0).0, 0);
    shop.call(&RUN)
        .exits(0)
        .says("S000: it was edited after the plan was saved");

    shop.edit(CAMPAIGN, " at night", "");
    let (paid, report) = carry_out(&shop, &[], 0);
    assert_eq!((paid, &report["run_usd"]), (20, &json!("10.00")));
    let (paid, report) = carry_out(&shop, &["--yes"], 0);
    assert_eq!((paid, &report["run_usd"]), (0, &json!("0.00")));
    assert_eq!(shop.billed_usd(), "10.00");
}

#[test]
fn rows_that_were_edited_added_or_marked_since_are_listed_and_the_others_go() {
    for target in [MODEL, FORMAT] {
        let shop = Shop::with(8, target, "");
        shop.pay_with(&["--limit", "1"], 0);
        assert_eq!(save(&shop, &[])["renders"], 7);
        shop.json(&["redo", "S000"]);
        shop.edit("catalog.csv", "Item 3", "Item three");
        shop.edit("catalog.csv", "S004,Item 4,4,mugs\n", "A1,New,1,mugs\n");
        shop.edit("catalog.csv", "S005,Item 5", "S005,");

        let (paid, report) = carry_out(&shop, &[], 0);
        assert_eq!(paid, 4);
        let left = left_out(&report);
        assert_eq!(left[0], "S003: it was edited after the plan was saved");
        assert_eq!(left[1], "S004: it has left the catalog");
        assert!(left[2].starts_with("S005: it is invalid: "), "{left:?}");
        assert_eq!(left[3], "A1: it is not in the plan");
        assert!(left[4].starts_with("S000: it is marked"), "{left:?}");
        assert_eq!(left.len(), 5);
    }
}

#[test]
fn a_take_is_approved_once_however_often_its_row_is_marked() {
    let shop = Shop::with(3, MODEL, "");
    shop.pay();
    shop.json(&["redo", "S000", "S001"]);
    assert_eq!(save(&shop, &[])["takes"][0]["take"], 2);
    shop.json(&["redo", "--undo", "S001"]);
    let (paid, report) = carry_out(&shop, &[], 0);
    assert_eq!(paid, 1);
    assert_eq!(left_out(&report), ["S001: it is no longer owed"]);
    shop.json(&["redo", "S000"]);
    assert_eq!(carry_out(&shop, &[], 0).0, 0);
}

#[test]
fn a_kill_half_way_resumes_within_the_same_total() {
    for (target, chunks) in [(MODEL, ""), (FORMAT, FIVES)] {
        let shop = Shop::with(30, target, chunks);
        let plan = save(&shop, &["--limit", "20"]);
        let (paid, report) = carry_out(&shop, &["--limit", "5"], 0);
        assert_eq!(paid, 5);
        assert_eq!(
            left_out(&report)[0],
            "S005: it is in the plan, and is left for another run"
        );
        shop.kill_before_the_answer_to(&RUN);
        carry_out(&shop, &[], 0);
        assert_eq!(shop.sandbox.bill().renders, 20);
        assert_eq!(plan["estimate_usd"], shop.billed_usd());
    }
}

#[test]
fn a_plan_goes_on_after_a_top_up_or_a_refused_item() {
    let shop = Shop::with(15, FORMAT, FIVES);
    save(&shop, &[]);
    shop.sandbox.switch(|it| it.funds_usd = Some("2".into()));
    assert_eq!(carry_out(&shop, &[], 7).0, 5);
    shop.sandbox.switch(|it| {
        it.funds_usd = None;
        it.refuse_matching = Some("Item 7".into());
    });
    assert_eq!(carry_out(&shop, &[], 5).0, 9);
    shop.sandbox.switch(|it| it.refuse_matching = None);
    shop.json(&["retry"]);
    assert_eq!(carry_out(&shop, &[], 0).0, 0);
}

#[test]
fn the_price_in_the_file_caps_all_of_its_runs_together() {
    let shop = Shop::with(10, MODEL, "");
    assert_eq!(save(&shop, &[])["estimate_usd"], "0.60");
    shop.sandbox.switch(|it| it.charge_factor = 2.0);
    assert_eq!(carry_out(&shop, &[], 7).0, 5);
    shop.call(&RUN)
        .exits(7)
        .says("$0.00 is left of the saved plan's price of $0.60");
    assert_eq!(carry_out(&shop, &["--max-usd", "1.00"], 7).0, 0);
    assert_eq!(carry_out(&shop, &["--max-usd", "1.20"], 0).0, 5);
    assert_eq!(carry_out(&shop, &[], 0).0, 0);
    assert_eq!(shop.billed_usd(), "1.20");
}

#[test]
fn with_no_price_or_no_costs_the_list_is_the_only_bound_and_the_run_says_so() {
    for (target, costs) in [
        ("format = \"acme/promo\"", Costs::Right),
        (FORMAT, Costs::Missing),
    ] {
        let shop = Shop::with(20, target, FIVES);
        shop.sandbox.switch(|it| it.costs = costs);
        save(&shop, &["--limit", "15"]);
        shop.call(&[&RUN[..], &["--quiet"]].concat())
            .exits(0)
            .says("list of takes is the only bound");
        assert_eq!(shop.sandbox.bill().renders, 15);
        assert_eq!(carry_out(&shop, &[], 0).0, 0);
    }
}

/// Each chunk really costs $20, and the whole plan says $6.
#[test]
fn a_cost_that_is_pending_or_unread_does_not_lift_the_cap() {
    let shop = Shop::with(15, FORMAT, FIVES);
    save(&shop, &[]);
    shop.sandbox
        .switch(|it| (it.charge_factor, it.settle_ms) = (10.0, 600_000));
    // A run that does not wait spares the test its patience with a late cost.
    assert_eq!(carry_out(&shop, &["--no-wait"], 0).0, 5);
    assert_eq!(carry_out(&shop, &["--no-wait"], 7).0, 0);
    for costs in [Costs::Right, Costs::Zero] {
        shop.sandbox.switch(|it| it.costs = costs);
        shop.call(&RUN).exits(7).says("the price is unproven");
    }
    shop.sandbox.switch(|it| it.poll_status = Some(500));
    assert_eq!(carry_out(&shop, &[], 7).0, 0);
    assert_eq!(shop.sandbox.bill().renders, 5);

    shop.sandbox.switch(|it| it.poll_status = None);
    shop.call(&RUN).says("`\"estimate_usd\": null`");
    shop.edit("plan.json", "\"6.00\"", "null");
    assert_eq!(carry_out(&shop, &["--no-wait"], 0).0, 10);
}

#[test]
fn one_reply_without_a_cost_does_not_lift_the_cap_where_others_had_one() {
    let shop = Shop::with(4, MODEL, "");
    shop.pay_with(&["--limit", "1"], 0);
    shop.edit(CAMPAIGN, "[item]", "[item]\nquality = \"high\"");
    save(&shop, &[]);
    shop.sandbox.switch(|it| it.costs = Costs::Missing);
    assert_eq!(carry_out(&shop, &["--no-wait"], 0).0, 1);
    assert_eq!(carry_out(&shop, &["--no-wait"], 7).0, 0);
    assert_eq!(carry_out(&shop, &[], 7).0, 0);
}

#[test]
fn a_plan_of_another_campaign_or_target_or_of_the_sandbox_is_refused() {
    let shop = Shop::with(3, MODEL, "");
    let campaign = shop.read(CAMPAIGN);
    save(&shop, &[]);
    for (old, new) in [("bf26", "bf27"), ("gpt-image-2", "nano-banana-pro")] {
        shop.write(CAMPAIGN, campaign.replace(old, new));
        shop.call(&RUN).exits(4).says(old).says(new);
    }
    shop.write(CAMPAIGN, campaign);
    // A rehearsal of a real plan is free.
    assert_eq!(
        carry_out(&shop, &["--sandbox", "--limit", "1"], 0).1["submitted"],
        1
    );

    save(&shop, &["--sandbox"]);
    shop.call(&RUN).exits(4).says("saved in the sandbox");
    assert_eq!(carry_out(&shop, &["--sandbox"], 0).1["submitted"], 2);
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn a_file_that_was_cut_or_is_no_plan_is_refused() {
    let shop = Shop::with(3, MODEL, "");
    save(&shop, &[]);
    let whole = shop.read("plan.json");
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    let mut faults: Vec<_> = (0..lines.len())
        .map(|count| (lines[..count].concat(), "is not a whole saved plan"))
        .collect();
    faults.extend([
        (
            whole.replace("\"renders\": 3", "\"renders\": 1"),
            "says 1 renders, and lists 3",
        ),
        (whole.replace("\"0.18\"", "\"lots\""), "`estimate_usd`"),
        (
            whole.replace("  \"estimate_usd\": \"0.18\",\n", ""),
            "`estimate_usd`",
        ),
        (
            whole.replace("_plan\": 1,", "_plan\": 2, \"more\": 1,"),
            "version 2",
        ),
        (whole.repeat(2), "line 15"),
        (shop.json(&["plan"]).to_string(), "is not a saved plan"),
    ]);
    for (text, cause) in faults {
        shop.write("plan.json", text);
        shop.call(&RUN).exits(2).says("plan.json").says(cause);
    }
    shop.call(&["run", "--plan", "absent.json"])
        .exits(2)
        .says("absent.json");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn a_file_that_was_edited_pays_for_no_more_than_it_now_shows() {
    let shop = Shop::with(5, MODEL, "");
    let mut plan = save(&shop, &[]);
    plan["takes"][0]["item"]["prompt"] = "Something else".into();
    plan["takes"][1]["id"] = "S004".into();
    plan["takes"].as_array_mut().unwrap().remove(2);
    plan["estimate_usd"] = "0.11".into();
    shop.write("plan.json", plan.to_string());
    assert_eq!(carry_out(&shop, &[], 7).0, 0);

    plan["estimate_usd"] = "0.12".into();
    let as_windows_saves_it = format!("\u{feff}{plan:#}").replace('\n', "\r\n");
    let utf16 = as_windows_saves_it
        .encode_utf16()
        .flat_map(u16::to_le_bytes);
    shop.write("plan.json", utf16.collect::<Vec<_>>());
    assert_eq!(carry_out(&shop, &["--limit", "1"], 0).0, 1);
    shop.write("plan.json", as_windows_saves_it);
    assert_eq!(carry_out(&shop, &[], 0).0, 1);
    let paid: Vec<_> = shop
        .sandbox
        .renders()
        .into_iter()
        .map(|it| it.item)
        .collect();
    assert!(
        paid[0].contains("Item 3") && paid[1].contains("Item 4"),
        "{paid:?}"
    );
}

#[test]
fn a_doubt_is_sent_again_only_if_the_file_shows_it_whole() {
    let shop = Shop::with(5, FORMAT, "");
    save(&shop, &["--limit", "0"]);
    shop.kill_before_the_answer();
    shop.call(&RUN);
    assert_eq!(shop.sandbox.bill().submits, 1);

    let plan = save(&shop, &[]);
    assert_eq!(plan["replays"][0]["ids"].as_array().unwrap().len(), 5);
    shop.edit("plan.json", ",\"S004\"", "");
    let report = shop.call(&[&RUN[..], &["--json"]].concat()).json();
    assert!(
        left_out(&report)[0].starts_with("S000: it is in doubt"),
        "{report}"
    );
    assert_eq!(shop.sandbox.bill().submits, 1);

    shop.write("plan.json", plan.to_string());
    assert_eq!(carry_out(&shop, &[], 0).1["rows"]["done"], 5);
    assert_eq!(shop.sandbox.bill().renders, 5);
}

#[test]
fn a_chunk_that_is_sent_whole_is_not_paid_for_beyond_the_file() {
    let shop = Shop::with(10, FORMAT, &format!("{FIVES}\non_edit = \"render-chunk\""));
    shop.pay();
    shop.edit("catalog.csv", "Item 1", "Item one");
    assert_eq!(save(&shop, &[])["renders"], 5);
    shop.edit("catalog.csv", "Item 7", "Item seven");
    assert_eq!(carry_out(&shop, &[], 0).0, 5);
    assert_eq!(carry_out(&shop, &[], 0).0, 0);
}

#[test]
fn saving_writes_over_nothing_but_a_plan_and_saves_no_plan_that_would_be_refused() {
    let shop = Shop::with(3, MODEL, "");
    let catalog = shop.read("catalog.csv");
    shop.call(&["plan", "--out", "catalog.csv"])
        .exits(2)
        .says("is not a saved plan");
    assert_eq!(shop.read("catalog.csv"), catalog);

    shop.edit("catalog.csv", "Item 1", "");
    shop.call(&["plan", "--out", "plan.json"]).exits(2);
    assert!(!shop.path("plan.json").exists());
    assert_eq!(save(&shop, &["--skip-invalid"])["renders"], 2);
    assert_eq!(carry_out(&shop, &[], 0).0, 2);
}

#[cfg(unix)]
#[test]
fn a_pipe_or_a_folder_is_left_alone_and_a_link_is_followed() {
    let shop = Shop::with(1, MODEL, "");
    let mut mkfifo = std::process::Command::new("mkfifo");
    assert!(
        mkfifo
            .arg(shop.path("pipe.csv"))
            .status()
            .unwrap()
            .success()
    );
    shop.write("plans/march.json", "");
    for path in ["pipe.csv", "plans"] {
        shop.call(&["plan", "--out", path]).exits(2).says(path);
    }
    shop.call(&["export", "pipe.csv"])
        .exits(1)
        .says("not a plain file");
    assert!(!shop.path("pipe.csv").is_file());

    std::os::unix::fs::symlink("plans/march.json", shop.path("plan.json")).unwrap();
    save(&shop, &[]);
    assert_eq!(shop.read("plans/march.json"), shop.read("plan.json"));
}
