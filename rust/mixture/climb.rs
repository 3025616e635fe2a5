//! The EM loop: from a start to the optimum above it.

use super::accelerate::{Accelerator, Proposal};
use super::maximize::maximize;
use super::ridge::Ridge;
use super::{Fixed, Floor, Mixture, Source, Statistics, Wanted};
use crate::{Result, Runtime};

/// A climb has hope while this many times its recent gain would make up its lag.
const HOPE: f64 = 50.0;
/// A step that gains less than this moves nothing that can be measured.
const STANDSTILL: f64 = 1e-22;
/// An estimate under this share of the tolerance needs no word from the likelihood, which with
/// nearly singular covariances is the noisier of the two.
const SETTLED: f64 = 1e-4;

#[derive(Clone, Copy)]
pub struct Stopping {
    /// The gain in mean log-likelihood below which a climb has converged.
    pub tolerance: f64,
    pub max_iterations: usize,
}

#[derive(Clone, Copy)]
pub struct Rules<'a> {
    pub stopping: Stopping,
    pub accelerate: bool,
    pub fixed: Fixed,
    pub floor: &'a Floor,
    pub ridge: Option<&'a Ridge>,
    /// The climb is given up once it has no hope of reaching this mean log-likelihood.
    pub rival: f64,
    /// Whether each iteration is reported.
    pub watched: bool,
}

/// Where a climb ended.
#[derive(Clone)]
pub struct Summit {
    pub mixture: Mixture,
    /// The mean log-likelihood and the ambiguity of `mixture` itself.
    pub log_likelihood: f64,
    pub ambiguity: f64,
    /// The statistics from which `mixture` was made.
    pub statistics: Statistics,
    /// The mean log-likelihood after each iteration.
    pub history: Vec<f64>,
    pub converged: bool,
    pub accelerator: Accelerator,
}

/// An extrapolated step is kept only if it loses no likelihood, and the last step is plain EM.
/// The climb has converged once both the last gain and the estimate of all further gain are
/// under the tolerance.
pub fn climb(
    source: &dyn Source,
    mut mixture: Mixture,
    mut accelerator: Accelerator,
    rules: Rules,
    runtime: &Runtime,
) -> Result<Summit> {
    let Stopping { tolerance, max_iterations } = rules.stopping;
    let measure = |mixture: &Mixture, wanted| -> Result<Statistics> {
        let mut statistics = source.statistics(mixture, wanted, runtime)?;
        if let Some(ridge) = rules.ridge.filter(|ridge| ridge.is_needed_by(mixture)) {
            ridge.apply(mixture, &mut statistics);
        }
        Ok(statistics)
    };
    let mut statistics = measure(&mixture, Wanted::Moments)?;
    let (mut log_likelihood, mut ambiguity) = (statistics.log_likelihood(), statistics.ambiguity());
    let (mut history, mut last_gain, mut converged) = (Vec::new(), f64::INFINITY, false);

    let mut is_last = max_iterations == 0;
    while !is_last {
        let update = maximize(&mixture, &statistics, rules.fixed, rules.floor, runtime)?;
        let Proposal { gain_left, leap } = match rules.accelerate {
            true => accelerator.propose(&mixture, &update, rules.floor, runtime)?,
            false => Proposal { gain_left: 0.0, leap: None },
        };
        let stands_still = rules.accelerate && gain_left < STANDSTILL;
        let is_settled = rules.accelerate && !history.is_empty() && gain_left < SETTLED * tolerance;
        let has_slowed = stands_still || is_settled || last_gain.abs() < tolerance;
        converged = has_slowed && gain_left < tolerance;
        let is_hopeless = log_likelihood + HOPE * last_gain.max(gain_left) < rules.rival;
        is_last = converged || is_hopeless || history.len() + 1 == max_iterations;

        // At a standstill, the statistics hold for the update too.
        let mut landing = (stands_still && is_last).then(|| (update.clone(), statistics.clone()));
        if let Some(leap) = leap.filter(|_| !is_last) {
            let there = measure(&leap, Wanted::Moments)?;
            if there.log_likelihood() >= log_likelihood {
                accelerator.succeed();
                landing = Some((leap, there));
            } else {
                accelerator.fail();
            }
        }
        let wanted = if is_last { Wanted::Likelihood } else { Wanted::Moments };
        let reached;
        (reached, mixture) = match landing {
            Some((leap, there)) => (there, leap),
            None => (measure(&update, wanted)?, update),
        };
        last_gain = reached.log_likelihood() - log_likelihood;
        (log_likelihood, ambiguity) = (reached.log_likelihood(), reached.ambiguity());
        history.push(log_likelihood);
        if !is_last {
            statistics = reached;
        }
        if rules.watched {
            let total = if is_last { history.len() } else { max_iterations };
            runtime.report(history.len(), total, log_likelihood)?;
        }
        runtime.check()?;
    }
    Ok(Summit { mixture, log_likelihood, ambiguity, statistics, history, converged, accelerator })
}
