//! Components whose likelihood means nothing.
//!
//! The likelihood grows without bound as a component shrinks onto a few rows or onto repeated
//! values. Such a mixture is therefore judged by the likelihood that it has once those components
//! are as wide as the others, and with a handicap.

use super::maximize::{covariance, maximize};
use super::{Covariance, Fixed, Floor, Mixture, Sample, Source, Statistics, Survey, Wanted};
use crate::{Result, Runtime};

/// A flawed mixture wins only by this much mean log-likelihood: when each sound one misses a
/// whole cluster.
const HANDICAP: f64 = 0.1;
/// A deviation under this share of the usual one is thin.
const THIN: f64 = 0.06;
/// A thin component is believed once it has this many times the rows that fix a covariance.
const BELIEVED: f64 = 5.0;

/// What is known of the data as a whole.
pub struct Judge {
    pub floor: Floor,
    /// The columns in which even `overall` lies on the floor.
    flat: Vec<bool>,
    /// One component for all rows.
    pub overall: Mixture,
    observations: f64,
    fixed: Fixed,
}

#[derive(Clone, Default)]
pub struct Flaws {
    /// The components that only the floor keeps from shrinking further.
    pub collapsed: Vec<usize>,
    /// The components that hold under half a row.
    pub empty: Vec<usize>,
    /// The columns that are constant, or that the columns before them determine.
    pub redundant: Vec<usize>,
    /// The mixture with its collapsed and spurious components widened, if it has any.
    pub widened: Option<Mixture>,
    /// The mean log-likelihood that its small components may owe to chance.
    pub chance: f64,
}

impl Judge {
    pub fn new(
        covariance: Covariance,
        fixed: Fixed,
        survey: &Survey,
        sample: &Sample,
        runtime: &Runtime,
    ) -> Result<Self> {
        let floor = Floor::new(covariance, None, survey, sample)?;
        let start = Mixture::around(covariance, survey.means(), &survey.scales());
        let statistics = sample.statistics(&start, Wanted::Moments, runtime)?;
        let overall = maximize(&start, &statistics, Fixed::default(), &floor, runtime)?;
        let mut flat = raised(&start, &statistics, 0, Fixed::default(), &floor);
        for (flat, column) in flat.iter_mut().zip(&survey.columns) {
            *flat |= column.variance == 0.0 && covariance != Covariance::Spherical;
        }
        Ok(Self { floor, flat, overall, observations: survey.observations(), fixed })
    }

    /// `statistics` are those from which `mixture` was made.
    pub fn inspect(
        &self,
        mixture: &Mixture,
        statistics: &Statistics,
        runtime: &Runtime,
    ) -> Result<Flaws> {
        let (dim, is_tied) = (mixture.dim, mixture.covariance == Covariance::Tied);
        let rows = |k: usize| statistics.mass(k) / statistics.weight() * self.observations;
        let empty = (0..mixture.count()).filter(|k| rows(*k) < 0.5).collect();
        let mut flaws = Flaws { empty, ..Flaws::default() };
        if self.fixed.covariances {
            return Ok(flaws);
        }
        let find = |group| Ok(raised(mixture, statistics, group, self.fixed, &self.floor));
        let raised =
            runtime.map(0..mixture.groups(), mixture.covariance.algebra_cost(dim), find)?;
        // One gross outlier makes the whole look flat too, but not the components.
        let held = || (0..mixture.count()).filter(|k| rows(*k) >= 0.5);
        let is_flat = |column: &usize| {
            self.flat[*column] && held().all(|k| raised[mixture.group(k)][*column])
        };
        let (redundant, free): (Vec<_>, Vec<_>) = (0..dim).partition(is_flat);
        flaws.redundant = redundant;
        let needed = 1.5 + if mixture.covariance.is_diagonal() { 1 } else { free.len() } as f64;

        for k in 0..if mixture.covariance == Covariance::Full { mixture.count() } else { 0 } {
            if rows(k) >= needed {
                flaws.chance += chance(rows(k), free.len() as f64) / self.observations;
            } else if let Some(own) =
                covariance(mixture, statistics, k, self.fixed).filter(|_| mixture.count() > 1)
            {
                let variances = own.iter().step_by(dim + 1).zip(&self.floor.least);
                let deviations = variances.map(|(own, least)| own.max(*least).sqrt());
                flaws.widened.get_or_insert_with(|| mixture.clone()).decorrelate(k, deviations);
            }
        }
        for &column in &free {
            let sound = (0..mixture.groups()).filter(|group| !raised[*group][column]);
            let usual = pooled_deviation(mixture, sound, column);
            let usual = usual.unwrap_or(self.overall.deviation(0, column));
            for group in 0..mixture.groups() {
                let rows = if is_tied { self.observations } else { rows(group) };
                let is_thin = mixture.deviation(group, column) < THIN * usual;
                let is_spurious = rows < needed || (is_thin && rows < BELIEVED * needed);
                if raised[group][column] || (is_spurious && mixture.count() > 1) {
                    flaws
                        .widened
                        .get_or_insert_with(|| mixture.clone())
                        .widen(group, column, usual);
                }
            }
        }
        let is_collapsed = |k: &usize| free.iter().any(|column| raised[mixture.group(*k)][*column]);
        flaws.collapsed = (0..mixture.count()).filter(is_collapsed).collect();
        Ok(flaws)
    }
}

impl Flaws {
    /// The mean log-likelihood by which a mixture with these flaws competes.
    pub fn merit(
        &self,
        log_likelihood: f64,
        source: &dyn Source,
        runtime: &Runtime,
    ) -> Result<f64> {
        let Some(widened) = &self.widened else { return Ok(log_likelihood) };
        let fair = source.statistics(widened, Wanted::Likelihood, runtime)?.log_likelihood();
        Ok(fair.min(log_likelihood) - HANDICAP)
    }
}

/// About the log-likelihood that a full covariance gains, beyond the usual, when a search may
/// choose its few rows so that they lie nearly in a plane.
fn chance(rows: f64, dim: f64) -> f64 {
    dim * (dim + 1.0) / 2.0 * ((dim - 1.0) / (rows - dim)).min(1.5)
}

/// The root of the mean variance of a column in some components, unless they weigh nothing.
pub fn pooled_deviation(
    mixture: &Mixture,
    components: impl Iterator<Item = usize>,
    column: usize,
) -> Option<f64> {
    let (mut sum, mut total) = (0.0, 0.0);
    for k in components {
        sum += mixture.weights[k] * mixture.deviation(k, column).powi(2);
        total += mixture.weights[k];
    }
    (total > 1e-100).then(|| (sum / total).sqrt())
}

/// The columns in which a covariance of the statistics lies under the floor.
fn raised(
    mixture: &Mixture,
    statistics: &Statistics,
    group: usize,
    fixed: Fixed,
    floor: &Floor,
) -> Vec<bool> {
    let covariance = covariance(mixture, statistics, group, fixed);
    covariance.map_or(vec![false; mixture.dim], |covariance| floor.holds(covariance))
}
