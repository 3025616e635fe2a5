//! Principal components, through the smaller of the covariance and the Gram matrix.

use std::ops::Range;

use ndarray::{Array1, Array2, ArrayView2, Axis, Zip};

use super::eigen::{BATCH, Tridiagonal};
use super::vectors::{orthonormalise, subtract_and_sum};
use crate::linalg::{add_lower_gram, add_product};
use crate::{Result, Runtime, dispatch, ensure};

/// The side of the largest matrix that is analysed: 800 MB, and minutes of work.
const MAX_SIDE: usize = 10_000;
/// A mode with less than this share of the variance is lost in the rounding of the others.
const LEAST_SHARE: f64 = 1e-13;
/// Rows or columns are shifted this many at a time, and multiplied while still in the cache.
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
    let shifted = Shifted(rows.view());
    let (mean, scatter) = shifted.scatter(runtime)?;
    let trace = scatter.diag().sum();
    ensure!(trace.is_finite(), "shapes are too large to analyse; give them in other units");

    let rounding = count as f64 * 1e-27 * mean.dot(&mean);
    let divisor = (count - 1).max(1) as f64;
    let (mut modes, mut shares) = (Array2::zeros((0, width)), Vec::new());
    if trace > rounding {
        let reduced = Tridiagonal::new(scatter.view(), trace, runtime)?;
        shares = leading_shares(&reduced, keep, LEAST_SHARE.max(rounding / trace), runtime)?;
        modes = reduced.vectors(&shares, runtime)?;
        if shifted.is_wide() {
            modes = shifted.combine(modes, &shares, runtime)?;
        }
    }
    for mut mode in modes.rows_mut() {
        mode *= leading_sign(mode.as_slice().expect("row-major").iter().copied());
    }
    let total_variance = trace / divisor;
    let variances = Array1::from(shares) * total_variance;
    Ok(Components { mean, modes, variances, total_variance })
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

/// Rows in blocks along the longer axis, each less the first row.
///
/// That serves as well as the mean to keep the digits, and needs no pass of its own.
struct Shifted<'a>(ArrayView2<'a, f64>);

impl Shifted<'_> {
    fn is_wide(&self) -> bool {
        self.0.nrows() < self.0.ncols()
    }

    /// The lengths of the shorter and the longer axis.
    fn sides(&self) -> (usize, usize) {
        let (count, width) = self.0.dim();
        (count.min(width), count.max(width))
    }

    /// The block at that part of the longer axis, written to `room`. Its rows are added to `sums`.
    fn block<'b>(
        &self,
        part: Range<usize>,
        room: &'b mut Vec<f64>,
        sums: &mut [f64],
    ) -> ArrayView2<'b, f64> {
        let (values, (count, width)) = (self.0.to_slice().expect("row-major"), self.0.dim());
        let (rows, columns) = if self.is_wide() { (0..count, part) } else { (part, 0..width) };
        let (first, dim) = (&values[columns.clone()], (rows.len(), columns.len()));
        room.resize(dim.0 * dim.1, 0.0);
        dispatch!(simd => for (out, row) in room.chunks_mut(dim.1).zip(rows) {
            let row = &values[row * width..][columns.clone()];
            subtract_and_sum(simd, out, sums, (row, first), 4 * size_of::<f64>() * width);
        });
        ArrayView2::from_shape(dim, room).expect("sized above")
    }

    /// The mean, and for the centred rows `X` the lower triangle of `X Xᵀ` if wide, else of `Xᵀ X`.
    fn scatter(&self, runtime: &Runtime) -> Result<(Array1<f64>, Array2<f64>)> {
        let ((side, length), wide) = (self.sides(), self.is_wide());
        // Each task keeps a matrix of its own, and must stay long enough to repay it.
        let tasks = (length / (4 * side).max(2 * BLOCK)).clamp(1, 16);
        let step = BLOCK.min(2_000_000_000 / (side * side));
        let time = 0.02 * (side * side * length / tasks) as f64;
        let parts = runtime.map(0..tasks, time, |task| {
            let (start, end) = (length * task / tasks, length * (task + 1) / tasks);
            let (mut products, mut room) = (Array2::zeros((side, side)), Vec::new());
            let mut sums = vec![0.0; if wide { end - start } else { side }];
            for part in (start..end).step_by(step).map(|first| first..end.min(first + step)) {
                runtime.check()?;
                let own = if wide { part.start - start..part.end - start } else { 0..side };
                let block = self.block(part, &mut room, &mut sums[own]);
                add_lower_gram(
                    products.view_mut(),
                    if wide { block } else { block.reversed_axes() },
                );
            }
            Ok((sums, products))
        })?;
        let join = |(mut sums, products): (Vec<f64>, Array2<f64>),
                    (more, others): (Vec<f64>, _)| {
            if wide {
                sums.extend(more);
            } else {
                sums.iter_mut().zip(more).for_each(|(sum, more)| *sum += more);
            }
            (sums, products + others)
        };
        let (sums, mut products): (_, Array2<f64>) =
            parts.into_iter().reduce(join).expect("one or more");
        let count = self.0.nrows() as f64;
        let shift = Array1::from(sums) / count;
        if wide {
            centre_gram(&mut products);
        } else {
            for (row, &own) in products.rows_mut().into_iter().zip(&shift) {
                Zip::from(row).and(&shift).for_each(|entry, other| *entry -= count * own * other);
            }
        }
        Ok((shift + self.0.row(0), products))
    }

    /// The modes of wide rows, which are their combinations by the Gram matrix's eigenvectors.
    fn combine(
        &self,
        mut vectors: Array2<f64>,
        shares: &[f64],
        runtime: &Runtime,
    ) -> Result<Array2<f64>> {
        let (side, width) = self.sides();
        // Weights that add up to zero combine the rows as they would the centred ones.
        for mut vector in vectors.rows_mut() {
            vector -= vector.sum() / side as f64;
        }
        let mut modes = Array2::zeros((shares.len(), width));
        let group = (2_000_000_000 / (side * width)).clamp(1, 64);
        let groups = modes
            .axis_chunks_iter_mut(Axis(0), group)
            .zip(vectors.axis_chunks_iter(Axis(0), group));
        runtime.for_each(groups, 0.03 * (group * side * width) as f64, |(out, vectors)| {
            add_product(out, vectors, self.0);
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

/// Makes the lower triangle of the Gram matrix of some rows that of the rows less their mean.
fn centre_gram(gram: &mut Array2<f64>) {
    let count = gram.nrows();
    let values = gram.as_slice_mut().expect("row-major");
    let mut means = vec![0.0; count];
    for (i, row) in values.chunks(count).enumerate() {
        means[i] = row[..=i].iter().sum();
        means.iter_mut().zip(&row[..i]).for_each(|(mean, entry)| *mean += entry);
    }
    means.iter_mut().for_each(|mean| *mean /= count as f64);
    let overall = means.iter().sum::<f64>() / count as f64;
    for (row, own) in values.chunks_mut(count).zip(&means) {
        row.iter_mut().zip(&means).for_each(|(entry, other)| *entry += overall - own - other);
    }
}
