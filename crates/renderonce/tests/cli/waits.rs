//! `--timeout` and `--no-wait`, against a service that asks for waits of ten minutes and more.
//! A command that sat one out would not end within the patience of `wait_until`.

use std::io::{BufRead, BufReader};

use renderonce_sandbox::Switches;

use crate::shop::{MODEL, Ran, Shop, wait_until};

const STALLS: [fn(&mut Switches); 4] = [
    |it| it.estimate_delay_ms = 600_000,
    |it| it.estimate_retry_after_seconds = Some(600),
    |it| it.submit_retry_after_seconds = Some(600),
    |it| (it.writes_per_window, it.rate_window_seconds, it.epoch_reset) = (Some(1), 3600, true),
];

fn stalled(stall: fn(&mut Switches)) -> Shop {
    let shop = Shop::with(3, MODEL, "");
    shop.sandbox.switch(stall);
    shop
}

fn ends(shop: &Shop, args: &[&str]) -> Ran {
    let mut run = shop.spawn(&[&["--json", "run", "--yes"], args].concat());
    wait_until("the command's end", || run.try_wait().unwrap().is_some());
    run.wait_with_output().unwrap().into()
}

#[test]
fn timeout_bounds_the_whole_command() {
    for stall in STALLS {
        let ran = ends(&stalled(stall), &["--timeout", "1s"]);
        assert_eq!(ran.json()["error"]["code"], "timed_out", "{ran:?}");
    }
}

#[test]
fn no_wait_sits_out_no_long_wait() {
    for stall in STALLS {
        let shop = stalled(stall);
        ends(&shop, &["--no-wait"]).exits(0);
        shop.sandbox.switch(|it| *it = Switches::default());
        shop.pay();
        assert_eq!(shop.sandbox.bill().renders, 3);
    }
}

#[test]
fn a_long_wait_says_what_it_is_for() {
    let causes = [
        "Sume to answer",
        "Sume to take another call",
        "busy",
        "rate limit",
    ];
    let shops = STALLS.map(stalled);
    let runs = shops
        .each_ref()
        .map(|shop| shop.spawn(&["run", "--yes", "--timeout", "50s"]));
    for (mut run, cause) in runs.into_iter().zip(causes) {
        let mut lines = BufReader::new(run.stderr.take().unwrap()).lines();
        let is_told = lines.any(|line| line.unwrap().contains(cause));
        run.kill().unwrap();
        run.wait().unwrap();
        assert!(is_told, "no word of {cause:?}");
    }
}
