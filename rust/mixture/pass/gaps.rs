//! Missing values (Ghahramani and Jordan 1994).
//!
//! With precision `P`, the missing part `m` of a row has covariance `P_mm⁻¹` given the observed
//! part `o`, and lies `-P_mm⁻¹ P_mo (x_o - mean_o)` from the mean. The density of the observed part
//! is that of the row so filled, times `√det(2π P_mm⁻¹)`. So the kernels for complete rows do most
//! of the work. Here the lanes of a vector are components, as each row may have its own gaps.

use std::f64::consts::TAU;

use crate::mixture::Mixture;
use crate::mixture::rows::Tile;
use crate::mixture::strip::Strip;
use crate::simd::exponential::log2;
use crate::simd::*;
use crate::{Result, Runtime, dispatch};

/// Rows of numbers, one for each component, padded to whole vectors.
#[derive(Default)]
pub struct ByComponent {
    stride: usize,
    values: Vec<f64>,
}

impl ByComponent {
    fn reset(&mut self, rows: usize, count: usize) {
        self.stride = count.next_multiple_of(8);
        self.values.clear();
        self.values.resize(rows * self.stride, 0.0);
    }

    #[inline(always)]
    pub fn get(&self, row: usize, k: usize) -> f64 {
        self.values[row * self.stride + k]
    }

    #[inline(always)]
    fn load<S: Simd>(&self, simd: S, row: usize, k: usize) -> S::f64s {
        S::f64s::from_slice(simd, &self.values[row * self.stride + k..][..S::f64s::LEN])
    }

    #[inline(always)]
    fn add<S: Simd>(&mut self, simd: S, row: usize, k: usize, term: S::f64s) {
        let sum = self.load(simd, row, k) + term;
        sum.store_slice(&mut self.values[row * self.stride + k..][..S::f64s::LEN]);
    }

    /// Spare lanes repeat the last component.
    fn from_fn(rows: usize, count: usize, value: impl Fn(usize, usize) -> f64) -> Self {
        let stride = count.next_multiple_of(8);
        let at = |index: usize| value(index / stride, (index % stride).min(count - 1));
        Self { stride, values: (0..rows * stride).map(at).collect() }
    }
}

/// The means and the inverse covariances of a mixture.
pub struct Precisions {
    count: usize,
    dim: usize,
    is_diagonal: bool,
    means: ByComponent,
    entries: ByComponent,
}

impl Precisions {
    pub fn of(mixture: &Mixture, runtime: &Runtime) -> Result<Self> {
        let (count, dim, size) = (mixture.count(), mixture.dim, mixture.entries());
        let is_diagonal = mixture.covariance.is_diagonal();
        let matrices = mixture.precisions(runtime)?;
        let entries = ByComponent::from_fn(size, count, |at, k| matrices[(mixture.group(k), at)]);
        let means = ByComponent::from_fn(dim, count, |column, k| mixture.mean(k)[column]);
        Ok(Self { count, dim, is_diagonal, means, entries })
    }

    /// Puts `P_mm⁻¹` for the components from `k` on into `inverse`, by Gauss-Jordan elimination,
    /// and returns `log2 √det(2π P_mm⁻¹)`. Of a diagonal matrix only the diagonal is stored.
    #[inline(always)]
    fn invert<S: Simd>(
        &self,
        simd: S,
        gaps: &[Gap],
        k: usize,
        inverse: &mut Vec<S::f64s>,
    ) -> S::f64s {
        let (size, one) = (gaps.len(), S::f64s::splat(simd, 1.0));
        let mut volume = one * (size as f64 * TAU.log2());
        inverse.clear();
        if self.is_diagonal {
            for gap in gaps {
                let precision = self.entries.load(simd, gap.column, k);
                volume -= log2(simd, precision);
                inverse.push(one / precision);
            }
            return volume * 0.5;
        }
        for a in gaps {
            for b in gaps {
                inverse.push(self.entries.load(simd, a.column * self.dim + b.column, k));
            }
        }
        for (a, gap) in gaps.iter().enumerate() {
            let rounding = self.entries.load(simd, gap.column * (self.dim + 1), k) * 1e-15;
            let (above, rest) = inverse.split_at_mut(a * size);
            let (line, below) = rest.split_at_mut(size);
            let pivot = std::mem::replace(&mut line[a], one).max(rounding);
            volume -= log2(simd, pivot);
            let reciprocal = one / pivot;
            for entry in &mut *line {
                *entry *= reciprocal;
            }
            for b in 0..size - 1 {
                let other =
                    if b < a { &mut above[b * size..] } else { &mut below[(b - a) * size..] };
                let factor = -std::mem::replace(&mut other[a], one * 0.0);
                for (entry, term) in other.iter_mut().zip(&*line) {
                    *entry = factor.mul_add(*term, *entry);
                }
            }
        }
        volume * 0.5
    }
}

#[derive(Clone, Copy)]
pub struct Gap {
    pub row: usize,
    pub column: usize,
}

/// The missing values of a tile.
#[derive(Default)]
pub struct Gaps {
    /// Row by row.
    pub places: Vec<Gap>,
    /// The runs of `places` that share a row.
    runs: Vec<std::ops::Range<usize>>,
    /// The expected value in each place.
    pub estimates: ByComponent,
    /// For each run, what turns the score of the filled row into that of its observed part.
    volumes: ByComponent,
    /// The covariances of all missing values so far, times the shares of their rows.
    pub uncertainty: ByComponent,
}

