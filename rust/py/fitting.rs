//! Conversions that all fitters share: images, contours, bounds and the fit.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray3, PyUntypedArrayMethods};
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::Result;
use crate::asm::{Contour, Fit, Point, PoseBounds, to_array};
use crate::image::Image;

/// A borrowed `(rows, columns, channels)` array.
pub enum PyImage<'py> {
    U8(PyReadonlyArray3<'py, u8>),
    U16(PyReadonlyArray3<'py, u16>),
    I16(PyReadonlyArray3<'py, i16>),
    F32(PyReadonlyArray3<'py, f32>),
    F64(PyReadonlyArray3<'py, f64>),
}

impl<'py> FromPyObject<'_, 'py> for PyImage<'py> {
    type Error = PyErr;

    fn extract(array: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let refusal = || PyTypeError::new_err("an image must be an aligned array with three axes");
        if !array.cast::<numpy::PyUntypedArray>()?.is_aligned() {
            return Err(refusal());
        }
        (array.extract().map(Self::U8))
            .or_else(|_| array.extract().map(Self::U16))
            .or_else(|_| array.extract().map(Self::I16))
            .or_else(|_| array.extract().map(Self::F32))
            .or_else(|_| array.extract().map(Self::F64))
            .map_err(|_| refusal())
    }
}

impl PyImage<'_> {
    pub fn view(&self) -> Image<'_> {
        match self {
            Self::U8(array) => Image::U8(array.as_array()),
            Self::U16(array) => Image::U16(array.as_array()),
            Self::I16(array) => Image::I16(array.as_array()),
            Self::F32(array) => Image::F32(array.as_array()),
            Self::F64(array) => Image::F64(array.as_array()),
        }
    }
}

impl FromPyObject<'_, '_> for Contour {
    type Error = PyErr;

    fn extract(contour: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let indices = contour.getattr("indices")?.extract()?;
        Ok(Self { indices, closed: contour.getattr("closed")?.extract()? })
    }
}

/// The ranges of x, y, scale and angle.
pub type Bounds = Option<[Option<[f64; 2]>; 4]>;

pub fn bounds(ranges: Bounds) -> Result<PoseBounds> {
    let [x, y, scale, angle] = ranges.unwrap_or_default();
    let bounds = PoseBounds { x, y, scale, angle };
    bounds.check().map(|()| bounds)
}

/// The tuple that `ShapeFit._from_core` takes.
impl<'py> IntoPyObject<'py> for Fit {
    type Target = PyTuple;
    type Output = Bound<'py, PyTuple>;
    type Error = PyErr;

    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        let array = |points: &[Point]| to_array(points).into_pyarray(py);
        let history: Vec<_> = (self.history.iter())
            .map(|step| (array(&step.shape), array(&step.proposals), array(&step.reach)))
            .collect();
        let rotation = ndarray::Array2::from_shape_fn((2, 2), |index| self.pose.rotation[index]);
        let translation = PyArray1::from_slice(py, self.pose.translation.as_slice());
        (
            array(&self.shape),
            (self.pose.scale, rotation.into_pyarray(py), translation),
            self.parameters.into_pyarray(py),
            self.n_iter,
            self.converged,
            self.ok,
            self.confidence.into_pyarray(py),
            history,
        )
            .into_pyobject(py)
    }
}
