//! A local stand-in for Sume that keeps a bill.
//!
//! It behaves as the service is documented to, traps included, and shares no code with any
//! client, so that it can catch one out. [`Sandbox`] is the logic, with no clock, thread or
//! I/O of its own. [`Server`] serves it over HTTP and can keep its state in a folder.
//!
//! ```
//! use renderonce_sandbox::{Request, Sandbox, Switches};
//!
//! let mut sandbox = Sandbox::new(Switches::default());
//! let submit = Request {
//!     method: "POST",
//!     path: "/v1/image-router/generate",
//!     api_key: Some("any"),
//!     idempotency_key: Some(b" "),
//!     body: br#"{"model": "gpt-image-2", "prompt": "a red mug"}"#,
//! };
//! // A blank key is no key, so the retry is charged again.
//! assert_eq!(sandbox.handle(0, &submit).status, 202);
//! assert_eq!(sandbox.handle(1, &submit).status, 202);
//! assert_eq!(sandbox.bill(2).paid_twice, 1);
//! ```

mod bill;
mod bodies;
mod books;
mod digest;
mod event;
mod files;
mod models;
mod money;
mod openapi;
mod route;
mod sandbox;
mod schema;
mod server;
mod shelf;
mod switches;
mod wire;
mod words;

pub use bill::{Bill, Render};
pub use sandbox::Sandbox;
pub use server::Server;
pub use switches::{Checksums, Costs, Downloads, FormatReplies, Sizes, Switches};
pub use wire::{Request, Response};
