//! All that the M step needs to know about the rows.

use std::f64::consts::LN_2;
use std::ops::Range;

use ndarray::{ArrayView1, ArrayViewMut1};

use super::NARROW;
use super::moments::{self, Moments};
use super::posterior::{Density, Posterior};
use crate::mixture::Mixture;
use crate::mixture::rows::{Rows, Tile};
use crate::mixture::strip::Strip;
use crate::mixture::triangle::add_multiple;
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
    count: usize,
    dim: usize,
    entries: usize,
    /// The three totals, each component's mass, each one's sums, and each covariance's squares.
    values: Vec<f64>,
}

const WEIGHT: usize = 0;
const LOG_LIKELIHOOD: usize = 1;
const AMBIGUITY: usize = 2;
const TOTALS: usize = 3;

impl Statistics {
    fn zero(mixture: &Mixture, wanted: Wanted) -> Self {
        let (count, dim, entries) = (mixture.count(), mixture.dim, mixture.entries());
        let moments = if wanted == Wanted::Moments { mixture.numbers() } else { 0 };
        Self { count, dim, entries, values: vec![0.0; TOTALS + moments] }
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
        let bytes = 8 * model.numbers();
        rows.reduce(runtime, density.row_cost, bytes, gather, |part| match &mut total {
            Some(total) => total.add(&part),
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
        let (mut scratch, mut shared) = (Vec::new(), None);
        rows.tiles(block, |tile, _| {
            posterior.score(tile, runtime)?;
            posterior.normalize(tile);
            dispatch!(simd => total.add_likelihood(simd, tile, &posterior));
            match wanted {
                Wanted::Likelihood => Ok(()),
                Wanted::Moments if density.is_shared(tile) => {
                    let shared = shared.get_or_insert_with(|| Self::zero(mixture, wanted));
                    shared.add_tied(tile, density, &posterior.shares, &mut scratch, runtime)
                }
                Wanted::Moments => {
                    total.add_moments(tile, density, &mut posterior, &mut scratch, runtime)
                }
            }
        })?;
        if let Some(mut shared) = shared {
            shared.recentre_squares(mixture);
            total.add(&shared);
        }
        for k in 0..if posterior.gaps.has_uncertainty() { mixture.count() } else { 0 } {
            for (at, square) in total.moments_mut(k..k + 1).squares.iter_mut().enumerate() {
                *square += posterior.gaps.uncertainty.get(at, k);
            }
        }
        Ok(total)
    }

    fn add(&mut self, other: &Self) {
        add_multiple(&mut self.values, 1.0, &other.values);
    }

    fn add_moments(
        &mut self,
        tile: &mut Tile,
        density: &Density,
        posterior: &mut Posterior,
        scratch: &mut Vec<Strip>,
        runtime: &Runtime,
    ) -> Result<()> {
        for batch in density.batches(tile) {
            density.check(runtime)?;
            posterior.gaps.fill(tile, batch.start);
            let (data, shares) = (density.centred(tile, &batch), &posterior.shares[batch.clone()]);
            if density.is_diagonal() {
                moments::diagonal(data, shares, self.moments_mut(batch));
            } else if self.dim <= NARROW {
                moments::narrow(data, &shares[0], self.moments_mut(batch));
            } else {
                moments::wide(data, &shares[0], scratch, self.moments_mut(batch));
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
    }

    /// For one covariance the squares are taken once, about the first mean.
    fn add_tied(
        &mut self,
        tile: &Tile,
        density: &Density,
        shares: &[Strip],
        scratch: &mut Vec<Strip>,
        runtime: &Runtime,
    ) -> Result<()> {
        let unused = &mut vec![0.0; self.count * self.dim];
        for batch in density.batches(tile) {
            density.check(runtime)?;
            let (data, shares) = (density.centred(tile, &batch), &shares[batch.clone()]);
            moments::diagonal(data, shares, Moments { squares: unused, ..self.moments_mut(batch) });
        }
        let (masses, sums) = (&mut [0.0], &mut unused[..self.dim]);
        let squares = Moments { masses, sums, ..self.moments_mut(0..1) };
        moments::wide(density.centred(tile, &(0..1)), &tile.weights, scratch, squares);
        Ok(())
    }

    /// Turns the squares of [`Self::add_tied`] into squares about each component's own mean.
    fn recentre_squares(&mut self, mixture: &Mixture) {
        for k in 1..self.count {
            let (offset, Moments { masses, sums, squares }) =
                (mixture.offset(k), self.moments_mut(k..k + 1));
            for (i, line) in squares.chunks_exact_mut(offset.len()).enumerate() {
                add_multiple(&mut line[..=i], -sums[i] - masses[0] * offset[i], &offset);
                add_multiple(&mut line[..=i], -offset[i], sums);
            }
        }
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
        let moments = self.moments_mut(k..k + 1);
        moments.masses[0] += mass;
        ArrayViewMut1::from(moments.squares).scaled_add(mass, &covariance);
        self.values[WEIGHT] += mass;
    }

    /// Adds to the diagonal of each matrix of squares, and to the summed log-likelihood.
    pub(crate) fn add_prior(&mut self, squares: &[f64], log_prior: f64) {
        self.values[LOG_LIKELIHOOD] += log_prior;
        let matrices = self.values.get_mut(TOTALS + self.count * (1 + self.dim)..);
        for matrix in matrices.unwrap_or_default().chunks_exact_mut(self.entries) {
            matrix.iter_mut().step_by(self.dim + 1).zip(squares).for_each(|(sum, it)| *sum += it);
        }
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

    /// The weight of a component's rows.
    pub(crate) fn mass(&self, k: usize) -> f64 {
        self.values[TOTALS + k]
    }

    pub(crate) fn sums(&self, k: usize) -> &[f64] {
        &self.values[TOTALS + self.count + k * self.dim..][..self.dim]
    }

    pub(crate) fn squares(&self, group: usize) -> &[f64] {
        &self.values[TOTALS + self.count * (1 + self.dim) + group * self.entries..][..self.entries]
    }

    fn moments_mut(&mut self, batch: Range<usize>) -> Moments<'_> {
        let (masses, rest) = self.values[TOTALS..].split_at_mut(self.count);
        let (sums, squares) = rest.split_at_mut(self.count * self.dim);
        let part = |width: usize| batch.start * width..batch.end * width;
        let is_tied = squares.len() == self.entries;
        let squares = if is_tied { squares } else { &mut squares[part(self.entries)] };
        Moments { masses: &mut masses[part(1)], sums: &mut sums[part(self.dim)], squares }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mixture::Covariance::*;
    use crate::rng::Rng;
    use ndarray::{Array2, ArrayView2, Axis};
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 24,
            rng_seed: prop::test_runner::RngSeed::Fixed(0),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_statistics_of_parts_add_up(
            covariance in prop::sample::select(vec![Full, Tied, Diagonal]),
            dim in 1..12usize,
            split in 0..=40usize,
        ) {
            let mut rng = Rng::new(split as u64);
            let mut values = Array2::from_shape_simple_fn((40, dim), || rng.normal());
            values[(0, 0)] = f64::NAN;
            let means = (0..3 * dim).map(|_| rng.normal()).collect();
            let mixture = Mixture::around(covariance, means, &vec![1.5; dim]);
            let of = |part: ArrayView2<f64>| {
                let rows = Rows::new(&part, None).unwrap();
                Statistics::of(&rows, &mixture, Wanted::Moments, &Runtime::serial()).unwrap()
            };
            let (head, tail) = values.view().split_at(Axis(0), split);
            let (mut sum, whole) = (of(head), of(values.view()));
            sum.add(&of(tail));
            let close = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-10);
            let leading = TOTALS + 3 * (1 + dim);
            prop_assert!(close(&sum.values[..leading], &whole.values[..leading]));
            for line in (0..dim).map(|column| covariance.row(dim, column)) {
                prop_assert!(close(&sum.squares(0)[line.clone()], &whole.squares(0)[line]));
            }
        }
    }
}
