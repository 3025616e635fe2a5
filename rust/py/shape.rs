//! Bindings: alignment and the shape models.

use nalgebra::SMatrix;
use ndarray::{Array2, ArrayViewMut3};
use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyArray3, PyArrayDyn, PyArrayMethods, PyReadonlyArray1,
    PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn, PyUntypedArrayMethods,
};
use pyo3::prelude::*;

use super::run;
use crate::asm::{to_array, to_points};
use crate::shape::aligner::{Aligner, Convention};
use crate::shape::generalized::{self, Frame};
use crate::shape::joints::{self, Link};
use crate::shape::mask::Mask;
use crate::shape::measure::Measure;
use crate::shape::model::{self, Parts, ShapeModel};
use crate::shape::outline::Outline;
use crate::shape::pca::Keep;
use crate::shape::set::unit_weights;
use crate::shape::{distances, mirror, procrustes, sampling, sliding};
use crate::similarity::Similarity;
use crate::{Result, Runtime, invalid};

type Vector<'py> = Bound<'py, PyArray1<f64>>;
type Matrix<'py> = Bound<'py, PyArray2<f64>>;
type Set<'py> = Bound<'py, PyArray3<f64>>;
type Weights<'py> = Option<PyReadonlyArray1<'py, f64>>;
type Jobs = Option<isize>;

/// Evaluates an expression with the constant `D` set to the number of coordinates, 2 or 3.
macro_rules! in_dimension {
    ($dim:expr, $body:expr) => {
        if $dim == 2 {
            const D: usize = 2;
            $body
        } else {
            const D: usize = 3;
            $body
        }
    };
}

/// The arrays of `iurs._shape._parts.Parts`.
#[derive(FromPyObject)]
pub struct PyParts<'py>(
    PyReadonlyArray2<'py, f64>,
    PyReadonlyArray3<'py, f64>,
    PyReadonlyArray1<'py, f64>,
    bool,
    PyReadonlyArray2<'py, i64>,
    PyReadonlyArray3<'py, f64>,
    Vec<Link>,
    Vec<f64>,
);

impl PyParts<'_> {
    pub fn view(&self) -> PyResult<Parts<'_>> {
        let Self(mean, modes, variances, scale, exponents, bends, links, middles) = self;
        Ok(Parts {
            mean: mean.as_slice()?,
            modes: modes.as_slice()?,
            variances: variances.as_slice()?,
            bending: exponents.shape()[1],
            exponents: exponents.as_slice()?,
            bends: bends.as_slice()?,
            links,
            middles,
            scale: *scale,
        })
    }

    /// The shape of a set of `count` shapes.
    fn set(&self, count: usize) -> (usize, usize, usize) {
        (count, self.0.shape()[0], self.0.shape()[1])
    }
}

fn slice<'a>(weights: &'a Weights) -> PyResult<Option<&'a [f64]>> {
    Ok(weights.as_ref().map(|weights| weights.as_slice()).transpose()?)
}

fn convention(name: &str) -> Result<Convention> {
    match name {
        "tangent" => Ok(Convention::Tangent),
        "orthogonal" => Ok(Convention::Orthogonal),
        "none" => Ok(Convention::Full),
        "rigid" => Ok(Convention::Rigid),
        _ => Err(invalid!("{name:?} is no projection")),
    }
}

/// Runs `work` on a new set of shapes. NumPy allocates it, as it asks for huge pages.
fn into_set<'py, T: Send>(
    py: Python<'py>,
    shape: (usize, usize, usize),
    (n_jobs, progress): (Jobs, Option<Py<PyAny>>),
    work: impl FnOnce(ArrayViewMut3<f64>, &Runtime) -> Result<T> + Send,
) -> PyResult<(Set<'py>, T)> {
    // Clearing a large set would be a pass of its own; every `work` fills all of it.
    let set: Set = if shape.0 * shape.1 > 10_000 {
        py.import("numpy")?.call_method1("empty", (shape,))?.extract()?
    } else {
        PyArray3::zeros(py, shape, false)
    };
    let mut borrowed = set.readwrite();
    let out = borrowed.as_array_mut();
    let result = run(py, n_jobs, progress, |runtime| work(out, runtime))?;
    Ok((set, result))
}

