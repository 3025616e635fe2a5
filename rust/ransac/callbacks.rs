//! RANSAC with the caller's own model.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::inliers::Inliers;
use super::outcome::{Attempt, Options, Outcome};
use super::problem::{Bar, Batch, Pace, Problem, Scored, Support};
use super::rejection::{Background, Rejection};
use super::sampling::{Sampler, working_rows};
use super::search::Search;
use crate::rng::Rng;
use crate::{Result, Runtime, dispatch};

/// A call costs about as much as this many rows, so none gets fewer.
const FEWEST_ROWS: usize = 384;
/// The most residuals asked for in one call, so that the callback's temporaries stay in cache.
const MOST_VALUES: usize = 1 << 14;

/// What a callback says of some rows under one model.
#[derive(Clone, Copy)]
pub enum Verdicts<'a> {
    Inliers(&'a [bool]),
    Residuals(&'a [f64]),
}

#[derive(Clone, Copy)]
pub struct Traits {
    pub rows: usize,
    pub sample_size: usize,
    /// Whether the callbacks take many samples and models at once.
    pub vectorized: bool,
    /// Whether the verdicts are residuals, which may be asked for a few rows at a time.
    pub has_residuals: bool,
    pub has_refit: bool,
}

pub type Receiver<'a, M> = dyn FnMut(Vec<Option<M>>) -> Result<bool> + 'a;

pub trait Callbacks: Sync {
    type Model: Clone + Send;

    fn traits(&self) -> Traits;
    /// Fits the samples, all at once if vectorized and else one by one, for as long as `receive`
    /// returns true. It gets a model for each sample, or `None` where that is degenerate.
    fn fit(&self, samples: &[u32], receive: &mut Receiver<Self::Model>) -> Result<()>;
    /// Sets the rows, some of all, among which `part` counts.
    fn shuffle(&self, order: &[u32]) -> Result<()>;
    /// Calls `visit` for each model, with its verdicts on a part of the rows or on all of them.
    fn judge(
        &self,
        models: &[Self::Model],
        part: Option<Range<usize>>,
        visit: &mut dyn FnMut(Verdicts),
    ) -> Result<()>;
    fn refit(&self, rows: &[u32]) -> Result<Option<Self::Model>>;
    fn is_valid(&self, model: &Self::Model) -> Result<bool>;
}

/// Finds the model with the most support. It calls back on the calling thread only.
pub fn ransac_callbacks<C: Callbacks>(
    callbacks: &C,
    options: Options,
    runtime: &Runtime,
) -> Result<Outcome<C::Model>> {
    let traits @ Traits { rows, sample_size, .. } = callbacks.traits();
    options.check(rows)?;
    if rows < sample_size {
        return Ok(Outcome::nothing(sample_size, &options));
    }
    // Only residuals may be asked for some of the rows, and only many rows repay that.
    let is_shuffled = traits.has_residuals && rows >= 2 * FEWEST_ROWS;
    let order = if is_shuffled {
        let order = working_rows(rows, sample_size, &options, &mut Rng::new(options.seed));
        callbacks.shuffle(&order)?;
        order
    } else {
        (0..rows as u32).collect()
    };
    let in_order = Custom::new(callbacks, options.threshold, None);
    let problem = Custom::new(callbacks, options.threshold, is_shuffled.then_some(&order));
    let sampler = Sampler::among(&order, sample_size, &options);
    let outcome = Search::new(&problem, sampler, options, runtime).conclude(|best| {
        let mut on_all = None;
        if is_shuffled {
            on_all = Some(in_order.optimize(in_order.scored(best.model.clone())?)?);
        }
        let Scored { model, support } = on_all.as_ref().unwrap_or(best);
        let inliers = (0..rows as u32).map(|row| support.inliers.contains(row)).collect();
        Ok(Attempt { model: model.clone(), inliers, count: support.count })
    })?;
    let caveat = (problem.misfit.into_inner() && !traits.has_residuals).then_some(
        "a model had fewer inliers than its sample has rows; check that fit and inliers agree, \
         and that fit returns None for a degenerate sample",
    );
    Ok(Outcome { caveat, ..outcome })
}

struct Custom<'a, C> {
    callbacks: &'a C,
    traits: Traits,
    threshold: f64,
    /// The rows that it works on, unless they are all rows in their own order.
    order: Option<&'a [u32]>,
    /// Whether a model has had less support than a sample.
    misfit: AtomicBool,
}

