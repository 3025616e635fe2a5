//! The least variances, which keep the likelihood bounded.
//!
//! They are limits and not additions, so a healthy component has exactly its own covariance.

use super::{Covariance, Sample, Survey, triangle};
use crate::{Result, ensure};

/// The least variance of a column given the others, as a share of its squared spread.
const RELATIVE: f64 = 1e-8;
/// The variance of a constant column, which has no scale of its own.
const CONSTANT: f64 = 1e-6;
/// What is left of a variance below this share is rounding error.
const ROUNDING: f64 = 1e-14;

#[derive(Clone)]
pub struct Floor {
    /// The least variance of each column.
    pub marginal: Vec<f64>,
    /// The least variance of each column given the columns before it.
    pub conditional: Vec<f64>,
    /// An addition to every variance.
    pub added: f64,
}

impl Floor {
    /// A floor that follows each column's unit and ignores its origin.
    pub(super) fn relative(
        covariance: Covariance,
        survey: &Survey,
        sample: &Sample,
    ) -> Result<Self> {
        let (mut marginal, mut conditional) = (Vec::new(), Vec::new());
        for (index, (column, values)) in survey.columns.iter().zip(sample.columns()).enumerate() {
            let (step, spread) = spacing(values).unwrap_or((0.0, f64::INFINITY));
            let least = RELATIVE * column.variance.min(spread * spread);
            ensure!(
                least > 1e-290 || (step == 0.0 && column.variance == 0.0),
                "X varies by under 1e-140 in column {index}, too little to square; rescale it"
            );
            // Rounding to steps has a variance of step² / 12, and nothing narrower can be seen.
            // The second limit spares columns of few levels, such as a rare flag.
            marginal.push((step * step / 12.0).min(0.01 * column.variance));
            conditional.push(least);
        }
        if covariance == Covariance::Spherical {
            let finest = marginal.iter().copied().fold(f64::INFINITY, f64::min);
            marginal.fill(finest);
            level(&mut conditional);
        }
        conditional.iter_mut().filter(|least| **least == 0.0).for_each(|least| *least = CONSTANT);
        Ok(Self { marginal, conditional, added: 0.0 })
    }

    /// Adds `added` to every variance, and keeps only enough of this floor to go on where that
    /// is too little.
    pub(super) fn absolute(&self, added: f64) -> Self {
        let least =
            |relative: &f64| if added > 0.0 { added.min(1e-6 * relative) } else { 1e-6 * relative };
        let conditional = self.conditional.iter().map(least).collect();
        Self { marginal: vec![0.0; self.marginal.len()], conditional, added }
    }

    /// No column's deviation is raised to more than this.
    pub(super) fn reach(&self, column: usize) -> f64 {
        self.marginal[column].max(self.conditional[column]).max(self.added).sqrt()
    }

    /// The whitener of a covariance, given whole or as its diagonal, once it is raised to the
    /// floor. `raised` hears of each column that needed it.
    pub(super) fn whiten(
        &self,
        mut covariance: Vec<f64>,
        mut raised: impl FnMut(usize),
    ) -> Vec<f64> {
        let dim = self.marginal.len();
        let mut limit = |column: usize, variance: f64, pivot: f64| {
            let least = self.conditional[column].max(ROUNDING * variance);
            let least = least.max(pivot + self.marginal[column] - variance);
            if pivot < least {
                raised(column);
            }
            pivot.max(least)
        };
        if covariance.len() == dim {
            for (column, entry) in covariance.iter_mut().enumerate() {
                let variance = *entry + self.added;
                *entry = limit(column, variance, variance).sqrt().recip();
            }
            return covariance;
        }
        covariance.iter_mut().step_by(dim + 1).for_each(|variance| *variance += self.added);
        let mut pivot = |column, pivot| limit(column, covariance[column * (dim + 1)], pivot);
        triangle::inverse(&triangle::cholesky(&covariance, dim, &mut pivot), dim)
    }
}

/// Sets all values to their mean.
pub fn level(values: &mut [f64]) {
    values.fill(values.iter().sum::<f64>() / values.len() as f64);
}

/// The least gap between distinct values, and the range that they would cover at their median
/// gap. Unlike the variance, that range ignores outliers and the void between clusters.
fn spacing(values: &[f64]) -> Option<(f64, f64)> {
    let mut values: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    values.sort_unstable_by(f64::total_cmp);
    let gaps = values.windows(2).map(|pair| pair[1] - pair[0]);
    let mut gaps: Vec<_> = gaps.filter(|gap| *gap > 0.0).collect();
    let (step, count) = (gaps.iter().copied().reduce(f64::min)?, gaps.len());
    let median = *gaps.select_nth_unstable_by(count / 2, f64::total_cmp).1;
    Some((step, median * count as f64))
}
