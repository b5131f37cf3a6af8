//! The Rust half of the Python module, whose other half is in `python/renderonce`.
//!
//! It converts arguments and calls the engine. It holds the command too, so that the wheel has
//! one copy of the code.

#![cfg(feature = "extension")]

mod campaign;
mod errors;
mod keys;
mod request;
mod rows;
mod source;
mod task;
mod watch;

#[pyo3::pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::campaign::Campaign;
    #[pymodule_export]
    use crate::keys::{batch_key, check_key, job_key};
    #[pymodule_export]
    use crate::rows::Rows;
    #[pymodule_export]
    use crate::task::Task;

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        module.add("__version__", env!("CARGO_PKG_VERSION"))
    }

    #[pyfunction]
    fn main(py: Python<'_>, args: Vec<OsString>) -> u8 {
        py.detach(|| renderonce::main(&args))
    }
}
