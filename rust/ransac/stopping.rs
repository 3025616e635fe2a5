//! How many trials a confidence takes.

use super::rejection::FALSE_REJECTION;
use crate::{Result, ensure};

/// The chance that `sample_size` distinct rows are all inliers.
pub fn clean_chance(inliers: f64, rows: usize, sample_size: usize) -> f64 {
    (0..sample_size).map(|i| (inliers - i as f64).max(0.0) / (rows - i) as f64).product()
}

pub fn check_confidence(confidence: f64) -> Result<()> {
    ensure!(
        confidence > 0.0 && confidence < 1.0,
        "confidence is {confidence}; give a number between 0 and 1, such as 0.999"
    );
    Ok(())
}

/// The trials after which a clean sample has been drawn with probability `confidence`: at least 1,
/// and infinite where there is none. Without `rows`, samples are drawn with replacement.
pub fn ransac_trials(
    inlier_ratio: f64,
    sample_size: usize,
    confidence: f64,
    rows: Option<usize>,
) -> Result<f64> {
    check_confidence(confidence)?;
    ensure!(
        (0.0..=1.0).contains(&inlier_ratio),
        "inlier_ratio is {inlier_ratio}; give a share from 0 to 1"
    );
    let chance = match rows {
        Some(rows) if rows < sample_size => 0.0,
        Some(rows) => clean_chance((inlier_ratio * rows as f64).round(), rows, sample_size),
        None => inlier_ratio.powf(sample_size as f64),
    };
    Ok(Ledger { chance, ..Ledger::default() }.remaining(confidence, false).max(1.0))
}

/// The trials that count towards the confidence.
#[derive(Clone, Copy, Default)]
pub struct Ledger {
    /// The chance of a clean sample.
    pub chance: f64,
    /// Trials whose models were measured in full.
    pub plain: usize,
    /// Trials whose models faced the early test.
    pub screened: usize,
}

impl Ledger {
    fn log_miss_of_one(&self, screened: bool) -> f64 {
        (-self.chance * if screened { 1.0 - FALSE_REJECTION } else { 1.0 }).ln_1p()
    }

    fn log_miss(&self) -> f64 {
        let of = |trials: usize, screened| {
            if trials == 0 { 0.0 } else { trials as f64 * self.log_miss_of_one(screened) }
        };
        of(self.plain, false) + of(self.screened, true)
    }

    pub fn confidence(&self) -> f64 {
        -self.log_miss().exp_m1()
    }

    /// The further trials that `confidence` takes.
    pub fn remaining(&self, confidence: f64, screened: bool) -> f64 {
        if self.chance == 0.0 {
            return f64::INFINITY;
        }
        if self.confidence() >= confidence {
            return 0.0;
        }
        (((-confidence).ln_1p() - self.log_miss()) / self.log_miss_of_one(screened)).ceil().max(1.0)
    }
}
