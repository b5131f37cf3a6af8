//! A budget holds across runs, machines and targets.

use serde_json::json;

use crate::shop::{FORMAT, MODEL, Shop, catalog};

const CAMPAIGN: &str = "renderonce.toml";

/// A model's render is $0.06, and a Format's $0.40.
fn shop(rows: usize, target: &str, usd: &str) -> Shop {
    Shop::with(rows, target, &format!("[budget]\nusd = \"{usd}\""))
}

#[test]
fn it_holds_across_runs_and_counts_takes_that_were_replaced() {
    let shop = shop(5, MODEL, "0.40");
    assert_eq!(shop.pay(), 5);
    for command in ["plan", "status"] {
        shop.call(&[command])
            .exits(0)
            .says("Budget: $0.10 of $0.40 is left.");
        let budget =
            json!({"usd": "0.40", "per": null, "committed_usd": "0.30", "left_usd": "0.10"});
        assert_eq!(shop.json(&[command])["budget"], budget);
    }
    shop.json(&["redo", "S000", "S001"]);
    let plan = shop.call(&["plan"]).exits(0);
    assert!(!plan.stderr.contains("To carry this out"), "{plan:?}");
    plan.says("warning: the plan is estimated at $0.12, and $0.10 is left of the budget");
    shop.call(&["run", "--yes", "--max-usd", "100"])
        .exits(7)
        .says("raise `usd` under [budget]");
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
    assert_eq!(shop.pay_with(&["--limit", "1"], 7), 0);
    assert_eq!(shop.billed_usd(), "0.36");

    shop.edit(CAMPAIGN, "0.40", "0.42");
    assert_eq!(shop.pay(), 1);
}

#[test]
fn a_night_with_nothing_to_do_succeeds_with_no_budget_left() {
    let shop = shop(3, MODEL, "1");
    shop.pay();
    shop.edit(CAMPAIGN, "usd = \"1\"", "usd = \"0\"");
    let night = shop.call(&["run", "--yes", "--quiet"]).exits(0);
    assert_eq!(night.stdout + &night.stderr, "");
}

#[test]
fn it_counts_what_was_left_running() {
    for (target, usd) in [(MODEL, "0.30"), (FORMAT, "2.00")] {
        let shop = shop(9, target, usd);
        assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
        shop.sandbox.switch(|it| it.latency_ms = 600_000);
        // What is running counts toward a limit too.
        let up_to = |limit, code| shop.pay_with(&["--limit", limit, "--no-wait"], code);
        assert_eq!([up_to("3", 0), up_to("6", 7), up_to("4", 0)], [3, 0, 1]);
        assert_eq!(shop.json(&["status"])["budget"]["left_usd"], "0.00");
        assert_eq!(shop.billed_usd(), usd);
    }
}

#[test]
fn it_counts_other_targets_and_what_they_have_under_way() {
    let shop = shop(4, MODEL, "0.50");
    shop.pay_with(&["--limit", "1"], 0);
    shop.sandbox.switch(|it| it.latency_ms = 600_000);
    assert_eq!(shop.pay_with(&["--no-wait"], 0), 3);
    shop.sandbox.switch(|it| it.latency_ms = 0);

    // $0.15 a render.
    shop.edit(CAMPAIGN, "gpt-image-2", "nano-banana-pro");
    assert_eq!(shop.json(&["plan"])["budget"]["left_usd"], "0.26");
    assert_eq!(shop.pay_with(&["--limit", "2"], 7), 0);
    assert_eq!(shop.pay_with(&["--limit", "1"], 0), 1);
}

#[test]
fn two_machines_that_run_at_once_share_it_and_another_campaign_does_not() {
    let shop = shop(10, MODEL, "0.40");
    shop.write("other/catalog.csv", catalog(10));
    shop.write("other/renderonce.toml", shop.read(CAMPAIGN));
    let run = |folder| {
        [
            "run",
            "--yes",
            "--limit",
            "4",
            "--ledger",
            "team.sqlite",
            "-c",
            folder,
        ]
    };
    let runs = [".", "other"].map(|folder| shop.spawn(&run(folder)));
    let mut codes = runs.map(|run| run.wait_with_output().unwrap().status.code());
    codes.sort();
    assert_eq!(
        (codes, shop.billed_usd()),
        ([Some(0), Some(7)], "0.24".into())
    );

    shop.write("third/catalog.csv", catalog(10));
    shop.write(
        "third/renderonce.toml",
        shop.read(CAMPAIGN).replace("bf26", "bf27"),
    );
    shop.call(&run("third")).exits(0);
}

