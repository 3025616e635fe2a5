//! The Python module `iurs._core`: conversions only, with a submodule per area.

use std::panic::{AssertUnwindSafe, catch_unwind};

use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

use crate::parallel::Monitor;
use crate::{Error, Result, Runtime, simd};

mod edges;
mod fitting;
mod locate;
mod mixture;
mod ransac;
mod shape;
mod text;

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        match error {
            Error::Invalid(message) => PyValueError::new_err(message),
            Error::Caller(cause) => match cause.downcast::<PyErr>() {
                Ok(exception) => *exception,
                Err(other) => PyRuntimeError::new_err(other.to_string()),
            },
            Error::Cancelled => PyRuntimeError::new_err(error.to_string()),
        }
    }
}

impl From<PyErr> for Error {
    fn from(exception: PyErr) -> Self {
        Self::Caller(Box::new(exception))
    }
}

/// Watches for Ctrl-C, and passes progress to a Python function `(done, total, value)`.
struct Interpreter(Option<Py<PyAny>>);

impl Monitor for Interpreter {
    fn poll(&self) -> Result<()> {
        Ok(Python::attach(|py| py.check_signals())?)
    }

    fn report(&self, done: usize, total: usize, value: f64) -> Result<()> {
        if let Some(progress) = &self.0 {
            Python::attach(|py| progress.call1(py, (done, total, value)).map(drop))?;
        }
        Ok(())
    }
}

/// Runs `work` with the GIL released.
fn run<T: Send>(
    py: Python<'_>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
    work: impl FnOnce(&Runtime) -> Result<T> + Send,
) -> PyResult<T> {
    let monitor = Interpreter(progress);
    py.detach(|| guard(|| work(&Runtime::new(n_jobs, Some(&monitor))?)))
}

/// Turns a panic into `RuntimeError`: PyO3's own exception escapes `except Exception`.
fn guard<T>(work: impl FnOnce() -> Result<T>) -> PyResult<T> {
    let result = catch_unwind(AssertUnwindSafe(work)).map_err(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or("unknown cause");
        PyRuntimeError::new_err(format!("a bug in iurs, please report it: {cause}"))
    })?;
    Ok(result?)
}

/// The threads that `n_jobs` stands for.
#[pyfunction]
fn thread_count(n_jobs: Option<isize>) -> PyResult<usize> {
    Ok(Runtime::new(n_jobs, None)?.threads())
}

#[pyfunction]
fn simd_levels() -> Vec<&'static str> {
    simd::level_names()
}

#[pyfunction]
fn choose_simd_level(name: &str) -> PyResult<()> {
    Ok(simd::choose_level(name)?)
}

fn add_area(
    core: &Bound<'_, PyModule>,
    name: &str,
    register: fn(&Bound<'_, PyModule>) -> PyResult<()>,
) -> PyResult<()> {
    let path = format!("iurs._core.{name}");
    let area = PyModule::new(core.py(), &path)?;
    register(&area)?;
    core.py().import("sys")?.getattr("modules")?.set_item(path, &area)?;
    core.setattr(name, area)
}

#[pymodule]
fn _core(core: &Bound<'_, PyModule>) -> PyResult<()> {
    if let Ok(name) = std::env::var("IURS_SIMD") {
        simd::choose_level(&name)?;
    }
    // Connects to NumPy now, so that one that does not fit fails the import and not the first call.
    PyArray1::<f64>::zeros(core.py(), 0, false).try_readonly()?;
    core.add("__version__", env!("CARGO_PKG_VERSION"))?;
    core.add_function(wrap_pyfunction!(thread_count, core)?)?;
    core.add_function(wrap_pyfunction!(simd_levels, core)?)?;
    core.add_function(wrap_pyfunction!(choose_simd_level, core)?)?;
    add_area(core, "edges", edges::register)?;
    add_area(core, "locate", locate::register)?;
    add_area(core, "mixture", mixture::register)?;
    add_area(core, "ransac", ransac::register)?;
    add_area(core, "shape", shape::register)?;
    add_area(core, "text", text::register)?;
    Ok(())
}
