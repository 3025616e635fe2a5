//! Bindings: fitting a shape model to edges and to masks.

use numpy::PyReadonlyArray2;
use pyo3::prelude::*;

use super::fitting::{Bounds, PyImage, bounds};
use super::run;
use super::shape::PyParts;
use crate::asm::{Contour, Fit, Neighbours, edges, mask};
use crate::shape::mask::Mask;
use crate::shape::model::{Parts, ShapeModel};

/// An image has no scale of its own, so a fit scales even a model that keeps sizes.
fn scalable<'a>(parts: &'a PyParts) -> PyResult<ShapeModel<'a, 2>> {
    Ok(ShapeModel::new(Parts { scale: true, ..parts.view()? })?)
}

/// `options` are the width, the tolerance, the most rounds, the limit, the bounds and the history.
#[pyfunction]
fn fit_edges(
    py: Python<'_>,
    parts: PyParts,
    edges: PyImage,
    start: PyReadonlyArray2<f64>,
    contours: Vec<Contour>,
    options: (usize, f64, usize, f64, Bounds, bool),
) -> PyResult<Fit> {
    let (width, tolerance, max_iter, limit, ranges, history) = options;
    let options =
        edges::Options { width, tolerance, max_iter, limit, bounds: bounds(ranges)?, history };
    let (model, edges, start) = (scalable(&parts)?, edges.view(), start.as_slice()?.as_chunks().0);
    let neighbours = Neighbours::new(&contours, model.mean.len())?;
    run(py, Some(1), None, |runtime| {
        edges::fit(&model, edges, start, &neighbours, &options, runtime)
    })
}

/// `options` are the limit, the bounds and the history.
#[pyfunction]
fn fit_mask(
    py: Python<'_>,
    parts: PyParts,
    pixels: PyReadonlyArray2<u8>,
    start: Option<PyReadonlyArray2<f64>>,
    contours: Vec<Contour>,
    options: (f64, Bounds, bool),
    n_jobs: Option<isize>,
) -> PyResult<Fit> {
    let (limit, ranges, history) = options;
    let options = mask::Options { limit, bounds: bounds(ranges)?, history };
    let (model, pixels) = (scalable(&parts)?, pixels.as_array());
    let start = start.as_ref().map(|start| start.as_slice()).transpose()?;
    run(py, n_jobs, None, |runtime| {
        let start = start.map(|start| start.as_chunks().0);
        mask::fit(&model, &Mask::new(pixels, runtime)?, start, &contours, options, runtime)
    })
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(fit_edges, module)?)?;
    module.add_function(wrap_pyfunction!(fit_mask, module)?)
}