#[test]
fn it_stops_a_run_whose_charges_are_higher_than_the_estimate() {
    let shop = shop(10, MODEL, "0.60");
    shop.sandbox.switch(|it| it.charge_factor = 3.0);
    assert_eq!(shop.pay_with(&[], 7), 3);
    assert_eq!(shop.pay_with(&["--limit", "1"], 7), 0);
    assert_eq!(shop.billed_usd(), "0.54");
}

#[test]
fn a_refund_gives_it_back_and_a_lost_ledger_does_not() {
    let shop = shop(4, MODEL, "0.24");
    shop.sandbox
        .switch(|it| it.fail_matching = Some("Item 2".into()));
    assert_eq!(shop.pay_with(&[], 5), 3);
    shop.remove(".renderonce");
    shop.json(&["ledger", "recover"]);
    assert_eq!(shop.json(&["status"])["budget"]["left_usd"], "0.06");

    shop.json(&["ledger", "rename", "bf26", "bf27"]);
    shop.edit(CAMPAIGN, "bf26", "bf27");
    assert_eq!(shop.json(&["status"])["budget"]["left_usd"], "0.06");
}

#[test]
fn it_binds_a_saved_plan_and_needs_a_price() {
    let shop = shop(5, FORMAT, "1.99");
    shop.json(&["plan", "--out", "plan.json"]);
    shop.call(&["run", "--plan", "plan.json"])
        .exits(7)
        .says("the budget of $1.99");

    shop.edit(CAMPAIGN, "price_usd = \"0.40\"", "");
    shop.call(&["plan"])
        .exits(0)
        .says("warning: the plan's price is unknown");
    shop.call(&["run", "--yes"]).exits(7).says("`price_usd`");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn a_monthly_budget_forgets_earlier_months() {
    let shop = shop(6, MODEL, "0.20");
    shop.edit(CAMPAIGN, "[budget]", "[budget]\nper = \"month\"");
    shop.pay_with(&["--limit", "3"], 0);
    crate::spend::date_the_charges(&shop, &[1_700_000_000_000; 3]);
    shop.call(&["status"])
        .exits(0)
        .says("Budget: $0.20 of $0.20 is left this month.");
    assert_eq!(shop.pay(), 3);

    shop.edit(CAMPAIGN, "per = \"month\"", "");
    assert_eq!(shop.json(&["status"])["budget"]["committed_usd"], "0.36");
}

#[test]
fn a_budget_that_cannot_be_read_stops_everything() {
    for budget in [
        "usd = \"1,000\"",
        "usd = -5",
        "usd = 5\nper = \"week\"",
        "per = \"month\"",
    ] {
        let shop = Shop::with(1, MODEL, &format!("[budget]\n{budget}"));
        shop.call(&["run", "--yes"])
            .exits(2)
            .says("renderonce.toml, line");
        assert_eq!(shop.sandbox.bill().submits, 0);
    }
}

#[test]
fn campaigns_that_share_a_budget_stay_within_it_side_by_side() {
    use crate::shop::{FORMAT, campaign, catalog};

    let shop = Shop::empty();
    for name in ["one", "two"] {
        let text = campaign(
            FORMAT,
            "[budget]\nusd = \"3\"\nshared = \"marketing\"\n[chunks]\nsize = 1",
        );
        shop.write(
            &format!("{name}/renderonce.toml"),
            text.replace("bf26", name)
                .replace("{{ title }}", &format!("{name} {{{{ title }}}}")),
        );
        shop.write(&format!("{name}/catalog.csv"), catalog(6));
    }
    let runs =
        ["one", "two"].map(|it| shop.spawn(&["run", "--yes", "-c", it, "--ledger", "team.sqlite"]));
    let codes = runs.map(|run| run.wait_with_output().unwrap().status.code());
    assert!(codes.contains(&Some(7)), "{codes:?}");
    let renders = shop.sandbox.bill().renders;
    assert!((6..=7).contains(&renders), "{renders}");
    let left = format!("${:.2} of $3.00", 3.0 - 0.4 * renders as f64);
    shop.call(&["spend", "--all", "--ledger", "team.sqlite"])
        .exits(0)
        .says("marketing")
        .says(&left);
}
