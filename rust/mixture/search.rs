//! The search for the best optimum with a given number of components.
//!
//! Many starts climb a little on a small sample, the best few climb on a larger one, and the winner
//! climbs on all rows.

use std::sync::OnceLock;

use super::accelerate::Accelerator;
use super::centres::Space;
use super::climb::{Rules, Stopping, Summit, climb};
use super::effort::{Effort, SAME, Turn, iteration_cost};
use super::flaws::{Flaws, Judge};
use super::ridge::Ridge;
use super::scales::Scales;
use super::start::Starter;
use super::{Covariance, Floor, Method, Mixture, Options, Sample, Source, Survey, Wanted};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

/// The optima that are remembered, and how many of them climb on.
const OPTIMA: usize = 16;
const FINALISTS: usize = 3;
/// What a scout may yet gain, as it stops early.
const SHORTFALL: f64 = 0.003;
const SCOUTING: Stopping = Stopping { tolerance: 3e-5, max_iterations: 60 };
const FINAL_ROUND: Stopping = Stopping { tolerance: 3e-6, max_iterations: 100 };

/// An optimum, and how it competes.
#[derive(Clone)]
pub struct Solution {
    pub summit: Summit,
    pub flaws: Flaws,
    pub merit: f64,
}

/// The data, and what is learnt of them once for all starts and counts.
pub struct Problem<'a> {
    source: &'a dyn Source,
    options: &'a Options,
    runtime: &'a Runtime<'a>,
    judge: Judge,
    pub floor: Floor,
    ridge: Option<Ridge>,
    scales: OnceLock<Scales>,
    sample: Sample,
    /// Whether the sample holds all rows.
    is_whole: bool,
}

impl<'a> Problem<'a> {
    pub fn new(source: &'a dyn Source, options: &'a Options, runtime: &'a Runtime) -> Result<Self> {
        let survey = source.survey(runtime)?;
        survey.check()?;
        let (covariance, dim) = (options.covariance, survey.columns.len());
        let size = match &options.given {
            Some(given) if given.is_whole() => glimpse_size(covariance, dim),
            _ => large_size(covariance, options.counts.largest(), dim, survey.rows),
        };
        let is_whole = survey.rows <= size as f64;
        let mut sample = source.sample(&survey, size, options.seed, runtime)?.distinct();
        sample.draws = if is_whole { f64::INFINITY } else { size as f64 };
        let glimpse = sample.thinned(glimpse_size(covariance, dim), options.seed, runtime)?;
        let glimpse = glimpse.as_ref().unwrap_or(&sample);
        let judge = Judge::new(options, survey.clone(), glimpse, runtime)?;
        let floor = match options.added {
            None => judge.floor.clone(),
            added => Floor::new(covariance, added, &survey, glimpse)?,
        };
        let ridge = Ridge::new(&survey, glimpse).filter(|_| options.added.is_none());
        Ok(Self {
            source,
            options,
            runtime,
            judge,
            floor,
            ridge,
            scales: OnceLock::new(),
            sample,
            is_whole,
        })
    }

    pub fn survey(&self) -> &Survey {
        &self.judge.survey
    }

    fn scales(&self) -> &Scales {
        self.scales
            .get_or_init(|| Scales::new(self.options.covariance, self.survey(), &self.sample))
    }

    /// The most components that the data can tell apart.
    pub fn distinct_rows(&self) -> usize {
        if self.is_whole { self.sample.count() } else { self.survey().rows as usize }
    }

    /// The best mixture of `count` components. `smaller` is the best of fewer, if that is known.
    pub fn solve(
        &self,
        count: usize,
        smaller: Option<&Mixture>,
        stopping: Stopping,
    ) -> Result<Solution> {
        let distinct = self.distinct_rows();
        ensure!(
            count <= distinct,
            "n_components is {count}, but X has only {distinct} distinct rows; use fewer components"
        );
        let start = match &self.options.given {
            Some(given) if given.is_whole() => given.mixture.clone(),
            Some(given) if given.parts.means => given.complete(
                self.starter(&self.sample, count, 0).clusters(given.mixture.means.clone())?,
            ),
            None if count == 1 => self.judge.overall.clone(),
            Some(given) if count == 1 => given.complete(self.judge.overall.clone()),
            None if count == self.sample.count() => self.starter(&self.sample, count, 0).atoms(),
            _ => return self.search(count, smaller, stopping),
        };
        self.finish(start, Accelerator::default(), stopping)
    }

