//! The seam between the engine and the world: the network and the clock.

mod http;

use std::time::{Duration, SystemTime};

use renderonce_catalog::Upload;
use renderonce_sume::account::UploadPlace;
use renderonce_sume::{Failure, Outcome, ReadFault, Request, backoff, read};
use serde_json::Value;

pub(crate) use self::http::Http;
use crate::results::files::Wanted;
use crate::{Error, ErrorKind};

/// Who sends: the service keeps its keys for one API key at one origin.
#[derive(Clone, Debug)]
pub(crate) struct Sender {
    pub(crate) origin: String,
    pub(crate) tag: String,
}

pub(crate) enum Call {
    Api(Request),
    Put(UploadPlace, Upload),
    Download(Vec<Wanted>),
}

pub(crate) enum Done {
    Api(Outcome),
    /// The size of each file that was moved, or why one was not.
    Transfer(Result<Vec<u64>, String>),
}

/// Calls run side by side, and are known by the tickets that the caller gives them.
pub(crate) trait Service {
    /// The time since 1970.
    fn now(&self) -> Duration;

    /// From 0 to 1.
    fn jitter(&mut self) -> f64;

    /// The route that a reply's URL names, if it is on the service's origin.
    fn route_of(&self, url: &str) -> Option<String>;

    fn start(&mut self, ticket: u64, call: Call);

    /// The calls that have ended. It returns as soon as there is one, and may
    /// return early with none.
    fn wait(&mut self, until: Duration) -> Vec<(u64, Done)>;
}

/// The wall clock, which unlike the monotonic one counts the time that a
/// laptop sleeps. That time counts against `replay_window`.
pub(crate) fn now() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

/// Makes one call while no other is under way.
pub(crate) fn call(service: &mut dyn Service, request: Request) -> Outcome {
    service.start(0, Call::Api(request));
    loop {
        match service.wait(service.now() + Duration::from_secs(1)).pop() {
            Some((_, Done::Api(outcome))) => return outcome,
            Some(_) => return Err(Failure::Unanswered("another call was under way".into())),
            None => {}
        }
    }
}

/// Makes a call that spends nothing, up to `tries` times, while no other is under way.
pub(crate) fn ask<T>(
    service: &mut dyn Service,
    request: &Request,
    tries: u32,
    parse: impl Fn(&Value) -> Option<T>,
) -> Result<T, ReadFault> {
    let mut failures = 0;
    loop {
        failures += 1;
        let told = match read(&call(service, request.clone()), &parse) {
            Err(ReadFault::Busy(told, _)) if failures < tries => told,
            Err(ReadFault::Failed(_)) if failures < tries => None,
            result => return result,
        };
        let wait = told.unwrap_or_else(|| backoff(failures, service.jitter()));
        let until = service.now() + wait.min(Duration::from_secs(60));
        while service.now() < until {
            service.wait(until);
        }
    }
}

pub(crate) fn bad_credentials(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorKind::Credentials, "unauthorized", format!("the service refused the API key: {cause}"))
        .with_hint("check SUME_API_KEY, and that the key may use this target; `renderonce doctor` tests both for free")
}

/// `what` could not be had from the service.
pub(crate) fn read_error(what: &str, fault: ReadFault) -> Error {
    let message = format!("cannot read {what}: {fault}");
    match fault {
        ReadFault::Credentials(fault) => bad_credentials(fault),
        ReadFault::NotFound(_) | ReadFault::Refused(_) => {
            Error::new(ErrorKind::Refused, "refused", message)
                .with_hint("check the spelling; `renderonce doctor` checks the routes")
        }
        _ => Error::new(ErrorKind::Service, "service", message).with_hint(
            "try the same command again; if it stays so, `renderonce doctor` checks the routes",
        ),
    }
}
