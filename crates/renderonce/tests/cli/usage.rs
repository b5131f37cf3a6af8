//! Arguments, messages and output: what the command does before and beside spending.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use serde_json::json;

use crate::shop::{API_KEY, FORMAT, Ran, Shop, campaign};

fn fed(shop: &Shop, args: &[&str], input: &str) -> Ran {
    let mut child = shop.command(args).stdin(Stdio::piped()).spawn().unwrap();
    child
        .stdin
        .take()
        .unwrap()
        .write_all(input.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap().into()
}

fn with_variable(shop: &Shop, name: &str, value: &str, args: &[&str]) -> Ran {
    shop.command(args).env(name, value).output().unwrap().into()
}

#[test]
fn key_commands_give_the_recipes_keys() {
    let shop = Shop::empty();
    let batch = ["key", "batch", "--prefix", "bf26", "--concurrency", "4"];
    let ran = fed(
        &shop,
        &batch,
        "\u{feff}[{\"input\": {\"title\": \"Mug\"}}]\r\n",
    )
    .exits(0);
    assert_eq!(ran.stdout, "bf26-48ab86b7c07264cea4781bc1b724b5fa\n");
    fed(&shop, &batch, "{}").exits(2).says("not a JSON array");
    fed(&shop, &batch, "[\n18446744073709551616]")
        .exits(2)
        .says("line 2");

    let job = ["key", "job", "--namespace", "avatar-batch-2026-10"];
    let key = shop
        .call(&[&job[..], &["variant=", "sku=A-100"]].concat())
        .exits(0)
        .stdout;
    assert!(key.starts_with("bed06eec") && key.len() == 65, "{key}");
    let from_json = fed(
        &shop,
        &[&job[..], &["--stdin"]].concat(),
        r#"{"sku": "A-100", "variant": ""}"#,
    );
    assert_eq!(from_json.exits(0).stdout, key);
    shop.call(&[&job[..], &["sku=1", "sku=2"]].concat())
        .exits(2)
        .says("twice");
    shop.call(&[&job[..], &["sku"]].concat())
        .exits(2)
        .says("FIELD=VALUE");
    shop.call(&["key", "job", "--namespace", " ", "sku=1"])
        .exits(2)
        .says("blank");
}

#[test]
fn key_check_names_the_fault() {
    let shop = Shop::empty();
    for key in ["a b", "-a", &"k".repeat(255)] {
        shop.call(&["key", "check", key]).exits(0);
    }
    for (key, cause) in [
        ("", "blank"),
        ("a ", "space"),
        ("é", "U+00E9"),
        (&"k".repeat(256), "255"),
    ] {
        shop.call(&["key", "check", key]).exits(2).says(cause);
    }
}

#[test]
fn init_writes_a_campaign_that_runs_as_it_stands() {
    for (target, item) in [
        (
            ["--format", "acme/promo"],
            json!({"input": {"title": "Mug \"M\"", "price": 9.9}}),
        ),
        (
            ["--model", "gpt-image-2"],
            json!({"model": "gpt-image-2", "prompt": "A studio shot of Mug \"M\", on a plain background"}),
        ),
    ] {
        let shop = Shop::empty();
        shop.write(
            "data/Winter \"Sale\".csv",
            "Name;\"Item\nNo\";Price\n\"Mug \"\"M\"\"\";A-1;9,90\nJug;A-2;\n",
        );
        let init = [
            &["init", "data/Winter \"Sale\".csv", "-c", "new/shop"],
            &target[..],
        ]
        .concat();
        shop.call(&init)
            .exits(0)
            .says("The id is")
            .says("renderonce plan -c new/shop");
        let text = shop.read("new/shop/renderonce.toml");
        assert!(
            text.contains("name = \"winter-sale\"") && text.contains("path = \"../../data/"),
            "{text}"
        );
        assert_eq!(
            shop.json(&["plan", "-c", "new/shop", "--show", "A-1"])["item"],
            item
        );
        assert_eq!(shop.pay_with(&["-c", "new/shop"], 0), 2);

        shop.call(&init).exits(2).says("already there");
        assert_eq!(shop.read("new/shop/renderonce.toml"), text);
    }
}

#[test]
fn init_that_fails_leaves_no_file() {
    let shop = Shop::empty();
    shop.write("catalog.csv", "sku,title\nA,Mug\n");
    shop.call(&["init", "missing.csv"])
        .exits(2)
        .says("missing.csv");
    shop.call(&["init", "catalog.csv", "--id", "skus"])
        .exits(2)
        .says("`sku`");
    shop.call(&["init", "catalog.csv", "--format", "promo"])
        .exits(2)
        .says("slug");
    assert!(!shop.path("renderonce.toml").exists());
}

#[test]
fn a_bad_setting_is_told_with_its_line_and_nothing_is_sent() {
    let shop = Shop::new(3);
    shop.edit("renderonce.toml", "concurrency", "concurency");
    assert_eq!(
        shop.call(&["run", "--yes"]).exits(2).stderr,
        "error: renderonce.toml, line 9: there is no setting `concurency` under [target]\n  \
         nothing was sent\n  hint: did you mean `concurrency`?\n"
    );
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn a_campaign_is_read_however_it_was_saved() {
    let shop = Shop::new(3);
    let clean = shop.json(&["plan"]);
    let text = format!("\u{feff}{}", campaign(FORMAT, "").replace('\n', "\r\n"));
    for bytes in [
        text.clone().into_bytes(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ] {
        shop.write("renderonce.toml", bytes);
        assert_eq!(shop.json(&["plan"]), clean);
    }
    shop.write("renderonce.toml", b"\n# caf\xe9\n");
    shop.call(&["plan"])
        .exits(2)
        .says("line 2: the text is not UTF-8");
    shop.call(&["plan", "-c", "catalog.csv"])
        .exits(2)
        .says("renderonce init");
}

#[test]
fn with_json_an_error_is_the_one_document() {
    let shop = Shop::new(3);
    for (args, exit, code) in [
        (&["--json", "plan", "--limit", "many"][..], 2, "usage"),
        (&["plna", "--json"], 2, "usage"),
        (&["--json"], 2, "usage"),
        (
            &[
                "--sandbox",
                "run",
                "--base-url",
                "http://127.0.0.1:1",
                "--json",
            ],
            2,
            "usage",
        ),
        (&["plan", "--json", "-c", "none.toml"], 2, "no_campaign"),
        (&["run", "--json"], 2, "needs_yes"),
        (
            &["run", "--json", "--yes", "--max-renders", "2"],
            7,
            "over_cap",
        ),
    ] {
        let error = shop.call(args).exits(exit).json()["error"].take();
        assert_eq!(error["code"], code, "{args:?}");
        assert!(
            error["message"].is_string() && error["hint"].is_string(),
            "{error}"
        );
    }
    assert_eq!(shop.sandbox.bill().submits, 0);

    shop.edit("catalog.csv", "Item 1", "");
    let plan = shop.call(&["plan", "--json"]).exits(2).json();
    assert_eq!(
        (&plan["rows"]["invalid"], &plan["error"]["code"]),
        (&json!(1), &json!("invalid_rows"))
    );
    assert_eq!(shop.json(&["plan", "--skip-invalid"]).get("error"), None);
}

#[test]
fn a_plan_shows_what_changed_and_what_it_costs() {
    let shop = Shop::new(30);
    shop.pay();
    shop.edit("catalog.csv", "Item 0,", "Mug,");
    assert_eq!(
        shop.call(&["plan"]).exits(0).stdout,
        "Campaign bf26, on format acme/product-promo
30 rows: 1 changed, 29 done

Changed:
  ~ S000
      input.title: \"Item 0\" → \"Mug\"

To be paid for:
  1 product with a change in input.title, about $0.40
    + S000  Mug

Plan: 1 render in 1 submission, for about $0.40 (an estimate).
"
    );
}

#[test]
fn no_text_from_outside_can_steer_a_terminal() {
    const STEERING: &str = "\u{1b}[2J\u{9b}31m\u{202e}\u{7f}\u{7}";
    let shop = Shop::new(0);
    shop.sandbox
        .switch(|switches| switches.fail_matching = Some("bad".into()));
    shop.write(
        "catalog.csv",
        format!("sku,title\nA{STEERING},Mug\nB{STEERING},bad\nC{STEERING},\n"),
    );
    let (id, file) = (format!("A{STEERING}"), format!("{STEERING}.jsonl"));
    let mut all = vec![shop.call(&["run", "--yes", "--skip-invalid"]).exits(5)];
    shop.edit("catalog.csv", "Mug", &format!("Jug{STEERING}"));
    for args in [
        &["plan"][..],
        &["plan", "--show", &id],
        &["status"],
        &["export", &file],
        &["plan", "-c", &file],
        &[&id],
    ] {
        all.extend([shop.call(args), shop.call(&[args, &["--json"]].concat())]);
    }
    for Ran { stdout, stderr, .. } in &all {
        let is_steering = |c: char| c != '\n' && (c.is_control() || c == '\u{202e}');
        assert!(
            !stdout.contains(is_steering) && !stderr.contains(is_steering),
            "{stdout:?} {stderr:?}"
        );
    }
    assert!(all[1].stdout.contains("A\\u{1b}[2J"), "{}", all[1].stdout);
    assert_eq!(all[2].json()["changes"][0]["id"], id);
}

#[test]
fn an_id_may_look_like_a_flag_or_a_list() {
    let shop = Shop::new(0);
    shop.write("catalog.csv", "sku,title\n--all,Mug\n\"a,b\",Jug\nc,Pot\n");
    let plan = shop
        .call(&["plan", "--only", "--all", "--only", "a,b"])
        .exits(0);
    assert!(
        plan.stderr
            .contains("renderonce run --only --all --only 'a,b'"),
        "{}",
        plan.stderr
    );
    assert_eq!(shop.pay_with(&["--only", "--all", "--only", "a,b"], 0), 2);
    assert_eq!(shop.json(&["redo", "--", "--all"])["marked"], 1);
}

#[test]
fn only_commands_that_act_on_the_account_need_a_key() {
    let shop = Shop::new(3);
    for (key, cause) in [(" ", "no API key"), ("two words", "SUME_API_KEY")] {
        for args in [
            &["plan"][..],
            &["status"],
            &["export", "r.jsonl"],
            &["retry"],
        ] {
            with_variable(&shop, "SUME_API_KEY", key, args).exits(0);
        }
        for args in [&["run", "--yes"][..], &["cancel"], &["doctor"]] {
            with_variable(&shop, "SUME_API_KEY", key, args)
                .exits(3)
                .says(cause);
        }
    }
    assert_eq!(shop.sandbox.bill().submits, 0);

    shop.write("no-config/config.json", "{");
    with_variable(&shop, "SUME_API_KEY", "", &["run", "--yes"])
        .exits(3)
        .says("config.json");
    shop.write(
        "no-config/config.json",
        json!({"api_key": API_KEY}).to_string(),
    );
    with_variable(&shop, "SUME_API_KEY", "", &["run", "--yes"]).exits(0);
    assert_eq!(shop.sandbox.bill().renders, 3);
}

#[test]
fn a_blank_address_or_ledger_is_no_default() {
    let shop = Shop::new(3);
    // `status` asks no service, so a fall back to the default would show without being used.
    for name in ["SUME_API_BASE_URL", "RENDERONCE_LEDGER"] {
        with_variable(&shop, name, " ", &["status"])
            .exits(2)
            .says(name);
        with_variable(&shop, name, " ", &["status", "--sandbox"]).exits(0);
    }
}

#[test]
fn the_built_in_sandbox_keeps_to_itself() {
    let shop = Shop::new(3);
    shop.edit("renderonce.toml", "0.40", "1.25");
    for command in ["plan", "doctor", "status"] {
        shop.call(&[command, "--sandbox"]).exits(0);
    }
    assert!(!shop.path(".renderonce").exists() && !shop.path("out").exists());

    for _ in 0..2 {
        let run = with_variable(
            &shop,
            "RENDERONCE_LEDGER",
            "live.sqlite",
            &["run", "--sandbox", "--json"],
        );
        let bill = run.exits(0).json()["sandbox_bill"].take();
        assert_eq!(
            (&bill["renders"], &bill["usd_micros"]),
            (&json!(3), &json!(3_750_000))
        );
    }
    assert!(!shop.path("live.sqlite").exists());
    assert_eq!(shop.sandbox.bill().submits, 0);
    assert_eq!(shop.json(&["status"])["rows"]["new"], 3);
}

#[test]
fn suggested_commands_repeat_the_flags_but_no_password() {
    let shop = Shop::new(3);
    shop.write("my shop.toml", shop.read("renderonce.toml"));
    let flags = "-c 'my shop.toml' --sandbox";
    shop.call(&["plan", "-c", "my shop.toml", "--sandbox"])
        .says(&format!("renderonce run {flags}"));
    shop.call(&["redo", "S000", "-c", "my shop.toml", "--sandbox"])
        .exits(2)
        .says(&format!("`renderonce run {flags}`"));

    // A server that hangs up at once.
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let ledger = &format!(
        "postgres://shop:hunter2@{}/renders",
        server.local_addr().unwrap()
    );
    std::thread::spawn(move || server.incoming().for_each(drop));
    let written = shop
        .call(&["init", "catalog.csv", "-c", "new.toml", "--ledger", ledger])
        .exits(0)
        .says("--ledger <URL>");
    let help = with_variable(&shop, "RENDERONCE_LEDGER", ledger, &["run", "--help"])
        .says("RENDERONCE_LEDGER");
    assert!(!written.stderr.contains("hunter2") && !help.stdout.contains("hunter2"));
}

#[test]
fn completions_and_the_schema_are_printed() {
    let shop = Shop::empty();
    for shell in ["bash", "zsh", "fish", "powershell"] {
        shop.call(&["completions", shell]).exits(0).says("max-usd");
    }
    let schema = shop.call(&["schema"]).exits(0).json();
    assert_eq!(
        schema["properties"]["chunks"]["properties"]["size"]["maximum"],
        100
    );
}

#[test]
fn a_second_campaign_in_a_folder_gets_a_name_of_its_own() {
    let shop = Shop::empty();
    shop.write("products.csv", crate::shop::catalog(2));
    let name = |file| shop.json(&["init", "products.csv", "-c", file])["name"].take();
    assert_eq!(
        ["one.toml", "two.toml", "videos/renderonce.toml"].map(name),
        ["products", "products-2", "products"]
    );
}

#[test]
fn a_closed_pipe_is_no_error() {
    let shop = Shop::new(3);
    for args in [
        &["plan"][..],
        &["plan", "--json"],
        &["completions", "bash"],
        &["--help"],
        &["run", "--yes"],
    ] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let status = shop
            .command(args)
            .stderr(writer.try_clone().unwrap())
            .stdout(writer)
            .status();
        assert_eq!(status.unwrap().code(), Some(0), "{args:?}");
    }
    assert_eq!(shop.sandbox.bill().renders, 3);
}

/// A command that serves, which is killed if its test fails.
#[cfg(unix)]
struct Serving {
    child: Child,
    url: String,
}

#[cfg(unix)]
impl Serving {
    fn start(shop: &Shop, args: &[&str]) -> Self {
        let mut child = shop.spawn(&[args, &["--listen", "127.0.0.1:0"]].concat());
        let mut url = String::new();
        BufReader::new(child.stdout.as_mut().unwrap())
            .read_line(&mut url)
            .unwrap();
        Self {
            child,
            url: url.trim().to_owned(),
        }
    }

    /// What else it prints.
    fn stop(&mut self) -> String {
        Command::new("sh")
            .args(["-c", &format!("kill {}", self.child.id())])
            .status()
            .unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(0));
        std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap()
    }
}

#[cfg(unix)]
impl Drop for Serving {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(unix)]
#[test]
fn the_sandbox_and_the_guard_serve_until_they_are_stopped() {
    let shop = Shop::new(3);
    let mut sandbox = Serving::start(&shop, &["sandbox", "--price-usd", "2"]);
    let mut guard = Serving::start(&shop, &["guard", "--base-url", &sandbox.url]);
    shop.call(&["run", "--yes", "--base-url", &guard.url])
        .exits(0);
    shop.call(&["guard", "--listen", guard.url.trim_start_matches("http://")])
        .exits(1)
        .says("--listen");
    assert_eq!(guard.stop(), "");
    assert!(sandbox.stop().contains("3 renders for $6.00"));
}

#[test]
fn init_takes_an_encoding_and_a_plan_warns_once_it_is_stale() {
    let shop = Shop::empty();
    shop.write("c.csv", b"sku,title\nA,Caf\xe9\nB,Jug\nC,Pan\n");
    shop.call(&["init", "c.csv"]).exits(2).says("--encoding");
    shop.json(&["init", "c.csv", "--encoding", "windows-1252"]);
    assert_eq!(shop.pay(), 3);
    assert!(shop.sandbox.renders()[0].item.contains("Café"));
    shop.write("c.csv", "sku,title\nA,Café\nB,Jug\nC,Pan\n");
    shop.call(&["plan"]).exits(0).says("remove `encoding`");
}

#[test]
fn an_export_spares_a_backup_and_a_trial_is_not_taken_for_real_work() {
    let shop = Shop::new(1);
    shop.json(&["run", "--sandbox", "--ledger", "trial.sqlite"]);
    shop.call(&["plan", "--ledger", "trial.sqlite"])
        .says("belongs to the service at sandbox");
    shop.json(&["ledger", "export", "b.jsonl", "--ledger", "trial.sqlite"]);
    shop.call(&["export", "b.jsonl"])
        .exits(2)
        .says("is a backup");
    shop.call(&["guard", "--derive", " "])
        .exits(2)
        .says("blank");
}

#[test]
fn a_hint_never_repeats_the_password_of_a_mistyped_ledger() {
    for ledger in ["ann:hunter2@db/renders", "postgres:/ann:hunter2@db/renders"] {
        let shop = Shop::new(1);
        let init = ["init", "catalog.csv", "-c", "new", "--ledger", ledger];
        let ran = shop.call(&init).exits(0).says("--ledger <URL>");
        assert!(!ran.stderr.contains("hunter2"), "{}", ran.stderr);
    }
}
