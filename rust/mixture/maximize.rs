//! The M step: the mixture that explains some statistics best.

use super::triangle::add_multiple;
use super::{Covariance, Floor, Mixture, Source, Statistics, Wanted};
use crate::{Result, Runtime, ensure};

/// A component with less than this share of the rows is empty, and keeps its place.
const EMPTY: f64 = 1e-200;
/// With less than this it may still move towards the rows, but keeps its covariance.
const SHAPELESS: f64 = 1e-18;

/// The parameters that stay as they are.
#[derive(Clone, Copy, Default)]
pub struct Fixed {
    pub weights: bool,
    pub means: bool,
    pub covariances: bool,
}

/// The mixture after `old`, under which `statistics` were gathered.
pub fn maximize(
    old: &Mixture,
    statistics: &Statistics,
    fixed: Fixed,
    floor: &Floor,
    runtime: &Runtime,
) -> Result<Mixture> {
    let mut new = old.clone();
    for (k, mean) in new.means.chunks_exact_mut(old.dim).enumerate() {
        let (mass, sums) = (statistics.mass(k), statistics.sums(k));
        let share = mass / statistics.weight();
        if !fixed.weights {
            new.weights[k] = share.max(EMPTY);
        }
        if !fixed.means && share > EMPTY {
            add_multiple(mean, mass.recip(), sums);
        }
    }
    if !fixed.covariances {
        let whiteners = new.whiteners.chunks_exact_mut(old.entries()).enumerate();
        runtime.for_each(
            whiteners,
            old.covariance.algebra_cost(old.dim),
            |(group, whitener)| {
                if let Some(covariance) = covariance(old, statistics, group, fixed) {
                    whitener.copy_from_slice(&floor.whiten(covariance)?);
                }
                Ok(())
            },
        )?;
    }
    ensure!(
        new.is_valid(),
        "the fit overflowed, as X lies too far from the start; check means_init and precisions_init"
    );
    Ok(new)
}

/// One of the covariances of the statistics, unless it has no rows.
pub fn covariance(
    old: &Mixture,
    statistics: &Statistics,
    group: usize,
    fixed: Fixed,
) -> Option<Vec<f64>> {
    let members =
        if old.covariance == Covariance::Tied { 0..old.count() } else { group..group + 1 };
    let (mut scatter, mut total) = (statistics.squares(group).to_vec(), 0.0);
    for (mass, sums) in members.map(|k| (statistics.mass(k), statistics.sums(k))) {
        if mass <= EMPTY * statistics.weight() {
            continue;
        }
        total += mass;
        // The squares are about the old mean, and are wanted about the new one.
        for column in 0..if fixed.means { 0 } else { old.dim } {
            let line = &mut scatter[old.covariance.row(old.dim, column)];
            add_multiple(line, -sums[column] / mass, &sums[column + 1 - line.len()..]);
        }
    }
    scatter.iter_mut().for_each(|entry| *entry /= total);
    if old.covariance == Covariance::Spherical {
        let mean = scatter.iter().sum::<f64>() / old.dim as f64;
        scatter.fill(mean);
    }
    (total > SHAPELESS * statistics.weight()).then_some(scatter)
}

/// One EM step for a stream (Neal and Hinton 1998), in which `old` stands for earlier rows of
/// weight `seen`. Also gives the mean log-likelihood that the new rows had under `old`.
pub fn absorb(
    source: &dyn Source,
    old: &Mixture,
    seen: f64,
    fixed: Fixed,
    floor: &Floor,
    runtime: &Runtime,
) -> Result<(Mixture, f64)> {
    ensure!(floor.least.len() == old.dim, "the variance floor belongs to another mixture");
    let mut statistics = source.statistics(old, Wanted::Moments, runtime)?;
    let log_likelihood = statistics.log_likelihood();
    let mut covariances = old.covariances(runtime)?;
    for column in 0..old.dim {
        // The floor's addition is made again below.
        let mut variances = covariances.column_mut(old.covariance.diagonal(old.dim, column));
        variances -= floor.added;
    }
    for (k, weight) in old.weights.iter().enumerate() {
        statistics.add_centred(k, weight * seen, covariances.row(old.group(k)));
    }
    Ok((maximize(old, &statistics, fixed, floor, runtime)?, log_likelihood))
}
