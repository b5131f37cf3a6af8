//! From Python's values to the catalog's rows.

use std::collections::HashSet;
use std::fmt::Display;

use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyFloat, PyInt, PyList, PyString};
use renderonce_engine::{Datum, Error, ErrorKind, MemoryRows};

use crate::errors::raise;

/// How often Ctrl-C is looked for.
const ROWS_A_CHECK: usize = 10_000;

#[pyclass(module = "renderonce._native")]
pub(crate) struct Rows {
    pub(crate) table: MemoryRows,
    count: usize,
    /// Writes a value that is neither text nor a number as JSON.
    to_json: Py<PyAny>,
}

#[pymethods]
impl Rows {
    #[new]
    fn new(to_json: Py<PyAny>) -> Self {
        Self {
            table: MemoryRows::default(),
            count: 0,
            to_json,
        }
    }

    fn add_columns(&mut self, names: Vec<String>, columns: Vec<Bound<'_, PyList>>) -> PyResult<()> {
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(*name)) {
            return Err(invalid(format!(
                "the table has two columns called `{name}`"
            )));
        }
        let numbers = names
            .iter()
            .map(|name| self.table.column(name).map_err(invalid));
        let numbers: Vec<usize> = numbers.collect::<PyResult<_>>()?;
        for row in 0..columns.first().map_or(0, |column| column.len()) {
            for ((name, &number), column) in names.iter().zip(&numbers).zip(&columns) {
                self.set(name, number, &column.get_item(row)?)?;
            }
            self.end_row()?;
        }
        Ok(())
    }

    fn add_mappings(&mut self, mappings: &Bound<'_, PyAny>) -> PyResult<()> {
        let py = mappings.py();
        for mapping in mappings.try_iter()? {
            let Ok(items) = mapping?.getattr(pyo3::intern!(py, "items")) else {
                return Err(invalid(format!(
                    "the table, line {}: a row must be a mapping",
                    self.count + 1
                )));
            };
            for item in items.call0()?.try_iter()? {
                let (name, value): (Bound<'_, PyAny>, Bound<'_, PyAny>) = item?.extract()?;
                let name = name.str()?;
                let name = name.to_str()?;
                let number = self.table.column(name).map_err(invalid)?;
                self.set(name, number, &value)?;
            }
            self.end_row()?;
            if self.count.is_multiple_of(ROWS_A_CHECK) {
                py.check_signals()?;
            }
        }
        Ok(())
    }
}

impl Rows {
    fn end_row(&mut self) -> PyResult<()> {
        self.count += 1;
        self.table.end_row().map_err(invalid)
    }

    fn set(&mut self, name: &str, column: usize, value: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, line) = (value.py(), self.count + 1);
        let at =
            |cause: &dyn Display| invalid(format!("the table, line {line}, `{name}`: {cause}"));
        let json;
        let datum = if let Ok(text) = value.cast::<PyString>() {
            Datum::Text(text.to_str().map_err(|cause| at(cause.value(py)))?)
        } else if value.is_none() {
            return Ok(());
        } else if let Ok(boolean) = value.cast::<PyBool>() {
            Datum::Bool(boolean.is_true())
        } else if let Ok(Ok(integer)) = value.cast::<PyInt>().map(|it| it.extract::<i64>()) {
            Datum::Integer(integer.into())
        } else if let Ok(float) = value.cast::<PyFloat>() {
            Datum::Float(float.value())
        } else {
            let text = self.to_json.bind(py).call1((value,)).map_err(|cause| {
                match cause.is_instance_of::<PyTypeError>(py)
                    || cause.is_instance_of::<PyValueError>(py)
                {
                    true => at(cause.value(py)),
                    false => cause,
                }
            })?;
            json = renderonce_keys::parse_json(text.extract()?).map_err(|cause| at(&cause))?;
            Datum::Json(&json)
        };
        self.table.set(column, datum).map_err(invalid)
    }
}

fn invalid(cause: impl ToString) -> PyErr {
    raise(Error::new(ErrorKind::Input, "invalid_catalog", cause))
}
