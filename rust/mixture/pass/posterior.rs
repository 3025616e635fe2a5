//! The E step on a tile: how likely each row is, and which components it belongs to.

use std::f64::consts::TAU;
use std::ops::Range;
use std::sync::OnceLock;

use super::distances::{self, Centred, LOWEST, Packed};
use super::gaps::{Gaps, Precisions};
use super::{NARROW, abreast};
use crate::mixture::rows::Tile;
use crate::mixture::strip::{Strip, Strips};
use crate::mixture::{Covariance, Mixture, triangle};
use crate::simd::exponential::{exp2, log2};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The diagonal kernels take this many components at once.
const BATCH: usize = 32;
/// Tied components within this many deviations of the first are measured from its mean.
const NEARBY: f64 = 100.0;

/// About the nanoseconds that an EM pass spends on a row (the `mixture` bench).
pub fn row_cost(covariance: Covariance, count: usize, dim: usize) -> f64 {
    let matrices = if covariance.is_diagonal() || dim <= 1 {
        0
    } else if dim <= NARROW {
        count
    } else {
        covariance.groups(count)
    };
    let (dim, count) = (dim as f64, count as f64);
    0.4 + 0.3 * dim + count * (0.5 + 0.08 * dim) + matrices as f64 * 0.02 * dim * dim
}

/// A mixture, made ready for the kernels.
pub struct Density<'a> {
    pub mixture: &'a Mixture,
    pub row_cost: f64,
    /// The score of each component at its mean.
    peaks: Vec<f64>,
    /// The whiteners, if they are triangular and wide.
    packed: Vec<Packed>,
    /// With one wide whitener for all, rows are whitened once and compared with these means.
    whitened_means: Vec<f64>,
    precisions: OnceLock<Precisions>,
}

impl<'a> Density<'a> {
    pub fn new(mixture: &'a Mixture, columns: usize) -> Result<Self> {
        let (dim, count) = (mixture.dim, mixture.count());
        ensure!(columns == dim, "X has {columns} columns; give the mixture's {dim}");
        let peak = |k: usize| {
            let volume: f64 = (0..dim).map(|column| mixture.deviation(k, column).log2()).sum();
            (mixture.weights[k].log2() - volume - 0.5 * dim as f64 * TAU.log2()).max(LOWEST)
        };
        let (mut packed, mut whitened_means) = (Vec::new(), Vec::new());
        if dim > NARROW && !mixture.covariance.is_diagonal() {
            packed.extend(mixture.whiteners.chunks(dim * dim).map(|it| Packed::new(it, dim)));
        }
        if packed.len() == 1 && count > 1 {
            for k in 0..count {
                let (lines, offset) = (mixture.whiteners.chunks(dim), mixture.offset(k));
                whitened_means.extend(lines.map(|line| triangle::dot(line, &offset)));
            }
            // Remote components would cancel too many digits.
            if whitened_means.chunks(dim).any(|mean| triangle::dot(mean, mean) > NEARBY * NEARBY) {
                whitened_means.clear();
            }
        }
        let (peaks, row_cost) =
            ((0..count).map(peak).collect(), row_cost(mixture.covariance, count, dim));
        Ok(Self { mixture, row_cost, peaks, packed, whitened_means, precisions: OnceLock::new() })
    }

    /// Only missing values need these, so they are made on first use.
    pub fn precisions(&self, runtime: &Runtime) -> Result<&Precisions> {
        if let Some(precisions) = self.precisions.get() {
            return Ok(precisions);
        }
        let precisions = Precisions::of(self.mixture, runtime)?;
        Ok(self.precisions.get_or_init(|| precisions))
    }

    /// [`Runtime::check`], if a tile takes long enough to need it.
    pub fn check(&self, runtime: &Runtime) -> Result<()> {
        if self.row_cost > 5e3 { runtime.check() } else { Ok(()) }
    }

    /// Whether the diagonal kernels serve. A single column is quicker as a narrow matrix.
    pub fn is_diagonal(&self) -> bool {
        self.mixture.covariance.is_diagonal() && self.mixture.dim > 1
    }

    /// Whether the work of the one covariance is done once for all components.
    pub fn is_shared(&self, tile: &Tile) -> bool {
        !self.whitened_means.is_empty() && !tile.has_gaps
    }

    /// The components in the groups that a kernel takes at once. Each fills the gaps its own way.
    pub fn batches(&self, tile: &Tile) -> impl Iterator<Item = Range<usize>> + use<> {
        let together = self.is_shared(tile) || (self.is_diagonal() && !tile.has_gaps);
        let (size, count) = (if together { BATCH } else { 1 }, self.mixture.count());
        (0..count).step_by(size).map(move |first| first..count.min(first + size))
    }

