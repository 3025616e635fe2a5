//! What the mixture functions take from Python.

use std::ops::Range;

use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1, PyReadonlyArray2, ToPyArray};
use pyo3::prelude::*;

use crate::mixture::{
    Counts, Covariance, Criterion, Fixed, Given, Method, Mixture, Options, Rows, Sample, Source,
    Statistics, Stopping, Strip, Survey, Table, Wanted,
};
use crate::{Result, Runtime, invalid};

const COVARIANCES: [(&str, Covariance); 4] = [
    ("full", Covariance::Full),
    ("tied", Covariance::Tied),
    ("diag", Covariance::Diagonal),
    ("spherical", Covariance::Spherical),
];
const METHODS: [(&str, Option<Method>); 5] = [
    ("auto", None),
    ("kmeans", Some(Method::KMeans)),
    ("k-means++", Some(Method::Spread)),
    ("random_from_data", Some(Method::Rows)),
    ("random", Some(Method::Partition)),
];
const CRITERIA: [(&str, Criterion); 3] = [
    ("bic", Criterion::Bayesian),
    ("aic", Criterion::Akaike),
    ("icl", Criterion::IntegratedCompleted),
];

fn named<T: Copy>(choices: &[(&str, T)], name: Borrowed<'_, '_, PyAny>) -> PyResult<T> {
    let name: String = name.extract()?;
    let found = choices.iter().find(|(known, _)| *known == name);
    Ok(found.ok_or_else(|| invalid!("{name:?} is not a known choice"))?.1)
}

/// Lets functions take `$type` as an argument.
macro_rules! argument {
    ($type:ty, |$object:ident| $convert:expr) => {
        impl FromPyObject<'_, '_> for $type {
            type Error = PyErr;

            fn extract($object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
                $convert
            }
        }
    };
}

argument!(Covariance, |name| named(&COVARIANCES, name));
argument!(Criterion, |name| named(&CRITERIA, name));
argument!(Fixed, |flags| {
    let (weights, means, covariances) = flags.extract()?;
    Ok(Self { weights, means, covariances })
});
argument!(Mixture, |parts| {
    type Matrix<'py> = PyReadonlyArray2<'py, f64>;
    let (covariance, weights, means, whiteners): (_, PyReadonlyArray1<f64>, Matrix, Matrix) =
        parts.extract()?;
    Ok(Self::new(covariance, weights.as_array(), means.as_array(), whiteners.as_array())?)
});
argument!(Options, |options| {
    let item = |key: &str| options.get_item(key);
    let counts = item("counts")?;
    let given: Option<(Mixture, Fixed)> = item("given")?.extract()?;
    Ok(Self {
        counts: counts
            .extract()
            .map(Counts::Listed)
            .or_else(|_| counts.extract().map(Counts::UpTo))?,
        criterion: item("criterion")?.extract()?,
        covariance: item("covariance")?.extract()?,
        stopping: Stopping {
            tolerance: item("tolerance")?.extract()?,
            max_iterations: item("max_iterations")?.extract()?,
        },
        accelerate: item("accelerate")?.extract()?,
        added: item("added")?.extract()?,
        starts: item("starts")?.extract()?,
        method: named(&METHODS, item("method")?.as_borrowed())?,
        given: given.map(|(mixture, parts)| Given { mixture, parts }),
        fixed: item("fixed")?.extract()?,
        seed: item("seed")?.extract()?,
    })
});

pub type Matrix<'py> = Bound<'py, PyArray2<f64>>;
pub type Vector<'py> = Bound<'py, PyArray1<f64>>;
pub type Parameters<'py> = (&'static str, Vector<'py>, Matrix<'py>, Matrix<'py>);

/// A mixture as the functions take it.
pub fn parameters<'py>(py: Python<'py>, mixture: &Mixture) -> Parameters<'py> {
    let name = COVARIANCES.iter().find(|(_, known)| *known == mixture.covariance());
    let (weights, means) = (mixture.weights().to_pyarray(py), mixture.means().to_pyarray(py));
    (name.expect("all are named").0, weights, means, mixture.whiteners().to_pyarray(py))
}

