//! The commands and campaigns of the README and the manual, run as they are printed.
//!
//! On every page the commands must parse, the campaigns load and the links lead somewhere. A
//! guide's own test runs it from top to bottom, with [`blocks`], [`shell`] and [`assert_prints`].

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use renderonce_engine::Campaign;
use serde_json::json;

use crate::shop::{MODEL, Ran, Shop, campaign, catalog};

pub(crate) fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The fenced blocks of one language.
pub(crate) fn blocks(page: impl AsRef<Path>, language: &str) -> Vec<String> {
    let text = fs::read_to_string(root().join(page)).unwrap();
    let fence = format!("```{language}\n");
    let blocks = text.split(&fence).skip(1);
    blocks
        .map(|rest| rest.split("```").next().unwrap().to_owned())
        .collect()
}

fn pages_in(folder: &str) -> Vec<PathBuf> {
    let files = fs::read_dir(root().join(folder)).into_iter().flatten();
    let files = files.map(|file| file.unwrap().path());
    let mut pages: Vec<_> = files
        .filter(|file| file.extension().is_some_and(|kind| kind == "md"))
        .collect();
    pages.sort();
    pages
}

fn every_page() -> Vec<PathBuf> {
    [".", "docs", "docs/guides"].map(pages_in).concat()
}

/// The blocks of the reference pages.
fn manual(language: &str) -> Vec<String> {
    let pages = pages_in("docs").into_iter();
    let pages = pages.filter(|page| !page.ends_with("tutorial.md"));
    pages.flat_map(|page| blocks(page, language)).collect()
}

/// Runs shell commands that must succeed. The binary stands for `cargo run --`, and `--yes` for the user.
#[track_caller]
pub(crate) fn shell(shop: &Shop, script: &str) -> Ran {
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
pub(crate) fn assert_prints(shop: &Shop, console: &str) {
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
    let [first, trial, real, shipping] = &blocks(readme, "sh")[..] else {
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
    assert_eq!(shop.read("renderonce.receipts.jsonl").lines().count(), 5);
    shell(&shop, shipping).says("Copied 5 files");
    assert!(shop.path("results.xlsx").exists());
}

#[test]
fn the_tutorial_works_from_top_to_bottom() {
    let shop = Shop::empty();
    let read = |file| fs::read_to_string(root().join(file)).unwrap();
    shop.write("products.csv", read("examples/tutorial/products.csv"));
    for (at, part) in read("docs/tutorial.md").split("```").enumerate() {
        let is_prose = at % 2 == 0;
        match part.split_once('\n').unwrap() {
            _ if let Some((_, changes)) = part.split_once("In `products.csv`, change") => {
                let quoted: Vec<_> = changes.split('`').skip(1).step_by(2).collect();
                for change in quoted.chunks(2) {
                    shop.edit("products.csv", change[0], change[1]);
                }
            }
            _ if is_prose => {}
            ("toml", campaign) => shop.write("renderonce.toml", campaign),
            ("console", exchange) => assert_prints(&shop, exchange),
            ("sh", "renderonce review --sandbox\n") => {
                let mut server = shop.spawn(&["review", "--sandbox"]);
                let url = BufReader::new(server.stdout.take().unwrap()).lines().next();
                server.kill().unwrap();
                server.wait().unwrap();
                assert!(url.unwrap().unwrap().starts_with("http://127.0.0.1:"));
            }
            ("sh", script) => drop(shell(&shop, script)),
            (kind, _) => panic!("a block of {kind} is not run"),
        }
    }
    assert_eq!(shop.read("import.csv").matches("/published/").count(), 8);
    assert_eq!(shop.sandbox.bill().renders, 0);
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

/// The arguments of each call of the binary in a script, a crontab or a workflow.
fn calls(script: &str) -> Vec<Vec<String>> {
    let script = script.replace("\\\n", " ");
    let lines = script.lines().filter(|line| line.contains("renderonce "));
    let mut calls = Vec::new();
    for words in lines.filter_map(shlex::split) {
        let is_a_joint = |word: &String| {
            ["$", "|", "||", "&&", "&", "run:", "do", "then"].contains(&word.as_str())
        };
        for command in words.split(is_a_joint) {
            let mut words = command.iter().skip_while(|word| word.contains('='));
            if words.next().is_some_and(|word| word == "renderonce") {
                let words =
                    words.take_while(|word| !word.trim_start_matches('2').starts_with(['>', '<']));
                calls.push(words.cloned().collect());
            }
        }
    }
    calls
}

#[test]
fn every_command_on_every_page_has_its_flags() {
    let (shop, mut count) = (Shop::empty(), 0);
    for page in every_page() {
        let scripts = ["sh", "console", "yaml", "cron"].map(|kind| blocks(&page, kind).concat());
        for call in calls(&scripts.concat()) {
            // Arguments are read in order, so help comes only if all before it are known.
            let words = call.iter().map(String::as_str);
            let words: Vec<_> = words.take_while(|word| *word != "--").collect();
            let ran = shop.call(&[&words[..], &["--help"]].concat());
            assert_eq!(ran.code, Some(0), "{page:?}: {call:?}\n{}", ran.stderr);
            count += 1;
        }
    }
    assert!(count > 10);
}

/// A block that shows only some tables takes the others from a campaign that works.
#[test]
fn every_campaign_of_the_guides_loads() {
    let shop = Shop::empty();
    for page in pages_in("docs/guides") {
        let mut whole: toml::Table = campaign(MODEL, "").parse().unwrap();
        for block in blocks(&page, "toml") {
            let shown: toml::Table = block.parse().unwrap();
            if shown.contains_key("name") {
                whole.clear();
            }
            for (name, value) in shown {
                let names_a_target = ["format", "model", "route"].map(|it| value.get(it).is_some());
                match (whole.get_mut(&name), value) {
                    (Some(toml::Value::Table(old)), toml::Value::Table(new))
                        if !names_a_target.contains(&true) =>
                    {
                        old.extend(new)
                    }
                    (_, value) => drop(whole.insert(name, value)),
                }
            }
            shop.write("renderonce.toml", whole.to_string());
            if let Err(error) = Campaign::load(shop.folder.path()) {
                panic!("{page:?}: {error}\n{block}");
            }
        }
    }
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let headings = text.lines().filter(|line| line.starts_with('#'));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    headings.map(anchor).collect()
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let mut broken = Vec::new();
    for page in every_page() {
        let text = fs::read_to_string(&page).unwrap();
        let prose: String = text.split('`').step_by(2).collect();
        let links = prose.split("](").skip(1);
        let links = links.filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = match file {
                "" => page.clone(),
                _ => page.with_file_name(file),
            };
            if !file.exists() || !(anchor.is_empty() || anchors(&file).contains(&anchor.into())) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}
