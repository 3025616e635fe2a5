//! Geometric refinement under a robust loss.

use super::data::median;
use super::geometry::Parameters;
use super::gram::{Accumulator, Gram};
use super::kernels::Kernels;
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
    /// Gaussian noise keeps least squares. Heavy tails, as real matches have, get the softness with
    /// the least asymptotic variance (Huber, 1964). So do outliers that lie within the threshold by
    /// chance: they are few, but tend to lie far out, where they pull hardest. Among very many
    /// inliers their pulls cancel. The squares are a random part of all `rows`.
    pub fn suited_to(squares: &[f64], threshold: f64, codimension: usize, rows: usize) -> Self {
        let (limit, dimension) = (threshold * threshold, codimension as f64);
        let between = |low: f64, high: f64| {
            squares.iter().filter(|&&s| (low * limit < s) & (s <= high * limit)).count() as f64
        };
        let strays = between(4.0, 36.0) / (6f64.powf(dimension) - 2f64.powf(dimension));
        let share = between(-1.0, 1.0) / squares.len() as f64;
        let is_clean = strays < 1e-3 * share * squares.len() as f64 || share * rows as f64 > 1e4;

        let inliers: Vec<f64> =
            squares.iter().copied().filter(|&square| square <= limit).take(100).collect();
        let typical = median(inliers.clone()).unwrap_or(0.0).max(1e-12 * limit);
        let variance = |softness: f64| {
            let (mut noise, mut gain) = (0.0, 0.0);
            for &square in &inliers {
                let root = Self { cut: limit, softness }.root_weight(square);
                noise += (root * root) * (root * root) * square;
                gain += root * root * (1.0 - 4.0 / dimension * softness * square * root);
            }
            noise / f64::max(gain, 0.0).powi(2)
        };
        // Few rows make the comparison noisy, so the milder loss gets a head start.
        let mild = if is_clean { 0.0 } else { (20.0 * typical).recip() };
        let firm = (8.0 * typical).recip();
        let margin = 1.0 - 1.5 / (inliers.len() as f64).sqrt();
        let softness = if variance(firm) < margin * variance(mild) { firm } else { mild };
        // A threshold inside the noise would cut off its tails, which hold much of the information.
        let widest = if is_clean { 2.0 } else { 1.0 } * limit;
        Self { cut: (26.0 / dimension * typical).clamp(limit, widest), softness }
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
    /// The most steps. The last is taken without a check of its loss.
    pub steps: usize,
    /// The relative gain under which it stops. The model has then moved by the square root of this
    /// share of the noise.
    pub tolerance: f64,
    pub is_valid: &'a dyn Fn(&[f64]) -> Result<bool>,
}

impl Descent<'_> {
    pub fn on_table(
        &self,
        start: Parameters,
        table: &Table,
        sums: &mut Accumulator,
    ) -> Result<Parameters> {
        self.run(start, |model| {
            Ok((self.kernels.accumulate(model, table, self.loss, sums), sums.take()))
        })
    }

    pub fn run(
        &self,
        model: Parameters,
        mut measure: impl FnMut(&[f64]) -> Result<(Cost, Gram)>,
    ) -> Result<Parameters> {
        let (mut model, blocked) = self.descend(model, &mut measure, None)?;
        // The caller's rule often limits one unknown, such as a slope or a radius. With that one
        // held, the others are free to reach their best.
        for held in 0..if blocked && self.steps > 2 { self.kernels.layout().terms.1 - 1 } else { 0 }
        {
            model = self.descend(model, &mut measure, Some(held))?.0;
        }
        Ok(model)
    }

    /// The model, and whether a step was refused as invalid.
    fn descend(
        &self,
        mut model: Parameters,
        mut measure: impl FnMut(&[f64]) -> Result<(Cost, Gram)>,
        held: Option<usize>,
    ) -> Result<(Parameters, bool)> {
        let beyond_cut = self.loss.cut * self.loss.root_weight(self.loss.cut);
        let (mut cost, mut gram) = measure(&model)?;
        let (mut fraction, mut steps, mut is_last, mut blocked) = (1.0, 1, self.steps == 1, false);
        while fraction > 1e-3 {
            held.into_iter().for_each(|term| gram.forget(term));
            let Some(next) = self.kernels.improve(&model, &gram, fraction) else { break };
            if !(self.is_valid)(&next)? {
                (fraction, blocked) = (fraction / 2.0, true);
                continue;
            }
            if is_last {
                return Ok((next, blocked));
            }
            let (next_cost, next_gram) = measure(&next)?;
            let gain = cost.total - next_cost.total
                + (next_cost.rows as f64 - cost.rows as f64) * beyond_cut;
            steps += usize::from(gain > 0.0);
            let done = steps >= self.steps
                || gain.abs() <= self.tolerance * cost.total + 1e-30 * cost.rows as f64;
            // After a full step that worked, the next is shorter still and needs no check.
            is_last = done && gain > 0.0 && fraction == 1.0 && held.is_none();
            if gain > 0.0 {
                (model, cost, gram, fraction) = (next, next_cost, next_gram, 1.0);
            } else {
                fraction /= 4.0;
            }
            if done && !is_last {
                break;
            }
        }
        Ok((model, blocked))
    }
}
