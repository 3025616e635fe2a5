//! k-means and its seeding, on a sample whose columns are each measured in their own scale.

use super::maximize::maximize;
use super::{Covariance, Fixed, Floor, Mixture, Sample, Source, Statistics, Wanted};
use crate::rng::Rng;
use crate::{Result, Runtime, dispatch};

const MAX_STEPS: usize = 30;
/// In one column, k-means stops once a step lowers the squared distances by less than this share.
/// In more, the share is smaller, as most of a distance is then noise that no step removes.
const TOLERANCE: f64 = 0.02;
const MAX_BREATHS: usize = 3;
/// Components this much narrower than the clusters make EM's assignments hard. So k-means needs
/// no kernels of its own, and takes weights and missing values as EM does.
const SHARPNESS: f64 = 1e-8;

/// How rows are drawn to be centres.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Seeding {
    /// By weight alone.
    Even,
    /// By weight times squared distance from the centres so far: k-means++ (Arthur and
    /// Vassilvitskii 2007).
    Spread,
    /// The best of several `Spread` draws.
    Greedy,
}

/// Centres are stored one after another.
pub struct Space<'a> {
    pub sample: &'a Sample,
    pub means: Vec<f64>,
    pub scales: Vec<f64>,
    pub floor: &'a Floor,
    pub runtime: &'a Runtime<'a>,
}

/// Where Lloyd's algorithm ended.
pub struct Partition {
    pub centres: Vec<f64>,
    statistics: Statistics,
}

