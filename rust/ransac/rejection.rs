//! Wald's sequential test, which drops a hopeless model after a few rows (Chum and Matas, 2008).

/// A model with the inlier share that the test was made for is dropped at most this often.
pub const FALSE_REJECTION: f64 = 0.02;

/// The inlier shares of wrong models. Each counts once, though the better ones see more rows.
#[derive(Clone, Copy, Default)]
pub struct Background {
    models: usize,
    shares: f64,
}

impl Background {
    #[inline(always)]
    pub fn add(&mut self, rows: usize, inliers: usize) {
        self.models += 1;
        self.shares += inliers as f64 / rows as f64;
    }

    pub fn merge(&mut self, other: Self) {
        self.models += other.models;
        self.shares += other.shares;
    }

    /// The share of the rows that a wrong model explains.
    pub fn share(&self) -> f64 {
        (self.shares + 0.01) / (self.models as f64 + 1.0)
    }
}

/// Rejects when the inliers fall under either of two straight lines in the rows seen. One is quick
/// to drop a typical wrong model; the other, in time, drops a near miss.
pub struct Rejection {
    /// The slope of each line, and how far under the origin it starts.
    lines: [(f64, f64); 2],
    /// The number of rows after which a typical wrong model is rejected.
    pub first_look: usize,
}

impl Rejection {
    /// The test between models with the inlier shares `good` and `bad`. The bound on false
    /// rejections holds whatever `bad` is; a wrong one only costs time.
    pub fn new(good: f64, bad: f64) -> Self {
        let line = |bad: f64, risk: f64| {
            let for_outlier = (-bad).ln_1p() - (-good).ln_1p();
            let for_inlier = for_outlier + (good / bad).ln();
            (for_outlier / for_inlier, -(risk * FALSE_REJECTION).ln() / for_inlier)
        };
        let bad = bad.min(0.6 * good);
        let lines @ [(slope, allowance), _] = [line(bad, 0.8), line(0.8 * good, 0.2)];
        Self { lines, first_look: (1.2 * allowance / (slope - bad)).min(1e12).ceil() as usize }
    }

    #[inline(always)]
    pub fn rejects(&self, rows: usize, inliers: usize) -> bool {
        let [quick, patient] = self.lines.map(|(slope, allowance)| slope * rows as f64 - allowance);
        (inliers as f64) < quick.max(patient)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    fn rejected_share(test: &Rejection, inlier_share: f64) -> f64 {
        let mut rng = Rng::new(0);
        let mut run = || {
            let mut inliers = 0;
            (1..600).any(|rows| {
                inliers += usize::from(rng.uniform() < inlier_share);
                test.rejects(rows, inliers)
            })
        };
        (0..2000).filter(|_| run()).count() as f64 / 2000.0
    }

    #[test]
    fn good_models_pass_and_bad_ones_do_not() {
        let test = Rejection::new(0.2, 0.05);
        assert!(rejected_share(&test, 0.2) < 1.3 * FALSE_REJECTION);
        assert!(rejected_share(&test, 0.05) > 0.99);
    }
}
