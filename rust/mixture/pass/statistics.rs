//! All that the M step needs to know about the rows.

use std::f64::consts::LN_2;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayViewMut1};

use super::moments::{self, Moments};
use super::posterior::{Density, Posterior, centred};
use super::{BLOCK, NARROW};
use crate::mixture::Mixture;
use crate::mixture::rows::{Rows, Strip, Tile};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Likelihood,
    Moments,
}

/// Sums over rows under one mixture. The statistics of two sets of rows add up, entry by entry.
///
/// Moments are taken about the mixture's own means, so a distant origin costs no digits.
#[derive(Clone)]
pub struct Statistics {
    dim: usize,
    stride: usize,
    /// The three totals, then each component's mass, sums and squares.
    values: Vec<f64>,
}

const WEIGHT: usize = 0;
const LOG_LIKELIHOOD: usize = 1;
const AMBIGUITY: usize = 2;
const TOTALS: usize = 3;

impl Statistics {
    fn zero(mixture: &Mixture, wanted: Wanted) -> Self {
        let stride = 1 + mixture.dim + mixture.entries();
        let count = if wanted == Wanted::Moments { mixture.count() } else { 0 };
        Self { dim: mixture.dim, stride, values: vec![0.0; TOTALS + count * stride] }
    }

    /// The statistics that [`Self::into_values`] gave, or a sum of such.
    pub fn from_values(mixture: &Mixture, wanted: Wanted, values: Vec<f64>) -> Result<Self> {
        let zero = Self::zero(mixture, wanted);
        ensure!(values.len() == zero.values.len(), "the statistics belong to another mixture");
        Ok(Self { values, ..zero })
    }

    pub fn into_values(self) -> Vec<f64> {
        self.values
    }

    pub(crate) fn of(
        rows: &Rows,
        model: &Mixture,
        wanted: Wanted,
        runtime: &Runtime,
    ) -> Result<Self> {
        let density = Density::new(model, rows.dim())?;
        let gather = |block| Self::of_block(rows, block, &density, wanted, runtime);
        let mut total: Option<Self> = None;
        let bytes = 8 * model.count() * (1 + model.dim + model.entries());
        rows.reduce(runtime, density.row_cost, bytes, gather, |part| match &mut total {
            Some(total) => total.values.iter_mut().zip(part.values).for_each(|(sum, x)| *sum += x),
            None => total = Some(part),
        })?;
        Ok(total.expect("even no rows make a block"))
    }

    fn of_block(
        rows: &Rows,
        block: Range<usize>,
        density: &Density,
        wanted: Wanted,
        runtime: &Runtime,
    ) -> Result<Self> {
        let mixture = density.mixture;
        let (mut total, mut posterior) = (Self::zero(mixture, wanted), Posterior::new(density));
        let mut scratch = Vec::new();
        rows.tiles(block, |tile, _| {
            posterior.score(tile, runtime)?;
            posterior.normalize(tile);
            dispatch!(simd => total.add_likelihood(simd, tile, &posterior));
            if wanted == Wanted::Likelihood {
                return Ok(());
            }
            for (k, shares) in posterior.shares.iter().enumerate() {
                density.check(runtime)?;
                posterior.gaps.fill(tile, k);
                let (data, sums) = (centred(tile, mixture.mean(k)), total.moments_mut(k));
                if mixture.entries() < mixture.dim * mixture.dim {
                    moments::diagonal(data, shares, sums);
                } else if mixture.dim <= NARROW {
                    moments::narrow(data, shares, sums);
                } else {
                    scratch.resize(mixture.dim.next_multiple_of(BLOCK), Strip::ZERO);
                    moments::wide(data, shares, &mut scratch, sums);
                }
            }
            if tile.has_gaps {
                posterior.gaps.add_uncertainty(
                    &posterior.shares,
                    density.precisions(runtime)?,
                    runtime,
                )?;
            }
            Ok(())
        })?;
        if posterior.gaps.has_uncertainty() {
            for k in 0..mixture.count() {
                for (at, square) in total.moments_mut(k).squares.iter_mut().enumerate() {
                    *square += posterior.gaps.uncertainty.get(at, k);
                }
            }
        }
        Ok(total)
    }

    #[inline(always)]
    fn add_likelihood<S: Simd>(&mut self, simd: S, tile: &Tile, posterior: &Posterior) {
        let [mut total, mut best, mut rest] = [S::f64s::splat(simd, 0.0); 3];
        for row in (0..tile.padded).step_by(S::f64s::LEN) {
            let weight = tile.weights.load(simd, row);
            total += weight;
            best += weight * posterior.best.load(simd, row);
            rest += weight * posterior.rest.load(simd, row);
        }
        self.values[WEIGHT] += total.reduce_sum();
        self.values[LOG_LIKELIHOOD] += LN_2 * (best + rest).reduce_sum();
        self.values[AMBIGUITY] += LN_2 * rest.reduce_sum();
    }

    /// Adds rows of the given mass and covariance around the mean of component `k`.
    pub(crate) fn add_centred(&mut self, k: usize, mass: f64, covariance: ArrayView1<f64>) {
        let moments = self.moments_mut(k);
        *moments.mass += mass;
        ArrayViewMut1::from(moments.squares).scaled_add(mass, &covariance);
        self.values[WEIGHT] += mass;
    }

    pub fn weight(&self) -> f64 {
        self.values[WEIGHT]
    }

    /// The mean log-likelihood of a row.
    pub fn log_likelihood(&self) -> f64 {
        self.values[LOG_LIKELIHOOD] / self.weight()
    }

    /// The mean of minus the logarithm of a row's largest responsibility.
    pub fn ambiguity(&self) -> f64 {
        self.values[AMBIGUITY] / self.weight()
    }

    /// The mass, the sums and the squares of a component.
    pub(crate) fn moments(&self, k: usize) -> (f64, &[f64], &[f64]) {
        let own = &self.values[TOTALS + k * self.stride..][..self.stride];
        (own[0], &own[1..=self.dim], &own[1 + self.dim..])
    }

    fn moments_mut(&mut self, k: usize) -> Moments<'_> {
        let own = &mut self.values[TOTALS + k * self.stride..][..self.stride];
        let (mass, rest) = own.split_first_mut().expect("a mass comes first");
        let (sums, squares) = rest.split_at_mut(self.dim);
        Moments { mass, sums, squares }
    }
}
