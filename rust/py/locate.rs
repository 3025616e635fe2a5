//! Bindings: the edge map and the learned searches.

use numpy::{
    IntoPyArray, PyArray1, PyArray2, PyReadonlyArray2, PyReadonlyArray3, PyReadonlyArrayDyn,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyList};

use super::fitting::{self, Bounds, PyImage};
use super::{guard, run};
use crate::asm::learned::{self, Kind, Options, Record, Recorded};
use crate::asm::{Contour, Fit, Point, to_array, to_points};
use crate::{Result, ensure, image, invalid};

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

/// Empty once it has finished.
#[pyclass(module = "iurs._core.locate")]
struct Trainer(Option<learned::Trainer>);

#[pymethods]
impl Trainer {
    #[new]
    fn new(
        search: &str,
        mix: Option<image::Mix>,
        shapes: PyReadonlyArray3<f64>,
        marked: PyReadonlyArray2<bool>,
        mean: PyReadonlyArray2<f64>,
        contours: Vec<Contour>,
    ) -> PyResult<Self> {
        let kind = if search == "profile" { Kind::Profile } else { Kind::Cascade };
        let (shapes, marked, mean) = (shapes.as_array(), marked.as_array(), mean.as_array());
        let mix = mix.unwrap_or(image::BRIGHTNESS);
        guard(|| learned::Trainer::new(kind, mix, shapes, marked, mean, &contours))
            .map(Some)
            .map(Self)
    }

    fn add(&mut self, py: Python<'_>, image: PyImage) -> PyResult<()> {
        let (trainer, image) = (self.0.as_mut().ok_or_else(finished)?, image.view());
        run(py, Some(1), None, |runtime| trainer.add(&image, runtime))
    }

    fn finish(
        &mut self,
        py: Python<'_>,
        seed: u64,
        n_jobs: Option<isize>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Locator> {
        let trainer = self.0.take().ok_or_else(finished)?;
        run(py, n_jobs, progress, |runtime| trainer.finish(seed, runtime)).map(Locator)
    }
}

fn finished() -> crate::Error {
    invalid!("the training has finished")
}

#[pyclass(frozen, module = "iurs._core.locate")]
struct Locator(learned::Locator);

type Start<'py> = Option<PyReadonlyArray2<'py, f64>>;
type ShapeModel<'py> =
    (Bound<'py, PyArray2<f64>>, Bound<'py, PyArray2<f64>>, Bound<'py, PyArray1<f64>>);

fn start_points(start: &Start) -> Result<Option<Vec<Point>>> {
    let Some(start) = start.as_ref().map(|start| start.as_array()) else { return Ok(None) };
    ensure!(start.ncols() == 2, "start has {} columns; give x and y", start.ncols());
    Ok(Some(to_points(start)))
}

#[pymethods]
impl Locator {
    #[new]
    fn new(state: &Bound<'_, PyAny>) -> PyResult<Self> {
        let record = to_record(state, 0)?;
        guard(|| learned::Locator::restore(&record)).map(Self)
    }

    fn state<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_record(py, self.0.to_record())
    }

    fn has_learned(&self) -> bool {
        self.0.has_learned()
    }

    /// The mean, the modes and their variances.
    fn shape_model<'py>(&self, py: Python<'py>) -> ShapeModel<'py> {
        let (modes, variances) = (self.0.modes.clone(), self.0.variances.clone());
        (
            to_array(&self.0.mean()).into_pyarray(py),
            modes.into_pyarray(py),
            variances.into_pyarray(py),
        )
    }

    fn locate(
        &self,
        py: Python<'_>,
        image: PyImage,
        start: Start,
        bounds: Bounds,
        history: bool,
        n_jobs: Option<isize>,
    ) -> PyResult<Fit> {
        let (image, start) = (image.view(), start_points(&start)?);
        let options = Options { bounds: fitting::bounds(bounds)?, history };
        run(py, n_jobs, None, |runtime| self.0.locate(&image, start.as_deref(), &options, runtime))
    }

    fn locate_many(
        &self,
        py: Python<'_>,
        work: Vec<(PyImage, Start)>,
        first: usize,
        bounds: Bounds,
        history: bool,
        n_jobs: Option<isize>,
    ) -> PyResult<Vec<Fit>> {
        let work = work.iter().map(|(image, start)| Ok((image.view(), start_points(start)?)));
        let work = work.collect::<Result<Vec<_>>>()?;
        let options = Options { bounds: fitting::bounds(bounds)?, history };
        run(py, n_jobs, None, |runtime| self.0.locate_many(&work, first, &options, runtime))
    }
}

fn from_record(py: Python<'_>, record: Record) -> PyResult<Bound<'_, PyAny>> {
    Ok(match record {
        Record::Fields(fields) => {
            let dict = PyDict::new(py);
            for (name, field) in fields {
                dict.set_item(name, from_record(py, field)?)?;
            }
            dict.into_any()
        }
        Record::List(items) => {
            let items = items.into_iter().map(|item| from_record(py, item));
            PyList::new(py, items.collect::<PyResult<Vec<_>>>()?)?.into_any()
        }
        Record::F64(array) => match array.first().filter(|_| array.ndim() == 0) {
            Some(number) => number.into_pyobject(py)?.into_any(),
            None => array.into_pyarray(py).into_any(),
        },
        Record::F32(array) => array.into_pyarray(py).into_any(),
        Record::I16(array) => array.into_pyarray(py).into_any(),
    })
}

fn to_record(state: &Bound<'_, PyAny>, depth: usize) -> PyResult<Record> {
    fn array<T: numpy::Element + Clone>(state: &Bound<'_, PyAny>) -> Option<ndarray::ArrayD<T>> {
        Some(state.extract::<PyReadonlyArrayDyn<T>>().ok()?.as_array().to_owned())
    }
    if depth > 16 {
        Err(PyValueError::new_err("it is nested too deeply"))
    } else if let Ok(dict) = state.cast::<PyDict>() {
        let field =
            |(name, field): (Bound<PyAny>, _)| Ok((name.extract()?, to_record(&field, depth + 1)?));
        dict.iter().map(field).collect::<PyResult<_>>().map(Record::Fields)
    } else if let Ok(list) = state.cast::<PyList>() {
        list.iter()
            .map(|item| to_record(&item, depth + 1))
            .collect::<PyResult<_>>()
            .map(Record::List)
    } else {
        let array = (array(state).map(Record::F64))
            .or_else(|| array(state).map(Record::F32))
            .or_else(|| array(state).map(Record::I16));
        array.map_or_else(|| Ok(state.extract::<f64>()?.to_record()), Ok)
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Trainer>()?;
    module.add_class::<Locator>()?;
    module.add_function(wrap_pyfunction!(edge_map, module)?)
}
