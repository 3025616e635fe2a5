//! RANSAC with a built-in model.

use std::ops::Range;
use std::sync::Mutex;

use super::chance::least_meaningful_support;
use super::data::Data;
use super::geometry::{Layout, Parameters, Units};
use super::gram::Accumulator;
use super::inliers::Inliers;
use super::kernels::{Kernels, Probe};
use super::outcome::{Options, Outcome};
use super::problem::{Bar, Batch, Pace, Problem, Scored, Support};
use super::sampling::{Sampler, working_rows};
use super::search::Search;
use super::solutions::Solutions;
use super::table::Table;
use super::whole::Whole;
use crate::rng::Rng;
use crate::{Result, Runtime};

/// The caller's own limit on models, which it sees in its own coordinates.
pub type Validator<'a> = &'a (dyn Fn(&[f64]) -> Result<bool> + Sync);

/// Finds the model that most rows lie close to.
pub fn ransac(
    data: Data,
    model: &dyn Kernels,
    options: Options,
    is_valid: Option<Validator>,
    runtime: &Runtime,
) -> Result<Outcome<Parameters>> {
    options.check(data.rows)?;
    let whole = Whole::new(data, model, runtime)?;
    let sample_size = model.layout().sample_size;
    if data.rows < sample_size {
        return Ok(Outcome::nothing(sample_size, &options));
    }
    let mut rng = Rng::new(options.seed);
    let rows = working_rows(data.rows, sample_size, &options, &mut rng);
    runtime.check()?;
    let sampler = Sampler::among(&rows, sample_size, &options);
    runtime.check()?;
    let threshold = (options.threshold * whole.scale()).clamp(1e-100, 1e100);
    let problem = Builtin {
        is_valid,
        ..Builtin::new(
            &whole,
            &*whole.kernels,
            Table::pick(&data, &whole.frame, &rows),
            threshold,
            rng.bits(),
        )
    };

    let (mut normalised, mut caveat) = (Vec::new(), None);
    let mut outcome = Search::new(&problem, sampler, options, runtime).conclude(|best| {
        (normalised, caveat) = problem.finish(best)?;
        whole.attempt(whole.export(&normalised), options.threshold)
    })?;
    if outcome.best.is_none() {
        data.check(0..data.rows)?;
    }
    if let (Some(best), None) = (&outcome.best, options.min_inliers) {
        outcome.required =
            least_meaningful_support(&problem, &normalised, best.count, outcome.models)?;
    }
    Ok(Outcome { caveat, ..outcome })
}

/// Solves independent problems, a problem to a thread.
pub fn ransac_batch(
    problems: &[(Data, Box<dyn Kernels>, Options)],
    runtime: &Runtime,
) -> Result<Vec<Outcome<Parameters>>> {
    runtime.map_reporting(problems.iter().enumerate(), 30e3, |(index, (data, model, options))| {
        ransac(*data, &**model, *options, None, runtime)
            .map_err(|error| error.within(&format!("problems[{index}]")))
    })
}

/// Shuffled, normalised rows and the model to fit to them.
pub struct Builtin<'a> {
    pub whole: &'a Whole<'a>,
    pub kernels: &'a dyn Kernels,
    pub table: Table,
    pub threshold: f64,
    pub seed: u64,
    /// Kept between refits, of which a small problem has many.
    pub sums: Mutex<Accumulator>,
    probe: Probe,
    is_valid: Option<Validator<'a>>,
}

impl<'a> Builtin<'a> {
    pub fn new(
        whole: &'a Whole<'a>,
        kernels: &'a dyn Kernels,
        table: Table,
        threshold: f64,
        seed: u64,
    ) -> Self {
        let probe = Probe { table: table.narrowed(), threshold: threshold as f32 };
        let sums = Mutex::new(Accumulator::new(kernels.layout().terms, table.rows));
        Self { whole, kernels, table, threshold, seed, sums, probe, is_valid: None }
    }

