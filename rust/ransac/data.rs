//! The caller's rows, and the change of coordinates that frees a fit of their origin and units.

use std::ops::Range;

use ndarray::ArrayView2;

use super::geometry::{Layout, Units};
use crate::{Result, dispatch, ensure, invalid};

/// One array, or two with as many rows each.
#[derive(Clone, Copy)]
pub struct Data<'a> {
    pub(super) sides: [&'a [f64]; 2],
    pub(super) widths: [usize; 2],
    pub(super) rows: usize,
}

impl<'a> Data<'a> {
    pub fn new(first: ArrayView2<'a, f64>, second: Option<ArrayView2<'a, f64>>) -> Result<Self> {
        let rows = first.nrows();
        ensure!(u32::try_from(rows).is_ok(), "data has {rows} rows; the limit is {}", u32::MAX);
        let mut data = Self { sides: [&[]; 2], widths: [0; 2], rows };
        for (side, array) in [first].into_iter().chain(second).enumerate() {
            let (found, width) = array.dim();
            ensure!(
                found == rows,
                "data holds arrays of {rows} and {found} rows; give as many rows each"
            );
            let values =
                array.to_slice().ok_or_else(|| invalid!("data must be in row-major order"))?;
            (data.sides[side], data.widths[side]) = (values, width);
        }
        Ok(data)
    }

    pub fn widths(&self) -> [usize; 2] {
        self.widths
    }

    pub(super) fn columns(&self) -> usize {
        self.widths[0] + self.widths[1]
    }

    pub(super) fn value(&self, row: usize, column: usize) -> f64 {
        let side = usize::from(column >= self.widths[0]);
        self.sides[side][row * self.widths[side] + column - side * self.widths[0]]
    }

    /// Checks that the rows are finite.
    pub(super) fn check(&self, rows: Range<usize>) -> Result<()> {
        for (values, width) in self.sides.into_iter().zip(self.widths) {
            let values = &values[rows.start * width..rows.end * width];
            if dispatch!(_ => values.iter().map(|value| value.abs().to_bits()).max())
                >= Some(f64::INFINITY.to_bits())
            {
                let index = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
                let (value, row) = (values[index], rows.start + index / width);
                return Err(invalid!(
                    "data holds {value} in row {row}; drop the rows that are not finite"
                ));
            }
        }
        Ok(())
    }
}

/// The map `x -> (x - centre) * scale`, column by column.
pub struct Frame {
    pub centre: Vec<f64>,
    pub scale: Vec<f64>,
}

impl Frame {
    /// The frame in which the data lie about the origin with a spread near 1.
    ///
    /// It rests on medians, so that a far outlier costs the other rows no precision.
    pub fn normalising(data: &Data, layout: &Layout) -> Result<Self> {
        const PICKS: usize = 15;
        let (found, wanted) = (data.widths, layout.widths);
        ensure!(found == wanted, "data has {found:?} columns, but the model takes {wanted:?}");
        let (columns, split) = (data.columns(), data.widths[0]);
        let mut frame = Self { centre: vec![0.0; columns], scale: vec![1.0; columns] };
        let picks = data.rows.min(PICKS);
        let picked = || (0..picks).map(|i| (2 * i + 1) * data.rows / (2 * picks));
        let groups = match layout.units {
            Units::Shared => vec![(0, columns)],
            Units::PerSide => vec![(0, split), (split, columns)],
            Units::PerColumn => (0..columns).map(|column| (column, column + 1)).collect(),
            Units::PointsAndDirections => vec![(0, split)],
        };
        for (start, end) in groups {
            for column in start..end {
                frame.centre[column] =
                    median(picked().map(|row| data.value(row, column)).collect()).unwrap_or(0.0);
            }
            let gap = |row, column| (data.value(row, column) - frame.centre[column]).abs();
            let distance = |row| (start..end).map(|column| gap(row, column)).fold(0.0, f64::max);
            let spread = median(picked().map(distance).filter(|&d| d > 0.0).collect())
                .or_else(|| median((0..data.rows).map(distance).filter(|&d| d > 0.0).collect()))
                .unwrap_or(1.0);
            if !(1e-100..=1e100).contains(&spread) {
                data.check(0..data.rows)?;
                return Err(invalid!(
                    "data has a spread of {spread:.1e}; rescale it to between 1e-100 and 1e100"
                ));
            }
            frame.scale[start..end].fill(spread.recip());
        }
        Ok(frame)
    }

    pub fn inverse(&self) -> Self {
        Self {
            centre: self
                .centre
                .iter()
                .zip(&self.scale)
                .map(|(centre, scale)| -centre * scale)
                .collect(),
            scale: self.scale.iter().map(|scale| scale.recip()).collect(),
        }
    }

    /// The factor on residuals.
    pub fn residual_scale(&self, layout: &Layout) -> f64 {
        self.scale
            [if layout.units == Units::PointsAndDirections { 0 } else { self.scale.len() - 1 }]
    }

    /// Maps a point that lies in the columns from `start`.
    pub fn point<const D: usize>(&self, start: usize, point: [f64; D]) -> [f64; D] {
        std::array::from_fn(|i| (point[i] - self.centre[start + i]) * self.scale[start + i])
    }

    /// The homogeneous matrix of the map on the two columns from `start`.
    pub fn matrix(&self, start: usize) -> [[f64; 3]; 3] {
        let [x, y] = self.point(start, [0.0; 2]);
        [[self.scale[start], 0.0, x], [0.0, self.scale[start + 1], y], [0.0, 0.0, 1.0]]
    }
}

pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len() / 2;
    (!values.is_empty()).then(|| *values.select_nth_unstable_by(middle, f64::total_cmp).1)
}
