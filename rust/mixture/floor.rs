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
/// The variance of rounding is a floor up to this share of the column's, which spares rare flags.
const COARSEST: f64 = 0.01;
/// In matrices, no column counts as more than this much coarser than the finest. A column of steps
/// may be exact, such as a dose, and a finer one may follow it precisely.
const COARSER: f64 = 100.0;

#[derive(Clone)]
pub struct Floor {
    /// The diagonal matrix that a covariance is at least, in every direction.
    pub least: Vec<f64>,
    /// An addition to every variance.
    pub added: f64,
}

/// The two floors of one column, as shares of its variance.
struct Shares {
    relative: f64,
    /// Rounding to steps has a variance of `step² / 12`, and nothing narrower can be seen.
    rounding: f64,
}

impl Floor {
    /// A floor that follows each column's unit and ignores its origin. With `added`, there is only
    /// enough of it to go on where that addition is too little.
    pub(super) fn new(
        covariance: Covariance,
        added: Option<f64>,
        survey: &Survey,
        sample: &Sample,
    ) -> Result<Self> {
        let variances = || survey.columns.iter().map(|column| column.variance);
        let mut shares = Vec::new();
        for (index, (variance, values)) in variances().zip(sample.columns()).enumerate() {
            let spacing = Spacing::of(values);
            ensure!(
                variance > 1e-260 || (variance == 0.0 && spacing.is_none()),
                "X varies by under 1e-130 in column {index}, too little to square; rescale it"
            );
            shares.push(spacing.map_or(Shares { relative: RELATIVE, rounding: COARSEST }, |it| {
                it.shares(variance, survey.observations())
            }));
        }
        let finest = shares.iter().map(|it| it.rounding).fold(COARSEST, f64::min);
        let least = |(shares, variance): (&Shares, f64)| match (added, covariance) {
            (Some(_), _) => variance * 1e-3 * shares.relative,
            (None, Covariance::Diagonal) => variance * shares.relative.max(shares.rounding),
            (None, _) => variance * shares.relative.max(shares.rounding.min(COARSER * finest)),
        };
        let mut least: Vec<_> = shares.iter().zip(variances()).map(least).collect();
        if covariance == Covariance::Spherical {
            let lowest = least.iter().copied().filter(|it| *it > 0.0).reduce(f64::min);
            least.fill(lowest.unwrap_or(0.0));
        }
        let added = added.unwrap_or(0.0);
        for least in &mut least {
            *least = if *least == 0.0 { CONSTANT } else { least.max(1e-290) };
            *least = if added > 0.0 { least.min(0.5 * added) } else { *least };
        }
        Ok(Self { least, added })
    }

    /// The whitener of a covariance, given whole or as its diagonal, once it is raised to the floor.
    pub(super) fn whiten(&self, mut covariance: Vec<f64>) -> Result<Vec<f64>> {
        let step = self.diagonal_step(&covariance);
        covariance.iter_mut().step_by(step).for_each(|variance| *variance += self.added);
        raise(&covariance, &self.under(&covariance, 1.0))
    }

    /// The columns in which only the floor holds a covariance: those that would follow it down.
    pub(super) fn holds(&self, covariance: &[f64]) -> Result<Vec<bool>> {
        let (least, step) = (self.under(covariance, 1.0), self.diagonal_step(covariance));
        let here = raise(covariance, &least)?;
        if step > 1 && clears(&here, &least) {
            return Ok(vec![false; least.len()]);
        }
        let lower = raise(covariance, &self.under(covariance, 0.25))?;
        Ok(here.iter().zip(lower).step_by(step).map(|(here, lower)| lower > 1.1 * here).collect())
    }

    /// Raises a whitener's covariance to the floor, if it was extrapolated through it.
    pub(super) fn enforce(&self, whitener: &mut [f64]) -> Result<()> {
        let dim = self.least.len();
        let least: Vec<_> = self.least.iter().map(|least| least.max(self.added)).collect();
        if whitener.len() == dim {
            whitener
                .iter_mut()
                .zip(least)
                .for_each(|(it, least)| *it = it.min(least.sqrt().recip()));
        } else if !clears(whitener, &least) {
            let covariance = triangle::outer_gram(&triangle::inverse(whitener, dim), dim);
            whitener.copy_from_slice(&Self { least, added: 0.0 }.whiten(covariance)?);
        }
        Ok(())
    }

    /// The floor under one covariance, times `height`.
    fn under(&self, covariance: &[f64], height: f64) -> Vec<f64> {
        let variances = covariance.iter().step_by(self.diagonal_step(covariance));
        variances.zip(&self.least).map(|(it, least)| height * least.max(ROUNDING * it)).collect()
    }

    fn diagonal_step(&self, covariance: &[f64]) -> usize {
        if covariance.len() == self.least.len() { 1 } else { self.least.len() + 1 }
    }
}

/// The whitener of the most likely covariance that is at least the diagonal matrix `least`. So EM
/// still never loses likelihood.
fn raise(covariance: &[f64], least: &[f64]) -> Result<Vec<f64>> {
    let dim = least.len();
    if covariance.len() == dim {
        return Ok(covariance
            .iter()
            .zip(least)
            .map(|(it, least)| it.max(*least).sqrt().recip())
            .collect());
    }
    let whitener = triangle::cholesky(covariance, dim).map(|it| triangle::inverse(&it, dim));
    whitener.filter(|it| clears(it, least)).map_or_else(|| clip(covariance, least), Ok)
}

/// Whether a whitener's covariance surely exceeds the diagonal matrix `least` in every direction.
fn clears(whitener: &[f64], least: &[f64]) -> bool {
    let lines = whitener.chunks_exact(least.len()).enumerate();
    let terms = lines.flat_map(|(i, line)| line[..=i].iter().zip(least));
    terms.map(|(entry, least)| entry * entry * least).sum::<f64>() < 0.99
}

/// The whitener of the covariance whose eigenvalues, in units of `least`, are raised to 1.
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

/// The gaps between the distinct values of a column.
struct Spacing {
    count: f64,
    least: f64,
    median: f64,
}

impl Spacing {
    fn of(values: &[f64]) -> Option<Self> {
        let mut values: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let gaps = values.windows(2).map(|pair| pair[1] - pair[0]);
        let mut gaps: Vec<_> = gaps.filter(|gap| *gap > 0.0).collect();
        let (least, count) = (gaps.iter().copied().reduce(f64::min)?, gaps.len());
        let median = *gaps.select_nth_unstable_by(count / 2, f64::total_cmp).1;
        Some(Self { count: count as f64, least, median })
    }

    fn shares(&self, variance: f64, observations: f64) -> Shares {
        // Unlike the variance, this spread ignores outliers and the void between clusters.
        let spread = self.count * self.median;
        let step = if observations > 2.0 * self.count { self.least } else { 0.0 };
        Shares {
            relative: RELATIVE * (spread * spread / variance).clamp(1e-60, 1.0),
            rounding: (step * step / 12.0 / variance).min(COARSEST),
        }
    }
}
