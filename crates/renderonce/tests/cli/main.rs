//! The real binary, against a sandbox on loopback. The sandbox's bill is the judge.

mod caps;
mod budget;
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
mod laptop;
mod manual;
mod matrix;
mod models;
mod publish;
mod real_files;
mod recovery;
mod results;
mod postgres;
mod review;
mod s3;
mod sheets;
mod shop;
mod shop_files;
mod surprises;
mod upgrades;
mod uploads;
mod routes;
mod saved_plans;
mod sheets;
mod shop;
mod spend;
mod surprises;
mod upgrades;
mod upstream;
mod usage;
mod verdicts;
mod waits;
mod verbose;
