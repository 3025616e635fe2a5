//! Kernels for the score of each row under one component: the logarithm to base 2 of the
//! component's weight times its density, which is `peak - |W (x - mean)|² log2(e) / 2`.

use std::f64::consts::LOG2_E;

use super::{BLOCK, NARROW, abreast, narrow};
use crate::dispatch;
use crate::mixture::strip::Strip;
use crate::simd::*;

/// Scores stay above this, so that their differences are never NaN.
pub const LOWEST: f64 = -1e300;

/// The columns of a tile that fit the first-level cache.
const PANEL: usize = 12;

/// The first `rows` rows of some columns, and the mean that they are measured from. The diagonal
/// kernels take several components at once, and then their means one after another.
#[derive(Clone, Copy)]
pub struct Centred<'a> {
    pub columns: &'a [Strip],
    pub rows: usize,
    pub mean: &'a [f64],
}

/// A triangular whitener in the order that the wide kernel reads it: for each block of rows, the
/// block's entries column by column. The first block is the short one, padded in front with zeros.
pub struct Packed(Vec<[f64; BLOCK]>);

impl Packed {
    pub fn new(whitener: &[f64], dim: usize) -> Self {
        let mut blocks = Vec::with_capacity(dim * dim.div_ceil(BLOCK) / 2 + dim);
        for end in block_ends(dim) {
            let first = blocks.len();
            blocks.resize(first + end, [0.0; BLOCK]);
            for row in end.saturating_sub(BLOCK)..end {
                let line = whitener[row * dim..][..=row].iter();
                blocks[first..]
                    .iter_mut()
                    .zip(line)
                    .for_each(|(block, entry)| block[(row + BLOCK - end) % BLOCK] = *entry);
            }
        }
        Self(blocks)
    }
}

#[inline(always)]
fn block_ends(dim: usize) -> impl Iterator<Item = usize> {
    ((dim - 1) % BLOCK + 1..dim + 1).step_by(BLOCK)
}

pub fn diagonal(data: Centred, whiteners: &[f64], peaks: &[f64], scores: &mut [Strip]) {
    dispatch!(simd => diagonal_kernel(simd, data, whiteners, peaks, scores));
}

pub fn narrow(data: Centred, whitener: &[f64], peak: f64, scores: &mut Strip) {
    narrow!(data.mean.len(), narrow_kernel(data, whitener, peak, scores));
}

pub fn wide(data: Centred, whitener: &Packed, peak: f64, scores: &mut Strip) {
    dispatch!(simd => wide_kernel(simd, data, whitener, peak, scores));
}

/// Writes `W (x - mean)` itself.
pub fn whiten(data: Centred, whitener: &Packed, whitened: &mut [Strip]) {
    dispatch!(simd => whiten_kernel(simd, data, whitener, whitened));
}

#[inline(always)]
fn score<S: Simd>(_: S, distance: S::f64s, peak: impl SimdInto<S::f64s, S>) -> S::f64s {
    distance.mul_add(-0.5 * LOG2_E, peak).max(LOWEST)
}

#[inline(always)]
fn diagonal_kernel<S: Simd>(
    simd: S,
    data: Centred,
    whiteners: &[f64],
    peaks: &[f64],
    out: &mut [Strip],
) {
    let (lanes, dim) = (S::f64s::LEN, data.columns.len());
    for (first, panel) in (0..).step_by(PANEL).zip(data.columns.chunks(PANEL)) {
        for (k, (out, peak)) in out.iter_mut().zip(peaks).enumerate() {
            let (mean, whitener) = (&data.mean[k * dim + first..], &whiteners[k * dim + first..]);
            for row in (0..data.rows).step_by(4 * lanes) {
                let mut distances = [S::f64s::splat(simd, 0.0); 4];
                for ((column, mean), factor) in panel.iter().zip(mean).zip(whitener) {
                    for v in 0..4 {
                        let z = (column.load(simd, row + v * lanes) - *mean) * *factor;
                        distances[v] = z.mul_add(z, distances[v]);
                    }
                }
                for v in 0..4 {
                    let at = row + v * lanes;
                    let before =
                        if first == 0 { S::f64s::splat(simd, *peak) } else { out.load(simd, at) };
                    out.store(simd, at, score(simd, distances[v], before));
                }
            }
        }
    }
}

#[inline(always)]
fn narrow_kernel<S: Simd, const D: usize>(
    simd: S,
    data: Centred,
    whitener: &[f64],
    peak: f64,
    out: &mut Strip,
) {
    let (columns, mean, whitener) = (&data.columns[..D], &data.mean[..D], &whitener[..D * D]);
    let zero = S::f64s::splat(simd, 0.0);
    for row in (0..data.rows).step_by(S::f64s::LEN) {
        let (mut x, mut distance) = ([zero; D], zero);
        for i in 0..D {
            x[i] = columns[i].load(simd, row) - mean[i];
            let mut z = x[i] * whitener[i * D + i];
            for j in 0..i {
                z = x[j].mul_add(whitener[i * D + j], z);
            }
            distance = z.mul_add(z, distance);
        }
        out.store(simd, row, score(simd, distance, peak));
    }
}

/// One block of the entries of `W (x - mean)`, for some vectors of rows from `row` on.
#[inline(always)]
fn whiten_block<S: Simd>(
    simd: S,
    data: Centred,
    row: usize,
    block: &[[f64; BLOCK]],
) -> [[S::f64s; 4]; BLOCK] {
    let mut z = [[S::f64s::splat(simd, 0.0); 4]; BLOCK];
    for ((column, mean), factors) in data.columns.iter().zip(data.mean).zip(block) {
        for v in 0..abreast::<S>() {
            let x = column.load(simd, row + v * S::f64s::LEN) - *mean;
            for i in 0..BLOCK {
                z[i][v] = x.mul_add(factors[i], z[i][v]);
            }
        }
    }
    z
}

#[inline(always)]
fn wide_kernel<S: Simd>(simd: S, data: Centred, whitener: &Packed, peak: f64, out: &mut Strip) {
    let lanes = S::f64s::LEN;
    for row in (0..data.rows).step_by(abreast::<S>() * lanes) {
        let (mut distances, mut first) = ([S::f64s::splat(simd, 0.0); 4], 0);
        for end in block_ends(data.mean.len()) {
            let z = whiten_block(simd, data, row, &whitener.0[first..first + end]);
            first += end;
            for i in 0..BLOCK {
                for v in 0..abreast::<S>() {
                    distances[v] = z[i][v].mul_add(z[i][v], distances[v]);
                }
            }
        }
        for v in 0..abreast::<S>() {
            out.store(simd, row + v * lanes, score(simd, distances[v], peak));
        }
    }
}

#[inline(always)]
fn whiten_kernel<S: Simd>(simd: S, data: Centred, whitener: &Packed, out: &mut [Strip]) {
    let lanes = S::f64s::LEN;
    for row in (0..data.rows).step_by(abreast::<S>() * lanes) {
        let mut first = 0;
        for end in block_ends(data.mean.len()) {
            let z = whiten_block(simd, data, row, &whitener.0[first..first + end]);
            first += end;
            for i in 0..BLOCK {
                let Some(column) = (end + i).checked_sub(BLOCK) else { continue };
                for v in 0..abreast::<S>() {
                    out[column].store(simd, row + v * lanes, z[i][v]);
                }
            }
        }
    }
}
