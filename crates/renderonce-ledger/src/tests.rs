//! One suite for both databases. The tests of PostgreSQL are ignored unless asked for:
//!
//! ```sh
//! checks/postgres.sh cargo test --workspace --lib ledger -- --include-ignored
//! ```

/// Makes two tests of each function that takes a [`Place`].
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {
        mod on_sqlite {
            $(#[test]
            fn $test() {
                super::$test(&super::Place::sqlite());
            })*
        }

        mod on_postgres {
            $(#[test]
            #[ignore = "needs checks/postgres.sh"]
            fn $test() {
                super::$test(&super::Place::postgres());
            })*
        }
    };
}

mod backup;
mod files;
mod operations;
mod records;
mod server;
mod sharing;
mod support;
mod urls;
