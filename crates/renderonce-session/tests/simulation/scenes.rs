//! Set scenes on the simulation's clocks, and proof that its judge can fail.

use std::panic::catch_unwind;

use fastrand::Rng;
use renderonce_run::runner::RunOptions;

use super::user::{HOUR_MS, User};
use super::weather;

const DAY_MS: i64 = 24 * HOUR_MS as i64;

/// A Format of a few rows, on a service that does nothing wrong.
fn calm_user() -> User {
    let mut user = User::with(1, Rng::with_seed(1), weather::calm(), false);
    user.shop.budget = None;
    user
}

#[test]
fn the_judge_catches_a_door_left_open() {
    let is_caught = |seed| {
        let lived = catch_unwind(|| {
            let mut user = User::new(seed, false);
            user.leaves_door_open = true;
            user.live()
        });
        let message = lived
            .err()
            .and_then(|panic| panic.downcast::<String>().ok());
        message.is_some_and(|message| message.starts_with("a cap was passed"))
    };
    assert!((0..100).any(is_caught));
}

#[test]
fn setting_the_clock_neither_freezes_a_run_nor_ends_it() {
    let ends_at = |ahead_ms| {
        let mut user = calm_user();
        user.world.set_clock_in(250, ahead_ms);
        let timeout = Some(std::time::Duration::from_secs(600));
        assert_eq!(
            user.run(
                &RunOptions {
                    timeout,
                    ..RunOptions::default()
                },
                true
            ),
            None
        );
        assert!(user.world.story.contains("clock set"));
        assert_eq!(user.world.bill().len(), user.shop.rows.len());
        user.world.now_ms
    };
    assert_eq!(ends_at(-DAY_MS), ends_at(0));
    assert_eq!(ends_at(DAY_MS), ends_at(0));
}

#[test]
fn a_doubt_that_a_fast_clock_stamped_is_not_replayed() {
    let killed_at = |step| {
        let mut user = calm_user();
        user.shop.rows.truncate(1);
        user.world.set_clock_in(0, 3 * DAY_MS);
        user.world.pass_time(1);
        user.world.wiring.crash.set(step);
        user.run(&RunOptions::default(), true);
        user
    };
    let has_submit_on_its_way =
        |user: &mut User| !user.doubts().is_empty() && !user.world.is_quiet();
    let mut users = (1..100).map(killed_at);
    let mut user = users
        .find_map(|mut it| has_submit_on_its_way(&mut it).then_some(it))
        .unwrap();
    user.world.set_clock_in(0, 0);
    user.world.pass_time(2 * DAY_MS as u64);
    assert_eq!(user.world.bill().len(), 1);
    user.run(&RunOptions::default(), true);
    assert_eq!(user.world.bill().len(), 1);
    assert!(user.doubts()[0].needs_resolve);
}