    fn search(
        &self,
        count: usize,
        smaller: Option<&Mixture>,
        stopping: Stopping,
    ) -> Result<Solution> {
        let (covariance, dim) = (self.options.covariance, self.survey().columns.len());
        let size = small_size(covariance, count, dim);
        let small = self.sample.thinned(size, self.options.seed, self.runtime)?;
        let cost = |rows| iteration_cost(covariance, count, dim, rows);
        let scouted = small.as_ref().unwrap_or(&self.sample);
        let rows = self.distinct_rows();
        let mut effort =
            Effort::new(self.options.starts, cost(scouted.count()), cost(rows), rows * count);
        effort.needs_within = self.scales().differ();
        if self.options.starts == Some(1) && self.is_whole {
            let start = self.start(self.starter(scouted, count, 0), effort.turn(0), smaller)?;
            return self.finish(start, Accelerator::default(), stopping);
        }
        // By this much mean log-likelihood a mixture may lag on the small sample and still win.
        let luck = small.as_ref().map_or(0.0, |small| 0.5 / (small.count() as f64).sqrt());
        let mut scouts = self.scout(scouted, count, smaller, effort, luck)?;
        if small.is_some() && scouts.len() > 1 {
            self.rank_on_more_rows(&mut scouts)?;
        }
        if self.is_whole {
            return self.final_round(scouts, luck, Rules { watched: true, ..self.rules(stopping) });
        }
        let Summit { mixture, accelerator, .. } =
            self.final_round(scouts, luck, self.rules(FINAL_ROUND))?.summit;
        self.finish(mixture, accelerator, stopping)
    }

    /// Climbs on all rows.
    pub fn finish(
        &self,
        start: Mixture,
        accelerator: Accelerator,
        stopping: Stopping,
    ) -> Result<Solution> {
        self.climb(
            self.is_whole.then_some(&self.sample),
            start,
            accelerator,
            Rules { watched: true, ..self.rules(stopping) },
        )
    }

    /// Climbs a little from many starts, and returns the optima, best first.
    fn scout(
        &self,
        sample: &Sample,
        count: usize,
        smaller: Option<&Mixture>,
        mut effort: Effort,
        luck: f64,
    ) -> Result<Vec<Solution>> {
        let mut optima = Vec::<Solution>::new();
        while let Some(round) = effort.next_round() {
            // The starts of a round run side by side, and each learns from the rounds before.
            let earlier = optima.first().map(|best| &best.summit.mixture).or(smaller);
            let best = optima.first().filter(|_| !effort.is_trifle());
            let rival = best.map_or(f64::NEG_INFINITY, |best| best.merit - luck);
            let rules = Rules { rival, ..self.rules(SCOUTING) };
            let solutions = self.runtime.map(round, effort.start_cost(), |index| {
                let start =
                    self.start(self.starter(sample, count, index), effort.turn(index), earlier)?;
                self.climb(Some(sample), start, Accelerator::default(), rules)
            })?;
            for solution in solutions {
                let lead = optima.first().map_or(f64::MAX, |best| solution.merit - best.merit);
                effort.record(&solution.summit, lead);
                insert(&mut optima, solution);
            }
        }
        Ok(optima)
    }

    /// On its own rows a scout looks better than it could become, and on others as much worse.
    fn rank_on_more_rows(&self, scouts: &mut [Solution]) -> Result<()> {
        for Solution { summit, flaws, merit } in &mut *scouts {
            let there =
                self.sample.statistics(&summit.mixture, Wanted::Likelihood, self.runtime)?;
            *merit =
                merit.midpoint(flaws.merit(there.log_likelihood(), &self.sample, self.runtime)?);
        }
        scouts.sort_by(|a, b| b.merit.total_cmp(&a.merit));
        Ok(())
    }

    /// What makes start number `index`.
    fn starter<'b>(&'b self, sample: &'b Sample, count: usize, index: usize) -> Starter<'b> {
        let (Self { judge, runtime, options, .. }, survey) = (self, self.survey());
        let space = Space {
            sample,
            means: survey.means(),
            scales: self.scales().standard.clone(),
            floor: &judge.floor,
            runtime,
        };
        let rng = Rng::stream(options.seed, (count as u64) << 32 | index as u64);
        Starter { space, scales: self.scales(), judge, covariance: options.covariance, count, rng }
    }