/// Gives the aligned shapes; for each its squared error, scale, translation and rotation by
/// columns, all in one row; and the shapes that seem mirrored.
#[pyfunction]
fn align_to_target<'py>(
    py: Python<'py>,
    sources: PyReadonlyArray3<f64>,
    target: PyReadonlyArray2<f64>,
    weights: Weights,
    scale: bool,
    reflection: bool,
    n_jobs: Jobs,
) -> PyResult<(Set<'py>, Vector<'py>, Vec<usize>)> {
    let (sources, target) = (sources.as_array(), target.as_slice()?);
    let options = procrustes::Options { weights: slice(&weights)?, scale, reflection };
    let (aligned, (rows, mirrored)) =
        into_set(py, sources.dim(), (n_jobs, None), |out, runtime| {
            in_dimension!(sources.dim().2, {
                let matches =
                    procrustes::align::<D>(sources, target.as_chunks().0, options, out, runtime)?;
                let mut rows = Vec::with_capacity(matches.len() * (2 + D + D * D));
                for procrustes::Match { pose, squared_error, .. } in &matches {
                    rows.extend([*squared_error, pose.scale]);
                    rows.extend_from_slice(pose.translation.as_slice());
                    rows.extend_from_slice(pose.rotation.as_slice());
                }
                Ok((
                    rows,
                    (0..matches.len()).filter(|&index| matches[index].seems_mirrored).collect(),
                ))
            })
        })?;
    Ok((aligned, PyArray1::from_slice(py, &rows), mirrored))
}

/// Gives the aligned shapes, the mean, the errors, the shapes that seem mirrored, the rounds,
/// whether they converged, and whether a landmark is missing.
#[pyfunction]
#[expect(clippy::type_complexity, reason = "a tuple for Python")]
fn align_to_mean<'py>(
    py: Python<'py>,
    shapes: PyReadonlyArray3<f64>,
    weights: Weights,
    projection: &str,
    unit_frame: bool,
    n_jobs: Jobs,
    progress: Option<Py<PyAny>>,
) -> PyResult<(Set<'py>, Matrix<'py>, Vector<'py>, Vec<usize>, usize, bool, bool)> {
    let (shapes, weights, convention) =
        (shapes.as_array(), slice(&weights)?, convention(projection)?);
    let frame = if unit_frame { Frame::Unit } else { Frame::First };
    in_dimension!(shapes.dim().2, {
        let (aligned, found) = into_set(py, shapes.dim(), (n_jobs, progress), |out, runtime| {
            generalized::align::<D>(shapes, weights, convention, frame, out, runtime)
        })?;
        let mean = Array2::from(found.mean).into_pyarray(py);
        let errors = found.errors.into_pyarray(py);
        Ok((
            aligned,
            mean,
            errors,
            found.mirrored,
            found.iterations,
            found.converged,
            found.has_gaps,
        ))
    })
}

/// Maps points `(..., dim)` by a similarity.
#[pyfunction]
fn place<'py>(
    py: Python<'py>,
    points: PyReadonlyArrayDyn<f64>,
    scale: f64,
    rotation: PyReadonlyArray2<f64>,
    translation: PyReadonlyArray1<f64>,
) -> PyResult<Bound<'py, PyArrayDyn<f64>>> {
    let (values, rotation, translation) =
        (points.as_slice()?, rotation.as_array(), translation.as_array());
    let placed = PyArrayDyn::zeros(py, points.shape(), false);
    let mut borrowed = placed.readwrite();
    let out = borrowed.as_slice_mut()?;
    run(py, Some(1), None, |_| {
        in_dimension!(translation.len(), {
            let rotation = SMatrix::from_fn(|row, column| rotation[[row, column]]);
            let translation = SMatrix::from_fn(|row, _| translation[row]);
            let pose = Similarity::<D> { scale, rotation, translation };
            procrustes::place(values.as_chunks().0, &pose, out.as_chunks_mut().0)
        })
    })?;
    Ok(placed)
}

#[pyfunction]
fn distance_variances<'py>(
    py: Python<'py>,
    shapes: PyReadonlyArray3<f64>,
    n_jobs: Jobs,
) -> PyResult<Matrix<'py>> {
    let shapes = shapes.as_array();
    let work = |runtime: &Runtime| {
        in_dimension!(shapes.dim().2, distances::variances::<D>(shapes, runtime))
    };
    Ok(run(py, n_jobs, None, work)?.into_pyarray(py))
}

