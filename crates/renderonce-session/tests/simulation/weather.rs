//! How the sandbox behaves: some of it for a seed's whole life, and some for one run.

use fastrand::Rng;
use renderonce_sandbox::{Checksums, Costs, Downloads, Switches};

use super::shop::BIG_PHOTO_BYTES;

/// The longest that a render's files or its charge come late.
pub(super) const LATE_MAX_MS: u64 = 30_000;

pub(super) fn one_in(random: &mut Rng, n: u32) -> bool {
    random.u32(..n) == 0
}

pub(super) fn one_of<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

/// Once in `n` times, a text that picks out some of the items.
fn some_items(random: &mut Rng, n: u32) -> Option<String> {
    one_in(random, n).then(|| format!("Item {}", random.u8(..10)))
}

/// A service that does nothing wrong.
pub(super) fn calm() -> Switches {
    let mut switches = Switches::default();
    (switches.latency_ms, switches.uneven, switches.tiny_files) = (300, true, true);
    switches.refuse_matching = Some("Forbidden".into());
    // A little longer than the default `replay_window`: the promise's first condition.
    switches.key_lifetime_seconds = Some(25 * 3600);
    switches
}

/// What holds for a seed's whole life.
pub(super) fn climate(random: &mut Rng) -> Switches {
    let mut it = calm();
    it.seed = random.u64(..);
    it.fail_rate = random.f64() * 0.3;
    (it.running_jobs, it.queued_jobs) = (random.u32(1..4), random.u32(..4));
    it.writes_per_window = random.bool().then(|| random.u32(2..20));
    it.epoch_reset = one_in(random, 4);

    it.charge_factor = one_of(random, &[1.0, 1.0, 0.5, 3.0, 20.0]);
    it.costs = one_of(
        random,
        &[
            Costs::Right,
            Costs::Right,
            Costs::Right,
            Costs::Zero,
            Costs::Missing,
        ],
    );
    it.settle_ms = one_of(random, &[0, 0, 500, 12_000, LATE_MAX_MS]);
    (it.reserve_estimate, it.billable_refunds) = (random.bool(), random.bool());
    it.sub_cent_prices = one_in(random, 6);

    it.other_words = one_in(random, 4);
    it.result_delay_ms = one_of(random, &[0, 0, 0, 1000, LATE_MAX_MS]);
    it.cancel_matching = some_items(random, 12);
    it.cancel_queue_matching = some_items(random, 12);
    it.expire_matching = some_items(random, 12);
    it.stall_matching = some_items(random, 40);
    it.fileless_matching = some_items(random, 12);
    it.gone_matching = some_items(random, 12);
    (it.format_clips, it.posters_first) = (random.bool(), random.bool());
    it.dead_posters = one_in(random, 6);
    it.url_lifetime_ms = one_in(random, 6).then_some(5000);

    it.put_limit_bytes = one_in(random, 6).then_some(BIG_PHOTO_BYTES as u64 - 1);
    it.upload_lifetime_ms = one_in(random, 4).then_some(3_600_000);
    it.media_fails_late = random.bool();
    it
}

/// Draws what goes wrong after a submit in one run.
pub(super) fn spoil(random: &mut Rng, it: &mut Switches) {
    use renderonce_sandbox::Sizes::{Missing, Right, Wrong};

    it.sizes = one_of(random, &[Right, Right, Missing, Wrong]);
    it.checksums = match random.u8(..6) {
        0 => Checksums::Wrong,
        1 => Checksums::Blank,
        2 => Checksums::Prefixed,
        3 => Checksums::Missing,
        _ => Checksums::Right,
    };
    if one_in(random, 3) {
        it.downloads = one_of(
            random,
            &[Downloads::Empty, Downloads::Html, Downloads::Forbidden],
        );
    }
    it.cut_download_rate = one_of(random, &[0.0, 0.3]);
    it.url_version += u32::from(random.bool());
    it.poll_matching = some_items(random, 1);
    it.poll_status = one_in(random, 4).then(|| one_of(random, &[403, 500]));
    it.list_status = one_in(random, 4).then_some(500);
    it.shared_run_id = one_in(random, 8);
    it.redirect_uploads = one_in(random, 6);
}

/// Ends what [`spoil`] began.
pub(super) fn clear(it: &mut Switches) {
    (it.sizes, it.checksums, it.downloads) = Default::default();
    (it.poll_status, it.list_status, it.cut_download_rate) = (None, None, 0.0);
    (it.shared_run_id, it.redirect_uploads) = (false, false);
}
