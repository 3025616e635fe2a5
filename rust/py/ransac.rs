//! Bindings for RANSAC.

use std::ops::Range;
use std::sync::Arc;

use numpy::prelude::*;
use numpy::{Element, PyArray1, PyArrayDyn, PyReadonlyArray1, PyReadonlyArray2};
use pyo3::prelude::*;

use super::{Interpreter, guard, run};
use crate::ransac::models::{
    AbsolutePose, Camera, Cylinder, Ellipse, Essential, Fundamental, Homography, Line, Linear,
    Motion, Plane, RadiusRange, Sphere, Transform,
};
use crate::ransac::{
    self, Callbacks, Data, Kernels, Options, Outcome, Receiver, Validator, Verdicts,
};
use crate::{Result, Runtime, invalid};

type Vector<'py> = Bound<'py, PyArray1<f64>>;

/// The name of a built-in model, and its settings as flat numbers.
#[derive(FromPyObject)]
struct Model(String, Vec<f64>);

impl Model {
    /// The model for data whose first array has `width` columns.
    fn build(&self, width: usize) -> Result<Box<dyn Kernels>> {
        let range = || match self.1[..] {
            [low, high] => RadiusRange::new(low, high),
            _ => Ok(RadiusRange::default()),
        };
        let camera = |index: usize, name| {
            let (rows, _) = self.1.as_chunks();
            Camera::new(std::array::from_fn(|i| rows[3 * index + i]), name)
        };
        let transform = |motion| -> Box<dyn Kernels> {
            if width == 3 {
                Box::new(Transform::<3>(motion))
            } else {
                Box::new(Transform::<2>(motion))
            }
        };
        Ok(match (self.0.as_str(), &self.1[..]) {
            ("Linear", _) => Box::new(Linear::new(width)?),
            ("Line", _) if width == 3 => Box::new(Line::<3>),
            ("Line", _) => Box::new(Line::<2>),
            ("Plane", &[x, y, z, max_angle]) => Box::new(Plane::facing([x, y, z], max_angle)?),
            ("Plane", _) => Box::new(Plane::default()),
            ("Circle", _) => Box::new(Sphere::<2>(range()?)),
            ("Sphere", _) => Box::new(Sphere::<3>(range()?)),
            ("Ellipse", _) => Box::new(Ellipse),
            ("Cylinder", _) => Box::new(Cylinder(range()?)),
            ("Translation", _) => transform(Motion::Translation),
            ("Rigid", _) => transform(Motion::Rigid),
            ("Similarity", _) => transform(Motion::Similarity),
            ("Affine", _) => transform(Motion::Affine),
            ("Homography", _) => Box::new(Homography),
            ("Fundamental", _) => Box::new(Fundamental::default()),
            ("Essential", _) => Box::new(Essential(camera(0, "K1")?, camera(1, "K2")?)),
            ("AbsolutePose", _) => Box::new(AbsolutePose(camera(0, "K")?)),
            (name, _) => return Err(invalid!("{name} is not a built-in model")),
        })
    }
}

#[derive(FromPyObject)]
struct Arrays<'py>(PyReadonlyArray2<'py, f64>, Option<PyReadonlyArray2<'py, f64>>);

impl Arrays<'_> {
    fn with(&self, model: &Model) -> Result<(Data<'_>, Box<dyn Kernels>)> {
        let data = Data::new(self.0.as_array(), self.1.as_ref().map(|second| second.as_array()))?;
        Ok((data, model.build(data.widths()[0])?))
    }
}

/// Threshold, confidence, max_trials, inlier_ratio, min_inliers, seed.
#[derive(FromPyObject)]
struct Settings(f64, f64, usize, Option<f64>, Option<usize>, u64);

type Quality<'py> = Option<PyReadonlyArray1<'py, f64>>;

impl Settings {
    fn options<'a>(&self, quality: &'a Quality) -> PyResult<Options<'a>> {
        let Self(threshold, confidence, max_trials, inlier_ratio, min_inliers, seed) = *self;
        let quality = quality.as_ref().map(|quality| quality.as_slice()).transpose()?;
        Ok(Options { threshold, confidence, max_trials, inlier_ratio, min_inliers, quality, seed })
    }
}

/// The best attempt as (parameters, inliers, count), then the outcome's other fields in order.
type Report<'py, M> = (
    Option<(M, Bound<'py, PyArray1<bool>>, usize)>,
    usize,
    usize,
    usize,
    usize,
    f64,
    Option<&'static str>,
);

