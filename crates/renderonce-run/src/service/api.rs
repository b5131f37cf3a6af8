//! Calls that spend nothing and are made one at a time, and the bounds on every wait.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, TryLockError};
use std::time::Duration;

use renderonce_base::{Error, ErrorKind, Result};
use renderonce_sume::{Failure, Outcome, ReadFault, Request, backoff, read};
use serde_json::Value;

use super::{Call, Done, Service};

/// The longest that a question is put off, whatever the service asks for.
const PAUSE_MAX: Duration = Duration::from_secs(60);

/// When a command must stop waiting. The default never does.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    /// By [`Service::now`].
    pub(crate) deadline: Option<Duration>,
    pub stop: Arc<AtomicBool>,
    /// The command would sooner end than sit out a long wait.
    pub no_wait: bool,
}

impl Bounds {
    /// The longest wait that a command in a hurry sits out.
    pub(crate) const SHORT_WAIT: Duration = Duration::from_secs(5);

    pub(crate) fn is_stopped(&self) -> bool {
        self.stop.load(Ordering::Relaxed)
    }

    pub fn is_late(&self, now: Duration) -> bool {
        self.deadline.is_some_and(|deadline| now >= deadline)
    }

    /// Fails if the command must end now.
    pub fn check(&self, now: Duration) -> Result<()> {
        let error = if self.is_stopped() {
            Error::new(ErrorKind::Interrupted, "interrupted", "interrupted")
        } else if self.is_late(now) {
            let message = "the time allowed for this run is up";
            Error::new(ErrorKind::TimedOut, "timed_out", message)
        } else {
            return Ok(());
        };
        Err(error.resumable("what was submitted goes on at the service"))
    }
}

/// The service, with the bounds on waiting for it. A question that is cut short gives a fault
/// like any other, so whoever goes on without an answer checks the bounds afterwards.
pub struct Api<'a> {
    pub service: &'a mut dyn Service,
    pub bounds: Bounds,
}

impl Api<'_> {
    pub fn check_bounds(&self) -> Result<()> {
        self.bounds.check(self.service.now())
    }

    /// Fails if the command must end before so long has passed.
    pub fn pause(&mut self, length: Duration) -> Result<()> {
        let until = self.service.now() + length;
        while self.service.now() < until {
            self.check_bounds()?;
            self.service.wait(self.capped(until));
        }
        Ok(())
    }

    /// Locks what another thread may hold while it waits for the service or the ledger.
    pub fn lock<'m, T>(&mut self, mutex: &'m Mutex<T>) -> Result<MutexGuard<'m, T>> {
        loop {
            match mutex.try_lock() {
                Ok(guard) => return Ok(guard),
                Err(TryLockError::Poisoned(guard)) => return Ok(guard.into_inner()),
                Err(TryLockError::WouldBlock) => self.pause(Duration::from_millis(2))?,
            }
        }
    }

    /// Makes one call, and waits for it no longer than `patience`.
    fn call_within(&mut self, request: Request, patience: Duration) -> Outcome {
        let unanswered = |cause: String| Err(Failure::Unanswered(cause));
        let (ticket, until) = (self.service.ticket(), self.service.now() + patience);
        let mut request = Some(request);
        while self.service.now() < until {
            if let Err(error) = self.check_bounds() {
                return unanswered(error.to_string());
            }
            if let Some(request) = request.take() {
                self.service.start(ticket, Call::Api(request));
            }
            // The others are answers to questions that were given up.
            let ended = self.service.wait(self.capped(until));
            match ended.into_iter().find(|(other, _)| *other == ticket) {
                Some((_, Done::Api(outcome))) => return outcome,
                Some((_, Done::Panicked(cause))) => return unanswered(cause),
                _ => {}
            }
        }
        unanswered(format!("none came in {} s", patience.as_secs()))
    }

    /// Makes one call.
    pub fn call(&mut self, request: Request) -> Outcome {
        // The client's own time-out comes well before the longer of these.
        let patience = match self.bounds.no_wait {
            true => Bounds::SHORT_WAIT,
            false => PAUSE_MAX * 2,
        };
        self.call_within(request, patience)
    }

    /// Makes a call up to `tries` times, and gives what `parse` finds in its `data`.
    pub fn ask<T>(
        &mut self,
        request: &Request,
        tries: u32,
        parse: impl Fn(&Value) -> Option<T>,
    ) -> Result<T, ReadFault> {
        let began = self.service.now();
        let mut failures = 0;
        loop {
            failures += 1;
            let result = read(&self.call(request.clone()), &parse);
            let told = match result {
                Err(ReadFault::Busy(told, _)) if failures < tries => told,
                Err(ReadFault::Failed(_)) if failures < tries => None,
                result => return result,
            };
            let pause = told.unwrap_or_else(|| backoff(failures, self.service.jitter()));
            let until = self.service.now() + pause.min(PAUSE_MAX);
            if self.bounds.no_wait && until > began + Bounds::SHORT_WAIT {
                return result;
            }
            let what = format!("Sume to take another call of {}", request.route());
            let _wait = self.service.waits().begin(what);
            if self.pause(pause.min(PAUSE_MAX)).is_err() {
                return result;
            }
        }
    }

    fn capped(&self, until: Duration) -> Duration {
        self.bounds.deadline.map_or(until, |it| it.min(until))
    }
}
