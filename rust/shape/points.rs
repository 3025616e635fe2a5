//! The vector kernels on the points of a shape, which they take eight at a time where they lie.
//!
//! Each runs in a small function of its own: inlined into a large one, its sums leave the registers.

use std::array::from_fn;

use fearless_simd::f64x8;
use nalgebra::{SMatrix, SVector};

use super::vectors::{LANES, load, prefetch};
use crate::dispatch;
use crate::simd::*;
use crate::similarity::Moments;

pub const GROUP: usize = 8;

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

/// Calls `visit(block, points)` with each of the `blocks` and its eight points of each shape.
///
/// Lanes that the last block has to spare repeat other points.
#[inline(always)]
fn for_blocks<B, const D: usize, const K: usize>(
    shapes: [&[[f64; D]]; K],
    mut blocks: impl Iterator<Item = B>,
    mut visit: impl FnMut(B, [&[[f64; D]; LANES]; K]),
) {
    let landmarks = shapes[0].len();
    let whole: [&[_]; K] = from_fn(|k| &shapes[k].as_chunks().0[..landmarks / LANES]);
    for (number, block) in (0..landmarks / LANES).zip(&mut blocks) {
        visit(block, from_fn(|k| &whole[k][number]));
    }
    let Some(block) = blocks.next() else { return };
    if landmarks >= LANES {
        visit(block, from_fn(|k| shapes[k].last_chunk().expect("long enough")));
    } else {
        let padded: [_; K] = from_fn(|k| from_fn(|lane| shapes[k][lane.min(landmarks - 1)]));
        visit(block, padded.each_ref());
    }
}

/// The bytes from a shape to its place in the next group.
#[inline(always)]
fn group_bytes<const D: usize>(shape: &[[f64; D]]) -> usize {
    group_size(shape.len()) * size_of_val(shape)
}

#[inline(always)]
fn centred<S: Simd, const D: usize>(
    simd: S,
    points: &[[f64; D]; LANES],
    origin: SVector<f64, D>,
) -> [f64x8<S>; D] {
    let mut axes = axes(simd, points);
    for axis in 0..D {
        axes[axis] -= origin[axis];
    }
    axes
}

/// Small shapes go through each stage in groups this large, so that their divisions overlap.
#[inline(always)]
pub fn group_size(landmarks: usize) -> usize {
    if landmarks <= 200 { GROUP } else { 2 }
}

/// `Σ q (p - origin)ᵀ` over the points `p` of `shape` and `q` of `other`.
#[inline(always)]
pub fn cross<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: SVector<f64, D>,
    other: &Packed<D, D>,
) -> SMatrix<f64, D, D> {
    let mut sums = [f64x8::splat(simd, 0.0); 9];
    for_blocks(
        [shape],
        other.blocks.iter(),
        #[inline(always)]
        |q, [points]| {
            let p = centred(simd, points, origin);
            for column in 0..D {
                for row in 0..D {
                    let entry = &mut sums[column * D + row];
                    *entry = p[column].mul_add(load(simd, &q.0[row]), *entry);
                }
            }
        },
    );
    let [a, b, c, d, e, f, g, h, i] = sums;
    let ([a, b, c, d], [e, f, g, h]) = (totals([a, b, c, d]), totals([e, f, g, h]));
    SMatrix::from_column_slice(&[a, b, c, d, e, f, g, h, i.reduce_sum()][..D * D])
}

/// `Σ w (p - origin)` and `Σ w |p - origin|²`
#[inline(always)]
pub fn sums<S: Simd, const D: usize>(
    simd: S,
    shape: &[[f64; D]],
    origin: SVector<f64, D>,
    weights: &Packed<D, 1>,
) -> (SVector<f64, D>, f64) {
    let mut sums = [f64x8::splat(simd, 0.0); 3];
    let mut squares = sums;
    for_blocks(
        [shape],
        weights.blocks.iter(),
        #[inline(always)]
        |weights, [points]| {
            prefetch::<_, D>(points, 2048);
            let p = centred(simd, points, origin);
            for axis in 0..D {
                let weighted = p[axis] * load(simd, &weights.0[0]);
                sums[axis] += weighted;
                squares[axis] = weighted.mul_add(p[axis], squares[axis]);
            }
        },
    );
    let totals = totals([sums[0], sums[1], sums[2], squares[0] + squares[1] + squares[2]]);
    (SVector::from_column_slice(&totals[..D]), totals[3])
}

