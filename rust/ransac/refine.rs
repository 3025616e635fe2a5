//! Geometric refinement under a robust loss.

use super::data::median;
use super::geometry::Parameters;
use super::gram::{Accumulator, Gram};
use super::kernels::Kernels;
use super::knob;
use super::lanes::Lanes;
use super::table::Table;
use crate::Result;

/// Geman and McClure's loss `s / (1 + softness s)` of a squared residual `s`, flat beyond `cut`.
/// Softness 0 is least squares on the rows within the cut.
#[derive(Clone, Copy)]
pub struct Loss {
    pub cut: f64,
    pub softness: f64,
}

impl Loss {
    pub const SQUARES: Self = Self { cut: 1e250, softness: 0.0 };

    /// The square root of a row's weight in reweighted least squares.
    #[inline(always)]
    pub fn root_weight<V: Lanes>(self, square: V) -> V {
        (square * self.softness + 1.0).recip()
    }

    /// The loss that estimates a model most precisely from rows with these squared residuals.
    ///
    /// It compares the asymptotic variances of the M-estimators (Huber, 1964). Gaussian noise keeps
    /// least squares; the heavy tails of real matches, or outliers inside the threshold, do not.
    pub fn suited_to(squares: &[f64], threshold: f64, codimension: usize) -> Self {
        let cut = threshold * threshold;
        let inliers: Vec<f64> =
            squares.iter().copied().filter(|&square| square <= cut).take(512).collect();
        let variance = |softness: f64| {
            let (mut noise, mut gain) = (0.0, 0.0);
            for square in &inliers {
                let root = Self { cut, softness }.root_weight(*square);
                noise += root.powi(4) * square;
                gain += root * root * (1.0 - 4.0 / codimension as f64 * softness * square * root);
            }
            noise / f64::max(gain, 0.0).powi(2)
        };
        let typical = median(inliers.clone()).unwrap_or(0.0).max(1e-12 * cut);
        // Few rows make the comparison noisy, so least squares gets a head start.
        let mut best = (variance(0.0) * (1.0 - knob(5, 1.5) / (inliers.len() as f64).sqrt()), 0.0);
        for width in [64.0, 16.0, knob(6, 6.0)] {
            let softness = (width * typical).recip();
            if variance(softness) < best.0 {
                best = (variance(softness), softness);
            }
        }
        if knob(7, 0.0) > 0.0 {
            return Self {
                cut: cut * knob(8, 1.0).powi(2),
                softness: (knob(7, 0.0) * typical).recip(),
            };
        }
        Self {
            cut: cut * if best.1 > 0.0 { knob(8, 1.0).powi(2) } else { knob(9, 1.0).powi(2) },
            softness: best.1,
        }
    }
}

/// The loss summed over the rows within its cut.
#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub total: f64,
    pub rows: usize,
}

impl std::ops::AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.total += other.total;
        self.rows += other.rows;
    }
}

/// Reweighted Gauss-Newton steps, shortened until the loss falls and the model is valid.
pub struct Descent<'a> {
    pub kernels: &'a dyn Kernels,
    pub loss: Loss,
    pub steps: usize,
    /// The relative gain under which it stops. The model has then moved by the square root of this
    /// share of the noise.
    pub tolerance: f64,
    pub is_valid: &'a dyn Fn(&[f64]) -> Result<bool>,
}

impl Descent<'_> {
    pub fn on_table(&self, start: Parameters, table: &Table) -> Result<Parameters> {
        let mut sums = Accumulator::new(self.kernels.layout().terms);
        self.run(start, |model| {
            Ok((self.kernels.accumulate(model, table, self.loss, &mut sums), sums.take()))
        })
    }

    pub fn run(
        &self,
        mut model: Parameters,
        mut measure: impl FnMut(&[f64]) -> Result<(Cost, Gram)>,
    ) -> Result<Parameters> {
        let beyond_cut = self.loss.cut * self.loss.root_weight(self.loss.cut);
        let (mut cost, mut gram) = measure(&model)?;
        let (mut fraction, mut steps) = (1.0, 0);
        while steps < self.steps && fraction > 1e-3 {
            let Some(next) = self.kernels.improve(&model, &gram, fraction) else { break };
            if !(self.is_valid)(&next)? {
                fraction /= 2.0;
                continue;
            }
            let (next_cost, next_gram) = measure(&next)?;
            let gain = cost.total - next_cost.total
                + (next_cost.rows as f64 - cost.rows as f64) * beyond_cut;
            let negligible = self.tolerance * cost.total + 1e-30 * cost.rows as f64;
            if gain >= -1e-13 * cost.total {
                (model, cost, gram, fraction, steps) = (next, next_cost, next_gram, 1.0, steps + 1);
            } else {
                fraction /= 4.0;
            }
            if gain.abs() <= negligible {
                break;
            }
        }
        Ok(model)
    }
}
