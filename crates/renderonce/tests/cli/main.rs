//! The real binary, against a sandbox on loopback. The sandbox's bill is the judge.

mod budget;
mod caps;
mod channels;
mod checks;
mod clones;
mod crashes;
mod credentials;
mod database;
#[cfg(unix)]
mod disks;
mod doctor;
mod doubts;
mod edits;
mod exports;
mod faults;
mod feeds;
#[cfg(unix)]
mod guard;
mod keeps;
mod laptop;
mod large_changes;
mod lost_ledgers;
mod manual;
mod matrix;
mod models;
mod next_steps;
#[cfg(unix)]
mod nightly;
mod photo_host;
mod photos;
mod postgres;
mod publish;
mod real_files;
mod recovery;
mod results;
mod review;
mod review_server;
mod routes;
mod s3;
mod saved_plans;
mod second_takes;
mod serve;
mod sheets;
mod shop;
mod shop_files;
mod spend;
mod surprises;
mod upgrades;
mod uploads;
mod upstream;
mod usage;
mod verbose;
mod verdicts;
mod waits;
mod walkthroughs;
