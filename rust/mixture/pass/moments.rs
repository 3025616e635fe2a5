//! Kernels that add a tile to one component's moments about its mean. `shares` says how much of
//! each row belongs to the component.

use super::distances::Centred;
use super::{BLOCK, NARROW, abreast, narrow};
use crate::dispatch;
use crate::mixture::strip::{Strip, TILE};
use crate::simd::*;

/// A share this much smaller than the tile's largest is lost in rounding.
const NEGLIGIBLE: f64 = 1e-17;

/// Those of one component, or for the diagonal kernel of several, one after another.
pub struct Moments<'a> {
    pub masses: &'a mut [f64],
    pub sums: &'a mut [f64],
    /// The diagonal, or a square matrix of which the lower half counts.
    pub squares: &'a mut [f64],
}

pub fn diagonal(data: Centred, shares: &[Strip], moments: Moments) {
    dispatch!(simd => diagonal_kernel(simd, data, shares, moments));
}

pub fn narrow(data: Centred, shares: &Strip, moments: Moments) {
    narrow!(data.mean.len(), narrow_kernel(data, shares, moments));
}

pub fn wide(data: Centred, shares: &Strip, scratch: &mut Vec<Strip>, moments: Moments) {
    scratch.resize(data.mean.len().next_multiple_of(BLOCK), Strip::ZERO);
    let mut roots = Strip::ZERO;
    let rows = dispatch!(simd => scale_rows(simd, data, shares, &mut roots, scratch));
    if rows > 0 {
        dispatch!(simd => wide_kernel(simd, scratch, rows, &roots, moments));
    }
}

#[inline(always)]
fn diagonal_kernel<S: Simd>(simd: S, data: Centred, shares: &[Strip], out: Moments) {
    let (dim, zero) = (data.columns.len(), S::f64s::splat(simd, 0.0));
    for (mass, shares) in out.masses.iter_mut().zip(shares) {
        *mass += shares.sum(simd, data.rows);
    }
    // A block of columns stays in the cache for all components. Past the last column, it repeats.
    for first in (0..dim).step_by(BLOCK) {
        let indices: [usize; BLOCK] = std::array::from_fn(|i| (first + i).min(dim - 1));
        let columns = indices.map(|column| &data.columns[column]);
        for (k, shares) in shares.iter().enumerate() {
            let mean = indices.map(|column| data.mean[k * dim + column]);
            let [mut sums, mut squares] = [[zero; BLOCK]; 2];
            for row in (0..data.rows).step_by(S::f64s::LEN) {
                let share = shares.load(simd, row);
                for i in 0..BLOCK {
                    let x = columns[i].load(simd, row) - mean[i];
                    sums[i] += share * x;
                    squares[i] = (share * x).mul_add(x, squares[i]);
                }
            }
            for i in 0..BLOCK {
                if first + i < dim {
                    out.sums[k * dim + first + i] += sums[i].reduce_sum();
                    out.squares[k * dim + first + i] += squares[i].reduce_sum();
                }
            }
        }
    }
}

/// The lines of the triangle go in groups whose sums fit sixteen registers.
#[inline(always)]
fn narrow_kernel<S: Simd, const D: usize>(
    simd: S,
    data: Centred,
    shares: &Strip,
    mut out: Moments,
) {
    add_lines::<S, D, 0, 3>(simd, data, shares, &mut out);
    add_lines::<S, D, 3, 5>(simd, data, shares, &mut out);
    add_lines::<S, D, 5, 6>(simd, data, shares, &mut out);
    add_lines::<S, D, 6, 7>(simd, data, shares, &mut out);
    add_lines::<S, D, 7, NARROW>(simd, data, shares, &mut out);
}

