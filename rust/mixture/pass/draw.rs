//! Random points of a mixture.

use std::f64::consts::{LN_2, PI};

use ndarray::ArrayViewMut2;

use super::distances::{self, Centred, Packed};
use super::predict::write_rows;
use crate::mixture::strip::{GROUP, Strip, Strips, TILE};
use crate::mixture::{Mixture, triangle};
use crate::rng::Rng;
use crate::simd::exponential::{log2, polynomial};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The points of one task, which has a random stream of its own.
const TASK: usize = 16 * TILE;

/// Fills `out` with `counts[k]` points of each component `k` in turn.
pub fn draw(
    mixture: &Mixture,
    counts: &[usize],
    seed: u64,
    out: ArrayViewMut2<f64>,
    runtime: &Runtime,
) -> Result<()> {
    let (dim, mut rest) = (mixture.dim, out.into_slice().unwrap_or_default());
    ensure!(
        counts.len() == mixture.count() && rest.len() == dim * counts.iter().sum::<usize>(),
        "the output must be row-major, with a row for each point"
    );
    let (zeros, mut factor) = (vec![0.0; dim], None);
    for (k, count) in counts.iter().enumerate() {
        if k < mixture.groups() && !mixture.covariance.is_diagonal() {
            runtime.check()?;
            factor = Some(Packed::new(&triangle::inverse(mixture.whitener(k), dim), dim));
        }
        let own = rest.split_off_mut(..count * dim).expect("the length was checked");
        runtime.for_each(
            own.chunks_mut(TASK * dim).enumerate(),
            (2 * TASK * dim) as f64,
            |(task, out)| {
                let mut rng = Rng::stream(seed, (k as u64) << 40 | task as u64);
                let (mut normal, mut points) = (Strips::new(dim), Strips::new(dim));
                for out in out.chunks_mut(TILE * dim) {
                    runtime.check()?;
                    let rows = (out.len() / dim).next_multiple_of(GROUP);
                    dispatch!(simd => for strip in normal.iter_mut() {
                        fill_normal(simd, strip, rows, &mut rng);
                    });
                    match &factor {
                        Some(factor) => {
                            let data = Centred { columns: &normal, rows, mean: &zeros };
                            distances::whiten(data, factor, &mut points);
                        }
                        None => std::mem::swap(&mut normal, &mut points),
                    }
                    for (column, strip) in points.iter_mut().enumerate() {
                        let scale =
                            if factor.is_some() { 1.0 } else { mixture.deviation(k, column) };
                        let mean = mixture.mean(k)[column];
                        strip[..rows].iter_mut().for_each(|value| *value = mean + scale * *value);
                    }
                    write_rows(&points, out);
                }
                Ok(())
            },
        )?;
    }
    Ok(())
}

/// Standard normal numbers, by the Box-Muller transform.
#[inline(always)]
fn fill_normal<S: Simd>(simd: S, strip: &mut Strip, rows: usize, rng: &mut Rng) {
    const SINE: [f64; 10] = {
        let mut terms = [1.0; 10];
        let mut index = 1;
        while index < terms.len() {
            terms[index] = -terms[index - 1] / (2 * index * (2 * index + 1)) as f64;
            index += 1;
        }
        terms
    };
    strip[..rows].fill_with(|| 1.0 - rng.uniform());
    let lanes = S::f64s::LEN;
    for row in (0..rows).step_by(2 * lanes) {
        let radius = (log2(simd, strip.load(simd, row)) * (-2.0 * LN_2)).abs().sqrt();
        // The series holds for half the angle, which lies within a quarter turn of 0.
        let half = (strip.load(simd, row + lanes) - 0.5) * PI;
        let sine = half * polynomial(simd, &SINE, half * half);
        let cosine = sine.mul_add(-sine, 1.0).abs().sqrt();
        strip.store(simd, row, radius * sine * cosine * 2.0);
        strip.store(simd, row + lanes, radius * sine.mul_add(sine * -2.0, 1.0));
    }
}
