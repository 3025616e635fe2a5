//! Mixtures to start from. Each comes from centres: a row goes to the nearest, in standardised
//! columns, and each cluster gives its own weight, mean and covariance.

use super::flaws::{Judge, pooled_deviation};
use super::maximize::maximize;
use super::{Covariance, Fixed, Mixture, Sample, Source, Survey, Wanted};
use crate::rng::Rng;
use crate::{Result, Runtime, dispatch};

const MAX_LLOYD_STEPS: usize = 10;
/// k-means stops once a step lowers the squared distances by less than this share.
const LLOYD_TOLERANCE: f64 = 0.01;
/// Components this much narrower than the clusters make EM's assignments hard. So k-means needs
/// no kernels of its own, and takes weights and missing values as EM does.
const SHARPNESS: f64 = 1e-8;

/// How centres are chosen.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Method {
    /// Lloyd's algorithm from `Spread` centres.
    KMeans,
    /// Rows that lie far apart: k-means++ (Arthur and Vassilvitskii 2007).
    Spread,
    /// Random rows.
    Rows,
    /// The means of random parts of the data.
    Partition,
}

/// The parts of the start that the user gives.
#[derive(Clone)]
pub struct Given {
    /// Its other parts are placeholders.
    pub mixture: Mixture,
    pub parts: Fixed,
}

impl Given {
    pub(super) fn is_whole(&self) -> bool {
        self.parts.weights && self.parts.means && self.parts.covariances
    }

    pub(super) fn impose(&self, start: &mut Mixture) {
        let (Self { mixture, parts }, Mixture { weights, means, whiteners, .. }) = (self, start);
        for (is_given, own, given) in [
            (parts.weights, weights, &mixture.weights),
            (parts.means, means, &mixture.means),
            (parts.covariances, whiteners, &mixture.whiteners),
        ] {
            if is_given {
                own.clone_from(given);
            }
        }
    }
}

/// Makes starts on one sample, with each column measured in its own scale.
pub struct Starter<'a> {
    pub sample: &'a Sample,
    pub survey: &'a Survey,
    pub judge: &'a Judge,
    pub covariance: Covariance,
    pub scales: Vec<f64>,
    pub runtime: &'a Runtime<'a>,
}

