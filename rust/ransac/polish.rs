//! How a built-in model gets from a minimal fit to its final one.

use std::sync::PoisonError;

use super::builtin::Builtin;
use super::geometry::{Parameters, Review};
use super::problem::{Scored, Support};
use super::refine::{Descent, Loss};
use super::table::Table;
use crate::Result;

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

    /// The winner after its review and its refinement on all rows, and any doubt about it.
    pub fn finish(&self, best: &Scored<Parameters>) -> Result<(Parameters, Option<&'static str>)> {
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
        let model = self.descend(&descent, model, &near)?;
        if !self.is_partial() {
            return Ok((model, caveat));
        }
        // The part has brought the model close, and each pass over all rows is costly.
        let last = Descent { tolerance: 2e-3, ..descent };
        Ok((last.run(model, |model| self.whole.measure(model, loss))?, caveat))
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
        Ok(Some((self.descend(&descent, model.to_vec(), &rows)?, band.count)))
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

    fn descend(&self, descent: &Descent, start: Parameters, rows: &Table) -> Result<Parameters> {
        descent.on_table(start, rows, &mut self.sums.lock().unwrap_or_else(PoisonError::into_inner))
    }
}
