//! The search for the best optimum with a given number of components.
//!
//! Many starts climb a little on a small sample, the best few climb on a larger one, and the winner
//! climbs on all rows. Work is counted in estimated nanoseconds and never by the clock, so that a
//! seed always gives the same result.

use super::accelerate::Accelerator;
use super::climb::{Rules, Stopping, Summit, climb};
use super::flaws::{Flaws, Judge};
use super::pass::row_cost;
use super::start::Starter;
use super::{Covariance, Floor, Method, Mixture, Options, Sample, Source, Survey};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

/// The starts, in turn, unless the user names a method.
const TURNS: [Turn; 12] = [
    Turn::Fresh(Method::KMeans),
    Turn::Fresh(Method::Spread),
    Turn::Relocate,
    Turn::Bud,
    Turn::Fresh(Method::Rows),
    Turn::Bud,
    Turn::Rescaled(Method::KMeans),
    Turn::Bud,
    Turn::Relocate,
    Turn::Bud,
    Turn::Rescaled(Method::Rows),
    Turn::Bud,
];
const MAX_STARTS: usize = 96;
/// The search ends early once this many starts have met on the best optimum.
const CONFIRMED: usize = 12;
/// Fewer suffice if its ambiguity is under `CLEAR_CUT`: hardly a row lies between components.
const CLEARLY_CONFIRMED: usize = 3;
const CLEAR_CUT: f64 = 0.003;
/// Optima whose mean log-likelihoods are this close count as one.
const SAME: f64 = 2e-4;
const FINALISTS: usize = 3;
const SCOUTING: Stopping = Stopping { tolerance: 3e-5, max_iterations: 60 };
const FINAL_ROUND: Stopping = Stopping { tolerance: 1e-6, max_iterations: 200 };
/// The nanoseconds that an iteration costs apart from its rows.
const OVERHEAD: f64 = 1500.0;