impl Space<'_> {
    /// A mixture that gives each row wholly to its nearest centre.
    pub fn sharp(&self, covariance: Covariance, centres: Vec<f64>) -> Mixture {
        let deviations: Vec<_> = self.scales.iter().map(|scale| SHARPNESS * scale).collect();
        Mixture::around(covariance, centres, &deviations)
    }

    pub fn lloyd(&self, centres: Vec<f64>) -> Result<Partition> {
        let only_means = Fixed { weights: true, means: false, covariances: true };
        let tolerance = TOLERANCE / self.scales.len() as f64;
        let (mut sharp, mut before) = (self.sharp(Covariance::Diagonal, centres), f64::INFINITY);
        for step in 1.. {
            let statistics = self.sample.statistics(&sharp, Wanted::Moments, self.runtime)?;
            sharp = maximize(&sharp, &statistics, only_means, self.floor, self.runtime)?;
            let distances = -statistics.log_likelihood();
            if step == MAX_STEPS || distances > (1.0 - tolerance) * before {
                return Ok(Partition { centres: sharp.means, statistics });
            }
            before = distances;
        }
        unreachable!("the last step returns")
    }

    /// Splits the clusters that fit worst and merges those that crowd each other, for as long as
    /// that helps (Fritzke 2020, breathing k-means). In many columns, plain k-means nearly always
    /// leaves two clusters under one centre and two centres in another.
    pub fn breathe(&self, mut best: Partition, rng: &mut Rng) -> Result<Partition> {
        let (dim, count) = (self.scales.len(), best.centres.len() / self.scales.len());
        for _ in 0..MAX_BREATHS {
            let misfit = |k: usize| -> f64 {
                let squares = best.statistics.squares(k).iter().zip(&self.scales);
                squares.map(|(square, scale)| square / (scale * scale)).sum()
            };
            let mut centres = best.centres.clone();
            for k in ranking((0..count).map(|k| -misfit(k))).into_iter().take(count.div_ceil(2)) {
                let nudged = best.centres[k * dim..].iter().zip(&self.scales);
                centres.extend(nudged.map(|(at, scale)| at + 1e-3 * scale * rng.normal()));
            }
            let Partition { centres, statistics } = self.lloyd(centres)?;
            let mut split = self.sharp(Covariance::Diagonal, centres);
            split.weights = (0..split.count()).map(|k| statistics.mass(k)).collect();
            let next = self.lloyd(self.merged(split, count, || 1.0)?.means)?;
            let ratio = next.statistics.log_likelihood() / best.statistics.log_likelihood();
            if ratio < 1.0 {
                best = next;
            }
            if ratio > 1.0 - TOLERANCE / dim as f64 {
                break;
            }
        }
        Ok(best)
    }

    /// Merges near components until at most `count` are left: first those whose union adds least
    /// squared distance (Ward 1963), times a `chance`. The heavier one keeps its covariance.
    pub fn merged(
        &self,
        mut mixture: Mixture,
        count: usize,
        mut chance: impl FnMut() -> f64,
    ) -> Result<Mixture> {
        while mixture.count() > count {
            let (all, mut pairs) = (0..mixture.count(), Vec::new());
            for a in all.clone() {
                self.runtime.check()?;
                let losses =
                    all.clone().filter(|b| *b != a).map(|b| (self.loss(&mixture, a, b), a, b));
                pairs.extend(losses.min_by(|x, y| x.0.total_cmp(&y.0)));
            }
            let (mut is_taken, mut spares) = (vec![false; all.len()], Vec::new());
            // A pair that is skipped for a taken member may still be cheaper than the later ones.
            let order = ranking(pairs.iter().map(|pair| pair.0 * chance()));
            for index in order.into_iter().take(all.len() - count) {
                let (_, a, b) = pairs[index];
                if !is_taken[a] && !is_taken[b] {
                    (is_taken[a], is_taken[b]) = (true, true);
                    let (heir, spare) =
                        if mixture.weights[a] < mixture.weights[b] { (b, a) } else { (a, b) };
                    mixture.inherit(heir, spare);
                    spares.push(spare);
                }
            }
            spares.sort_unstable();
            spares.into_iter().rev().for_each(|spare| mixture.remove(spare));
        }
        Ok(mixture)
    }

    fn loss(&self, mixture: &Mixture, a: usize, b: usize) -> f64 {
        let gaps = mixture.mean(a).iter().zip(mixture.mean(b)).zip(&self.scales);
        let distance: f64 = gaps.map(|((a, b), scale)| ((a - b) / scale).powi(2)).sum();
        distance / (mixture.weights[a].recip() + mixture.weights[b].recip())
    }

    /// Adds rows to `centres` until there are `count`. No row is taken twice while others are left.
    pub fn seed(
        &self,
        mut centres: Vec<f64>,
        count: usize,
        seeding: Seeding,
        rng: &mut Rng,
    ) -> Result<Vec<f64>> {
        let (dim, weights) = (self.scales.len(), self.sample.weights());
        // Each row's weight times its squared distance from the nearest centre.
        let mut costs = vec![f64::INFINITY; weights.len()];
        for centre in centres.chunks(dim) {
            costs = self.costs_with(centre, &costs).0;
        }
        let tries = if seeding == Seeding::Greedy { 2 + (count as f64).ln() as usize } else { 1 };
        while centres.len() < count * dim {
            self.runtime.check()?;
            let is_even = seeding == Seeding::Even || centres.is_empty();
            let mut total = 0.0;
            let running = costs.iter().zip(weights).map(|(cost, weight)| {
                total += if is_even && *cost > 0.0 { weight } else { cost };
                total
            });
            let running: Vec<f64> = running.collect();
            let candidates = (0..if is_even { 1 } else { tries }).map(|_| {
                let target = total * rng.uniform();
                let centre =
                    self.row(running.partition_point(|sum| *sum <= target) % running.len());
                (self.costs_with(&centre, &costs), centre)
            });
            let ((lower, _), centre) =
                candidates.min_by(|a, b| a.0.1.total_cmp(&b.0.1)).expect("a try");
            costs = lower;
            centres.extend(centre);
        }
        Ok(centres)
    }

    /// The rows' costs with one more centre, and their sum.
    fn costs_with(&self, centre: &[f64], costs: &[f64]) -> (Vec<f64>, f64) {
        let mut new = vec![0.0; costs.len()];
        dispatch!(_ => {
            for ((values, at), scale) in self.sample.columns().iter().zip(centre).zip(&self.scales) {
                let factor = scale.recip();
                for (distance, value) in new.iter_mut().zip(values) {
                    // `max` turns the NaN of a missing value into 0.
                    *distance += ((value - at) * factor).powi(2).max(0.0);
                }
            }
            for ((new, old), weight) in new.iter_mut().zip(costs).zip(self.sample.weights()) {
                *new = old.min(*new * weight);
            }
        });
        let total = ndarray::aview1(&new).sum();
        (new, total)
    }

    /// A row of the sample, with the column's mean for a missing value.
    pub fn row(&self, row: usize) -> Vec<f64> {
        let columns = self.sample.columns().iter().zip(&self.means);
        columns
            .map(|(values, mean)| if values[row].is_nan() { *mean } else { values[row] })
            .collect()
    }
}

/// The places of the values, lowest first.
pub fn ranking(values: impl Iterator<Item = f64>) -> Vec<usize> {
    let mut ranked: Vec<_> = values.enumerate().collect();
    ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
    ranked.into_iter().map(|(place, _)| place).collect()
}
