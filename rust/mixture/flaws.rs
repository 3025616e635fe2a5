//! Components whose likelihood means nothing.
//!
//! The likelihood grows without bound as a component shrinks onto a few rows or onto repeated
//! values. Such a mixture is therefore judged by the likelihood that it has once those components
//! are as wide as the others, and with a handicap.

use super::maximize::{self, maximize};
use super::{
    Covariance, Fixed, Floor, Mixture, Options, Sample, Source, Statistics, Survey, Wanted,
};
use crate::{Result, Runtime};

/// A flawed mixture wins only by a nat for each row of its flawed components and a little more, or
/// by this much mean log-likelihood: when each sound one misses a whole cluster.
const MAX_HANDICAP: f64 = 0.1;
/// A `reg_covar` above this share of a column's variance is meant to shape the covariances, and
/// what it holds up has not collapsed.
const PROP: f64 = 1e-3;
/// A deviation under this share of the usual one is thin.
const THIN: f64 = 0.06;
/// A thin component is believed once it has this many times the rows that fix a covariance.
const BELIEVED: f64 = 5.0;

/// What is known of the data as a whole.
pub struct Judge {
    pub floor: Floor,
    /// The columns in which even `overall` lies on the floor.
    flat: Vec<bool>,
    /// The columns that the user's addition holds up.
    propped: Vec<bool>,
    /// One component for all rows.
    pub overall: Mixture,
    pub survey: Survey,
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
    /// The mean log-likelihood by which the widened mixture must win.
    handicap: f64,
    /// The mean log-likelihood that its small components may owe to chance.
    pub chance: f64,
}

impl Judge {
    pub fn new(
        options: &Options,
        survey: Survey,
        sample: &Sample,
        runtime: &Runtime,
    ) -> Result<Self> {
        let Options { covariance, fixed, added, .. } = *options;
        let floor = Floor::new(covariance, None, &survey, sample)?;
        let start = Mixture::around(covariance, survey.means(), &survey.scales());
        let statistics = sample.statistics(&start, Wanted::Moments, runtime)?;
        let overall = maximize(&start, &statistics, Fixed::default(), &floor, runtime)?;
        let whole = maximize::covariance(&start, &statistics, 0, Fixed::default());
        let mut flat = floor.holds(whole.unwrap_or(vec![0.0; start.entries()]));
        for (flat, column) in flat.iter_mut().zip(&survey.columns) {
            *flat |= column.variance == 0.0 && covariance != Covariance::Spherical;
        }
        let is_propped =
            |variance| added.is_some_and(|added| variance > 0.0 && added > PROP * variance);
        let propped = survey.columns.iter().map(|column| is_propped(column.variance)).collect();
        Ok(Self { floor, flat, propped, overall, survey, fixed })
    }

    /// `statistics` are those from which `mixture` was made, on a sample of so many `draws`.
    pub fn inspect(
        &self,
        mixture: &Mixture,
        statistics: &Statistics,
        draws: f64,
        runtime: &Runtime,
    ) -> Result<Flaws> {
        let components = || 0..mixture.count();
        let (observations, share) =
            (self.survey.observations(), |k| statistics.mass(k) / statistics.weight());
        let seen = |k| observations.min(draws * self.survey.importance(mixture.mean(k)));
        let rows: Vec<_> = components().map(|k| share(k) * seen(k)).collect();
        let (empty, occupied): (Vec<_>, Vec<_>) = components().partition(|k| rows[*k] < 0.5);
        if self.fixed.covariances {
            return Ok(Flaws { empty, ..Flaws::default() });
        }
        let cost = mixture.covariance.algebra_cost(mixture.dim);
        let shapes = runtime.map(0..mixture.groups(), cost, |group| {
            let rows = if mixture.groups() == 1 { observations.min(draws) } else { rows[group] };
            let covariance = maximize::covariance(mixture, statistics, group, self.fixed);
            Ok(Shape::of(mixture, covariance, rows, self))
        })?;
        let is_held = |k: usize, column: usize| shapes[mixture.group(k)].held[column];
        // One gross outlier makes the whole look flat too, but not the components.
        let (redundant, free): (Vec<_>, Vec<_>) = (0..mixture.dim).partition(|column| {
            self.flat[*column] && occupied.iter().all(|k| is_held(*k, *column))
        });
        let collapsed =
            components().filter(|k| free.iter().any(|column| is_held(*k, *column))).collect();

        let dim = if mixture.covariance.is_diagonal() { 1.0 } else { free.len() as f64 };
        let mut chance: f64 = shapes.iter().map(|shape| shape.chance(dim)).sum();
        if draws.is_finite() {
            // A small component can pick its place among the clumps that only the sample has.
            let places = components().map(|k| -share(k).max(draws.recip()).ln());
            chance += (1 + mixture.dim) as f64 * places.sum::<f64>();
        }
        let widened = self.widened(mixture, &shapes, &free, dim);
        let is_widened =
            |k: &usize| widened.as_ref().is_some_and(|it| it.whitener(*k) != mixture.whitener(*k));
        let seen = observations.min(draws);
        let handicap =
            components().filter(is_widened).map(share).sum::<f64>() + 2.0 * seen.ln() / seen;
        let (handicap, chance) = (handicap.min(MAX_HANDICAP), chance / seen);
        Ok(Flaws { collapsed, empty, redundant, widened, handicap, chance })
    }

