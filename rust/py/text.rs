//! Bindings for numbers as text.

use numpy::{IntoPyArray, PyArray2, PyReadonlyArray2};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedStr;

use super::run;
use crate::text;

#[pyfunction]
fn parse_rows<'py>(
    py: Python<'py>,
    rows: Vec<PyBackedStr>,
    separator: Option<char>,
    columns: Option<Vec<usize>>,
) -> PyResult<Option<Bound<'py, PyArray2<f64>>>> {
    let rows = rows.iter().map(|row| &**row);
    let values =
        run(py, Some(1), None, |_| Ok(text::parse_rows(rows, separator, columns.as_deref())))?;
    Ok(values.map(|values| values.into_pyarray(py)))
}

/// The template has a `%r` for each number of a row.
#[pyfunction]
fn spell_rows(rows: PyReadonlyArray2<f64>, template: &str) -> PyResult<Vec<String>> {
    let (py, rows, pieces) = (rows.py(), rows.as_array(), Vec::from_iter(template.split("%r")));
    run(py, Some(1), None, |_| Ok(text::spell_rows(rows, &pieces)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(parse_rows, module)?)?;
    module.add_function(wrap_pyfunction!(spell_rows, module)?)
}