    fn start(&self, starter: Starter, turn: Turn, earlier: Option<&Mixture>) -> Result<Mixture> {
        let turn = match (self.options.method, turn) {
            (None, turn) | (Some(Method::KMeans), turn @ Turn::Within) => turn,
            (Some(method), _) => Turn::Fresh(method),
        };
        let start = match (turn, earlier) {
            (Turn::Within, _) => starter.within().thorough(),
            (Turn::Fresh(method), _) | (Turn::Rescaled(method), None) => starter.fresh(method),
            (Turn::Rescaled(method), Some(best)) => starter.rescaled(best).fresh(method),
            (Turn::Relocate, Some(best)) => starter.rescaled(best).relocated(best),
            (Turn::Bud, Some(best)) => starter.budded(best),
            (Turn::Thorough, _) | (_, None) => starter.thorough(),
        }?;
        Ok(match &self.options.given {
            Some(given) => given.complete(start),
            None => start,
        })
    }

    /// Lets the best scouts climb on the whole sample, and returns the winner.
    fn final_round(&self, scouts: Vec<Solution>, luck: f64, mut rules: Rules) -> Result<Solution> {
        let reach = scouts[0].merit - SHORTFALL - luck;
        let mut best: Option<Solution> = None;
        for (place, Solution { summit, flaws, merit }) in scouts.into_iter().enumerate() {
            // A finalist may collapse only now, and then every sound scout gets its turn.
            let is_wanted = best.as_ref().is_some_and(|best| best.flaws.widened.is_some())
                && flaws.widened.is_none();
            if place == 0 || (place < FINALISTS && merit >= reach) || is_wanted {
                let solution =
                    self.climb(Some(&self.sample), summit.mixture, summit.accelerator, rules)?;
                if best.is_none() || solution.merit > rules.rival + rules.stopping.tolerance {
                    rules.rival = solution.merit;
                    best = Some(solution);
                }
            }
        }
        Ok(best.expect("there is a scout"))
    }

    fn rules(&self, stopping: Stopping) -> Rules<'_> {
        let max_iterations = stopping.max_iterations.min(self.options.stopping.max_iterations);
        let tolerance = stopping.tolerance.max(self.options.stopping.tolerance);
        Rules {
            stopping: Stopping { tolerance, max_iterations },
            accelerate: self.options.accelerate,
            fixed: self.options.fixed,
            floor: &self.floor,
            ridge: self.ridge.as_ref(),
            rival: f64::NEG_INFINITY,
            watched: false,
        }
    }

    /// Climbs on a sample, or else on the source.
    fn climb(
        &self,
        sample: Option<&Sample>,
        start: Mixture,
        accelerator: Accelerator,
        rules: Rules,
    ) -> Result<Solution> {
        let (source, draws) = sample.map_or((self.source, f64::INFINITY), |it| (it, it.draws));
        let mut summit = climb(source, start, accelerator.carried_over(), rules, self.runtime)?;
        let flaws = self.judge.inspect(&summit.mixture, &summit.statistics, draws, self.runtime)?;
        let merit = flaws.merit(summit.log_likelihood, source, self.runtime)?;
        if rules.ridge.is_some_and(|ridge| ridge.is_needed_by(&summit.mixture)) {
            let without_prior =
                source.statistics(&summit.mixture, Wanted::Likelihood, self.runtime)?;
            summit.log_likelihood = without_prior.log_likelihood();
        }
        Ok(Solution { summit, flaws, merit })
    }
}

/// Adds a solution to a short list of distinct optima, best first.
fn insert(optima: &mut Vec<Solution>, solution: Solution) {
    match optima.iter().position(|known| (known.merit - solution.merit).abs() < SAME) {
        Some(same) if solution.merit > optima[same].merit + 1e-9 => optima[same] = solution,
        Some(_) => {}
        None => {
            optima.insert(optima.partition_point(|known| known.merit > solution.merit), solution)
        }
    }
    optima.truncate(OPTIMA);
}

/// The rows on which starts are compared. Their values come to at most about 32 MiB, or to a few
/// dozen times the size of the mixture.
fn small_size(covariance: Covariance, count: usize, dim: usize) -> usize {
    let for_means = (count * (100 + 3 * dim)).max(2048).min((1 << 22) / dim).max(30 * count);
    let for_matrices =
        if covariance.is_diagonal() { 0 } else { 7 * dim * covariance.groups(count) };
    for_means + for_matrices
}

/// The most rows that are ever held: 8 MiB of them, unless the small sample needs more.
fn large_size(covariance: Covariance, count: usize, dim: usize, rows: f64) -> usize {
    let small = small_size(covariance, count, dim);
    (8 * small).max((rows as usize / 10).min(1 << 16)).min((1 << 20) / (dim + 1)).max(small)
}

/// The rows that show the spacing of each column, and which columns follow from others.
fn glimpse_size(covariance: Covariance, dim: usize) -> usize {
    if covariance.is_diagonal() { ((1 << 17) / dim).clamp(64, 1024) } else { (2 * dim).max(1024) }
}
