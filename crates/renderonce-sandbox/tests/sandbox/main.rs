//! The sandbox's behaviour, each trap included.

mod account;
mod faults;
mod http;
mod idempotency;
mod jobs;
mod queues;
mod state;
mod support;
