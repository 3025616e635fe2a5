//! The vector kernels on the points of a shape, which they take eight at a time where they lie.

use std::array::from_fn;

use fearless_simd::f64x8;
use nalgebra::{SMatrix, SVector};

use super::vectors::{LANES, load};
use crate::simd::*;

/// `E` numbers for each point of a shape in `D` dimensions, in the order of [`for_blocks`].
pub struct Packed<const D: usize, const E: usize> {
    pub blocks: Vec<Block<E>>,
    points: usize,
}

/// The numbers of eight points, with a row for each of the `E`.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Block<const E: usize>(pub [[f64; LANES]; E]);

impl<const D: usize, const E: usize> Packed<D, E> {
    pub fn zeros(points: usize) -> Self {
        Self { blocks: vec![Block([[0.0; LANES]; E]); points.div_ceil(LANES)], points }
    }

    pub fn new(values: impl ExactSizeIterator<Item = SVector<f64, E>>) -> Self {
        let mut packed = Self::zeros(values.len());
        values.enumerate().for_each(|(index, value)| packed.add(index, value));
        packed
    }

    #[inline]
    pub fn get(&self, index: usize) -> SVector<f64, E> {
        let (block, lane) = (&self.blocks[index / LANES], self.lane(index));
        from_fn(|row| block.0[row][lane]).into()
    }

    #[inline]
    pub fn add(&mut self, index: usize, value: SVector<f64, E>) {
        let lane = self.lane(index);
        (0..E).for_each(|row| self.blocks[index / LANES].0[row][lane] += value[row]);
    }

    #[inline]
    fn lane(&self, index: usize) -> usize {
        let first = (index / LANES * LANES).min(self.points.saturating_sub(LANES));
        if D == 2 { index - first } else { 3 * (index - first) % LANES }
    }
}

/// The axes of eight points. In 3-D, point `k` goes to lane `3 k mod 8`, where its x already is.
#[inline(always)]
fn axes<S: Simd, const D: usize>(simd: S, points: &[[f64; D]; LANES]) -> [f64x8<S>; D] {
    let parts = points.as_flattened().as_chunks().0;
    let (a, b, c) = (load(simd, &parts[0]), load(simd, &parts[1]), load(simd, &parts[D - 1]));
    if D == 2 {
        let (x, y) = a.deinterleave(b);
        return from_fn(|axis| [x, y][axis]);
    }
    let [x, y, z] = weave(simd, a, b, c);
    let (y, z) = (y.rotate_elements_left::<1>(), z.rotate_elements_left::<2>());
    from_fn(|axis| [x, y, z][axis])
}

/// The inverse of [`axes`].
#[inline(always)]
fn store_axes<S: Simd, const D: usize>(simd: S, axes: [f64x8<S>; D], points: &mut [[f64; D]]) {
    let (x, y, z) = (axes[0], axes[1], axes[D - 1]);
    let parts = if D == 2 {
        let (a, b) = x.interleave(y);
        [a, b, b]
    } else {
        weave(simd, x, y.rotate_elements_right::<1>(), z.rotate_elements_right::<2>())
    };
    for (part, out) in parts.iter().zip(points.as_flattened_mut().as_chunks_mut().0) {
        part.store_array(out);
    }
}

/// Three vectors that take their lanes from `a`, `b` and `c` in turn, each starting one earlier.
#[inline(always)]
fn weave<S: Simd>(simd: S, a: f64x8<S>, b: f64x8<S>, c: f64x8<S>) -> [f64x8<S>; 3] {
    let thirds = load(simd, &[0.0, 1.0, 2.0, 0.0, 1.0, 2.0, 0.0, 1.0]);
    let (first, second) = (thirds.simd_eq(0.0), thirds.simd_eq(1.0));
    [
        first.select(a, second.select(b, c)),
        first.select(c, second.select(a, b)),
        first.select(b, second.select(c, a)),
    ]
}

