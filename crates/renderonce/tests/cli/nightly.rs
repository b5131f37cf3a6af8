//! The cron line and the workflow of the guide to unattended runs, as the page gives them.

use std::path::Path;
use std::process::Command;

use crate::database::Database;
use crate::manual::blocks;
use crate::shop::{API_KEY, MODEL, Ran, Shop, campaign, catalog};

const PAGE: &str = "docs/guides/nightly.md";

/// Three products at $0.06 in the folder `spring`, which are published beside it.
fn shop() -> Shop {
    let shop = Shop::empty();
    shop.write("spring/catalog.csv", catalog(3));
    let publish = "[publish]\nto = \"../public\"";
    shop.write("spring/renderonce.toml", campaign(MODEL, publish));
    shop
}

/// A shell in `folder` that finds the binary and the sandbox, and has no API key.
fn shell(shop: &Shop, folder: &str, flags: &str, script: &str) -> Command {
    let binaries = Path::new(env!("CARGO_BIN_EXE_renderonce")).with_file_name("");
    let path = format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap());
    let mut shell = Command::new("/bin/sh");
    shell.args([flags, script]).current_dir(shop.path(folder));
    shell.env_clear().env("PATH", path);
    shell.env("HOME", shop.folder.path());
    shell.env("SUME_API_BASE_URL", shop.sandbox.url());
    shell
}

/// The renders on the bill, and the pictures that are published.
fn paid_and_published(shop: &Shop) -> (u64, usize) {
    let files = std::fs::read_dir(shop.path("public")).into_iter().flatten();
    let pictures =
        files.filter(|it| it.as_ref().unwrap().path().extension() == Some("png".as_ref()));
    (shop.sandbox.bill().renders, pictures.count())
}

/// Runs the crontab's job once, and gives what cron would mail.
fn night(shop: &Shop) -> String {
    let crontab = blocks(PAGE, "cron").concat();
    let (variables, job) = crontab.trim_end().rsplit_once('\n').unwrap();
    let mut cron = shell(shop, ".", "-c", job.splitn(6, ' ').last().unwrap());
    let variables = variables.lines().map(|line| line.split_once('=').unwrap());
    cron.envs(variables.filter(|(name, _)| *name != "PATH"));
    let ran = Ran::from(cron.output().unwrap());
    ran.stdout + &ran.stderr
}

#[test]
fn cron_sends_mail_only_when_something_needs_a_person() {
    let shop = shop();
    for _ in 0..2 {
        assert_eq!(night(&shop), "");
        assert_eq!(paid_and_published(&shop), (3, 3));
    }

    let more = "A,,1,mugs\nB,Cracked,1,mugs\nC,Jug,1,mugs\n";
    shop.write("spring/catalog.csv", catalog(3) + more);
    shop.sandbox
        .switch(|it| it.fail_matching = Some("Cracked".into()));
    for _ in 0..2 {
        let mail = night(&shop);
        assert!(mail.contains("line 5 (A): `title` is blank"), "{mail}");
        assert!(mail.contains("! B: generation_failed"), "{mail}");
        assert_eq!(paid_and_published(&shop), (4, 4));
        assert_eq!(shop.sandbox.bill().submits, 5);
    }

    shop.write("spring/catalog.csv", catalog(400));
    assert!(night(&shop).contains("more than the cap of $20.00"));
    assert_eq!(paid_and_published(&shop), (4, 4));
}

/// The workflow, with a repository in the shop's folder in the place of GitHub.
struct Forge<'a> {
    shop: Shop,
    ledger: &'a str,
}

