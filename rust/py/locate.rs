//! Bindings: the edge map and the learned searches.

use numpy::{IntoPyArray, PyArray2};
use pyo3::prelude::*;

use super::fitting::PyImage;
use super::run;
use crate::image;

#[pyfunction]
fn edge_map<'py>(
    py: Python<'py>,
    image: PyImage<'py>,
    sigma: f64,
    threshold: f64,
    n_jobs: Option<isize>,
) -> PyResult<(Bound<'py, PyArray2<f32>>, f64)> {
    let image = image.view();
    let edges =
        run(py, n_jobs, None, |runtime| image::edge_map(&image, sigma, threshold, runtime))?;
    Ok((edges.strength.into_pyarray(py), edges.unit))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(edge_map, module)?)
}
