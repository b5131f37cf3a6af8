//! When to ask. Time is passed in, as the time since any fixed moment.

use std::time::Duration;

use crate::Reply;

const BACKOFF_FIRST: Duration = Duration::from_millis(250);
const BACKOFF_MAX: Duration = Duration::from_secs(30);

/// How long to wait after so many `failures` in a row. `jitter`, from 0 to 1,
/// spreads it over its upper half, so that runners that failed together part.
pub fn backoff(failures: u32, jitter: f64) -> Duration {
    let full = BACKOFF_FIRST * (1 << failures.saturating_sub(1).min(8));
    full.min(BACKOFF_MAX)
        .mul_f64(0.5 + jitter.clamp(0.0, 1.0) / 2.0)
}

/// What is left of one of the account's rate limits: that for reads or that for writes.
#[derive(Debug, Default)]
pub struct RateLimit {
    window: Window,
    in_flight: u64,
    paused_until: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
enum Window {
    /// One request goes alone, to learn from its reply.
    #[default]
    Unknown,
    /// The service sends no `ratelimit-*` headers.
    Unlimited,
    Known {
        remaining: u64,
        ends: Duration,
    },
}

impl RateLimit {
    /// For hosts that state no limit.
    pub fn unlimited() -> Self {
        Self {
            window: Window::Unlimited,
            ..Self::default()
        }
    }

    /// Whether a request may start.
    pub fn allows(&self, now: Duration) -> bool {
        now >= self.paused_until
            && match self.window {
                Window::Unlimited => true,
                Window::Known { remaining, ends } if now < ends => remaining > 0,
                _ => self.in_flight == 0,
            }
    }

    /// The next moment at which [`allows`](Self::allows) may turn true by time alone.
    pub fn opens(&self, now: Duration) -> Option<Duration> {
        let ends = match self.window {
            Window::Known { remaining: 0, ends } => ends,
            _ => Duration::ZERO,
        };
        Some(ends.max(self.paused_until)).filter(|&opens| opens > now)
    }

    /// How many requests have started and not finished.
    pub fn in_flight(&self) -> usize {
        self.in_flight as usize
    }

    /// Counts a request that starts.
    pub fn start(&mut self) {
        self.in_flight += 1;
        if let Window::Known { remaining, .. } = &mut self.window {
            *remaining = remaining.saturating_sub(1);
        }
    }

    /// Learns from a request that finished.
    pub fn finish(&mut self, now: Duration, reply: Option<&Reply>) {
        self.in_flight = self.in_flight.saturating_sub(1);
        let Some(reply) = reply else { return };
        self.window = match (self.window, reply.rate_limit) {
            (Window::Unknown, None) if reply.status < 400 => Window::Unlimited,
            (Window::Known { ends, .. }, None) if now >= ends && reply.status < 400 => {
                Window::Unlimited
            }
            (window, None) => window,
            // Replies overtake each other, so inside a window the least count is the newest.
            (Window::Known { remaining, ends }, Some(limit)) if now < ends => Window::Known {
                remaining: remaining.min(limit.remaining),
                ends,
            },
            (_, Some(limit)) => Window::Known {
                remaining: limit.remaining.saturating_sub(self.in_flight),
                ends: now + limit.reset.max(Duration::from_secs(1)),
            },
        };
    }

    /// Holds every request back: the one pause that a 429 puts on all of them.
    pub fn pause_until(&mut self, until: Duration) {
        self.paused_until = self.paused_until.max(until);
    }
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    fn reply(remaining: &str) -> Reply {
        let header = |name: &str| match name {
            "ratelimit-remaining" => Some(remaining),
            "ratelimit-reset" => Some("60"),
            _ => None,
        };
        Reply::new(200, header, String::new(), SystemTime::UNIX_EPOCH)
    }

    #[test]
    fn a_budget_is_never_overdrawn_and_opens_when_its_window_ends() {
        let at = Duration::from_secs;
        let mut budget = RateLimit::default();
        budget.start();
        assert!(!budget.allows(at(0)), "the first request goes alone");
        budget.finish(at(0), Some(&reply("2")));
        for _ in 0..2 {
            assert!(budget.allows(at(1)));
            budget.start();
        }
        budget.finish(at(2), Some(&reply("0")));
        budget.finish(at(2), Some(&reply("1")));
        assert!(!budget.allows(at(59)));
        assert_eq!(budget.opens(at(2)), Some(at(60)));
        assert!(budget.allows(at(60)));
        budget.pause_until(at(90));
        assert!(!budget.allows(at(89)));
    }

    #[test]
    fn backoff_doubles_up_to_its_limit() {
        let millis = |failures, jitter| backoff(failures, jitter).as_millis();
        assert_eq!(
            [millis(1, 0.0), millis(1, 1.0), millis(3, 1.0)],
            [125, 250, 1000]
        );
        assert_eq!(millis(u32::MAX, 1.0), 30_000);
    }
}
