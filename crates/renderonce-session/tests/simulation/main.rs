//! A deterministic simulation: the real runner and the real ledger logic, on a
//! paused clock, against the sandbox's logic, with every fault drawn from a seed.
//!
//! `SEEDS=0..100000` runs those seeds, and `SEEDS=17` replays one with its story.

mod clones;
mod fuse;
mod judge;
mod race;
mod scenes;
mod shop;
mod story;
mod user;
mod weather;
mod world;

use std::ops::Range;
use std::panic::catch_unwind;
use std::thread;

use self::user::User;

const SEEDS_IN_TESTS: Range<u64> = 0..300;

/// Everything that a seed can bring about. A run of many seeds must meet each,
/// or the simulation has stopped testing it.
const HAPPENINGS: [&str; 37] = [
    "crash",
    "failed ledger write",
    "lost request",
    "lost answer",
    "unreadable answer",
    "replay",
    "changed API key",
    "expired key",
    "forgotten work",
    "out of funds",
    "refused item",
    "conflict",
    "resolve --id",
    "resolve --release",
    "resolve --replay",
    "retry",
    "redo",
    "keep",
    "chunk sent whole",
    "undo",
    "approve",
    "reject",
    "upload",
    "download",
    "download_failed",
    "upload_failed",
    "late file after a retry",
    "work that never ends",
    "lost ledger",
    "lost receipts",
    "recovered work",
    "clock set",
    "price rise",
    "over_cap",
    "bought under a cap",
    "bought under a budget",
    "bought by a saved plan",
];

fn seeds(in_tests: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("SEEDS") else {
        return in_tests;
    };
    let number = |text: &str| {
        text.parse::<u64>()
            .expect("SEEDS is a number or a range, such as 0..1000")
    };
    text.split_once("..").map_or_else(
        || number(&text)..number(&text) + 1,
        |(from, to)| number(from)..number(to),
    )
}

#[test]
fn nothing_is_paid_for_twice() {
    let seeds = seeds(SEEDS_IN_TESTS);
    let (count, cores) = (
        seeds.clone().count(),
        thread::available_parallelism().map_or(1, usize::from),
    );
    let share = |core| {
        let (mut met, mut failed) = ([0; HAPPENINGS.len()], Vec::new());
        for seed in seeds.clone().skip(core).step_by(cores) {
            let Ok(story) = catch_unwind(|| User::new(seed, count == 1).live()) else {
                failed.push(seed);
                continue;
            };
            for (count, happening) in met.iter_mut().zip(HAPPENINGS) {
                *count += usize::from(story.contains(happening));
            }
        }
        (met, failed)
    };
    let (shares, failed): (Vec<_>, Vec<_>) = thread::scope(|threads| {
        let workers: Vec<_> = (0..cores)
            .map(|core| threads.spawn(move || share(core)))
            .collect();
        workers
            .into_iter()
            .map(|worker| worker.join().unwrap())
            .collect()
    });

    let mut failed = failed.concat();
    failed.sort_unstable();
    assert!(
        failed.is_empty(),
        "{} of {count} seeds failed, which SEEDS=N replays: {failed:?}",
        failed.len()
    );
    println!("{count} seeds passed. Seeds that met each happening:");
    for (at, happening) in HAPPENINGS.iter().enumerate() {
        let met: usize = shares.iter().map(|share| share[at]).sum();
        println!("{met:>8}  {happening}");
        assert!(
            met > 0 || count < SEEDS_IN_TESTS.count(),
            "no seed met: {happening}"
        );
    }
}

#[test]
fn clones_agree_and_a_decision_buys_one_take() {
    let (seeds, mut bought_again) = (seeds(0..60), 0);
    let count = seeds.clone().count();
    let fails = |&seed: &u64| {
        catch_unwind(|| clones::live(seed, count == 1))
            .map(|count| bought_again += count)
            .is_err()
    };
    let failed: Vec<u64> = seeds.filter(fails).collect();
    assert!(
        failed.is_empty(),
        "{} of {count} seeds failed, which SEEDS=N replays: {failed:?}",
        failed.len()
    );
    println!("{count} seeds passed, in which {bought_again} further takes were bought");
    assert!(bought_again > 0 || count < 60);
}

/// Each meets a mix of faults that one seed in thousands does.
#[test]
fn the_seeds_that_are_hardest_pass() {
    for seed in [388, 1319, 6721, 9205, 17440, 72076, 78962, 80438, 85638] {
        User::new(seed, false).live();
    }
}

#[test]
fn a_seed_tells_the_same_story_every_time() {
    for seed in 0..20 {
        assert_eq!(
            User::new(seed, false).live(),
            User::new(seed, false).live(),
            "seed {seed}"
        );
    }
}