/// Calls `visit(block, axes)` for the points less `origin`, eight at a time.
///
/// Lanes that the last block has to spare repeat other points.
#[inline(always)]
fn for_blocks<S: Simd, B, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    blocks: impl Iterator<Item = B>,
    mut visit: impl FnMut(B, [f64x8<S>; D]),
) {
    let padded;
    let last = match shape.last_chunk() {
        Some(last) => last,
        None => {
            padded = from_fn(|lane| shape[lane.min(shape.len() - 1)]);
            &padded
        }
    };
    let whole = shape.as_chunks().0;
    for (number, block) in blocks.enumerate() {
        let mut p = axes(simd, whole.get(number).unwrap_or(last));
        for axis in 0..D {
            p[axis] -= origin[axis];
        }
        visit(block, p);
    }
}

/// `Σ q (p - origin)ᵀ` over the points `p` of `shape` and `q` of `other`.
#[inline(always)]
pub fn cross<S: Simd, const D: usize, const E: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    other: &Packed<D, E>,
) -> SMatrix<f64, E, D> {
    let mut sums = [[f64x8::splat(simd, 0.0); E]; D];
    for_blocks(
        simd,
        shape,
        origin,
        other.blocks.iter(),
        #[inline(always)]
        |q, p| {
            for column in 0..D {
                for row in 0..E {
                    sums[column][row] = p[column].mul_add(load(simd, &q.0[row]), sums[column][row]);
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

/// `Σ w (p - origin)` and `Σ w |p - origin|²`
#[inline(always)]
pub fn sums<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    weights: &Packed<D, 1>,
) -> (SVector<f64, D>, f64) {
    let mut sums = [f64x8::splat(simd, 0.0); D];
    let mut squares = sums;
    for_blocks(
        simd,
        shape,
        origin,
        weights.blocks.iter(),
        #[inline(always)]
        |weights, p| {
            for axis in 0..D {
                let weighted = p[axis] * load(simd, &weights.0[0]);
                sums[axis] += weighted;
                squares[axis] = weighted.mul_add(p[axis], squares[axis]);
            }
        },
    );
    let (mut sum, mut square) = (SVector::zeros(), f64x8::splat(simd, 0.0));
    for axis in 0..D {
        sum[axis] = sums[axis].reduce_sum();
        square += squares[axis];
    }
    (sum, square.reduce_sum())
}

/// Adds `linear (p - origin)` to the sum of each point.
#[inline(always)]
pub fn add_mapped<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: &SVector<f64, D>,
    linear: SMatrix<f64, D, D>,
    sums: &mut Packed<D, D>,
) {
    for_blocks(
        simd,
        shape,
        origin,
        sums.blocks.iter_mut(),
        #[inline(always)]
        |sums, p| {
            for row in 0..D {
                let mut sum = load(simd, &sums.0[row]);
                for column in 0..D {
                    sum = p[column].mul_add(linear[(row, column)], sum);
                }
                sum.store_array(&mut sums.0[row]);
            }
        },
    );
}

/// Writes `linear (p - origin) + offset` for each point.
#[inline(always)]
pub fn write_mapped<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: SVector<f64, D>,
    (linear, offset): (SMatrix<f64, D, D>, SVector<f64, D>),
    out: &mut [[f64; D]],
) {
    let (count, short) = (shape.len(), shape.len() < LANES);
    let firsts = (0..count).step_by(LANES).map(|first| first.min(count.saturating_sub(LANES)));
    let mut padded = [[0.0; D]; LANES];
    let room = if short { &mut padded } else { &mut *out };
    for_blocks(
        simd,
        shape,
        &origin,
        firsts,
        #[inline(always)]
        |first, p| {
            let mut mapped = p;
            for row in 0..D {
                mapped[row] = f64x8::splat(simd, offset[row]);
                for column in 0..D {
                    mapped[row] = p[column].mul_add(linear[(row, column)], mapped[row]);
                }
            }
            store_axes(simd, mapped, &mut room[first..first + LANES]);
        },
    );
    if short {
        out.copy_from_slice(&padded[..count]);
    }
}
