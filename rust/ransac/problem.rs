//! What the loop asks of a model, built-in or not.

use super::inliers::Inliers;
use super::rejection::{Background, Rejection};
use crate::Result;
use crate::rng::Rng;

pub struct Support {
    /// Higher is better.
    pub score: f64,
    pub count: usize,
    pub inliers: Inliers,
}

impl Support {
    /// The score of `count` inliers whose squared residuals, in thresholds, add up to `squares`.
    ///
    /// A row at the threshold has half a vote. The bare count ignores how well the inliers fit; with
    /// no vote there, a tight fit to one plane of a scene beats the true epipolar geometry.
    pub fn score(count: usize, squares: f64) -> f64 {
        count as f64 - 0.5 * squares
    }
}

pub struct Scored<M> {
    pub model: M,
    pub support: Support,
}

/// What a model must reach to be worth a closer look.
pub struct Bar {
    pub test: Option<Rejection>,
    /// It must beat this score, or else reach this count.
    pub score: f64,
    pub count: usize,
}

impl Bar {
    /// A model that falls short, with `count` inliers among `rows`, goes into the background.
    pub fn admits(
        &self,
        score: f64,
        count: usize,
        rows: usize,
        background: &mut Background,
    ) -> bool {
        let passes = score > self.score || count >= self.count;
        if !passes {
            background.add(rows, count);
        }
        passes
    }
}

/// What came of some samples.
pub struct Batch<M> {
    /// The samples used. A problem that runs one batch at a time may leave the rest.
    pub trials: usize,
    /// The models that pass the bar.
    pub contenders: Vec<Scored<M>>,
    /// The places of the degenerate samples.
    pub degenerate: Vec<usize>,
    /// Whether it is certain that all samples are.
    pub hopeless: bool,
    pub models: usize,
    pub screened: bool,
    pub background: Background,
}

impl<M> Batch<M> {
    pub fn new(screened: bool) -> Self {
        let (contenders, degenerate, background) = Default::default();
        Self { trials: 0, contenders, degenerate, hopeless: false, models: 0, screened, background }
    }
}

/// How trials are grouped.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The fewest and the most samples in a batch, unless the search ends first.
    pub batch: (usize, usize),
    /// The time of a trial in nanoseconds, or `None` to run one batch at a time on this thread.
    pub cost: Option<f64>,
}

pub trait Problem: Sync {
    type Model: Send;

    fn pace(&self) -> Pace;

    /// A minimal fit with this share of the best support may still win. Noise makes it miss many
    /// inliers of its structure, which local optimisation wins back.
    fn promising(&self) -> f64 {
        0.5
    }

    /// The share of clean samples that lead to the model.
    fn usable_share(&self) -> f64 {
        1.0
    }

    /// Fits the samples, whose rows lie one after another, and measures the models.
    fn try_samples(
        &self,
        samples: Vec<u32>,
        bar: &Bar,
        rng: &mut Rng,
    ) -> Result<Batch<Self::Model>>;

    fn is_valid(&self, candidate: &Scored<Self::Model>) -> Result<bool>;

    /// Local optimisation: a valid model that is at least as good.
    fn optimize(&self, start: Scored<Self::Model>) -> Result<Scored<Self::Model>>;

    /// The rows that would lead a model back to this optimised one, if more than its inliers.
    fn basin(&self, _optimized: &Scored<Self::Model>) -> Option<Inliers> {
        None
    }

    /// The score on all the data, if the search runs on a part of them.
    fn total_score(&self, _model: &Self::Model) -> Result<Option<f64>> {
        Ok(None)
    }
}