impl<'a, C: Callbacks> Custom<'a, C> {
    fn new(callbacks: &'a C, threshold: f64, order: Option<&'a [u32]>) -> Self {
        Self {
            callbacks,
            traits: callbacks.traits(),
            threshold,
            order,
            misfit: AtomicBool::new(false),
        }
    }

    fn rows(&self) -> usize {
        self.order.map_or(self.traits.rows, <[_]>::len)
    }

    /// The caller's rows at these places.
    fn original(&self, mut places: Vec<u32>) -> Vec<u32> {
        if let Some(order) = self.order {
            places.iter_mut().for_each(|place| *place = order[*place as usize]);
        }
        places
    }

    fn scored(&self, model: C::Model) -> Result<Scored<C::Model>> {
        Ok(self.measure(vec![model], |_, _| true)?.remove(0))
    }

    /// The score and the count. With flags, the count is the score.
    fn tally(&self, verdicts: Verdicts) -> (f64, usize) {
        dispatch!(_ => match verdicts {
            Verdicts::Inliers(flags) => {
                let count = flags.iter().map(|&flag| u32::from(flag)).sum::<u32>();
                (f64::from(count), count as usize)
            }
            Verdicts::Residuals(residuals) => {
                // Whole numbers add up in any order, which lets the compiler use lanes.
                const UNIT: f64 = (1 << 24) as f64;
                let (mut squares, mut count, inverse) = (0, 0, self.threshold.recip());
                for residual in residuals {
                    let (close, share) = (residual.abs() <= self.threshold, residual * inverse);
                    let rounded = (share * share * UNIT + (1u64 << 52) as f64).to_bits() & 0xFFFF_FFFF;
                    squares += if close { rounded } else { 0 };
                    count += usize::from(close);
                }
                (Support::score(count, squares as f64 / UNIT), count)
            }
        })
    }

    fn inliers(&self, verdicts: Verdicts) -> Inliers {
        match verdicts {
            Verdicts::Inliers(flags) => Inliers::of(flags, |&flag| flag),
            Verdicts::Residuals(residuals) => {
                Inliers::of(residuals, |residual| residual.abs() <= self.threshold)
            }
        }
    }

    /// The models that are `wanted` for their score and count on all its rows.
    fn measure(
        &self,
        models: Vec<C::Model>,
        mut wanted: impl FnMut(f64, usize) -> bool,
    ) -> Result<Vec<Scored<C::Model>>> {
        let mut supports = Vec::with_capacity(models.len());
        self.judge(&models, self.order.map(|order| 0..order.len()), &mut |verdicts| {
            let (score, count) = self.tally(verdicts);
            supports.push(wanted(score, count).then(|| Support {
                score,
                count,
                inliers: self.inliers(verdicts),
            }));
        })?;
        Ok(models
            .into_iter()
            .zip(supports)
            .filter_map(|(model, support)| Some(Scored { model, support: support? }))
            .collect())
    }

    fn judge(
        &self,
        models: &[C::Model],
        part: Option<Range<usize>>,
        visit: &mut dyn FnMut(Verdicts),
    ) -> Result<()> {
        let rows = part.as_ref().map_or(self.traits.rows, Range::len);
        models
            .chunks((MOST_VALUES / rows).max(1))
            .try_for_each(|models| self.callbacks.judge(models, part.clone(), visit))
    }

