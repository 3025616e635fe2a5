//! The leading eigenpairs of a symmetric matrix, without the cost of the others.
//!
//! Householder reflections make the matrix tridiagonal, bisection finds as many values as are
//! asked for, and inverse iteration finds their vectors (Golub and Van Loan, chapter 8).

use fearless_simd::f64x8;
use ndarray::{Array2, ArrayView2};

use super::vectors::{LANES, add_scaled, dot, load, orthonormalise};
use crate::rng::Rng;
use crate::simd::*;
use crate::{Result, Runtime, dispatch};

/// Values are found this many at a time, as one alone would only wait for its divisions.
pub const BATCH: usize = 2 * LANES;

/// A positive semi-definite matrix of trace 1, as `Q T Qᵀ`.
pub struct Tridiagonal {
    diagonal: Vec<f64>,
    /// `beside[i]` links rows `i - 1` and `i`; the first is 0.
    beside: Vec<f64>,
    /// Row `k` starts with the `k` entries of the reflection `I - v vᵀ` that cleared that row.
    reflections: Vec<f64>,
    stride: usize,
}

impl Tridiagonal {
    /// Reduces the matrix whose lower triangle is `lower / trace`.
    pub fn new(lower: ArrayView2<f64>, trace: f64, runtime: &Runtime) -> Result<Self> {
        let size = lower.nrows();
        let stride = size.next_multiple_of(LANES);
        let mut rows = vec![0.0; size * stride];
        for (i, row) in rows.chunks_mut(stride).enumerate() {
            // The square on the diagonal is kept whole, so that every row ends with a full vector.
            for j in 0..(i + 1).next_multiple_of(LANES).min(size) {
                row[j] = lower[[i.max(j), i.min(j)]] / trace;
            }
        }
        let (mut diagonal, mut beside) = (vec![0.0; size], vec![0.0; size]);
        let mut image = vec![0.0; stride];
        for k in (0..size).rev() {
            let (above, row) = rows[..(k + 1) * stride].split_at_mut(k * stride);
            diagonal[k] = row[k];
            row[k..].fill(0.0);
            if k > 0 {
                beside[k] = dispatch!(simd => reflect(simd, above, row, &mut image));
            }
            if k > 100 {
                runtime.check()?;
            }
        }
        Ok(Self { diagonal, beside, reflections: rows, stride })
    }

    /// The eigenvalues from number `first` on, counted from the largest. Beyond the last are zeros.
    pub fn values(&self, first: usize) -> [f64; BATCH] {
        dispatch!(simd => self.bisect(simd, first))
    }

    #[inline(always)]
    fn bisect<S: Simd>(&self, simd: S, first: usize) -> [f64; BATCH] {
        let [zero, one] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0)];
        let ranks = f64x8::from_fn(simd, |lane| (first + lane) as f64);
        let ranks = [ranks, ranks + LANES as f64];
        let mut lows = [zero; 2];
        for halving in 0..54 {
            let width = 1.0 / (1u64 << halving) as f64;
            let trials = [lows[0] + width, lows[1] + width];
            // Sturm: `T - trial` has as many positive pivots as there are values above the trial.
            let (mut pivots, mut above) = ([one; 2], [zero; 2]);
            for (&diagonal, &beside) in self.diagonal.iter().zip(&self.beside) {
                let square = f64x8::splat(simd, beside * beside + f64::MIN_POSITIVE);
                for half in 0..2 {
                    pivots[half] = (-trials[half] + diagonal) - square / pivots[half];
                    above[half] += pivots[half].simd_ge(zero).select(one, zero);
                }
            }
            for half in 0..2 {
                lows[half] = above[half].simd_gt(ranks[half]).select(trials[half], lows[half]);
            }
        }
        std::array::from_fn(|index| lows[index / LANES].as_slice()[index % LANES])
    }

    /// The eigenvectors, as rows, of the leading `values`.
    pub fn vectors(&self, values: &[f64], runtime: &Runtime) -> Result<Array2<f64>> {
        let size = self.diagonal.len();
        let mut rng = Rng::new(0);
        let mut vectors: Vec<_> =
            (0..values.len() * size).map(|_| rng.between(-1.0, 1.0)).collect();
        for (index, &value) in values.iter().enumerate() {
            runtime.check()?;
            // Only the vectors of close values fail to come out at right angles by themselves.
            let close = values.partition_point(|&other| other > value + 1e-4);
            let (earlier, rest) = vectors[close * size..].split_at_mut((index - close) * size);
            let factors = Factors::new(self, value);
            for _ in 0..2 {
                factors.solve(&mut rest[..size]);
                dispatch!(simd => orthonormalise(simd, &mut rest[..size], earlier));
            }
        }
        let time = 0.1 * (LANES * size * size) as f64;
        runtime.for_each(vectors.chunks_mut(LANES * size), time, |group| {
            dispatch!(simd => {
                for (k, reflection) in self.reflections.chunks(self.stride).enumerate() {
                    let reflection = &reflection[..k.next_multiple_of(LANES).min(size)];
                    for vector in group.chunks_mut(size) {
                        let along = dot(simd, reflection, vector);
                        add_scaled(simd, &mut vector[..reflection.len()], -along, reflection);
                    }
                }
            });
            Ok(())
        })?;
        Ok(Array2::from_shape_vec((values.len(), size), vectors).expect("sized above"))
    }
}