/// A kind of start. All but the first learn from the best mixture so far.
#[derive(Clone, Copy)]
enum Turn {
    Fresh(Method),
    Rescaled(Method),
    Relocate,
    Bud,
}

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
    pub survey: Survey,
    judge: Judge,
    pub floor: Floor,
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
            Some(given) if given.is_whole() => (4 * dim).max(512),
            _ => large_size(covariance, options.counts.largest(), dim),
        };
        let is_whole = survey.rows <= size as f64;
        let sample = source.sample(&survey, size, options.seed, runtime)?.distinct();
        let glimpse = sample.thinned((4 * dim).max(1024), options.seed, runtime)?;
        let glimpse = glimpse.as_ref().unwrap_or(&sample);
        let judge = Judge::new(covariance, options.fixed, &survey, glimpse, runtime)?;
        let floor = options.added.map_or(judge.floor.clone(), |added| judge.floor.absolute(added));
        Ok(Self { source, options, runtime, survey, judge, floor, sample, is_whole })
    }

    /// The most components that the data can tell apart.
    pub fn distinct_rows(&self) -> usize {
        if self.is_whole { self.sample.count() } else { self.survey.rows as usize }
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
        let (options, runtime) = (self.options, self.runtime);
        if let Some(given) = options.given.as_ref().filter(|given| given.is_whole()) {
            return self.finish(given.mixture.clone(), Accelerator::default(), stopping);
        }
        if count == self.sample.count() && options.given.is_none() {
            return self.finish(
                self.starter(&self.sample).atoms(),
                Accelerator::default(),
                stopping,
            );
        }
        let size = small_size(options.covariance, count, self.survey.columns.len());
        let small = self.sample.thinned(size, options.seed, runtime)?;
        let small = small.as_ref().unwrap_or(&self.sample);
        let has_means = options.given.as_ref().is_some_and(|given| given.parts.means);
        if has_means || count == 1 || (options.starts == Some(1) && self.is_whole) {
            let start = self.start(&self.sample, count, 0, None)?;
            return self.finish(start, Accelerator::default(), stopping);
        }
        let scouts = self.scout(small, count, smaller)?;
        let Summit { mixture, accelerator, .. } = self.final_round(scouts, small.count())?.summit;
        self.finish(mixture, accelerator, stopping)
    }

    /// Climbs on all rows.
    pub fn finish(
        &self,
        start: Mixture,
        accelerator: Accelerator,
        stopping: Stopping,
    ) -> Result<Solution> {
        let source = if self.is_whole { &self.sample } else { self.source };
        self.climb(source, start, accelerator, Rules { watched: true, ..self.rules(stopping) })
    }

    /// Climbs a little from many starts, and returns the optima, best first.
    fn scout(
        &self,
        sample: &Sample,
        count: usize,
        smaller: Option<&Mixture>,
    ) -> Result<Vec<Solution>> {
        let row_cost = row_cost(self.options.covariance, count, self.survey.columns.len());
        let pass = OVERHEAD + row_cost * sample.count() as f64;
        let mut budget = budget(row_cost * self.distinct_rows() as f64);
        let most = self.options.starts.unwrap_or(MAX_STARTS);
        let (mut optima, mut done, mut confirmed) = (Vec::<Solution>::new(), 0, 0);
        while done < most {
            // The starts of a round run side by side, and each learns from the rounds before.
            let round =
                done..most.min(done + if done >= 4 && budget > 200.0 * pass { 4 } else { 2 });
            done = round.end;
            let earlier = optima.first().map(|best| &best.summit.mixture).or(smaller);
            let solutions = self.runtime.map(round, 20.0 * pass, |index| {
                let start = self.start(sample, count, index, earlier)?;
                self.climb(sample, start, Accelerator::default(), self.rules(SCOUTING))
            })?;
            for solution in solutions {
                budget -= pass * (solution.summit.history.len() + 6) as f64;
                let lead = optima.first().map_or(f64::MAX, |best| solution.merit - best.merit);
                confirmed = if lead > SAME { 1 } else { confirmed + usize::from(lead > -SAME) };
                insert(&mut optima, solution);
            }
            let is_clear_cut = optima[0].summit.ambiguity < CLEAR_CUT;
            let is_confirmed =
                confirmed >= if is_clear_cut { CLEARLY_CONFIRMED } else { CONFIRMED };
            if self.options.starts.is_none() && (budget <= 0.0 || is_confirmed) {
                break;
            }
        }
        Ok(optima)
    }

    fn starter<'b>(&'b self, sample: &'b Sample) -> Starter<'b> {
        let Self { survey, judge, runtime, options, .. } = self;
        Starter {
            sample,
            survey,
            judge,
            covariance: options.covariance,
            scales: survey.scales(),
            runtime,
        }
    }

    /// Start number `index`, with the parts that the user gives.
    fn start(
        &self,
        sample: &Sample,
        count: usize,
        index: usize,
        earlier: Option<&Mixture>,
    ) -> Result<Mixture> {
        let (options, starter) = (self.options, self.starter(sample));
        let rng = &mut Rng::stream(options.seed, (count as u64) << 32 | index as u64);
        let turn = options.method.map_or(TURNS[index % TURNS.len()], Turn::Fresh);
        let mut start = match (&options.given, turn, earlier) {
            (Some(given), ..) if given.parts.means => {
                starter.clusters(given.mixture.means.clone())?
            }
            _ if count == 1 => starter.clusters(self.survey.means())?,
            (_, Turn::Rescaled(method), Some(best)) => {
                starter.rescaled(best).fresh(method, count, rng)?
            }
            (_, Turn::Relocate, Some(best)) => {
                starter.rescaled(best).relocated(best, count, rng)?
            }
            (_, Turn::Bud, Some(best)) => starter.budded(best, count, rng),
            (_, Turn::Fresh(method), _) => starter.fresh(method, count, rng)?,
            (.., None) => starter.fresh(Method::KMeans, count, rng)?,
        };
        if let Some(given) = &options.given {
            given.impose(&mut start);
        }
        Ok(start)
    }

    /// Lets the best scouts, which saw `rows` rows, climb on the whole sample.
    fn final_round(&self, mut scouts: Vec<Solution>, rows: usize) -> Result<Solution> {
        // What a scout may lag by and still win: its own shortfall, and the luck of its sample.
        let luck = if rows < self.sample.count() { 1.0 / (rows as f64).sqrt() } else { 0.0 };
        let reach = scouts[0].merit - 0.005 - luck;
        let others =
            scouts.split_off(scouts.partition_point(|it| it.merit >= reach).clamp(1, FINALISTS));
        let refine = |scout: Solution| {
            let Summit { mixture, accelerator, .. } = scout.summit;
            self.climb(&self.sample, mixture, accelerator, self.rules(FINAL_ROUND))
        };
        let mut finalists = Vec::new();
        for solution in self.runtime.map(scouts, 20.0 * self.sample.count() as f64, refine)? {
            insert(&mut finalists, solution);
        }
        // A finalist may collapse only now, and then the next in line get their turn.
        for scout in others {
            if finalists[0].flaws.widened.is_some() && scout.flaws.widened.is_none() {
                insert(&mut finalists, refine(scout)?);
            }
        }
        Ok(finalists.remove(0))
    }

    fn rules(&self, stopping: Stopping) -> Rules<'_> {
        let max_iterations = stopping.max_iterations.min(self.options.stopping.max_iterations);
        let tolerance = stopping.tolerance.max(self.options.stopping.tolerance);
        Rules {
            stopping: Stopping { tolerance, max_iterations },
            accelerate: self.options.accelerate,
            fixed: self.options.fixed,
            floor: &self.floor,
            watched: false,
        }
    }

    fn climb(
        &self,
        source: &dyn Source,
        start: Mixture,
        accelerator: Accelerator,
        rules: Rules,
    ) -> Result<Solution> {
        let summit = climb(source, start, accelerator.carried_over(), rules, self.runtime)?;
        let flaws = self.judge.inspect(&summit.mixture, &summit.statistics, self.runtime)?;
        let merit = flaws.merit(summit.log_likelihood, source, self.runtime)?;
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
    optima.truncate(2 * FINALISTS);
}

/// The nanoseconds to spend on starts, if one `pass` over all rows takes so many: hundreds of
/// passes while nobody would notice them, and a few once they are slow.
fn budget(pass: f64) -> f64 {
    1.3e6 + (250.0 * pass).min(12e6) + (5.0 * pass).min(2e9)
}

/// The rows on which starts are compared.
fn small_size(covariance: Covariance, count: usize, dim: usize) -> usize {
    let each = if covariance == Covariance::Full { 100 + 10 * dim } else { 100 };
    (count * each + 10 * dim).max(2048)
}

/// The most rows that are ever held: 8 MiB of them, unless the small sample needs more.
fn large_size(covariance: Covariance, count: usize, dim: usize) -> usize {
    let small = small_size(covariance, count, dim);
    (8 * small).min((1 << 20) / (dim + 1)).max(small)
}