    /// The models that pass the early test on up to half of the shuffled rows.
    fn screen(
        &self,
        mut models: Vec<C::Model>,
        test: &Rejection,
        background: &mut Background,
        rng: &mut Rng,
    ) -> Result<Vec<C::Model>> {
        let rows = self.rows();
        let (start, mut seen, mut step) = (rng.below(rows / 2), 0, self.first_look(test));
        let mut counts = vec![0; models.len()];
        while !models.is_empty() && seen + step <= rows / 2 {
            let mut totals = counts.iter_mut();
            self.judge(&models, Some(start + seen..start + seen + step), &mut |verdicts| {
                *totals.next().expect("one visit for each model") += self.tally(verdicts).1;
            })?;
            (seen, step) = (seen + step, 3 * step);
            counts
                .iter()
                .filter(|&&count| test.rejects(seen, count))
                .for_each(|&count| background.add(seen, count));
            (models, counts) = models
                .into_iter()
                .zip(counts)
                .filter(|&(_, count)| !test.rejects(seen, count))
                .unzip();
        }
        Ok(models)
    }

    fn first_look(&self, test: &Rejection) -> usize {
        if self.traits.vectorized {
            test.first_look.max(16)
        } else {
            (2 * test.first_look).max(FEWEST_ROWS)
        }
    }
}

impl<C: Callbacks> Problem for Custom<'_, C> {
    type Model = C::Model;

    fn pace(&self) -> Pace {
        Pace { batch: if self.traits.vectorized { (16, 512) } else { (32, 32) }, cost: None }
    }

    fn promising(&self) -> f64 {
        if self.traits.has_refit { 0.6 } else { 0.9 }
    }

    fn try_samples(&self, samples: Vec<u32>, bar: &Bar, rng: &mut Rng) -> Result<Batch<C::Model>> {
        let (rows, sample_size) = (self.rows(), self.traits.sample_size);
        let test = bar
            .test
            .as_ref()
            .filter(|test| self.order.is_some() && 2 * self.first_look(test) <= rows);
        let mut batch = Batch::new(test.is_some());
        self.callbacks.fit(&self.original(samples), &mut |fits| {
            batch
                .degenerate
                .extend((0..fits.len()).filter(|&i| fits[i].is_none()).map(|i| batch.trials + i));
            batch.trials += fits.len();
            let mut models: Vec<_> = fits.into_iter().flatten().collect();
            batch.models += models.len();
            if let Some(test) = test {
                models = self.screen(models, test, &mut batch.background, rng)?;
            }
            batch.contenders = self.measure(models, |score, count| {
                self.misfit.fetch_or(count < sample_size, Relaxed);
                bar.admits(score, count, rows, &mut batch.background)
            })?;
            // A better model may end the search at once.
            Ok(batch.contenders.is_empty())
        })?;
        Ok(batch)
    }

    fn is_valid(&self, candidate: &Scored<C::Model>) -> Result<bool> {
        self.callbacks.is_valid(&candidate.model)
    }

    fn total_score(&self, model: &C::Model) -> Result<Option<f64>> {
        let on_all = || Custom::new(self.callbacks, self.threshold, None).scored(model.clone());
        Ok((self.rows() < self.traits.rows).then(on_all).transpose()?.map(|all| all.support.score))
    }

    fn optimize(&self, mut best: Scored<C::Model>) -> Result<Scored<C::Model>> {
        let rounds = if self.traits.has_refit && best.support.count >= self.traits.sample_size {
            10
        } else {
            0
        };
        for _ in 0..rounds {
            let Some(model) =
                self.callbacks.refit(&self.original(best.support.inliers.rows(usize::MAX)))?
            else {
                break;
            };
            if !self.callbacks.is_valid(&model)? {
                break;
            }
            let Some(refit) =
                self.measure(vec![model], |score, _| score >= best.support.score)?.pop()
            else {
                break;
            };
            let settled = refit.support.score <= 1.001 * best.support.score;
            best = refit;
            if settled {
                break;
            }
        }
        Ok(best)
    }
}
