//! A weak prior for data with few complete rows (Schafer 1997, the ridge prior).
//!
//! Only complete rows can refute that a component is flat in some direction. With fewer of them
//! than columns the likelihood has no maximum, and EM creeps towards a collapse for ever. Then each
//! covariance gets a fraction of a row whose columns are independent.

use super::floor::Spacing;
use super::survey::Column;
use super::{Mixture, Sample, Statistics, Survey};

/// The fraction of a row.
const STRENGTH: f64 = 0.1;
/// A covariance with this many complete rows a column needs no prior.
const ENOUGH: f64 = 3.0;

pub struct Ridge {
    complete_rows: f64,
    /// What is added to the squares of each column.
    squares: Vec<f64>,
}

impl Ridge {
    /// `None` if the sample has no gaps.
    pub fn new(survey: &Survey, sample: &Sample) -> Option<Self> {
        let mut complete = sample.weights().to_vec();
        for values in sample.columns() {
            let gaps = complete.iter_mut().zip(values).filter(|(_, value)| value.is_nan());
            gaps.for_each(|(weight, _)| *weight = 0.0);
        }
        let share = complete.iter().sum::<f64>() / sample.weights().iter().sum::<f64>();
        let row = survey.weight / survey.observations();
        let square = |(column, values): (&Column, &Vec<f64>)| {
            let spread = Spacing::of(values).map_or(0.0, |spacing| spacing.spread());
            STRENGTH * row * column.variance.min(spread * spread)
        };
        (share < 1.0).then(|| Self {
            complete_rows: share * survey.observations(),
            squares: survey.columns.iter().zip(sample.columns()).map(square).collect(),
        })
    }

    pub fn is_needed_by(&self, mixture: &Mixture) -> bool {
        let has_correlations = mixture.entries() > mixture.dim;
        has_correlations && self.complete_rows < ENOUGH * (mixture.dim * mixture.groups()) as f64
    }

    /// Makes the statistics of a mixture those of its posterior.
    pub fn apply(&self, mixture: &Mixture, statistics: &mut Statistics) {
        let entries = mixture.whiteners.iter().zip(self.squares.iter().cycle());
        let penalty: f64 = entries.map(|(entry, square)| entry * square * entry).sum();
        statistics.add_prior(&self.squares, -0.5 * penalty);
    }
}