impl Starter<'_> {
    /// Measures columns by their deviations within the components of an earlier fit. Those show
    /// the clusters better than the overall ones, which shrink the very columns that part them.
    pub fn rescaled(mut self, earlier: &Mixture) -> Self {
        for (column, scale) in self.scales.iter_mut().enumerate() {
            let within = pooled_deviation(earlier, 0..earlier.count(), column).unwrap_or(*scale);
            // A column that others nearly determine must not drown them.
            *scale = within.max(0.05 * *scale);
        }
        self
    }

    pub fn fresh(&self, method: Method, count: usize, rng: &mut Rng) -> Result<Mixture> {
        self.clusters(match method {
            Method::KMeans => self.lloyd(self.seed(Vec::new(), count, Seeding::Greedy, rng)?)?,
            Method::Spread => self.seed(Vec::new(), count, Seeding::Spread, rng)?,
            Method::Rows => self.seed(Vec::new(), count, Seeding::Even, rng)?,
            Method::Partition => {
                // Such means lie close to the overall mean, in random directions.
                let means = self.survey.means().repeat(count).into_iter();
                let near = means.zip(self.scales.iter().cycle());
                self.lloyd(near.map(|(mean, scale)| mean + 0.1 * scale * rng.normal()).collect())?
            }
        })
    }

    /// k-means from the means of an earlier fit, with a new centre where one is needed most.
    pub fn relocated(&self, earlier: &Mixture, count: usize, rng: &mut Rng) -> Result<Mixture> {
        let kept = self.with_room(earlier, count, rng).means;
        self.clusters(self.lloyd(self.seed(kept, count, Seeding::Greedy, rng)?)?)
    }

    /// An earlier fit in which a component has budded a narrower one. No partition by nearest
    /// centres gives such a peak on a broad base.
    pub fn budded(&self, earlier: &Mixture, count: usize, rng: &mut Rng) -> Mixture {
        let mut start = self.with_room(earlier, count, rng);
        while start.count() < count {
            let waits = start.weights.iter().map(|weight| -rng.uniform().ln() / weight);
            let (host, mut mean) = (lowest(waits), vec![0.0; start.dim]);
            let place: Vec<_> = (0..start.dim).map(|_| 0.8 * rng.normal()).collect();
            start.unwhiten(host, &place, &mut mean);
            if start.covariance != Covariance::Tied {
                // A third of the volume, or in many dimensions nearly the same width.
                let narrowing = 3f64.powf(1.0 / start.dim as f64);
                let whitener: Vec<_> =
                    start.whitener(host).iter().map(|it| it * narrowing).collect();
                start.whiteners.extend(whitener);
            }
            start.means.extend(mean);
            start.weights.push(0.3 * start.weights[host]);
            start.weights[host] *= 0.7;
        }
        start
    }

    /// An earlier fit with fewer than `count` components. If one must go, it is likely to be one
    /// that crowds another, and that other takes over its weight.
    fn with_room(&self, earlier: &Mixture, count: usize, rng: &mut Rng) -> Mixture {
        let (mut kept, all) = (earlier.clone(), 0..earlier.count());
        if earlier.count() >= count {
            let apart = |a, b| {
                if a == b { f64::MAX } else { self.distance(earlier.mean(a), earlier.mean(b)) }
            };
            let nearest = |k| lowest(all.clone().map(|other| apart(k, other)));
            let loss = |k: usize| earlier.weights[k] * apart(k, nearest(k));
            let spare = lowest(all.clone().map(|k| loss(k) * rng.uniform().powi(2)));
            let heir = nearest(spare);
            let share = earlier.weights[spare] / (earlier.weights[spare] + earlier.weights[heir]);
            kept.weights[heir] += earlier.weights[spare];
            for (mean, other) in kept.means[heir * kept.dim..].iter_mut().zip(earlier.mean(spare)) {
                *mean += share * (other - *mean);
            }
            kept.remove(spare);
        }
        kept
    }

    /// A component on each row of the sample.
    pub fn atoms(&self) -> Mixture {
        self.sharp(
            self.covariance,
            (0..self.sample.count()).flat_map(|row| self.row(row)).collect(),
        )
    }

    /// The clusters around some centres, as a mixture.
    pub fn clusters(&self, centres: Vec<f64>) -> Result<Mixture> {
        let (sharp, floor) = (self.sharp(self.covariance, centres), &self.judge.floor);
        let statistics = self.sample.statistics(&sharp, Wanted::Moments, self.runtime)?;
        let clusters = maximize(&sharp, &statistics, Fixed::default(), floor, self.runtime)?;
        let flaws = self.judge.inspect(&clusters, &statistics, self.runtime)?;
        let mut start = flaws.widened.unwrap_or(clusters);
        // A centre that won no rows gets a fair chance.
        for k in flaws.empty {
            start.weights[k] = 0.1 / start.count() as f64;
        }
        start.normalize();
        Ok(start)
    }

    fn sharp(&self, covariance: Covariance, centres: Vec<f64>) -> Mixture {
        let deviations: Vec<_> = self.scales.iter().map(|scale| SHARPNESS * scale).collect();
        Mixture::around(covariance, centres, &deviations)
    }

    fn lloyd(&self, centres: Vec<f64>) -> Result<Vec<f64>> {
        let only_means = Fixed { weights: true, means: false, covariances: true };
        let (mut sharp, mut before) = (self.sharp(Covariance::Diagonal, centres), f64::INFINITY);
        for _ in 0..MAX_LLOYD_STEPS {
            let statistics = self.sample.statistics(&sharp, Wanted::Moments, self.runtime)?;
            sharp = maximize(&sharp, &statistics, only_means, &self.judge.floor, self.runtime)?;
            let distances = -statistics.log_likelihood();
            if distances > (1.0 - LLOYD_TOLERANCE) * before {
                break;
            }
            before = distances;
        }
        Ok(sharp.means)
    }

    /// Adds rows to `centres` until there are `count`. No row is taken twice while others are left.
    fn seed(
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
    fn row(&self, row: usize) -> Vec<f64> {
        let columns = self.sample.columns().iter().zip(&self.survey.columns);
        columns
            .map(|(values, all)| if values[row].is_nan() { all.mean } else { values[row] })
            .collect()
    }

    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).zip(&self.scales).map(|((a, b), scale)| ((a - b) / scale).powi(2)).sum()
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Seeding {
    /// By weight alone.
    Even,
    /// By weight times squared distance from the centres so far.
    Spread,
    /// The best of several `Spread` draws.
    Greedy,
}

/// The place of the lowest value.
fn lowest(values: impl Iterator<Item = f64>) -> usize {
    values.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(place, _)| place)
}
