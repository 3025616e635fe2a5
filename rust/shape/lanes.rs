//! The vector kernels of the shape models: sums over the points of a shape, eight at a time.

use std::array::from_fn;

use fearless_simd::f64x8;
use nalgebra::{SMatrix, SVector};

use crate::simd::*;

pub const LANES: usize = 8;

#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f64; LANES]) -> f64x8<S> {
    f64x8::load_array_ref(simd, values)
}

/// Eight points, with a row per axis.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Block<const D: usize>(pub [[f64; LANES]; D]);

impl<const D: usize> Block<D> {
    pub fn zeros(points: usize) -> Vec<Self> {
        vec![Self([[0.0; LANES]; D]); points.div_ceil(LANES)]
    }

    /// The points in blocks, the last one filled with zeros.
    pub fn pack(points: impl ExactSizeIterator<Item = [f64; D]>) -> Vec<Self> {
        let mut blocks = Self::zeros(points.len());
        for (index, point) in points.enumerate() {
            for axis in 0..D {
                blocks[index / LANES].0[axis][index % LANES] = point[axis];
            }
        }
        blocks
    }

    pub fn point(blocks: &[Self], index: usize) -> SVector<f64, D> {
        blocks[index / LANES].0.map(|row| row[index % LANES]).into()
    }

    #[inline(always)]
    pub fn row<S: Simd>(&self, simd: S, axis: usize) -> f64x8<S> {
        load(simd, &self.0[axis])
    }
}

/// Calls `visit(block, axes)` for the points less `origin`. The last point fills the last block.
#[inline(always)]
fn for_blocks<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    mut visit: impl FnMut(usize, [f64x8<S>; D]),
) {
    let (whole, rest) = shape.as_chunks::<LANES>();
    let mut axes = [f64x8::splat(simd, 0.0); D];
    for (block, points) in whole.iter().enumerate() {
        for axis in 0..D {
            axes[axis] = f64x8::load_array(simd, from_fn(|lane| points[lane][axis])) - origin[axis];
        }
        visit(block, axes);
    }
    if let Some(last) = rest.len().checked_sub(1) {
        for axis in 0..D {
            let row = from_fn(|lane| rest[lane.min(last)][axis]);
            axes[axis] = f64x8::load_array(simd, row) - origin[axis];
        }
        visit(whole.len(), axes);
    }
}

/// `Σ q (p - origin)ᵀ` over the points `p` of `shape` and `q` of `other`.
#[inline(always)]
pub fn cross<S: Simd, const D: usize, const E: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    other: &[Block<E>],
) -> SMatrix<f64, E, D> {
    let mut sums = [[f64x8::splat(simd, 0.0); E]; D];
    for_blocks(
        simd,
        shape,
        origin,
        #[inline(always)]
        |block, p| {
            for column in 0..D {
                for row in 0..E {
                    let q = other[block].row(simd, row);
                    sums[column][row] = p[column].mul_add(q, sums[column][row]);
                }
            }
        },
    );
    let mut total = SMatrix::zeros();
    for column in 0..D {
        for row in 0..E {
            total[(row, column)] = sums[column][row].reduce_sum();
        }
    }
    total
}

/// `Σ w |p - origin|²`
#[inline(always)]
pub fn spread<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    weights: &[Block<1>],
) -> f64 {
    let mut sum = f64x8::splat(simd, 0.0);
    for_blocks(
        simd,
        shape,
        origin,
        #[inline(always)]
        |block, p| {
            let mut square = p[0] * p[0];
            for axis in 1..D {
                square = p[axis].mul_add(p[axis], square);
            }
            sum = square.mul_add(weights[block].row(simd, 0), sum);
        },
    );
    sum.reduce_sum()
}

/// Adds `linear (p - origin)` to the sum of each point.
#[inline(always)]
pub fn add_mapped<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    linear: SMatrix<f64, D, D>,
    sums: &mut [Block<D>],
) {
    for_blocks(
        simd,
        shape,
        origin,
        #[inline(always)]
        |block, p| {
            for row in 0..D {
                let mut sum = sums[block].row(simd, row);
                for column in 0..D {
                    sum = p[column].mul_add(linear[(row, column)], sum);
                }
                sum.store_array(&mut sums[block].0[row]);
            }
        },
    );
}

/// Writes `linear (p - origin) + offset` for each point. The compiler vectorises it.
#[inline(always)]
pub fn write_mapped<const D: usize>(
    shape: &[[f64; D]],
    origin: SVector<f64, D>,
    linear: SMatrix<f64, D, D>,
    offset: SVector<f64, D>,
    out: &mut [[f64; D]],
) {
    for (out, p) in out.iter_mut().zip(shape) {
        for row in 0..D {
            let term = |column| linear[(row, column)] * (p[column] - origin[column]);
            out[row] = (0..D).map(term).sum::<f64>() + offset[row];
        }
    }
}

#[inline(always)]
pub fn dot<S: Simd>(simd: S, a: &[f64], b: &[f64]) -> f64 {
    let ((a_whole, a_rest), (b_whole, b_rest)) = (a.as_chunks(), b[..a.len()].as_chunks());
    let mut sum = f64x8::splat(simd, 0.0);
    for (a, b) in a_whole.iter().zip(b_whole) {
        sum = load(simd, a).mul_add(load(simd, b), sum);
    }
    sum.reduce_sum() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// `sum += factor * values`
#[inline(always)]
pub fn add_scaled<S: Simd>(simd: S, sum: &mut [f64], factor: f64, values: &[f64]) {
    let (whole, rest) = values[..sum.len()].as_chunks();
    let (sum_whole, sum_rest) = sum.as_chunks_mut();
    for (sum, values) in sum_whole.iter_mut().zip(whole) {
        let old = load(simd, sum);
        load(simd, values).mul_add(factor, old).store_array(sum);
    }
    for (sum, value) in sum_rest.iter_mut().zip(rest) {
        *sum += factor * value;
    }
}

/// Makes `vector` a unit vector at right angles to the orthonormal rows of `others`.
#[inline(always)]
pub fn orthonormalise<S: Simd>(simd: S, vector: &mut [f64], others: &[f64]) {
    // The second pass removes what the first has lost to cancellation.
    for _ in 0..2 {
        for other in others.chunks_exact(vector.len()) {
            let along = dot(simd, vector, other);
            add_scaled(simd, vector, -along, other);
        }
    }
    let gain = dot(simd, vector, vector).sqrt().recip();
    for value in vector {
        *value *= gain;
    }
}
