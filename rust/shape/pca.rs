//! Principal components, through the smaller of the covariance and the Gram matrix.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, s};

use super::eigen::{BATCH, Tridiagonal};
use super::vectors::{add_scaled, orthonormalise};
use crate::linalg::{add_lower_gram, product};
use crate::{Result, Runtime, dispatch, ensure};

/// The side of the largest matrix that is analysed: 800 MB, and minutes of work.
const MAX_SIDE: usize = 10_000;
/// A mode with less than this share of the variance is lost in the rounding of the others.
const LEAST_SHARE: f64 = 1e-13;
/// Rows or columns are centred this many at a time, and multiplied while still in the cache.
const BLOCK: usize = 256;

/// How many modes to keep. None is kept that holds only rounding error.
#[derive(Clone, Copy, Debug)]
pub enum Keep {
    /// The fewest that hold this share of the variance.
    Share(f64),
    AtMost(usize),
}

#[derive(Clone, Debug)]
pub struct Components {
    pub mean: Array1<f64>,
    /// Orthonormal rows, with the largest variance first.
    pub modes: Array2<f64>,
    /// With the divisor `M - 1`.
    pub variances: Array1<f64>,
    pub total_variance: f64,
}

/// The principal components of the `M` finite rows.
pub fn analyse(rows: ArrayView2<f64>, keep: Keep, runtime: &Runtime) -> Result<Components> {
    let (count, width) = rows.dim();
    ensure!(
        (1..=MAX_SIDE).contains(&count.min(width)),
        "there are {count} shapes of {width} coordinates; the smaller of the two must be from 1 \
         to {MAX_SIDE}"
    );
    let rows = rows.as_standard_layout();
    let centred = Centred::new(rows.view(), runtime)?;
    let scatter = centred.scatter(runtime)?;
    let trace = scatter.diag().sum();
    ensure!(trace.is_finite(), "shapes are too large to analyse; give them in other units");

    let rounding = count as f64 * 1e-27 * centred.mean.dot(&centred.mean);
    let divisor = (count - 1).max(1) as f64;
    let (mut modes, mut shares) = (Array2::zeros((0, width)), Vec::new());
    if trace > rounding {
        let reduced = Tridiagonal::new(scatter.view(), trace, runtime)?;
        shares = leading_shares(&reduced, keep, LEAST_SHARE.max(rounding / trace), runtime)?;
        modes = reduced.vectors(&shares, runtime)?;
        if centred.is_wide() {
            modes = centred.combine(modes.view(), &shares, runtime)?;
        }
    }
    for mut mode in modes.rows_mut() {
        mode *= leading_sign(mode.as_slice().expect("row-major").iter().copied());
    }
    let total_variance = trace / divisor;
    let variances = Array1::from(shares) * total_variance;
    Ok(Components { mean: centred.mean, modes, variances, total_variance })
}

/// The sign of the largest value, or of the first among those that only rounding tells from it.
pub fn leading_sign(mut values: impl Iterator<Item = f64> + Clone) -> f64 {
    let larger = |a: f64, b: f64| if b > a { b } else { a };
    let largest = values.clone().map(f64::abs).fold(0.0, larger);
    values.find(|value| value.abs() >= (1.0 - 1e-6) * largest).map_or(1.0, f64::signum)
}

fn leading_shares(
    matrix: &Tridiagonal,
    keep: Keep,
    least: f64,
    runtime: &Runtime,
) -> Result<Vec<f64>> {
    let (mut shares, mut held) = (Vec::new(), 0.0);
    let mut batch = [0.0; BATCH];
    while match keep {
        Keep::Share(share) => held < share - 1e-12 || share == 1.0,
        Keep::AtMost(count) => shares.len() < count,
    } {
        if shares.len() % BATCH == 0 {
            runtime.check()?;
            batch = matrix.values(shares.len());
        }
        let share = batch[shares.len() % BATCH];
        if share <= least {
            break;
        }
        shares.push(share);
        held += share;
    }
    Ok(shares)
}

/// Rows less their mean, cut into blocks along the longer axis.
struct Centred<'a> {
    rows: ArrayView2<'a, f64>,
    mean: Array1<f64>,
}