#[inline(always)]
fn add_lines<S: Simd, const D: usize, const FIRST: usize, const END: usize>(
    simd: S,
    data: Centred,
    shares: &Strip,
    out: &mut Moments,
) {
    if FIRST >= D {
        return;
    }
    let (columns, mean, end) = (&data.columns[..D], &data.mean[..D], END.min(D));
    let zero = S::f64s::splat(simd, 0.0);
    let (mut mass, mut sums, mut squares) = (zero, [zero; 3], [[zero; END]; 3]);
    for row in (0..data.rows).step_by(S::f64s::LEN) {
        let (share, mut x) = (shares.load(simd, row), [zero; END]);
        mass += share;
        for j in 0..end {
            x[j] = columns[j].load(simd, row) - mean[j];
        }
        for i in FIRST..end {
            let shared = share * x[i];
            sums[i - FIRST] += shared;
            for j in 0..END {
                if j <= i {
                    squares[i - FIRST][j] = shared.mul_add(x[j], squares[i - FIRST][j]);
                }
            }
        }
    }
    if FIRST == 0 {
        out.masses[0] += mass.reduce_sum();
    }
    for i in FIRST..end {
        out.sums[i] += sums[i - FIRST].reduce_sum();
        for j in 0..END {
            if j <= i {
                out.squares[i * D + j] += squares[i - FIRST][j].reduce_sum();
            }
        }
    }
}

/// Writes `√share` and `√share (x - mean)`, and returns for how many rows. In many dimensions most
/// shares are negligible, and then only the other rows are kept.
#[inline(always)]
fn scale_rows<S: Simd>(
    simd: S,
    data: Centred,
    shares: &Strip,
    roots: &mut Strip,
    scaled: &mut [Strip],
) -> usize {
    let vectors = |rows| (0..rows).step_by(S::f64s::LEN);
    let mut largest = S::f64s::splat(simd, 0.0);
    for row in vectors(data.rows) {
        largest = largest.max(shares.load(simd, row));
    }
    let least = NEGLIGIBLE * largest.reduce_max();
    let count = shares[..data.rows].iter().filter(|share| **share > least).count();
    let columns = scaled.iter_mut().zip(data.columns).zip(data.mean);

    // Picking a value costs about as much as 32 of the products that it takes part in.
    let dim = data.mean.len();
    if count * (dim + 32) > data.rows * dim {
        for row in vectors(data.rows) {
            roots.store(simd, row, shares.load(simd, row).sqrt());
        }
        for ((scaled, column), mean) in columns {
            for row in vectors(data.rows) {
                scaled.store(simd, row, (column.load(simd, row) - *mean) * roots.load(simd, row));
            }
        }
        return data.rows;
    }

    let (mut kept, mut next) = ([0u8; TILE], 0);
    for row in vectors(data.rows) {
        let mut bits = shares.load(simd, row).simd_gt(least).to_bitmask();
        while bits != 0 {
            kept[next] = (row + bits.trailing_zeros() as usize) as u8;
            roots[next] = shares[usize::from(kept[next])].sqrt();
            (bits, next) = (bits & (bits - 1), next + 1);
        }
    }
    let kept = &kept[..count.next_multiple_of(S::f64s::LEN)];
    for ((scaled, column), mean) in columns {
        for ((scaled, row), root) in scaled.iter_mut().zip(kept).zip(roots.iter()) {
            *scaled = (column[usize::from(*row)] - mean) * root;
        }
    }
    kept.len()
}

#[inline(always)]
fn wide_kernel<S: Simd>(simd: S, scaled: &[Strip], rows: usize, roots: &Strip, out: Moments) {
    let (dim, zero, breadth) = (out.sums.len(), S::f64s::splat(simd, 0.0), abreast::<S>());
    let vectors = || (0..rows).step_by(S::f64s::LEN);
    for (total, strip) in out.sums.iter_mut().zip(scaled).chain([(&mut out.masses[0], roots)]) {
        let mut sum = zero;
        for row in vectors() {
            sum += strip.load(simd, row) * roots.load(simd, row);
        }
        *total += sum.reduce_sum();
    }
    for top in (0..dim).step_by(BLOCK) {
        let down = &scaled[top..top + BLOCK];
        for left in (0..dim.min(top + BLOCK)).step_by(breadth) {
            let across = &scaled[left..left + breadth];
            let mut products = [[zero; 4]; BLOCK];
            for row in vectors() {
                for i in 0..BLOCK {
                    let x = down[i].load(simd, row);
                    for j in 0..breadth {
                        products[i][j] = x.mul_add(across[j].load(simd, row), products[i][j]);
                    }
                }
            }
            for i in 0..BLOCK {
                for j in 0..breadth {
                    if top + i < dim && left + j < dim {
                        out.squares[(top + i) * dim + left + j] += products[i][j].reduce_sum();
                    }
                }
            }
        }
    }
}
