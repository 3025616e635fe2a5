//! A trained model as a tree of named arrays, which is how it is saved.

use std::collections::BTreeMap;

use ndarray::{Array, Array2, ArrayD, Dimension, arr0};

use crate::asm::{Point, to_array, to_points};
use crate::{Result, ensure, invalid};

#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    Fields(BTreeMap<String, Record>),
    List(Vec<Record>),
    F64(ArrayD<f64>),
    F32(ArrayD<f32>),
    I16(ArrayD<i16>),
}

impl Record {
    pub(super) fn field<T: Recorded>(&self, name: &str) -> Result<T> {
        let field = if let Self::Fields(fields) = self { fields.get(name) } else { None };
        let field = field.ok_or_else(|| invalid!("{name} is missing"))?;
        T::from_record(field).map_err(|error| invalid!("{name}: {error}"))
    }
}

/// Reading checks kinds and finiteness. Whether the sizes agree is for each part's own `check`.
pub trait Recorded: Sized {
    fn to_record(&self) -> Record;
    fn from_record(record: &Record) -> Result<Self>;
}

/// Records a struct by the names of its fields, which are thus part of the file format.
macro_rules! recorded {
    ($type:ty { $($field:ident),+ }) => {
        impl $crate::asm::learned::Recorded for $type {
            fn to_record(&self) -> $crate::asm::learned::Record {
                let fields = [$((stringify!($field).into(), self.$field.to_record())),+];
                $crate::asm::learned::Record::Fields(fields.into())
            }

            fn from_record(record: &$crate::asm::learned::Record) -> $crate::Result<Self> {
                Ok(Self { $($field: record.field(stringify!($field))?),+ })
            }
        }
    };
}
pub(super) use recorded;

macro_rules! recorded_arrays {
    ($($variant:ident: $element:ty),+) => {$(
        impl<D: Dimension> Recorded for Array<$element, D> {
            fn to_record(&self) -> Record {
                Record::$variant(self.clone().into_dyn())
            }

            fn from_record(record: &Record) -> Result<Self> {
                let Record::$variant(array) = record else {
                    return Err(invalid!("not an array of {}", stringify!($element)));
                };
                ensure!(array.iter().all(|&value| f64::from(value).is_finite()), "not finite");
                let array = array.as_standard_layout().into_owned();
                array.into_dimensionality().map_err(|_| invalid!("the wrong number of axes"))
            }
        }
    )+};
}
recorded_arrays!(F64: f64, F32: f32, I16: i16);

impl Recorded for f64 {
    fn to_record(&self) -> Record {
        arr0(*self).to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        ndarray::Array0::from_record(record).map(ndarray::Array0::into_scalar)
    }
}

impl Recorded for usize {
    fn to_record(&self) -> Record {
        (*self as f64).to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        f64::from_record(record).map(|count| count as usize)
    }
}

impl<const N: usize> Recorded for [f64; N] {
    fn to_record(&self) -> Record {
        ndarray::arr1(self).to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        let list = ndarray::Array1::<f64>::from_record(record)?.to_vec();
        list.try_into().map_err(|_| invalid!("not {N} numbers"))
    }
}

impl Recorded for Vec<Point> {
    fn to_record(&self) -> Record {
        to_array(self).to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        let array = Array2::<f64>::from_record(record)?;
        ensure!(array.ncols() == 2, "not points");
        Ok(to_points(array.view()))
    }
}

impl Recorded for Vec<[usize; 2]> {
    fn to_record(&self) -> Record {
        Array2::from(self.clone()).mapv(|index| index as i16).to_record()
    }

    fn from_record(record: &Record) -> Result<Self> {
        let array = Array2::<i16>::from_record(record)?;
        ensure!(array.ncols() == 2, "not pairs");
        Ok(array.rows().into_iter().map(|pair| [pair[0] as usize, pair[1] as usize]).collect())
    }
}

impl<T: Recorded> Recorded for Vec<T> {
    fn to_record(&self) -> Record {
        Record::List(self.iter().map(T::to_record).collect())
    }

    fn from_record(record: &Record) -> Result<Self> {
        let Record::List(items) = record else { return Err(invalid!("not a list")) };
        items.iter().map(T::from_record).collect()
    }
}