/// The sum of the lanes of each vector, in half the steps that they would take one by one.
#[inline(always)]
fn totals<S: Simd>([a, b, c, d]: [f64x8<S>; 4]) -> [f64; 4] {
    let halves = add_neighbours(add_neighbours(a, b), add_neighbours(c, d));
    let totals = add_neighbours(halves, halves).to_array();
    from_fn(|index| totals[index])
}

#[inline(always)]
fn add_neighbours<S: Simd>(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
    let (even, odd) = a.deinterleave(b);
    even + odd
}

/// The map `p -> linear (p - origin) + offset`.
#[derive(Clone, Copy, Debug)]
pub struct Map<const D: usize> {
    pub origin: SVector<f64, D>,
    pub linear: SMatrix<f64, D, D>,
    pub offset: SVector<f64, D>,
}

impl<const D: usize> Map<D> {
    /// The map with that linear part which takes the source's mean to the target's.
    #[inline]
    pub fn new(moments: &Moments<D>, linear: SMatrix<f64, D, D>) -> Self {
        Self { origin: moments.source_mean, linear, offset: moments.target_mean }
    }

    #[inline]
    pub fn apply(&self, point: [f64; D]) -> SVector<f64, D> {
        self.linear * (SVector::from(point) - self.origin) + self.offset
    }
}

/// `sum + linear p`, for one row of it.
#[inline(always)]
fn add_row<S: Simd, const D: usize>(
    mut sum: f64x8<S>,
    linear: &SMatrix<f64, D, D>,
    row: usize,
    p: &[f64x8<S>; D],
) -> f64x8<S> {
    for column in 0..D {
        sum = p[column].mul_add(linear[(row, column)], sum);
    }
    sum
}

/// Adds each of the `shapes`, under its map without the offset, to `sums`.
pub fn add_mapped<const D: usize>(shapes: &[[f64; D]], maps: &[Map<D>], sums: &mut Packed<D, D>) {
    let (landmarks, sums) = (sums.points, &mut sums.blocks[..]);
    // Two shapes at a time halve the loads and stores of the sums. An odd one also adds zero.
    dispatch!(simd => for (two, maps) in shapes.chunks(2 * landmarks).zip(maps.chunks(2)) {
        let pair = [&two[..landmarks], &two[two.len() - landmarks..]];
        let first = maps[0];
        let second = maps.get(1).copied().unwrap_or(Map { linear: SMatrix::zeros(), ..first });
        for_blocks(pair, sums.iter_mut(), #[inline(always)] |sums, [one, other]| {
            prefetch::<_, D>(one, group_bytes(pair[0]));
            prefetch::<_, D>(other, group_bytes(pair[0]));
            let (p, q) = (centred(simd, one, first.origin), centred(simd, other, second.origin));
            for row in 0..D {
                let sum = add_row(load(simd, &sums.0[row]), &first.linear, row, &p);
                add_row(sum, &second.linear, row, &q).store_array(&mut sums.0[row]);
            }
        });
    });
}

/// Writes each of the `shapes`, under its map, to `out`.
pub fn write_mapped<const D: usize>(shapes: &[[f64; D]], maps: &[Map<D>], out: &mut [[f64; D]]) {
    let landmarks = (shapes.len() / maps.len()).max(1);
    let Some(last) = landmarks.checked_sub(LANES) else {
        for (index, (out, &point)) in out.iter_mut().zip(shapes).enumerate() {
            *out = maps[index / landmarks].apply(point).into();
        }
        return;
    };
    let each = shapes.chunks(landmarks).zip(maps).zip(out.chunks_mut(landmarks));
    dispatch!(simd => for ((shape, &Map { origin, linear, offset }), out) in each {
        let firsts = (0..landmarks.div_ceil(LANES)).map(|block| last.min(block * LANES));
        for_blocks([shape], firsts, #[inline(always)] |first, [points]| {
            prefetch::<_, D>(points, group_bytes(shape));
            let p = centred(simd, points, origin);
            let mut mapped = p;
            for row in 0..D {
                mapped[row] = add_row(f64x8::splat(simd, offset[row]), &linear, row, &p);
            }
            store_axes(simd, mapped, &mut out[first..first + LANES]);
        });
    });
}
