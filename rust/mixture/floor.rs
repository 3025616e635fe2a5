//! The least variances, which keep the likelihood bounded.
//!
//! They are limits and not additions, so a healthy component has exactly its own covariance.

use ndarray::Array2;

use super::{Covariance, Sample, Survey, triangle};
use crate::{Result, ensure, linalg};

/// The least variance in any direction, as a share of the columns' squared spreads.
const RELATIVE: f64 = 1e-8;
/// The variance of a constant column, which has no scale of its own.
const CONSTANT: f64 = 1e-6;
/// Rounding error swamps what is under this share of a component's own variance.
const ROUNDING: f64 = 1e-11;

#[derive(Clone)]
pub struct Floor {
    /// The least variance of each column.
    pub marginal: Vec<f64>,
    /// The diagonal matrix that a covariance is at least, in every direction.
    pub directional: Vec<f64>,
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
        let (mut marginal, mut directional) = (Vec::new(), Vec::new());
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
            directional.push(least);
        }
        if covariance == Covariance::Spherical {
            let finest = marginal.iter().copied().fold(f64::INFINITY, f64::min);
            marginal.fill(finest);
            level(&mut directional);
        }
        directional.iter_mut().filter(|least| **least == 0.0).for_each(|least| *least = CONSTANT);
        Ok(Self { marginal, directional, added: 0.0 })
    }

    /// Adds `added` to every variance, and keeps only enough of this floor to go on where that
    /// is too little.
    pub(super) fn absolute(&self, added: f64) -> Self {
        let most = if added > 0.0 { 0.5 * added } else { f64::INFINITY };
        let least = self.directional.iter().map(|relative| most.min(1e-3 * relative));
        Self { marginal: vec![0.0; self.marginal.len()], directional: least.collect(), added }
    }

    /// The whitener of a covariance, given whole or as its diagonal, once it is raised to the floor.
    pub(super) fn whiten(&self, covariance: Vec<f64>) -> Result<Vec<f64>> {
        self.whiten_at(covariance, self.added, 1.0)
    }

    /// The columns in which only the floor holds a covariance: those that would follow it down.
    pub(super) fn holds(&self, covariance: Vec<f64>) -> Result<Vec<bool>> {
        let step = self.diagonal_step(&covariance);
        let here = self.whiten_at(covariance.clone(), 0.0, 1.0)?;
        let lower = self.whiten_at(covariance, 0.0, 0.25)?;
        Ok(here.iter().zip(lower).step_by(step).map(|(here, lower)| lower > 1.1 * here).collect())
    }

    /// Raises a whitener's covariance to the floor, if it was extrapolated through it.
    pub(super) fn enforce(&self, whitener: &mut [f64]) -> Result<()> {
        let dim = self.marginal.len();
        let bounds = self.marginal.iter().zip(&self.directional);
        let reach: Vec<_> = bounds.map(|(a, b)| a.max(*b).max(self.added)).collect();
        if whitener.len() == dim {
            whitener
                .iter_mut()
                .zip(reach)
                .for_each(|(it, least)| *it = it.min(least.sqrt().recip()));
        } else if !clears(whitener, &reach) {
            let covariance = triangle::outer_gram(&triangle::inverse(whitener, dim), dim);
            let directional = self.directional.iter().map(|least| least.max(self.added)).collect();
            whitener.copy_from_slice(
                &Self { directional, added: 0.0, ..self.clone() }.whiten(covariance)?,
            );
        }
        Ok(())
    }

    fn whiten_at(&self, mut covariance: Vec<f64>, added: f64, height: f64) -> Result<Vec<f64>> {
        let (dim, step) = (self.marginal.len(), self.diagonal_step(&covariance));
        let mut least = self.directional.clone();
        for (column, variance) in covariance.iter_mut().step_by(step).enumerate() {
            *variance = (*variance + added).max(height * self.marginal[column]);
            least[column] = height * least[column].max(ROUNDING * *variance);
        }
        if step == 1 {
            covariance
                .iter_mut()
                .zip(least)
                .for_each(|(it, least)| *it = it.max(least).sqrt().recip());
            return Ok(covariance);
        }
        let whitener = triangle::cholesky(&covariance, dim).map(|it| triangle::inverse(&it, dim));
        whitener.filter(|it| clears(it, &least)).map_or_else(|| clip(&covariance, &least), Ok)
    }

    fn diagonal_step(&self, covariance: &[f64]) -> usize {
        if covariance.len() == self.marginal.len() { 1 } else { self.marginal.len() + 1 }
    }
}

/// Whether a whitener's covariance surely exceeds the diagonal matrix `least` in every direction.
fn clears(whitener: &[f64], least: &[f64]) -> bool {
    let lines = whitener.chunks_exact(least.len()).enumerate();
    let terms = lines.flat_map(|(i, line)| line[..=i].iter().zip(least));
    terms.map(|(entry, least)| entry * entry * least).sum::<f64>() < 1.0
}

/// The whitener of the covariance whose eigenvalues, in units of `least`, are raised to 1. Of all
/// covariances that large it is the most likely, so EM still never loses likelihood.
fn clip(covariance: &[f64], least: &[f64]) -> Result<Vec<f64>> {
    let (dim, units) = (least.len(), least.iter().map(|it| it.sqrt()).collect::<Vec<_>>());
    let scaled =
        |(i, j): (usize, usize)| covariance[i.max(j) * dim + i.min(j)] / units[i] / units[j];
    let (values, vectors) =
        linalg::symmetric_eigen(Array2::from_shape_fn((dim, dim), scaled).view())?;
    let entry =
        |((i, j), entry): ((usize, usize), &f64)| entry / values[i].max(1.0).sqrt() / units[j];
    let mut whitener: Vec<_> = vectors.indexed_iter().map(entry).collect();
    triangle::triangulate(&mut whitener, dim);
    Ok(whitener)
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
