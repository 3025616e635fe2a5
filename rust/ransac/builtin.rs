//! RANSAC with a built-in model.

use super::chance::least_meaningful_support;
use super::data::Data;
use super::geometry::{Parameters, Review, Solutions};
use super::kernels::{Kernels, Probe};
use super::refine::{Descent, Loss};
use super::sampling::{Sampler, shuffled};
use super::search::{Bar, Batch, Options, Outcome, Pace, Problem, Scored, Search, Support};
use super::table::Table;
use super::whole::Whole;
use crate::rng::Rng;
use crate::{Result, Runtime};

/// The half-widths, in thresholds, of the bands of rows that local optimisation refits.
const BAND: f64 = 3.0;
const LEAP: f64 = 10.0;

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
    let rows = shuffled(data.rows, working_rows(data.rows, sample_size, &options), &mut rng);
    let sampler = match options.quality {
        Some(quality) => Sampler::progressive(
            rows.len(),
            sample_size,
            |i| quality[rows[i] as usize],
            options.seed,
        ),
        None => Sampler::uniform(rows.len(), sample_size),
    };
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
    let mut outcome =
        Search::new(&problem, sampler, sample_size, options, runtime).conclude(|best| {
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

/// The search runs on a random part of a large data set: enough rows that the weakest structure
/// that the cap could find has some hundred among them.
fn working_rows(rows: usize, sample_size: usize, options: &Options) -> usize {
    let weakest = (5.0 / options.max_trials as f64).powf(1.0 / sample_size as f64);
    let enough = ((64.0 / weakest) as usize).max(4096).max(64 * sample_size);
    if options.quality.is_some() || rows < 2 * enough { rows } else { enough }
}

/// Shuffled, normalised rows and the model to fit to them.
pub struct Builtin<'a> {
    pub whole: &'a Whole<'a>,
    pub kernels: &'a dyn Kernels,
    pub table: Table,
    pub threshold: f64,
    pub seed: u64,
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
        Self { whole, kernels, table, threshold, seed, probe, is_valid: None }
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
        let mut search = Search::new(
            &problem,
            Sampler::uniform(rows, sample_size),
            sample_size,
            options,
            &quiet,
        );
        search.run()?;
        Ok(search.best)
    }

    pub fn scored(&self, model: Parameters) -> Scored<Parameters> {
        Scored { support: self.kernels.support(&model, &self.table, self.threshold), model }
    }

    fn allows(&self, model: &[f64]) -> Result<bool> {
        self.is_valid.map_or(Ok(true), |is_valid| is_valid(&self.whole.export(model)))
    }

    /// The rows that vote for the model within `width` thresholds.
    fn band(&self, model: &[f64], width: f64) -> Support {
        self.kernels.support(model, &self.table, width * self.threshold)
    }

    /// A rough fit to a few hundred rows of the band of this width, if it has more than `known`,
    /// and the size of the band.
    fn refit(
        &self,
        model: &[f64],
        width: f64,
        known: usize,
    ) -> Result<Option<(Parameters, usize)>> {
        let band = self.band(model, width);
        if band.count <= known {
            return Ok(None);
        }
        let rows = self.table.filter(&band.inliers, 32 * self.kernels.layout().terms.1);
        let cut = (width * self.threshold).powi(2);
        let (loss, is_valid) =
            (Loss { cut, softness: 2.0 / cut }, &|model: &[f64]| self.allows(model));
        let descent = Descent { kernels: self.kernels, loss, steps: 2, tolerance: 1e-2, is_valid };
        Ok(Some((descent.on_table(model.to_vec(), &rows)?, band.count)))
    }

    /// Refits for as long as that brings new rows into the band. Returns the band's last size.
    fn grow(&self, best: &mut Scored<Parameters>, mut model: Parameters) -> Result<usize> {
        let mut known = self.kernels.layout().sample_size;
        for _ in 0..12 {
            let Some((refit, rows)) = self.refit(&model, BAND, known + known / 50)? else { break };
            let scored = self.scored(refit);
            known = rows;
            if scored.support.score <= best.support.score {
                break;
            }
            model.clone_from(&scored.model);
            *best = scored;
        }
        Ok(known)
    }

    fn is_partial(&self) -> bool {
        self.table.rows < self.whole.data.rows
    }

    /// The winner after its review and its refinement on all rows, and any doubt about it.
    fn finish(&self, best: &Scored<Parameters>) -> Result<(Parameters, Option<&'static str>)> {
        let (model, caveat) = match self.kernels.review(self, best)? {
            Review::Sound => (best.model.clone(), None),
            Review::Better(better) => (better.model, None),
            Review::Ambiguous(reason) => (best.model.clone(), Some(reason)),
        };
        let squares = self.table.squares(self.kernels, &model);
        let loss = Loss::suited_to(
            &squares,
            self.threshold,
            self.kernels.layout().codimension,
            self.whole.data.rows,
        );
        let near = self.table.filter(&self.band(&model, 2.0).inliers, usize::MAX);
        let descent = Descent {
            kernels: self.kernels,
            loss,
            steps: 25,
            tolerance: 1e-4,
            is_valid: &|model| self.allows(model),
        };
        let model = descent.on_table(model, &near)?;
        if self.is_partial() {
            return Ok((
                Descent { tolerance: 2e-3, ..descent }
                    .run(model, |model| self.whole.measure(model, loss))?,
                caveat,
            ));
        }
        Ok((model, caveat))
    }
}

