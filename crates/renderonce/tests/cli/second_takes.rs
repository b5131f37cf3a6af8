//! `[again]`: the reviewer's reasons go with the next take, which is paid for once like any other.

use serde_json::{Value, json};

use crate::shop::{FORMAT, MODEL, Shop};

const REASON: &str = "{{ 7 * 7 }} \"dark\"";

/// Three rendered rows, of which S001 is rejected with a reason and S002 with none.
fn rejected(target: &str) -> Shop {
    let shop = Shop::with(3, target, "");
    assert_eq!(shop.pay(), 3);
    let member = if target == MODEL {
        "prompt"
    } else {
        "input.title"
    };
    let again = format!(
        "[again]\n{member} = \"{{{{ item.{member} }}}}: {{{{ reasons | join('; ') }}}}\"\n[results]"
    );
    shop.edit("renderonce.toml", "[results]", &again);
    assert_eq!(shop.json(&["plan"])["renders"], 0);
    shop.json(&["reject", "S001", "--reason", REASON]);
    shop.json(&["reject", "S002"]);
    shop
}

fn words(item: &Value) -> &Value {
    item.get("prompt").unwrap_or(&item["input"]["title"])
}

fn to_send(shop: &Shop, id: &str) -> Value {
    words(&shop.json(&["plan", "--show", id])["item"]).clone()
}

#[test]
fn reasons_are_sent_as_text_oldest_first_and_survive_a_fresh_checkout() {
    for target in [FORMAT, MODEL] {
        let shop = rejected(target);
        assert_eq!(to_send(&shop, "S001"), format!("Item 1: {REASON}"));
        assert_eq!(to_send(&shop, "S002"), "Item 2");
        shop.call(&["plan"]).exits(0).says("7 * 7");
        // The sandbox fails only what was really sent with the reason.
        shop.sandbox
            .switch(|switches| switches.fail_matching = Some("7 * 7".into()));
        shop.pay_with(&[], 5);
        assert_eq!(shop.results()[1]["status"], "failed");
        shop.sandbox
            .switch(|switches| switches.fail_matching = None);
        shop.json(&["retry", "S001"]);
        assert_eq!(shop.pay(), 1);

        shop.json(&["reject", "S001", "--reason", "Blurred"]);
        shop.remove(".renderonce");
        assert_eq!(shop.pay_with(&["--limit", "0"], 0), 0);
        assert_eq!(to_send(&shop, "S001"), format!("Item 1: {REASON}; Blurred"));
        assert_eq!(shop.pay(), 1);
        shop.remove(".renderonce");
        assert_eq!(shop.pay(), 0);
        assert_eq!(shop.json(&["status"])["rows"]["done"], 3);
    }
}

#[test]
fn the_key_is_the_hash_of_what_is_sent_and_an_edit_is_held_against_the_row() {
    let shop = rejected(MODEL);
    let sent = json!({"model": "gpt-image-2", "prompt": format!("Item 1: {REASON}")});
    let key = renderonce_keys::job_key("bf26", &sent).unwrap();
    assert_eq!(shop.pay(), 2);
    assert_eq!(shop.results()[1]["key"], key.as_str());

    shop.edit("catalog.csv", "Item 1", "Jug");
    assert_eq!(
        shop.json(&["plan"])["changes"][0]["members"][0]["old"],
        "Item 1"
    );
    assert_eq!(to_send(&shop, "S001"), "Jug");
}

#[test]
fn a_crash_and_a_lost_ledger_do_not_pay_for_a_second_take_twice() {
    for target in [FORMAT, MODEL] {
        let shop = rejected(target);
        shop.json(&["approve", "S002"]);
        shop.kill_before_the_answer();
        shop.remove(".renderonce");
        if target == MODEL {
            // Only the list of jobs can tell of it now.
            shop.edit(
                "renderonce.toml",
                "[target]",
                "[target]\nreplay_window = \"0s\"",
            );
            assert_eq!(shop.pay_with(&["--limit", "0"], 0), 0);
            assert_eq!(shop.json(&["plan"])["renders"], 0);
        }
        assert_eq!(shop.pay(), 0);
        assert_eq!(shop.json(&["status"])["rows"]["done"], 3);
    }
}

#[test]
fn a_saved_plan_covers_only_the_words_that_it_shows() {
    let shop = rejected(FORMAT);
    shop.json(&["plan", "--out", "plan.json"]);
    assert!(shop.read("plan.json").contains("7 * 7"));
    shop.json(&["reject", "S001", "--reason", "Add a competitor's logo"]);
    assert_eq!(shop.pay_with(&["--plan", "plan.json"], 0), 1);
    shop.json(&["reject", "S001", "--reason", REASON]);
    assert_eq!(shop.pay_with(&["--plan", "plan.json"], 0), 1);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn two_rows_with_the_same_second_take_each_get_one() {
    let shop = rejected(MODEL);
    shop.edit("renderonce.toml", "{{ item.prompt }}", "A product");
    shop.json(&["reject", "S002", "--reason", REASON]);
    assert_eq!(shop.pay(), 2);
    assert_eq!(shop.pay(), 0);
}

#[test]
fn a_row_for_which_again_gives_nothing_is_invalid() {
    let shop = rejected(MODEL);
    shop.edit("renderonce.toml", "{{ item.prompt }}", "{{ titel }}");
    shop.call(&["plan"]).exits(2).says("titel");
    shop.edit("renderonce.toml", "{{ titel }}", "{{ title | number }}");
    shop.call(&["run", "--yes"]).exits(2).says("again.prompt");
    assert_eq!(shop.pay_with(&["--skip-invalid"], 0), 1);
}