fn report<'py, M, P>(
    py: Python<'py>,
    outcome: Outcome<M>,
    convert: impl FnOnce(M) -> P,
) -> Report<'py, P> {
    let best =
        outcome.best.map(|best| (convert(best.model), best.inliers.into_pyarray(py), best.count));
    (
        best,
        outcome.sample_size,
        outcome.required,
        outcome.trials,
        outcome.degenerate,
        outcome.confidence,
        outcome.caveat,
    )
}

#[pyfunction]
fn search<'py>(
    model: Model,
    arrays: Arrays<'py>,
    settings: Settings,
    quality: Quality<'py>,
    is_valid: Option<Py<PyAny>>,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Report<'py, Vector<'py>>> {
    let (py, (data, kernels), options) =
        (arrays.0.py(), arrays.with(&model)?, settings.options(&quality)?);
    let validator = is_valid.map(|is_valid| {
        move |model: &[f64]| {
            Ok(Python::attach(|py| {
                is_valid.call1(py, (PyArray1::from_slice(py, model),))?.is_truthy(py)
            })?)
        }
    });
    let validator = validator.as_ref().map(|validator| validator as Validator);
    let outcome = run(py, n_jobs, progress, |runtime| {
        ransac::ransac(data, &*kernels, options, validator, runtime)
    })?;
    Ok(report(py, outcome, |model| model.into_pyarray(py)))
}

#[pyfunction]
fn search_many<'py>(
    py: Python<'py>,
    model: Model,
    problems: Vec<(Arrays<'py>, Quality<'py>)>,
    settings: Settings,
    n_jobs: Option<isize>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Vec<Report<'py, Vector<'py>>>> {
    let jobs = problems.iter().enumerate().map(|(index, (arrays, quality))| {
        let (data, kernels) =
            arrays.with(&model).map_err(|error| error.within(&format!("problems[{index}]")))?;
        Ok((data, kernels, settings.options(quality)?))
    });
    let jobs = jobs.collect::<PyResult<Vec<_>>>()?;
    let outcomes = run(py, n_jobs, progress, |runtime| ransac::ransac_batch(&jobs, runtime))?;
    Ok(outcomes
        .into_iter()
        .map(|outcome| report(py, outcome, |model| model.into_pyarray(py)))
        .collect())
}

#[pyfunction]
fn residuals<'py>(
    model: Model,
    arrays: Arrays<'py>,
    parameters: Vec<f64>,
) -> PyResult<Vector<'py>> {
    let (py, (data, kernels)) = (arrays.0.py(), arrays.with(&model)?);
    Ok(run(py, None, None, |runtime| ransac::residuals(data, &*kernels, &parameters, runtime))?
        .into_pyarray(py))
}

#[pyfunction]
fn least_squares<'py>(model: Model, arrays: Arrays<'py>) -> PyResult<Option<Vector<'py>>> {
    let (py, (data, kernels)) = (arrays.0.py(), arrays.with(&model)?);
    Ok(run(py, None, None, |runtime| ransac::least_squares(data, &*kernels, runtime))?
        .map(|fit| fit.into_pyarray(py)))
}

/// Checks the model's settings too.
#[pyfunction]
fn sample_size(model: Model, width: usize) -> PyResult<usize> {
    guard(|| Ok(model.build(width)?.layout().sample_size))
}

#[pyfunction]
fn trials(
    inlier_ratio: f64,
    sample_size: usize,
    confidence: f64,
    n_points: Option<usize>,
) -> PyResult<f64> {
    Ok(ransac::ransac_trials(inlier_ratio, sample_size, confidence, n_points)?)
}

/// A custom model and its data: `iurs._ransac._session.Session`.
#[derive(FromPyObject)]
struct Session {
    data: Py<PyAny>,
    rows: usize,
    sample_size: usize,
    vectorized: bool,
    has_residuals: bool,
    has_refit: bool,
    fit: Py<PyAny>,
    judge: Py<PyAny>,
    samples: Py<PyAny>,
    stack: Py<PyAny>,
    some: Py<PyAny>,
    shuffle: Py<PyAny>,
    part: Py<PyAny>,
    verdicts: Py<PyAny>,
    refit: Py<PyAny>,
    is_valid: Py<PyAny>,
}

/// What one call of `fit` returned, and a place in it.
type Member = (Arc<Py<PyAny>>, usize);

fn indices<'py>(py: Python<'py>, rows: &[u32]) -> Bound<'py, PyArray1<isize>> {
    PyArray1::from_iter(py, rows.iter().map(|&row| row as isize))
}

fn member(parameters: Bound<'_, PyAny>) -> Option<Member> {
    (!parameters.is_none()).then(|| (Arc::new(parameters.unbind()), 0))
}

