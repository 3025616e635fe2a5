//! How a built-in model gets from a minimal fit to its final one.

use std::sync::PoisonError;

use super::builtin::Builtin;
use super::geometry::{Parameters, Review};
use super::inliers::Inliers;
use super::problem::{Scored, Support};
use super::refine::{Descent, Loss};
use super::sampling::Sampler;
use super::solutions::Solutions;
use super::stopping::clean_chance;
use super::table::Table;
use crate::Result;
use crate::rng::Rng;

/// The half-widths, in thresholds, of the bands of rows that local optimisation refits.
const BAND: f64 = 3.0;
const LEAP: f64 = 10.0;

impl Builtin<'_> {
    /// Refits rows from a band wider than the threshold, which lets a model that fits only part of
    /// its structure grow into the rest. When that stalls, it tries a leap from a far wider band.
    pub fn optimize_locally(&self, mut best: Scored<Parameters>) -> Result<Scored<Parameters>> {
        let layout = self.kernels.layout();
        // Among many rows, two beside the sample are chance.
        if best.support.count < layout.sample_size + 3 && self.table.rows > 8 * layout.sample_size {
            return Ok(best);
        }
        let start = best.model.clone();
        let mut known = self.grow(&mut best, start)?;
        // A model with many inliers for its unknowns is seldom stuck, so it gets the further steps
        // only where the search is long enough to dwarf them.
        let is_small = |best: &Scored<Parameters>| best.support.count < 8 * layout.terms.1;
        let is_rare = |best: &Scored<Parameters>| {
            clean_chance(best.support.count as f64, self.table.rows, layout.sample_size) < 5e-4
        };
        while (is_small(&best) || is_rare(&best))
            && let Some((leap, _)) = self.refit(&best.model, LEAP, known)?
        {
            let before = best.support.score;
            known = known.max(self.grow(&mut best, leap)?);
            if best.support.score <= 1.05 * before {
                break;
            }
        }
        if is_rare(&best) && !is_small(&best) {
            self.shake(&mut best)?;
        }
        Ok(best)
    }

    /// Starts again from small parts of the inliers, which are likely to lack the few outliers that
    /// hold a model in a wrong minimum (Chum, Matas and Kittler, 2003).
    fn shake(&self, best: &mut Scored<Parameters>) -> Result<()> {
        let (rng, size) = (&mut Rng::new(self.seed), 3 * self.kernels.layout().terms.1);
        let is_valid = &|model: &[f64]| self.allows(model);
        let descent = Descent {
            kernels: self.kernels,
            loss: Loss::SQUARES,
            steps: 2,
            tolerance: 1e-2,
            is_valid,
        };
        for _ in 0..4 {
            let inliers = best.support.inliers.rows(usize::MAX);
            let mut part = Inliers(vec![0; best.support.inliers.0.len()]);
            (0..size).for_each(|_| part.insert(inliers[rng.below(inliers.len())]));
            let start =
                self.descend(&descent, best.model.clone(), &self.table.filter(&part, size))?;
            let mut other = self.valid_scored(start.clone())?;
            self.grow(&mut other, start)?;
            if other.support.score > best.support.score && !self.is_collapsed(&other.support) {
                *best = other;
            }
        }
        Ok(())
    }

    /// The winner after its review and its refinement on all rows, and any doubt about it.
    pub fn finish(&self, best: &Scored<Parameters>) -> Result<(Parameters, Option<&'static str>)> {
        let loss = self.loss_for(&best.model);
        let refined = self.refine(&best.model, loss)?;
        let Review { better, doubt } = self.kernels.review(self, &refined)?;
        let (loss, model) = match better {
            Some(better) => {
                (self.loss_for(&better), self.refine(&better, self.loss_for(&better))?.model)
            }
            None => (loss, refined.model),
        };
        if !self.is_partial() {
            return Ok((model, doubt));
        }
        // The part has brought the model close, and each pass over all rows is costly. Where the
        // step is exact and few outliers lie near the model, one step all but reaches the minimum.
        let is_easy = self.kernels.layout().convex && 2 * best.support.count > self.table.rows;
        let is_valid = &|model: &[f64]| self.allows(model);
        let last = Descent {
            kernels: self.kernels,
            loss,
            steps: if is_easy { 1 } else { 25 },
            tolerance: 2e-3,
            is_valid,
        };
        Ok((last.run(model, |model| self.whole.measure(model, loss))?, doubt))
    }

    /// The best other minimum that the same inliers have, where `differ` tells minima apart. A flat
    /// scene gives a pose such a twin. It brings no new inliers, so the search passes over it, but
    /// minimal solvers return it beside the true model.
    pub fn twin(
        &self,
        best: &Scored<Parameters>,
        differ: impl Fn(&[f64], &[f64]) -> bool,
    ) -> Result<Option<Scored<Parameters>>> {
        let (inliers, size) =
            (self.table.filter(&best.support.inliers, 64), self.kernels.layout().sample_size);
        if inliers.rows <= size {
            return Ok(None);
        }
        let rng = &mut Rng::new(self.seed);
        let solutions = Solutions::of(
            Sampler::uniform(inliers.rows, size).draw(0..16, rng),
            self.kernels,
            &inliers,
            false,
            rng,
        );
        let others = solutions
            .models(self.kernels, &inliers)
            .into_iter()
            .filter(|model| differ(model, &best.model));
        let mut starts: Vec<_> = others
            .map(|model| {
                (self.kernels.support(&model, &inliers, BAND * self.threshold).score, model)
            })
            .collect();
        starts.sort_by(|a, b| b.0.total_cmp(&a.0));
        let (mut twin, mut tried) = (None::<Scored<_>>, Vec::<Parameters>::new());
        for (score, start) in starts {
            if tried.len() == 3 || score < 0.5 * inliers.rows as f64 {
                break;
            }
            if tried.iter().all(|other| differ(other, &start)) && self.allows(&start)? {
                let rough = self.optimize_locally(self.valid_scored(start.clone())?)?;
                tried.push(start);
                if differ(&rough.model, &best.model) {
                    let other = self.refine(&rough.model, self.loss_for(&best.model))?;
                    let leads =
                        twin.as_ref().is_none_or(|twin| other.support.score > twin.support.score);
                    twin =
                        if leads && differ(&other.model, &best.model) { Some(other) } else { twin };
                }
            }
        }
        Ok(twin)
    }

    fn loss_for(&self, model: &[f64]) -> Loss {
        let (squares, codimension) =
            (self.table.squares(self.kernels, model), self.kernels.layout().codimension);
        Loss::suited_to(&squares, self.threshold, codimension, self.whole.data.rows)
    }

    /// Descends to the minimum of the loss on the table.
    fn refine(&self, model: &[f64], loss: Loss) -> Result<Scored<Parameters>> {
        let near = self.table.filter(&self.band(model, 2.0).inliers, usize::MAX);
        let is_valid = &|model: &[f64]| self.allows(model);
        let descent = Descent { kernels: self.kernels, loss, steps: 25, tolerance: 1e-4, is_valid };
        self.valid_scored(self.descend(&descent, model.to_vec(), &near)?)
    }

    /// [`Self::scored`] of a valid model, whose reverse may not be.
    fn valid_scored(&self, model: Parameters) -> Result<Scored<Parameters>> {
        match self.kernels.reversed(&model) {
            Some(reverse) if self.allows(&reverse)? => Ok(self.scored(model)),
            _ => Ok(Scored { support: self.band(&model, 1.0), model }),
        }
    }

    /// The rows that vote for the model within `width` thresholds.
    pub fn band(&self, model: &[f64], width: f64) -> Support {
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
        Ok(Some((self.descend(&descent, model.to_vec(), &rows)?, band.count)))
    }

    /// Refits for as long as that brings new rows into the band. Returns the band's last size.
    fn grow(&self, best: &mut Scored<Parameters>, mut model: Parameters) -> Result<usize> {
        let mut known = self.kernels.layout().sample_size;
        for _ in 0..12 {
            let Some((refit, rows)) = self.refit(&model, BAND, known + known / 50)? else { break };
            let scored = self.valid_scored(refit)?;
            known = rows;
            if scored.support.score <= best.support.score || self.is_collapsed(&scored.support) {
                break;
            }
            model.clone_from(&scored.model);
            *best = scored;
        }
        Ok(known)
    }

    fn descend(&self, descent: &Descent, start: Parameters, rows: &Table) -> Result<Parameters> {
        descent.on_table(start, rows, &mut self.sums.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
