//! Bindings: mixture.

mod arguments;

use numpy::{IntoPyArray, PyReadonlyArray2, PyReadwriteArray1, PyReadwriteArray2, ToPyArray};
use pyo3::prelude::*;
use pyo3::types::PyDict;

use super::run;
use crate::mixture::{self, Covariance, Criterion, Fixed, Floor, Mixture, Options, Survey, Wanted};
use arguments::{Matrix, Parameters, PyRows, PySource, Vector, parameters};

type Jobs = Option<isize>;

#[pyfunction]
fn check_size(covariance: Covariance, count: usize, dim: usize) -> PyResult<()> {
    Ok(covariance.check_size(count, dim)?)
}

#[pyfunction]
fn free_parameters(model: Mixture, fixed: Fixed) -> usize {
    model.free_parameters(fixed)
}

#[pyfunction]
fn fit<'py>(
    py: Python<'py>,
    source: PySource,
    dim: usize,
    options: Options,
    n_jobs: Jobs,
    progress: Option<Py<PyAny>>,
) -> PyResult<Bound<'py, PyDict>> {
    let fit = source.with(|source| {
        run(py, n_jobs, progress, |runtime| mixture::fit(source, dim, &options, runtime))
    })?;
    let candidates =
        fit.candidates.iter().map(|it| (it.count, it.score, it.log_likelihood, it.is_flawed));
    let result = PyDict::new(py);
    result.set_item("parameters", parameters(py, &fit.mixture))?;
    result.set_item("log_likelihood", fit.log_likelihood)?;
    result.set_item("history", fit.history)?;
    result.set_item("converged", fit.converged)?;
    result.set_item("collapsed", fit.collapsed)?;
    result.set_item("empty", fit.empty)?;
    result.set_item("redundant", fit.redundant)?;
    result.set_item("candidates", candidates.collect::<Vec<_>>())?;
    result.set_item("floor", (fit.floor.least, fit.floor.added))?;
    result.set_item("weight", fit.weight)?;
    Ok(result)
}

#[pyfunction]
fn absorb<'py>(
    py: Python<'py>,
    source: PySource,
    model: Mixture,
    seen: f64,
    fixed: Fixed,
    floor: (Vec<f64>, f64),
    n_jobs: Jobs,
) -> PyResult<(Parameters<'py>, f64)> {
    let floor = Floor { least: floor.0, added: floor.1 };
    let (model, log_likelihood) = source.with(|source| {
        run(py, n_jobs, None, |runtime| {
            mixture::absorb(source, &model, seen, fixed, &floor, runtime)
        })
    })?;
    Ok((parameters(py, &model), log_likelihood))
}

#[pyfunction]
fn score(
    py: Python<'_>,
    source: PySource,
    model: Mixture,
    criterion: Option<(Criterion, Fixed)>,
    n_jobs: Jobs,
) -> PyResult<f64> {
    source.with(|source| {
        run(py, n_jobs, None, |runtime| mixture::score(source, &model, criterion, runtime))
    })
}

#[pyfunction]
fn survey<'py>(py: Python<'py>, source: PySource, n_jobs: Jobs) -> PyResult<Matrix<'py>> {
    let survey = source.with(|source| run(py, n_jobs, None, |runtime| source.survey(runtime)))?;
    Ok(survey.to_array().into_pyarray(py))
}

#[pyfunction]
fn sample<'py>(
    py: Python<'py>,
    source: PySource,
    survey: PyReadonlyArray2<f64>,
    size: usize,
    seed: u64,
    n_jobs: Jobs,
) -> PyResult<(Matrix<'py>, Vector<'py>)> {
    let survey = Survey::from_array(survey.as_array());
    let sample = source.with(|source| {
        run(py, n_jobs, None, |runtime| source.sample(&survey, size, seed, runtime))
    })?;
    Ok((sample.values().into_pyarray(py), sample.weights().to_pyarray(py)))
}

#[pyfunction]
fn statistics<'py>(
    py: Python<'py>,
    source: PySource,
    model: Mixture,
    moments: bool,
    n_jobs: Jobs,
) -> PyResult<Vector<'py>> {
    let wanted = if moments { Wanted::Moments } else { Wanted::Likelihood };
    let statistics = source.with(|source| {
        run(py, n_jobs, None, |runtime| source.statistics(&model, wanted, runtime))
    })?;
    Ok(statistics.into_values().into_pyarray(py))
}

#[pyfunction]
fn matrices(py: Python<'_>, model: Mixture, n_jobs: Jobs) -> PyResult<(Matrix<'_>, Matrix<'_>)> {
    let (covariances, precisions) = run(py, n_jobs, None, |runtime| {
        Ok((model.covariances(runtime)?, model.precisions(runtime)?))
    })?;
    Ok((covariances.into_pyarray(py), precisions.into_pyarray(py)))
}

#[pyfunction]
fn draw(
    py: Python<'_>,
    model: Mixture,
    counts: Vec<usize>,
    seed: u64,
    mut out: PyReadwriteArray2<f64>,
    n_jobs: Jobs,
) -> PyResult<()> {
    let out = out.as_array_mut();
    run(py, n_jobs, None, |runtime| mixture::draw(&model, &counts, seed, out, runtime))
}

/// Binds functions that write an answer for each row into `out`.
macro_rules! answers {
    ($($name:ident: $out:ty),+) => {$(
        #[pyfunction]
        fn $name(py: Python<'_>, rows: PyRows, model: Mixture, mut out: $out, n_jobs: Jobs) -> PyResult<()> {
            let out = out.as_array_mut();
            rows.with(|rows| run(py, n_jobs, None, |runtime| mixture::$name(rows, &model, out, runtime)))
        }
    )+};
}
answers!(
    log_densities: PyReadwriteArray1<f64>,
    labels: PyReadwriteArray1<i64>,
    responsibilities: PyReadwriteArray2<f64>,
    impute: PyReadwriteArray2<f64>
);

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(check_size, module)?)?;
    module.add_function(wrap_pyfunction!(free_parameters, module)?)?;
    module.add_function(wrap_pyfunction!(fit, module)?)?;
    module.add_function(wrap_pyfunction!(absorb, module)?)?;
    module.add_function(wrap_pyfunction!(score, module)?)?;
    module.add_function(wrap_pyfunction!(survey, module)?)?;
    module.add_function(wrap_pyfunction!(sample, module)?)?;
    module.add_function(wrap_pyfunction!(statistics, module)?)?;
    module.add_function(wrap_pyfunction!(matrices, module)?)?;
    module.add_function(wrap_pyfunction!(draw, module)?)?;
    module.add_function(wrap_pyfunction!(log_densities, module)?)?;
    module.add_function(wrap_pyfunction!(labels, module)?)?;
    module.add_function(wrap_pyfunction!(responsibilities, module)?)?;
    module.add_function(wrap_pyfunction!(impute, module)?)
}