impl<'a> Centred<'a> {
    fn new(rows: ArrayView2<'a, f64>, runtime: &Runtime) -> Result<Self> {
        let (count, width) = rows.dim();
        let values = rows.to_slice().expect("row-major");
        // Sums about the first row are exact where the rows are equal.
        let first = &values[..width];
        let length = width * (100_000 / width).max(32);
        let sums = runtime.map(values.chunks(length), 0.2 * length as f64, |rows| {
            let mut sums = vec![0.0; width];
            dispatch!(_ => for row in rows.chunks(width) {
                for ((sum, value), first) in sums.iter_mut().zip(row).zip(first) {
                    *sum += value - first;
                }
            });
            Ok(sums)
        })?;
        let mut mean = vec![0.0; width];
        dispatch!(simd => {
            for sums in &sums {
                add_scaled(simd, &mut mean, (count as f64).recip(), sums);
            }
            add_scaled(simd, &mut mean, 1.0, first);
        });
        Ok(Self { rows, mean: mean.into() })
    }

    fn is_wide(&self) -> bool {
        self.rows.nrows() < self.rows.ncols()
    }

    /// The lengths of the shorter and the longer axis.
    fn sides(&self) -> (usize, usize) {
        let (count, width) = self.rows.dim();
        (count.min(width), count.max(width))
    }

    /// The block at that part of the longer axis, written to `room`.
    fn block<'b>(&self, part: Range<usize>, room: &'b mut Vec<f64>) -> ArrayView2<'b, f64> {
        let (rows, mean) = if self.is_wide() {
            (self.rows.slice(s![.., part.clone()]), self.mean.slice(s![part]))
        } else {
            (self.rows.slice(s![part, ..]), self.mean.view())
        };
        let mean = mean.to_slice().expect("contiguous");
        room.resize(rows.len(), 0.0);
        dispatch!(_ => for (out, row) in room.chunks_mut(mean.len()).zip(rows.rows()) {
            let row = row.to_slice().expect("row-major");
            for ((out, value), mean) in out.iter_mut().zip(row).zip(mean) {
                *out = value - mean;
            }
        });
        ArrayView2::from_shape(rows.dim(), room).expect("sized above")
    }

    /// The lower triangle of `X Xᵀ` if the rows `X` are wide, else of `Xᵀ X`.
    fn scatter(&self, runtime: &Runtime) -> Result<Array2<f64>> {
        let (side, length) = self.sides();
        // Each task keeps a matrix of its own, and must stay long enough to repay it.
        let tasks = (length / (2 * side).max(2 * BLOCK)).clamp(1, 16);
        let block = BLOCK.min(2_000_000_000 / (side * side));
        let time = 0.02 * (side * side * length / tasks) as f64;
        let parts = runtime.map(0..tasks, time, |task| {
            let (mut sum, mut room) = (Array2::zeros((side, side)), Vec::new());
            let end = length * (task + 1) / tasks;
            for first in (length * task / tasks..end).step_by(block) {
                runtime.check()?;
                let block = self.block(first..end.min(first + block), &mut room);
                add_lower_gram(
                    sum.view_mut(),
                    if self.is_wide() { block } else { block.reversed_axes() },
                );
            }
            Ok(sum)
        })?;
        Ok(parts.into_iter().reduce(|sum, part| sum + part).expect("one task or more"))
    }

    /// The modes of wide rows, which are their combinations by the Gram matrix's eigenvectors.
    fn combine(
        &self,
        vectors: ArrayView2<f64>,
        shares: &[f64],
        runtime: &Runtime,
    ) -> Result<Array2<f64>> {
        let (side, width) = self.sides();
        let mut modes = Array2::zeros((shares.len(), width));
        let time = (0.3 + 0.03 * shares.len() as f64) * (side * BLOCK) as f64;
        let blocks = modes.axis_chunks_iter_mut(Axis(1), BLOCK).enumerate();
        runtime.for_each(blocks, time, |(number, mut out)| {
            let part = number * BLOCK..number * BLOCK + out.ncols();
            out.assign(&product(vectors, self.block(part, &mut Vec::new())));
            Ok(())
        })?;
        let values = modes.as_slice_mut().expect("row-major");
        for (index, &share) in shares.iter().enumerate() {
            runtime.check()?;
            let (earlier, rest) = values.split_at_mut(index * width);
            // Rounding tilts a mode towards the earlier ones by about 1e-16 / share.
            let earlier = if share < 1e-6 { &*earlier } else { &[] };
            dispatch!(simd => orthonormalise(simd, &mut rest[..width], earlier));
        }
        Ok(modes)
    }
}
