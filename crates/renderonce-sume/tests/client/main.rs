//! The table of answers, and the client on a real socket.

mod answers;
mod socket;
