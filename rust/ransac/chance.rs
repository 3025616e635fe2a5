//! The support that chance alone would give.

use super::builtin::Builtin;
use super::table::Table;
use crate::Result;
use crate::rng::Rng;

/// Rows spread evenly over the data's extent may pass for a model in this share of runs.
const FALSE_ALARMS: f64 = 0.01;
/// Refinement tries, in effect, this many models for each minimal one. Set by the share of pure
/// noise that passes, which `tests/ransac/test_guarantees.py` checks.
const REFINEMENT: f64 = 30.0;

/// A support that chance does not explain. It is the least such support if `count` is under it.
///
/// The chance that a random row fits the model is measured on random rows, so models need no
/// formula for it. A rough upper bound settles most cases; more rows are drawn while it does not.
pub fn least_meaningful_support(
    problem: &Builtin,
    model: &[f64],
    count: usize,
    models: usize,
) -> Result<usize> {
    let (rows, layout) = (problem.whole.data.rows, problem.kernels.layout());
    let never_refused = rows.div_ceil(2).max(2 * layout.sample_size).min(rows);
    if count >= never_refused {
        return Ok(never_refused);
    }
    let level = FALSE_ALARMS / (REFINEMENT * models as f64);
    let mut survey = Survey::new(problem);
    let mut among = |rows: usize, count: usize| -> Result<usize> {
        let least = |share| {
            layout.sample_size
                + unlikely_count(rows.saturating_sub(layout.sample_size), share, level)
        };
        let mut required = least(survey.bound());
        while count < required && survey.drawn < (16 * rows).clamp(1 << 14, 1 << 22) {
            survey.extend(model)?;
            required = least(survey.bound());
        }
        Ok(required)
    };
    let mut required = among(rows, count)?;
    // Copies of a row, which feature detectors often give, are no further evidence.
    if required <= count && count <= 256 && !problem.is_partial() {
        let table = &problem.table;
        let inliers = distinct(table, problem.scored(model.to_vec()).support.inliers.rows(count));
        if inliers < required {
            let copies = count.saturating_sub(inliers);
            required = among(distinct(table, (0..rows as u32).collect()), inliers)? + copies;
        }
    }
    Ok(required.min(never_refused))
}

fn distinct(table: &Table, rows: Vec<u32>) -> usize {
    let mix = |hash: u64, value: f64| {
        (hash.rotate_left(23) ^ value.to_bits()).wrapping_mul(0x9E37_79B9_7F4A_7C15)
    };
    let mut hashes: Vec<_> = rows
        .into_iter()
        .map(|row| (0..table.columns).map(|j| table.row(row).at(j)).fold(0, mix))
        .collect();
    hashes.sort_unstable();
    hashes.dedup();
    hashes.len()
}

/// Residuals of rows drawn evenly from the data's bounding box.
struct Survey<'a> {
    problem: &'a Builtin<'a>,
    extent: Vec<(f64, f64)>,
    rng: Rng,
    drawn: usize,
    /// How many squared residuals are within the squared threshold times 1, 2, 4, ...
    within: [usize; 64],
}

impl<'a> Survey<'a> {
    fn new(problem: &'a Builtin<'a>) -> Self {
        let table = &problem.table;
        let range = |column| {
            let cells = table.cells.iter().skip(column).step_by(table.columns);
            let (mut low, mut high) = ([f64::INFINITY; 16], [f64::NEG_INFINITY; 16]);
            for cell in cells {
                for (i, &value) in cell.iter().enumerate() {
                    low[i] = if value < low[i] { value } else { low[i] };
                    high[i] = if value > high[i] { value } else { high[i] };
                }
            }
            (
                low.into_iter().fold(f64::INFINITY, f64::min),
                high.into_iter().fold(f64::NEG_INFINITY, f64::max),
            )
        };
        let extent = (0..table.columns).map(range).collect();
        Self { problem, extent, rng: Rng::new(problem.seed), drawn: 0, within: [0; 64] }
    }

    /// Draws three times as many rows again.
    fn extend(&mut self, model: &[f64]) -> Result<()> {
        let Builtin { kernels, threshold, whole, .. } = *self.problem;
        let goal = (4 * self.drawn).max(64);
        let mut table = Table::empty((goal - self.drawn).min(1024), self.extent.len());
        while self.drawn < goal {
            whole.runtime.check()?;
            for (cell, &(low, high)) in table.cells.iter_mut().zip(self.extent.iter().cycle()) {
                cell.fill_with(|| self.rng.between(low, high));
            }
            for square in table.squares(kernels, model) {
                let ratio = square / (threshold * threshold);
                // The exponent of a number above 1 says how many doublings reach it.
                let doublings =
                    if ratio <= 1.0 { 0 } else { (ratio.abs().to_bits() >> 52) as usize - 1022 };
                self.within[doublings.min(63)] += 1;
            }
            self.drawn += table.rows;
        }
        Ok(())
    }

    /// An upper bound on the share that lies within the threshold.
    fn bound(&self) -> f64 {
        // Where hits are rare, widen the threshold until there are enough, and scale back by the
        // power of the width that the volume of the band follows.
        let (mut hits, mut doublings) = (self.within[0], 0);
        while hits < self.drawn.isqrt() && doublings < 62 {
            doublings += 1;
            hits += self.within[doublings];
        }
        let bound = (hits as f64 + 2.0 * (hits as f64).sqrt() + 2.0) / self.drawn as f64;
        bound * 0.5f64.powf((doublings * self.problem.kernels.layout().codimension) as f64 / 2.0)
    }
}

/// The least `k` such that `k` or more successes in `n` tries have a probability under `level`.
fn unlikely_count(n: usize, share: f64, level: f64) -> usize {
    if share >= 1.0 {
        return n + 1;
    }
    // The binomial terms relative to the one at the mode, out to where they no longer matter.
    let (mode, odds) = (((n + 1) as f64 * share) as usize, share / (1.0 - share));
    let ratio = |k: usize| odds * (n - k) as f64 / (k + 1) as f64;
    let walk = |ratios: &mut dyn Iterator<Item = f64>, floor: f64| -> Vec<f64> {
        let terms = ratios.scan(1.0, |term, ratio| {
            *term *= ratio;
            Some(*term)
        });
        terms.take_while(|&term| term > floor).collect()
    };
    let above = walk(&mut (mode..n).map(ratio), 1e-4 * level);
    let below = walk(&mut (0..mode).rev().map(|k| ratio(k).recip()), 1e-4);
    let allowed = level * (1.0 + above.iter().chain(&below).sum::<f64>());
    let mut tail = 0.0;
    let unlikely = above.iter().rev().take_while(|&term| {
        tail += term;
        tail < allowed
    });
    mode + 1 + above.len() - unlikely.count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn binomial_tails_match_exact_values() {
        // Ten fair coins: P(9 or more) = 11/1024 and P(10) = 1/1024.
        assert_eq!(unlikely_count(10, 0.5, 0.011), 9);
        assert_eq!(unlikely_count(10, 0.5, 0.010), 10);
        assert_eq!(unlikely_count(10, 0.5, 0.0009), 11);
        assert_eq!(unlikely_count(100, 0.0, 0.01), 1);
    }
}
