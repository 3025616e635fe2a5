//! What a built-in model provides. Its formulas work on [`Lanes`] and must be `#[inline(always)]`.

use super::builtin::Builtin;
use super::data::Frame;
use super::gram::{Gram, Terms};
use super::inliers::set_bits;
use super::lanes::Lanes;
use super::problem::Scored;
use super::table::{Broadcast, Row};
use crate::Result;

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
pub enum Review {
    Sound,
    Better(Scored<Parameters>),
    /// Other models fit the inliers as well, for the reason given.
    Ambiguous(&'static str),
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

    /// A last look at the winner, for models that a part of the data can mislead.
    fn review(&self, _problem: &Builtin, _best: &Scored<Parameters>) -> Result<Review> {
        Ok(Review::Sound)
    }
}

/// The `N` parameters from `start`.
pub fn part<const N: usize>(model: &[f64], start: usize) -> [f64; N] {
    std::array::from_fn(|i| model[start + i])
}

/// The minimal solutions of a batch of samples.
#[derive(Default)]
pub struct Solutions {
    /// `size` numbers for each solution.
    pub values: Vec<f64>,
    pub size: usize,
    /// The sample of each solution.
    pub samples: Vec<usize>,
    pub degenerate: Vec<usize>,
    /// Whether to drop the solutions that no real scene would give.
    pub strict: bool,
    /// The sample in the first lane, and the lanes that hold a sample.
    pub(super) lanes: (usize, u16),
    /// The same for each solution that is still in lanes, and its numbers.
    staged: Vec<(usize, u16)>,
    staging: Vec<[f64; 8]>,
}

impl Solutions {
    pub fn new(samples: usize, strict: bool) -> Self {
        Self {
            values: Vec::with_capacity(12 * samples),
            samples: Vec::with_capacity(samples),
            strict,
            staged: Vec::with_capacity(32),
            staging: Vec::with_capacity(samples.min(64) * 4),
            ..Self::default()
        }
    }

    /// Adds the solution made of `parts`, in the lanes where it `exists`.
    ///
    /// It only stores them. A branch on the lanes would have to wait for the solver's result, and
    /// keep the processor from starting on the next samples.
    #[inline(always)]
    pub fn push<V: Lanes<Scalar = f64>>(&mut self, parts: &[&[V]], exists: V::Mask) {
        self.size = parts.iter().map(|part| part.len()).sum();
        self.staged.push((self.lanes.0, V::bits(exists) & self.lanes.1));
        for part in parts {
            self.staging.extend(part.iter().map(
                #[inline(always)]
                |value| {
                    let mut lanes = [0.0; 8];
                    value.store(&mut lanes);
                    lanes
                },
            ));
        }
    }

    /// `exists`, and also `plausible` if the search is strict.
    #[inline(always)]
    pub fn wanted<V: Lanes>(&self, exists: V::Mask, plausible: V::Mask) -> V::Mask {
        if self.strict { exists & plausible } else { exists }
    }

    /// Takes the solutions that exist out of their lanes.
    pub(super) fn collect(&mut self) {
        for (&(first, lanes), columns) in
            self.staged.iter().zip(self.staging.chunks_exact(self.size.max(1)))
        {
            for lane in set_bits(lanes) {
                self.values.extend(columns.iter().map(|column| column[lane % 8]));
                self.samples.push(first + lane);
            }
        }
        self.staged.clear();
        self.staging.clear();
    }

    pub fn get(&self, index: usize) -> &[f64] {
        &self.values[index * self.size..][..self.size]
    }
}
