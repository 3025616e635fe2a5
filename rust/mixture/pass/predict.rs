//! Answers for each row, written into arrays that the caller owns.

use std::f64::consts::LN_2;

use ndarray::{ArrayViewMut1, ArrayViewMut2};

use super::posterior::{Density, Posterior};
use crate::mixture::Mixture;
use crate::mixture::rows::{Rows, Tile};
use crate::mixture::strip::{Strip, TILE};
use crate::{Result, Runtime, dispatch, ensure};

/// The natural logarithm of the density at each row, or at its observed part.
pub fn log_densities(
    rows: &Rows,
    mixture: &Mixture,
    out: ArrayViewMut1<f64>,
    runtime: &Runtime,
) -> Result<()> {
    answer(rows, mixture, out.into_slice(), 1, runtime, |tile, posterior, out| {
        posterior.normalize(tile);
        for ((out, best), rest) in
            out.iter_mut().zip(posterior.best.iter()).zip(posterior.rest.iter())
        {
            *out = LN_2 * (best + rest);
        }
    })
}

/// The most probable component of each row.
pub fn labels(
    rows: &Rows,
    mixture: &Mixture,
    out: ArrayViewMut1<i64>,
    runtime: &Runtime,
) -> Result<()> {
    answer(rows, mixture, out.into_slice(), 1, runtime, |_, posterior, out| {
        let Posterior { shares, best, .. } = posterior;
        best.fill(f64::NEG_INFINITY);
        dispatch!(_ => for (k, scores) in (0..).zip(shares.iter()) {
            for ((label, best), score) in out.iter_mut().zip(best.iter_mut()).zip(scores.iter()) {
                (*label, *best) = if *score > *best { (k, *score) } else { (*label, *best) };
            }
        });
    })
}

/// The probability of each component for each row.
pub fn responsibilities(
    rows: &Rows,
    mixture: &Mixture,
    out: ArrayViewMut2<f64>,
    runtime: &Runtime,
) -> Result<()> {
    answer(rows, mixture, out.into_slice(), mixture.count(), runtime, |tile, posterior, out| {
        posterior.normalize(tile);
        write_rows(&posterior.shares, out);
    })
}

/// The rows, with the expected value in place of each missing one.
pub fn impute(
    rows: &Rows,
    mixture: &Mixture,
    out: ArrayViewMut2<f64>,
    runtime: &Runtime,
) -> Result<()> {
    answer(rows, mixture, out.into_slice(), mixture.dim, runtime, |tile, posterior, out| {
        posterior.normalize(tile);
        for (place, gap) in posterior.gaps.places.iter().enumerate() {
            let term =
                |(k, shares): (_, &Strip)| shares[gap.row] * posterior.gaps.estimates.get(place, k);
            tile.columns[gap.column][gap.row] = posterior.shares.iter().enumerate().map(term).sum();
        }
        write_rows(&tile.columns, out);
    })
}

/// Writes the strips as the columns of `out`, a cache line of rows at a time.
pub fn write_rows(strips: &[Strip], out: &mut [f64]) {
    let width = strips.len();
    for (first, rows) in (0..).step_by(8).zip(out.chunks_mut(8 * width)) {
        for (column, strip) in strips.iter().enumerate() {
            let values = &strip[first % TILE..][..8];
            if rows.len() == 8 * width {
                (0..8).for_each(|row| rows[row * width + column] = values[row]);
            } else {
                rows[column..]
                    .iter_mut()
                    .step_by(width)
                    .zip(values)
                    .for_each(|(out, value)| *out = *value);
            }
        }
    }
}

/// Scores each tile and has `write` fill that tile's part of `out`, which is `width` wide.
fn answer<T: Send>(
    rows: &Rows,
    mixture: &Mixture,
    out: Option<&mut [T]>,
    width: usize,
    runtime: &Runtime,
    write: impl Fn(&mut Tile, &mut Posterior, &mut [T]) + Sync,
) -> Result<()> {
    let out = out.unwrap_or_default();
    ensure!(out.len() == rows.count() * width, "the output must be row-major and {width} wide");
    let density = Density::new(mixture, rows.dim())?;
    // Large blocks keep two threads from faulting in the same page of the output.
    let size = Rows::block_size(density.row_cost / 8.0);
    let blocks = out.chunks_mut(size * width).enumerate();
    runtime.for_each(blocks, density.row_cost * size as f64, |(index, out)| {
        let (first, mut posterior) = (index * size, Posterior::new(&density));
        rows.tiles(first..first + out.len() / width, |tile, row| {
            posterior.score(tile, runtime)?;
            let part = &mut out[row * width..][..tile.rows * width];
            write(tile, &mut posterior, part);
            Ok(())
        })
    })
}