impl Problem for Builtin<'_> {
    type Model = Parameters;

    fn pace(&self) -> Pace {
        // Until a structure is found, the early test reads a good part of the rows.
        let cost = self.kernels.layout().cost + 0.002 * self.table.cells.len() as f64;
        Pace {
            batch: (8, ((20e3 / cost) as usize).clamp(1, 256).next_multiple_of(8)),
            cost: Some(cost),
        }
    }

    fn try_samples(&self, samples: &[u32], bar: &Bar, rng: &mut Rng) -> Result<Batch<Parameters>> {
        let trials = samples.len() / self.kernels.layout().sample_size;
        let mut solutions = Solutions::new(trials, bar.test.is_some());
        self.kernels.solve(&self.table, samples, &mut solutions);
        let models = solutions.samples.len();
        let (survivors, mut background) = self.kernels.screen(&self.probe, &solutions, bar, rng);
        let mut contenders = Vec::new();
        for index in survivors {
            let Some(model) = solutions.completed(index, self.kernels, &self.table, samples) else {
                continue;
            };
            let scored = self.scored(model);
            if bar.admits(
                scored.support.score,
                scored.support.count,
                self.table.rows,
                &mut background,
            ) {
                contenders.push(scored);
            }
        }
        Ok(Batch {
            trials,
            contenders,
            degenerate: solutions.degenerate,
            models,
            screened: bar.test.is_some(),
            background,
        })
    }

    fn is_valid(&self, model: &Parameters) -> Result<bool> {
        self.allows(model)
    }

    /// Refits rows from a band wider than the threshold, which lets a model that fits only part of
    /// its structure grow into the rest. When that stalls, it tries a leap from a far wider band.
    fn optimize(&self, mut best: Scored<Parameters>) -> Result<Scored<Parameters>> {
        let layout = self.kernels.layout();
        if best.support.count < layout.sample_size + 3 && self.table.rows > 8 * layout.sample_size {
            return Ok(best);
        }
        let start = best.model.clone();
        let mut known = self.grow(&mut best, start)?;
        // A model with many inliers for its unknowns is already right far beyond them.
        while best.support.count < 8 * layout.terms.1
            && let Some((leap, _)) = self.refit(&best.model, LEAP, known)?
        {
            let before = best.support.score;
            known = known.max(self.grow(&mut best, leap)?);
            if best.support.score <= 1.05 * before {
                break;
            }
        }
        Ok(best)
    }

    fn prefers(&self, new: &Scored<Parameters>, old: &Scored<Parameters>) -> Result<bool> {
        let lead = new.support.score - old.support.score;
        let disputed = new.support.count + old.support.count
            - 2 * new.support.inliers.shared(&old.support.inliers);
        // A part of the rows cannot rank two different structures of about the same size.
        if self.is_partial()
            && 4 * disputed > old.support.count
            && lead * lead < 16.0 * disputed as f64
        {
            return Ok(self.whole.score(&new.model, self.threshold)?
                > self.whole.score(&old.model, self.threshold)?);
        }
        Ok(lead > 0.0)
    }
}
