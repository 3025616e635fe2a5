//! The size of the data, and the mean and variance of each column.

use ndarray::{Array2, ArrayView2};

use super::rows::{Rows, Tile};
use super::strip::Strip;
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The values of a column that are not missing.
#[derive(Clone, Copy, Default)]
pub struct Column {
    weight: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Column {
    fn merge(&mut self, other: Self) {
        if other.weight > 0.0 {
            self.weight += other.weight;
            let (share, gap) = (other.weight / self.weight, other.mean - self.mean);
            self.mean += share * gap;
            self.variance =
                (1.0 - share) * (self.variance + share * gap * gap) + share * other.variance;
        }
    }

    #[inline(always)]
    fn of<S: Simd>(simd: S, values: &Strip, tile: &Tile) -> Self {
        // Measuring from a value of the column makes a constant column's variance exactly 0.
        let counts = |row: &usize| tile.weights[*row] > 0.0 && !values[*row].is_nan();
        let Some(first) = (0..tile.rows).find(counts) else { return Self::default() };
        let zero = S::f64s::splat(simd, 0.0);
        let [mut weight, mut sum, mut squares] = [zero; 3];
        for row in (0..tile.padded).step_by(S::f64s::LEN) {
            let gap = values.load(simd, row) - values[first];
            let share = gap.is_nan().select(zero, tile.weights.load(simd, row));
            let gap = gap.is_nan().select(zero, gap);
            weight += share;
            sum += share * gap;
            squares += share * gap * gap;
        }
        let weight = weight.reduce_sum();
        let shift = sum.reduce_sum() / weight;
        let variance = (squares.reduce_sum() / weight - shift * shift).max(0.0);
        Self { weight, mean: values[first] + shift, variance }
    }
}

#[derive(Clone)]
pub struct Survey {
    /// The rows of positive weight.
    pub rows: f64,
    pub weight: f64,
    pub(super) columns: Vec<Column>,
}

impl Survey {
    pub fn empty(dim: usize) -> Self {
        Self { rows: 0.0, weight: 0.0, columns: vec![Column::default(); dim] }
    }

    pub(super) fn of(rows: &Rows, runtime: &Runtime) -> Result<Self> {
        let dim = rows.dim();
        let survey_block = |block| {
            let mut survey = Self::empty(dim);
            rows.tiles(block, |tile, _| {
                dispatch!(simd => survey.add(simd, tile));
                Ok(())
            })?;
            Ok(survey)
        };
        let mut total = Self::empty(dim);
        rows.reduce(runtime, 0.5 * dim as f64, 24 * dim, survey_block, |part| total.merge(&part))?;
        Ok(total)
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, tile: &Tile) {
        self.weight += tile.weights.sum(simd, tile.padded);
        self.rows +=
            tile.weights[..tile.rows].iter().filter(|weight| **weight > 0.0).count() as f64;
        for (column, values) in self.columns.iter_mut().zip(tile.columns.iter()) {
            column.merge(Column::of(simd, values, tile));
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.rows += other.rows;
        self.weight += other.weight;
        self.columns.iter_mut().zip(&other.columns).for_each(|(own, other)| own.merge(*other));
    }

    /// The number of observations. Weights count repeats, unless they average under 1.
    pub fn observations(&self) -> f64 {
        self.weight.max(self.rows)
    }

    pub(super) fn means(&self) -> Vec<f64> {
        self.columns.iter().map(|column| column.mean).collect()
    }

    /// The deviation of each column, or 1 where it is constant.
    pub(super) fn scales(&self) -> Vec<f64> {
        let scale = |variance: f64| if variance > 0.0 { variance.sqrt() } else { 1.0 };
        self.columns.iter().map(|column| scale(column.variance)).collect()
    }

    /// How much more often than the average a sample draws a row from around `mean`.
    pub(super) fn importance(&self, mean: &[f64]) -> f64 {
        let gaps = mean.iter().zip(&self.columns).zip(self.scales());
        let distance: f64 =
            gaps.map(|((at, column), scale)| ((at - column.mean) / scale).powi(2)).sum();
        (0.5 + 0.5 * distance / mean.len() as f64).max(1.0)
    }

    /// Fails unless a mixture can be fitted to such data.
    pub(super) fn check(&self) -> Result<()> {
        ensure!(
            self.rows > 0.0,
            "X has no rows, or sample_weight is zero for all; give some weight"
        );
        ensure!(
            (1e-100..=1e100).contains(&self.weight),
            "sample_weight adds up to {:e}; rescale it to a sum from 1e-100 to 1e100",
            self.weight
        );
        ensure!(self.observations() >= 2.0, "X has 1 sample; a fit needs at least 2 rows");
        for (index, column) in self.columns.iter().enumerate() {
            ensure!(
                column.weight > 0.0,
                "X has only NaN in column {index}; drop that column, or give more rows"
            );
            ensure!(
                column.variance * self.weight < 1e300,
                "X spreads too widely in column {index} for its squares to be summed; rescale it"
            );
        }
        Ok(())
    }

    /// Three numbers for the whole, then three for each column.
    pub fn to_array(&self) -> Array2<f64> {
        let columns = self.columns.iter().map(|it| [it.weight, it.mean, it.variance]);
        [[self.rows, self.weight, 0.0]].into_iter().chain(columns).collect::<Vec<_>>().into()
    }

    pub fn from_array(array: ArrayView2<f64>) -> Self {
        let rows = array.rows().into_iter().skip(1);
        let columns = rows.map(|it| Column { weight: it[0], mean: it[1], variance: it[2] });
        Self { rows: array[(0, 0)], weight: array[(0, 1)], columns: columns.collect() }
    }
}
