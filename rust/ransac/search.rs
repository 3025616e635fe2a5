//! The RANSAC loop.
//!
//! It goes in rounds. The batches of a round all see the state at its start, draw from their own
//! random streams and are merged in order, so threads change nothing.

use super::inliers::Inliers;
use super::rejection::{Background, Rejection};
use super::sampling::{Sampler, check_quality};
use super::stopping::{Ledger, check_confidence, clean_chance, ransac_trials};
use crate::rng::Rng;
use crate::{Result, Runtime, ensure};

#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub threshold: f64,
    pub confidence: f64,
    pub max_trials: usize,
    /// A guess that tunes the early test until a model is found.
    pub inlier_ratio: Option<f64>,
    pub min_inliers: Option<usize>,
    /// A number for each row, higher for likelier inliers.
    pub quality: Option<&'a [f64]>,
    pub seed: u64,
}

impl Options<'_> {
    pub fn new(threshold: f64, seed: u64) -> Self {
        Self {
            threshold,
            confidence: 0.999,
            max_trials: 100_000,
            inlier_ratio: None,
            min_inliers: None,
            quality: None,
            seed,
        }
    }

    pub(super) fn check(&self, rows: usize) -> Result<()> {
        let threshold = self.threshold;
        ensure!(
            threshold > 0.0 && threshold.is_finite(),
            "threshold is {threshold}; give the largest residual of an inlier, above 0"
        );
        if let Some(ratio) = self.inlier_ratio {
            ensure!(
                ratio > 0.0 && ratio <= 1.0,
                "inlier_ratio is {ratio}; give a share above 0 and at most 1"
            );
        }
        check_confidence(self.confidence)?;
        self.quality.map_or(Ok(()), |quality| check_quality(quality, rows))
    }
}

/// A refined model and the rows that pass the threshold test on it.
pub struct Attempt<M> {
    pub model: M,
    pub inliers: Vec<bool>,
    pub count: usize,
}

pub struct Outcome<M> {
    /// The best model, whether or not it has the support `required`.
    pub best: Option<Attempt<M>>,
    pub sample_size: usize,
    pub required: usize,
    pub trials: usize,
    /// The trials whose sample was degenerate.
    pub degenerate: usize,
    /// The minimal solutions that were measured.
    pub models: usize,
    pub confidence: f64,
    /// A doubt about the result, for the user.
    pub caveat: Option<&'static str>,
}

impl<M> Outcome<M> {
    pub(super) fn nothing(sample_size: usize, options: &Options) -> Self {
        let required = options.min_inliers.unwrap_or(0).max(sample_size);
        Self {
            best: None,
            sample_size,
            required,
            trials: 0,
            degenerate: 0,
            models: 0,
            confidence: 0.0,
            caveat: None,
        }
    }
}

pub struct Support {
    /// Higher is better.
    pub score: f64,
    pub count: usize,
    pub inliers: Inliers,
}

impl Support {
    /// The score of `count` inliers whose squared residuals, in thresholds, add up to `squares`.
    ///
    /// A row at the threshold has half a vote. The bare count ignores how well the inliers fit; with
    /// no vote there, a tight fit to one plane of a scene beats the true epipolar geometry.
    pub fn score(count: usize, squares: f64) -> f64 {
        count as f64 - 0.5 * squares
    }
}

pub struct Scored<M> {
    pub model: M,
    pub support: Support,
}

/// What a model must reach to be worth a closer look.
pub struct Bar {
    pub test: Option<Rejection>,
    score: f64,
    count: usize,
}

impl Bar {
    /// A model that falls short, with `count` inliers among `rows`, goes into the background.
    pub fn admits(
        &self,
        score: f64,
        count: usize,
        rows: usize,
        background: &mut Background,
    ) -> bool {
        let passes = score > self.score || count >= self.count;
        if !passes {
            background.add(rows, count);
        }
        passes
    }
}

/// What came of some samples.
pub struct Batch<M> {
    /// The samples used. A problem that runs one batch at a time may leave the rest.
    pub trials: usize,
    /// The models that pass the bar.
    pub contenders: Vec<Scored<M>>,
    /// The places of the degenerate samples.
    pub degenerate: Vec<usize>,
    pub models: usize,
    pub screened: bool,
    pub background: Background,
}

impl<M> Batch<M> {
    pub fn new(screened: bool) -> Self {
        let (contenders, degenerate, background) = Default::default();
        Self { trials: 0, contenders, degenerate, models: 0, screened, background }
    }
}

/// How trials are grouped.
#[derive(Clone, Copy)]
pub struct Pace {
    /// The fewest and the most samples in a batch, unless the search ends first.
    pub batch: (usize, usize),
    /// The time of a trial in nanoseconds, or `None` to run one batch at a time on this thread.
    pub cost: Option<f64>,
}

pub trait Problem: Sync {
    type Model: Send;

    fn pace(&self) -> Pace;