impl Gaps {
    pub fn find(&mut self, tile: &Tile) {
        self.places.clear();
        self.runs.clear();
        for row in 0..if tile.has_gaps { tile.rows } else { 0 } {
            let first = self.places.len();
            let missing =
                (0..tile.columns.len()).filter(|column| tile.columns[*column][row].is_nan());
            self.places.extend(missing.map(|column| Gap { row, column }));
            if self.places.len() > first {
                self.runs.push(first..self.places.len());
            }
        }
    }

    pub fn estimate(&mut self, tile: &Tile, model: &Precisions, runtime: &Runtime) -> Result<()> {
        self.estimates.reset(self.places.len(), model.count);
        self.volumes.reset(self.runs.len(), model.count);
        dispatch!(simd => self.estimate_kernel(simd, tile, model, runtime))
    }

    /// Writes the estimates of component `k` into the tile.
    pub fn fill(&self, tile: &mut Tile, k: usize) {
        for (index, gap) in self.places.iter().enumerate() {
            tile.columns[gap.column][gap.row] = self.estimates.get(index, k);
        }
    }

    pub fn marginalize(&self, scores: &mut Strip, k: usize) {
        for (index, run) in self.runs.iter().enumerate() {
            scores[self.places[run.start].row] += self.volumes.get(index, k);
        }
    }

    pub fn add_uncertainty(
        &mut self,
        shares: &[Strip],
        model: &Precisions,
        runtime: &Runtime,
    ) -> Result<()> {
        if !self.has_uncertainty() {
            self.uncertainty.reset(model.entries.values.len() / model.entries.stride, model.count);
        }
        dispatch!(simd => self.uncertainty_kernel(simd, shares, model, runtime))
    }

    pub fn has_uncertainty(&self) -> bool {
        !self.uncertainty.values.is_empty()
    }

    #[inline(always)]
    fn estimate_kernel<S: Simd>(
        &mut self,
        simd: S,
        tile: &Tile,
        model: &Precisions,
        runtime: &Runtime,
    ) -> Result<()> {
        let zero = S::f64s::splat(simd, 0.0);
        let (mut inverse, mut pulls) = (Vec::new(), vec![zero; model.dim]);
        for k in (0..model.count).step_by(S::f64s::LEN) {
            let (mut known, mut volume): (&[Gap], _) = (&[], zero);
            for (index, run) in self.runs.iter().enumerate() {
                let gaps = &self.places[run.clone()];
                if is_new(gaps, &mut known, runtime)? {
                    volume = model.invert(simd, gaps, k, &mut inverse);
                }
                self.volumes.add(simd, index, k, volume);
                for (place, gap) in run.clone().zip(gaps) {
                    self.estimates.add(simd, place, k, model.means.load(simd, gap.column, k));
                }
                if model.is_diagonal {
                    continue;
                }
                let pulls = &mut pulls[..gaps.len()];
                pulls.fill(zero);
                for (column, values) in tile.columns.iter().enumerate() {
                    let value = values[gaps[0].row];
                    let gap_to_mean = model.means.load(simd, column, k) - value;
                    let offset = gap_to_mean.is_nan().select(zero, gap_to_mean);
                    for (pull, gap) in pulls.iter_mut().zip(gaps) {
                        let entry = model.entries.load(simd, gap.column * model.dim + column, k);
                        *pull = entry.mul_add(offset, *pull);
                    }
                }
                for (place, line) in run.clone().zip(inverse.chunks_exact(gaps.len())) {
                    let mut shift = zero;
                    for (entry, pull) in line.iter().zip(&*pulls) {
                        shift = entry.mul_add(*pull, shift);
                    }
                    self.estimates.add(simd, place, k, shift);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn uncertainty_kernel<S: Simd>(
        &mut self,
        simd: S,
        shares: &[Strip],
        model: &Precisions,
        runtime: &Runtime,
    ) -> Result<()> {
        let mut inverse = Vec::new();
        for k in (0..model.count).step_by(S::f64s::LEN) {
            let mut known: &[Gap] = &[];
            for run in &self.runs {
                let gaps = &self.places[run.clone()];
                if is_new(gaps, &mut known, runtime)? {
                    model.invert(simd, gaps, k, &mut inverse);
                }
                let share = |lane: usize| shares.get(k + lane).map_or(0.0, |it| it[gaps[0].row]);
                let share = S::f64s::from_fn(simd, share);
                for (a, gap) in gaps.iter().enumerate() {
                    if model.is_diagonal {
                        self.uncertainty.add(simd, gap.column, k, share * inverse[a]);
                        continue;
                    }
                    for (other, entry) in gaps[..=a].iter().zip(&inverse[a * gaps.len()..]) {
                        let at = gap.column * model.dim + other.column;
                        self.uncertainty.add(simd, at, k, share * *entry);
                    }
                }
            }
        }
        Ok(())
    }
}

/// Whether a row lacks other columns than the row before it, and so needs an inverse of its own.
#[inline(always)]
fn is_new<'a>(gaps: &'a [Gap], known: &mut &'a [Gap], runtime: &Runtime) -> Result<bool> {
    if gaps.len() > 16 {
        runtime.check()?;
    }
    let before = std::mem::replace(known, gaps);
    Ok(before.len() != gaps.len() || before.iter().zip(gaps).any(|(a, b)| a.column != b.column))
}
