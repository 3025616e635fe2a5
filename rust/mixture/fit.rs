//! A whole fit, with the choice of the number of components.

use super::climb::Summit;
use super::search::{Problem, Solution};
use super::{Covariance, Fixed, Floor, Given, Method, Mixture, Source, Stopping, Wanted};
use crate::{Result, Runtime, ensure};

/// An open search stops after this many counts in a row that are no better.
const PATIENCE: usize = 3;
/// Counts are compared after climbs to this tolerance, and only the winner goes on.
const COMPARING: f64 = 1e-6;

/// The numbers of components to choose from.
pub enum Counts {
    /// All of these, in rising order.
    Listed(Vec<usize>),
    /// From 1 for as long as it helps, but not beyond this.
    UpTo(usize),
}

impl Counts {
    pub(super) fn largest(&self) -> usize {
        match self {
            Self::Listed(counts) => counts.iter().copied().max().unwrap_or(0),
            Self::UpTo(largest) => *largest,
        }
    }
}

#[derive(Clone, Copy)]
pub enum Criterion {
    /// Schwarz's, which is also the minimum description length.
    Bayesian,
    Akaike,
    /// The Bayesian criterion with a charge for overlap (Biernacki, Celeux and Govaert 2000).
    IntegratedCompleted,
}

pub struct Options {
    pub counts: Counts,
    pub criterion: Criterion,
    pub covariance: Covariance,
    pub stopping: Stopping,
    pub accelerate: bool,
    /// An addition to every variance, in place of the relative floor.
    pub added: Option<f64>,
    /// The number of starts, or `None` for as many as are cheap.
    pub starts: Option<usize>,
    /// The method of all starts, or `None` for a variety.
    pub method: Option<Method>,
    pub given: Option<Given>,
    pub fixed: Fixed,
    pub seed: u64,
}

impl Options {
    /// The defaults for `count` full components.
    pub fn new(count: usize) -> Self {
        Self {
            counts: Counts::Listed(vec![count]),
            criterion: Criterion::Bayesian,
            covariance: Covariance::Full,
            stopping: Stopping { tolerance: 1e-8, max_iterations: 1000 },
            accelerate: true,
            added: None,
            starts: None,
            method: None,
            given: None,
            fixed: Fixed::default(),
            seed: 0,
        }
    }

    fn check(&self, dim: usize) -> Result<()> {
        let (tolerance, added) = (self.stopping.tolerance, self.added.unwrap_or(0.0));
        ensure!(tolerance >= 0.0, "tol is {tolerance}; give a number of at least 0");
        ensure!(
            (0.0..1e300).contains(&added),
            "reg_covar is {added}; give None or a number from 0"
        );
        ensure!(self.starts != Some(0), "n_init is 0; give at least 1");
        if let Some(Given { mixture, .. }) = &self.given {
            ensure!(
                matches!(&self.counts, Counts::Listed(counts) if *counts == [mixture.count()])
                    && (mixture.dim, mixture.covariance) == (dim, self.covariance),
                "the start has {} components of {} columns; n_components and X must agree with it",
                mixture.count(),
                mixture.dim
            );
        }
        self.covariance.check_size(self.counts.largest(), dim)
    }
}

/// One number of components that was tried.
pub struct Candidate {
    pub count: usize,
    /// The criterion: lower is better.
    pub score: f64,
    /// The mean log-likelihood of a row.
    pub log_likelihood: f64,
    /// Whether it has a collapsed or spurious component, and so competed with a handicap.
    pub is_flawed: bool,
}

pub struct Fit {
    pub mixture: Mixture,
    /// The mean log-likelihood of a row under `mixture`.
    pub log_likelihood: f64,
    /// The same after each iteration on all rows.
    pub history: Vec<f64>,
    pub converged: bool,
    pub collapsed: Vec<usize>,
    pub empty: Vec<usize>,
    /// The columns that are constant, or that the columns before them determine.
    pub redundant: Vec<usize>,
    pub candidates: Vec<Candidate>,
    pub floor: Floor,
    /// The total weight of the rows.
    pub weight: f64,
}