/// Turns `v` into the reflection that clears all of it but its last entry, which it returns, and
/// reflects the rows `above` from both sides. `w` is room to work in.
#[inline(always)]
fn reflect<S: Simd>(simd: S, above: &mut [f64], v: &mut [f64], w: &mut [f64]) -> f64 {
    let (stride, count) = (v.len(), above.len() / v.len());
    let length = dot(simd, v, v).sqrt();
    if length < 1e-100 {
        v.fill(0.0);
        return 0.0;
    }
    let kept = -length.copysign(v[count - 1]);
    v[count - 1] -= kept;
    let gain = (-kept * v[count - 1]).sqrt().recip();
    for entry in &mut v[..count] {
        *entry *= gain;
    }

    // w = A v, with each entry below the diagonal standing for its twin above as well.
    w.fill(0.0);
    let v_blocks = v.as_chunks::<LANES>().0;
    for (i, row) in above.chunks_exact(stride).enumerate() {
        let (row, last) = (row.as_chunks::<LANES>().0, i / LANES);
        let mut sum = load(simd, &row[last]) * load(simd, &v_blocks[last]);
        let own = v[i];
        for ((a, v), w) in row[..last].iter().zip(v_blocks).zip(w.as_chunks_mut().0) {
            sum = load(simd, a).mul_add(load(simd, v), sum);
            load(simd, a).mul_add(own, load(simd, w)).store_array(w);
        }
        w[i] = sum.reduce_sum();
    }
    let along = dot(simd, w, v);
    add_scaled(simd, w, -0.5 * along, v);

    // A -= v wᵀ + w vᵀ
    for (i, row) in above.chunks_exact_mut(stride).enumerate() {
        let (row, v_own, w_own) = (&mut row.as_chunks_mut().0[..=i / LANES], -v[i], -w[i]);
        for ((a, v), w) in row.iter_mut().zip(v_blocks).zip(w.as_chunks().0) {
            let half = load(simd, w).mul_add(v_own, load(simd, a));
            load(simd, v).mul_add(w_own, half).store_array(a);
        }
    }
    kept
}

/// The Gaussian elimination of `T - value`, with row exchanges.
struct Factors(Vec<Row>);

struct Row {
    inverse_pivot: f64,
    /// The two entries to the right of the pivot.
    right: [f64; 2],
    /// Whether the pivot came from the next row, and the multiple taken from the row left over.
    exchanged: bool,
    multiple: f64,
}

impl Factors {
    fn new(matrix: &Tridiagonal, value: f64) -> Self {
        let entry = |values: &[f64], index: usize| values.get(index).copied().unwrap_or(0.0);
        let mut left_over = [matrix.diagonal[0] - value, entry(&matrix.beside, 1), 0.0];
        let eliminate = |next: usize| {
            let Tridiagonal { diagonal, beside, .. } = matrix;
            let below =
                [entry(beside, next), entry(diagonal, next) - value, entry(beside, next + 1)];
            let exchanged = below[0].abs() > left_over[0].abs();
            let (top, other) = if exchanged { (below, left_over) } else { (left_over, below) };
            let inverse_pivot = top[0].abs().max(f64::EPSILON).copysign(top[0]).recip();
            let multiple = other[0] * inverse_pivot;
            left_over = [other[1] - multiple * top[1], other[2] - multiple * top[2], 0.0];
            Row { inverse_pivot, right: [top[1], top[2]], exchanged, multiple }
        };
        Self((1..=matrix.diagonal.len()).map(eliminate).collect())
    }

    fn solve(&self, x: &mut [f64]) {
        for (i, row) in self.0[..x.len() - 1].iter().enumerate() {
            if row.exchanged {
                x.swap(i, i + 1);
            }
            x[i + 1] -= row.multiple * x[i];
        }
        let mut next = [0.0; 2];
        for (x, row) in x.iter_mut().zip(&self.0).rev() {
            *x = (*x - row.right[1] * next[1] - row.right[0] * next[0]) * row.inverse_pivot;
            next = [*x, next[0]];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::linalg::symmetric_eigen;
    use ndarray::Array1;

    fn assert_solved(matrix: &Array2<f64>) {
        let (size, trace, runtime) = (matrix.nrows(), matrix.diag().sum(), Runtime::serial());
        let reduced = Tridiagonal::new(matrix.view(), trace, &runtime).unwrap();
        let batches = (0..size).step_by(BATCH).flat_map(|first| reduced.values(first));
        let values: Array1<f64> = batches.take(size).collect();
        let vectors = reduced.vectors(values.as_slice().unwrap(), &runtime).unwrap();
        let rebuilt = (&vectors.t() * &values).dot(&vectors) * trace;
        assert!((rebuilt - matrix).iter().all(|gap| gap.abs() < 1e-12 * trace));
        assert!(
            (vectors.dot(&vectors.t()) - Array2::<f64>::eye(size))
                .iter()
                .all(|gap| gap.abs() < 1e-11)
        );
    }

    #[test]
    fn distinct_repeated_and_zero_values_are_all_found() {
        at_every_level(|| {
            let mut rng = Rng::new(3);
            for size in [1, 2, 3, 8, 9, 19] {
                let random = Array2::from_shape_fn((size, size), |_| rng.normal());
                let square = random.dot(&random.t());
                let (_, turn) = symmetric_eigen(square.view()).unwrap();
                let repeated = Array1::from_shape_fn(size, |i| [2.0, 1.0, 0.0][i % 3]);
                assert_solved(&square);
                assert_solved(&Array2::from_diag(&repeated));
                assert_solved(&(&turn.t() * &repeated).dot(&turn));
            }
        });
    }
}
