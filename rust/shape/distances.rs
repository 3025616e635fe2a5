//! How much the distance between two landmarks varies over a set of shapes.

use fearless_simd::f64x8;
use ndarray::{Array2, ArrayView3};

use super::points::Packed;
use super::set::Shapes;
use super::vectors::{LANES, load};
use crate::simd::*;
use crate::{Result, Runtime, dispatch, ensure};

/// The result has this many rows and columns at most: 3.2 GB.
const MAX_LANDMARKS: usize = 20_000;
/// This many landmarks stay in the cache while the others pass by.
const STRIP: usize = 16;

/// The variance of the distance between each two landmarks, over the shapes that have both.
///
/// It is NaN where fewer than two shapes do.
pub fn variances<const D: usize>(
    shapes: ArrayView3<f64>,
    runtime: &Runtime,
) -> Result<Array2<f64>> {
    let shapes = Shapes::<D>::new(shapes, "shapes")?;
    let (count, landmarks) = (shapes.count(), shapes.landmarks);
    ensure!(
        landmarks <= MAX_LANDMARKS,
        "shapes has {landmarks} landmarks; stability is found for {MAX_LANDMARKS} at most, so \
         give the weights as numbers"
    );
    // A landmark's track is its place in every shape, filled up with missing ones.
    let tracks = runtime.map(0..landmarks, 3.0 * count as f64, |landmark| {
        let place = |index| if index < count { shapes.get(index)[landmark] } else { [f64::NAN; D] };
        Ok(Packed::<D, D>::new((0..count.next_multiple_of(LANES)).map(place).map(Into::into)))
    })?;
    let mut values = vec![0.0; landmarks * landmarks];
    let strips = values.chunks_mut(STRIP * landmarks).zip(tracks.chunks(STRIP)).enumerate();
    let time = 0.2 * (STRIP * landmarks * count) as f64;
    runtime.for_each(strips, time, |(number, (rows, own_tracks))| {
        for (column, other) in tracks.iter().enumerate().skip(number * STRIP) {
            if count > 1000 {
                runtime.check()?;
            }
            dispatch!(simd => for (row, own) in own_tracks.iter().enumerate() {
                rows[row * landmarks + column] = variance(simd, own, other);
            });
        }
        Ok(())
    })?;
    for row in 0..landmarks {
        runtime.check()?;
        for column in 0..row {
            values[row * landmarks + column] = values[column * landmarks + row];
        }
    }
    Ok(Array2::from_shape_vec((landmarks, landmarks), values).expect("square"))
}

#[inline(always)]
fn variance<S: Simd, const D: usize>(simd: S, own: &Packed<D, D>, other: &Packed<D, D>) -> f64 {
    let [zero, one] = [f64x8::splat(simd, 0.0), f64x8::splat(simd, 1.0)];
    let (mut count, mut sum, mut squares) = (zero, zero, zero);
    // Sums about one of the distances keep the digits of a small variance.
    let typical = (own.get(0) - other.get(0)).norm().max(0.0);
    for (own, other) in own.blocks.iter().zip(&other.blocks) {
        let mut square = zero;
        for axis in 0..D {
            let gap = load(simd, &own.0[axis]) - load(simd, &other.0[axis]);
            square = gap.mul_add(gap, square);
        }
        let missing = square.is_nan();
        let deviation = missing.select(zero, square.sqrt() - typical);
        count += missing.select(zero, one);
        sum += deviation;
        squares = deviation.mul_add(deviation, squares);
    }
    let (count, sum) = (count.reduce_sum(), sum.reduce_sum());
    if count < 2.0 {
        f64::NAN
    } else {
        (squares.reduce_sum() - sum * sum / count).max(0.0) / (count - 1.0)
    }
}
