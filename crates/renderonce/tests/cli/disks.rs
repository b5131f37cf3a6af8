//! A disk that cannot take a claim stops the run before the send, and a full one spoils no export.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::shop::{FORMAT, OWN_RECEIPTS, Ran, Shop};

const NOBODY: u32 = 65534;

fn run_in(shop: &Shop, script: &str) -> Command {
    in_shell(shop, &["run", "--yes"], script)
}

/// A command, started by a shell as `"$@"` in `script`.
fn in_shell(shop: &Shop, args: &[&str], script: &str) -> Command {
    let run = shop.command(args);
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", script, "sh"]).arg(run.get_program());
    shell.args(run.get_args()).current_dir(shop.folder.path());
    let variables = run.get_envs().map(|(name, value)| (name, value.unwrap()));
    shell.env_clear().envs(variables);
    shell
}

#[test]
fn wherever_the_room_ends_every_send_has_its_claim() {
    let shop = Shop::with(60, FORMAT, "[chunks]\nsize = 2");
    let mut stopped_midway = false;
    for blocks in (0..1200).step_by(40) {
        // No file may grow past the limit, and a write that would gets an error.
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let ran = Ran::from(run_in(&shop, &script).output().unwrap());
        if ran.code == Some(0) {
            break;
        }
        ran.exits(1).says("room");
        let paid = shop.sandbox.bill().renders;
        let owed = shop.json(&["plan"])["renders"].as_u64().unwrap();
        assert!(paid + owed <= 60, "{paid} are paid for and {owed} owed");
        stopped_midway |= 0 < paid && paid < 60;
    }
    assert!(stopped_midway);
    shop.pay();
    let bill = shop.sandbox.bill();
    assert_eq!((bill.renders, bill.paid_twice), (60, 0));
}

#[test]
fn a_read_only_folder_sends_nothing() {
    for (has_run, folder) in [(false, "."), (true, ".renderonce"), (true, OWN_RECEIPTS)] {
        let shop = Shop::new(3);
        if has_run {
            shop.pay_with(&["--limit", "1"], 0);
        }
        let mut run = shop.command(&["run", "--yes"]);
        // Root may write anywhere. Another user may be unable to reach the binary, so gets a copy.
        if fs::metadata(shop.folder.path()).unwrap().uid() == 0 {
            let script = format!("/bin/cp \"$1\" binary && /bin/chown -R {NOBODY} .");
            assert!(run_in(&shop, &script).status().unwrap().success());
            run = run_in(&shop, "shift; exec ./binary \"$@\"");
            run.uid(NOBODY).gid(NOBODY);
        }
        let chmod = |mode| {
            let mut chmod = Command::new("chmod");
            assert!(
                chmod
                    .args(["-R", mode])
                    .arg(shop.path(folder))
                    .status()
                    .unwrap()
                    .success()
            );
        };
        let submits = shop.sandbox.bill().submits;
        chmod("a-w");
        let ran = Ran::from(run.output().unwrap());
        chmod("u+w");
        ran.exits(1).says("can be written").says("nothing was sent");
        assert_eq!(shop.sandbox.bill().submits, submits, "{folder}");
    }
}

#[test]
fn an_export_that_has_no_room_says_so_and_leaves_nothing() {
    // The rows of a long workbook outgrow the limit first, and the archive of a short one.
    for (rows, blocks) in [(1, 8), (900, 8), (900, 64)] {
        let shop = Shop::new(rows);
        for name in ["new/deep/x.xlsx", "new/x.jsonl"].iter().take(rows) {
            let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
            let ran = Ran::from(
                in_shell(&shop, &["export", name], &script)
                    .output()
                    .unwrap(),
            );
            let ran = ran.exits(1).says("the disk has room");
            assert!(ran.stderr.starts_with("error: "), "{}", ran.stderr);
            assert!(!shop.path("new").exists(), "{name} of {rows} rows");
        }
    }
}