    /// The best model of another kind on other rows, without the final refinement.
    pub fn search_among(
        &self,
        table: Table,
        kernels: &dyn Kernels,
        options: Options,
    ) -> Result<Option<Scored<Parameters>>> {
        let (rows, sample_size) = (table.rows, kernels.layout().sample_size);
        if rows < sample_size {
            return Ok(None);
        }
        let problem = Builtin::new(self.whole, kernels, table, options.threshold, options.seed);
        let quiet = Runtime::serial();
        let mut search =
            Search::new(&problem, Sampler::uniform(rows, sample_size), options, &quiet);
        search.run()?;
        Ok(search.best)
    }

    pub fn scored(&self, model: Parameters) -> Scored<Parameters> {
        self.table.scored(self.kernels, model, self.threshold)
    }

    pub fn allows(&self, model: &[f64]) -> Result<bool> {
        self.is_valid.map_or(Ok(true), |is_valid| is_valid(&self.whole.export(model)))
    }

    /// Whether a map sends sources from all over to one spot, where many wrong matches may end.
    pub fn is_collapsed(&self, support: &Support) -> bool {
        let Layout { widths: [sources, targets], units, .. } = self.kernels.layout();
        if units != Units::PerSide {
            return false;
        }
        let rows = support.inliers.rows(25);
        let step = |pair: &[u32], columns: Range<usize>| {
            let (a, b) = (self.table.row(pair[0]), self.table.row(pair[1]));
            columns.map(|j| (a.at(j) - b.at(j)).abs()).fold(0.0, f64::max)
        };
        let collapses = |pair: &&[u32]| {
            let target = step(pair, sources..sources + targets);
            target < 2.0 * self.threshold && 20.0 * target < step(pair, 0..sources)
        };
        // Nearly every model shows within a few pairs that it is sound.
        rows.windows(2).take(6).any(|pair| collapses(&pair))
            && 2 * rows.windows(2).filter(collapses).count() >= rows.len()
    }

    /// Whether the table holds only a part of the data.
    pub fn is_partial(&self) -> bool {
        self.table.rows < self.whole.data.rows
    }
}

impl Problem for Builtin<'_> {
    type Model = Parameters;

    fn pace(&self) -> Pace {
        // Until a structure is found, the early test reads a good part of the rows.
        let cost = self.kernels.layout().cost + 0.002 * self.table.cells.len() as f64;
        Pace {
            batch: (8, ((20e3 / cost) as usize).clamp(1, 512).next_multiple_of(8)),
            cost: Some(cost),
        }
    }

    fn usable_share(&self) -> f64 {
        self.kernels.usable_share()
    }

    fn try_samples(
        &self,
        samples: Vec<u32>,
        bar: &Bar,
        rng: &mut Rng,
    ) -> Result<Batch<Parameters>> {
        let (kernels, table) = (self.kernels, &self.table);
        let mut batch = Batch::new(bar.test.is_some());
        batch.trials = samples.len() / kernels.layout().sample_size;
        let solutions = Solutions::of(samples, kernels, table, batch.screened, rng);
        let survivors;
        (survivors, batch.background) = kernels.screen(&self.probe, &solutions, bar, rng);
        for model in
            survivors.into_iter().filter_map(|index| solutions.completed(index, kernels, table))
        {
            let support = kernels.support(&model, table, self.threshold);
            if bar.admits(support.score, support.count, table.rows, &mut batch.background) {
                batch.contenders.push(Scored { model, support });
            }
        }
        let Solutions { samples, degenerate, hopeless, .. } = solutions;
        Ok(Batch { models: samples.len(), degenerate, hopeless, ..batch })
    }

    fn is_valid(&self, candidate: &Scored<Parameters>) -> Result<bool> {
        Ok(!self.is_collapsed(&candidate.support) && self.allows(&candidate.model)?)
    }

    fn optimize(&self, start: Scored<Parameters>) -> Result<Scored<Parameters>> {
        self.optimize_locally(start)
    }

    fn basin(&self, optimized: &Scored<Parameters>) -> Option<Inliers> {
        self.kernels.layout().convex.then(|| self.band(&optimized.model, 2.0).inliers)
    }

    fn total_score(&self, model: &Parameters) -> Result<Option<f64>> {
        self.is_partial().then(|| self.whole.score(model, self.threshold)).transpose()
    }
}