    /// A minimal fit with this share of the best support may still win. Noise makes it miss many
    /// inliers of its structure, which local optimisation wins back.
    fn promising(&self) -> f64 {
        0.5
    }

    /// Fits the samples, whose rows lie one after another, and measures the models.
    fn try_samples(&self, samples: &[u32], bar: &Bar, rng: &mut Rng) -> Result<Batch<Self::Model>>;

    fn is_valid(&self, model: &Self::Model) -> Result<bool>;

    /// Local optimisation: a valid model that is at least as good.
    fn optimize(&self, start: Scored<Self::Model>) -> Result<Scored<Self::Model>>;

    fn prefers(&self, new: &Scored<Self::Model>, old: &Scored<Self::Model>) -> Result<bool> {
        Ok(new.support.score > old.support.score)
    }
}

pub struct Search<'a, P: Problem> {
    problem: &'a P,
    sampler: Sampler,
    sample_size: usize,
    options: Options<'a>,
    runtime: &'a Runtime<'a>,
    pub best: Option<Scored<P::Model>>,
    /// The best score before optimisation. Were raw models held to the optimised score, one
    /// polished wrong model would hide every later sample.
    raw_record: f64,
    /// The inliers of every optimised model.
    explored: Inliers,
    background: Background,
    /// One for each rung of the sampler.
    ledgers: Vec<Ledger>,
    screening: bool,
    improved: bool,
    outcome: Outcome<P::Model>,
}

impl<'a, P: Problem> Search<'a, P> {
    pub fn new(
        problem: &'a P,
        sampler: Sampler,
        sample_size: usize,
        options: Options<'a>,
        runtime: &'a Runtime<'a>,
    ) -> Self {
        Self {
            problem,
            ledgers: vec![Ledger::default(); sampler.rungs.len()],
            sampler,
            sample_size,
            options,
            runtime,
            best: None,
            raw_record: -1.0,
            explored: Inliers::default(),
            background: Background::default(),

            screening: false,
            improved: false,
            outcome: Outcome::nothing(sample_size, &options),
        }
    }

    /// Runs to the end. `finish` gives a winner its last refinement on all the data. That changes
    /// the support, so the search goes on if the confidence has dropped.
    pub fn conclude(
        mut self,
        mut finish: impl FnMut(&Scored<P::Model>) -> Result<Attempt<P::Model>>,
    ) -> Result<Outcome<P::Model>> {
        self.run()?;
        while let Some(best) = self.best.as_ref().filter(|_| self.improved) {
            let attempt = finish(best)?;
            let all = self.ledgers.len() - 1;
            self.ledgers[all].chance =
                clean_chance(attempt.count as f64, attempt.inliers.len(), self.sample_size);
            (self.outcome.best, self.improved) = (Some(attempt), false);
            self.run()?;
        }
        let confidence = self.ledgers.iter().map(Ledger::confidence).fold(0.0, f64::max);
        Ok(Outcome { confidence, ..self.outcome })
    }

    /// Draws samples until the confidence or the cap is reached.
    pub fn run(&mut self) -> Result<()> {
        let mut remaining = self.remaining();
        while remaining > 0 {
            self.round(remaining)?;
            remaining = self.remaining();
            let (done, support) =
                (self.outcome.trials, self.best.as_ref().map_or(0, |best| best.support.count));
            self.runtime.report(done, done + remaining, support as f64)?;
        }
        Ok(())
    }

    fn remaining(&self) -> usize {
        let on_rung = |(rung, ledger): (usize, &Ledger)| {
            ledger.remaining(self.options.confidence, self.screening)
                * self.sampler.period(rung) as f64
        };
        let needed = self.ledgers.iter().enumerate().map(on_rung).fold(f64::INFINITY, f64::min);
        (needed as usize).min(self.options.max_trials - self.outcome.trials)
    }

    fn round(&mut self, remaining: usize) -> Result<()> {
        let Pace { batch: (fewest, most), cost } = self.problem.pace();
        let first = self.outcome.trials;
        // Rounds grow, so that threads get long shifts while the bar is never far out of date.
        let longest = if cost.is_some() { 1024 * most } else { most };
        let size = first
            .min(most)
            .max(first / 2)
            .next_multiple_of(fewest)
            .clamp(fewest, longest)
            .min(remaining);
        let batches: Vec<_> = (first..first + size)
            .step_by(most)
            .map(|start| start..(start + most).min(first + size))
            .collect();
        let guess = self.guess()?;
        let bar = self.bar(guess);
        let (problem, sampler, seed) = (self.problem, &self.sampler, self.options.seed);
        let results = self.runtime.map(&batches, cost.unwrap_or(0.0) * most as f64, |trials| {
            let mut rng = Rng::stream(seed, trials.start as u64);
            problem.try_samples(&sampler.draw(trials.clone(), &mut rng), &bar, &mut rng)
        })?;

        let mut contenders = Vec::new();
        for batch in results {
            let trials = self.outcome.trials..self.outcome.trials + batch.trials;
            self.outcome.trials = trials.end;
            // A guess may be too high, and then its test has no bound on false rejections.
            if guess.is_none() || !batch.screened {
                self.credit(trials, &batch);
            }
            self.screening = batch.screened;
            self.outcome.degenerate += batch.degenerate.len();
            self.outcome.models += batch.models;
            self.background.merge(batch.background);
            contenders.extend(batch.contenders);
        }
        contenders.sort_by(|a, b| b.support.score.total_cmp(&a.support.score));
        contenders.into_iter().try_for_each(|contender| self.consider(contender))
    }

