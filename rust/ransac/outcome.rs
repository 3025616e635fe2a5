//! What goes into a search, and what comes out.

use super::sampling::check_quality;
use super::stopping::check_confidence;
use crate::{Result, ensure};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub threshold: f64,
    pub confidence: f64,
    pub max_trials: usize,
    /// A guess that tunes the early test until a model is found.
    pub inlier_ratio: Option<f64>,
    pub min_inliers: Option<usize>,
    /// A number for each row, higher for likelier inliers.
    pub quality: Option<&'a [f64]>,
    pub seed: u64,
}

impl Options<'_> {
    pub fn new(threshold: f64, seed: u64) -> Self {
        Self {
            threshold,
            confidence: 0.999,
            max_trials: 100_000,
            inlier_ratio: None,
            min_inliers: None,
            quality: None,
            seed,
        }
    }

    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let threshold = self.threshold;
        ensure!(
            threshold > 0.0 && threshold.is_finite(),
            "threshold is {threshold}; give the largest residual of an inlier, above 0"
        );
        if let Some(ratio) = self.inlier_ratio {
            ensure!(
                ratio > 0.0 && ratio <= 1.0,
                "inlier_ratio is {ratio}; give a share above 0 and at most 1"
            );
        }
        check_confidence(self.confidence)?;
        self.quality.map_or(Ok(()), |quality| check_quality(quality, rows))
    }
}

/// A refined model and the rows that pass the threshold test on it.
pub struct Attempt<M> {
    pub model: M,
    pub inliers: Vec<bool>,
    pub count: usize,
}

pub struct Outcome<M> {
    /// The best model, whether or not it has the support `required`.
    pub best: Option<Attempt<M>>,
    pub sample_size: usize,
    pub required: usize,
    pub trials: usize,
    /// The trials whose sample was degenerate.
    pub degenerate: usize,
    /// The minimal solutions that were measured.
    pub models: usize,
    pub confidence: f64,
    /// A doubt about the result, for the user.
    pub caveat: Option<&'static str>,
}

impl<M> Outcome<M> {
    pub(super) fn nothing(sample_size: usize, options: &Options) -> Self {
        let required = options.min_inliers.unwrap_or(0).max(sample_size);
        Self {
            best: None,
            sample_size,
            required,
            trials: 0,
            degenerate: 0,
            models: 0,
            confidence: 0.0,
            caveat: None,
        }
    }
}
