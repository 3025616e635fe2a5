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
/// Above this many columns, eigenvectors are worth avoiding.
const LARGE: usize = 48;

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
        if !covariance.is_diagonal() {
            // Rounding errors add up over the entries of a matrix.
            let growth = (shares.len().pow(2) as f64 / 100.0).clamp(1.0, 100.0);
            shares.iter_mut().for_each(|it| it.relative *= growth);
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

    /// The whitener of the most likely covariance that is not under the floor, so that EM still
    /// never loses likelihood. The covariance is given whole, or as its diagonal.
    pub(super) fn whiten(&self, mut covariance: Vec<f64>) -> Result<Vec<f64>> {
        let dim = self.least.len();
        diagonal(&mut covariance, dim).for_each(|variance| *variance += self.added);
        let least = self.under(&mut covariance);
        if covariance.len() == dim {
            return Ok(covariance
                .iter()
                .zip(least)
                .map(|(it, least)| it.max(least).sqrt().recip())
                .collect());
        }
        let healthy = whitener(&covariance, dim).filter(|it| clears(it, &least));
        healthy
            .or_else(|| fill_null_space(&covariance, &least))
            .map_or_else(|| clip(&covariance, &least), Ok)
    }

    /// The columns in which a covariance lies under half the floor: data that vary by rounding
    /// alone lie on it, and are sound. Such columns are told by their variance given the columns
    /// before them, with more and with less of the floor added.
    pub(super) fn holds(&self, mut covariance: Vec<f64>) -> Vec<bool> {
        let (dim, least) = (self.least.len(), self.under(&mut covariance));
        let variances = |share: f64| -> Vec<f64> {
            let mut sum = plus(&covariance, share, &least);
            if sum.len() == dim {
                return sum;
            }
            sum = triangle::cholesky(&sum, dim).unwrap_or_else(|| vec![f64::NAN; dim * dim]);
            diagonal(&mut sum, dim).map(|root| *root * *root).collect()
        };
        // Half the floor gives (1/2 + 1/2) / (1/2 + 1/8).
        let ratios = variances(0.5).into_iter().zip(variances(0.125)).map(|(high, low)| high / low);
        ratios.map(|ratio| ratio > 1.6 || ratio.is_nan()).collect()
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

    /// The floor under one covariance.
    fn under(&self, covariance: &mut [f64]) -> Vec<f64> {
        let variances = diagonal(covariance, self.least.len());
        variances.zip(&self.least).map(|(it, least)| least.max(ROUNDING * *it)).collect()
    }
}

/// The diagonal of a matrix that is given whole, or as just that.
fn diagonal(matrix: &mut [f64], dim: usize) -> impl Iterator<Item = &mut f64> {
    let step = if matrix.len() == dim { 1 } else { dim + 1 };
    matrix.iter_mut().step_by(step)
}

fn plus(covariance: &[f64], share: f64, least: &[f64]) -> Vec<f64> {
    let mut sum = covariance.to_vec();
    diagonal(&mut sum, least.len()).zip(least).for_each(|(it, least)| *it += share * least);
    sum
}

fn whitener(covariance: &[f64], dim: usize) -> Option<Vec<f64>> {
    triangle::cholesky(covariance, dim).map(|factor| triangle::inverse(&factor, dim))
}

/// A quick [`clip`] for a large covariance of too few rows. In units of `least` its eigenvalues
/// are 0 or vast, so adding 1 to all of them does as well as raising them to 1.
fn fill_null_space(covariance: &[f64], least: &[f64]) -> Option<Vec<f64>> {
    let dim = Some(least.len()).filter(|dim| *dim > LARGE)?;
    let filled = whitener(&plus(covariance, 1.0, least), dim)?;
    // The eigenvalues `p` of the precision are then 1 or tiny, and so the sum of `p - p²` is small.
    let precision = triangle::gram(&filled, dim);
    let mut between = 0.0;
    for (i, line) in precision.chunks_exact(dim).enumerate() {
        let squares: f64 = line.iter().zip(least).map(|(entry, least)| entry * least * entry).sum();
        between += (line[i] - squares) * least[i];
    }
    (between.abs() < 1e-5 * dim as f64).then_some(filled)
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
pub struct Spacing {
    count: f64,
    pub least: f64,
    median: f64,
}

impl Spacing {
    pub fn of(values: &[f64]) -> Option<Self> {
        let mut values: Vec<_> = values.iter().copied().filter(|value| !value.is_nan()).collect();
        values.sort_unstable_by(f64::total_cmp);
        let gaps = values.windows(2).map(|pair| pair[1] - pair[0]);
        let mut gaps: Vec<_> = gaps.filter(|gap| *gap > 0.0).collect();
        let (least, count) = (gaps.iter().copied().reduce(f64::min)?, gaps.len());
        let median = *gaps.select_nth_unstable_by(count / 2, f64::total_cmp).1;
        Some(Self { count: count as f64, least, median })
    }

    /// Unlike the deviation, this ignores outliers and the void between clusters.
    pub fn spread(&self) -> f64 {
        self.count * self.median
    }

    fn shares(&self, variance: f64, observations: f64) -> Shares {
        let step = if observations > 2.0 * self.count { self.least } else { 0.0 };
        Shares {
            relative: RELATIVE * (self.spread().powi(2) / variance).clamp(1e-60, 1.0),
            rounding: (step * step / 12.0 / variance).min(COARSEST),
        }
    }
}
