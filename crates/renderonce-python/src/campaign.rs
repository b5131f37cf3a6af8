//! The campaign that Python holds.

use std::sync::Arc;

use pyo3::prelude::*;
use renderonce_engine::ErrorKind;
use serde::Serialize;
use serde_json::value::RawValue;

use crate::errors::{Worded, arguments};
use crate::request::Request;
use crate::rows::Rows;
use crate::source::Source;
use crate::task::Task;

#[pyclass(frozen, module = "renderonce._native")]
pub(crate) struct Campaign(Arc<Source>);

/// A call that stops short may have both.
#[derive(Serialize)]
struct Outcome {
    report: Option<Box<RawValue>>,
    error: Option<Worded>,
}

#[pymethods]
impl Campaign {
    #[new]
    #[pyo3(signature = (options, rows))]
    fn new(options: &str, rows: Option<PyRefMut<'_, Rows>>) -> PyResult<Self> {
        let rows = rows.map(|mut rows| std::mem::take(&mut rows.table));
        Ok(Self(Arc::new(Source::new(options, rows)?)))
    }

    /// The ledger that was named, with a file's path made absolute.
    fn ledger(&self) -> Option<String> {
        self.0.options().ledger.clone()
    }

    fn start(&self, request: &str) -> PyResult<Task> {
        let (request, source): (Request, _) = (arguments(request)?, self.0.clone());
        let threads = matches!(request, Request::Render { .. }).then_some(1);
        Task::start(threads, move |watch| {
            let _limit = watch.waits.limit(watch.stop.clone(), None);
            let mut hints = source.hints();
            let (report, error) = match request.carry_out(&source, watch, &mut hints) {
                Ok((report, error)) => (Some(report), error),
                Err(error) => (None, Some(error)),
            };
            // So that the next call reads the environment again.
            if error
                .as_ref()
                .is_some_and(|it| it.kind() == ErrorKind::Credentials)
            {
                source.close();
            }
            let error = error.map(|error| Worded::new(&error, &hints));
            serde_json::to_string(&Outcome { report, error }).expect("it is JSON and text")
        })
    }
}