/// Fits a mixture to the rows of `source`, which have `dim` columns.
pub fn fit(source: &dyn Source, dim: usize, options: &Options, runtime: &Runtime) -> Result<Fit> {
    options.check(dim)?;
    let problem = Problem::new(source, options, runtime)?;
    let (mut counts, patience) = match &options.counts {
        Counts::Listed(counts) => (counts.clone(), usize::MAX),
        Counts::UpTo(largest) => ((1..=*largest).collect(), PATIENCE),
    };
    counts.truncate(counts.partition_point(|count| *count <= problem.distinct_rows()).max(1));
    let mut stopping = options.stopping;
    if counts.len() > 1 {
        stopping.tolerance = stopping.tolerance.max(COMPARING);
    }

    let judged = |solution: &Solution| assess(solution, options, problem.survey().observations());
    let (mut candidates, mut smaller) = (Vec::new(), None);
    let mut best: Option<(usize, f64, Solution)> = None;
    for (index, count) in counts.into_iter().enumerate() {
        let solution = problem.solve(count, smaller.as_ref(), stopping)?;
        let (candidate, rank) = judged(&solution);
        candidates.push(candidate);
        smaller = Some(solution.summit.mixture.clone());
        match &best {
            Some((winner, lowest, _)) if rank >= *lowest && index - winner >= patience => break,
            Some((_, lowest, _)) if rank >= *lowest => {}
            _ => best = Some((index, rank, solution)),
        }
    }
    let (winner, _, mut solution) = best.expect("there is a count");
    if stopping.tolerance > options.stopping.tolerance {
        let Summit { mixture, accelerator, .. } = solution.summit;
        solution = problem.finish(mixture, accelerator, options.stopping)?;
        candidates[winner] = judged(&solution).0;
    }

    let Solution { summit, flaws, .. } = solution;
    Ok(Fit {
        mixture: summit.mixture,
        log_likelihood: summit.log_likelihood,
        history: summit.history,
        converged: summit.converged,
        collapsed: flaws.collapsed,
        empty: flaws.empty,
        redundant: flaws.redundant,
        candidates,
        weight: problem.survey().weight,
        floor: problem.floor,
    })
}

/// A solution as a candidate, and the score by which it competes.
fn assess(solution: &Solution, options: &Options, observations: f64) -> (Candidate, f64) {
    let Solution { summit, flaws, merit } = solution;
    let parameters = summit.mixture.free_parameters(options.fixed);
    let score = |log_likelihood| {
        options.criterion.score(log_likelihood, summit.ambiguity, parameters, observations)
    };
    let candidate = Candidate {
        count: summit.mixture.count(),
        score: score(summit.log_likelihood),
        log_likelihood: summit.log_likelihood,
        is_flawed: flaws.widened.is_some(),
    };
    // Between counts, the criterion itself charges for chance.
    (candidate, score(merit + flaws.chance))
}

/// The mean log-likelihood of the rows, or a criterion that counts the parameters not fixed.
pub fn score(
    source: &dyn Source,
    mixture: &Mixture,
    criterion: Option<(Criterion, Fixed)>,
    runtime: &Runtime,
) -> Result<f64> {
    let totals = source.statistics(mixture, Wanted::Likelihood, runtime)?;
    ensure!(
        totals.weight() > 0.0,
        "X has no rows, or sample_weight is zero for all; give some weight"
    );
    let Some((criterion, fixed)) = criterion else { return Ok(totals.log_likelihood()) };
    let (parameters, observations) =
        (mixture.free_parameters(fixed), source.survey(runtime)?.observations());
    Ok(criterion.score(totals.log_likelihood(), totals.ambiguity(), parameters, observations))
}

impl Criterion {
    /// `log_likelihood` and `ambiguity` are means over the observations.
    fn score(
        self,
        log_likelihood: f64,
        ambiguity: f64,
        parameters: usize,
        observations: f64,
    ) -> f64 {
        let (misfit, price) = match self {
            Self::Bayesian => (-log_likelihood, observations.ln()),
            Self::Akaike => (-log_likelihood, 2.0),
            Self::IntegratedCompleted => (ambiguity - log_likelihood, observations.ln()),
        };
        2.0 * observations * misfit + price * parameters as f64
    }
}
