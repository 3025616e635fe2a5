//! Bindings for numbers as text.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use crate::text;

#[pyfunction]
fn parse_rows<'py>(
    py: Python<'py>,
    rows: Vec<PyBackedStr>,
    separator: Option<char>,
    columns: Option<Vec<usize>>,
) -> Option<Bound<'py, PyArray2<f64>>> {
    let separator = separator
        .map(|separator| u8::try_from(separator).ok().filter(u8::is_ascii).ok_or(()))
        .transpose()
        .ok()?;
    let values = py.detach(|| {
        text::parse_rows(rows.iter().map(|row| &**row), separator, columns.as_deref())
    })?;
    Some(values.into_pyarray(py))
}

/// The template has a `%r` for each number of a row.
#[pyfunction]
fn spell_rows(rows: PyReadonlyArray2<f64>, template: &str) -> Vec<String> {
    let (py, rows) = (rows.py(), rows.as_array());
    py.detach(|| text::spell_rows(rows, &template.split("%r").collect::<Vec<_>>()))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_rows, module)?)?;
    module.add_function(wrap_pyfunction!(spell_rows, module)?)
}
