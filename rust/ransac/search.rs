//! The RANSAC loop.
//!
//! It goes in rounds. The batches of a round all see the state at its start, draw from their own
//! random streams and are merged in order, so threads change nothing.

use super::inliers::Inliers;
use super::outcome::{Attempt, Options, Outcome};
use super::problem::{Bar, Batch, Pace, Problem, Scored, Support};
use super::rejection::{Background, Rejection};
use super::sampling::Sampler;
use super::stopping::{Ledger, clean_chance, ransac_trials};
use crate::rng::Rng;
use crate::{Result, Runtime};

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
    /// The rows that optimised models account for.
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
        options: Options<'a>,
        runtime: &'a Runtime<'a>,
    ) -> Self {
        let sample_size = sampler.sample_size;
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
            self.ledgers[all].chance = self.chance(attempt.count, attempt.inliers.len());
            (self.outcome.best, self.improved) = (Some(attempt), false);
            self.run()?;
        }
        let (all, rungs) = self.ledgers.split_last().expect("the last rung is all rows");
        let on_rungs = rungs.iter().map(Ledger::confidence).fold(0.0, f64::max);
        let confidence = all.confidence().max(on_rungs.min(self.safeguard().confidence()));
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
        let all = self.ledgers.len() - 1;
        let needs = |ledger: &Ledger, rung| {
            ledger.remaining(self.options.confidence, self.screening)
                * self.sampler.period(rung) as f64
        };
        let on_rungs = (0..all).map(|rung| needs(&self.ledgers[rung], rung)).reduce(f64::min);
        let early =
            on_rungs.map_or(f64::INFINITY, |trials| trials.max(needs(&self.safeguard(), all)));
        (needs(&self.ledgers[all], all).min(early) as usize)
            .min(self.options.max_trials - self.outcome.trials)
    }

    /// A ranking may favour a minor structure. Before the best rows end the search, the trials on
    /// all rows must have ruled out one that is four times as large.
    fn safeguard(&self) -> Ledger {
        let count = self.best.as_ref().map_or(0, |best| best.support.count);
        Ledger {
            chance: self.chance((4 * count).min(self.rows()), self.rows()),
            ..self.ledgers[self.ledgers.len() - 1]
        }
    }

    /// The chance that a sample leads to a structure with these inliers.
    fn chance(&self, inliers: usize, rows: usize) -> f64 {
        self.problem.usable_share() * clean_chance(inliers as f64, rows, self.sample_size)
    }

    /// Rounds grow, so that threads get long shifts while the bar is never far out of date.
    fn round_size(&self) -> usize {
        let Pace { batch: (fewest, most), cost } = self.problem.pace();
        // Every trial may yield a contender, which holds a bit for each row.
        let longest =
            if cost.is_some() { ((1 << 29) / self.rows()).clamp(most, 1024 * most) } else { most };
        let done = self.outcome.trials;
        // An easy problem is over within a few dozen trials, and should not be given more.
        let early = if done < 32 { done } else { 4 * done };
        early.min(most).max(done / 2).next_multiple_of(fewest).clamp(fewest, longest)
    }

    fn round(&mut self, remaining: usize) -> Result<()> {
        let Pace { batch: (_, most), cost } = self.problem.pace();
        let (first, size) = (self.outcome.trials, self.round_size().min(remaining));
        let batches: Vec<_> = (first..first + size)
            .step_by(most)
            .map(|start| start..(start + most).min(first + size))
            .collect();
        let guess = self.guess()?;
        let bar = self.bar(guess);
        let (problem, sampler, seed) = (self.problem, &self.sampler, self.options.seed);
        let results = self.runtime.map(&batches, cost.unwrap_or(0.0) * most as f64, |trials| {
            let mut rng = Rng::stream(seed, trials.start as u64);
            problem.try_samples(sampler.draw(trials.clone(), &mut rng), &bar, &mut rng)
        })?;

        let mut contenders = Vec::new();
        for batch in results {
            let trials = self.outcome.trials..self.outcome.trials + batch.trials;
            self.outcome.trials = trials.end;
            // A guess may be too high, and then its test has no bound on false rejections.
            if guess.is_none() || !batch.screened {
                self.credit(trials, &batch);
            }
            if batch.hopeless {
                self.options.max_trials = first + size;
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
        // Optimising again what has been optimised before would only lead to the same model.
        let is_strong = score > self.raw_record || score > 0.8 * best_score;
        let is_record = score > best_score || (is_strong && fresh >= 1.0 + 0.005 * count as f64);
        let is_rival = count as f64 >= self.problem.promising() * best_count as f64
            && count >= self.convincing()
            && fresh >= 0.25 * count as f64;
        if !(is_record || is_rival) || !self.problem.is_valid(&raw)? {
            return Ok(());
        }
        self.runtime.check()?;
        self.raw_record = self.raw_record.max(score);
        let optimized = self.problem.optimize(raw)?;
        self.explored
            .include(self.problem.basin(&optimized).as_ref().unwrap_or(&optimized.support.inliers));
        if self.best.as_ref().map_or(Ok(true), |best| self.prefers(&optimized, best))? {
            self.adopt(optimized);
        }
        Ok(())
    }

    fn prefers(&self, new: &Scored<P::Model>, old: &Scored<P::Model>) -> Result<bool> {
        let lead = new.support.score - old.support.score;
        let shared = new.support.inliers.shared(&old.support.inliers);
        let disputed = new.support.count + old.support.count - 2 * shared;
        // A part of the rows cannot rank two different structures of about the same size.
        if 2 * disputed > old.support.count
            && lead * lead < 16.0 * disputed as f64
            && let Some(score) = self.problem.total_score(&new.model)?
        {
            return Ok(Some(score) > self.problem.total_score(&old.model)?);
        }
        Ok(lead > 0.0)
    }

    fn adopt(&mut self, best: Scored<P::Model>) {
        let all = self.ledgers.len() - 1;
        let count = best.support.count;
        // The best rows may end the search only if they hold the bulk of a structure of some size.
        let enough = count.div_ceil(2).max(2 * self.sample_size + 8);
        for rung in 0..=all {
            let inliers =
                if rung == all { count } else { self.sampler.count(rung, &best.support.inliers) };
            let chance = self.chance(inliers, self.sampler.rungs[rung]);
            self.ledgers[rung].chance = if rung == all || inliers >= enough { chance } else { 0.0 };
        }
        (self.best, self.improved) = (Some(best), true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its model is whether the sample is clean: half of 100 rows are inliers.
    struct Mock {
        /// A sample that starts with a row from this one on is degenerate.
        degenerate_from: u32,
    }

    impl Problem for Mock {
        type Model = bool;

        fn pace(&self) -> Pace {
            Pace { batch: (1, 1), cost: None }
        }

        fn try_samples(&self, sample: Vec<u32>, _: &Bar, _: &mut Rng) -> Result<Batch<bool>> {
            let mut batch = Batch { trials: 1, ..Batch::new(false) };
            if sample[0] >= self.degenerate_from {
                batch.degenerate.push(0);
                return Ok(batch);
            }
            let clean = sample.iter().all(|&row| row < 50);
            let count = if clean { 50 } else { 2 };
            let inliers = Inliers::of(&Vec::from_iter(0..100), |&row| row < count);
            batch.contenders.push(Scored {
                model: clean,
                support: Support { score: count as f64, count, inliers },
            });
            Ok(batch)
        }

        fn is_valid(&self, _: &Scored<bool>) -> Result<bool> {
            Ok(true)
        }

        fn optimize(&self, start: Scored<bool>) -> Result<Scored<bool>> {
            Ok(start)
        }
    }

    #[test]
    fn the_search_stops_after_the_exact_count_of_sound_samples() {
        for degenerate_from in [100, 60] {
            let (mock, runtime) = (Mock { degenerate_from }, Runtime::serial());
            let options = Options { confidence: 0.99, ..Options::new(1.0, 0) };
            let mut search = Search::new(&mock, Sampler::uniform(100, 2), options, &runtime);
            search.run().unwrap();
            assert!(search.best.unwrap().model);
            assert_eq!(search.outcome.trials - search.outcome.degenerate, 17);
            assert_eq!(search.outcome.degenerate > 0, degenerate_from < 100);
        }
    }
}
