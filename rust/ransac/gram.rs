//! Sums of products of a model's terms over many rows, and the least-squares steps they give.

use nalgebra::{DMatrix, Matrix3, SMatrix, SVector};

use super::algebra::{dot_plus, eigen_2x2};
use super::lanes::{Doubles, Lanes, array};
use super::table::{BLOCK, Cell, Cells};
use crate::dispatch;
use crate::simd::Simd;

/// Where a model writes the terms of some rows. They are weighted on the way.
pub struct Terms<'a, V: Lanes> {
    pub(super) cells: &'a mut [Cell<f64>],
    pub(super) stride: usize,
    pub(super) lane: usize,
    pub(super) used: V::Mask,
    pub(super) root_weight: V,
}

impl<V: Lanes<Scalar = f64>> Terms<'_, V> {
    #[inline(always)]
    pub fn put(&mut self, equation: usize, start: usize, values: &[V]) {
        let cells = &mut self.cells[equation * self.stride + start..][..values.len()];
        for (cell, &value) in cells.iter_mut().zip(values) {
            (value * self.root_weight).or_zero(self.used).store(&mut cell[self.lane..]);
        }
    }
}

/// Adds up the products of terms, a tile of rows at a time. One kernel serves every model.
pub struct Accumulator {
    pub(super) tile: Cells<f64>,
    stride: usize,
    width: usize,
    sums: Vec<[f64; 8]>,
}

impl Accumulator {
    /// Blocks of rows to a tile: few enough that the tile stays in the first-level cache.
    pub const TILE: usize = 8;

    /// The terms of one equation, padded to whole squares of 3 or of 4.
    #[inline(always)]
    pub fn stride(width: usize) -> usize {
        if width.is_multiple_of(4) { width } else { width.next_multiple_of(3) }
    }

    pub fn new((equations, width): (usize, usize), rows: usize) -> Self {
        let stride = Self::stride(width);
        let tile = Cells::filled(0.0, rows.div_ceil(BLOCK).min(Self::TILE) * equations * stride);
        Self { tile, stride, width, sums: vec![[0.0; 8]; stride * stride] }
    }

    /// Adds the first `cells` cells of the tile.
    pub fn add_tile(&mut self, cells: usize) {
        dispatch!(simd => match self.stride % 3 {
            0 => self.add_squares::<_, 3>(simd, cells),
            _ => self.add_squares::<_, 4>(simd, cells),
        });
    }

    /// Goes through the upper triangle in squares of `B` by `B` sums, which stay in registers.
    #[inline(always)]
    fn add_squares<S: Simd, const B: usize>(&mut self, simd: S, cells: usize) {
        let stride = self.stride;
        for top in (0..stride).step_by(B) {
            for left in (top..stride).step_by(B) {
                let corner = top * stride + left;
                let mut sums = array![i in 0..B => array![j in 0..B => Doubles::load(simd, &self.sums[corner + i * stride + j])]];
                for terms in self.tile[..cells].chunks_exact(stride) {
                    let (these, those) = (&terms[top..][..B], &terms[left..][..B]);
                    for vector in 0..BLOCK / Doubles::<S>::LEN {
                        let lane = vector * Doubles::<S>::LEN;
                        let factors = array![j in 0..B => Doubles::load(simd, &those[j][lane..])];
                        for i in 0..B {
                            let term = Doubles::load(simd, &these[i][lane..]);
                            sums[i] = array![j in 0..B => term.mul_add(factors[j], sums[i][j])];
                        }
                    }
                }
                for i in 0..B {
                    for j in 0..B {
                        sums[i][j].store(&mut self.sums[corner + i * stride + j]);
                    }
                }
            }
        }
    }

    /// The sums so far. The accumulator starts again from zero.
    pub fn take(&mut self) -> Gram {
        let width = self.width;
        let mut gram = vec![0.0; width * width];
        dispatch!(simd => for i in 0..width {
            for j in i..width {
                let sum = Doubles::load(simd, &std::mem::take(&mut self.sums[i * self.stride + j])).sum();
                (gram[i * width + j], gram[j * width + i]) = (sum, sum);
            }
        });
        Gram(DMatrix::from_vec(width, width, gram))
    }
}

/// `Σ w t tᵀ` over the terms `t` of all rows.
#[derive(Clone)]
pub struct Gram(pub DMatrix<f64>);