/// Gives the mean, the modes, their variances and the total variance. `keep` is a count or a share.
#[pyfunction]
fn learn<'py>(
    py: Python<'py>,
    aligned: PyReadonlyArray3<f64>,
    keep: &Bound<PyAny>,
    n_jobs: Jobs,
) -> PyResult<(Matrix<'py>, Set<'py>, Vector<'py>, f64)> {
    let is_share = keep.is_instance_of::<pyo3::types::PyFloat>();
    let keep = if is_share { Keep::Share(keep.extract()?) } else { Keep::AtMost(keep.extract()?) };
    let aligned = aligned.as_array();
    let (_, landmarks, dim) = aligned.dim();
    let found = run(py, n_jobs, None, |runtime| {
        in_dimension!(dim, model::learn::<D>(aligned, keep, runtime))
    })?;
    let mean = found.mean.into_shape_with_order((landmarks, dim));
    let modes = found.modes.into_shape_with_order((found.variances.len(), landmarks, dim));
    Ok((
        mean.expect("contiguous").into_pyarray(py),
        modes.expect("row-major").into_pyarray(py),
        found.variances.into_pyarray(py),
        found.total_variance,
    ))
}

/// Gives the unrolled shapes, and the middle of each link's swing.
#[pyfunction]
fn unroll<'py>(
    py: Python<'py>,
    aligned: PyReadonlyArray3<f64>,
    links: Vec<Link>,
    n_jobs: Jobs,
) -> PyResult<(Set<'py>, Vec<f64>)> {
    let aligned = aligned.as_array();
    let work = |out: ArrayViewMut3<f64>, runtime: &Runtime| {
        joints::unroll_set(aligned, &links, out, runtime)
    };
    into_set(py, aligned.dim(), (n_jobs, None), work)
}

/// Gives whether a landmark is missing, and the shapes that fit `reference` far better mirrored.
#[pyfunction]
fn survey(
    py: Python<'_>,
    shapes: PyReadonlyArray3<f64>,
    reference: PyReadonlyArray2<f64>,
    n_jobs: Jobs,
) -> PyResult<(bool, Vec<usize>)> {
    let (dim, shapes, reference) = (reference.shape()[1], shapes.as_array(), reference.as_slice()?);
    run(py, n_jobs, None, |runtime| {
        in_dimension!(dim, mirror::survey::<D>(shapes, reference.as_chunks().0, runtime))
    })
}

/// Standard normal numbers, clipped at `limit`.
#[pyfunction]
fn normal(py: Python<'_>, shape: (usize, usize), limit: f64, seed: u64) -> PyResult<Matrix<'_>> {
    let work =
        |runtime: &Runtime| sampling::clipped_normals(shape.0 * shape.1, limit, seed, runtime);
    let rows = Array2::from_shape_vec(shape, run(py, Some(1), None, work)?);
    Ok(rows.expect("sized above").into_pyarray(py))
}

/// The parameters of shapes that are in the model's frame.
#[pyfunction]
fn project<'py>(
    py: Python<'py>,
    parts: PyParts,
    aligned: PyReadonlyArray3<f64>,
    n_jobs: Jobs,
) -> PyResult<Matrix<'py>> {
    let (dim, parts, aligned) = (parts.set(0).2, parts.view()?, aligned.as_array());
    let scores = run(py, n_jobs, None, |runtime| {
        in_dimension!(dim, ShapeModel::<D>::new(parts)?.transform(aligned, None, runtime))
    })?;
    Ok(scores.into_pyarray(py))
}

/// The parameters of shapes that are first aligned to `reference`.
#[pyfunction]
fn transform<'py>(
    py: Python<'py>,
    parts: PyParts,
    shapes: PyReadonlyArray3<f64>,
    reference: PyReadonlyArray2<f64>,
    weights: Weights,
    projection: &str,
    n_jobs: Jobs,
) -> PyResult<Matrix<'py>> {
    let ((_, landmarks, dim), parts, shapes) = (parts.set(0), parts.view()?, shapes.as_array());
    let (weights, _) = unit_weights(slice(&weights)?, landmarks)?;
    let (reference, convention) = (reference.as_slice()?, convention(projection)?);
    let scores = run(py, n_jobs, None, |runtime| {
        in_dimension!(dim, {
            let (model, measure) =
                (ShapeModel::<D>::new(parts)?, Measure::new(landmarks, weights.as_deref()));
            let aligner = Aligner::new(reference.as_chunks().0, &measure);
            model.transform(shapes, Some((&aligner, convention)), runtime)
        })
    })?;
    Ok(scores.into_pyarray(py))
}

