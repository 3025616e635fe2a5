//! The units in which k-means measures the columns. Each follows its column's own unit.

use super::floor::Spacing;
use super::{Covariance, Sample, Survey};

/// About this many rows show the shape of a column, through this many quantiles.
const ROWS: usize = 512;
const QUANTILES: usize = 48;
/// The entropy of a standard normal, as a length, and its interquartile range.
const NORMAL_LENGTH: f64 = 4.133;
const NORMAL_RANGE: f64 = 1.349;

pub struct Scales {
    /// Half a step of each column. In less, a rare flag would count as a remote cluster.
    pub least: Vec<f64>,
    pub standard: Vec<f64>,
    /// A guess at the deviations within the clusters. The standard scales shrink the very columns
    /// that part the clusters, until many columns of noise drown them.
    pub within: Vec<f64>,
}

impl Scales {
    pub fn new(covariance: Covariance, survey: &Survey, sample: &Sample) -> Self {
        let mut scales = Self { least: Vec::new(), standard: Vec::new(), within: Vec::new() };
        let stride = sample.count().div_ceil(ROWS);
        for (values, deviation) in sample.columns().iter().zip(survey.scales()) {
            let rows = values.iter().copied().zip(sample.weights().iter().copied()).step_by(stride);
            let mut rows: Vec<_> = rows.filter(|(value, _)| !value.is_nan()).collect();
            rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let sorted: Vec<_> = rows.iter().map(|row| row.0).collect();
            // A rare flag may not show in so few rows.
            let step =
                Spacing::of(&sorted).or_else(|| Spacing::of(values)).map_or(0.0, |it| it.least);
            scales.least.push(0.5 * step);
            scales.standard.push(deviation.max(0.5 * step));
            scales.within.push(within(&rows, deviation, step).max(0.05 * deviation).max(step));
        }
        if covariance == Covariance::Spherical {
            let varying = survey.columns.iter().map(|column| column.variance.sqrt());
            let common = varying.fold(0.0, f64::max);
            scales.within.fill(if common > 0.0 { common } else { 1.0 });
        }
        scales
    }

    /// Whether `within` weighs the columns so differently that it needs a start of its own.
    pub fn differ(&self) -> bool {
        let ratios = || self.standard.iter().zip(&self.within).map(|(a, b)| a / b);
        ratios().fold(0.0, f64::max) > 2.0 * ratios().fold(f64::MAX, f64::min)
    }
}

/// A column's deviation, shrunk by the square of how much less room its sorted, weighted values
/// take than a normal's would: their entropy, from the gaps between quantiles (Vasicek 1976).
fn within(rows: &[(f64, f64)], deviation: f64, step: f64) -> f64 {
    if rows.len() < QUANTILES {
        return deviation;
    }
    let total: f64 = rows.iter().map(|row| row.1).sum();
    let (mut quantiles, mut below) = (Vec::new(), 0.0);
    for (value, weight) in rows {
        below += weight;
        quantiles.resize((below / total * QUANTILES as f64).round() as usize, *value);
    }
    let logs =
        quantiles.windows(2).map(|pair| ((pair[1] - pair[0]).max(step) * QUANTILES as f64).ln());
    let room = (logs.sum::<f64>() / (QUANTILES - 1) as f64).exp() / NORMAL_LENGTH;
    let range = (quantiles[3 * QUANTILES / 4] - quantiles[QUANTILES / 4]) / NORMAL_RANGE;
    let bulk = if range > 0.0 { deviation.min(range) } else { deviation };
    bulk * (room / bulk).min(1.0).powi(2)
}