    /// Widens flawed covariances to the usual deviation in the `free` columns.
    fn widened(
        &self,
        mixture: &Mixture,
        shapes: &[Shape],
        free: &[usize],
        dim: f64,
    ) -> Option<Mixture> {
        let mut widened = None;
        let is_few =
            |shape: &Shape, times: f64| shapes.len() > 1 && shape.rows < times * needed(dim);
        for (group, shape) in shapes.iter().enumerate().filter(|(_, shape)| is_few(shape, 1.0)) {
            widened.get_or_insert_with(|| mixture.clone()).decorrelate(group, &shape.deviations);
        }
        for &column in free {
            let sound = (0..shapes.len()).filter(|group| !shapes[*group].held[column]);
            let usual = pooled_deviation(mixture, sound, column);
            let usual = usual.unwrap_or(self.overall.deviation(0, column));
            for (group, shape) in shapes.iter().enumerate() {
                let is_thin = mixture.deviation(group, column) < THIN * usual;
                let is_void = shape.held[column] || is_few(shape, 1.0);
                if is_void || (is_thin && is_few(shape, BELIEVED)) {
                    let least = if is_void { usual } else { THIN * usual };
                    widened.get_or_insert_with(|| mixture.clone()).widen(group, column, least);
                }
            }
        }
        widened
    }
}

/// What the rows of one covariance say of it.
struct Shape {
    rows: f64,
    /// The columns in which only the floor holds it.
    held: Vec<bool>,
    deviations: Vec<f64>,
}

impl Shape {
    fn of(mixture: &Mixture, covariance: Option<Vec<f64>>, rows: f64, judge: &Judge) -> Self {
        let Judge { floor, propped, survey, .. } = judge;
        let variance = |column: usize| {
            let own =
                covariance.as_ref().map(|it| it[mixture.covariance.diagonal(mixture.dim, column)]);
            own.unwrap_or(0.0).max(floor.least[column])
        };
        let deviations = (0..mixture.dim).map(|column| variance(column).sqrt()).collect();
        let mut held = covariance.map_or(vec![false; mixture.dim], |it| floor.holds(it));
        for (column, held) in held.iter_mut().enumerate() {
            // Gaps in a constant column are filled with the floor's own variance.
            let is_constant = survey.columns[column].variance == 0.0 && judge.flat[column];
            *held = (*held || is_constant) && !propped[column];
        }
        Self { rows, held, deviations }
    }

    /// About the log-likelihood that `dim` correlated columns gain, beyond the usual, when a search
    /// may choose their few rows so that they lie nearly in a plane.
    fn chance(&self, dim: f64) -> f64 {
        let share = if self.rows < needed(dim) { 0.0 } else { (dim - 1.0) / (self.rows - dim) };
        dim * (dim + 1.0) / 2.0 * share.min(1.5)
    }
}

/// The rows that fix a covariance of `dim` correlated columns, with a little to spare.
fn needed(dim: f64) -> f64 {
    dim + 1.5
}

impl Flaws {
    /// The mean log-likelihood by which a mixture with these flaws competes.
    pub fn merit(
        &self,
        log_likelihood: f64,
        source: &dyn Source,
        runtime: &Runtime,
    ) -> Result<f64> {
        let Some(widened) = &self.widened else { return Ok(log_likelihood - self.chance) };
        let fair = source.statistics(widened, Wanted::Likelihood, runtime)?.log_likelihood();
        Ok(fair.min(log_likelihood) - self.handicap - self.chance)
    }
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