#[pyfunction]
fn generate<'py>(
    py: Python<'py>,
    parts: PyParts,
    parameters: PyReadonlyArray2<f64>,
    n_jobs: Jobs,
) -> PyResult<Set<'py>> {
    let parameters = parameters.as_array();
    let (set, parts) = (parts.set(parameters.nrows()), parts.view()?);
    let work = |out: ArrayViewMut3<f64>, runtime: &Runtime| {
        in_dimension!(set.2, ShapeModel::<D>::new(parts)?.generate(parameters, out, runtime))
    };
    Ok(into_set(py, set, (n_jobs, None), work)?.0)
}

#[pyfunction]
fn reconstruct<'py>(
    py: Python<'py>,
    parts: PyParts,
    shapes: PyReadonlyArray3<f64>,
    limit: f64,
    n_jobs: Jobs,
) -> PyResult<Set<'py>> {
    let (dim, parts, shapes) = (parts.set(0).2, parts.view()?, shapes.as_array());
    let work = |out: ArrayViewMut3<f64>, runtime: &Runtime| {
        in_dimension!(dim, ShapeModel::<D>::new(parts)?.reconstruct(shapes, limit, out, runtime))
    };
    Ok(into_set(py, shapes.dim(), (n_jobs, None), work)?.0)
}

/// Gives the filled shapes and, with `uncertainty`, the entries of each filled point's covariance.
#[pyfunction]
fn complete<'py>(
    py: Python<'py>,
    parts: PyParts,
    shapes: PyReadonlyArray3<f64>,
    noise: f64,
    uncertainty: bool,
    n_jobs: Jobs,
) -> PyResult<(Set<'py>, Vector<'py>)> {
    let (dim, parts, shapes) = (parts.set(0).2, parts.view()?, shapes.as_array());
    let (filled, entries) = into_set(py, shapes.dim(), (n_jobs, None), |out, runtime| {
        in_dimension!(dim, {
            let model = ShapeModel::<D>::new(parts)?;
            let covariances = model.complete(shapes, noise, uncertainty, out, runtime)?;
            Ok(covariances.iter().flatten().copied().collect::<Vec<_>>())
        })
    })?;
    Ok((filled, entries.into_pyarray(py)))
}

/// The outline of a mask's largest region; it is empty if the mask is blank.
#[pyfunction]
fn trace<'py>(py: Python<'py>, mask: PyReadonlyArray2<u8>) -> PyResult<Matrix<'py>> {
    let pixels = mask.as_array();
    let border = run(py, Some(1), None, |runtime| {
        let mask = Mask::new(pixels, runtime)?;
        if mask.is_blank() { Ok(Vec::new()) } else { mask.largest_outline(runtime) }
    })?;
    Ok(to_array(&border).into_pyarray(py))
}

#[pyfunction]
fn place_landmarks<'py>(
    py: Python<'py>,
    contours: Vec<PyReadonlyArray2<f64>>,
    count: usize,
    n_jobs: Jobs,
    progress: Option<Py<PyAny>>,
) -> PyResult<Set<'py>> {
    let contours: Vec<_> = contours.iter().map(|contour| contour.as_array()).collect();
    let landmarks = run(py, n_jobs, progress, |runtime| {
        let outlines = runtime.map(contours.iter().enumerate(), 5e3, |(index, contour)| {
            Outline::new(to_points(contour.view()))
                .map_err(|error| error.within(&format!("outlines[{index}]")))
        })?;
        sliding::place_landmarks(&outlines, count, runtime)
    })?;
    Ok(landmarks.into_pyarray(py))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(align_to_target, module)?)?;
    module.add_function(wrap_pyfunction!(align_to_mean, module)?)?;
    module.add_function(wrap_pyfunction!(place, module)?)?;
    module.add_function(wrap_pyfunction!(distance_variances, module)?)?;
    module.add_function(wrap_pyfunction!(trace, module)?)?;
    module.add_function(wrap_pyfunction!(place_landmarks, module)?)?;
    module.add_function(wrap_pyfunction!(learn, module)?)?;
    module.add_function(wrap_pyfunction!(unroll, module)?)?;
    module.add_function(wrap_pyfunction!(survey, module)?)?;
    module.add_function(wrap_pyfunction!(normal, module)?)?;
    module.add_function(wrap_pyfunction!(project, module)?)?;
    module.add_function(wrap_pyfunction!(transform, module)?)?;
    module.add_function(wrap_pyfunction!(generate, module)?)?;
    module.add_function(wrap_pyfunction!(reconstruct, module)?)?;
    module.add_function(wrap_pyfunction!(complete, module)?)
}
