//! The sandbox's behaviour, each trap included.

mod account;
mod costs;
mod endings;
mod faults;
mod files;
mod http;
mod idempotency;
mod jobs;
mod openapi;
mod queues;
mod results;
mod routes;
mod state;
mod support;
mod uploads;
