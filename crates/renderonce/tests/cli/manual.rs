//! The commands and campaigns of the README and the manual, run as they are printed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;

use crate::shop::{Ran, Shop, catalog};

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The fenced blocks of one language.
fn blocks(page: &Path, language: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let fence = format!("```{language}\n");
    let blocks = text.split(&fence).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

fn manual(language: &str) -> Vec<String> {
    let pages = fs::read_dir(root().join("docs"))
        .unwrap()
        .map(|page| page.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|kind| kind == "md"));
    pages.flat_map(|page| blocks(&page, language)).collect()
}

/// Runs shell commands that must succeed. The binary stands for `cargo run --`, and `--yes` for the user.
#[track_caller]
fn shell(shop: &Shop, script: &str) -> Ran {
    let script = script
        .replace("cargo run --", "renderonce")
        .replace("renderonce run", "renderonce run --yes");
    let script = format!("renderonce() {{ \"$0\" \"$@\"; }}\n{script}");
    let binary = shop.command(&[]);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-ec", &script]).arg(binary.get_program());
    shell.current_dir(shop.folder.path()).env_clear();
    shell.envs(
        binary
            .get_envs()
            .map(|(name, value)| (name, value.unwrap())),
    );
    Ran::from(shell.output().unwrap()).exits(0)
}

#[track_caller]
fn assert_prints(shop: &Shop, console: &str) {
    for exchange in format!("\n{console}").split("\n$ ").skip(1) {
        let (command, output) = exchange.split_once('\n').unwrap();
        assert_eq!(shell(shop, command).stdout.trim_end(), output.trim_end());
    }
}

#[test]
fn the_readme_works_from_top_to_bottom() {
    let (shop, readme) = (Shop::empty(), Path::new("README.md"));
    for file in ["renderonce.toml", "catalog.csv"] {
        let file = format!("examples/black-friday/{file}");
        shop.write(&file, fs::read(root().join(&file)).unwrap());
    }
    let [first, trial, real] = &blocks(readme, "sh")[..] else {
        panic!("a block of the README is not run")
    };
    let (main_job, tests) = first.split_once('\n').unwrap();
    assert_eq!(tests, "cargo test --workspace\n");
    shell(&shop, main_job).says("230 renders for $92.00, 0 paid twice");
    shop.edit(
        "examples/black-friday/catalog.csv",
        "Kettle, Copper",
        "Kettle, Rose Gold",
    );
    assert_prints(&shop, &blocks(readme, "console").concat());

    shop.write("products.csv", catalog(5));
    shell(&shop, trial);
    assert!(shop.path("out/sandbox/gallery.html").exists());
    assert_eq!(shop.sandbox.bill().renders, 0);
    shell(&shop, real);
    assert_eq!(shop.sandbox.bill().renders, 5);
    assert!(shop.path("results.xlsx").exists());
}

#[test]
fn the_manual_prints_what_the_commands_do() {
    let shop = Shop::empty();
    assert!(!manual("console").is_empty());
    assert_prints(&shop, &manual("console").concat());
    shell(&shop, &blocks(Path::new("docs/guard.md"), "sh")[0]);
}

#[test]
fn the_campaigns_of_the_manual_plan() {
    let shop = Shop::empty();
    shop.write("catalog.csv", "sku,title,price,status\nA,Mug,9.90,active\n");
    shop.write(
        "products.csv",
        "Handle,Title,Vendor,Body (HTML),Option1 Value,Variant Price,Variant Inventory Qty\nmug,Mug,,,Red,9.90,2\n",
    );
    assert!(manual("toml").len() >= 4);
    for campaign in manual("toml") {
        shop.write("renderonce.toml", &campaign);
        let plan = shop.json(&["plan"]);
        assert_eq!(
            (plan["renders"] != 0, &plan["warnings"]),
            (true, &json!([])),
            "{campaign}"
        );
    }
}
