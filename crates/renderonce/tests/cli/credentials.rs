//! Which API key is used, and where it goes.

use serde_json::json;

use crate::shop::{API_KEY, Ran, Shop};

const CONFIG: &str = "no-config/config.json";

/// Runs with `api_key` in the environment, and with no address there.
fn run_without_address(shop: &Shop, api_key: &str) -> Ran {
    let mut command = shop.command(&["run", "--yes"]);
    command
        .env_remove("SUME_API_BASE_URL")
        .env("SUME_API_KEY", api_key);
    // Should the command fall back to the default address, its request ends here.
    command.env("HTTPS_PROXY", shop.sandbox.media_url());
    command.output().unwrap().into()
}

fn run_without_key(shop: &Shop) -> Ran {
    let mut command = shop.command(&["run", "--yes"]);
    command.env_remove("SUME_API_KEY").output().unwrap().into()
}

#[test]
fn a_saved_key_goes_to_the_address_that_was_saved_with_it() {
    for in_environment in ["", API_KEY] {
        let shop = Shop::new(3);
        let base_url = format!("{}/v1", shop.sandbox.url());
        shop.write(
            CONFIG,
            json!({"api_key": API_KEY, "base_url": base_url}).to_string(),
        );
        run_without_address(&shop, in_environment).exits(0);
        assert_eq!(shop.sandbox.bill().renders, 3);
    }
}

#[test]
fn a_saved_address_that_cannot_be_used_is_no_reason_to_use_the_default() {
    let shop = Shop::new(3);
    shop.write(
        CONFIG,
        json!({"api_key": API_KEY, "base_url": "home.example"}).to_string(),
    );
    run_without_address(&shop, "")
        .exits(3)
        .says("config.json: `base_url`");
}

#[test]
fn the_hint_for_a_missing_key_names_the_login_that_saves_one() {
    let shop = Shop::new(3);
    shop.write(CONFIG, json!({"oauth": {"access_token": "a"}}).to_string());
    run_without_key(&shop)
        .exits(3)
        .says("`sume login --api-key`");
    shop.write(".env", "SUME_API_KEY=sume_other\n");
    run_without_key(&shop)
        .exits(3)
        .says("does not read the one in ./.env");
    assert_eq!(shop.sandbox.bill().submits, 0);
}

#[test]
fn another_key_in_dotenv_gets_a_warning_that_shows_neither() {
    let shop = Shop::new(1);
    for (dotenv, is_another) in [
        ("SUME_API_KEY=sume_other".to_owned(), true),
        (
            "\u{feff}export SUME_API_KEY = \"sume_other\" # live\r\n".to_owned(),
            true,
        ),
        ("SHOP=Bob's\nSUME_API_KEY='sume_other'\n".to_owned(), true),
        (format!("SUME_API_KEY=\"{API_KEY}\"\r\n"), false),
        (
            format!("SUME_API_KEY=sume_other\nSUME_API_KEY={API_KEY}\n"),
            false,
        ),
        (
            "# SUME_API_KEY=sume_other\nOLD_SUME_API_KEY=sume_other\nSUME_API_KEY=\n".to_owned(),
            false,
        ),
    ] {
        shop.write(".env", &dotenv);
        let said = shop.call(&["run", "--yes"]).exits(0).stderr;
        assert_eq!(
            said.contains("./.env holds another"),
            is_another,
            "{dotenv}"
        );
        assert!(!said.contains("sume_other") && !said.contains(API_KEY));
    }
    shop.write(".env", "SUME_API_KEY=sume_other");
    assert!(
        !shop
            .call(&["run", "--sandbox"])
            .exits(0)
            .stderr
            .contains(".env")
    );
}
