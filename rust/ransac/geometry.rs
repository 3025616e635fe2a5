//! What a built-in model provides. Its formulas work on [`Lanes`] and must be `#[inline(always)]`.

use super::builtin::Builtin;
use super::data::Frame;
use super::gram::{Gram, Terms};
use super::lanes::Lanes;
use super::problem::Scored;
use super::solutions::Solutions;
use super::table::{Broadcast, Row, Table};
use crate::Result;
use crate::rng::Rng;

/// A model's numbers, in the order that its type documents.
pub type Parameters = Vec<f64>;

/// Which columns share a unit, and so a scale when they are normalised.
#[derive(Clone, Copy, PartialEq)]
pub enum Units {
    Shared,
    PerSide,
    PerColumn,
    /// The second array holds directions, which stay as they are.
    PointsAndDirections,
}

#[derive(Clone, Copy)]
pub struct Layout {
    /// The columns of the first and the second array.
    pub widths: [usize; 2],
    pub units: Units,
    pub sample_size: usize,
    pub parameters: usize,
    /// The dimension of a residual: 1 for a distance to a surface, 2 for one between image points.
    pub codimension: usize,
    /// [`Geometry::terms`] writes this many rows of this many terms.
    pub terms: (usize, usize),
    /// Whether least squares has one minimum, which a descent reaches from any start.
    pub convex: bool,
    /// About how long one trial takes, in nanoseconds (`benches/ransac.rs`).
    pub cost: f64,
}

/// A squared residual as a fraction, so that a test against a threshold needs no division.
pub struct Squared<V> {
    pub numerator: V,
    pub denominator: V,
}

impl<V: Lanes> Squared<V> {
    #[inline(always)]
    pub fn whole(numerator: V) -> Self {
        Self { numerator, denominator: numerator.constant(1.0) }
    }

    #[inline(always)]
    pub fn of(residual: V) -> Self {
        Self::whole(residual * residual)
    }

    #[inline(always)]
    pub fn value(self) -> V {
        self.numerator / self.denominator
    }
}

/// What [`Geometry::review`] finds.
#[derive(Default)]
pub struct Review {
    pub better: Option<Parameters>,
    /// Why other models fit the inliers as well, if they do.
    pub doubt: Option<&'static str>,
}

pub trait Geometry: Clone + Send + Sync + 'static {
    fn layout(&self) -> Layout;

    /// Fits one sample per lane, whose rows lie one after another in `sample`. Returns the lanes
    /// whose sample is not degenerate.
    fn solve<V: Lanes<Scalar = f64>>(&self, sample: Row<V>, solutions: &mut Solutions) -> V::Mask;

    /// Finishes a solution that has passed the early test: work too slow to spend on every one.
    fn complete(&self, solution: &[f64], _sample: &[Row<f64>]) -> Option<Parameters> {
        Some(solution.to_vec())
    }

    fn error<V: Lanes>(&self, model: Broadcast<V>, row: Row<V>) -> Squared<V>;

    /// Whether a row within `reach` of the model may also vote for it.
    #[inline(always)]
    fn admits<V: Lanes>(&self, _model: Broadcast<V>, _row: Row<V>, reach: V) -> V::Mask {
        reach.is_number()
    }

    /// The values whose weighted products [`Self::improve`] needs. For most models these are the
    /// derivatives of a residual, followed by the residual.
    fn terms<V: Lanes<Scalar = f64>>(&self, model: Broadcast<V>, row: Row<V>, terms: &mut Terms<V>);

    /// Goes `fraction` of the way to the least-squares model, within the model's own limits.
    fn improve(&self, model: &[f64], gram: &Gram, fraction: f64) -> Option<Parameters>;

    /// These settings, for data mapped by `frame`.
    fn in_frame(&self, _frame: &Frame) -> Self {
        self.clone()
    }

    /// The same model for data mapped by `frame`. `self` is in that frame already.
    fn moved(&self, model: &[f64], frame: &Frame) -> Parameters;

    /// Replaces rows of a degenerate sample so that it is sound, for models whose samples seldom
    /// are. `Some(false)` means that no rows of the table would do.
    fn mend(&self, _sample: &mut [u32], _table: &Table, _rng: &mut Rng) -> Option<bool> {
        None
    }

    /// The share of clean samples that lead to the model, if noise spoils many.
    fn usable_share(&self) -> f64 {
        1.0
    }

    /// A model with the same residuals, which [`Self::admits`] other rows.
    fn reversed(&self, _model: &[f64]) -> Option<Parameters> {
        None
    }

    /// A last look at the winner, for models that a part of the data can mislead.
    fn review(&self, _problem: &Builtin, _best: &Scored<Parameters>) -> Result<Review> {
        Ok(Review::default())
    }
}

/// The `N` parameters from `start`.
pub fn part<const N: usize>(model: &[f64], start: usize) -> [f64; N] {
    std::array::from_fn(|i| model[start + i])
}