impl Gram {
    /// The Gauss-Newton step, where the terms are derivatives followed by the residual.
    pub fn step(&self, fraction: f64) -> Option<Vec<f64>> {
        let (width, mut system) = (self.0.nrows(), self.0.as_slice().to_vec());
        let unknowns = width - 1;
        // A direction that the rows leave open stays as it is.
        let ridge = 1e-14 * (0..unknowns).map(|i| self.0[(i, i)]).sum::<f64>();
        // Elimination on the upper triangle. A positive definite matrix needs no pivoting.
        for k in 0..unknowns {
            let (pivot, beneath) = system[k * width..unknowns * width].split_at_mut(width);
            pivot[k] = (pivot[k] + ridge).recip();
            for (row, i) in beneath.chunks_exact_mut(width).zip(k + 1..) {
                let factor = pivot[i] * pivot[k];
                row[i..]
                    .iter_mut()
                    .zip(&pivot[i..])
                    .for_each(|(entry, above)| *entry -= factor * above);
            }
        }
        let mut step = vec![0.0; unknowns];
        for (k, row) in system.chunks_exact(width).enumerate().take(unknowns).rev() {
            step[k] = -row[k] * dot_plus(&step[k + 1..], &row[k + 1..], fraction * row[unknowns]);
        }
        step.iter().all(|value| value.is_finite()).then_some(step)
    }

    /// Drops a term from the sums, so that a step leaves its unknown as it is.
    pub fn forget(&mut self, term: usize) {
        self.0.row_mut(term).fill(0.0);
        self.0.column_mut(term).fill(0.0);
    }

    /// [`Self::step`] with the last unknown kept within `low..=high`.
    pub fn bounded_step(&self, fraction: f64, low: f64, high: f64) -> Option<Vec<f64>> {
        let free = self.step(fraction)?;
        let last = free.len() - 1;
        let bounded = free[last].clamp(low, high);
        if bounded == free[last] {
            return Some(free);
        }
        let mut rest = self.0.clone().remove_column(last).remove_row(last);
        for i in 0..last {
            rest[(i, last)] += bounded / fraction * self.0[(i, last)];
        }
        Some([Self(rest).step(fraction)?, vec![bounded]].concat())
    }

    /// The same sums for new unknowns, each of which moves the nine old ones in a direction.
    pub fn along<const K: usize>(&self, directions: [[f64; 9]; K]) -> Self {
        let basis = SMatrix::<f64, 9, K>::from_fn(|i, k| directions[k][i]);
        let normal = basis.tr_mul(&(self.0.fixed_view::<9, 9>(0, 0) * basis));
        let slope = basis.tr_mul(&self.0.fixed_view::<9, 1>(0, 9));
        Self(DMatrix::from_fn(K + 1, K + 1, |i, j| match (i < K, j < K) {
            (true, true) => normal[(i, j)],
            (false, false) => self.0[(9, 9)],
            _ => slope[i.min(j)],
        }))
    }

    /// The mean of the `D` terms from `start`, where term 0 is the constant 1.
    pub fn mean<const D: usize>(&self, start: usize) -> SVector<f64, D> {
        self.0.fixed_view::<D, 1>(start, 0) / self.0[(0, 0)]
    }

    /// `Σ w (a - ā)(b - b̄)ᵀ` for the `D` terms from `a` and from `b`, where term 0 is 1.
    pub fn scatter<const D: usize>(&self, a: usize, b: usize) -> SMatrix<f64, D, D> {
        self.0.fixed_view::<D, D>(a, b) - self.mean::<D>(a) * self.0.fixed_view::<1, D>(0, b)
    }

    /// The directions of the least and the most spread of the `D` terms after the constant.
    pub fn extreme_axes<const D: usize>(&self) -> Option<[[f64; D]; 2]> {
        let scatter = self.scatter::<D>(1, 1);
        if D == 2 {
            let (_, [x, y]) = eigen_2x2(scatter[0], scatter[3], scatter[1]);
            return Some([[-y, x], [x, y]].map(|axis| std::array::from_fn(|i| axis[i])));
        }
        let eigen = Matrix3::from_column_slice(scatter.as_slice())
            .try_symmetric_eigen(f64::EPSILON, 200)?;
        let extremes = [eigen.eigenvalues.imin(), eigen.eigenvalues.imax()];
        Some(extremes.map(|k| std::array::from_fn(|i| eigen.eigenvectors[(i, k)])))
    }
}
