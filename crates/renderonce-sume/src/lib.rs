//! The Sume client of renderonce: routes, what each answer means, and pacing.
//!
//! Only [`Client`] and [`Media`] do I/O. A [`Request`] is a value, and reading
//! an [`Outcome`] is a pure function, so a simulation can stand in for the network.
//!
//! This crate serves `renderonce-engine`. Only what the engine re-exports is
//! promised to stay as it is.

pub mod account;
mod answer;
mod client;
mod media;
mod origin;
mod pacing;
mod reply;
mod request;
mod usd;
mod wire;

pub use answer::{Answer, Obstacle, ReadFault, answer, read};
pub use client::{ApiKey, Client, builder, cause};
pub use media::{Download, Media, MediaFault};
pub use origin::Origin;
pub use pacing::{RateLimit, backoff};
pub use reply::{Failure, Fault, Outcome, Reply};
pub use request::{Request, is_plain_route};
pub use usd::Usd;
pub use wire::format::Routes;
pub use wire::members::Role;
pub use wire::model::{self as jobs, Router};
pub use wire::{Accepted, Artifact, Capacity, Cost, End, Item, Poll, Render, STATUS_WORDS, Wire};

/// A value that cannot be used to reach the service. Its text says why.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);