    /// The tile, measured from the means of a batch.
    pub fn centred<'b>(&'b self, tile: &'b Tile, batch: &Range<usize>) -> Centred<'b> {
        let mean =
            &self.mixture.means[batch.start * self.mixture.dim..batch.end * self.mixture.dim];
        Centred { columns: &tile.columns, rows: tile.padded, mean }
    }
}

/// The results for one tile, with the room to work them out.
pub struct Posterior<'a> {
    density: &'a Density<'a>,
    /// For each component its scores, which [`Self::normalize`] turns into its shares of the rows.
    pub shares: Strips,
    /// The best score of each row.
    pub best: Strip,
    /// What the other components add to that for the logarithm to base 2 of the row's density.
    pub rest: Strip,
    pub gaps: Gaps,
    whitened: Vec<Strip>,
    ones: Vec<f64>,
}

impl<'a> Posterior<'a> {
    pub fn new(density: &'a Density) -> Self {
        let shares = Strips::new(density.mixture.count());
        let (gaps, whitened, ones) = Default::default();
        Self { density, shares, best: Strip::ZERO, rest: Strip::ZERO, gaps, whitened, ones }
    }

    pub fn score(&mut self, tile: &mut Tile, runtime: &Runtime) -> Result<()> {
        let density @ Density { mixture, packed, .. } = self.density;
        self.gaps.find(tile);
        if tile.has_gaps {
            self.gaps.estimate(tile, density.precisions(runtime)?, runtime)?;
        } else if density.is_shared(tile) {
            self.whitened.resize(mixture.dim, Strip::ZERO);
            self.ones.resize(BATCH * mixture.dim, 1.0);
            distances::whiten(density.centred(tile, &(0..1)), &packed[0], &mut self.whitened);
        }
        for batch in density.batches(tile) {
            density.check(runtime)?;
            let k = batch.start;
            self.gaps.fill(tile, k);
            let (data, peaks) = (density.centred(tile, &batch), &density.peaks[k..]);
            let scores = &mut self.shares[batch];
            if density.is_shared(tile) {
                let mean = &density.whitened_means[k * mixture.dim..];
                let data = Centred { columns: &self.whitened, mean, ..data };
                distances::diagonal(data, &self.ones, peaks, scores);
            } else if density.is_diagonal() {
                distances::diagonal(data, &mixture.whiteners[k * mixture.dim..], peaks, scores);
            } else if mixture.dim <= NARROW {
                distances::narrow(data, mixture.whitener(k), peaks[0], &mut scores[0]);
            } else {
                distances::wide(data, &packed[k % packed.len()], peaks[0], &mut scores[0]);
            }
            self.gaps.marginalize(&mut scores[0], k);
        }
        Ok(())
    }

    /// Shares out the weight of each row.
    pub fn normalize(&mut self, tile: &Tile) {
        dispatch!(simd => softmax(simd, tile, &mut self.shares, &mut self.best, &mut self.rest));
    }
}

#[inline(always)]
fn softmax<S: Simd>(
    simd: S,
    tile: &Tile,
    shares: &mut [Strip],
    best: &mut Strip,
    rest: &mut Strip,
) {
    let (lanes, breadth) = (S::f64s::LEN, abreast::<S>());
    let groups = || (0..tile.padded).step_by(breadth * lanes);
    for row in groups() {
        let mut highest = [S::f64s::splat(simd, f64::MIN); 4];
        for scores in &*shares {
            for v in 0..breadth {
                highest[v] = highest[v].max(scores.load(simd, row + v * lanes));
            }
        }
        let mut sums = [S::f64s::splat(simd, 0.0); 4];
        for scores in &mut *shares {
            for v in 0..breadth {
                let odds = exp2(simd, scores.load(simd, row + v * lanes) - highest[v]);
                scores.store(simd, row + v * lanes, odds);
                sums[v] += odds;
            }
        }
        for v in 0..breadth {
            best.store(simd, row + v * lanes, highest[v]);
            rest.store(simd, row + v * lanes, sums[v]);
        }
    }
    for row in groups() {
        let mut factors = [S::f64s::splat(simd, 0.0); 4];
        for v in 0..breadth {
            let sum = rest.load(simd, row + v * lanes);
            factors[v] = tile.weights.load(simd, row + v * lanes) / sum;
            rest.store(simd, row + v * lanes, log2(simd, sum));
        }
        for odds in &mut *shares {
            for v in 0..breadth {
                odds.store(simd, row + v * lanes, odds.load(simd, row + v * lanes) * factors[v]);
            }
        }
    }
}