impl Forge<'_> {
    #[track_caller]
    fn git(&self, script: &str) {
        let mut git = shell(&self.shop, "spring", "-ec", script);
        for role in ["AUTHOR", "COMMITTER"] {
            git.env(format!("GIT_{role}_NAME"), "Ada");
            git.env(format!("GIT_{role}_EMAIL"), "ada@shop.example");
        }
        Ran::from(git.output().unwrap()).exits(0);
    }

    /// Runs a job in a fresh clone of `branch`. Gives whether all of its steps succeeded, and its log.
    fn job(&self, name: &str, branch: &str) -> (bool, String) {
        let workflow = blocks(PAGE, "yaml").concat();
        let (head, jobs) = workflow.split_once("\njobs:").unwrap();
        let lines = jobs
            .split_once(&format!("\n  {name}:\n"))
            .unwrap()
            .1
            .lines();
        let job: Vec<_> = lines.take_while(|line| line.starts_with("    ")).collect();
        let job = job.join("\n");
        let mut steps = job.split("\n      - ");
        let settings = head.to_owned() + steps.next().unwrap();
        let secrets = [
            ("RENDERONCE_LEDGER", self.ledger),
            ("SUME_API_KEY", API_KEY),
        ];
        let secrets = secrets
            .into_iter()
            .filter(|(name, _)| settings.contains(&format!("{name}: ${{{{ secrets.{name} }}}}")));

        self.git(&format!(
            "rm -rf ../job; git clone -b {branch} ../forge ../job"
        ));
        let (mut is_green, mut log) = (true, String::new());
        for step in steps {
            let script = match step.split_once("run: ").map(|(_, script)| script) {
                Some(script) if script.starts_with('|') => &script[1..],
                Some(script) => script.lines().next().unwrap(),
                None => continue,
            };
            if !script.starts_with("pipx install") && (is_green || step.starts_with("if: ")) {
                let mut shell = shell(&self.shop, "job", "-ec", script);
                let ran = Ran::from(shell.envs(secrets.clone()).output().unwrap());
                is_green &= ran.code == Some(0);
                log += &(ran.stdout + &ran.stderr);
            }
        }
        (is_green, log)
    }

    /// The log of a job that must succeed.
    #[track_caller]
    fn passes(&self, name: &str, branch: &str) -> String {
        let (is_green, log) = self.job(name, branch);
        assert!(is_green, "{log}");
        log
    }
}

fn a_merge_pays_for_the_plan_that_was_reviewed(ledger: &str) {
    let forge = Forge {
        shop: shop(),
        ledger,
    };
    let shop = &forge.shop;
    forge.git(
        "git init --bare ../forge; git init -b main; git remote add origin ../forge
        git add .; git commit -m Start; git push origin main main:first",
    );
    for _ in 0..2 {
        forge.passes("plan", "first");
    }
    assert_eq!(shop.sandbox.bill().submits, 0);

    // One row is edited after the review.
    shop.edit("spring/catalog.csv", "Item 1", "Item one");
    forge.git("git pull origin first; git commit -am Edit; git push origin main main:second");
    assert!(shop.read("spring/plan.json").contains("\"0.18\""));
    for _ in 0..2 {
        let log = forge.passes("render", "main");
        assert!(log.contains("S001: it was edited after"), "{log}");
        assert_eq!(paid_and_published(shop), (2, 2));
    }

    shop.edit("spring/catalog.csv", "Item 2", "Cracked");
    forge.git("git commit -am Edit; git pull --rebase origin main; git push origin main:second");
    forge.passes("plan", "second");
    forge.git("git pull origin second; git push origin main");
    shop.sandbox
        .switch(|it| it.fail_matching = Some("Cracked".into()));
    let (is_green, log) = forge.job("render", "main");
    assert!(!is_green && log.contains("1 of 3 rows failed"), "{log}");
    assert_eq!(paid_and_published(shop), (3, 3));
    assert!(shop.read("job/ledger.jsonl").contains("Item one"));
    forge.git("git pull origin main");
    assert!(
        shop.read("spring/renderonce.receipts.jsonl")
            .contains("S001")
    );
}

#[test]
fn the_workflow_runs_on_a_ledger_file() {
    a_merge_pays_for_the_plan_that_was_reviewed("../team.sqlite");
}

#[test]
#[ignore = "needs PostgreSQL: see checks/postgres.sh"]
fn the_workflow_runs_on_postgresql() {
    a_merge_pays_for_the_plan_that_was_reviewed(Database::new().url.as_str());
}