    fn credit(&mut self, trials: std::ops::Range<usize>, batch: &Batch<P::Model>) {
        let mut add = |rung: usize, change: isize| {
            let ledger = &mut self.ledgers[rung];
            let count = if batch.screened { &mut ledger.screened } else { &mut ledger.plain };
            *count = count.saturating_add_signed(change);
        };
        match self.sampler.rungs.len() {
            1 => add(0, trials.len() as isize),
            _ => trials.clone().for_each(|trial| add(self.sampler.rung(trial), 1)),
        }
        batch.degenerate.iter().for_each(|place| add(self.sampler.rung(trials.start + place), -1));
    }

    fn rows(&self) -> usize {
        self.sampler.rungs[self.sampler.rungs.len() - 1]
    }

    /// The user's inlier ratio, until a model is found or should have been.
    fn guess(&self) -> Result<Option<f64>> {
        let Some(ratio) = self.options.inlier_ratio.filter(|_| self.best.is_none()) else {
            return Ok(None);
        };
        let patience = ransac_trials(ratio, self.sample_size, 0.9, None)?
            .min(self.options.max_trials as f64 / 2.0 - 8.0);
        Ok(((self.outcome.trials as f64) < patience).then_some(ratio))
    }

    fn bar(&self, guess: Option<f64>) -> Bar {
        let (rows, bad) = (self.rows() as f64, self.background.share());
        let count = self.best.as_ref().map_or(0.0, |best| best.support.count as f64);
        // So far, a structure under this share has had less than one chance in 500 of a clean
        // sample. Passing over its models loses no more than that, within the test's own margin.
        let out_of_reach = (2e-3 / self.outcome.trials as f64).powf(1.0 / self.sample_size as f64);
        let floor = if self.best.is_some() && self.ledgers.len() == 1 { out_of_reach } else { 0.0 };
        let best = guess.unwrap_or(floor.max(count / rows));
        let good = (self.problem.promising() * best).max(2.5 * bad).min(0.9 * best);
        Bar {
            test: (good > 0.0).then(|| Rejection::new(good, bad)),
            score: self.raw_record,
            count: ((self.problem.promising() * count) as usize).max(self.convincing()),
        }
    }

    /// A support well above that of the wrong models seen.
    fn convincing(&self) -> usize {
        let expected = self.background.share() * self.rows() as f64;
        self.sample_size + (2.5 * expected + 3.0 * expected.sqrt() + 3.0) as usize
    }

    fn consider(&mut self, raw: Scored<P::Model>) -> Result<()> {
        let Support { score, count, ref inliers } = raw.support;
        let (best_score, best_count) =
            self.best.as_ref().map_or((-1.0, 0), |best| (best.support.score, best.support.count));
        let fresh = (count - inliers.shared(&self.explored)) as f64;
        let is_record =
            score > self.raw_record && (score > best_score || fresh >= 2.0 + 0.02 * count as f64);
        let is_rival = count as f64 >= self.problem.promising() * best_count as f64
            && count >= self.convincing()
            && fresh >= 0.25 * count as f64;
        if !(is_record || is_rival) || !self.problem.is_valid(&raw.model)? {
            return Ok(());
        }
        self.runtime.check()?;
        self.raw_record = self.raw_record.max(score);
        let optimized = self.problem.optimize(raw)?;
        self.explored.include(&optimized.support.inliers);
        if self.best.as_ref().map_or(Ok(true), |best| self.problem.prefers(&optimized, best))? {
            self.adopt(optimized);
        }
        Ok(())
    }

    fn adopt(&mut self, best: Scored<P::Model>) {
        let all = self.ledgers.len() - 1;
        let count = best.support.count;
        // The best rows may end the search only if they hold the bulk of a structure of some size.
        let enough = count.div_ceil(2).max(2 * self.sample_size + 8);
        for (rung, ledger) in self.ledgers.iter_mut().enumerate() {
            let inliers =
                if rung == all { count } else { self.sampler.count(rung, &best.support.inliers) };
            let chance = clean_chance(inliers as f64, self.sampler.rungs[rung], self.sample_size);
            ledger.chance = if rung == all || inliers >= enough { chance } else { 0.0 };
        }
        (self.best, self.improved) = (Some(best), true);
    }
}