impl Session {
    /// The callback's answer as a contiguous array of this shape. Python converts any other kind,
    /// or says what is wrong with it.
    fn array<'py, T: Element>(
        &self,
        answer: Bound<'py, PyAny>,
        shape: &[usize],
    ) -> PyResult<Bound<'py, PyArrayDyn<T>>> {
        match answer.cast_exact::<PyArrayDyn<T>>() {
            Ok(array)
                if array.shape() == shape && array.is_c_contiguous() && array.is_aligned() =>
            {
                Ok(array.clone())
            }
            _ => Ok(self.verdicts.bind(answer.py()).call1((answer, shape))?.cast_into()?),
        }
    }
}

impl Callbacks for Session {
    type Model = Member;

    fn traits(&self) -> ransac::Traits {
        let Self { rows, sample_size, vectorized, has_residuals, has_refit, .. } = *self;
        ransac::Traits { rows, sample_size, vectorized, has_residuals, has_refit }
    }

    fn fit(&self, samples: &[u32], receive: &mut Receiver<Member>) -> Result<()> {
        Python::attach(|py| {
            if self.vectorized {
                let (stack, exists): (Py<PyAny>, Vec<bool>) =
                    self.stack.call1(py, (indices(py, samples),))?.extract(py)?;
                let stack = Arc::new(stack);
                let members = exists
                    .into_iter()
                    .enumerate()
                    .map(|(place, exists)| exists.then(|| (stack.clone(), place)));
                return receive(members.collect()).map(drop);
            }
            for sample in self.samples.bind(py).call1((indices(py, samples),))?.try_iter()? {
                if !receive(vec![member(self.fit.bind(py).call1((sample?,))?)])? {
                    break;
                }
            }
            Ok(())
        })
    }

    fn refit(&self, rows: &[u32]) -> Result<Option<Member>> {
        Python::attach(|py| Ok(member(self.refit.bind(py).call1((indices(py, rows),))?)))
    }

    fn shuffle(&self, order: &[u32]) -> Result<()> {
        Ok(Python::attach(|py| self.shuffle.call1(py, (indices(py, order),)).map(drop))?)
    }

    fn judge(
        &self,
        models: &[Member],
        part: Option<Range<usize>>,
        visit: &mut dyn FnMut(Verdicts),
    ) -> Result<()> {
        Ok(Python::attach(|py| -> PyResult<()> {
            let (data, rows) = match part {
                Some(part) => (self.part.call1(py, (part.start, part.end))?, part.len()),
                None => (self.data.clone_ref(py), self.rows),
            };
            let (mut group, shape) = (models[0].0.clone_ref(py), [models.len(), rows]);
            if self.vectorized {
                group = self
                    .some
                    .call1(py, (group, models.iter().map(|model| model.1).collect::<Vec<_>>()))?;
            }
            let (answer, shape) = (
                self.judge.bind(py).call1((data, group))?,
                &shape[usize::from(!self.vectorized)..],
            );
            if self.has_residuals {
                let residuals = self.array(answer, shape)?.try_readonly()?;
                residuals.as_slice()?.chunks_exact(rows).map(Verdicts::Residuals).for_each(visit);
            } else {
                let flags = self.array(answer, shape)?.try_readonly()?;
                flags.as_slice()?.chunks_exact(rows).map(Verdicts::Inliers).for_each(visit);
            }
            Ok(())
        })?)
    }

    fn is_valid(&self, model: &Member) -> Result<bool> {
        Ok(Python::attach(|py| self.is_valid.call1(py, (&*model.0, model.1))?.is_truthy(py))?)
    }
}

/// Keeps the GIL: with other threads running, taking it back for each callback could wait 5 ms.
#[pyfunction]
fn search_custom<'py>(
    py: Python<'py>,
    session: Session,
    settings: Settings,
    quality: Quality<'py>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Report<'py, (Py<PyAny>, usize)>> {
    let (options, monitor) = (settings.options(&quality)?, Interpreter(progress));
    let outcome = guard(|| {
        ransac::ransac_callbacks(&session, options, &Runtime::new(Some(1), Some(&monitor))?)
    })?;
    Ok(report(py, outcome, |(group, place)| (group.clone_ref(py), place)))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(search, module)?)?;
    module.add_function(wrap_pyfunction!(search_many, module)?)?;
    module.add_function(wrap_pyfunction!(search_custom, module)?)?;
    module.add_function(wrap_pyfunction!(residuals, module)?)?;
    module.add_function(wrap_pyfunction!(least_squares, module)?)?;
    module.add_function(wrap_pyfunction!(sample_size, module)?)?;
    module.add_function(wrap_pyfunction!(trials, module)?)
}
