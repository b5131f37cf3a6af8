//! The seam between the engine and the world: the network and the clocks.

mod api;
pub mod download;
mod http;
mod limits;
mod svg;
pub mod target;
pub mod tries;
pub mod upload;

use std::sync::Arc;
use std::time::Duration;

use renderonce_base::system::Waits;
use renderonce_base::{Action, Error, ErrorKind};
use renderonce_catalog::Upload;
use renderonce_sume::account::UploadPlace;
use renderonce_sume::{MediaFault, Outcome, ReadFault, Request};

pub use self::api::{Api, Bounds};
use self::download::{Fetched, Wanted};
pub use self::http::{Fetcher, Http, locate};
pub use self::limits::RateLimits;

/// Who sends: the service keeps its keys for one API key at one origin.
#[derive(Clone, Debug)]
pub struct Sender {
    pub origin: String,
    pub tag: String,
}

pub enum Call {
    Api(Request),
    Put(UploadPlace, Upload),
    /// Checks that a URL still gives a file.
    Probe(String),
    Download(Wanted),
}

/// How a [`Call`] ended.
pub enum Done {
    Api(Outcome),
    /// Of a `Put` or a `Probe`.
    Checked(Result<(), MediaFault>),
    Downloaded(Result<Fetched, MediaFault>),
    /// A bug ended it, so nothing is known of its effect.
    Panicked(String),
}

/// What a call is known by while it is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub u64);

/// Calls run side by side.
pub trait Service {
    /// The time since the command began, by a clock that nobody can set. Every wait goes by it.
    fn now(&self) -> Duration;

    /// Milliseconds since 1970. Unlike `now` it counts the time that a laptop sleeps, which
    /// counts against a key's life too.
    fn calendar_ms(&self) -> u64;

    /// From 0 to 1.
    fn jitter(&mut self) -> f64;

    /// The route that a reply's URL names, if it is on the service's origin.
    fn route_of(&self, url: &str) -> Option<String>;

    fn waits(&self) -> &Waits;

    /// Their times go by [`now`](Self::now).
    fn rate_limits(&self) -> Arc<RateLimits> {
        Arc::default()
    }

    /// One that no other call has had.
    fn ticket(&mut self) -> Ticket;

    fn start(&mut self, ticket: Ticket, call: Call);

    /// The calls that have ended. It returns as soon as there is one, and may
    /// return early with none.
    fn wait(&mut self, until: Duration) -> Vec<(Ticket, Done)>;
}

/// What to look at when the service refuses an API key.
pub const API_KEY_CURE: &str = "check the API key, and that it may use this target. Sume has \
    a second stack, https://api.open.sume.com, whose keys work only there";

pub fn bad_credentials(cause: impl std::fmt::Display) -> Error {
    let message = format!("the service refused the API key: {cause}");
    Error::new(ErrorKind::Credentials, "unauthorized", message)
        .with_hint(API_KEY_CURE)
        .offering([Action::Doctor, Action::NameService])
}

/// `what` could not be had from the service.
pub fn read_error(what: &str, fault: ReadFault) -> Error {
    let message = format!("cannot read {what}: {fault}");
    let error = match fault {
        ReadFault::Credentials(fault) => return bad_credentials(fault),
        ReadFault::NotFound(_) | ReadFault::Refused(_) => {
            Error::new(ErrorKind::Refused, "refused", message).with_hint("check the spelling")
        }
        _ => Error::new(ErrorKind::Service, "service", message)
            .with_hint("try the same command again"),
    };
    error.offering([Action::Doctor])
}