/// An aligned array of a common dtype, or else the shape of an array and a function that gives
/// its rows `start:stop` as float64.
pub enum PyTable<'py> {
    Array(Box<dyn Borrow + 'py>),
    Converted(Converted),
}

pub trait Borrow {
    fn table(&self) -> Box<dyn Table + '_>;
}

macro_rules! tables {
    ($($number:ty),+) => {
        $(impl Borrow for PyReadonlyArray2<'_, $number> {
            fn table(&self) -> Box<dyn Table + '_> {
                Box::new(self.as_array())
            }
        })+

        impl<'py> FromPyObject<'_, 'py> for PyTable<'py> {
            type Error = PyErr;

            fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
                $(if let Ok(array) = object.extract::<PyReadonlyArray2<$number>>() {
                    return Ok(Self::Array(Box::new(array)));
                })+
                let (size, convert) = object.extract()?;
                Ok(Self::Converted(Converted { size, convert }))
            }
        }
    };
}
tables!(f64, f32, u8, u16, i16, i32, i64);

impl PyTable<'_> {
    fn table(&self) -> Box<dyn Table + '_> {
        match self {
            Self::Array(array) => array.table(),
            Self::Converted(converted) => Box::new(converted),
        }
    }
}

pub struct Converted {
    size: (usize, usize),
    convert: Py<PyAny>,
}

impl Table for &Converted {
    fn size(&self) -> (usize, usize) {
        self.size
    }

    fn read(&self, rows: Range<usize>, columns: &mut [Strip]) -> Result<()> {
        Python::attach(|py| {
            let part = self.convert.bind(py).call1((rows.start, rows.end))?;
            let part: PyReadonlyArray2<f64> = part.extract()?;
            part.as_array().read(0..rows.len(), columns)
        })
    }
}

/// Values and their weights.
#[derive(FromPyObject)]
pub struct PyRows<'py>(PyTable<'py>, Option<PyTable<'py>>);

impl PyRows<'_> {
    pub fn with<T>(&self, work: impl FnOnce(&Rows) -> PyResult<T>) -> PyResult<T> {
        let (values, weights) = (self.0.table(), self.1.as_ref().map(PyTable::table));
        work(&Rows::new(&*values, weights.as_deref())?)
    }
}

#[derive(FromPyObject)]
pub enum PySource<'py> {
    Rows(PyRows<'py>),
    Blocks(Py<PyAny>),
}

impl PySource<'_> {
    pub fn with<T>(self, work: impl FnOnce(&dyn Source) -> PyResult<T>) -> PyResult<T> {
        match self {
            Self::Rows(rows) => rows.with(|rows| work(rows)),
            Self::Blocks(blocks) => work(&Blocks(blocks)),
        }
    }
}

/// Rows on other machines, behind a Python object with the methods of a [`Source`].
struct Blocks(Py<PyAny>);

impl Source for Blocks {
    fn survey(&self, _: &Runtime) -> Result<Survey> {
        Python::attach(|py| {
            let parts: Vec<PyReadonlyArray2<f64>> =
                self.0.bind(py).call_method0("surveys")?.extract()?;
            let mut parts = parts.iter().map(|part| Survey::from_array(part.as_array()));
            let mut total = parts.next().expect("an array has a block");
            parts.for_each(|part| total.merge(&part));
            Ok(total)
        })
    }

    fn sample(&self, survey: &Survey, size: usize, seed: u64, _: &Runtime) -> Result<Sample> {
        Python::attach(|py| {
            let arguments = (survey.to_array().into_pyarray(py), size, seed);
            let (values, weights): (PyReadonlyArray2<f64>, PyReadonlyArray1<f64>) =
                self.0.bind(py).call_method1("sample", arguments)?.extract()?;
            Ok(Sample::new(values.as_array(), weights.as_array()))
        })
    }

    fn statistics(&self, model: &Mixture, wanted: Wanted, _: &Runtime) -> Result<Statistics> {
        Python::attach(|py| {
            let arguments = (parameters(py, model), wanted == Wanted::Moments);
            let sums = self.0.bind(py).call_method1("statistics", arguments)?;
            let sums: PyReadonlyArray1<f64> = sums.extract()?;
            Statistics::from_values(model, wanted, sums.as_array().to_vec())
        })
    }
}
